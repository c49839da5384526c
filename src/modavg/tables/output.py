"""Results to files: whole or not at all, and with text that stays text."""

from __future__ import annotations

import csv
import io
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modavg.errors import ModavgError

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]

# C0 and C1 controls, line separators, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Where a semicolon is the separator, a spreadsheet starts a new cell after it, quoted or not.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])|^(?=[\t\r])")
# These start with a sign, and yet a spreadsheet has nothing to run in them.
_HARMLESS = re.compile(r"[-+]|[-+][0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?")


def write_whole(path: FilePath, content: str | bytes, *, inputs: Iterable[FilePath] = ()) -> None:
    """Write `content` (text as UTF-8) in one step, unless `path` is one of the `inputs`."""
    write_together({Path(path): content}, inputs=inputs)


def write_together(
    files: Mapping[Path, str | bytes | None], *, inputs: Iterable[FilePath] = ()
) -> None:
    """Write every file, and remove those whose content is None; or else change nothing."""
    sources = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    with ExitStack() as temporary, ExitStack() as undo:
        steps, backups = [], []
        for path, content in files.items():
            with _reporting(path):
                target = Path(os.path.realpath(path))
                check_target(target, repr(os.fspath(path)), sources)
                draft = None if content is None else _draft(target, content, temporary)
                steps.append((path, target, draft))
        for i, (path, target, draft) in enumerate(steps, start=1):
            with _reporting(path):
                # The last step is never undone, so a single file is replaced in one move.
                if target.exists() and (i < len(steps) or draft is None):
                    backups.append(old := _beside(target))
                    undo.callback(_quietly, os.replace, old, target)
                    os.replace(target, old)
                elif not target.exists():
                    undo.callback(_quietly, os.unlink, target)
                if draft is not None:
                    os.replace(draft, target)
        undo.pop_all()
    for old in backups:
        _quietly(os.unlink, old)


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV in which no text can act as a formula or a terminal command.

    A named index is written as the first column. Numbers keep their full precision.
    """
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_inert(str(name)) for name in frame.columns)
    writer.writerows(zip(*(_cells(column) for _, column in frame.items()), strict=True))
    return text.getvalue()


def is_input(existing: Path, inputs: Iterable[FilePath]) -> bool:
    return any(os.path.exists(source) and existing.samefile(source) for source in inputs)


def check_target(target: Path, shown: str, inputs: Iterable[FilePath]) -> None:
    if not target.exists():
        return
    if is_input(target, inputs):
        raise ModavgError(f"{shown} is an input file.", "Choose another name for the output.")
    if not target.is_file():
        raise ModavgError(f"{shown} is a folder or a device.", "Give the name of a file.")
    if not os.access(target, os.W_OK):
        raise ModavgError(f"{shown} is read-only.", "Choose another name for the output.")


@contextmanager
def _reporting(path: FilePath) -> Iterator[None]:
    try:
        yield
    except ModavgError:
        raise
    except (OSError, ValueError) as error:
        raise ModavgError(
            f"Cannot write {os.fspath(path)!r}: {getattr(error, 'strerror', None) or error}.",
            "Choose a file in a folder that exists, has room, and may be written to.",
        ) from error


def _quietly(action: Callable[..., object], *paths: Path) -> None:
    with suppress(OSError):
        action(*paths)


def _beside(target: Path) -> Path:
    return target.with_name(f".modavg-{secrets.token_hex(8)}.tmp")


def _draft(target: Path, content: str | bytes, temporary: ExitStack) -> Path:
    draft = _beside(target)
    temporary.callback(_quietly, os.unlink, draft)
    # Unlike tempfile's, a file made by `open` gets the permissions that the umask allows.
    with open(draft, "xb") as file:
        _quietly(shutil.copymode, target, draft)
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    return draft


def _cells(column: pd.Series[Any]) -> list[object]:
    values = column.astype(object).where(column.notna(), "").tolist()
    if column.dtype.kind in "fiub":
        return values
    inert = cache(_inert)
    return [value if isinstance(value, Number) else inert(str(value)) for value in values]


def _inert(text: str) -> str:
    quoted = text if _HARMLESS.fullmatch(text) else _FORMULA_START.sub(r"\1'", text)
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), quoted)
