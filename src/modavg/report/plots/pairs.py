"""Plots of a NestedPair: coverage and length against |γ|, and the bound against |ρ|max.

Each takes one method or several. Drawing again on the same axes adds curves in new styles.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from modavg.arrays import Floats
from modavg.coverage.pair import NestedPair, theorems
from modavg.coverage.pair.nested_pair import numbers
from modavg.docstrings import documented
from modavg.errors import ModavgError
from modavg.intervals import method_named
from modavg.report.plots.style import GREY, line_style, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE = "modavg-curve"
_POINTS = 201
_LEAST_REACH = 8.0
_LEAST_SPAN = 1e-3  # of the vertical axis, so that a flat curve is not magnified into noise
_JUST_PAST_ZERO = 1e-6  # at |ρ| = 1 the coverage can drop at once


@documented
def coverage_curve(
    pair: NestedPair,
    gamma: ArrayLike | None = None,
    *,
    method: str | Iterable[str] = "mirror",
    level: float = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the exact coverage against |γ|, with a thin line at the level.

    Parameters
    ----------
    {pair}
    gamma : array_like, optional
        Where to work it out. By default, as far as the submodel has weight.
    {curves}
    {ax}

    Examples
    --------
    {two_models}
    >>> ma.plots.coverage_curve(pair, [0, 1, 2]).get_ylabel()
    'Coverage probability'
    """
    names = _names(pair, method)
    x = _gammas(pair, gamma)
    curves = {name: pair.coverage(x, method=name, level=level) for name in names}
    ax = _draw(ax, x, curves, level, label)
    ax.set(xlabel="|γ|", ylabel="Coverage probability")
    return _titled(ax, f"{_setting(pair)}, |ρ| = {abs(pair.rho):.4g}")


@documented
def length_curve(
    pair: NestedPair,
    gamma: ArrayLike | None = None,
    *,
    method: str | Iterable[str] = "mirror",
    level: float = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the scaled expected length against |γ|, with a thin line at 1.

    Parameters
    ----------
    {pair}
    gamma : array_like, optional
        Where to work it out. By default, as far as the submodel has weight.
    {curves}
    {ax}

    Examples
    --------
    {two_models}
    >>> ma.plots.length_curve(pair, [0, 1, 2]).get_ylabel()
    'Scaled expected length'
    """
    names = _names(pair, method)
    x = _gammas(pair, gamma)
    curves = {name: pair.scaled_expected_length(x, method=name, level=level) for name in names}
    ax = _draw(ax, x, curves, 1.0, label)
    ax.set(xlabel="|γ|", ylabel="Scaled expected length")
    return _titled(ax, f"{_setting(pair)}, |ρ| = {abs(pair.rho):.4g}")


@documented
def bound_curve(
    pair: NestedPair,
    rho_max: ArrayLike | None = None,
    *,
    method: str | Iterable[str] = "mirror",
    level: float = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the upper bound on minimum coverage against |ρ|max, at the pair's m, p and criterion.

    Parameters
    ----------
    {pair}
    rho_max : array_like, optional
        Where to work it out.
    {curves}
    {ax}

    Examples
    --------
    {two_models}
    >>> ma.plots.bound_curve(pair, [0.5, 0.8], method="mata").get_xlabel()
    '|ρ|max'
    """
    curves = {}
    for name in _names(pair, method):
        table = theorems.bound_curve(pair, rho_max, method=name, level=level)
        curves[name] = table["coverage"].to_numpy()
    ax = _draw(ax, table["rho_max"].to_numpy(), curves, level, label)
    ax.set(xlabel="|ρ|max", ylabel="Upper bound on minimum coverage")
    return _titled(ax, _setting(pair))


def _names(pair: NestedPair, method: str | Iterable[str]) -> list[str]:
    if not isinstance(pair, NestedPair):
        raise ModavgError(
            f"This plot needs a NestedPair, not a {type(pair).__name__}.",
            "Make one with NestedPair(m=..., p=..., rho=...).",
        )
    given = [method] if isinstance(method, str) or not isinstance(method, Iterable) else method
    names = [method_named(name).name for name in given]
    if not names:
        raise ModavgError("The list of methods is empty.", 'Name at least one, such as "mata".')
    return names


def _gammas(pair: NestedPair, gamma: ArrayLike | None) -> Floats:
    """By default, out to a little past where the submodel loses its weight."""
    if gamma is not None:
        return np.sort(np.abs(numbers("gamma", gamma)), axis=None)
    reach = _LEAST_REACH
    while reach < 1e6 and pair.weight_exceeds(0.01, reach) > 0.02:
        reach *= 1.25
    return np.insert(reach * np.linspace(0, 1, _POINTS) ** 1.5, 1, _JUST_PAST_ZERO)


def _setting(pair: NestedPair) -> str:
    sizes = "m = ∞" if np.isinf(pair.m) else f"m = {pair.m:g}, p = {pair.p:g}"
    return f"{pair.criterion_name}, {sizes}"


def _titled(ax: Axes, setting: str) -> Axes:
    """The title keeps only what all the curves on the axes share."""
    earlier = ax.get_title(loc="left").split(", ") if ax.get_title(loc="left") else None
    parts = [part for part in setting.split(", ") if earlier is None or part in earlier]
    ax.set_title(", ".join(parts) or " ", loc="left", fontsize="medium")
    return ax


def _draw(
    ax: Axes | None, x: Floats, curves: dict[str, Floats], reference: float, label: str | None
) -> Axes:
    ax = new_axes(ax)
    drawn = sum(line.get_gid() == _CURVE for line in ax.lines)
    ax.axhline(reference, color=GREY, linewidth=0.7, zorder=1)
    for i, (name, y) in enumerate(curves.items(), drawn):
        text = name if label is None else label if len(curves) == 1 else f"{label}, {name}"
        ax.plot(x, y, label=text, gid=_CURVE, **line_style(i))
    ax.margins(x=0)
    ax.autoscale(axis="y")
    low, high = ax.get_ylim()
    if high - low < _LEAST_SPAN:
        ax.set_ylim((low + high - _LEAST_SPAN) / 2, (low + high + _LEAST_SPAN) / 2)
    ax.ticklabel_format(axis="y", useOffset=False)
    for entry in ax.legend(frameon=False, handlelength=3).get_texts():
        entry.set_parse_math(False)
    return ax
