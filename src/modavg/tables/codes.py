"""Values that stand for "not known", such as −999."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modavg.errors import ModavgError, listing, unknown
from modavg.tables.dates import as_dates
from modavg.tables.labels import fold

Codes: TypeAlias = Iterable[float | str] | float | str

_NINES = [10**k - 1 for k in range(2, 8)] + [99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 99999.9]
_OTHERS = [888, 8888, 777, 7777, 998, 9998, 997, 9997]
# What rasters, climate files and instruments fill their gaps with.
_FILLS = [32767, 32768, 65535, 2**31, 1e20, 1e30, 9.96921e36, 3.4e38, 3.402823e38]
_SIZES = [*_NINES, *_OTHERS, *_FILLS]
_NEGATIVE = [-9, -88, -98, -6999, -7999]
# As seven digits, so that codes stored in single precision are found too.
_USUAL = {f"{code:.7g}" for code in (*_SIZES, *(-size for size in _SIZES), *_NEGATIVE)}


def _is_usual(value: float) -> bool:
    return f"{value:.7g}" in _USUAL


def suspects(values: NDArray[Any], ends: tuple[float, float]) -> list[float]:
    """The usual codes that lie at an end of these values, too far out to be one of them."""
    if ends[0] in (0, 1) and ends[1] == 9:
        return [9.0] * _is_scale_with_nines(values)
    if not any(map(_is_usual, ends)):
        return []
    distinct = pd.unique(values).astype(np.float64)
    distinct = np.sort(distinct[np.isfinite(distinct)])
    coded = np.zeros(len(distinct), dtype=bool)
    for end in (slice(4), slice(-4, None)):
        coded[end] = list(map(_is_usual, distinct[end]))
    if coded.all():
        return []
    low, high = distinct[~coded][[0, -1]]
    found = []
    for code in distinct[coded]:
        # The distance in units of the others' range, or of half their size if that is more.
        gap = max(low - code, code - high) / max(high - low, abs(high) / 2, abs(low) / 2, 1e-9)
        repeated = np.count_nonzero(values == values.dtype.type(code)) > 1
        if abs(code) > 100:
            is_far = code < 0 <= low or (gap > 1 and abs(code) > high)
        elif code == -9:
            is_far = repeated and 0 <= low < high
        else:
            # A skewed column can end at 99 by chance.
            is_far = code < 0 <= low or (gap > (1 if repeated else 10) and abs(code) > high > low)
        if is_far:
            found.append(float(str(values.dtype.type(code))))
    return found


def _is_scale_with_nines(values: NDArray[Any]) -> bool:
    """Whether these are 0 and 1, or a scale from 1 to at most 5, and 9 three times or more."""
    scale = sorted(value for value in pd.unique(values).tolist() if value < 9)
    is_scale = scale == [0, 1] or (2 <= len(scale) <= 5 and scale == [*range(1, len(scale) + 1)])
    return is_scale and int(np.count_nonzero(values == 9)) >= 3


def listed(option: str, given: Codes) -> list[float | str]:
    """The codes of an option: numbers, those written as text too, and words."""
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [_code(option, value) for value in values]


def _code(option: str, value: Any) -> float | str:
    try:
        number = float(value.replace("−", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        if isinstance(value, str):
            return value.strip()
        raise ModavgError(
            f"{option}= holds {str(value)!r}, which is neither a number nor text.",
            f"Give a list of values, like {option}=[-999].",
        ) from None
    return number


def without(frame: pd.DataFrame, missing: Codes | Mapping[str, Codes]) -> list[str]:
    """Put missing values in the place of these codes, and say in a note where they were."""
    names = [str(name) for name in frame.columns]
    if isinstance(missing, Mapping):
        codes: dict[str, list[float | str]] = {}
        for name, given in missing.items():
            if fold(str(name)) not in map(fold, names):
                raise unknown("column", name, names)
            codes.setdefault(fold(str(name)), []).extend(listed("missing", given))
    else:
        codes = dict.fromkeys(map(fold, names), listed("missing", missing))
    counts = {}
    for j, name in enumerate(names):
        if own := codes.get(fold(name)):
            column = frame.iloc[:, j]
            if (coded := _holds(column, own)).any():
                frame.isetitem(j, _emptied(column, coded))
                counts[name] = int(coded.sum())
    if not counts:
        return []
    return [f"{sum(counts.values()):,} coded value(s) were read as missing, in {listing(counts)}."]


def _holds(column: "pd.Series[Any]", codes: list[float | str]) -> NDArray[np.bool_]:
    numbers = [code for code in codes if not isinstance(code, str) and not math.isnan(code)]
    if column.dtype.kind in "fiu":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        single = column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) == 4
        return np.isin(values, np.array(numbers, dtype=np.float32 if single else np.float64))
    if column.dtype.kind not in "OU":
        return np.zeros(len(column), dtype=bool)
    try:
        positions, labels = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists and the like, which hold no code
        return np.zeros(len(column), dtype=bool)
    held = [_code("missing", str(label)) in codes for label in labels]
    return np.array([*held, False])[positions]


def _emptied(column: "pd.Series[Any]", coded: NDArray[np.bool_]) -> Any:
    """Text that was text only for its codes becomes numbers or dates."""
    emptied = column.mask(coded)
    if column.dtype.kind in "fiu" or isinstance(column.dtype, pd.CategoricalDtype):
        return emptied.array
    known = emptied.notna().to_numpy()
    try:
        numbers = np.full(len(column), np.nan)
        numbers[known] = emptied[known].to_numpy(dtype=object).astype(np.float64)
        return numbers
    except (TypeError, ValueError):
        is_text = pd.api.types.infer_dtype(emptied) == "string"
        dates = as_dates(emptied) if is_text else None
        return (emptied if dates is None else dates).array
