"""Reference grids: the cells that a table has rows for, and the rows that each averages over.

A column of the design depends only on its own term's predictors. So its mean over a balanced grid
is its mean over that term's own small grid, and the work grows with the terms, not as the product
of all the factors' levels.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from math import prod
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modavg.arrays import Bools, Floats, Ints
from modavg.design import Design, RandomTerm
from modavg.design.columns import Labels, label
from modavg.design.expressions import variables
from modavg.design.factors import match_levels
from modavg.errors import ModavgError, listing, unknown
from modavg.targets.nesting import Nest, find_nests

Columns: TypeAlias = Mapping[str, NDArray[Any]]  # a factor's are positions among its levels
Dependence: TypeAlias = dict[frozenset[str], list[int]]

MOST_CELLS = 10**5
_MOST_GRID_ROWS = 2**21
_NUMBERS_AT_A_TIME = 2**22
_STEP = 2.0**-17  # of a central difference, whose two errors are then about 1e-10


def read_values(design: Design, name: str, given: object) -> NDArray[Any]:
    """One value of a predictor or several, as a grid holds them."""
    many: Any = given if pd.api.types.is_list_like(given) else [given]
    values = [design.predictors[name].single(value) for value in many]
    if not values:
        raise ModavgError(f"{name!r} is given no values.", "Give at least one, or leave it out.")
    if name not in design.levels:
        return pd.unique(np.concatenate(values))  # type: ignore[arg-type]
    return pd.unique(_positions(design, name, many))


def observed_values(design: Design, name: str) -> NDArray[Any]:
    """A predictor's values in the rows fitted, as a grid holds them."""
    if name not in design.levels:
        return design.data[name]
    codes, found = pd.factorize(design.data[name])
    return _positions(design, name, found)[codes]


def _positions(design: Design, name: str, values: Iterable[object]) -> Ints:
    labels = tuple(map(label, values))
    return match_levels(Labels(np.arange(len(labels)), labels), design.levels[name], name).codes


def usual_values(design: Design, name: str) -> NDArray[Any]:
    """As in emmeans: a factor's levels, both values of a number that has two, or else its mean."""
    if name in design.levels:
        return np.arange(len(design.levels[name]))
    observed = design.data[name]
    low, high = observed.min(), observed.max()
    if low < high and ((observed == low) | (observed == high)).all():
        return np.array([low, high], dtype=float)
    return np.array([observed.mean()])


def crossed(values: Columns, most: int = _MOST_GRID_ROWS) -> Columns:
    """Every combination. The last predictor varies fastest."""
    if (count := prod(map(len, values.values()))) > most:
        raise ModavgError(
            f"{listing(values)} have {count:,} combinations, past the limit of {most:,}.",
            "Name fewer predictors, or fix some of them with at=.",
        )
    mesh = np.meshgrid(*values.values(), indexing="ij")
    return {name: axis.ravel() for name, axis in zip(values, mesh, strict=True)}


def _length(columns: Columns) -> int:
    return max(map(len, columns.values()), default=1)


def _dependence(design: Design) -> Dependence:
    """The columns that depend on each set of predictors. The offset is the one past the last."""
    found: Dependence = {}
    for term in design.terms:
        found.setdefault(term.variables, []).extend(term.columns)
    for column in design.common_columns:
        varies = np.ptp(design.matrix[:, column]) > 0
        found.setdefault(frozenset(design.predictors if varies else ()), []).append(column)
    exposures = set(design.predictors).difference(*(term.variables for term in design.terms))
    exposures.update(*(variables(part.expression) for part in design.encoder.offsets))
    found.setdefault(frozenset(exposures), []).append(len(design.column_names))
    return found


def _nests(design: Design) -> dict[str, Nest]:
    if design.encoder.empty_cells is None:
        return {}
    crossing = {name for term in design.terms if len(term.variables) > 1 for name in term.variables}
    factors = [name for name in design.levels if name in crossing]
    return find_nests({name: observed_values(design, name) for name in factors})


def _turns(name: str, nest: Nest) -> Ints:
    if nest.turns > _MOST_GRID_ROWS:
        raise ModavgError(
            f"The levels of {nest.outer!r} hold too many different numbers of levels of {name!r}.",
            f"Name {name!r} too, or make it a random effect.",
        )
    return np.arange(nest.turns)


class Piece(NamedTuple):
    """Rows of the background, and the columns of the design that are averaged over them."""

    rows: slice
    columns: list[int]


@dataclass(frozen=True, eq=False)
class Grid:
    """Each cell's own values, joined in turn to every row of the background."""

    design: Design
    cells: Columns
    background: Columns
    shares: Floats  # by background row; they sum to 1 in each piece
    pieces: tuple[Piece, ...]
    averaged: Columns  # the values of the predictors that the background crosses or fixes
    observed: bool
    nests: Mapping[str, Nest] = field(default_factory=dict)  # these factors' values are turns
    moved: str | None = None  # the predictor of a slope
    direction: int = 0  # in which it is moved by a step

    @classmethod
    def of(cls, design: Design, cells: Columns, at: Columns, over: str) -> Self:
        if over not in ("grid", "observed"):
            raise unknown("choice of over called", over, ["grid", "observed"])
        if not len(design.matrix):
            raise ModavgError(
                "These fits came without their rows, so they have no marginal means or slopes.",
                "Fit the models from a formula and data, or name coefficients with linear.",
            )
        cells, at, nests = dict(cells), {n: at[n] for n in at if n not in cells}, _nests(design)
        for name, nest in nests.items():  # a level brings the one that it lies in
            if name in cells and nest.outer not in {*cells, *at}:
                cells[nest.outer] = nest.owners[cells[name]]
            elif len(at.get(name, ())) == 1 and nest.outer not in {*cells, *at}:
                at[nest.outer] = nest.owners[at[name]]
        if over == "observed":
            return cls._of_rows(design, cells, at)
        free = [name for name in design.predictors if name not in {*cells, *at}]
        nests = {name: nests[name] for name in free if name in nests}
        usual = {n: _turns(n, nests[n]) if n in nests else usual_values(design, n) for n in free}
        return replace(cls._balanced(design, cells, at | usual, _dependence(design)), nests=nests)

    @classmethod
    def _balanced(
        cls, design: Design, cells: Columns, values: Columns, dependence: Dependence
    ) -> Self:
        varying = [name for name in values if len(values[name]) > 1]
        groups: dict[tuple[str, ...], list[int]] = {}
        for names, columns in dependence.items():
            groups.setdefault(tuple(n for n in varying if n in names), []).extend(columns)
        first = {name: own[:1] for name, own in values.items()}
        grids = [crossed({n: values[n] for n in names}) for names in groups]
        sizes = np.array(list(map(_length, grids)))
        background = {
            name: np.concatenate([np.resize(g.get(name, first[name]), _length(g)) for g in grids])
            for name in values
        }
        spans = zip(sizes.cumsum().tolist(), sizes.tolist(), groups.values(), strict=True)
        pieces = tuple(Piece(slice(end - size, end), columns) for end, size, columns in spans)
        return cls(design, cells, background, np.repeat(1 / sizes, sizes), pieces, values, False)

    @classmethod
    def _of_rows(cls, design: Design, cells: Columns, at: Columns) -> Self:
        n, held = design.rows.n_used, crossed(at, MOST_CELLS)
        copies = _length(held)
        background = {name: np.repeat(values, n) for name, values in held.items()}
        for name in design.predictors.keys() - cells.keys() - at.keys():
            background[name] = np.tile(observed_values(design, name), copies)
        counts = [own for own in (design.weights, design.trials) if own is not None]
        shares = np.tile(np.prod([np.ones(n), *counts], axis=0), copies)
        piece = Piece(slice(None), list(range(len(design.column_names) + 1)))
        return cls(design, cells, background, shares / shares.sum(), (piece,), at, True)

    def __len__(self) -> int:
        return _length(self.cells)

    def only_varying(self, names: Iterable[str]) -> Self:
        """With the predictors fixed that cancel from any change in the linear predictor as these
        change. That change may then be known, though an empty cell hides the means themselves."""
        design, changed = self.design, set(names)
        if self.observed or design.encoder.empty_cells is None:
            return self
        dependence = _dependence(design)
        linked = changed.union(*(group for group in dependence if group & changed))
        values = {
            name: own if name in linked else read_values(design, name, design.defaults[name])
            for name, own in self.averaged.items()
        }
        narrow = self._balanced(design, self.cells, values, dependence)
        return replace(narrow, averaged=self.averaged, nests=self.nests)

    def _values(self, name: str, cells: Ints) -> NDArray[Any]:
        """By cell and background row."""
        own = self.cells[name][cells, None] if name in self.cells else self.background[name]
        if nest := self.nests.get(name):
            return nest.level(self._values(nest.outer, cells), own)
        return np.broadcast_to(own, (len(cells), len(self.shares)))

    def steps(self, cells: Ints) -> Floats:
        """By cell and row, how far `moved` moves: a power of 2, so that sums with it are exact."""
        assert self.moved is not None
        observed, values = self.design.data[self.moved], self._values(self.moved, cells)
        unit = np.full(values.shape, observed.std() or 1.0)
        if observed.min() >= 0:  # as under a logarithm
            unit = np.where(values > 0, np.minimum(unit, values), unit)
        if not self.observed:
            unit[:] = unit.min(axis=1, keepdims=True)
        return np.asarray(_STEP * np.exp2(np.floor(np.log2(unit))))

    def table(self, cells: Ints) -> pd.DataFrame:
        """These cells' rows, as raw values."""
        columns: dict[str, Any] = {}
        for name in self.design.predictors:
            values = self._values(name, cells)
            if name == self.moved:
                values = values + self.direction * self.steps(cells)
            columns[name] = values.ravel()
            if levels := self.design.levels.get(name):
                columns[name] = pd.Categorical.from_codes(values.ravel(), pd.Index(levels))
        return pd.DataFrame(columns, index=pd.RangeIndex(len(cells) * len(self.shares)))

    def cell_table(self) -> pd.DataFrame:
        """A row for each cell, with its own values alone."""
        return pd.DataFrame({name: self.shown(name, own) for name, own in self.cells.items()})

    def _batches(self, cells: Ints) -> Iterator[Ints]:
        step = max(_NUMBERS_AT_A_TIME // (len(self.shares) * len(self.design.column_names)), 1)
        return (cells[first : first + step] for first in range(0, len(cells), step))

    @cached_property
    def identified(self) -> Bools:
        """The cells whose rows all stay clear of the empty cells of interactions."""
        if self.design.encoder.empty_cells is None:
            return np.ones(len(self), dtype=bool)
        batches = self._batches(np.arange(len(self)))
        rows = np.concatenate([self.design.identified(self.table(some)) for some in batches])
        return np.asarray(rows.reshape(len(self), -1).all(axis=1))

    def mean_rows(self, *, per_step: bool = False) -> tuple[Floats, Floats]:
        """Each cell's mean row of the design and mean offset; NaN where it is not identified.

        With `per_step`, each row is first divided by the width of its central difference.
        """
        known = np.flatnonzero(self.identified)
        means = np.full((len(self), len(self.design.column_names) + 1), np.nan)
        if not per_step and len(known) > 2 and (own := self._columns_apart()) is not None:
            # The cells' own columns need one row, and the others are the same in every cell.
            first = {name: values[:1] for name, values in self.background.items()}
            means[known] = self._means(known[:1], False)
            one_row = replace(self, background=first, shares=np.ones(1))
            means[known[:, None], own] = one_row._means(known, False)[:, own]
        else:
            means[known] = self._means(known, per_step)
        return means[:, :-1], means[:, -1]

    def _columns_apart(self) -> list[int] | None:
        """The columns that differ between cells, if the observed rows play no part in them."""
        own = {n: c for n, c in _dependence(self.design).items() if not n.isdisjoint(self.cells)}
        apart = self.observed and all(self.cells.keys() >= names for names in own)
        return list(chain(*own.values())) if apart else None

    def _means(self, cells: Ints, per_step: bool) -> Floats:
        means = np.empty((len(self), len(self.design.column_names) + 1))
        for some in self._batches(cells):
            matrix, offset = self.design.encode(self.table(some))
            columns = [each.reshape(len(some), -1) for each in (*matrix.T, offset)]
            shares = self.shares / (2 * self.steps(some) if per_step else np.ones((1, 1)))
            for rows, own in self.pieces:
                for j in own:
                    means[some, j] = (columns[j][:, rows] * shares[:, rows]).sum(axis=1)
        return means[cells]

    def mean_random_rows(self, term: RandomTerm) -> Floats:
        """Each cell's mean row of a random term, over a balanced grid."""
        outer = {nest.outer for name, nest in self.nests.items() if name in term.slopes}
        dependence: Dependence = {frozenset({*term.slopes, *outer}): []}
        own = self._balanced(self.design, self.cells, self.averaged, dependence)
        own = replace(own, nests=self.nests, moved=self.moved, direction=self.direction)
        rows = term.encode(own.table(np.arange(len(self))))
        return np.asarray(rows.reshape(len(self), -1, len(term.names)).mean(axis=1))

    def shown(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """A predictor's values as a reader knows them."""
        if levels := self.design.levels.get(name):
            return np.asarray(np.array(levels, dtype=object)[values])
        if self.design.predictors[name].is_date:
            return np.asarray(pd.to_datetime(values, unit="D").round("s"), dtype="datetime64[s]")
        if self.design.predictors[name].is_boolean and np.isin(values, (0, 1)).all():
            return values.astype(bool)
        whole = (values == values.round()).all() and np.abs(values).max() < 2**53
        return values.astype(np.int64) if whole else values

    def labels(self, names: Sequence[str]) -> NDArray[Any]:
        """For each cell, its values of these predictors as one label."""
        if len(names) == 1:
            return self.shown(names[0], self.cells[names[0]])
        each = (map(text, self.shown(name, self.cells[name])) for name in names)
        return np.array([", ".join(row) for row in zip(*each, strict=True)], dtype=object)

    @property
    def held(self) -> dict[str, object]:
        """The predictors that sit at one value."""
        fixed = {name: own for name, own in self.averaged.items() if len(own) == 1}
        return {name: self.shown(name, own).tolist()[0] for name, own in fixed.items()}

    @property
    def averaged_over(self) -> tuple[str, ...]:
        held = self.held
        return tuple(n for n in self.design.predictors if n in self.background and n not in held)


def text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
