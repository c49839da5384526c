"""The prose of a report: what the intervals cover, what that rests on, and the methods."""

import re

from modavg import __version__
from modavg.coverage.promise import percent
from modavg.model_set.coverage import DRAWS
from modavg.report import numerals, phrases
from modavg.report.findings import Comparison, Findings

_REFERENCES = {
    "Buckland et al. 1997": "Buckland, S. T., Burnham, K. P. & Augustin, N. H. (1997). Model "
    "selection: an integral part of inference. Biometrics, 53, 603–618.",
    "Burnham & Anderson 2002": "Burnham, K. P. & Anderson, D. R. (2002). Model Selection and "
    "Multimodel Inference. Second edition. Springer.",
    "Fletcher & Turek 2011": "Fletcher, D. & Turek, D. (2011). Model-averaged profile likelihood "
    "intervals. Journal of Agricultural, Biological, and Environmental Statistics, 17, 38–51.",
    "Kabaila 2018": "Kabaila, P. (2018). On the minimum coverage probability of model averaged "
    "tail area confidence intervals. Canadian Journal of Statistics, 46, 279–297.",
    "Kabaila et al. 2016": "Kabaila, P., Welsh, A. H. & Abeysekera, W. (2016). Model-averaged "
    "confidence intervals. Scandinavian Journal of Statistics, 43, 35–48.",
    "Turek & Fletcher 2012": "Turek, D. & Fletcher, D. (2012). Model-averaged Wald confidence "
    "intervals. Computational Statistics and Data Analysis, 56, 2809–2815.",
    "Yu & Hoff 2018": "Yu, C. & Hoff, P. D. (2018). Adaptive multigroup confidence intervals with "
    "constant coverage. Biometrika, 105, 319–335.",
}
_MOST_TERMS = 30
_INTERVALS = {
    "mirror": "mirror intervals, a construction of modavg that inverts tests whose error rate is "
    "split between the two tails according to the fit of all the candidates (after Yu & Hoff 2018)",
    "global": "those of the global model, as are the estimates",
    "mata": "model-averaged tail area intervals (Turek & Fletcher 2012)",
    "profile": "model-averaged profile likelihood intervals (Fletcher & Turek 2011)",
    "buckland": "Wald intervals with the unconditional standard error of Buckland et al. (1997)",
    "revised": "Wald intervals with the revised unconditional standard error of Burnham & Anderson "
    "(2002)",
    "selected": "those of the best model, as are the estimates, with no allowance for selection",
}


def methods(found: Findings) -> tuple[str, list[str]]:
    """A paragraph for a paper, and the works that it cites."""
    sentences = [*_fitting(found), *_averaging(found), *_intervals(found)]
    paragraph = " ".join([*sentences, f"We used the Python package modavg, version {__version__}."])
    cited = re.sub("[()]", "", paragraph)
    return paragraph, [work for key, work in _REFERENCES.items() if key in cited]


def _fitting(found: Findings) -> list[str]:
    setting, rows = found.setting, found.setting.rows
    how = ", with prior weights" * setting.weighted
    sentences = [
        f"We fitted {phrases.models(setting)} to the same {rows.n_used:,} observations of "
        f"{setting.response}{how}.",
    ]
    if incomplete := rows.n_given - rows.n_used - rows.n_zero_weight:
        sentences.append(f"We first removed {numerals.count(incomplete, 'incomplete row')}.")
    sentences.append(_candidates(found))
    if setting.satterthwaite:
        slopes = [name for name in setting.random if name != "Intercept"]
        effects = ["intercept"] * ("Intercept" in setting.random)
        effects += [f"slope of {name}" for name in slopes]
        sentences.append(
            f"Every model had a random {_names(effects)} for each level of {setting.group}, and "
            "was fitted by maximum likelihood."
        )
    if setting.has_offset:
        sentences.append(f"Every model held the offset in {setting.formula}.")
    if setting.overdispersion is not None:
        sentences.append(
            "The global model's Pearson statistic over its degrees of freedom was "
            f"{numerals.fixed(setting.overdispersion, 2)}."
        )
        if setting.family.startswith("quasi"):
            sentences.append("The larger of this and 1 was taken as every model's dispersion.")
    return sentences


def _candidates(found: Findings) -> str:
    setting, terms = found.setting, list(found.terms.index)
    if setting.constraint is not None:
        return f"They were {setting.formula}, with and without the constraint {setting.constraint}."
    if not terms:
        return "There were no terms to choose among."
    which = "all" if setting.n_candidates == 2 ** len(terms) else "some of"
    listed = _names(terms) if len(terms) <= _MOST_TERMS else phrases.some(terms, _MOST_TERMS)
    return f"The candidates were {which} the subsets of these terms: {listed}."


def _averaging(found: Findings) -> list[str]:
    setting = found.setting
    over = "all the models"
    if setting.delta is not None:
        over = (
            f"the {numerals.count(setting.n_models, 'model')} within {setting.delta:g} of the best"
        )
    absent = ", counting a coefficient as zero in models without it"
    if found.options.average == "conditional":
        absent = ", each coefficient over only the models that held it"
    if setting.constraint is not None and found.options.average == "full":
        absent = ""
    sources = "Buckland et al. 1997; Burnham & Anderson 2002"
    weighted = f"Models were weighted by {setting.criterion} ({sources})"
    if found.method in ("global", "selected"):
        return [f"{weighted}."]
    return [f"{weighted}, and estimates were averaged over {over}{absent}."]


def _intervals(found: Findings) -> list[str]:
    level = percent(found.options.level)
    sentences = [f"Confidence intervals are {_INTERVALS[found.method]}."]
    if found.promise.holds:
        sentences += _guarantee(found)
    else:
        # These works are about tail area intervals.
        sources = " (Kabaila et al. 2016; Kabaila 2018)" * (found.method in ("mata", "profile"))
        sentences.append(f"Their level of {level} is nominal: coverage can be lower{sources}.")
    for comparison in found.targets:
        promise = comparison.promises[found.method]
        if promise.kind in ("ceiling", "exact"):
            sentences.append(f"For {comparison.label}, the worst-case coverage is {promise.brief}.")
    if found.options.audit:
        sentences.append(
            f"We estimated coverage from {DRAWS:,} simulated data sets, at the global model's "
            "estimates and at the least favourable coefficients that a numerical search found."
        )
        sentences += phrases.audit_notes(found.setting, found.targets[0].promises["global"])
    return sentences


def _guarantee(found: Findings) -> list[str]:
    sentences = []
    if found.method == "mirror" and found.setting.delta is not None:
        sentences.append("Their limits use all the candidates, not only those averaged.")
    if found.setting.satterthwaite:
        sentences.append(
            "To allow for the number of groups, the limits were moved to the same tail areas of a "
            "t distribution with Satterthwaite's degrees of freedom."
        )
    errors = ", with independent normal errors" * (found.promise.kind == "guaranteed")
    return [
        *sentences,
        f"If the global model is correct{errors}, their coverage is at least {found.promise}, "
        "whatever the true coefficients.",
    ]


def _names(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def target_coverage(found: Findings, comparison: Comparison) -> list[str]:
    promises, table = comparison.promises, comparison.table
    sentences = ["Coverage is how often an interval would hold the true value in repeated studies."]
    if holding := [name for name, promise in promises.items() if promise.holds]:
        sentences.append(
            f"The coverage of {_names(holding)} is at least {promises[holding[0]]}, "
            "whatever the true coefficients are."
        )
    if "mirror" in holding:
        sentences[-1] += (
            f" On these data the mirror interval is {table['relative_length']['mirror']:.2f} "
            "times as long as the global model's."
        )
    others = {name: promise for name, promise in promises.items() if not promise.holds}
    if known := [f"{p.brief} for {name}" for name, p in others.items() if p.kind != "unknown"]:
        ceilings = any(promise.kind == "ceiling" for promise in others.values())
        sentences.append(
            f"The other methods are only nominally {percent(found.options.level)}. In the worst "
            f"case their coverage is {_names(known)}"
            + (", and possibly far less: these are ceilings." if ceilings else ".")
        )
    if unknown := [name for name, promise in others.items() if promise.kind == "unknown"]:
        sentences.append(f"There is no guarantee, and no bound, for {_names(unknown)}.")
    return sentences


def assumptions(found: Findings) -> list[str]:
    if not found.promise.holds:
        return [
            f"The {found.method} intervals in this report are nominal: even if the global model "
            "is right, they can miss the true value far more often than their level suggests."
        ]
    errors = "and independent normal errors of equal variance, apart from any prior weights"
    if found.promise.kind == "large-sample":
        enough = "data" if found.setting.group is None else "groups"
        errors = f"the right distribution, and enough {enough} for nearly normal estimates"
    return [
        f"The {found.method} intervals cover at least {found.promise} for any true "
        f"coefficients, provided that the global model is right: the right form of mean, {errors}. "
        "The level applies to each interval on its own, and the candidates must not have been "
        "chosen by looking at the response. The global model's residuals are the check."
    ]
