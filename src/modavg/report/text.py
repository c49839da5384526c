"""Sections laid out as plain text in 80 columns."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, chop_cells

from modavg.errors import printable
from modavg.report.document import Section, Table

WIDTH = 80
_GAP = "  "
_LEAST_FOR_NAMES = 8
_LEAST_FOR_PROSE = 26


def render(sections: Iterable[Section]) -> str:
    return "\n\n".join("\n".join(map(str.rstrip, _section(section))) for section in sections)


def wrap(text: str, width: int = WIDTH) -> list[str]:
    """Lines of at most `width` terminal cells, with control characters spelled out."""
    lines = [""]
    for word in printable(text).split():
        for piece in chop_cells(word, width) if cell_len(word) > width else [word]:
            if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(piece) > width:
                lines.append("")
            lines[-1] += f" {piece}" if lines[-1] else piece
    return lines


def _section(section: Section) -> Iterator[str]:
    title = wrap(section.title)
    yield from (*title, "-" * _widest(title))
    for sentence in section.lead:
        yield from wrap(sentence)
    if section.table is not None:
        yield from [""] * bool(section.lead)
        yield from _table(section.table)
        yield from [""] * bool(section.notes)
    for sentence in section.notes:
        yield from wrap(sentence)


def _widest(cells: Iterable[str]) -> int:
    return max(map(cell_len, cells))


def _on_the_point(column: Sequence[str]) -> list[str]:
    """Pad numbers on the right so that, flush right, their decimal points line up."""
    header, *cells = column
    most = max(map(_tail, cells), default=0)
    return [header, *(cell + " " * (most - _tail(cell)) * ("inf" not in cell) for cell in cells)]


def _tail(cell: str) -> int:
    return len(cell) - cell.index(".") if "." in cell else 0


def _flush_right(columns: Iterable[Sequence[str]]) -> list[str]:
    padded = [[_GAP + room + cell for cell, room in _slack(column)] for column in columns]
    return list(map("".join, zip(*padded, strict=True)))


def _slack(column: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each cell, and the spaces by which it falls short of the widest."""
    width = _widest(column)
    return ((cell, " " * (width - cell_len(cell))) for cell in column)


def _table(table: Table) -> Iterator[str]:
    """Numbers never wrap. A name that does not fit beside them goes above, and prose below."""
    cells = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    columns = list(zip(*cells, strict=True))
    keys = [[cell + room for cell, room in _slack(own)] for own in columns[: table.keys]]
    names = [_GAP.join(row).rstrip() for row in zip(*keys, strict=True)]
    columns = columns[table.keys :]
    prose = columns.pop() if table.prose else ("",) * len(names)
    longest_word = _widest(word for words in prose for word in ["", *words.split()])
    needed = table.prose * (len(_GAP) + max(min(_widest(prose), _LEAST_FOR_PROSE), longest_word))
    numbers = _flush_right(map(_on_the_point, columns))
    if _widest(names) + len(numbers[0]) + needed > WIDTH:
        numbers = _flush_right(columns)
    least = min(_LEAST_FOR_NAMES, _widest(names))
    beside = WIDTH - len(numbers[0]) - needed >= least
    room = WIDTH - len(numbers[0]) - needed * beside
    if room < least:
        yield from _listed(table, names[1:])
        return
    width = max((cell_len(name) for name in names if cell_len(name) <= room), default=room)
    indent = width + len(numbers[0]) + len(_GAP) if beside else 2 * len(_GAP)
    for name, figures, words in zip(names, numbers, prose, strict=True):
        if cell_len(name) > width:
            yield from wrap(name)
            name = ""
        lines = wrap(words, max(WIDTH - indent, 2))
        name += " " * (width - cell_len(name))
        yield name + figures + (_GAP + lines.pop(0) if beside else "")
        yield from (" " * indent + line for line in lines if line)


def _listed(table: Table, names: Sequence[str]) -> Iterator[str]:
    """For numbers too long to sit side by side."""
    for name, row in zip(names, table.rows, strict=True):
        yield from wrap(name)
        pairs = [f"{label} {cell}" for label, cell in zip(table.header, row, strict=True)]
        yield from (_GAP + line for line in wrap(", ".join(pairs[table.keys :]), WIDTH - len(_GAP)))
