"""The mirror data sets of all trial values θ₀, as one path.

A statistic t with tail area q is paired with the t* in the other tail whose area is α − q. The
path's position is u = ln((α − q)/q), so the partner of u is −u, and u = 0 is the global interval's
limit. Only areas from 0.1α to 0.9α are paired: larger ones accept, and smaller ones reject.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from modavg.arrays import Floats
from modavg.numerics import chebyshev
from modavg.numerics.student import quantile

LARGEST_SHARE = 0.9  # of α, for one tail


def largest_area(alpha: float) -> float:
    """The two tails must not overlap, which matters at levels below 0.45."""
    return min(LARGEST_SHARE * alpha, 0.5)


class Reflection(NamedTuple):
    """How the data move when the statistic goes from t > 0 to t* < 0."""

    delta: Floats  # δ = t*√c − t
    log_c: Floats  # c = (m + t²)/(m + t*²) scales the global residual sum of squares
    log_factor: Floats  # the change in ln Λ that all models share: −(n/2) ln c


def reflect(t: Floats, mirrored: Floats, m: float, n: float) -> Reflection:
    """`t` and `mirrored` are |t| and |t*|."""
    gain = (t - mirrored) * (t + mirrored)
    if math.isinf(m):
        return Reflection(-mirrored - t, np.zeros_like(t), -gain / 2)
    log_c = np.copysign(np.log1p(np.abs(gain) / (m + np.minimum(t, mirrored) ** 2)), gain)
    return Reflection(-mirrored * np.exp(log_c / 2) - t, log_c, -n / 2 * log_c)


class MirrorPath:
    """Positions run from −`end` to `end`."""

    def __init__(self, m: float, alpha: float) -> None:
        self.m = m
        self.end = float(special.logit(largest_area(alpha) / alpha))

        def statistic(y: Floats) -> Floats:
            result: Floats = quantile(m, alpha * special.expit(self.end * (1 - 2 * y)))
            return result

        self._series = chebyshev.fit(statistic, 1e-15 * max(statistic(np.ones(1))[0], 1))

    def statistic(self, u: Floats) -> Floats:
        """|t|."""
        return chebyshev.evaluate(self._series, (1 + u / self.end) / 2)

    def reflection(self, u: Floats, n: float) -> Reflection:
        both = self.statistic(np.concatenate([u, -u]))
        return reflect(both[: len(u)], both[len(u) :], self.m, n)


@lru_cache(maxsize=256)
def path(m: float, alpha: float) -> MirrorPath:
    return MirrorPath(m, alpha)
