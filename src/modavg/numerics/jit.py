"""How functions are compiled, and where compiled code is kept."""

import sys
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from inspect import ismodule
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from modavg.errors import ModavgError
from modavg.numerics import lanes, pointers

F = TypeVar("F", bound=Callable[..., Any])

# Fused multiply-adds are allowed; reordering and ignoring infinities are not.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}

if numba.config.DISABLE_JIT:
    raise ModavgError(
        "NUMBA_DISABLE_JIT is set, and modavg's numerical code runs only when it is compiled.",
        "Unset that environment variable, and start Python again.",
    )


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


def _homes(namespace: dict[str, Any]) -> set[str]:
    """The modules that a module's functions and modules come from."""
    return {
        value.__name__ if ismodule(value) else str(getattr(value, "__module__", ""))
        for value in namespace.values()
        if ismodule(value) or (callable(value) and not isinstance(value, type))
    }


def _numbers(values: Iterable[Any]) -> Iterator[bytes]:
    for value in values:
        if isinstance(value, tuple):
            yield from _numbers(value)
        elif isinstance(value, int | float):
            yield repr(value).encode()
        elif isinstance(value, np.ndarray | np.number) and value.dtype.kind in "biuf":
            yield value.tobytes()


def _fingerprint(namespace: dict[str, Any]) -> int:
    """Changes with whatever a module's kernels may contain: Numba watches only their own file.

    That is the compiled code of the modules that it imports from, and so on in turn, and the
    constants that they name. Operators on lanes need no import, so their files always count.
    """
    always = (__file__, lanes.__file__, pointers.__file__)
    total = sum(map(_checksum, always)) + pointers.CHECKED
    seen, waiting = {namespace["__name__"], __name__, lanes.__name__}, [namespace]
    while waiting:
        module = waiting.pop()
        homes = _homes(module)
        if any(home == __name__ or home.startswith("numba") for home in homes):
            constants = (value for name, value in module.items() if name.isupper())
            total += _checksum(module["__file__"]) + zlib.crc32(b",".join(_numbers(constants)))
            ours = {home for home in homes - seen if home.startswith("modavg.")}
            waiting.extend(vars(sys.modules[home]) for home in ours)
            seen |= ours
    return total


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache that a full or forbidden disk only makes slower."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            # The index is written first, and must not point at code left by an earlier run.
            with suppress(OSError):
                self.flush()


def _off_the_main_thread(compile_for: Callable[..., Any], *arguments: Any) -> Any:
    """Ctrl-C is raised on the main thread, and is lost if that is inside a callback of LLVM's."""
    if threading.current_thread() is not threading.main_thread():
        return compile_for(*arguments)
    compiler = ThreadPoolExecutor(1, thread_name_prefix="modavg-compiler")
    compiled = compiler.submit(compile_for, *arguments)
    compiler.shutdown(wait=False)
    return compiled.result()


def kernel(function: F) -> F:
    """Compile on first call, release the GIL, and keep the result on disk where there is room."""
    name = function.__qualname__
    compiled = numba.njit(nogil=True, **OPTIONS)(function)
    compiled._compile_for_args = partial(_off_the_main_thread, compiled._compile_for_args)
    function.__qualname__ = f"{name}_{_fingerprint(function.__globals__):x}"
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled._cache = _OptionalCache(function)
    function.__qualname__ = name
    return cast(F, compiled)


def inline(function: F) -> F:
    """Let kernels call a function. It stays plain Python, so NumPy code can call it too."""
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))
