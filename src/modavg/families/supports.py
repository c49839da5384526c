"""The values that a response can take, and a response checked against them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from modavg.arrays import Bools, Floats
from modavg.design import Design
from modavg.errors import ModavgError, listing

_WHOLE = 1e-7
_LARGEST_COUNT = 1e15
_WIDEST = 1e60  # of a measurement, or of its reciprocal


@dataclass(frozen=True, eq=False)
class Observations:
    """A row's log density is multiplied by its weight. Its value is a mean of `trials` units."""

    values: Floats
    trials: Floats
    weight: Floats
    sampled: bool = False  # the weights are a survey's: they have mean 1, and do not count rows

    @property
    def single_trials(self) -> bool:
        """Whether every row is one success or one failure."""
        return bool((self.trials == 1).all() and np.isin(self.values, (0, 1)).all())

    @property
    def units(self) -> Floats:
        """By row, how many trials it counts for."""
        return self.weight * self.trials

    def data(self) -> Floats:
        """The rows as `row_terms` reads them."""
        return np.column_stack([self.values, self.trials, self.weight])

    def with_sampling_weights(self) -> "Observations":
        """Weights that are not whole cannot count rows, and their scale means nothing."""
        if not is_fractional(self.weight).any():
            return self
        return replace(self, weight=self.weight / self.weight.mean(), sampled=True)


def is_fractional(values: Floats) -> Bools:
    return np.asarray(np.abs(values - np.round(values)) > _WHOLE)


def refuse(design: Design, wrong: Bools, remedy: str) -> None:
    if wrong.any():
        count, first = int(wrong.sum()), int(wrong.argmax())
        value = f"{design.response[first]:g} in {design.row_name(first)}"
        others = f", one of {count} such values" if count > 1 else ""
        raise ModavgError(f"The response {design.response_name!r} has {value}{others}.", remedy)


@dataclass(frozen=True)
class Support(ABC):
    discrete: ClassVar[bool] = False  # value × trials is whole
    binary: ClassVar[bool] = False  # successes and failures
    limits: ClassVar[tuple[float, float]] = (0.0, np.inf)
    # The limits that have a probability of their own, and what rows there are called.
    ends: ClassVar[dict[float, str]] = {}

    @abstractmethod
    def check(self, design: Design, rows: Observations, extra_zeros: bool) -> Observations:
        """Refuse values outside the support. With `extra_zeros`, another part explains a 0."""

    def sides(self, y: Floats) -> Floats:
        """−1 at the lower of the `ends`, 1 at the upper, and 0 elsewhere."""
        return np.where(np.isin(y, list(self.ends)), np.where(y == self.limits[0], -1.0, 1.0), 0.0)

    def observe(self, design: Design, *, extra_zeros: bool = False) -> Observations:
        if not self.binary and (design.response_labels or design.trials is not None):
            labels = design.response_labels
            what = f"holds the labels {listing(labels)}" if labels else "has two columns"
            raise ModavgError(
                f"The response {design.response_name!r} {what}.",
                'For successes and failures, use family="binomial".',
            )
        y = np.asarray(design.response, dtype=float)
        weight = np.ones(len(y)) if design.weights is None else design.weights
        rows = self.check(design, Observations(y, np.ones(len(y)), weight), extra_zeros)
        for end in {*self.ends, *[0.0] * extra_zeros}:
            if (rows.values == end).all():
                value = ("a success" if end else "a failure") if self.binary else f"{end:g}"
                raise ModavgError(
                    f"The response {design.response_name!r} is {value} in every row, so nothing "
                    "can be fitted.",
                    "Check the response column, and which rows were left out for missing values.",
                )
        return rows


class RealNumbers(Support):
    limits = (-np.inf, np.inf)

    def check(self, design: Design, rows: Observations, extra_zeros: bool) -> Observations:
        refuse(design, (rows.values > _WIDEST) | (rows.values < -_WIDEST), "Change its units.")
        return rows


class Rates(Support):
    """Counts, or counts over an exposure."""

    discrete = True
    ends: ClassVar = {0.0: "zero counts"}

    def check(self, design: Design, rows: Observations, extra_zeros: bool) -> Observations:
        y = rows.values
        refuse(design, (y < 0) | (y > _LARGEST_COUNT), "Counts run from 0 to 10^15.")
        return rows


class Counts(Rates):
    def check(self, design: Design, rows: Observations, extra_zeros: bool) -> Observations:
        y = super().check(design, rows, extra_zeros).values
        remedy = "Counts are whole. For a rate, model the count with offset(log(exposure))."
        refuse(design, is_fractional(y), remedy)
        return replace(rows, values=np.round(y))


class Successes(Support):
    """The share of some trials that succeeded."""

    discrete, binary, limits = True, True, (0.0, 1.0)
    ends: ClassVar = {0.0: "failures", 1.0: "successes"}

    def check(self, design: Design, rows: Observations, extra_zeros: bool) -> Observations:
        y = rows.values
        remedy = "Use 0 and 1, two labels, C(y) for two other codes, or cbind(successes, failures)."
        refuse(design, (y < 0) | (y > 1), remedy)
        if design.trials is not None:
            return replace(rows, trials=design.trials)
        if not is_fractional(y).any():
            return rows
        remedy = (
            "Give the numbers of trials as weights, or write cbind(successes, failures). "
            'For a share that is not a count, such as cover, use family="beta".'
        )
        refuse(design, is_fractional(rows.weight) | is_fractional(rows.weight * y), remedy)
        return Observations(y, rows.weight, rows.trials)


class Amounts(Support):
    """Measurements that may be exactly 0."""

    ends: ClassVar = {0.0: "zeros"}

    def check(self, design: Design, rows: Observations, extra_zeros: bool) -> Observations:
        refuse(design, rows.values < 0, "This family is for amounts, which are 0 or more.")
        _refuse_extremes(design, rows.values)
        return rows


class PositiveAmounts(Support):
    def check(self, design: Design, rows: Observations, extra_zeros: bool) -> Observations:
        y = rows.values
        remedy = 'In this family a response is positive. For zeros, use "tweedie" or hurdle=.'
        refuse(design, y < 0 if extra_zeros else y <= 0, remedy)
        _refuse_extremes(design, y)
        return rows


class Shares(Support):
    """Proportions that are measured, not counted."""

    limits = (0.0, 1.0)

    def check(self, design: Design, rows: Observations, extra_zeros: bool) -> Observations:
        y = rows.values
        remedy = "A proportion lies between 0 and 1. Divide percentages by 100."
        refuse(design, (y < 0) | (y > 1), remedy)
        squeeze = "move all values inwards, as (y·(n − 1) + 0.5)/n for n rows"
        remedy = (
            f"This family is for shares below 1. Model 1 − y with hurdle=, or {squeeze}. "
            'For successes out of trials, use family="beta_binomial".'
        )
        refuse(design, y == 1, remedy)
        remedy = f'This family is for shares above 0. Add hurdle="~ 1" for the zeros, or {squeeze}.'
        refuse(design, (y == 0) & (not extra_zeros), remedy)
        _refuse_extremes(design, y)
        return rows


def _refuse_extremes(design: Design, y: Floats) -> None:
    refuse(design, (y > _WIDEST) | ((y > 0) & (y < 1 / _WIDEST)), "Change its units.")
