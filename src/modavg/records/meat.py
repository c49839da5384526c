"""The sums over a working fit's rows from which its sandwich is made.

In orthonormal coordinates the rows are q = root·x, with leverages h = |q|². A row's *size* is
s = |e|/√(1 − h), in units of the dispersion's root, and the meat is Σ s² q q′. Rows with h = 0 or 1
say nothing, and are left out of every sum.
"""

import math
from contextvars import Context
from typing import NamedTuple, TypeAlias

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.numerics import parallel
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Lanes, Pointer, load, pointer, sqrt, store, where
from modavg.numerics.shapes import require_shapes
from modavg.numerics.tiles import scratch
from modavg.records.estimates import WIDE, product
from modavg.records.pivot import WorkingFit
from modavg.records.representatives import tie_breaker

ALONE = 1 - 1e-7  # a leverage above this is 1: the row fits itself
POWERS = 0, 1, 2, 4, 6  # of the sizes
_ROWS = 4 * WIDTH  # in a block
_TASK = 2**22  # multiplications


def quadratic_form(matrix: Floats, b: Floats) -> Floats:
    """For each column of b, of a matrix that is positive semidefinite."""
    return np.asarray(np.maximum(np.einsum("ij,ij->j", product(matrix, b), b), 0))


class FittedSizes(NamedTuple):
    """Sizes that stand in for the residuals' own: max(level + x·slopes, least)."""

    slopes: Floats
    level: float
    least: float


class RowSums(NamedTuple):
    meat: Floats
    sized: Floats  # Σ s q
    plain: Floats  # Σ q
    powers: Floats  # Σ s^k, for k in POWERS
    leverages: Floats  # with their ties broken


class UnitSums(NamedTuple):
    """Each unit's rows are turned to its principal axes, along which its hat matrix is diagonal."""

    meat: Floats
    powers: Floats
    leverages: Floats
    rows: Floats  # q
    ends: Ints  # of the units
    alone: Floats  # the q with leverage 1


# Whether sizes are fitted, their level and least, and one over the typical residual.
_Settings: TypeAlias = tuple[bool, float, float, float]


@inline
def _four(data: Pointer, at: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A block of one column. Its four chains of sums run side by side."""
    a, b = load(data, at), load(data, at + WIDTH)
    return a, b, load(data, at + 2 * WIDTH), load(data, at + 3 * WIDTH)


@kernel
def _narrow(
    columns: Floats,
    response: Floats,
    span: tuple[int, int, int],
    factors: Floats,
    settings: _Settings,
    work: Floats,
    leverages: Floats,
    sums: Floats,
) -> None:
    """Rows `start` to `stop` go to `leverages` from `first` on. `sums` are by lane.

    `factors` has the root, and then rows for the fit and for the tie-breaker.
    """
    (p, n), rank, (start, stop, first) = columns.shape, len(factors) - 2, span
    fitted, level, least, unit = settings
    x, f, q, out, total = (
        pointer(columns),
        pointer(factors),
        pointer(work),
        pointer(leverages),
        pointer(sums),
    )
    extra = rank * _ROWS  # rows of `work` for the fit and the tie, and later for s, 1 and s²
    count = size = second = fourth = sixth = 0.0
    for block in range(start, stop, _ROWS):
        for j in range(rank + 2):
            a = b = c = d = 0.0
            for k in range(p):
                factor, (xa, xb, xc, xd) = f[j * p + k], _four(x, k * n + block)
                a, b, c, d = a + factor * xa, b + factor * xb, c + factor * xc, d + factor * xd
            store(q, j * _ROWS, a)
            store(q, j * _ROWS + WIDTH, b)
            store(q, j * _ROWS + 2 * WIDTH, c)
            store(q, j * _ROWS + 3 * WIDTH, d)
        for i in range(0, _ROWS, WIDTH):
            line, h = load(q, extra + i), load(q, i) * load(q, i)
            for j in range(1, rank):
                h += load(q, j * _ROWS + i) * load(q, j * _ROWS + i)
            store(out, first + block - start + i, h + abs(load(q, extra + _ROWS + i)))
            if fitted:
                s = max(level + line, least)
            else:
                s = abs(load(pointer(response), block + i) - line) * unit / sqrt(1.0 - h)
            live = where(h < ALONE, where(h > 0.0, 1.0, 0.0), 0.0)
            s = where(live > 0.0, s, 0.0)
            r = s * s
            count, size, second = count + live, size + s, second + r
            fourth, sixth = fourth + r * r, sixth + r * r * r
            store(q, extra + i, s)
            store(q, extra + _ROWS + i, live)
            store(q, extra + 2 * _ROWS + i, r)
        for j in range(rank + 2):
            a, b, c, d = _four(q, j * _ROWS)
            if j < rank:
                xa, xb, xc, xd = _four(q, extra + 2 * _ROWS)
                a, b, c, d = a * xa, b * xb, c * xc, d * xd
            for k in range(min(j + 1, rank)):
                at, (xa, xb, xc, xd) = (j * rank + k) * WIDTH, _four(q, k * _ROWS)
                store(total, at, load(total, at) + a * xa + b * xb + c * xc + d * xd)
    at = (rank + 2) * rank * WIDTH
    store(total, at, count)
    store(total, at + WIDTH, size)
    store(total, at + 2 * WIDTH, second)
    store(total, at + 3 * WIDTH, fourth)
    store(total, at + 4 * WIDTH, sixth)


def _in_blocks(rows: int) -> int:
    return -(-rows // _ROWS) * _ROWS


class _Pass(NamedTuple):
    columns: Floats
    response: Floats
    factors: Floats
    settings: _Settings
    leverages: Floats  # which the tasks fill in

    def narrow(self, start: int, stop: int) -> Floats:
        columns, response, factors, settings, leverages = self
        rank, count, span = len(factors) - 2, stop - start, (start, stop, start)
        if count % _ROWS:  # rows of zeros fill the last block
            both = np.zeros((len(columns) + 1, _in_blocks(count)))
            both[:-1, :count], both[-1, :count] = columns[:, start:stop], response[start:stop]
            columns, response, span = both[:-1], both[-1], (0, both.shape[1], start)
        sums = scratch("meat", (rank + 2) * rank + len(POWERS), WIDTH)
        sums[:] = 0
        _narrow(
            columns,
            response,
            span,
            factors,
            settings,
            scratch("q", rank + 3, _ROWS),
            leverages,
            sums,
        )
        return np.asarray(sums.sum(axis=1))

    def wide(self, start: int, stop: int) -> Floats:
        fitted, level, least, unit = self.settings
        values = self.factors @ self.columns[:, start:stop]
        q, line = values[:-2], values[-2]
        h = np.einsum("ji,ji->i", q, q)
        self.leverages[start:stop] = h + np.abs(values[-1])
        live = (h > 0) & (h < ALONE)
        own = np.abs(self.response[start:stop] - line) * unit / np.sqrt(1 - h * live)
        s = live * (np.maximum(level + line, least) if fitted else own)
        scores = q * s
        return np.hstack([np.tril(scores @ scores.T).ravel(), q @ s, q @ live, _powers(s[live])])


def _powers(sizes: Floats) -> Floats:
    return np.array([(sizes**k).sum() for k in POWERS])


def by_rows(fit: WorkingFit, root: Floats, sizes: FittedSizes | None = None) -> RowSums:
    """In one pass, which also takes off the fit's `coefficients`."""
    (n, p), rank = fit.matrix.shape, len(root)
    require_shapes((fit.residuals, (n,)), (root, (rank, p)))
    factors = np.zeros((rank + 2, p))
    factors[:rank], factors[-1] = root, tie_breaker(root, n) @ root
    if sizes or fit.coefficients is not None:
        factors[rank] = sizes.slopes if sizes else fit.coefficients
    level, least = sizes[1:] if sizes else (0, 0)
    settings = sizes is not None, float(level), float(least), float(fit.dispersion**-0.5)
    columns, response = (np.ascontiguousarray(a, float) for a in (fit.matrix.T, fit.residuals))
    own = _Pass(columns, response, factors, settings, np.empty(_in_blocks(n)))
    if p > WIDE:
        parts = [own.wide(*ends) for ends in parallel.cut(0, n, 4096)]
    else:
        length = _in_blocks(max(_TASK // factors.size, 4096))
        tasks = parallel.run(own.narrow, parallel.cut(0, n, length), -(-n // length))
        # Outside the job, and so on our own threads: the rows are not worth sending elsewhere.
        parts = Context().run(list, tasks)
    sums = sum(parts[1:], parts[0])
    lines = sums[: -len(POWERS)].reshape(rank + 2, rank)
    meat = lines[:rank] + lines[:rank].T
    meat.flat[:: rank + 1] /= 2
    return RowSums(meat, lines[-2], lines[-1], sums[-len(POWERS) :], own.leverages[:n])


def by_units(fit: WorkingFit, units: Ints, root: Floats) -> UnitSums:
    order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    q, starts = product(root, fit.matrix.T).T, np.cumsum(sizes) - sizes
    e = fit.residuals / math.sqrt(fit.dispersion)
    rows, leverages, counts, alone = [], [], [], []
    meat, powers = np.zeros((len(root), len(root))), np.zeros(len(POWERS))
    for size in np.unique(sizes[sizes > 0]):
        own = order[starts[sizes == size, None] + np.arange(size)]
        left, singular, axes = np.linalg.svd(q[own], full_matrices=False)
        h, turned = singular**2, singular[:, :, None] * axes
        live = (h < ALONE) & (h > 1e-14)
        residuals = np.einsum("gik,gi->gk", left, e[own]) * live / np.sqrt(1 - h * live)
        scores = np.einsum("gkj,gk->gj", turned, residuals)
        meat += np.einsum("gj,gk->jk", scores, scores)
        powers += _powers(np.abs(residuals[live]))
        rows.append(turned[live])
        leverages.append(h[live])
        counts.append(live.sum(axis=1)[live.any(axis=1)])
        alone.append(axes[h >= ALONE])
    ends = np.cumsum(np.concatenate(counts))
    return UnitSums(meat, powers, np.hstack(leverages), np.vstack(rows), ends, np.vstack(alone))
