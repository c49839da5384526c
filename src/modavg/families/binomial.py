"""Successes out of trials, and the same with a factor ĉ in the variance."""

import numpy as np
from scipy import special

from modavg.arrays import Floats
from modavg.errors import ModavgError
from modavg.families.algebra import Expr, where
from modavg.families.classic import ClassicFamily
from modavg.families.family import Family, Parameters, family_named, register
from modavg.families.functions import log, log_gamma
from modavg.families.links import FOR_PROPORTIONS
from modavg.families.supports import Successes, is_fractional


def log_ways(y: Expr, trials: Expr) -> Expr:
    """The logarithm of the binomial coefficient."""
    return log_gamma(trials + 1) - log_gamma(trials * y + 1) - log_gamma(trials * (1 - y) + 1)


def draw_successes(rng: np.random.Generator, chance: Floats, trials: Floats) -> Floats:
    if (trials == 1).all():
        return (rng.random(chance.shape) < chance).astype(float)
    return np.asarray(rng.binomial(np.round(trials).astype(np.int64), chance) / trials)


@register
class Binomial(ClassicFamily):
    name = "binomial"
    support, links = Successes(), FOR_PROPORTIONS
    concave_links = ("logit", "probit", "cloglog")
    overdispersion_remedy = 'Use family "quasibinomial" or "beta_binomial".'

    def log_density(self, y: Expr, row: Parameters[Expr]) -> Expr:
        return self.rest(y, row) - row.trials * self.loss(y, row)

    def loss(self, y: Expr, row: Parameters[Expr]) -> Expr:
        return -y * log(row.mean) - (1 - y) * log(row.complement)

    def single_loss(self, y: Expr, row: Parameters[Expr]) -> Expr:
        return -log(where(y > 0.5, row.mean, row.complement))

    def rest(self, y: Expr, row: Parameters[Expr]) -> Expr:
        return log_ways(y, row.trials)

    def variance(self, row: Parameters[Expr]) -> Expr:
        return row.mean * row.complement / row.trials

    def draw(self, rng: np.random.Generator, row: Parameters[Floats]) -> Floats:
        return draw_successes(rng, row.mean, row.trials)

    def draw_weighted(
        self, rng: np.random.Generator, mean: Floats, weight: Floats, factor: float, own: float
    ) -> Floats:
        if is_fractional(weight).any():
            raise ModavgError(
                "A binomial response with fractional weights cannot be simulated.",
                "Use whole weights, which count trials.",
            )
        trials, chance = np.round(weight), np.clip(mean, 1e-100, 1 - 1e-16)
        if factor > 1:
            # Beta-binomial, whose variance is 1 + (trials − 1)/(size + 1) times the binomial's.
            size = np.maximum((trials - 1) / (factor - 1) - 1, 1e-3)
            chance = rng.beta(size * chance, size * (1 - chance))
        return draw_successes(rng, chance, trials)

    def stand_in(self, factor: float, trials: Floats) -> tuple[Family, Floats]:
        return family_named("beta_binomial"), np.maximum((trials - factor) / (factor - 1), 1e-9)

    def cdf(self, y: Floats, row: Parameters[Floats]) -> Floats:
        count = np.round(y * row.trials)
        below = special.betainc(np.maximum(row.trials - count, 1), count + 1, row.complement)
        return np.where(y < 1, below, 1.0)


@register
class Quasibinomial(Binomial):
    name, title, quasi = "quasibinomial", "quasi-binomial", True
    overdispersion_remedy = 'Try family "beta_binomial".'
