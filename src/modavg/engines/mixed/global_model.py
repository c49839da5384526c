"""The global model's fit, with what the intervals that hold their level take from it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting
from modavg.engines import setup
from modavg.engines.mixed.candidates import estimates_of
from modavg.engines.mixed.fits import MixedFits
from modavg.engines.mixed.group_errors import Expansion, FittedEffects
from modavg.engines.mixed.groups import GroupTangent
from modavg.engines.mixed.pivot import FewGroups
from modavg.engines.mixed.scores import working_fits
from modavg.engines.mixed.specification import Specification
from modavg.records.estimates import Coordinates, ModelEstimates
from modavg.records.pivot import GlobalFit, WorkingFit
from modavg.records.quadratic.form import QuadraticForm
from modavg.records.quadratic.tree import Tree
from modavg.records.records import Records
from modavg.space import Space
from modavg.targets import Targets


@dataclass(frozen=True, eq=False)
class GlobalModel:
    specification: Specification
    fit: MixedFits
    space: Space
    layout: tuple[Tree, Ints]
    weighting: Weighting  # whose kinds are numbers of coefficients

    def __getstate__(self) -> dict[str, object]:
        """Sparse factors cannot be pickled, and are soon made again."""
        factored = "few_groups", "effects"
        return {name: value for name, value in self.__dict__.items() if name not in factored}

    @cached_property
    def estimates(self) -> ModelEstimates:
        return estimates_of(self.fit, np.ones(self.fit.coefficients.shape, dtype=bool))

    @cached_property
    def form(self) -> QuadraticForm:
        (tree, order), names = self.layout, self.specification.design.column_names
        estimate, root = self.fit.coefficients[0], self.fit.root[0, : len(names)].T
        factor = setup.factor_of_fit(estimate, root, Coordinates.plain(len(names)), order, names)
        return setup.wald_form(factor, self.space, tree, self.weighting)

    @cached_property
    def few_groups(self) -> FewGroups:
        return FewGroups(self.specification, self.fit)

    @cached_property
    def effects(self) -> FittedEffects:
        return FittedEffects(self.specification, self.fit)

    def touching(self, near: Expansion) -> GroupTangent:
        coefficients = self.fit.coefficients[0]
        vectors = near.jacobian[0, :, : len(coefficients)]
        return GroupTangent(vectors, near.values[0] - vectors @ coefficients)

    def with_group_fit(self, records: Records, targets: Targets) -> Records:
        """The candidates' records of `GroupMeans`, with the global model's."""
        near = self.effects.expand(targets)
        fixed = np.square(near.jacobian @ self.fit.root).sum(axis=2)
        variance = fixed + self.effects.further_variance(near)
        fit = GlobalFit(near.values[0], np.sqrt(variance[0]), math.inf)
        return replace(records, global_fit=fit, wald=self.form.records(self.touching(near)))

    @cached_property
    def working_fits(self) -> tuple[WorkingFit, ...]:
        fit = self.few_groups.restricted if self.specification.linear else self.fit
        return working_fits(self.specification, fit, self.specification.parts)

    @cached_property
    def predictors(self) -> Floats:
        """(parts, n), at the modes of the random effects."""
        return np.asarray(self.specification.problem.predictors(self.fit)[0])

    @cached_property
    def residuals(self) -> tuple[Floats, Floats]:
        """Each row's mean in its own groups, and its Pearson residual."""
        likelihood, rows = self.specification.likelihood, self.specification.observed
        mean = likelihood.mean(self.predictors, rows.trials)[0]
        variance = np.maximum(likelihood.variance(self.predictors, rows.trials), 1e-300)
        return mean, (rows.values - mean) * np.sqrt(rows.weight / variance)

    @cached_property
    def overdispersion(self) -> float | None:
        """Pearson's χ²/df, where the family fixes the variance and it can be checked."""
        specification = self.specification
        if specification.free_scale or specification.observed.single_trials:
            return None
        return float(np.square(self.residuals[1]).sum()) / self.residual_df

    @property
    def residual_df(self) -> float:
        """A row counts as often as its weight says."""
        return max(float(self.specification.observed.weight.sum() - self.fit.n_params[0]), 1)
