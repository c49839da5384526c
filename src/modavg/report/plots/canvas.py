"""Axes sized for their rows, and labels that hold the user's text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, cast

import numpy as np
from rich.cells import cell_len, chop_cells

from modavg.arrays import Floats
from modavg.errors import ModavgError, printable
from modavg.report.plots.style import COLOURS, FIGURE_INCHES, new_axes
from modavg.report.text import wrap

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, RED = COLOURS[:2]
MOST_ROWS = 200
_LABEL_CELLS = 42
_LINE_CELLS = 70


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


def legend_below(ax: Axes, columns: int) -> None:
    """Where it hides no data: a fixed distance under the axes, however tall they are."""
    from matplotlib.transforms import ScaledTranslation

    upright = [len(tick.get_text()) for tick in ax.get_xticklabels() if tick.get_rotation() == 90]
    inches = 0.5 + 0.07 * max(upright, default=0)
    under_the_label = ax.transAxes + ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=under_the_label,
        ncols=columns,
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


def ratio_axis(ax: Axes) -> None:
    """Logarithmic, so that a ratio and its inverse are equally far from 1."""
    from matplotlib import ticker

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    steps = (1, 2, 5) if high < 1000 * low else (1,)
    narrow = high < 6 * low
    ax.xaxis.set_major_locator(ticker.MaxNLocator(6) if narrow else ticker.LogLocator(subs=steps))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def unsqueeze(ax: Axes, points: Floats, highest: float) -> None:
    """Where a few large points flatten the rest: ln y up the side, or ln(1 + y) with zeros."""
    least, top = np.nanmin(points), 1.15 * np.nanmax(points)
    if top < 2.3 * highest or (top < 12 if least == 0 else top < 30 * least):
        return
    if least > 0:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        return
    ax.set_yscale("function", functions=(lambda y: np.log1p(np.maximum(y, -0.5)), np.expm1))
    steps = (1, 2, 5) if top < 2000 else (1,)
    ticks = [0, *(step * 10**k for k in range(int(np.log10(top)) + 1) for step in steps)]
    ax.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.set_ylim(-0.1, top)


def check_top(top: object) -> None:
    if not isinstance(top, Integral) or not 1 <= int(top) <= MOST_ROWS:
        raise ModavgError(f"top is {top!r}.", f"A plot has room for 1 to {MOST_ROWS} rows.")
