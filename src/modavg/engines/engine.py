"""The engine protocol: what an analysis asks of whatever fitted its candidates.

An engine says what it is (`about`), and gives five things:

1. the scores of its models (`store.scores`);
2. their estimates (`store.estimates`), from which the records of any target follow;
3. the global fit (`global_estimates`) and its quadratic form (`quadratic`);
4. that fit's best small-sample `pivot`, and its rows for a sandwich (`working_fits`);
5. fresh data sets (`simulated`).
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from modavg.arrays import Floats, Ints
from modavg.design import Design
from modavg.engines.predictive import Forecast, FutureRows
from modavg.engines.r_squared import RSquared, by_likelihood
from modavg.engines.separation import Separation
from modavg.errors import ModavgError
from modavg.records.estimates import FitSource, ModelEstimates
from modavg.records.fit_tests import AddedTerms
from modavg.records.pivot import GlobalFit, Pivot, WorkingFit
from modavg.records.quadratic.form import QuadraticForm
from modavg.records.quadratic.sampler import Sampler
from modavg.records.ranking import Ranking, ScoredModels
from modavg.records.records import Records, SimulatedRecords
from modavg.records.sandwich import Sandwich
from modavg.records.source import Source
from modavg.targets import Focus, LinearTargets, Scale, Targets

# Overdispersion gets a caution when it is both this large and this unlikely by chance.
_NOTABLE_RATIO, _NOTABLE_CHANCE = 1.2, 0.05


def is_overdispersed(ratio: float, df: float) -> bool:
    """Whether Pearson's χ²/df calls for a caution."""
    return bool(ratio > _NOTABLE_RATIO and special.chdtrc(df, ratio * df) < _NOTABLE_CHANCE)


@dataclass(frozen=True, kw_only=True)
class About:
    """What an engine says of itself. Words are for readers; only the flags are ever tested."""

    noun: str  # for one candidate, as in "Poisson model"
    family: str  # empty where it is not known, and then so is the link
    link: str
    exact: bool = False  # whether coverage is exact at this sample size, not a large-sample limit
    normal_errors: bool = False  # whether the residuals should look normal
    refits_draws: bool = True  # whether `simulated` draws responses, not large-sample estimates
    has_likelihood: bool = True  # whether a profile likelihood is at hand
    has_residuals: bool = True  # whether `residuals` gives any, if there is a global model
    shared_link: bool = True  # if not, only means can be averaged
    overdispersion: float | None = None  # Pearson's χ²/df of the global model, for counts
    pivot: str | None = None  # as in "a t distribution with Satterthwaite's degrees of freedom"
    curved_pivot: str | None = None  # what can widen the limits of a target that is not linear
    methods: tuple[str, ...] = ()  # sentences on the fitting, for a paper's methods
    notes: tuple[str, ...] = ()  # what helps a reader of the results, as sentences
    cautions: tuple[str, ...] = ()  # what a reader must not miss, such as a doubtful fit


class Engine(ScoredModels):
    """Coefficients are in the order of the design's columns."""

    no_global: ModavgError | None  # why the global model cannot be fitted

    @property
    @abstractmethod
    def about(self) -> About: ...

    # Scores

    @abstractmethod
    def loglik(self, kind: Ints, misfit: Floats) -> Floats: ...

    def criterion(self, kind: Ints, misfit: Floats) -> Floats:
        return misfit + self.weighting.penalty[kind]

    def remarks(self, ranks: Ints) -> list[str]:
        """For each of these models, what sets its fit apart, such as "separated"; mostly ""."""
        return [""] * len(ranks)

    def separation(self, rank: int | None) -> Separation | None:
        """That of this candidate, or of the global model for None, if it is separated."""
        return None

    def r_squared(self, best: Ranking) -> RSquared | None:
        """By default it is known only if the model with no terms is a candidate."""
        null = int(self.space.ranks(np.zeros((1, self.space.n_terms), dtype=bool))[0])
        if null < 0 or not 0 < self.weighting.n < np.inf:
            return None
        base = self.loglik(*self.store.scores(null, null + 1))[0]
        return by_likelihood(self.loglik(best.kind, best.misfit), base, self.weighting.n)

    # Records

    @abstractmethod
    def records_of(self, source: Source, fit: GlobalFit | None) -> Records:
        """The source with this engine's weighting, degrees of freedom and costs."""

    def records(self, targets: Targets) -> Records:
        source, whole = FitSource(self.store, targets), self.global_estimates
        if whole is None:
            return self.records_of(source, None)
        wald = self.tested_form.records(self.tangent(targets))
        assert wald.global_fit is not None
        estimate, variance = whole.of(targets)
        fit = GlobalFit(estimate[0], np.sqrt(variance[0]), wald.global_fit.df)
        return replace(self.records_of(source, fit), wald=wald)

    @property
    def link(self) -> Scale | None:
        """None where the linear predictor is the mean, and has no bounds."""
        return None

    def linear_predictors(self, matrix: Floats, offset: Floats) -> LinearTargets:
        return LinearTargets(matrix, offset)

    def means(self, matrix: Floats, offset: Floats) -> Targets:
        return LinearTargets(matrix, offset, scale=self.link)

    def focused(
        self, focus: Focus, rows: object, matrix: Floats, offset: Floats
    ) -> tuple[Targets, Targets]:
        focus.require_plain()
        return self.linear_predictors(matrix, offset), self.means(matrix, offset)

    def variances(self, floor: float, only: int | None) -> pd.DataFrame | None:
        """Variance components, if there are any: the average of the models whose log weight is
        above `floor`, or those of the model of rank `only`."""
        return None

    def forecast(self, rows: FutureRows) -> Forecast:
        """How new observations are spread about their means."""
        raise ModavgError(
            "These models were fitted elsewhere, so the distribution of their response is unknown.",
            "Leave observation out, or fit them with all_subsets or candidates and a family.",
        )

    @property
    def shared_precisions(self) -> Floats | None:
        """By column, the precisions of `records.partial`, where all models have the same."""
        return None

    # The global fit

    @property
    @abstractmethod
    def global_estimates(self) -> ModelEstimates | None: ...

    @property
    @abstractmethod
    def quadratic(self) -> QuadraticForm | None:
        """The global fit as a linear model: exactly so, or in its large-sample form."""

    def needs_global(self, purpose: str) -> ModavgError:
        cause = "" if self.no_global is None else f" {self.no_global.cause}"
        return ModavgError(
            f"{purpose} needs the global model, which cannot be fitted.{cause}",
            'Use fewer terms, or a method that needs no global model, such as "envelope".',
        )

    def global_form(self, purpose: str) -> QuadraticForm:
        """`quadratic`, or the error that says why `purpose` cannot have it."""
        if self.quadratic is None:
            raise self.needs_global(purpose)
        return self.quadratic

    @property
    def tested_form(self) -> QuadraticForm:
        """The form in which tests are made: it may allow for an estimated dispersion."""
        return self.global_form("A test")

    def tangent(self, targets: Targets) -> LinearTargets:
        """The targets as linear forms in the coefficients, near the global fit."""
        if targets.linear is not None:
            return targets.linear
        width = len(self.global_form("A target that is not linear").factor.root)
        assert self.global_estimates is not None
        return targets.tangent(self.global_estimates.parameters[0], width)

    def pivot(self, targets: Targets, fit: GlobalFit) -> Pivot | None:
        """A better pivot for these targets than t on their global `fit`, if there is one."""
        return None

    @property
    def working_fits(self) -> tuple[WorkingFit, ...]:
        """One for each way to cut the rows into independent units; none without a global fit."""
        return ()

    @cached_property
    def sandwiches(self) -> tuple[Sandwich, ...]:
        return tuple(map(Sandwich.of, self.working_fits))

    def working_fit_of(self, rank: int) -> WorkingFit | None:
        """One candidate's, over the columns that it holds. It serves where there is no global."""
        return None

    def every_column_at(self, rank: int) -> Floats | None:
        """The matrix of `working_fit_of`, but with every column of the design, held or not."""
        return None

    @property
    def added_terms(self) -> AddedTerms | None:
        """Exact tests that a candidate fits, for where the global model is of no use in them."""
        return None

    @abstractmethod
    def residuals(self, design: Design) -> tuple[Floats, Floats]:
        """The global model's fitted means, and its residuals in units of their common spread."""

    # Fresh data sets

    @property
    def draws(self) -> int:
        """How many draws a simulation makes, unless the user says."""
        return 20_000

    @property
    def batch(self) -> int:
        """How many draws `simulated` should make at a time."""
        return 2**15

    def simulated(
        self,
        target: LinearTargets,
        coefficients: Floats,
        sigma: float | None,
        rng: np.random.Generator,
        draws: int,
    ) -> SimulatedRecords:
        """One target's records on fresh data sets. These are draws of the quadratic form."""
        form = self.global_form("Simulation")
        if sigma is not None and not self.about.exact:
            raise ModavgError(
                "These models are simulated in their large-sample form, which has no sigma.",
                "Leave sigma out, and scale the coefficients instead.",
            )
        sampler = Sampler.of(form, target.vectors[0])
        truth = sampler.standardised(coefficients, form.sigma if sigma is None else sigma)
        return sampler.records(truth, *sampler.noise(rng, draws))
