"""CSV, TSV and other text."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import IO

import pandas as pd

from modavg.errors import ModavgError
from modavg.tables.bulk import read_in_bulk
from modavg.tables.cells import NATIVE
from modavg.tables.dialect import Dialect, detect, not_text
from modavg.tables.frame import to_frame
from modavg.tables.header import HEAD_ROWS, Row
from modavg.tables.layout import find_layout, gather
from modavg.tables.numerals import Notation


def read_delimited(file: IO[bytes], hints: frozenset[str], decimal: str | None) -> pd.DataFrame:
    """Read a long, regular file in bulk, and any other row by row."""
    dialect = detect(file)
    notation = Notation(decimal, point_may_group=dialect.delimiter == ";")
    row_names = dialect.quoted or dialect.delimiter in " \t"
    file.seek(0)
    with io.TextIOWrapper(file, dialect.encoding) as text:
        rows = _rows(text, dialect)
        layout = find_layout(rows, hints, row_names=row_names)
        if dialect.lines > 10 * HEAD_ROWS:
            position = file.tell()
            if bulk := read_in_bulk(file, dialect, layout, notation):
                return to_frame(*bulk)
            file.seek(position)
        return to_frame(gather(layout, rows), notation)


def _rows(text: Iterable[str], dialect: Dialect) -> Iterator[Row]:
    """The rows that are not blank, numbered as a spreadsheet would."""
    reader = csv.reader(
        _lines(text, dialect),
        delimiter=dialect.delimiter,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        skipinitialspace=True,
    )
    number = line = 0
    try:
        for number, cells in enumerate(reader, start=1):
            if reader.line_num > line + 1 and _swallows_rows(cells, dialect.delimiter):
                raise _unclosed(number)
            line = reader.line_num
            if any(map(str.strip, cells)):
                yield Row(number, cells)
    except UnicodeError as error:
        raise not_text() from error
    except csv.Error as error:
        raise ModavgError(
            f"A cell in row {number + 1} has more than {csv.field_size_limit():,} characters.",
            "Look there for a quotation mark that is not closed.",
        ) from error


def _lines(text: Iterable[str], dialect: Dialect) -> Iterator[str]:
    for line in text:
        if NATIVE in line:
            raise not_text()
        # A byte-order mark starts each part of a joined file; Ctrl-Z ends a DOS one.
        line = line.lstrip("\ufeff\x1a")
        yield line.replace("\t", " ").strip() + "\n" if dialect.delimiter == " " else line


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a quoted cell of several lines holds a row's worth of cells, rather than prose."""
    for cell in cells:
        later = cell.partition("\n")[2]
        separators = later.count(delimiter) - later.count(delimiter + " ")
        if separators >= max(len(cells) - 1, 1):
            return True
    return False


def _unclosed(number: int) -> ModavgError:
    return ModavgError(
        f"A quotation mark in row {number} is not closed, and takes in the rows below it.",
        "Close the quotation, or remove the mark.",
    )
