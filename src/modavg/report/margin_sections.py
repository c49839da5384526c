"""Means, contrasts and slopes in words and tables."""

from modavg.report import layouts, phrases
from modavg.report.document import MOST_ROWS, Section
from modavg.report.estimates import MarginalEstimates
from modavg.report.findings import Findings
from modavg.report.numerals import joined
from modavg.report.setting import Setting


def quantity(setting: Setting, margin: MarginalEstimates) -> str:
    """What the numbers are, as in "ratio of the mean of y"."""
    about, part = margin.table.attrs, margin.request.options["part"]
    linked = margin.request.options["scale"] == "link"
    if linked and setting.has_zero_part:
        part = part or "mean"  # the linear predictor is one part's
    what = phrases.quantity(setting, part)
    if linked and part in (None, "mean") and setting.predicted != setting.response:
        what = f"mean of {setting.response}"
    if linked and about["scale"] not in ("response", setting.response):
        what += f" ({about['scale']} scale)"
    if "variable" in about:
        return f"change in the {what} per unit of {about['variable']}"
    if "measure" in about:
        joint = {"difference": "in", "ratio": "of"}.get(about["measure"], "for")
        return f"{about['measure']} {joint} the {what}"
    return what


def background(margin: MarginalEstimates) -> str:
    """Where the other predictors sit, as clauses that follow a comma."""
    about = margin.table.attrs
    over = phrases.some(about["averaged_over"], 12)
    how = "the observed values" if about["over"] == "observed" else "the levels"
    held = phrases.values(about["at"])
    return f", averaged over {how} of {over}" * bool(over) + f", at {held}" * bool(held)


def meaning(found: Findings, margin: MarginalEstimates) -> str:
    against = ", level against baseline" * ("baseline" in margin.table)
    groups = phrases.groups(found.setting, margin.table.attrs)
    return f"The {quantity(found.setting, margin)}{against}{groups}{background(margin)}."


def interval_line(margin: MarginalEstimates) -> str:
    line, adjustment = phrases.intervals(margin.estimates), margin.table.attrs.get("adjustment")
    if adjustment not in (None, "none"):
        within = f" within each {joined(margin.groups)}" * bool(margin.groups)
        line += f"; simultaneous{within} ({adjustment})"
    return line


def section(found: Findings, margin: MarginalEstimates, most: int = MOST_ROWS) -> Section:
    shown, call = margin.table[:most], f"{margin.request.name}()"
    notes = phrases.open_ends(shown) + phrases.left_out(len(margin.table) - most, "row", call)
    lead = [meaning(found, margin), f"With {interval_line(margin)}."]
    return Section(margin.title, lead, layouts.of_intervals(shown), notes)
