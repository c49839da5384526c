"""When two headers or levels are the same label, and how a row's label is shown."""

import unicodedata
from numbers import Integral

# Characters that take no room, and that arrive with pasted text.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))


def fold(text: str) -> str:
    """A key shared by labels that differ only in letter case, padding or Unicode spelling."""
    if text.isascii():
        return " ".join(text.lower().split())
    # Case folding can undo normalisation, so the text is normalised on both sides of it.
    folded = unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())


def row_label(label: object) -> str:
    """A row as messages name it: by its index label, which for a file is its row number."""
    return str(label) if isinstance(label, Integral) else repr(str(label))
