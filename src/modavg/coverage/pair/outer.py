"""The outer integral, over τ = asinh γ̂, on panels that adapt to each γ."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from modavg.arrays import Floats, Ints
from modavg.coverage.pair.panels import coefficients, inaccurate, rule, split
from modavg.numerics.lanes import WIDTH

# (τ, x, γ, dx/dτ) → the integrand in τ.
Integrand: TypeAlias = Callable[[Floats, Floats, Floats, Floats], Floats]

_NODES = 2 * WIDTH
_OMITTED = 1e-12  # the probability in each tail that is left out
_CUTS = np.array([-3.5, 0.0, 3.5, 9.0, 18.0])  # in standard deviations of γ̂
_NUDGE = 1e-9  # an end node is moved this share inwards, off the jump that may lie on the edge
_BATCH = 256  # panels at a time, which keeps the arrays in the cache
_GAMMAS = 512
_MOST_ROUNDS, _MOST_PANELS = 30, 400_000


def stabilised(x: Floats, m: float) -> Floats:
    """The scale on which γ̂ has a variance near 1 at every γ."""
    return x if math.isinf(m) else math.sqrt(2 * m) * np.arcsinh(x / math.sqrt(2 * m))


def unstabilised(xi: Floats, m: float) -> Floats:
    return xi if math.isinf(m) else math.sqrt(2 * m) * np.sinh(xi / math.sqrt(2 * m))


def support(gamma: Floats, m: float) -> tuple[Floats, Floats]:
    """The range of γ̂ = (γ + Z)/W."""
    w = np.ones(2)
    if math.isfinite(m):
        w = np.sqrt(special.chdtri(m, np.array([_OMITTED, 1 - _OMITTED])) / m)
    z = -special.ndtri(_OMITTED)
    return np.outer(gamma - z, 1 / w).min(axis=1), np.outer(gamma + z, 1 / w).max(axis=1)


def _first_panels(gamma: Floats, m: float, breaks: Floats) -> tuple[Ints, Floats, Floats]:
    low, high = (np.arcsinh(end)[:, None] for end in support(gamma, m))
    cuts = stabilised(gamma, m)[:, None] + np.copysign(1, gamma)[:, None] * _CUTS
    shared = np.broadcast_to(breaks, (len(gamma), len(breaks)))
    edges = np.hstack([low, np.arcsinh(unstabilised(cuts, m)), shared, high])
    edges = np.sort(np.clip(edges, low, high), axis=1)
    owner, place = np.nonzero(np.diff(edges, axis=1) > 0)
    return owner, edges[owner, place], edges[owner, place + 1]


def _apply_rule(f: Integrand, gamma: Floats, a: Floats, b: Floats) -> Floats:
    """Each panel's integral, and its error as judged by the last Chebyshev coefficients."""
    nodes, _, weights = rule(_NODES)
    tau = (a[:, None] + (b - a)[:, None] * np.clip(nodes, _NUDGE, 1 - _NUDGE)).ravel()
    x = np.sinh(tau)
    values = f(tau, x, np.repeat(gamma, _NODES), np.sqrt(1 + x * x)).reshape(-1, _NODES)
    error = np.abs(coefficients(values, slice(-3, None))).max(axis=1)
    result: Floats = np.stack([np.einsum("ij,j->i", values, weights), error]) * (b - a)
    return result


def _adapt(f: Integrand, gamma: Floats, m: float, breaks: Floats, tolerance: float) -> Floats:
    owner, a, b = _first_panels(gamma, m, breaks)
    sums = np.zeros(len(gamma))
    for depth in range(_MOST_ROUNDS):
        batches = (slice(first, first + _BATCH) for first in range(0, len(a), _BATCH))
        value, error = np.hstack([_apply_rule(f, gamma[owner[i]], a[i], b[i]) for i in batches])
        size = np.abs(sums + np.bincount(owner, value, len(gamma)))
        good = error <= tolerance * np.maximum(size, 1)[owner]
        sums += np.bincount(owner[good], value[good], len(gamma))
        if good.all():
            return sums
        parent, a, b = split(a[~good], b[~good], np.full((~good).sum(), 2 if depth < 2 else 4))
        owner = owner[~good][parent]
        if len(a) > _MOST_PANELS:
            break
    raise inaccurate("the integral over γ̂ does not converge")


def integrate(f: Integrand, gamma: Floats, m: float, breaks: Floats, tolerance: float) -> Floats:
    """For each γ, the integral of f, to `tolerance` on each panel (relative, above 1)."""
    sums = np.empty(len(gamma))
    for first in range(0, len(gamma), _GAMMAS):
        some = slice(first, first + _GAMMAS)
        sums[some] = _adapt(f, gamma[some], m, breaks, tolerance)
    return sums
