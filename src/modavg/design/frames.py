"""A user's table → typed columns."""

import numpy as np

from modavg.arrays import Ints
from modavg.design.columns import Column, read_column
from modavg.design.names import Headers
from modavg.tables import summaries
from modavg.tables.labels import row_label
from modavg.tables.memory import as_frame, notes_of


class TypedTable:
    """The columns of a user's data, each typed once, when first asked for."""

    def __init__(self, data: object) -> None:
        self.frame = as_frame(data)
        self.headers = Headers(self.frame.columns.tolist())
        self._series = [series for _, series in self.frame.items()]
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def notes(self) -> tuple[str, ...]:
        """What `read_table` assumed or left out."""
        return notes_of(self.frame)

    def require_observations(self, used: Ints) -> None:
        """Refuse to fit rows that are the totals or means of others."""
        if not self.frame.attrs.get("keep_summaries"):
            found = summaries.summary_rows(self._series, self.frame.index)
            if found and np.isin(list(found), used).any():
                raise summaries.refusal(found, self.frame.index)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = read_column(name, self._series[self.headers.position(name)])
        return self._columns[name]

    def row(self, position: int) -> str:
        return f"row {row_label(self.frame.index[position])}"
