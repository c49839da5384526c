"""Any table that users hold → a pandas DataFrame → typed columns."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from modavg.design.columns import Column, read_column
from modavg.design.names import Headers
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


def _convert(data: Any) -> pd.DataFrame:
    if isinstance(data, Mapping | pd.Series):
        columns = dict(data.items())
        if all(map(pd.api.types.is_scalar, columns.values())):
            return pd.DataFrame([columns])
        return pd.DataFrame(columns, copy=False)
    records = isinstance(data, np.ndarray) and data.dtype.names
    if records or (isinstance(data, list) and all(isinstance(row, Mapping) for row in data)):
        return pd.DataFrame(data)
    table = nw.from_native(data)
    table = table.collect() if isinstance(table, nw.LazyFrame) else table
    frame: pd.DataFrame = table.to_pandas()
    for name, dtype in table.schema.items():
        # Only an Enum declares an order; that of a Categorical is an accident of the rows.
        if dtype == nw.Categorical:
            frame[name] = frame[name].cat.reorder_categories(sorted(frame[name].cat.categories))
    return frame


class Table:
    """The columns of a user's data, each typed once, when first asked for."""

    def __init__(self, data: object) -> None:
        self.frame = as_frame(data)
        self.headers = Headers(self.frame.columns.tolist())
        self._series = [series for _, series in self.frame.items()]
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = read_column(name, self._series[self.headers.position(name)])
        return self._columns[name]

    def row(self, position: int) -> str:
        """A row as errors name it: by its index label, which for a file is its row number."""
        label = self.frame.index[position]
        return f"row {label}" if isinstance(label, int | np.integer) else f"row {str(label)!r}"
