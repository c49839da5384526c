"""The rows that every model is fitted to, chosen before any transform."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from modavg.arrays import Bools, Floats, Ints
from modavg.design.columns import Column, Labels, Numbers, Values, read_column
from modavg.design.expressions import Expression, quote
from modavg.design.frames import TypedTable
from modavg.design.limits import require_finite
from modavg.errors import ModavgError, listing


@dataclass(frozen=True, eq=False)
class Rows:
    """Which of the rows given were used. `missing` counts the gaps in each column that has any."""

    n_given: int
    n_used: int
    used: Ints
    missing: Mapping[str, int]
    n_zero_weight: int


@dataclass(frozen=True, eq=False)
class Scope:
    """Complete rows to evaluate expressions on: a column's values, and a row's name in errors."""

    n: int
    values: Callable[[str], Values]
    row: Callable[[int], str]
    known: dict[Expression, Values] | None = None  # what has been evaluated, if that is kept

    def remembering(self) -> "Scope":
        """These rows, on which no expression is evaluated twice. It is for one `Memory`."""
        return self if self.known is not None else replace(self, known={})


class Sample:
    """The complete rows of a table. Columns are cut to them one at a time, to spare memory."""

    def __init__(
        self, table: TypedTable, names: Iterable[str], weights: object, swept: Collection[str] = ()
    ) -> None:
        """`swept` are the columns that only `.` brought in."""
        self._table = table
        self._weights = _read_weights(table, weights)
        columns: list[tuple[str, Column]] = [(name, table.column(name)) for name in names]
        if self._weights:
            columns.append(self._weights)
        self._missing: dict[str, int] = {}
        self._n_zero_weight = 0
        incomplete = np.zeros(len(table), dtype=bool)
        for name, column in columns:
            gaps = column.missing()
            if count := int(np.count_nonzero(gaps)):
                self._missing[name] = count
                incomplete |= gaps
        if len(table) / 2 < np.count_nonzero(incomplete) < len(table):
            _require_no_costly_column(dict(columns), swept)
        self._use(np.flatnonzero(~incomplete))
        if (given := self.weights()) is not None:
            self.drop_weightless(given == 0)
        table.require_observations(self._used)

    def _use(self, used: Ints) -> None:
        if not len(used):
            raise self._nothing_left()
        self._used = used
        self._cut = slice(None) if len(used) == len(self._table) else used
        self.scope = Scope(
            len(used),
            lambda name: self._table.column(name).take(self._cut),
            lambda i: self._table.row(int(used[i])),
        )

    def drop_weightless(self, weightless: Bools) -> None:
        self._n_zero_weight += int(weightless.sum())
        if weightless.any():
            self._use(self._used[~weightless])

    def weights(self) -> Floats | None:
        if self._weights is None:
            return None
        name, column = self._weights
        weights = column.take(self._used)
        require_finite(weights, name, self.scope.row)
        if weights.min() < 0:
            first = int(np.argmax(weights < 0))
            raise ModavgError(
                f"The weight in {self.scope.row(first)} is negative: {weights[first]:g}.",
                "Weights must be 0 or more.",
            )
        return weights

    def rows(self) -> Rows:
        n_given, n_used = len(self._table), len(self._used)
        return Rows(n_given, n_used, self._used, self._missing, self._n_zero_weight)

    def _nothing_left(self) -> ModavgError:
        if not len(self._table):
            return ModavgError("The data have no rows.", "Check how they were read or filtered.")
        if self._n_zero_weight:
            return ModavgError(
                "No rows are left: each complete row has zero weight or zero trials.",
                "Check the weights and the counts.",
            )
        worst = sorted(self._missing, key=lambda name: -self._missing[name])
        return ModavgError(
            f"No rows are left: each of the {len(self._table)} has a missing value, "
            f"{self._missing[worst[0]]} of them in {worst[0]!r}.",
            f"Leave out the columns with the most gaps: {listing(worst)}.",
        )


def _require_no_costly_column(columns: Mapping[str, Column], swept: Collection[str]) -> None:
    """Refuse a column that nobody asked for by name, if its gaps cost over half the rows."""
    gaps = {name: column.missing() for name, column in columns.items()}
    named = [gaps[name] for name in gaps if name not in swept]
    usable = ~np.logical_or.reduce(named) if named else np.ones_like(next(iter(gaps.values())))
    n = int(np.count_nonzero(usable))
    lost = {name: int(np.count_nonzero(gaps[name] & usable)) for name in gaps if name in swept}
    if costly := sorted((name for name in lost if 2 * lost[name] > n), key=lambda x: -lost[x]):
        out, kept = (" ".join(f"{sign} {quote(name)}" for name in costly) for sign in "-+")
        raise ModavgError(
            f"'.' brings in {listing(costly)}, and the gaps in {costly[0]!r} would cost "
            f"{lost[costly[0]]:,} of {n:,} rows.",
            f"Write {f'. {out}'!r} to keep the rows, or {f'. {kept}'!r} to do without them.",
        )


def _read_weights(table: TypedTable, weights: object) -> tuple[str, Numbers] | None:
    if weights is None:
        return None
    if isinstance(weights, str):
        name = table.headers.find(weights)
        column = table.column(name)
    else:
        name, column = "weights", read_column("weights", _weight_series(table, weights))
    if isinstance(column, Labels) or column.is_date:
        raise ModavgError(
            f"The weights ({name!r}) are not all numbers.", "Give each row a number, 0 or more."
        )
    return name, column


def _weight_series(table: TypedTable, weights: object) -> Any:
    remedy = "Give the name of a column, or one number for each row in the order of the data."
    try:
        series = pd.Series(weights) if np.ndim(weights) == 1 else None  # type: ignore
    except (TypeError, ValueError):
        series = None
    if series is None or len(series) != len(table):
        raise ModavgError(f"The weights are not one number for each of {len(table)} rows.", remedy)
    index, own = table.frame.index, series.index
    # A Series of the same rows in another order is matched by label, as pandas would.
    if isinstance(weights, pd.Series) and index.is_unique and index.isin(own).all():
        series = series.reindex(index)
    return series
