"""The mixed-model solver against dense likelihoods, and on the data that strain it."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from mixed_kernels import dense
from mixed_kernels.stress import FAMILIES, STRUCTURES, against_many_starts, stressed, subsets
from scipy import optimize, stats

from modavg.design import build_design
from modavg.engines.mixed import climb, effects, shards
from modavg.engines.mixed.fits import BOUNDARY, CONVERGED, FAILED, SEPARATED
from modavg.engines.mixed.problem import prepare
from modavg.errors import ModavgError
from modavg.families import likelihood_named

RANDOM = ["(1 | g)", "(1 | g/s)", "(1 | g) + (1 | h)", "(a | g)", "(a || g) + (1 | h)"]
DENSE = ["gaussian", "binomial", "poisson", "negative_binomial", "gamma"]


def likelihood_of(family, zeros=None):
    return likelihood_named(family, "log" if family == "gamma" else None, zeros)


def table(family="gaussian", n=240, groups=12, spread=0.7, level=1.0, seed=0, others=7):
    rng = np.random.default_rng(seed)
    g, h, s = rng.integers(0, groups, n), rng.integers(0, others, n), rng.integers(0, 2, n)
    a, b, o = rng.normal(size=n), rng.normal(size=groups)[g], rng.normal(0, 0.2, n)
    moves = [rng.normal(size=codes.max() + 1)[codes] for codes in (g, g, h, 2 * g + s)]
    eta = (
        level + 0.4 * a + 0.3 * b + o + spread * (moves[0] + 0.6 * (a * moves[1] + sum(moves[2:])))
    )
    likelihood = likelihood_of(family)
    y = likelihood.draw(rng, [eta, *[float(family != "gaussian")] * (len(likelihood.parts) - 1)])
    return {"y": y, "a": a, "b": b, "o": o, "g": g, "h": h, "s": s, "w": rng.uniform(0.5, 2, n)}


def solved(formula, data, family="gaussian", zeros=None, **options):
    design = build_design(formula, data, **options)
    problem = prepare(design, likelihood_of(family, zeros))
    return design, problem, problem.fit_whole()


def dense_loglik(design, family, beta, covariances, constants):
    if family == "gaussian":
        return dense.normal(design, beta, covariances, constants[0])
    return dense.laplace(design, family, beta, covariances, constants)[0]


def parameters(fits, i=0):
    return fits.coefficients[i], [own[i] for own in fits.covariances], fits.constants[i]


def errors(fits):
    return np.linalg.norm(fits.root, axis=2)


def as_function(design, family, fit):
    """The dense likelihood of β, the constants and the Cholesky factors; and those of the fit."""
    beta, covariances, constants = parameters(fit)
    factors = [np.linalg.cholesky(c)[np.tril_indices(len(c))] for c in covariances]
    ends = np.cumsum([len(part) for part in (beta, constants, *factors)])

    def function(point):
        own, others, *entries = np.split(point, ends[:-1])
        roots = [np.zeros(c.shape) for c in covariances]
        for root, values in zip(roots, entries, strict=True):
            root[np.tril_indices(len(root))] = values
        return dense_loglik(design, family, own, [root @ root.T for root in roots], others)

    return function, np.concatenate([beta, constants, *factors])


@pytest.mark.parametrize("random", RANDOM)
@pytest.mark.parametrize("family", DENSE)
def test_every_model_has_the_dense_likelihood(family, random):
    weights = "w" if family == "gaussian" else None
    formula = f"y ~ a + b + offset(o) + {random}"
    design, problem, whole = solved(formula, table(family), family, weights=weights)
    fits = problem.fit(subsets(design), start=whole)
    expected = [dense_loglik(design, family, *parameters(fits, i)) for i in range(4)]
    np.testing.assert_allclose(fits.loglik, expected, rtol=0, atol=1e-6)
    assert (fits.status <= BOUNDARY).all()
    assert ((fits.coefficients != 0) == subsets(design)).all()


@pytest.mark.parametrize(("family", "random"), list(zip(DENSE, np.roll(RANDOM, 1), strict=True)))
def test_a_fit_is_the_dense_maximum_and_has_its_standard_errors(family, random):
    design, _, fit = solved(f"y ~ a + b + {random}", table(family, spread=0.9), family)
    function, point = as_function(design, family, fit)
    gradient, hessian = dense.derivatives(function, point, np.full(len(point), 1e-3))
    covariance = np.linalg.inv(-hessian)
    assert fit.status[0] == CONVERGED
    assert np.linalg.eigvalsh(covariance).min() > 0
    assert gradient @ covariance @ gradient < 1e-7
    if family == "gaussian":
        rows = dense.covariance_of_rows(design, parameters(fit)[1], fit.constants[0, 0])
        covariance = np.linalg.inv(design.matrix.T @ np.linalg.solve(rows, design.matrix))
    size = 3 if family == "gaussian" else errors(fit).shape[1]
    ours = (fit.root[0] @ fit.root[0].T)[:size, :size]
    np.testing.assert_allclose(ours, covariance[:size, :size], rtol=2e-4, atol=2e-6)
    assert not np.tril(fit.root[0], -1).any()


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_dense_corner_of_several_panels(family):
    data = table(family, n=1100, groups=130, others=120)
    design, problem, fit = solved("y ~ a + (1 | g) + (1 | h)", data, family)
    assert effects.analyse(problem.surface.blocks, 1100).pattern.corner < 150
    function, point = as_function(design, family, fit)
    assert fit.loglik[0] == pytest.approx(function(point), abs=1e-6)
    for move in 1e-3 * np.eye(len(point))[-2:]:
        assert abs(function(point + move) - function(point - move)) < 1e-5


def test_too_dense_a_corner_is_refused():
    data = table(n=60_000, groups=4500, others=4500)
    with pytest.raises(ModavgError, match="too many levels"):
        solved("y ~ a + (1 | g) + (1 | h)", data)


@pytest.mark.parametrize("random", ["(1 | g/s)", "(a | g)", "b"])
def test_shards_change_nothing(monkeypatch, random):
    given = f"y ~ a + {random}", table("negative_binomial"), "negative_binomial"
    _, one, expected = solved(*given)
    monkeypatch.setattr(shards, "_ROWS", 50)
    _, many, fit = solved(*given)
    assert len(many.surface.shards) > 2
    np.testing.assert_allclose(fit.loglik, expected.loglik, atol=1e-7, rtol=0)
    np.testing.assert_allclose(many.predictors(fit), one.predictors(expected), atol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_modes_and_predictors(family):
    design, problem, fit = solved("y ~ a + offset(o) + (1 | h) + (a | g)", table(family), family)
    beta, covariances, constants = parameters(fit)
    expected = fixed = design.matrix @ beta + design.offset
    if family == "gaussian":
        z, rows = (
            dense.loaded(design, covariances),
            dense.covariance_of_rows(design, covariances, *constants),
        )
        expected = fixed + z @ z.T @ np.linalg.solve(rows, design.response - fixed)
    else:
        expected = dense.laplace(design, family, beta, covariances, constants)[1]
    np.testing.assert_allclose(problem.predictors(fit)[0, 0], expected, atol=1e-7)
    for term, modes in zip(design.random_terms, problem.modes(fit), strict=True):
        fixed = fixed + (modes[0, term.codes] * term.matrix).sum(axis=1)
    np.testing.assert_allclose(fixed, expected, atol=1e-7)


def test_restricted_normal_fits_maximise_the_dense_restricted_likelihood():
    design, problem, whole = solved("y ~ a + b + (1 | g) + (1 | h)", table(), weights="w")
    beta, covariances, constants = parameters(problem.restricted(whole))

    def function(v):
        return dense.normal(design, beta, np.exp(v[:2, None, None]), v[2], restricted=True)

    point = np.r_[np.log(np.ravel(covariances)), constants[0]]
    assert np.abs(dense.derivatives(function, point, np.full(3, 1e-3))[0]).max() < 1e-3
    assert covariances[0] > 1.05 * whole.covariances[0][0]


def test_laplace_gives_the_exact_normal_fit_and_its_restricted_form():
    formula, data = "y ~ a + b + (a | g)", table()
    _, exact, expected = solved(formula, data, weights="w")
    _, general, fit = solved(formula, data, weights="w", parts={"dispersion": "~ 1"})
    assert type(exact.surface) is not type(general.surface)
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-6)
    ours, theirs = general.restricted(fit), exact.restricted(expected)
    np.testing.assert_allclose(ours.covariances[0], theirs.covariances[0], rtol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_a_constraint_gives_the_fit_with_an_offset(family):
    data, x = table(family), np.array([-1.0, 0.1, 0.5, 2.0])
    _, problem, whole = solved("y ~ a + b + (1 | g)", data, family)
    held = np.ones((len(x), 3), dtype=bool)
    starts = replace(whole.take([0] * len(x)), curvature=None, modes=None)
    expected = [
        solved("y ~ I(a - b) + offset(k) + (1 | g)", data | {"k": own * data["b"]}, family)[
            2
        ].loglik[0]
        for own in x
    ]
    for start in (whole, starts, None):
        fits = problem.fit(held, start=start, constraint=(np.array([0, 1.0, 1]), x))
        np.testing.assert_allclose(fits.loglik, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_other_responses_and_fewer_terms_equal_fits_of_their_own(family):
    data = table(family)
    _, problem, _ = solved("y ~ a + (1 | g) + (1 | h)", data, family)
    ys = np.array(
        [data["y"], data["y"][::-1], np.sort(data["y"])[np.argsort(np.argsort(data["b"]))]]
    )
    which, terms = np.array([2, 0, 1, 0]), np.array([[1, 0], [0, 1], [1, 1], [1, 0]], dtype=bool)
    copy = pickle.loads(pickle.dumps(problem))
    fits = copy.fit(
        np.ones((4, 2), bool), terms, start=copy.fit_whole(ys), responses=ys, which=which
    )
    for i, (row, held) in enumerate(zip(which, terms, strict=True)):
        random = " + ".join(np.array(["(1 | g)", "(1 | h)"])[held])
        own = solved(f"y ~ a + {random}", data | {"y": ys[row]}, family)[2]
        assert (fits.loglik[i], fits.n_params[i]) == pytest.approx(
            (own.loglik[0], own.n_params[0]), abs=1e-6
        )
        np.testing.assert_allclose(errors(fits)[i, :2], errors(own)[0, :2], rtol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_units_and_origins_cost_no_digits(family):
    data = table(family)
    plain = solved("y ~ a + b + (a | g)", data, family)[2]
    moved = data | {"a": 1e5 * data["a"] + 1e9, "b": 1e-8 * data["b"]}
    fit = solved("y ~ a + b + (a | g)", moved, family)[2]
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-7)
    np.testing.assert_allclose(errors(fit)[0, 1:3] * [1e5, 1e-8], errors(plain)[0, 1:3], rtol=1e-5)


@pytest.mark.parametrize("ratio", [1e2, 1e3, 1e4, 1e5])
def test_groups_far_apart_beside_the_noise(ratio):
    """Balanced groups have a closed form."""
    rng, (groups, size) = np.random.default_rng(1), (30, 20)
    noise, means = rng.normal(size=(groups, size)), ratio * rng.normal(size=(groups, 1))
    y = noise + means
    fit = solved("y ~ 1 + (1 | g)", {"y": y.ravel(), "g": np.repeat(np.arange(groups), size)})[2]
    within, between = y.var(axis=1, ddof=1).mean(), size * y.mean(axis=1).var()
    expected = (
        -groups
        * ((size - 1) * np.log(within) + np.log(between) + size * np.log(2 * np.pi * np.e))
        / 2
    )
    assert fit.status[0] == CONVERGED
    assert fit.loglik[0] == pytest.approx(expected, abs=1e-5)
    assert errors(fit)[0, 0] == pytest.approx(np.sqrt(between / y.size), rel=1e-3)


def test_a_response_that_is_constant_within_groups_fails():
    data = table()
    assert solved("y ~ a + (1 | g)", data | {"y": data["b"]})[2].status[0] == FAILED


@pytest.mark.parametrize("level", [6, 10, 14])
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_huge_counts(family, level):
    data = table(family, level=level, spread=0.0, groups=20)
    data["y"] = np.round(data["y"] * np.exp(np.sin(data["g"])))
    design, problem, whole = solved("y ~ a + b + offset(o) + (1 | g)", data, family)
    assert (problem.fit(subsets(design), start=whole).status == CONVERGED).all()
    function, point = as_function(design, family, whole)
    assert whole.loglik[0] == pytest.approx(function(point), abs=1e-4)
    steps = 0.05 * np.r_[errors(whole)[0], 0.1]
    expected = np.sqrt(np.diag(np.linalg.inv(-dense.derivatives(function, point, steps)[1])))
    np.testing.assert_allclose(errors(whole)[0], expected[:-1], rtol=2e-3)


def test_boundaries_are_ordinary_fits():
    """Counts less variable than Poisson's, with no groups and no zeros, give the Poisson fit."""
    g = np.repeat(np.arange(15), 4)
    data = {"y": np.tile([3.0, 4, 5, 4], 15), "g": g}
    fit = solved("y ~ 1 + (1 | g)", data, "negative_binomial", "inflation")[2]
    assert (fit.status[0], fit.covariances[0].item()) == (BOUNDARY, 0)
    assert fit.loglik[0] == pytest.approx(stats.poisson.logpmf(data["y"], 4).sum(), abs=1e-7)
    assert errors(fit)[0, 0] == pytest.approx(240**-0.5, rel=1e-5)
    assert np.isfinite(fit.root).all()


def test_a_model_leaves_the_boundary_on_which_its_start_lies():
    g = np.repeat(np.arange(40), 4)
    b = np.log(1.0 + g % 5)
    data = {"y": np.tile([3.0, 4, 5, 4], 40) * np.exp(b), "b": b, "g": g}
    data["y"] = np.round(data["y"])
    design, problem, whole = solved("y ~ b + (1 | g)", data, "poisson")
    fits = problem.fit(subsets(design), start=whole)
    assert fits.status.tolist() == [BOUNDARY, CONVERGED]
    assert fits.loglik[1] == pytest.approx(
        solved("y ~ 1 + (1 | g)", data, "poisson")[2].loglik[0], abs=1e-6
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_level_that_separates_is_ranked_at_the_supremum(family):
    data = table(family)
    data["c"] = np.arange(240) < 9
    data["y"] = np.where(data["c"], 0, data["y"])
    design, problem, whole = solved("y ~ a + c + (1 | g)", data, family)
    fits = problem.fit(subsets(design), start=whole)
    rest = solved("y ~ a + (1 | g)", {name: own[9:] for name, own in data.items()}, family)[2]
    assert fits.status.tolist() == [SEPARATED, CONVERGED] * 2
    assert fits.loglik[0] == pytest.approx(rest.loglik[0], abs=1e-5)
    assert -15 < fits.coefficients[0, 2] < -3
    np.testing.assert_allclose(fits.coefficients[0], whole.coefficients[0], atol=1e-2)


def test_complete_separation_has_a_likelihood_of_one():
    data = table()
    fit = solved("y ~ a + (1 | g)", data | {"y": 1.0 * (data["a"] > 0.2)}, "binomial")[2]
    assert (fit.status[0], fit.loglik[0]) == (SEPARATED, pytest.approx(0, abs=1e-4))
    assert 3 < fit.coefficients[0, 1] < 30


@pytest.mark.parametrize(("family", "link"), [("gamma", "inverse"), ("poisson", "sqrt")])
def test_bounded_links_reach_far_constraints(family, link):
    design = build_design("y ~ a + (1 | g)", table(family, spread=0.1, level=3.0))
    problem = prepare(design, likelihood_named(family, link))
    whole = problem.fit_whole()
    x = whole.coefficients[0, 1] + errors(whole)[0, 1] * np.array([-12, -6, -2, 2, 6, 12])
    fits = problem.fit(np.ones((6, 2), bool), start=whole, constraint=(np.array([0.0, 1]), x))
    assert (fits.status <= BOUNDARY).all()
    np.testing.assert_allclose(np.sqrt(2 * (whole.loglik - fits.loglik[2:4])), 2, rtol=0.1)


def test_running_out_of_steps_is_a_failure(monkeypatch):
    monkeypatch.setattr(climb, "_MOST_ROUNDS", 2)
    assert solved("y ~ a + (a | g)", table("poisson"), "poisson")[2].status[0] == FAILED


def test_arrays_of_the_wrong_shape_reach_no_kernel():
    _, problem, whole = solved("y ~ a + (1 | g)", table("poisson"), "poisson")
    held = np.ones((2, 2), dtype=bool)
    for wrong in (
        {"columns": np.ones((2, 3), dtype=bool)},
        {"terms": np.ones((1, 1), dtype=bool)},
        {"responses": np.ones((2, 239))},
        {"responses": np.ones((2, 240)), "which": np.array([0, 2])},
        {"start": replace(whole, modes=np.zeros((1, 3)))},
        {"start": replace(whole, point=np.zeros((1, 2)))},
    ):
        with pytest.raises((RuntimeError, ValueError, IndexError)):
            problem.fit(**{"columns": held, "start": whole} | wrong)


@pytest.mark.parametrize(
    ("seed", "family", "structure"),
    [
        (0, "gaussian", "crossed"),
        (2, "gaussian", "slope"),
        (8, "gaussian", "slope"),
        (0, "poisson", "one factor"),
        (9, "poisson", "factor slope"),
        (5, "gamma", "slope"),
        (6, "gamma", "uncorrelated"),
    ],
)
def test_the_higher_of_two_peaks_is_found(monkeypatch, seed, family, structure):
    key = [seed, list(FAMILIES).index(family), list(STRUCTURES).index(structure)]
    design, likelihood = stressed(key, family, structure)
    fits, best = against_many_starts(design, likelihood, 32)
    assert (fits.loglik > best - 1e-4).all()
    monkeypatch.setattr("modavg.engines.mixed.peaks._challenge", lambda *_: False)
    problem = prepare(design, likelihood)
    assert (problem.fit(subsets(design), start=problem.fit_whole()).loglik < best - 1e-3).any()


def test_a_column_with_opposite_effects_within_and_between_many_groups():
    rng, g = np.random.default_rng(3), np.repeat(np.arange(50), 4)
    between, within = rng.normal(size=50)[g], 0.3 * rng.normal(size=200)
    y = 2 * between - 4 * within + 0.2 * rng.normal(size=200)
    data = {"y": y, "a": between + within, "b": between, "g": g}
    design, problem, whole = solved("y ~ a + b + (1 | g)", data)
    small, fit = build_design("y ~ a + (1 | g)", data), problem.fit(subsets(design), start=whole)

    def loss(v):
        return -dense.normal(small, v[:2], [v[2:3, None] ** 2], v[3])

    peaks = [-optimize.minimize(loss, v).fun for v in ([0, 2, 0.1, 0.5], [0, -4, 6, -1.5])]
    assert abs(peaks[0] - peaks[1]) > 1
    assert fit.loglik[1] == pytest.approx(max(peaks), abs=1e-5)
