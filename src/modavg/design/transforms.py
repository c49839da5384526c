"""Evaluating an expression on rows of data, and replaying it on new rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS
from scipy.special import expit, logit

from modavg.arrays import Floats
from modavg.design.columns import Labels, Values, as_labels, label
from modavg.design.expressions import Call, Constant, Expression, Name, variables
from modavg.design.limits import MAX_COLUMNS, require_finite
from modavg.design.sample import Scope
from modavg.errors import ModavgError, unknown

# What each call learned from the training rows: its knots, its centre, its mean.
Memory: TypeAlias = dict[Call, dict[str, Any]]

_MAX_DEGREE = 30


def _log(x: Floats, base: float = math.e) -> Any:
    return np.log(x) / np.log(base)


def _isin(x: Any, choices: Any) -> Any:
    if isinstance(choices, np.ndarray) and choices.ndim:
        raise TypeError("%in% needs constants on its right, like c(1, 2)")
    return np.isin(x, choices)


def _ifelse(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(condition, yes, no)


def _poly(x: Floats, degree: int = 1, *, raw: bool = False, _state: dict[str, Any]) -> Any:
    _require_sizes(degree, None)
    if not _state and not raw and degree >= len(np.unique(x)):
        raise ValueError("the degree must be less than the number of distinct values")
    return _STATEFUL["poly"](x, degree, raw=raw, _state=_state)


def _spline(kind: str, x: Floats, df: int | None = None, **options: Any) -> Any:
    _require_sizes(options.get("degree", 3), df)
    # As in R, a B-spline continues past the data. A cubic one is centred, or it would repeat
    # the intercept.
    defaults = {"extrapolation": "extend"} if kind == "bs" else {"constraints": "center"}
    basis = _STATEFUL[kind](x, df, **(defaults | options))
    return np.column_stack(list(basis.values()))


def _require_sizes(degree: int, df: int | None) -> None:
    if not 1 <= degree <= _MAX_DEGREE or not (df is None or 1 <= df <= MAX_COLUMNS):
        raise ValueError(f"degree must be from 1 to {_MAX_DEGREE}, and df from 1 to {MAX_COLUMNS}")


def _summary(statistic: Callable[[Floats], Any], x: Floats, *, _state: dict[str, Any]) -> Any:
    if "value" not in _state:
        _state["value"] = statistic(x)
    return _state["value"]


_STATEFUL: dict[str, Any] = dict(TRANSFORMS)
_SUMMARIES: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sd": partial(np.std, ddof=1),
}
_LEARNING: dict[str, Callable[..., Any]] = {
    "poly": _poly,
    "scale": _STATEFUL["scale"],
    "center": _STATEFUL["center"],
    **{kind: partial(_spline, kind) for kind in ("bs", "cr", "cc")},
    **{name: partial(_summary, statistic) for name, statistic in _SUMMARIES.items()},
}
_UFUNCS = {
    name: f for name, f in vars(np).items() if isinstance(f, np.ufunc) and not f.signature
} | {"pmin": np.minimum, "pmax": np.maximum, "ceiling": np.ceil, "logit": logit, "expit": expit}
_ROW_BY_ROW: dict[str, Callable[..., Any]] = {
    **_UFUNCS,
    "I": lambda x: x,
    "log": _log,
    "round": lambda x, digits=0: np.round(x, digits),
    "clip": lambda x, low, high: np.clip(x, low, high),
    "ifelse": _ifelse,
    "where": _ifelse,
    "isin": _isin,
    "c": lambda *items: list(items),
}
_ON_TEXT = {"I", "equal", "not_equal", "isin", "ifelse", "where", "c"}
_PLACED = {"C", "factor", "as.factor", "relevel", "offset", "cbind"}


def evaluate(expression: Expression, what: str, scope: Scope, memory: Memory) -> Values:
    """Labels, or finite numbers of shape (n,) or (n, k). `what` names the result in errors."""
    if isinstance(expression, Name):
        values = scope.values(expression.name)
    else:
        try:
            with np.errstate(all="ignore"):
                values = _as_values(_Evaluation(what, scope, memory).value(expression), scope.n)
        except ModavgError:
            raise
        except (ArithmeticError, LookupError, TypeError, ValueError, FormulaicError) as error:
            raise ModavgError(
                f"{what!r} cannot be computed: {str(error)[:200]!r}.", "Check its arguments."
            ) from None
    if not isinstance(values, Labels):
        require_finite(values, what, scope.row)
    return values


def evaluate_vector(expression: Expression, what: str, scope: Scope, memory: Memory) -> Floats:
    values = evaluate(expression, what, scope, memory)
    if isinstance(values, Labels) or values.ndim != 1:
        raise ModavgError(f"{what!r} is not one number for each row.", "Use a numeric column.")
    return values


def _as_values(result: Any, n: int) -> Values:
    array = np.asarray(result)
    if isinstance(result, list) or array.ndim not in (1, 2) or len(array) != n:
        raise ValueError("it does not give a value for each row")
    return as_labels(array.astype(object)) if array.dtype.kind in "OU" else array.astype(np.float64)


def _is_text(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "OU"


class _Evaluation:
    def __init__(self, what: str, scope: Scope, memory: Memory) -> None:
        self._what, self._scope, self._memory = what, scope, memory

    def value(self, expression: Expression) -> Any:
        if isinstance(expression, Constant):
            return expression.value
        if isinstance(expression, Name):
            values = evaluate(expression, expression.name, self._scope, self._memory)
            return values.text() if isinstance(values, Labels) else values
        name = expression.function
        if name in _PLACED:
            raise ValueError(f"{name}() cannot stand here")
        if name not in _LEARNING and name not in _ROW_BY_ROW:
            raise unknown("function", name, [*_LEARNING, *_PLACED, *_ROW_BY_ROW])
        args = [self.value(arg) for arg in expression.args]
        options = {key: _whole(self.value(value)) for key, value in expression.options}
        if name not in _ON_TEXT and any(map(_is_text, args)):
            raise TypeError("it does arithmetic on text")
        if name in _LEARNING:
            return self._learning(expression, args, options)
        return self._row_by_row(name, args, options)

    def _learning(self, call: Call, args: list[Any], options: dict[str, Any]) -> Any:
        if not args or np.shape(args[0]) != (self._scope.n,) or not variables(call.args[0]):
            raise ValueError(f"the first argument of {call.function}() must be one column")
        if any(np.ndim(x) and not isinstance(x, list) for x in (*args[1:], *options.values())):
            raise ValueError(f"{call.function}() takes only one column")
        require_finite(args[0], self._what, self._scope.row)
        state = self._memory.setdefault(call, {})
        return _LEARNING[call.function](args[0], *map(_whole, args[1:]), _state=state, **options)

    def _row_by_row(self, name: str, args: list[Any], options: dict[str, Any]) -> Any:
        # A further argument of a ufunc is where it writes its result: into the user's data.
        if name in _UFUNCS and name != "log":
            ufunc = _UFUNCS[name]
            if options or len(args) != ufunc.nin or ufunc.nout != 1:
                raise TypeError(f"{name}() takes {ufunc.nin} argument(s)")
        if name == "c" and any(map(np.ndim, args)):
            raise TypeError("a list can hold only constants")
        if name not in ("c", "isin") and any(isinstance(x, list) for x in args):
            raise TypeError(f"{name}() cannot take a list")
        if len({np.ndim(x) for x in args if not isinstance(x, list)} - {0}) > 1:
            raise TypeError("it combines a basis of several columns with one column")
        if name in ("equal", "not_equal", "isin") and any(map(_is_text, args)):
            args = [_comparable(arg, args[0]) for arg in args]
        result = _ROW_BY_ROW[name](*args, **options)
        if name == "c" or _is_text(result):
            return result
        # Truth values count as 0 and 1, and a comparison with an undefined value is undefined.
        result = np.asarray(result, dtype=np.float64)
        deciding = args[:1] if name in ("ifelse", "where", "isin") else args
        for arg in deciding:
            if not _is_text(arg):
                result = np.where(np.isnan(arg), np.nan, result)
        return result[()]


def _comparable(value: Any, column: Any) -> Any:
    """A constant in the spelling of the column of labels that it is compared with."""
    if isinstance(value, list):
        return [_comparable(item, column) for item in value]
    if np.ndim(value):
        return value
    if not _is_text(column):
        raise TypeError("it compares numbers with text")
    return label(value)


def _whole(value: Any) -> Any:
    """Numbers in a formula are floats, but a degree or a count must be an int."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
