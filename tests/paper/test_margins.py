"""Means, contrasts and slopes, beside plain computations and under bad input."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from paper.stored import data_of
from scipy import special, stats

import modavg as ma
from modavg.intervals.simultaneous import _simulated, for_all_pairs, for_correlated

FOUR = ["estimate", "std_error", "lower", "upper"]
BIRTHS = "low ~ C(race) * smoke + lwt"


@pytest.fixture(scope="module")
def births():
    return ma.all_subsets(BIRTHS, data_of("birthwt"), family="binomial")


@pytest.fixture(scope="module")
def cars():
    return ma.all_subsets("mpg ~ C(cyl) * wt + am", ma.datasets.load("mtcars"))


def test_averages_over_the_rows_are_those_of_refitted_models(births):
    data, models = data_of("birthwt"), births.models(None)
    means, slopes = [], []
    for terms in models["terms"]:
        own = smf.logit(f"low ~ {' + '.join(terms) or 1}", data).fit(disp=0, tol=1e-12)
        chances = [own.predict(data.assign(race=race)) for race in (1, 2, 3)]
        means.append([p.mean() for p in chances])
        slopes.append([(p * (1 - p)).mean() * own.params.get("lwt", 0) for p in chances])
    means, weights, asked = np.array(means), models["weight"].to_numpy(), {"over": "observed"}
    assert_allclose(births.means("race", **asked)["estimate"], weights @ means, rtol=1e-6)
    table = births.slopes("lwt", by="race", scale="response", **asked)
    assert_allclose(table["estimate"], weights @ slopes, rtol=1e-6)
    odds = means / (1 - means)
    for scale, each in [
        ("response", means[:, 1:] - means[:, :1]),
        ("ratio", means[:, 1:] / means[:, :1]),
        ("odds_ratio", odds[:, 1:] / odds[:, :1]),
    ]:
        table = births.contrasts("race", baseline=1, scale=scale, **asked)
        assert_allclose(table["estimate"], weights @ each, rtol=1e-6)
        assert set(table["measure"]) == {scale.replace("response", "difference").replace("_", " ")}


@pytest.mark.usefixtures("_delta_method")
def test_the_global_average_marginal_effect_is_that_of_statsmodels(births):
    data = data_of("birthwt")
    fit = smf.logit(BIRTHS, data).fit(disp=0, tol=1e-12)
    table = births.slopes("lwt", scale="response", over="observed", method="global")
    assert_allclose(
        table[FOUR].iloc[0], fit.get_margeff().summary_frame().iloc[-1, [0, 1, 4, 5]], 1e-5
    )
    x = fit.model.exog
    p = special.expit(x @ fit.params)
    slope = p * (1 - p) @ x / len(p)
    error = np.sqrt(slope @ fit.cov_params() @ slope)
    half = np.array([-1, 1]) * stats.norm.ppf(0.975) * error / (p.mean() * (1 - p.mean()))
    expected = [p.mean(), error, *special.expit(special.logit(p.mean()) + half)]
    assert_allclose(births.means(over="observed", method="global").iloc[0], expected, 1e-5)


def test_grouped_trials_count_as_their_rows():
    data = data_of("birthwt")
    grouped = data.groupby(["race", "smoke"])["low"].agg(["sum", "size"]).reset_index()
    grouped.columns = ["race", "smoke", "low", "n"]
    tables = [
        ma.all_subsets(f"{y} ~ C(race) + smoke", rows, family="binomial", criterion="aic").means(
            "smoke", over="observed", robust=False
        )
        for y, rows in [("low", data), ("cbind(low, n - low)", grouped)]
    ]
    assert_allclose(*tables, rtol=1e-5)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["a*b + c*x", "a*x + b + c + offset(t)", "a + b*c"]))
def test_a_mean_is_the_mean_of_the_predictions_over_the_whole_grid(seed, terms):
    rng, levels = np.random.default_rng(seed), {"a": "pqr", "b": "uv", "c": "klm"}
    grid = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
    data = pd.concat([grid, grid, grid.sample(20, replace=True, random_state=seed)])
    data = data.assign(**{name: rng.normal(size=len(data)) for name in "xty"})
    fit = ma.all_subsets(f"y ~ {terms}", data)
    whole = grid.assign(x=data["x"].mean(), t=data["t"].mean())
    expected = fit.predict(whole)["estimate"].groupby([grid["c"], grid["a"]]).mean()
    assert_allclose(fit.means("a", by="c")["estimate"], expected, atol=1e-11)


def test_the_work_does_not_grow_as_the_product_of_the_levels():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"f{j}": rng.choice(list("abcd"), 300) for j in range(25)})
    fit = ma.all_subsets("y ~ .", data.assign(y=rng.normal(size=300)), max_terms=1)
    coefficients = fit.coefficients()["estimate"]
    assert_allclose(fit.means().iloc[0, 0], coefficients.iloc[0] + coefficients[1:].sum() / 4)


def test_a_slope_is_the_derivative_whatever_the_units():
    data = ma.datasets.load("mtcars").assign(
        year=lambda d: 2000 + d["qsec"], dose=lambda d: d["hp"] ** 4
    )
    fit = ma.all_subsets("mpg ~ year + I(year^2) + log(dose)", data)
    _, b1, b2, b3 = fit.coefficients()["estimate"]
    years, doses = np.array([2016.0, 2020.0]), np.array([1e7, 1e10])
    assert_allclose(
        fit.slopes("year", by="year", at={"year": years})["estimate"], b1 + 2 * b2 * years, 1e-6
    )
    assert_allclose(fit.slopes("dose", by="dose", at={"dose": doses})["estimate"], b3 / doses, 1e-8)


@pytest.mark.parametrize("over", ["grid", "observed"])
@pytest.mark.parametrize("scale", ["link", "response", "ratio"])
def test_a_row_of_a_table_is_a_target(births, over, scale):
    how = {"over": over, "scale": scale, "at": {"smoke": 1}}
    rows = [
        (
            births.contrasts("race", simultaneous=False, **how),
            ma.contrast_of({"race": 2}, {"race": 1}, **how),
        )
    ]
    if scale != "ratio":
        rows.append((births.slopes("lwt", **how), ma.slope_of("lwt", **how)))
    if scale == "response":
        rows.append((births.means(**how), ma.mean_of({"smoke": 1}, over=over)))
    for table, target in rows:
        assert_allclose(
            births.compare(target).loc["mirror", FOUR].astype(float), table[FOUR].iloc[0]
        )
        assert eval(target.code(), {"modavg": ma}) == target


def test_the_summary_and_the_audit_take_them(cars, births):
    target = ma.contrast_of({"cyl": 8}, {"cyl": 4})
    assert "cyl=8 vs cyl=4" in cars.summary(target)
    assert cars.simulate_coverage(target, draws=4000).coverage == pytest.approx(0.95, abs=0.015)
    curved = ma.contrast_of({"smoke": 1}, {"smoke": 0}, scale="response")
    assert births.simulate_coverage(curved, draws=300).coverage > 0.9


def test_models_without_the_factor_put_their_weight_on_no_difference(births):
    for target in (ma.contrast_of({"race": 2}, {"race": 1}), ma.slope_of("lwt")):
        term = "lwt" if "slope" in target.code() else "C(race)"
        mass = births.confidence_distribution(target, [0])["mass"][0]
        assert mass == pytest.approx(1 - births.terms()["weight"][term])


def test_simultaneous_default_intervals_share_out_alpha_within_each_group(cars):
    table = cars.contrasts("cyl", by="am")
    alone = cars.contrasts("cyl", by="am", simultaneous=False, level=1 - 0.05 / 3)
    assert_allclose(table[FOUR], alone[FOUR])
    assert (table.attrs["adjustment"], table.attrs["level"]) == ("Bonferroni", 0.95)
    assert list(table)[:3] == ["am", "level", "baseline"]


@pytest.mark.parametrize(("means", "df"), [(3, 2.0), (5, 17.5), (30, 400.0)])
def test_tukeys_level_is_that_of_the_studentised_range(means, df):
    c = stats.t.isf(for_all_pairs(means, df, 0.05) / 2, df)
    assert stats.studentized_range.sf(c * np.sqrt(2), means, df) == pytest.approx(0.05, rel=1e-8)


@pytest.mark.parametrize(("alpha", "df"), [(0.05, 6.0), (0.05, np.inf), (1e-6, 30.0)])
def test_dunnetts_integral_and_the_simulation_agree(alpha, df):
    loadings = np.array([0.5, 0.7, 0.7, 0.9])
    correlation = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    exact = for_correlated(correlation, df, alpha)
    assert _simulated(correlation, df, alpha) == pytest.approx(exact, rel=5e-3)
    pairs = np.array([[1, 0.5, -0.5], [0.5, 1, 0.5], [-0.5, 0.5, 1]])
    assert for_correlated(pairs, df, alpha) == pytest.approx(for_all_pairs(3, df, alpha), rel=5e-3)


def test_an_empty_cell_hides_only_what_needs_it():
    fit = ma.all_subsets("Days ~ Eth + Age * Lrn", data_of("quine"), family="quasipoisson")
    with pytest.warns(ma.ModavgWarning, match="1 of 4 rows have no estimate"):
        assert fit.means("Age")["estimate"].isna().tolist() == [False, False, False, True]
    assert fit.contrasts("Eth", scale="ratio")["estimate"].notna().all()
    assert fit.means("Eth", over="observed")["estimate"].notna().all()
    assert fit.contrasts("Age", over="observed", scale="response")["upper"].isna().sum() == 3
    assert fit.contrasts("Eth", scale="response")["estimate"].isna().all()
    assert fit.means("Age", at={"Lrn": "AL"})["estimate"].notna().all()
    with pytest.raises(ma.ModavgError, match="no row of the data"):
        fit.interval(ma.mean_of({"Age": "F3"}))


def test_nested_levels_are_averaged_within_their_own_level():
    rng = np.random.default_rng(0)
    plot = np.r_[np.arange(9), rng.integers(9, size=60)]
    data = pd.DataFrame({"plot": np.array(list("rstuvwxyz"))[plot], "y": rng.normal(plot)})
    data["site"] = np.array(list("babcbcacc"))[plot]
    fit, how = ma.all_subsets("y ~ site/plot", data), {"method": "global"}
    plots = data.groupby(["site", "plot"])["y"].mean()
    sites = plots.groupby("site").mean()
    assert_allclose(fit.means("site", **how)["estimate"], sites)
    assert_allclose(fit.means(**how)["estimate"], sites.mean())
    assert_allclose(fit.means("plot", **how)["estimate"], plots.sort_index(level="plot"))
    assert_allclose(fit.contrasts("site", baseline="a", **how)["estimate"], sites[1:] - sites["a"])
    assert fit.interval(ma.mean_of({"plot": "s"}), **how).estimate == pytest.approx(plots["a", "s"])


def test_holding_the_other_factors_at_their_first_level_is_another_question():
    formula, ages = "Days ~ Eth * Age + Sex * Age + Lrn", ({"Age": "F2"}, {"Age": "F1"})
    fit = ma.all_subsets(formula, data_of("quine"), family="negative_binomial")
    first, averaged = fit.interval(ma.contrast(*ages)), fit.interval(ma.contrast_of(*ages))
    assert (round(first.estimate, 2), round(averaged.estimate, 2)) == (0.32, 0.58)
    assert first.lower < 0 < averaged.lower


def test_models_without_means_still_have_contrasts_and_slopes():
    def cox(formula, data):
        return smf.phreg(formula, data).fit()

    fit = ma.all_subsets("bwt ~ C(race) + lwt", data_of("birthwt"), fitter=cox)
    coefficients = fit.coefficients()[FOUR]
    assert_allclose(fit.contrasts("race", baseline=1, simultaneous=False)[FOUR], coefficients[:2])
    assert_allclose(fit.slopes("lwt")[FOUR], coefficients[2:])
    with pytest.raises(ma.ModavgError, match="mean"):
        fit.means("race")


def test_fits_without_rows_are_refused():
    fit = ma.from_fits({"one": ma.Fit({"x": 0.8}, [[0.04]], loglik=-61.3, n_params=1, n_obs=40)})
    for call in (fit.means, lambda: fit.slopes("x"), lambda: fit.coefficients(partial_sd=True)):
        with pytest.raises(ma.ModavgError):
            call()
    assert "r2" not in fit.models()


def test_worker_processes_give_the_same_tables():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 14))).add_prefix("x").assign(g=[0, 1] * 30)
    data["y"] = np.exp(rng.normal(data["x0"]))

    def tables(executor):
        fit = ma.all_subsets("log(y) ~ .", data, executor=executor)
        few = ma.all_subsets("log(y) ~ .", data, executor=executor, max_terms=5)
        return [
            few.means("g", over="observed"),
            few.contrasts("g", scale="response"),
            fit.predict(data[:40], observation=True),
            fit.coefficients(partial_sd=True),
        ]

    class Copying(ThreadPoolExecutor):
        """It sends each task through pickle, as a pool of processes would."""

        def submit(self, *task):
            return super().submit(*pickle.loads(pickle.dumps(task)))

    with Copying(1) as executor:
        for one, other in zip(tables(executor), tables(None), strict=True):
            assert_allclose(one[FOUR], other[FOUR], rtol=1e-12)


def test_a_factor_may_have_the_name_of_a_column():
    data = data_of("warpbreaks").rename(columns={"wool": "level"})
    table = ma.all_subsets("breaks ~ level * tension", data).contrasts("tension", by="level")
    assert table["level_"].tolist() == list("AAABBB")


def test_each_part_has_its_own_means():
    data = data_of("Salamanders")
    fit = ma.all_subsets("count ~ mined", data, family="poisson", zero_inflation="~ mined")
    zero, count, both = (fit.means("mined", part=part) for part in ("zero", "mean", None))
    assert_allclose(both["estimate"], (1 - zero["estimate"]) * count["estimate"], rtol=1e-2)
    assert_allclose(fit.means("mined", over="observed")[FOUR], both[FOUR], rtol=1e-6)
    odds = fit.contrasts("mined", part="zero", scale="odds_ratio", method="global")
    coefficient = fit.coefficients(method="global").loc["zero:mined[T.yes]"]
    assert_allclose(odds[["lower", "upper"]].iloc[0], np.exp(coefficient[2:]))
    assert fit.contrasts("mined", part="zero").attrs["scale"] == "logit"


@pytest.mark.parametrize(
    ("call", "of", "options", "words"),
    [
        ("means", "cly", {}, "Did you mean 'cyl'"),
        ("means", "cyl", {"by": "cyl"}, "named twice"),
        ("means", "cyl", {"at": {"cyl": 5}}, "no level '5'"),
        ("means", "cyl", {"at": {"wt": []}}, "no values"),
        ("means", "cyl", {"at": {"wt": "heavy"}}, "fitted as numbers"),
        ("means", "cyl", {"at": {"wt": np.nan}}, "missing"),
        ("means", "cyl", {"at": 3}, "Give a dict"),
        ("means", "cyl", {"over": "rows"}, "observed"),
        ("means", "cyl", {"scale": "ratio"}, "no scale"),
        ("means", "wt", {"by": "am", "at": {"wt": range(400), "am": range(400)}}, "past the limit"),
        ("contrasts", "wt", {}, "no pair"),
        ("contrasts", "wt", {"at": {"wt": range(500)}}, "past the limit"),
        ("contrasts", "cyl", {"baseline": 4, "at": {"cyl": [6, 8]}}, "baseline is not one of"),
        ("contrasts", ["cyl", "am"], {"baseline": 4}, "one value for each"),
        ("contrasts", "cyl", {"scale": "odds_ratio"}, "no odds ratio"),
        ("slopes", "cyl", {}, "is a factor"),
        ("slopes", "wt", {"scale": "ratio"}, "no scale"),
    ],
)
def test_bad_requests_are_refused(cars, call, of, options, words):
    with pytest.raises(ma.ModavgError, match=words):
        getattr(cars, call)(of, **options)


@pytest.mark.parametrize("formula", ["mpg ~ C(gear) + wt * hp", "mpg ~ C(gear) * wt + hp"])
def test_observed_means_are_those_of_the_rows_given_each_level(formula):
    cars = ma.datasets.load("mtcars")
    refit = smf.ols(formula, cars).fit()
    wanted = [refit.predict(cars.assign(gear=gear)).mean() for gear in (3, 4, 5)]
    table = ma.all_subsets(formula, cars).means("gear", over="observed", method="global")
    assert_allclose(table["estimate"], wanted, rtol=1e-10)


def test_a_boolean_is_shown_as_one():
    cars = ma.datasets.load("mtcars").assign(manual=lambda d: d.am == 1)
    fit = ma.all_subsets("mpg ~ manual + wt", cars)
    assert list(map(str, fit.means("manual")["manual"])) == ["False", "True"]
    assert list(map(str, fit.contrasts("manual", baseline=True)["level"])) == ["False"]
