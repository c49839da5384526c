"""The engine for normal linear models, and for the large-sample form of any other model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from modavg import criteria
from modavg.arrays import Floats, Ints
from modavg.criteria import Criterion, Weighting
from modavg.design import Design
from modavg.engines import least_squares
from modavg.engines.bundles import Bundles
from modavg.engines.engine import Engine
from modavg.engines.least_squares import Factor, product
from modavg.engines.records import PART, Block, GlobalFit, Problems, Records, Source
from modavg.engines.tree import EMPTY, AliasedColumnError, Plan, Tree, factorise, lasting
from modavg.errors import ModavgError
from modavg.numerics.tiles import tiled
from modavg.space import Space, from_list

_MOST_KEPT = 2**21  # numbers in plans; past it, walking again is cheaper than the memory
_MOST_IN_PLAN = 2**20
# Without a global fit, misfits are in units so small that RSS_K ∝ 1 + misfit to the last digit.
_TINY_SIGMA = 1e-30


@dataclass(frozen=True)
class Planner:
    """Walks a tree for one response, and keeps the plans of a small candidate set."""

    tree: Tree
    rows: Floats  # of [Z, y]
    n_models: int
    names: tuple[str, ...]
    _kept: dict[tuple[int, int], Plan] = field(default_factory=dict, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Planner, (self.tree, self.rows, self.n_models, self.names)

    @cached_property
    def factor(self) -> tuple[Floats, float]:
        p = self.rows.shape[1] - 1
        factor = np.eye(p, p + 1) * EMPTY
        return factor, factorise(self.rows.copy(), factor)

    def plan(self, start: int, stop: int) -> Plan:
        if (start, stop) in self._kept:
            return self._kept[start, stop]
        try:
            plan = self.tree.walk(*self.factor, start, stop)
        except AliasedColumnError as error:
            raise ModavgError(
                f"The column {self.names[error.args[0]]!r} is aliased with others in a candidate.",
                "Remove its term, or keep it apart from them with exclude= or max_correlation=.",
            ) from None
        if self.n_models * self.tree.load <= _MOST_KEPT:
            plan = self._kept[start, stop] = lasting(plan)
        return plan


@dataclass(frozen=True)
class Targets:
    """The source of many targets on one data set."""

    planner: Planner
    columns: Floats  # a column (constant, 0, a) for each target
    bundles: Bundles | None
    reach: float = math.inf  # a block whose misfits all exceed this is cut to its first model

    @property
    def n_models(self) -> int:
        return self.planner.n_models

    @property
    def n_problems(self) -> int:
        return int(self.columns.shape[1])

    def take(self, problems: Problems) -> "Targets":
        return replace(self, columns=self.columns[:, problems])

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        plan = self.planner.plan(start, stop)
        if self.reach < math.inf and plan.misfit.min() > self.reach:
            plan = plan._replace(size=plan.size[:1], misfit=plan.misfit[:1])
        for span in spans:
            estimate, variance = self.planner.tree.push(plan, tiled(self.columns[:, span]))
            yield Block(plan.size, tiled(plan.misfit), estimate, variance)


@dataclass(frozen=True)
class LinearEngine(Engine):
    space: Space
    weighting: Weighting
    factor: Factor
    tree: Tree
    sigma: float  # σ̂ of the global model: the unit of the misfits
    df: Floats
    no_global: ModavgError | None = None
    log_weight_sum: float = 0.0  # Σ ln(prior weights)
    constraint: tuple[Floats, float] | None = None  # (c, t) of the restricted candidate

    @property
    def wald(self) -> "LinearEngine | None":
        return self if self.no_global is None else None

    @cached_property
    def planner(self) -> Planner:
        rows = self.factor.rows if self.no_global else self.factor.rows[:-1]
        rows = np.c_[rows[:, :-1], rows[:, -1] / self.sigma]
        return Planner(self.tree, rows, self.space.n_models, self.factor.names)

    @cached_property
    def inverse_root(self) -> Floats:
        """R⁻¹, so that γ̂ = R⁻¹Q′y has covariance σ²R⁻¹R⁻ᵀ."""
        return np.asarray(np.linalg.inv(self.factor.root), dtype=float)

    @cached_property
    def bundles(self) -> Bundles | None:
        if self.no_global or callable(self.weighting.criterion):
            return None
        return Bundles.of(self.space, self.tree, self.planner.factor[0], self.inverse_root)

    @property
    def step(self) -> int:
        return self._block if self.bundles is None else self.bundles.size

    @property
    def _block(self) -> int:
        """Fewer models at a time where wide terms make their plans long."""
        return min(max(_MOST_IN_PLAN // max(self.tree.load, 1), 16), PART)

    @property
    def part(self) -> int:
        return 256 * self._block

    def records_of(self, source: Source, fit: GlobalFit | None) -> Records:
        cost = max(self.tree.load // 16, 1)
        return Records(source, self.weighting, self.df, fit, part=self._block, cost=cost)

    def fits(self, start: int, stop: int) -> tuple[Ints, Floats]:
        if self.bundles is not None:
            return self.bundles.fits(start, stop)
        plan = self.planner.plan(start, stop)
        if self.no_global is not None:
            least = least_squares.LEAST_OF_SIZE * self.factor.raw_length[-1]
            if self.sigma * math.sqrt(plan.misfit.min()) <= least:
                raise least_squares.perfect_fit_error()
        return plan.size, plan.misfit

    def loglik(self, kind: Ints, misfit: Floats) -> Floats:
        n = self.weighting.n
        log_rss = 2 * math.log(self.sigma) + np.log(self.weighting.rss + misfit)
        return 0.5 * (self.log_weight_sum - n * (log_rss + math.log(2 * math.pi / n) + 1))

    def criterion(self, kind: Ints, misfit: Floats) -> Floats:
        if callable(self.weighting.criterion):
            return -2 * self.weighting.log_weights(kind, misfit)
        if self.weighting.criterion == "cp":
            return self.weighting.rss + misfit + self.weighting.penalty[kind]
        return self.weighting.penalty[kind] - 2 * self.loglik(kind, misfit)

    def records(self, vectors: Floats, constants: Floats, *, response: bool = False) -> Records:
        a = self.sigma * self.factor.coordinates(vectors)
        shift = vectors @ self.factor.origin
        if self.constraint is not None:  # a target that it fixes has exactly the value it gives
            c, t = self.constraint
            shift = np.where(a[:-1].any(axis=0), shift, t * (vectors @ c / (c @ c)))
        constants = constants + shift
        source = Targets(
            self.planner, np.vstack([constants, np.zeros_like(constants), a]), self.bundles
        )
        if self.no_global is not None:
            return self.records_of(source, None)
        whitened = product(self.inverse_root.T, a)
        estimate = constants + self.planner.rows[:, -1] @ whitened
        fit = GlobalFit(estimate, np.linalg.norm(whitened, axis=0), float(self.df[-1]))
        return self.records_of(source, fit)

    @property
    def global_coefficients(self) -> Floats:
        gamma = self.inverse_root @ self.factor.rows[:-1, -1]
        return self.factor.origin + gamma @ self.factor.basis

    def simulated(
        self,
        vector: Floats,
        constant: float,
        coefficients: Floats,
        sigma: float | None,
        rng: np.random.Generator,
        draws: int,
    ) -> tuple[Records, Floats, Floats]:
        from modavg.engines.sampler import Sampler

        sampler = Sampler.of(self, vector)
        truth = sampler.standardised(coefficients, self.sigma if sigma is None else sigma)
        noise, scale = sampler.noise(rng, draws)
        return (*sampler.records(truth, noise, scale), scale)


def layout(design: Design, space: Space) -> tuple[Tree, Ints]:
    """The tree over a design's columns, and the order in which it takes them."""
    widths = np.array([len(term.columns) for term in design.terms], dtype=np.int64)
    optional = [column for term in space.order for column in design.terms[term].columns]
    order = np.array([0] * design.intercept + optional, dtype=np.int64)
    return Tree.over(space, widths, int(design.intercept)), order


def factor_design(design: Design, order: Ints, response: Floats, weights: Floats | None) -> Factor:
    options: dict[str, Any] = {"intercept": design.intercept, "names": design.column_names}
    return least_squares.factor(design.matrix, response, weights=weights, order=order, **options)


def global_obstacle(factor: Factor, tree: Tree, n: int) -> ModavgError | None:
    """Why the global model cannot be fitted, if so. Raises where a candidate cannot be either."""
    p = len(factor.root)
    if tree.largest >= n:
        raise ModavgError(
            f"A candidate has {tree.largest} coefficients, but there are only {n} usable rows.",
            "Use fewer terms, or limit the size of the models with max_terms.",
        )
    if p >= n:
        return ModavgError(
            f"The global model has {p} coefficients, but there are only {n} usable rows.",
            "Use fewer terms.",
        )
    obstacle = factor.aliasing()
    if obstacle is not None and tree.largest == p:
        raise obstacle
    return obstacle


def _factor_response(design: Design, order: Ints) -> Factor:
    response = design.response if design.offset is None else design.response - design.offset
    return factor_design(design, order, response, design.weights)


def fit_linear(design: Design, space: Space, criterion: Criterion) -> LinearEngine:
    tree, order = layout(design, space)
    return _engine(design, _factor_response(design, order), space, tree, criterion)


def fit_constrained(design: Design, c: Floats, t: float, criterion: Criterion) -> LinearEngine:
    """The global model and its restriction c′β = t, as a tree with one optional coordinate."""
    space, factor = (
        from_list(np.array([[True], [False]])),
        _factor_response(design, np.arange(len(c))),
    )
    tree = Tree.over(space, np.ones(1, dtype=np.int64), len(c) - 1)
    global_obstacle(factor, tree, len(design.response))
    engine = _engine(design, factor.rotated(c, t, "the constraint"), space, tree, criterion)
    return replace(engine, constraint=(c, t))


def _engine(
    design: Design, factor: Factor, space: Space, tree: Tree, criterion: Criterion
) -> LinearEngine:
    n, p = design.matrix.shape
    obstacle = global_obstacle(factor, tree, n) or factor.perfect_fit()
    spread = float(np.linalg.norm(factor.rows[:, -1]))
    if obstacle is not None and (tree.largest == p or spread == 0):
        raise least_squares.perfect_fit_error()
    m = 1 if obstacle else n - p
    sigma = _TINY_SIGMA * spread if obstacle else factor.residual_length / math.sqrt(m)
    sizes = np.arange(p + 1.0)
    weighting = criteria.weighting(criterion, n=n, n_params=sizes + 1, rss=m)
    if obstacle and (callable(criterion) or weighting.criterion == "cp"):
        raise ModavgError(
            f"The criterion {weighting.name} needs the global model. {obstacle.cause}",
            'Use "aicc", "aic" or "bic".',
        )
    df = n - (np.minimum(sizes, tree.largest) if obstacle else sizes)
    log_weight_sum = 0.0 if design.weights is None else float(np.log(design.weights).sum())
    return LinearEngine(space, weighting, factor, tree, sigma, df, obstacle, log_weight_sum)


def large_sample(
    factor: Factor, space: Space, tree: Tree, weighting: Weighting, sigma: float = 1.0
) -> LinearEngine:
    """The Wald form of a global fit: its estimates are normal with known covariance σ²(R′R)⁻¹.

    `weighting` has the number of coefficients as its kinds, and an infinite `rss`.
    """
    df = np.full(len(factor.root) + 1, math.inf)
    return LinearEngine(space, weighting, factor, tree, sigma, df)
