"""Excel and OpenDocument workbooks."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, Any, TypeAlias
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from modavg.errors import ModavgError, unknown
from modavg.tables import limits
from modavg.tables.cells import NATIVE
from modavg.tables.header import HEAD_ROWS, FileRow, hits
from modavg.tables.labels import fold
from modavg.tables.layout import CellGrid, TableLayout, data_rows, find_layout, stripped
from modavg.tables.numerals import Notation
from modavg.tables.opendocument import Span, merged_rows

Sheet: TypeAlias = list[list[Any]]

_NUMBERS = frozenset({int, float})
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]{0,80}>')
_CELLS = "cells between a sheet's first and its last"


def read_workbook(
    file: IO[bytes],
    sheet: str | int | None,
    hints: frozenset[str],
    decimal: str | None,
    *,
    bulk: bool,
) -> tuple[CellGrid, Notation, list[str]]:
    """Read the sheet asked for, or else the first visible one that best matches the hints.

    With `bulk`, a column of numbers is not made text on the way.
    """
    try:
        members = _check_archive(file) if zipfile.is_zipfile(file) else []
        spans = merged_rows(file) if "content.xml" in members else None
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        sheets = (
            _load(workbook, name, None if spans is None else spans.get(name, []))
            for name in _sheet_names(workbook, sheet)
        )
        cells = _best(sheets, hints)
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ExpatError,
    ) as error:
        raise ModavgError(
            f"The file is not a workbook that can be read: {str(error)!r}.",
            "Save it again as xlsx or CSV, with no password.",
        ) from error
    layout = find_layout(_rows(enumerate(cells, start=1)), hints)
    return _grid(cells, layout, bulk), Notation(decimal), layout.notes


def _check_archive(file: IO[bytes]) -> list[str]:
    """The members' names, once it is known that unpacking will not exhaust memory."""
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check(size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                with archive.open(name) as xml:
                    _check_extent(xml)
        return archive.namelist()


def _check_extent(xml: IO[bytes]) -> None:
    # Calamine allocates the whole rectangle, so one far cell in a tiny file can end the process.
    height = width = 0
    block = b""
    while more := xml.read(1 << 20):
        block = block[-200:] + more
        if found := _FILLED_CELL.findall(block):
            letters, digits = map(set, zip(*found, strict=True))
            height = max(height, *map(int, digits))
            width = max(width, *map(_column_number, letters))
            limits.check(height * width, limits.MAX_SHEET_CELLS, _CELLS)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**i) for i, letter in enumerate(reversed(letters)))


def _sheet_names(workbook: CalamineWorkbook, sheet: str | int | None) -> list[str]:
    names = workbook.sheet_names
    if sheet is None:
        return [
            about.name
            for about in workbook.sheets_metadata
            if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
        ]
    if isinstance(sheet, str) and (named := [name for name in names if fold(name) == fold(sheet)]):
        return [sheet] if sheet in named else named[:1]
    by_position = {str(position): name for position, name in enumerate(names, start=1)}
    if str(sheet) not in by_position:
        raise unknown("sheet", sheet, names)
    return [by_position[str(sheet)]]


def _load(workbook: CalamineWorkbook, name: str, spans: list[Span] | None) -> Sheet:
    """A sheet's cells. Without `spans`, the merged ones are taken from the workbook."""
    sheet: CalamineSheet = workbook.get_sheet_by_name(name, load_merged_cells=spans is None)
    bottom, right = sheet.end or (0, 0)
    limits.check((bottom + 1) * (right + 1), limits.MAX_SHEET_CELLS, _CELLS)
    cells = sheet.to_python(skip_empty_area=False)
    if spans is None:
        spans = [(top, last, left) for (top, left), (last, _) in sheet.merged_cell_ranges or ()]
    # A label merged down several rows belongs to each of them.
    for top, last, left in spans:
        if left <= right and top < len(cells):
            for row in cells[top + 1 : last + 1]:
                row[left] = cells[top][left]
    return cells


def _best(sheets: Iterator[Sheet], hints: frozenset[str]) -> Sheet:
    best: Sheet = []
    best_merit = (-1, False, False)
    for cells in sheets:
        head = list(islice(_rows(enumerate(cells, start=1)), HEAD_ROWS))
        matches = max((hits(row, hints) for row in head), default=0)
        is_table = sum(len(row.filled) > 1 and row.has_number for row in head) > 2
        if (merit := (matches, is_table, bool(head))) > best_merit:
            best, best_merit = cells, merit
        if matches == len(hints) and is_table:
            break
    return best


def _grid(cells: Sheet, layout: TableLayout, bulk: bool) -> CellGrid:
    """Only rows that could be anything but data are looked at one by one."""
    above = (layout.units or layout.header).number
    body, header = dict(enumerate(cells[above:], start=above + 1)), cells[layout.header.number - 1]
    sure = [
        number
        for number, row in body.items()
        if not (_NUMBERS.isdisjoint(map(type, row)) or row == header or _is_marked(row[0]))
    ]
    # The last of those goes along, as footnotes are told by what they follow.
    doubtful = _rows((number, body[number]) for number in sorted(body.keys() - set(sure[:-1])))
    found = (row.number for row in data_rows(doubtful, layout, layout.header.number))
    numbers = sorted({*sure, *found})
    columns = list(zip(*map(body.get, numbers), strict=True)) or [()] * len(header)
    return CellGrid(layout.names, [_column(own, bulk) for own in columns], np.array(numbers, int))


def _is_marked(value: object) -> bool:
    return isinstance(value, str) and "#" in value


def _column(values: Sequence[Any], bulk: bool) -> Any:
    if bulk and _NUMBERS.issuperset(type(value) for value in values if value != ""):
        return np.array([np.nan if value == "" else value for value in values], dtype=np.float64)
    return pa.chunked_array([stripped(list(map(_text, values)))])


def _rows(numbered: Iterable[tuple[int, list[Any]]]) -> Iterator[FileRow]:
    for number, values in numbered:
        row = FileRow(number, [_text(value) for value in values])
        if any(map(str.strip, row.cells)):
            yield row


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.replace(NATIVE, "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return NATIVE + repr(value).removesuffix(".0")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)
