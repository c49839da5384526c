"""What a ModelSet sees of a set of generalised linear models."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Criterion, Weighting
from modavg.design import Design
from modavg.engines import setup
from modavg.engines.draws import too_many_to_refit
from modavg.engines.engine import About, Engine
from modavg.engines.glm import edge, row_lines
from modavg.engines.glm.candidates import FailedFitError, GlmCandidates, fit_all
from modavg.engines.glm.curved import CurvedPivot, FirthLikelihood
from modavg.engines.glm.diagnosis import check_nesting, explain
from modavg.engines.glm.draws import GlmDraws, draw
from modavg.engines.glm.fits import GlmFits
from modavg.engines.glm.fitting import Fitter, c_hats, dispersions, perfect
from modavg.engines.glm.pivots import best_pivot, cox_reid, profile_df, profiles_curved_targets
from modavg.engines.glm.predictive import predictive_law
from modavg.engines.glm.problem import GlmProblem, prepare
from modavg.engines.glm.remarks import describe
from modavg.engines.predictive import Forecast, FutureRows
from modavg.engines.r_squared import RSquared, by_likelihood, null_model
from modavg.engines.separation import Separation
from modavg.errors import ModavgError
from modavg.families import Likelihood, Link
from modavg.families.classic import ClassicFamily
from modavg.records.estimates import ModelEstimates
from modavg.records.frequencies import with_frequencies
from modavg.records.pivot import GlobalFit, Pivot, StudentPivot, WorkingFit
from modavg.records.quadratic.factor import perfect_fit_error
from modavg.records.quadratic.form import QuadraticForm
from modavg.records.ranking import Ranking
from modavg.records.records import Records, SimulatedRecords
from modavg.records.source import Source
from modavg.space import Space
from modavg.targets import LinearTargets, Targets

_BATCH_CELLS = 2**23
_BATCH_WORK = 2**32  # about nanoseconds


@dataclass(frozen=True, eq=False)
class GlmEngine(Engine):
    space: Space
    weighting: Weighting
    design: Design
    candidates: GlmCandidates
    whole: GlmFits | None  # the global model's fit
    no_global: ModavgError | None
    _separations: dict[int | None, Separation | None] = field(default_factory=dict, repr=False)

    @property
    def _problem(self) -> GlmProblem:
        return self.candidates.problem

    @property
    def _family(self) -> ClassicFamily:
        return self._problem.family

    @property
    def _whole(self) -> GlmFits:
        if self.whole is None:
            assert self.no_global is not None
            raise ModavgError(*self.no_global.args)
        return self.whole

    @cached_property
    def about(self) -> About:
        return describe(self.design, self.candidates, self.whole)

    def remarks(self, ranks: Ints) -> list[str]:
        word = "mean of 0" if self.link.bounded else "separated"
        return [word * own for own in self.candidates.at_edge(ranks).tolist()]

    def separation(self, rank: int | None) -> Separation | None:
        if rank is not None and not self.candidates.unusual.at_edge:
            return None
        if rank not in self._separations:
            fit = self._whole if rank is None else self.candidates.fits(rank, rank + 1)
            problem = self._problem
            self._separations[rank] = edge.separation_of(problem, problem.data, fit.by_data_set())
        return self._separations[rank]

    @property
    def link(self) -> Link:
        return self._problem.link

    @cached_property
    def _leading(self) -> GlmFits:
        """The fit whose dispersion stands for the set's: the global one, or else the best."""
        if self.whole is not None:
            return self.whole
        rank = int(self.best(1).ranks[0])
        return self.candidates.fits(rank, rank + 1)

    def _factor(self, fit: GlmFits) -> float:
        return float(dispersions(self._problem, fit, self.candidates.c_hat)[0, 0])

    @property
    def dispersion(self) -> float:
        """The factor of the leading model's variances: ĉ, the gamma's φ̂, or 1."""
        return self._factor(self._leading)

    @property
    def theta(self) -> float | None:
        """The global negative binomial model's θ."""
        if not self._problem.rows.joint or self.whole is None:
            return None
        return 1 / self.whole.kappa if self.whole.kappa else math.inf

    @cached_property
    def global_estimates(self) -> ModelEstimates | None:
        return self.whole and self.candidates.estimates_of(self.whole)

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

    def _lines(self, fits: GlmFits, *which: int) -> Floats:
        """Some of the `row_lines` at one model's fit."""
        eta = self._problem.eta(fits.by_data_set().gamma[0])
        return self._problem.lines(which, eta, fits.kappa)

    @cached_property
    def quadratic(self) -> QuadraticForm | None:
        if self.whole is None:
            return None
        # The score is 0 at the fit, so the working residuals would change no estimate.
        fitted = self._problem.linear_predictor(self.whole.coefficients[0, 0])
        tree, order = setup.layout(self.design, self.space)
        (weight,) = self._lines(self.whole, row_lines.EXPECTED)
        factor = setup.factor_design(self.design, order, fitted, weight)
        sigma = math.sqrt(self.dispersion)
        return setup.wald_form(factor, self.space, tree, self.weighting, sigma)

    @cached_property
    def _residual_df(self) -> Floats:
        sizes = np.arange(self._problem.p + 1.0)
        if self.whole is None:  # Buckland's interval takes the least, which must be a candidate's
            sizes = np.minimum(sizes, setup.layout(self.design, self.space)[0].largest)
        return np.maximum(self._problem.n - sizes, 1)

    @property
    def _estimates_factor(self) -> bool:
        return self._family.quasi or self._family.scaled

    @property
    def _df(self) -> Floats:
        if self._estimates_factor:
            return self._residual_df
        return np.full(self._problem.p + 1, math.inf)

    @cached_property
    def tested_form(self) -> QuadraticForm:
        """An estimated dispersion is treated as σ̂² is in a linear model."""
        weighting = replace(self.weighting, rss=float(self._df[-1]))
        return replace(super().tested_form, weighting=weighting, df=self._df)

    @property
    def store(self) -> GlmCandidates:
        return self.candidates

    def loglik(self, kind: Ints, misfit: Floats) -> Floats:
        return -0.5 * self.candidates.c_hat * misfit

    @cached_property
    def _null_loglik(self) -> float:
        null = fit_glm(*null_model(self.design), "aic", Likelihood(self._family, self.link))
        return float(null.loglik(*null.store.scores(0, 1))[0])

    def r_squared(self, best: Ranking) -> RSquared:
        return by_likelihood(
            self.loglik(best.kind, best.misfit), self._null_loglik, self._problem.n
        )

    def forecast(self, rows: FutureRows) -> Forecast:
        fit = self._leading if self.whole is None else self._adjusted
        factor = self._factor(fit)
        if rows.doubt_variance and self.about.overdispersion:
            factor = max(factor, self.about.overdispersion)
        return Forecast(law=predictive_law(self._problem, fit, factor, rows))

    def residuals(self, design: Design | None = None) -> tuple[Floats, Floats]:
        """The global model's fitted means, and its deviance residuals over √dispersion."""
        problem = self._problem
        y, eta = problem.observed.values, problem.eta(self._whole.coefficients[0, 0])
        with np.errstate(divide="ignore"):
            saturated = np.clip(self.link.of(y), 1e-150 if self.link.bounded else -700, None)
        saturated[np.isposinf(saturated)] = 700
        own, least = problem.lines(
            (row_lines.LOSS,), np.array([eta, saturated]), self._whole.kappa
        )[0]
        mean = self.link.inverse(eta)[0]
        return mean, np.sign(y - mean) * np.sqrt(2 * np.maximum(own - least, 0) / self.dispersion)

    @cached_property
    def _adjusted(self) -> GlmFits:
        """The global fit that limits rest on: at Cox and Reid's θ, where there is a θ."""
        problem = self._problem
        if not problem.rows.joint:
            return self._whole
        return cox_reid(problem, problem.data, self._whole.by_data_set()).side_by_side()

    @cached_property
    def _penalised(self) -> FirthLikelihood | None:
        problem = self._problem
        if not profiles_curved_targets(problem):
            return None
        fit = problem.penalise(self._adjusted.by_data_set(), problem.data).side_by_side()
        return None if fit.failed.any() else FirthLikelihood(problem, fit, self.candidates.c_hat)

    def pivot(self, targets: Targets, fit: GlobalFit) -> Pivot | None:
        pivot = self._unpenalised_pivot(targets, fit)
        if targets.linear is not None or self._penalised is None:
            return pivot
        delta = pivot or StudentPivot(fit.estimate, fit.std_error, np.full(len(targets), fit.df))
        return CurvedPivot(self._penalised, targets, profile_df(self._problem, fit.df), delta)

    def _unpenalised_pivot(self, targets: Targets, fit: GlobalFit) -> Pivot | None:
        problem, linear, which = self._problem, targets.linear, np.zeros(len(targets), np.int64)
        if self._family.dispersion is None and not self._whole.at_edge.any():
            return None
        if problem.rows.joint:
            estimate, variance = self.candidates.estimates_of(self._adjusted).of(targets)
            fit = GlobalFit(estimate[0], np.sqrt(variance[0]), fit.df)
        columns = None if linear is None else problem.coordinates.columns(linear).T
        y, whole = problem.observed.values[None], self._adjusted.by_data_set()
        return best_pivot(problem, y, whole, which, columns, np.array([self.candidates.c_hat]), fit)

    def _working_fits(self, fit: GlmFits) -> tuple[WorkingFit, ...]:
        problem, held = self._problem, fit.members[0]
        score, weight = self._lines(fit, row_lines.SCORE, row_lines.EXPECTED)
        matrix = self.design.matrix if held.all() else self.design.matrix[:, held]
        root, k = np.sqrt(weight), int(held.sum())
        by_row = WorkingFit(
            matrix * root[:, None],
            score / np.where(root > 0, root, 1.0),
            self._factor(fit),
            float(problem.n - k) if self._estimates_factor else math.inf,
            sampling_weights=problem.observed.sampled,
            root=problem.basis[np.ix_(held, held)].T @ np.linalg.inv(fit.triangles()[0]).T,
        )
        if self._estimates_factor:
            return (by_row,)
        counts, design = problem.observed.weight, self.design
        return with_frequencies(by_row, counts, design.matrix, counted=design.counted)

    @cached_property
    def working_fits(self) -> tuple[WorkingFit, ...]:
        return () if self.whole is None else self._working_fits(self._adjusted)

    def working_fit_of(self, rank: int) -> WorkingFit:
        return self._working_fits(self.candidates.fits(rank, rank + 1))[0]

    def every_column_at(self, rank: int) -> Floats:
        (weight,) = self._lines(self.candidates.fits(rank, rank + 1), row_lines.EXPECTED)
        return np.asarray(self.design.matrix * np.sqrt(weight)[:, None])

    def records_of(self, source: Source, fit: GlobalFit | None) -> Records:
        problem = self._problem
        cost = 2 + problem.largest**2 // 100
        if not self.candidates.has_room:
            cost += problem.fit_work // 128
        refit_cost = cost + problem.fit_work // 4
        shared = self.weighting, self._df, fit, self._residual_df
        return Records(source, *shared, cost=cost, refit_cost=refit_cost)

    def _true_dispersion(self, sigma: float | None) -> float:
        if sigma is None:
            return self.dispersion if self._estimates_factor else 1.0
        if not self._estimates_factor or (self._family.quasi and sigma < 1):
            raise ModavgError(
                f"The {self._family.name} family cannot be simulated with sigma = {sigma:g}.",
                "sigma² is the dispersion of a gamma family, or of a quasi family if at least 1.",
            )
        return sigma**2

    def simulated(
        self,
        target: LinearTargets,
        coefficients: Floats,
        sigma: float | None,
        rng: np.random.Generator,
        draws: int,
    ) -> SimulatedRecords:
        problem = self._problem
        if not self.candidates.has_room:
            raise too_many_to_refit(self.space.n_models)
        eta = np.einsum("ij,j->i", self.design.matrix, coefficients)
        eta += problem.rows.offset[: problem.n]
        y = draw(problem, eta, self._true_dispersion(sigma), self._leading.kappa, rng, draws)
        starts = self.candidates.fitter.starts.copy()
        starts[0, -1, :-1] = np.linalg.solve(problem.basis.T, coefficients)
        fitter, column = Fitter(problem, problem.data, starts), problem.coordinates.columns(target)
        drawn = GlmDraws.of(fitter, self.weighting, column[:, 0], y, self.whole is not None)
        truths = drawn.truths(float(target.at(coefficients[None])[0][0, 0]))
        refused = int(drawn.refused.sum())
        records, ends = self._records_of_draws(drawn), partial(drawn.open_ends, target)
        return SimulatedRecords(records, truths, np.ones(draws), refused, ends)

    def _records_of_draws(self, drawn: GlmDraws) -> Records:
        if self.whole is None:
            return self.records_of(drawn.source, None)
        estimate, variance = drawn.whole.record[drawn.which].T
        fit = GlobalFit(estimate, np.sqrt(variance), float(self._df[-1]))
        wald = Records(drawn.wald_source, self.tested_form.weighting, self._df, fit)
        return replace(self.records_of(drawn.source, fit), wald=wald, pivot=drawn.pivot(fit.df))


def _weighting(criterion: Criterion, family: ClassicFamily, n: int, p: int) -> Weighting:
    extra = family.quasi or family.dispersion is not None
    weighting = setup.likelihood_weighting(criterion, n, np.arange(p + 1.0) + extra)
    if family.quasi:
        return replace(weighting, name=f"Q{weighting.name}")
    if str(criterion).strip().lower().startswith("q"):
        raise ModavgError(
            f"The criterion {criterion!r} needs a ĉ, which the {family.name} family does not have.",
            'Use family "quasipoisson" or "quasibinomial".',
        )
    return weighting


def _fit_global(design: Design, fitter: Fitter) -> GlmFits | ModavgError:
    problem, whole = fitter.problem, fitter.fit_global()
    if whole.failed.any():
        return explain(design, problem, whole.members[0])
    if perfect(problem, whole).any():
        return perfect_fit_error()
    if whole.at_edge.any():
        if problem.largest < problem.p and edge.completely_separated(problem, whole.by_data_set()):
            return ModavgError("The global model fits every row perfectly.", "Use fewer terms.")
        return whole
    # Pearson's χ² is taken before the last step, and ĉ divides every log likelihood.
    polished = problem.maximise(whole.members, whole.as_starts(), problem.data)
    return whole if polished.failed.any() else polished


def fit_glm(
    design: Design, space: Space, criterion: Criterion, likelihood: Likelihood
) -> GlmEngine:
    """Fit every candidate. One that has no sound fit is an error, which names the cause."""
    (n, p), family = design.matrix.shape, cast(ClassicFamily, likelihood.family)
    observed, tree = likelihood.observe(design), setup.layout(design, space)[0]
    factor = setup.factor_design(design, np.arange(p), np.zeros(n), None)
    # With no dispersion to estimate, a row of several counts or trials can have its own mean.
    single = family.binary and observed.single_trials
    saturable = not (family.quasi or family.dispersion or single)
    no_global = setup.why_no_global(factor, tree, n, saturable=saturable)
    weighting = _weighting(criterion, family, n, p)
    if tree.largest == n and weighting.criterion == "aicc":
        weighting = _weighting("aic", family, n, p)
    problem = prepare(design, space, family, likelihood.link, observed, factor)
    fitter, whole = Fitter.observed(problem), None
    outcome = no_global or _fit_global(design, fitter)
    if not isinstance(outcome, ModavgError):
        whole, fitter = outcome, fitter.started_at(outcome)
    elif problem.largest == p:
        raise outcome
    elif family.quasi:
        raise ModavgError(f"ĉ needs the global model. {outcome.cause}", outcome.remedy)
    else:
        no_global = outcome
    c_hat = 1.0 if whole is None else float(c_hats(problem, whole)[0])
    try:
        candidates = fit_all(GlmCandidates(fitter, weighting, c_hat))
    except FailedFitError as failure:
        raise explain(design, problem, failure.member) from None
    if not likelihood.log_concave and candidates.misfits is not None:
        check_nesting(design, problem, candidates.misfits)
    return GlmEngine(space, weighting, design, candidates, whole, no_global)
