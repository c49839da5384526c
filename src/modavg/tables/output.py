"""Results to files: whole or not at all, and with text that stays text."""

from __future__ import annotations

import csv
import io
import os
import re
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING

from modavg.errors import ModavgError

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]

# C0 and C1 controls, line separators, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Where a semicolon is the separator, a spreadsheet starts a new cell after it, quoted or not.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])|^(?=[\t\r])")


def write_whole(path: FilePath, content: str | bytes, *, inputs: Iterable[FilePath] = ()) -> None:
    """Write `content` (text as UTF-8) in one step, unless `path` is one of the `inputs`."""
    shown = repr(os.fspath(path))
    try:
        target = Path(os.path.realpath(path))
        check_target(target, shown, [inputs] if isinstance(inputs, str | os.PathLike) else inputs)
        _replace(target, content.encode() if isinstance(content, str) else content)
    except ModavgError:
        raise
    except (OSError, ValueError) as error:
        raise ModavgError(
            f"Cannot write {shown}: {getattr(error, 'strerror', None) or error}.",
            "Choose a file in a folder that exists, has room, and may be written to.",
        ) from error


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV in which no text can act as a formula or a terminal command.

    A named index is written as the first column. Numbers keep their full precision.
    """
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_inert(str(name)) for name in frame.columns)
    rows = frame.astype(object).where(frame.notna(), "").itertuples(index=False, name=None)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def check_target(target: Path, shown: str, inputs: Iterable[FilePath]) -> None:
    if not target.exists():
        return
    if any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise ModavgError(f"{shown} is an input file.", "Choose another name for the output.")
    if not target.is_file():
        raise ModavgError(f"{shown} is a folder or a device.", "Give the name of a file.")
    if not os.access(target, os.W_OK):
        raise ModavgError(f"{shown} is read-only.", "Choose another name for the output.")


def _replace(target: Path, content: bytes) -> None:
    # Unlike tempfile's, a file made by `open` gets the permissions that the umask allows.
    draft = target.with_name(f".modavg-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(OSError):
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _cell(value: object) -> str:
    return str(value) if isinstance(value, Number) else _inert(str(value))


def _inert(text: str) -> str:
    quoted = _FORMULA_START.sub(r"\1'", text)
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), quoted)
