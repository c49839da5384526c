"""`NestedPair`: the testbed of Kabaila, Welsh and Wijethunga, for every interval method."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modavg.arrays import Floats
from modavg.coverage.pair.curves import Curves
from modavg.coverage.pair.models import TwoModels, two_models
from modavg.coverage.pair.weight_law import weight_exceeds
from modavg.criteria import Criterion
from modavg.docstrings import documented
from modavg.errors import ModavgError
from modavg.intervals import alpha_of, method_named

_LARGEST_SIZE = 10**12
_LARGEST_GAMMA_HAT = 1e139
_MOST_CURVES = 32


class MinCoverage(NamedTuple):
    coverage: float
    gamma: float


class MaxLength(NamedTuple):
    length: float
    gamma: float


@dataclass(frozen=True, kw_only=True)
class NestedPair:
    """A normal linear model, and its submodel under one constraint τ = c′β − t = 0.

    γ is τ over the standard deviation of its estimate, and γ̂ is the t statistic for τ = 0.

    Methods take a number or an array, and return the same. Results are accurate to 1e-8.

    Parameters
    ----------
    m : int or float
        The global model's residual degrees of freedom; ``math.inf`` gives the large-sample limit.
    p : int
        Its number of coefficients.
    rho : float
        The correlation between its estimates of the target and of τ.
    criterion : str, float or callable, default "aic"
        As for `all_subsets`.

    Examples
    --------
    >>> import modavg as ma
    >>> round(ma.NestedPair(m=10, p=3, rho=0.7).coverage(1.5), 6)
    0.95
    """

    m: float
    p: int
    rho: float
    criterion: Criterion = "aic"
    _models: TwoModels = field(init=False, repr=False, compare=False)
    _kept: dict[tuple[str, float], Curves] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        _check_setting(self.m, self.p, self.rho)
        # Coverage and length are even in ρ, and the limits at (−ρ, x) are those at (ρ, −x).
        models = two_models(self.m, self.p, abs(self.rho), self.criterion)
        object.__setattr__(self, "_models", models)
        object.__setattr__(self, "_kept", {})

    @classmethod
    def from_rho_hc(cls, *, m: float, p: int, rho_hc: float, criterion: Criterion = "aic") -> Self:
        """The pair with this value of Hjort and Claeskens's parameter.

        Parameters
        ----------
        m : int or float
            The global model's residual degrees of freedom, or ``math.inf``.
        p : int
            Its number of coefficients.
        rho_hc : float
            The parameter, −ρ/√(1 − ρ²).
        criterion : str, float or callable, default "aic"
            As for `all_subsets`.

        Returns
        -------
        NestedPair

        Examples
        --------
        >>> import modavg as ma
        >>> round(ma.NestedPair.from_rho_hc(m=10, p=3, rho_hc=2 / 3).rho, 3)
        -0.555
        """
        if not _is_real(rho_hc) or math.isnan(rho_hc):
            raise ModavgError(f"rho_hc must be a number, not {rho_hc!r}.", "Give one such as 2/3.")
        return cls(m=m, p=p, rho=-math.sin(math.atan(rho_hc)), criterion=criterion)

    @property
    def rho_hc(self) -> float:
        """Hjort and Claeskens's parameter, −ρ/√(1 − ρ²)."""
        s = self._models.s
        return -self.rho / s if s else -self.rho * math.inf

    @property
    def criterion_name(self) -> str:
        """The criterion as it is printed, such as "AIC"."""
        return self._models.weighting.name

    @documented
    def coverage(self, gamma: ArrayLike, *, method: str = "mirror", level: float = 0.95) -> Any:
        """The probability that the interval, ends included, holds the target.

        Parameters
        ----------
        {gamma}
        {pair_method}

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        {two_models}
        >>> round(pair.coverage(1.5, method="buckland"), 3)
        0.926
        """
        return _elementwise(self._curves(method, level).coverage, "gamma", gamma)

    @documented
    def min_coverage(self, *, method: str = "mirror", level: float = 0.95) -> MinCoverage:
        """The infimum of the coverage over all γ, and the γ ≥ 0 at which it lies.

        `gamma` is `math.inf` where the infimum is approached far out, and 0 on a flat curve.
        At |ρ| = 1 it is also 0 where the infimum is approached as γ → 0, but not reached at 0.

        Parameters
        ----------
        {pair_method}

        Returns
        -------
        MinCoverage
            With ``coverage`` and ``gamma``.

        Examples
        --------
        {two_models}
        >>> round(pair.min_coverage(method="mata").coverage, 3)
        0.931
        """
        return MinCoverage(*self._curves(method, level).minimum)

    @documented
    def scaled_expected_length(
        self, gamma: ArrayLike, *, method: str = "mirror", level: float = 0.95
    ) -> Any:
        """Expected length, over that of the global interval with the same minimum coverage.

        Parameters
        ----------
        {gamma}
        {pair_method}

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        {two_models}
        >>> round(pair.scaled_expected_length(0), 3)
        0.923
        """
        return _elementwise(self._curves(method, level).scaled_length, "gamma", gamma)

    @documented
    def max_scaled_expected_length(
        self, *, method: str = "mirror", level: float = 0.95
    ) -> MaxLength:
        """The supremum of the scaled expected length, and the γ ≥ 0 at which it lies.

        Parameters
        ----------
        {pair_method}

        Returns
        -------
        MaxLength
            With ``length`` and ``gamma``.

        Examples
        --------
        {two_models}
        >>> round(pair.max_scaled_expected_length().length, 3)
        1.055
        """
        return MaxLength(*self._curves(method, level).longest)

    @documented
    def centre(self, gamma_hat: ArrayLike, *, method: str = "mirror", level: float = 0.95) -> Any:
        """The interval's midpoint less the global estimate, in the latter's standard errors.

        Parameters
        ----------
        {gamma_hat}
        {pair_method}

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        {two_models}
        >>> round(pair.centre(1), 3)
        -0.017
        """
        return self._combined_limits(gamma_hat, 1, method, level)

    @documented
    def half_width(
        self, gamma_hat: ArrayLike, *, method: str = "mirror", level: float = 0.95
    ) -> Any:
        """Half the interval's length, in standard errors of the global estimate.

        Parameters
        ----------
        {gamma_hat}
        {pair_method}

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        {two_models}
        >>> round(pair.half_width(1), 3)
        2.056
        """
        return self._combined_limits(gamma_hat, -1, method, level)

    @documented
    def weight(self, gamma_hat: ArrayLike) -> Any:
        """The submodel's weight.

        Parameters
        ----------
        {gamma_hat}

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        {two_models}
        >>> round(pair.weight(1), 3)
        0.594
        """
        return _elementwise(
            lambda x: special.expit(self._models.log_odds(_bounded(x))), "gamma_hat", gamma_hat
        )

    @documented
    def weight_exceeds(self, epsilon: float, gamma: ArrayLike = 0) -> Any:
        """The probability that the submodel's weight exceeds ε. It is largest at γ = 0.

        Parameters
        ----------
        epsilon : float
            A weight, between 0 and 1.
        {gamma}

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        {two_models}
        >>> round(pair.weight_exceeds(0.5), 3)
        0.774
        """
        if not _is_real(epsilon) or not 0 < epsilon < 1:
            raise ModavgError(
                f"epsilon must lie strictly between 0 and 1, not at {epsilon!r}.",
                "Give it as a weight, such as 0.05.",
            )
        return _elementwise(lambda g: weight_exceeds(self._models, epsilon, g), "gamma", gamma)

    def _combined_limits(self, gamma_hat: ArrayLike, sign: int, method: str, level: float) -> Any:
        chosen, alpha = method_named(method), alpha_of(level)

        def combined(x: Floats) -> Floats:
            signed = math.copysign(1, self.rho) * _bounded(x)
            records = self._models.records(signed, np.zeros_like(x))
            lower, upper = chosen.limits(records, alpha)
            return (upper + sign * lower) / 2

        return _elementwise(combined, "gamma_hat", gamma_hat)

    def _curves(self, method: str, level: float) -> Curves:
        chosen, alpha = method_named(method), alpha_of(level)
        curves = self._kept.get((chosen.name, alpha))
        if curves is None:
            if len(self._kept) >= _MOST_CURVES:
                self._kept.clear()
            curves = self._kept[chosen.name, alpha] = Curves(self._models, chosen, alpha)
        return curves


def _bounded(x: Floats) -> Floats:
    return np.clip(x, -_LARGEST_GAMMA_HAT, _LARGEST_GAMMA_HAT)


def numbers(name: str, given: ArrayLike) -> Floats:
    """`given` as an array of floats, none of them missing."""
    remedy = "Give a number, or an array of numbers."
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ModavgError(f"{name} is not numeric: {error}.", remedy) from error
    if np.isnan(values).any():
        raise ModavgError(f"{name} holds a missing value.", remedy)
    return values


def _elementwise(f: Callable[[Floats], Floats], name: str, given: ArrayLike) -> Any:
    values = numbers(name, given)
    result = f(values.ravel()).reshape(values.shape) if values.size else values
    return result if result.ndim else float(result)


def _is_real(value: object) -> bool:
    return isinstance(value, Real)


def _is_size(value: Any) -> bool:
    return _is_real(value) and 1 <= value <= _LARGEST_SIZE and value % 1 == 0


def _check_setting(m: float, p: int, rho: float) -> None:
    if not (_is_size(m) or (_is_real(m) and m == math.inf)):
        raise ModavgError(
            f"m must be a whole number from 1 to 10^12, or infinite, not {m!r}.",
            "It is n − p, and σ cannot be estimated without one residual degree of freedom.",
        )
    if not _is_size(p):
        raise ModavgError(
            f"p must be a whole number from 1 to 10^12, not {p!r}.",
            "Count the global model's coefficients, with the intercept.",
        )
    if not _is_real(rho) or not -1 <= rho <= 1:
        raise ModavgError(
            f"rho is a correlation, so it must lie from −1 to 1, not at {rho!r}.",
            "Give the correlation between the estimates of the target and of the constraint.",
        )
