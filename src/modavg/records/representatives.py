"""A weighted sample of many rows that does not depend on their order.

The rows are lined up by size, and taken at nearly even steps along their running weight. A size
has a trace of the row's other values in it, so rows of equal size are alike, and any one serves.
"""

from functools import cache

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import pointer

_TIE = 1e-9  # well above rounding, and well below the gaps between distinct leverages
# The bits of a positive float rise with it, so its leading ones number a cell on a log scale.
_FRACTION_BITS, _OCTAVE_BITS, _MOST_CELL_BITS = 52, 4, 18


def unrelated(count: int) -> Floats:
    """Numbers in no rational proportion, so that different rows give different sums."""
    return np.asarray(np.sin(np.arange(1.0, count + 1)))


def tie_breaker(root: Floats, count: int) -> Floats:
    """A t such that adding |t·q| to the leverages of `count` units tells equal ones apart.

    Leverage itself does not depend on how the columns are coded.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", root, root)) + 1e-300
    mixed = np.einsum("ij,j->i", root, unrelated(len(lengths)) / lengths)
    return np.asarray(mixed * (_TIE * len(root) / count**0.5 / (np.linalg.norm(mixed) or 1)))


@cache
def _steps(count: int) -> Floats:
    """Shares of the whole weight. The jitter keeps them out of step with any pattern."""
    return (np.arange(count) + np.random.default_rng(0).random(count)) / count


@inline
def _cell(bits: int, shift: int, base: int, last: int) -> int:
    cell = (bits >> shift) - base
    return 0 if cell < 0 else last if cell > last else cell


@kernel
def _shortlist(
    sizes: Floats,
    bits: Ints,
    grid: tuple[int, int],
    heavy: float,
    marks: Floats,
    cells: Floats,
    wanted: Bools,
    found: Ints,
) -> tuple[int, float]:
    """Find the heavy rows and those in the cells where the marks fall, so that few need sorting.

    The marks become running weights of the light rows found. Also returns that of all light rows.
    """
    size, mass, mark = pointer(sizes), pointer(cells), pointer(marks)
    (shift, base), last = grid, len(cells) - 1
    for i in range(len(sizes)):
        weight = size[i] * size[i] if size[i] <= heavy else 0.0
        mass[_cell(pointer(bits)[i], shift, base, last)] += weight
    m, whole, before, skipped = 0, 0.0, 0.0, 0.0
    for cell in range(len(cells)):
        whole += mass[cell]
    for cell in range(len(cells)):
        before += mass[cell]
        while m < len(marks) and mark[m] * whole < before:
            mark[m] = mark[m] * whole - skipped
            m, wanted[cell] = m + 1, True
        skipped += 0.0 if wanted[cell] else mass[cell]
    count = 0
    for i in range(len(sizes)):
        pointer(found)[count] = i
        count += wanted[_cell(pointer(bits)[i], shift, base, last)] | (size[i] > heavy)
    return count, whole


def representatives(sizes: Floats, count: int) -> tuple[Ints, Floats]:
    """Rows, and how many each stands for. A row's weight is its squared size.

    Those that weigh more than one part in `count` stand for themselves, and `count` of the others
    stand for the rest; one may come twice.
    """
    n, sizes = len(sizes), np.ascontiguousarray(sizes, float)
    if n <= count:
        chosen = np.flatnonzero(sizes)
        return chosen, np.ones(len(chosen))
    heavy, marks = np.sqrt(np.einsum("i,i->", sizes, sizes) / count), _steps(count).copy()
    depth = min(n.bit_length(), _MOST_CELL_BITS)
    shift, found = _FRACTION_BITS + _OCTAVE_BITS - depth, np.empty(n, dtype=np.int64)
    grid = shift, (int(heavy.view(np.int64)) >> shift) + 1 - 2**depth
    cells = np.zeros(2**depth), np.zeros(2**depth, dtype=bool)
    length, whole = _shortlist(sizes, sizes.view(np.int64), grid, heavy, marks, *cells, found)
    found, own = found[:length], sizes[found[:length]]
    large, is_light = found[own > heavy], (own <= heavy) & (own > 0)
    if not whole:
        return large, np.ones(len(large))
    found, own = found[is_light], own[is_light]
    order = np.argsort(own)
    hits = order.take(np.searchsorted(np.cumsum(own[order] ** 2), marks), mode="clip")
    counts = np.concatenate([np.ones(len(large)), whole / count / own[hits] ** 2])
    return np.concatenate([large, found[hits]]), counts
