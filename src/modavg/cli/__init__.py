"""The `modavg` command."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from modavg.cli import streams
from modavg.cli.spelling import in_shell
from modavg.errors import ModavgError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def _tune_process() -> None:
    """Settings for a process that is ours alone, which a library must not make."""
    # The work is already spread over threads, and those of BLAS would compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The imports make a great many objects that are never garbage: spare them any collection.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    if arguments is not None:
        return _run(arguments)
    _tune_process()
    code = _run(sys.argv[1:])
    if code == INTERRUPTED:
        # Python would wait for a thread that is still compiling. Nothing is left to write.
        os._exit(code)
    return code


def _run(arguments: Sequence[str]) -> int:
    try:
        from modavg.cli.commands import app
        from modavg.cli.words import spread

        app(spread(arguments), prog_name="modavg", obj=list(arguments))
    except SystemExit as stop:
        return int(stop.code or 0)
    except ModavgError as error:
        streams.note(f"modavg: {error.cause}")
        streams.note(in_shell(error.remedy))
        return BAD_INPUT
    except MemoryError:
        streams.note("modavg: Out of memory. Use fewer rows or terms.")
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
