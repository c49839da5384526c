"""Maximum likelihood by Newton's method, for one model after another.

Lanes run along the rows. Steps use the observed information H = LL′, so that every link converges
quadratically; the last one uses the expected information, which gives the standard errors.

A *start* is a fit in the global model's coordinates: a square with H in its first p rows and
columns, and (β, κ) as its last row. A model starts where the quadratic likelihood of the nearest
larger model peaks once the missing columns are held at 0.
"""

import math
from typing import NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.glm import likelihood
from modavg.engines.glm.likelihood import CROSS, SCORE, WEIGHT, count_terms, row_terms, tally
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Pointer, load, pointer, store, total

BLOCK = 512  # rows at a time: their columns stay in the first-level cache
SOUND, FAILED = 0, 1
STATUS, LOSS, PEARSON, KAPPA = range(4)  # a fit's statistics
_BETA, _GRADIENT, _CROSS, _STEP, _TARGET, _NORMAL = range(6)
N_VECTORS = 6

_LEAST_PIVOT = 1e-11  # the share of a column's information that the earlier ones must leave
# Mean squares of a step in η, weighted by information: nearly there, and there.
_NEAR, _DONE = 1e-9, 1e-16
# With separation the weighted step vanishes, but the plain one stays longer than this.
_STILL = 1e-6
_MOST_PASSES, _MOST_HALVINGS, _MOST_STALLS = 400, 60, 6
_LEAST_EXCESS = 1e-6  # κ·max(y) below this is a Poisson fit


class Rows(NamedTuple):
    """All of a data set but its response. Spare rows fill the last lanes, with weight 0."""

    z: Floats  # (columns, rows), each with mean square 1
    weight: Floats
    offset: Floats
    family: int
    link: int
    canonical: bool
    unit: float  # a large change in η
    least_loss: float  # only complete separation gets below this
    largest: float  # the order of the largest response


class Work(NamedTuple):
    lines: Floats  # (N_LINES, BLOCK)
    information: Floats  # (p, p): the lower triangle of H
    root: Floats  # (p, p): L, with reciprocals on its diagonal
    vectors: Floats  # (N_VECTORS, p)
    columns: Ints
    counts: Floats


@inline
def _dot(a: Pointer, b: Pointer, k: int) -> float:
    value = 0.0
    for j in range(k):
        value += a[j] * b[j]
    return value


@inline
def _cholesky(information: Pointer, root: Pointer, k: int, p: int, ridge: float) -> bool:
    for i in range(k):
        for j in range(i + 1):
            value = information[i * p + j]
            for m in range(j):
                value -= root[i * p + m] * root[j * p + m]
            if j < i:
                root[i * p + j] = value * root[j * p + j]
            elif value + ridge > _LEAST_PIVOT * abs(information[i * p + i]):
                root[i * p + i] = 1 / math.sqrt(value + ridge)
            else:
                return False
    return True


@inline
def _forward(root: Pointer, x: Pointer, k: int, p: int) -> None:
    for i in range(k):
        value = x[i]
        for j in range(i):
            value -= root[i * p + j] * x[j]
        x[i] = value * root[i * p + i]


@inline
def _backward(root: Pointer, x: Pointer, k: int, p: int) -> None:
    for i in range(k - 1, -1, -1):
        x[i] *= root[i * p + i]
        for j in range(i):
            x[j] -= root[i * p + j] * x[i]


@inline
def _add_products(
    z: Pointer, starts: Pointer, k: int, first: int, count: int, with_cross: bool, work: Work
) -> None:
    """Add a block's Z′u, Z′c and Z′WZ, the last four entries at a time."""
    lines, sums, p = pointer(work.lines), pointer(work.vectors), len(work.root)
    information = pointer(work.information)
    for j in range(k):
        own, gradient, cross = starts[j] + first, 0.0, 0.0
        for i in range(0, count, WIDTH):
            x = load(z, own + i)
            gradient += x * load(lines, SCORE * BLOCK + i)
            store(lines, i, x * load(lines, WEIGHT * BLOCK + i))
            if with_cross:
                cross += x * load(lines, CROSS * BLOCK + i)
        sums[_GRADIENT * p + j] += total(gradient)
        sums[_CROSS * p + j] += total(cross)
        for m in range(0, j + 1, 4):
            at0, at1 = starts[m] + first, starts[min(m + 1, j)] + first
            at2, at3 = starts[min(m + 2, j)] + first, starts[min(m + 3, j)] + first
            sum0 = sum1 = sum2 = sum3 = 0.0
            for i in range(0, count, WIDTH):
                x = load(lines, i)
                sum0, sum1 = sum0 + x * load(z, at0 + i), sum1 + x * load(z, at1 + i)
                sum2, sum3 = sum2 + x * load(z, at2 + i), sum3 + x * load(z, at3 + i)
            four = total(sum0), total(sum1), total(sum2), total(sum3)
            for i in range(min(4, j + 1 - m)):
                information[j * p + m + i] += four[i]


@inline
def _evaluate(
    rows: Rows, y: Floats, k: int, kappa: float, expected: bool, work: Work
) -> tuple[float, float, float, float]:
    """One pass over the rows at the work's β: the sums of `row_terms`, gradient and information."""
    z, lines, beta = pointer(rows.z), pointer(work.lines), pointer(work.vectors)
    starts, edge = pointer(work.columns[1]), _STILL * rows.unit
    for j in range(k):
        starts[j] = work.columns[0, j] * rows.z.shape[1]
        work.vectors[_GRADIENT, j] = work.vectors[_CROSS, j] = 0.0
        for m in range(j + 1):
            work.information[j, m] = 0.0
    loss = pearson = slope = bend = 0.0
    for first in range(0, len(y), BLOCK):
        count = min(BLOCK, len(y) - first)
        for i in range(0, count, WIDTH):
            eta = load(pointer(rows.offset), first + i)
            for j in range(k):
                eta += beta[j] * load(z, starts[j] + first + i)
            store(lines, i, eta)
        own, weight = y[first : first + count], rows.weight[first : first + count]
        sums = row_terms(rows.family, rows.link, kappa, expected, edge, own, weight, work.lines)
        loss, pearson, slope, bend = (
            loss + sums[0],
            pearson + sums[1],
            slope + sums[2],
            bend + sums[3],
        )
        _add_products(z, starts, k, first, count, kappa > 0, work)
    return loss, pearson, slope, bend


@inline
def _step(
    work: Work, k: int, gap: float, slope: float, bend: float, faint: bool
) -> tuple[float, float]:
    """Write Newton's step for β. Returns that for τ, and twice the gain that they promise.

    Unless `gap` is NaN, the step changes target′β by just that much.
    """
    root, p, vectors = pointer(work.root), len(work.root), work.vectors
    step, cross, normal = (
        pointer(vectors[_STEP]),
        pointer(vectors[_CROSS]),
        pointer(vectors[_NORMAL]),
    )
    for j in range(k):
        step[j], normal[j] = vectors[_GRADIENT, j], vectors[_TARGET, j]
    _forward(root, step, k, p)
    if slope != 0:
        _forward(root, cross, k, p)
        slope -= _dot(cross, step, k)
    if not math.isnan(gap):
        _forward(root, normal, k, p)
        length, overlap = _dot(normal, normal, k), _dot(normal, cross, k)
        along = (gap - _dot(normal, step, k)) / length
        slope -= along * overlap
        for j in range(k):
            step[j] += along * normal[j]
            cross[j] -= overlap / length * normal[j]
    change = 0.0
    if slope != 0:
        bend -= _dot(cross, cross, k)
        # Where Newton's step in κ itself would pass 0, hurry towards the Poisson fit.
        change = -4.0 if faint and bend < -2 * slope > 0 else slope / max(bend, abs(slope) / 2)
        for j in range(k):
            step[j] -= change * cross[j]
    gain = _dot(step, step, k) + change * slope
    _backward(root, step, k, p)
    return change, gain


@kernel
def _newton(
    rows: Rows, y: Floats, counts: Floats, k: int, kappa: float, level: float, work: Work
) -> tuple[int, float, float, float]:
    """Improve the work's β, subject to target′β = level unless that is NaN. Returns statistics.

    A fit that fails gives the least loss that it reached, and leaves its last step in the work.
    """
    beta, step = pointer(work.vectors[_BETA]), pointer(work.vectors[_STEP])
    p, free = len(work.root), math.isnan(level)
    met = was_met = free
    expected, halvings, stalls = rows.canonical, _MOST_HALVINGS, 0
    best, ceiling, change, base, reach = np.inf, 1e300, 0.0, kappa, 2 * rows.unit
    for _ in range(_MOST_PASSES):
        loss, pearson, slope, bend = _evaluate(rows, y, k, kappa, expected, work)
        if kappa > 0:
            more = count_terms(counts, kappa)
            loss, slope, bend = loss + more[0], slope + more[1], bend + more[2]
        sound, scale = loss <= ceiling, 0.0 if k else float(len(y))
        if sound:
            best = loss if met else best
            for j in range(k):
                scale += work.information[j, j] * rows.unit**2 / k
            ridge = 0.0 if free else 1e-13 * k * abs(scale) / rows.unit**2
            sound = _cholesky(pointer(work.information), pointer(work.root), k, p, ridge)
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
        gap = level - _dot(pointer(work.vectors[_TARGET]), beta, k)
        change, gain = _step(work, k, gap, slope, bend, kappa * rows.largest < 0.3)
        share = min(reach / math.sqrt(_dot(step, step, k)), 1.0) if met else 1.0
        change, reach = change * share, reach * 2 if share < 1 else reach
        for j in range(k):
            step[j] *= share
            beta[j] += step[j]
        base, kappa = kappa, kappa * math.exp(change)
        if met and not free and gain <= _NEAR * scale / 100:
            return SOUND, loss - gain / 2, pearson, kappa
        if free and expected and gain <= _DONE * scale:
            if _dot(step, step, k) <= (_STILL * rows.unit) ** 2:
                return SOUND, loss, pearson, kappa
            stalls += 1
        if stalls >= _MOST_STALLS or loss < rows.least_loss:
            break
        # A step may raise the loss by its rounding error, or by anything to meet the constraint.
        ceiling = loss + 1e-13 * (scale + 10 * abs(loss)) if met else 1e300
        if change < 0 and kappa * rows.largest < _LEAST_EXCESS:
            kappa = 0.0
        expected = rows.canonical or (free and not expected and gain <= _NEAR * scale)
        halvings, was_met, met = 0, met, True
    return FAILED, best, 0.0, kappa


@inline
def _select(member: Bools, work: Work) -> int:
    k = 0
    for j in range(len(member)):
        if member[j]:
            work.columns[0, k] = j
            k += 1
    return k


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
    if not _cholesky(pointer(work.information), pointer(work.root), k, p, 0.0):
        for i in range(k):
            beta[i] = start[p, columns[i]]
        return np.nan
    _forward(pointer(work.root), beta, k, p)
    explained = _dot(beta, beta, k)
    _backward(pointer(work.root), beta, k, p)
    return explained


@inline
def _is_within(inner: Bools, outer: Bools) -> bool:
    missing = False
    for j in range(len(inner)):
        missing |= inner[j] > outer[j]
    return not missing


@inline
def _keep(k: int, work: Work, start: Floats, coefficients: Floats, root: Floats) -> None:
    columns, at = pointer(work.columns), 0
    for i in range(k):
        coefficients[i] = start[len(work.root), columns[i]] = work.vectors[_BETA, i]
        for j in range(i + 1):
            start[columns[i], columns[j]] = start[columns[j], columns[i]] = work.information[i, j]
            root[at] = work.root[i, j]
            at += 1


@kernel
def fit_models(
    rows: Rows,
    responses: Floats,
    starts: Floats,
    members: Bools,
    quadratic: bool,
    work: Work,
    stack: tuple[Floats, Bools],
    out: tuple[Floats, Floats, Floats],
) -> None:
    """Statistics, coefficients and packed L, by response and model.

    The stack holds a flat start, then the response's own, then fits nested each in the one before.
    With `quadratic`, the response's start stands for its likelihood, and the loss is −β′Hβ/2.
    """
    (saved, held), (statistics, coefficients, roots), p = stack, out, len(work.root)
    for d in range(len(responses)):
        y, top, size = responses[d], 1, 0
        if rows.family == likelihood.NEGATIVE_BINOMIAL:
            size = tally(y, rows.weight, work.counts)
        for j in range((p + 1) ** 2):
            pointer(saved[1])[j] = pointer(starts[d])[j]
        for i in range(len(members)):
            k, result = _select(members[i], work), (FAILED, 0.0, 0.0, 0.0)
            while top > 1 and (top == len(saved) - 1 or not _is_within(members[i], held[top])):
                top -= 1
            for source in (top, 0):
                explained = _project(saved[source], held[source], k, work)
                if quadratic:
                    result = SOUND, -explained / 2, 0.0, 0.0
                    break
                kappa = saved[source, p, p] if saved[source, p, p] > 0 else saved[0, p, p]
                result = _newton(rows, y, work.counts[:size], k, kappa, np.nan, work)
                if result[0] == SOUND:
                    break
            statistics[d, i, STATUS], statistics[d, i, LOSS] = result[0], result[1]
            statistics[d, i, PEARSON], statistics[d, i, KAPPA] = result[2], result[3]
            if result[0] != SOUND:
                for j in range(k):
                    coefficients[d, i, j] = work.vectors[_BETA, j]
                    roots[d, i, j] = work.vectors[_STEP, j]
                break
            _keep(k, work, saved[top + 1], coefficients[d, i], roots[d, i])
            if not quadratic:
                top += 1
                saved[top, p, p] = result[3]
                for j in range(p):
                    held[top, j] = members[i, j]


@kernel
def profile_models(
    rows: Rows,
    y: Floats,
    members: Bools,
    fitted: tuple[Floats, Floats],
    target: Floats,
    level: float,
    work: Work,
    losses: Floats,
) -> None:
    """Each model's least loss subject to target′β = level, from its `fitted` β and κ."""
    size = 0
    if rows.family == likelihood.NEGATIVE_BINOMIAL:
        size = tally(y, rows.weight, work.counts)
    for i in range(len(members)):
        k = _select(members[i], work)
        for j in range(k):
            work.vectors[_BETA, j] = fitted[0][i, j]
            work.vectors[_TARGET, j] = target[work.columns[0, j]]
        losses[i] = _newton(rows, y, work.counts[:size], k, fitted[1][i], level, work)[1]
