"""Rows in shards that share no group, so that Laplace's loss is a sum over them.

A shard's work stays in the caches, and so the cost of nested designs is linear in their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.engines.mixed.basis import FixedColumns
from modavg.engines.mixed.effects import EffectBlock, Effects, analyse
from modavg.engines.mixed.laplace_kernel import (
    LaplaceCall,
    LaplaceRows,
    LaplaceWork,
    laplace_losses,
)
from modavg.engines.mixed.sparse import FactorWork, lanes_arrays
from modavg.engines.mixed.terrain import ModeStarts, Readings
from modavg.numerics.shapes import require_shapes

_ROWS = 3000


def _require_rows(table: Floats, width: int, chosen: Ints, count: int) -> None:
    """The kernel reads table[chosen], whose shape must be (count, width)."""
    require_shapes((table, (len(table), width)), (table[chosen, :0], (count, 0)))


@dataclass(frozen=True, eq=False)
class Shard:
    chosen: Ints  # of the rows
    groups: tuple[Ints, ...]  # of each term
    span: range  # of the modes
    n_theta: int
    effects: Effects
    rows: LaplaceRows

    def read(
        self, call: LaplaceCall, theta: Floats, beta: Floats, which: Ints, starts: ModeStarts
    ) -> Readings:
        (n, p), m, k, q = self.rows.x.shape, len(beta), self.n_theta, self.effects.count
        modes = np.ascontiguousarray(starts.modes[:, self.span.start : self.span.stop])
        require_shapes((theta, (m, k + 1)), (beta, (m, p)), (call.data, (n, 3)))
        _require_rows(modes, q, starts.sources, m)
        if len(call.responses):
            _require_rows(call.responses, n, which, m)
        shared = FactorWork.sizes(self.effects.pattern, k, self.effects.n_entries)
        arrays = lanes_arrays(shared + LaplaceWork.sizes(self.rows, call, q))
        work = FactorWork(*arrays[: len(shared)]), LaplaceWork(*arrays[len(shared) :])
        out = np.empty((m, k + 1)), np.empty((m, p)), np.empty((m * starts.keep, q))
        given = theta, beta, np.arange(m), modes, np.ascontiguousarray(starts.sources), which
        laplace_losses(self.effects.pattern, self.rows, call, *work, given, out)
        return Readings(out[0][:, k], np.concatenate([out[0][:, :k], out[1]], axis=1), out[2])


def _partition(blocks: Sequence[EffectBlock], n: int) -> list[Ints]:
    if n < 2 * _ROWS:
        return [np.arange(n)]
    from scipy.sparse import coo_array, csgraph

    firsts = np.cumsum([n, *(block.groups for block in blocks)])
    groups = [block.codes + first for block, first in zip(blocks, firsts, strict=False)]
    edges = np.tile(np.arange(n), len(blocks) + 1), np.concatenate([np.arange(n), *groups])
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(firsts[-1], firsts[-1]))
    labels = csgraph.connected_components(graph, directed=False)[1][:n]
    order, ends = np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))
    cuts = np.unique(ends[np.searchsorted(ends, np.r_[_ROWS:n:_ROWS, n])])
    return [np.sort(order[start:stop]) for start, stop in pairwise([0, *cuts])]


def split(
    blocks: Sequence[EffectBlock], fixed: FixedColumns, offset: Floats, unit: float
) -> tuple[Shard, ...]:
    x, constant = fixed.x * np.where(fixed.part_of == 0, unit, 1.0), bool(fixed.constant[1:].all())
    widths = [block.matrix.shape[1] for block in blocks if not block.flat]
    shards, first, n_theta = [], 0, sum(width * (width + 1) // 2 for width in widths)
    for chosen in _partition(blocks, len(x)):
        found = [np.unique(block.codes[chosen], return_inverse=True) for block in blocks]
        own = [
            EffectBlock(codes, block.matrix[chosen], len(groups), block.flat)
            for block, (groups, codes) in zip(blocks, found, strict=True)
        ]
        effects, groups = analyse(own, len(chosen)), tuple(groups for groups, _ in found)
        layout = effects.values, effects.places, effects.slots
        rows = LaplaceRows(x[chosen], fixed.spans, offset[chosen], *layout, constant, unit)
        span = range(first, first + effects.count)
        shards.append(Shard(chosen, groups, span, n_theta, effects, rows))
        first += effects.count
    return tuple(shards)
