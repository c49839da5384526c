"""A summary as headings, sentences and tables of plain text, before it is laid out."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """The first column names the rows. The others hold numbers, except a last one of `prose`."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: bool = False


@dataclass(frozen=True)
class Picture:
    svg: bytes
    caption: str


@dataclass(frozen=True)
class Section:
    """`lead` is read before the table, and `notes` after it."""

    title: str
    lead: Sequence[str] = ()
    table: Table | None = None
    notes: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
