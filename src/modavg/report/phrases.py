"""Pieces of wording that the summary, the plots and the report share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from modavg.coverage.promise import Promise, percent
from modavg.intervals import Method
from modavg.report import numerals
from modavg.report.estimates import Estimates
from modavg.report.setting import Setting

WORST_CASE = "worst-case coverage"


def some(items: Sequence[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def capital(text: str) -> str:
    """`str.capitalize` would lower the user's names."""
    return text[:1].upper() + text[1:]


def values(settings: Mapping[str, object], most: int = 20) -> str:
    return some([f"{name}={numerals.datum(value)}" for name, value in settings.items()], most)


def scale(name: str) -> str:
    return f"on the {name} scale"


def scales(name: str, coefficients: pd.DataFrame) -> str:
    """As in "on the log scale (zero part: logit)"."""
    others = coefficients["scale"][coefficients["scale"] != name]
    parts = {str(row).partition(":")[0]: own for row, own in others.items()}
    listed = ", ".join(f"{part} part: {own}" for part, own in parts.items())
    return scale(name) + f" ({listed})" * bool(parts)


def average(name: str) -> str:
    if name == "conditional":
        return "Conditional averages: models without a coefficient are left out."
    return "Full averages: a model without a coefficient counts it as 0."


def quantity(setting: Setting, part: str | None = None) -> str:
    """What a mean or a prediction on the response scale is of."""
    if part not in (None, "mean"):
        return "probability of the zero part" if part == "zero" else f"{part} parameter"
    what = f"{setting.centre} of {setting.predicted}"
    if setting.has_trials:
        what = "proportion of successes"
    if setting.response_labels:
        what = f"probability that {setting.response} is {setting.response_labels[1]}"
    return what + " apart from the zero part" * (part == "mean")


def groups(setting: Setting, options: Mapping[Any, Any]) -> str:
    """Which groups of a mixed model a mean is for, as a clause that follows a comma."""
    if setting.group is None:
        return ""
    named, pooled = options.get("group"), options.get("population")
    if not named:
        return ", for the population of groups" if pooled else ", in a typical group"
    which = "groups" if named is True else named if isinstance(named, str) else " and ".join(named)
    return f", in its own {which}" + " and averaged over the other groups" * bool(pooled)


def models(setting: Setting, *, grouped: bool = True) -> str:
    """As in "16 normal linear models"."""
    about = setting.about
    by = f" grouped by {setting.group}" * (grouped and setting.group is not None)
    plain = not about.family or (about.normal_errors and about.link == "identity")
    link = f" ({about.link} link)" * (not plain)
    return f"{numerals.count(setting.n_candidates, about.noun)}{by}{link}"


def intervals(estimates: Estimates) -> str:
    """As in "mirror intervals, 95%". Bounds that differ by row go beside their rows."""
    promise = estimates.promises[0]
    level = f"nominal {percent(promise.level)}" if estimates.bounded else promise.full
    return f"{estimates.method} intervals, {level}"


def open_ends(table: pd.DataFrame) -> list[str]:
    is_open = bool(np.isinf(table[["lower", "upper"]].to_numpy()).any())
    return ["An infinite limit means that the data set none on that side."] * is_open


def left_out(n: int, noun: str, call: str) -> list[str]:
    more = numerals.count(n, f"more {noun}")
    return [f"Not shown: {more}. {call}, --csv and --json give all."] * (n > 0)


def limit_notes(method: Method, level: float, table: pd.DataFrame) -> list[str]:
    """For a reader who would check the limits against the standard errors."""
    if not (explanation := method.explanation(level)):
        return []
    z = float(special.ndtri(0.5 + level / 2))
    note = f"The limits are not estimate +/- {z:.2f} standard errors. {explanation}"
    excluded = (table["lower"] > 0) | (table["upper"] < 0)
    odd = table.index[excluded & (table["estimate"].abs() < z * table["std_error"])]
    if len(odd):
        note += (
            f" So 0 is outside the limits of {some([str(name) for name in odd], 8)}, though the "
            f"estimate is within {z:.2f} standard errors of it: averaging pulls an estimate "
            "towards 0 and adds to its standard error, and the test uses neither."
        )
    return [note]


def audit_notes(setting: Setting) -> list[str]:
    """What an audit leaves out, and which of its figures rest on the large-sample form."""
    notes = ["The audit leaves out the guard, which only widens limits."] * setting.has_sandwich
    if setting.about.exact:
        return notes
    which = "Both figures are"
    if setting.about.refits_draws:
        which = "The figure at the worst coefficients is"
    return [*notes, f"{which} for the large-sample form of the models."]


def promise_notes(promises: Sequence[Promise]) -> list[str]:
    """What the entries under WORST_CASE mean."""
    kinds, level = {promise.kind for promise in promises}, percent(promises[0].level)
    notes = []
    if "ceiling" in kinds:
        notes.append(
            f'"At most" is a ceiling: the interval is a nominal {level} one, and in the worst '
            "case covers at most this often, possibly far less."
            + " The ceilings too are for large samples."
            * ("large-sample" in kinds)
        )
    if "exact" in kinds:
        notes.append(
            f'"Exactly" is the exact minimum coverage of a nominal {level} interval, over all '
            "true values of the coefficients."
        )
    if "unknown" in kinds and len(kinds) > 1:
        notes.append(f'"No guarantee": a nominal {level} interval that may cover far less often.')
    return notes
