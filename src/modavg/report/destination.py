"""Refuse an output path before the work that would fill it."""

import os
from collections.abc import Sequence
from pathlib import Path

from modavg.errors import ModavgError
from modavg.tables.output import FilePath, check_target


def check_file(path: FilePath, inputs: Sequence[FilePath] = ()) -> None:
    if not isinstance(path, str | os.PathLike):
        raise ModavgError(f"A {type(path).__name__} is not a path.", "Give the file's name first.")
    shown = repr(os.fspath(path))
    try:
        target = Path(os.path.realpath(path))
        check_target(target, shown, inputs)
    except ModavgError:
        raise
    except (OSError, ValueError) as error:
        raise ModavgError(f"Cannot write {shown}: {error}.", "Choose another name.") from error
    _check_parent(target, shown)


def check_report(path: FilePath, inputs: Sequence[FilePath] = ()) -> None:
    """In Python the data's file is not known, so a report replaces nothing but a web page."""
    check_file(path, inputs)
    suffix = Path(path).suffix.lower()
    if suffix in (".pdf", ".docx", ".odt", ".tex"):
        raise ModavgError(
            f"A report is a web page, and would not open as {suffix}.",
            "End its name in .html. A browser can print it to PDF, and its tables copy into Word.",
        )
    if os.path.exists(path) and suffix not in (".html", ".htm"):
        raise ModavgError(
            f"{os.fspath(path)!r} exists, and is not an HTML file.",
            "Give the report a name that ends in .html.",
        )


def check_folder(path: FilePath, names: Sequence[str], inputs: Sequence[FilePath] = ()) -> None:
    """A folder that is to hold these files. It need not exist, but its parent must."""
    shown = repr(os.fspath(path))
    if os.path.isdir(path):
        for name in names:
            check_file(Path(path, name), inputs)
    elif os.path.lexists(path):
        raise ModavgError(f"{shown} is not a folder.", "Give a folder, or a name for a new one.")
    else:
        _check_parent(Path(os.path.realpath(path)), shown)


def _check_parent(target: Path, shown: str) -> None:
    if not os.path.isdir(target.parent):
        raise ModavgError(f"The folder that would hold {shown} does not exist.", "Make it first.")
    if not os.access(target.parent, os.W_OK):
        raise ModavgError(f"The folder that would hold {shown} is read-only.", "Choose another.")
