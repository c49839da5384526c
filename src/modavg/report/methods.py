"""The methods paragraph: all that was done, in words that can go into a paper as they are."""

import re
from collections.abc import Iterator

from modavg import __version__
from modavg.analysis.solve import NOTABLY_WIDER
from modavg.coverage.promise import percent
from modavg.report import numerals, phrases
from modavg.report.findings import Findings
from modavg.report.numerals import count, joined
from modavg.report.setting import Setting

_REFERENCES = {
    "Buckland et al. 1997": "Buckland, S. T., Burnham, K. P. & Augustin, N. H. (1997). Model "
    "selection: an integral part of inference. Biometrics, 53, 603–618.",
    "Burnham & Anderson 2002": "Burnham, K. P. & Anderson, D. R. (2002). Model Selection and "
    "Multimodel Inference. Second edition. Springer.",
    "Cade 2015": "Cade, B. S. (2015). Model averaging and muddled multimodel inferences. Ecology, "
    "96, 2370–2382.",
    "Cox & Snell 1989": "Cox, D. R. & Snell, E. J. (1989). The Analysis of Binary Data. Second "
    "edition. Chapman and Hall.",
    "Nakagawa, Johnson & Schielzeth 2017": "Nakagawa, S., Johnson, P. C. D. & Schielzeth, H. "
    "(2017). The coefficient of determination R² and intra-class correlation coefficient from "
    "generalized linear mixed-effects models revisited and expanded. Journal of the Royal "
    "Society Interface, 14.",
}
_OVER = {
    "grid": "with equal weight on the levels of the other factors, and other numbers at their mean",
    "observed": "over the observed values of the other predictors",
}
_MOST_TERMS = 40


def paragraph(found: Findings) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    steps = _data, _candidates, _fitting, _averaging, _quantities, _intervals, _guard, _bounds
    sentences = [sentence for step in steps for sentence in step(found)]
    text = " ".join([*sentences, f"We used the Python package modavg, version {__version__}."])
    cited = re.sub("[()]", "", text)
    works = sorted({**_REFERENCES, **found.method.references}.items())
    return text, [work for key, work in works if key in cited]


def _listing(names: list[str]) -> str:
    return joined(names) if len(names) <= _MOST_TERMS else phrases.some(names, _MOST_TERMS)


def _data(found: Findings) -> Iterator[str]:
    setting, rows = found.setting, found.setting.rows
    models = phrases.models(setting, grouped=not setting.about.methods)
    yield (
        f"We fitted {models} to the same {rows.n_used:,} observations of "
        f"{setting.response}{', with prior weights' * setting.weighted}."
    )
    if setting.response_labels:
        yield f"The models were of the {phrases.quantity(setting)}."
    if incomplete := rows.n_given - rows.n_used - rows.n_zero_weight:
        gaps = _listing(list(rows.missing))
        yield f"We first removed {count(incomplete, 'row')} with missing values in {gaps}."
    if rows.n_zero_weight:
        yield f"We removed {count(rows.n_zero_weight, 'row')} with zero weight or no trials."
    if setting.standardising:
        yield setting.standardising


def _candidates(found: Findings) -> Iterator[str]:
    setting, terms = found.setting, list(found.terms.index)
    if setting.constraint is not None:
        yield f"They were {setting.formula}, with and without the constraint {setting.constraint}."
    elif not terms:
        yield "There were no terms to choose among."
    elif setting.rules:
        yield (
            f"The candidates were all the subsets of the terms {_listing(terms)} that met "
            f"{'this rule' if len(setting.rules) == 1 else 'these rules'}: "
            f"{'; '.join(setting.rules)}."
        )
    elif setting.rules is None and setting.listed:
        yield f"The candidates were these models: {'; '.join(_listed(setting))}."
    elif setting.n_candidates == 2 ** len(terms):
        yield f"The candidates were all the subsets of the terms {_listing(terms)}."
    else:
        yield f"The candidates were a given list of models, made of the terms {_listing(terms)}."


def _listed(setting: Setting) -> Iterator[str]:
    for name, terms in setting.listed:
        held = " + ".join(terms) or "no terms"
        yield held if name is None else f"{name} ({held})"


def _fitting(found: Findings) -> Iterator[str]:
    setting = found.setting
    if setting.constraint is not None:
        yield "The global model was the one without the constraint."
    elif setting.has_global:
        is_written_out = setting.has_rows and "~ ." not in setting.formula
        formula = f", {setting.formula}," * (is_written_out and len(found.terms) <= _MOST_TERMS)
        yield f"The global model{formula} held all the terms."
    else:
        yield "There was no fit of a global model, with all the terms."
    if setting.has_offset:
        yield "Every model held the same offset."
    if setting.about.overdispersion is not None:
        yield (
            "The global model's Pearson statistic over its degrees of freedom was "
            f"{numerals.fixed(setting.about.overdispersion, 2)}."
        )
    yield from setting.about.methods


def _averaging(found: Findings) -> Iterator[str]:
    setting, over = found.setting, "all the models"
    if setting.delta is not None:
        over = f"the {count(setting.n_models, 'model')} within {setting.delta:g} of the best"
    absent = ", counting a coefficient as zero in models without it" * (setting.constraint is None)
    if found.options.average == "conditional":
        absent = ", each coefficient over only the models that held it"
    sources = "Buckland et al. 1997; Burnham & Anderson 2002"
    averaged = f", and estimates were averaged over {over}{absent}" * found.method.averages
    yield f"Models were weighted by {setting.criterion} ({sources}){averaged}."
    if "r2" in found.models:
        yield f"As a measure of fit we give {found.models.attrs['r2']}."
    if found.variances is not None:
        yield "Variance components are maximum likelihood estimates, averaged with those weights."
    if found.partial is not None:
        yield (
            "We also standardised the coefficients by their partial standard deviations in each "
            f"model before averaging (Cade 2015), with {found.partial.method} intervals."
        )


def _quantities(found: Findings) -> Iterator[str]:
    setting, margins = found.setting, found.margins
    if setting.predicted != setting.response and (margins or found.predictions):
        yield f"Transformed back, an estimated mean is the {setting.centre} of {setting.predicted}."
    ways: dict[str, list[str]] = {}
    for margin in margins:
        how = _OVER[margin.table.attrs["over"]]
        how += " unless stated" * any(each.request.options["at"] for each in margins)
        how += phrases.groups(setting, margin.table.attrs)
        ways.setdefault(how, []).append(margin.request.name)
    where = "in every model and then averaged, " * found.method.averages
    for how, kinds in ways.items():
        yield f"Marginal {joined(list(dict.fromkeys(kinds)))} were computed {where}{how}."
    if margins and found.unasked:
        yield "We show them for the terms with the largest sums of weights."
    if found.predictions is not None:
        what = phrases.quantity(setting, found.predicted.get("part"))
        limits = ", with limits for a new observation" * bool(found.predicted.get("observation"))
        yield f"A prediction is the {what}{phrases.groups(setting, found.predicted)}{limits}."


def _intervals(found: Findings) -> Iterator[str]:
    level, method, promise = percent(found.options.level), found.method, found.promise
    yield f"Confidence intervals are {method.description}."
    if method.weighs_all and found.setting.delta is not None:
        yield "Their limits use all the candidates, not only those averaged."
    about, pivoted = found.setting.about, method.holds_level and found.setting.has_global
    if pivoted and about.pivot:
        yield f"For small samples, their tail areas were taken from {about.pivot}."
    if pivoted and about.curved_pivot and (found.margins or found.targets):
        yield (
            "For a quantity that is not linear in the coefficients, each limit is the further of "
            f"those from the delta method and from {about.curved_pivot}."
        )
    if promise.kind in ("guaranteed", "large-sample"):
        exact = promise.kind == "guaranteed"
        curved = any(t.attrs.get("coverage_kind") == "large-sample" for t in found.results)
        yield (
            f"If {promise.rests_on}{', with independent normal errors' * exact}, their coverage "
            f"is at least {promise}, whatever the true coefficients"
            + " (in large samples, for quantities that are not linear in them)" * (exact and curved)
            + "."
        )
    elif method.holds_level:
        yield f"Their level is {promise.full}."
    else:
        sources = f" ({method.undercoverage})" * bool(method.undercoverage)
        yield f"Their level of {level} is nominal: coverage can be lower{sources}."
    if any(map(phrases.open_ends, found.results)):
        yield "Where the data set no limit to an effect, its interval was left open on that side."
    for margin in found.margins:
        if len(margin.table) > 1 and (adjustment := margin.table.attrs.get("adjustment")):
            within = f" within each {joined(margin.groups)}" * bool(margin.groups)
            how = f"made simultaneous{within} by {adjustment}'s method"
            how = "not adjusted for multiple comparisons" if adjustment == "none" else how
            yield f"The intervals for contrasts of {joined(margin.subjects)} were {how}."


def _guard(found: Findings) -> Iterator[str]:
    if found.method.holds_level and found.setting.sampling_weights:
        yield "The weights were taken as sampling weights, so limits rest on sandwich errors."
        return
    if not found.method.guarded or not found.setting.has_sandwich:
        return
    if not found.options.robust:
        yield "The limits rest on the model's own variance, with no check against the residuals."
        return
    names = list(found.coefficients.table.attrs["widened"]) if found.coefficients else []
    widened = [f"{count(len(names), 'coefficient')} ({phrases.some(names, 8)})"] * bool(names)
    widened += [
        each.label
        for each in found.targets
        if each.table.attrs["widening"][found.method.name] > NOTABLY_WIDER
    ]
    others = [(each.request.name, each.table) for each in found.margins]
    others += [("predictions", found.predictions.table)] if found.predictions else []
    widened += dict.fromkeys(f"some {kind}" for kind, own in others if own.attrs.get("widened"))
    rule = (
        "A guard was set to widen the limits towards those from bias-reduced sandwich errors "
        "wherever the residuals contradicted the model's variance"
    )
    acted = f"it acted on {joined(widened)}" if widened else "it lengthened no interval by over 1%"
    yield f"{rule}; {acted}."


def _bounds(found: Findings) -> Iterator[str]:
    for comparison in found.targets:
        promise = comparison.promises[found.method.name]
        if promise.is_figure:
            yield f"For {comparison.label}, the worst-case coverage is {promise.brief}."
    if found.options.audit:
        among = found.method.name in found.targets[0].among_candidates
        whose = "best candidate" if among else "global model"
        yield (
            f"We estimated coverage from {found.targets[0].table.attrs['draws']:,} simulated data "
            f"sets, at the {whose}'s estimates and at the least favourable coefficients "
            f"{'of any candidate ' * among}that a numerical search found."
        )
        yield from phrases.audit_notes(found.setting)
