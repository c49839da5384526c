"""The raw predictors as they were fitted, and new values for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modavg.arrays import Floats
from modavg.design.columns import Column, Labels, Numbers, Values, days, label, read_column
from modavg.design.factors import match_levels
from modavg.design.frames import TypedTable
from modavg.design.sample import Scope
from modavg.errors import ModavgError, listing, unknown

_TRUTH = {"true": 1.0, "false": 0.0}
_MOST_DAYS = 1e9


@dataclass(frozen=True, eq=False)
class Variable:
    """A predictor column. It has `spellings` if it holds labels, and else it holds numbers."""

    name: str
    spellings: tuple[str, ...] = ()
    is_date: bool = False
    is_boolean: bool = False

    def conform(self, column: Column, row: Callable[[int], str]) -> Column:
        """A new column as the kind of column that was fitted."""
        if self.spellings:
            if isinstance(column, Labels):
                return column
            return read_column(self.name, pd.Series(column.values, dtype="category"))
        if isinstance(column, Numbers):
            if column.is_date and not self.is_date:
                raise self._not_a_number("a date", row(0))
            # A year, or a spreadsheet's serial number, is not a count of days since 1970.
            if self.is_date and column.values.dtype.kind in "iu" and len(column.values):
                raise self._not_a_number(str(column.values[0]), row(0))
            return column
        numbers = np.full(len(column.levels) + 1, np.nan)
        codes, firsts = np.unique(column.codes, return_index=True)
        for code, first in zip(codes[codes >= 0], firsts[codes >= 0], strict=True):
            numbers[code] = self._number(column.levels[code], row(int(first)))
        return Numbers(numbers[column.codes])

    def respell(self, values: Values) -> Values:
        """Complete new values, with labels spelt as they were fitted."""
        if isinstance(values, Labels):
            return match_levels(values, self.spellings, self.name)
        return values

    def single(self, value: object) -> Values:
        """One value, which may be text from a command line, as a column of one row."""
        if not isinstance(value, float | str) and not pd.api.types.is_scalar(value):
            raise ModavgError(
                f"{self.name!r} is given a {type(value).__name__}, not one value.",
                "A target is one point. For several rows, use predict.",
            )
        if pd.isna(value):
            raise ModavgError(f"The value of {self.name!r} is missing.", "Give it, or omit it.")
        if self.spellings:
            return self.respell(Labels(np.zeros(1, dtype=np.int64), (label(value),)))
        number = value if isinstance(value, float) else self._number(str(value), "the target")
        result: Floats = np.array([number], dtype=np.float64)
        return result

    def far_from(self, extent: tuple[float, float], column: Column, table: TypedTable) -> list[str]:
        """A sentence if any value lies beyond the fitted `extent` by over half its width."""
        if isinstance(column, Labels):
            return []
        (low, high), values = extent, column.take(slice(None))
        far = np.flatnonzero(np.abs(values - (low + high) / 2) > high - low)
        if not len(far):
            return []
        where = f" in {table.row(int(far[0]))}" * (len(table) > 1)
        where += f" (one of {len(far):,} such rows)" * (len(far) > 1)
        return [
            f"{self.name!r} is {self._show(values[far[0]])}{where}, far outside the data, which "
            f"run from {self._show(low)} to {self._show(high)}: this is an extrapolation."
        ]

    def _show(self, value: float) -> str:
        if self.is_date and abs(value) < _MOST_DAYS:
            return str(np.datetime64(int(np.floor(value)), "D"))
        return f"{value:.6g}"

    def _number(self, text: str, where: str) -> float:
        try:
            if self.is_date:
                return float(days(pd.Series([text]))[0])
            return _TRUTH[text.lower()] if text.lower() in _TRUTH else float(text)
        except (ValueError, OverflowError):
            raise self._not_a_number(repr(text), where) from None

    def _not_a_number(self, found: str, where: str) -> ModavgError:
        kind, example = ("dates", "2024-05-31") if self.is_date else ("numbers", "12.5")
        return ModavgError(
            f"{self.name!r} was fitted as {kind}, but {where} has {found}.",
            f"Write the value like {example}.",
        )


class NewRows:
    """The complete rows of new data, in the columns that were fitted."""

    def __init__(self, data: object, variables: Mapping[str, Variable]) -> None:
        table = TypedTable(data)
        for name in variables:
            try:
                header = table.headers.find(name)
                if header != name and header in variables:
                    raise unknown("column", name, table.headers.names)
            except ModavgError as error:
                needed = f"New rows need a column for each of {listing(variables)}."
                raise ModavgError(error.cause, needed) from None
        columns = {
            name: variable.conform(table.column(name), table.row)
            for name, variable in variables.items()
        }
        incomplete = np.zeros(len(table), dtype=bool)
        for column in columns.values():
            incomplete |= column.missing()
        self._n_given = len(table)
        self._used = used = np.flatnonzero(~incomplete)
        self.scope = Scope(
            len(used),
            lambda name: variables[name].respell(columns[name].take(used)),
            lambda i: table.row(int(used[i])),
        )

    def fill(self, compute: Callable[[Scope], NDArray[Any]], *width: int) -> Floats:
        """What `compute` gives for the complete rows, with NaN in the place of the others."""
        if 0 < self.scope.n == self._n_given:
            return np.asarray(compute(self.scope), dtype=np.float64)
        values = np.full((self._n_given, *width), np.nan, order="F")
        if self.scope.n:
            values[self._used] = compute(self.scope)
        return values
