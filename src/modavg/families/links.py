"""Links: how a linear predictor η gives a mean, or another parameter."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modavg.arrays import Floats
from modavg.families.algebra import Expr
from modavg.families.compiled import predictor, with_slope
from modavg.families.functions import exp, expit, held, normal_cdf, one_minus_exp

_FARTHEST = 300.0  # |ln μ| beyond which squares would leave the range of doubles


@dataclass(frozen=True)
class Link(ABC):
    name: ClassVar[str]
    bounded: ClassVar[bool] = False  # whether η must be positive
    # η is held within these limits, where nothing overflows.
    reach: ClassVar[tuple[float, float] | None] = None
    most: ClassVar[float] = 1.0  # with a reach, the mean runs from 0 to this

    @abstractmethod
    def of(self, mean: Floats) -> Floats:
        """η at this mean."""

    @abstractmethod
    def mean(self, eta: Expr) -> Expr: ...

    def complement(self, eta: Expr) -> Expr:
        """1 − μ. Links for proportions give it without cancellation."""
        return 1 - self.mean(eta)

    def typical(self, offset: Floats) -> float:
        """The offset that a fit with a constant mean is started for."""
        return float(offset.min() if self.bounded else offset.mean())

    def within_reach(self, eta: Expr) -> Expr:
        return eta if self.reach is None else held(*self.reach)(eta)

    def inverse(self, linear_predictor: ArrayLike) -> tuple[Floats, Floats]:
        """The mean and its slope. Outside the link's domain, they are those at its edge."""
        eta = np.asarray(linear_predictor, dtype=float)
        mean = self.mean(self.within_reach(predictor(0)))
        means, slopes = with_slope(mean, np.asarray(np.maximum(eta, 0.0)) if self.bounded else eta)
        if self.reach is not None and (endless := np.isinf(eta)).any():
            means[endless] = np.where(eta[endless] < 0, 0.0, self.most)
        return means, slopes


class Logit(Link):
    name, reach = "logit", (-_FARTHEST, _FARTHEST)

    def of(self, mean: Floats) -> Floats:
        return np.asarray(special.logit(mean))

    def mean(self, eta: Expr) -> Expr:
        return expit(eta)

    def complement(self, eta: Expr) -> Expr:
        return expit(-eta)


class Probit(Link):
    name, reach = "probit", (-24.0, 24.0)

    def of(self, mean: Floats) -> Floats:
        return np.asarray(special.ndtri(mean))

    def mean(self, eta: Expr) -> Expr:
        return normal_cdf(eta)

    def complement(self, eta: Expr) -> Expr:
        return normal_cdf(-eta)


class Cloglog(Link):
    name, reach = "cloglog", (-_FARTHEST / 2, 5.7)

    def of(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    def mean(self, eta: Expr) -> Expr:
        return one_minus_exp(exp(eta))

    def complement(self, eta: Expr) -> Expr:
        return exp(-exp(eta))


class Log(Link):
    name, reach, most = "log", (-_FARTHEST, _FARTHEST), np.inf

    def of(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, eta: Expr) -> Expr:
        return exp(eta)

    def typical(self, offset: Floats) -> float:
        return float(offset.max() + np.log(np.exp(offset - offset.max()).mean()))


class Sqrt(Link):
    name, bounded = "sqrt", True

    def of(self, mean: Floats) -> Floats:
        return np.sqrt(mean)

    def mean(self, eta: Expr) -> Expr:
        return eta**2


class Identity(Link):
    name = "identity"

    def of(self, mean: Floats) -> Floats:
        return np.positive(mean)

    def mean(self, eta: Expr) -> Expr:
        return eta


class PositiveIdentity(Identity):
    bounded = True


class Inverse(Link):
    name, bounded = "inverse", True

    def of(self, mean: Floats) -> Floats:
        return np.reciprocal(mean)

    def mean(self, eta: Expr) -> Expr:
        return 1 / eta


FOR_PROPORTIONS = (Logit(), Probit(), Cloglog())
FOR_COUNTS = (Log(), Sqrt(), PositiveIdentity())
