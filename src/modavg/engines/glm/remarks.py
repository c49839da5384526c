"""What a set of generalised linear models says of itself, and of its unusual fits."""

from collections.abc import Iterator

import numpy as np

from modavg.design import Design
from modavg.engines.engine import About, is_overdispersed
from modavg.engines.glm import newton
from modavg.engines.glm.candidates import GlmCandidates
from modavg.engines.glm.diagnosis import constant_level, model_words
from modavg.engines.glm.fits import GlmFits
from modavg.engines.glm.pivots import pivot_words
from modavg.engines.glm.problem import GlmProblem

_ONE_DISPERSION = "The larger of this and 1 was taken as every model's dispersion."
_FIRTH = (
    "Separated models were ranked at the supremum of their likelihood, and their coefficients "
    "were estimated by Firth's penalised likelihood."
)
_SAMPLED = "The weights are not whole, so they were taken as sampling weights and scaled to mean 1."


def describe(design: Design, candidates: GlmCandidates, whole: GlmFits | None) -> About:
    problem, family = candidates.problem, candidates.problem.family
    ratio, separation = (
        _overdispersion(problem, whole),
        tuple(_separation(design, candidates, whole)),
    )
    return About(
        noun=f"{family.words} model",
        family=family.name,
        link=problem.link.name,
        overdispersion=ratio,
        pivot=pivot_words(problem),
        methods=(_ONE_DISPERSION,) * family.quasi + (_FIRTH,) * bool(separation),
        notes=tuple(_notes(candidates, ratio)),
        cautions=(*_excess_variance(problem, ratio), *separation, *_counted(design, problem)),
    )


def _counted(design: Design, problem: GlmProblem) -> Iterator[str]:
    """A table of frequencies lists each case once, and a survey's rows repeat. Where they do, the
    guard cannot tell whole sampling weights from counts."""
    family, rows = problem.family, problem.observed
    if family.quasi or family.scaled or rows.sampled or (rows.weight == 1).all():
        return
    if len(np.unique(np.c_[design.matrix, rows.values], axis=0)) < problem.n:
        yield (
            f"The weights are whole, so these {problem.n:,} rows count as {rows.weight.sum():,.0f} "
            "independent ones. If they are sampling weights, divide them by their mean."
        )


def _spare(problem: GlmProblem) -> float:
    """The degrees of freedom of Pearson's χ². Outside the quasi families, weights count rows."""
    rows = problem.n if problem.family.quasi else problem.observed.weight.sum()
    return float(rows - problem.p)


def _overdispersion(problem: GlmProblem, whole: GlmFits | None) -> float | None:
    """Pearson's χ²/df, where the family fixes the variance and the data can contradict it."""
    family, rows = problem.family, problem.observed
    if whole is None or family.dispersion or (family.binary and rows.single_trials):
        return None
    return float(whole.statistics[0, 0, newton.PEARSON]) / _spare(problem)


def _excess_variance(problem: GlmProblem, ratio: float | None) -> Iterator[str]:
    m, remedy = _spare(problem), problem.family.overdispersion_remedy
    if ratio and not problem.family.quasi and is_overdispersed(ratio, m):
        yield (
            f"The data are overdispersed (Pearson's χ²/df is {ratio:.2f}), so large models get too "
            f"much weight, and standard errors are too small. {remedy}"
        )


def _separation(design: Design, candidates: GlmCandidates, whole: GlmFits | None) -> Iterator[str]:
    problem, unusual = candidates.problem, candidates.unusual
    if unusual.smallest is not None:
        yield (
            f"Separation: {unusual.separated:,} of {candidates.n_models:,} models fit some rows "
            f"perfectly, as does {model_words(design, unusual.smallest)}."
            f"{constant_level(design, problem, unusual.smallest)} They are ranked by the best "
            "likelihood that they approach, and have Firth's finite estimates. The data set no "
            "limit to how large such an effect may be, so the default interval has none either."
        )
    if whole is not None and whole.separated.any() and problem.largest < problem.p:
        yield (
            "Separation: the global model fits some rows perfectly, so the intervals that rest on "
            "it use Firth's estimates, and have no limit where the data set none."
        )


def _notes(candidates: GlmCandidates, ratio: float | None) -> Iterator[str]:
    family, count = candidates.problem.family, candidates.unusual.at_limit
    if ratio is not None and family.quasi and ratio < 1:
        yield f"Pearson's χ²/df is {ratio:.2f}, so ĉ is held at 1."
    if family.limit and count:
        yield (
            f"{family.dispersion_name} is infinite in {count:,} of {candidates.n_models:,} models: "
            f'they show no overdispersion, and have the fits of family "{family.limit.name}".'
        )
    if candidates.problem.observed.sampled:
        yield _SAMPLED
