"""What the guard needs of a fit that was made elsewhere: its rows, or else their influence."""

import math
from dataclasses import replace

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.records.frequencies import with_frequencies
from modavg.records.pivot import WorkingFit

_OFF_THE_MAXIMUM = 0.5  # in standard errors: at a maximum, the rows' influences add up to 0
_MOST_LEVERAGE = 0.1  # a large score is no sign that its row has pulled the fit


def by_least_squares(
    matrix: Floats,
    residuals: Floats,
    weights: Floats,
    dispersion: float | None,
    counts: Floats | None = None,
) -> tuple[WorkingFit, ...]:
    """From the working residuals and weights of a generalised linear model's last step.

    A `dispersion` of None is estimated. `counts` are prior weights, which may count rows.
    """
    used = weights > 0
    matrix, root = matrix[used], np.sqrt(weights[used])
    whitened, residuals = matrix * root[:, None], residuals[used] * root
    if dispersion is None:
        df = len(matrix) - matrix.shape[1]
        return (WorkingFit(whitened, residuals, residuals @ residuals / df, df),) if df > 0 else ()
    fit = WorkingFit(whitened, residuals, dispersion, math.inf)
    return (fit,) if counts is None else with_frequencies(fit, counts[used], matrix)


def by_normal_errors(matrix: Floats, residuals: Floats, weights: Floats) -> tuple[WorkingFit, ...]:
    found = by_least_squares(matrix, residuals, weights, None)
    return tuple(replace(fit, normal_errors=True) for fit in found)


def is_balanced(influence: Floats, root: Floats) -> bool:
    limits = _OFF_THE_MAXIMUM * np.linalg.norm(root, axis=0)
    return bool(np.all(np.abs(influence.sum(axis=0)) < limits))


def by_influence(
    influence: Floats, root: Floats, counts: Floats | None = None
) -> tuple[WorkingFit, ...]:
    """From each unit's first-order effect on estimates whose covariance is root′root.

    The scores stand for the rows, with one residual for all. Their size then counts as leverage,
    which overstates the sandwich's noise by about √3, so the guard starts at once. A unit may stand
    for `counts` independent ones that are alike.
    """
    if not root.size or not is_balanced(influence, root):
        return ()
    errors = np.linalg.norm(root, axis=0)
    inverse = np.linalg.pinv(root / errors)
    whitened = influence / errors @ inverse / (1 if counts is None else np.sqrt(counts[:, None]))
    sizes = np.square(whitened).sum(axis=1)
    residual = math.sqrt(max(sizes.sum() / len(errors), sizes.max() / _MOST_LEVERAGE, 1e-300))
    rows, residuals = whitened @ inverse.T / (errors * residual), np.full(len(sizes), residual)
    return (WorkingFit(rows, residuals, 1.0, math.inf, root=root.T, onset=0.0),)


def in_order(fit: WorkingFit, places: Ints) -> WorkingFit:
    """With its coefficients sorted by their `places`. Further parameters stay last."""
    order = np.r_[np.argsort(places), len(places) : fit.matrix.shape[1]]
    root = None if fit.root is None else fit.root[order]
    return replace(fit, matrix=fit.matrix[:, order], root=root)
