"""The law of a new observation in a model with random effects or several parts."""

from collections.abc import Mapping

import numpy as np

from modavg.arrays import Floats
from modavg.engines.mixed.focus import focused
from modavg.engines.mixed.pivot import FewGroups, degrees_of_freedom
from modavg.engines.mixed.specification import Specification
from modavg.engines.predictive import FutureRows, PredictiveLaw, link_variance
from modavg.targets import Focus

_STEP = 1e-4


def _spread(specification: Specification, rows: FutureRows, of: Mapping[int, Floats]) -> Floats:
    """Σ z′Gz over the terms whose groups the rows do not name: (..., rows)."""
    named = focused(specification, Focus(rows.focus.group), rows.table).named
    total = np.zeros((1, len(rows.offset)))
    for position, term in enumerate(specification.design.random_terms):
        if term.label not in named:
            z = term.matrix if rows.table is None else term.encode(rows.table)
            total = total + (z @ of[position] * z).sum(axis=-1)
    return total


def predictive_law(few: FewGroups, rows: FutureRows) -> PredictiveLaw:
    """The variances are the restricted fit's, and their degrees of freedom Satterthwaite's."""
    specification, likelihood = few.specification, few.specification.likelihood
    binary, normal = likelihood.family.binary, specification.linear
    rows.require_unused(weights=not normal, trials=not binary)
    trials = rows.precisions() if normal else np.ones(len(rows.offset))
    if binary:
        trials = rows.trials(specification.observed.trials)
    matrix, parameters = specification.widened(rows.matrix), few.parameters[0]
    predictors = [matrix[:, span] @ parameters[span] for span in specification.spans.values()]
    predictors[0] = predictors[0] + rows.offset
    spread = _spread(specification, rows, dict(enumerate(few.restricted.covariances)))[0]
    error = np.zeros(len(trials))
    if specification.design.random_terms:
        held = (few.contents or specification.problem.everything).terms
        errors = {at: own[0] * held[at] for at, own in few.adjustment.covariance_errors().items()}
        error = np.square(_spread(specification, rows, errors)).sum(axis=0)
    own = link_variance(likelihood, predictors, trials)
    if span := specification.spans.get("dispersion"):
        moved = [predictors[0], predictors[1] + _STEP, *predictors[2:]]
        slope = (link_variance(likelihood, moved, trials) - own) / _STEP
        error += slope**2 * np.square(matrix[:, span] @ few.whole.root[0, span]).sum(axis=1)
    df = degrees_of_freedom(np.nan_to_num(spread + own, nan=1), np.nan_to_num(error))
    others = np.reshape(predictors[1:], (len(predictors) - 1, len(trials)))
    return PredictiveLaw(likelihood, others, trials, spread, df)
