"""Each model's profile likelihood for a target, by refitting it with the target held fixed."""

from typing import NamedTuple

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting
from modavg.engines.glm import edge, newton
from modavg.engines.glm.fits import FitList, GlmFits
from modavg.engines.glm.fitting import Fitter
from modavg.engines.glm.problem import GlmProblem
from modavg.engines.profiles import signed_root, worth_refitting
from modavg.numerics.tiles import tiled
from modavg.records.source import Block

NEAR_ROOT = 1e-4  # the Wald pivot is closer to the signed root than rounding lets a refit get


class ProfiledTargets(NamedTuple):
    """By problem."""

    targets: Floats  # (c, a)
    which: Ints  # the data set
    c_hat: Floats


def held_losses(
    problem: GlmProblem,
    data: Floats,
    fits: FitList,
    targets: Floats,
    x: Floats,
    *,
    hold_kappa: bool = False,
) -> Floats:
    """Each fit's least loss when its target (c, a) is held at its x."""
    if problem.rows.joint and not hold_kappa:  # a constraint may call for a finite θ
        kappa = fits.statistics[:, newton.KAPPA]
        fits = fits.at_kappa(np.where(kappa > 0, kappa, 0.1))
    constraints = np.c_[x - targets[:, 0], targets[:, 1:]]
    held = edge.least_losses(problem, data, fits, constraints, hold_kappa=hold_kappa)
    return np.minimum(held.loss, 1e100)


def signed_roots(
    fitter: Fitter,
    weighting: Weighting,
    fits: GlmFits,
    block: Block,
    lanes: ProfiledTargets,
    trial: Floats,
) -> Floats:
    """sign(x − θ̂_K)·√(likelihood ratio/ĉ). A fit at the edge keeps its Wald pivot."""
    problem, count = fitter.problem, len(lanes.which)
    roots, wanted = worth_refitting(weighting, block, trial, NEAR_ROOT)
    lane, model = np.nonzero(wanted.T[:count] & ~fits.at_edge[lanes.which])
    if len(lane):
        own, misfit = fits.listed(lanes.which[lane], model), problem.minus_two_loglik
        losses = held_losses(problem, fitter.data, own, lanes.targets[lane], trial[lane])
        ratio = (misfit(losses) - misfit(own.loss)) / lanes.c_hat[lane]
        roots[model, lane] = signed_root(ratio, roots[model, lane])
    return tiled(roots)
