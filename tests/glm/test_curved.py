"""Limits for targets that are not linear, against a constrained optimiser and exact coverage."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")

PAIR = {"g": "b"}, {"g": "a"}


def sample(family, n=40, slope=3.0):
    rng = np.random.default_rng(3)
    x, b = rng.normal(size=n), np.arange(n) % 2
    eta = b - 0.5 + slope * x
    y = rng.binomial(1, special.expit(eta)) if family == "binomial" else rng.poisson(np.exp(eta))
    return pd.DataFrame({"g": np.array(["a", "b"])[b], "x": x, "y": y})


@pytest.mark.parametrize(
    ("family", "slope", "scale"),
    [
        ("binomial", 3, "response"),
        ("binomial", 3, "ratio"),
        ("poisson", 0.5, "response"),
        ("quasipoisson", 0.5, "response"),
    ],
)
def test_limits_are_the_extremes_within_firths_likelihood_ratio(family, slope, scale):
    data, binary = sample(family, slope=slope), family == "binomial"
    if family == "quasipoisson":
        data["y"] *= 3
    fit = ma.all_subsets("y ~ g + x", data, family=family)
    matrix, x, y = fit.design.matrix, data["x"].to_numpy(), data["y"].to_numpy()
    inverse = special.expit if binary else np.exp

    def loss(beta):
        mean = inverse(matrix @ beta)
        own = stats.bernoulli.logpmf(y, mean) if binary else stats.poisson.logpmf(y, mean)
        information = matrix.T * (mean * (1 - mean * binary)) @ matrix
        return -2 * own.sum() - np.linalg.slogdet(information)[1]

    def value(beta):
        a, b = (inverse(beta[0] + beta[1] * level + beta[2] * x).mean() for level in (0, 1))
        return b - a if scale == "response" else b / a

    peak, t = optimize.minimize(loss, np.zeros(3)), stats.t.ppf(0.975, 37)
    z = t if family == "quasipoisson" else stats.norm.ppf(0.975)
    rise = fit.fitted.engine.dispersion * (t if binary else z) ** 2
    within = {"type": "ineq", "fun": lambda beta: peak.fun + rise - loss(beta)}
    reach = 5 if binary else 1
    near = {"constraints": within, "bounds": np.add.outer(peak.x, [-reach, reach])}
    expected = [
        value(optimize.minimize(lambda b, s=s: s * value(b), peak.x, **near).x) for s in (1, -1)
    ]
    target = ma.contrast_of(*PAIR, scale=scale, over="observed")
    found = fit.interval(target, method="global", robust=False)
    half, ratio = np.array([-z, z]) * found.std_error, scale == "ratio"
    delta = found.estimate * np.exp(half / found.estimate) if ratio else found.estimate + half
    expected = [min(expected[0], delta[0]), max(expected[1], delta[1])]
    assert [found.lower, found.upper] == pytest.approx(expected, abs=1e-3 * np.ptp(expected))


def test_a_difference_of_two_proportions_of_ten_is_covered():
    """Every outcome is refitted. By the delta method the coverage is 0.91."""
    covered = 0.0
    for counts in itertools.product(range(1, 10), repeat=2):
        y = (np.arange(10) < np.array(counts)[:, None]).ravel() * 1
        fit = ma.all_subsets("y ~ g", {"y": y, "g": np.repeat(["a", "b"], 10)}, family="binomial")
        found = fit.interval(ma.contrast_of(*PAIR, scale="response"), method="global")
        covered += (found.lower <= 0 <= found.upper) * stats.binom.pmf(counts, 10, 0.5).prod()
    assert 0.94 < covered < 0.97


@pytest.mark.parametrize("method", ["mirror", "global"])
def test_the_p_value_at_a_limit_is_alpha(method):
    fit = ma.all_subsets("y ~ g + x", sample("binomial"), family="binomial")
    target = ma.contrast_of(*PAIR, scale="response", over="observed")
    for level in (0.8, 0.99):
        found = fit.interval(target, method=method, level=level)
        for limit in (found.lower, found.upper):
            assert fit.p_value(target, limit, method=method) == pytest.approx(1 - level, rel=0.01)


def test_tail_areas_undo_limits_and_a_target_does_not_depend_on_its_batch():
    fit = ma.all_subsets("y ~ g + x", sample("binomial"), family="binomial")
    values = np.linspace(-1, 1, 20).tolist()
    table = fit.contrasts("g", by="x", at={"x": values}, scale="response")
    target = ma.contrast_of(*PAIR, at={"x": values[17]}, scale="response")
    found = fit.interval(target)
    assert table.loc[17, ["lower", "upper"]].tolist() == pytest.approx([found.lower, found.upper])
    targets = fit.fitted.ask(target).targets
    engine = fit.fitted.engine
    pivot = engine.pivot(targets, engine.records(targets).global_fit)
    assert pivot.area_below(pivot.equal_tails(0.03, 1)[0]) == pytest.approx(0.03, rel=1e-3)


def test_with_many_counts_the_limits_are_nearly_the_delta_methods():
    data = sample("poisson", slope=0.5).eval("y = 1000 * y")
    fit = ma.all_subsets("y ~ g + x", data, family="poisson")
    found = fit.interval(ma.contrast_of(*PAIR, scale="response"), method="global", robust=False)
    expected = stats.norm.interval(0.95, found.estimate, found.std_error)
    assert [found.lower, found.upper] == pytest.approx(expected, abs=0.02 * found.std_error)
