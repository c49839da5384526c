"""One row of a table of means, contrasts or slopes, as a target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from modavg.design import Design
from modavg.docstrings import documented
from modavg.errors import ModavgError, listing
from modavg.targets.batches import MeanModel, Targets
from modavg.targets.focus import Focus
from modavg.targets.grids import Columns, Grid, read_values, text
from modavg.targets.grouped import group_columns, in_each_group, in_focus, require_same_groups
from modavg.targets.marginal import Margins, measure_named
from modavg.targets.named import NamedTarget, Resolved, literal, point, without_zero_part

EMPTY_CELL = "a combination of levels that no row of the data has"


def read_at(design: Design, at: object) -> Columns:
    given = design.settings(point(at))
    return {name: read_values(design, name, values) for name, values in given.items()}


def _describe(grid: Grid, values: Columns) -> str:
    shown = (f"{n}={'/'.join(map(text, grid.shown(n, own)))}" for n, own in values.items())
    return ", ".join(shown)


@dataclass(frozen=True, kw_only=True)
class _Marginal(NamedTarget):
    at: Mapping[str, object]
    over: str
    population: bool

    def _in_focus(self, design: Design, *others: str) -> tuple[Design, Focus]:
        return in_focus(design, Focus(population=self.population), [*self.at, *others])

    def _margins(self, design: Design, focus: Focus, model: MeanModel, cells: Columns) -> Margins:
        at, columns = read_at(design, self.at), group_columns(design, focus)
        require_same_groups(cells, columns)
        group = in_each_group(design, columns, {}, at)
        if any(len(own) > 1 for own in group.values()):
            raise ModavgError(
                "A target is in one group.", f"Give one value of each of {listing(columns)} in at=."
            )
        size = max(map(len, cells.values()), default=1)
        cells = {**cells, **{name: own.repeat(size) for name, own in group.items()}}
        return Margins(Grid.of(design, cells, at, self.over), model, focus)

    def _resolved(
        self, grid: Grid, label: str, on_link: Targets, final: Targets | None, scale: str
    ) -> Resolved:
        at = read_at(grid.design, self.at)
        label = "population " * self.population + label
        label += f" at {_describe(grid, at)}" * bool(at) + ", over the rows" * grid.observed
        if (on_link if final is None else final).missing.any():
            raise ModavgError(
                f"The {label} needs {EMPTY_CELL}.", "Choose the levels to average over with at=."
            )
        left_out = {name: value for name, value in grid.held.items() if name not in at}
        return Resolved(label, on_link, final, left_out, own_scale=scale)

    def _change(self, grid: Grid, label: str, change: Targets, scale: str) -> Resolved:
        """A difference or a slope is tested on its own scale, and a ratio by its logarithm."""
        design, measure = grid.design, measure_named(scale)
        if scale == "link":
            resolved = self._resolved(grid, label, change, None, design.response_scale)
            return replace(resolved, cautions=without_zero_part(design))
        name = measure.noun if measure.link else design.response_scale
        tested = replace(change, scale=None) if measure.link else change
        resolved = self._resolved(grid, label, tested, change, name)
        return replace(resolved, working_scale=f"log {name}" if measure.link else name)

    def _call(self, function: str, *arguments: object, scale: str = "link") -> str:
        at = {n: list(v) if pd.api.types.is_list_like(v) else v for n, v in self.at.items()}  # type: ignore[call-overload]
        options = [
            ("at", at, {}),
            ("over", self.over, "grid"),
            ("scale", scale, "link"),
            ("population", self.population, False),
        ]
        given = [f"{name}={literal(value)}" for name, value, usual in options if value != usual]
        return f"modavg.{function}({', '.join([*map(literal, arguments), *given])})"


@dataclass(frozen=True)
class MeanOf(_Marginal):
    def resolve(self, design: Design, model: MeanModel) -> Resolved:
        margins = self._margins(*self._in_focus(design), model, {})
        both = margins.means("link"), margins.means("response")
        return self._resolved(margins.grid, "marginal mean", *both, design.response_scale)

    def code(self) -> str:
        return self._call("mean_of")


@dataclass(frozen=True)
class ContrastOf(_Marginal):
    level: Mapping[str, object]
    baseline: Mapping[str, object]
    scale: str

    def resolve(self, design: Design, model: MeanModel) -> Resolved:
        design, focus = self._in_focus(design, *self.level)
        one, other = read_at(design, self.level), read_at(design, self.baseline)
        single = all(len(values) == 1 for values in (*one.values(), *other.values()))
        if not one or one.keys() != other.keys() or not single:
            raise ModavgError(
                f"The level names {listing(one) or 'nothing'} and the baseline names "
                f"{listing(other) or 'nothing'}.",
                "Give both one value of each of the same predictors, and any others in at=.",
            )
        margins = self._margins(design, focus, model, {n: np.r_[one[n], other[n]] for n in one})
        grid, pair, measure = margins.grid, np.array([[0, 1]]), measure_named(self.scale)
        label = f"{measure.noun} of {_describe(grid, one)} vs {_describe(grid, other)}"
        return self._change(grid, label, margins.compared(pair, self.scale), self.scale)

    def code(self) -> str:
        return self._call("contrast_of", self.level, self.baseline, scale=self.scale)


@dataclass(frozen=True)
class SlopeOf(_Marginal):
    variable: str
    scale: str

    def resolve(self, design: Design, model: MeanModel) -> Resolved:
        design, focus = self._in_focus(design)
        margins, name = self._margins(design, focus, model, {}), design.predictor(self.variable)
        slope = margins.slopes(name, self.scale)
        return self._change(margins.grid, f"slope in {name}", slope, self.scale)

    def code(self) -> str:
        return self._call("slope_of", self.variable, scale=self.scale)


@documented
def mean_of(
    at: Mapping[str, object] | None = None, *, over: str = "grid", population: bool = False
) -> MeanOf:
    """Name one marginal mean, as `ModelSet.means` gives it.

    Parameters
    ----------
    {at}
    {over}
    {population}

    Returns
    -------
    target
        For `ModelSet.interval`, `compare`, `summary` and the coverage tools.

    Examples
    --------
    {cylinders}
    >>> round(fit.interval(ma.mean_of({"cyl": 6})).estimate, 1)
    19.4
    """
    return MeanOf(at=point(at), over=over, population=bool(population))


@documented
def contrast_of(
    level: Mapping[str, object],
    baseline: Mapping[str, object],
    *,
    at: Mapping[str, object] | None = None,
    over: str = "grid",
    scale: str = "link",
    population: bool = False,
) -> ContrastOf:
    """Name one comparison of two marginal means, as `ModelSet.contrasts` gives it.

    Parameters
    ----------
    level, baseline : dict
        Values of the same predictors.
    {at}
    {over}
    {measure}
    {population}

    Returns
    -------
    target
        For `ModelSet.interval`, `compare`, `summary` and the coverage tools.

    Examples
    --------
    {cylinders}
    >>> round(fit.interval(ma.contrast_of({"cyl": 8}, {"cyl": 4})).estimate, 1)
    -5.5
    """
    return ContrastOf(
        point(level), point(baseline), scale, at=point(at), over=over, population=bool(population)
    )


@documented
def slope_of(
    variable: str,
    *,
    at: Mapping[str, object] | None = None,
    over: str = "grid",
    scale: str = "link",
    population: bool = False,
) -> SlopeOf:
    """Name one slope, as `ModelSet.slopes` gives it.

    Parameters
    ----------
    variable : str
        A numeric predictor.
    {at}
    {over}
    scale : {"link", "response"}
        Whether it is the slope of the linear predictor or of the mean.
    {population}

    Returns
    -------
    target
        For `ModelSet.interval`, `compare`, `summary` and the coverage tools.

    Examples
    --------
    {cylinders}
    >>> round(fit.interval(ma.slope_of("wt", at={"cyl": 4})).estimate, 1)
    -4.1
    """
    return SlopeOf(variable, scale, at=point(at), over=over, population=bool(population))
