"""A grid of cells to a data frame of numbers, dates and labels."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modavg.errors import ModavgError
from modavg.tables.cells import MISSING, NATIVE
from modavg.tables.dates import as_dates
from modavg.tables.header import column_names
from modavg.tables.labels import fold
from modavg.tables.layout import Grid
from modavg.tables.numerals import Notation, among, decimal_mark, numeric_cells, respell

_SUMMARIES = frozenset(
    {"total", "totals", "grand total", "sum", "mean", "average", "median", "summe", "gesamt"}
)
# A row of means may be followed by others, such as SD, SE, minimum and maximum.
_SUMMARY_ROWS = 8


def to_frame(grid: Grid, notation: Notation) -> pd.DataFrame:
    """Type each column, and leave out row names and rows or unnamed columns without values."""
    names = column_names(grid.names)
    columns = dict(zip(names, grid.columns, strict=True))
    numeric = numeric_columns(columns)
    mark = decimal_mark(numeric, grid.rows, notation) or "."
    typed: dict[str, Any] = {}
    for name, column in columns.items():
        if isinstance(column, np.ndarray):
            typed[name] = column
        else:
            typed[name] = _numbers(numeric[name], mark) if name in numeric else _labels(column)
    unnamed = [name for name, given in zip(names, grid.names, strict=True) if not given]
    frame = _trimmed(typed, grid.rows, unnamed)
    _check_no_summary(frame)
    _check_no_sums(frame)
    first = frame.columns[0]
    if first in unnamed and frame.shape[1] > 1 and _are_row_names(frame[first]):
        del frame[first]
    return frame


def numeric_columns(columns: dict[str, Any]) -> dict[str, pa.ChunkedArray]:
    """Those columns of text that are mostly numbers."""
    text = {name: column for name, column in columns.items() if not isinstance(column, np.ndarray)}
    return {name: cells for name in text if (cells := numeric_cells(text[name])) is not None}


def _numbers(cells: pa.ChunkedArray, mark: str) -> Any:
    """Floats; or, where stray text is among the numbers, text that shows both."""
    plain, complete = respell(cells, mark)
    return plain.cast(pa.float64()).to_numpy().copy() if complete else plain.to_pandas().array


def _labels(column: pa.ChunkedArray) -> Any:
    labels = pc.if_else(among(column, MISSING), None, pc.utf8_ltrim(column, NATIVE)).to_pandas()
    dates = as_dates(labels)
    return (labels if dates is None else dates).array


def _trimmed(typed: dict[str, Any], rows: NDArray[np.int64], unnamed: list[str]) -> pd.DataFrame:
    for name in unnamed:
        if pd.isna(typed[name]).all():
            del typed[name]
    blank = np.ones(len(rows), dtype=bool)
    for values in typed.values():
        blank &= pd.isna(values)
    if blank.all():
        raise ModavgError(
            "The file has a header but no rows of data.", "Put the data under the header row."
        )
    kept = ~blank if blank.any() else slice(None)
    for name, values in typed.items():
        typed[name] = _whole_if_possible(values[kept])
    return pd.DataFrame(typed, index=pd.Index(rows[kept]), copy=False)


def _whole_if_possible(values: Any) -> Any:
    """Whole numbers become integers, so that a level prints as 2007 and not 2007.0."""
    if not isinstance(values, np.ndarray) or not float(values[0]).is_integer():
        return values
    if not (np.abs(values).max() <= 2**53 and (values == np.rint(values)).all()):
        return values
    # In place, or a file of integers would for a moment take twice the memory.
    whole = values.view(np.int64)
    whole[:] = values.astype(np.int64)
    return whole


def _are_row_names(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind not in "fM" and column.is_unique


def _check_no_summary(frame: pd.DataFrame) -> None:
    """A row of totals read as data would be a gross outlier, and a row of means a false one."""
    for row, cells in frame.tail(_SUMMARY_ROWS).iterrows():
        name = cells.first_valid_index()
        label = cells[name] if isinstance(name, str) else None
        if (
            isinstance(label, str)
            and fold(label).rstrip(":") in _SUMMARIES
            and (frame[name] == label).sum() == 1
            and len(frame) > 3
        ):
            raise ModavgError(
                f"Row {row}, labelled {label!r}, looks like a summary of the rows above it.",
                "Delete the row, or give it another label if it is an observation.",
            )


def _check_no_sums(frame: pd.DataFrame) -> None:
    """Refuse a last row without a label in which every number is the sum of those above it."""
    terms = 0
    for _, column in frame.items():
        if pd.isna(last := column.iloc[-1]):
            continue
        if column.dtype.kind not in "fi":
            return
        above = column.to_numpy()[:-1]
        if (
            not np.isfinite(last)
            or np.isinf(above).any()
            or not np.isclose(np.nansum(above), last, atol=0)
        ):
            return
        terms += int(np.count_nonzero(np.abs(above) > 0))
    # A few small counts can add up by chance.
    if terms >= 10:
        raise ModavgError(
            f"Row {frame.index[-1]} holds the sums of the rows above it.",
            "Delete the row, or move it up if it is an observation.",
        )
