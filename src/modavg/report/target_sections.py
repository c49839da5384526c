"""One target by every method, and the audit of what each method covers."""

import math

from modavg.analysis.solve import COLUMNS, NOTABLY_WIDER
from modavg.coverage.promise import percent
from modavg.intervals import GLOBAL
from modavg.report import numerals, phrases
from modavg.report.document import Section, Table
from modavg.report.findings import Comparison, Findings


def target_sections(found: Findings, comparison: Comparison) -> list[Section]:
    sections = [side_by_side(found, comparison)]
    return [*sections, audit(found, comparison)] if found.options.audit else sections


def side_by_side(found: Findings, comparison: Comparison) -> Section:
    table, promises = comparison.table, comparison.promises
    unit = max(numerals.unit_of(*row) for row in table[COLUMNS].to_numpy())
    figures = {name: numerals.interval(row, unit) for name, *row in table[COLUMNS].itertuples()}
    estimate, std_error, lower, upper = figures[found.method.name]
    scale = phrases.scale(comparison.scale)
    scale += f" ({found.setting.predicted})" * (comparison.scale == "response")
    lead = [
        f"Estimate {estimate} (standard error {std_error}), {scale}.",
        f"The {found.method.name} interval is {lower} to {upper} "
        f"({promises[found.method.name].full}).",
    ]
    spans = table["upper"] - table["lower"]
    widening = table.attrs["widening"][found.method.name]
    if widening > NOTABLY_WIDER and math.isfinite(spans[found.method.name]):
        lead.append(f"The guard made it {widening:.2f} times as long.")
    if comparison.scale in ("log", "logit") and not isinstance(comparison.target, str):
        ratio = "an odds ratio" if comparison.scale == "logit" else "a ratio of means"
        lead.append(f"exp() turns a difference on this scale into {ratio}.")
    if comparison.defaults:
        lead.append(f"Left at their mean or first level: {phrases.values(comparison.defaults)}.")
    lengths = (numerals.fixed(length, 2) for length in table["relative_length"])
    rows = [
        (name, own[0], *own[2:], length, promises[name].brief)
        for (name, own), length in zip(figures.items(), lengths, strict=True)
    ]
    notes = [*phrases.open_ends(table), *phrases.promise_notes(list(promises.values()))]
    conditions = {name: promise.rests_on for name, promise in promises.items() if promise.holds}
    for condition in dict.fromkeys(conditions.values()):
        alike = [name for name, own in conditions.items() if own == condition]
        notes.append(f"The level of {numerals.joined(alike)} holds if {condition}.")
    header = ["method", "estimate", "lower", "upper", "length", phrases.WORST_CASE]
    if math.isfinite(spans.get(GLOBAL.name, math.nan)):
        notes.insert(0, "Length is relative to the interval of the global model, with every term.")
    else:
        header, rows = [*header[:4], header[5]], [(*row[:4], row[5]) for row in rows]
    return Section(f"Target: {comparison.label}", lead, Table(header, rows, prose=True), notes)


def audit(found: Findings, comparison: Comparison) -> Section:
    numbers = comparison.table[["coverage_at_fit", "worst_coverage"]].itertuples(name=None)
    rows = [(name, *map(numerals.share, values)) for name, *values in numbers]
    draws = comparison.table.attrs["draws"]
    lead = (
        f"How often each nominal {percent(found.options.level)} interval held the truth, in "
        f"{draws:,} simulated data sets (seed {found.options.seed}; standard error at most "
        f"{100 * math.sqrt(0.25 / draws):.2f} points)."
    )
    notes = [
        "At the fit: if the global model's estimates are the true coefficients.",
        "Lowest found: at the worst coefficients that a search found. There may be worse.",
    ]
    if among := numerals.joined(comparison.among_candidates):
        notes.append(f"For {among}, the fit is the best candidate's, and the truth is a candidate.")
    notes += phrases.audit_notes(found.setting)
    table = Table(("method", "at the fit", "lowest found"), rows)
    return Section(f"Coverage audit: {comparison.label}", [lead], table, notes)
