"""Sums of products, exp and log on lanes. Numba's own exp and log are scalar calls.

Those here are right to within a few units in the last place.
"""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from modavg.numerics.jit import OPTIONS, inline
from modavg.numerics.lanes import LANES, Lanes, Pointer, exponent, power_of_two, rint, where

# Below this, exp gives 0, so that no product of weights becomes a slow subnormal number.
UNDERFLOW = -600.0

_LN2, _SQRT2 = math.log(2), math.sqrt(2)
_LN2_HIGH = float(np.float32(_LN2))  # short, so that its product with an exponent is exact
_LN2_LOW = -1.904654299957768e-09
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))


@inline
def dot(a: Pointer, b: Pointer, count: int) -> Lanes:
    """Of floats or of lanes."""
    value = 0.0
    for j in range(count):
        value += a[j] * b[j]
    return value


@inline
def polynomial(x: Lanes, series: tuple[float, ...]) -> Lanes:
    """Highest power first. Alternate terms make two chains, which run side by side."""
    square, newer, older = x * x, series[1], series[0]
    for k in range(2, len(series)):
        newer, older = older * square + series[k], newer
    return older * x + newer


@inline
def exp(x: Lanes) -> Lanes:
    """e^x for x up to 709: 2^k e^r with |r| ≤ ln(2)/2."""
    k = rint(x * (1 / _LN2))
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    return where(x > UNDERFLOW, polynomial(r, _EXP_SERIES) * power_of_two(k), 0.0)


@inline
def _log_of_scaled(k: Lanes, z: Lanes) -> Lanes:
    """ln(2^k (1 + z)) for 1 + z between √½ and √2, through 2 atanh(z/(2 + z))."""
    f = z / (2.0 + z)
    return k * _LN2 + f * polynomial(f * f, _ATANH_SERIES)


@inline
def log(x: Lanes) -> Lanes:
    """ln x, for finite positive x."""
    k = exponent(x * _SQRT2)
    return _log_of_scaled(k, x * power_of_two(-k) - 1.0)


def log1p(x: Any) -> Any:
    """ln(1 + x) for finite x > −1, on arrays and on lanes."""
    return np.log1p(x)


def _log1p_on_lanes(x: Any) -> Any:
    def on_lanes(x: Any) -> Any:
        k = exponent(x * _SQRT2 + _SQRT2)
        scale = power_of_two(-k)
        return _log_of_scaled(k, x * scale + (scale - 1.0))

    return on_lanes if x == LANES else None


overload(log1p, jit_options={"forceinline": True, **OPTIONS})(_log1p_on_lanes)
