"""Numbers as text, with the digits that their uncertainty supports."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

_MOST_DIGITS = 15


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def to_unit(value: float, unit: float) -> str:
    """`value`, down to the third significant digit of `unit`."""
    if math.isnan(value):
        return "-"
    if not value or math.isinf(value):
        return f"{value:zg}"
    if not 0 < unit < math.inf:
        unit = abs(value) / 10
    decimals = 2 - _exponent(unit)
    digits = _exponent(value) + decimals + 1
    if -4 <= decimals <= 7 and abs(value) < 1e12 and digits <= _MOST_DIGITS:
        return f"{value:z.{max(decimals, 0)}f}"
    return f"{value:.{min(max(digits, 2), _MOST_DIGITS) - 1}e}"


def unit_of(estimate: float, std_error: float, lower: float, upper: float) -> float:
    """The standard error, but a term with little weight has a tiny one whatever its interval."""
    is_shrunk = std_error >= 10 * abs(estimate) or not std_error
    if is_shrunk and math.isfinite(upper - lower):
        return max(std_error, (upper - lower) / 10)
    return std_error


def interval(row: Iterable[float], unit: float | None = None) -> tuple[str, ...]:
    """An estimate, its standard error and its limits, all to the same digit.

    A limit between the estimate and 0 keeps two digits, so that a ratio's is not shown as 0.
    """
    estimate, std_error, lower, upper = map(float, row)
    unit = unit_of(estimate, std_error, lower, upper) if unit is None else unit

    def limit(value: float) -> str:
        is_nearer_zero = abs(estimate) > unit / 100 and 0 < value / estimate < 1
        return to_unit(value, min(unit, 10 * abs(value)) if is_nearer_zero else unit)

    return to_unit(estimate, unit), to_unit(std_error, unit), limit(lower), limit(upper)


def fixed(value: float, decimals: int) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:z.{decimals}f}" if abs(value) < 1e12 else f"{value:.3e}"


def weight(value: float) -> str:
    return "<0.001" if 0 < value < 0.0005 else fixed(value, 3)


def share(value: float) -> str:
    return "-" if math.isnan(value) else f"{100 * value:.1f}%"


def datum(value: object) -> str:
    """A predictor's value: a label, or a number to five digits and at least to the unit."""
    if isinstance(value, datetime):
        return f"{value + timedelta(seconds=30):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:z.5g}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def joined(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
