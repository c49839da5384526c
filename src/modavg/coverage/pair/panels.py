"""Chebyshev panels. Their nodes include both ends, so that no step can hide beside an edge."""

from functools import cache
from typing import NamedTuple

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.errors import ModavgError


class Rule(NamedTuple):
    nodes: Floats  # rising from 0 to 1
    to_series: Floats  # values @ to_series are the Chebyshev coefficients
    weights: Floats  # Clenshaw and Curtis's


@cache
def rule(count: int) -> Rule:
    order = np.arange(count)
    angles = np.pi * order[::-1] / (count - 1)
    halved = np.where(order % (count - 1) == 0, 0.5, 1.0)
    to_series = np.cos(np.outer(angles, order)) * np.outer(halved, halved) * (2 / (count - 1))
    weights = to_series[:, ::2] @ (1 / (1 - order[::2] ** 2))
    return Rule((1 + np.cos(angles)) / 2, to_series, weights)


def coefficients(values: Floats, orders: slice = slice(None)) -> Floats:
    """Of each row of values at a rule's nodes. `einsum` starts none of BLAS's threads."""
    matrix = np.ascontiguousarray(rule(values.shape[1]).to_series[:, orders].T)
    series: Floats = np.einsum("ij,kj->ik", values, matrix)
    return series


def split(a: Floats, b: Floats, pieces: Ints) -> tuple[Ints, Floats, Floats]:
    """Cut each [a, b] into equal pieces: the index of each piece's panel, and its ends."""
    parent = np.repeat(np.arange(len(a)), pieces)
    place = np.arange(len(parent)) - (np.cumsum(pieces) - pieces)[parent]
    start, step = a[parent], ((b - a) / pieces)[parent]
    stop = np.where(place + 1 == pieces[parent], b[parent], start + (place + 1) * step)
    return parent, start + place * step, stop


def inaccurate(reason: str) -> ModavgError:
    return ModavgError(
        f"An accuracy of 1e-8 cannot be reached: {reason}.",
        "Use a smaller penalty, a smooth r(x, y) that falls faster, or a less extreme level.",
    )
