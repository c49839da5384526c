"""The `modavg` command."""

import sys
from collections.abc import Sequence

from modavg.cli import streams
from modavg.errors import ModavgError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    try:
        from modavg.cli.commands import app
        from modavg.cli.words import spread

        given = spread(sys.argv[1:] if arguments is None else arguments)
        app(given, prog_name="modavg", obj=given)
    except SystemExit as stop:
        return int(stop.code or 0)
    except ModavgError as error:
        streams.note(f"modavg: {error.cause}")
        streams.note(error.remedy)
        return BAD_INPUT
    except MemoryError:
        streams.note("modavg: Out of memory. Use fewer rows or terms.")
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
