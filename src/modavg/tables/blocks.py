"""One block of a long file's lines to columns: by Arrow if it is regular, and else row by row."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from modavg.errors import ModavgError
from modavg.tables.cells import MISSING_NUMBER, plain_pattern
from modavg.tables.dialect import Dialect
from modavg.tables.header import FileRow
from modavg.tables.layout import CellGrid, TableLayout, grid_of
from modavg.tables.numerals import among
from modavg.tables.rows import split_rows, swallows_rows

_ARROW_BYTES = 1 << 19
_MOST_CARRIED_BYTES = 1 << 23
# NUL, and the marks that start and end the parts of a joined file.
_NOT_FOR_ARROW = (b"\0", "\ufeff".encode(), b"\x1a")

TextByPosition: TypeAlias = dict[int, pa.ChunkedArray]


class IrregularError(Exception):
    """Blocks will not do: one ends inside a quotation, or has a fault that must be placed."""


@dataclass(frozen=True)
class BlockParser:
    dialect: Dialect
    layout: TableLayout
    point: str
    # The positions of the columns of plain numbers. One is removed when it shows anything else.
    plain: set[int]

    def pieces(self, blocks: Iterable[bytes], first: int) -> Iterator[CellGrid]:
        """The data in UTF-8 `blocks` of whole lines, which start at row `first`."""
        previous, carried, unsettled = first - 1, b"", None
        for more in blocks:
            block = carried + more
            if (piece := self._by_arrow(block, first)) is not None:
                count = len(piece.rows)
            else:
                piece, count, ends_in_notes = self._by_row(block, first, previous)
                # Only what follows tells footnotes from data.
                if ends_in_notes:
                    if len(carried) > _MOST_CARRIED_BYTES:
                        raise IrregularError
                    carried, unsettled = block, piece
                    continue
            yield piece
            last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
            ends_blank = not last_line.replace(self.dialect.delimiter.encode(), b"").strip()
            first += count
            previous, carried, unsettled = first - 1 - ends_blank, b"", None
        if unsettled is not None:
            yield unsettled

    def _by_arrow(self, block: bytes, first: int) -> CellGrid | None:
        """None if some row needs the care that notes, quotes and stray text get row by row."""
        is_quoted = self.dialect.quote.encode() in block
        if any(odd[:1] in block and odd in block for odd in _NOT_FOR_ARROW):
            return None
        types = {
            str(j): pa.float64() if j in self.plain else pa.string()
            for j in range(len(self.layout.names))
        }
        try:
            table = csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(column_names=list(types), block_size=_ARROW_BYTES),
                csv.ParseOptions(
                    delimiter=self.dialect.delimiter,
                    quote_char=self.dialect.quote,
                    escape_char=self.dialect.escape or False,
                    ignore_empty_lines=False,
                    newlines_in_values=is_quoted,
                ),
                csv.ConvertOptions(
                    column_types=types, null_values=list(MISSING_NUMBER), decimal_point=self.point
                ),
            )
        except pa.ArrowInvalid:
            return None
        text = {j: cells for j, cells in enumerate(table.columns) if j not in self.plain}
        if is_quoted and not self._quotes_are_plain(block, table, text):
            return None
        text = {j: pc.utf8_trim_whitespace(cells) for j, cells in text.items()}
        if text and not self._is_all_data(table, text):
            return None
        columns = [text[j] if j in text else own.to_numpy() for j, own in enumerate(table.columns)]
        return CellGrid(self.layout.names, columns, np.arange(first, first + len(table)))

    def _quotes_are_plain(self, block: bytes, table: pa.Table, text: TextByPosition) -> bool:
        """Whether each is closed, and starts its cell. Line ends inside them are made alike."""
        spaced = f" {self.dialect.quote}"
        if spaced.encode() in block and any(_matching(c, f"^ *{spaced}") for c in text.values()):
            return False
        if any("\n" in cell or "\r" in cell for cell in (c[-1].as_py() for c in text.values())):
            return False
        if max(block.count(b"\n"), block.count(b"\r")) + (block[-1] not in b"\r\n") > len(table):
            for j, cells in text.items():
                if broken := _matching(cells, "[\r\n]"):
                    if swallows_rows(broken, table.num_columns, self.dialect):
                        return False
                    text[j] = pc.replace_substring_regex(cells, "\r\n?", "\n")
        return True

    def _is_all_data(self, table: pa.Table, text: TextByPosition) -> bool:
        """Whether no row is a comment or the header, and the last is no footnote."""
        marked = text[0].filter(pc.starts_with(text[0], "#")).unique() if 0 in text else ()
        rows = (FileRow(0, [cell.as_py()]) for cell in marked)
        if any(row.is_comment or self.layout.is_commented_out(row) for row in rows):
            return False
        as_header = (pc.equal(cells, self.layout.names[j]) for j, cells in text.items())
        if all(pc.any(each).as_py() for each in as_header):
            return False
        ends = (cells[-1].as_py() for cells in table.columns)
        last = FileRow(0, [str(cell) for cell in ends if cell is not None])
        return last.has_number if self.layout.has_numbers else len(last.filled) > 1

    def _by_row(self, block: bytes, first: int, previous: int) -> tuple[CellGrid, int, bool]:
        """The data, the number of rows, and whether rows that are not data come last."""
        try:
            rows = list(split_rows(io.StringIO(block.decode(), newline=None), self.dialect, first))
        except ModavgError:
            raise IrregularError from None
        if rows and rows[-1].cells[-1].endswith("\n"):
            raise IrregularError
        count = len(block.splitlines()) - sum("".join(row.cells).count("\n") for row in rows)
        grid = grid_of(rows, self.layout, previous)
        columns = list(grid.columns)
        number = plain_pattern(self.point)
        for j in sorted(self.plain):
            cells = pc.if_else(among(columns[j], MISSING_NUMBER), None, columns[j])
            if pc.all(pc.match_substring_regex(cells, number), min_count=0).as_py():
                pointed = pc.replace_substring(cells, self.point, ".")
                columns[j] = pointed.cast(pa.float64()).to_numpy()
            else:
                self.plain.remove(j)
        ends_in_notes = bool(rows) and rows[-1].number not in grid.rows[-1:]
        return replace(grid, columns=columns), count, ends_in_notes


def _matching(cells: pa.ChunkedArray, pattern: str) -> list[str]:
    return list(cells.filter(pc.match_substring_regex(cells, pattern)).to_pylist())
