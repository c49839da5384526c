"""The small-sample pivots, and sampling weights, against plain optimisers and simulation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")


def refit(y, matrix, law, **options):
    return sm.GLM(y, matrix, family=law, **options).fit(tol=1e-12)


def test_gamma_limits_are_where_the_f_test_on_deviances_rejects(made_up):
    data, law = made_up("gamma", n=25), sm.families.Gamma(sm.families.links.Log())
    fit = ma.all_subsets("y ~ x + z", data, family="gamma")
    matrix, found = fit.design.matrix, fit.interval("x", method="global", robust=False)
    least = refit(data["y"], matrix, law).deviance
    for limit in (found.lower, found.upper):
        held = refit(data["y"], matrix[:, [0, 2]], law, offset=limit * data["x"]).deviance
        assert stats.f.sf((held - least) / (least / 22), 1, 22) == pytest.approx(0.05, abs=1e-7)


def test_negative_binomial_limits_use_cox_and_reids_theta(made_up):
    data = made_up("negative_binomial", n=320)
    fit = ma.all_subsets("y ~ x + z + g", data, family="negative_binomial")

    def at(kappa):
        return refit(data["y"], fit.design.matrix, sm.families.NegativeBinomial(alpha=kappa))

    def loss(kappa):
        return -at(kappa).llf - np.linalg.slogdet(at(kappa).cov_params())[1] / 2

    best = at(optimize.minimize_scalar(loss, bounds=(0.05, 2), options={"xatol": 1e-7}).x)
    found = fit.interval("x", method="global", robust=False)
    wanted = stats.t.interval(0.95, 315, best.params.iloc[1], best.bse.iloc[1])
    np.testing.assert_allclose([found.lower, found.upper], wanted, atol=1e-5)


def test_a_very_skewed_count_s_mean_is_missed_equally_on_both_sides():
    """Wald's limits, even at Cox and Reid's θ, miss 11% of these means, nearly all from below."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(50, 6))).add_prefix("x")
    data["y"] = rng.poisson(20 * rng.gamma(0.5, 2, 50))
    fit = ma.all_subsets("y ~ .", data, family="negative_binomial", min_terms=6)
    engine, target = fit.fitted.engine, ma.targets.LinearTargets.of(np.eye(7)[:1])
    drawn = engine.simulated(target, 3 * np.eye(7)[0], None, rng, 3000)
    areas = drawn.records.pivot.area_below(drawn.truth)
    np.testing.assert_allclose([(areas < 0.025).mean(), (areas > 0.975).mean()], 0.025, atol=0.011)


def test_weights_that_are_not_whole_are_sampling_weights():
    data = pd.read_csv(Path(__file__).with_name("data") / "survey_weights.csv")
    fit, scaled = (
        ma.all_subsets("z ~ a + b + c", data, family="binomial", weights=data["w"] * k)
        for k in (1, 0.0137)
    )
    np.testing.assert_allclose(fit.coefficients(), scaled.coefficients(), rtol=1e-7)
    table, matrix = fit.coefficients(method="global"), fit.design.matrix
    weight, mean = data["w"].to_numpy(), special.expit(matrix @ table["estimate"].to_numpy())
    scores = matrix * (weight * (data["z"].to_numpy() - mean))[:, None]
    np.testing.assert_allclose(scores.sum(axis=0) / weight.sum(), 0, atol=1e-9)
    bread = np.linalg.inv(matrix.T * (weight * mean * (1 - mean)) @ matrix)
    plain = 2 * 1.96 * np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    assert ((table["upper"] - table["lower"]) / plain).between(1, 1.15).all()


@pytest.mark.parametrize("family", ["gamma", "negative_binomial"])
def test_a_set_without_a_global_fit_has_an_interval_and_can_be_simulated(made_up, family):
    data = made_up(family, n=18).filter(["x", "y"])
    data[[f"n{j}" for j in range(20)]] = np.random.default_rng(0).normal(size=(18, 20))
    fit = ma.all_subsets("y ~ .", data, family=family, max_terms=1)
    assert np.isfinite(fit.coefficients()).all(axis=None)
    target, beta = ma.targets.LinearTargets.of(np.eye(22)[1:2]), 2 * np.eye(22)[0]
    drawn = fit.fitted.engine.simulated(target, beta, None, np.random.default_rng(0), 200)
    assert drawn.records.source.responses.mean() == pytest.approx(np.exp(2), rel=0.05)
    assert drawn.refused == 0
