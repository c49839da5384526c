"""A progress bar on standard error, for jobs that turn out to be long."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Shown early enough that every job of two seconds has one.
_QUIET_SECONDS = 1.5


class Progress:
    """Counts passes over the models. Their number is an estimate, and grows if it is overrun."""

    def __init__(self, label: str, passes: float) -> None:
        self._label = label
        self._passes = passes
        self._done = 0.0
        self._started = time.monotonic()
        self._bar: Any = None
        self._rate, self._end = 1.0, math.inf

    @contextmanager
    def stage(self, worth: float, passes: int) -> Iterator[None]:
        """Count about `passes` passes as `worth` of the job's, however many they prove to be."""
        outer = self._rate, self._end
        self._rate, self._end = worth / passes, self._done + worth
        try:
            yield
            self.advance(passes)
        finally:
            self._rate, self._end = outer

    def advance(self, passes: float) -> None:
        self._done = min(self._done + self._rate * passes, self._end)
        if self._done > self._passes + 1e-6:
            self._passes = int(self._done * 1.25) + 1
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._done, total=self._passes)
        elif time.monotonic() - self._started > _QUIET_SECONDS and _on_terminal():
            self._open()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _open(self) -> None:
        from rich import console, progress

        self._bar = progress.Progress(
            console=console.Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._bar.add_task(self._label, completed=self._done, total=self._passes)
        self._bar.start()


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
