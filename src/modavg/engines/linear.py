"""The engine for normal linear models, whose quadratic form is their likelihood."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modavg import criteria
from modavg.arrays import Floats, Ints
from modavg.criteria import Criterion, Weighting
from modavg.design import Design
from modavg.engines.engine import About, Engine
from modavg.engines.predictive import Forecast, FutureRows
from modavg.engines.r_squared import RSquared, by_likelihood
from modavg.engines.setup import factor_design, layout, scaled_residuals, why_no_global
from modavg.errors import ModavgError
from modavg.records.estimates import ModelEstimates
from modavg.records.fit_tests import FEW_DF, AddedTerms
from modavg.records.pivot import GlobalFit, WorkingFit
from modavg.records.quadratic.best import MOST_BY_SUBTREES, by_subtrees
from modavg.records.quadratic.factor import Factor, perfect_fit_error
from modavg.records.quadratic.form import QuadraticForm
from modavg.records.quadratic.tree import Tree
from modavg.records.ranking import Ranking
from modavg.records.records import Records
from modavg.records.source import Source
from modavg.space import Space, from_list
from modavg.targets import Targets

# Without a global fit, misfits are in units so small that RSS_K ∝ 1 + misfit to the last digit.
_TINY_SIGMA = 1e-30
_R_SQUARED = "the share of the variance about the mean that a model explains"
_ABOUT = About(
    noun="normal linear model", family="gaussian", link="identity", exact=True, normal_errors=True
)


@dataclass(frozen=True, eq=False)
class LinearEngine(Engine):
    space: Space
    weighting: Weighting
    form: QuadraticForm
    design: Design
    no_global: ModavgError | None

    @property
    def about(self) -> About:
        return _ABOUT

    @property
    def step(self) -> int:
        return self.form.block if self.form.bundles is None else self.form.bundles.size

    @property
    def part(self) -> int:
        return 256 * self.form.block

    def best(self, top: int, floor: float = -math.inf) -> Ranking:
        if self.form.bundles is None or top > MOST_BY_SUBTREES or floor > -math.inf:
            return super().best(top, floor)
        return by_subtrees(self, self.form.planner, self.form.bundles, top)

    def loglik(self, kind: Ints, misfit: Floats) -> Floats:
        n, weights = self.weighting.n, self.design.weights
        log_weights = 0.0 if weights is None else float(np.log(weights).sum())
        log_rss = 2 * math.log(self.form.sigma) + np.log(self.weighting.rss + misfit)
        return 0.5 * (log_weights - n * (log_rss + math.log(2 * math.pi / n) + 1))

    def criterion(self, kind: Ints, misfit: Floats) -> Floats:
        if callable(self.weighting.criterion):
            return -2 * self.weighting.log_weights(kind, misfit)
        if self.weighting.criterion == "cp":
            return self.weighting.rss + misfit + self.weighting.penalty[kind]
        return self.weighting.penalty[kind] - 2 * self.loglik(kind, misfit)

    def _squares(self, columns: Floats, *, centred: bool = True) -> Floats:
        """Weighted sums of squares, in units of the global model's σ̂²."""
        weights = np.ones(len(columns)) if self.design.weights is None else self.design.weights
        own = columns - centred * np.average(columns, axis=0, weights=weights)
        return np.asarray(np.einsum("i,i...,i...->...", weights, own, own) / self.form.sigma**2)

    @cached_property
    def _null_misfit(self) -> Floats:
        return self._squares(_response(self.design)) - self.weighting.rss

    def r_squared(self, best: Ranking) -> RSquared:
        with np.errstate(divide="ignore"):
            null = float(self.loglik(best.kind[0], self._null_misfit))
        return by_likelihood(
            self.loglik(best.kind, best.misfit), null, self.weighting.n, _R_SQUARED
        )

    def forecast(self, rows: FutureRows) -> Forecast:
        rows.require_unused(weights=False, trials=True)
        return Forecast(noise=self.form.sigma**2 / rows.precisions())

    @property
    def shared_precisions(self) -> Floats:
        return self._squares(self.design.matrix, centred=self.design.intercept)

    @property
    def store(self) -> QuadraticForm:
        return self.form

    def records_of(self, source: Source, fit: GlobalFit | None) -> Records:
        p = len(self.form.factor.root)
        return replace(self.form.records_of(source, fit), part=max(2**20 // p**2, 1), cost=p * p)

    def records(self, targets: Targets) -> Records:
        if targets.linear is None:
            return super().records(targets)
        return self.form.records(targets.linear)

    @cached_property
    def global_estimates(self) -> ModelEstimates | None:
        everything = np.ones((1, len(self.form.factor.root)), dtype=bool)
        return self.form.fit(everything) if self.form.has_peak else None

    @property
    def quadratic(self) -> QuadraticForm | None:
        return self.form if self.form.has_peak else None

    @property
    def working_fits(self) -> tuple[WorkingFit, ...]:
        if not self.form.has_peak:
            return ()
        form, (matrix, response) = self.form, self._weighted(self.design.matrix)
        fit = WorkingFit(
            matrix,
            response,
            form.sigma**2,
            self.weighting.rss,
            root=form.factor.basis.T @ form.inverse_root,
            normal_errors=True,
            coefficients=form.coefficients,
        )
        return (fit,)

    def working_fit_of(self, rank: int) -> WorkingFit:
        held = self.design.columns_held(self.space.members(np.array([rank])))[0]
        coefficients = self.form.estimates(rank, rank + 1).parameters[0, held]
        matrix, response = self._weighted(self.design.matrix[:, held])
        residuals = response - np.einsum("ij,j->i", matrix, coefficients)
        df = len(matrix) - len(coefficients)
        return WorkingFit(matrix, residuals, np.einsum("i,i->", residuals, residuals) / df, df)

    def _weighted(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The columns and the response, as rows of equal variance."""
        if self.design.weights is None:
            return matrix, _response(self.design)
        roots = np.sqrt(self.design.weights)
        return matrix * roots[:, None], _response(self.design) * roots

    @cached_property
    def added_terms(self) -> AddedTerms | None:
        if self.form.has_peak and (
            self.weighting.rss >= FEW_DF or self.form.constraint is not None
        ):
            return None
        return AddedTerms(self.form, len(self.design.response))

    def residuals(self, design: Design) -> tuple[Floats, Floats]:
        return scaled_residuals(design, self.global_form("The plot of residuals").coefficients)


def _response(design: Design) -> Floats:
    return design.response if design.offset is None else design.response - design.offset


def _factor_response(design: Design, order: Ints) -> Factor:
    return factor_design(design, order, _response(design), design.weights)


def fit_linear(design: Design, space: Space, criterion: Criterion) -> LinearEngine:
    tree, order = layout(design, space)
    return _engine(design, _factor_response(design, order), space, tree, criterion)


def fit_constrained(design: Design, c: Floats, t: float, criterion: Criterion) -> LinearEngine:
    """The global model and its restriction c′β = t, as a tree with one optional coordinate."""
    space = from_list(np.array([[True], [False]]))
    factor = _factor_response(design, np.arange(len(c)))
    tree = Tree.over(space, np.ones(1, dtype=np.int64), len(c) - 1)
    why_no_global(factor, tree, len(design.response))
    engine = _engine(design, factor.rotated(c, t, "the constraint"), space, tree, criterion)
    return replace(engine, form=replace(engine.form, constraint=(c, t)))


def _engine(
    design: Design, factor: Factor, space: Space, tree: Tree, criterion: Criterion
) -> LinearEngine:
    n, p = design.matrix.shape
    no_global = why_no_global(factor, tree, n) or factor.perfect_fit()
    spread = float(np.linalg.norm(factor.rows[:, -1]))
    if no_global is not None and (tree.largest == p or spread == 0):
        raise perfect_fit_error()
    m = 1 if no_global else n - p
    sigma = _TINY_SIGMA * spread if no_global else factor.residual_length / math.sqrt(m)
    sizes = np.arange(p + 1.0)
    weighting = criteria.weighting(criterion, n=n, n_params=sizes + 1, rss=m)
    if no_global and (callable(criterion) or weighting.criterion == "cp"):
        raise ModavgError(
            f"The criterion {weighting.name} needs the global model. {no_global.cause}",
            'Use "aicc", "aic" or "bic".',
        )
    df = n - (np.minimum(sizes, tree.largest) if no_global else sizes)
    form = QuadraticForm(space, weighting, factor, tree, sigma, df, no_global is None)
    return LinearEngine(space, weighting, form, design, no_global)
