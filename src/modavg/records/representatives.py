"""A weighted sample of many rows that does not depend on their order.

The rows are lined up by a key that is made from their values, and taken at nearly even steps
along their running weight. Rows with the same key are alike, so it is all one which is taken.
"""

from functools import cache
from typing import Any

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import pointer
from modavg.numerics.shapes import require_shapes

_MOST_CELLS = 2**17
_TIE = 1e-9  # well above rounding, and well below the gaps between distinct leverages


def unrelated(count: int) -> Floats:
    """Numbers in no rational proportion, so that different rows give different sums."""
    return np.sin(np.arange(1.0, count + 1))


def tie_breaker(root: Floats) -> Floats:
    """A short vector, whose product with a row q = root·x tells apart rows of equal leverage."""
    lengths = np.sqrt(np.einsum("ij,ij->j", root, root)) + 1e-300
    mixed: Floats = np.einsum("ij,j->i", root, unrelated(len(lengths)) / lengths)
    return mixed * (_TIE / (float(np.linalg.norm(mixed)) or 1.0))


@inline
def place_of(leverage: Any, tie: Any) -> Any:
    """A key from 0 to 1. Leverage comes first, as it does not depend on how columns are coded.

    Both are in units of their typical size.
    """
    key = leverage + abs(tie)
    return key * key / (1.0 + key * key)


@cache
def _steps(count: int) -> Floats:
    """Shares of the whole weight. The jitter keeps them out of step with any pattern."""
    return (np.arange(count) + np.random.default_rng(0).random(count)) / count


@inline
def _cell(place: float, last: int) -> int:
    cell = int(place * last)
    return cell if 0 <= cell <= last else 0


@kernel
def _shortlist(
    places: Floats,
    sizes: Floats,
    heavy: float,
    marks: Floats,
    cells: Floats,
    wanted: Bools,
    found: Ints,
) -> tuple[int, float]:
    """Find the heavy rows and those in the cells where the marks fall, so that few need sorting.

    The marks become running weights of the light rows found. Also returns that of all light rows.
    """
    place, size, mass, mark = pointer(places), pointer(sizes), pointer(cells), pointer(marks)
    last = len(cells) - 1
    for i in range(len(places)):
        weight = size[i] * size[i]
        mass[_cell(place[i], last)] += weight if weight <= heavy else 0.0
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
    for i in range(len(places)):
        pointer(found)[count] = i
        count += wanted[_cell(place[i], last)] | (size[i] * size[i] > heavy)
    return count, whole


def representatives(places: Floats, sizes: Floats, count: int) -> tuple[Ints, Floats]:
    """Rows, and how many each stands for. `places` are their keys, from 0 to 1.

    A row's weight is its squared size. Those that weigh more than one part in `count` stand for
    themselves, and `count` of the others stand for the rest; one may come twice.
    """
    n = len(places)
    require_shapes((sizes, (n,)))
    if n <= count:
        chosen = np.flatnonzero(sizes)
        return chosen, np.ones(len(chosen))
    heavy, marks = float(np.einsum("i,i->", sizes, sizes)) / count, _steps(count).copy()
    cells, found = np.zeros(min(n, _MOST_CELLS)), np.empty(n, dtype=np.int64)
    length, whole = _shortlist(places, sizes, heavy, marks, cells, cells > 0, found)
    found = found[:length]
    weights = sizes[found] ** 2
    own, is_light = found[weights > heavy], (weights <= heavy) & (weights > 0)
    if not whole:
        return own, np.ones(len(own))
    found, weights = found[is_light], weights[is_light]
    order = np.argsort(places[found])
    hits = order.take(np.searchsorted(np.cumsum(weights[order]), marks), mode="clip")
    counts = np.concatenate([np.ones(len(own)), whole / count / weights[hits]])
    return np.concatenate([own, found[hits]]), counts
