"""Exponential families, which the tuned solver for a single linear predictor can fit.

Their score is (y − μ)/V(μ), so a variance and a loss are all that it needs.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from modavg.arrays import Floats
from modavg.families.algebra import Expr
from modavg.families.family import Family, Parameters


class ClassicFamily(Family):
    """The log density is `rest` − trials × `loss`. A dispersion is `scaled`, or has a `limit`."""

    classic = True
    # The dispersion is fitted with the coefficients, and gives this family as it goes to infinity.
    limit: ClassVar["ClassicFamily | None"] = None

    @abstractmethod
    def loss(self, y: Expr, row: Parameters[Expr]) -> Expr:
        """One trial's terms in the mean, in a form that keeps its digits for a large response."""

    def single_loss(self, y: Expr, row: Parameters[Expr]) -> Expr:
        """The loss of a response that is 0 or 1."""
        return self.loss(y, row)

    @abstractmethod
    def rest(self, y: Expr, row: Parameters[Expr]) -> Expr:
        """The other terms; for a `scaled` family, only those that are free of the dispersion."""

    def loss_slopes(self, y: Expr, row: Parameters[Expr]) -> tuple[Expr, Expr]:
        """With a `limit`: the loss's first two derivatives in ln dispersion."""
        raise NotImplementedError

    def minus_two_loglik(self, loss: Floats, n: int) -> Floats:
        """From the total loss of n rows, apart from the `rest`."""
        return 2 * loss

    def stand_in(self, factor: float, trials: Floats) -> tuple[Family, Floats]:
        """With no dispersion: a family with `factor` times the variance, and by row its own."""
        raise NotImplementedError

    @abstractmethod
    def draw_weighted(
        self, rng: np.random.Generator, mean: Floats, weight: Floats, factor: float, own: float
    ) -> Floats:
        """Responses with the variance factor·V(μ)/weight, where V has the dispersion `own`."""
