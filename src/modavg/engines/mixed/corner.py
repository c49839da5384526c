"""The dense corner of L, which large crossed factors leave, factorised and inverted by LAPACK.

Each lane's corner is copied to a square matrix and back. Lanes with the same θ and A, as spare
lanes have, share that work.
"""

import math

import numpy as np

from modavg.arrays import Floats
from modavg.numerics import lapack
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import Pointer, lane_count, pointer

FACTOR, INVERT = np.False_, np.True_  # Numba would compile anew for each literal


@inline
def _agrees(lanes: Floats, lane: int) -> bool:
    """Whether this lane is the same as the one before."""
    cells, t = pointer(lanes), lane
    while t < lanes.size and cells[t] == cells[t - 1]:
        t += lane_count(lanes)
    return bool(t >= lanes.size)


@inline
def _factorise(cells: Pointer, n: int) -> None:
    """From M to L, with D⁻¹ on its diagonal. If M is indefinite, they are not numbers."""
    sound = lapack.cholesky(cells, n)
    for j in range(n):
        per = 1 / cells[j * n + j] if sound else math.nan
        cells[j * n + j] = per
        for t in range(j * n + j, j * n + n):
            cells[t] *= per


@inline
def _invert(cells: Pointer, n: int) -> None:
    """From L, with weights on its diagonal, to L⁻ᵀ·diag(weights)·L⁻¹.

    LAPACK's product takes every weight as positive. So the rows of L⁻¹ are also kept above the
    diagonal, and one with a negative weight is then taken away twice.
    """
    weights = n * n
    lapack.invert_unit_triangle(cells, n)
    for k in range(n):
        cells[weights + k], cells[k * n + k] = cells[k * n + k], 1.0
        cells[weights + n + k] = math.sqrt(abs(cells[weights + k]))
        for j in range(k * (cells[weights + k] < 0)):
            cells[k * n + j] = cells[j * n + k]
    for j in range(n):
        for i in range(j, n):
            cells[j * n + i] *= cells[weights + n + i]
    lapack.square_triangle(cells, n)
    for k in range(n):
        for j in range((k + 1) * (cells[weights + k] < 0)):
            times = 2 * cells[weights + k] * (cells[k * n + j] if j < k else 1.0)
            for i in range(j, k):
                cells[j * n + i] += times * cells[k * n + i]
            cells[j * n + k] += times


@kernel
def solve_corner(
    given: tuple[Floats, Floats],
    source: Floats,
    target: Floats,
    square: Floats,
    n: int,
    invert: np.bool,
) -> None:
    """The last n columns of the target from the source's. `given` is θ and A, and the square has
    two more columns."""
    old, new, cells, width = pointer(source), pointer(target), pointer(square), lane_count(source)
    first, lane = source.size - n * (n + 1) // 2 * width, 0
    while n and lane < width:
        stop = lane + 1
        while stop < width and _agrees(given[0], stop) and _agrees(given[1], stop):
            stop += 1
        t = first
        for j in range(n):
            for i in range(j * n + j, j * n + n):
                cells[i], t = old[t + lane], t + width
        if invert:
            _invert(cells, n)
        else:
            _factorise(cells, n)
        t = first
        for j in range(n):
            for i in range(j * n + j, j * n + n):
                for other in range(t + lane, t + stop):
                    new[other] = cells[i]
                t += width
        lane = stop
