"""Simulation: the laws that are drawn from, and that each draw gets the analysis that users get."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modavg as ma
from modavg.intervals import METHODS
from modavg.targets import LinearTargets


def simulated(fit, vector, draws, coefficients=None):
    engine = fit.fitted.engine
    beta = engine.quadratic.coefficients if coefficients is None else np.array(coefficients, float)
    target = LinearTargets.of(np.array([vector], dtype=float))
    return engine.simulated(target, beta, None, np.random.default_rng(99), draws)


@pytest.mark.parametrize(
    "family", ["binomial", "poisson", "quasipoisson", "negative_binomial", "gamma"]
)
def test_a_draw_has_the_intervals_of_its_own_analysis(made_up, family):
    data, formula = made_up(family), "y ~ x + z + g + offset(o)"
    records = simulated(ma.all_subsets(formula, data, family=family), [0, 1, 0, 0, 0], 18)[0]
    limits = {name: np.array(method.limits(records, 0.05)) for name, method in METHODS.items()}
    if records.pivot is not None:  # an analysis also widens the envelope's tests of fit by it
        del limits["envelope"]
    for draw in (0, 17):
        own = ma.all_subsets(
            formula, data.assign(y=records.source.responses[draw, :120]), family=family
        )
        for name, found in limits.items():
            wanted = own.interval("x", method=name, robust=False)
            np.testing.assert_allclose(found[:, draw], [wanted.lower, wanted.upper], atol=1e-6)


@pytest.mark.parametrize("family", ["quasipoisson", "quasibinomial", "negative_binomial", "gamma"])
def test_draws_have_the_fitted_mean_and_variance(made_up, family):
    data, formula = made_up(family.replace("quasibinomial", "quasipoisson"), n=40), "y ~ x"
    if family == "quasibinomial":
        formula = "cbind(y, 40 - y) ~ x"
    fit = ma.all_subsets(formula, data, family=family)
    engine = fit.fitted.engine
    y, mean = simulated(fit, [0, 1], 3000)[0].source.responses[:, :40], engine.residuals()[0]
    shapes = {"quasipoisson": mean, "quasibinomial": mean * (1 - mean) / 40, "gamma": mean**2}
    variance = mean + mean**2 / engine.theta if engine.theta else engine.dispersion * shapes[family]
    standardised = (y - mean) / np.sqrt(variance)
    assert standardised.mean() == pytest.approx(0, abs=0.012)
    assert standardised.var() == pytest.approx(1, abs=0.025)


def test_a_separated_draw_has_firths_fit_and_a_constant_one_is_a_miss():
    data = pd.DataFrame({"y": [0, 1] * 6, "x": [0] * 6 + [1] * 6})
    fit = ma.all_subsets("y ~ x", data, family="binomial")
    records, truth = simulated(fit, [0, 1], 400, [1, 0])[:2]
    drawn = np.random.default_rng(99).random((400, 2, 6)) < 1 / (1 + np.exp(-1))
    successes = drawn.sum(axis=2)
    constant = np.isin(successes.sum(axis=1), [0, 12])
    np.testing.assert_array_equal(truth != 0, constant)  # a refused draw's is out of reach
    half = 0.5 * np.isin(successes, [0, 6]).any(axis=1, keepdims=True)
    assert 0 < constant.sum() < half.sum()
    odds = np.log((successes + half) / (6 - successes + half))
    found = records.global_fit.estimate[~constant]
    np.testing.assert_allclose(found, np.diff(odds)[~constant, 0], atol=1e-7)
    assert fit.simulate_coverage("x", coefficients=[20, 0], draws=20).coverage == 0


def test_coverage_equals_an_exact_sum():
    """Two Poisson totals a and b give the Wald interval ln(b/a) ± z√(1/a + 1/b).

    Firth's method adds ½ to both if one is 0.
    """
    data = pd.DataFrame({"y": [1, 2, 0, 1, 3, 1], "x": [0, 0, 0, 1, 1, 1]})
    a, b = np.meshgrid(np.arange(40), np.arange(40))
    chance = stats.poisson.pmf(a, 3) * stats.poisson.pmf(b, 3 * np.exp(0.5)) * (a + b > 0)
    a, b = np.array([a, b]) + 0.5 * (a * b == 0)
    covers = np.abs(np.log(b / a) - 0.5) <= stats.norm.ppf(0.9) * np.sqrt(1 / a + 1 / b)
    exact = (chance * covers).sum()
    fit = ma.all_subsets("y ~ x", data, family="poisson", criterion="aic")
    found = fit.simulate_coverage("x", method="global", level=0.8, coefficients=[0, 0.5])
    assert found.coverage == pytest.approx(exact, abs=3.5 * found.std_error)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_the_mirror_covers_as_the_global_interval_does(made_up, family):
    fit = ma.all_subsets("y ~ x + z", made_up(family, n=18), family=family)
    mirror, whole = (
        fit.simulate_coverage("x", method=method, draws=8000).coverage
        for method in ("mirror", "global")
    )
    assert mirror > max(whole - 0.01, 0.93)


def test_what_cannot_be_simulated_is_named(made_up):
    fit = ma.all_subsets("y ~ x", made_up("poisson"), family="poisson", link="identity")
    with pytest.raises(ma.ModavgError, match="outside the family's range"):
        fit.simulate_coverage("x", coefficients=[0, 1])
    with pytest.raises(ma.ModavgError, match="sigma"):
        fit.simulate_coverage("x", sigma=2.0)
