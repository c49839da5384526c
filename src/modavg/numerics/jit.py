"""How functions are compiled, and where compiled code is kept."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import isfunction, ismodule
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Fused multiply-adds are allowed; reordering and ignoring infinities are not.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}

_NUMERICS = {str(path) for path in Path(__file__).parent.glob("*.py")}
_SOURCES: dict[str, set[str]] = {}  # by module: the files whose code its kernels may contain


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


def _sources(function: Any) -> set[str]:
    """Numba's cache watches only a kernel's own file. These go into its key as well."""
    if function.__module__ not in _SOURCES:
        homes = {
            value.__name__ if ismodule(value) else value.__module__
            for value in function.__globals__.values()
            if ismodule(value) or isfunction(value) or is_jitted(value)
        }
        used = (_SOURCES[home] for home in homes & _SOURCES.keys())
        _SOURCES[function.__module__] = _NUMERICS.union([function.__code__.co_filename], *used)
    return _SOURCES[function.__module__]


def kernel(function: F) -> F:
    """Compile on first call, release the GIL, and keep the result on disk where there is room."""
    name = function.__qualname__
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    function.__qualname__ = f"{name}_{sum(map(_checksum, _sources(function))):x}"
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled.enable_caching()
    function.__qualname__ = name
    return cast(F, compiled)


def inline(function: F) -> F:
    """Let kernels call a function. It stays plain Python, so NumPy code can call it too."""
    _sources(function)
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))
