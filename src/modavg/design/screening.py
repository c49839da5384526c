"""Columns that would give a fit, but not the one that their owner has in mind."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from modavg.arrays import Bools
from modavg.design.columns import Column, Labels, Numbers, label
from modavg.design.expressions import quote
from modavg.design.factors import alike_levels
from modavg.design.frames import TypedTable
from modavg.errors import ModavgError, listing
from modavg.tables.codes import suspects
from modavg.tables.labels import fold

_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
# As in (1.5), 1.5-, <1.5, ~1.5, 1.5? and 1.5 cm.
_MARKED_NUMBER = re.compile(rf"[(<>≤≥~]? ?(?P<number>{_NUMBER.pattern}) ?(?P<unit>\D{{0,6}})")
_TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?")
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d\d){1,2})([ T]\d.*)?"
    rf"|\d\d?[-. ]+{_MONTH}|{_MONTH}[- ]\d\d?(\d\d)?"
)
_COUNTER = r"(number|num|no|nr|n°|#|id|index)\.?"
_ID_HEADER = re.compile(
    r"|unnamed.*|(column|\.\.\.)[ _]?\d+|(.*[ _.])?id|id[ _.].*|#|idx|index|no\.?|nr\.?|sn|s/n|"
    r"(object|f|u)id|row[ _.]?names?|(s|sl|sr|ser|lfd)[ _.]*(no|nr|n)\.?|"
    r"(obs|observation|case|record|rec|row|serial|seq|sequence|entry|line|item|respondent|"
    r"participant|patient|plot|site|sample|specimen|individual|subject|station|quadrat|transect|"
    rf"nest|tag|ring)([ _.]*{_COUNTER})?"
)
# These can be counts or measurements too, unless they number the rows from 1.
_COUNTER_HEADER = re.compile(rf"(.*[ _.])?{_COUNTER}|.*(number|counter)")
_CAMEL_CASE_ID = re.compile(r"[a-z]I[Dd]$")
# Below this many rows, distinct values say too little about what a column is.
_FEWEST_ROWS = 5
# So many doses, depths or visiting times can be the levels of a design; more are measurements.
_MOST_DESIGN_LEVELS = 8


def require_true_labels(name: str, column: Labels, row: Callable[[int], str]) -> None:
    """Refuse text that is really numbers or dates, which would become a factor."""
    if column.declared or not column.levels:
        return
    as_factor = f"If they are labels, write {f'C({quote(name)})'!r}."
    dated = np.array([bool(_DATE.fullmatch(level)) for level in column.levels])
    if dated.mean() > 0.5:
        if not dated.all():
            raise _stray(name, "date", column, dated, row, as_factor)
        raise ModavgError(
            f"Column {name!r} holds dates as text, such as {column.levels[0]!r}.",
            f"Convert them to dates or to a number of days, or leave the column out. {as_factor}",
        )
    numeric = np.array([bool(_NUMBER.fullmatch(level)) for level in column.levels])
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(numeric))
    if numeric.all():
        # A few whole numbers, each repeated, are codes that were made text on purpose.
        if all(map(str.isdigit, column.levels)) and 2 * len(numeric) <= counts.sum():
            return
        raise ModavgError(
            f"Column {name!r} holds numbers as text, such as {column.levels[0]!r}.",
            f"Convert them to numbers. {as_factor}",
        )
    mostly = numeric.mean() > 0.5 or counts[numeric].sum() > counts.sum() / 2
    if mostly or _are_measurements(column.levels):
        raise _stray(name, "number", column, numeric, row, as_factor)
    times = sum(bool(_TIME.fullmatch(level)) for level in column.levels)
    if times > max(_MOST_DESIGN_LEVELS, len(column.levels) / 2):
        raise ModavgError(
            f"Column {name!r} holds times of day, such as {column.levels[0]!r}.",
            f"Convert them to a number of hours, or leave the column out. {as_factor}",
        )


def _stray(
    name: str, kind: str, column: Labels, fitting: Bools, row: Callable[[int], str], as_factor: str
) -> ModavgError:
    first = int(np.argmax(np.append(~fitting, False)[column.codes]))
    return ModavgError(
        f"Column {name!r} holds {kind}s, but {row(first)} has "
        f"{column.levels[column.codes[first]]!r}.",
        f"Replace each such cell with a {kind}, or empty it to mark it missing. {as_factor}",
    )


def _are_measurements(levels: tuple[str, ...]) -> bool:
    """Whether the levels are many numbers with a mark or one unit, unlike plots 1a, 1b and 2.NL."""
    marked = [match for level in levels if (match := _MARKED_NUMBER.fullmatch(level))]
    if len(marked) <= max(_MOST_DESIGN_LEVELS, len(levels) / 2):
        return False
    units = {match["unit"] for match in marked}
    return len(units - {""}) <= 1 or not all(m["number"].rstrip(".,").isdigit() for m in marked)


def require_one_spelling(name: str, column: Labels) -> None:
    """Refuse to compare labels when `sex == "M"` would pass over the rows that have "m"."""
    for group in alike_levels(column.levels):
        if len(group) > 1:
            raise ModavgError(
                f"Column {name!r} has labels that differ only in letter case or invisibly: "
                f"{listing(column.levels[i] for i in group)}.",
                "Make the spellings agree, or make them differ in more than case.",
            )


def require_no_codes(
    name: str, column: Numbers, table: TypedTable, *, is_count: bool = False
) -> None:
    """Refuse a value such as −999 that stands for "not known", unless it is declared real."""
    if column.is_date or column.is_boolean:
        return
    real = list(table.frame.attrs.get("real", ()))
    if is_count:
        real.append(9)  # a code only beside a scale of answers
    if codes := [code for code in suspects(column.values, column.ends) if code not in real]:
        rows = np.flatnonzero(np.isclose(column.values, codes[0], rtol=1e-6, atol=0))
        shown = [repr(code).removesuffix(".0") for code in codes]
        where = table.row(int(rows[0])) + (f" and {len(rows) - 1} more" if len(rows) > 1 else "")
        listed = ", ".join(shown)
        raise ModavgError(
            f"Column {name!r} has {shown[0]} in {where}, far from its other values. That looks "
            "like a code for a missing value.",
            f"Declare it with --missing {shown[0]}, or read_table(file or data frame, "
            f"missing=[{listed}]). If it is a real value, use --real {shown[0]}, or "
            f"real=[{listed}].",
        )


def require_no_packed_dates(name: str, column: Numbers) -> None:
    """Refuse dates such as 20240131, which as numbers leap at the end of each month."""
    if not 1800_00_00 < column.ends[0] < column.ends[1] < 2100_00_00:
        return
    packed = pd.unique(column.values[~column.missing()])
    dates = pd.to_datetime(list(map(label, packed)), format="%Y%m%d", errors="coerce")
    if len(packed) >= _FEWEST_ROWS and not dates.hasnans and np.ptp(packed // 100):
        raise ModavgError(
            f"Column {name!r} holds dates written as numbers, such as {label(packed[0])}.",
            f"Write them like {dates[0]:%Y-%m-%d}, or convert them to dates. If they are numbers, "
            f"write {f'as.numeric({quote(name)})'!r}.",
        )


def require_no_identifier(name: str, column: Column) -> None:
    """Refuse a column that only tells the rows apart, when `.` brought it in."""
    if _is_row_name(name, column) if isinstance(column, Labels) else _is_row_counter(name, column):
        spelt = quote(name)
        raise ModavgError(
            f"Column {name!r} looks like an identifier of the rows, and '.' makes it a predictor.",
            f"Leave it out with {f'. - {spelt}'!r}, or keep it with {f'. + {spelt}'!r}.",
        )


def _is_row_counter(name: str, column: Numbers) -> bool:
    named = _ID_HEADER.fullmatch(fold(name)) or _CAMEL_CASE_ID.search(name)
    if column.is_date or not (named or name == "X" or _COUNTER_HEADER.fullmatch(fold(name))):
        return False
    values = column.values[~column.missing()].astype(np.float64)
    if len(values) < _FEWEST_ROWS:
        return False
    if not named:
        # R calls a blank header X, and numbers its rows from 1.
        return np.array_equal(values, np.arange(len(values)) + 1)
    return np.array_equal(values, np.floor(values)) and len(values) == len(np.unique(values))


def _is_row_name(name: str, column: Labels) -> bool:
    codes = column.codes[column.codes >= 0]
    if len(codes) < _FEWEST_ROWS or np.count_nonzero(np.bincount(codes)) < 0.9 * len(codes):
        return False
    # Measurements with a stray word among them have an error of their own.
    measured = sum(bool(_NUMBER.fullmatch(x) or _DATE.fullmatch(x)) for x in column.levels)
    return 2 * measured <= len(column.levels) or bool(_ID_HEADER.fullmatch(fold(name)))
