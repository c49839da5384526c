"""The inner integrals, over W = σ̂/σ at a given x = γ̂.

(x, W) has density φ(wx − γ)·w·f_W(w). About its mode w₀ in w, with w = w₀(1 + e), that is its peak
times exp(m(ln(1 + e) − e) − Ae²/2), where A = (m + x²)w₀². Given both, the upper limit falls short
of θ with probability Φ((ργ − wV)/s), where s = √(1 − ρ²). The range of w is cut where this is 1
and where it is 0, so that each piece is smooth on its own scale however small s is.
"""

import math
from functools import cache

import numpy as np
from scipy import special

from modavg.arrays import Floats
from modavg.coverage.pair.models import TwoModels
from modavg.intervals.student import tail, tail_table
from modavg.numerics.elementary import exp, log1p
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, load, pointer, sqrt, store, total, where

_DEPTH = 25.0  # the density is followed down to exp(−_DEPTH) of its peak
_REACH = 6.8  # Φ(−6.8) = 5e-12
_NEGLIGIBLE = 1e-14
_ROOT_2PI = math.sqrt(2 * math.pi)
# Intervals are closed, so V = 0 acts as a V just above 0.
_JUST_ABOVE = 1e-200


@kernel
def _integrate(
    x: Floats,
    gamma: Floats,
    v: Floats,
    mode: Floats,
    peak: Floats,
    settings: tuple[float, float, float, float],
    gauss: Floats,
    normal: Floats,
) -> None:
    """Multiply `peak` by the integral over e. A `tilt` of 1 adds the factor 1 + e."""
    m, rho, s, tilt = settings
    nodes, count = pointer(gauss), gauss.shape[1]
    for j in range(0, len(x), WIDTH):
        height = load(pointer(peak), j)
        if total(height) < _NEGLIGIBLE:
            store(pointer(peak), j, height * 0.0)
            continue
        w, at = load(pointer(mode), j), load(pointer(x), j)
        a = (m + at * at) * w * w
        high = sqrt(2 * _DEPTH / (m + a))
        low = max(-high, -1.0)
        # The exponent is concave, so a Newton step can only overshoot the upper end.
        excess = m * (high - log1p(high)) + 0.5 * a * high * high - _DEPTH
        high -= excess / (high * (m / (1.0 + high) + a))
        slope = load(pointer(v), j) * w
        slope = where(slope == 0.0, _JUST_ABOVE, slope)
        gap = rho * load(pointer(gamma), j) - slope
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


def _over_w(
    models: TwoModels, x: Floats, gamma: Floats, v: Floats, scale: Floats, tilt: int, order: int
) -> Floats:
    m, b = models.m, gamma * x
    a = m + x * x
    root = np.sqrt(b * b + 4 * m * a) + np.abs(b)
    mode = np.where(b > 0, root / (2 * a), 2 * m / root)
    log_peak = m * (np.log(mode) - (mode - 1) * (mode + 1) / 2) - (mode * x - gamma) ** 2 / 2
    constant = math.sqrt(m / 2) / math.pi * math.exp(-_stirling_error(m / 2))
    peak = np.exp(np.maximum(log_peak, -300)) * (constant * scale) * mode ** (1 + tilt)
    settings = m, models.rho, models.s, float(tilt)
    normal = tail_table(np.array([math.inf]), 1e-13)
    _integrate(x, gamma, v, mode, peak, settings, _gauss(order), normal)
    return peak


def _normal_density(y: Floats) -> Floats:
    return np.exp(-np.minimum(y * y, 600) / 2) / _ROOT_2PI


def shortfall(
    models: TwoModels, x: Floats, gamma: Floats, v: Floats, scale: Floats, order: int
) -> Floats:
    """`scale` times the density of x with the upper limit below θ. Arrays fill whole lanes."""
    if math.isfinite(models.m):
        return _over_w(models, x, gamma, v, scale, 0, order)
    gap = models.rho * gamma - v
    chance = special.ndtr(gap / models.s) if models.s else gap > 0
    result: Floats = scale * _normal_density(x - gamma) * chance
    return result


def moment(
    models: TwoModels, x: Floats, gamma: Floats, power: int, scale: Floats, order: int
) -> Floats:
    """`scale` times the density of x, times E(W^power | x) for a power of 0 or 1."""
    if math.isfinite(models.m):
        return _over_w(models, x, gamma, np.full_like(x, -1e100), scale, power, order)
    return scale * _normal_density(x - gamma)
