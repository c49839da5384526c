"""CSV, TSV and other text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from modavg.errors import ModavgError
from modavg.tables.bulk import read_in_bulk
from modavg.tables.dialect import detect
from modavg.tables.header import HEAD_ROWS
from modavg.tables.layout import CellGrid, find_layout, gather
from modavg.tables.numerals import Notation
from modavg.tables.rows import split_rows

_ASSUMED_ENCODING = (
    "The file is not Unicode, and was read as Windows-1252 (Western European). If its labels look "
    "wrong, name its encoding with encoding= or --encoding, such as cp1250 or cp1251."
)


def read_delimited(
    file: IO[bytes], hints: frozenset[str], decimal: str | None, encoding: str | None, *, bulk: bool
) -> tuple[CellGrid, Notation, list[str]]:
    """The cells, and notes. With `bulk`, the numbers of a long file are parsed on the way."""
    dialect = detect(file, encoding)
    notes = [] if encoding or dialect.encoding.startswith("utf") else [_ASSUMED_ENCODING]
    notation = Notation(decimal, point_may_group=dialect.delimiter == ";")
    row_names = dialect.quoted or dialect.delimiter in " \t"
    file.seek(0)
    with _decoding(dialect.encoding), io.TextIOWrapper(file, dialect.encoding) as text:
        rows = split_rows(text, dialect)
        layout = find_layout(rows, hints, row_names=row_names)
        parsed = None
        if bulk and dialect.lines > 10 * HEAD_ROWS:
            position = file.tell()
            parsed = read_in_bulk(file, dialect, layout, notation)
            file.seek(position)
        grid, notation = parsed or (gather(layout, rows), notation)
        return grid, notation, notes + layout.notes


@contextmanager
def _decoding(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        at, content = getattr(error, "start", 0), getattr(error, "object", b"")
        near = content[max(at - 12, 0) : at + 12].decode(encoding, "replace")
        shown = f": it has {near!r}" if near else ""
        raise ModavgError(
            f"The file is binary, or its encoding is not {encoding}{shown}.",
            "Name it with encoding= or --encoding. Excel's plain CSV is cp1252 in Western Europe "
            "and the Americas, cp1250 in Central Europe and cp1251 in Cyrillic. Or save the file "
            "as 'CSV UTF-8' or xlsx.",
        ) from error
