"""The global model's residuals, on which the intervals' level rests."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from modavg.analysis import Analysis
from modavg.arrays import Floats
from modavg.docstrings import documented
from modavg.errors import unknown
from modavg.report.plots import canvas, groups
from modavg.report.plots.style import GREY, line_style, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _points(ax: Axes, x: Floats, y: Floats, n: int) -> None:
    words = "rows" if len(x) == n else f"rows: {len(x):,} of {n:,}, with the extremes"
    groups.scatter(ax, x, y, marker="o", color=GREY, label=words)


@documented
def residuals(fit: Analysis, *, against: str = "fitted", ax: Axes | None = None) -> Axes:
    """Draw the global model's residuals.

    Parameters
    ----------
    {fit}
    against : {"fitted", "normal"}
        Its fitted means, or normal quantiles.
    {ax}

    Examples
    --------
    {cars}
    >>> ma.plots.residuals(fit).get_xlabel()
    'fitted mean'
    """
    if against not in ("fitted", "normal"):
        raise unknown("plot of residuals against", against, ["fitted", "normal"])
    means, scaled = fit.fitted.engine.residuals(fit.design)
    ax = new_axes(ax)
    return draw_quantiles(ax, scaled) if against == "normal" else draw_residuals(ax, means, scaled)


def draw_residuals(ax: Axes, means: Floats, scaled: Floats) -> Axes:
    rows = groups.sample(scaled)
    ax.axhline(0, color="black", linewidth=0.8)
    _points(ax, means[rows], scaled[rows], len(scaled))
    bins = np.array_split(np.argsort(means), int(np.clip(len(means) // 10, 1, 12)))
    if len(bins) > 2:
        x, y = ([values[own].mean() for own in bins] for values in (means, scaled))
        ax.plot(x, y, label="local mean", **line_style(1))
    ax.set(xlabel="fitted mean", ylabel="scaled residual")
    if canvas.is_skewed(means):
        canvas.ratio_axis(ax)
    else:
        canvas.few_ticks(ax)
    canvas.title(ax, "Residuals of the global model")
    canvas.legend_below(ax)
    return ax


def draw_quantiles(ax: Axes, scaled: Floats) -> Axes:
    ordered, n = np.sort(scaled), len(scaled)
    rows = groups.sample(ordered)
    ax.axline((0, 0), slope=float(scaled.std()), label="normal errors", **line_style(1))
    _points(ax, special.ndtri((rows + 0.5) / n), ordered[rows], n)
    ax.set(xlabel="normal quantile", ylabel="scaled residual")
    canvas.title(ax, "Residuals of the global model")
    canvas.legend_below(ax)
    return ax
