"""CSV, TSV and other text."""

import io
from typing import IO

import pandas as pd

from modavg.tables.bulk import read_in_bulk
from modavg.tables.dialect import detect
from modavg.tables.frame import to_frame
from modavg.tables.header import HEAD_ROWS
from modavg.tables.layout import find_layout, gather
from modavg.tables.numerals import Notation
from modavg.tables.rows import split_rows


def read_delimited(
    file: IO[bytes], hints: frozenset[str], decimal: str | None, encoding: str | None
) -> pd.DataFrame:
    """Read a long file of numbers in bulk, and any other row by row."""
    dialect = detect(file, encoding)
    notation = Notation(decimal, point_may_group=dialect.delimiter == ";")
    row_names = dialect.quoted or dialect.delimiter in " \t"
    file.seek(0)
    with io.TextIOWrapper(file, dialect.encoding) as text:
        rows = split_rows(text, dialect)
        layout = find_layout(rows, hints, row_names=row_names)
        if dialect.lines > 10 * HEAD_ROWS:
            position = file.tell()
            if bulk := read_in_bulk(file, dialect, layout, notation):
                return to_frame(*bulk)
            file.seek(position)
        return to_frame(gather(layout, rows), notation)
