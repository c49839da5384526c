"""How much a sandwich varies if the model is right, which depends on the design alone.

A target is a unit vector b, and its estimate is Σ c_i y_i with c_i = q_i·b. Over a unit's rows,
d = Σ c_i² and v = Σ q_i c_i/√(1 − h_i). Bell and McCaffrey's degrees of freedom are

    ν = (Σ d)² / (Σ d² + Σ_pairs (v·v′)²).
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.numerics import parallel
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, load, pointer, store
from modavg.numerics.shapes import require_shapes
from modavg.numerics.tiles import tiled
from modavg.records.estimates import product
from modavg.records.meat import FittedSizes, RowSums, UnitSums, by_rows, quadratic_form
from modavg.records.pivot import WorkingFit
from modavg.records.representatives import representatives, tie_breaker

# Past this many units, ν is found from the most influential and a sample of the rest. A unit adds
# at most its squared leverage to Σ d², so that sets its chance to be chosen.
_MOST_UNITS, _UNITS_PER_COLUMN = 4096, 256
_TASK = 2**23  # multiplications
_CHEAP = 2**15  # multiplications for one target's sum over pairs
_SMALL_LEVERAGE = 0.03  # the sum over pairs is at most this share of ν's denominator
_CELLS = 2**21


class TargetSums(NamedTuple):
    """By target, sums over the units."""

    first: Floats  # d
    second: Floats  # d²
    third: Floats  # d³
    trace: Floats  # |v|²
    own: Floats  # |v|⁴
    mixed: Floats  # d|v|²


@kernel
def _target_sums(
    rows: Floats, odds: Floats, ends: Ints, shares: Floats, targets: Floats, out: Floats
) -> None:
    """`rows` are times the root of their unit's count, and `shares` are one over the counts."""
    chunks, p, _ = targets.shape
    q, b, lanes = pointer(rows), pointer(targets), out.shape[1]
    for chunk in range(chunks):
        second = third = trace = own = mixed = 0.0
        i = 0
        for unit in range(len(ends)):
            d = size = 0.0
            while i < pointer(ends)[unit]:
                c = 0.0
                for k in range(p):
                    c += q[i * p + k] * load(b, (chunk * p + k) * WIDTH)
                square = c * c
                d += square
                size += square * pointer(odds)[i]
                i += 1
            each = d * pointer(shares)[unit]
            trace, own, mixed = trace + size, own + size * size, mixed + each * size
            square = each * d
            second, third = second + square, third + square * each
        result, at = pointer(out), chunk * WIDTH
        store(result, at, second)
        store(result, lanes + at, third)
        store(result, 2 * lanes + at, trace)
        store(result, 3 * lanes + at, own)
        store(result, 4 * lanes + at, mixed)


def _chosen(leverages: Floats, p: int) -> tuple[Ints, Floats]:
    """A target may rest on one unit in p, so the sample grows with p."""
    count = _MOST_UNITS if len(leverages) <= _MOST_UNITS else _UNITS_PER_COLUMN * max(p, 4)
    return representatives(leverages, min(count, _MOST_UNITS))


@cache
def _triangle(p: int) -> tuple[Ints, Ints, Floats]:
    j, k = np.tril_indices(p)
    return j, k, np.where(j == k, 1, math.sqrt(2))


@dataclass(frozen=True, eq=False)
class Units:
    """Units whose residuals say something. Each stands for `counts` of its like."""

    rows: Floats
    leverages: Floats
    ends: Ints
    counts: Floats
    gram: Floats  # Σ q q′ over all the rows, and not only those of the sample

    def __post_init__(self) -> None:
        height = int(self.ends[-1]) if len(self.ends) else 0
        shapes = (height, self.rows.shape[-1]), (height,), self.ends.shape
        require_shapes(*zip((self.rows, self.leverages, self.counts), shapes, strict=True))

    @classmethod
    def of_rows(cls, fit: WorkingFit, root: Floats, sums: RowSums, alone: Floats) -> "Units":
        h = sums.leverages
        chosen, counts = _chosen(h, len(root))
        rows, gram = product(root, fit.matrix.T[:, chosen]).T, np.eye(len(root)) - alone.T @ alone
        if abs(h.sum() + len(alone) - len(root)) > 1e-4:  # the root is not that of these rows
            gram = by_rows(fit, root, FittedSizes(np.zeros(root.shape[1]), 1, 1)).meat
        return cls(rows, h[chosen], np.arange(1, len(chosen) + 1), counts, gram)

    @classmethod
    def of_groups(cls, groups: UnitSums, root: Floats) -> "Units":
        rows, h, ends = groups.rows, groups.leverages, groups.ends
        gram = product(rows.T, rows)
        if len(ends) <= _MOST_UNITS:
            return cls(rows, h, ends, np.ones(len(ends)), gram)
        sizes = np.diff(ends, prepend=0)
        c = np.einsum("ij,j->i", rows, tie_breaker(root, len(ends)))
        ties, totals = np.add.reduceat([c * c, h], ends - sizes, axis=1)
        chosen, counts = _chosen(totals + np.sqrt(ties), len(root))
        own = np.cumsum(sizes[chosen])
        kept = np.arange(own[-1]) + np.repeat(ends[chosen] - own, sizes[chosen])
        return cls(rows[kept], h[kept], own, counts, gram)

    @cached_property
    def _roots_of_counts(self) -> Floats:
        """By row."""
        single = len(self.rows) == len(self.ends)
        return np.sqrt(self.counts if single else self.counts.repeat(np.diff(self.ends, prepend=0)))

    @cached_property
    def _for_kernel(self) -> tuple[Floats, Floats, Ints, Floats]:
        rows = np.multiply(self.rows, self._roots_of_counts[:, None], order="C")
        return rows, self.leverages / (1 - self.leverages), self.ends, 1 / self.counts

    def sums(self, b: Floats) -> TargetSums:
        require_shapes((b, (self.rows.shape[1], b.shape[1])))
        step = max(_TASK // max(self.rows.size, 1) // WIDTH, 1) * WIDTH
        first = quadratic_form(self.gram, b)
        if b.shape[1] <= step:
            return TargetSums(first, *_some_sums(self._for_kernel, b))
        tasks = [(self._for_kernel, b[:, slice(*cut)]) for cut in parallel.cut(0, b.shape[1], step)]
        with parallel.stage(0):
            return TargetSums(first, *np.hstack(list(parallel.run(_some_sums, tasks, len(tasks)))))

    def reciprocal_df(self, sums: TargetSums, pairs: Floats | None = None) -> Floats:
        """1/ν. Without `all_pairs` it takes a lower bound on that, which is |Σ v v′|².

        The bound follows from that matrix's trace, and its entry along b, which is at least Σ d².
        """
        if pairs is None:
            p = self.rows.shape[1]
            along = np.maximum(sums.second, sums.trace / p)
            pairs = along**2 + (sums.trace - along) ** 2 / max(p - 1, 1)
        whole = sums.second + np.maximum(pairs - sums.own, 0)
        return np.asarray(np.minimum(whole / np.maximum(sums.first, 1e-100) ** 2, 1))

    def needs_pairs(self, sums: TargetSums) -> Bools:
        cheap = self.rows.size * self.rows.shape[1] <= _CHEAP
        return np.asarray((sums.mixed > _SMALL_LEVERAGE * sums.second) | cheap)

    def all_pairs(self, b: Floats) -> Floats:
        """Σ (v·v′)² over all pairs of units, each with itself too."""
        (height, p), units = self.rows.shape, len(self.ends)
        scale, result = self._roots_of_counts / np.sqrt(1 - self.leverages), np.zeros(b.shape[1])
        if height == units and p * p > 2 * units:  # the hat matrix, a strip at a time
            w = (self.rows @ b * scale[:, None]) ** 2
            for strip in (slice(*ends) for ends in parallel.cut(0, units, _CELLS // units + 1)):
                result += ((self.rows[strip] @ self.rows.T) ** 2 @ w * w[strip]).sum(axis=0)
            return result
        step = max(2**19 // (self.rows.size * p), 4)  # too few to wake the BLAS threads
        scaled = self.rows.T * scale
        for some in (slice(*ends) for ends in parallel.cut(0, len(result), step)):
            c = b[:, some].T @ scaled
            if height == units:
                whole = (c * c) @ self._squares
                result[some] = np.einsum("ij,ij->i", whole, whole)
            else:
                v = np.add.reduceat(c[:, :, None] * self.rows, np.r_[0, self.ends[:-1]], axis=1)
                result[some] = ((v @ v.mT if units < p else v.mT @ v) ** 2).sum(axis=(1, 2))
        return result

    @cached_property
    def _squares(self) -> Floats:
        """By row, the distinct entries of q q′, scaled to keep its length."""
        j, k, factors = _triangle(self.rows.shape[1])
        return np.asarray(self.rows[:, j] * self.rows[:, k] * factors)


def _some_sums(units: tuple[Floats, Floats, Ints, Floats], b: Floats) -> Floats:
    tile = tiled(b)
    out = np.empty((5, len(tile) * WIDTH))
    _target_sums(*units, tile, out)
    return out[:, : b.shape[1]]
