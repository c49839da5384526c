"""Every candidate's fit: made once, then kept if there is room and made again if not."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.criteria import Weighting
from modavg.engines.glm import newton
from modavg.engines.glm.fits import GlmFits
from modavg.engines.glm.fitting import Fitter, dispersions, perfect
from modavg.engines.glm.problem import GlmProblem
from modavg.engines.glm.profile import ProfiledTargets, signed_roots
from modavg.errors import ModavgError
from modavg.numerics import parallel
from modavg.records.estimates import FitStore, ModelEstimates
from modavg.records.quadratic.factor import perfect_fit_error
from modavg.records.source import Block

MOST_KEPT_BYTES = 300 * 2**20
_MOST_KEPT_MISFITS = 2**24


class FailedFitError(ModavgError):
    """The model with these columns has no sound fit; `diagnosis` can say why."""

    def __init__(self, member: Bools) -> None:
        super().__init__("A candidate's fit did not converge.", "Use fewer terms.")
        self.member = member

    def __reduce__(self) -> tuple[type, tuple[Bools]]:
        return FailedFitError, (self.member,)


class UnusualFits(NamedTuple):
    at_limit: int = 0  # the fits with κ = 0
    at_edge: int = 0
    smallest: Bools | None = None  # the columns of a fit at the edge that has the fewest

    @classmethod
    def among(cls, fits: GlmFits) -> "UnusualFits":
        members = fits.members[fits.at_edge[0]]
        smallest = members[members.sum(axis=1).argmin()] if len(members) else None
        return cls(int((fits.statistics[..., newton.KAPPA] == 0).sum()), len(members), smallest)

    def merged(self, other: "UnusualFits") -> "UnusualFits":
        members = (own.smallest for own in (self, other) if own.smallest is not None)
        counts = self.at_limit + other.at_limit, self.at_edge + other.at_edge
        return UnusualFits(*counts, min(members, key=np.count_nonzero, default=None))


@lru_cache(maxsize=1)
def _pieces_made_here(token: str) -> dict[int, GlmFits]:
    """A worker's own fits of the latest set that it was sent, by their first rank."""
    return {}


@dataclass(frozen=True, eq=False)
class GlmCandidates(FitStore):
    """Fits never travel with a task. Another process makes those that it needs, and keeps them."""

    can_profile = True

    fitter: Fitter  # it starts from the global fit, if there is one
    weighting: Weighting
    c_hat: float
    token: str = field(default_factory=lambda: uuid4().hex)
    kept: GlmFits | None = None
    kinds: Ints | None = None
    misfits: Floats | None = None
    unusual: UnusualFits = field(default_factory=UnusualFits)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept": None, "kinds": None, "misfits": None}

    @property
    def problem(self) -> GlmProblem:
        return self.fitter.problem

    @property
    def n_models(self) -> int:
        return self.problem.space.n_models

    @property
    def has_room(self) -> bool:
        return 8 * self.problem.cells * self.n_models <= MOST_KEPT_BYTES

    def fit_afresh(self, start: int, stop: int) -> GlmFits:
        fits = self.fitter.fit(self.problem.members(start, stop))
        if fits.failed.any():
            raise FailedFitError(fits.members[fits.failed.argmax()])
        if perfect(self.problem, fits).any():
            raise perfect_fit_error()
        return fits

    def fits(self, start: int, stop: int) -> GlmFits:
        if self.kept is not None:
            return self.kept.models(slice(start, stop))
        if not self.has_room:
            return self.fit_afresh(start, stop)
        # Pieces are cut as they were at first, so that every digit is the same.
        made, step = _pieces_made_here(self.token), self.problem.per_task(self.n_models)
        pieces = []
        for first in range(start - start % step, stop, step):
            if first not in made:
                made[first] = self.fit_afresh(first, min(first + step, self.n_models))
            pieces.append(made[first].models(slice(max(start - first, 0), stop - first)))
        members, *arrays = zip(*pieces, strict=True)
        return GlmFits(np.concatenate(members), *(np.concatenate(own, axis=1) for own in arrays))

    def scores(self, start: int, stop: int) -> tuple[Ints, Floats]:
        if self.kinds is not None and self.misfits is not None:
            return self.kinds[start:stop], self.misfits[start:stop]
        fits = self.fits(start, stop)
        return fits.sizes, self.misfit(fits.statistics[0, :, newton.LOSS])

    def misfit(self, loss: Floats) -> Floats:
        return self.problem.minus_two_loglik(loss) / self.c_hat

    def at_edge(self, ranks: Ints) -> Bools:
        if not self.unusual.at_edge:
            return np.zeros(len(ranks), dtype=bool)
        if self.kept is not None:
            return np.asarray(self.kept.at_edge[0, ranks])
        members = self.problem.columns(self.problem.space.members(ranks))
        return np.asarray(self.fitter.fit(members).at_edge[0])

    def estimates(self, start: int, stop: int) -> ModelEstimates:
        return self.estimates_of(self.fits(start, stop))

    def estimates_of(self, fits: GlmFits) -> ModelEstimates:
        misfit = self.misfit(fits.statistics[..., newton.LOSS])
        return self.problem.estimates(fits, misfit, dispersions(self.problem, fits, self.c_hat))

    def signed_roots(
        self, start: int, stop: int, columns: Floats, block: Block, trial: Floats
    ) -> Floats:
        fits, count = self.fits(start, stop), columns.shape[1]
        lanes = ProfiledTargets(
            columns.T, np.zeros(count, dtype=np.int64), np.full(count, self.c_hat)
        )
        return signed_roots(self.fitter, self.weighting, fits, block, lanes, trial)


def _task(
    candidates: GlmCandidates, start: int, stop: int, keep: bool
) -> tuple[Ints, Floats, UnusualFits, GlmFits | None]:
    fits = candidates.fit_afresh(start, stop)
    misfit = candidates.misfit(fits.statistics[0, :, newton.LOSS])
    return fits.sizes, misfit, UnusualFits.among(fits), fits if keep else None


def fit_all(bare: GlmCandidates) -> GlmCandidates:
    count, step = bare.n_models, bare.problem.per_task(bare.n_models)
    firsts, listed = range(0, count, step), count <= _MOST_KEPT_MISFITS
    tasks = ((bare, first, min(first + step, count), bare.has_room) for first in firsts)
    kinds, misfits = np.empty(count * listed, dtype=np.int64), np.empty(count * listed)
    kept, unusual = None, UnusualFits()
    results = parallel.run(_task, tasks, len(firsts))
    for first, (kind, misfit, own_unusual, fits) in zip(firsts, results, strict=True):
        own, unusual = slice(first, first + step), unusual.merged(own_unusual)
        if listed:
            kinds[own], misfits[own] = kind, misfit
        if fits is not None:
            kept = kept or _room(fits, count)
            for whole, part in zip(kept.models(own), fits, strict=True):
                whole[:] = part
    fitted = replace(bare, kept=kept, unusual=unusual)
    return replace(fitted, kinds=kinds, misfits=misfits) if listed else fitted


def _room(like: GlmFits, count: int) -> GlmFits:
    members = np.empty((count, like.members.shape[1]), dtype=bool)
    return GlmFits(members, *(np.empty((1, count, array.shape[2])) for array in like[1:]))
