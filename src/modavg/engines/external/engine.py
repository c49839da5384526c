"""The engine over fits that are held as estimates and covariances, one set for each candidate."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from modavg import criteria
from modavg.arrays import Floats, Ints
from modavg.criteria import Criterion, Weighting
from modavg.design import Design
from modavg.engines.engine import Engine
from modavg.engines.least_squares import Factor
from modavg.engines.linear import LinearEngine, large_sample
from modavg.engines.records import Block, Problems, Records
from modavg.engines.tree import Tree
from modavg.errors import ModavgError
from modavg.numerics.tiles import tiled
from modavg.space import Space

_REFIT_COST = 2**14  # of one constrained fit, in linear models' records
_WORST_CONDITION = 1e7  # of the root of a correlation matrix

# (rank, a, x) → sign(x − a′γ̂)·√(likelihood ratio for a′γ = x) in the candidate of that rank.
Profiler: TypeAlias = Callable[[int, Floats, float], float]


class Link(Protocol):
    def inverse(self, z: Floats) -> Floats: ...

    def inverse_deriv(self, z: Floats) -> Floats: ...


class Fit(NamedTuple):
    """One model, in the coordinates γ of the set's Factor."""

    columns: Ints
    estimate: Floats
    root: Floats  # root′root is the covariance of the estimate
    loglik: float
    n_params: int
    df: float = math.inf


@dataclass(frozen=True)
class Fits:
    """By rank, with zeros for the coefficients that a candidate lacks."""

    kind: Ints
    misfit: Floats  # −2ℓ
    estimate: Floats
    root: Floats
    n_params: Floats  # by kind, as is df
    df: Floats
    links: tuple[Link, ...] = ()  # one for all candidates, or one for each; none for the identity
    profiler: Profiler | None = None

    @classmethod
    def of(cls, fits: Sequence[Fit], p: int, **options: Any) -> "Fits":
        estimate = np.zeros((len(fits), p))
        root = np.zeros((len(fits), max(len(fit.columns) for fit in fits), p))
        for i, fit in enumerate(fits):
            estimate[i, fit.columns] = fit.estimate
            root[i][: len(fit.columns), fit.columns] = fit.root
        sizes = np.array([(fit.n_params, fit.df) for fit in fits], dtype=float)
        kinds, kind = np.unique(sizes, axis=0, return_inverse=True)
        misfit = np.array([-2 * fit.loglik for fit in fits])
        return cls(kind.ravel(), misfit, estimate, root, *kinds.T.copy(), **options)


@dataclass(frozen=True)
class _Targets:
    fits: Fits
    a: Floats  # a column for each target
    constants: Floats
    response: bool

    @property
    def n_models(self) -> int:
        return len(self.fits.kind)

    @property
    def n_problems(self) -> int:
        return len(self.constants)

    def take(self, problems: Problems) -> "_Targets":
        return replace(self, a=self.a[:, problems], constants=self.constants[problems])

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        return (self.take(span)._block(start, stop) for span in spans)

    def _block(self, start: int, stop: int) -> Block:
        fits, some = self.fits, slice(start, stop)
        estimate = fits.estimate[some] @ self.a + self.constants
        variance = np.square(fits.root[some] @ self.a).sum(axis=1)
        if self.response and fits.links:
            for i, eta in enumerate(estimate):
                link = fits.links[(start + i) % len(fits.links)]
                variance[i] *= link.inverse_deriv(eta) ** 2
                estimate[i] = link.inverse(eta)
        roots = fits.profiler and partial(self._roots, fits.profiler, start, estimate, variance)
        tiles = map(tiled, (fits.misfit[some], estimate, variance))
        return Block(fits.kind[some], *tiles, roots)  # type: ignore[call-arg, arg-type]

    def _roots(
        self, profiler: Profiler, start: int, estimate: Floats, variance: Floats, trial: Floats
    ) -> Floats:
        roots = trial[: self.n_problems] - estimate  # a point mass needs only the sign
        for i, j in np.argwhere(variance > 0).tolist():
            roots[i, j] = profiler(start + i, self.a[:, j], trial[j] - self.constants[j])
        return tiled(roots)


@dataclass(frozen=True)
class Labels:
    """What the engine says of its models."""

    family: str = "gaussian"
    link: str = "identity"
    notes: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of the mean
    unsupported: Mapping[str, ModavgError] = field(default_factory=dict)


@dataclass(frozen=True)
class HeldEngine(Engine):
    space: Space
    weighting: Weighting
    held: Fits
    factor: Factor  # only its coordinates are used
    labels: Labels
    form: LinearEngine | None
    no_global: ModavgError | None = None
    global_residuals: tuple[Floats, Floats] | None = None
    small_sample: Callable[[Floats], Floats] | None = None  # targets' columns → that of Records

    @property
    def family(self) -> str:
        return self.labels.family

    @property
    def link(self) -> str:
        return self.labels.link

    @property
    def shared_link(self) -> bool:
        return len(self.held.links) < 2

    @property
    def notes(self) -> tuple[str, ...]:
        return self.labels.notes

    @property
    def unsupported(self) -> Mapping[str, ModavgError]:
        return self.labels.unsupported

    @property
    def wald(self) -> LinearEngine | None:
        return self.form

    def fits(self, start: int, stop: int) -> tuple[Ints, Floats]:
        return self.held.kind[start:stop], self.held.misfit[start:stop]

    def loglik(self, kind: Ints, misfit: Floats) -> Floats:
        return -misfit / 2

    def records(self, vectors: Floats, constants: Floats, *, response: bool = False) -> Records:
        a, shifted = self.factor.coordinates(vectors), constants + vectors @ self.factor.origin
        source = _Targets(self.held, a, shifted, response)
        records = Records(source, self.weighting, self.held.df, None, cost=max(len(a), 1))
        if self.form is None:
            return replace(records, refit_cost=_REFIT_COST)
        wald = self.form.records(vectors, constants)
        fit = wald.global_fit
        if fit is not None and response and self.held.links:
            link = self.held.links[0]
            std_error = fit.std_error * np.abs(link.inverse_deriv(fit.estimate))
            fit = fit._replace(estimate=link.inverse(fit.estimate), std_error=std_error)
        if self.small_sample is not None:
            records = replace(records, small_sample=self.small_sample(a))
        return replace(records, global_fit=fit, wald=wald, refit_cost=_REFIT_COST)

    def mean(self, linear_predictor: Floats) -> Floats:
        """Where links differ, limits arrive on the response scale already."""
        if len(self.held.links) != 1:
            return np.clip(linear_predictor, *self.labels.bounds)
        link = self.held.links[0]
        with np.errstate(all="ignore"):
            if self.link.startswith(
                ("inverse", "sqrt", "power")
            ):  # these are monotone above 0 only
                linear_predictor = np.maximum(linear_predictor, 0)
            return np.clip(link.inverse(linear_predictor), *self.labels.bounds)

    def residuals(self, design: Design) -> tuple[Floats, Floats]:
        return self.global_residuals or super().residuals(design)

    def simulated(
        self,
        vector: Floats,
        constant: float,
        coefficients: Floats,
        sigma: float | None,
        rng: np.random.Generator,
        draws: int,
    ) -> tuple[Records, Floats, Floats]:
        if sigma is not None:
            raise ModavgError(
                "These models are simulated in their large-sample form, which has no sigma.",
                "Leave sigma out, and scale the coefficients instead.",
            )
        form = self.global_form("Simulation")
        return form.simulated(vector, constant, coefficients, None, rng, draws)


def likelihood_weighting(criterion: Criterion, n: int, n_params: Floats) -> Weighting:
    weighting = criteria.weighting(criterion, n=n, n_params=n_params)
    if weighting.criterion == "cp":
        raise ModavgError(
            "Cp needs the residual sum of squares of an ordinary linear model.",
            'Use "aic", "aicc", "bic" or a number as the criterion.',
        )
    return weighting


def require_full_rank(factor: Factor, candidates: Iterable[Ints]) -> None:
    """Where the global model is aliased, each candidate's columns must still not be."""
    for columns in candidates:
        kept = np.append(columns, -1)
        rows: Any = np.linalg.qr(factor.rows[:, kept], mode="r")
        names = tuple(factor.names[j] for j in columns)
        own = Factor(rows, factor.basis, factor.origin, factor.raw_length[kept], names)
        if error := own.aliasing():
            raise error


def wald_form(
    fit: Fit, factor: Factor, space: Space, tree: Tree, criterion: Criterion, n: int
) -> LinearEngine:
    """The large-sample form of the global `fit`, which is in the coordinates of `factor`."""
    p = len(fit.columns)
    if not np.linalg.cond(fit.root / np.linalg.norm(fit.root, axis=0)) < _WORST_CONDITION:
        raise ModavgError(
            "The covariance of the global model's estimates is singular, or nearly so.",
            "Use fewer terms, centre the predictors, or use more clusters.",
        )
    whitener = np.zeros((p, p))
    whitener[:, fit.columns] = np.linalg.inv(fit.root).T
    rows: Any = np.eye(p + 1)
    rows[:p] = np.linalg.qr(np.c_[whitener, whitener[:, fit.columns] @ fit.estimate], mode="r")
    length = np.append(np.linalg.norm(whitener, axis=0), 1)
    basis = factor.basis / length[:p, None]
    own = Factor(rows / length, basis, factor.origin, np.ones(p + 1), factor.names)
    n_params = np.arange(p + 1.0) + fit.n_params - p
    weighting = likelihood_weighting(criterion, n, n_params)
    if math.isinf(fit.df):
        return large_sample(own, space, tree, weighting)
    # A t pivot is that of a linear model with as many residual degrees of freedom.
    weighting = replace(weighting, n=fit.df + p, rss=fit.df)
    return LinearEngine(space, weighting, own, tree, 1.0, fit.df + p - np.arange(p + 1.0))
