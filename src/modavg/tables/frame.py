"""A grid of cells to a data frame of numbers, dates and labels."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modavg.errors import ModavgError
from modavg.tables.cells import MISSING, MISSING_NUMBER, NATIVE
from modavg.tables.dates import as_dates
from modavg.tables.header import column_names
from modavg.tables.layout import CellGrid
from modavg.tables.numerals import Notation, TextColumn, among, decimal_mark, respell

# The key in `attrs` that marks a first column as the row names that R or pandas wrote.
ROW_NAMES = "row_names"

_TRUE, _FALSE = ("TRUE", "True", "true"), ("FALSE", "False", "false")


def to_frame(
    grid: CellGrid, notation: Notation, real: Collection[object], *, verbatim: bool
) -> pd.DataFrame:
    """Type each column, and leave out rows or unnamed columns without values.

    Labels in `real` are never missing.
    With `verbatim`, the same rows as text, to be written out again.
    """
    names, mark = column_names(grid.names), decimal_mark(grid.text.values(), notation) or "."
    typed: dict[int, Any] = dict(enumerate(grid.columns))
    for j, text in grid.text.items():
        distinct = _labels(text.distinct, real) if text.numerals is None else _numbers(text, mark)
        typed[j] = distinct.take(text.codes)
    unnamed = [j for j, given in enumerate(grid.names) if not given]
    frame = _trimmed(typed, grid.rows, unnamed)
    positions = list(typed)
    if verbatim:
        for j in positions:
            # Output has decimal points, so numbers with decimal commas must be spelt anew.
            text = grid.text[j]
            respelt = mark == "," and frame[j].dtype.kind in "fi"
            cells = respell(text.numerals, ",")[0] if respelt else text.distinct
            frame[j] = pc.utf8_ltrim(cells, NATIVE).take(text.codes).to_pandas().set_axis(grid.rows)
    elif positions[0] in unnamed and len(positions) > 1 and _are_row_names(frame[positions[0]]):
        # A row name such as Total is still needed, to tell a summary from an observation.
        frame.attrs[ROW_NAMES] = True
    frame.columns = pd.Index([names[j] for j in positions])
    return frame


def _numbers(text: TextColumn, mark: str) -> Any:
    """Floats; or text, where stray words are among the numbers or identifiers would merge."""
    assert text.numerals is not None
    as_it_is = text.is_plain and mark == "."
    plain, complete = (text.numerals, True) if as_it_is else respell(text.numerals, mark)
    if complete:
        numbers = plain.cast(pa.float64())
        if pc.count_distinct(numbers) == pc.count_distinct(plain) or not may_be_identifiers(plain):
            return numbers.to_numpy()
    return plain.to_pandas().array


def may_be_identifiers(cells: pa.ChunkedArray) -> bool:
    """Whether these are whole numbers that a float cannot hold, or count on from 1.9 to 1.10."""
    known = cells.filter(pc.invert(among(cells, MISSING_NUMBER))).drop_null()
    if pc.all(pc.match_substring_regex(known, "^[0-9]+$")).as_py():
        return bool(pc.max(pc.binary_length(known)).as_py() >= 16)
    if not pc.all(pc.match_substring_regex(known, r"^[0-9]+\.[1-9][0-9]?$")).as_py():
        return False
    held = set(known.to_pylist())
    tenths = (cell.removesuffix("10") for cell in held if cell.endswith(".10"))
    return any(held.issuperset(f"{whole}{k}" for k in range(1, 10)) for whole in tenths)


def _labels(column: pa.ChunkedArray, real: Collection[object]) -> Any:
    known = pc.if_else(among(column, MISSING.difference(real)), None, pc.utf8_ltrim(column, NATIVE))
    if pc.all(among(known.drop_null(), _TRUE + _FALSE)).as_py():
        truths = pc.if_else(known.is_null(), None, among(known, _TRUE)).to_pandas()
        return truths.astype("boolean" if known.null_count else bool).array
    labels = known.to_pandas()
    dates = as_dates(labels)
    return (labels if dates is None else dates).array


def _trimmed(typed: dict[int, Any], rows: NDArray[np.int64], unnamed: list[int]) -> pd.DataFrame:
    for j in unnamed:
        if pd.isna(typed[j]).all():
            del typed[j]
    blank = np.ones(len(rows), dtype=bool)
    for values in typed.values():
        if not (blank := blank & pd.isna(values)).any():
            break
    if blank.all():
        raise ModavgError(
            "The file has a header but no rows of data.", "Put the data under the header row."
        )
    kept = ~blank if blank.any() else slice(None)
    for j, values in typed.items():
        typed[j] = _whole_if_possible(values[kept])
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
    return column.dtype.kind not in "fMb" and column.is_unique
