"""The global model of a set: its data, likelihood and random effects, and what a fit implies."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats
from modavg.design import Design
from modavg.engines.mixed.fits import MixedFits
from modavg.engines.mixed.grouping import EffectLayout
from modavg.engines.mixed.problem import MixedProblem
from modavg.engines.mixed.working import WorkingModel
from modavg.families import Likelihood, Observations


class PartColumns(NamedTuple):
    """One linear predictor: its matrix is basis @ triangle, and its parameters are in `span`."""

    span: slice
    basis: Floats
    triangle: Floats


def parameters_of(fits: MixedFits) -> Floats:
    """The design's coefficients, and then the predictors of the parts that have no columns."""
    return np.hstack([fits.coefficients, fits.constants])


@dataclass(frozen=True, eq=False)
class Specification:
    design: Design
    likelihood: Likelihood
    observed: Observations
    problem: MixedProblem

    @property
    def n(self) -> int:
        return len(self.observed.values)

    @property
    def linear(self) -> bool:
        """Whether the response is normal, and linear in the coefficients and random effects."""
        return self.likelihood.family.least_squares

    @property
    def free_scale(self) -> bool:
        """Whether the rows' dispersion is estimated."""
        return "dispersion" in self.likelihood.parts

    @cached_property
    def layout(self) -> EffectLayout:
        return EffectLayout.of(self.design.random_terms, self.n)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """By part, in the likelihood's order, where its parameters are."""
        p = len(self.design.column_names)
        places = {
            name: range(p + i, p + i + 1) for i, name in enumerate(self.problem.constant_parts)
        }
        places.update(self.design.parts)
        return {
            name: slice(places[name].start, places[name].stop) for name in self.likelihood.parts
        }

    def widened(self, matrix: Floats) -> Floats:
        """Rows of the design, with a 1 for each part that is a constant."""
        return np.hstack([matrix, np.ones((len(matrix), len(self.problem.constant_parts)))])

    def parts_of(self, columns: Bools) -> dict[str, PartColumns]:
        """The linear predictors of the model that holds these columns of the design."""
        matrix = self.widened(self.design.matrix)
        held = np.r_[columns, np.ones(len(self.problem.constant_parts), dtype=bool)]
        return {
            name: PartColumns(span, *np.linalg.qr(matrix[:, span][:, held[span]]))
            for name, span in self.spans.items()
        }

    @cached_property
    def parts(self) -> dict[str, PartColumns]:
        return self.parts_of(np.ones(len(self.design.column_names), dtype=bool))

    def fixed_predictors(self, parameters: Floats) -> Floats:
        """(fits, parts, n), with the random effects at 0."""
        matrix, offset = self.widened(self.design.matrix), self.design.offset
        each = [parameters[:, span] @ matrix[:, span].T for span in self.spans.values()]
        each[0] = each[0] + (0 if offset is None else offset)
        return np.stack(each, axis=1)

    def derivatives(
        self, wanted: tuple[tuple[int, ...], ...], predictors: Floats, responses: Floats | None
    ) -> Floats:
        """Derivatives of each row's log density: (wanted, fits, n)."""
        observed, count = self.observed, len(predictors)
        values = np.broadcast_to(
            observed.values if responses is None else responses, (count, self.n)
        )
        trials, weight = (np.tile(a, count) for a in (observed.trials, observed.weight))
        stacked = replace(observed, values=values.ravel(), trials=trials, weight=weight)
        flat = [part.ravel() for part in predictors.swapaxes(0, 1)]
        return self.likelihood.terms(wanted, stacked, flat).reshape(len(wanted), count, self.n)

    def weights(self, predictors: Floats, responses: Floats | None = None) -> Floats:
        """Each row's information about the mean's predictor: (fits, n).

        This is slope²/variance, which is exact in an exponential family, and is scaled to the
        observed total for the others. Behind a hurdle a zero says nothing.
        """
        parts = list(predictors.swapaxes(0, 1))
        variance = np.maximum(self.likelihood.variance(parts, self.observed.trials), 1e-300)
        if self.linear:
            return np.asarray(1 / variance)
        slope = self.likelihood.mean(parts, self.observed.trials)[1][0]
        observed = -self.derivatives(((0, 0),), predictors, responses)[0]
        shape = np.where(observed == 0, 0, self.observed.weight * slope**2 / variance)
        total = np.maximum(shape.sum(axis=1, keepdims=True), 1e-300)
        ratio = observed.sum(axis=1, keepdims=True) / total
        return np.asarray(shape * np.where(ratio > 0, ratio, 1))

    def working(self, fits: MixedFits, weights: Floats) -> WorkingModel:
        return WorkingModel(self.layout, weights, fits.covariances)
