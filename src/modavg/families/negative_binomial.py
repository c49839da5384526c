"""Counts with the variance μ + μ²/θ. As θ → ∞ they are Poisson counts."""

from typing import ClassVar

import numpy as np
from scipy import special

from modavg.arrays import Floats
from modavg.errors import ModavgError
from modavg.families.algebra import Expr, where
from modavg.families.classic import ClassicFamily
from modavg.families.family import Parameter, Parameters, register
from modavg.families.functions import (
    grouped,
    log,
    log1p,
    log_gamma,
    log_gamma_gap,
    log_rising,
    maximum,
    softplus,
)
from modavg.families.links import FOR_COUNTS
from modavg.families.poisson import Poisson, draw_counts
from modavg.families.supports import Counts


def _change(y: Expr, row: Parameters[Expr]) -> tuple[Expr, Expr]:
    """x = (y − μ)/(μ + θ), and ln(1 + x) in a form that keeps its digits as x → −1."""
    theta, residual = row.dispersion, y - row.mean
    x = residual / theta / (1 + row.mean / theta)
    size = log1p(where(x < 0, -residual / theta / (1 + y / theta), x))
    return grouped(x), where(x < 0, -size, size)


def counts_up_to(y: Floats, size: Floats, odds: Floats) -> Floats:
    """P(Y ≤ y) at the mean size·odds, from the side whose argument keeps its digits.

    SciPy's `betaincc` would do for both, but takes over ten times as long.
    """
    small = odds < 1
    a, b = np.where(small, y + 1, size), np.where(small, size, y + 1)
    area = special.betainc(a, b, np.minimum(odds, 1) / (1 + odds))
    return np.where(small, 1 - area, area)


@register
class NegativeBinomial(ClassicFamily):
    name, other_names = "negative_binomial", ("nbinom2", "negbin")
    support, links, concave_links = Counts(), FOR_COUNTS, ("log",)
    dispersion = Parameter("θ", (-20.0, 25.0), vanishes=1)
    limit: ClassVar[Poisson] = Poisson()
    overdispersion_remedy = 'Try family "nbinom1", zero_inflation= or a dispersion= formula.'

    def log_density(self, y: Expr, row: Parameters[Expr]) -> Expr:
        theta = row.dispersion
        odds = log(row.mean) - log(theta)
        free = log_rising(theta, y) - log_gamma(y + 1)
        return free - y * softplus(-odds) - theta * softplus(odds)

    def loss(self, y: Expr, row: Parameters[Expr]) -> Expr:
        # y·ln[y(μ + θ)/(μ(y + θ))] − θ·ln[(y + θ)/(μ + θ)]
        ratio = (y - row.mean) / row.mean / (1 + y / row.dispersion)
        return y * log1p(maximum(ratio, 2e-16 - 1)) - row.dispersion * _change(y, row)[1]

    def loss_slopes(self, y: Expr, row: Parameters[Expr]) -> tuple[Expr, Expr]:
        theta, (x, log_x) = row.dispersion, _change(y, row)
        return theta * (x - log_x), theta * (x - log_x - x**2 / (1 + y / theta))

    def rest(self, y: Expr, row: Parameters[Expr]) -> Expr:
        theta = row.dispersion
        return self.limit.rest(y, row) + log_gamma_gap(theta) - log_gamma_gap(theta + y)

    def variance(self, row: Parameters[Expr]) -> Expr:
        return row.mean * (1 + row.mean / row.dispersion)

    def draw(self, rng: np.random.Generator, row: Parameters[Floats]) -> Floats:
        return draw_counts(rng, rng.gamma(row.dispersion, row.mean / row.dispersion))

    def draw_weighted(
        self, rng: np.random.Generator, mean: Floats, weight: Floats, factor: float, own: float
    ) -> Floats:
        if (weight != 1).any():
            raise ModavgError(
                "A negative binomial response with weights cannot be simulated.",
                "Repeat the rows in place of the weights, or use an offset.",
            )
        return draw_counts(rng, rng.gamma(own, mean / own) if own < np.inf else mean)

    def cdf(self, y: Floats, row: Parameters[Floats]) -> Floats:
        return counts_up_to(y, row.dispersion, row.mean / row.dispersion)
