"""Maximum likelihood by Newton's method, for one model after another.

Steps use the observed information H, so that every link converges quadratically; the last one uses
the expected information, which gives the standard errors.

A *start* is a fit in the global model's coordinates: a square with H in its first p rows and
columns, and (β, κ) as its last row. A model starts where the quadratic likelihood of the nearest
larger model peaks once the missing columns are held at 0.
"""

import math
from typing import NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.glm.passes import (
    BETA,
    COLUMN,
    GRADIENT,
    MIXED,
    NORMAL,
    STEP,
    STILL,
    TARGET,
    DesignRows,
    Work,
    backward,
    cholesky,
    evaluate,
    forward,
    select,
    tally,
)
from modavg.engines.glm.row_lines import EXPECTED, OBSERVED
from modavg.numerics.elementary import dot
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import pointer

SOUND, FAILED, AT_EDGE = range(3)
STATUS, LOSS, PEARSON, KAPPA = range(4)  # a fit's statistics

# Mean squares of a step in η, weighted by information: nearly there, and there.
_NEAR, _DONE = 1e-9, 1e-16
_SMALL_GAIN = 1e-6  # the information says nothing of the loss where a mean near 0 swells it
_MOST_PASSES, _MOST_HALVINGS, _MOST_STALLS = 400, 60, 6
_LEAST_EXCESS = 1e-6  # κ·max(y) below this is the fit at κ = 0


class Goal(NamedTuple):
    level: float  # of target′β, unless it is NaN
    loss_only: bool  # the least loss is wanted, which may lie at infinity
    hold_kappa: bool


@inline
def _step(
    work: Work, k: int, gap: float, slope: float, bend: float, faint: bool
) -> tuple[float, float]:
    """Write Newton's step for β. Returns that for τ, and twice the gain that they promise.

    Unless `gap` is NaN, the step changes target′β by just that much.
    """
    root, p, vectors = pointer(work.root), len(work.root), work.vectors
    step, cross, normal = (
        pointer(vectors[STEP]),
        pointer(vectors[MIXED]),
        pointer(vectors[NORMAL]),
    )
    for j in range(k):
        step[j], normal[j] = vectors[GRADIENT, j], vectors[TARGET, j]
    forward(root, step, k, p)
    if slope != 0:
        forward(root, cross, k, p)
        slope -= dot(cross, step, k)
    if not math.isnan(gap):
        forward(root, normal, k, p)
        length, overlap = dot(normal, normal, k), dot(normal, cross, k)
        along = (gap - dot(normal, step, k)) / length
        slope -= along * overlap
        for j in range(k):
            step[j] += along * normal[j]
            cross[j] -= overlap / length * normal[j]
    change = 0.0
    if slope != 0:
        bend -= dot(cross, cross, k)
        # Where Newton's step in κ itself would pass 0, hurry towards the Poisson fit.
        change = -4.0 if faint and bend < -2 * slope > 0 else slope / max(bend, abs(slope) / 2)
        for j in range(k):
            step[j] -= change * cross[j]
    gain = dot(step, step, k) + change * slope
    backward(root, step, k, p)
    return change, gain


@kernel
def _newton(
    rows: DesignRows, data: Floats, tallied: int, k: int, kappa: float, goal: Goal, work: Work
) -> tuple[int, float, float, float]:
    """Improve the work's β, and return the statistics: after a failure, the least loss reached."""
    beta, step = pointer(work.vectors[BETA]), pointer(work.vectors[STEP])
    met = was_met = math.isnan(goal.level)
    exact = not goal.loss_only
    expected, halvings, stalls = rows.canonical, _MOST_HALVINGS, 0
    best, ceiling, change, base, reach = (np.inf, 0.0), 1e300, 0.0, kappa, 2 * rows.unit
    for _ in range(_MOST_PASSES):
        line = EXPECTED if expected else OBSERVED
        loss, pearson, slope, bend = evaluate(rows, data, tallied, k, kappa, line, work)
        if goal.hold_kappa:
            slope = 0.0
            for j in range(k):
                work.vectors[MIXED, j] = 0.0
        sound, scale = loss <= ceiling, 0.0 if k else float(len(rows.offset))
        if sound:
            best = (loss, pearson) if met else best
            for j in range(k):
                scale += work.information[j, j] * rows.unit**2 / k
            ridge = 0.0 if exact else 1e-13 * k * abs(scale) / rows.unit**2
            sound = cholesky(work.information, work.root, k, ridge)
            if not sound and not expected:
                expected = True
                continue
            stalls += not sound
        if not sound:  # the loss rose, or the step ended where the likelihood is flat
            if halvings == _MOST_HALVINGS or stalls >= _MOST_STALLS:
                break
            for j in range(k):
                step[j] /= 2
                beta[j] -= step[j]
            halvings, change, met = halvings + 1, change / 2, was_met
            kappa = base * math.exp(change)
            continue
        gap = goal.level - dot(pointer(work.vectors[TARGET]), beta, k)
        change, gain = _step(work, k, gap, slope, bend, kappa * rows.largest < 0.3)
        share = min(reach / math.sqrt(dot(step, step, k)), 1.0) if met else 1.0
        change, reach = change * share, reach * 2 if share < 1 else reach
        for j in range(k):
            step[j] *= share
            beta[j] += step[j]
        base, kappa = kappa, kappa * math.exp(change)
        if not exact and loss < rows.least_loss:
            return SOUND, 0.0, pearson, kappa
        if met and not exact and gain <= min(_NEAR * scale / 100, _SMALL_GAIN):
            return SOUND, loss - gain / 2, pearson, kappa
        if exact and met and expected and gain <= _DONE * scale:
            if dot(step, step, k) <= (STILL * rows.unit) ** 2:
                return SOUND, loss, pearson, kappa
            stalls += 1
        if stalls >= _MOST_STALLS or loss < rows.least_loss:
            break
        # A step may raise the loss by its rounding error, or by anything to meet the constraint.
        ceiling = loss + 1e-13 * (scale + 10 * abs(loss)) if met else 1e300
        if change < 0 and kappa * rows.largest < _LEAST_EXCESS:
            kappa = 0.0
        expected = rows.canonical or (exact and not expected and gain <= _NEAR * scale)
        halvings, was_met, met = 0, met, True
    return FAILED, best[0], best[1], kappa


@inline
def _project(start: Floats, held: Bools, k: int, work: Work) -> float:
    """Set β and L from the quadratic of a start that has the columns `held`. Returns β′Hβ."""
    p, beta, columns = len(work.root), pointer(work.vectors), pointer(work.columns)
    for i in range(k):
        value = 0.0
        for j in range(p):
            if held[j]:
                value += start[columns[i], j] * start[p, j]
        beta[i] = value
        for j in range(i + 1):
            work.information[i, j] = start[columns[i], columns[j]]
    if not cholesky(work.information, work.root, k, 0.0):
        for i in range(k):
            beta[i] = start[p, columns[i]]
        return np.nan
    forward(pointer(work.root), beta, k, p)
    explained: float = dot(beta, beta, k)
    backward(pointer(work.root), beta, k, p)
    return explained


@inline
def _is_within(inner: Bools, outer: Bools) -> bool:
    missing = False
    for j in range(len(inner)):
        missing |= inner[j] > outer[j]
    return not missing


@inline
def _keep(k: int, kappa: float, work: Work, start: Floats) -> None:
    columns, p = pointer(work.columns), len(work.root)
    start[p, p] = kappa
    for i in range(k):
        start[p, columns[i]] = work.vectors[BETA, i]
        for j in range(i + 1):
            start[columns[i], columns[j]] = start[columns[j], columns[i]] = work.information[i, j]


@kernel
def report(
    result: tuple[int, float, float, float],
    k: int,
    work: Work,
    statistics: Floats,
    coefficients: Floats,
    root: Floats,
) -> None:
    statistics[STATUS], statistics[LOSS], statistics[PEARSON], statistics[KAPPA] = result
    at = 0
    for i in range(k):
        coefficients[i] = work.vectors[BETA, i]
        for j in range(i + 1):
            root[at] = work.root[i, j] if result[0] != FAILED else 1.0 * (i == j)
            at += 1


@kernel
def fit_models(
    rows: DesignRows,
    data: Floats,
    starts: Floats,
    members: Bools,
    quadratic: bool,
    work: Work,
    stack: tuple[Floats, Bools],
    out: tuple[Floats, Floats, Floats],
) -> None:
    """Statistics, coefficients and packed L, by data set and model.

    The stack holds a flat start, then the data set's own, then fits nested each in the one before.
    With `quadratic`, the data set's start stands for its likelihood, and the loss is −β′Hβ/2.
    """
    (saved, held), (statistics, coefficients, roots), p = stack, out, len(work.root)
    goal = Goal(np.nan, False, False)
    for d in range(len(data)):
        top, tallied = 1, tally(data[d], work.counts) if rows.joint else 0
        for j in range((p + 1) ** 2):
            pointer(saved[1])[j] = pointer(starts[d])[j]
        for i in range(len(members)):
            k, result = select(members[i], rows, work), (FAILED, 0.0, 0.0, 0.0)
            while top > 1 and (top == len(saved) - 1 or not _is_within(members[i], held[top])):
                top -= 1
            for source in (top, 0):
                explained = _project(saved[source], held[source], k, work)
                if quadratic:
                    result = SOUND, -explained / 2, 0.0, 0.0
                    break
                kappa = saved[source, p, p] if saved[source, p, p] > 0 else saved[0, p, p]
                result = _newton(rows, data[d], tallied, k, kappa, goal, work)
                if result[0] == SOUND:
                    break
            report(result, k, work, statistics[d, i], coefficients[d, i], roots[d, i])
            if result[0] == SOUND and not quadratic:
                top += 1
                _keep(k, result[3], work, saved[top])
                for j in range(p):
                    held[top, j] = members[i, j]


@kernel
def refit_models(
    rows: DesignRows,
    data: Floats,
    which: Ints,
    members: Bools,
    constraints: Floats,
    flags: tuple[bool, bool],
    work: Work,
    fits: tuple[Floats, Floats, Floats],
) -> None:
    """Move each fit on, for the data set `which`, subject to its (level, target) if any."""
    (statistics, coefficients, roots), tallied = fits, 0
    for i in range(len(members)):
        k, own = select(members[i], rows, work), data[which[i]]
        if rows.joint and (i == 0 or which[i] != which[i - 1]):
            tallied = tally(own, work.counts)
        for j in range(k):
            work.vectors[BETA, j] = coefficients[i, j]
            work.vectors[TARGET, j] = constraints[i, 1 + work.columns[COLUMN, j]]
        goal = Goal(constraints[i, 0], flags[0], flags[1])
        result = _newton(rows, own, tallied, k, statistics[i, KAPPA], goal, work)
        report(result, k, work, statistics[i], coefficients[i], roots[i])
