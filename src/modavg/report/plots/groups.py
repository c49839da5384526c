"""Marks that tell groups apart by shape and dash as well as colour, and the points of the data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modavg.arrays import Floats, Ints
from modavg.errors import ModavgError
from modavg.report import numerals
from modavg.report.plots import canvas
from modavg.report.plots.style import COLOURS, MARKERS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More points than this hide one another, and would swell a report.
MOST_POINTS = 1000
MOST_GROUPS = len(MARKERS)
_EXTREMES = 10


def sample(values: Floats) -> Ints:
    """All the rows, or a fixed random sample with the most extreme values added."""
    n = len(values)
    if n <= MOST_POINTS:
        return np.arange(n)
    ends = np.argpartition(values, [_EXTREMES, n - _EXTREMES])
    some = np.random.default_rng(0).choice(n, MOST_POINTS - 2 * _EXTREMES, replace=False)
    return np.unique(np.r_[some, ends[:_EXTREMES], ends[-_EXTREMES:]])


def labels(keys: pd.DataFrame) -> list[str]:
    """One for each row, from all its columns."""
    return [", ".join(map(numerals.datum, row)) for row in keys.astype(object).to_numpy()]


def coded(keys: pd.DataFrame) -> tuple[Ints, list[str]]:
    """Each row's group, and the groups' labels. With no columns there is one group."""
    codes = keys.groupby(list(keys), sort=False).ngroup() if keys.shape[1] else np.zeros(len(keys))
    first = np.unique(codes, return_index=True)[1]
    return np.asarray(codes, dtype=np.int64), labels(keys.iloc[first])


def require_few(count: int) -> None:
    if count > MOST_GROUPS:
        raise ModavgError(
            f"by makes {count:,} groups, and a plot can tell only {MOST_GROUPS} apart.",
            "Choose some of their levels with at=.",
        )


def mark(i: int) -> dict[str, Any]:
    return {"marker": MARKERS[i], "color": COLOURS[i % len(COLOURS)]}


def scatter(ax: Axes, x: object, y: Floats, **style: Any) -> None:
    faint = {"markersize": 3.5, "fillstyle": "none", "mew": 0.6, "alpha": 0.75, "zorder": 1}
    ax.plot(x, y, linestyle="none", **faint, **style)  # type: ignore[arg-type]


def places(group: int, n_groups: int) -> tuple[float, float]:
    """How far a group sits from its level's tick, and the width that it has to itself."""
    width = min(0.75 / n_groups, 0.3)
    return (group - (n_groups - 1) / 2) * width, width


def draw_levels(ax: Axes, table: pd.DataFrame, names: list[str], by: list[str]) -> None:
    """Estimates and their intervals at each level of `names`, the groups of `by` side by side."""
    (x, ticks), (group, legend) = coded(table[names]), coded(table[by])
    for i, name in enumerate(legend):
        own, at = table[group == i], x[group == i] + places(i, len(legend))[0]
        canvas.bars(ax, at, own, upright=True, color=mark(i)["color"], linewidth=1.8)
        words = canvas.entry(name or "estimate")
        ax.plot(
            at, own["estimate"], ls="none", ms=6.5, mec="black", mew=0.6, label=words, **mark(i)
        )
    ticks = [canvas.label(tick, 18) for tick in ticks]
    crowded = len(ticks) * max(map(len, ticks)) > 60
    slant = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(ticks)), ticks, **slant)  # type: ignore[arg-type]
    ax.set_xlim(-0.6, len(ticks) - 0.4)
