"""A file, as it was saved, to a data frame."""

from __future__ import annotations

import codecs
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from modavg.errors import ModavgError
from modavg.tables import limits
from modavg.tables.labels import fold

if TYPE_CHECKING:
    import pandas as pd

Source = str | os.PathLike[str] | IO[bytes]

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    source: Source,
    *,
    sheet: str | int | None = None,
    columns: Iterable[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, an xlsx, xls or ods workbook, or Parquet; the content says which.

    `source` is a path, "-" for standard input, or a binary file. `sheet` is a name, or a position
    counted from 1. `columns` are likely column names, which help to find the sheet and the header.
    `decimal` is "." or ",", for a file that does not show which it uses. `encoding` is for text
    in another than Unicode or Windows-1252, such as "cp1250".

    The index of the result holds the file's row numbers, counted from 1.
    """
    if decimal not in (None, ".", ","):
        raise ModavgError(f"The decimal mark cannot be {decimal!r}.", "Use '.' or ','.")
    codec = None if encoding is None else _codec(encoding)
    words = [columns] if isinstance(columns, str) else columns
    hints = frozenset(fold(str(word)) for word in words) - {""}
    try:
        with _opened(source) as file:
            return _read(file, sheet, hints, decimal, codec)
    except OSError as error:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the input"
        raise ModavgError(
            f"Cannot read {name!r}: {error.strerror or error}.",
            "Check the file's name, and that you may open it.",
        ) from error


def _codec(encoding: str) -> str:
    try:
        # Python also has codecs that are not for text, such as base64.
        b"text".decode(encoding, errors="ignore")
    except (LookupError, TypeError, ValueError):
        raise ModavgError(
            f"There is no text encoding {encoding!r}.",
            "Use one like cp1250 (Central European), cp1251 (Cyrillic) or shift_jis.",
        ) from None
    return codecs.lookup(encoding).name


def _read(
    file: IO[bytes],
    sheet: str | int | None,
    hints: frozenset[str],
    decimal: str | None,
    encoding: str | None,
) -> pd.DataFrame:
    limits.check(file.seek(0, os.SEEK_END), limits.MAX_BYTES, "bytes")
    file.seek(0)
    signature = file.read(5)
    file.seek(0)
    if not signature:
        raise ModavgError("The file is empty.", "Give a table with a header row and data.")
    if signature.startswith(_WORKBOOK_SIGNATURES):
        from modavg.tables.workbook import read_workbook

        return read_workbook(file, sheet, hints, decimal)
    if sheet is not None:
        raise ModavgError(
            "The file is not a workbook, so it has no sheets.", "Leave the sheet out."
        )
    # The fifth byte tells Parquet from a table whose first column is called PAR1.
    if signature.startswith(b"PAR1") and signature[4:] < b" " and not signature[4:].isspace():
        from modavg.tables.parquet import read_parquet

        return read_parquet(file)
    from modavg.tables.delimited import read_delimited

    return read_delimited(file, hints, decimal, encoding)


@contextmanager
def _opened(source: Source) -> Iterator[IO[bytes]]:
    """The source as a binary file that can be read more than once."""
    if isinstance(source, str) and source == "-":
        yield _in_memory(sys.stdin.buffer)
    elif isinstance(source, str | os.PathLike) and "\0" not in os.fspath(source):
        with open(source, "rb") as file:
            yield file if file.seekable() else _in_memory(file)
    elif hasattr(source, "read") and not isinstance(source, str | os.PathLike):
        yield _in_memory(source)
    else:
        raise ModavgError(
            f"This {type(source).__name__} does not name a file.",
            "Give a path, '-' for standard input, or an open file.",
        )


def _in_memory(stream: IO[bytes] | IO[str]) -> IO[bytes]:
    copy = io.BytesIO()
    try:
        while block := stream.read(1 << 20):
            copy.write(block.encode() if isinstance(block, str) else block)
            if copy.tell() > limits.MAX_BYTES:
                break
    except ValueError as error:
        raise ModavgError(
            f"Cannot read the input: {error}.", "Give its path, or open it in binary mode."
        ) from error
    return copy
