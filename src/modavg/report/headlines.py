"""The findings that a report leads with, as sentences."""

from collections.abc import Iterator

import numpy as np

from modavg.analysis.solve import COLUMNS
from modavg.arrays import Floats
from modavg.coverage.promise import percent
from modavg.report import margin_sections, numerals, phrases
from modavg.report.document import Section
from modavg.report.estimates import MarginalEstimates
from modavg.report.findings import Findings
from modavg.report.leading import supported
from modavg.report.numerals import joined

_MOST_SPELLED_OUT = 4


def section(found: Findings) -> Section:
    sentences = [_best_model(found), *_support(found)]
    if found.promise.kind in ("guarded", "contradicted"):
        sentences.append(
            "The residuals contradict the variance that these weights rest on: see the notes below."
        )
    sentences += filter(None, (_of_margin(found, each) for each in found.margins))
    for comparison in found.targets:
        row = comparison.table[COLUMNS].loc[found.method.name]
        scale = f", {phrases.scale(comparison.scale)}" * (comparison.scale != "response")
        sentences.append(f"{comparison.label}{scale}: {_figures(row.to_numpy())}.")
    notes = []
    if found.margins or found.targets:
        level = (
            f"nominal {percent(found.options.level)}" if not found.promise.holds else found.promise
        )
        notes.append(f"In brackets are {found.method.name} intervals ({level}).")
        notes[-1] += " Each table below says where the other predictors are held."
    if found.margins and found.unasked:
        notes.append(
            "These tables are for the terms with most weight, so the data chose them. Each "
            "interval's level holds for a question that was asked in advance."
        )
    return Section("Findings", sentences, notes=notes)


def _best_model(found: Findings) -> str:
    best, name = found.models.iloc[0], found.models.index[0]
    terms = " + ".join(best["terms"]) or "the one with no terms"
    if isinstance(name, str):
        terms = name if found.setting.constraint else f"{name} ({terms})"
    fit = f", and R² = {numerals.fixed(best['r2'], 2)}" if "r2" in best else ""
    if np.isfinite(both := best.get("r2_conditional", np.nan)):
        fit += f" ({numerals.fixed(both, 2)} with the random effects)"
    return f"The best model is {terms}. It has {numerals.share(best['weight'])} of the weight{fit}."


def _support(found: Findings) -> Iterator[str]:
    terms = found.terms[found.terms["noise"] < 1 - 1e-9]
    if found.setting.constraint is not None or terms.empty:
        return
    ahead = [f"{name} ({weight:.2f})" for name, weight in supported(terms)["weight"].items()]
    idle = list(terms.index[terms["weight"] <= terms["noise"]])
    sentence = "No term has both half the weight and more than noise would get."
    if ahead:
        sentence = f"By their sums of weights, the data support {phrases.some(ahead, 10)}."
    less = f" No more weight than noise would get goes to {phrases.some(idle, 10)}."
    yield sentence + less * bool(idle)


def _figures(row: Floats) -> str:
    """With a digit fewer than the tables have."""
    estimate, _, lower, upper = numerals.interval(row, 10 * numerals.unit_of(*row))
    return f"{estimate} ({lower} to {upper})".replace("inf", "∞")


def _row_names(margin: MarginalEstimates) -> tuple[str, list[str]]:
    """What all the rows compare, if they share it, and then what sets each apart."""
    own, by = (keys.astype(object).map(numerals.datum) for keys in margin.keys)
    pairs, lead = [""] * len(own), ""
    if "baseline" in own:
        pairs = list(own["level"] + " against " + own["baseline"])
        lead = f"Comparing levels of {joined(margin.subjects)}"
        if len(set(pairs)) == 1:
            pairs, lead = [""] * len(own), f"For {joined(margin.subjects)} = {pairs[0]}"
    else:
        by = own.join(by)
    places = (" and ".join(map("{} = {}".format, by, row)) for row in by.to_numpy())
    names = (" in ".join(filter(None, both)) for both in zip(pairs, places, strict=True))
    return lead, [f" for {name}" * bool(name) for name in names]


def _of_margin(found: Findings, margin: MarginalEstimates) -> str | None:
    values = margin.table[COLUMNS].to_numpy()
    known = np.flatnonzero(~np.isnan(values[:, 0]))
    if not len(known):
        return None
    (lead, names), what = _row_names(margin), margin_sections.quantity(found.setting, margin)
    start = f"{lead}, the {what}" if lead else f"The {what}"

    def spelled(i: int) -> str:
        return _figures(values[i]) + names[i]

    if len(known) <= _MOST_SPELLED_OUT:
        return f"{start} is {joined(list(map(spelled, known.tolist())))}."
    ends = known[np.argsort(values[known, 0])[[0, -1]]]
    sentence = f"{start} ranges from {spelled(ends[0])} to {spelled(ends[1])}."
    if margin.null is not None:
        clear = int(((values[:, 2] > margin.null) | (values[:, 3] < margin.null)).sum())
        verb = "excludes" if clear <= 1 else "exclude"
        sentence += f" Of the {len(known):,} intervals, {clear or 'none'} {verb} {margin.null:g}."
    return sentence
