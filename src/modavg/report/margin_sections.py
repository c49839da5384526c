"""Means, contrasts and slopes in words and tables."""

from dataclasses import replace

from modavg.report import layouts, numerals, phrases
from modavg.report.document import Section
from modavg.report.estimates import MarginalEstimates
from modavg.report.findings import Findings
from modavg.report.numerals import joined
from modavg.report.setting import Setting

MOST_ROWS = 60


def quantity(setting: Setting, margin: MarginalEstimates) -> str:
    """What the numbers are, as in "ratio of the mean of y"."""
    about, part = margin.table.attrs, margin.request.options["part"]
    if margin.request.options["scale"] == "link" and setting.has_zero_part:
        part = part or "mean"  # the linear predictor is one part's
    what, own = phrases.quantity(setting, part), part in (None, "mean")
    if margin.request.options["scale"] == "link" and (about["scale"] != "response" or not own):
        what = (
            f"mean of {setting.response}" if own and setting.predicted != setting.response else what
        )
        if about["scale"] != setting.response:
            what += f" ({about['scale'] if own else 'link'} scale)"
    if "variable" in about:
        return f"change in the {what} per unit of {about['variable']}"
    if "measure" in about:
        return f"{about['measure']} {'for' if margin.null else 'in'} the {what}"
    return what


def background(margin: MarginalEstimates) -> str:
    """Where the other predictors sit, as clauses that follow a comma."""
    about = margin.table.attrs
    over = phrases.some(about["averaged_over"], 12)
    how = "the observed values" if about["over"] == "observed" else "the levels"
    held = about["at"]
    return f", averaged over {how} of {over}" * bool(over) + f", at {phrases.values(held)}" * bool(
        held
    )


def meaning(found: Findings, margin: MarginalEstimates) -> str:
    against = ", level against baseline" * ("baseline" in margin.table)
    groups = phrases.groups(found.setting, margin.request.options)
    return f"The {quantity(found.setting, margin)}{against}{groups}{background(margin)}."


def interval_line(margin: MarginalEstimates) -> str:
    line, adjustment = phrases.intervals(margin.estimates), margin.table.attrs.get("adjustment")
    if adjustment not in (None, "none"):
        within = f" within each {joined(margin.groups)}" * bool(margin.groups)
        line += f"; simultaneous{within} ({adjustment})"
    return line


def section(found: Findings, margin: MarginalEstimates, most: int = MOST_ROWS) -> Section:
    table, line = layouts.of_intervals(margin.table), interval_line(margin)
    notes = []
    if (more := len(table.rows) - most) > 0:
        call = f"{margin.request.name}()"
        notes.append(f"Not shown: {numerals.count(more, 'more row')}. {call} and --csv give all.")
    lead = [meaning(found, margin), f"With {line}."]
    return Section(margin.title, lead, replace(table, rows=table.rows[:most]), notes)
