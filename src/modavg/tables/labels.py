"""When two headers, or two levels of a factor, are the same label."""

import unicodedata

# Characters that take no room, and that arrive with pasted text.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))


def fold(text: str) -> str:
    """A key shared by labels that differ only in letter case, padding or Unicode spelling."""
    # Case folding can undo normalisation, so the text is normalised on both sides of it.
    folded = unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())
