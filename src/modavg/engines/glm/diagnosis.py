"""Why a fit failed or is at the edge, in words that name the columns at fault."""

import numpy as np

from modavg.arrays import Bools, Floats
from modavg.design import Design
from modavg.engines.glm.fitting import Fitter
from modavg.engines.glm.problem import GlmProblem
from modavg.errors import ModavgError, listing
from modavg.records.quadratic.factor import aliasing_error
from modavg.records.records import PART
from modavg.space import NONE

_NEGLIGIBLE = 1e-4  # of the largest entry of a direction
_NEARLY_ALIASED = 1e-4  # least singular value of columns of unit length
_WIDEST_OFFSET = 50  # e⁵⁰ is no ratio of two exposures
_SLACK = 1e-4  # in −2ℓ


def model_words(design: Design, member: Bools) -> str:
    terms = [term.name for term in design.terms if member[term.columns].any()]
    return f"the model with {listing(terms)}" if terms else "the model without terms"


def explain(design: Design, problem: GlmProblem, member: Bools) -> ModavgError:
    """The error for a model with these columns, whose fit failed."""
    member = _smallest_failure(design, problem, member)
    root = np.linalg.qr(problem.rows.z[member, : problem.n].T, mode="r")
    _, lengths, directions = np.linalg.svd(root)
    if member.any() and lengths[-1] <= _NEARLY_ALIASED * lengths[0]:
        return aliasing_error(_involved(design, problem, member, directions[-1]))
    model, level = model_words(design, member), constant_level(design, problem, member)
    if problem.link.bounded:
        return ModavgError(
            f"With the {problem.link.name} link, the fit of {model} does not converge to means "
            f"that are all in range.{level}",
            'Use link="log", which keeps every mean positive.',
        )
    if design.offset is not None and np.ptp(design.offset) > _WIDEST_OFFSET:
        return ModavgError(
            f"The fit of {model} did not converge. The offset runs from {design.offset.min():g} to "
            f"{design.offset.max():g}, and is added on the {problem.link.name} scale.",
            "For an exposure, write offset(log(exposure)).",
        )
    return ModavgError(
        f"The fit of {model} did not converge.{level}",
        "Look for extreme values in these terms, the offset and the weights, or use fewer terms.",
    )


def check_nesting(design: Design, problem: GlmProblem, misfits: Floats) -> None:
    """Refuse a fit that one with a term fewer beats: it has stopped on a lower peak."""
    space = problem.space
    for first in range(0, space.n_models, PART):
        ranks = np.arange(first, min(first + PART, space.n_models))
        held = space.members(ranks)
        for term in range(space.n_terms):
            smaller = space.ranks(held & (np.arange(space.n_terms) != term))
            beaten = (smaller != NONE) & (misfits[smaller] < misfits[ranks] - _SLACK)
            if beaten.any():
                model = model_words(design, problem.columns(held)[beaten.argmax()])
                raise ModavgError(
                    f"With the {problem.link.name} link, the likelihood of {model} has several "
                    "peaks, and its fit did not reach the highest.",
                    'Use link="log", under which there is one peak.',
                )


def _smallest_failure(design: Design, problem: GlmProblem, member: Bools) -> Bools:
    """Drop terms for as long as the fit still fails."""
    fitter = Fitter.observed(problem)
    for i in reversed(range(len(design.terms))):
        smaller = member & (problem.term_of != i)
        needed = any(i in term.needs and member[term.columns].any() for term in design.terms)
        if smaller.any() and (smaller != member).any() and not needed:
            member = smaller if fitter.fit(smaller[None]).failed.all() else member
    return member


def _involved(design: Design, problem: GlmProblem, member: Bools, direction: Floats) -> list[str]:
    sizes = np.abs(direction @ problem.basis[member]) * design.matrix.std(axis=0)
    large = np.flatnonzero(sizes >= _NEGLIGIBLE * sizes.max())
    return [design.column_names[j] for j in large if member[j]]


def constant_level(design: Design, problem: GlmProblem, member: Bools) -> str:
    """A sentence on a level of one of the model's factors in which the response is at its end."""
    held = (term.variables for term in design.terms if member[term.columns].any())
    for name in sorted(frozenset[str]().union(*held) & design.levels.keys()):
        levels, codes = np.unique(design.data[name], return_inverse=True)
        for end, words in problem.family.support.ends.items():
            for level in levels[np.bincount(codes, problem.observed.values != end) == 0]:
                label = f"{level:g}" if isinstance(level, float) else str(level)
                return f" Level {label!r} of {name!r} has only {words}."
    return ""
