"""The law of a new observation in a generalised linear model."""

import math

import numpy as np

from modavg.engines.glm.fits import GlmFits
from modavg.engines.glm.problem import GlmProblem
from modavg.engines.predictive import FutureRows, PredictiveLaw
from modavg.errors import ModavgError
from modavg.families import Family, Likelihood
from modavg.families.supports import is_fractional

_TINY = 1e-9


def predictive_law(
    problem: GlmProblem, fit: GlmFits, factor: float, rows: FutureRows
) -> PredictiveLaw:
    """`fit` gives the dispersion, and `factor` is that of its variances.

    A quasi family has no distribution, so the usual one with its mean and variance stands in.
    """
    family, observed, weights = problem.family, problem.observed, rows.design.weights
    if family.discrete and is_fractional(observed.values * observed.trials).any():
        raise ModavgError(
            "The response is not a whole count, so a quasi family says too little of its spread.",
            'Model counts with an offset, or amounts with family "tweedie" or "gamma".',
        )
    rows.require_unused(weights=not family.scaled, trials=not family.binary)
    ones = np.ones(len(rows.offset))
    trials = rows.trials(observed.trials) if family.binary else ones
    stand_in: Family = family
    dispersion = None
    if family.scaled:
        dispersion = rows.precisions() / (factor * (1 if weights is None else weights.mean()))
    elif problem.rows.joint:
        dispersion = ones / max(fit.kappa, _TINY)
    elif factor > 1:
        stand_in, dispersion = family.stand_in(factor, trials)
    others = np.empty((0, len(ones))) if dispersion is None else np.log(dispersion)[None]
    df = math.inf if dispersion is None else max(problem.n - int(fit.sizes[0]), 1)
    return PredictiveLaw(Likelihood(stand_in, problem.link), others, trials, 0 * ones, df * ones)
