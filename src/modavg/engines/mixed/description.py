"""What a set of these models says of itself: for the summary, and for a paper's methods."""

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.engines.engine import About, is_overdispersed
from modavg.engines.mixed.candidates import MixedCandidates
from modavg.engines.mixed.fits import BOUNDARY, FAILED, SEPARATED
from modavg.engines.mixed.global_model import GlobalModel
from modavg.engines.mixed.specification import Specification

REMARKS = {BOUNDARY: "on the boundary", SEPARATED: "separated", FAILED: "not converged"}
_FEW_GROUPS = 30
_NOTABLE_SHARE = 0.005  # of the weight
_SINGULAR = 1e-8


def _noun(specification: Specification) -> str:
    likelihood, mixed = specification.likelihood, bool(specification.design.random_terms)
    words = "linear" if specification.linear else likelihood.family.words
    if likelihood.zeros is not None:
        words = f"{'hurdle' if likelihood.zeros.truncates else 'zero-inflated'} {words}"
    return f"{words} {'mixed ' * mixed}model"


def _groups(specification: Specification) -> dict[str, int]:
    return {term.group: len(term.levels) for term in specification.design.random_terms}


def _methods(specification: Specification) -> list[str]:
    terms, sentences = specification.design.random_terms, []
    if terms:
        common = [term.label for term in terms if term.term is None]
        rivals = [term.label for term in terms if term.term is not None]
        counts = ", ".join(
            f"{count:,} of {group}" for group, count in _groups(specification).items()
        )
        if common:
            sentences.append(f"Every model had the normal random effects {' + '.join(common)}.")
        if rivals:
            sentences.append(f"The candidates differed in the random effects {', '.join(rivals)}.")
        sentences.append(f"The numbers of groups were {counts}.")
        how = "exactly" if specification.linear else "by Laplace's approximation"
        sentences.append(f"The likelihood was integrated over the random effects {how}.")
    for part, span in list(specification.design.parts.items())[1:]:
        names = [specification.design.column_names[j].partition(":")[2] for j in span]
        what, zeros = part, specification.likelihood.zeros
        if part == "zero" and zeros is not None:
            what = f"probability of {'a' if zeros.truncates else 'an extra'} zero"
        link = specification.likelihood.part_link(part).name
        slopes = ", ".join(name for name in names if name != "Intercept")
        form = f"was linear in {slopes} on the {link} scale" if slopes else "was constant"
        sentences.append(f"In the global model the {what} {form}.")
    return sentences


def _pivot(specification: Specification) -> str | None:
    if specification.linear:
        return "REML with Kenward and Roger's covariance and degrees of freedom"
    if specification.design.random_terms:
        return (
            "variances estimated with the coefficients integrated out, and Kenward and Roger's "
            "adjustment and degrees of freedom in the working linear model"
        )
    if specification.free_scale:
        return "a t distribution, with the dispersion from Cox and Reid's adjusted likelihood"
    return None


def _share(status: Ints, shares: Floats, wanted: int) -> str:
    """As in "3 of 16 models, with 12% of the weight", or "" for none."""
    chosen = status == wanted
    words = (
        f"{chosen.sum():,} of {len(status):,} models, with {shares[chosen].sum():.0%} of the weight"
    )
    return words if chosen.any() else ""


def _notes(specification: Specification, whole: GlobalModel | None) -> list[str]:
    likelihood, groups, notes = specification.likelihood, _groups(specification), []
    if groups:
        notes.append(
            "Means and predictions are for a typical group, whose random effects are 0, unless a "
            "group or the population is asked for."
        )
        name = min(groups, key=groups.__getitem__)
        if groups[name] < _FEW_GROUPS:
            notes.append(
                f"{name!r} has only {groups[name]} groups. The intervals that hold their level "
                "allow for that; the standard errors and the other methods do not."
            )
    if whole is not None and not specification.linear:
        constants = zip(specification.problem.constant_parts, whole.fit.constants[0], strict=True)
        for part, value in constants:
            own = {"dispersion": likelihood.family.dispersion, "shape": likelihood.family.shape}
            if parameter := own.get(part):
                size = float(parameter.link.inverse(value)[0])
                shown = f"{size:.3g}" if 1e-6 < size < 1e6 else "at its limit"
                notes.append(f"The global model's {parameter.name} is {shown}.")
    return notes


def _causes(specification: Specification, candidates: MixedCandidates, rank: int) -> list[str]:
    """What puts this candidate on a boundary."""
    likelihood, terms = specification.likelihood, specification.design.random_terms
    covariances, causes = candidates.fits(np.array([rank])).covariances, []
    for position in np.flatnonzero(candidates.holdings.of_one(rank).terms):
        own, label = covariances[position][0], terms[position].label
        if not (sd := np.sqrt(np.diag(own))).all():
            causes.append(f"{label} has a variance of 0")
        elif np.linalg.eigvalsh(own / np.outer(sd, sd))[0] < _SINGULAR:
            causes.append(f"the effects of {label} are perfectly correlated")
    return causes or [f"the {' or the '.join(likelihood.parts[1:])} part is at its limit"]


def _boundary_note(
    specification: Specification, candidates: MixedCandidates, shares: Floats
) -> list[str]:
    there = shares * (candidates.results.status == BOUNDARY)
    if there.sum() < _NOTABLE_SHARE:
        return []
    causes = " and ".join(_causes(specification, candidates, int(there.argmax())))
    return [
        f"In {_share(candidates.results.status, shares, BOUNDARY)}, the fit is on a boundary: in "
        f"the best of them, {causes}. That is an ordinary fit, and its parameters all count in the "
        "criterion."
    ]


def _cautions(whole: GlobalModel | None, separated: str, failed: str) -> list[str]:
    cautions = []
    if failed:
        cautions.append(
            f"In {failed}, the fit did not converge, or is worse than that of a model nested in "
            "it. They are marked, and count at the best point found, so may get too little weight."
        )
    if separated:
        cautions.append(
            f"In {separated}, some coefficient has no finite estimate (separation). They are "
            "marked, ranked at the likelihood's supremum, and averaged with penalised estimates."
        )
    if whole is not None and (ratio := whole.overdispersion):
        df = whole.residual_df
        if is_overdispersed(ratio, df):
            other = "beta_binomial" if whole.specification.likelihood.family.binary else "nbinom2"
            remedy = f'Use family "{other}", or add a random effect with a level for each row.'
            cautions.append(
                f"The data are overdispersed (Pearson's χ²/df is {ratio:.2f}), so standard errors "
                f"are too small and large models get too much weight. {remedy}"
            )
    return cautions


def describe(
    specification: Specification,
    whole: GlobalModel | None,
    candidates: MixedCandidates,
    shares: Floats,
) -> About:
    separated, failed = (_share(candidates.results.status, shares, s) for s in (SEPARATED, FAILED))
    return About(
        noun=_noun(specification),
        family=specification.likelihood.family.name,
        link=specification.likelihood.link.name,
        overdispersion=None if whole is None else whole.overdispersion,
        normal_errors=specification.linear,
        pivot=_pivot(specification),
        methods=tuple(_methods(specification)),
        notes=(*_notes(specification, whole), *_boundary_note(specification, candidates, shares)),
        cautions=tuple(_cautions(whole, separated, failed)),
    )
