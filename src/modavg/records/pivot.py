"""What the intervals that hold their level take from the global model's fit, or its stand-ins."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from modavg.arrays import Floats, Ints
from modavg.numerics.student import beyond, quantile
from modavg.targets import Problems


class GlobalFit(NamedTuple):
    """The global model's record, by problem."""

    estimate: Floats
    std_error: Floats
    df: float

    def take(self, problems: Problems) -> "GlobalFit":
        return GlobalFit(self.estimate[problems], self.std_error[problems], self.df)


class Pivot(ABC):
    """The global model's best small-sample confidence distribution, by problem."""

    @abstractmethod
    def take(self, problems: Problems) -> "Pivot": ...

    @abstractmethod
    def limits(self, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        """The limits that leave these areas under the lower one and over the upper one."""

    @abstractmethod
    def area_below(self, values: Floats) -> Floats: ...

    def like_t(
        self, df: float, below: Floats | float, above: Floats | float
    ) -> tuple[Floats, Floats]:
        """The limits with the tail areas that these values of t have."""
        return self.limits(beyond(df, below), beyond(df, above))

    def equal_tails(self, area: float, count: int) -> tuple[Floats, Floats]:
        """The limits with this area in each tail, for its `count` problems."""
        return self.limits(np.full(count, area), np.full(count, area))

    def widening(self, area: float) -> Floats | float:
        """The factor by which a guard has lengthened the intervals with this area in each tail."""
        return 1.0


@dataclass(frozen=True)
class StudentPivot(Pivot):
    """(estimate − θ)/std_error has a t distribution, with each problem's own degrees of freedom."""

    estimate: Floats
    std_error: Floats
    df: Floats

    def take(self, problems: Problems) -> "StudentPivot":
        return StudentPivot(self.estimate[problems], self.std_error[problems], self.df[problems])

    def limits(self, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        down, up = (self.std_error * quantile(self.df, area) for area in (below, above))
        return self.estimate - down, self.estimate + up

    def area_below(self, values: Floats) -> Floats:
        area: Floats = special.stdtr(self.df, (values - self.estimate) / self.std_error)
        return area


@dataclass(frozen=True, eq=False)
class WorkingFit:
    """The global fit as least squares on whitened rows, from which sandwich variances are made.

    If the model is right, the rows are uncorrelated with variance `dispersion`, and the estimates
    have covariance dispersion·(X′X)⁻¹. A unit's score is X′e over its rows.
    """

    matrix: Floats  # X: a column for each coefficient, and then for any further parameter
    residuals: Floats  # e
    dispersion: float
    df: float  # on which the dispersion is estimated; infinite where the family fixes it
    units: Ints | None = None  # by row, its independent unit, where that is not the row itself
    unit_name: str | None = None  # the grouping factor
    sampling_weights: bool = False  # if so, only the sandwich is right
    root: Floats | None = None  # L with L·L′ the inverse information, if not (X′X)⁻¹
    onset: float = 1.0  # the z at which the guard starts to act
    normal_errors: bool = False  # if so, a trend in the residuals' size is guarded against too
    # Without `units`, X times these may be still to come off `residuals`. That saves a pass.
    coefficients: Floats | None = None


class FitTest(NamedTuple):
    """By kind, a test of a candidate's fit: `multiplicity` times the p-value of an F or a χ²."""

    df: Floats  # 0 where a model omits nothing
    residual_df: Floats
    multiplicity: Floats
    relative: bool = False  # the statistic is the misfit less the least of any candidate
    slack: float = 1.0  # the statistic is divided by the square of this, if not by more
