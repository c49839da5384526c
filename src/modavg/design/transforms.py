"""Evaluating an expression on rows of data, and replaying it on new rows."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from modavg.arrays import Floats
from modavg.design import functions
from modavg.design.columns import Labels, Values
from modavg.design.expressions import Call, Constant, Expression, Name, variables, written
from modavg.design.frames import TypedTable
from modavg.design.limits import require_finite
from modavg.design.sample import Scope
from modavg.errors import ModavgError

# What each call learned from the training rows (its knots, its centre, its levels), and what
# kind each column was, which new rows do not show.
Memory: TypeAlias = dict[Expression, dict[str, Any]]


def new_memory(table: TypedTable, names: Iterable[str]) -> Memory:
    memory: Memory = {}
    for name in names:
        column = table.column(name)
        if isinstance(column, Labels):
            memory[Name(name)] = {"levels": column.levels, "declared": column.declared}
        elif column.is_boolean:
            memory[Name(name)] = {"logical": True}
    return memory


def is_logical(expression: Expression, memory: Memory) -> bool:
    """Whether R would hold the values as TRUE and FALSE. Here they are computed as 1 and 0."""
    match expression:
        case Call("I" | "c" | "as.vector", (inner,)):
            return is_logical(inner, memory)
        case Call("ifelse" | "if_else" | "where", (_, yes, no)):
            return is_logical(yes, memory) and is_logical(no, memory)
        case Call(function):
            return function in functions.LOGICAL
        case Constant(value):
            return isinstance(value, bool)
    return "logical" in memory.get(expression, ())


def evaluate(expression: Expression, what: str, scope: Scope, memory: Memory) -> Values:
    """Labels, or finite numbers of shape (n,) or (n, k). `what` names the result in errors."""
    if scope.known and expression in scope.known:
        return scope.known[expression]
    if isinstance(expression, Name):
        values = scope.values(expression.name)
    else:
        values = compute(expression, what, scope, memory)
        if isinstance(values, Labels):
            values = values.take(slice(None))
        elif not isinstance(values, np.ndarray) or values.ndim > 2 or len(values) != scope.n:
            raise _not_computed(what, "it does not give a value for each row")
    if not isinstance(values, Labels):
        require_finite(values, what, scope.row)
    # Plain columns are not kept: together they would be a second copy of the matrix.
    if scope.known is not None and (isinstance(values, Labels) or not isinstance(expression, Name)):
        scope.known[expression] = values
    return values


def evaluate_vector(expression: Expression, what: str, scope: Scope, memory: Memory) -> Floats:
    values = evaluate(expression, what, scope, memory)
    if isinstance(values, Labels) or values.ndim != 1:
        raise ModavgError(f"{what!r} is not one number for each row.", "Use a numeric column.")
    return values


def compute(expression: Expression, what: str, scope: Scope, memory: Memory) -> Any:
    """A constant, a list of constants, or for each row numbers or a label."""
    try:
        with np.errstate(all="ignore"):
            return _Evaluation(what, scope, memory).value(expression)
    except ModavgError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise _not_computed(what, str(error)) from None


def _not_computed(what: str, reason: str) -> ModavgError:
    return ModavgError(f"{what!r} cannot be computed: {reason[:200]!r}.", "Check its arguments.")


class _Evaluation:
    def __init__(self, what: str, scope: Scope, memory: Memory) -> None:
        self._what, self._scope, self._memory = what, scope, memory

    def value(self, expression: Expression) -> Any:
        if isinstance(expression, Constant):
            return expression.value
        if isinstance(expression, Name):
            return self._column(expression)
        result = self._call(expression)
        if isinstance(result, Labels) and result.codes.min() < 0:
            raise ModavgError(
                f"{self._what!r} is undefined in {self._scope.row(int(result.codes.argmin()))}.",
                "Give that row a level, for instance with wider breaks, or leave the row out.",
            )
        if isinstance(result, np.ndarray | np.generic):
            # Truth values count as 0 and 1.
            return np.asarray(result, dtype=np.float64) if result.ndim else float(result)
        return result

    def _column(self, name: Name) -> Values:
        values = evaluate(name, name.name, self._scope, self._memory)
        if isinstance(values, Labels) and (kind := self._memory.get(name)):
            codes = values.relabel(values.levels, kind["levels"]).codes
            return Labels(codes, kind["levels"], kind["declared"])
        return values

    def _call(self, call: Call) -> Any:
        name = call.function
        if name in functions.PLACED:
            raise ValueError(f"{name}() cannot stand here")
        args = [self.value(arg) for arg in call.args]
        options = {key.replace(".", "_"): _whole(self.value(x)) for key, x in call.options}
        if len({x.ndim for x in args if isinstance(x, np.ndarray)}) > 1:
            raise TypeError("it combines a basis of several columns with one column")
        if name in functions.GENERAL:
            return functions.GENERAL[name](*map(_whole, args), **options)
        if name in functions.ARITHMETIC:
            return _arithmetic(name, args, options)
        return self._remembering(call, args, options)

    def _remembering(self, call: Call, args: list[Any], options: dict[str, Any]) -> Any:
        name = call.function
        if any(isinstance(x, np.ndarray | Labels) for x in (*args[1:], *options.values())):
            raise ValueError(f"{name}() takes only one column")
        if args and isinstance(args[0], np.ndarray):
            require_finite(args[0], self._what, self._scope.row)
        if name in functions.CONVERTING:
            function = functions.CONVERTING[name]
            state = self._memory.setdefault(call, {"name": written(call)})
        else:
            _require_numbers(args[:1])
            if not args or np.shape(args[0]) != (self._scope.n,) or not variables(call.args[0]):
                raise ValueError(f"the first argument of {name}() must be one column")
            function, state = functions.LEARNING[name], self._memory.setdefault(call, {})
        return function(*map(_whole, args), _state=state, **options)


def _require_numbers(args: Iterable[Any]) -> None:
    if any(isinstance(x, Labels | str) for x in args):
        raise TypeError("it does arithmetic on text")


def _arithmetic(name: str, args: list[Any], options: dict[str, Any]) -> Any:
    _require_numbers([*args, *options.values()])
    function = functions.ARITHMETIC[name]
    # A further argument of a ufunc is where it writes its result: into the user's data.
    if isinstance(function, np.ufunc) and (
        options or len(args) != function.nin or function.nout != 1
    ):
        raise TypeError(f"{name}() takes {function.nin} argument(s)")
    given = [*args, *options.values()]
    lists = any(isinstance(x, list) for x in given)
    if lists and any(isinstance(x, np.ndarray) for x in given):
        raise TypeError(f"{name}() cannot take a list with a column")
    numbers = [np.asarray(x, dtype=np.float64) for x in args]
    result = np.asarray(function(*numbers, **options), dtype=np.float64)
    for arg in numbers:
        result = np.where(np.isnan(arg), np.nan, result)
    return result.tolist() if lists else result


def _whole(value: Any) -> Any:
    """Numbers in a formula are floats, but a degree or a count must be an int."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**31
    return int(value) if whole else value
