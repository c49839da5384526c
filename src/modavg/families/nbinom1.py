"""Negative binomial counts with the variance μ(1 + φ). As φ → 0 they are Poisson counts."""

import numpy as np

from modavg.arrays import Floats
from modavg.families.algebra import Expr, where
from modavg.families.family import Family, Parameter, Parameters, register
from modavg.families.functions import held, log, log1p, log_gamma, log_rising, softplus
from modavg.families.links import FOR_COUNTS
from modavg.families.negative_binomial import counts_up_to
from modavg.families.poisson import draw_counts
from modavg.families.supports import Counts


@register
class LinearNegativeBinomial(Family):
    name, title = "nbinom1", "linear negative binomial"
    support, links = Counts(), FOR_COUNTS
    dispersion = Parameter("φ", (-20.0, 25.0), vanishes=-1)
    overdispersion_remedy = 'Try family "nbinom2", zero_inflation= or a dispersion= formula.'

    def log_density(self, y: Expr, row: Parameters[Expr]) -> Expr:
        phi = row.dispersion
        size = row.mean / phi
        rising = log_rising(held(1e-60, 1e35)(size), y)
        counted = rising - y * softplus(-log(phi)) - log_gamma(y + 1)
        return where(y > 0, counted, 0.0) - size * log1p(phi)

    def variance(self, row: Parameters[Expr]) -> Expr:
        return row.mean * (1 + row.dispersion)

    def draw(self, rng: np.random.Generator, row: Parameters[Floats]) -> Floats:
        return draw_counts(rng, rng.gamma(row.mean / row.dispersion, row.dispersion))

    def cdf(self, y: Floats, row: Parameters[Floats]) -> Floats:
        return counts_up_to(y, row.mean / row.dispersion, row.dispersion)
