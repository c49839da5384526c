"""What a set of generalised linear models says of itself, and of its unusual fits."""

from collections.abc import Iterator
from typing import NamedTuple

from modavg.design import Design
from modavg.engines.engine import About, is_overdispersed
from modavg.engines.glm import newton
from modavg.engines.glm.candidates import GlmCandidates
from modavg.engines.glm.diagnosis import constant_level, model_words
from modavg.engines.glm.fits import GlmFits
from modavg.engines.glm.pivots import pivot_words, profiles_curved_targets
from modavg.engines.glm.problem import GlmProblem

_ONE_DISPERSION = "The larger of this and 1 was taken as every model's dispersion."
_SATURATED = (
    "A candidate is saturated: it has a coefficient for each row. AICc does not exist then, and "
    "AIC takes its place."
)
_SAMPLED = "The weights were taken as sampling weights, and scaled to mean 1."


class _EdgeWords(NamedTuple):
    title: str
    estimates: str
    upshot: str
    method: str


_SEPARATION = _EdgeWords(
    "Separation",
    "Firth's finite estimates",
    "The data set no limit to how large such an effect may be, and nor does the default interval.",
    "Separated models were ranked at the supremum of their likelihood, and their coefficients "
    "were estimated by Firth's penalised likelihood.",
)
_MEAN_OF_0 = _EdgeWords(
    "A mean of 0",
    "the estimates of a fit with the zero counts raised a little",
    'Intervals are rough so near the edge of the link\'s range; link="log" has no edge.',
    "Models whose likelihood was highest at a mean of 0 were ranked by that likelihood, and their "
    "coefficients were estimated with each zero count raised by its leverage.",
)


def describe(design: Design, candidates: GlmCandidates, whole: GlmFits | None) -> About:
    problem, family = candidates.problem, candidates.problem.family
    ratio, at_edge = _overdispersion(problem, whole), tuple(_at_edge(design, candidates, whole))
    words = _MEAN_OF_0 if problem.link.bounded else _SEPARATION
    return About(
        noun=f"{family.words} model",
        family=family.name,
        link=problem.link.name,
        overdispersion=ratio,
        pivot=pivot_words(problem),
        curved_pivot="the profile of Firth's likelihood"
        if profiles_curved_targets(problem)
        else None,
        methods=(_ONE_DISPERSION,) * family.quasi + (words.method,) * bool(at_edge),
        notes=(*_theta(problem, whole), *_notes(candidates, ratio)),
        cautions=(*_excess_variance(problem, ratio), *at_edge),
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
    if problem.p == problem.n:  # every row is fitted exactly
        return None
    return float(whole.statistics[0, 0, newton.PEARSON]) / _spare(problem)


def _excess_variance(problem: GlmProblem, ratio: float | None) -> Iterator[str]:
    m, remedy = _spare(problem), problem.family.overdispersion_remedy
    if ratio and not problem.family.quasi and is_overdispersed(ratio, m):
        yield (
            f"The data are overdispersed (Pearson's χ²/df is {ratio:.2f}), so large models get too "
            f"much weight, and standard errors are too small. {remedy}"
        )


def _at_edge(design: Design, candidates: GlmCandidates, whole: GlmFits | None) -> Iterator[str]:
    problem, unusual = candidates.problem, candidates.unusual
    words = _MEAN_OF_0 if problem.link.bounded else _SEPARATION
    if unusual.smallest is not None:
        yield (
            f"{words.title}: {unusual.at_edge:,} of {candidates.n_models:,} models fit some rows "
            f"perfectly, as does {model_words(design, unusual.smallest)}."
            f"{constant_level(design, problem, unusual.smallest)} They are ranked by the best "
            f"likelihood that they approach, and have {words.estimates}. {words.upshot}"
        )
    if whole is not None and whole.at_edge.any() and problem.largest < problem.p:
        yield (
            f"{words.title}: the global model fits some rows perfectly, so the intervals that "
            f"rest on it use {words.estimates}. {words.upshot}"
        )


def _theta(problem: GlmProblem, whole: GlmFits | None) -> Iterator[str]:
    """It is no coefficient, so no table has it. An infinite one has a note of its own."""
    if problem.rows.joint and whole is not None and whole.kappa:
        yield f"θ is {1 / whole.kappa:.4g} in the global model, whose variance is μ + μ²/θ."


def _notes(candidates: GlmCandidates, ratio: float | None) -> Iterator[str]:
    family, count = candidates.problem.family, candidates.unusual.at_limit
    if ratio is not None and family.quasi and ratio < 1:
        yield f"Pearson's χ²/df is {ratio:.2f}, so ĉ is held at 1."
    if family.dispersion and family.limit and count:
        yield (
            f"{family.dispersion.name} is infinite in {count:,} of {candidates.n_models:,} models: "
            f'they show no overdispersion, and have the fits of family "{family.limit.name}".'
        )
    if candidates.problem.largest == candidates.problem.n and candidates.weighting.name == "AIC":
        yield _SATURATED
    if candidates.problem.observed.sampled:
        yield _SAMPLED
