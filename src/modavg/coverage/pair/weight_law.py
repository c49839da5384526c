"""The distribution of the submodel's weight, which falls as |γ̂| grows."""

import math

import numpy as np
from scipy import special

from modavg.arrays import Floats, Ints
from modavg.coverage.pair import inner, outer
from modavg.coverage.pair.curves import ORDER, TOLERANCE
from modavg.coverage.pair.models import TwoModels
from modavg.numerics.roots import find_root

_FARTHEST = 300  # in asinh γ̂


def _threshold(models: TwoModels, epsilon: float) -> float:
    """The asinh |γ̂| at which the weight falls to ε."""

    def excess(tau: Floats) -> Floats:
        odds: Floats = np.maximum(models.log_odds(np.sinh(tau)), -1e4) - special.logit(epsilon)
        return odds

    def by_problem(_: Ints, tau: Floats) -> Floats:
        return excess(tau)

    if excess(np.zeros(1))[0] <= 0:
        return 0.0
    for whole in range(_FARTHEST):
        a, b = np.array([[whole], [whole + 1.0]])
        if excess(b)[0] <= 0:
            return float(find_root(by_problem, a, excess(a), b, excess(b), np.array([1e-14]), 0)[0])
    return float(_FARTHEST)


def weight_exceeds(models: TwoModels, epsilon: float, gamma: Floats) -> Floats:
    edge = _threshold(models, epsilon)

    def inside(tau: Floats, x: Floats, gamma: Floats, scale: Floats) -> Floats:
        return inner.moment(models, x, gamma, 0, scale * (np.abs(tau) < edge), ORDER)

    size = np.minimum(np.abs(gamma), 1e120)
    near = outer.support(size, models.m)[0] < math.sinh(edge)
    chance = np.zeros(len(gamma))
    chance[near] = outer.integrate(inside, size[near], models.m, np.array([-edge, edge]), TOLERANCE)
    return np.clip(chance, 0, 1)
