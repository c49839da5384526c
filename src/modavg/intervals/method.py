"""What every interval method offers. A new one needs a name, a description and `interval`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from numbers import Real
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.errors import ModavgError
from modavg.numerics.roots import find_root
from modavg.records.moments import moments
from modavg.records.pivot import GlobalFit
from modavg.records.records import Records

# Tail areas are exact to about 1e-15, which leaves five digits here.
LEAST_ALPHA = 1e-10
# An interval that holds its level is stretched to its estimate, up to this α. If every interval
# were, the p-value would be 1 all the way from the estimate to the global model's.
_MOST_ALPHA_TO_REACH = 0.5


Move: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]  # of a lower and an upper limit


class Intervals(NamedTuple):
    estimate: Floats
    std_error: Floats
    lower: Floats
    upper: Floats


def around_global(
    records: Records, fit: GlobalFit, below: Floats | float, above: Floats | float
) -> tuple[Floats, Floats]:
    """Limits at these values of the global pivot, or at those with their tail areas."""
    if records.pivot is not None:
        return records.pivot.like_t(fit.df, below, above)
    return fit.estimate - below * fit.std_error, fit.estimate + above * fit.std_error


def alpha_of(level: float) -> float:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ModavgError(
            f"The level must lie strictly between 0 and 1, not at {level!r}.",
            "Give it as a fraction, such as 0.95.",
        )
    if not LEAST_ALPHA <= level <= 1 - LEAST_ALPHA:
        raise ModavgError(
            f"The level {level!r} is too extreme for accurate limits.",
            f"Keep it at least {LEAST_ALPHA:g} away from 0 and 1.",
        )
    return 1 - float(level)


class Method(ABC):
    name: ClassVar[str]
    description: ClassVar[str]  # completes "Confidence intervals are ...", for a paper's methods
    references: ClassVar[Mapping[str, str]] = {}  # the works that it cites, by author and year
    undercoverage: ClassVar[str] = ""  # those of them that show its level to be nominal
    holds_level: ClassVar[bool] = False  # for every β and σ
    rests_on: ClassVar[str] = ""  # completes "It holds its level if ..."
    guarded: ClassVar[bool] = False  # whether the guard widens its limits
    tests_fit: ClassVar[bool] = False  # whether it needs tests that each candidate fits
    needs_global: ClassVar[bool] = False
    needs_likelihood: ClassVar[bool] = False  # each model's own, to profile it
    averages: ClassVar[bool] = True  # whether the estimate is an average, and not one model's
    weighs_all: ClassVar[bool] = False  # whether its limits ignore a cut to the best models
    flat_if_dominated: ClassVar[bool] = False  # no limit can be found if one model always wins
    passes: ClassVar[int] = 1  # over the models, roughly
    most_alpha: ClassVar[float] = 1 - LEAST_ALPHA

    @abstractmethod
    def interval(self, records: Records, alpha: float) -> Intervals: ...

    def explanation(self, level: float) -> str:
        """For a reader who would check the limits against the standard error."""
        return ""

    def limits(self, records: Records, alpha: float) -> tuple[Floats, Floats]:
        return self.interval(records, alpha)[2:]

    def rescaled(self, records: Records, alpha: float, averaged: Records, move: Move) -> Intervals:
        """The estimate of `averaged`, which is on another scale, with the limits moved there."""
        return Intervals(*self.estimate(averaged), *move(*self.limits(records, alpha)))

    def estimate(self, records: Records) -> tuple[Floats, Floats]:
        """The estimate and its standard error."""
        average = moments(records)
        return average.mean, average.std_error

    def covers(self, records: Records, value: Floats, alpha: float) -> Bools:
        lower, upper = self.limits(records, alpha)
        return (lower <= value) & (value <= upper)

    def p_value(self, records: Records, value: float) -> float:
        """For one problem, the α at which a limit reaches `value`; within the α allowed."""
        unit = float(self.estimate(records)[1][0]) or 1.0

        def outside(_: Ints, log_alpha: Floats) -> Floats:
            lower, upper = self.limits(records, min(float(np.exp(log_alpha[0])), self.most_alpha))
            gap = np.maximum(lower - value, value - upper) / unit
            return np.where(gap == 0, -1e-9, gap)  # a limit on the value has not passed it

        # Intervals at two levels need not be nested. Starting from the usual levels puts the
        # p-value on the side of each that its interval shows.
        only, b = np.zeros(1, dtype=np.int64), np.log([0.05])
        fb = outside(only, b)
        is_outside = fb[0] > 0
        for alpha in (0.01, 0.001, LEAST_ALPHA) if is_outside else (0.1, self.most_alpha):
            a, fa, b = b, fb, np.log([alpha])
            fb = outside(only, b)
            if (fb[0] > 0) != is_outside:
                break
        else:
            return LEAST_ALPHA if is_outside else 1.0
        return float(np.exp(find_root(outside, a, fa, b, fb, np.array([1e-9]), small=0)[0]))

    def global_fit(self, records: Records) -> GlobalFit:
        if records.global_fit is None:
            raise ModavgError(
                f"The {self.name} interval needs the fit of a global model, and there is none.",
                'Use method "mata", "buckland", "revised" or "selected".',
            )
        return records.global_fit


class ReachingMethod(Method):
    """Its limits hold their level, and owe nothing to its estimate: they are stretched to that."""

    holds_level = True

    @abstractmethod
    def own_limits(self, records: Records, alpha: float) -> tuple[Floats, Floats]: ...

    def interval(self, records: Records, alpha: float) -> Intervals:
        return self.rescaled(records, alpha, records, lambda lower, upper: (lower, upper))

    def rescaled(self, records: Records, alpha: float, averaged: Records, move: Move) -> Intervals:
        estimate, std_error = self.estimate(averaged)
        lower, upper = move(*self.own_limits(records, alpha))
        if alpha <= _MOST_ALPHA_TO_REACH:
            lower, upper = np.fmin(lower, estimate), np.fmax(upper, estimate)
        return Intervals(estimate, std_error, lower, upper)
