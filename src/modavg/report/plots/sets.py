"""Plots of the whole set: which terms the best models hold, and the coefficients."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from modavg.analysis import Analysis
from modavg.arrays import Bools, Floats
from modavg.design import Design
from modavg.docstrings import documented
from modavg.report import numerals, phrases
from modavg.report.estimates import Estimates, coefficients_of
from modavg.report.plots import canvas
from modavg.report.sections import leading

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TERMS = 30


@documented
def models(fit: Analysis, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the terms of the best models. A model's column is as wide as its weight.

    Parameters
    ----------
    {fit}
    top : int, default 20
        How many models to show.
    {ax}

    Examples
    --------
    {cars}
    >>> ma.plots.models(fit).get_xlabel()
    'cumulative weight'
    """
    canvas.check_top(top)
    table, terms = fit.models(top), fit.terms()
    return draw_models(canvas.axes_for(ax, min(len(terms), MOST_TERMS)), table, terms)


def draw_models(ax: Axes, table: pd.DataFrame, terms: pd.DataFrame) -> Axes:
    shown = terms.sort_values("weight", ascending=False, kind="stable")[:MOST_TERMS]
    widths = table["weight"].to_numpy()
    edges = np.r_[0, widths.cumsum()]
    held = np.array([[name in each for each in table["terms"]] for name in shown.index], dtype=bool)
    row, model = np.nonzero(held.reshape(len(shown), len(table)))
    ax.barh(row, widths[model], 0.8, edges[model], color=canvas.BLUE, edgecolor="white", lw=0.6)
    ax.set_xlim(0, edges[-1])
    sums = [
        f"{weight:.2f} ({noise:.2f})" for weight, noise in shown[["weight", "noise"]].to_numpy()
    ]
    names = list(shown.index) or ["(no terms)"]
    canvas.name_rows(ax, names, notes=sums, heading="sum of weights (noise)")
    ax.set_xlabel("cumulative weight")
    canvas.few_ticks(ax)
    some = f" ({len(shown)} of {len(terms)} terms)" * (len(shown) < len(terms))
    canvas.title(ax, f"Terms of the best {numerals.count(len(table), 'model')}{some}", width=36)
    return ax


@documented
def coefficients(
    fit: Analysis,
    *,
    method: str | None = None,
    level: float = 0.95,
    average: str = "full",
    robust: bool = True,
    standardise: bool = True,
    top: int = MOST_TERMS,
    ax: Axes | None = None,
) -> Axes:
    """Draw the averaged coefficients of the weightiest terms, without intercepts.

    Parameters
    ----------
    {fit}
    {method}
    {level}
    {average}
    {robust}
    standardise : bool, default True
        Give each per standard deviation of its column, so that they share a unit. Columns of 0
        and 1, such as a factor's, are left as they are.
    top : int, default 30
        How many coefficients to show.
    {ax}

    Examples
    --------
    {cars}
    >>> ma.plots.coefficients(fit).get_yticklabels()[0].get_text()
    'wt'
    """
    canvas.check_top(top)
    found = coefficients_of(fit, fit.fitted.procedure(method, level, average, robust))
    rows = coefficient_rows(found, fit.terms(), top)
    units = spreads(fit.design, rows) if standardise else None
    return draw_coefficients(canvas.axes_for(ax, len(rows)), found, rows, units)


def _effects(table: pd.DataFrame) -> Bools:
    return ~np.asarray(table["term"].isna() & table.index.str.fullmatch(r"(\w+:)?Intercept"))


def coefficient_rows(found: Estimates, terms: pd.DataFrame, top: int) -> list[int]:
    """Without the intercept of any part, unless there is nothing else."""
    effects = _effects(found.table)
    rows = np.flatnonzero(effects | ~effects.any())
    return [int(rows[i]) for i in leading(found.table.iloc[rows], terms["weight"], top)]


def spreads(design: Design, columns: list[int]) -> Floats | None:
    """None where they would change nothing, or the fits came without their rows."""

    def spread(column: Floats) -> float:
        return 1.0 if ((column == 0) | (column == 1)).all() else float(column.std(ddof=1))

    found = np.array([spread(design.matrix[:, j]) for j in columns])
    return None if (found == 1).all() else found


def draw_coefficients(ax: Axes, found: Estimates, rows: list[int], units: Floats | None) -> Axes:
    table, promises = found.table.iloc[rows], [found.promises[i] for i in rows]
    values = table[["estimate", "lower", "upper"]]
    canvas.forest(ax, values if units is None else values.mul(units, axis=0), 0)
    names = [f"{name}{' (i)' * mark}" for name, mark in table["under_interaction"].items()]
    notes = [promise.brief for promise in promises] * found.bounded
    canvas.name_rows(ax, names, notes=notes, heading=phrases.WORST_CASE)
    per = [] if units is None else ["per standard deviation (0/1 columns: per unit)"]
    marks = ["(i) depends on centring and reference levels"] * any(table["under_interaction"])
    words = [f"coefficient {phrases.scales(found.scale, table)}", *per, *marks]
    ax.set_xlabel(canvas.lines(*words, width=50), fontsize="small")
    canvas.few_ticks(ax)
    left_out = _effects(found.table).sum() - len(rows)
    more = [f"{left_out:,} more are not shown"] * int(left_out > 0)
    more += ["coverage may be far below its ceiling"] * any(p.kind == "ceiling" for p in promises)
    canvas.title(ax, phrases.intervals(found), *more, width=54, size="small")
    return ax
