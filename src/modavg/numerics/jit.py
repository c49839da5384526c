"""How functions are compiled, and where compiled code is kept."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Fused multiply-adds are allowed; reordering and ignoring infinities are not.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}

# Numba notices a change only in a kernel's own file. Kernels share the code in these files too.
_HERE = Path(__file__).parent
_SHARED = [*sorted(_HERE.glob("*.py")), _HERE.parent / "engines" / "records.py"]
_FINGERPRINT = zlib.crc32(b"".join(path.read_bytes() for path in _SHARED))


def kernel(function: F) -> F:
    """Compile on first call, release the GIL, and keep the result on disk where there is room."""
    name = function.__qualname__
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    function.__qualname__ = f"{name}_{_FINGERPRINT:08x}"
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled.enable_caching()
    function.__qualname__ = name
    return cast(F, compiled)


def inline(function: F) -> F:
    """Let kernels call a function. It stays plain Python, so NumPy code can call it too."""
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))
