"""The directions in which a fit's coefficients can grow for ever, over all of its predictors.

Random effects change none of them: a row that gains as its predictor falls does so in every group.
"""

import numpy as np
from scipy import linalg

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.mixed.fits import BOUNDARY, SEPARATED
from modavg.engines.mixed.problem import MixedProblem
from modavg.engines.mixed.specification import Specification
from modavg.engines.separation import Separation
from modavg.records.estimates import ModelEstimates
from modavg.targets import LinearTargets

# A predictor that is this far towards the end at which its part vanishes, and has as large a
# standard error, has faded: the likelihood is flat from there on.
_FADED = 3.0


def _sides_of_mean(specification: Specification, y: Floats) -> tuple[Bools, Floats]:
    """The rows that say something of the mean's predictor, and their sides."""
    likelihood, trials = specification.likelihood, specification.observed.trials
    sides, zeros = likelihood.family.support.sides(y), likelihood.zeros
    if zeros is None or (0 in likelihood.family.support.ends and not zeros.truncates):
        return np.ones(len(y), dtype=bool), sides
    least = likelihood.family.discrete & (np.round(y * trials) == 1)
    return (y != 0) & ~(least & (sides > 0)), sides - least


def _faded(vanishing: int, matrix: Floats, span: range, fit: ModelEstimates) -> Bools:
    vectors = np.zeros((len(matrix), span.stop))
    vectors[:, span] = matrix[:, span]
    values, variances = fit.of(LinearTargets.of(vectors))
    return np.asarray((vanishing * values[0] > _FADED) & (variances[0] > _FADED**2))


def may_be_unbounded(problem: MixedProblem, status: Ints) -> Bools:
    """The solver marks a fit as on the boundary, and not as separated, where a part fades."""
    other_parts = len(problem.fixed.spans) - len(problem.constant_parts) > 1
    return np.asarray((status == SEPARATED) | (status == BOUNDARY) & other_parts)


def separation_of(
    specification: Specification, fit: ModelEstimates, status: int, y: Floats
) -> Separation | None:
    """For one model's fit to the response `y`."""
    design, likelihood = specification.design, specification.likelihood
    p, blocks = len(design.column_names), []
    for part, span in design.parts.items():
        rows, sides = np.ones(len(y), dtype=bool), np.zeros(len(y))
        vanishing = likelihood.vanishing[likelihood.parts.index(part)]
        if part == "mean" and status == SEPARATED and not likelihood.link.bounded:
            rows, sides = _sides_of_mean(specification, y)
        elif vanishing and status in (BOUNDARY, SEPARATED):
            usual = np.where(y == 0, 1.0, -1.0) * (part == "zero")
            sides = np.where(_faded(vanishing, design.matrix, span, fit), vanishing, usual)
        held = np.array(span, dtype=np.int64)[fit.members[0, span]]
        if sides[rows].any() and len(held):
            z, triangle = np.linalg.qr(design.matrix[np.ix_(rows, held)])
            blocks.append((z, sides[rows], np.linalg.solve(triangle.T, np.eye(p)[held])))
    if not blocks:
        return None
    z, sides, basis = zip(*blocks, strict=True)
    return Separation.find(linalg.block_diag(*z), np.concatenate(sides), np.vstack(basis))
