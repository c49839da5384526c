"""What a single cell can say: a number, a missing value, or anything else."""

import re

# Starts the text of a workbook cell that holds a true number, to which no decimal mark applies.
# No file that we accept has this character in its text.
NATIVE = "\0"

MISSING = frozenset(
    {"", ".", "?", "NA", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NULL", "\\N", "NaT"}
    | {"N/a", "#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
)
# Among labels these can be levels (sodium, a null allele, minus against plus).
MISSING_NUMBER = MISSING | {
    *("na", "Na", "NAN", "null", "Null", "missing", "Missing", "MISSING"),
    *("-", "--", "---", "–", "—", "..", "*"),
}

MINUSES = "−–‐"  # as typeset, and as word processors correct a hyphen
SPACERS = " '’\u00a0\u2009\u202f"


def number_pattern(mark: str) -> str:
    """A number with this decimal mark, perhaps in groups of thousands; for `re` and for Arrow."""
    grouping = "," if mark == "." else "."
    grouped = "|".join(
        f"[1-9][0-9]{{0,2}}(?:[{between}][0-9]{{3}})+" for between in (grouping, SPACERS)
    )
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return f"^[-+{MINUSES}]?(?:{digits}(?:[eE][-+{MINUSES}]?[0-9]{{1,3}})?|(?i:inf|infinity))$"


def plain_pattern(mark: str) -> str:
    """A number with no grouping and no sign but a hyphen."""
    return f"^-?(?:[0-9]+[{mark}]?|[0-9]*[{mark}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?$"


ANY_NUMBER = f"^\\x00|{number_pattern('.')}|{number_pattern(',')}"
_ANY_NUMBER = re.compile(ANY_NUMBER)


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark, a % or currency sign aside."""
    return _ANY_NUMBER.match(cell.strip().strip("%$€£¥ ")) is not None


def is_text(cell: str) -> bool:
    """Whether the cell is neither a number nor missing."""
    return cell.strip() not in MISSING_NUMBER and not is_number(cell)
