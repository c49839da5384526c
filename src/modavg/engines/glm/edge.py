"""Fits whose likelihood is highest where some means are at the edge of their range.

Under most links that is separation, and the edge is infinitely far. Under a bounded link it is a
mean of 0, where the information is infinite. Either way a fit has the loss of the supremum, and
estimates that lie inside the range.
"""

import numpy as np

from modavg.arrays import Floats
from modavg.engines.glm import newton
from modavg.engines.glm.fits import FitList
from modavg.engines.glm.problem import GlmProblem
from modavg.engines.separation import Separation

_SAME_LOSS = 5e-5  # a run that crawls to within this of another, or of 0, is at the supremum
# Under a bounded link, zero counts are raised to these shares of the mean in turn. That makes a
# barrier, along which Newton's steps can slide when the maximum has a mean of 0.
_BARRIERS = 1e-2, 1e-5, 1e-8


def least_losses(
    problem: GlmProblem,
    data: Floats,
    fits: FitList,
    constraints: Floats | None = None,
    *,
    hold_kappa: bool = False,
) -> FitList:
    """`GlmProblem.refit` for where the maximum may be at the edge."""
    if not (problem.link.bounded and problem.family.support.ends):
        return problem.refit(fits, data, constraints, loss_only=True, hold_kappa=hold_kappa)
    used, which = np.unique(fits.which, return_inverse=True)
    y, start = problem.responses_of(data[used]), fits._replace(which=which)
    for barrier in _BARRIERS if constraints is None else _BARRIERS[-1:]:
        raised = problem.data_of(np.where(y == 0, barrier * y.mean(axis=1, keepdims=True), y))
        moved = problem.refit(start, raised, constraints, loss_only=True, hold_kappa=hold_kappa)
        # A fit's last step is not checked, and may have left the range.
        inside = problem.eta(moved.gamma).min(axis=1) > 0
        start = start.take(np.arange(len(which)))
        start.put(inside, moved.take(inside))
    return moved._replace(which=fits.which)


def moved_inside(problem: GlmProblem, data: Floats, fits: FitList) -> FitList:
    """From these coefficients and at their κ, estimates inside the range. The losses are kept.

    They are Firth's, except under a bounded link, where his penalty grows towards the edge. There
    each zero count is raised by its leverage, so that a level with only zeros has one count in
    all: its posterior mean and variance under a flat prior.
    """
    if not problem.link.bounded:
        return problem.penalise(fits, data)
    y, z = problem.responses_of(data)[fits.which], problem.rows.z[:, : problem.n]
    weight = problem.observed.weight
    leverages = [
        np.square(np.linalg.qr((z[own] * weight**0.5).T)[0]).sum(1) for own in fits.members
    ]
    raised = problem.data_of(np.where(y == 0, np.reshape(leverages, y.shape) / weight, y))
    start = fits._replace(which=np.arange(len(y)))
    inside = problem.refit(start, raised, hold_kappa=True)
    # In a model that fits very badly, only steps with the observed information converge.
    if (again := ~inside.sound).any():
        inside.put(again, problem.refit(start.take(again), raised, loss_only=True, hold_kappa=True))
    statistics = fits.statistics.copy()
    statistics[:, newton.STATUS] = np.where(inside.sound, newton.AT_EDGE, newton.FAILED)
    return inside._replace(which=fits.which, statistics=statistics)


def rescued(problem: GlmProblem, data: Floats, failed: FitList) -> FitList:
    """Of these failed fits, those that ran into the edge are made good."""
    near = problem.maximise(failed.members, problem.flat[None], problem.data, quadratic=True)
    flat = failed.at_kappa(problem.flat[-1, -1])._replace(coefficients=failed.coefficients * 0)
    flat.coefficients[:, : near.coefficients.shape[2]] = near.coefficients[0]
    top = least_losses(problem, data, flat)
    with np.errstate(invalid="ignore"):  # a loss is infinite where no start was in range
        reached = top.sound | (np.abs(top.loss - failed.loss) < _SAME_LOSS)
    top.put(lower := failed.loss < top.loss, failed.take(lower))
    reached |= top.loss < _SAME_LOSS
    at_edge = reached & _sides_met(problem, data, top, 1e-5).any(axis=1)
    result = moved_inside(problem, data, flat._replace(statistics=top.statistics))
    result.statistics[~at_edge, newton.STATUS] = newton.FAILED
    return result


def _sides_met(problem: GlmProblem, data: Floats, fits: FitList, slack: float) -> Floats:
    """By fit and row: the side of a row that is at an end and is met to within `slack`, or 0."""
    y, weight = problem.responses_of(data)[fits.which], problem.observed.units
    mean = problem.link.inverse(problem.eta(fits.gamma))[0]
    most = slack * weight.min() + 1e-9 * (weight * y).sum(axis=1, keepdims=True)
    if problem.link.bounded:  # the barrier holds a mean off 0
        most = most + 1e-3 * weight * y.mean(axis=1, keepdims=True)
    return np.asarray(problem.family.support.sides(y) * (weight * np.abs(y - mean) < most))


def separation_of(problem: GlmProblem, data: Floats, fit: FitList) -> Separation | None:
    """For one fit. Only the rows that its supremum meets are searched, which saves much time."""
    if problem.link.bounded or not fit.at_edge[0]:
        return None
    top, held = least_losses(problem, data, fit, hold_kappa=True), fit.members[0]
    short = top.loss[0] > fit.loss[0] + _SAME_LOSS
    sides = _sides_met(problem, data, top, np.inf if short else 1e-2)[0]
    return Separation.find(problem.rows.z[held, : problem.n].T, sides, problem.basis[held])


def completely_separated(problem: GlmProblem, fit: FitList) -> bool:
    """Then the data say next to nothing of any one coefficient."""
    return problem.family.binary and bool(fit.loss[0] < _SAME_LOSS)
