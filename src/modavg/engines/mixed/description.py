"""What a set of these models says of itself: for the summary, and for a paper's methods."""

from modavg.arrays import Floats, Ints
from modavg.engines.engine import About, is_overdispersed
from modavg.engines.mixed.fits import BOUNDARY, FAILED, SEPARATED
from modavg.engines.mixed.global_model import GlobalModel
from modavg.engines.mixed.specification import Specification

REMARKS = {BOUNDARY: "on the boundary", SEPARATED: "separated", FAILED: "not converged"}
_FEW_GROUPS = 30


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
        what = "probability of an extra zero" if part == "zero" else part
        if (
            part == "zero"
            and specification.likelihood.zeros
            and specification.likelihood.zeros.truncates
        ):
            what = "probability of a zero"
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


def _notes(specification: Specification, whole: GlobalModel | None, boundary: str) -> list[str]:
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
    if boundary:
        causes = ["a variance is 0 or a correlation is ±1"] * bool(groups)
        causes += ["there are no extra zeros"] * ("zero" in likelihood.parts)
        causes += ["there is no extra dispersion"] * (
            "dispersion" in likelihood.parts and likelihood.family.discrete
        )
        notes.append(
            f"In {boundary}, the fit is on a boundary: "
            f"{', or '.join(causes) or 'a parameter is at its limit'}. "
            "That is an ordinary fit, and its parameters all count in the criterion."
        )
    return notes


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
    specification: Specification, whole: GlobalModel | None, status: Ints, shares: Floats
) -> About:
    boundary, separated, failed = (_share(status, shares, s) for s in (BOUNDARY, SEPARATED, FAILED))
    return About(
        noun=_noun(specification),
        family=specification.likelihood.family.name,
        link=specification.likelihood.link.name,
        overdispersion=None if whole is None else whole.overdispersion,
        normal_errors=specification.linear,
        pivot=_pivot(specification),
        methods=tuple(_methods(specification)),
        notes=tuple(_notes(specification, whole, boundary)),
        cautions=tuple(_cautions(whole, separated, failed)),
    )
