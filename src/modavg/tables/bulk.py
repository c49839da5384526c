"""Arrow's parser for long files that go on as they begin.

Numbers go straight into their final arrays, a block at a time. At anything that the first rows did
not foretell the attempt is given up, so the result is always that of reading row by row.
"""

import io
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from modavg.errors import ModavgError
from modavg.tables import limits
from modavg.tables.cells import MISSING_NUMBER
from modavg.tables.dialect import Dialect
from modavg.tables.frame import numeric_columns
from modavg.tables.layout import Grid, Layout, gather
from modavg.tables.numerals import Notation, among, decimal_mark

_BLOCK_BYTES = 1 << 21


def read_in_bulk(
    file: IO[bytes], dialect: Dialect, layout: Layout, notation: Notation
) -> tuple[Grid, Notation] | None:
    """The whole file's grid and its decimal mark, or None if the file is not regular."""
    limits.check(dialect.lines * len(layout.names), limits.MAX_CELLS, "cells")
    head = gather(layout)
    if not len(head.rows):
        return None
    columns = {str(j): column for j, column in enumerate(head.columns)}
    numeric = numeric_columns(columns)
    try:
        mark = decimal_mark(numeric, head.rows, notation)
    except ModavgError:
        return None
    # Until a mark is proved, none may parse: 1.500 among semicolons need not be a decimal.
    point = mark or ("\x01" if notation.point_may_group else ".")
    plain = {name for name in numeric if _is_plain(columns[name], mark or ".")}
    types = {name: pa.float64() if name in plain else pa.string() for name in columns}
    first = int(head.rows[0])
    try:
        with closing(_blocks(file, dialect, first - 1)) as blocks:
            parsed = _parse(blocks, dialect, types, point)
    except (pa.ArrowInvalid, UnicodeError):
        return None
    if parsed is None or not _is_regular(parsed, mark):
        return None
    grid = Grid(layout.names, parsed, np.arange(first, first + len(parsed[0])))
    return grid, notation._replace(mark=mark)


def _is_plain(column: pa.ChunkedArray, mark: str) -> bool:
    plain = pc.match_substring_regex(column, f"^[-+0-9eE{mark}]*[0-9]$")
    known = pc.or_(plain, among(column, MISSING_NUMBER))
    digits = pc.match_substring_regex(column, "[0-9]-")
    return bool(pc.any(plain).as_py() and pc.all(pc.and_not(known, digits)).as_py())


def _blocks(file: IO[bytes], dialect: Dialect, skip: int) -> Generator[bytes, None, None]:
    """The lines after the first `skip`, many at a time, in UTF-8."""
    file.seek(0)
    text = io.TextIOWrapper(file, dialect.encoding, newline="")
    try:
        above = list(islice(text, skip))
        if any(line.count(dialect.quote) % 2 for line in above):
            raise pa.ArrowInvalid("A quoted line break puts rows and lines out of step.")
        if dialect.encoding == "utf-8":
            file.seek(len("".join(above).encode()))
            while block := file.read(_BLOCK_BYTES) + file.readline():
                yield block
        else:
            while lines := text.read(_BLOCK_BYTES) + text.readline():
                yield lines.encode()
    finally:
        text.detach()


def _parse(
    blocks: Iterator[bytes], dialect: Dialect, types: dict[str, pa.DataType], mark: str
) -> list[Any] | None:
    options = {
        "read_options": csv.ReadOptions(column_names=list(types), block_size=_BLOCK_BYTES // 4),
        "parse_options": csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote,
            escape_char=dialect.escape or False,
            ignore_empty_lines=False,
        ),
        "convert_options": csv.ConvertOptions(
            column_types=types, null_values=list(MISSING_NUMBER), decimal_point=mark
        ),
    }
    columns: list[Any] = [
        [] if t == pa.string() else np.empty(dialect.lines) for t in types.values()
    ]
    n = 0
    for block in blocks:
        table = csv.read_csv(pa.BufferReader(block), **options)
        if n + len(table) > dialect.lines:
            return None
        for column, values in zip(columns, table.columns, strict=True):
            if isinstance(column, list):
                column.extend(pc.utf8_trim_whitespace(values).chunks)
            else:
                column[n : n + len(values)] = values.to_numpy()
        n += len(table)
    return [pa.chunked_array(c, pa.string()) if isinstance(c, list) else c[:n] for c in columns]


def _is_regular(columns: list[Any], mark: str | None) -> bool:
    """Whether no row needs the care that reading row by row gives to notes and quotes."""
    numbers = [column for column in columns if isinstance(column, np.ndarray)]
    text = [column for column in columns if not isinstance(column, np.ndarray)]
    if not numbers:
        return False
    if not text:
        return True
    if any(pc.any(pc.match_substring_regex(c, r'^"|[\r\n\x00]')).as_py() for c in text):
        return False
    without_number = np.logical_and.reduce([np.isnan(column) for column in numbers])
    with_text = np.logical_or.reduce([np.array(pc.not_equal(column, "")) for column in text])
    if (without_number & with_text).any():
        return False
    # With the mark still open, it would have to be decided on the text columns alone.
    return mark is not None or not numeric_columns({str(j): c for j, c in enumerate(text)})
