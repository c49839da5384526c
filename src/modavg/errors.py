"""The one error class, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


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


def unknown(what: str, name: object, known: Iterable[str]) -> ModavgError:
    """The error for a name that is not among `known`, with the near ones as the remedy."""
    known = list(known)
    by_folded = {option.casefold(): option for option in known}
    near = [by_folded[match] for match in get_close_matches(str(name).casefold(), by_folded)]
    if near:
        remedy = f"Did you mean {listing(near)}?"
    else:
        remedy = f"Choose from {listing(known, most=20)}." if known else "There is none to choose."
    return ModavgError(f"There is no {what} {str(name)!r}.", remedy)


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal does not act on them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
