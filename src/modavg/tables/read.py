"""A file, as it was saved, to a data frame."""

from __future__ import annotations

import codecs
import io
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

from modavg.errors import ModavgError
from modavg.tables import limits
from modavg.tables.labels import fold

if TYPE_CHECKING:
    import pandas as pd

    from modavg.tables.codes import Codes

Source = str | os.PathLike[str] | IO[bytes]

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    source: Any,
    *,
    sheet: str | int | None = None,
    columns: Iterable[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Codes | Mapping[str, Codes] = (),
    real: Codes = (),
    keep_summaries: bool = False,
) -> pd.DataFrame:
    """Read delimited text, an xlsx, xls or ods workbook, or Parquet; the content says which.

    Parameters
    ----------
    source : path, "-", open file or table
        "-" is standard input. A table in memory (pandas, Polars, Arrow, a dict of columns) is
        copied, with `missing`, `real` and `keep_summaries` applied to it.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    columns : iterable of str, optional
        Likely column names, which help to find the sheet and the header.
    decimal : {".", ","}, optional
        The decimal mark, for a file that does not show which it uses.
    encoding : str, optional
        For text in another encoding than Unicode or Windows-1252, such as "cp1250".
    missing : list or dict, optional
        Numbers or words that stand for a missing value: in every column, or by column.
    real : list, optional
        Values such as 999, or labels such as "NA", that look like codes for a missing value but
        are real.
    keep_summaries : bool, default False
        Take every row as an observation, even one that looks like a total or a mean.

    Returns
    -------
    pandas.DataFrame
        Its index holds the file's row numbers, counted from 1. What was assumed or left out is
        in ``attrs["notes"]``, and becomes a note of every analysis of the table.

    Examples
    --------
    >>> import io
    >>> import modavg as ma
    >>> file = io.StringIO("site;mass\\nNorth;1,5\\nSouth;-999\\nEast;2,25\\n")
    >>> ma.read_table(file, missing=[-999])["mass"].tolist()
    [1.5, nan, 2.25]
    """
    from modavg.tables import codes, summaries
    from modavg.tables.frame import ROW_NAMES
    from modavg.tables.memory import as_frame, notes_of

    vouched = codes.listed("real", real)
    if isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None)):
        frame = read_file(source, sheet, columns, decimal, encoding, real=vouched)
    else:
        frame = as_frame(source).copy()
    if notes := codes.without(frame, missing):
        frame.attrs["notes"] = [*notes_of(frame), *notes]
    if vouched:
        frame.attrs["real"] = [*frame.attrs.get("real", ()), *vouched]
    if keep_summaries:
        frame.attrs["keep_summaries"] = True
    has_row_names = frame.attrs.pop(ROW_NAMES, False)
    if not frame.attrs.get("keep_summaries"):
        series = [column for _, column in frame.items()]
        if found := summaries.summary_rows(series, frame.index):
            raise summaries.refusal(found, frame.index)
    if has_row_names:
        del frame[frame.columns[0]]
    return frame


def read_file(
    source: Source,
    sheet: str | int | None,
    columns: Iterable[str],
    decimal: str | None,
    encoding: str | None,
    *,
    real: Collection[float | str] = (),
    verbatim: bool = False,
) -> pd.DataFrame:
    """A file's table, unchecked. With `verbatim` its cells stay as they are written."""
    if decimal not in (None, ".", ","):
        raise ModavgError(f"The decimal mark cannot be {decimal!r}.", "Use '.' or ','.")
    codec = None if encoding is None else _codec(encoding)
    words = [columns] if isinstance(columns, str) else columns
    hints = frozenset(fold(str(word)) for word in words) - {""}
    with opened(source) as file:
        return _read(file, sheet, hints, decimal, codec, real, verbatim)


def _codec(encoding: str) -> str:
    try:
        # Python also has codecs that are not for text, such as base64.
        b"text".decode(encoding, errors="ignore")
    except (LookupError, TypeError, ValueError):
        raise ModavgError(
            f"There is no text encoding {encoding!r}.",
            "Use one like cp1252 (Western), cp1250 (Central European) or shift_jis.",
        ) from None
    return codecs.lookup(encoding).name


def _read(
    file: IO[bytes],
    sheet: str | int | None,
    hints: frozenset[str],
    decimal: str | None,
    encoding: str | None,
    real: Collection[float | str],
    verbatim: bool,
) -> pd.DataFrame:
    from modavg.tables.frame import to_frame

    limits.check(file.seek(0, os.SEEK_END), limits.MAX_BYTES, "bytes")
    file.seek(0)
    signature = file.read(5)
    file.seek(0)
    if not signature:
        raise ModavgError("The file is empty.", "Give a table with a header row and data.")
    if signature.startswith(_WORKBOOK_SIGNATURES):
        from modavg.tables.workbook import read_workbook

        grid, notation, notes = read_workbook(file, sheet, hints, decimal, bulk=not verbatim)
    elif sheet is not None:
        raise ModavgError(
            "The file is not a workbook, so it has no sheets.", "Leave the sheet out."
        )
    # The fifth byte tells Parquet from a table whose first column is called PAR1.
    elif signature.startswith(b"PAR1") and signature[4:] < b" " and not signature[4:].isspace():
        from modavg.tables.parquet import read_parquet

        return read_parquet(file, verbatim=verbatim)
    else:
        from modavg.tables.delimited import read_delimited

        grid, notation, notes = read_delimited(file, hints, decimal, encoding, bulk=not verbatim)
    frame = to_frame(grid, notation, real, verbatim=verbatim)
    if notes:
        frame.attrs["notes"] = notes
    return frame


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """The source as a binary file that can be read more than once."""
    try:
        with _seekable(source) as file:
            file.seek(0)
            yield file
    except OSError as error:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the input"
        raise ModavgError(
            f"Cannot read {name!r}: {error.strerror or error}.",
            "Check the file's name, and that you may open it.",
        ) from error


@contextmanager
def _seekable(source: Source) -> Iterator[IO[bytes]]:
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
