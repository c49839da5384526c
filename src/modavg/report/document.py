"""A summary as headings, sentences and tables of plain text, before it is laid out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

FORMS = ("png", "svg", "pdf")  # of a figure's file
MOST_ROWS = 60  # of a table in a summary; a report has room for more


@dataclass(frozen=True)
class Table:
    """The first `keys` columns name the rows. The rest hold numbers, but a last one of `prose`."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: bool = False
    keys: int = 1

    def is_text(self, column: int) -> bool:
        return column < self.keys or (self.prose and column == len(self.header) - 1)


@dataclass(frozen=True)
class Picture:
    """A figure that is yet to be drawn. `rows` sets its height, where it has named rows."""

    name: str  # for its file
    draw: Callable[[Any], object]  # on Matplotlib's Axes
    caption: str
    rows: int | None = None


@dataclass(frozen=True)
class Section:
    """`lead` is read before the table, and `notes` after it."""

    title: str
    lead: Sequence[str] = ()
    table: Table | None = None
    notes: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
