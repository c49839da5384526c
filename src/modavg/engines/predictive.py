"""How a new observation is spread about its linear predictor, and the limits that follow."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from modavg.arrays import Floats, Ints
from modavg.design import Design
from modavg.errors import ModavgError
from modavg.families import Family, Likelihood, Observations
from modavg.families.quantiles import invert
from modavg.numerics import parallel
from modavg.numerics.student import quantile
from modavg.targets import Focus

_FARTHEST_Z = 7.0  # distribution functions cannot tell the area beyond it from 0
_CELLS = 2**18
_FEWEST_NODES, _MOST_NODES = 15, 401


@dataclass(frozen=True, eq=False)
class FutureRows:
    """The rows to be observed. `table` is None where they are those that were fitted."""

    design: Design
    table: object
    matrix: Floats
    offset: Floats
    focus: Focus
    given_weights: Floats | None
    given_trials: Floats | None
    doubt_variance: bool = False  # the residuals contradict the family's, so allow for theirs

    def _by_row(self, name: str, given: Floats | None, fitted: Floats | None) -> Floats:
        if given is not None:
            return given
        if fitted is not None and self.table is None:
            return fitted
        if fitted is not None and np.ptp(fitted):
            raise ModavgError(
                f"The fitted rows differ in their {name}, and so does their spread.",
                f"Give those of the new rows, with {name}=.",
            )
        return np.full(len(self.offset), 1.0 if fitted is None else fitted[0])

    def precisions(self) -> Floats:
        """For families whose prior weights divide the variance."""
        return self._by_row("weights", self.given_weights, self.design.weights)

    def trials(self, fitted: Floats) -> Floats:
        return self._by_row("trials", self.given_trials, fitted)

    def require_unused(self, *, weights: bool, trials: bool) -> None:
        if trials and self.given_trials is not None:
            raise ModavgError("The response is not successes out of trials.", "Leave trials out.")
        if weights and self.given_weights is not None:
            raise ModavgError(
                "In this family a weight counts rows, and does not change a row's spread.",
                "Leave weights out. For a binomial response, give trials.",
            )


@dataclass(frozen=True, eq=False)
class PredictiveLaw:
    """The family at each row, mixed over a normal linear predictor. Arrays end with the rows."""

    likelihood: Likelihood
    others: Floats  # the predictors of the parts after the mean's
    trials: Floats
    spread: Floats  # the variance of the random effects that no row has shown
    df: Floats  # on which that variance and the dispersion are estimated

    def take(self, rows: Ints | slice) -> Self:
        arrays = {name: getattr(self, name)[..., rows] for name in ("others", "trials", "spread")}
        return replace(self, df=self.df[rows], **arrays)

    def widened(self, predictor: Floats, alpha: float) -> Floats:
        """An observation's standard deviation and limits, from the linear predictor's estimate,
        standard error and limits. Where that has no limit, the observation's is its range's."""
        estimate, std_error, *given = predictor
        usual = estimate + np.outer([-1, 1], quantile(self.df, alpha / 2) * std_error)
        lower, upper = np.where(np.isinf(given), usual, given)
        result = self._spread_over(lower, upper, alpha)
        ends = np.array(self.likelihood.family.support.limits)[:, None]
        return np.vstack([result[0], np.where(np.isinf(given), ends, result[1:])])

    def _spread_over(self, lower: Floats, upper: Floats, alpha: float) -> Floats:
        """The predictor is taken as normal with these limits, to carry whatever they allow for.

        Both tails move out as t's do from the normal's, for the error in the variances.
        """
        t = np.minimum(quantile(self.df, alpha / 2), 1e3)
        centre, error = (lower + upper) / 2, (upper - lower) / (2 * t)
        sd = np.sqrt(error**2 + self.spread)
        if self.likelihood.family.least_squares:
            total = np.sqrt(sd**2 + self.likelihood.variance([centre, *self.others], self.trials))
            return np.array([total, centre - t * total, centre + t * total])
        z, pieces = np.minimum(t, _FARTHEST_Z), []
        nodes = self._nodes(centre, sd, z)
        cells = len(nodes) * (int(self.trials.max()) if _adds_up(self.likelihood) else 1)
        for rows in (slice(*ends) for ends in parallel.cut(0, len(t), _CELLS // cells + 1)):
            mixture = _Mixture(self.take(rows), centre[rows] + sd[rows] * nodes[:, None], nodes)
            pieces.append(mixture.summary(z[rows]))
        return np.hstack(pieces)

    def _nodes(self, centre: Floats, sd: Floats, z: Floats) -> Floats:
        """Equally spaced normal scores, closer than the family's own spread is wide."""
        own = link_variance(
            replace(self.likelihood, zeros=None), [centre + z * sd, *self._kept], self.trials
        )
        reach = math.sqrt(z.max() ** 2 + 16)
        with np.errstate(all="ignore"):
            ratio = np.nan_to_num(sd / np.sqrt(np.minimum(own, 1)), posinf=_MOST_NODES).max()
        count = np.clip(2 * reach * math.hypot(1, ratio) / 0.9, _FEWEST_NODES, _MOST_NODES)
        return np.linspace(-reach, reach, int(count))

    @property
    def _kept(self) -> list[Floats]:
        parts = zip(self.likelihood.parts[1:], self.others, strict=True)
        return [own for part, own in parts if part != "zero"]


def link_variance(likelihood: Likelihood, predictors: list[Floats], trials: Any) -> Floats:
    """The response's variance, moved to the link scale by the delta method."""
    slope = likelihood.mean(predictors, trials)[1][0]
    return np.asarray(likelihood.variance(predictors, trials) / np.maximum(slope**2, 1e-300))


def _adds_up(likelihood: Likelihood) -> bool:
    """Whether the family's distribution function is a sum over the counts, best taken once."""
    return likelihood.family.binary and type(likelihood.family).cdf is Family.cdf


class _Mixture:
    """The family at each row, averaged over nodes of its linear predictor."""

    def __init__(self, law: PredictiveLaw, predictors: Floats, nodes: Floats) -> None:
        self.likelihood, self.trials = law.likelihood, law.trials
        if law.likelihood.link.bounded:
            predictors = np.maximum(predictors, 1e-9 * np.abs(predictors).max(axis=0))
        self.predictors, self.shares = [predictors, *law.others], special.softmax(-(nodes**2) / 2)

    @cached_property
    def _table(self) -> Floats:
        """By count and row, the distribution function."""
        counts, ones = np.arange(self.trials.max() + 1)[:, None, None], np.ones(1)
        rows = Observations(np.minimum(counts / self.trials, 1), self.trials, ones)
        chances = np.exp(self.likelihood.terms(((),), rows, self.predictors)[0])
        return np.cumsum(self.shares @ chances, axis=0)

    def cdf(self, y: Floats) -> Floats:
        if _adds_up(self.likelihood):
            return np.asarray(self._table[np.round(y * self.trials).astype(int), np.arange(len(y))])
        return np.asarray(self.shares @ self.likelihood.cdf(y, self.predictors, self.trials))

    def summary(self, z: Floats) -> Floats:
        means = self.likelihood.mean(self.predictors, self.trials)[0]
        variances = self.likelihood.variance(self.predictors, self.trials)
        sd = np.sqrt(self.shares @ (variances + (means - self.shares @ means) ** 2))
        typical, support = means[len(means) // 2], self.likelihood.family.support
        lower, upper = (
            invert(self.cdf, support, area, typical, self.trials) for area in special.ndtr([-z, z])
        )
        return np.array([sd, np.where(lower < 1e-100 * typical, 0, lower), upper])


class Forecast(NamedTuple):
    """One of the two. A linear model has `noise`: each row's variance at the global model's σ̂."""

    noise: Floats | None = None
    law: PredictiveLaw | None = None
