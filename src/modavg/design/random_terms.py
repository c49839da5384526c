"""The random terms of a mixed model, such as `(x | site)`: their groups and their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.design.columns import combinations
from modavg.design.encoder import Encoder
from modavg.design.operands import Operand, learn
from modavg.design.sample import Scope
from modavg.design.syntax import Part
from modavg.design.transforms import Memory
from modavg.design.variables import NewRows, Variable
from modavg.errors import ModavgError


@dataclass(frozen=True, eq=False)
class Grouping:
    """The combinations of some factors' levels that occur, each as its factors' codes."""

    factors: tuple[Operand, ...]
    cells: Ints
    memory: Memory

    @classmethod
    def fit(cls, parts: Sequence[Part], scope: Scope, memory: Memory) -> tuple["Grouping", Ints]:
        """The grouping, and the group of each row."""
        scope = scope.remembering()
        factors = tuple(learn(part, scope, memory, as_factor=True) for part in parts)
        cells, codes = combinations([factor.codes(scope, memory) for factor in factors])
        return cls(factors, cells, memory), codes

    def name(self, cell: Sequence[int]) -> str:
        return ":".join(factor.levels[k] for factor, k in zip(self.factors, cell, strict=True))

    def codes(self, scope: Scope) -> Ints:
        known = {tuple(cell): i for i, cell in enumerate(self.cells.tolist())}
        cells, rows = combinations([f.codes(scope, self.memory) for f in self.factors])
        codes = np.array([known.get(tuple(cell), -1) for cell in cells.tolist()], dtype=np.int64)
        if codes.min() < 0:
            group = ":".join(factor.label for factor in self.factors)
            raise ModavgError(
                f"{group!r} has no level {self.name(cells[codes.argmin()])!r} in the rows fitted.",
                "Name a combination that occurs in the data.",
            )
        return codes[rows]


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """Effects that vary between groups, and are correlated within the term.

    `codes` gives each row's position in `levels`, and `matrix` has a column for each of `names`.
    `term` is the position of the `Term` that says which models hold it, or None if all do.
    """

    label: str
    group: str
    levels: tuple[str, ...] = field(repr=False)
    codes: Ints = field(repr=False)
    matrix: Floats = field(repr=False)
    names: tuple[str, ...]
    term: int | None
    slopes: Mapping[str, Variable] = field(repr=False)
    group_columns: Mapping[str, Variable] = field(repr=False)
    encoder: Encoder = field(repr=False)
    grouping: Grouping = field(repr=False)

    def encode(self, new_rows: object) -> Floats:
        """The matrix of new rows, which need not name a group. An incomplete row is NaN."""
        rows = NewRows(new_rows, self.slopes)
        return rows.fill(self.encoder.matrix, len(self.names))

    def encode_groups(self, new_rows: object) -> Ints:
        """Each new row's position in `levels`, or -1 where its group is missing."""
        rows = NewRows(new_rows, self.group_columns)
        return np.nan_to_num(rows.fill(self.grouping.codes), nan=-1).astype(np.int64)
