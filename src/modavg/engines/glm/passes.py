"""One pass over the rows for one model, and the small linear algebra that follows it.

Lanes run along the rows. The information is H = LL′.
"""

import math
from typing import NamedTuple

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.glm.row_lines import (
    BEND,
    BLOCK,
    CROSS,
    FREE,
    JOINT,
    LOSS,
    N_LINES,
    PEARSON,
    PLAIN,
    SCORE,
    SLOPE,
)
from modavg.families.compiled import row_terms
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Pointer, load, pointer, store, total

BETA, GRADIENT, MIXED, STEP, TARGET, NORMAL, OTHERS = range(7)  # the work's vectors
N_VECTORS = 7
# By place in the model, its columns and where they start in z; the places of those that are not
# sparse, ended by −1; and by column, its place or −1.
COLUMN, START, DENSE, PLACE = range(4)
SPARE = N_LINES  # a line after the row kernel's: η, and then a weighted column

_LEAST_PIVOT = 1e-11  # the share of a column's information that the earlier ones must leave
_PANEL = 64  # columns at a time: a block of them stays in the second-level cache
_BINNED = 64  # counts below this are tallied
# With separation a step in η vanishes if it is weighted, but the plain one stays longer than this.
STILL = 1e-6


class DesignRows(NamedTuple):
    """All of a data set but its response. Spare rows fill the last lanes, with weight 0."""

    z: Floats  # (columns, rows), each with mean square 1
    sparse: Bools  # by column: it is one of the indicators of a factor with many levels
    levels: Ints  # (rows, such factors): the column that is not 0, or p if none is
    offset: Floats
    joint: bool  # whether κ is fitted
    canonical: bool
    unit: float  # a large change in η
    least_loss: float  # only complete separation gets below this
    largest: float  # the order of the largest response


class Work(NamedTuple):
    kernels: Ints
    lines: Floats  # (N_LINES + 1, BLOCK)
    information: Floats  # (p, p): the lower triangle of H
    root: Floats  # (p, p): L, with reciprocals on its diagonal
    vectors: Floats  # (N_VECTORS, at least p and 2·WIDTH)
    columns: Ints  # (4, p + 1): the lists below
    counts: Floats  # the response's distinct values, laid out as its data are


def tally_chunks(chunks: int) -> int:
    return chunks + _BINNED // WIDTH + 1


@kernel
def tally(data: Floats, counts: Floats) -> int:
    """Write each positive count and its total weight, and return how many chunks they fill."""
    size = _BINNED
    for j in range(_BINNED):
        counts[j // WIDTH, 0, j % WIDTH], counts[j // WIDTH, 2, j % WIDTH] = j, 0.0
    for c in range(len(data)):
        for lane in range(WIDTH):
            y = data[c, 0, lane]
            at = max(int(y), 0) if y < _BINNED else size
            weight = data[c, 2, lane] + (counts[at // WIDTH, 2, at % WIDTH] if at < size else 0.0)
            counts[at // WIDTH, 2, at % WIDTH] = weight
            if at == size:
                counts[at // WIDTH, 0, at % WIDTH], size = y, size + 1
    kept = 0
    for j in range(1, size):
        if counts[j // WIDTH, 2, j % WIDTH] > 0:
            for line in (0, 2):
                counts[kept // WIDTH, line, kept % WIDTH] = counts[j // WIDTH, line, j % WIDTH]
            kept += 1
    while kept % WIDTH:
        counts[kept // WIDTH, 0, kept % WIDTH] = counts[kept // WIDTH, 2, kept % WIDTH] = 0.0
        kept += 1
    return kept // WIDTH


@kernel
def cholesky(information: Floats, factor: Floats, k: int, ridge: float) -> bool:
    given, root, p = pointer(information), pointer(factor), len(factor)
    for first in range(0, k, WIDTH):  # so many rows at a time stay in the cache
        for j in range(min(first + WIDTH, k)):
            for i in range(max(first, j), min(first + WIDTH, k)):
                value, whole = given[i * p + j], j - j % WIDTH
                if whole:
                    lanes = 0.0
                    for m in range(0, whole, WIDTH):
                        lanes += load(root, i * p + m) * load(root, j * p + m)
                    value -= total(lanes)
                for m in range(whole, j):
                    value -= root[i * p + m] * root[j * p + m]
                if j < i:
                    root[i * p + j] = value * root[j * p + j]
                elif value + ridge > _LEAST_PIVOT * abs(given[i * p + i]):
                    root[i * p + i] = 1 / math.sqrt(value + ridge)
                else:
                    return False
    return True


@inline
def forward(root: Pointer, x: Pointer, k: int, p: int) -> None:
    for i in range(k):
        value = x[i]
        for j in range(i):
            value -= root[i * p + j] * x[j]
        x[i] = value * root[i * p + i]


@inline
def backward(root: Pointer, x: Pointer, k: int, p: int) -> None:
    for i in range(k - 1, -1, -1):
        x[i] *= root[i * p + i]
        for j in range(i):
            x[j] -= root[i * p + j] * x[i]


@inline
def select(member: Bools, rows: DesignRows, work: Work) -> int:
    k = dense = 0
    lists = work.columns
    for j in range(len(member)):
        lists[PLACE, j] = k if member[j] else -1
        if member[j]:
            lists[COLUMN, k], lists[START, k], lists[DENSE, dense] = j, j * rows.z.shape[1], k
            k, dense = k + 1, dense + 1 - rows.sparse[j]
    lists[DENSE, dense] = -1
    return k


@inline
def fill_lines(
    rows: DesignRows, data: Floats, k: int, kappa: float, first: int, count: int, work: Work
) -> None:
    """Run the row kernel on a block of rows, at the work's β."""
    z, beta, starts = pointer(rows.z), pointer(work.vectors), pointer(work.columns[START])
    etas, others = pointer(work.lines[SPARE]), pointer(work.vectors[OTHERS])
    for i in range(0, count, WIDTH):
        eta = load(pointer(rows.offset), first + i)
        for j in range(k):
            eta += beta[j] * load(z, starts[j] + first + i)
        store(etas, i, eta)
    store(others, 0, 1 / kappa)
    store(others, WIDTH, STILL * rows.unit)
    address, own = work.kernels[JOINT if kappa > 0 else PLAIN], pointer(data[first // WIDTH :])
    row_terms(address, count // WIDTH, own, False, etas, others, True, pointer(work.lines))


@inline
def _add_products(
    z: Pointer, k: int, first: int, count: int, line: int, with_cross: bool, work: Work
) -> None:
    """For the k dense columns, add a block's Z′u, Z′c and Z′WZ, the last four entries at a time."""
    lines, starts, p = pointer(work.lines), pointer(work.columns[START]), len(work.root)
    at = pointer(work.columns[DENSE])
    information, spare = pointer(work.information), pointer(work.lines[SPARE])
    for panel in range(0, k, _PANEL):
        for j in range(panel, k):
            own, gradient, cross = starts[at[j]] + first, 0.0, 0.0
            for i in range(0, count, WIDTH):
                x = load(z, own + i)
                gradient += x * load(lines, SCORE * BLOCK + i)
                store(spare, i, x * load(lines, line * BLOCK + i))
                if with_cross:
                    cross += x * load(lines, CROSS * BLOCK + i)
            if not panel:
                pointer(work.vectors[GRADIENT])[at[j]] += total(gradient)
                pointer(work.vectors[MIXED])[at[j]] += total(cross)
            for m in range(panel, min(j + 1, panel + _PANEL), 4):
                at0, at1 = starts[at[m]] + first, starts[at[min(m + 1, j)]] + first
                at2, at3 = starts[at[min(m + 2, j)]] + first, starts[at[min(m + 3, j)]] + first
                sum0 = sum1 = sum2 = sum3 = 0.0
                for i in range(0, count, WIDTH):
                    x = load(spare, i)
                    sum0, sum1 = sum0 + x * load(z, at0 + i), sum1 + x * load(z, at1 + i)
                    sum2, sum3 = sum2 + x * load(z, at2 + i), sum3 + x * load(z, at3 + i)
                four = total(sum0), total(sum1), total(sum2), total(sum3)
                for i in range(min(4, j + 1 - m)):
                    information[at[j] * p + at[m + i]] += four[i]


@inline
def _add_sparse_products(
    rows: DesignRows, dense: int, first: int, count: int, line: int, with_cross: bool, work: Work
) -> None:
    """The same for the sparse columns, with each other and with the dense, a row at a time."""
    lists, lines = work.columns, work.lines
    for factor in range(rows.levels.shape[1]):
        for i in range(count):
            column = rows.levels[first + i, factor]
            j = lists[PLACE, column]
            if j < 0:
                continue
            x = rows.z[column, first + i]
            work.vectors[GRADIENT, j] += x * lines[SCORE, i]
            work.vectors[MIXED, j] += x * lines[CROSS, i] if with_cross else 0.0
            for other in range(dense + factor + 1):
                m = lists[DENSE, other]
                if other >= dense:
                    m = lists[PLACE, rows.levels[first + i, other - dense]]
                if m >= 0:
                    product = x * lines[line, i] * rows.z[lists[COLUMN, m], first + i]
                    work.information[max(j, m), min(j, m)] += product


@kernel
def evaluate(
    rows: DesignRows, data: Floats, tallied: int, k: int, kappa: float, line: int, work: Work
) -> tuple[float, float, float, float]:
    """The summed lines at the work's β. Writes the gradient, and the information from `line`."""
    lines, n, dense = pointer(work.lines), rows.z.shape[1], 0
    while work.columns[DENSE, dense] >= 0:
        dense += 1
    for j in range(k):
        work.vectors[GRADIENT, j] = work.vectors[MIXED, j] = 0.0
        for m in range(j + 1):
            work.information[j, m] = 0.0
    for j in range(SCORE):
        store(lines, j * BLOCK, 0.0)
    for first in range(0, n, BLOCK):
        count = min(BLOCK, n - first)
        fill_lines(rows, data, k, kappa, first, count, work)
        _add_products(pointer(rows.z), dense, first, count, line, kappa > 0, work)
        _add_sparse_products(rows, dense, first, count, line, kappa > 0, work)
    if kappa > 0:
        counts, others = pointer(work.counts), pointer(work.vectors[OTHERS])
        row_terms(work.kernels[FREE], tallied, counts, False, counts, others, True, lines)
    return (
        total(load(lines, LOSS * BLOCK)),
        total(load(lines, PEARSON * BLOCK)),
        total(load(lines, SLOPE * BLOCK)),
        total(load(lines, BEND * BLOCK)),
    )
