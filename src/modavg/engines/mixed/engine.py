"""What an analysis sees of a set of models with random effects or several linear predictors."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import special

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting
from modavg.design import Design
from modavg.engines.draws import too_many_to_refit
from modavg.engines.engine import About, Engine
from modavg.engines.mixed.candidates import Holdings, MixedCandidates
from modavg.engines.mixed.description import REMARKS, describe
from modavg.engines.mixed.draws import open_ends, refit, responses, source_of, truths
from modavg.engines.mixed.fits import MixedFits
from modavg.engines.mixed.focus import MixedMeans, focused
from modavg.engines.mixed.global_model import GlobalModel
from modavg.engines.mixed.group_errors import GroupSource, group_pivot
from modavg.engines.mixed.groups import GroupMeans, GroupTangent
from modavg.engines.mixed.pivot import FewGroups
from modavg.engines.mixed.predictive import predictive_law
from modavg.engines.mixed.r_squared import VarianceShares
from modavg.engines.mixed.scores import every_column, working_fits
from modavg.engines.mixed.separated import may_be_unbounded, separation_of
from modavg.engines.mixed.specification import Specification, parameters_of
from modavg.engines.mixed.variances import variance_table
from modavg.engines.predictive import Forecast, FutureRows
from modavg.engines.r_squared import RSquared
from modavg.engines.separation import Separation
from modavg.errors import ModavgError
from modavg.records.estimates import ModelEstimates
from modavg.records.pivot import GlobalFit, Pivot, StudentPivot, WorkingFit
from modavg.records.quadratic.form import QuadraticForm
from modavg.records.ranking import Ranking
from modavg.records.records import Records, SimulatedRecords
from modavg.records.source import ArraySource, Source
from modavg.space import Space
from modavg.targets import Focus, LinearTargets, Scale, Targets

_TASK_COST = 2**24  # of one of the solver's tasks, in linear models' records
_BATCH_CELLS = 2**22
_MOST_SIMULATED = 2**14  # candidates


@dataclass(frozen=True, eq=False)
class MixedEngine(Engine):
    space: Space
    weighting: Weighting
    specification: Specification
    candidates: MixedCandidates
    whole: GlobalModel | None
    no_global: ModavgError | None
    _separations: dict[int | None, Separation | None] = field(default_factory=dict, repr=False)

    @cached_property
    def _log_weights(self) -> Floats:
        return self.weighting.log_weights(*self.candidates.scores(0, self.space.n_models))

    @cached_property
    def about(self) -> About:
        shares = special.softmax(np.maximum(self._log_weights, -1e300))
        return describe(self.specification, self.whole, self.candidates, shares)

    @property
    def store(self) -> MixedCandidates:
        return self.candidates

    @property
    def _holdings(self) -> Holdings:
        return self.candidates.holdings

    def loglik(self, kind: Ints, misfit: Floats) -> Floats:
        return -misfit / 2

    def remarks(self, ranks: Ints) -> list[str]:
        return [
            REMARKS.get(status, "") for status in self.candidates.results.status[ranks].tolist()
        ]

    def separation(self, rank: int | None) -> Separation | None:
        store, whole = self.store, partial(self._global, "This interval")
        status = whole().fit.status[0] if rank is None else store.results.status[rank]
        if not may_be_unbounded(store.problem, status):
            return None
        if rank not in self._separations:
            fit = whole().estimates if rank is None else store.estimates(rank, rank + 1)
            y = self.specification.observed.values
            self._separations[rank] = separation_of(self.specification, fit, status, y)
        return self._separations[rank]

    def variances(self, floor: float, only: int | None) -> pd.DataFrame | None:
        if not self.specification.design.random_terms:
            return None
        ranks = np.flatnonzero(self._log_weights > floor) if only is None else np.array([only])
        shares = special.softmax(np.maximum(self._log_weights[ranks], -1e300))
        return variance_table(self.specification, self.candidates.results.variances[ranks], shares)

    @cached_property
    def _shares(self) -> VarianceShares:
        return VarianceShares(self.specification, (self.whole or self).specification)

    def r_squared(self, best: Ranking) -> RSquared:
        return self._shares.of(self.candidates.fits(best.ranks))

    # Targets

    def forecast(self, rows: FutureRows) -> Forecast:
        """The variances are the global model's, or else the best one's."""
        if self.whole is not None:
            return Forecast(law=predictive_law(self.whole.few_groups, rows))
        best = int(self._log_weights.argmax())
        fit, contents = self.candidates.refitted(np.array([best])), self._holdings.of_one(best)
        few = FewGroups(self.specification, fit, contents=contents)
        return Forecast(law=predictive_law(few, rows))

    @property
    def link(self) -> Scale | None:
        return None if self.specification.linear else self.specification.likelihood.link

    def linear_predictors(self, matrix: Floats, offset: Floats) -> LinearTargets:
        return MixedMeans(self.specification).fixed_predictors(matrix, offset)

    def means(self, matrix: Floats, offset: Floats) -> Targets:
        return MixedMeans(self.specification).means(matrix, offset)

    def focused(
        self, focus: Focus, rows: object, matrix: Floats, offset: Floats
    ) -> tuple[Targets, Targets]:
        means = focused(self.specification, focus, rows)
        return means.linear_predictors(matrix, offset), means.means(matrix, offset)

    @cached_property
    def _fit_cost(self) -> int:
        return max(_TASK_COST // self.candidates.problem.per_task(2**20), 1)

    def records_of(self, source: Source, fit: GlobalFit | None) -> Records:
        cost = 2 + len(self._holdings.column_owners) ** 2 // 100
        if self.candidates.kept is None:
            cost += self._fit_cost // 16
        df = np.full(len(self.weighting.n_params), math.inf)
        return Records(source, self.weighting, df, fit, cost=cost, refit_cost=cost + self._fit_cost)

    def records(self, targets: Targets) -> Records:
        if GroupMeans.inside(targets) is None:
            return super().records(targets)
        source = GroupSource.of(self.specification, self.candidates, targets)
        records = self.records_of(source, None)
        part = min(source.models_at_a_time, max(source.n_models // 2, 1))
        cost = records.cost + 4 * self._fit_cost // (len(targets) + 16)
        records = replace(records, cost=cost, part=part, uncut=True)
        return records if self.whole is None else self.whole.with_group_fit(records, targets)

    def tangent(self, targets: Targets) -> LinearTargets:
        if GroupMeans.inside(targets) is None:
            return super().tangent(targets)
        whole = self._global("This target")
        return whole.touching(whole.effects.expand(targets))

    # The global fit

    def _global(self, purpose: str) -> GlobalModel:
        self.global_form(purpose)
        assert self.whole is not None
        return self.whole

    @property
    def global_estimates(self) -> ModelEstimates | None:
        return None if self.whole is None else self.whole.estimates

    @property
    def quadratic(self) -> QuadraticForm | None:
        return None if self.whole is None else self.whole.form

    def pivot(self, targets: Targets, fit: GlobalFit) -> Pivot | None:
        few = self._global("This interval").few_groups
        if GroupMeans.inside(targets) is not None:
            return group_pivot(targets, few)
        values, slopes = targets.at(few.parameters)
        jacobian = np.zeros((1, len(targets), few.parameters.shape[1]))
        jacobian[:, :, : slopes.shape[2]] = slopes
        variance, df = few.variance(jacobian)
        return StudentPivot(values[0], np.sqrt(variance[0]), df[0])

    @property
    def working_fits(self) -> tuple[WorkingFit, ...]:
        return () if self.whole is None else self.whole.working_fits

    def working_fit_of(self, rank: int) -> WorkingFit:
        parts = self.specification.parts_of(self._holdings.of_one(rank).columns)
        return working_fits(self.specification, self.candidates.fits(np.array([rank])), parts)[0]

    def every_column_at(self, rank: int) -> Floats:
        return every_column(self.specification, self.candidates.fits(np.array([rank])))

    def residuals(self, design: Design) -> tuple[Floats, Floats]:
        return self._global("The plot of residuals").residuals

    # Fresh data sets

    @property
    def draws(self) -> int:
        return 2_000

    @property
    def batch(self) -> int:
        return max(_BATCH_CELLS // (self.specification.n + 8 * self.space.n_models), 16)

    def _truth(self, coefficients: Floats, sigma: float | None) -> MixedFits:
        best = np.array([self._log_weights.argmax()])
        fit = self.candidates.fits(best) if self.whole is None else self.whole.fit
        truth = replace(fit, coefficients=coefficients[None])
        if sigma is None:
            return truth
        if not self.specification.linear or not truth.constants.size:
            raise ModavgError(
                f"A {self.about.noun} like this has no sigma to set.",
                "Leave sigma out, and scale the coefficients instead.",
            )
        factor = (sigma / math.exp(truth.constants[0, 0])) ** 2
        covariances = tuple(factor * each for each in truth.covariances)
        return replace(truth, constants=np.log([[sigma]]), covariances=covariances)

    def simulated(
        self,
        target: LinearTargets,
        coefficients: Floats,
        sigma: float | None,
        rng: np.random.Generator,
        draws: int,
    ) -> SimulatedRecords:
        """The variances are the global fit's, or else the best one's; `sigma` scales them all."""
        if isinstance(target, GroupTangent):
            raise ModavgError(
                "Coverage cannot be simulated for a named group or for the population's mean.",
                "Simulate the mean in a typical group, or a coefficient.",
            )
        if self.space.n_models > _MOST_SIMULATED:
            raise too_many_to_refit(self.space.n_models)
        whole, truth = self.whole, self._truth(coefficients, sigma)
        y = responses((whole or self).specification, truth, rng, draws)
        refits = refit(whole, self.candidates, target, y)
        records = self.records_of(source_of(self.candidates, target, refits), None)
        if whole is not None:
            fit = GlobalFit(refits.whole[:, 0], refits.whole[:, 1], math.inf)
            sizes = self._holdings.held(np.arange(self.space.n_models)).columns.sum(axis=1)
            wald = whole.form.records_of(ArraySource(sizes, *refits.wald.transpose(1, 2, 0)), fit)
            pivot = StudentPivot(*refits.pivot.T)
            records = replace(records, global_fit=fit, wald=wald, pivot=pivot)
        value = float(target.at(parameters_of(truth))[0][0, 0])
        refused = int(refits.refused.sum())
        ends = partial(open_ends, self.specification, whole, self.candidates, target, refits)
        return SimulatedRecords(records, truths(refits, value), np.ones(draws), refused, ends)
