"""What each row adds to a classic family's loss and to its derivatives.

η is the linear predictor, μ the mean, V the variance and w the weight times the trials. A
dispersion θ that is fitted with the coefficients is held as κ = 1/θ, and moved through τ = ln κ.
A fit minimises its *loss*: −ℓ at unit scale, less a constant of the data.
"""

from functools import cache

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.families import Link, Observations, Parameters
from modavg.families.algebra import ONE, ZERO, Expr, derivative, where
from modavg.families.classic import ClassicFamily
from modavg.families.compiled import RESPONSE, TRIALS, WEIGHT, LineLayout, address_of, predictor
from modavg.families.evaluation import evaluate

BLOCK = 512  # rows at a time: their columns stay in the first-level cache
# The lines that are summed over the rows: the loss, Pearson's χ², ∂ℓ/∂τ and −∂²ℓ/∂τ².
LOSS, PEARSON, SLOPE, BEND = range(4)
# Those that are kept by row: ∂ℓ/∂η, the expected and the observed −∂²ℓ/∂η², and −∂²ℓ/∂η∂τ.
SCORE, EXPECTED, OBSERVED, CROSS = range(4, 8)
GROWTH = OBSERVED  # for Firth's method, this line is ∂EXPECTED/∂η
N_LINES = 8
# The kernels: without κ, with it, and for the terms in κ that are free of the mean.
PLAIN, JOINT, FREE = range(3)

# The edge is where a bounded link's domain ends for a count of 0.
_ETA, _THETA, _EDGE = map(predictor, range(3))
_LAYOUT = LineLayout(BLOCK, n_sums=SCORE)


def _row(family: ClassicFamily, link: Link) -> Parameters[Expr]:
    eta = link.within_reach(_ETA)
    return Parameters(
        link.mean(eta), link.complement(eta), ONE, _THETA if family.limit else ONE, ONE
    )


def _gain(family: ClassicFamily, link: Link) -> Expr:
    row = _row(family, link)
    return derivative(row.mean, _ETA) / family.variance(row)


@cache
def is_canonical(family: ClassicFamily, link: Link) -> bool:
    """Whether the observed information is the expected."""
    return derivative(_gain(family, link), _ETA) is ZERO


@cache
def _lines(family: ClassicFamily, link: Link, single_trials: bool) -> tuple[Expr, ...]:
    y, row, gain = RESPONSE, _row(family, link), _gain(family, link)
    residual = y * row.complement - (1 - y) * row.mean if family.binary else y - row.mean
    score, expected = residual * gain, derivative(row.mean, _ETA) * gain
    loss = (family.single_loss if single_trials else family.loss)(y, row)
    loss = WEIGHT * (loss - score * (_ETA - link.within_reach(_ETA)))  # straight on, out of reach
    if link.bounded:
        loss = where(where(y < 1e-300, _EDGE, 0.0) < _ETA, loss, np.inf)
    observed = expected - residual * derivative(gain, _ETA)
    slopes = family.loss_slopes(y, row) if family.limit else (ZERO, ZERO)
    pearson, cross = residual**2 / family.variance(row), _THETA * derivative(score, _THETA)
    return loss, *(WEIGHT * line for line in (pearson, *slopes, score, expected, observed, cross))


def _free_lines(family: ClassicFamily, limit: ClassicFamily) -> tuple[Expr, ...]:
    row = Parameters(ONE, ONE, ONE, _THETA, ONE)
    loss = WEIGHT * (limit.rest(RESPONSE, row) - family.rest(RESPONSE, row))
    slope = _THETA * derivative(loss, _THETA)
    return loss, ZERO, slope, _THETA * derivative(slope, _THETA)


@cache
def kernels(family: ClassicFamily, link: Link, single_trials: bool, firth: bool) -> Ints:
    """The addresses of the family's row kernels, in this process."""
    laws = [family.limit, family] if family.limit else [family]
    wanted = [_lines(law, link, single_trials) for law in laws]
    if firth:
        wanted = [(*own[:GROWTH], derivative(own[EXPECTED], _ETA)) for own in wanted]
    elif is_canonical(family, link):
        wanted = [own[:OBSERVED] for own in wanted]
    if family.limit:
        wanted.append(_free_lines(family, family.limit))
    return np.resize([address_of(lines, 2, _LAYOUT) for lines in wanted], 3)


def by_row(
    family: ClassicFamily,
    link: Link,
    which: tuple[int, ...],
    rows: Observations,
    eta: Floats,
    kappa: float,
) -> Floats:
    """Some of the lines for each row, in NumPy."""
    lines = _lines(family if kappa else family.limit or family, link, False)
    given = {RESPONSE: rows.values, WEIGHT: rows.units, _ETA: eta}
    others = {_THETA: 1 / kappa if kappa else np.inf, _EDGE: 0.0}
    return evaluate([lines[line] for line in which], {**given, **others})


def skewness(
    family: ClassicFamily, link: Link, weight: Floats, eta: Floats, kappa: Floats
) -> Floats:
    """By row, the expected information W, W·μ″/μ′ and ∂W/∂η."""
    expected = _lines(family, link, False)[EXPECTED]
    slope = derivative(_row(family, link).mean, _ETA)
    lines = expected, expected * derivative(slope, _ETA) / slope, derivative(expected, _ETA)
    return evaluate(lines, {WEIGHT: weight, _ETA: eta, _THETA: 1 / np.maximum(kappa, 1e-100)})


@cache
def _rest(family: ClassicFamily) -> Expr:
    return (family.limit or family).rest(RESPONSE, Parameters(ONE, ONE, TRIALS, ONE, ONE))


def constant(family: ClassicFamily, rows: Observations) -> float:
    """The part of −2ℓ that no parameter changes. It is found once for each distinct row."""
    if family.binary and rows.single_trials:
        return 0.0
    y, trials, weight = rows.values, rows.trials, rows.weight
    if family.discrete and not family.binary:
        y, inverse = np.unique(y, return_inverse=True)
        trials, weight = np.ones(len(y)), np.asarray(np.bincount(inverse, weight), dtype=float)
    return -2 * float((weight * evaluate([_rest(family)], {RESPONSE: y, TRIALS: trials})[0]).sum())
