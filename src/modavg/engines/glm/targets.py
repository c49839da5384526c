"""Fits → records: each model's estimate of a target, its variance, and its profile likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modavg.arrays import Bools, Floats
from modavg.criteria import Weighting
from modavg.engines.glm import newton
from modavg.engines.glm.candidates import Candidates, dispersions
from modavg.engines.glm.likelihood import INVERSE, NEGATIVE_BINOMIAL
from modavg.engines.glm.problem import Fits, Problem
from modavg.engines.records import Block, Problems
from modavg.errors import ModavgError
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, load, pointer, store
from modavg.numerics.tiles import scratch, tiled, untiled

_NO_WEIGHT = 36.0  # a log weight this far below another adds nothing to their sum
_FAR_ROOT = 38.0  # Φ is 0 or 1
_NEAR_ROOT = 1e-4  # the Wald pivot is closer to the signed root than rounding lets a refit get
# Zero counts are raised to this share of the mean while profiling under a bounded link. That makes
# a barrier, along which Newton's steps can slide when the maximum has a mean of 0.
_BARRIER = 1e-8


@kernel
def _push(
    fits: tuple[Bools, Floats, Floats, Floats],
    targets: Floats,
    solved: Floats,
    estimate: Floats,
    variance: Floats,
) -> None:
    """c + a′γ̂_K and φ_K·|L⁻¹a|², for a tile of columns (c, a)."""
    members, coefficients, roots, scale = fits
    chunks, models, _ = estimate.shape
    p, a, x = members.shape[1], pointer(targets), pointer(solved)
    gamma, root = pointer(coefficients), pointer(roots)
    for c in range(chunks):
        base = c * (p + 1) * WIDTH
        for i in range(models):
            theta, square, k, at = load(a, base), 0.0, 0, i * roots.shape[1]
            own = i % len(members)
            for j in range(p):
                if members[own, j]:
                    value = load(a, base + (j + 1) * WIDTH)
                    theta += value * gamma[i * coefficients.shape[1] + k]
                    for m in range(k):
                        value -= root[at + m] * load(x, m * WIDTH)
                    value *= root[at + k]
                    store(x, k * WIDTH, value)
                    square += value * value
                    k, at = k + 1, at + k + 1
            store(pointer(estimate), (c * models + i) * WIDTH, theta)
            store(pointer(variance), (c * models + i) * WIDTH, square * scale[i])


def push(fits: Fits, scale: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Tiles of estimates and variances, in which each data set's models follow the last one's."""
    count, tile = scale.size, tiled(targets)
    flat = (array.reshape(count, array.shape[2]) for array in fits[2:])
    arrays = fits.members, *map(np.ascontiguousarray, flat), scale.flatten()
    estimate, variance = (
        scratch(name, len(tile), count, WIDTH) for name in ("glm_mean", "glm_var")
    )
    _push(arrays, tile, scratch("glm_solved", len(targets), WIDTH), estimate, variance)  # type: ignore[arg-type]
    return estimate, variance


@dataclass(frozen=True)
class Profiled:
    """One problem's target and data set, and its models' fits."""

    target: Floats  # (c, a)
    y: Floats
    c_hat: float
    statistics: Floats
    coefficients: Floats


def signed_roots(
    problem: Problem,
    weighting: Weighting,
    members: Bools,
    block: Block,
    lanes: Sequence[Profiled],
    trial: Floats,
) -> Floats:
    """sign(x − θ̂_K)·√(likelihood ratio/ĉ), by refitting each model with the target held at x."""
    distance, variance = trial - untiled(block.estimate), untiled(block.variance)
    present = variance > 0
    roots = distance / np.sqrt(np.where(present, variance, 1.0))
    logs = weighting.log_weights(block.kind[:, None], untiled(block.misfit))
    logs = np.where(present, logs, -np.inf)
    wanted = present & (logs >= logs.max(axis=0) - _NO_WEIGHT) & (np.abs(roots) > _NEAR_ROOT)
    work = problem.work()
    for j, lane in enumerate(lanes):
        chosen = np.flatnonzero(wanted[:, j])
        ratio = _ratios(problem, work, lane, members, chosen, float(trial[j]))
        roots[chosen, j] = np.copysign(np.sqrt(np.clip(ratio, 0, _FAR_ROOT**2)), roots[chosen, j])
    return tiled(roots)


def _ratios(
    problem: Problem, work: newton.Work, lane: Profiled, members: Bools, chosen: Problems, x: float
) -> Floats:
    statistics, y = lane.statistics[chosen], lane.y
    kappa, losses = statistics[:, newton.KAPPA].copy(), np.empty(len(statistics))
    if problem.rows.family == NEGATIVE_BINOMIAL:  # a constraint may call for a finite θ
        kappa[kappa == 0] = 0.1
    if problem.link.bounded:
        y = np.where(y == 0, _BARRIER * y.mean(), y)
    fitted, level = (lane.coefficients[chosen], kappa), x - lane.target[0]
    target = lane.target[1:].copy()
    newton.profile_models(problem.rows, y, members[chosen], fitted, target, level, work, losses)
    misfit = problem.response.minus_two_loglik
    return (misfit(np.minimum(losses, 1e100)) - misfit(statistics[:, newton.LOSS])) / lane.c_hat


def on_response_scale(
    problem: Problem, estimate: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """Means, and their variances by the delta method."""
    if problem.link.code == INVERSE and (estimate <= 0).any():
        raise ModavgError(
            "With the inverse link, a model gives no positive mean at one of these points.",
            'Keep nearer to the data, ask for the link scale, or use link="log".',
        )
    mean, slope = problem.link.inverse(estimate)
    return mean, variance * slope * slope


@dataclass(frozen=True)
class Targets:
    """The source of many targets on the observed data."""

    candidates: Candidates
    columns: Floats  # (c, a) for each target
    response: bool

    @property
    def n_models(self) -> int:
        return self.candidates.n_models

    @property
    def n_problems(self) -> int:
        return int(self.columns.shape[1])

    def take(self, problems: Problems) -> "Targets":
        return replace(self, columns=self.columns[:, problems])

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        candidates, problem = self.candidates, self.candidates.problem
        fits = candidates.fits(start, stop)
        kind, misfit = fits.sizes, candidates.misfit(fits.statistics[0, :, newton.LOSS])
        scale = dispersions(problem, fits, candidates.c_hat)
        for span in spans:
            estimate, variance = push(fits, scale, self.columns[:, span])
            if self.response:
                if problem.link.code == INVERSE:  # a model without weight may predict anything
                    logs = candidates.weighting.log_weights(kind, misfit)
                    idle = (logs < candidates.best - _NO_WEIGHT)[:, None] & (estimate <= 0)
                    estimate[idle] = problem.rows.unit
                yield Block(kind, tiled(misfit), *on_response_scale(problem, estimate, variance))
            else:
                block = Block(kind, tiled(misfit), estimate, variance)
                yield replace(block, signed_root=partial(self._roots, fits, block, span))

    def _roots(self, fits: Fits, block: Block, span: slice, trial: Floats) -> Floats:
        candidates, problem = self.candidates, self.candidates.problem
        shared = problem.y, candidates.c_hat, fits.statistics[0], fits.coefficients[0]
        lanes = [Profiled(target, *shared) for target in self.columns[:, span].T]
        return signed_roots(problem, candidates.weighting, fits.members, block, lanes, trial)
