"""From a design and its candidates to a fitted engine."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from modavg.arrays import Bools, Ints
from modavg.criteria import Criterion
from modavg.design import Design
from modavg.engines import setup
from modavg.engines.mixed.candidates import Holdings, MixedCandidates, fit_all
from modavg.engines.mixed.checks import check_beyond_hurdle, check_random_part, needed_terms
from modavg.engines.mixed.engine import MixedEngine
from modavg.engines.mixed.fits import FAILED
from modavg.engines.mixed.global_model import GlobalModel
from modavg.engines.mixed.nesting import on_highest_peaks
from modavg.engines.mixed.problem import prepare
from modavg.engines.mixed.specification import Specification
from modavg.errors import ModavgError, listing
from modavg.families import Likelihood
from modavg.numerics import lapack
from modavg.records.quadratic.factor import factorise_rows, perfect_fit_error
from modavg.records.quadratic.tree import Tree
from modavg.space import Space


def _why_no_global(design: Design, linear: bool, holdings: Holdings) -> ModavgError | None:
    """Why the global model's columns cannot be fitted. Raises if a candidate's cannot be."""
    space, n = holdings.space, len(design.response)
    found = None
    for name, span in design.parts.items():
        own, normal = slice(span.start, span.stop), linear and name == "mean"
        response = design.response - (0 if design.offset is None else design.offset)
        factor = factorise_rows(
            design.matrix[:, own],
            response * normal,
            weights=design.weights if normal else None,
            order=np.arange(len(span)),
            intercept=design.intercept and name == "mean",
            names=design.column_names[own],
        )
        counts = np.bincount(holdings.column_owners[own], minlength=space.n_terms + 1)
        tree = Tree.over(space, counts[:-1], int(counts[-1]))
        obstacle = setup.why_no_global(factor, tree, n)
        if normal and not obstacle and factor.perfect_fit():
            obstacle = perfect_fit_error()
            if tree.largest == len(span) or not factor.rows[:, -1].any():
                raise obstacle
        elif obstacle:
            columns = holdings.held(np.arange(space.n_models)).columns[:, own]
            setup.require_full_rank(factor, map(np.flatnonzero, np.unique(columns, axis=0)))
        found = found or obstacle
    return found


def _not_converged(specification: Specification, model: str) -> ModavgError:
    remedy = "Use fewer terms, or a simpler zero or dispersion part."
    if specification.likelihood.link.bounded:
        remedy = 'A mean may have run into 0. Use link="log", which keeps every mean positive.'
    elif specification.design.random_terms:
        remedy = "Check that the response varies within groups, or simplify the random part."
    return ModavgError(f"{model} did not converge.", remedy)


def _random_structures(holdings: Holdings) -> Bools:
    """The sets of random terms that candidates hold. Only listed candidates can differ."""
    differ = (holdings.random_owners < holdings.space.n_terms).any()
    ranks = np.arange(holdings.space.n_models if differ else 1)
    return np.unique(holdings.held(ranks).terms, axis=0)


def _global_model(
    specification: Specification,
    space: Space,
    layout: tuple[Tree, Ints],
    criterion: Criterion,
) -> GlobalModel:
    design, fit = specification.design, specification.problem.fit_whole()
    if fit.status[0] == FAILED:
        raise _not_converged(specification, "The global model")
    p = len(design.column_names)
    n_params = np.arange(p + 1.0) + fit.n_params[0] - p
    weighting = setup.likelihood_weighting(criterion, specification.n, n_params)
    model = GlobalModel(specification, fit, space, layout, weighting)
    model.form  # noqa: B018  # refuses a singular covariance
    return model


def _specify(design: Design, likelihood: Likelihood, space: Space) -> Specification:
    problem = prepare(design, likelihood, space)
    return Specification(design, likelihood, likelihood.observe(design), problem)


def fit_mixed(
    design: Design, space: Space, criterion: Criterion, likelihood: Likelihood
) -> MixedEngine:
    holdings, terms = Holdings.of(design, space), design.random_terms
    structures, layout = _random_structures(holdings), setup.layout(design, space)
    check_random_part(design, likelihood, likelihood.observe(design), structures)
    check_beyond_hurdle(design, likelihood)
    most = len(design.column_names) + len(likelihood.parts)
    most += sum(len(term.names) * (len(term.names) + 1) // 2 for term in terms)
    weighting = setup.likelihood_weighting(criterion, len(design.response), np.arange(most + 1.0))
    no_global = _why_no_global(design, likelihood.family.least_squares, holdings)
    specification = widest = _specify(design, likelihood, space)
    if not (needed := needed_terms(design, structures)).all():
        kept = tuple(term for term, keep in zip(terms, needed, strict=True) if keep)
        widest = _specify(replace(design, random_terms=kept), likelihood, space)
    whole = None
    try:
        whole = None if no_global else _global_model(widest, space, layout, criterion)
    except ModavgError as error:
        if space.ranks(np.ones((1, space.n_terms), dtype=bool))[0] >= 0:
            raise
        no_global = error
    start = whole.fit if whole and widest is specification else None
    bare = MixedCandidates(specification.problem, holdings, start, weighting)
    with lapack.on_one_thread() if bare.problem.surface.has_corner else nullcontext():
        candidates = on_highest_peaks(fit_all(bare))
    _, misfit, status, _ = candidates.results
    # Under a link with an edge, a fit that fails has run into it, and has no standard errors.
    failed, bounded = status == FAILED, likelihood.link.bounded
    if (lost := ~np.isfinite(misfit) | failed.all() | (failed & bounded)).any():
        held = space.members(np.flatnonzero(lost)[:1])[0]
        names = [term.name for term, has in zip(design.terms, held, strict=True) if has]
        raise _not_converged(specification, f"The model with {listing(names) or 'no terms'}")
    return MixedEngine(space, weighting, specification, candidates, whole, no_global)
