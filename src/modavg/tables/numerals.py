"""A file's decimal mark, and its numbers in plain spelling."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modavg.errors import ModavgError
from modavg.tables.cells import (
    ANY_NUMBER,
    MINUSES,
    MISSING_NUMBER,
    NATIVE,
    SPACERS,
    number_pattern,
    plain_pattern,
)

_REMEDY = "Say which is the decimal mark: decimal=',' or '.' in Python, or --decimal."
_FIRST_CELLS = 50  # distinct ones, among which a column of numbers shows one
_OTHER = {".": ",", ",": "."}


class Notation(NamedTuple):
    """What is known of the decimal mark before the cells are seen."""

    mark: str | None
    # Semicolons suggest a locale where 1.500 can be fifteen hundred.
    point_may_group: bool = False


def among(column: pa.ChunkedArray, spellings: Iterable[str]) -> pa.ChunkedArray:
    """Which cells are one of `spellings`."""
    return pc.is_in(column, pa.array(list(spellings), pa.string()))


class TextColumn:
    """A column as its distinct cells, in order of appearance, so that each is parsed once."""

    def __init__(self, name: str, cells: pa.ChunkedArray, rows: NDArray[np.int64]) -> None:
        encoded = cells.combine_chunks().dictionary_encode()
        self.distinct = pa.chunked_array([encoded.dictionary])
        self.codes: NDArray[np.int32] = encoded.indices.to_numpy()
        self._name, self._rows = name, rows

    @cached_property
    def _known(self) -> pa.ChunkedArray:
        return pc.if_else(among(self.distinct, MISSING_NUMBER), None, self.distinct)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it has numbers, all as Python writes them. Then one short pattern is enough."""
        return bool(pc.all(pc.match_substring_regex(self._known, plain_pattern("."))).as_py())

    @cached_property
    def numerals(self) -> pa.ChunkedArray | None:
        """`distinct` with missing values as nulls, if at least half of the rest are numbers."""
        if self.is_plain:
            return self._known
        cells = _without_sign(self._known)
        # Values under a detection limit can outnumber the measured ones.
        numeric = pc.match_substring_regex(cells, f"{ANY_NUMBER}|^[<>≤≥] ?[0-9.,]+$")
        votes = pc.if_else(numeric, 1, -1).fill_null(0).to_numpy()
        return cells if votes[self.codes].sum() >= 0 else None

    def first(self, chosen: pa.ChunkedArray) -> str | None:
        """The first of these distinct cells, and where it is."""
        if (i := pc.index(chosen, True).as_py()) < 0:
            return None
        row = self._rows[np.argmax(self.codes == i)]
        return f"{self.distinct[i].as_py()!r} (column {self._name!r}, row {row})"


def decimal_mark(columns: Iterable[TextColumn], notation: Notation) -> str | None:
    """The one mark that fits every number; None if no cell calls for a decision."""
    if notation.mark:
        return notation.mark
    proof: dict[str, str] = {}
    doubt = None
    for column in columns:
        if (cells := column.numerals) is None or (column.is_plain and _says_nothing(cells, proof)):
            continue
        point, comma = _fits(cells, "."), _fits(cells, ",")
        for mark, only in (".", pc.and_not(point, comma)), (",", pc.and_not(comma, point)):
            if mark not in proof and (cell := column.first(only)):
                proof[mark] = cell
        marked = pc.match_substring_regex(cells, "[.,]" if notation.point_may_group else ",")
        doubt = doubt or column.first(pc.and_(pc.and_(point, comma), marked))
    if len(proof) > 1:
        raise ModavgError(
            f"The file has a decimal point in {proof['.']} and a decimal comma in {proof[',']}.",
            _REMEDY,
        )
    if doubt and not proof:
        raise ModavgError(f"The mark in {doubt} could be for decimals or for thousands.", _REMEDY)
    return next(iter(proof), None)


def _says_nothing(plain: pa.ChunkedArray, proof: Mapping[str, str]) -> bool:
    return "." in proof or not pc.any(pc.match_substring(plain, ".")).as_py()


def respell(cells: pa.ChunkedArray, mark: str) -> tuple[pa.ChunkedArray, bool]:
    """The cells with their numbers as Python writes them, and whether all are numbers."""
    fits = _fits(cells, mark)
    other = _OTHER[mark]
    # Beside 1.5, the cell 1.500 is not fifteen hundred, whatever the rest of the file says.
    if pc.any(pc.and_not(_fits(cells, other), fits)).as_py():
        fits = pc.and_not(fits, pc.match_substring(cells, other))
    plain = pc.replace_substring_regex(cells, f"[+{other}{SPACERS}]", "")
    plain = pc.replace_substring_regex(pc.replace_substring(plain, mark, "."), f"[{MINUSES}]", "-")
    complete = pc.all(pc.or_(fits, pc.starts_with(cells, NATIVE)), min_count=0).as_py()
    return pc.if_else(fits, plain, pc.utf8_ltrim(cells, NATIVE)), complete


def _fits(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, number_pattern(mark))


def _without_sign(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Drop a % or currency sign that every number in the column carries, other than 0."""
    head = cells[:_FIRST_CELLS].drop_null().to_pylist()
    first = next(
        (cell for cell in head if cell.lstrip(NATIVE) != "0" and any(map(str.isdigit, cell))), ""
    )
    sign = next((sign for sign in "%$€£¥" if sign in first), None)
    if sign is None:
        return cells
    bare = pc.replace_substring_regex(cells, f"[ \u00a0\u202f]?[{sign}][ \u00a0]?", "")
    unsigned = pc.and_not(
        pc.match_substring_regex(cells, ANY_NUMBER), among(cells, ["0", NATIVE + "0"])
    )
    return cells if pc.any(unsigned).as_py() else bare
