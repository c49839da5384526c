"""A family with its link and its extra zeros: all that an engine needs to know about one row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from modavg.arrays import Floats, Ints
from modavg.design import Design
from modavg.errors import ModavgError
from modavg.families.algebra import ONE, Expr, combination, derivative, parts_of, summands, where
from modavg.families.compiled import (
    DATA,
    NONZERO,
    RESPONSE,
    TRIALS,
    WEIGHT,
    address_of,
    cases_of,
    predictor,
)
from modavg.families.evaluation import evaluate
from modavg.families.family import Family, Parameter, Parameters, family_named
from modavg.families.functions import exp, expit, held
from modavg.families.links import Link
from modavg.families.supports import Observations
from modavg.families.zeros import EXTRA_ZEROS, ZERO_PROBABILITY, ExtraZeros

Derivatives: TypeAlias = tuple[tuple[int, ...], ...]  # each by the indices of its predictors
Predictors: TypeAlias = Sequence[ArrayLike] | Floats  # one array for each part; they broadcast

# Counts that are cut off at 0 are all 1 at such a mean. Below it, the density is a ratio of two
# numbers that lose their digits.
_LEAST_RATE, _LEAST_CHANCE = 1e-13, 1e-8
_OF_DATA = frozenset(name.op for name in DATA)
T = TypeVar("T")


def _shared(find: Callable[["Likelihood"], T]) -> T:
    """A property that is found once for equal likelihoods. It is kept outside them, since an
    expression is not itself once it has been pickled."""
    return cast(T, property(cache(find)))


@dataclass(frozen=True)
class Likelihood:
    family: Family
    link: Link
    zeros: ExtraZeros | None = None

    @property
    def _others(self) -> dict[str, Parameter]:
        zero = ZERO_PROBABILITY if self.zeros else None
        named = {"dispersion": self.family.dispersion, "zero": zero, "shape": self.family.shape}
        return {part: parameter for part, parameter in named.items() if parameter}

    @property
    def parts(self) -> tuple[str, ...]:
        """The linear predictors, in the order that every method takes them."""
        return ("mean", *self._others)

    @property
    def bounds(self) -> Floats:
        """By part, the limits of its predictor. A fit at one is an ordinary fit on the boundary."""
        return np.array([(-np.inf, np.inf), *(other.bounds for other in self._others.values())])

    @property
    def vanishing(self) -> Ints:
        """By part, the sign of the infinite predictor at which it has no effect; 0 if none."""
        return np.array([0, *(other.vanishes for other in self._others.values())])

    @property
    def log_concave(self) -> bool:
        """Whether the log density is concave in the mean's predictor."""
        return self.zeros is None and self.link.name in self.family.concave_links

    def part_link(self, part: str) -> Link:
        return self._others[part].link if part in self._others else self.link

    def _predictor(self, part: str) -> Expr:
        return held(*self._others[part].bounds)(predictor(self.parts.index(part)))

    @_shared
    def row(self) -> Parameters[Expr]:
        """The family's parameters, in terms of the linear predictors."""
        eta = self.link.within_reach(predictor(0))
        if self.zeros is not None and self.zeros.truncates and self.family.discrete:
            least = _LEAST_CHANCE if self.family.binary else _LEAST_RATE
            eta = held(float(self.link.of(np.asarray(least))), 1e300)(eta)
        dispersion, shape = (
            self.part_link(part).mean(self._predictor(part)) if part in self._others else ONE
            for part in ("dispersion", "shape")
        )
        trials = TRIALS if self.family.binary or self.family.least_squares else ONE
        return Parameters(self.link.mean(eta), self.link.complement(eta), trials, dispersion, shape)

    @_shared
    def _at_zero(self) -> Expr | None:
        if 0 not in self.family.support.ends:
            return None
        return cases_of(self.family.log_density(RESPONSE, self.row))[0]

    @_shared
    def log_density(self) -> Expr:
        own = self.family.log_density(RESPONSE, self.row)
        if self.zeros is None:
            return own
        return self.zeros.log_density(self._predictor("zero"), self._at_zero, own)

    def kernel(self, derivatives: Derivatives, *, whole: bool = True) -> int:
        """The address, for `row_terms`, of these derivatives of weight × log density.

        The density itself, `()`, lacks the `constant`, and unless `whole` also the other terms
        that are free of the mean. An address is valid in this process only.
        """
        return address_of(_lines(self, derivatives, whole), len(self._others))

    def observe(self, design: Design) -> Observations:
        return self.family.observe(design, extra_zeros=self.zeros is not None)

    def constant(self, rows: Observations) -> Floats:
        """The terms of the log likelihood that hold only data, summed over the last axis."""
        terms = evaluate([WEIGHT * _terms(self)[0]], _data(rows))[0]
        return np.asarray(terms.sum(axis=-1))

    def terms(self, derivatives: Derivatives, rows: Observations, predictors: Predictors) -> Floats:
        """Derivatives of each row's weight × log density, with nothing left out."""
        lines = [WEIGHT * derivative(self.log_density, *map(predictor, by)) for by in derivatives]
        return evaluate(lines, _data(rows) | _symbols(predictors))

    def start(self, rows: Observations) -> Floats:
        """Constant predictors that match the response's mean and variance, off the boundary."""
        y, weight = rows.values, rows.units
        start = np.zeros(len(self.parts))
        if self.zeros is not None:
            share = np.average(y == 0, weights=rows.weight) / (1 if self.zeros.truncates else 2)
            start[self.parts.index("zero")] = ZERO_PROBABILITY.link.of(np.clip(share, 0.02, 0.98))
            weight = weight * np.where(y == 0, 0.5 * (0 in self.family.support.ends), 1)
        mean = np.average(y, weights=weight)
        start[0] = self.link.of(np.asarray(mean))
        if self.family.dispersion is not None:
            grid = np.arange(*self.family.dispersion.bounds, 0.25)
            given = _symbols([start[0], grid, *start[2:]]) | {TRIALS: rows.trials.mean()}
            variances = evaluate([self.family.variance(self.row)], given)[0]
            wanted = np.average((y - mean) ** 2, weights=weight)
            wanted = np.clip(wanted, 1.1 * variances.min(), 0.9 * variances.max())
            start[1] = grid[np.abs(np.log(variances / wanted)).argmin()]
        return start

    @_shared
    def _share(self) -> Expr:
        """The factor of the family's density away from 0."""
        if self.zeros is None:
            return ONE
        return expit(-self._predictor("zero")) / self.zeros.kept(self._at_zero)

    @_shared
    def _mean(self) -> Expr:
        return self._share * self.row.mean

    @_shared
    def _variance(self) -> Expr:
        share, row = self._share, self.row
        return share * (self.family.variance(row) + (1 - share) * row.mean**2)

    def _given(self, predictors: Predictors, trials: ArrayLike) -> dict[Expr, ArrayLike]:
        given = _symbols(predictors) | {TRIALS: trials}
        if self.link.bounded:
            given[predictor(0)] = np.maximum(given[predictor(0)], 0.0)
        return given

    def mean(self, predictors: Predictors, trials: ArrayLike = 1.0) -> tuple[Floats, Floats]:
        """The response's mean from all parts, and by part its slope in that part's predictor."""
        slopes = [derivative(self._mean, predictor(j)) for j in range(len(self.parts))]
        values = evaluate([self._mean, *slopes], self._given(predictors, trials))
        return values[0, ...], values[1:]

    def variance(self, predictors: Predictors, trials: ArrayLike = 1.0) -> Floats:
        return evaluate([self._variance], self._given(predictors, trials))[0, ...]

    def _arrays(
        self, predictors: Predictors, trials: ArrayLike
    ) -> tuple[Parameters[Floats], Floats, Floats]:
        """The family's parameters, π, and the probability that a hurdle cuts off the family."""
        zero = cut = ONE - 1
        if self.zeros is not None:
            zero, at_zero = expit(self._predictor("zero")), self._at_zero
            cut = exp(at_zero) if self.zeros.truncates and at_zero is not None else cut
        lines = [*vars(self.row).values(), zero, cut]
        values = evaluate(lines, self._given(predictors, trials) | {TRIALS: np.atleast_1d(trials)})
        return Parameters(*values[:-2]), values[-2], np.minimum(values[-1], 1 - 1e-12)

    def draw(
        self, rng: np.random.Generator, predictors: Predictors, trials: ArrayLike = 1.0
    ) -> Floats:
        """One response for each cell of the broadcast predictors."""
        row, zero, cut = self._arrays(predictors, trials)
        y = np.array(self.family.draw(rng, row), dtype=float)
        if self.zeros is None:
            return y
        if (again := (y == 0) & (cut > 0)).any():
            own = Parameters(*(value[again] for value in vars(row).values()))
            y[again] = self.family.quantile(rng.uniform(cut[again] + 1e-13, 1), own)
        return np.where(rng.random(y.shape) < zero, 0.0, y)

    def cdf(self, y: ArrayLike, predictors: Predictors, trials: ArrayLike = 1.0) -> Floats:
        """P(Y ≤ y)."""
        values, trials, *each = np.broadcast_arrays(np.atleast_1d(y), trials, *predictors)
        row, zero, cut = self._arrays(each, trials)
        low, high = self.family.support.limits
        inside = np.clip(values, low, high)
        if self.family.discrete:
            inside = np.floor(inside * row.trials + 1e-7) / row.trials
        own = np.maximum(self.family.cdf(inside, row) - cut, 0) / (1 - cut)
        return np.where(values < low, 0.0, zero + (1 - zero) * own)

    def quantile(self, p: ArrayLike, predictors: Predictors, trials: ArrayLike = 1.0) -> Floats:
        """The least y with P(Y ≤ y) ≥ p."""
        chance, trials, *each = np.broadcast_arrays(np.atleast_1d(p), trials, *predictors)
        row, zero, cut = self._arrays(each, trials)
        own = cut + (1 - cut) * np.maximum(chance - zero, 0) / (1 - zero)
        return np.where(chance <= zero, 0.0, self.family.quantile(own, row))


def _data(rows: Observations) -> dict[Expr, ArrayLike]:
    return {RESPONSE: rows.values, TRIALS: rows.trials, WEIGHT: rows.weight}


def _symbols(predictors: Predictors) -> dict[Expr, ArrayLike]:
    return {predictor(j): values for j, values in enumerate(predictors)}


def _sorted_terms(density: Expr) -> list[Expr]:
    groups: list[list[tuple[float, Expr]]] = [[], [], []]
    for coefficient, term in summands(density):
        group = 0 if term.inputs <= _OF_DATA else 1 + (predictor(0).op in term.inputs)
        groups[group].append((coefficient, term))
    return [combination(group) for group in groups]


@cache
def _terms(likelihood: Likelihood) -> list[Expr]:
    """The log density's terms: of the data alone, of other parts too, and those with the mean."""
    density = likelihood.log_density
    if NONZERO not in parts_of(density):
        return _sorted_terms(density)
    pairs = zip(*map(_sorted_terms, cases_of(density)), strict=True)
    return [where(NONZERO, elsewhere, at_zero) for at_zero, elsewhere in pairs]


@cache
def _lines(likelihood: Likelihood, derivatives: Derivatives, whole: bool) -> tuple[Expr, ...]:
    _, free, with_mean = _terms(likelihood)
    value = WEIGHT * (with_mean + free if whole else with_mean)
    if likelihood.link.bounded:
        value = where(predictor(0) > 0, value, -np.inf)
    return tuple(
        WEIGHT * derivative(with_mean + free, *map(predictor, by)) if by else value
        for by in derivatives
    )


def likelihood_named(family: str, link: str | None = None, zeros: str | None = None) -> Likelihood:
    """The likelihood for a user's `family=` and `link=`. `zeros` is "inflation" or "hurdle"."""
    law = family_named(family)
    if zeros is not None and (law.quasi or law.support.limits[0] != 0):
        raise ModavgError(
            f"The {law.name} family cannot have zero inflation or a hurdle.",
            'Use a family such as "poisson", "negative_binomial", "binomial", "gamma" or "beta".',
        )
    return Likelihood(law, law.link_named(link), None if zeros is None else EXTRA_ZEROS[zeros])
