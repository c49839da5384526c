"""Sound fits: Newton's method, and then what the edge of the range or a second peak calls for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.glm import edge, newton, peaks
from modavg.engines.glm.fits import GlmFits
from modavg.engines.glm.problem import GlmProblem

_PERFECT = 1e-13  # a scaled family's mean loss, below which it is all rounding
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
        if problem.family.support.ends:
            which, models = np.nonzero(fits.failed)
            step = max(_CELLS // problem.n, 1)
            for some in (slice(first, first + step) for first in range(0, len(which), step)):
                failed = fits.listed(which[some], models[some])
                fits.put(models[some], edge.rescued(problem, self.data, failed))
        return fits

    def fit_global(self) -> GlmFits:
        return self.fit(np.ones((1, self.problem.p), dtype=bool))

    def started_at(self, whole: GlmFits) -> "Fitter":
        """With each data set's global fit as its start, where that did not fail."""
        return replace(
            self, starts=np.where(whole.failed[..., None], self.starts, whole.as_starts())
        )


def perfect(problem: GlmProblem, fits: GlmFits) -> Bools:
    return problem.family.scaled & (fits.statistics[..., newton.LOSS] < _PERFECT * problem.n)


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
