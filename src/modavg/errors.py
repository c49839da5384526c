"""The one error class, and the wording that its messages share."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher


class ModavgError(ValueError):
    """Input that modavg cannot give a right answer for: a line of cause and a line of remedy."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote up to `most` names; `repr` keeps control characters in them from acting."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def near(name: str, known: Iterable[str]) -> list[str]:
    """Up to three of `known` that `name` may be a slip for, or a part of, the likeliest first."""
    scores = {option: _likeness(name.casefold()[:200], option.casefold()[:200]) for option in known}
    return sorted(filter(scores.get, scores), key=lambda option: -scores[option])[:3]


def _likeness(typed: str, option: str) -> float:
    """0 unless the names are related. `x5` is not `x1`, nor `height` `weight`, nor `lag` `log`."""
    a, b = (re.sub(r"(\D)\1+", r"\1", re.sub(r"[\W_]", "", text)) for text in (typed, option))
    if not a or not b:
        return 0.0
    if a == b:
        return 1.0
    part = len(a) >= 3 and (b.startswith(a) or typed in re.split(r"[\W_]+", option))
    if re.findall(r"\d+", a) not in ([], re.findall(r"\d+", b)) or not (part or a[0] == b[0]):
        return 0.0
    ratio = SequenceMatcher(None, a, b).ratio()
    return ratio if part or ratio >= 0.8 or sorted(a) == sorted(b) else 0.0


def unknown(what: str, name: object, known: Iterable[str]) -> ModavgError:
    """The error for a name that is not among `known`, with the near ones as the remedy."""
    known = list(known)
    if close := near(str(name), known):
        remedy = f"Did you mean {listing(close)}?"
    else:
        remedy = f"Choose from {listing(known, most=20)}." if known else "There is none to choose."
    return ModavgError(f"There is no {what} {str(name)!r}.", remedy)


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal does not act on them."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
