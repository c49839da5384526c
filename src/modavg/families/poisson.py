"""Counts whose variance is their mean, and the same with a factor ĉ in the variance."""

from typing import ClassVar

import numpy as np
from scipy import special

from modavg.arrays import Floats
from modavg.families.algebra import Expr, where
from modavg.families.classic import ClassicFamily
from modavg.families.family import Family, Parameters, family_named, register
from modavg.families.functions import grouped, log, log_gamma, log_gamma_gap, maximum
from modavg.families.links import FOR_COUNTS
from modavg.families.supports import Counts, Rates, Support


def draw_counts(rng: np.random.Generator, rate: Floats) -> Floats:
    """NumPy refuses rates near 2⁶³, which no count that we accept comes close to."""
    return np.asarray(rng.poisson(np.minimum(rate, 1e18)), dtype=float)


@register
class Poisson(ClassicFamily):
    name, title = "poisson", "Poisson"
    support: ClassVar[Support] = Counts()
    links, concave_links = FOR_COUNTS, ("log", "sqrt", "identity")
    overdispersion_remedy = 'Use family "quasipoisson" or "negative_binomial".'

    def log_density(self, y: Expr, row: Parameters[Expr]) -> Expr:
        return y * log(row.mean) - row.mean - log_gamma(y + 1)

    def loss(self, y: Expr, row: Parameters[Expr]) -> Expr:
        return y * log(maximum(y / row.mean, 1e-300)) - grouped(y - row.mean)

    def rest(self, y: Expr, row: Parameters[Expr]) -> Expr:
        return where(y > 0, log_gamma_gap(y) - log(y), 0.0)

    def variance(self, row: Parameters[Expr]) -> Expr:
        return row.mean

    def draw(self, rng: np.random.Generator, row: Parameters[Floats]) -> Floats:
        return draw_counts(rng, row.mean)

    def draw_weighted(
        self, rng: np.random.Generator, mean: Floats, weight: Floats, factor: float, own: float
    ) -> Floats:
        rate = weight * mean
        if factor > 1:
            rate = rng.gamma(rate / (factor - 1), factor - 1)
        return draw_counts(rng, rate) / weight

    def stand_in(self, factor: float, trials: Floats) -> tuple[Family, Floats]:
        return family_named("nbinom1"), np.full(len(trials), factor - 1)

    def cdf(self, y: Floats, row: Parameters[Floats]) -> Floats:
        return np.asarray(special.gammaincc(y + 1, row.mean))


@register
class Quasipoisson(Poisson):
    name, title, support, quasi = "quasipoisson", "quasi-Poisson", Rates(), True
    overdispersion_remedy = 'Try family "negative_binomial".'
