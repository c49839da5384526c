"""The global fit's pivot for targets that are not linear: the profile of Firth's likelihood.

The delta method takes a target's gradient, and the rows' weights, as known. With few counts both
are least just when the estimate is furthest out. A profile lets them move, and Firth's penalty
removes the outward bias of the fit that it starts from.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from modavg.arrays import Floats, Ints
from modavg.engines.glm import row_lines
from modavg.engines.glm.fits import GlmFits
from modavg.engines.glm.problem import GlmProblem
from modavg.errors import ModavgError
from modavg.numerics import parallel
from modavg.numerics.roots import find_root
from modavg.numerics.student import quantile
from modavg.records.pivot import Pivot
from modavg.targets import Problems, Targets

_CELLS, _SIDE_BY_SIDE = 2**18, 16
_DONE, _LONGEST, _MOST_STEPS = 0.05, 2.0, 60  # a step's length is in standard errors
_LEAST_AREA = 1e-12


def _each_at_its_own(targets: Targets, parameters: Floats) -> Floats:
    """By target, its value and gradient at its own row of parameters; NaN if it has none there."""
    count, result = len(targets), np.zeros((len(targets), parameters.shape[1] + 1))
    if count <= _SIDE_BY_SIDE:
        try:
            values, jacobian = targets.at(parameters)
            result[:, 0], result[:, 1:] = values.diagonal(), jacobian.diagonal().T
            return result
        except ModavgError:  # a mean has reached a value that has no logarithm or logit
            if count == 1:
                return result * np.nan
    halves = slice(count // 2), slice(count // 2, None)
    return np.vstack([_each_at_its_own(targets.take(own), parameters[own]) for own in halves])


@dataclass(frozen=True, eq=False)
class FirthLikelihood:
    """ℓ + ½ ln det H, about its peak, in coordinates u for which H is the identity there."""

    problem: GlmProblem
    fit: GlmFits  # Firth's
    c_hat: float

    @cached_property
    def _axes(self) -> Floats:
        """γ = γ̂ + u·axes."""
        return np.asarray(np.linalg.inv(self.fit.triangles()[0]) * self.c_hat**0.5)

    @cached_property
    def _peak(self) -> tuple[Floats, Floats, Floats]:
        return self._at(np.zeros((1, self.problem.p)))

    def _gamma(self, u: Floats) -> Floats:
        return np.asarray(self.fit.coefficients[0, 0] + u @ self._axes)

    def _at(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        """By row of u, and with ĉ taken out: the loss, the score and H⁻¹."""
        problem, kappa = self.problem, self.fit.kappa
        z, eta = problem.linear_predictor(self._axes), problem.eta(self._gamma(u))
        loss, score = problem.lines((row_lines.LOSS, row_lines.SCORE), eta, kappa)
        at = problem.observed.units, eta, np.array(kappa)
        weight, _, growth = row_lines.skewness(problem.family, problem.link, *at)
        information = (z * weight[:, None]) @ z.T
        information += np.eye(len(z)) * (1e-10 + 1e-14 * information.max((1, 2), keepdims=True))
        inverse = np.linalg.inv(information)
        score = score + growth * ((inverse @ z) * z).sum(axis=1) / 2
        total = loss.sum(axis=1) - np.linalg.slogdet(information)[1] / 2
        return total / self.c_hat, score @ z.T / self.c_hat, inverse * self.c_hat

    @np.errstate(all="ignore")
    def extremes(self, targets: Targets, roots: Floats) -> Floats:
        """Each target's greatest value with a likelihood ratio of root²; for root < 0, its least.

        A step goes to the answer for the target's tangent and the likelihood's parabola. Its length
        is corrected by how much of the last one is still left to go.
        """
        basis, count = self.problem.basis, len(targets)
        u, last = np.zeros((2, count, len(basis)))
        found, rate, active = np.full(count, np.nan), np.ones(count), np.arange(count)
        for steps in range(_MOST_STEPS):
            own = _each_at_its_own(targets.take(active), self._gamma(u[active]) @ basis)
            gradient = own[:, 1:] @ (self._axes @ basis).T
            loss, score, inverse = self._at(u[active]) if steps else self._peak
            back, out = (np.vecdot(inverse, each[:, None]) for each in (score, gradient))
            room = roots[active] ** 2 - 2 * (loss - self._peak[0]) + np.vecdot(score, back)
            reach = np.sqrt(room.clip(0) / np.vecdot(gradient, out).clip(1e-300))
            step = back + np.copysign(reach, roots[active])[:, None] * out
            length = np.linalg.norm(step, axis=1)
            step *= np.minimum(_LONGEST / length, 1)[:, None]
            value = own[:, 0] + np.vecdot(gradient, step)
            found[active] = np.where(np.isfinite(value), value, found[active])
            left = np.nan_to_num(np.vecdot(step, last[active]) / np.square(last[active]).sum(1))
            rate[active] = np.minimum(rate[active] / np.maximum(1 - left, 0.5), 1)
            u[active], last[active] = u[active] + rate[active, None] * step, step
            if not len(active := active[length > _DONE]):
                break
        return found


@dataclass(frozen=True)
class CurvedPivot(Pivot):
    """The signed root of the penalised likelihood ratio, taken as t, but never inside `delta`.

    The penalty draws every mean inwards, which is wrong for one that is truly at its range's end.
    """

    likelihood: FirthLikelihood
    targets: Targets
    df: float
    delta: Pivot  # the delta method's

    def take(self, problems: Problems) -> "CurvedPivot":
        return replace(self, targets=self.targets.take(problems), delta=self.delta.take(problems))

    def _solve(self, which: Ints, roots: Floats) -> Floats:
        found, size = np.empty(len(which)), _CELLS // self.likelihood.problem.rows.z.size + 1
        for own in (slice(*ends) for ends in parallel.cut(0, len(which), size)):
            found[own] = self.likelihood.extremes(self.targets.take(which[own]), roots[own])
        return found

    def limits(self, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        count = len(self.targets)
        roots = np.empty((count, 2))
        roots[:, 0], roots[:, 1] = -quantile(self.df, below), quantile(self.df, above)
        found = self._solve(np.repeat(np.arange(count), 2), roots.ravel())
        lower, upper = self.delta.limits(below, above)
        return np.fmin(found[::2], lower), np.fmax(found[1::2], upper)

    def area_below(self, values: Floats) -> Floats:
        def gap(which: Ints, roots: Floats) -> Floats:
            return np.asarray(self._solve(which, roots) - values[which])

        every, far = np.arange(len(values)), quantile(self.df, np.full(len(values), _LEAST_AREA))
        ends = -far, np.minimum(gap(every, -far), 0), far, np.maximum(gap(every, far), 0)
        area = special.stdtr(self.df, find_root(gap, *ends, 1e-7 * far, 0))
        delta = self.delta.area_below(values)
        return np.asarray(np.clip(0.5, np.minimum(area, delta), np.maximum(area, delta)))
