"""The functions that log densities and links are written with. All take and give expressions."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial import Polynomial, chebyshev
from scipy import special

from modavg.arrays import Floats
from modavg.families.algebra import Expr, Function, Operand, as_expr, combination, where

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)

exp: Function = Function("exp", lambda x: exp(x), logarithm=lambda x: x, exactly=(0, 1))
log1p = Function("log1p", lambda x: 1 / (1 + x), exactly=(0, 0))
sqrt: Function = Function("sqrt", lambda x: 0.5 / sqrt(x), exactly=(0, 0))
rint = Function("rint", lambda x: 0.0)
# Sums and products are reordered, except across this.
grouped = Function("grouped", lambda x: 1.0)
frozen = Function("frozen", lambda x: 0.0, lambda x: x)  # a value that the result does not rest on
_log = Function("log", lambda x: 1 / x)
_abs = Function("abs", lambda x: where(x < 0, -1.0, 1.0))


def log(x: Operand) -> Expr:
    """ln x, in a better form where x is made of functions that have one."""
    x = as_expr(x)
    if x.op == "sum" and not x.args and x.numbers[0] > 0:
        return as_expr(math.log(x.numbers[0]))
    if x.function is not None and x.function.logarithm is not None:
        return x.function.logarithm(x.args[0])
    if x.op == "product" and all(arg.function and arg.function.logarithm for arg in x.args):
        return combination(zip(x.numbers, map(log, x.args), strict=True))
    return _log(x)


def maximum(a: Operand, b: Operand) -> Expr:
    return where(as_expr(a) < b, b, a)


@cache
def held(low: float, high: float) -> Function:
    """x, kept within limits so that nothing overflows. Beyond them, slopes still point home."""
    return Function(
        f"held {low} {high}", lambda x: 1.0, lambda x: where(x > high, high, maximum(x, low))
    )


def _polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """Lowest power first. Alternate terms make two chains, which run side by side."""
    chains = [as_expr(0), as_expr(0)]
    for k in reversed(range(len(coefficients))):
        chains[k % 2] = chains[k % 2] * x**2 + float(coefficients[k])
    return chains[0] + x * chains[1]


def _size(x: Expr) -> Expr:
    """|x|, as one object for x and −x."""
    return _abs(-x if x.op == "sum" and x.numbers[0] < 0 else x)


def _expit(x: Expr) -> Expr:
    small = exp(-_size(x))
    return where(x < 0, small, 1.0) / (1 + small)


softplus: Function = Function(  # ln(1 + eˣ)
    "softplus", lambda x: expit(x), lambda x: maximum(x, 0) + log1p(exp(-_size(x)))
)
expit: Function = Function(
    "expit", lambda x: expit(x) * expit(-x), _expit, logarithm=lambda x: -softplus(-x)
)


def log_add_exp(a: Expr, b: Expr) -> Expr:
    """ln(eᵃ + eᵇ)."""
    return where(a < b, b, a) + softplus(where(a < b, a - b, b - a))


_EXPM1_SERIES = [1 / math.factorial(k) for k in range(1, 9)]
one_minus_exp = Function(  # 1 − e⁻ˣ, for x ≥ 0
    "one_minus_exp",
    lambda x: exp(-x),
    lambda x: where(x < 0.05, x * _polynomial(-x, _EXPM1_SERIES), 1 - exp(-x)),
)


@cache
def _tail_series() -> Sequence[float]:
    def scaled(t: Floats) -> Floats:
        x = 4 * (1 + t) / (1 - t)
        return np.asarray((x + 4) * special.erfcx(x / math.sqrt(2)) / 2)

    nodes = chebyshev.chebpts1(23)
    return list(chebyshev.cheb2poly(chebyshev.chebfit(nodes, scaled(nodes), 22)))


def _scaled_tail(x: Expr) -> Expr:
    """Φ(−|x|)·exp(x²/2). Times |x| + 4, it is smooth in (|x| − 4)/(|x| + 4)."""
    per = 1 / (_size(x) + 4)
    return per * _polynomial((_size(x) - 4) * per, _tail_series())


def _bell(x: Expr) -> Expr:
    return exp(-0.5 * x**2)


def _normal_cdf(x: Expr) -> Expr:
    tail = _bell(x) * _scaled_tail(x)
    return where(x < 0, tail, 1 - tail)


def _log_normal_cdf(x: Expr) -> Expr:
    return where(x < 0, log(_scaled_tail(x)) - 0.5 * x**2, log1p(-_bell(x) * _scaled_tail(x)))


_PEAK = math.exp(-HALF_LOG_2PI)
_mills: Function = Function(  # φ(x)/Φ(x)
    "mills",
    lambda x: -_mills(x) * (x + _mills(x)),
    lambda x: _PEAK * where(x < 0, 1.0, _bell(x)) / where(x < 0, _scaled_tail(x), _normal_cdf(x)),
)
normal_cdf = Function(
    "normal_cdf",
    lambda x: _PEAK * _bell(x),
    _normal_cdf,
    logarithm=Function("log_normal_cdf", _mills, _log_normal_cdf),
)

# Γ(x) = Γ(x + 8)/P(x), with P(x) = x(x + 1)…(x + 7), and Stirling's series is exact to rounding
# from 8 on. So there is no branch, and the derivatives of ln P share one division.
_SHIFT = 8
_RISING = Polynomial.fromroots(-np.arange(_SHIFT))
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)


def _log_p(x: Expr, order: int) -> Expr:
    """A derivative of ln P, from P⁽ᵏ⁾/P as cumulants come from moments."""
    p = [_polynomial(x, list(_RISING.deriv(k).coef)) for k in range(order + 1)]
    if not order:
        return log(p[0])
    moments = [grouped(value / p[0]) for value in p]  # a power of P itself could overflow
    lower = (
        (-float(math.comb(order - 1, k - 1)), grouped(_log_p(x, k)) * moments[order - k])
        for k in range(1, order)
    )
    return moments[order] + combination(lower)


@cache
def _remainder(order: int) -> Function:
    """A derivative of ln Γ(x) − (z − ½) ln z + z − ½ ln 2π, where z = x + 8."""

    def definition(x: Expr) -> Expr:
        per = 1 / (x + _SHIFT)
        falls = (math.prod(range(-2 * j - order, -2 * j)) for j in range(len(_STIRLING)))
        terms = [c * fall for c, fall in zip(_STIRLING, falls, strict=True)]
        return per ** (order + 1) * _polynomial(per**2, terms) - _log_p(x, order)

    return Function(f"remainder {order}", lambda x: _remainder(order + 1)(x), definition)


@cache
def _log_gamma(order: int) -> Function:
    def definition(x: Expr) -> Expr:
        z = x + _SHIFT
        if order < 2:
            main = log(z) - 0.5 / z if order else (z - 0.5) * log(z) - z + HALF_LOG_2PI
        else:
            main = (-1 / z) ** order * math.factorial(order - 2) * (z + (order - 1) / 2)
        return main + _remainder(order)(x)

    name, exactly = f"log_gamma {order}", None if order else (1.0, 0.0)
    return Function(name, lambda x: _log_gamma(order + 1)(x), definition, exactly=exactly)


def log_gamma(x: Operand) -> Expr:
    """ln Γ(x), for x from 10⁻⁶⁰ to 10³⁵."""
    return _log_gamma(0)(x)


def log_rising(a: Expr, count: Expr) -> Expr:
    """ln Γ(a + count) − ln Γ(a), which keeps its digits as a → ∞."""
    z, remainder = a + _SHIFT, _remainder(0)
    main = (z + count - 0.5) * log1p(count / z) + count * (log(z) - 1)
    return main + remainder(a + count) - remainder(a)


def log_gamma_gap(a: Expr) -> Expr:
    """a ln a − a − ln Γ(a), which keeps its digits as a → ∞."""
    main = _SHIFT - HALF_LOG_2PI - a * log1p(_SHIFT / a) - (_SHIFT - 0.5) * log(a + _SHIFT)
    return main - _remainder(0)(a)
