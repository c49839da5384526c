"""Hard designs, and changes to the data that must change nothing."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from refit import random_table, with_intercept

import modavg as ma
from modavg.intervals import METHODS

# The disturbance of Wampler's (1970) problems 3 to 5 is orthogonal to every power up to x⁵.
WAMPLER = np.array([759, -2048, 2048, -2048, 2523, -2048, 2048, -2048, 1838, -2048, 2048])
WAMPLER = np.r_[WAMPLER, WAMPLER[-2::-1]]


def digits(values, certified):
    return -np.log10(max(np.abs(values / certified - 1).max(), 1e-15))


def qr_fit(x, y):
    q, r = np.linalg.qr(x)
    return np.linalg.solve(r, q.T @ y)


def test_longley_to_the_digits_of_a_qr_fit():
    data = ma.datasets.load("longley").rename(columns={"Employed": "y"})
    table = ma.all_subsets("y ~ .", data, criterion="aic").coefficients(method="global")
    estimates, errors = np.array([reference.LONGLEY[name] for name in table.index]).T
    plain = digits(qr_fit(with_intercept(data), data["y"]), estimates)
    assert digits(table["estimate"], estimates) >= plain
    assert digits(table["std_error"], errors) >= plain


@pytest.mark.parametrize("size", [1, 100, 10_000])
def test_wampler_to_the_digits_of_a_qr_fit(size):
    powers = np.vander(np.arange(21), 6, increasing=True)
    assert not (WAMPLER @ powers).any()
    data = pd.DataFrame(powers[:, 1:], columns=list("abcde"))
    data["y"] = powers.sum(axis=1) + size * WAMPLER
    fit = ma.all_subsets("y ~ .", data)
    plain = digits(qr_fit(with_intercept(data), data["y"]), 1)
    assert digits(fit.coefficients(method="global")["estimate"], 1) >= plain


def test_every_submodel_of_an_ill_conditioned_design_against_high_precision():
    rng = np.random.default_rng(0)
    x = np.vander(np.linspace(3, 4, 30), 7, increasing=True)
    data = pd.DataFrame(x[:, 1:], columns=list("abcdef")).assign(
        y=np.sin(9 * x[:, 1]) + 0.1 * rng.normal(size=30)
    )
    assert np.linalg.cond(x) > 1e10
    fit = ma.all_subsets("y ~ .", data)
    models = fit.models(top=None)
    with mpmath.workdps(60):
        y = mpmath.matrix(data["y"].tolist())
        for place, terms in models["terms"].items():
            own = mpmath.matrix(np.c_[np.ones(30), data[list(terms)]].tolist())
            inverse = (own.T * own) ** -1
            beta = inverse * own.T * y
            rss = mpmath.norm(y - own * beta) ** 2
            errors = [mpmath.sqrt(inverse[j, j] * rss / (30 - own.cols)) for j in range(own.cols)]
            table = fit.model(place).coefficients()
            gap = table["estimate"] - np.array(beta.T.tolist()[0], dtype=float)
            assert (gap.abs() < 1e-6 * table["std_error"]).all()
            np.testing.assert_allclose(table["std_error"], np.array(errors, float), rtol=1e-7)
            loglik = -15 * (mpmath.log(2 * mpmath.pi * rss / 30) + 1)
            assert models.loc[place, "loglik"] == pytest.approx(float(loglik), abs=1e-6)


def test_a_design_too_ill_conditioned_is_refused_by_name():
    year = np.linspace(2000, 2010, 40)
    data = random_table(0, 40, 1).assign(year=year)
    with pytest.raises(ma.ModavgError, match=r"(?s)too nearly.*I\(year\^4\).*poly"):
        ma.all_subsets("y ~ x0 + year + I(year^2) + I(year^3) + I(year^4)", data)


def sample(seed):
    return random_table(seed, 36, 3).assign(f=np.tile(list("abc"), 12))


def answers(formula, data, rows):
    fit = ma.all_subsets(formula, data)
    limits = [fit.predict(rows, method=method) for method in METHODS]
    return fit.models(top=None)["weight"].to_numpy(), np.array(limits)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.lists(st.integers(-12, 12), min_size=3, max_size=3))
def test_units_origins_and_orders_change_nothing(seed, powers):
    data, (a, b, c) = sample(seed), 10.0 ** np.array(powers)
    weights, limits = answers("y ~ x0 * f + x1 * x2", data, data.head(3))
    other = data.assign(
        x0=a * data["x0"],
        x1=b * (data["x1"] + 50),
        x2=1.8e9 + 86400 * data["x2"],
        y=c * data["y"],
        f=pd.Categorical(data["f"], list("cab")),
    )
    shuffled = other.sample(frac=1, random_state=seed)
    new_weights, new_limits = answers("y ~ x2 * x1 + f * x0", shuffled, other.head(3))
    np.testing.assert_allclose(new_weights, weights, rtol=1e-6)
    np.testing.assert_allclose(new_limits / c, limits, atol=1e-6)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(list(METHODS)))
def test_intervals_are_finite_ordered_and_widen_with_the_level(seed, method):
    fit = ma.all_subsets("y ~ x0 * f + x1 + x2", sample(seed))
    tables = [fit.coefficients(method=method, level=level) for level in (0.5, 0.8, 0.95, 0.9999)]
    assert np.isfinite(tables).all()
    ends = [table["lower"] for table in tables[::-1]] + [table["upper"] for table in tables]
    assert (np.diff(ends, axis=0) >= 0).all()


def test_extreme_weights_give_no_overflow():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(10**6, 4)), columns=list("abcd"))
    data["y"] = 1e6 * data["a"] + data["b"] + 1e-3 * rng.normal(size=10**6)
    fit = ma.all_subsets("y ~ .", data)
    assert fit.models(top=None)["delta"].max() > 1e7
    assert fit.terms()["weight"][["a", "b"]].tolist() == [1, 1]
    for method in METHODS:
        table = fit.coefficients(method=method, level=0.9999)
        assert (table["lower"] <= [0, 1e6, 1, 0, 0]).all()
        assert (table["upper"] >= [0, 1e6, 1, 0, 0]).all()
        assert (table["upper"] - table["lower"] < 1e-5).all()
    assert fit.simulate_coverage("a", method="mata").coverage == pytest.approx(0.95, abs=0.006)
