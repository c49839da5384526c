"""The functions that make factors, with R's arguments, and the matching of levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modavg.arrays import Floats
from modavg.design.columns import Labels, Values, as_labels, combinations, label
from modavg.errors import ModavgError, listing, unknown
from modavg.tables.labels import fold

_MOST_INTERVALS = 10_000


def level_of(constant: Any) -> str:
    """The label of a constant. As in a column, TRUE is 1."""
    return label(float(constant) if isinstance(constant, bool) else constant)


def to_labels(x: Values) -> Labels:
    if isinstance(x, Labels):
        return x
    if np.ndim(x) != 1:
        raise TypeError("a factor is made from one column")
    return as_labels(x)


def factor(
    x: Values,
    levels: list[Any] | None = None,
    labels: list[Any] | None = None,
    *,
    ordered: bool = False,
    _state: dict[str, Any],
) -> Labels:
    given = to_labels(x)
    if not isinstance(levels or [], list) or not isinstance(labels or [], list):
        raise TypeError("levels and labels are lists, like c(1, 2); C(g, ref=1) sets the reference")
    if "own" not in _state:
        own = given.take(slice(None)).levels if levels is None else tuple(map(level_of, levels))
        shown = own if labels is None else tuple(map(level_of, labels))
        if len(shown) != len(own) or len(set(own)) < len(own):
            raise ValueError(f"it needs one label for each of the levels {listing(own)}")
        _state.update(own=own, shown=shown)
    coded = match_levels(given.take(slice(None)), _state["own"], _state["name"])
    merged = coded.relabel(_state["shown"], tuple(dict.fromkeys(_state["shown"])))
    return Labels(merged.codes, merged.levels, declared=True)


def as_factor(x: Values, *, _state: dict[str, Any]) -> Labels:
    """Unlike `factor`, it leaves a factor its unused levels."""
    return x if isinstance(x, Labels) and x.declared else factor(x, _state=_state)


def contrasted(
    x: Values, ref: Any = None, *, reference: Any = None, case: Any = None, _state: dict[str, Any]
) -> Labels:
    """`C(g, ref="b", case="merge")`."""
    given = to_labels(x).take(slice(None))
    if case not in (None, "merge", "keep"):
        raise ValueError('case must be "merge" or "keep"')
    if "levels" not in _state:
        levels = _commonest_spellings(given) if case == "merge" else given.levels
        if (first := reference if ref is None else ref) is not None:
            first = find_level(level_of(first), levels, _state["name"])
            levels = (first, *(level for level in levels if level != first))
        _state["levels"] = levels
    return Labels(
        match_levels(given, _state["levels"], _state["name"]).codes, _state["levels"], True
    )


def relevel(x: Values, ref: Any, *, _state: dict[str, Any]) -> Labels:
    """As in R, a number is the position of a level. One past the last is taken as a label."""
    given = to_labels(x)
    if "levels" not in _state and type(ref) is int and 1 <= ref <= len(given.levels):
        ref = given.levels[ref - 1]
    return contrasted(given, ref, _state=_state)


def interaction(*columns: Values, sep: str = ".", drop: bool = False) -> Labels:
    """The combinations that occur. The first factor varies fastest."""
    factors = [to_labels(column) for column in columns]
    cells, codes = combinations([f.codes for f in reversed(factors)])
    names = tuple(
        sep.join(f.levels[k] for f, k in zip(factors, cell[::-1], strict=True)) for cell in cells
    )
    return Labels(codes, names, declared=True).relabel(names, tuple(dict.fromkeys(names)))


def paste(*pieces: Any, sep: str = " ") -> Labels:
    (n,) = {len(to_labels(x).codes) for x in pieces if isinstance(x, Labels | np.ndarray)}
    columns = (
        x if isinstance(x, Labels | np.ndarray) else Labels(np.zeros(n, np.int64), (level_of(x),))
        for x in pieces
    )
    return as_text(interaction(*columns, sep=sep))


def as_text(x: Values, change: Any = label) -> Labels:
    """Labels with no order of their own, so that a factor of them is sorted."""
    given = to_labels(x)
    texts = [change(level) for level in given.levels]
    return Labels(given.codes, given.levels).relabel(texts, tuple(sorted(set(texts))))


def cut(
    x: Floats,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    *,
    ordered_result: bool = False,
    _state: dict[str, Any],
) -> Values:
    if not _state:
        _state["edges"] = _edges(x, breaks)
    edges = _state["edges"]
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    codes[(codes == len(edges) - 1) | np.isnan(x)] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1.0)
    names = _intervals(edges, right, include_lowest) if labels is None else (*map(label, labels),)
    if len(names) != len(edges) - 1:
        raise ValueError(f"it needs {len(edges) - 1} labels")
    return Labels(codes, names, declared=True).relabel(names, tuple(dict.fromkeys(names)))


def _edges(x: Floats, breaks: Any) -> Floats:
    if isinstance(breaks, list):
        edges = np.sort(np.array(breaks, dtype=np.float64))
    elif 2 <= breaks <= _MOST_INTERVALS:
        edges = np.linspace(x.min(), x.max(), int(breaks) + 1)
        edges[[0, -1]] += np.ptp(x) * np.array([-0.001, 0.001])
    else:
        raise ValueError(f"the number of intervals must be from 2 to {_MOST_INTERVALS}")
    if len(edges) < 2 or not np.all(edges[1:] > edges[:-1]):
        raise ValueError("the breaks must be two or more different numbers")
    return edges


def _intervals(edges: Floats, right: bool, include_lowest: bool) -> tuple[str, ...]:
    for digits in range(3, 18):
        shown = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(shown)) == len(shown):
            break
    last = len(edges) - 2
    return tuple(
        ("(" if right and not (include_lowest and i == 0) else "[")
        + f"{shown[i]},{shown[i + 1]}"
        + ("]" if right or (include_lowest and i == last) else ")")
        for i in range(last + 1)
    )


def alike_levels(levels: Sequence[str]) -> list[list[int]]:
    """The positions of the levels, in groups that differ only in case or invisibly."""
    groups: dict[str, list[int]] = {}
    for i, level in enumerate(levels):
        groups.setdefault(fold(level), []).append(i)
    return list(groups.values())


def _commonest_spellings(values: Labels) -> tuple[str, ...]:
    counts = np.bincount(values.codes)
    groups = alike_levels(values.levels)
    return tuple(values.levels[max(group, key=lambda i: counts[i])] for group in groups)


def find_level(text: str, levels: Sequence[str], what: str) -> str:
    """The level that `text` spells, or differs from only in case or in how a number is written."""
    if text in levels:
        return text
    keys = {fold(text), fold(_as_number(text))}
    matches = [level for level in levels if fold(level) in keys]
    if len(matches) != 1:
        remedy = unknown("level", text, levels).remedy
        raise ModavgError(f"{what!r} has no level {text!r} in the rows fitted.", remedy)
    return matches[0]


def _as_number(text: str) -> str:
    try:
        return label(float(text))
    except ValueError:
        return text


def match_levels(labels: Labels, levels: tuple[str, ...], what: str) -> Labels:
    """Recode labels as the fitted `levels`."""
    if labels.levels == levels:
        return labels
    known = set(levels)
    spelt = [text if text in known else find_level(text, levels, what) for text in labels.levels]
    return labels.relabel(spelt, levels)
