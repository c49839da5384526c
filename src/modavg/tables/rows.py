"""Lines of text to rows of cells."""

import csv
from collections.abc import Iterable, Iterator

from modavg.errors import ModavgError
from modavg.tables.cells import NATIVE
from modavg.tables.dialect import Dialect
from modavg.tables.header import FileRow


def split_rows(text: Iterable[str], dialect: Dialect, first: int = 1) -> Iterator[FileRow]:
    """The rows that are not blank, numbered as a spreadsheet would."""
    reader = csv.reader(
        _lines(text, dialect),
        delimiter=dialect.delimiter,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        skipinitialspace=True,
    )
    number, line = first - 1, 0
    try:
        for number, cells in enumerate(reader, start=first):
            if reader.line_num > line + 1 and swallows_rows(cells, len(cells), dialect):
                raise _unclosed(number)
            line = reader.line_num
            if NATIVE in (whole := "".join(cells)):
                raise ModavgError(
                    f"Row {number} has a NUL character, which is not text.",
                    "Remove it, or save the file again as CSV.",
                )
            if whole.strip():
                yield FileRow(number, cells)
    except csv.Error as error:
        raise ModavgError(
            f"A cell in row {number + 1} has more than {csv.field_size_limit():,} characters.",
            "Look there for a quotation mark that is not closed.",
        ) from error


def _lines(text: Iterable[str], dialect: Dialect) -> Iterator[str]:
    for line in text:
        # A byte-order mark starts each part of a joined file; Ctrl-Z ends a DOS one.
        line = line.lstrip("\ufeff\x1a")
        yield line.replace("\t", " ").strip() + "\n" if dialect.delimiter == " " else line


def swallows_rows(cells: Iterable[str], width: int, dialect: Dialect) -> bool:
    """Whether a quoted cell of several lines holds a row's worth of cells, rather than prose."""
    for cell in cells:
        later = cell.partition("\n")[2]
        separators = later.count(dialect.delimiter) - later.count(dialect.delimiter + " ")
        if separators >= max(width - 1, 1):
            return True
    return False


def _unclosed(number: int) -> ModavgError:
    return ModavgError(
        f"A quotation mark in row {number} is not closed, and takes in the rows below it.",
        "Close the quotation, or remove the mark.",
    )
