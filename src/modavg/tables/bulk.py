"""Arrow's parser for long files.

Numbers go straight into their final arrays, a block at a time. A block with anything that the first
rows did not foretell is read row by row, so the result is always that of reading the whole file so.
"""

import io
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any, AnyStr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modavg.errors import ModavgError
from modavg.tables import limits
from modavg.tables.blocks import BlockParser, IrregularError
from modavg.tables.cells import MISSING_NUMBER
from modavg.tables.dialect import Dialect
from modavg.tables.frame import may_be_identifiers
from modavg.tables.layout import CellGrid, TableLayout, gather
from modavg.tables.numerals import Notation, among, decimal_mark

_BLOCK_BYTES = 1 << 21
_MOST_LINES_IN_A_CELL = 100


def read_in_bulk(
    file: IO[bytes], dialect: Dialect, layout: TableLayout, notation: Notation
) -> tuple[CellGrid, Notation] | None:
    """The whole file's grid and its decimal mark, or None if it cannot be read in blocks."""
    limits.check(dialect.lines * len(layout.names), limits.MAX_CELLS, "cells")
    head = gather(layout)
    if not len(head.rows):
        return None
    try:
        mark = decimal_mark(head.text.values(), notation)
    except ModavgError:
        return None
    # Until a mark is proved, none may parse: 1.500 among semicolons need not be a decimal.
    point = mark or ("\x01" if notation.point_may_group else ".")
    plain = {j for j, text in head.text.items() if _is_plain(text.distinct, mark or ".")}
    grid = _read(file, BlockParser(dialect, layout, point, plain), int(head.rows[0]))
    if grid is None:
        return None
    # The columns that are parsed already may hold the only proof of a point that was assumed.
    assumed = mark is None and point == "."
    try:
        # The first rows speak for those columns.
        mark = decimal_mark((head.text | grid.text).values(), notation) or "."
    except ModavgError:
        if assumed:
            return None
        raise
    return None if assumed and mark != "." else (grid, notation._replace(mark=mark))


def _is_plain(column: pa.ChunkedArray, mark: str) -> bool:
    plain = pc.match_substring_regex(column, f"^[-+0-9eE{mark}]*[0-9]$")
    known = pc.or_(plain, among(column, MISSING_NUMBER))
    digits = pc.match_substring_regex(column, "[0-9]-")
    return not may_be_identifiers(column) and bool(
        pc.any(plain).as_py() and pc.all(pc.and_not(known, digits)).as_py()
    )


def _read(file: IO[bytes], parser: BlockParser, first: int) -> CellGrid | None:
    """The rows from `first` on. Columns found to hold stray text need a second pass, as text."""
    while True:
        expected = len(parser.plain)
        try:
            with closing(_blocks(file, parser.dialect, first - 1)) as blocks:
                grid = _joined(parser.pieces(blocks, first), parser)
        except IrregularError:
            return None
        if len(parser.plain) == expected:
            return grid
        del grid


def _blocks(file: IO[bytes], dialect: Dialect, skip: int) -> Generator[bytes, None, None]:
    """The lines after the first `skip`, many at a time, in UTF-8."""
    file.seek(0)
    text = io.TextIOWrapper(file, dialect.encoding, newline="")
    try:
        above = list(islice(text, skip))
        if any(line.count(dialect.quote) % 2 for line in above):
            raise IrregularError
        if dialect.encoding == "utf-8":
            file.seek(len("".join(above).encode()))
            yield from _cut(file, dialect.quote.encode())
        else:
            yield from (block.encode() for block in _cut(text, dialect.quote))
    finally:
        text.detach()


def _cut(file: IO[AnyStr], quote: AnyStr) -> Iterator[AnyStr]:
    """Blocks of whole lines that end outside quotation marks, as far as counting those can tell."""
    while block := file.read(_BLOCK_BYTES):
        lines = [block, file.readline()]
        marks = block.count(quote) if quote in block else 0
        while (marks := marks + lines[-1].count(quote)) % 2 and len(lines) < _MOST_LINES_IN_A_CELL:
            lines.append(file.readline())
        yield block[:0].join(lines)


def _joined(pieces: Iterator[CellGrid], parser: BlockParser) -> CellGrid:
    most, names, expected = parser.dialect.lines, parser.layout.names, len(parser.plain)
    columns: list[Any] = [np.empty(most) if j in parser.plain else [] for j in range(len(names))]
    rows, n = np.empty(most, dtype=np.int64), 0
    for piece in pieces:
        if len(parser.plain) < expected:
            continue  # this pass now only looks for more stray text
        start, n = n, n + len(piece.rows)
        if n > most:
            raise IrregularError
        rows[start:n] = piece.rows
        for column, values in zip(columns, piece.columns, strict=True):
            if isinstance(values, np.ndarray):
                column[start:n] = values
            else:
                column.extend(values.chunks)
    whole = [pa.chunked_array(c, pa.string()) if isinstance(c, list) else c[:n] for c in columns]
    return CellGrid(names, whole, rows[:n])
