import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import modavg as ma
from modavg.report import export, findings, numerals, text
from modavg.report.document import Section, Table

NOMINAL = ["mata", "profile", "buckland", "revised", "selected"]


def words(summary):
    return " ".join(summary.split())


def row(summary, name):
    return [line.split() for line in summary.splitlines() if line.startswith(name + "  ")][-1]


def fits_a_terminal(summary):
    return all(cell_len(line) <= 80 and line.isprintable() for line in summary.split("\n"))


def test_repr_names_the_rows_dropped_and_the_columns_at_fault(penguins):
    shown = words(repr(penguins))
    assert "333 of 344 rows used; 11 dropped for missing values in sex (11)" in shown
    assert "body_mass_g (2)" in shown
    assert "importance" not in shown.lower()


def test_printed_numbers_are_those_of_the_tables(cement):
    shown = repr(cement)
    for name, values in cement.coefficients().iterrows():
        assert [float(cell) for cell in row(shown, name)[1:]] == pytest.approx(
            list(values), abs=values["std_error"] / 100
        )
    sums = shown[shown.index("Sums of weights") : shown.index("Coefficients")]
    for name, values in cement.terms().iterrows():
        assert [float(cell) for cell in row(sums, name)[1:]] == pytest.approx(
            list(values), abs=5e-4
        )


def test_marks(cement, penguins):
    assert "x1 + x2 + x4?" in repr(cement)
    shown = repr(penguins)
    assert "sex[T.male] (i)" in shown
    assert "flipper_length_mm (i)" not in shown


def test_a_target_has_every_method_and_only_ceilings_for_the_nominal(cement):
    target = ma.mean_at({"x1": 12})
    shown = cement.summary(target)
    assert row(shown, "mirror")[-1] == row(shown, "global")[-1] == "95%"
    for method in NOMINAL:
        *_, at, most, figure = row(shown, method)
        bound = 100 * cement.coverage_bound(target, method=method).coverage
        assert (at, most) == ("at", "most")
        assert bound <= float(figure.rstrip("%")) < bound + 1
    assert "possibly far less" in words(shown)
    assert "x2=48.154, x3=11.769, x4=30." in words(shown)
    assert "on the response scale" in shown


@pytest.mark.parametrize("method", ["mata", "selected"])
def test_a_nominal_method_is_never_plain_95(cement, method):
    shown = words(cement.summary(method=method))
    assert set(re.findall(r"(\w+),? 95%", shown)) == {"nominal"}
    assert shown.count("at most") >= 5


def test_without_a_global_model_the_summary_shows_the_envelope(no_global):
    shown = no_global.summary("x77")
    assert "envelope intervals, 95% if one of the candidates is right" in words(shown)
    assert row(shown, "mata")[-2:] == ["no", "guarantee"]
    assert "Not shown: 70 more terms" in shown
    assert "Not shown: 71 more coefficients" in shown
    assert len(row(shown, "x77")) == 5
    assert fits_a_terminal(shown)
    with pytest.raises(ma.ModavgError, match="needs the global model"):
        no_global.summary(method="mirror")


def test_the_summary_says_why_a_limit_is_not_two_standard_errors_away(cement):
    shown = words(cement.summary(level=0.9))
    assert "not estimate +/- 1.64 standard errors" in shown
    assert "between the global model's 82% and 98% intervals" in shown


def test_a_glm_is_labelled_large_sample(ships):
    shown = words(ships.summary(ma.contrast({"type": "B"}, {"type": "A"})))
    assert "mirror intervals, 95% in large samples" in shown
    assert f"Overdispersion: {ships.overdispersion:.2f}" in shown
    assert "on the log scale" in shown
    assert not re.search(r"(?<!nominal )95%(?! in large samples)", shown)


def test_a_constrained_fit_has_its_exact_minimum():
    fit = ma.constrained("y ~ x1 + x2 + x4", ma.datasets.load("cement"), "x1 - x2 = 1")
    shown = fit.summary("x1")
    least = fit.pair("x1").min_coverage(method="mata").coverage
    assert row(shown, "mata")[-2:] == ["exactly", f"{100 * least:.2f}%"]
    assert "one has x1 - x2 = 1" in words(shown)
    assert "at most" not in shown.lower()


def test_a_cut_set_says_so(cement):
    shown = cement.subset(delta=4).summary("x1")
    assert "over the 5 models with delta < 4" in words(shown)
    assert row(shown, "mata")[-2:] == ["no", "guarantee"]


def test_audit_shows_the_figures_of_compare(cement):
    expected = cement.compare("x3", audit=True, seed=3).loc["mata"]
    assert row(cement.summary("x3", audit=True, seed=3), "mata")[1:] == [
        f"{100 * expected[name]:.1f}%" for name in ("coverage_at_fit", "worst_coverage")
    ]


def test_a_many_level_factor_does_not_crowd_out_other_terms():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": [f"s{i % 80}" for i in range(320)], "x": rng.normal(size=320)})
    data["y"] = np.arange(320) % 80 + rng.normal(size=320)
    shown = repr(ma.all_subsets("y ~ g + x", data))
    assert len(row(shown, "x")) == 5
    assert "Not shown: 51 more coefficients" in shown


def test_a_term_without_weight_is_rounded_by_its_interval():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 200))
    when = pd.date_range("2024-01-01", periods=200, freq="2D")
    data = pd.DataFrame({"y": x + 3 * z + noise, "x": x, "z": z, "when": when})
    fit = ma.candidates(["y ~ x", "y ~ z + when"], data)
    shown = fit.summary("x", ma.mean_at({}), method="mirror")
    assert not re.search(r"\de-\d", shown)
    assert "when=2024-07-18" in shown


def test_hostile_text_stays_text(hostile):
    shown = hostile.summary(ma.mean_at({}))
    assert fits_a_terminal(shown)
    assert "[bold red]x[/nothing]" in shown
    assert "\\x1b[31mred" in shown
    page = hostile._repr_html_()
    assert "<script" not in page
    assert "\x1b" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"audit": True}, "needs a target"),
        ({"top": 0}, "top is 0"),
        ({"method": "mta"}, "no method"),
    ],
)
def test_bad_options(cement, options, cause):
    with pytest.raises(ma.ModavgError, match=cause):
        cement.summary(**options)


magnitudes = st.floats(-90, 90).map(lambda exponent: 10**exponent)


@given(magnitudes, st.floats(-1e9, 1e9))
def test_a_number_keeps_the_digits_of_its_unit(unit, multiple):
    value = multiple * unit
    assert float(numerals.to_unit(value, unit)) == pytest.approx(value, abs=unit / 100, rel=0)


@given(
    st.lists(st.tuples(st.text(max_size=120), magnitudes, magnitudes), min_size=1, max_size=4),
    st.text(max_size=200),
)
def test_any_table_fits_80_columns_and_keeps_its_numbers_whole(rows, prose):
    cells = [(name, *numerals.interval([-x, s, -x - s, s - x]), prose) for name, x, s in rows]
    table = Table(("name", "a", "b", "c", "d", "words"), cells, prose=True)
    shown = text.render([Section(prose, [prose], table)])
    assert fits_a_terminal(shown)
    assert all(number in shown for line in cells for number in line[1:5])


@pytest.mark.parametrize("unit", [None, 156])
def test_a_small_limit_of_a_ratio_is_not_rounded_to_zero(unit):
    assert numerals.interval([10.7, 15.6, 0.0382, 628.3], unit)[2] == "0.038"


def test_a_table_takes_work_in_proportion_to_its_rows(monkeypatch):
    measured = []
    monkeypatch.setattr(text, "cell_len", lambda cell: measured.append(cell) or len(cell))
    text.render([Section("t", table=Table(("a", "b"), [("name", "1.0")] * 1000))])
    assert len(measured) < 30_000


def test_coefficients_of_the_zero_part_are_labelled_with_its_scale():
    data = ma.datasets.load("grouseticks")
    fit = ma.all_subsets("ticks ~ height", data, family="poisson", zero_inflation="~ height")
    assert "On the log scale (zero part: logit)" in fit.summary()
    rows = export.as_csv(findings.gather(fit, (), findings.Options()))["coefficients.csv"]
    assert [row.rsplit(",")[-1] for row in rows.splitlines()[1:]] == ["log"] * 2 + ["logit"] * 2
    names = [each.get_text() for each in ma.plots.coefficients(fit).get_yticklabels()]
    assert names == ["height", "zero:height"]
