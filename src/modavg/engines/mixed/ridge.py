"""Finite estimates for a fit in which some predictor has no finite best value.

Such a fit keeps the supremum as its log likelihood. Its estimates come from a second fit, whose
loss gains half the mean square of that predictor's change from a constant, over a reach squared.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.mixed.climb import Summits, climb
from modavg.engines.mixed.peaks import Origins, projected
from modavg.engines.mixed.terrain import Loss, ModeStarts, Readings, Terrain

_UNBOUNDED = 1e4  # a predictor's mean variance beyond which the likelihood is flat along it
# Predictors that merely fade get a reach so long that the mean's estimates stay as they are.
_REACH, _LONG_REACH = 3.0, 50.0


@dataclass(frozen=True, eq=False)
class Ridge:
    """Arrays over all the parameters, θ included."""

    part_of: Ints  # the predictor; −1 for θ
    gram: Floats  # the mean square change in each predictor
    level: Floats  # constant predictors, and middling variances
    separable: Bools  # those of θ, the mean, and a zero part that alone explains the zeros

    def cold(self, terrain: Terrain, n_modes: int) -> Origins:
        """For each fit, the start that is nearest to constant predictors."""
        m, size = terrain.free.shape
        points = np.repeat(terrain.coordinates.points(self.level[None]), m, axis=0)
        gram = np.where(self.part_of < 0, np.eye(size), self.gram + 1e-6 * np.eye(size))
        points = projected(terrain, np.arange(m), points, np.broadcast_to(gram, (m, size, size)))
        return Origins(points, None, np.zeros((m, n_modes)))

    def _unbounded(self, roots: Floats) -> Bools:
        result = np.zeros(roots.shape[:2], dtype=bool)
        variances = np.einsum("mij,mij->mi", roots, roots)[:, self.part_of >= 0]
        doubtful = np.flatnonzero(variances.sum(axis=1) > _UNBOUNDED / len(self.gram))
        shares = np.einsum("mij,mij->mi", roots[doubtful], self.gram @ roots[doubtful])
        for part in range(self.part_of.max() + 1):
            own = self.part_of == part
            result[np.ix_(doubtful, own)] = shares[:, own].sum(axis=1, keepdims=True) > _UNBOUNDED
        return result

    def _penalised(
        self, loss: Loss, strengths: Floats, parameters: Floats, fits: Ints, starts: ModeStarts
    ) -> Readings:
        plain, change = (
            loss(parameters, fits, starts),
            parameters - self.level * (self.part_of >= 0),
        )
        pull = strengths[fits] * np.einsum("mi,ij->mj", change, self.gram)
        penalty = np.einsum("mi,mi->m", pull, change) / 2
        return Readings(plain.loss + penalty, plain.gradient + pull, plain.modes)

    def rein_in(self, terrain: Terrain, summits: Summits) -> Bools:
        """Refit the summits that need it. Says, by fit and parameter, which had no finite value."""
        unbounded = self._unbounded(summits.roots) & summits.converged[:, None]
        unbounded |= terrain.astray(summits.points)[:, None] & (self.part_of <= 0)
        fits = np.flatnonzero(unbounded.any(axis=1))
        if terrain.normals is not None:  # only the supremum is wanted
            summits.converged[fits] = True
        elif len(fits):
            strengths = unbounded / np.where(self.separable, _REACH, _LONG_REACH) ** 2
            ridged = replace(terrain, loss=partial(self._penalised, terrain.loss, strengths))
            cold = self.cold(terrain, summits.modes.shape[1])
            afresh = unbounded[fits][:, self.part_of == 0].any(axis=1, keepdims=True)
            points = np.where(afresh, cold.points[fits], summits.points[fits])
            finite = climb(ridged, fits, points, cold.modes[fits])
            summits.put(fits, finite._replace(loss=summits.loss[fits]))
        return unbounded
