"""Finding the header, term or coefficient that a user's spelling means."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from modavg.errors import ModavgError, listing, unknown
from modavg.tables.labels import fold


def find(what: str, name: str, known: Sequence[str], *keys: Callable[[str], object]) -> int:
    """The position of `name`: spelt exactly, or else alike under the first key that matches."""
    if name in known:
        return known.index(name)
    for key in keys:
        wanted = key(name)
        matches = [i for i, option in enumerate(known) if key(option) == wanted]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ModavgError(
                f"The {what} {name!r} could be any of {listing(known[i] for i in matches)}.",
                "Spell it exactly.",
            )
    raise unknown(what, name, known)


def find_product(what: str, name: object, known: Sequence[str]) -> int:
    """The position of a term or coefficient, whatever the spacing, case and order of factors."""
    return find(what, str(name), known, _factors, lambda text: _factors(fold(text)))


def _factors(name: str) -> list[str]:
    return sorted(re.sub(r"[\s`]", "", name).replace("**", "^").replace('"', "'").split(":"))


def make_unique(names: Iterable[str]) -> tuple[str, ...]:
    """Number the repeats that a header such as `g[T.b]` can cause."""
    unique: dict[str, None] = {}
    for name in names:
        candidate, count = name, 1
        while candidate in unique:
            count += 1
            candidate = f"{name} ({count})"
        unique[candidate] = None
    return tuple(unique)


class Headers:
    """The names of a table's columns, as text."""

    def __init__(self, names: Iterable[object]) -> None:
        self.names = [str(name) for name in names]
        self._positions = {name: i for i, name in enumerate(self.names)}
        self._counts = Counter(self.names)

    def find(self, name: str) -> str:
        """The header that `name` spells, or differs from only in case or padding."""
        if name in self._positions:
            return name
        return self.names[find("column", name, self.names, str.strip, fold)]

    def position(self, name: str) -> int:
        header = self.find(name)
        if self._counts[header] > 1:
            raise ModavgError(
                f"{self._counts[header]} columns are named {header!r}.",
                "Give each column a name of its own.",
            )
        return self._positions[header]
