"""`Lanes`: a Numba value that holds WIDTH doubles and computes on them with vector instructions.

Kernels walk the models one by one and give each lane its own problem: a target, a draw or a trial
limit. LLVM lowers the type to whatever the processor has (AVX-512, AVX2, NEON). Arithmetic,
comparisons, `abs`, `min` and `max` work as on floats, and a float is broadcast where it meets
lanes. The functions here exist only inside kernels. They check bounds only under
NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion

from modavg.numerics.pointers import address, into, pointer_to

WIDTH = 16

Lanes: TypeAlias = Any
Pointer: TypeAlias = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_CONTRACT = ("contract",)


class _LanesType(types.Type):  # type: ignore[misc]
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


class _MaskType(types.Type):  # type: ignore[misc]
    pass


LANES, _MASK = _LanesType("Lanes"), _MaskType("LanesMask")


def _register(kind: type, layout: Any) -> None:
    extending.register_model(kind)(
        lambda manager, value: extending.models.PrimitiveModel(manager, value, layout)
    )


def _broadcast(builder: Any, value: Any) -> Any:
    blank = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _from_number(context: Any, builder: Any, source: Any, _: Any, value: Any) -> Any:
    return _broadcast(builder, context.cast(builder, value, source, types.float64))


def _declare(function: Any, typer: Callable[..., Any], count: int) -> None:
    fixed = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    extending.type_callable(function)(lambda _: fixed[count - 1])


def _define(
    function: Any, result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]
) -> None:
    """Give `function` a meaning when any of its arguments is lanes or a mask."""

    def typer(*given: Any) -> Any:
        if len(given) == len(arguments) and any(kind in (LANES, _MASK) for kind in given):
            return result(*arguments)
        return None

    _declare(function, typer, len(arguments))
    extending.lower_builtin(function, *arguments)(
        lambda context, builder, signature, values: emit(builder, *values)
    )


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        shape = ir.FunctionType(_DOUBLES, [_DOUBLES])
        full_name = f"llvm.{name}.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, full_name), [x])

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*values, flags=_CONTRACT)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


_register(_LanesType, _DOUBLES)
_register(_MaskType, ir.VectorType(ir.IntType(1), WIDTH))
for _number in (types.Float, types.Integer):
    extending.lower_cast(_number, LANES)(_from_number)
for _word, _name in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _word), LANES, (LANES, LANES), _arithmetic(_name))
for _word, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _word), _MASK, (LANES, LANES), _comparison(_symbol))
_define(operator.neg, LANES, (LANES,), _arithmetic("fneg"))
_define(abs, LANES, (LANES,), _llvm("fabs"))
_define(min, LANES, (LANES, LANES), _extreme("<"))
_define(max, LANES, (LANES, LANES), _extreme(">"))


def _define_on_floats(emit: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    """By lane 0 of broadcast arguments. LLVM drops the others."""
    plain = tuple(types.boolean if kind == _MASK else types.float64 for kind in arguments)

    def typer(*given: Any) -> Any:
        numbers = all(isinstance(kind, types.Number | types.Boolean) for kind in given)
        return types.float64(*plain) if numbers else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = emit(builder, *(_broadcast(builder, value) for value in values))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    _declare(emit, typer, len(plain))
    extending.lower_builtin(emit, *plain)(lower)


def _primitive(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn an emitter of LLVM instructions into a function that kernels can call.

    One that gives lanes takes floats too, as a single lane.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        _define(emit, result, arguments, emit)
        if result == LANES:
            _define_on_floats(emit, arguments)
        return emit

    return decorate


def _intrinsic(function: Callable[..., Any]) -> Any:
    return extending.intrinsic(function)


sqrt = _primitive(LANES, LANES)(_llvm("sqrt"))
rint = _primitive(LANES, LANES)(_llvm("rint"))


@_primitive(LANES, _MASK, LANES, LANES)
def where(builder: Any, mask: Any, yes: Any, no: Any) -> Any:
    return builder.select(mask, yes, no)


@_primitive(types.float64, LANES)
def total(builder: Any, x: Any) -> Any:
    """The sum of the lanes, by halves."""
    count = WIDTH
    while count > 1:
        count //= 2
        index = ir.VectorType(ir.IntType(32), count)
        low, high = (index(list(range(first, first + count))) for first in (0, count))
        x = builder.fadd(builder.shuffle_vector(x, x, low), builder.shuffle_vector(x, x, high))
    return builder.extract_element(x, ir.IntType(32)(0))


# Adding 2^52 puts an integer in a double's low bits; 1023 is the bias of its exponent.
_SHIFTER = _DOUBLES([2.0**52 + 1023] * WIDTH)


@_primitive(LANES, LANES)
def power_of_two(builder: Any, k: Any) -> Any:
    """2^k, for whole k from −1022 to 1023; 0 at k = −1023."""
    bits = builder.bitcast(builder.fadd(k, _SHIFTER), _WORDS)
    return builder.bitcast(builder.shl(bits, _WORDS([52] * WIDTH)), _DOUBLES)


@_primitive(LANES, LANES)
def exponent(builder: Any, x: Any) -> Any:
    """⌊log₂ x⌋, for positive x."""
    biased = builder.lshr(builder.bitcast(x, _WORDS), _WORDS([52] * WIDTH))
    shifted = builder.bitcast(builder.or_(biased, _WORDS([0x433 << 52] * WIDTH)), _DOUBLES)
    return builder.fsub(shifted, _SHIFTER)


def _vector_at(context: Any, builder: Any, data: Any, index: Any) -> Any:
    return address(context, builder, data, ir.DoubleType(), index, _DOUBLES)


def _pointer_into(array: Any, element: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return into(context, builder, signature.return_type, array, values[0])

    return (pointer_to(element)(array), emit) if array.layout == "C" else None


@_intrinsic
def pointer(_: Any, array: Any) -> Any:
    """A contiguous array's first element. Indexing it skips the test for a negative index."""
    return _pointer_into(array, array.dtype)


@_intrinsic
def lanes_pointer(_: Any, array: Any) -> Any:
    """A pointer whose elements are lanes, into an array from `tiles.scratch`.

    They are its last axis. A flat array has a single lane, and its elements are floats.
    """
    return _pointer_into(array, LANES if array.ndim > 1 else types.float64)


@_intrinsic
def lane_count(_: Any, array: Any) -> Any:
    """Of an array that `lanes_pointer` takes."""
    return types.intp(array), lambda *_: cgutils.intp_t(WIDTH if array.ndim > 1 else 1)


@_intrinsic
def first_lane(_: Any, x: Any) -> Any:
    """Lane 0 of lanes, or a float itself."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], ir.IntType(32)(0)) if x == LANES else values[0]

    return types.float64(x), emit


@_intrinsic
def load(_: Any, data: Any, index: Any) -> Any:
    """The lanes data[index : index + WIDTH] of a pointer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_at(context, builder, *values), align=8)

    return LANES(pointer_to(types.float64), types.intp), emit


@_intrinsic
def store(_: Any, data: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _vector_at(context, builder, *values[:2]), align=8)

    return types.void(pointer_to(types.float64), types.intp, LANES), emit


@_intrinsic
def row(_: Any, tile: Any, chunk: Any, model: Any) -> Any:
    """tile[chunk, model, :], where a tile of shape (1, models, 1) serves every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(tile)(context, builder, values[0])
        _, models, width = cgutils.unpack_tuple(builder, array.shape)
        data = into(context, builder, pointer_to(types.float64), tile, values[0])
        result, double = cgutils.alloca_once(builder, _DOUBLES), ir.DoubleType()
        with builder.if_else(builder.icmp_signed("==", width, width.type(1))) as (shared, own):
            with shared:
                value = builder.load(address(context, builder, data, double, values[2], double))
                builder.store(_broadcast(builder, value), result)
            with own:
                line = builder.add(builder.mul(values[1], models), values[2])
                place = _vector_at(context, builder, data, builder.mul(line, line.type(WIDTH)))
                builder.store(builder.load(place, align=8), result)
        return builder.load(result)

    return (LANES(tile, types.intp, types.intp), emit) if tile.layout == "C" else None
