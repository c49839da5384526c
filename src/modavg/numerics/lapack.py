"""LAPACK's routines for triangles, from SciPy, for kernels to call.

Each takes a pointer to a square matrix, stored by columns, and its size. It works in place on the
lower triangle, and says whether it succeeded. Numba's own `cholesky` allocates and raises.
"""

from contextlib import AbstractContextManager
from typing import Any, cast

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

from modavg.numerics.pointers import address, pointer_to

_INT, _DOUBLE = ir.IntType(32), ir.DoubleType()


def _routine(name: str, options: bytes) -> Any:
    """It is linked by name, since code that holds an address cannot be kept on disk."""
    symbol, module = f"modavg_{name}", "scipy.linalg.cython_lapack"
    binding.add_symbol(symbol, extending.get_cython_function_address(module, name))

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        numbers = *map(ir.IntType(8), options), builder.trunc(values[1], _INT), _INT(0)
        *letters, size, failure = (cgutils.alloca_once_value(builder, number) for number in numbers)
        matrix = address(context, builder, values[0], _DOUBLE, cgutils.intp_t(0), _DOUBLE)
        arguments = *letters, size, matrix, size, failure
        shape = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, shape, symbol), arguments)
        return builder.icmp_signed("==", builder.load(failure), _INT(0))

    signature = types.boolean(pointer_to(types.float64), types.intp)
    return extending.intrinsic(lambda _, matrix, size: (signature, emit))


cholesky = _routine("dpotrf", b"L")
invert_unit_triangle = _routine("dtrtri", b"LU")  # its diagonal is taken as 1, and left alone
square_triangle = _routine("dlauum", b"L")  # L′L


def on_one_thread() -> AbstractContextManager[object]:
    """To be held round tasks that call these. LAPACK's own threads would double their time."""
    from threadpoolctl import threadpool_limits

    return cast(AbstractContextManager[object], threadpool_limits(1, "blas"))
