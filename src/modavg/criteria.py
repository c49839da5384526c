"""Fit statistics → log weights.

A model's *misfit* is the part of its criterion that depends on the data. In a linear model it is
U/σ̂², its extra residual sum of squares in units of the global model's residual variance; in any
other it is −2ℓ/ĉ, up to a constant. Its *kind* indexes the tables of what does not depend on the
data: penalty and degrees of freedom. The engines use the number of coefficients as the kind.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.errors import ModavgError, unknown
from modavg.numerics import softmax
from modavg.numerics.elementary import UNDERFLOW, log1p
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, pointer, row, store
from modavg.numerics.shapes import require_shapes
from modavg.numerics.softmax import NOTHING
from modavg.numerics.tiles import scratch, tiled

Ratio: TypeAlias = Callable[[Any, Any], Any]
Criterion: TypeAlias = str | float | Ratio

_NAMES = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "cp": "Cp"}
_QUASI_NAMES = ("qaic", "qaicc")
_LARGEST_PENALTY = 1e6

_MOST_POWER = 4096  # rounding errors grow with the power
# r(x, y) need not exist at x = 0, which has probability 0.
_LEAST_RATIO = 1e-12


@inline
def log_weight(misfit: Any, penalty: Any, power: float, rss: float) -> Any:
    """−C/2, where the data enter as n·ln(RSS_K/RSS) if power = n, or as they are if power = 0."""
    if power > 0:
        misfit = power * log1p(misfit * (1 / rss))
    return -0.5 * (misfit + penalty)


@kernel
def fill_log_weights(
    misfit: Floats, kind: Ints, penalty: Floats, power: float, rss: float, out: Floats
) -> None:
    chunks, models, _ = out.shape
    for c in range(chunks):
        for i in range(models):
            value = log_weight(row(misfit, c, i), row(penalty, c, pointer(kind)[i]), power, rss)
            store(pointer(out), (c * models + i) * WIDTH, value)


@dataclass(frozen=True)
class Weights:
    """A tile of weights relative to exp(shift), and their total. Both are by lane, or shared."""

    relative: Floats
    shift: Floats
    total: Floats


@dataclass(frozen=True)
class Weighting:
    """A criterion, bound to a number of rows and to the kinds of model."""

    criterion: Criterion
    name: str
    n: float
    rss: float  # the global model's RSS/σ̂², which is m; infinite where σ is known
    n_params: Floats
    penalty: Floats  # by kind

    @property
    def known_scale(self) -> bool:
        """Whether m is infinite, so that no σ̂ moves with the misfit."""
        return math.isinf(self.rss)

    @property
    def power(self) -> float:
        """n if the data enter the criterion as n·ln(RSS_K/RSS), and else 0."""
        return 0.0 if self.known_scale or self.criterion == "cp" else self.n

    @property
    def is_likelihood(self) -> bool:
        """Whether the weights are a penalty times RSS_K^(−n/2)."""
        return self.power > 0 and not callable(self.criterion)

    def log_weights(self, kind: Ints, misfit: Floats) -> Floats:
        """Unnormalised log weights; `kind` and `misfit` broadcast against each other."""
        if not callable(self.criterion):
            result: Floats = log_weight(misfit, self.penalty[kind], self.power, self.rss)
            return result
        dropped = (self.n_params[-1] - self.n_params[kind]).astype(np.int64)
        x, y = np.broadcast_arrays(np.maximum(misfit / self.rss, _LEAST_RATIO), dropped)
        ratio = np.ones(x.shape)
        ratio[y > 0] = _ratios(self.criterion, x[y > 0], y[y > 0])
        with np.errstate(divide="ignore"):
            return np.log(ratio)

    def noise_log_weights(self) -> Floats:
        """By kind, the log weight if each coefficient helped just as much as chance expects."""
        spare = self.n_params.max() - self.n_params
        if self.is_likelihood:
            spare = np.maximum(self.n - self.n_params + 1, 1) - self.rss
        return self.log_weights(np.arange(len(spare)), spare)

    def weights(
        self, kind: Ints, misfit: Floats, *, floor: Floats | None = None, only: Any = None
    ) -> Weights:
        """Weigh a tile of misfits. Log weights up to `floor`, and outside `only`, count as −∞."""
        if misfit.shape[2] == 1 and only is None and (floor is None or np.ptp(floor) == 0):
            logs = self.log_weights(kind, misfit.ravel())
            return self.shared_weights(logs, NOTHING if floor is None else floor[0])
        chunks = len(misfit) if only is None else len(only)
        if floor is not None:
            chunks = len(floor) // WIDTH
        values, summary = (
            scratch("weights", chunks, len(kind), WIDTH),
            np.empty((2, chunks * WIDTH)),
        )
        require_shapes((kind, misfit.shape[1:2]))
        least = np.full((1, 1, 1), NOTHING) if floor is None else floor.reshape(-1, 1, WIDTH)
        if only is None and self.tops is not None:
            n = int(self.n)
            softmax.from_powers(misfit, kind, self.tops, 1 / self.rss, n, least, values, summary)
            return Weights(values, *summary)
        if callable(self.criterion):
            values[:] = self.log_weights(kind[:, None], misfit)
        else:
            fill_log_weights(misfit, kind, tiled(self.penalty), self.power, self.rss, values)
        if only is not None:
            values[~only] = NOTHING
        softmax.from_logs(least, values, summary)
        return Weights(values, *summary)

    @cached_property
    def tops(self) -> Floats | None:
        """exp(−penalty/n), where a weight can be taken as a power without losing digits."""
        if not self.is_likelihood or not 2 <= self.n <= _MOST_POWER or self.n % 1:
            return None
        exponents = tiled(self.penalty) / self.n
        if (np.isfinite(exponents) & (exponents > -UNDERFLOW / 4)).any():
            return None
        return np.exp(-exponents)

    @staticmethod
    def shared_weights(logs: Floats, floor: float) -> Weights:
        """The weights of one data set, from its log weights."""
        top = max(logs.max(), NOTHING)
        relative = np.exp(np.maximum(logs - top, UNDERFLOW))
        relative[logs <= max(floor, top + UNDERFLOW)] = 0
        return Weights(relative.reshape(1, -1, 1), np.array([top]), relative.sum(keepdims=True))


def weighting(
    criterion: Criterion, *, n: float, n_params: Floats, rss: float = math.inf
) -> Weighting:
    """Bind a criterion. `n_params` counts σ too, by kind; the last kind is the global model's."""
    n, rss, k = float(n), float(rss), np.asarray(n_params, dtype=float)
    if callable(criterion):
        if math.isinf(rss):
            raise ModavgError(
                "A function r(x, y) needs the residual sum of squares of a normal linear model.",
                'Use "aic", "aicc", "bic" or a number as the criterion.',
            )
        _check_conditions(criterion, int(k[-1] - k[0]))
        return Weighting(criterion, "r(x, y)", n, rss, k, np.zeros_like(k))
    if isinstance(criterion, str):
        key = criterion.strip().lower()
        key = key[1:] if key in _QUASI_NAMES else key
        if key not in _NAMES:
            raise unknown("criterion", criterion, _NAMES)
        return Weighting(key, _NAMES[key], n, rss, k, _named_penalty(key, n, k))
    if not isinstance(criterion, Real) or not 0 <= criterion <= _LARGEST_PENALTY:
        raise ModavgError(
            f"The criterion {criterion!r} is not a name, a function or a penalty from 0 to 10^6.",
            'Use "aic", "aicc", "bic", "cp", a penalty per parameter such as 4, or r(x, y).',
        )
    return Weighting(
        float(criterion), f"GIC({float(criterion):g})", n, rss, k, float(criterion) * k
    )


def _named_penalty(name: str, n: float, k: Floats) -> Floats:
    if name == "bic":
        if math.isinf(n):
            raise ModavgError(
                "BIC has no limit as m → ∞, because its penalty ln n grows without bound.",
                "Give a finite m, or a number as the criterion.",
            )
        return math.log(n) * k
    if name == "aicc" and math.isfinite(n):
        spare = n - k - 1
        return np.divide(2 * k * n, spare, out=np.full_like(k, np.inf), where=spare > 0)
    return 2 * k


def _ratios(r: Ratio, x: Floats, y: Ints) -> Floats:
    """r at each (x, y), whether it takes arrays or only numbers."""
    with np.errstate(over="ignore", under="ignore"):
        try:
            values = np.broadcast_to(np.asarray(r(x, y), dtype=float), x.shape)
        except (TypeError, ValueError):
            # NumPy's numbers overflow to infinity where Python's raise.
            values = np.array([r(*pair) for pair in zip(x, y, strict=True)], dtype=float)
    if not np.all((values >= 0) & np.isfinite(values)):
        raise ModavgError(
            "The criterion r(x, y) returned a negative, infinite or missing value.",
            "Make it a finite positive number for every x > 0 and y ≥ 1.",
        )
    return values


def _check_conditions(r: Ratio, most_dropped: int) -> None:
    """Conditions C1 and C2 of Kabaila (2018), on a grid."""
    x = np.append(np.geomspace(_LEAST_RATIO, 1e6, 181), 1e100)
    x, y = np.meshgrid(x, np.arange(1, max(most_dropped, 1) + 1))
    try:
        values = _ratios(r, x[:, :-1].ravel(), y[:, :-1].ravel()).reshape(len(x), -1)
    except ModavgError:
        raise
    except (TypeError, ValueError, ArithmeticError) as error:
        raise ModavgError(
            f"The criterion could not be evaluated as r(x, y): {error}.",
            "Give a function of x = U/RSS and y = the number of dropped coefficients.",
        ) from error
    try:
        far = _ratios(r, x[:, -1], y[:, -1])
    except OverflowError:  # a power in its denominator
        far = np.zeros(len(x))
    slack = 1 + 1e-9
    if np.any(values[:, 1:] > slack * values[:, :-1]) or np.any(far >= 1e-6 * values[:, 0]):
        raise ModavgError(
            "The criterion r(x, y) breaks condition C1: it must fall towards 0 as x grows.",
            "Give a worse fit less weight, as in exp(y) / (1 + x) ** (n / 2).",
        )
    if np.any(slack * values[1:] < values[:-1]):
        raise ModavgError(
            "The criterion r(x, y) breaks condition C2: it must not fall as y grows.",
            "At equal fit, give the model that drops more coefficients at least as much weight.",
        )
