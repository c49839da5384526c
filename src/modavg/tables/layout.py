"""Which rows and columns under the header are data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modavg.errors import ModavgError, listing
from modavg.tables import limits
from modavg.tables.cells import MISSING_NUMBER, is_number, is_text
from modavg.tables.header import HEAD_ROWS, FileRow, column_names, find_header, name_of
from modavg.tables.numerals import TextColumn

_BATCH_CELLS = 200_000
_NOT_MEASURED = re.compile(
    r"[<>≤≥].*|n[./]?[dqt]\.?|b\.?[dq]\.?l\.?|lo[dq]|tr(ace)?\.?|not .*|no data|none|unknown|"
    r"dead|died|lost|absent|error|failed|tbd",
    re.IGNORECASE,
)
# What a row of units may say above a column of labels or dates.
_UNIT_OF_LABELS = re.compile(
    r"[(\[].*[)\]]|units?:?|name|text|string|char\w*|code|id|label|categor\w+|factor|date|"
    r"[ymdhs]{1,4}([-/.: ][ymdhs]{1,4})+|\w+(/\w+)+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TableLayout:
    """The header, a name for each cell of a row ("" for none), and the first rows below."""

    header: FileRow
    names: list[str]
    head: list[FileRow]
    units: FileRow | None
    # The numbers of the rows of data that were found commented out. Reading adds to it.
    commented: set[int] = field(default_factory=set)

    @cached_property
    def _unmarked(self) -> list[str]:
        """The first cells of the first rows, without those that start with #."""
        return [cell for row in self.head if not (cell := row.cells[0].strip()).startswith("#")]

    @cached_property
    def _starts_with_numbers(self) -> bool:
        return 2 * sum(map(is_number, self._unmarked)) > len(self._unmarked)

    @cached_property
    def has_numbers(self) -> bool:
        return any(row.has_number for row in self.head)

    def is_commented_out(self, row: FileRow) -> bool:
        """Whether a # in front takes the row out, rather than starting a label such as #12."""
        first = row.cells[0].strip()
        if not first.startswith("#") or first in MISSING_NUMBER:
            return False
        if 2 * len(self._unmarked) < len(self.head) and not self._starts_with_numbers:
            return False
        rest = first.lstrip("#")
        return row.is_comment or rest in self._unmarked or self._starts_with_numbers

    @property
    def notes(self) -> list[str]:
        """The rows left out that could have been data."""
        notes = []
        if self.units:
            cells = listing(self.units.filled, most=4)
            notes.append(f"Row {self.units.number} of the file was taken for units: {cells}.")
        if rows := sorted(self.commented):
            shown = ", ".join(map(str, rows[:8])) + (" and more" if len(rows) > 8 else "")
            notes.append(
                f"{len(rows):,} row(s) of the file start with # and were left out: {shown}."
            )
        return notes


@dataclass(frozen=True)
class CellGrid:
    """Columns of stripped text, or of numbers already parsed, with each row's number."""

    names: list[str]
    columns: list[pa.ChunkedArray | NDArray[np.float64]]
    rows: NDArray[np.int64]

    @cached_property
    def text(self) -> dict[int, TextColumn]:
        """The columns of text, by position."""
        named = enumerate(zip(column_names(self.names), self.columns, strict=True))
        return {
            j: TextColumn(name, cells, self.rows)
            for j, (name, cells) in named
            if not isinstance(cells, np.ndarray)
        }


def find_layout(
    rows: Iterator[FileRow], hints: frozenset[str], *, row_names: bool = False
) -> TableLayout:
    """Take the first of `rows` and find the table in them.

    With `row_names`, a header that is one cell short is read as R writes it.
    """
    head = list(islice(rows, HEAD_ROWS))
    limits.check(max((len(row.cells) for row in head), default=0), limits.MAX_COLUMNS, "columns")
    header = find_header(head, hints)
    names = [name_of(cell) for cell in header.cells]
    body = [row for row in head if row.number > header.number]
    if row_names and _starts_with_row_names(body, len(names)):
        names.insert(0, "")
    units = body.pop(0) if len(body) > 1 and _is_units(body[0], body[1:]) else None
    return TableLayout(header, names, body, units)


def gather(layout: TableLayout, rest: Iterable[FileRow] = ()) -> CellGrid:
    """The data in the layout's own rows and in the `rest`."""
    return grid_of(chain(layout.head, rest), layout, layout.header.number)


def grid_of(given: Iterable[FileRow], layout: TableLayout, previous: int) -> CellGrid:
    """The data in a stretch of rows; `previous` is the last row above it that is not blank."""
    width = len(layout.names)
    rows = data_rows(given, layout, previous)
    numbers: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        numbers.extend(row.number for row in batch)
        limits.check(len(numbers) * width, limits.MAX_CELLS, "cells")
        columns = zip(*(row.cells for row in batch), strict=True)
        for chunk, cells in zip(chunks, columns, strict=True):
            chunk.append(stripped(cells))
    text = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    return CellGrid(layout.names, text, np.array(numbers, dtype=np.int64))


def stripped(cells: Sequence[str]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(cells, pa.string()))


def _starts_with_row_names(body: Sequence[FileRow], width: int) -> bool:
    data = [row.cells for row in body if len(row.cells) >= width]
    return (
        all(len(cells) == width + 1 and cells[0].strip() for cells in data)
        and any(cells[-1].strip() for cells in data)
        and len({cells[0] for cells in data}) == len(data)
        and all(cells[0].strip().isdigit() or not is_number(cells[0]) for cells in data)
    )


def _is_units(row: FileRow, below: Sequence[FileRow]) -> bool:
    """Whether the row has words where the others have numbers, and no label of its own."""
    if row.has_number or row.is_comment or any(map(_NOT_MEASURED.fullmatch, row.filled)):
        return False
    found = False
    for j, cell in enumerate(map(str.strip, row.cells)):
        column = [other.cells[j].strip() for other in below if j < len(other.cells)]
        if is_text(cell):
            numbers, words = sum(map(is_number, column)), sum(map(is_text, column))
            if cell in column or (words > numbers and not _UNIT_OF_LABELS.fullmatch(cell)):
                return False
            found |= numbers > words
    return found


def data_rows(rows: Iterable[FileRow], layout: TableLayout, previous: int) -> Iterator[FileRow]:
    """Leave out comments, repeats of the header, and the notes that follow the table."""
    width = len(layout.names)
    named = max(j + 1 for j, name in enumerate(layout.names) if name or j == 0)
    numeric, header = layout.has_numbers, layout.header.filled
    held: list[FileRow] = []
    for row in rows:
        apart = row.number > previous + 1 or bool(held)
        previous = row.number
        if header[-1] in "".join(row.cells) and row.filled == header:
            continue
        if row.is_comment and (len(row.cells) != width or not row.has_number):
            continue
        if layout.is_commented_out(row):
            layout.commented.add(row.number)
            continue
        if named > 1 and _may_be_note(row, numeric and (apart or len(row.cells) != width)):
            held.append(row)
            continue
        for data in (*held, row):
            yield data if len(data.cells) == width else _fitted(data, width, named, layout.header)
        held.clear()


def _may_be_note(row: FileRow, set_apart: bool) -> bool:
    if set_apart and not row.has_number:
        return not MISSING_NUMBER.issuperset(row.filled[1:] or row.filled)
    return not row.cells[-1].strip() and len(row.filled) == 1 and is_text(row.filled[0])


def _fitted(row: FileRow, width: int, named: int, header: FileRow) -> FileRow:
    """The row at the header's width, provided that only blank cells make the difference."""
    if len(row.cells) < named or any(cell.strip() for cell in row.cells[width:]):
        raise ModavgError(
            f"The rows differ in length: row {row.number} has {len(row.cells)} cells, "
            f"but the header in row {header.number} has {len(header.cells)}.",
            "Give every row one cell for each column, and quote cells that hold the separator.",
        )
    return FileRow(row.number, [*row.cells[:width], *[""] * (width - len(row.cells))])
