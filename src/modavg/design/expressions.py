"""The arithmetic inside a formula, such as `log(x + 1)`, as a tree that is never run as code."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from modavg.errors import ModavgError


@dataclass(frozen=True)
class Name:
    """A column of the data."""

    name: str


@dataclass(frozen=True)
class Constant:
    value: float | str | bool


@dataclass(frozen=True)
class Call:
    """A function, or an operator under the name of the NumPy function that computes it."""

    function: str
    args: tuple["Expression", ...]
    options: tuple[tuple[str, "Expression"], ...] = ()


Expression: TypeAlias = Name | Constant | Call

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
QUOTED_NAME = r"`(?:[^`\\]|\\.)*`"
DOT = "_dot"
_PIECE = re.compile(
    rf"""(?P<quoted>{QUOTED_NAME})|(?P<text>"[^"]*"|'[^']*')|(?P<plain>%in%|{NUMBER}(?![\w.]))"""
    r"|(?P<word>[\w.\u0300-\u036f]+)(?P<use>\s*\(|\s*=(?!=))?|(?P<stray>[`'\"#\\;])",
    re.DOTALL,
)
_PLACEHOLDER = re.compile(r"\b_[0-9]+\b")
_TRUTH = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_FROM_R = {"^": "**", "%in%": " in ", "%%": "%", "%/%": "//", "!=": "!=", "!": " not "}
_FROM_R |= {"&": " and ", "|": " or ", "~": " not "}
_R_OPERATOR = re.compile("|".join(map(re.escape, _FROM_R)))
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.Mod: "mod",
    ast.FloorDiv: "floor_divide",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Not: "logical_not",
    ast.And: "logical_and",
    ast.Or: "logical_or",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.In: "isin",
}


def quote(name: str) -> str:
    """A column's name as a formula must spell it."""
    if re.fullmatch(r"[^\W\d][\w.]*", name) and name not in _TRUTH:
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def unquote(quoted: str) -> str:
    return re.sub(r"\\([`\\])", r"\1", quoted[1:-1])


def unreadable(text: str) -> ModavgError:
    return ModavgError(
        f"The formula cannot be read: {text[:200]!r}.",
        "Write it like y ~ x + log(z) + a:b, with `backticks` round a name that has spaces or "
        "signs in it.",
    )


class Masked:
    """A formula with placeholders for its names and strings, so that no parser sees them."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._leaves: dict[str, tuple[str, Expression]] = {}
        self.text = " ".join(_PIECE.sub(self._mask, source).split())

    def _mask(self, match: re.Match[str]) -> str:
        piece = match[0]
        leaf: Expression
        if match["stray"]:
            raise unreadable(self.source)
        if match["plain"]:
            return piece
        if match["use"]:
            if _PLACEHOLDER.search(piece):
                raise unreadable(self.source)
            return match["word"] + match["use"].strip()
        if piece == ".":
            return DOT
        if match["quoted"]:
            leaf = Name(unquote(piece))
        elif match["text"]:
            leaf = Constant(piece[1:-1])
        else:
            leaf = Constant(_TRUTH[piece]) if piece in _TRUTH else Name(piece)
        placeholder = f"_{len(self._leaves)}"
        self._leaves[placeholder] = piece, leaf
        return placeholder

    def restore(self, code: str) -> str:
        """A part of the masked text as the user wrote it."""
        code = re.sub(r" ?, ?", ", ", code).replace("( ", "(").replace(" )", ")").replace(DOT, ".")
        return _PLACEHOLDER.sub(lambda m: self._leaves.get(m[0], (m[0],))[0], code)

    def parse(self, code: str) -> Expression:
        """The tree of a part of the masked text."""
        if code in self._leaves:
            return self._leaves[code][1]
        python = _R_OPERATOR.sub(lambda match: _FROM_R[match[0]], code)
        try:
            return self._convert(ast.parse(python.strip(), mode="eval").body)
        except (SyntaxError, ValueError, KeyError, OverflowError, MemoryError):
            raise unreadable(self.restore(code)) from None

    def _convert(self, node: ast.expr) -> Expression:
        def call(function: str, *args: ast.expr) -> Call:
            return Call(function, tuple(map(self._convert, args)))

        match node:
            case ast.Name(placeholder):
                return self._leaves[placeholder][1]
            case ast.Constant(int() | float() as number):
                return Constant(float(number))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return call(_OPERATORS[type(op)], left, right)
            case ast.UnaryOp(unary, operand):
                return call(_OPERATORS[type(unary)], operand)
            case ast.BoolOp(logical, [first, *rest]):
                other = rest[0] if len(rest) == 1 else ast.BoolOp(logical, rest)
                return call(_OPERATORS[type(logical)], first, other)
            case ast.List(items) | ast.Tuple(items):
                return call("c", *items)
            case ast.Call(ast.Name() | ast.Attribute() as function, args, keywords):
                name = re.sub(r"^(np|numpy)\.", "", ast.unparse(function))
                options = tuple((str(k.arg), self._convert(k.value)) for k in keywords)
                return Call(name, call(name, *args).args, options)
        raise SyntaxError


def variables(expression: Expression) -> tuple[str, ...]:
    """The columns that an expression reads, in order of appearance."""
    if isinstance(expression, Call):
        parts = (*expression.args, *(value for _, value in expression.options))
        return tuple(dict.fromkeys(name for part in parts for name in variables(part)))
    return (expression.name,) if isinstance(expression, Name) else ()


def rename(expression: Expression, header: Callable[[str], str]) -> Expression:
    """The expression with each name replaced by the header that it stands for."""
    if isinstance(expression, Call):
        args = tuple(rename(arg, header) for arg in expression.args)
        options = tuple((key, rename(value, header)) for key, value in expression.options)
        return Call(expression.function, args, options)
    return Name(header(expression.name)) if isinstance(expression, Name) else expression
