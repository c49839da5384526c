"""Chebyshev series on [0, 1], which turn a slow special function into a few vector operations."""

from collections.abc import Callable
from functools import cache

import numpy as np

from modavg.arrays import Floats
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Lanes, Pointer, load, pointer, store
from modavg.numerics.tiles import padded


@cache
def _transform(count: int) -> tuple[Floats, Floats]:
    """The nodes, and the matrix that takes values there to coefficients."""
    odd = 2 * np.arange(count) + 1
    # Reducing the angle in integers keeps the high orders exact.
    matrix = np.cos(np.outer(np.arange(count), odd) % (4 * count) * (np.pi / (2 * count)))
    nodes = np.cos(odd * (np.pi / (4 * count))) ** 2
    matrix[0] /= 2
    return nodes, matrix * (2 / count)


def fit(function: Callable[[Floats], Floats], tolerance: float) -> Floats:
    """Coefficients, cut where all later ones are below `tolerance`."""
    for count in (64, 512):
        nodes, matrix = _transform(count)
        series = (matrix * function(nodes)).sum(axis=1)
        length = np.flatnonzero(np.abs(series) > tolerance).max(initial=0) + 1
        if length < count - 8:
            break
    return np.array(series[: max(length, 2)])


@inline
def clenshaw(series: Pointer, start: int, stop: int, y: Lanes) -> Lanes:
    """The value at y of the series held in series[start:stop].

    The even and the odd terms obey the same recurrence in T₂, and need not wait for each other.
    """
    x = 2.0 * y - 1.0
    twice = 4.0 * x * x - 2.0
    even, odd, k = series[stop - 2], series[stop - 1], stop - 4
    if (stop - start) & 1:
        even, odd, k = series[stop - 1], 0.0, stop - 3
    older_even = older_odd = 0.0
    while k >= start:
        even, older_even = twice * even + (series[k] - older_even), even
        odd, older_odd = twice * odd + (series[k + 1] - older_odd), odd
        k -= 2
    return even - 0.5 * twice * older_even + x * (odd - older_odd)


@kernel
def _evaluate(series: Floats, y: Floats) -> None:
    values = pointer(y)
    for j in range(0, len(y), WIDTH):
        store(values, j, clenshaw(pointer(series), 0, len(series), load(values, j)))


def evaluate(series: Floats, y: Floats) -> Floats:
    values = padded(y)
    _evaluate(series, values)
    return values[: len(y)]
