"""The small notations of the command line: NAME=VALUE, lists of terms, and named formulas."""

import re
from collections.abc import Collection, Iterable, Sequence

from modavg.errors import ModavgError, listing
from modavg.tables.labels import fold

_POINT_OPTIONS = ("--at", "--contrast", "--baseline")
_TABLE_OPTIONS = ("--means", "--contrasts", "--slopes")
_JOINT = "\0"  # which no argument can hold
_QUOTED = r"`((?:\\.|[^`\\])*)`"
_NAMED_FORMULA = re.compile(r"([^~=`]+)=(?!=)(.*~.*)", re.DOTALL)


def spread(arguments: Iterable[str]) -> list[str]:
    """Read `--at a=1 b=2` as `--at a=1 --at b=2`, and `--means a by=b` as one value."""
    result: list[str] = []
    for word in arguments:
        is_setting = "=" in word and "~" not in word and not word.startswith("-")
        if is_setting and len(result) > 1 and result[-2] in _POINT_OPTIONS:
            result.append(result[-2])
        if is_setting and len(result) > 1 and result[-2] in _TABLE_OPTIONS:
            result[-1] += _JOINT + word
        else:
            result.append(word)
    return result


def split(text: str, mark: str = ",") -> list[str]:
    """Split at the marks that lie outside brackets and backticks."""
    pieces, depth = [""], 0
    for match in re.finditer(f"{_QUOTED}|.", text, re.DOTALL):
        token = match[0]
        depth += (token in "([{") - (token in ")]}")
        if token == mark and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces]


def names(given: Iterable[str] | None) -> list[str]:
    return [name for text in given or () for name in split(text)]


def table(option: str, given: str, allowed: Collection[str]) -> tuple[list[str], dict[str, object]]:
    """The predictors that a table is of, and the options in the words after them."""
    subject, *rest = given.split(_JOINT)
    options: dict[str, object] = {}
    at: dict[str, list[str]] = {}
    for word in rest:
        name, *parts = split(word, "=")
        key, value = name.removeprefix("at:").strip("`"), "=".join(parts)
        if name.startswith("at:") and key not in at:
            at[key] = _items(value)
        elif name in allowed and name != "at" and name not in options:
            options[name] = _value(option, name, value)
        else:
            known = ["at:NAME=" if each == "at" else f"{each}=" for each in allowed]
            raise ModavgError(
                f"{option} cannot take {word!r}{', a second time' * (key in (*at, *options))}.",
                f"After the predictors, it takes each of these once: {' '.join(known)}",
            )
    return _items(subject), {**options, "at": at or None}


def _items(text: str) -> list[str]:
    return [piece.strip("`") for piece in split(text)]


def _value(option: str, name: str, text: str) -> object:
    if name in ("by", "baseline", "group"):
        return _items(text)
    if name not in ("simultaneous", "population"):
        return text
    if text.lower() not in ("yes", "no", "true", "false"):
        raise ModavgError(f"{option} has {name}={text}.", f"Write {name}=yes or {name}=no.")
    return text.lower() in ("yes", "true")


def requirements(given: Iterable[str]) -> dict[str, list[str]]:
    needs: dict[str, list[str]] = {}
    for text in given:
        sides = split(text, "=")
        if len(sides) != 2 or not all(sides):
            raise ModavgError(
                f"--requires {text!r} is not TERM=TERMS.", "Write it like --requires rain=season."
            )
        needs.setdefault(sides[0], []).extend(split(sides[1]))
    return needs


def groups(option: str, given: Iterable[str]) -> list[list[str]]:
    found = [split(text) for text in given]
    if any(len(group) < 2 for group in found):
        raise ModavgError(
            f"{option} needs two or more terms.", f"Join them with commas, as in {option} a,b."
        )
    return found


def missing_codes(given: Iterable[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The codes of --missing that hold in every column, and those given as COLUMN=CODES."""
    everywhere: list[str] = []
    by_column: dict[str, list[str]] = {}
    for text in given:
        name, _, codes = text.rpartition("=")
        found = by_column.setdefault(name.strip().strip("`"), []) if name else everywhere
        found.extend(split(codes))
    return everywhere, by_column


def point(option: str, given: Iterable[str], headers: Collection[str]) -> dict[str, str]:
    """NAME=VALUE settings. The headers tell where a name that holds "=" or "," ends."""
    known, values = {fold(header) for header in headers}, {}
    for text in given:
        for name, value in _settings(option, text, known):
            if name in values:
                raise ModavgError(
                    f"{option} gives {name!r} two values.",
                    "All its values make one point. For several points, use --predict.",
                )
            values[name] = value
    return values


def _settings(option: str, text: str, known: Collection[str]) -> list[tuple[str, str]]:
    signs = [match.start() for match in re.finditer("=", text)]
    if not signs:
        raise ModavgError(f"{option} {text!r} is not NAME=VALUE.", f"Write it like {option} x=12.")
    sign = next((i for i in reversed(signs) if fold(text[:i].strip("`")) in known), signs[0])
    name, rest = text[:sign].strip().strip("`"), text[sign + 1 :]
    if more := re.search(r",(?=[^,=]+=)", rest):
        return [(name, rest[: more.start()].strip()), *_settings(option, rest[more.end() :], known)]
    return [(name, rest.strip())]


def formulas(given: Sequence[str]) -> str | list[str] | dict[str, str]:
    """One formula, to take every subset of, or the candidates themselves."""
    if len(given) > 1 and not all(re.search(r"\S\s*~\s*\S", text) for text in given):
        raise ModavgError(
            f"The formula arrived as several words: {listing(given)}.",
            'Put each formula in quotes, like "y ~ a + b". Words for a table go like by=site.',
        )
    named = [
        (m[1].strip(), m[2].strip()) if (m := _named(text)) else (text, text) for text in given
    ]
    if all(name == formula for name, formula in named):
        return given[0] if len(given) == 1 else list(given)
    if len(dict(named)) < len(named):
        raise ModavgError("Two candidates have the same name.", "Give each its own.")
    return dict(named)


def _named(text: str) -> re.Match[str] | None:
    """An "=" inside the response's brackets, as in I(y >= 1), does not end a name."""
    match = _NAMED_FORMULA.fullmatch(text)
    is_name = match and all(match[1].count(a) == match[1].count(b) for a, b in ("()", "{}"))
    return match if is_name else None


def column_hints(formulas: Iterable[str]) -> list[str]:
    """The words of the formulas that could be headers."""
    words = re.compile(_QUOTED + r"|([^\W\d][\w.]*+)(?!\s*\()")
    return [
        re.sub(r"\\(.)", r"\1", m[1] or m[2] or "") for f in formulas for m in words.finditer(f)
    ]


def number_or_name(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text
