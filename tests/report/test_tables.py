"""Means, contrasts and slopes in summaries and plots, and tables for a manuscript."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import modavg as ma
from modavg.numerics import progress
from modavg.report import findings, headlines
from modavg.report.plots import canvas

FOUR = ["estimate", "std_error", "lower", "upper"]


@pytest.fixture
def ax():
    return Figure().subplots()


def limits(ax, axis):
    return np.array([s[:, axis] for each in ax.collections for s in each.get_segments()])


def points(ax):
    return [each for each in ax.lines if each.get_label().startswith(("_partial", "_data"))]


def test_a_summary_prints_the_tables_asked_for(penguins):
    tables = [ma.means_table("species", by="sex"), ma.slopes_table("flipper_length_mm")]
    shown = penguins.summary(tables=tables, level=0.9)
    assert max(map(len, shown.splitlines())) <= 80
    for row in penguins.means("species", by="sex", level=0.9).itertuples():
        cells = re.search(rf"^{row.species} +{row.sex} (.*)", shown, re.MULTILINE)[1].split()
        assert list(map(float, cells)) == pytest.approx(row[-4:], abs=0.51)
    assert "Slope of flipper_length_mm" in shown
    with pytest.raises(ma.ModavgError, match="not a request"):
        penguins.summary(tables=[penguins.means("sex")])


def test_the_leading_terms_get_tables_and_findings(penguins, ships):
    found = findings.gather(penguins, (), findings.Options(), tables=None)
    titles = [each.title for each in found.margins]
    assert "Means for species, by sex" in titles
    assert "Differences between levels of sex, by species" in titles
    assert "Slope of flipper_length_mm" in titles
    assert not any("island" in title for title in titles)
    first = penguins.contrasts("sex", by="species")["estimate"][0]
    assert f"is {first:.0f} (" in " ".join(headlines.section(found).lead)
    counts = findings.gather(ships, (), findings.Options(), tables=None)
    assert "Ratios between levels of type" in [each.title for each in counts.margins]


def test_plots_draw_their_tables(penguins, ships):
    ax = ma.plots.means(penguins, "species", by="sex", ax=Figure().subplots())
    expected = penguins.means("species", by="sex")
    assert limits(ax, 1) == pytest.approx(expected[["lower", "upper"]].to_numpy())
    assert len({each.get_marker() for each in ax.lines}) == 2
    ax = ma.plots.contrasts(ships, "type", baseline="A", scale="ratio", ax=Figure().subplots())
    expected = ships.contrasts("type", baseline="A", scale="ratio")
    assert limits(ax, 0) == pytest.approx(expected[["lower", "upper"]].to_numpy())
    assert (ax.get_xscale(), ax.get_yticklabels()[0].get_text()) == ("log", "B / A")


def test_curves_by_group_differ_in_dash_and_keep_to_their_own_range(penguins, ax):
    ma.plots.prediction(penguins, "flipper_length_mm", by="species", ax=ax)
    curves = {each.get_label(): each for each in ax.lines if each not in points(ax)}
    assert len({each._unscaled_dash_pattern[1] for each in curves.values()}) == 3
    x, y = curves["Gentoo"].get_data()
    assert (x.min(), x.max()) == (203, 231)
    at = {"flipper_length_mm": list(x), "species": "Gentoo"}
    assert y == pytest.approx(penguins.means("flipper_length_mm", at=at)["estimate"].to_numpy())


def test_partial_residuals_take_out_the_other_predictors(cement, ax):
    data = ma.datasets.load("cement")
    ma.plots.prediction(cement, "x1", ax=ax)
    others = data[["x2", "x3", "x4"]]
    expected = data["y"] - (others - others.mean()) @ cement.coefficients()["estimate"][2:]
    assert points(ax)[0].get_ydata() == pytest.approx(expected.to_numpy())
    raw = ma.plots.prediction(cement, "x1", data="raw", ax=Figure().subplots())
    assert list(points(raw)[0].get_ydata()) == list(data["y"])


def test_partial_counts_are_scaled_to_the_exposure_shown(ships, ax):
    data = ma.datasets.load("ships").query("service > 0")
    at = {"year": 70, "period": 75, "service": 1000}
    ma.plots.prediction(ships, "type", at=at, ax=ax)
    beta = ships.coefficients()["estimate"].to_numpy()
    (own, offset), (moved, shift) = (ships.design.encode(d) for d in (data, data.assign(**at)))
    expected = data["incidents"] * np.exp((moved - own) @ beta + shift - offset)
    assert points(ax)[0].get_ydata() == pytest.approx(expected.to_numpy(), abs=1e-9)


def test_latex_keeps_text_as_text():
    names = ["a_b & 50% {x}", r"\input{/etc}", "[T.$]", "#~^<"]
    table = pd.DataFrame([[-1.234, 0.1, -1.5, np.inf]] * 4, pd.Index(names, name="c"), FOUR)
    rows = ma.typeset(table).splitlines()[4:8]
    assert rows[0] == r"a\_b \& 50\% \{x\} & $-1.234$ & $0.100$ & $-1.500$ & $\infty$ \\"
    assert rows[1].startswith(r"\textbackslash{}input\{/etc\} &")
    assert rows[2].startswith(r"{[}T.\${]} &")
    assert rows[3].startswith(r"\#\textasciitilde{}\textasciicircum{}\textless{} &")


def test_every_kind_of_table_is_typeset(penguins, hostile):
    tables = penguins.models(), penguins.terms(), penguins.contrasts("sex"), penguins.means()
    for table in (*tables, hostile.coefficients()):
        lines = [line for line in ma.typeset(table).splitlines() if line.endswith(r"\\")]
        assert len(lines) == len(table) + 1
        assert len({line.count(" & ") for line in lines}) == 1
        page = ma.typeset(table, "html")
        assert page.count("<tr>") == len(lines)
        assert page.isascii()
        assert "<script" not in page
    with pytest.raises(ma.ModavgError):
        ma.typeset(penguins.terms(), "docx")


def test_a_long_summary_is_one_job_with_advice(cement, monkeypatch, capsys):
    clock = (100.0 * tick for tick in itertools.count())
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(progress, "_FEWEST_STEPS", 2)
    cement.summary("x1")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("The summary will take about")
    assert "max_terms" in line


def test_counts_of_zero_stay_zero_among_partial_residuals(ships, ax):
    data = ma.datasets.load("ships").query("service > 0")
    ma.plots.prediction(ships, "type", ax=ax)
    assert list(points(ax)[0].get_ydata() == 0) == list(data["incidents"] == 0)
    assert ax.get_ylabel().startswith("incidents at service=")


def test_a_narrow_axis_of_ratios_has_a_tick_at_one(ax):
    ax.set_xlim(0.85, 1.52)
    canvas.ratio_axis(ax)
    assert np.isclose(ax.get_xticks(), 1).any()


def test_tables_and_curves_in_groups_and_for_the_population(ax):
    data = ma.datasets.load("grouseticks").assign(site=lambda d: d["location"].rank() // 60)
    fit = ma.all_subsets("ticks ~ height + C(year) + (1 | site)", data, family="poisson")
    tables = [ma.means_table("year", group="site"), ma.slopes_table("height", population=True)]
    found = findings.gather(fit, (), findings.Options(), tables=tables)
    pd.testing.assert_frame_equal(found.margins[0].table, fit.means("year", group="site"))
    shown = fit.summary(tables=tables)
    assert "Means for year, by site" in shown
    assert "for the population of groups" in " ".join(shown.split())
    ma.plots.prediction(fit, "height", by="site", at={"site": [1, 2]}, data="none", ax=ax)
    x, y = ax.lines[1].get_data()
    expected = fit.means("height", at={"height": list(x), "site": 2})["estimate"]
    assert y == pytest.approx(expected.to_numpy())


def test_latex_names_greek_letters():
    table = pd.DataFrame([[1.0, 0.1, 0.8, 1.2]], pd.Index(["δ13C ≥ −λΔΑ"], name="c"), FOUR)
    assert r"$\delta$13C $\geq$ $-$$\lambda$$\Delta$A &" in ma.typeset(table)


def test_typeset_tables_lose_no_column_and_show_no_python(cement):
    assert "relative length & coverage & coverage kind" in ma.typeset(cement.compare("x1"))
    weight = cement.models()["weight"].iloc[0]
    assert f"1 & x1 + x2 & {weight:.3f} &" in ma.typeset(cement.estimates("x1"))
    assert f"x1 & ${cement.terms()['weight']['x1']:.3f}$" in ma.typeset(cement.terms())


def test_a_skewed_predictor_gets_a_log_axis_and_points_along_all_of_it(ships, ax):
    ma.plots.prediction(ships, "service", data="none", ax=ax)
    x = ax.lines[0].get_xdata()
    assert ax.get_xscale() == "log"
    assert x[1:] / x[:-1] == pytest.approx((44882 / 45) ** (1 / 39))


def test_responses_of_zero_and_one_do_not_hide_one_another(ax):
    cars = ma.datasets.load("mtcars")
    ma.plots.prediction(ma.all_subsets("am ~ cyl", cars, family="binomial"), "cyl", ax=ax)
    y = points(ax)[0].get_ydata()
    assert len(set(y)) == len(cars)
    assert list(y.clip(0, 1)) == list(cars["am"])


def test_the_zero_part_names_its_own_scale():
    data = ma.datasets.load("grouseticks")
    fit = ma.all_subsets("ticks ~ height", data, family="poisson", zero_inflation="~ height")
    shown = fit.summary(tables=[ma.slopes_table("height", part="zero")])
    assert "probability of the zero part (logit scale)" in " ".join(shown.split())
