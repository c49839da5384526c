"""How functions are compiled, and where compiled code is kept."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import isfunction, ismodule
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Fused multiply-adds are allowed; reordering and ignoring infinities are not.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}

_INLINE_FILES: dict[str, str] = {}  # by module
_NUMERICS = [str(path) for path in Path(__file__).parent.glob("*.py")]


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


def _fingerprint(function: Any) -> int:
    """Of the code that a kernel may inline. Numba's cache watches only the kernel's own file."""
    homes = {
        value.__name__ if ismodule(value) else value.__module__
        for value in function.__globals__.values()
        if ismodule(value) or isfunction(value)
    }
    files = {*_NUMERICS, *(_INLINE_FILES[home] for home in homes & _INLINE_FILES.keys())}
    return sum(map(_checksum, files))


def kernel(function: F) -> F:
    """Compile on first call, release the GIL, and keep the result on disk where there is room."""
    name = function.__qualname__
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    function.__qualname__ = f"{name}_{_fingerprint(function):x}"
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled.enable_caching()
    function.__qualname__ = name
    return cast(F, compiled)


def inline(function: F) -> F:
    """Let kernels call a function. It stays plain Python, so NumPy code can call it too."""
    _INLINE_FILES[function.__module__] = function.__code__.co_filename
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))
