"""Plots of the tables of means, contrasts and slopes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from modavg.analysis import Analysis
from modavg.analysis.margins import Names
from modavg.docstrings import documented
from modavg.errors import ModavgError
from modavg.report import margin_sections, phrases
from modavg.report.estimates import MarginalEstimates
from modavg.report.plots import canvas, groups
from modavg.report.plots.style import new_axes
from modavg.report.requests import TableRequest, contrasts_table, means_table, slopes_table
from modavg.report.setting import setting_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _estimates(
    fit: Analysis, request: TableRequest, method: str | None, level: float, robust: bool
) -> MarginalEstimates:
    found = MarginalEstimates.of(fit, request, fit.fitted.procedure(method, level, robust=robust))
    if len(found.table) > canvas.MOST_ROWS:
        raise ModavgError(
            f"The table has {len(found.table):,} rows, and a plot has room for {canvas.MOST_ROWS}.",
            "Choose some levels with at=, or compare with one baseline.",
        )
    return found


def response_label(fit: Analysis, means: MarginalEstimates) -> str:
    """With the exposure, without which a count's axis cannot be read."""
    words = margin_sections.quantity(setting_of(fit), means).removeprefix("mean of ")
    in_terms = frozenset[str]().union(*(term.variables for term in fit.design.terms))
    exposure = {name: own for name, own in means.table.attrs["at"].items() if name not in in_terms}
    words += f" at {phrases.values(exposure)}" * bool(exposure)
    return canvas.lines(canvas.shortened(words, 80), width=40)


@documented
def means(
    fit: Analysis,
    factors: str | Sequence[str],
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
    ax: Axes | None = None,
) -> Axes:
    """Draw the table of `ModelSet.means`, with the groups of `by` side by side.

    Parameters
    ----------
    {fit}
    factors : str or list of str
        The predictors on the horizontal axis.
    by, at, over, scale, group, population, part, method, level, robust : optional
        As in `ModelSet.means`.
    {ax}

    Examples
    --------
    {cylinders}
    >>> [tick.get_text() for tick in ma.plots.means(fit, "cyl").get_xticklabels()]
    ['4', '6', '8']
    """
    request = means_table(
        factors, by=by, at=at, over=over, scale=scale, group=group, population=population, part=part
    )
    found = _estimates(fit, request, method, level, robust)
    groups.require_few(len(groups.coded(found.keys[1])[1]))
    return _titled(draw_means(new_axes(ax), found, response_label(fit, found)), found)


@documented
def contrasts(
    fit: Analysis,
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
    ax: Axes | None = None,
) -> Axes:
    """Draw the table of `ModelSet.contrasts`, with ratios on a logarithmic axis.

    Parameters
    ----------
    {fit}
    factors : str or list of str
        The predictors whose levels are compared.
    by, baseline, simultaneous, at, over, scale, group, population, part : optional
        As in `ModelSet.contrasts`.
    method, level, robust : optional
        As in `ModelSet.contrasts`.
    {ax}

    Examples
    --------
    {cylinders}
    >>> [row.get_text() for row in ma.plots.contrasts(fit, "cyl", baseline=4).get_yticklabels()]
    ['6 − 4', '8 − 4']
    """
    request = contrasts_table(
        factors,
        by=by,
        baseline=baseline,
        simultaneous=simultaneous,
        at=at,
        over=over,
        scale=scale,
        group=group,
        population=population,
        part=part,
    )
    return _effects(fit, _estimates(fit, request, method, level, robust), ax)


@documented
def slopes(
    fit: Analysis,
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
    ax: Axes | None = None,
) -> Axes:
    """Draw the table of `ModelSet.slopes`.

    Parameters
    ----------
    {fit}
    variable : str
        A numeric predictor.
    by, at, over, scale, group, population, part, method, level, robust : optional
        As in `ModelSet.slopes`.
    {ax}

    Examples
    --------
    {cylinders}
    >>> [row.get_text() for row in ma.plots.slopes(fit, "wt", by="cyl").get_yticklabels()]
    ['4', '6', '8']
    """
    request = slopes_table(
        variable,
        by=by,
        at=at,
        over=over,
        scale=scale,
        group=group,
        population=population,
        part=part,
    )
    return _effects(fit, _estimates(fit, request, method, level, robust), ax)


def _effects(fit: Analysis, found: MarginalEstimates, ax: Axes | None) -> Axes:
    what = margin_sections.quantity(setting_of(fit), found)
    return _titled(draw_effects(canvas.axes_for(ax, len(found.table)), found, what), found)


def _titled(ax: Axes, found: MarginalEstimates) -> Axes:
    canvas.title(ax, margin_sections.interval_line(found), size="small", width=60)
    return ax


def draw_means(ax: Axes, found: MarginalEstimates, what: str) -> Axes:
    table, (levels, by) = found.table, found.keys
    is_squeezed = canvas.is_squeezed(table)
    ax.set_yscale("log" if is_squeezed else "linear")
    groups.draw_levels(ax, table, list(levels.columns), list(by.columns))
    if is_squeezed:
        canvas.ratio_axis(ax, upright=True)
    ax.set(xlabel=canvas.label(phrases.some(found.subjects, 4), 60), ylabel=what)
    if found.groups:
        canvas.legend_of_groups(ax, found.groups, groups.coded(by)[1])
    return ax


def draw_effects(ax: Axes, found: MarginalEstimates, what: str) -> Axes:
    table, (pairs, by) = found.table, found.keys
    ax.set_xscale("log" if found.null else "linear")
    canvas.forest(ax, table, found.null or 0)
    sign = " / " if found.null else " − "
    compared = map(sign.join, zip(*(groups.labels(pairs[[c]]) for c in pairs), strict=True))
    parts = [own for own in (groups.labels(by), list(compared)) if any(own)]
    names = [": ".join(row) for row in zip(*parts, strict=True)] or found.subjects
    canvas.name_rows(ax, names)
    edges = np.flatnonzero(np.diff(groups.coded(by)[0]))
    for edge in edges if len(edges) < len(table) - 1 else ():
        ax.axhline(edge + 0.5, color="0.85", linewidth=0.6)
    ax.set_xlabel(canvas.lines(canvas.shortened(what, 140), width=60))
    heads = filter(
        None, [", ".join(found.groups), ", ".join(found.subjects) * bool(pairs.shape[1])]
    )
    ax.set_ylabel(canvas.label(": ".join(heads), 24))
    if found.null:
        canvas.ratio_axis(ax)
    else:
        canvas.few_ticks(ax)
    return ax
