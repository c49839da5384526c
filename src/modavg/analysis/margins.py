"""The tables of a paper: marginal means, comparisons between them, and slopes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from modavg.analysis.fitted import Fitted, FittedView
from modavg.analysis.solve import COLUMNS, NOTABLY_WIDER, labels, solved
from modavg.analysis.together import together
from modavg.arrays import Floats, Ints
from modavg.docstrings import documented
from modavg.errors import ModavgError, listing
from modavg.intervals.procedure import Procedure
from modavg.targets import Focus, Targets
from modavg.targets.grids import MOST_CELLS, Columns, Grid, usual_values
from modavg.targets.grouped import group_columns, in_each_group, in_focus, require_same_groups
from modavg.targets.marginal import Margins, measure_named, plain_scale
from modavg.targets.named import point, without_zero_part
from modavg.targets.named_margins import EMPTY_CELL, read_at

Names: TypeAlias = str | Sequence[str] | None

_OURS = {*COLUMNS, "level", "baseline", "measure"}


class MarginalTables(FittedView):
    @documented
    def means(
        self,
        factors: Names = None,
        *,
        by: Names = None,
        at: Mapping[str, object] | None = None,
        over: str = "grid",
        scale: str = "response",
        group: bool | str | Sequence[str] = False,
        population: bool = False,
        part: str | None = None,
        method: str | None = None,
        level: float = 0.95,
        robust: bool = True,
    ) -> pd.DataFrame:
        """Give the marginal mean at each level of some predictors, averaged over the others.

        Parameters
        ----------
        factors : str or list of str, optional
            The predictors whose levels, or values in `at`, get a row each.
        {by}
        {at}
        {over}
        {scale}
        {each_group}
        {population}
        {part}
        {method}
        {level}
        {robust}

        Returns
        -------
        pandas.DataFrame
            A column for each of `factors` and `by`, and then ``estimate``, ``std_error``,
            ``lower`` and ``upper``.
            {margin_attrs}

        Examples
        --------
        {cylinders}
        >>> fit.means("cyl")["estimate"].round(1).tolist()
        [22.8, 19.4, 17.4]
        """
        fitted, procedure = self.fitted, self.fitted.procedure(method, level, robust=robust)
        focus = Focus(group, population, part)
        margins, names, groups = _margins(fitted, factors, by, at, over, focus)
        targets = margins.means(plain_scale(scale))
        keys = _keys(margins.grid, [*names, *groups], slice(None))
        rows = solved(fitted, procedure, targets)
        return _table(fitted, procedure, targets, margins, keys, rows, scale)

    @documented
    def contrasts(
        self,
        factors: str | Sequence[str],
        *,
        by: Names = None,
        baseline: object = None,
        simultaneous: bool = True,
        at: Mapping[str, object] | None = None,
        over: str = "grid",
        scale: str = "link",
        group: bool | str | Sequence[str] = False,
        population: bool = False,
        part: str | None = None,
        method: str | None = None,
        level: float = 0.95,
        robust: bool = True,
    ) -> pd.DataFrame:
        """Compare marginal means: every pair, or each with one baseline.

        Parameters
        ----------
        factors : str or list of str
            The predictors whose levels, or values in `at`, are compared.
        {by}
        baseline : level, or a list with one for each of `factors`, optional
            Compare the other levels with this one only.
        simultaneous : bool, default True
            Whether `level` is the chance that all the intervals of one `by` group hold at once.
        {at}
        {over}
        {measure}
        {each_group}
        {population}
        {part}
        {method}
        {level}
        {robust}

        Returns
        -------
        pandas.DataFrame
            The `by` columns, ``level`` and ``baseline``; ``estimate``, ``std_error``, ``lower``
            and ``upper`` of the level against the baseline; and the ``measure`` in words.
            {margin_attrs}
            They also name the ``adjustment`` that makes the intervals simultaneous.

        Examples
        --------
        {cylinders}
        >>> fit.contrasts("cyl", baseline=4)["estimate"].round(1).tolist()
        [-3.4, -5.5]
        """
        fitted, procedure = self.fitted, self.fitted.procedure(method, level, robust=robust)
        focus, measure = Focus(group, population, part), measure_named(scale)
        margins, names, groups = _margins(fitted, factors, by, at, over, focus)
        named = group_columns(margins.grid.design, margins.focus)
        require_same_groups(names, named)
        grid, families = margins.grid, _pairs(margins.grid, names, baseline)
        pairs = families.reshape(-1, 2)
        targets = margins.compared(pairs, scale)
        if simultaneous:
            rows, adjustment = together(
                fitted,
                procedure,
                targets,
                families,
                all_pairs=baseline is None,
                predicted=bool(named),
            )
        else:
            rows, adjustment = solved(fitted, procedure, targets), "none"
        keys = _keys(grid, groups, pairs[:, 0])
        keys["level"], keys["baseline"] = grid.labels(names)[pairs.T]
        table = _table(fitted, procedure, targets, margins, keys, rows, scale)
        name = table.attrs["scale"]
        table["measure"] = measure.noun + f" on the {name} scale" * (name != "response")
        table.attrs.update(factors=tuple(names), adjustment=adjustment, measure=measure.noun)
        return table

    @documented
    def slopes(
        self,
        variable: str,
        *,
        by: Names = None,
        at: Mapping[str, object] | None = None,
        over: str = "grid",
        scale: str = "link",
        group: bool | str | Sequence[str] = False,
        population: bool = False,
        part: str | None = None,
        method: str | None = None,
        level: float = 0.95,
        robust: bool = True,
    ) -> pd.DataFrame:
        """Give the change for each unit of a numeric predictor, averaged over the others.

        Parameters
        ----------
        variable : str
            The predictor. Name it in `by` too, for its slope at each of its values in `at`.
        {by}
        {at}
        {over}
        scale : {"link", "response"}
            Whether it is the slope of the linear predictor or of the mean.
        {each_group}
        {population}
        {part}
        {method}
        {level}
        {robust}

        Returns
        -------
        pandas.DataFrame
            The `by` columns, and then ``estimate``, ``std_error``, ``lower`` and ``upper``.
            {margin_attrs}

        Examples
        --------
        {cylinders}
        >>> fit.slopes("wt", by="cyl")["estimate"].round(1).tolist()
        [-4.1, -3.1, -2.9]
        """
        fitted, procedure = self.fitted, self.fitted.procedure(method, level, robust=robust)
        margins, _, groups = _margins(fitted, None, by, at, over, Focus(group, population, part))
        variable = margins.grid.design.predictor(variable)
        targets = margins.slopes(variable, scale)
        keys, rows = _keys(margins.grid, groups, slice(None)), solved(fitted, procedure, targets)
        table = _table(fitted, procedure, targets, margins, keys, rows, scale)
        table.attrs["variable"] = variable
        return table


def _listed(given: Any) -> list[str]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [] if given is None else list(several)


def _margins(
    fitted: Fitted, factors: Names, by: Names, at: object, over: str, focus: Focus
) -> tuple[Margins, list[str], list[str]]:
    """The table's cells, and the names of its `factors` and of the columns that it is split by.

    As in emmeans, the first factor varies fastest, and `by` slowest.
    """
    names, groups = _listed(factors), _listed(by)
    design, focus = in_focus(fitted.design, focus, [*names, *groups, *point(at)])
    names, groups = ([design.predictor(name) for name in given] for given in (names, groups))
    order = [*names, *groups][::-1]
    if len(set(order)) < len(order):
        raise ModavgError(
            f"A predictor is named twice among {listing(order[::-1])}.", "Name each once."
        )
    held, columns = read_at(design, at), group_columns(design, focus)
    values = {name: held[name] if name in held else usual_values(design, name) for name in order}
    grid = Grid.of(design, in_each_group(design, columns, values, held), held, over)
    groups += [name for name in columns if name not in order]
    return Margins(grid, fitted.engine, focus), names, groups


def _scale_name(fitted: Fitted, margins: Margins, targets: Targets, scale: str) -> str:
    if scale == "link":
        return margins.own_link or fitted.on_scale(targets, None, scale)[1]
    return fitted.design.response_scale


def _pairs(grid: Grid, names: list[str], baseline: object) -> Ints:
    """By group and comparison, the cells of the level and of the baseline."""
    count = int(np.prod([len(np.unique(grid.cells[name])) for name in names]))
    if count < 2:
        raise ModavgError(
            f"There is just one value of {listing(names) or 'nothing'}, and so no pair to compare.",
            'Name a factor, or give a number several values, as in at={"x": [1, 2]}.',
        )
    if (total := len(grid) * (count - 1) // (2 if baseline is None else count)) > MOST_CELLS:
        raise ModavgError(
            f"{total:,} comparisons are past the limit of {MOST_CELLS:,}.",
            "Compare with one baseline, or choose fewer levels with at=.",
        )
    if baseline is None:
        pairs = np.transpose(np.triu_indices(count, 1)[::-1])
    else:
        base = _baseline(grid, names, baseline)
        pairs = np.c_[np.delete(np.arange(count), base), np.full(count - 1, base)]
    return np.asarray(np.arange(0, len(grid), count)[:, None, None] + pairs)


def _baseline(grid: Grid, names: list[str], baseline: Any) -> int:
    if not isinstance(baseline, Mapping):
        values = list(baseline) if pd.api.types.is_list_like(baseline) else [baseline]
        baseline = dict(zip(names, values, strict=True)) if len(values) == len(names) else {}
    wanted: Columns = read_at(grid.design, baseline)
    if wanted.keys() == set(names) and all(len(own) == 1 for own in wanted.values()):
        found = np.all([grid.cells[name] == wanted[name] for name in names], axis=0)
        if found.any():
            return int(found.argmax())
    raise ModavgError(
        f"The baseline is not one of {listing(dict.fromkeys(grid.labels(names)))}.",
        f"Give one value for each of {listing(names)}, among those that are compared.",
    )


def _keys(grid: Grid, names: list[str], cells: Ints | slice) -> dict[str, Any]:
    """A predictor with the name of one of our columns gets an underscore."""
    return {name + "_" * (name in _OURS): grid.labels([name])[cells] for name in names}


def _extrapolations(grid: Grid) -> list[str]:
    design, sentences = grid.design, list[str]()
    for name, values in {**grid.averaged, **grid.cells}.items():
        if name not in design.levels:
            low, high = design.data[name].min(), design.data[name].max()
            ends = sorted(end for end in {values.min(), values.max()} if not low <= end <= high)
            sentences += [each for end in ends for each in design.outside({name: [end]})]
    return sentences


def _table(
    fitted: Fitted,
    procedure: Procedure,
    targets: Targets,
    margins: Margins,
    keys: dict[str, Any],
    rows: Floats,
    scale: str,
) -> pd.DataFrame:
    table = pd.DataFrame({**keys, **dict(zip(COLUMNS, rows.T[:-1], strict=True))})
    grid, cautions = margins.grid, _extrapolations(margins.grid)
    if scale == "link" and margins.focus.part is None:
        cautions += without_zero_part(grid.design)
    if gaps := int(np.isnan(rows[:, 0]).sum()):
        cautions.append(
            f"{gaps} of {len(rows)} rows have no estimate: each needs {EMPTY_CELL}. "
            "Split the table with by=, or choose the levels to average over with at=."
        )
    table.attrs.update(
        labels(fitted, procedure, targets, cautions),
        scale=_scale_name(fitted, margins, targets, scale),
        over="observed" if grid.observed else "grid",
        averaged_over=grid.averaged_over,
        at=grid.held,
        group=tuple(group_columns(grid.design, margins.focus)),
        population=bool(margins.focus.population),
        widened=tuple(np.flatnonzero(rows[:, -1] > NOTABLY_WIDER).tolist()),
    )
    return table
