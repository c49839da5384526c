"""The averaged mean along one predictor, for each group, over the data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modavg.analysis import Analysis
from modavg.analysis.margins import Names
from modavg.arrays import Floats
from modavg.design import Design
from modavg.docstrings import documented
from modavg.errors import unknown
from modavg.intervals.procedure import Procedure
from modavg.report import margin_sections, phrases
from modavg.report.estimates import MarginalEstimates
from modavg.report.leading import spread_values
from modavg.report.plots import adjusted, canvas, groups
from modavg.report.plots.margins import response_label
from modavg.report.plots.style import GREY, line_style, new_axes
from modavg.report.requests import means_table, predictors, with_groups
from modavg.targets.grids import usual_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEVELS = 30


@dataclass(frozen=True)
class PlottedMeans:
    means: MarginalEstimates
    points: adjusted.Points | None
    stepped: bool  # whether the predictor has levels, and no values between them
    skewed: bool  # whether it needs a log axis
    x_label: str
    y_label: str

    @classmethod
    def of(
        cls,
        fit: Analysis,
        procedure: Procedure,
        variable: str,
        options: Mapping[str, Any],
        *,
        count: int = 40,
        data: str = "partial",
    ) -> PlottedMeans:
        """`options` are those of `means_table`."""
        name, by = fit.design.predictor(variable), predictors(fit.design, options.get("by"))
        design = with_groups(fit.design, [*by, *(options.get("at") or {})])
        at = _places(design, name, by, options.get("at") or {}, count)
        means = MarginalEstimates.of(fit, means_table(name, **{**options, "at": at}), procedure)
        groups.require_few(len(groups.coded(means.keys[1])[1]))
        seen = data != "none" and options.get("part") in (None, "mean")
        found = adjusted.points(fit, name, by, at, partial=data == "partial") if seen else None
        n_levels = len(design.levels.get(name, ()))
        some = f" (first {_MOST_LEVELS} of {n_levels} levels)" * (n_levels > _MOST_LEVELS)
        stepped = bool(n_levels) or len(usual_values(design, name)) == 2
        labels = canvas.label(name, 40) + some, response_label(fit, means)
        return cls(means, found, stepped, not stepped and _is_skewed(design, name), *labels)


def _is_skewed(design: Design, name: str) -> bool:
    return not design.predictors[name].is_date and canvas.is_skewed(design.data[name])


def _places(
    design: Design, name: str, by: list[str], at: Mapping[str, object], count: int
) -> dict[str, object]:
    """A mean over levels needs every cell, so with empty cells the others are held at one."""
    given = design.settings(at)
    usual = {} if design.encoder.empty_cells is None else design.defaults
    held: dict[str, object] = {other: value for other, value in usual.items() if other not in by}
    for other in by:
        if other not in design.levels and len(usual_values(design, other)) == 1:
            held[other] = spread_values(design, other)
    if name in design.levels:
        return held | given | {name: list(design.levels[name][:_MOST_LEVELS])}
    span = design.grid(name, count)[name].tolist()
    if _is_skewed(design, name):
        span = np.geomspace(span[0], span[-1], len(span)).tolist()
    two = usual_values(design, name)
    return held | given | {name: two.tolist() if len(two) == 2 else span}


@documented
def prediction(
    fit: Analysis,
    variable: str,
    *,
    by: Names = None,
    at: Mapping[str, object] | None = None,
    data: str = "partial",
    population: bool = False,
    part: str | None = None,
    method: str | None = None,
    level: float = 0.95,
    robust: bool = True,
    points: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Draw the marginal mean along one predictor, with pointwise intervals, over the data.

    Parameters
    ----------
    {fit}
    variable : str
        The predictor on the horizontal axis.
    by : str or list of str, optional
        A curve for each of their levels, over that level's range of `variable`. A number gets
        its 10th, 50th and 90th percentiles, unless `at` has others. A grouping factor of a mixed
        model gets each group's own curve.
    at : dict, optional
        Values of the other predictors. By default, as in `ModelSet.means`, factors are averaged
        over and numbers sit at their mean.
    data : {"partial", "raw", "none"}
        Partial residuals are the data moved to where the other predictors sit. A response of 0
        or 1 is only jittered, away from the curves.
    {population}
    {part}
    {method}
    {level}
    {robust}
    points : int, default 40
        How many values of `variable` to work out.
    {ax}

    Examples
    --------
    {cars}
    >>> ma.plots.prediction(fit, "wt", by="hp").get_legend().get_title().get_text()
    'hp'
    """
    if data not in ("partial", "raw", "none"):
        raise unknown("choice of data called", data, ["partial", "raw", "none"])
    procedure = fit.fitted.procedure(method, level, robust=robust)
    options = {"by": by, "at": at, "population": population, "part": part}
    curves = PlottedMeans.of(fit, procedure, variable, options, count=points, data=data)
    return draw_curves(new_axes(ax), curves)


def draw_curves(ax: Axes, curves: PlottedMeans, *, titled: bool = True) -> Axes:
    means, points = curves.means, curves.points
    (x, by), table = means.keys, means.table
    group, names = groups.coded(by)
    seen: list[tuple[Any, Any]] = [(None, None)] * len(names)
    if points is not None:
        own = np.array(groups.labels(points.keys[means.groups]))
        values = points.keys[means.subjects[0]].to_numpy()
        seen = [(values[own == name], points.y[own == name]) for name in names]
    if curves.stepped:
        groups.draw_levels(ax, table, list(x.columns), list(by.columns))
    bands = []
    for i, (name, (at, y)) in enumerate(zip(names, seen, strict=True)):
        style = groups.mark(i) if means.groups else {"marker": "o", "color": GREY}
        if not curves.stepped:
            ends = at if means.groups and at is not None and len(np.unique(at)) > 1 else None
            along = x[group == i].iloc[:, 0].to_numpy()
            bands.append(_curve(ax, along, table[group == i], ends, i, name))
        elif at is not None:
            shift, width = groups.places(i, len(names))
            own_levels = pd.Index(groups.labels(pd.DataFrame(at)))
            ticks = pd.Index(groups.coded(x)[1]).get_indexer(own_levels)
            jitter = np.random.default_rng(i).uniform(-0.45 * width, -0.12 * width, len(at))
            at = np.where(ticks < 0, np.nan, ticks + shift + jitter)
        if points is not None:
            groups.scatter(ax, at, y, label=f"_{points.words}", **style)
    if points and points.curved and np.nanmin(points.y) >= 0:
        canvas.unsqueeze(ax, points.y, table)
    if bands:
        canvas.bands(ax, bands)
    if x.dtypes.iloc[0].kind == "M" and not curves.stepped:
        _date_ticks(ax)
    if curves.skewed:
        canvas.ratio_axis(ax)
    ax.set(xlabel=curves.x_label, ylabel=curves.y_label)
    if titled:
        first, *rest = caption(curves)
        canvas.title(ax, first, "".join(rest), size="small", width=76)
    if means.groups:
        _legend(ax, curves, names)
    return ax


def caption(curves: PlottedMeans) -> list[str]:
    where = margin_sections.background(curves.means).removeprefix(", ")
    held = canvas.shortened(f"{phrases.capital(where)}. ", 160) * bool(where)
    points = f"Points are {curves.points.words}." if curves.points else ""
    return [f"Pointwise {phrases.intervals(curves.means.estimates)}.", held, points]


def _curve(
    ax: Axes, x: Any, table: pd.DataFrame, seen: Any, i: int, name: str
) -> tuple[Any, Floats, str]:
    """Draw the line, and give its band. With `seen`, only over the range of those values."""
    columns = table[["estimate", "lower", "upper"]].to_numpy().T
    if seen is not None:
        low, high = seen.min(), seen.max()
        within = np.concatenate([[low], x[(x > low) & (x < high)], [high]]).astype(x.dtype)
        columns = np.array([np.interp(within.astype(float), x.astype(float), y) for y in columns])
        x = within
    style = line_style(i)
    ax.plot(x, columns[0], label=canvas.entry(name or "averaged mean"), **style)
    return x, columns[1:], style["color"]


def _legend(ax: Axes, curves: PlottedMeans, names: list[str]) -> None:
    from matplotlib.lines import Line2D

    handles = None
    if not curves.stepped:
        marks = [groups.mark(i) if curves.points else {} for i in range(len(names))]
        handles = [
            Line2D([], [], label=canvas.entry(name), fillstyle="none", **line_style(i) | marks[i])
            for i, name in enumerate(names)
        ]
    canvas.legend_of_groups(ax, curves.means.groups, names, handles)


def _date_ticks(ax: Axes) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
