"""Zero inflation, where a group's density is not log-concave and a pivot can come near 0."""

import numpy as np
import pytest
from mixed_kernels import dense
from scipy import optimize

import modavg as ma
from modavg.design import build_design
from modavg.engines.mixed.problem import prepare
from modavg.engines.mixed.terrain import ModeStarts
from modavg.families import likelihood_named

INFLATED = likelihood_named("poisson", None, "inflation")


def counts(seed, groups, sizes):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), rng.integers(*sizes, groups))
    x, (intercepts, slopes) = rng.normal(size=len(g)), rng.normal(size=(2, groups))
    y = rng.poisson(np.exp(0.5 + 0.7 * intercepts[g] + (0.3 + 0.5 * slopes[g]) * x))
    h = rng.integers(0, groups, len(g))
    return {"y": y * (rng.random(len(g)) < 0.7), "x": x, "g": g, "h": h}


@pytest.mark.parametrize("seed", [85, 123])
def test_a_fit_beside_the_pole_is_near_that_by_quadrature(seed):
    """Plain Laplace has no peak on these data. In the second, the eased peak is too sharp."""
    data, options = counts(seed, 8, (3, 16)), {"family": "poisson", "zero_inflation": "~ 1"}
    fit = ma.all_subsets("y ~ x + (x | g)", data, keep="x", **options)
    design = build_design("y ~ x + (x | g)", data)

    def loglik(point):
        return dense.inflated_poisson(design, point)

    exact = optimize.minimize(lambda v: -loglik(v), [0.5, 0.3, -1, 0.7, 0, 0.5], tol=1e-3)
    hessian = dense.derivatives(loglik, exact.x, np.full(6, 1e-3))[1]
    values, errors = exact.x[:2], np.sqrt(np.diag(np.linalg.inv(-hessian)))[:2]
    table = fit.coefficients()[:2]
    assert fit.models()["loglik"].item() == pytest.approx(-exact.fun, abs=1)
    assert (np.abs(table["estimate"] - values) < 0.6 * errors).all()
    lengths = (table["upper"] - table["lower"]) / (2 * errors)
    assert lengths.between(1.25, 4).all()


@pytest.mark.parametrize(("random", "groups"), [("(x | g)", 30), ("(1 | g) + (1 | h)", 120)])
def test_the_gradient_holds_where_pivots_are_eased(random, groups):
    """Groups of zeros, at a mean for which they are probably extra ones."""
    data = counts(0, groups, (6, 10))
    data["y"] *= (data["g"] % 5 > 0) & (data["h"] % 10 > 0)
    problem = prepare(build_design(f"y ~ x + {random}", data), INFLATED)
    surface, k = problem.surface, problem.surface.coordinates.n_theta
    point = np.r_[np.full(k, 0.6), 1.0, 0.2, 0.8]
    steps = 1e-5 * np.eye(len(point))
    points = point + np.vstack([0 * point, steps, -steps])
    fits = np.arange(len(points))
    loss = surface._terrain(problem._requests(np.ones((len(fits), 2), bool), None, None, None)).loss
    modes = np.zeros((1, surface.n_modes))
    for _ in range(2):
        losses, gradients, modes = loss(points, fits, ModeStarts(modes, 0 * fits))
    above, below = losses[1:].reshape(2, -1)
    np.testing.assert_allclose(gradients[0], (above - below) / 2e-5, rtol=1e-5, atol=1e-5)
