"""Quantiles of any law, by bisection on its distribution function."""

from collections.abc import Callable

import numpy as np

from modavg.arrays import Bools, Floats
from modavg.families.supports import Support

_MOST_DOUBLINGS, _HALVINGS = 200, 48
_LEAST_SHARE = 1e-150  # of the upper limit: a smaller quantile is as good as 0


def invert(
    cdf: Callable[[Floats], Floats], support: Support, chance: Floats, near: Floats, trials: Floats
) -> Floats:
    """The least y with cdf(y) ≥ chance. The search starts from `near`."""
    least, most = support.limits
    unit = trials if support.discrete else np.ones(near.shape)
    first = np.where(near > 0, near, 1.0) * unit
    high = np.minimum(np.ceil(first) if support.discrete else first, most * unit)
    low = -high if least < 0 else np.full(chance.shape, -1.0 * support.discrete)

    def short(count: Floats) -> Bools:
        return np.asarray(cdf(count / unit) < np.minimum(chance, 1 - 1e-13))

    for _ in range(_MOST_DOUBLINGS):
        rise, fall = short(high) & (high < most * unit), least < 0 and ~short(low)
        if not np.any(rise | fall):
            break
        high, low = np.where(rise, np.minimum(2 * high, most * unit), high), low * (1 + fall)
    geometric = least == 0 and not support.discrete
    low = high * _LEAST_SHARE if geometric else low
    for _ in range(_HALVINGS + 6 * support.discrete):
        middle = np.sqrt(low) * np.sqrt(high) if geometric else (low + high) / 2
        if support.discrete and np.array_equal(middle := np.ceil(middle), high):
            break
        below = short(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    if 0 in support.ends:
        high = np.where(short(0 * high), high, 0.0)
    return np.asarray(high / unit)
