"""The look that all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from modavg.errors import ModavgError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, without the yellow that vanishes on white paper.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
DASHES = (
    "solid",
    (0, (5, 2)),
    (0, (1, 1.2)),
    (0, (6, 1.5, 1, 1.5)),
    (0, (10, 3)),
    (0, (4, 1.2, 1, 1.2, 1, 1.2)),
    (0, (2.5, 2.5)),
    (0, (9, 1.5, 3, 1.5)),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*", "p", "h")
GREY = "#595959"
FIGURE_INCHES = (6.4, 4.2)


def new_axes(ax: Axes | None = None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure if it is None."""
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=FIGURE_INCHES, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    if not isinstance(ax, Axes):
        raise ModavgError(
            f"ax is a {type(ax).__name__}, not a Matplotlib Axes.",
            "Pass one Axes, or leave ax out to get a new figure.",
        )
    return ax


def line_style(i: int) -> dict[str, Any]:
    """Keywords of `Axes.plot` for line `i`, told from the others by colour and by dash."""
    return {
        "color": COLOURS[i % len(COLOURS)],
        "linestyle": DASHES[i % len(DASHES)],
        "linewidth": 1.8,
    }
