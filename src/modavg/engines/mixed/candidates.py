"""Every candidate's fit: made once, then kept if there is room and made again if not."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.criteria import Weighting
from modavg.design import Design
from modavg.engines.mixed.fits import FAILED, Contents, MixedFits, sources
from modavg.engines.mixed.problem import MixedProblem
from modavg.engines.mixed.specification import parameters_of
from modavg.engines.profiles import signed_root, worth_refitting
from modavg.numerics import parallel
from modavg.numerics.jit import kernel
from modavg.numerics.shapes import require_shapes
from modavg.numerics.tiles import tiled
from modavg.records.estimates import Coordinates, FitStore, ModelEstimates, own_columns
from modavg.records.source import Block
from modavg.space import Space

MOST_KEPT_BYTES = 400 * 2**20
_NEAR_ROOT = 1e-3  # the Wald pivot is closer to the signed root than a refit gets


class Holdings(NamedTuple):
    """Which term brings each column and each random term; the number of terms stands for none."""

    space: Space
    column_owners: Ints
    random_owners: Ints

    @classmethod
    def of(cls, design: Design, space: Space) -> "Holdings":
        count = len(design.terms)
        random = [count if term.term is None else term.term for term in design.random_terms]
        return cls(space, design.column_owners, np.array(random, dtype=np.int64))

    def held(self, ranks: Ints) -> Contents:
        members = np.c_[self.space.members(ranks), np.ones(len(ranks), dtype=bool)]
        return Contents(members[:, self.column_owners], members[:, self.random_owners])

    def of_one(self, rank: int) -> Contents:
        return Contents._make(own[0] for own in self.held(np.array([rank])))


@kernel
def _information_roots(roots: Floats, members: Bools, held: Ints, out: Floats) -> None:
    """For covariances U·U′ with U upper triangular, L = U⁻ᵀ as `ModelEstimates` keeps it."""
    for m in range(len(roots)):
        u, packed, k, at = roots[m], out[m], 0, 0
        for column in range(members.shape[1]):
            if members[m, column]:
                held[k], diagonal = column, u[column, column]
                packed[at + k] = diagonal
                for j in range(k - 1, -1, -1):
                    total = u[held[j], column] / diagonal
                    for i in range(j + 1, k):
                        total += u[held[j], held[i]] * packed[at + i]
                    packed[at + j] = -total / u[held[j], held[j]]
                k, at = k + 1, at + k + 1


def estimates_of(fits: MixedFits, columns: Bools) -> ModelEstimates:
    """A model's kind is its number of parameters."""
    members = np.c_[columns, np.ones(fits.constants.shape, dtype=bool)]
    scores = fits.n_params.astype(np.int64), -2 * fits.loglik
    (count, width), own = members.shape, own_columns(members)[0]
    require_shapes((fits.root, (count, width, width)))
    roots = np.zeros((count, own.shape[1] * (own.shape[1] + 1) // 2))
    arrays = np.ascontiguousarray(fits.root), np.ascontiguousarray(members)
    _information_roots(*arrays, np.empty(width, dtype=np.int64), roots)
    values = np.take_along_axis(parameters_of(fits), own, axis=1)
    return ModelEstimates(*scores, members, values, roots, np.ones(count), Coordinates.plain(width))


class Outcomes(NamedTuple):
    """What is kept of every candidate, however many there are."""

    kind: Ints
    misfit: Floats
    status: Ints
    variances: Floats  # the constant parts' predictors, and then each term's covariance

    @classmethod
    def of(cls, fits: MixedFits) -> "Outcomes":
        flat = [each.reshape(len(each), -1) for each in fits.covariances]
        variances = np.hstack([fits.constants, *flat])
        useless = (fits.status == FAILED) & ~fits.root.any(axis=(1, 2))  # it has no covariance
        misfit = np.where(useless, np.inf, -2 * fits.loglik)
        return cls(fits.n_params.astype(np.int64), misfit, fits.status, variances)


class KeptFits(NamedTuple):
    fits: MixedFits  # without their roots, which `estimates` has in less room
    estimates: ModelEstimates

    @classmethod
    def of(cls, fits: MixedFits, columns: Bools) -> "KeptFits":
        return cls(replace(fits, root=fits.root[:, :0].copy()), estimates_of(fits, columns))


@dataclass(frozen=True, eq=False)
class MixedCandidates(FitStore):
    can_profile = True

    problem: MixedProblem
    holdings: Holdings
    start: MixedFits | None  # the global fit
    weighting: Weighting
    outcomes: Outcomes | None = None
    kept: KeptFits | None = None
    better: Mapping[int, MixedFits] = field(default_factory=dict)  # than the start leads to

    @property
    def n_models(self) -> int:
        return self.holdings.space.n_models

    @property
    def results(self) -> Outcomes:
        assert self.outcomes is not None
        return self.outcomes

    def refitted(self, ranks: Ints) -> MixedFits:
        fits = self.problem.fit(*self.holdings.held(ranks), start=self.start)
        replaced = np.flatnonzero(np.isin(ranks, list(self.better)))
        if not len(replaced):
            return fits
        return fits.replaced(replaced, MixedFits.joined([self.better[r] for r in ranks[replaced]]))

    def fits(self, ranks: Ints) -> MixedFits:
        """These candidates' fits, perhaps without their roots."""
        return self.refitted(ranks) if self.kept is None else self.kept.fits.take(ranks)

    def scores(self, start: int, stop: int) -> tuple[Ints, Floats]:
        return self.results.kind[start:stop], self.results.misfit[start:stop]

    def estimates(self, start: int, stop: int) -> ModelEstimates:
        if self.kept is not None:
            return self.kept.estimates.take(slice(start, stop))
        ranks = np.arange(start, stop)
        return estimates_of(self.refitted(ranks), self.holdings.held(ranks).columns)

    def signed_roots(
        self, start: int, stop: int, columns: Floats, block: Block, trial: Floats
    ) -> Floats:
        ranks = np.arange(start, stop)
        roots, models, lanes = self.to_profile(block, trial, columns.shape[1])
        if len(models):
            held, own = self.holdings.held(ranks[models]), self.fits(ranks).take(models)
            vectors = columns[1 : 1 + held.columns.shape[1], lanes].T
            constraint = vectors, trial[lanes] - columns[0, lanes]
            fits = self.problem.fit(*held, start=own, constraint=constraint)
            roots[models, lanes] = signed(own.loglik - fits.loglik, roots[models, lanes])
        return tiled(roots)

    def to_profile(self, block: Block, trial: Floats, n_problems: int) -> tuple[Floats, Ints, Ints]:
        """Wald's pivots (models, lanes), and the models and lanes that are worth a refit."""
        roots, wanted = worth_refitting(self.weighting, block, trial, _NEAR_ROOT)
        models, lanes = np.nonzero(wanted[:, :n_problems])
        return roots, models, lanes


def signed(fall: Floats, side: Floats) -> Floats:
    """The signed root of a likelihood ratio. A value that no fit can reach is far out."""
    return signed_root(np.nan_to_num(2 * fall, nan=np.inf), side)


def _task(
    candidates: MixedCandidates, keep: bool, start: int, stop: int
) -> tuple[Outcomes, KeptFits | None]:
    ranks = np.arange(start, stop)
    fits = candidates.refitted(ranks)
    kept = KeptFits.of(fits, candidates.holdings.held(ranks).columns) if keep else None
    return Outcomes.of(fits), kept


def _joined(parts: list[ModelEstimates]) -> ModelEstimates:
    def padded(arrays: list[Floats]) -> Floats:
        whole = np.zeros((sum(map(len, arrays)), max(array.shape[1] for array in arrays)))
        for array, stop in zip(arrays, np.cumsum(list(map(len, arrays))), strict=True):
            whole[stop - len(array) : stop, : array.shape[1]] = array
        return whole

    names = "kind", "misfit", "members", "scale"
    same: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in names
    }
    values, roots = padded([p.values for p in parts]), padded([p.roots for p in parts])
    return replace(parts[0], values=values, roots=roots, **same)


def fit_all(bare: MixedCandidates) -> MixedCandidates:
    count, width = bare.n_models, len(bare.holdings.column_owners) + 2
    keep = 8 * count * width * (width + 12) <= MOST_KEPT_BYTES
    step = bare.problem.per_task(count)
    tasks = ((bare, keep, *ends) for ends in parallel.cut(0, count, step))
    outcomes, kept = zip(*parallel.run(_task, tasks, -(-count // step)), strict=True)
    fitted = replace(
        bare, outcomes=Outcomes._make(map(np.concatenate, zip(*outcomes, strict=True)))
    )
    if not keep:
        return fitted
    fits, estimates = map(list, zip(*kept, strict=True))
    return replace(fitted, kept=KeptFits(MixedFits.joined(fits), _joined(estimates)))


def with_better(candidates: MixedCandidates, ranks: Ints, fits: MixedFits) -> MixedCandidates:
    """The candidates, with these fits in place of theirs."""
    for whole, own in zip(candidates.results, Outcomes.of(fits), strict=True):
        whole[ranks] = own
    if candidates.kept is None:
        better = {rank: fits.take(np.array([i])) for i, rank in enumerate(ranks.tolist())}
        return replace(candidates, better={**candidates.better, **better})
    old, new = candidates.kept, KeptFits.of(fits, candidates.holdings.held(ranks).columns)
    estimates = _joined([old.estimates, new.estimates]).take(sources(candidates.n_models, ranks))
    return replace(candidates, kept=KeptFits(old.fits.replaced(ranks, new.fits), estimates))
