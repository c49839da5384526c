"""Plots of one target: the estimates behind its average, its confidence and its coverage."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from modavg.analysis import Analysis
from modavg.analysis.promises import promise_of
from modavg.coverage.promise import Promise, percent
from modavg.docstrings import documented
from modavg.intervals import MATA
from modavg.report import numerals, phrases
from modavg.report.findings import Comparison, Options
from modavg.report.plots import canvas
from modavg.report.plots.style import GREY, line_style, new_axes
from modavg.targets import Target

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLE_CELLS = 80


@documented
def estimates(
    fit: Analysis,
    target: Target,
    *,
    top: int = 10,
    level: float = 0.95,
    average: str = "full",
    ax: Axes | None = None,
) -> Axes:
    """Draw the best models' own estimates and intervals, above the interval of each method.

    Parameters
    ----------
    {fit}
    {target}
    top : int, default 10
        How many models to show.
    {level}
    {average}
    {ax}

    Examples
    --------
    {cars}
    >>> ma.plots.estimates(fit, "wt").get_title()
    'wt'
    """
    canvas.check_top(top)
    own = fit.estimates(target, top=top, level=level)
    comparison = Comparison.of(fit, target, Options(level=level, average=average))
    return draw_estimates(
        canvas.axes_for(ax, len(own) + len(comparison.table) + 3), own, comparison
    )


def draw_estimates(ax: Axes, own: pd.DataFrame, comparison: Comparison) -> Axes:
    table, promises = comparison.table, comparison.promises
    nominal = f"nominal {percent(promises[MATA.name].level)}; may cover far less"
    y = np.arange(len(own))
    canvas.bars(ax, y, own, color=GREY, linewidth=0.9, label="one model, uncorrected")
    areas = 6 + 60 * own["weight"] / own["weight"].max()
    ax.scatter(own["estimate"], y, s=areas, marker="s", color=GREY, zorder=3)
    y = len(own) + 1 + np.arange(len(table))
    holds = np.array([promise.holds for promise in promises.values()])
    for i, (rows, words) in enumerate([(holds, "holds its level"), (~holds, nominal)]):
        if rows.any():
            canvas.bars(ax, y[rows], table[rows], label=words, **line_style(i))
    ax.plot(table["estimate"], y, "o", color="black", markersize=4.5)
    names = [name if isinstance(name, str) else f"model {name}" for name in own.index]
    notes = [f"weight {numerals.weight(weight)}" for weight in own["weight"]]
    notes += ["worst-case coverage:", *(promise.brief for promise in promises.values())]
    canvas.name_rows(ax, [*names, "", *table.index], notes=notes)
    ax.set_xlabel(f"estimate {phrases.scale(comparison.scale)}")
    canvas.few_ticks(ax)
    canvas.title(ax, canvas.shortened(comparison.label, _TITLE_CELLS), width=42)
    canvas.legend_below(ax)
    return ax


@documented
def confidence_distribution(
    fit: Analysis,
    target: Target,
    *,
    level: float = 0.95,
    average: str = "full",
    density: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw MATA's confidence distribution, on the link scale.

    Parameters
    ----------
    {fit}
    {target}
    {level}
    {average}
    density : bool, default False
        Draw its density instead.
    {ax}

    Examples
    --------
    {cars}
    >>> ma.plots.confidence_distribution(fit, "wt").get_ylabel()
    'cumulative confidence'
    """
    procedure, question = fit.fitted.procedure(MATA.name, level, average), fit.fitted.ask(target)
    table = fit.confidence_distribution(target, average=average)
    promise = promise_of(fit.fitted, procedure, question.targets)
    return draw_confidence(new_axes(ax), table, question.about.label, promise, density=density)


def draw_confidence(
    ax: Axes, table: pd.DataFrame, name: str, promise: Promise, *, density: bool = False
) -> Axes:
    atoms = table[table["mass"] > 0]
    if density:
        ax.plot(table["value"], table["density"], **line_style(0))
        ax.set_ylim(bottom=0)
    else:  # each value twice, just before its point mass and after it
        heights = np.c_[table["confidence"] - table["mass"], table["confidence"]].ravel()
        ax.plot(table["value"].to_numpy().repeat(2), heights, **line_style(0))
        tail = (1 - promise.level) / 2
        ax.axhline(1 - tail, color=GREY, linewidth=0.8, linestyle="dashed")
        ax.axhline(tail, color=GREY, lw=0.8, linestyle="dashed", label="tail areas of the limits")
    for value, mass in atoms[["value", "mass"]].to_numpy():
        words = f"point mass of {numerals.weight(mass)} at {numerals.datum(value)}"
        ax.axvline(value, label=words, zorder=1, **line_style(2))
    ax.set_xlabel(f"value {phrases.scale(table.attrs['scale'])}")
    ax.set_ylabel("confidence density" if density else "cumulative confidence")
    canvas.few_ticks(ax)
    canvas.title(ax, canvas.shortened(name, _TITLE_CELLS), f"MATA: {promise}")
    if len(atoms) or not density:
        canvas.legend_below(ax)
    return ax


@documented
def coverage(
    fit: Analysis,
    target: Target,
    *,
    level: float = 0.95,
    average: str = "full",
    audit: bool = False,
    seed: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw each method's worst-case coverage.

    Parameters
    ----------
    {fit}
    {target}
    {level}
    {average}
    audit : bool, default False
        Add the simulated figures of `ModelSet.compare`.
    {seed}
    {ax}

    Examples
    --------
    {cars}
    >>> ma.plots.coverage(fit, "wt").get_xlabel()
    'coverage (%)'
    """
    options = Options(level=level, average=average, audit=audit, seed=seed)
    comparison = Comparison.of(fit, target, options)
    return draw_coverage(canvas.axes_for(ax, len(comparison.table) + 4), comparison)


def draw_coverage(ax: Axes, comparison: Comparison) -> Axes:
    table, promises = comparison.table, list(comparison.promises.values())
    y, percentage = np.arange(len(table)), 100 * table["coverage"].to_numpy()
    level = promises[0].level
    ax.axvline(100 * level, color=GREY, lw=0.8, ls="dashed", label=f"nominal {percent(level)}")
    marks = {
        "guaranteed": ("o", canvas.BLUE, "guaranteed"),
        "large-sample": ("o", canvas.BLUE, "in large samples"),
        "guarded": ("o", canvas.BLUE, "nearly, by the guard"),
        "exact": ("s", canvas.RED, "exact minimum"),
        "ceiling": ("<", canvas.RED, "ceiling: possibly far less"),
    }
    for kind, (marker, colour, words) in marks.items():
        rows = (table["coverage_kind"] == kind).to_numpy()
        if rows.any():
            ax.plot(percentage[rows], y[rows], marker, color=colour, markersize=7, label=words)
        if kind == "ceiling":
            ax.hlines(y[rows], 0, percentage[rows], color=colour, lw=1, linestyle="dotted")
    if "worst_coverage" in table:
        at_fit, worst = 100 * table["coverage_at_fit"], 100 * table["worst_coverage"]
        ax.plot(at_fit, y, "D", color="black", fillstyle="none", markersize=8, label="at the fit")
        ax.plot(worst, y, "x", color="black", markersize=7, label="lowest found", clip_on=False)
    notes = [promise.brief for promise in promises]
    canvas.name_rows(ax, table.index, notes=notes, heading=phrases.WORST_CASE)
    ax.set(xlim=(0, 102), xlabel="coverage (%)")
    canvas.title(ax, canvas.shortened(comparison.label, _TITLE_CELLS), width=42)
    canvas.legend_below(ax)
    return ax
