"""The inner integrals, over W = σ̂/σ at a given x = γ̂.

(x, W) has density φ(wx − γ)·w·f_W(w). About its mode w₀ in w, with w = w₀(1 + e), that is its peak
times exp(m(ln(1 + e) − e) − Ae²/2), where A = (m + x²)w₀². Given both, the upper limit falls short
of θ with probability Φ((ργ − wV)/s), where s = √(1 − ρ²). The range of w is cut where this is 1
and where it is 0, so that each piece is smooth on its own scale however small s is.
Arrays of x fill whole lanes.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from modavg.arrays import Floats
from modavg.coverage.pair.models import TwoModels
from modavg.numerics.elementary import exp, log1p
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, load, pointer, sqrt, store, total, where
from modavg.numerics.shapes import require_shapes
from modavg.numerics.student import tail, tail_table

_DEPTH = 25.0  # the density is followed down to exp(−_DEPTH) of its peak
_REACH = 6.8  # Φ(−6.8) = 5e-12
_NEGLIGIBLE = 1e-14
_FAR = 50.0  # past this |V|, ργ − wV loses digits that −ρy − wU keeps
_ROOT_2PI = math.sqrt(2 * math.pi)
# Intervals are closed, so V = 0 acts as a V just above 0.
_JUST_ABOVE = 1e-200


@kernel
def _integrate(
    x: Floats,
    mode: Floats,
    gaps: Floats,
    slopes: Floats,
    peak: Floats,
    settings: tuple[float, float, float],
    gauss: Floats,
    normal: Floats,
) -> None:
    """Multiply `peak` by the integral over e, with Φ((gap − slope·e)/s) and (1 + e)^tilt."""
    m, s, tilt = settings
    nodes, count = pointer(gauss), gauss.shape[1]
    for j in range(0, len(x), WIDTH):
        height = load(pointer(peak), j)
        if total(abs(height)) < _NEGLIGIBLE:
            store(pointer(peak), j, height * 0.0)
            continue
        w, at = load(pointer(mode), j), load(pointer(x), j)
        a = (m + at * at) * w * w
        high = sqrt(2 * _DEPTH / (m + a))
        low = max(-high, -1.0)
        # The exponent is concave, so a Newton step can only overshoot the upper end.
        excess = m * (high - log1p(high)) + 0.5 * a * high * high - _DEPTH
        high -= excess / (high * (m / (1.0 + high) + a))
        gap, slope = load(pointer(gaps), j), load(pointer(slopes), j)
        slope = where(slope == 0.0, _JUST_ABOVE, slope)
        gap = where(gap == 0.0, -_JUST_ABOVE, gap)
        sure = min(max((gap - _REACH * s) / slope, low), high)
        never = min(max((gap + _REACH * s) / slope, low), high)
        result = 0.0
        for piece in range(2):
            span = (never if piece else where(slope > 0.0, low, high)) - sure
            if total(abs(span)) == 0.0:
                continue
            part = 0.0
            for k in range(count):
                e = max(sure + span * nodes[k], -1.0 + 1e-15)
                value = exp(m * (log1p(e) - e) - 0.5 * a * e * e) * (1.0 + tilt * e)
                if piece:
                    distance = gap - slope * e
                    area = tail(pointer(normal), 0, distance, s + 0.0 * e)
                    value *= where(distance > 0.0, 1.0 - area, area)
                part += nodes[count + k] * value
            result += part * abs(span)
        store(pointer(peak), j, height * result)


@cache
def _gauss(count: int) -> Floats:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return np.stack([(nodes + 1) / 2, weights / 2])


def _stirling_error(z: float) -> float:
    """ln Γ(z) less Stirling's formula."""
    if z > 50:
        return (1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z
    return math.lgamma(z) - (z - 0.5) * math.log(z) + z - math.log(_ROOT_2PI)


def mean_w(m: float) -> float:
    """E(W)."""
    if math.isinf(m):
        return 1.0
    errors = _stirling_error((m + 1) / 2) - _stirling_error(m / 2)
    return math.exp(m / 2 * math.log1p(1 / m) - 0.5 + errors)


class _Ridge(NamedTuple):
    """At each x: the mode w₀, y = w₀x − γ there, and the density in x and e."""

    mode: Floats
    y: Floats
    peak: Floats


def _ridge(m: float, x: Floats, gamma: Floats) -> _Ridge:
    root_a = np.sqrt(m + x * x)
    b = gamma * (x / root_a)
    root = np.sqrt(b * b + 4 * m) + np.abs(b)
    w = np.where(b > 0, root / 2, 2 * m / root) / root_a
    shrink = (1 - w) * (1 + w)
    # At the mode, xy = m(1/w − w), which keeps its digits where wx and γ are large.
    y = np.divide(m * shrink, w * x, out=w * x - gamma, where=(x * x > m) & (b > 0))
    log_peak = m * (np.log(w) + shrink / 2) - y * y / 2
    constant = math.sqrt(m / 2) / math.pi * math.exp(-_stirling_error(m / 2))
    return _Ridge(w, y, constant * w * np.exp(np.maximum(log_peak, -300)))


def _normal_density(y: Floats) -> Floats:
    return np.exp(-np.minimum(y * y, 600) / 2) / _ROOT_2PI


def _integrated(
    x: Floats,
    mode: Floats,
    line: tuple[Floats, Floats],
    peak: Floats,
    settings: tuple[float, float, float],
    order: int,
) -> Floats:
    """`line` is the gaps and the slopes of `_integrate`."""
    whole_lanes = (len(x) - len(x) % WIDTH,)
    require_shapes(*((each, whole_lanes) for each in (x, mode, *line, peak)))
    normal = tail_table(np.array([math.inf]), 1e-13)
    _integrate(x, mode, *line, peak, settings, _gauss(order), normal)
    return peak


def shortfall(
    models: TwoModels,
    x: Floats,
    gamma: Floats,
    limits: tuple[Floats, Floats],
    scale: Floats,
    order: int,
) -> Floats:
    """`scale` times the density of x with the upper limit below θ. `limits` are U and V."""
    (upper, v), rho, s = limits, models.rho, models.s
    if math.isinf(models.m):
        gap = rho * gamma - v
        density: Floats = (
            scale * _normal_density(x - gamma) * (special.ndtr(gap / s) if s else gap > 0)
        )
        return density
    w, y, peak = _ridge(models.m, x, gamma)
    plain = np.abs(v) < np.maximum(np.abs(upper), _FAR)
    gap = np.where(plain, rho * gamma - w * v, -rho * y - w * upper)
    return _integrated(x, w, (gap, w * v), peak * scale, (models.m, s, 0.0), order)


def moment(
    models: TwoModels, x: Floats, gamma: Floats, power: int, scale: Floats, order: int
) -> Floats:
    """`scale` times the density of x, times E(W^power | x) for a power of 0 or 1."""
    if math.isinf(models.m):
        return scale * _normal_density(x - gamma)
    w, _, peak = _ridge(models.m, x, gamma)
    always = np.full_like(x, 1e100), np.ones_like(x)
    settings = models.m, 0.0, float(power)
    return _integrated(x, w, always, peak * (scale * w**power), settings, order)
