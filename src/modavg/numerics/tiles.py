"""Tiles: arrays of shape (chunks, models, WIDTH), laid out in the order that kernels read them.

Problem j is lane j % WIDTH of chunk j // WIDTH. A value that all problems share is a tile of
shape (1, models, 1).
"""

import math
import threading

import numpy as np

from modavg.arrays import Floats
from modavg.numerics.lanes import WIDTH

_ALIGNMENT = 8 * WIDTH
_local = threading.local()


def n_chunks(problems: int) -> int:
    return -(-problems // WIDTH)


def padded(values: Floats) -> Floats:
    """A copy whose last axis fills whole chunks. Spare lanes repeat the last problem."""
    count = values.shape[-1]
    result = np.empty((*values.shape[:-1], n_chunks(count) * WIDTH))
    result[..., :count] = values
    result[..., count:] = values[..., -1:]
    return result


def tiled(values: Floats) -> Floats:
    """The tile of an array of shape (models, problems), or of shape (models,) for all problems."""
    if values.ndim == 1:
        return np.ascontiguousarray(values, dtype=float).reshape(1, -1, 1)
    return padded(values).reshape(len(values), -1, WIDTH).transpose(1, 0, 2).copy()


def untiled(tile: Floats) -> Floats:
    """A tile as an array of shape (models, lanes), spare lanes included."""
    return tile.transpose(1, 0, 2).reshape(tile.shape[1], -1)


def scratch(purpose: str, *shape: int) -> Floats:
    """An aligned array that stays valid until this thread asks for the same purpose again.

    Fresh memory costs a page fault per 4 kB, which is more than the arithmetic done in it.
    """
    size = math.prod(shape)
    kept: Floats | None = getattr(_local, purpose, None)
    if kept is None or len(kept) < size:
        raw = np.empty(size + _ALIGNMENT // 8)
        kept = raw[-raw.ctypes.data % _ALIGNMENT // 8 :]
        setattr(_local, purpose, kept)
    return kept[:size].reshape(shape)
