"""Where the data set no limit to a coefficient, the intervals that hold their level have none."""

import numpy as np
import pytest

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
KIND = np.tile(["a", "b", "c"], 24)


def open_sides(table):
    """The limits that are infinite, as (row, column). No other cell may be."""
    assert np.isfinite(table[["estimate", "std_error"]]).all(axis=None)
    cells = table[["lower", "upper"]].stack()
    return set(cells.index[~np.isfinite(cells)])


@pytest.mark.parametrize(("value", "side"), [(False, "lower"), (True, "upper")])
def test_a_level_with_one_outcome(value, side, plots):
    data = plots.assign(kind=KIND, seen=np.where(KIND == "c", value, plots["y"] > 0))
    fit = ma.all_subsets("seen ~ x + kind + (1 | site)", data, family="binomial")
    with pytest.warns(ma.ModavgWarning, match="separation"):
        table = fit.coefficients()
    assert open_sides(table) == {(table.index[-1], side)}
    assert open_sides(fit.coefficients(method="envelope")) == {(table.index[-1], side)}
    for options in ({}, {"group": True}, {"population": True}):
        limits = fit.predict(data[:3], **options)[side].to_numpy()
        assert limits[2] == pytest.approx(float(value), abs=1e-15)
        assert ((limits[:2] > 1e-3) & (limits[:2] < 1 - 1e-3)).all()


@pytest.mark.parametrize(
    ("counts", "options", "expected"),
    [
        (0, {}, (3, "lower")),
        (0, {"zero_inflation": "~ 1"}, (3, "lower")),
        (1, {"hurdle": "~ 1"}, (3, "lower")),
        ([3, 4, 5], {"hurdle": "~ kind"}, (6, "lower")),
        ([3, 4, 5], {"zero_inflation": "~ kind"}, (6, "lower")),
        # One zero, where Poisson counts of this mean would give more.
        ([0, *[1, 2] * 11, 1], {"zero_inflation": "~ kind"}, (6, "lower")),
    ],
)
def test_counts_in_one_level(counts, options, expected, plots):
    y = plots["zeros"].to_numpy().copy()
    y[KIND == "c"] = np.resize(counts, 24)
    data = plots.assign(kind=KIND, y=y)
    table = ma.all_subsets("y ~ x + kind + (1 | site)", data, family="poisson", **options)
    table = table.coefficients()
    assert open_sides(table) == {(table.index[expected[0]], expected[1])}


def test_with_no_extra_zeros_their_probability_may_be_0(plots):
    data = plots.assign(y=np.maximum(plots["k"], np.arange(72) > 2))
    fit = ma.all_subsets("y ~ x + (1 | site)", data, family="poisson", zero_inflation="~ 1")
    assert open_sides(fit.coefficients()) == {("zero:Intercept", "lower")}
    assert not open_sides(fit.predict())
    assert (fit.predict()["lower"] > 0).all()


def test_simulation_counts_an_open_side_as_covering(plots):
    data = plots.assign(rare=1.0 * (np.arange(72) % 12 == 5))
    fit = ma.all_subsets("k ~ rare + (1 | site)", data, family="poisson")
    for method in ("mirror", "envelope"):
        found = fit.simulate_coverage("rare", coefficients=[1, -40], method=method, draws=8)
        assert found.coverage == 1


def test_a_separated_hurdle_keeps_the_closed_side_of_a_logistic_regression(plots):
    data = plots.assign(kind=KIND, y=np.where(KIND == "c", 1 + plots["k"], plots["zeros"]))
    fit = ma.candidates(["y ~ x"], data, family="poisson", hurdle="~ kind")
    with pytest.warns(ma.ModavgWarning, match="separation"):
        ours = fit.coefficients().iloc[-1]
    logistic = ma.candidates(["I(y == 0) ~ kind"], data, family="binomial").coefficients().iloc[-1]
    assert ours["lower"] == -np.inf
    assert ours["upper"] == pytest.approx(logistic["upper"], abs=1.5)
