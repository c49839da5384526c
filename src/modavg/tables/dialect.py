"""The encoding of a text file, and what separates its cells."""

import json
import re
from dataclasses import dataclass
from typing import IO

import clevercsv
import numpy as np

from modavg.errors import ModavgError
from modavg.tables import limits
from modavg.tables.cells import is_text

_SAMPLE_BYTES = 1 << 16
_SAMPLE_LINES = 60
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")


@dataclass(frozen=True)
class Dialect:
    """How to split a file; a `delimiter` of one space stands for any run of white space."""

    encoding: str
    delimiter: str
    quote: str
    escape: str | None
    # No fewer than the file has.
    lines: int
    # R quotes the header that it writes one cell short.
    quoted: bool


def detect(file: IO[bytes], encoding: str | None) -> Dialect:
    """The dialect of the start of the file, and its first line beyond ASCII."""
    head = file.read(_SAMPLE_BYTES)
    file.seek(0)
    lines, accented = _survey(file)
    encoding = (encoding or _encoding(head, accented)).removesuffix("-sig")
    text = head.decode(encoding, errors="ignore").lstrip("\ufeff")
    if len(_CONTROLS.findall(text)) > len(text) / 50:
        raise ModavgError(
            "The file is binary or compressed.", "Save it as CSV, xlsx, xls, ods or Parquet."
        )
    sample = _sample(text.replace("\0", ""))
    found = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "])
    return Dialect(
        encoding=encoding,
        delimiter=_delimiter(found and found.delimiter, sample),
        quote="'" if found and found.quotechar == "'" and sample.startswith("'") else '"',
        escape="\\" if found and found.escapechar == "\\" and '\\"' in sample else None,
        lines=lines,
        quoted=sample.startswith('"'),
    )


def _encoding(head: bytes, accented: bytes) -> str:
    """Unicode, or else Excel's Western code page: a few labels cannot tell code pages apart."""
    unicode = json.detect_encoding(head)
    is_utf8 = accented.decode(errors="ignore").encode() == accented
    return "cp1252" if unicode == "utf-8" and not is_utf8 else unicode


def _survey(file: IO[bytes]) -> tuple[int, bytes]:
    """A bound on the number of lines, and the first line that is not ASCII."""
    lines, accented = 1, b""
    while block := file.read(limits.MAX_LINE_BYTES):
        ends = int(np.count_nonzero(np.frombuffer(block, np.uint8) == 10)) or block.count(b"\r")
        if not ends:
            limits.check(len(block) + 1, limits.MAX_LINE_BYTES, "bytes in one line")
        lines += ends
        if not accented and not block.isascii():
            block, lines = block + file.readline(limits.MAX_LINE_BYTES), lines + 1
            accented = next(line for line in block.splitlines() if not line.isascii())
    return lines, accented


def _sample(text: str) -> str:
    """The first lines, without the comments and padding that hide the pattern of the cells."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("# ")]
    sample = "\n".join(line.strip(" ") for line in lines[:_SAMPLE_LINES])
    return re.sub(r" ?([,;\t|]) ?", r"\1", re.sub(" +", " ", sample))


def _delimiter(found: str | None, sample: str) -> str:
    """A tab for a file of one column, so that its header stays one cell and 1,5 one number."""
    first, *rest = sample.split("\n")
    if found and found != ",":
        return found
    return "," if "," in first or (found and any(map(is_text, rest))) else "\t"
