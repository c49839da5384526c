"""The guard: where the residuals contradict the model's variance, limits move outwards.

Each goes towards that of the sandwich, by the fraction clip(z − 1, 0, 1) of the way. None moves
inwards, so whatever an interval covers without the guard, it covers with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from modavg.arrays import Floats, Ints
from modavg.intervals.normal_scores import t_of, z_of
from modavg.numerics.roots import find_root
from modavg.numerics.student import beyond, quantile
from modavg.records.pivot import GlobalFit, Pivot, StudentPivot
from modavg.records.sandwich import RobustErrors
from modavg.targets import Problems

_LEAST_AREA = 1e-15
_OUTWARDS = np.array([[-1.0], [1.0]])


@dataclass(frozen=True)
class _PlainPivot(Pivot):
    """t on the global fit itself."""

    fit: GlobalFit

    def take(self, problems: Problems) -> "_PlainPivot":
        return _PlainPivot(self.fit.take(problems))

    def limits(self, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        return self.like_t(self.fit.df, *t_of(self.fit.df, -special.ndtri([below, above])))

    def like_t(self, df: float, below: Any, above: Any) -> tuple[Floats, Floats]:
        estimate, std_error, own = self.fit
        if df != own:
            return super().like_t(df, below, above)
        return estimate - below * std_error, estimate + above * std_error

    def equal_tails(self, area: float, count: int) -> tuple[Floats, Floats]:
        t = quantile(self.fit.df, area)
        return self.like_t(self.fit.df, t, t)

    def area_below(self, values: Floats) -> Floats:
        area: Floats = beyond(self.fit.df, (self.fit.estimate - values) / self.fit.std_error)
        return area


@dataclass(frozen=True)
class GuardedPivot(Pivot):
    """The inner pivot's limits, pulled towards those of several t pivots in turn."""

    inner: Pivot
    estimate: Floats
    pulls: Floats  # (pull, its standard error or df or fraction, problem)

    def take(self, problems: Problems) -> "GuardedPivot":
        pulls = self.pulls[:, :, problems]
        return GuardedPivot(self.inner.take(problems), self.estimate[problems], pulls)

    @cached_property
    def _acting(self) -> Ints:
        return np.flatnonzero(self.pulls[:, 2].any(axis=0))

    def limits(self, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        return self._moved(self.inner.limits(below, above), -special.ndtri(self._own(below, above)))

    def like_t(self, df: float, below: Any, above: Any) -> tuple[Floats, Floats]:
        return self._moved(self.inner.like_t(df, below, above), z_of(df, self._own(below, above)))

    def _own(self, below: Any, above: Any) -> Floats:
        """The two sides' values where the guard acts."""
        both = np.empty((2, len(self.estimate)))
        both[0], both[1] = below, above
        return both[:, self._acting]

    def _moved(self, limits: tuple[Floats, Floats], z: Floats) -> tuple[Floats, Floats]:
        ends = np.array(limits)
        ends[:, self._acting] += _OUTWARDS * self._gains(ends[:, self._acting], z)
        return ends[0], ends[1]

    def _gains(self, ends: Floats, z: Any) -> Floats:
        """How far each limit moves where the guard acts. `z` has its tail area's normal score."""
        reach, gain = _OUTWARDS * (ends - self.estimate[self._acting]), np.zeros(ends.shape)
        known, t = None, np.zeros(1)
        for std_error, df, fraction in self.pulls[:, :, self._acting]:
            if known is None or (df != known).any():
                known, t = df, t_of(df, z)
            gain += fraction * np.maximum(std_error * t - reach - gain, 0)
        return gain

    def widening(self, area: float) -> Floats:
        factor, acting = np.ones(len(self.estimate)), self._acting
        if len(acting):
            ends = np.array(self.inner.take(acting).equal_tails(area, len(acting)))
            down, up = self._gains(ends, -special.ndtri(area))
            factor[acting] += (down + up) / np.maximum(ends[1] - ends[0], 1e-300)
        return factor

    def area_below(self, values: Floats) -> Floats:
        """The tail's area lies between the inner pivot's and the largest of any pivot."""
        inner, (std_error, df, fraction) = self.inner.area_below(values), self.pulls.swapaxes(0, 1)
        low = inner < 0.5
        near = np.where(low, inner, 1 - inner)
        distance = np.where(low, self.estimate - values, values - self.estimate)
        far = (special.stdtr(df, -distance / std_error) * (fraction > 0)).max(axis=0)
        moved = np.flatnonzero(far > near)
        if not len(moved):
            return inner

        def gap(which: Ints, log_area: Floats) -> Floats:
            own, area = moved[which], np.exp(log_area)
            lower, upper = self.take(own).limits(area, area)
            past = np.where(low[own], lower - values[own], values[own] - upper)
            result: Floats = past / std_error[:, own].max(axis=0)
            return result

        every = np.arange(len(moved))
        a, b = (np.log(np.clip(area[moved], _LEAST_AREA, 0.5)) for area in (near, far))
        fa, fb = np.minimum(gap(every, a), 0), np.maximum(gap(every, b), 0)
        area = np.exp(find_root(gap, a, fa, b, fb, np.full(len(moved), 1e-11), small=1e-12))
        result = np.array(inner)
        result[moved] = np.where(low[moved], area, 1 - area)
        return result


def guarded(pivot: Pivot | None, fit: GlobalFit, found: Sequence[RobustErrors]) -> Pivot | None:
    """The pivot under the guard of each sandwich in turn; the same one where all are quiet."""
    pulls = [
        (np.maximum(ratio * errors.model_error, 1e-300), errors.df, strength)
        for errors in found
        for ratio, strength in errors.pulls
        if strength.any()
    ]
    return (
        GuardedPivot(pivot or _PlainPivot(fit), fit.estimate, np.array(pulls)) if pulls else pivot
    )


def sandwich_pivot(fit: GlobalFit, errors: RobustErrors) -> StudentPivot:
    return StudentPivot(fit.estimate, np.maximum(errors.std_error, 1e-300), errors.df)
