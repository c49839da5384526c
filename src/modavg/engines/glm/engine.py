"""What a ModelSet sees of a set of generalised linear models."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from modavg import criteria
from modavg.arrays import Floats, Ints
from modavg.criteria import Criterion, Weighting
from modavg.design import Design
from modavg.engines import linear
from modavg.engines.engine import Engine
from modavg.engines.glm import likelihood, newton
from modavg.engines.glm.candidates import (
    Candidates,
    FailedFitError,
    c_hats,
    dispersions,
    fit_all,
    perfect,
)
from modavg.engines.glm.diagnosis import check_nesting, explain
from modavg.engines.glm.draws import Draws, draw, stored
from modavg.engines.glm.families import Family, family_named, link_named
from modavg.engines.glm.problem import Fits, Problem, prepare
from modavg.engines.glm.response import checked
from modavg.engines.glm.targets import Targets, on_response_scale, push
from modavg.engines.least_squares import perfect_fit_error
from modavg.engines.linear import LinearEngine
from modavg.engines.records import GlobalFit, Records, Source
from modavg.errors import ModavgError
from modavg.numerics.tiles import untiled
from modavg.space import Space

_BATCH_CELLS = 2**23
_BATCH_WORK = 2**32  # about nanoseconds
# Overdispersion gets a note when it is both this large and this unlikely by chance.
_NOTABLE_RATIO, _NOTABLE_CHANCE = 1.2, 0.05


@dataclass(frozen=True, eq=False)
class GlmEngine(Engine):
    space: Space
    weighting: Weighting
    design: Design
    candidates: Candidates
    whole: Fits | None  # the global model's fit
    no_global: ModavgError | None

    @property
    def _problem(self) -> Problem:
        return self.candidates.problem

    @property
    def _family(self) -> Family:
        return self._problem.response.family

    @property
    def _whole(self) -> Fits:
        if self.whole is None:
            assert self.no_global is not None
            raise ModavgError(*self.no_global.args)
        return self.whole

    @property
    def family(self) -> str:
        return self._family.name

    @property
    def link(self) -> str:
        return self._problem.link.name

    @property
    def dispersion(self) -> float:
        """The factor of the global model's variances: ĉ, the gamma's φ̂, or 1."""
        return float(dispersions(self._problem, self._whole, self.candidates.c_hat)[0, 0])

    @property
    def _kappa(self) -> float:
        return float(self._whole.statistics[0, 0, newton.KAPPA])

    @property
    def theta(self) -> float | None:
        """The global negative binomial model's θ."""
        if self._family.code != likelihood.NEGATIVE_BINOMIAL or self.whole is None:
            return None
        return 1 / self._kappa if self._kappa else math.inf

    @property
    def global_coefficients(self) -> Floats:
        return np.asarray(self._whole.coefficients[0, 0] @ self._problem.basis)

    @property
    def overdispersion(self) -> float | None:
        problem = self._problem
        counts = self._family.code in (likelihood.BINOMIAL, likelihood.POISSON)
        if self.whole is None or not counts or problem.response.single_trials:
            return None
        return float(self.whole.statistics[0, 0, newton.PEARSON]) / (problem.n - problem.p)

    @property
    def notes(self) -> tuple[str, ...]:
        ratio, m, notes = self.overdispersion, self._problem.n - self._problem.p, []
        if ratio is not None and self._family.quasi:
            if ratio < 1:
                notes.append(f"Pearson's χ²/df is {ratio:.2f}, so ĉ is held at 1.")
        elif ratio and ratio > _NOTABLE_RATIO and special.chdtrc(m, ratio * m) < _NOTABLE_CHANCE:
            other = ' or "negative_binomial"' * (self._family.code == likelihood.POISSON)
            notes.append(
                f"The data are overdispersed (Pearson's χ²/df is {ratio:.2f}), so intervals are "
                f'too short and large models get too much weight. Use family "quasi{self.family}"'
                f"{other}."
            )
        if self._family.code == likelihood.NEGATIVE_BINOMIAL and self.candidates.n_poisson:
            notes.append(
                f"θ is infinite in {self.candidates.n_poisson:,} of {self.space.n_models:,} models:"
                ' they show no overdispersion, and their fits are those of family "poisson".'
            )
        return tuple(notes)

    @property
    def part(self) -> int:
        if self.candidates.misfits is None:
            return self._problem.per_task(self.space.n_models)
        return super().part

    @property
    def batch(self) -> int:
        problem, models = self._problem, self.space.n_models
        cells = problem.n + models * (problem.largest + 10)
        return max(min(_BATCH_CELLS // cells, _BATCH_WORK // (models * problem.fit_work)), 16)

    @cached_property
    def _row_terms(self) -> Floats:
        return self._problem.row_terms(self._whole.coefficients[0, 0], self._kappa)

    @cached_property
    def wald(self) -> LinearEngine | None:
        if self.whole is None:
            return None
        # The score is 0 at the fit, so the working residuals would change no estimate.
        fitted = self._problem.linear_predictor(self.whole.coefficients[0, 0])
        tree, order = linear.layout(self.design, self.space)
        factor = linear.factor_design(
            self.design, order, fitted, self._row_terms[likelihood.WEIGHT]
        )
        sigma = math.sqrt(self.dispersion)
        return linear.large_sample(factor, self.space, tree, self.weighting, sigma)

    @cached_property
    def _residual_df(self) -> Floats:
        sizes = np.arange(self._problem.p + 1.0)
        if self.whole is None:  # Buckland's interval takes the least, which must be a candidate's
            sizes = np.minimum(sizes, linear.layout(self.design, self.space)[0].largest)
        return np.maximum(self._problem.n - sizes, 1)

    @property
    def _df(self) -> Floats:
        if self._family.estimates_dispersion:
            return self._residual_df
        return np.full(self._problem.p + 1, math.inf)

    @cached_property
    def _mirror(self) -> LinearEngine | None:
        """The Wald form, in which an estimated dispersion is treated as σ̂² is in a linear model."""
        weighting = replace(self.weighting, rss=float(self._df[-1]))
        return self.wald and replace(self.wald, weighting=weighting, df=self._df)

    def fits(self, start: int, stop: int) -> tuple[Ints, Floats]:
        return self.candidates.summary(start, stop)

    def loglik(self, kind: Ints, misfit: Floats) -> Floats:
        return -0.5 * self.candidates.c_hat * misfit

    def mean(self, linear_predictor: Floats) -> Floats:
        return self._problem.link.inverse(linear_predictor)[0]

    def residuals(self, design: Design | None = None) -> tuple[Floats, Floats]:
        """The global model's fitted means, and its deviance residuals over √dispersion."""
        response, lines = self._problem.response, self._row_terms
        y, mean, loss = response.values, self.mean(lines[likelihood.ETA]), lines[likelihood.LOSS]
        if self._family.code == likelihood.BINOMIAL:
            loss = loss - response.weight * (special.entr(y) + special.entr(1 - y))
        return mean, np.sign(y - mean) * np.sqrt(2 * np.maximum(loss, 0) / self.dispersion)

    def _records(self, source: Source, fit: GlobalFit | None, wald: Records | None) -> Records:
        problem = self._problem
        cost = 2 + problem.largest**2 // 100
        if self.candidates.kept is None:
            cost += problem.fit_work // 128
        refit_cost = cost + problem.fit_work // 4
        shared = self.weighting, self._df, fit, self._residual_df, wald
        return Records(source, *shared, cost=cost, refit_cost=refit_cost)

    def records(self, vectors: Floats, constants: Floats, *, response: bool = False) -> Records:
        columns = np.vstack([constants, self._problem.basis @ vectors.T])
        source = Targets(self.candidates, columns, response)
        if self._mirror is None:
            return self._records(source, None, None)
        tiles = push(self._whole, np.full((1, 1), self.dispersion), columns)
        estimate, variance = (untiled(tile)[0, : len(constants)].copy() for tile in tiles)
        if response:
            estimate, variance = on_response_scale(self._problem, estimate, variance)
        fit = GlobalFit(estimate, np.sqrt(variance), float(self._df[-1]))
        return self._records(
            source, fit, None if response else self._mirror.records(vectors, constants)
        )

    def _true_dispersion(self, sigma: float | None) -> float:
        if sigma is None:
            return self.dispersion if self._family.estimates_dispersion else 1.0
        if not self._family.estimates_dispersion or (self._family.quasi and sigma < 1):
            raise ModavgError(
                f"The {self.family} family cannot be simulated with sigma = {sigma:g}.",
                "sigma² is the dispersion of a gamma family, or of a quasi family if at least 1.",
            )
        return sigma**2

    def refused(self, simulated: Records) -> int:
        assert isinstance(simulated.source, Draws)
        return int(simulated.source.refused.sum())

    def simulated(
        self,
        vector: Floats,
        constant: float,
        coefficients: Floats,
        sigma: float | None,
        rng: np.random.Generator,
        draws: int,
    ) -> tuple[Records, Floats, Floats]:
        problem = self._problem
        if self.candidates.kept is None:
            raise ModavgError(
                f"Refitting {self.space.n_models:,} models in every draw would take too long.",
                "Use fewer candidates, or worst_coverage, which needs no refits.",
            )
        eta = (
            np.einsum("ij,j->i", self.design.matrix, coefficients)
            + problem.rows.offset[: problem.n]
        )
        kappa = self._kappa if self._family.code == likelihood.NEGATIVE_BINOMIAL else 0.0
        y = draw(problem, eta, self._true_dispersion(sigma), kappa, rng, draws)
        start = self.candidates.start.copy()
        start[0, -1, :-1] = np.linalg.solve(problem.basis.T, coefficients)
        target = np.r_[constant, problem.basis @ vector]
        source = Draws.of(problem, self.weighting, target, start, y, self.whole is not None)
        fit = wald = None
        if self._mirror is not None:
            estimate, variance = source.refits.whole[source.which].T
            fit = GlobalFit(estimate, np.sqrt(variance), float(self._df[-1]))
            near = stored(source.kind, source.refits.wald[source.which])
            wald = Records(near, self._mirror.weighting, self._df, fit)
        truths = source.truths(constant + float(vector @ coefficients))
        return self._records(source, fit, wald), truths, np.ones(draws)


def _weighting(criterion: Criterion, family: Family, n: int, p: int) -> Weighting:
    weighting = criteria.weighting(
        criterion, n=n, n_params=np.arange(p + 1.0) + family.extra_params
    )
    if weighting.criterion == "cp":
        raise ModavgError("Cp is a criterion for normal linear models.", 'Use "aic" or "aicc".')
    if family.quasi:
        return replace(weighting, name=f"Q{weighting.name}")
    if str(criterion).strip().lower().startswith("q"):
        raise ModavgError(
            f"The criterion {criterion!r} needs a ĉ, which the {family.name} family does not have.",
            'Use family "quasipoisson" or "quasibinomial".',
        )
    return weighting


def _fit_global(design: Design, problem: Problem) -> Fits | ModavgError:
    whole = problem.fit_global(problem.flat[None])
    if whole.failed.any():
        return explain(design, problem, whole.members[0])
    if problem.rows.family == likelihood.GAMMA and perfect(problem, whole).any():
        return perfect_fit_error()
    # Pearson's χ² is taken before the last step, and ĉ divides every log likelihood.
    polished = problem.fit_global(whole.as_starts())
    return whole if polished.failed.any() else polished


def fit_glm(
    design: Design, space: Space, criterion: Criterion, *, family: str, link: str | None = None
) -> GlmEngine:
    """Fit every candidate. One that has no sound fit is an error, which names the cause."""
    (n, p), law = design.matrix.shape, family_named(family)
    connection, response = link_named(link, law), checked(design, law)
    weighting = _weighting(criterion, law, n, p)
    factor = linear.factor_design(design, np.arange(p), np.zeros(n), None)
    obstacle = linear.global_obstacle(factor, linear.layout(design, space)[0], n)
    problem = prepare(design, space, response, connection, factor)
    outcome = obstacle or _fit_global(design, problem)
    if isinstance(outcome, Fits):
        whole, obstacle, start = outcome, None, outcome.as_starts()
    elif problem.largest == p:
        raise outcome
    elif law.quasi:
        raise ModavgError(f"ĉ needs the global model. {outcome.cause}", outcome.remedy)
    else:
        whole, obstacle, start = None, outcome, problem.flat[None]
    c_hat = 1.0 if whole is None else float(c_hats(problem, whole)[0])
    try:
        candidates = fit_all(Candidates(problem, weighting, start, c_hat))
    except FailedFitError as failure:
        raise explain(design, problem, failure.member) from None
    concave = not connection.bounded or law.code == likelihood.POISSON or problem.rows.canonical
    if not concave and candidates.misfits is not None:
        check_nesting(design, problem, candidates.misfits)
    return GlmEngine(space, weighting, design, candidates, whole, obstacle)
