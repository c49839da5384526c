"""Redraw the figures of both papers: python examples/papers.py [folder]

Paper A is Kabaila, Welsh and Wijethunga on the Buckland interval; paper B is Kabaila on upper
bounds for MATA. The settings are those in their text.
"""

import io
import math
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from modavg import NestedPair
from modavg.report.plots import bound_curve, coverage_curve, length_curve

RHOS = (0.2, 0.5, 0.7, 0.9)
GAMMA = np.linspace(0, 10, 201)


def new_figure(rows, columns):
    figure = Figure(figsize=(4.8 * columns + 0.6, 3.5 * rows), layout="constrained")
    axes = figure.subplots(rows, columns)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def draw_buckland(pairs, left, right):
    for label, pair in pairs.items():
        coverage_curve(pair, GAMMA, method="buckland", label=label, ax=left)
        length_curve(pair, GAMMA, method="buckland", label=label, ax=right)
    right.get_legend().remove()


def coverage_and_length(pairs):
    figure, axes = new_figure(1, 2)
    draw_buckland(pairs, *axes)
    return figure


def small_m(m, rho):
    """Paper A, Figures 1 to 4."""
    return coverage_and_length({f"p = {p}": NestedPair(m=m, p=p, rho=rho) for p in (3, 6, 12, 24)})


def large_m():
    """Paper A, Figure 5."""
    return coverage_and_length({f"|ρ| = {r}": NestedPair(m=math.inf, p=3, rho=r) for r in RHOS})


def hjort_claeskens():
    """Paper A, Figure 6."""
    figure, ax = new_figure(1, 1)
    for label, rho_hc in {"ρ_HC = 2/3": 2 / 3, "ρ_HC = 1": 1}.items():
        pair = NestedPair.from_rho_hc(m=math.inf, p=3, rho_hc=rho_hc)
        coverage_curve(pair, GAMMA, method="buckland", label=label, ax=ax)
    return figure


def convergence():
    """Paper A, section 6.4."""
    figure, axes = new_figure(len(RHOS), 2)
    sizes = {"m = 10": 10, "m = 50": 50, "m = 200": 200, "m = ∞": math.inf}
    for rho, row in zip(RHOS, axes, strict=True):
        draw_buckland({label: NestedPair(m=m, p=4, rho=rho) for label, m in sizes.items()}, *row)
    return figure


def bic_bound():
    """Paper B, Figure 1."""
    figure, ax = new_figure(1, 1)
    for n in (15, 30, 70, 200):
        pair = NestedPair(m=n - 10, p=10, rho=0, criterion="bic")
        bound_curve(pair, method="mata", label=f"n = {n}", ax=ax)
    return figure


FIGURES = {
    "buckland-1": lambda: small_m(1, 0.5),
    "buckland-2": lambda: small_m(1, 0.9),
    "buckland-3": lambda: small_m(10, 0.5),
    "buckland-4": lambda: small_m(10, 0.9),
    "buckland-5": large_m,
    "buckland-6": hjort_claeskens,
    "buckland-convergence": convergence,
    "mata-1": bic_bound,
}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in FIGURES.items():
        picture = io.BytesIO()
        draw().savefig(picture, format="png", dpi=90)
        # A palette makes the file about a third of the size.
        small = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        small.save(folder / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figures"))
