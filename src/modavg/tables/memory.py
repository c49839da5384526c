"""Any table that users hold in memory, as a pandas DataFrame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from modavg.errors import ModavgError


def as_frame(data: object) -> pd.DataFrame:
    """A pandas, Polars or Arrow table, a dict of columns, or a list of rows, as a DataFrame."""
    if isinstance(data, pd.DataFrame):
        return data
    try:
        return _convert(data)
    except (TypeError, ValueError, OverflowError) as error:
        raise ModavgError(
            f"The data ({type(data).__name__}) are not a table: {str(error)[:120]!r}.",
            "Give a pandas or Polars data frame, or a dict of columns of equal length. "
            "For a file, call read_table first.",
        ) from None


def notes_of(data: object) -> tuple[str, ...]:
    """What `read_table` assumed or left out. Its user may keep other things under that key."""
    notes = data.attrs.get("notes") if isinstance(data, pd.DataFrame) else None
    return tuple(map(str, notes)) if isinstance(notes, list | tuple) else ()


def _convert(data: Any) -> pd.DataFrame:
    if isinstance(data, Mapping | pd.Series):
        columns = dict(data.items())
        if all(map(pd.api.types.is_scalar, columns.values())):
            return pd.DataFrame([columns])
        return pd.DataFrame(columns, copy=False)
    records = isinstance(data, np.ndarray) and data.dtype.names
    if records or (isinstance(data, list) and all(isinstance(row, Mapping) for row in data)):
        return pd.DataFrame(data)
    import narwhals as nw  # users of pandas never need it

    table = nw.from_native(pa.table(data) if isinstance(data, pa.RecordBatch) else data)
    table = table.collect() if isinstance(table, nw.LazyFrame) else table
    if table.implementation.is_polars():
        # Only an Enum declares an order; that of a Categorical is an accident of the rows.
        accidental = [name for name, dtype in table.schema.items() if dtype == nw.Categorical]
        return _sorted_levels(table.to_pandas(), accidental)
    return from_arrow(table.to_arrow())


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """A dictionary column is a factor with its levels in the dictionary's order."""
    for j, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            # Polars' indices are unsigned, which pandas' codes cannot be.
            signed = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            table = table.set_column(j, field.with_type(signed), table.column(j).cast(signed))
    accidental = [
        field.name
        for field in table.schema
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    ]
    return _sorted_levels(table.to_pandas(date_as_object=False), accidental)


def _sorted_levels(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    for name in names:
        frame[name] = frame[name].cat.reorder_categories(sorted(frame[name].cat.categories))
    return frame
