"""The engine over fits that were made elsewhere, and are held as estimates and covariances."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Criterion, Weighting
from modavg.design import Design
from modavg.engines.engine import About, Engine
from modavg.engines.separation import Separation
from modavg.engines.setup import (
    factor_of_fit,
    layout,
    likelihood_weighting,
    scaled_residuals,
    wald_form,
)
from modavg.errors import ModavgError
from modavg.records.estimates import Coordinates, FitStore, ModelEstimates
from modavg.records.pivot import GlobalFit, WorkingFit
from modavg.records.quadratic.form import QuadraticForm
from modavg.records.records import Records
from modavg.records.source import Source
from modavg.space import Space
from modavg.targets import Scale, Targets

_REFIT_COST = 2**14  # of one constrained fit, in linear models' records


class StoredFit(NamedTuple):
    """One model, in the set's coordinates γ."""

    columns: Ints
    estimate: Floats
    root: Floats  # root′root is the covariance of the estimate
    loglik: float
    n_params: float
    df: float
    rows: Callable[[], tuple[WorkingFit, ...]]  # for the guard, with its coefficients in order
    separation: Separation | None

    def spread_over(self, width: int) -> tuple[Floats, Floats]:
        """The estimate and the root over all the columns, with zeros for those that it lacks."""
        both = np.zeros((1 + len(self.root), width))
        both[:, self.columns] = np.vstack([self.estimate, self.root])
        return both[0], both[1:]

    def separation_over(self, width: int) -> Separation:
        assert self.separation is not None
        own = self.separation.whitener
        whitener = np.zeros((width, own.shape[1]))
        whitener[self.columns[: len(own)]] = own
        return replace(self.separation, whitener=whitener)


@dataclass(frozen=True)
class StoredFits(FitStore):
    fits: ModelEstimates  # by rank; a misfit is −2ℓ
    n_params: Floats  # by kind, as is df
    df: Floats

    @classmethod
    def of(cls, fits: Sequence[StoredFit], coordinates: Coordinates) -> Self:
        shape, height = (len(fits), len(coordinates.basis)), max(len(fit.root) for fit in fits)
        members, values = np.zeros(shape, dtype=bool), np.zeros(shape)
        roots = np.zeros((len(fits), height, shape[1]))
        for i, fit in enumerate(fits):
            members[i, fit.columns] = True
            values[i], roots[i, : len(fit.root)] = fit.spread_over(shape[1])
        sizes = np.array([(fit.n_params, fit.df) for fit in fits], dtype=float)
        kinds, kind = np.unique(sizes, axis=0, return_inverse=True)
        scores = kind.ravel(), np.array([-2 * fit.loglik for fit in fits])
        estimates = ModelEstimates.from_covariances(*scores, members, values, roots, coordinates)
        return cls(estimates, kinds[:, 0].copy(), kinds[:, 1].copy())

    @property
    def n_models(self) -> int:
        return len(self.fits.kind)

    def scores(self, start: int, stop: int) -> tuple[Ints, Floats]:
        return self.fits.kind[start:stop], self.fits.misfit[start:stop]

    def estimates(self, start: int, stop: int) -> ModelEstimates:
        return self.fits.take(slice(start, stop))


class StoredGlobal(NamedTuple):
    estimates: ModelEstimates
    form: QuadraticForm
    working_fits: tuple[WorkingFit, ...]
    residuals: tuple[Floats, Floats] | None = None  # None for a normal response

    @classmethod
    def of(
        cls,
        fit: StoredFit,
        coordinates: Coordinates,
        design: Design,
        space: Space,
        criterion: Criterion,
        n: int,
    ) -> "StoredGlobal":
        (tree, order), p = layout(design, space), len(fit.columns)
        factor = factor_of_fit(*fit.spread_over(p), coordinates, order, design.column_names)
        sizes = np.arange(p + 1.0)
        weighting = likelihood_weighting(criterion, n, np.maximum(sizes + fit.n_params - p, 0))
        form = wald_form(factor, space, tree, weighting)
        if math.isfinite(fit.df):  # a t pivot is that of a linear model with as many residual df
            weighting = replace(weighting, n=fit.df + p, rss=fit.df)
            form = replace(form, weighting=weighting, df=fit.df + p - sizes)
        return cls(StoredFits.of([fit], coordinates).fits, form, fit.rows())


@dataclass(frozen=True, eq=False)
class StoredEngine(Engine):
    space: Space
    weighting: Weighting
    held: StoredFits
    description: About
    whole: StoredGlobal | None
    no_global: ModavgError | None = None
    mean_scale: Scale | None = None
    own_means: Callable[[Floats, Floats], Targets] | None = None  # where no one link gives them
    # By rank, where there is no global model: the rows of the best holder of each coefficient.
    leaders_rows: Mapping[int, WorkingFit] = field(default_factory=dict)
    separations: Mapping[int | None, Separation] = field(default_factory=dict)

    @property
    def about(self) -> About:
        return self.description

    def chosen_by(self, only_capped: bool, rules: tuple[str, ...] | None = None) -> Self:
        """The same engine, knowing how its list of candidates came about: see `Space`."""
        return replace(self, space=replace(self.space, only_capped=only_capped, rules=rules))

    def loglik(self, kind: Ints, misfit: Floats) -> Floats:
        return -misfit / 2

    def remarks(self, ranks: Ints) -> list[str]:
        return ["separated" * (rank in self.separations) for rank in ranks.tolist()]

    def separation(self, rank: int | None) -> Separation | None:
        return self.separations.get(rank)

    @property
    def store(self) -> StoredFits:
        return self.held

    def records_of(self, source: Source, fit: GlobalFit | None) -> Records:
        cost = max(self.held.fits.members.shape[1], 1)
        return Records(source, self.weighting, self.held.df, fit, cost=cost, refit_cost=_REFIT_COST)

    @property
    def link(self) -> Scale | None:
        return self.mean_scale

    def means(self, matrix: Floats, offset: Floats) -> Targets:
        return (self.own_means or super().means)(matrix, offset)

    @property
    def global_estimates(self) -> ModelEstimates | None:
        return self.whole and self.whole.estimates

    @property
    def quadratic(self) -> QuadraticForm | None:
        return self.whole and self.whole.form

    @property
    def working_fits(self) -> tuple[WorkingFit, ...]:
        return self.whole.working_fits if self.whole else ()

    def working_fit_of(self, rank: int) -> WorkingFit | None:
        return self.leaders_rows.get(rank)

    def residuals(self, design: Design) -> tuple[Floats, Floats]:
        if not self.about.has_residuals:
            raise ModavgError(
                "These fits came without residuals.", "Plot those of the software that made them."
            )
        form = self.global_form("The plot of residuals")
        given = self.whole and self.whole.residuals
        return given or scaled_residuals(design, form.coefficients)
