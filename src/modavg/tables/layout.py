"""Which rows and columns under the header are data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modavg.errors import ModavgError
from modavg.tables import limits
from modavg.tables.cells import MISSING_NUMBER, is_number, is_text
from modavg.tables.header import HEAD_ROWS, Row, find_header, name_of

_BATCH_CELLS = 200_000


@dataclass(frozen=True)
class Layout:
    """The header, a name for each cell of a row ("" for none), and the first rows below."""

    header: Row
    names: list[str]
    head: list[Row]


@dataclass(frozen=True)
class Grid:
    """Columns of stripped text, or of numbers already parsed, with each row's number."""

    names: list[str]
    columns: list[pa.ChunkedArray | NDArray[np.float64]]
    rows: NDArray[np.int64]


def find_layout(rows: Iterator[Row], hints: frozenset[str], *, row_names: bool = False) -> Layout:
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
    if len(body) > 1 and _is_units(body[0], body[1:]):
        del body[0]
    return Layout(header, names, body)


def gather(layout: Layout, rest: Iterable[Row] = ()) -> Grid:
    """The data in the layout's own rows and in the `rest`."""
    return grid_of(chain(layout.head, rest), layout, layout.header.number)


def grid_of(given: Iterable[Row], layout: Layout, previous: int) -> Grid:
    """The data in a stretch of rows; `previous` is the last row above it that is not blank."""
    width = len(layout.names)
    rows = _data_rows(given, layout, previous)
    numbers: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        numbers.extend(row.number for row in batch)
        limits.check(len(numbers) * width, limits.MAX_CELLS, "cells")
        columns = zip(*(row.cells for row in batch), strict=True)
        for chunk, cells in zip(chunks, columns, strict=True):
            chunk.append(pc.utf8_trim_whitespace(pa.array(cells, pa.string())))
    text = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    return Grid(layout.names, text, np.array(numbers, dtype=np.int64))


def _starts_with_row_names(body: Sequence[Row], width: int) -> bool:
    data = [row.cells for row in body if len(row.cells) >= width]
    return (
        all(len(cells) == width + 1 and cells[0].strip() for cells in data)
        and any(cells[-1].strip() for cells in data)
        and len({cells[0] for cells in data}) == len(data)
        and all(cells[0].strip().isdigit() or not is_number(cells[0]) for cells in data)
    )


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row has words where the others have numbers, and none of their labels."""
    if row.has_number or any(cell.startswith(("<", ">")) for cell in row.filled):
        return False
    found = False
    for j, cell in enumerate(row.cells):
        column = [other.cells[j].strip() for other in below if j < len(other.cells)]
        if is_text(cell):
            if cell.strip() in column:
                return False
            found |= sum(map(is_number, column)) > sum(map(is_text, column))
    return found


def _data_rows(rows: Iterable[Row], layout: Layout, previous: int) -> Iterator[Row]:
    """Leave out comments, repeats of the header, and the notes that follow the table."""
    width = len(layout.names)
    named = max(j + 1 for j, name in enumerate(layout.names) if name or j == 0)
    numeric = any(row.has_number for row in layout.head)
    header = layout.header.filled
    held: list[Row] = []
    for row in rows:
        apart = row.number > previous + 1 or bool(held)
        previous = row.number
        if header[-1] in "".join(row.cells) and row.filled == header:
            continue
        if row.is_comment and (len(row.cells) != width or not row.has_number):
            continue
        if named > 1 and _may_be_note(row, numeric and (apart or len(row.cells) != width)):
            held.append(row)
            continue
        for data in (*held, row):
            yield data if len(data.cells) == width else _fitted(data, width, named, layout.header)
        held.clear()


def _may_be_note(row: Row, set_apart: bool) -> bool:
    if set_apart and not row.has_number:
        return not MISSING_NUMBER.issuperset(row.filled[1:] or row.filled)
    return not row.cells[-1].strip() and len(row.filled) == 1 and is_text(row.filled[0])


def _fitted(row: Row, width: int, named: int, header: Row) -> Row:
    """The row at the header's width, provided that only blank cells make the difference."""
    if len(row.cells) < named or any(cell.strip() for cell in row.cells[width:]):
        raise ModavgError(
            f"The rows differ in length: row {row.number} has {len(row.cells)} cells, "
            f"but the header in row {header.number} has {len(header.cells)}.",
            "Give every row one cell for each column, and quote cells that hold the separator.",
        )
    return Row(row.number, [*row.cells[:width], *[""] * (width - len(row.cells))])
