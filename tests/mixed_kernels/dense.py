"""Mixed-model likelihoods from dense matrices and SciPy's densities, with none of our solver."""

import numpy as np
from scipy import linalg, special, stats


def loaded(design, covariances):
    """ZΛ."""
    blocks = [np.zeros((len(design.response), 0))]
    for term, covariance in zip(design.random_terms, covariances, strict=True):
        sizes, axes = np.linalg.eigh(covariance)
        own = term.matrix @ (axes * np.sqrt(np.maximum(sizes, 0)))
        member = term.codes[:, None] == np.arange(len(term.levels))
        blocks.append((member[:, :, None] * own[:, None]).reshape(len(own), -1))
    return np.hstack(blocks)


def _fixed(design, beta):
    return design.matrix @ beta + (0 if design.offset is None else design.offset)


def covariance_of_rows(design, covariances, log_sigma):
    z, weights = loaded(design, covariances), 1 if design.weights is None else design.weights
    return z @ z.T + np.exp(2 * log_sigma) / weights * np.eye(len(z))


def normal(design, beta, covariances, log_sigma, restricted=False):
    factor = linalg.cholesky(covariance_of_rows(design, covariances, log_sigma), lower=True)
    x, r = (
        linalg.solve_triangular(factor, a, lower=True)
        for a in (design.matrix, design.response - _fixed(design, beta))
    )
    value = stats.norm.logpdf(r).sum() - np.log(np.diag(factor)).sum()
    return value - restricted * np.linalg.slogdet(x.T @ x)[1] / 2


def _rows(design, family, eta, constants):
    """Log densities, and their slopes and negated curvatures in η."""
    y = design.response
    if family == "binomial":
        trials, chance = (
            np.ones(len(y)) if design.trials is None else design.trials,
            special.expit(eta),
        )
        density = stats.binom.logpmf(np.round(y * trials), trials, chance)
        return density, trials * (y - chance), trials * chance * (1 - chance)
    mu = np.exp(eta)
    if family == "poisson":
        return stats.poisson.logpmf(y, mu), y - mu, mu
    k = np.exp(constants[0])
    if family == "gamma":
        return stats.gamma.logpdf(y, k, scale=mu / k), k * (y / mu - 1), k * y / mu
    density = stats.nbinom.logpmf(y, k, k / (k + mu))
    return density, k * (y - mu) / (k + mu), k * mu * (y + k) / (k + mu) ** 2


def laplace(design, family, beta, covariances, constants):
    """The approximation, and the linear predictor at the modes."""
    z, fixed = loaded(design, covariances), _fixed(design, beta)
    u = np.zeros(z.shape[1])
    for _ in range(200):
        density, slope, weight = _rows(design, family, fixed + z @ u, constants)
        curvature = np.eye(len(u)) + z.T * weight @ z
        step = np.linalg.solve(curvature, z.T @ slope - u)
        if np.abs(z @ step).max() < 1e-11:
            return density.sum() - (u @ u + np.linalg.slogdet(curvature)[1]) / 2, fixed + z @ u
        u += step / max(np.abs(z @ step).max(), 1)
    raise AssertionError("The modes did not converge.")


def inflated_poisson(design, point):
    """By quadrature over one term's two effects. `point` is β, the logit of π, and Λ by rows."""
    (term,), y, axis = design.random_terms, design.response[:, None], np.linspace(-4.5, 4.5, 61)
    u, (*beta, logit, a, b, c) = np.reshape(np.meshgrid(axis, axis), (2, -1)), point
    eta = _fixed(design, beta)[:, None] + term.matrix @ [[a, 0], [b, c]] @ u
    counts = y * eta - np.exp(eta) - special.gammaln(y + 1)
    rows = np.where(y == 0, np.logaddexp(logit, counts), counts) - np.logaddexp(0, logit)
    groups = np.eye(len(term.levels))[:, term.codes] @ rows
    return special.logsumexp(groups + special.log_softmax(-np.sum(u**2, 0) / 2), axis=1).sum()


def derivatives(function, point, steps):
    """The gradient and the Hessian, by central differences."""
    moves = np.diag(steps)
    slopes = [function(point + move / 8) - function(point - move / 8) for move in moves]
    hessian = np.zeros(moves.shape)
    for i, j in zip(*np.tril_indices(len(point)), strict=True):
        both = sum(
            s * t * function(point + s * moves[i] + t * moves[j]) for s in (1, -1) for t in (1, -1)
        )
        hessian[i, j] = hessian[j, i] = both / (4 * steps[i] * steps[j])
    return 4 * np.array(slopes) / steps, hessian
