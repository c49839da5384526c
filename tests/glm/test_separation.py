"""A separated model is ranked at its likelihood's supremum, has Firth's estimates and is marked."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import modavg as ma
from modavg.intervals import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
DATA = Path(__file__).with_name("data")
MEANS = {"logit": special.expit, "probit": special.ndtr, "log": np.exp}
MEANS["cloglog"] = lambda eta: -np.expm1(-np.exp(eta))


def separated_rows(matrix, y, binomial):
    """By linear programming: the rows that some direction fits ever better, harming no other."""
    ends = ((y == 1) & binomial) | (y == 0)
    signed, count = np.where(y[:, None] == 0, -matrix, matrix)[ends], ends.sum()
    found = optimize.linprog(
        np.r_[np.zeros(matrix.shape[1]), -np.ones(count)],
        A_ub=np.c_[-signed, np.eye(count)],
        b_ub=np.zeros(count),
        A_eq=np.c_[matrix[~ends], np.zeros((len(y) - count, count))],
        b_eq=np.zeros(len(y) - count),
        bounds=[(None, None)] * matrix.shape[1] + [(0, 1)] * count,
    )
    ends[ends] = found.x[matrix.shape[1] :] > 0.5
    return ends


def loglik(link, y, eta):
    if link == "log":
        return stats.poisson.logpmf(y, np.exp(eta)).sum()
    return stats.bernoulli.logpmf(y, MEANS[link](eta).clip(1e-300, 1 - 1e-16)).sum()


def information(link, matrix, beta):
    eta = matrix @ beta
    mean, slope = MEANS[link](eta), (MEANS[link](eta + 1e-4) - MEANS[link](eta - 1e-4)) / 2e-4
    variance = mean if link == "log" else mean * (1 - mean)
    return matrix.T * (slope**2 / np.maximum(variance, 1e-300)) @ matrix


def caution(fit):
    return " ".join(fit.models().attrs["notes"])


def can_rise(matrix, y, binomial, vector):
    """By linear programming: whether a direction that harms no row raises the target."""
    ends = ((y == 1) & binomial) | (y == 0)
    signed = np.where(y[:, None] == 0, matrix, -matrix)[ends]
    rows = {"A_ub": signed, "b_ub": 0 * y[ends], "A_eq": matrix[~ends], "b_eq": 0 * y[~ends]}
    return optimize.linprog(-vector, bounds=(-1, 1), **rows).fun < -1e-7


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), n=st.integers(12, 30), binomial=st.booleans())
def test_a_limit_is_infinite_just_where_the_data_set_none(seed, n, binomial):
    rng = np.random.default_rng(seed)
    x, z, group = rng.normal(size=n), rng.integers(1990, 1994, n), np.arange(n) % 3
    eta = 2 * x + 3 * rng.normal(size=3)[group]
    y = rng.binomial(1, special.expit(eta)) if binomial else rng.poisson(np.exp(eta / 2 - 1))
    y[[x.argmin(), x.argmax()]] = 0, 1
    data = pd.DataFrame({"y": y, "x": x, "z": z, "g": np.array(list("abc"))[group]})
    fit = ma.all_subsets("y ~ x + z + g", data, family="binomial" if binomial else "poisson")
    matrix, table = fit.design.matrix, fit.predict(data.head(4), scale="link")
    table = pd.concat([fit.coefficients(), table])
    for vector, row in zip([*np.eye(5), *matrix[:4]], table.itertuples(), strict=True):
        assert (row.lower == -np.inf) == can_rise(matrix, y, binomial, -vector)
        assert (row.upper == np.inf) == can_rise(matrix, y, binomial, vector)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_every_kind_of_target_is_open_on_the_right_side(family):
    data = {"y": [0] * 8 + [1, 0] * 8, "g": list("a" * 8 + "b" * 8 + "c" * 8)}
    data["x"] = np.arange(24) * 7 % 11
    fit = ma.all_subsets("y ~ g + x", data, family=family)
    for over in ("grid", "observed"):
        assert list(fit.means("g", over=over)["lower"] == 0) == [True, False, False]
        ratios = fit.contrasts("g", scale="ratio", over=over)
        assert list(ratios["upper"] == np.inf) == [True, True, False]
        assert (ratios["lower"] > 0).all()
        differences = fit.contrasts("g", scale="response", over=over)
        assert np.isfinite(differences[["lower", "upper"]]).all(axis=None)
    assert fit.p_value("g[T.b]", 50) == 1
    assert fit.p_value("g[T.b]", -3) < 0.01
    assert fit.predict(observation=True).loc[0, "lower"] == 0
    own = [fit.model(place) for place in (1, 2, 3, 4)]
    assert all((each.interval("Intercept").lower == -np.inf) == ("g" in each.terms) for each in own)
    for method in ("mirror", "envelope"):
        huge = {"coefficients": [-15, 15, 15, 0], "draws": 200, "method": method}
        assert fit.simulate_coverage("g[T.b]", **huge).coverage > 0.93


@settings(max_examples=60)
@given(seed=st.integers(0, 10**6), n=st.integers(12, 40), link=st.sampled_from(list(MEANS)))
def test_against_linear_programming_and_a_general_optimiser(seed, n, link):
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=n), np.arange(n) % 3
    eta = x + 1.5 * rng.normal(size=3)[group]
    y = rng.poisson(np.exp(eta - 1)) if link == "log" else rng.binomial(1, special.expit(eta))
    y[:2] = 0, 1
    data = {"y": y, "x": x, "g": np.array(list("abc"))[group]}
    family = "poisson" if link == "log" else "binomial"
    fit = ma.all_subsets("y ~ x + g", data, family=family, link=link, keep=["x", "g"])
    matrix, models = fit.design.matrix, fit.models()
    exact = separated_rows(matrix, y, link != "log")
    assert ("remark" in models) == exact.any()
    if not exact.any():
        return
    rest = optimize.minimize(lambda b: -loglik(link, y[~exact], matrix[~exact] @ b), np.zeros(4))
    assert models["loglik"].iloc[0] == pytest.approx(-rest.fun, abs=1e-5)

    def penalised(beta):
        penalty = np.linalg.slogdet(information(link, matrix, beta))[1] / 2
        return loglik(link, y, matrix @ beta) + penalty

    table = fit.coefficients(method="revised")
    beta, steps = table["estimate"].to_numpy(), 1e-4 * np.eye(4)
    slopes = [(penalised(beta + step) - penalised(beta - step)) / 2e-4 for step in steps]
    np.testing.assert_allclose(slopes, 0, atol=2e-5)
    covariance = np.linalg.inv(information(link, matrix, beta))
    np.testing.assert_allclose(table["std_error"], np.sqrt(np.diag(covariance)), rtol=1e-5)


def test_firths_estimates_add_a_half_to_each_cell():
    data = {"g": list("aaaaabbbbbb"), "y": [0] * 5 + [1, 1, 0, 0, 0, 1]}
    fit = ma.all_subsets("y ~ g", data, family="binomial", keep=["g"])
    np.testing.assert_allclose(fit.coefficients()["estimate"], np.log([1 / 11, 11]), rtol=1e-7)


def test_one_separated_candidate_does_not_stop_the_set():
    data = pd.read_csv(DATA / "one_separates.csv")
    fit = ma.candidates(["ok ~ x", "ok ~ w", "ok ~ x + g"], data, family="binomial")
    models = fit.models()
    np.testing.assert_allclose(models["criterion"], [30.6086, 31.9551, 34.9763], atol=1e-4)
    assert list(models["remark"] == "separated") == ["g" in terms for terms in models["terms"]]
    assert "Separation: 1 of 3 models" in caution(fit)
    for name, method in METHODS.items():
        table = fit.coefficients(method=name)
        assert np.isfinite(table[["estimate", "std_error"]]).all(axis=None)
        assert np.isinf(table).any(axis=None) == method.holds_level


@pytest.mark.parametrize("family", ["binomial", "poisson", "quasipoisson", "negative_binomial"])
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_with_only_zeros_adds_nothing_to_the_likelihood(made_up, family, level):
    data = made_up(family)
    data.loc[data["g"] == level, "y"] = 0
    fit, others = (
        ma.all_subsets("y ~ x + g", rows, family=family, keep=["g"])
        for rows in (data, data[data["g"] != level])
    )
    assert f"Level '{level}' of 'g' has only" in caution(fit)
    np.testing.assert_allclose(*(np.sort(f.models()["loglik"]) for f in (fit, others)), atol=1e-6)
    if family in ("binomial", "poisson"):  # the others' degrees of freedom count every row
        slopes = [each.interval("x", method="global") for each in (fit, others)]
        np.testing.assert_allclose(*([own.lower, own.upper] for own in slopes), rtol=1e-4)
    means = fit.means("g").set_index("g")
    assert list(means.index[means["lower"] == 0]) == [level]
    assert np.isfinite(means).all(axis=None)
    assert np.isfinite(fit.coefficients().loc["x"]).all()


def test_one_zero_row_in_its_own_level_is_found_among_many(made_up):
    data = made_up("poisson", n=50_000)
    data.loc[0, ["g", "y"]] = "d", 0
    assert "Level 'd' of 'g'" in caution(ma.all_subsets("y ~ g", data, family="poisson"))


def test_a_separated_global_model_that_is_wider_than_any_candidate():
    cars = ma.datasets.load("mtcars")
    fit = ma.all_subsets("am ~ .", cars, family="binomial", max_terms=1)
    assert fit.coefficients().attrs["method"] == "envelope"
    with pytest.raises(ma.ModavgError, match="global model fits every row perfectly"):
        fit.coefficients(method="mirror")
    partly = ma.all_subsets("am ~ factor(gear) + hp", cars, family="binomial", max_terms=1)
    assert "the global model fits some rows perfectly" in caution(partly)
    assert partly.interval("Intercept").lower == -np.inf
    names = ["wt", "hp", "qsec", "drat", "mpg"]
    five = ma.candidates([f"am ~ {name}" for name in names], cars, family="binomial").models()
    assert five["terms"].iloc[0] == ("wt",)
    assert five["loglik"].iloc[0] == pytest.approx(-19.176 / 2, abs=1e-3)  # R's deviance


def test_complete_separation_of_many_rows():
    x = np.random.default_rng(0).normal(size=20_000)
    slope = ma.all_subsets("y ~ x", {"y": x > 0, "x": x}, family="binomial").interval("x")
    assert 0 < slope.lower < slope.estimate < slope.upper == np.inf
