"""Records on simulated data sets: responses drawn from the family, and every model refitted."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.criteria import Weighting
from modavg.engines.draws import LARGEST_MEAN, RefittedDraws, true_values
from modavg.engines.glm import edge, newton
from modavg.engines.glm.fits import GlmFits
from modavg.engines.glm.fitting import Fitter, c_hats, dispersions
from modavg.engines.glm.pivots import best_pivot, cox_reid
from modavg.engines.glm.problem import GlmProblem
from modavg.engines.glm.profile import ProfiledTargets, signed_roots
from modavg.engines.separation import plausible, widest
from modavg.errors import ModavgError
from modavg.numerics import parallel
from modavg.records.pivot import GlobalFit, Pivot
from modavg.records.source import ArraySource, Block
from modavg.targets import LinearTargets


def draw(
    problem: GlmProblem,
    eta: Floats,
    dispersion: float,
    kappa: float,
    rng: np.random.Generator,
    count: int,
) -> Floats:
    """Responses of shape (count, rows), with the variance dispersion·V(μ)/w."""
    family, rows, mean = problem.family, problem.observed, problem.link.inverse(eta)[0]
    weight = rows.units
    if rows.sampled:
        raise ModavgError(
            "A response with sampling weights cannot be simulated: how its rows were chosen is "
            "not known.",
            "Leave the weights out, or use whole weights, which count rows.",
        )
    too_large = family.discrete and (weight * mean).max() > LARGEST_MEAN
    if too_large or (problem.link.bounded and eta.min() <= 0):
        raise ModavgError(
            "These coefficients give some rows a mean outside the family's range.",
            "Choose coefficients nearer to the fitted ones.",
        )
    means = np.broadcast_to(mean, (count, problem.n))
    return family.draw_weighted(rng, means, weight, dispersion, 1 / kappa if kappa else np.inf)


class GlobalRefits(NamedTuple):
    """By draw, the global model's fit."""

    c_hat: Floats
    record: Floats  # the estimate and its variance
    adjusted: Floats  # the same at Cox and Reid's κ, as are the rest
    statistics: Floats
    coefficients: Floats


class CandidateRefits(NamedTuple):
    """Arrays by draw and model. A *record* is misfit, estimate and variance, along a last axis."""

    failed: Bools
    records: Floats
    wald: Floats
    statistics: Floats
    coefficients: Floats


def _record(
    problem: GlmProblem, fits: GlmFits, misfit: Floats, scale: Floats, target: Floats
) -> Floats:
    tiles = problem.estimates(fits, misfit, scale).push(target[:, None])
    return np.stack([misfit, *(tile[0, :, 0].reshape(misfit.shape) for tile in tiles)], axis=2)


def _global_refits(fitter: Fitter, whole: GlmFits, target: Floats, adjust: bool) -> GlobalRefits:
    problem, c_hat = fitter.problem, c_hats(fitter.problem, whole)
    scale, other = dispersions(problem, whole, c_hat), whole
    if adjust:
        other = cox_reid(problem, fitter.data, whole.by_data_set()).side_by_side()
    own, adjusted = (_record(problem, f, scale, scale, target)[:, 0, 1:] for f in (whole, other))
    return GlobalRefits(c_hat, own, adjusted, other.statistics, other.coefficients)


def _refit(
    observed: Fitter, target: Floats, has_global: bool, y: Floats, first: int, stop: int
) -> tuple[GlobalRefits, CandidateRefits]:
    problem, members = observed.problem, observed.problem.members(first, stop)
    fitter = Fitter(problem, problem.data_of(y), np.repeat(observed.starts, len(y), axis=0))
    failed = (
        np.isin(y[:, :1], list(problem.family.support.ends)) & (np.ptp(y, axis=1) == 0)[:, None]
    )
    nothing, wald = np.zeros((len(y), 2)), np.zeros((len(y), len(members), 3))
    top = GlobalRefits(np.ones(len(y)), nothing, nothing, nothing, nothing)
    with np.errstate(all="ignore"):  # the numbers of a failed draw are never used
        if has_global:
            whole = fitter.fit_global()
            top = _global_refits(fitter, whole, target, problem.rows.joint and not first)
            failed, fitter = failed | whole.failed, fitter.started_at(whole)
            best, near = (
                problem.maximise(own, fitter.starts, fitter.data, quadratic=True)
                for own in (whole.members, members)
            )
            scale = dispersions(problem, whole, top.c_hat)
            misfit = 2 * (near.statistics - best.statistics)[..., newton.LOSS].clip(0) / scale
            wald = _record(problem, near, misfit, np.broadcast_to(scale, misfit.shape), target)
        fits = fitter.fit(members)
        misfit = problem.minus_two_loglik(fits.statistics[..., newton.LOSS]) / top.c_hat[:, None]
        records = _record(problem, fits, misfit, dispersions(problem, fits, top.c_hat), target)
    return top, CandidateRefits(
        failed | fits.failed, records, wald, fits.statistics, fits.coefficients
    )


def refit(
    fitter: Fitter, target: Floats, has_global: bool, y: Floats
) -> tuple[GlobalRefits, CandidateRefits]:
    """Every model on every row of `y`."""
    models = fitter.problem.space.n_models
    size = fitter.problem.per_task(models * len(y))
    draws = list(parallel.cut(0, len(y), max(size // models, 1)))
    ranks = list(parallel.cut(0, models, size))
    tasks = ((fitter, target, has_global, y[a:b], *own) for a, b in draws for own in ranks)
    tops, parts = zip(*parallel.run(_refit, tasks, len(draws) * len(ranks)), strict=True)
    side_by_side = (
        [np.concatenate(arrays, axis=1) for arrays in zip(*parts[a:b], strict=True)]
        for a, b in parallel.cut(0, len(parts), len(ranks))
    )
    return (
        GlobalRefits._make(map(np.concatenate, zip(*tops[:: len(ranks)], strict=True))),
        CandidateRefits._make(map(np.concatenate, zip(*side_by_side, strict=True))),
    )


def _without_roots(members: Bools, statistics: Floats, coefficients: Floats) -> GlmFits:
    k = coefficients.shape[2]
    roots = np.broadcast_to(0.0, (*coefficients.shape[:2], k * (k + 1) // 2))
    return GlmFits(members, statistics, coefficients, roots)


@dataclass(frozen=True)
class GlmDraws:
    """Every model's fit to each of many data sets, and its record of one target."""

    fitter: Fitter
    weighting: Weighting
    target: Floats
    y: Floats
    whole: GlobalRefits
    refits: CandidateRefits
    kind: Ints
    which: Ints  # by problem, the draw whose records it has
    refused: Bools  # by problem

    @classmethod
    def of(
        cls, fitter: Fitter, weighting: Weighting, target: Floats, y: Floats, has_global: bool
    ) -> "GlmDraws":
        problem, (whole, refits) = fitter.problem, refit(fitter, target, has_global, y)
        refused, which = np.asarray(refits.failed.any(axis=1)), np.arange(len(y))
        sound = np.flatnonzero(~refused)
        if not len(sound):  # only the observed data can stand in
            y, sound = problem.observed.values[None], which[:1].copy()
            whole, refits = refit(Fitter.observed(problem), target, has_global, y)
        which[refused] = np.resize(sound, refused.sum())
        kind = problem.members(0, problem.space.n_models).sum(axis=1)
        return cls(fitter, weighting, target, y, whole, refits, kind, which, refused)

    def pivot(self, df: float) -> Pivot | None:
        problem, whole, which = self.fitter.problem, self.whole, self.which
        members = np.ones((1, problem.p), dtype=bool)
        fits = _without_roots(members, whole.statistics, whole.coefficients).by_data_set()
        wald = GlobalFit(whole.adjusted[which, 0], np.sqrt(whole.adjusted[which, 1]), df)
        targets = np.tile(self.target, (len(which), 1))
        return best_pivot(problem, self.y, fits, which, targets, whole.c_hat, wald)

    def open_ends(self, target: LinearTargets, draws: Ints, of_global: bool) -> Floats:
        problem, ends = self.fitter.problem, np.full((2, len(draws)), np.nan)
        source = self.whole if of_global else self.refits
        members = np.ones((1, problem.p), bool) if of_global else problem.members(0, len(self.kind))
        fits = _without_roots(members, source.statistics, source.coefficients)
        for i in np.flatnonzero(fits.at_edge[self.which[draws]].any(1) & ~self.refused[draws]):
            own, models = self.which[draws[i], None], np.zeros(1, dtype=np.int64)
            if not of_global:
                misfits = self.refits.records[own[0], :, 0]
                models = plausible(self.weighting.log_weights(self.kind, misfits))
            data = problem.data_of(self.y[own])
            listed = (fits.listed(own, k)._replace(which=0 * own) for k in models[:, None])
            found = filter(None, (edge.separation_of(problem, data, fit) for fit in listed))
            ends[:, [i]] = widest((each.linear_ends(target.vectors) for each in found), 1)
        return ends

    def truths(self, value: float) -> Floats:
        records, whole = self.refits.records[self.which], self.whole.record[self.which]
        whole = np.c_[whole[:, 0], np.sqrt(whole[:, 1])]
        return true_values(value, self.refused, records[..., 1], records[..., 2], whole)

    @property
    def source(self) -> RefittedDraws:
        own = self.refits.records[self.which], self.y[self.which], self.which
        return RefittedDraws(self.kind, *own, self._roots)

    @property
    def wald_source(self) -> ArraySource:
        return ArraySource(self.kind, *self.refits.wald[self.which].T)

    def _roots(self, own: slice, draws: RefittedDraws, block: Block, trial: Floats) -> Floats:
        problem, which = self.fitter.problem, draws.which
        fitted = self.refits.statistics[which, own], self.refits.coefficients[which, own]
        fits = _without_roots(problem.members(own.start, own.stop), *fitted)
        targets = np.tile(self.target, (len(which), 1))
        lanes = ProfiledTargets(targets, np.arange(len(which)), self.whole.c_hat[which])
        fitter = replace(self.fitter, data=problem.data_of(draws.responses))
        return signed_roots(fitter, self.weighting, fits, block, lanes, trial)
