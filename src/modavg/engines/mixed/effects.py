"""The random effects of a design, numbered for elimination, and the sparsity that they share.

Z has a column for each effect of each group. The effects are b = Λu with u ~ N(0, I), where Λ is
block diagonal, and θ lists the lower triangle of each term's block by rows, followed by a 1.
A = Z′WZ, and M = I + Λ′AΛ = LDL′. The term with most groups goes first, so that nesting leaves
L as sparse as A, and crossing leaves it one dense corner.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from modavg.arrays import Floats, Ints
from modavg.errors import ModavgError
from modavg.numerics.jit import kernel

_MOST_ENTRIES = 5_000_000  # of L; each takes 256 bytes in each thread
_LAPACK_GAIN = 25  # how many of its operations take as long as one in the sparse loops
_LEAST_CORNER = 100  # columns, for LAPACK to be quicker than the sparse loops


class EffectBlock(NamedTuple):
    """A random term. A `flat` one has no variance: its effects are integrated out as they are."""

    codes: Ints
    matrix: Floats
    groups: int
    flat: bool = False

    def rows_of(self, effects: Floats) -> Floats:
        """What effects of the shape (fits, groups, width) add to each row's predictor."""
        return np.asarray(np.einsum("mij,ij->mi", effects[:, self.codes], self.matrix))


class EffectPattern(NamedTuple):
    """Where everything is, for the kernels. L is stored by columns, each with D's entry first."""

    starts: Ints  # of L's columns
    rows: Ints  # of L's entries
    link_starts: Ints  # of L's rows, in `links`
    links: Ints  # (·, 2): position and column, of each entry left of the diagonal and the corner
    corner: int  # the first column of the dense corner
    prior: Floats  # the diagonal of M at θ = 0
    products: Ints  # (·, 4): M[i] gains A[j]·θ[k]·θ[l]
    loadings: Ints  # (·, 3): Λ[i, j] is θ[k]


@dataclass(frozen=True, eq=False)
class Effects:
    pattern: EffectPattern
    values: Floats  # (n, width): the entries of each row of Z
    places: Ints  # (n, width): their columns, in rising order
    slots: Ints  # (n, pairs): the entry of A to which each pair of them adds
    cells: Ints  # (·, 2): the row and column of each entry of A's lower triangle
    layout: tuple[tuple[int, int, int], ...]  # each block's first column, groups and width

    @property
    def count(self) -> int:
        return len(self.pattern.prior)

    @property
    def n_entries(self) -> int:
        return len(self.cells)

    @property
    def work(self) -> int:
        """About the multiplications of a factorisation."""
        heights = np.diff(self.pattern.starts)
        return int(heights @ heights) // 2 + len(self.pattern.products) + 20 * self.count

    @property
    def dense(self) -> int:
        """The columns in the corner."""
        return self.count - self.pattern.corner

    @cached_property
    def mostly_corner(self) -> bool:
        """Whether LAPACK takes so much of the time that lanes would add only to the memory."""
        heights = np.diff(self.pattern.starts)[: self.pattern.corner]
        return bool(self.dense**3 > _LAPACK_GAIN * (heights @ heights))

    def by_block(self, vectors: Floats) -> list[Floats]:
        """Rows with an entry for each column of Z, as arrays of (rows, groups, width)."""
        return [vectors[:, at : at + g * w].reshape(-1, g, w) for at, g, w in self.layout]

    def transposed(self) -> Any:
        """Z′, as a sparse matrix."""
        n, width = self.values.shape
        parts = self.values.ravel(), self.places.ravel(), width * np.arange(n + 1)
        return sparse.csc_array(parts, shape=(self.count, n))

    def cross_product(self, weights: Floats) -> Floats:
        """The entries of A."""
        entries = np.zeros(self.n_entries)
        for i, column in enumerate(self.values.T):
            slots = self.slots[:, i * (i + 1) // 2 :][:, : i + 1]
            terms = (weights * column)[:, None] * self.values[:, : i + 1]
            entries += np.bincount(slots.ravel(), terms.ravel(), self.n_entries)
        return entries


def _loadings(blocks: Sequence[EffectBlock]) -> list[Ints]:
    """For each block, the position in θ of each entry of its Λ, or −1 for a zero."""
    widths = [block.matrix.shape[1] for block in blocks]
    sizes = [0 if b.flat else w * (w + 1) // 2 for b, w in zip(blocks, widths, strict=True)]
    result = [np.full((width, width), -1) for width in widths]
    for block, own, first in zip(blocks, result, accumulate([0, *sizes]), strict=False):
        if block.flat:
            np.fill_diagonal(own, sum(sizes))
        else:
            i, j = np.tril_indices(len(own))
            own[i, j] = first + np.arange(len(i))
    return result


@kernel
def _trace_fill(cells: Ints, parents: Ints, marks: Ints, ends: Ints, rows: Ints) -> int:
    """Count the entries below L's diagonal in `ends`, and list them if `rows` has room.

    Row i has one in each column on the way up the elimination tree from an entry of A's row i.
    """
    total = 0
    for t in range(len(cells)):
        i, j = cells[t, 0], cells[t, 1]
        while j < i and marks[j] != i and total <= _MOST_ENTRIES:
            if len(rows):
                rows[ends[j]] = i
            marks[j], parents[j] = i, min(parents[j], i)
            ends[j] += 1
            j, total = parents[j], total + 1
    return total


def _corner(heights: Ints) -> int:
    """The column from which it is quickest to take L as dense, zeros and all."""
    sizes, before = np.arange(len(heights), -1.0, -1), np.r_[0.0, heights]
    work = _LAPACK_GAIN * np.cumsum(before**2) + sizes**3
    fits = np.cumsum(before) + sizes * (sizes + 1) / 2 <= _MOST_ENTRIES + len(heights)
    return int(np.where(fits & (sizes >= _LEAST_CORNER) | (sizes == 0), work, np.inf).argmin())


def _factor_rows(cells: Ints, count: int) -> tuple[Ints, Ints, int]:
    """Where L's columns start, the rows of its entries, and its corner."""
    cells, heights = cells[np.argsort(cells[:, 0], kind="stable")], np.ones(count, dtype=np.int64)
    parents, marks = np.full((2, count), count)
    if _trace_fill(cells, parents, marks, heights, heights[:0]) > _MOST_ENTRIES:
        raise ModavgError(
            "The crossed random terms have too many levels: their factorisation has over "
            f"{_MOST_ENTRIES:,} entries.",
            "Beside the largest grouping factor, use crossed ones with under 3,000 effects in all.",
        )
    corner = _corner(heights)
    heights[corner:] = np.arange(count - corner, 0, -1)
    starts, rows = np.r_[0, np.cumsum(heights)], np.repeat(np.arange(count), heights)
    _trace_fill(cells, parents, np.full(count, count), starts[:-1] + 1, rows)
    rows[starts[corner] :] = corner + np.triu_indices(count - corner)[1]
    return starts, rows, corner


class _Meeting(NamedTuple):
    """The blocks of A where the groups of two terms share rows, the later term's first."""

    tops: Ints
    lefts: Ints
    entries: Ints  # (blocks, height, width): their numbers
    loads: tuple[Ints, Ints]

    def places(self, i: Ints, j: Ints) -> tuple[Ints, Ints]:
        return self.tops[:, None] + i, self.lefts[:, None] + j

    def cells(self) -> Ints:
        """The row and column of each entry, in the order of their numbers."""
        rows, columns = self.places(*np.nonzero(np.ones(self.entries.shape[1:])))
        return np.stack([rows, columns], axis=-1)[rows >= columns]

    def products(self, keys: Ints, count: int) -> Ints:
        """Its terms of Λ′AΛ. `keys` has column·count + row for each entry of L."""
        left, right = self.loads
        r, i, c, j = np.nonzero((left >= 0)[:, :, None, None] & (right >= 0))
        rows, columns = self.places(i, j)
        targets = np.searchsorted(keys, columns * count + rows)
        terms = np.broadcast_arrays(targets, self.entries[:, r, c], left[r, i], right[c, j])
        return np.stack(terms, axis=-1)[rows >= columns]


def _numbered(count: int, height: int, width: int, symmetric: bool) -> Ints:
    """Numbers for the entries of `count` blocks of A."""
    i, j = np.indices((height, width))
    high = np.maximum(i, j)
    own = high * (high + 1) // 2 + np.minimum(i, j) if symmetric else i * width + j
    return np.asarray(np.arange(count)[:, None, None] * (own.max() + 1) + own)


def _meetings(
    blocks: list[EffectBlock], loads: list[Ints], firsts: list[int], slots: Ints
) -> Iterator[_Meeting]:
    """Those of each pair of terms. Fills in the slots of the rows."""
    offsets, used = [0, *accumulate(map(len, loads))], 0
    for s, t in zip(*np.tril_indices(len(blocks)), strict=True):
        height, width, groups = len(loads[s]), len(loads[t]), blocks[t].groups
        pairs, pair = np.unique(blocks[s].codes * groups + blocks[t].codes, return_inverse=True)
        entries, own = (
            used + _numbered(len(pairs), height, width, s == t),
            offsets[s] + np.arange(height),
        )
        r, c = np.nonzero(own[:, None] >= offsets[t] + np.arange(width))
        slots[:, own[r] * (own[r] + 1) // 2 + offsets[t] + c] = entries[:, r, c][pair]
        tops, lefts = firsts[s] + height * (pairs // groups), firsts[t] + width * (pairs % groups)
        yield _Meeting(tops, lefts, entries, (loads[s], loads[t]))
        used = int(entries.max()) + 1


def _stacked(parts: Iterable[Ints], width: int) -> Ints:
    rows = [part.reshape(-1, width) for part in parts]
    return np.concatenate([np.zeros((0, width), dtype=np.int64), *rows])


def _pattern(cells: Ints, meetings: list[_Meeting], prior: Floats, loadings: Ints) -> EffectPattern:
    count = len(prior)
    starts, rows, corner = _factor_rows(cells, count)
    columns = np.repeat(np.arange(count), np.diff(starts))
    linked = np.flatnonzero((rows > columns) & (columns < corner))
    linked = linked[np.argsort(rows[linked], kind="stable")]
    links = np.searchsorted(rows[linked], np.arange(count + 1)), np.c_[linked, columns[linked]]
    keys = columns * count + rows
    products = _stacked((meeting.products(keys, count) for meeting in meetings), 4)
    return EffectPattern(starts, rows, *links, corner, prior, products, loadings)


def _cells_of_lambda(load: Ints, first: int, groups: int) -> Ints:
    tops, (i, j) = first + len(load) * np.arange(groups)[:, None], np.nonzero(load >= 0)
    return np.stack(np.broadcast_arrays(tops + i, tops + j, load[i, j]), axis=-1)


def analyse(given: Sequence[EffectBlock], n: int) -> Effects:
    order = sorted(range(len(given)), key=lambda t: (given[t].flat, -given[t].groups))
    blocks, loads = [given[t] for t in order], [_loadings(given)[t] for t in order]
    sizes = [block.groups * len(load) for block, load in zip(blocks, loads, strict=True)]
    firsts = [0, *accumulate(sizes)]
    values, places, loadings = [np.zeros((n, 0))], [np.zeros((n, 0), dtype=np.int64)], []
    for block, load, first in zip(blocks, loads, firsts, strict=False):
        values.append(block.matrix)
        places.append(first + len(load) * block.codes[:, None] + np.arange(len(load)))
        loadings.append(_cells_of_lambda(load, first, block.groups))
    width = sum(map(len, loads))
    slots = np.empty((n, width * (width + 1) // 2), dtype=np.int64)
    meetings = list(_meetings(blocks, loads, firsts, slots))
    cells = _stacked((meeting.cells() for meeting in meetings), 2)
    prior = np.repeat([not block.flat for block in blocks], sizes).astype(float)
    pattern = _pattern(cells, meetings, prior, _stacked(loadings, 3))
    rows = np.ascontiguousarray(np.hstack(values)), np.ascontiguousarray(np.hstack(places))
    layout = tuple((firsts[t], blocks[t].groups, len(loads[t])) for t in np.argsort(order))
    return Effects(pattern, *rows, slots, cells, layout)
