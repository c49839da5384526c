"""Axes sized for their rows, and labels that hold the user's text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from rich.cells import cell_len, chop_cells

from modavg.arrays import Floats
from modavg.errors import ModavgError, printable
from modavg.report.plots.style import COLOURS, FIGURE_INCHES, GREY, new_axes
from modavg.report.text import wrap

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, RED = COLOURS[:2]
MOST_ROWS = 200
_LABEL_CELLS = 42
_LINE_CELLS = 70
_SQUEEZE = 15  # a limit, over the median estimate
_ROOM_FOR_ARROWS = 0.15  # of the axis, on each side


def _literal(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def shortened(text: object, most: int = _LABEL_CELLS) -> str:
    """Cut in the middle, because a level's name comes at the end of its coefficient's."""
    plain = printable(str(text))
    if cell_len(plain) <= most:
        return plain
    return f"{chop_cells(plain, most // 2)[0]}…{chop_cells(plain[::-1], most // 2 - 1)[0][::-1]}"


def label(text: object, most: int = _LABEL_CELLS) -> str:
    return _literal(shortened(text, most))


def entry(text: str) -> str:
    """For a legend, which would leave out a label that starts with an underscore."""
    return " " * text.startswith("_") + label(text)


def lines(*sentences: str, width: int = _LINE_CELLS) -> str:
    return _literal("\n".join(line for sentence in sentences for line in wrap(sentence, width)))


def title(ax: Axes, *sentences: str, width: int = _LINE_CELLS, size: str = "medium") -> None:
    ax.set_title(lines(*sentences, width=width), fontsize=size)


def height_for(rows: int) -> float:
    return 1.5 + 0.25 * max(rows, 3)


def axes_for(ax: Axes | None, rows: int) -> Axes:
    """The user's axes as they are, or new ones tall enough for the rows."""
    result = new_axes(ax)
    if ax is None:
        cast("Figure", result.figure).set_size_inches(FIGURE_INCHES[0], height_for(rows))
    return result


def name_rows(
    ax: Axes,
    names: Iterable[object],
    *,
    notes: Sequence[str] = (),
    heading: str = "",
) -> None:
    """Name rows 0, 1, ... from the top down, with `notes` on the right."""
    labels = [label(name) for name in names]
    ax.set_yticks(range(len(labels)), labels, fontsize="small")
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    if notes:
        right = ax.secondary_yaxis("right")
        right.set_yticks(range(len(notes)), notes, fontsize="small")
        right.tick_params(length=0)
        right.spines[:].set_visible(False)
        right.set_ylabel(heading, fontsize="small")


def few_ticks(ax: Axes) -> None:
    """Long numbers must not run into each other on an axis that labels have narrowed."""
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", scilimits=(-3, 5))


def legend_below(ax: Axes) -> None:
    """Where it hides no data: a fixed distance under the axes, however tall they are."""
    from matplotlib.transforms import ScaledTranslation

    under_the_label = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=under_the_label,
        ncols=2,
        frameon=False,
        fontsize="small",
    )


def legend_of_groups(
    ax: Axes, by: Sequence[str], names: Sequence[str], handles: Sequence[Artist] | None = None
) -> None:
    """Beside the axes, where it hides no data."""
    ax.legend(
        handles=handles or ax.get_legend_handles_labels()[0][-len(names) :],
        title=label(", ".join(by)),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize="small",
        handlelength=3.5 if handles else 1,
        alignment="left",
    )


def ratio_axis(ax: Axes, *, upright: bool = False) -> None:
    """Logarithmic, so that a ratio and its inverse are equally far from 1."""
    from matplotlib import ticker

    ax.set(**{"yscale" if upright else "xscale": "log"})
    axis, (low, high) = (ax.yaxis, ax.get_ylim()) if upright else (ax.xaxis, ax.get_xlim())
    if high < 6 * low:  # each of these steps puts a tick on 1
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def bars(
    ax: Axes, places: ArrayLike, table: pd.DataFrame, *, upright: bool = False, **style: Any
) -> None:
    """Each row's interval. A side with no limit, or 0 on a log axis, is an arrow to the edge."""
    estimate, ends = table["estimate"].to_numpy(), table[["lower", "upper"]].to_numpy().T
    logarithmic = (ax.get_yscale() if upright else ax.get_xscale()) == "log"
    is_open = np.isinf(ends) | (logarithmic & (ends == 0))
    (ax.vlines if upright else ax.hlines)(places, *np.where(is_open, estimate, ends), **style)
    order = slice(None, None, -1 if upright else 1)
    arrow = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, "color": style["color"]}
    for side, row in np.argwhere(is_open):
        place = np.asarray(places)[row]
        ax.annotate(
            "",
            (side, place)[order],
            (estimate[row], place)[order],
            xycoords=("axes fraction", "data")[order],
            textcoords="data",
            arrowprops={**arrow, "linewidth": style["linewidth"]},
            annotation_clip=False,
            zorder=1.5,
        )
    if is_open.any():
        (ax.set_ymargin if upright else ax.set_xmargin)(_ROOM_FOR_ARROWS)


def forest(ax: Axes, table: pd.DataFrame, null: float) -> None:
    """A row for each estimate and its interval, with a line at no effect."""
    rows = np.arange(len(table))
    ax.axvline(null, color=GREY, linewidth=0.8, linestyle="dotted")
    bars(ax, rows, table, color=BLUE, linewidth=1.8)
    ax.plot(table["estimate"], rows, "o", color="black", markersize=4.5)


def bands(ax: Axes, curves: Sequence[tuple[Any, Floats, str]]) -> None:
    """For each curve its x, its two limits and its colour. An infinite limit is the axes' edge."""
    limits = np.concatenate([own.ravel() for _, own, _ in curves])
    if np.isinf(limits).any():
        finite = limits[np.isfinite(limits)]
        ax.update_datalim(np.c_[finite, finite], updatex=False)
        ax.autoscale_view()
        ax.set_ylim(ax.get_ylim())
    low, high = ax.get_ylim()
    for x, own, colour in curves:
        lower, upper = np.nan_to_num(own, nan=np.nan, neginf=low, posinf=high)
        ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)


def _highest(table: pd.DataFrame) -> float:
    """Of the finite limits and the estimates."""
    values = table[["estimate", "upper"]].to_numpy()
    return float(values.max(initial=0, where=np.isfinite(values)))


def is_skewed(values: Floats) -> bool:
    """Whether they are positive, and on a plain axis would crowd into its first tenth."""
    return bool(values.min() > 0 and values.max() > 10 * np.median(values))


def is_squeezed(table: pd.DataFrame) -> bool:
    """Whether the means are positive, and the longest interval would flatten the rest."""
    is_positive = table["estimate"].min() > 0 and table["lower"].min() >= 0
    return bool(is_positive and _highest(table) > _SQUEEZE * table["estimate"].median())


def unsqueeze(ax: Axes, points: Floats, table: pd.DataFrame) -> None:
    """Where a few large values flatten the rest: ln y up the side, or ln(1 + y) with zeros."""
    least, top = np.nanmin(points), 1.15 * max(np.nanmax(points), _highest(table))
    is_flat = top > 2.3 * _highest(table) or is_squeezed(table)
    if not is_flat or top < (30 * least if least else 12):
        return
    if least > 0:
        ratio_axis(ax, upright=True)
        return
    ax.set_yscale("function", functions=(lambda y: np.log1p(np.maximum(y, -0.5)), np.expm1))
    steps = (1, 2, 5) if top < 2000 else (1,)
    ticks = [0, *(step * 10**k for k in range(int(np.log10(top)) + 1) for step in steps)]
    ax.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.set_ylim(-0.1, top)


def check_top(top: object) -> None:
    if not isinstance(top, Integral) or not 1 <= int(top) <= MOST_ROWS:
        raise ModavgError(f"top is {top!r}.", f"A plot has room for 1 to {MOST_ROWS} rows.")
