"""Records on simulated data sets: new random effects and responses, and every model refitted."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.draws import LARGEST_MEAN, RefittedDraws, true_values
from modavg.engines.mixed.candidates import MixedCandidates, estimates_of, signed
from modavg.engines.mixed.fits import FAILED, MixedFits
from modavg.engines.mixed.global_model import GlobalModel
from modavg.engines.mixed.pivot import FewGroups
from modavg.engines.mixed.separated import may_be_unbounded, separation_of
from modavg.engines.mixed.specification import Specification, parameters_of
from modavg.engines.separation import plausible, widest
from modavg.errors import ModavgError
from modavg.numerics import parallel
from modavg.numerics.tiles import tiled, untiled
from modavg.records.source import Block
from modavg.targets import LinearTargets

_DRAWS_IN_TASK = 64


def responses(
    specification: Specification, truth: MixedFits, rng: np.random.Generator, count: int
) -> Floats:
    """(count, n), each with its own random effects."""
    likelihood, observed, n = specification.likelihood, specification.observed, specification.n
    if (observed.weight != 1).any():
        raise ModavgError(
            f"A {likelihood.family.name} response with weights cannot be simulated in this model.",
            "Repeat the rows in place of the weights, or use an offset.",
        )
    fixed = specification.fixed_predictors(parameters_of(truth))[0]
    model = specification.working(truth, np.ones((1, n)))
    effects = model.scaled(rng.standard_normal((count, model.layout.size)).T[None])
    eta = fixed[0] + model.rows(effects)[0].T
    outside = likelihood.link.bounded and eta.min() <= 0
    if outside or (
        likelihood.family.discrete and likelihood.link.inverse(eta.max())[0] > LARGEST_MEAN
    ):
        raise ModavgError(
            "These coefficients, with the random effects, give some rows a mean outside the "
            "family's range.",
            "Choose coefficients nearer to the fitted ones, or a link with no limit.",
        )
    return likelihood.draw(rng, [eta, *fixed[1:]], observed.trials)


class Refits(NamedTuple):
    """Arrays by draw. A *record* is misfit, estimate and variance, along the second axis."""

    responses: Floats
    refused: Bools
    whole: Floats  # the global model's estimate and standard error
    pivot: Floats  # estimate, standard error and degrees of freedom
    wald: Floats
    records: Floats
    unbounded: Bools  # whether some fit may have a coefficient with no finite estimate


def _wald_records(model: GlobalModel, fit: MixedFits, target: LinearTargets) -> Floats | None:
    try:
        source = replace(model, fit=fit).form.records(target).source
    except ModavgError:
        return None
    block = next(source.blocks(0, source.n_models, [slice(None)]))
    return np.stack([untiled(tile)[:, 0] for tile in block.arrays[1:]])


def _global_refits(
    model: GlobalModel, target: LinearTargets, y: Floats
) -> tuple[MixedFits, Refits]:
    """The global model's fits, and all that follows from them but the candidates' records."""
    specification, count = model.specification, len(y)
    whole = specification.problem.fit_whole(y)
    sound = (whole.status != FAILED) & np.isfinite(whole.root).all(axis=(1, 2))
    forms = [
        _wald_records(model, whole.take(np.array([d])), target) if sound[d] else None
        for d in range(count)
    ]
    refused = np.array([form is None for form in forms])
    if refused.any():
        y = np.where(refused[:, None], specification.observed.values, y)
        lost = np.flatnonzero(refused)
        whole = whole.replaced(lost, model.fit.take(0 * lost))
        forms = [_wald_records(model, model.fit, target) if f is None else f for f in forms]
    few = FewGroups(specification, whole, y)
    vector = np.r_[target.vectors[0], np.zeros(whole.constants.shape[1])]
    variance, df = few.variance(np.broadcast_to(vector, (count, 1, len(vector))))
    pivot = np.c_[few.parameters @ vector + target.constants, np.sqrt(variance), df]
    plain = (
        parameters_of(whole) @ vector + target.constants,
        np.linalg.norm(vector @ whole.root, axis=1),
    )
    unbounded = may_be_unbounded(specification.problem, whole.status)
    return whole, Refits(y, refused, np.c_[plain], pivot, np.array(forms), np.empty(0), unbounded)


def _refit(
    model: GlobalModel | None, candidates: MixedCandidates, target: LinearTargets, y: Floats
) -> Refits:
    count, models, blank = len(y), candidates.n_models, np.zeros((len(y), 3))
    none = np.zeros(count, dtype=bool)
    whole, refits = None, Refits(y, none, blank, blank, blank, blank, none)
    if model is not None:
        whole, refits = _global_refits(model, target, y)
    which, ranks = np.divmod(np.arange(count * models), models)
    held, starts = candidates.holdings.held(ranks), candidates.start and whole
    fits = candidates.problem.fit(*held, start=starts, responses=refits.responses, which=which)
    estimates = estimates_of(fits, held.columns)
    records = np.c_[estimates.misfit, *estimates.of(target)].reshape(count, models, 3).mT
    refused = refits.refused | ~np.isfinite(records).all(axis=(1, 2))
    records = np.nan_to_num(records, nan=1.0, posinf=1.0, neginf=1.0)
    unbounded = may_be_unbounded(candidates.problem, fits.status).reshape(count, -1).any(axis=1)
    return refits._replace(refused=refused, records=records, unbounded=refits.unbounded | unbounded)


def refit(
    model: GlobalModel | None, candidates: MixedCandidates, target: LinearTargets, y: Floats
) -> Refits:
    """Every model on every row of `y`."""
    models, bare = candidates.n_models, replace(candidates, outcomes=None, kept=None)
    step = min(max(candidates.problem.per_task(models * len(y)) // models, 1), _DRAWS_IN_TASK)
    tasks = ((model, bare, target, y[i:j]) for i, j in parallel.cut(0, len(y), step))
    parts = parallel.run(_refit, tasks, -(-len(y) // step))
    return Refits._make(map(np.concatenate, zip(*parts, strict=True)))


def truths(refits: Refits, value: float) -> Floats:
    records = refits.records
    return true_values(value, refits.refused, records[:, 1], records[:, 2], refits.pivot[:, :2])


def open_ends(
    specification: Specification,
    model: GlobalModel | None,
    candidates: MixedCandidates,
    target: LinearTargets,
    refits: Refits,
    draws: Ints,
    of_global: bool,
) -> Floats:
    """Those of the global model or the plausible candidates, which are fitted again for it."""
    ends = np.full((2, len(draws)), np.nan)
    for i in np.flatnonzero((refits.unbounded & ~refits.refused)[draws]):
        y = refits.responses[draws[i], None]
        if model is not None and of_global:
            fits = model.specification.problem.fit_whole(y)
            columns = np.ones(fits.coefficients.shape, dtype=bool)
        else:
            scores = candidates.results.kind, refits.records[draws[i], 0]
            held = candidates.holdings.held(plausible(candidates.weighting.log_weights(*scores)))
            fits, columns = candidates.problem.fit(*held, responses=y), held.columns
        estimates = estimates_of(fits, columns)
        found = (
            separation_of(specification, estimates.take(slice(k, k + 1)), status, y[0])
            for k, status in enumerate(fits.status)
        )
        ends[:, [i]] = widest((each.linear_ends(target.vectors) for each in found if each), 1)
    return ends


def source_of(candidates: MixedCandidates, target: LinearTargets, refits: Refits) -> RefittedDraws:
    own = refits.records.mT, refits.responses, np.arange(len(refits.records))
    return RefittedDraws(candidates.results.kind, *own, partial(_roots, candidates, target))


def _roots(
    candidates: MixedCandidates,
    target: LinearTargets,
    ranks: slice,
    draws: RefittedDraws,
    block: Block,
    trial: Floats,
) -> Floats:
    roots, models, lanes = candidates.to_profile(block, trial, draws.n_problems)
    if len(models):
        held = candidates.holdings.held(ranks.start + models)
        fit = partial(candidates.problem.fit, *held, responses=draws.responses, which=lanes)
        free = fit()
        fits = fit(start=free, constraint=(target.vectors[0], trial[lanes] - target.constants[0]))
        roots[models, lanes] = signed(free.loglik - fits.loglik, roots[models, lanes])
    return tiled(roots)
