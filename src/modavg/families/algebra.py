"""Expressions that can be differentiated, so that a family writes its log density only once.

Arithmetic on an `Expr` builds a graph in which equal parts are one object, like terms are
collected and a factor cancels its reciprocal. `evaluate` computes a graph with NumPy, and
`compiled` turns it into vector instructions.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from typing import Any, TypeAlias

Operand: TypeAlias = "Expr | float"


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """One operation. `numbers` are a sum's coefficients and constant, or a product's powers."""

    op: str
    args: tuple["Expr", ...]
    numbers: tuple[float, ...]
    inputs: frozenset[str]
    digest: str  # the same in every process: it orders terms, and names compiled code
    function: "Function | None" = None

    def __add__(self, other: Operand) -> "Expr":
        return combination([(1.0, self), (1.0, as_expr(other))])

    def __sub__(self, other: Operand) -> "Expr":
        return combination([(1.0, self), (-1.0, as_expr(other))])

    def __rsub__(self, other: float) -> "Expr":
        return as_expr(other) - self

    def __neg__(self) -> "Expr":
        return combination([(-1.0, self)])

    def __mul__(self, other: Operand) -> "Expr":
        return _product([(1, self), (1, as_expr(other))])

    def __truediv__(self, other: Operand) -> "Expr":
        return _product([(1, self), (-1, as_expr(other))])

    def __rtruediv__(self, other: float) -> "Expr":
        return as_expr(other) / self

    def __pow__(self, power: int) -> "Expr":
        if not isinstance(power, int):
            raise TypeError("Only whole powers are known. Write exp(power * log(x)).")
        return _product([(power, self)])

    def __lt__(self, other: Operand) -> "Expr":
        return _rebuilt("less", (self, as_expr(other)))

    def __gt__(self, other: Operand) -> "Expr":
        return as_expr(other) < self

    def __bool__(self) -> bool:
        raise TypeError("An expression has no truth value. Write where(condition, yes, no).")

    __radd__, __rmul__ = __add__, __mul__


@dataclass(frozen=True, eq=False)
class Function:
    """A function of one argument with a known slope.

    Its `definition` is put in its place only after all derivatives are taken, so it may branch and
    approximate. One that has none is known to `evaluate` and to `compiled` by its name.
    """

    name: str
    slope: Callable[[Expr], Operand]
    definition: Callable[[Expr], Expr] | None = None
    logarithm: Callable[[Expr], Expr] | None = None  # ln f(x), where that has a better form
    exactly: tuple[float, float] | None = None  # an argument, and the value there

    def __call__(self, x: Operand) -> Expr:
        x = as_expr(x)
        if self.exactly is not None and x is as_expr(self.exactly[0]):
            return as_expr(self.exactly[1])
        return _node(self.name, (x,), function=self)


_NODES: dict[tuple[Any, ...], Expr] = {}


def _node(
    op: str,
    args: tuple[Expr, ...] = (),
    numbers: tuple[float, ...] = (),
    function: Function | None = None,
) -> Expr:
    key = op, args, numbers, function
    if key not in _NODES:
        inputs = frozenset[str]().union(*(arg.inputs for arg in args))
        if not args and not numbers:
            inputs = frozenset([op])
        text = repr((op, [arg.digest for arg in args], [number + 0.0 for number in numbers]))
        digest = blake2b(text.encode(), digest_size=10).hexdigest()
        _NODES.setdefault(key, Expr(op, args, numbers, inputs, digest, function))
    return _NODES[key]


def symbol(name: str) -> Expr:
    return _node(name)


def as_expr(value: Operand) -> Expr:
    """A number is a sum without terms."""
    return value if isinstance(value, Expr) else _node("sum", (), (float(value) + 0.0,))


ZERO, ONE = as_expr(0), as_expr(1)
INDEX = symbol("index")  # counts the terms of a `series`


def _is_number(x: Expr) -> bool:
    return x.op == "sum" and not x.args


def _in_order(weights: dict[Expr, float]) -> tuple[tuple[Expr, ...], tuple[float, ...]]:
    """Parts with few inputs come first, so that a loop can compute them ahead."""
    args = sorted((x for x in weights if weights[x]), key=lambda x: (len(x.inputs), x.digest))
    return tuple(args), tuple(weights[x] for x in args)


def summands(x: Expr) -> list[tuple[float, Expr]]:
    if x.op != "sum":
        return [(1.0, x)]
    return list(zip(x.numbers, (*x.args, ONE), strict=True))


def combination(terms: Iterable[tuple[float, Expr]]) -> Expr:
    """Σ coefficient × term."""
    weights: dict[Expr, float] = {}
    for outer, term in terms:
        for inner, part in summands(term):
            weights[part] = weights.get(part, 0.0) + outer * inner
    constant = weights.pop(ONE, 0.0)
    args, numbers = _in_order(weights)
    return args[0] if numbers == (1,) and not constant else _node("sum", args, (*numbers, constant))


def _product(factors: Iterable[tuple[float, Expr]]) -> Expr:
    scale, powers = 1.0, dict[Expr, float]()
    for power, x in factors:
        if _is_number(x):
            scale *= x.numbers[0] ** power
            continue
        if x.op == "sum" and x.numbers[1:] == (0,):
            scale, x = scale * x.numbers[0] ** power, x.args[0]
        for inner, part in zip(x.numbers, x.args, strict=True) if x.op == "product" else [(1, x)]:
            powers[part] = powers.get(part, 0.0) + power * inner
    args, numbers = _in_order(powers)
    whole = ONE if not args else args[0] if numbers == (1,) else _node("product", args, numbers)
    return combination([(scale, whole)])


def where(condition: Expr, yes: Operand, no: Operand) -> Expr:
    """`yes` where a comparison holds, and `no` elsewhere. The side not taken may be NaN."""
    return _rebuilt("where", (condition, as_expr(yes), as_expr(no)))


def series(term: Expr, count: Expr) -> Expr:
    """Σ term over INDEX = 0, 1, …: at least `count` terms, and maybe more."""
    return _rebuilt("series", (term, count))


def _rebuilt(op: str, args: tuple[Expr, ...], like: Expr = ZERO) -> Expr:
    if like.function is not None:
        return like.function(*args)
    if op == "sum":
        return combination(zip(like.numbers, (*args, ONE), strict=True))
    if op == "product":
        return _product(zip(like.numbers, args, strict=True))
    if op == "less" and all(map(_is_number, args)):
        return as_expr(args[0].numbers < args[1].numbers)
    if op == "where" and (_is_number(args[0]) or args[1] is args[2]):
        return args[2] if args[0] is ZERO else args[1]
    return ZERO if op == "series" and args[0] is ZERO else _node(op, args)


@cache
def derivative(x: Expr, *by: Expr) -> Expr:
    """The derivative with respect to each of these symbols in turn."""
    if len(by) != 1:
        return derivative(derivative(x, *by[:-1]), by[-1]) if by else x
    if by[0].op not in x.inputs:
        return ZERO
    if x is by[0]:
        return ONE
    if x.function is not None:
        slope = as_expr(x.function.slope(x.args[0]))
        return ZERO if slope is ZERO else slope * derivative(x.args[0], *by)
    if x.op == "where":
        return where(x.args[0], derivative(x.args[1], *by), derivative(x.args[2], *by))
    if x.op == "series":
        return series(derivative(x.args[0], *by), x.args[1])
    parts = ((number, arg, derivative(arg, *by)) for number, arg in zip(x.numbers, x.args))  # noqa: B905
    if x.op == "sum":
        return combination((number, slope) for number, _, slope in parts)
    return combination((n, _product([(1, x), (-1, arg), (1, slope)])) for n, arg, slope in parts)


def substitute(x: Expr, changes: Mapping[Expr, Operand]) -> Expr:
    @cache
    def visit(part: Expr) -> Expr:
        if part in changes:
            return as_expr(changes[part])
        if part.op == "where" and _is_number(condition := visit(part.args[0])):
            return visit(part.args[2 if condition is ZERO else 1])
        return _rebuilt(part.op, tuple(map(visit, part.args)), part) if part.args else part

    return visit(x)


@cache
def expanded(x: Expr) -> Expr:
    """With every function's definition in its place."""
    args = tuple(map(expanded, x.args))
    if x.function is not None and x.function.definition is not None:
        return expanded(x.function.definition(*args))
    return _rebuilt(x.op, args, x) if args else x


@cache
def parts_of(*roots: Expr) -> tuple[Expr, ...]:
    """Every part once, each after its arguments."""
    seen: dict[Expr, None] = {}

    def visit(x: Expr) -> None:
        if x not in seen:
            for arg in x.args:
                visit(arg)
            seen[x] = None

    for root in roots:
        visit(root)
    return tuple(seen)
