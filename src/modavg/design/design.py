"""The global model's matrix, with all that is needed to name its parts and to encode new rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modavg.arrays import Bools, Floats, Ints
from modavg.design.back_transform import ResponseTransform
from modavg.design.columns import Values, label
from modavg.design.encoder import Encoder
from modavg.design.expressions import variables
from modavg.design.frames import TypedTable
from modavg.design.names import find_column, find_product, r_name
from modavg.design.random_terms import RandomTerm
from modavg.design.sample import Rows, Scope
from modavg.design.standardising import Standardised
from modavg.design.variables import NewRows, Variable
from modavg.errors import ModavgError
from modavg.tables.labels import fold, row_label


@dataclass(frozen=True)
class Term:
    """Columns that enter a model together. `needs` indexes the terms that must be there too."""

    name: str
    columns: range
    needs: frozenset[int]
    variables: frozenset[str]


@dataclass(frozen=True, eq=False)
class Design:
    """A formula applied to data.

    `matrix` is in Fortran order: the mean's intercept, if any, then each of its terms' columns,
    then the other linear predictors in the same way (see `parts`). `data` has the rows used of the
    raw predictors, and `levels` the labels of those that are factors, the reference level first.
    """

    formula: str
    response_name: str
    response: Floats = field(repr=False)
    trials: Floats | None = field(repr=False)
    response_labels: tuple[str, str] | None
    matrix: Floats = field(repr=False)
    column_names: tuple[str, ...]
    intercept: bool
    terms: tuple[Term, ...] = field(repr=False)
    offset: Floats | None = field(repr=False)
    weights: Floats | None = field(repr=False)
    rows: Rows = field(repr=False)
    data: Mapping[str, NDArray[Any]] = field(repr=False)
    levels: Mapping[str, tuple[str, ...]] = field(repr=False)
    predictors: Mapping[str, Variable] = field(repr=False)
    encoder: Encoder = field(repr=False)
    random_terms: tuple[RandomTerm, ...] = ()
    other_parts: Mapping[str, range] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    response_transform: ResponseTransform | None = None
    response_scale: str = "response"
    """What to call the scale that `response_transform` leads back to, or else that of the fit."""
    row_labels: "pd.Index[Any] | None" = field(default=None, repr=False)
    """The index of the rows given."""
    standardise: str | None = None
    standardised: Mapping[str, Standardised] = field(default_factory=dict, repr=False)
    counted: bool = False
    """Whether the weights are known to count rows, and so are not a survey's."""

    @property
    def parts(self) -> Mapping[str, range]:
        """The columns of each linear predictor, "mean" first."""
        stop = min((c.start for c in self.other_parts.values()), default=len(self.column_names))
        return {"mean": range(stop), **self.other_parts}

    @property
    def term_widths(self) -> Ints:
        """For each term, its number of columns."""
        return np.array([len(term.columns) for term in self.terms], dtype=np.int64)

    @cached_property
    def column_owners(self) -> Ints:
        """For each column, the position of its term, or the number of terms if it has none."""
        owners = np.full(len(self.column_names), len(self.terms), dtype=np.int64)
        for i, term in enumerate(self.terms):
            owners[term.columns.start : term.columns.stop] = i
        return owners

    @property
    def common_columns(self) -> tuple[int, ...]:
        """The columns that belong to no term, and so are in every model."""
        return tuple(np.flatnonzero(self.column_owners == len(self.terms)).tolist())

    def columns_held(self, members: Bools) -> Bools:
        """From the terms that models hold, (models, terms), the columns: (models, columns)."""
        common = np.ones((*np.shape(members)[:-1], 1), dtype=bool)
        held = np.concatenate([np.asarray(members, dtype=bool), common], axis=-1)
        return held[..., self.column_owners]

    def row_name(self, position: int) -> str:
        """One of the rows used, as messages name it: for a file, by its row there."""
        given = int(self.rows.used[position])
        return f"row {row_label(given if self.row_labels is None else self.row_labels[given])}"

    def term_index(self, name: str) -> int:
        """The position of a term. `b:a` is `a:b`, and spacing and case do not matter."""
        return find_product("term", name, [term.name for term in self.terms])

    def column_index(self, name: str) -> int:
        """The position of a coefficient, found as leniently as a term."""
        dropped = empty.dropped_names if (empty := self.encoder.empty_cells) else []
        index = find_product("coefficient", name, [*self.column_names, *dropped])
        if index >= len(self.column_names):
            raise ModavgError(
                f"No row informs {name!r}, as its interaction has an empty cell.",
                "Use contrast() to compare combinations that occur in the data.",
            )
        return index

    @property
    def confounded(self) -> Bools:
        """For each coefficient, whether an empty cell of an interaction leaves it unknown."""
        empty = self.encoder.empty_cells
        return empty.confounded if empty else np.zeros(len(self.column_names), dtype=bool)

    @property
    def observed(self) -> tuple[str, Floats]:
        """The name and values of the response on the scale of predictions."""
        if transform := self.response_transform:
            return transform.original, transform.inverse(self.response)
        return self.response_name, self.response

    def require_identified(self, vector: Floats, label: str) -> None:
        """Refuse coefficients whose usual meaning, as named, needs an empty cell."""
        if empty := self.encoder.empty_cells:
            row = np.zeros((1, len(empty.names)))
            row[0, empty.kept] = vector
            empty.reduce(row, lambda _: repr(label))

    def predictor(self, name: str) -> str:
        """The header of the predictor that `name` spells, apart from case and padding."""
        return find_column("predictor", str(name), list(self.predictors))

    @cached_property
    def under_interaction(self) -> tuple[bool, ...]:
        """For each column, whether its coefficient depends on centring and reference levels."""
        needed = frozenset[int]().union(*(term.needs for term in self.terms))
        return tuple(owner in needed for owner in self.column_owners.tolist())

    @cached_property
    def defaults(self) -> Mapping[str, float | str]:
        """Where a predictor sits when it is not given: at its mean or its first level.

        If that is an empty cell, the predictors of interactions sit as in the first row.
        """
        usual = {
            name: self.levels[name][0]
            if name in self.levels
            else float(self.data[name].sum()) / self.rows.n_used
            for name in self.predictors
        }
        if self.encoder.empty_cells is None or self.encoder.identified(self._point(usual))[0]:
            return usual
        crossed = [operand for block in self.encoder.blocks if block[1:] for operand, _ in block]
        names = [name for operand in crossed for name in variables(operand.expression)]
        first = {name: self.data[name][0] for name in names}
        return usual | {n: label(v) if n in self.levels else float(v) for n, v in first.items()}

    def encode(self, new_rows: object) -> tuple[Floats, Floats]:
        """The matrix and offset of new rows. A row with a missing value is NaN, in place."""
        rows = NewRows(new_rows, self.predictors)
        matrix = rows.fill(self.encoder.matrix, len(self.column_names))
        return matrix, rows.fill(self.encoder.offset)

    def settings(self, values: Mapping[str, object]) -> dict[str, object]:
        """`values` under the predictors' own names."""
        named = {self.predictor(name): value for name, value in values.items()}
        if len(named) < len(values):
            raise ModavgError("A predictor is given two values.", "Name each predictor once.")
        return named

    def encode_point(self, values: Mapping[str, object]) -> tuple[Floats, float]:
        """The matrix row and offset of one point, with the predictors left out at `defaults`."""
        scope = self._point({**self.defaults, **self.settings(values)})
        return self.encoder.matrix(scope)[0], float(self.encoder.offset(scope)[0])

    def _point(self, point: Mapping[str, object]) -> Scope:
        row: dict[str, Values] = {name: self.predictors[name].single(point[name]) for name in point}
        return Scope(1, row.__getitem__, lambda _: "the target")

    def identified(self, new_rows: object) -> Bools:
        """For each new row, whether it is complete and clear of the empty cells of interactions."""
        return np.asarray(NewRows(new_rows, self.predictors).fill(self.encoder.identified) == 1)

    def outside(self, new_rows: object) -> tuple[str, ...]:
        """A sentence for each predictor that new rows, or a point, set far outside the data."""
        table, sentences = TypedTable(new_rows), []
        given = {fold(header) for header in table.headers.names}
        for name, extent in self._ranges.items():
            variable = self.predictors[name]
            for header in [name, r_name(name)]:
                if fold(header) in given:
                    column = variable.conform(table.column(header), table.row)
                    sentences += variable.far_from(extent, column, table)
                    break
        return tuple(sentences)

    def _measured(self) -> list[str]:
        """The numeric predictors, but for those in an offset alone: a rate may be per any unit."""
        in_terms = {name for o in self.encoder.operands() for name in variables(o.expression)}
        exposures = {name for part in self.encoder.offsets for name in variables(part.expression)}
        skipped = {*self.levels, *(exposures - in_terms)}
        return [name for name in self.predictors if name not in skipped]

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {n: (float(self.data[n].min()), float(self.data[n].max())) for n in self._measured()}

    def grid(
        self, variable: str, points: int = 50, at: Mapping[str, object] | None = None
    ) -> pd.DataFrame:
        """New rows that take one predictor through its range or levels, the others held fixed.

        Rows in an empty cell of an interaction are left out.
        """
        name = self.predictor(variable)
        if not isinstance(points, int | np.integer) or not 2 <= points <= 1_000_000:
            raise ModavgError(f"points is {points!r}.", "Use a whole number from 2 to 1,000,000.")
        held = self.settings(at or {})
        self._point(held)
        rows = pd.DataFrame({**self.defaults, **held, name: self._span(name, points)})
        if self.encoder.empty_cells and (known := self.identified(rows)).any():
            return rows[known].reset_index(drop=True)
        self.encode_point(held)
        return rows

    def _span(self, name: str, points: int) -> NDArray[Any]:
        observed = self.data[name]
        if name in self.levels:
            labels = np.array(self.levels[name], dtype=object)
            return labels if self.predictors[name].spellings else np.unique(observed)
        if np.isin(observed, (0, 1)).all():
            return np.array([0.0, 1.0])
        return np.linspace(observed.min(), observed.max(), points)
