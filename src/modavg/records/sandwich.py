"""Sandwich variances of a working fit, HC2 or CR2, and what they say against the model's own.

In orthonormal coordinates the rows are q_i, a target is a vector b, and its estimate is Σ c_i y_i
with c_i = q_i·b. Then s_R² = Σ_units (Σ c_i e_i/√(1 − h_i))² is a quadratic form in b, so one pass
over the rows serves every target. Its degrees of freedom ν are needed only where s_R is large.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from modavg.arrays import Bools, Floats
from modavg.records.estimates import product
from modavg.records.meat import ALONE, by_rows, by_units, quadratic_form
from modavg.records.pivot import WorkingFit
from modavg.records.quadratic.factor import factorise_rows
from modavg.records.trend import HIGH_LEVERAGE, Trend, trend_of
from modavg.records.units import Units

_TOO_FEW, _ENOUGH = 3, 6  # groups; three leave the sandwich a degree of freedom or two


class RobustErrors(NamedTuple):
    """By target, what the residuals say of its variance."""

    model_error: Floats
    ratio: Floats  # of the robust standard error to the model's
    df: Floats  # ν; infinite where it was not needed
    strength: Floats  # how far the guard moves a limit: from 0, where it is quiet, to 1
    trend_ratio: Floats  # the same two for the trend in the residuals' size
    trend_strength: Floats
    z: Floats  # s_R²/s² − 1 over its standard deviation, given the residuals' kurtosis
    skewness: Floats  # of z

    @classmethod
    def quiet(cls, count: int) -> "RobustErrors":
        return cls(*np.repeat([[1], [1], [np.inf], [0], [1], [0], [0], [0]], count, axis=1))

    @property
    def std_error(self) -> Floats:
        return self.ratio * self.model_error

    @property
    def pulls(self) -> tuple[tuple[Floats, Floats], ...]:
        """The ratios towards which limits move, in turn, each with its strength."""
        return (self.ratio, self.strength), (self.trend_ratio, self.trend_strength)

    def chance(self) -> Floats:
        """How often a right model would give so large a z: by a χ² with the same skewness."""
        df = 8 / np.maximum(self.skewness, 1e-3) ** 2
        return np.asarray(special.chdtrc(df, df + self.z * np.sqrt(2 * df)))


@dataclass(frozen=True, eq=False)
class Sandwich:
    fit: WorkingFit
    root: Floats  # b = root·a
    meat: Floats  # in units of the dispersion
    powers: Floats  # of the residuals' sizes; see `meat.POWERS`
    alone: Floats  # the rows q with leverage 1
    find_units: Callable[[], Units]
    trend: Trend | None = None
    most_strength: float = 1.0

    @classmethod
    def of(cls, fit: WorkingFit) -> "Sandwich":
        root = np.ascontiguousarray(_root_of_bread(fit).T)
        if fit.units is not None:
            groups = by_units(fit, fit.units, root)
            most = min(max((len(groups.ends) - _TOO_FEW) / (_ENOUGH - _TOO_FEW), 0), 1)
            units = partial(Units.of_groups, groups, root)
            return cls(fit, root, groups.meat, groups.powers, groups.alone, units, None, most)
        sums, alone, trend = by_rows(fit, root), np.empty((0, len(root))), None
        h = sums.leverages
        highest = h.max()
        if highest >= ALONE:
            alone, h[h >= ALONE] = fit.matrix[h >= ALONE] @ root.T, 0
        if fit.normal_errors and highest > HIGH_LEVERAGE:
            trend = trend_of(fit, root, sums, len(alone))
        rows = partial(Units.of_rows, fit, root, sums, alone)
        return cls(fit, root, sums.meat, sums.powers, alone, rows, trend)

    @cached_property
    def _units(self) -> Units:
        return self.find_units()

    @cached_property
    def columns(self) -> Floats:
        """The fit's columns, in the coordinates of b."""
        scale = np.maximum(np.sqrt((self.root * self.root).sum(axis=0)), 1e-300)
        with suppress(np.linalg.LinAlgError):  # a direction that no row informs
            return np.asarray(np.linalg.inv(self.root / scale).T / scale)
        return np.asarray(np.linalg.pinv(self.root / scale).T / scale)

    def whitened(self, vectors: Floats) -> Floats:
        """A column b for each row a of `vectors`."""
        return product(self.root[:, : vectors.shape[1]], vectors.T)

    def errors(self, b: Floats) -> RobustErrors:
        fit, length, found = (
            self.fit,
            np.sqrt(np.einsum("ij,ij->j", b, b)),
            RobustErrors.quiet(b.shape[1]),
        )
        b = b / np.maximum(length, 1e-300)
        found.model_error[:] = length * math.sqrt(fit.dispersion)
        # The share of the variance that comes from rows with leverage 1 is taken on trust.
        trusted = (length == 0) * 1.0
        if len(self.alone):
            trusted = np.minimum(trusted + (product(self.alone, b) ** 2).sum(axis=0), 1)
            found.df[:] = fit.df / np.maximum(trusted * trusted, 1e-100)
        tested = trusted < ALONE
        always = tested & fit.sampling_weights
        if self.trend is not None:
            found.trend_ratio[:] = np.sqrt(quadratic_form(self.trend.meat, b) + trusted)
            found.trend_strength[tested & (found.trend_ratio > 1)] = self.trend.strength
            always |= found.trend_strength > 0
        seen = quadratic_form(self.meat, b)
        found.ratio[:] = np.sqrt(seen + trusted)
        asked = np.flatnonzero((tested & (found.ratio > 1)) | always)
        if len(asked):
            rest = 1 - trusted[asked]
            excess = seen[asked] / rest - 1
            share, skewness = self._variation(b[:, asked], excess, always[asked])
            z, (spread, skew) = excess / self._spread(share), self._shape_of_squares
            found.df[asked] = 1 / (share * rest * rest + (1 - rest) ** 2 / fit.df)
            found.strength[asked] = self.most_strength * np.minimum(np.maximum(z - fit.onset, 0), 1)
            found.z[asked], found.skewness[asked] = np.maximum(z, 0) / spread, skewness * skew
        return found

    def _spread(self, share: Floats) -> Floats:
        """The standard deviation of s_R²/s² under normal errors, from 1/ν."""
        m = self.fit.df
        return np.sqrt(np.maximum((share - 1 / m) * (2 / (1 + 2 / m)), 1e-12))

    def _variation(self, b: Floats, excess: Floats, always: Bools) -> tuple[Floats, Floats]:
        """1/ν, and the skewness that s_R²/s² would have if the squared residuals' were 1."""
        units = self._units
        sums = units.sums(b)
        share = units.reciprocal_df(sums)
        matters = always | (excess > self.fit.onset * self._spread(share))
        exact = np.flatnonzero(matters & units.needs_pairs(sums))
        if len(exact):
            pairs = np.zeros(len(share))
            pairs[exact] = units.all_pairs(b[:, exact])
            share[exact] = units.reciprocal_df(sums, pairs)[exact]
        # An estimated dispersion takes the rows' mean weight off each.
        mean = sums.first / (self.fit.df + len(b))
        second = np.maximum(sums.second - mean * sums.first, 1e-100)
        third = sums.third - mean * (3 * sums.second - 2 * mean * sums.first)
        return share, np.minimum(third / (second * np.sqrt(second)), 1)

    @cached_property
    def _shape_of_squares(self) -> tuple[float, float]:
        """The squared residuals' spread over that of normal ones, and their skewness.

        Skewed or heavy-tailed responses have more of both, and neither is taken to be less.
        """
        count, _, *sums = self.powers.tolist()
        mean = max(sums[0] / max(count, 1), 1e-50)
        second, third = sums[1] / max(count, 1) / mean**2, sums[2] / max(count, 1) / mean**3
        variance = max(second - 1, 2)
        return math.sqrt(variance / 2), max(third - 3 * second + 2, 8) / variance**1.5


def _root_of_bread(fit: WorkingFit) -> Floats:
    """L, with L·L′ the inverse information. Directions that no row informs are left out."""
    if fit.root is not None:
        return fit.root
    order = np.arange(fit.matrix.shape[1])
    factor = factorise_rows(
        fit.matrix,
        fit.residuals,
        weights=None,
        intercept=False,
        order=order,
        names=("",) * len(order),
    )
    _, singular, axes = np.linalg.svd(factor.root)
    kept = singular > 1e-13 * singular[0]
    return np.asarray(factor.basis.T @ axes[kept].T / singular[kept], dtype=float)
