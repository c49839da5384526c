"""Which row names the columns."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_high, mode
from typing import NamedTuple

from modavg.errors import ModavgError, listing
from modavg.tables.cells import NATIVE, is_number, is_text
from modavg.tables.labels import fold

HEAD_ROWS = 300


class FileRow(NamedTuple):
    """A row that is not blank, with its number in the file."""

    number: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.cells)))

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells))

    @property
    def is_comment(self) -> bool:
        first = self.cells[0].lstrip()
        return first.startswith(("# ", "##")) or (first == "#" and len(self.filled) == 1)


def hits(row: FileRow, hints: frozenset[str]) -> int:
    """How many of the hints the row holds."""
    return len(hints.intersection(map(fold, row.filled))) if hints else 0


def name_of(cell: str) -> str:
    """A header cell as a column's name, on one line."""
    return " ".join(line.strip() for line in cell.removeprefix(NATIVE).strip().splitlines())


def column_names(given: Sequence[str]) -> list[str]:
    """A name for each column, those with a blank header included."""
    return [name or f"column_{j + 1}" for j, name in enumerate(given)]


def find_header(head: Sequence[FileRow], hints: frozenset[str]) -> FileRow:
    """The header among a file's first rows: above the numbers, and as wide as they are."""
    if not head:
        raise ModavgError("The file is empty.", "Give a table with a header row and data.")
    typical = median_high([n for row in head if (n := len(row.filled)) > 1] or [1])
    wide = [row for row in head if 2 * len(row.filled) > typical or hits(row, hints) > 1]
    start = _first_data(wide, typical)
    header = _likeliest(wide[: max(start, 1)], wide[start:] or wide, head, hints)
    # A preamble can hold rows of numbers too; then only the hints can see past it.
    named = max(wide, key=lambda row: hits(row, hints))
    if hits(named, hints) > max(hits(header, hints), 1):
        return named
    if not hits(header, hints):
        _check_not_data(header, wide)
    return header


def _first_data(wide: Sequence[FileRow], typical: int) -> int:
    """Where two rows in succession first hold numbers; the end in a table of labels."""
    for i, row in enumerate(wide):
        if len(row.filled) >= typical and all(
            near.has_number and not near.is_comment for near in wide[i : i + 2]
        ):
            return i
    return len(wide)


def _likeliest(
    candidates: Sequence[FileRow],
    data: Sequence[FileRow],
    head: Sequence[FileRow],
    hints: frozenset[str],
) -> FileRow:
    length = mode(len(row.cells) for row in reversed(data))
    width = max(len(row.filled) for row in data)
    occupied = {row.number for row in head}
    labels_only = not any(row.has_number for row in head)

    def merit(row: FileRow) -> tuple[int, ...]:
        fits = abs(len(row.cells) - length) <= 1
        if labels_only:
            return hits(row, hints), fits
        names = min(len(set(filter(is_text, row.filled))), width)
        exact = len(row.cells) == length
        kind = bool(names), not row.is_comment
        return hits(row, hints), fits, *kind, names, exact, row.number + 1 in occupied

    return max(candidates, key=merit)


def _counts_up(row: FileRow) -> bool:
    """Whether the row's numbers name visits, years or depths: three or more, in equal steps."""
    cells = [name_of(cell) for cell in row.cells if is_number(cell)]
    if len(cells) < 3 or not all(cell.isascii() and cell.isdigit() for cell in cells):
        return False
    steps = {float(after) - float(before) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0 and len(cells) < len(row.filled)


def _check_not_data(header: FileRow, wide: Sequence[FileRow]) -> None:
    below = next((row for row in wide if row.number > header.number), header)
    pairs = zip(header.cells, below.cells, strict=False)
    above_numbers = [name for name, value in pairs if is_number(value)]
    if header.has_number and not any(map(is_text, above_numbers)) and not _counts_up(header):
        shown = listing(map(name_of, header.filled), most=4)
        raise ModavgError(
            f"The file has no header: row {header.number} holds data ({shown}).",
            "Add a row above the data with a name for each column, not just a number.",
        )
