"""What each row adds to a likelihood and to its derivatives, for every family and link.

η is the linear predictor, μ the mean, V(μ) the variance function, w the prior weight, and
κ = 1/θ the negative binomial's extra dispersion, which is estimated through τ = ln κ.
A fit minimises its *loss*: −ℓ at unit dispersion, less a constant of the data.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from modavg.arrays import Floats
from modavg.numerics.elementary import exp, log, log1p, polynomial
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Lanes, load, pointer, store, total, where

BERNOULLI, BINOMIAL, POISSON, NEGATIVE_BINOMIAL, GAMMA = range(5)
# From SQRT on, a link needs η > 0.
LOGIT, PROBIT, CLOGLOG, LOG, SQRT, IDENTITY, INVERSE = range(7)
# The lines of `row_terms`: η, ∂ℓ/∂η, −∂²ℓ/∂η², −∂²ℓ/∂η∂τ and the loss.
ETA, SCORE, WEIGHT, CROSS, LOSS = range(5)
N_LINES = 5

_FARTHEST = 300.0  # |η| or |ln μ| beyond which squares would leave the range of doubles
_BINNED = 64  # counts below this are tallied
_PER_ROOT_2PI = 1 / math.sqrt(2 * math.pi)
_EXPM1_SERIES = tuple(1 / math.factorial(k) for k in range(8, 0, -1))


def _scaled_tail(t: Floats) -> Floats:
    """(x + 4)·Φ(−x)·exp(x²/2), which is smooth in t = (x − 4)/(x + 4)."""
    x = 4 * (1 + t) / (1 - t)
    return np.asarray((x + 4) * special.erfcx(x / math.sqrt(2)) / 2)


_NODES = chebyshev.chebpts1(23)
_TAIL_SERIES = tuple(chebyshev.cheb2poly(chebyshev.chebfit(_NODES, _scaled_tail(_NODES), 22))[::-1])


@inline
def _inverse_link(link: int, eta: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """η held where nothing overflows, and there μ, 1 − μ, μ′ and μ″."""
    if link == LOGIT:
        eta = min(max(eta, -_FARTHEST), _FARTHEST)
        odds = exp(eta)
        rest = 1.0 / (1.0 + odds)
        mu = odds * rest
        return eta, mu, rest, mu * rest, mu * rest * (rest - mu)
    if link == PROBIT:
        eta = min(max(eta, -24.0), 24.0)
        bell, per = exp(-0.5 * eta * eta), 1.0 / (abs(eta) + 4.0)
        tail = bell * per * polynomial((abs(eta) - 4.0) * per, _TAIL_SERIES)
        mu, rest = where(eta < 0.0, tail, 1.0 - tail), where(eta < 0.0, 1.0 - tail, tail)
        return eta, mu, rest, bell * _PER_ROOT_2PI, -eta * bell * _PER_ROOT_2PI
    if link == CLOGLOG:
        eta = min(max(eta, -_FARTHEST), 5.7)
        hazard = exp(eta)
        rest = exp(-hazard)
        mu = where(hazard < 0.05, hazard * polynomial(-hazard, _EXPM1_SERIES), 1.0 - rest)
        return eta, mu, rest, hazard * rest, hazard * rest * (1.0 - hazard)
    zero = 0.0 * eta
    if link == LOG:
        eta = min(max(eta, -_FARTHEST), _FARTHEST)
        mu = exp(eta)
        return eta, mu, zero, mu, mu
    if link == SQRT:
        return eta, eta * eta, zero, 2.0 * eta, zero + 2.0
    if link == IDENTITY:
        return eta, eta, zero, zero + 1.0, zero
    mu = 1.0 / eta
    return eta, mu, zero, -mu * mu, 2.0 * mu * mu * mu


@kernel
def apply_inverse_link(link: int, eta: Floats, means: Floats, slopes: Floats) -> None:
    for i in range(0, len(eta), WIDTH):
        _, mu, _, slope, _ = _inverse_link(link, load(pointer(eta), i))
        store(pointer(means), i, mu)
        store(pointer(slopes), i, slope)


@inline
def _family_terms(
    family: int, kappa: float, y: Lanes, mu: Lanes, rest: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """y − μ, V, V′ and the loss; for the negative binomial, without −θ·ln((y + θ)/(μ + θ))."""
    if family <= BINOMIAL:
        if family == BERNOULLI:
            loss = -log(where(y > 0.5, mu, rest))
        else:
            loss = -(y * log(mu) + (1.0 - y) * log(rest))
        return y * rest - (1.0 - y) * mu, mu * rest, rest - mu, loss
    if kappa > 0:
        # y·ln[y(μ + θ)/(μ(y + θ))], in a form that does not cancel for large counts.
        first = y * log1p(max((y - mu) / (mu + kappa * y * mu), 2e-16 - 1.0))
        return y - mu, mu + kappa * mu * mu, 1.0 + 2.0 * kappa * mu, first
    ratio = y / mu
    log_ratio = log(max(ratio, 1e-300))
    if family == GAMMA:
        return y - mu, mu * mu, 2.0 * mu, ratio - 1.0 - log_ratio
    return y - mu, mu, 0.0 * mu + 1.0, y * log_ratio - (y - mu)


@kernel
def row_terms(
    family: int,
    link: int,
    kappa: float,
    expected: bool,
    edge: float,
    response: Floats,
    weight: Floats,
    lines: Floats,
) -> tuple[float, float, float, float]:
    """Fill `lines` from their η. Returns the loss, Pearson's χ², ∂ℓ/∂τ and −∂²ℓ/∂τ².

    The weights are the expected information, or else the observed. The loss is not finite if some
    η is outside the link's domain, which ends at `edge` for a count of 0.
    """
    out, stride, theta = pointer(lines), lines.shape[1], 1 / kappa
    losses = pearson = first = second = 0.0
    for i in range(0, len(response), WIDTH):
        y, w, eta = load(pointer(response), i), load(pointer(weight), i), load(out, i)
        held, mu, rest, slope, bend = _inverse_link(link, eta)
        residual, variance, growth, loss = _family_terms(family, kappa, y, mu, rest)
        per_variance = 1.0 / variance
        gain, pull = slope * per_variance, w * residual
        information = w * slope * gain
        if not expected:
            information -= pull * (bend * per_variance - gain * gain * growth)
        if kappa > 0:
            per_sum = 1.0 / (mu + theta)
            x = residual * per_sum
            log_x = where(x > -0.5, log1p(x), log((y + theta) * per_sum))
            loss -= theta * log_x
            first += w * theta * (x - log_x)
            second -= w * theta * theta * x * x / (y + theta)
            store(out, CROSS * stride + i, pull * gain * mu * per_sum)
        loss = w * loss - pull * gain * (eta - held)  # straight on, past where η is held
        if link >= SQRT:
            loss = where(eta > where(y == 0.0, edge, 0.0), loss, np.inf)
        store(out, SCORE * stride + i, pull * gain)
        store(out, WEIGHT * stride + i, information)
        store(out, LOSS * stride + i, loss)
        losses += loss
        pearson += pull * residual * per_variance
    return total(losses), total(pearson), total(first), total(second + first)


@inline
def tally(response: Floats, weight: Floats, counts: Floats) -> int:
    """Write (count, total weight) pairs for `count_terms`, and return how many."""
    for j in range(_BINNED):
        counts[j, 0], counts[j, 1] = j, 0.0
    size = _BINNED
    for i in range(len(response)):
        if response[i] < _BINNED:
            counts[int(response[i]), 1] += weight[i]
        else:
            counts[size, 0], counts[size, 1] = response[i], weight[i]
            size += 1
    return size


def tally_room(n: int) -> int:
    return n + _BINNED


@inline
def _stirling(x: float) -> tuple[float, float, float]:
    """δ(x) = ln Γ(x) − (x − ½) ln x + x − ½ ln 2π, and its first two derivatives."""
    z, value, first, second = x, 0.0, 0.0, 0.0
    if x < 16:
        product = 1.0
        while z < 16:
            per = 1 / z
            product, first, second, z = product * z, first - per, second + per * per, z + 1
        log_z, log_x = math.log(z), math.log(x)
        value = (z - 0.5) * log_z - (x - 0.5) * log_x - (z - x) - math.log(product)
        first += log_z - log_x - 0.5 / z + 0.5 / x
        second += 1 / z - 1 / x + 0.5 / (z * z) - 0.5 / (x * x)
    r = 1 / z
    s = r * r
    value += r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
    first -= s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    second += r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30)))
    return value, first, second


@inline
def count_terms(counts: Floats, kappa: float) -> tuple[float, float, float]:
    """The loss, ∂ℓ/∂τ and −∂²ℓ/∂τ² of the negative binomial's terms that do not involve μ.

    Beside the Poisson's, they come to δ(y + θ) − δ(θ) − ½ ln(1 + y/θ), which is stable as θ → ∞.
    """
    theta, value, first, second = 1 / kappa, 0.0, 0.0, 0.0
    base = _stirling(theta)
    for j in range(1, len(counts)):
        y, w = counts[j, 0], counts[j, 1]
        if w > 0:
            own, share = _stirling(y + theta), y / (y + theta)
            value += w * (own[0] - base[0] - 0.5 * math.log1p(y * kappa))
            first += w * (theta * (own[1] - base[1]) + 0.5 * share)
            second += w * (theta * theta * (own[2] - base[2]) - 0.5 * share * (2 - share))
    return -value, -first, -(second + first)
