"""Sound fits: Newton's method, and then what separation or a second peak calls for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.glm import newton, peaks
from modavg.engines.glm.fits import FitList, GlmFits
from modavg.engines.glm.problem import GlmProblem
from modavg.engines.separation import Separation

_PERFECT = 1e-13  # a scaled family's mean loss, below which it is all rounding
_SAME_LOSS = 5e-5  # a run that crawls to within this of another, or of 0, is at the supremum
_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Fitter:
    """Some data sets, each with the start that its models are fitted from."""

    problem: GlmProblem
    data: Floats
    starts: Floats

    @classmethod
    def observed(cls, problem: GlmProblem) -> "Fitter":
        return cls(problem, problem.data, problem.flat[None])

    @cached_property
    def _suspects(self) -> Ints:
        return peaks.suspect_rows(self.problem, self.data, self.starts)

    def fit(self, members: Bools) -> GlmFits:
        problem = self.problem
        fits = problem.maximise(members, self.starts, self.data)
        if problem.link.name not in problem.family.concave_links:
            peaks.climb_higher(problem, self.data, self._suspects, fits)
        if problem.family.support.ends and not problem.link.bounded:
            which, models = np.nonzero(fits.failed)
            step = max(_CELLS // problem.n, 1)
            for some in (slice(first, first + step) for first in range(0, len(which), step)):
                fits.put(models[some], self._separated(fits.listed(which[some], models[some])))
        return fits

    def fit_global(self) -> GlmFits:
        return self.fit(np.ones((1, self.problem.p), dtype=bool))

    def started_at(self, whole: GlmFits) -> "Fitter":
        """With each data set's global fit as its start, where that did not fail."""
        return replace(
            self, starts=np.where(whole.failed[..., None], self.starts, whole.as_starts())
        )

    def _separated(self, failed: FitList) -> FitList:
        """Each likelihood's supremum and Firth's estimates, if some rows are fitted exactly."""
        problem = self.problem
        near = problem.maximise(failed.members, problem.flat[None], problem.data, quadratic=True)
        flat = failed.at_kappa(problem.flat[-1, -1])._replace(coefficients=failed.coefficients * 0)
        flat.coefficients[:, : near.coefficients.shape[2]] = near.coefficients[0]
        top = problem.refit(flat, self.data, loss_only=True)
        reached = top.sound | (np.abs(top.loss - failed.loss) < _SAME_LOSS)
        top.put(lower := failed.loss < top.loss, failed.take(lower))
        reached |= top.loss < _SAME_LOSS
        separated = reached & self._sides_met(top, 1e-5).any(axis=1)
        firth = problem.penalise(flat._replace(statistics=top.statistics), self.data)
        firth.statistics[~separated, newton.STATUS] = newton.FAILED
        return firth

    def _sides_met(self, fits: FitList, slack: float) -> Floats:
        """By fit and row: the side of a row that is at an end and is met to within `slack`."""
        problem, rows = self.problem, self.problem.observed
        y, weight = problem.responses_of(self.data)[fits.which], rows.weight * rows.trials
        mean = problem.link.inverse(problem.eta(fits.gamma))[0]
        most = slack * weight.min() + 1e-9 * (weight * y).sum(axis=1, keepdims=True)
        return problem.family.support.sides(y) * (weight * np.abs(y - mean) < most)

    def separation(self, fit: FitList) -> Separation | None:
        """That of one fit. Only the rows that its supremum meets are searched, which saves time."""
        problem, held = self.problem, fit.members[0]
        if fit.statistics[0, newton.STATUS] != newton.SEPARATED:
            return None
        top = problem.refit(fit, self.data, loss_only=True, hold_kappa=True)
        short = top.loss[0] > fit.loss[0] + _SAME_LOSS
        sides = self._sides_met(top, np.inf if short else 1e-2)[0]
        return Separation.find(problem.rows.z[held, : problem.n].T, sides, problem.basis[held])


def perfect(problem: GlmProblem, fits: GlmFits) -> Bools:
    return problem.family.scaled & (fits.statistics[..., newton.LOSS] < _PERFECT * problem.n)


def completely_separated(problem: GlmProblem, fit: GlmFits) -> bool:
    """Then the data say next to nothing of any one coefficient."""
    return problem.family.binary and bool(fit.statistics[0, 0, newton.LOSS] < _SAME_LOSS)


def c_hats(problem: GlmProblem, whole: GlmFits) -> Floats:
    """By data set, ĉ from the global model's fit: at least 1, and just 1 outside quasi families."""
    pearson = whole.statistics[:, 0, newton.PEARSON]
    if not problem.family.quasi:
        return np.ones(len(pearson))
    return np.asarray(np.maximum(pearson / (problem.n - problem.p), 1.0))


def dispersions(problem: GlmProblem, fits: GlmFits, c_hat: Floats | float) -> Floats:
    """By data set and model, the factor of the variances."""
    pearson = fits.statistics[..., newton.PEARSON]
    if problem.family.scaled:
        return np.asarray(pearson / (problem.n - fits.sizes))
    return np.broadcast_to(np.reshape(c_hat, (-1, 1)), pearson.shape)
