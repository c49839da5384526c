"""A column is numbers or labels. This module decides which."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from modavg.arrays import Bools, Floats, Ints
from modavg.errors import ModavgError
from modavg.tables.memory import from_arrow

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date"}
_LABELS = {"string", "mixed", "mixed-integer", "categorical", "bytes"}


@dataclass(frozen=True, eq=False)
class Numbers:
    """Missing values are NaN. Dates are days since 1970-01-01, as in R."""

    values: NDArray[Any]
    is_date: bool = False
    is_boolean: bool = False

    @cached_property
    def _least(self) -> float:
        """NaN if any value is missing, so one pass serves both `ends` and `missing`."""
        return float(self.values.min()) if len(self.values) else np.nan

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest of the values that are known."""
        if not np.isnan(self._least):
            return self._least, float(self.values.max())
        low, high = (f.reduce(self.values, dtype=float, initial=np.nan) for f in (np.fmin, np.fmax))
        return float(low), float(high)

    def missing(self) -> Bools:
        return np.isnan(self.values) if np.isnan(self._least) else np.zeros(len(self.values), bool)

    def take(self, rows: Ints | slice) -> Floats:
        return np.asarray(self.values[rows], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Labels:
    """Positions in `levels`, with -1 for missing. `declared` marks a categorical column."""

    codes: Ints
    levels: tuple[str, ...]
    declared: bool = False

    def missing(self) -> Bools:
        return self.codes < 0

    def take(self, rows: Ints | slice) -> "Labels":
        """These complete rows, without the levels that none of them has."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.levels)) > 0
        if present.all():
            return Labels(codes, self.levels, self.declared)
        levels = tuple(compress(self.levels, present))
        return Labels((np.cumsum(present) - 1)[codes], levels, self.declared)

    def relabel(self, labels: Iterable[str], levels: tuple[str, ...]) -> "Labels":
        """Give each level a new label; one that is not in `levels` becomes missing."""
        position = {level: i for i, level in enumerate(levels)}
        recode = np.array([*(position.get(text, -1) for text in labels), -1], dtype=np.int64)
        return Labels(recode[self.codes], levels, self.declared)

    def text(self) -> NDArray[np.object_]:
        return np.array(self.levels, dtype=object)[self.codes]


Column: TypeAlias = Numbers | Labels
Values: TypeAlias = Floats | Labels


def label(value: object) -> str:
    """A level's label: 4, 4.0 and " 4" are all "4", and an accent has one spelling."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e16:
        return str(int(value))
    return unicodedata.normalize("NFC", " ".join(str(value).split()))


def as_labels(values: NDArray[Any]) -> Labels:
    """Each distinct value as a level, in sorted order."""
    codes, uniques = pd.factorize(values, sort=True)
    return _merged(codes, uniques, sort=False, declared=True)


def combinations(factors: Sequence[Ints]) -> tuple[Ints, Ints]:
    """The combinations of codes that occur, sorted: (cells, factors). And each row's cell."""
    codes = np.zeros(len(factors[0]), dtype=np.int64)
    for own in factors:
        codes = pd.factorize(codes * (own.max() + 1) + own, sort=True)[0]
    cells = np.empty((codes.max() + 1, len(factors)), dtype=np.int64)
    cells[codes] = np.column_stack(factors)
    return cells, codes


def read_column(name: str, series: "pd.Series[Any]") -> Column:
    if isinstance(series.dtype, pd.ArrowDtype):
        series = from_arrow(pa.table({name: pa.array(series.array)}))[name]
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return Numbers(np.asarray(series.values), is_boolean=dtype.kind == "b")
    if isinstance(dtype, pd.CategoricalDtype):
        return _merged(
            series.cat.codes.to_numpy(), dtype.categories.tolist(), sort=False, declared=True
        )
    kind = pd.api.types.infer_dtype(series, skipna=True)
    try:
        if kind in _NUMBERS:
            numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
            return Numbers(numbers, is_boolean=kind == "boolean")
        if kind in _DATES:
            return Numbers(days(series), is_date=True)
        if kind in _LABELS or dtype.kind in "U":
            codes, values = pd.factorize(series)
            if kind.startswith("mixed") and (distinct := _all_numbers(values)) is not None:
                return Numbers(np.append(distinct, np.nan)[codes])
            return _merged(codes, values.tolist(), sort=True, declared=False)
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        kind = "unusable"
    raise ModavgError(
        f"Column {name!r} holds {kind} values, which are not numbers, labels or dates.",
        "Convert it to numbers, or leave it out of the formula.",
    )


def _all_numbers(values: "pd.Index[Any]") -> list[float] | None:
    """Numbers of several types, perhaps among blanks and numbers as text, as floats."""
    if not any(isinstance(value, Number) for value in values):
        return None
    try:
        return [float(value) if label(value) else np.nan for value in values]
    except (TypeError, ValueError):
        return None


def days(dates: "pd.Series[Any]") -> Floats:
    since = pd.to_datetime(dates, utc=True, format="ISO8601") - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray((since / pd.Timedelta(days=1)).to_numpy(na_value=np.nan), dtype=np.float64)


def _merged(codes: NDArray[Any], values: Iterable[object], *, sort: bool, declared: bool) -> Labels:
    """Values that differ only in padding are one level, and blank text is missing."""
    labels = tuple(map(label, values))
    levels = [text for text in dict.fromkeys(labels) if text]
    if sort:
        levels.sort()
    return Labels(codes, labels, declared).relabel(labels, tuple(levels))
