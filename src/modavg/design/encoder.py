"""Rows of data → rows of the model matrix. Fitting and prediction share this one path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, product

import numpy as np

from modavg.arrays import Bools, Floats
from modavg.design.columns import Values
from modavg.design.empty_cells import EmptyCells
from modavg.design.expressions import Call, Expression, Name
from modavg.design.limits import require_finite, surely_finite
from modavg.design.marginality import Block, block_width
from modavg.design.operands import Operand
from modavg.design.sample import Scope
from modavg.design.syntax import Part
from modavg.design.transforms import Memory, evaluate_vector
from modavg.errors import ModavgError


def _choices(block: Block) -> Iterator[tuple[int, ...]]:
    """The column of each operand that goes into each product; the first varies fastest."""
    ranges = [range(contrasts, operand.width) for operand, contrasts in reversed(block)]
    return (choice[::-1] for choice in product(*ranges))


def column_names(blocks: Sequence[Block]) -> list[str]:
    """A block with no operands is an intercept."""
    names = []
    for block in blocks:
        pieces = [[o.label + s for s in o.suffixes(contrasts)] for o, contrasts in reversed(block)]
        names += [":".join(reversed(choice)) or "Intercept" for choice in product(*pieces)]
    return names


@dataclass(frozen=True, eq=False)
class Encoder:
    intercept: bool
    blocks: tuple[Block, ...]
    names: tuple[str, ...]
    offsets: tuple[Part, ...]
    memory: Memory
    empty_cells: EmptyCells | None = field(default=None, kw_only=True)

    def operands(self) -> list[Operand]:
        return list(dict.fromkeys(operand for operand, _ in chain(*self.blocks)))

    def plain_columns(self) -> dict[str, int]:
        """Where the matrix holds a column of the data as it is."""
        places, start = {}, int(self.intercept)
        for block in self.blocks:
            match block:
                case ((Operand(expression=Name(name), is_factor=False), _),):
                    dropped = self.empty_cells.dropped if self.empty_cells else ()
                    places[name] = start - int(np.searchsorted(dropped, start))
            start += block_width(block)
        return places

    def matrix(self, scope: Scope) -> Floats:
        matrix = self._every_column(scope)
        return self.empty_cells.reduce(matrix, scope.row) if self.empty_cells else matrix

    def identified(self, scope: Scope) -> Bools:
        """For each row, whether it stays clear of the empty cells of interactions."""
        if self.empty_cells is None:
            return np.ones(scope.n, dtype=bool)
        return np.asarray(~self.empty_cells.needed(self._every_column(scope)).any(axis=1))

    def _every_column(self, scope: Scope) -> Floats:
        names = self.empty_cells.names if self.empty_cells else self.names
        matrix = np.empty((scope.n, len(names)), order="F")
        matrix[:, : int(self.intercept)] = 1.0
        columns = iter(matrix.T[int(self.intercept) :])
        scope = scope.remembering()
        with np.errstate(all="ignore"):
            for block in self.blocks:
                values = [operand.values(scope, self.memory) for operand, _ in block]
                for choice in _choices(block):
                    _multiply(block, values, choice, out=next(columns))
        if not surely_finite(matrix):
            for name, column in zip(names, matrix.T, strict=True):
                require_finite(column, name, scope.row)
        return matrix

    def offset(self, scope: Scope) -> Floats:
        total = np.zeros(scope.n)
        for part in self.offsets:
            total += evaluate_vector(_offset_argument(part), part.label, scope, self.memory)
        return total


def _multiply(block: Block, values: Sequence[Values], choice: Sequence[int], out: Floats) -> None:
    if not block:
        out[:] = 1.0
    for position, (operand, contrasts) in enumerate(block):
        column = operand.column(values[position], choice[position], contrasts)
        if position:
            out *= column
        else:
            out[:] = column


def _offset_argument(part: Part) -> Expression:
    match part.expression:
        case Call(_, (argument,), ()):
            return argument
    raise ModavgError(f"{part.label!r} must have one argument.", "Write it like offset(log(t)).")
