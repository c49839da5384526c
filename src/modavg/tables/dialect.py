"""The encoding of a text file, and what separates its cells."""

import re
from dataclasses import dataclass
from typing import IO

import charset_normalizer
import clevercsv
import numpy as np

from modavg.errors import ModavgError
from modavg.tables import limits
from modavg.tables.cells import is_text

_SAMPLE_BYTES = 1 << 16
_SAMPLE_LINES = 60
# Given more code pages, a few labels are too little to choose by, and Köln becomes Kцln.
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CONTROLS = re.compile(r"[\x01-\x08\x0e-\x19]")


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
    """Detect the dialect from the start of the file, and its first bytes beyond ASCII."""
    head = file.read(_SAMPLE_BYTES)
    file.seek(0)
    lines, accented = _survey(file)
    is_plain = head.isascii() and b"\0" not in head
    encoding = encoding or _encoding(accented if is_plain and accented else head)
    text = head.decode(encoding, errors="ignore").lstrip("\ufeff")
    if "\0" in text or len(_CONTROLS.findall(text)) > len(text) / 50:
        raise not_text()
    sample = _sample(text)
    found = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "])
    return Dialect(
        encoding=encoding,
        delimiter=_delimiter(found and found.delimiter, sample),
        quote="'" if found and found.quotechar == "'" and sample.startswith("'") else '"',
        escape="\\" if found and found.escapechar == "\\" and '\\"' in sample else None,
        lines=lines,
        quoted=sample.startswith('"'),
    )


def not_text() -> ModavgError:
    """The error for bytes that are not text in one known encoding."""
    return ModavgError(
        "The file is binary or compressed, or its text is not in one known encoding.",
        "Save it as CSV in UTF-8, xlsx, xls, ods or Parquet, or name its encoding (--encoding).",
    )


def _encoding(sample: bytes) -> str:
    if len(sample) == _SAMPLE_BYTES and b"\0" not in sample:
        # A character cut in two would rule UTF-8 out.
        sample = sample.rstrip(bytes(range(128, 256)))
    candidates = _WIDE if b"\0" in sample else _NARROW
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=candidates, threshold=1.0, preemptive_behaviour=False
    )
    best = matches.best()
    if best is None:
        raise not_text()
    # A table has too little prose to rank by, and bytes are never valid UTF-8 by chance.
    is_utf8 = any("utf_8" in match.could_be_from_charset for match in matches)
    return "utf-8" if is_utf8 else best.encoding


def _survey(file: IO[bytes]) -> tuple[int, bytes]:
    """A bound on the number of lines, and the first lines that are not ASCII."""
    lines, accented = 1, b""
    while block := file.read(limits.MAX_LINE_BYTES):
        ends = int(np.count_nonzero(np.frombuffer(block, np.uint8) == 10)) or block.count(b"\r")
        if not ends:
            limits.check(len(block) + 1, limits.MAX_LINE_BYTES, "bytes in one line")
        lines += ends
        if not accented and not block.isascii():
            block += file.readline(limits.MAX_LINE_BYTES)
            lines += 1
            accented = b"\n".join([line for line in block.splitlines() if not line.isascii()][:200])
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
