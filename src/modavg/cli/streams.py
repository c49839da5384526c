"""Results go to standard output, and everything else to standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from modavg.errors import ModavgError, printable


def result(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise ModavgError(
                f"Cannot write to standard output: {error.strerror}.", "Send it somewhere else."
            ) from error


def note(text: str) -> None:
    """One line, with its control characters spelled out."""
    with suppress(OSError):
        print(printable(text), file=sys.stderr)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, when Numba finds that a kernel is not in its cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                note("Compiling numerical code for this machine. It is kept for later runs.")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
