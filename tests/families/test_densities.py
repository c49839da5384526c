"""Log densities and their derivatives, against R and against differences in 80 digits."""

import json
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest

from modavg import families
from modavg.families import FAMILIES, Observations, likelihood_named

FROM_R = json.loads(Path(__file__).with_name("densities.json").read_text())


@pytest.mark.parametrize("name", FROM_R)
def test_against_r(name):
    likelihood = likelihood_named(name)
    grid = {column: np.array(values, dtype=float) for column, values in FROM_R[name].items()}
    y, trials = grid["y"], grid.get("trials", np.ones(len(grid["y"])))
    predictors = [likelihood.part_link(part).of(grid[part]) for part in likelihood.parts]
    ours = likelihood.terms(((),), Observations(y, trials, np.ones(len(y))), predictors)[0]
    np.testing.assert_allclose(ours, grid["log_density"], rtol=1e-11, atol=1e-10)
    if "cdf" in grid:
        np.testing.assert_allclose(likelihood.cdf(y, predictors, trials), grid["cdf"], atol=1e-11)


def _negative_binomial(y, mean, size):
    ways = mp.loggamma(y + size) - mp.loggamma(size) - mp.loggamma(y + 1)
    return ways + y * mp.log(mean / (mean + size)) + size * mp.log(size / (mean + size))


def _gamma(y, shape, scale):
    return (shape - 1) * mp.log(y) - y / scale - shape * mp.log(scale) - mp.loggamma(shape)


def _tweedie(y, n, mean, phi, p):
    rate, scale = mean ** (2 - p) / (phi * (2 - p)), phi * (p - 1) * mean ** (p - 1)
    if not y:
        return -rate
    terms = (
        mp.exp(
            j * mp.log(rate) - rate - mp.loggamma(j + 1) + _gamma(y, j * (2 - p) / (p - 1), scale)
        )
        for j in range(1, 50)
    )
    return mp.log(mp.fsum(terms))


EXACT = {
    "gaussian": lambda y, n, m, s, _: mp.log(mp.npdf(y, m, s)),
    "binomial": lambda y, n, m, *_: mp.log(
        mp.binomial(n, n * y) * (m**y * (1 - m) ** (1 - y)) ** n
    ),
    "poisson": lambda y, n, m, *_: y * mp.log(m) - m - mp.loggamma(y + 1),
    "negative_binomial": lambda y, n, m, s, _: _negative_binomial(y, m, s),
    "nbinom1": lambda y, n, m, s, _: _negative_binomial(y, m, m / s),
    "gamma": lambda y, n, m, s, _: _gamma(y, s, m / s),
    "beta": lambda y, n, m, s, _: mp.log(
        y ** (m * s - 1) * (1 - y) ** ((1 - m) * s - 1) / mp.beta(m * s, (1 - m) * s)
    ),
    "beta_binomial": lambda y, n, m, s, _: mp.log(
        mp.binomial(n, n * y)
        * mp.beta(n * y + m * s, n - n * y + (1 - m) * s)
        / mp.beta(m * s, (1 - m) * s)
    ),
    "tweedie": _tweedie,
}
MEANS = {
    "logit": lambda eta: 1 / (1 + mp.exp(-eta)),
    "probit": mp.ncdf,
    "cloglog": lambda eta: -mp.expm1(-mp.exp(eta)),
    "log": mp.exp,
    "sqrt": lambda eta: eta**2,
    "identity": lambda eta: eta,
    "inverse": lambda eta: 1 / eta,
}


def _exact(likelihood, y, n, by, at):
    name, zeros = likelihood.family.name, likelihood.zeros

    def log_density(*predictors):
        own = dict(zip(likelihood.parts, predictors, strict=True))
        mean, zero = MEANS[likelihood.link.name](own["mean"]), MEANS["logit"](own.get("zero", 0))
        others = mp.exp(own.get("dispersion", 0)), 1 + MEANS["logit"](own.get("shape", 0))
        if zeros is None:
            return EXACT[name](mp.mpf(y), n, mean, *others)
        at_zero = 0 if name in ("gamma", "beta") else mp.exp(EXACT[name](0, n, mean, *others))
        kept = 1 - at_zero if zeros.name == "hurdle" else 1
        if y == 0:
            return mp.log(zero + (1 - zero) * at_zero * (zeros.name == "inflation"))
        return mp.log((1 - zero) / kept) + EXACT[name](mp.mpf(y), n, mean, *others)

    with mp.workdps(80):
        orders = [by.count(j) for j in range(len(at))]
        return float(mp.diff(log_density, [mp.mpf(x) for x in at], orders, h=mp.mpf(10) ** -11))


def _derivatives(likelihood):
    others = range(1, len(likelihood.parts))
    mixed = [(*[0] * k, j) for j in others for k in range(3)]
    return ((), (0,), (0, 0), (0, 0, 0), *mixed, *((1, j) for j in others))


def _check(compiled_terms, likelihood, rows, predictors, checked, tolerance):
    derivatives = _derivatives(likelihood)
    ours = compiled_terms(likelihood, derivatives, rows, predictors, shared=False)
    shared = compiled_terms(likelihood, derivatives, rows, predictors, shared=True)
    np.testing.assert_allclose(shared, ours, rtol=1e-11, atol=1e-11)
    plain = likelihood.terms(derivatives, rows, predictors)
    np.testing.assert_allclose(ours[1:], plain[1:], rtol=1e-10, atol=1e-10)
    assert ours[0].sum() + likelihood.constant(rows) == pytest.approx(plain[0].sum(), rel=1e-12)
    for i in checked:
        y, n = rows.values[i], int(rows.trials[i])
        exact = [_exact(likelihood, y, n, by, predictors[:, i]) for by in derivatives]
        np.testing.assert_allclose(plain[:, i] / rows.weight[i], exact, 1e-10, tolerance)


CASES = [(name, link.name, None) for name in EXACT for link in FAMILIES[name].links] + [
    ("poisson", "log", "hurdle"),
    ("negative_binomial", "log", "inflation"),
    ("nbinom1", "log", "hurdle"),
    ("binomial", "logit", "inflation"),
    ("gamma", "log", "hurdle"),
    ("beta", "logit", "inflation"),
    ("tweedie", "log", "inflation"),
]


@pytest.mark.parametrize(("name", "link", "zeros"), CASES)
def test_derivatives(compiled_terms, name, link, zeros):
    likelihood, rng = likelihood_named(name, link, zeros), np.random.default_rng(1)
    predictors = rng.normal(0, 0.8, (len(likelihood.parts), 32))
    predictors[0] = np.exp(predictors[0]) if likelihood.link.bounded else predictors[0]
    trials = np.full(32, 8.0 if likelihood.family.binary else 1.0)
    rows = Observations(likelihood.draw(rng, predictors, trials), trials, rng.uniform(1, 2, 32))
    ends = rows.values.argmin(), rows.values.argmax()
    _check(compiled_terms, likelihood, rows, predictors, ends, 1e-11)


@pytest.mark.parametrize(
    ("name", "zeros", "others"),
    [
        ("negative_binomial", "inflation", [24.0, -29.0]),
        ("negative_binomial", "inflation", [-19.0, 29.0]),
        ("nbinom1", "hurdle", [-19.0, 0.0]),
        ("nbinom1", "hurdle", [15.0, 0.0]),
        ("beta_binomial", None, [24.0]),
        ("beta_binomial", None, [-19.0]),
    ],
)
def test_digits_are_kept_at_the_boundaries(compiled_terms, name, zeros, others):
    likelihood = likelihood_named(name, None, zeros)
    trials = np.full(16, 64.0 if likelihood.family.binary else 1.0)
    rows = Observations(np.resize([0.0, 1, 40, 64], 16) / trials, trials, np.ones(16))
    predictors = np.array([np.resize([5.0, -12, 3, -2], 16), *(np.full(16, x) for x in others)])
    _check(compiled_terms, likelihood, rows, predictors, range(4), 1e-11)


def test_the_inner_density_differs_by_terms_free_of_the_mean(compiled_terms):
    likelihood, rng = likelihood_named("tweedie", None, "inflation"), np.random.default_rng(2)
    predictors = rng.normal(size=(4, 16))
    rows = Observations(likelihood.draw(rng, predictors), np.ones(16), np.ones(16))
    gaps = []
    for shift in (0, 1):
        predictors[0] += shift
        inner = compiled_terms(likelihood, ((),), rows, predictors, shared=True, whole=False)
        gaps.append(likelihood.terms(((),), rows, predictors) - inner)
    assert np.abs(gaps[0]).max() > 0.1
    np.testing.assert_allclose(*gaps, atol=1e-12)


def test_a_bounded_link_has_no_density_outside_its_domain(compiled_terms):
    likelihood = likelihood_named("poisson", "sqrt")
    rows, eta = Observations(*np.ones((3, 16))), np.linspace(-1, 2, 16)
    values = compiled_terms(likelihood, _derivatives(likelihood), rows, eta[None], shared=True)[0]
    assert (np.isneginf(values) == (eta <= 0)).all()


@pytest.mark.parametrize("family", ["poisson", "nbinom1", "nbinom2", "binomial", "beta_binomial"])
def test_under_a_hurdle_the_density_settles_as_the_mean_vanishes(family):
    for link in families.family_named(family).links[:2]:
        likelihood = families.likelihood_named(family, link.name, "hurdle")
        trials = np.full(4, 5.0 if likelihood.family.binary else 1.0)
        eta = link.of(np.array([1e-9, 1e-14, 1e-40, 1e-120]))
        predictors = [eta, *np.zeros(len(likelihood.parts) - 1)]
        ones = families.Observations(1 / trials, trials, np.ones(4))
        for values in (
            likelihood.terms(((),), ones, predictors)[0],
            likelihood.mean(predictors, trials)[0],
        ):
            np.testing.assert_allclose(values, values[0], rtol=1e-6)
