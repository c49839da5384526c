"""Between Student's t and the normal z with the same tail area, for a different ν in each problem.

With w² = ν·ln(1 + t²/ν), the ratio of w to z is near 1, and smooth in 1/ν and in either of them.
A Chebyshev series in two variables gives it to nine digits, many times faster than SciPy's
quantiles, for every ν ≥ 1 and tail areas down to 1e-16.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy import special

from modavg.arrays import Floats
from modavg.numerics.chebyshev import clenshaw
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, load, pointer, store
from modavg.numerics.student import quantile
from modavg.numerics.tiles import n_chunks

_TERMS = 24, 28  # in 1/ν and in the score
_FARTHEST = 8.3
# Each variable is y/(1 + bend·(1 − y)) for y from 0 to 1, which gives more room to small values.
_BEND = 3.0


@cache
def _series(to_t: bool) -> Floats:
    """Of w/z in z, or of z/w in w."""
    nodes = [chebpts1(count) for count in _TERMS]
    share, score = ((1 + x) / (2 + _BEND * (1 - x)) for x in nodes)
    df, score = 1 / share[:, None], _FARTHEST * score
    if to_t:
        other = np.sqrt(df * np.log1p(quantile(df, special.ndtr(-score)) ** 2 / df))
    else:
        other = -special.ndtri(special.stdtr(df, -np.sqrt(df * np.expm1(score**2 / df))))
    left, right = (np.linalg.inv(chebvander(x, len(x) - 1)) for x in nodes)
    return np.ascontiguousarray(left @ (other / score) @ right.T)


@kernel
def _evaluate(series: Floats, arguments: Floats) -> None:
    """`arguments` has 1/ν and the scores, which are replaced."""
    (rows, width), lanes, data = series.shape, arguments.shape[1], pointer(arguments)
    for i in range(0, lanes, WIDTH):
        share, score = min(load(data, i), 1.0), load(data, lanes + i)
        far = min(abs(score) * (1 / _FARTHEST), 1.0)
        x = 2.0 * (1 + _BEND) * share / (1.0 + _BEND * share) - 1.0
        y = (1 + _BEND) * far / (1.0 + _BEND * far)
        newer = older = 0.0
        for row in range(rows - 1, -1, -1):
            term = clenshaw(pointer(series), row * width, (row + 1) * width, y)
            newer, older = 2.0 * x * newer + (term - older), newer
        store(data, lanes + i, score * (newer - x * older))


def _converted(to_t: bool, df: Any, scores: Any) -> Floats:
    both = np.broadcast(df, scores)
    arguments = np.zeros((2, n_chunks(both.size) * WIDTH))
    share, result = (line[: both.size].reshape(both.shape) for line in arguments)
    share[...], result[...] = 1 / df, scores
    _evaluate(_series(to_t), arguments)
    return result


def t_of(df: Any, z: Any) -> Floats:
    w = _converted(True, df, z)
    square = w * w / df + 1e-300
    result: Floats = w * np.sqrt(np.expm1(square) / square)
    return result


def z_of(df: float, t: Any) -> Floats:
    square = t * t / df + 1e-300
    return _converted(False, df, t * np.sqrt(np.log1p(square) / square))
