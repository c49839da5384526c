"""A list of candidate formulas → the global model that holds them all."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from modavg.arrays import Bools
from modavg.design.build import assemble, require_same_as_r, weight_column
from modavg.design.design import Design
from modavg.design.formula import (
    Formula,
    Predictor,
    RandomPart,
    columns_read,
    distinct,
    read_formula,
)
from modavg.design.frames import TypedTable
from modavg.design.marginality import Coding, completed
from modavg.errors import ModavgError


def build_union(
    formulas: Sequence[str],
    data: object,
    *,
    weights: object = None,
    parts: Mapping[str, str | Sequence[str]] | None = None,
    vary: Collection[str] = (),
    standardise: str | None = None,
    count_response: bool = False,
) -> tuple[Design, Bools]:
    """The union of the candidates' terms on one set of rows, and the terms that each one holds.

    A part has one formula, or one for each candidate. It varies if `vary` names it or if it
    differs between candidates, as `~ .` does.
    """
    if isinstance(formulas, str) or not len(formulas):
        raise ModavgError(
            "The candidates are not a list of formulas.", 'Give a list like ["y ~ a", "y ~ a + b"].'
        )
    texts = list(formulas)
    table = TypedTable(data)
    parsed = [
        read_formula(text, table.headers, weight_column(table, weights), own)
        for text, own in zip(texts, _parts_of_each(parts or {}, len(texts)), strict=True)
    ]
    _require_comparable(texts, parsed)
    union = _union(parsed)
    differing = [p for p, whole in union.others.items() if _differs(parsed, p, whole)]
    vary = [*dict.fromkeys([*vary, *differing])]
    held = [{term.key for term in formula.random} for formula in parsed]
    optional = [term.key for term in union.random if not all(term.key in own for own in held)]
    members = {part: _members(parsed, part, whole) for part, whole in union.predictors.items()}
    design, layout = assemble(
        union.spell(union.fixed),
        union,
        table,
        weights=weights,
        standardise=standardise,
        count_response=count_response,
        vary=vary,
        members=members,
        optional_random=optional,
    )
    columns = []
    for part in (part for part in members if part == "mean" or part in vary):
        for text, formula, row in zip(texts, parsed, members[part], strict=True):
            _require_own_span(
                text, formula, part, np.flatnonzero(row).tolist(), layout.codings[part]
            )
        columns.append(members[part][:, [bool(term.columns) for term in layout.terms[part]]])
    for formula in parsed:
        require_same_as_r(formula, layout.codings)
    columns.append(np.array([[key in own for key in optional] for own in held], dtype=bool))
    holds = np.hstack(columns)
    _require_distinct(texts, holds)
    return design, holds


def _parts_of_each(parts: Mapping[str, str | Sequence[str]], n: int) -> list[dict[str, str]]:
    each: dict[str, Sequence[Any]] = {
        name: given if isinstance(given, list | tuple) else [given] * n
        for name, given in parts.items()
    }
    for name, given in each.items():
        if len(given) != n:
            raise ModavgError(
                f"The {name} part has {len(given)} formula(s) for {n} candidate(s).",
                "Give one formula for all the candidates, or one for each.",
            )
    return [{name: given[i] for name, given in each.items()} for i in range(n)]


def _differs(parsed: Sequence[Formula], part: str, whole: Predictor) -> bool:
    return any(formula.others[part].key != whole.key for formula in parsed)


def _union(parsed: Sequence[Formula]) -> Formula:
    first, merged = parsed[0], {}
    for part, predictor in first.predictors.items():
        terms = distinct(chain(*(formula.predictors[part].terms for formula in parsed)))
        merged[part] = Predictor(predictor.intercept, tuple(sorted(terms, key=len)))
    random: dict[object, RandomPart] = {}
    for term in chain(*(formula.random for formula in parsed)):
        random.setdefault(term.key, term)
    swept = frozenset(name for f in parsed for name in f.swept & {*columns_read(f.fixed.parts)})
    fixed = merged.pop("mean")
    return replace(first, fixed=fixed, others=merged, random=(*random.values(),), swept=swept)


_SHARED: dict[str, Callable[[Formula], object]] = {
    "response": lambda formula: formula.response,
    "offset": lambda formula: frozenset(formula.offsets),
    "intercept": lambda formula: [p.intercept for p in formula.predictors.values()],
}


def _require_comparable(texts: Sequence[str], parsed: Sequence[Formula]) -> None:
    for text, formula in zip(texts, parsed, strict=True):
        for what, aspect in _SHARED.items():
            if aspect(formula) != aspect(parsed[0]):
                raise ModavgError(
                    f"The candidates {texts[0]!r} and {text!r} differ in their {what}.",
                    f"Give every candidate the same {what}.",
                )


def _require_distinct(texts: Sequence[str], holds: Bools) -> None:
    seen: dict[bytes, str] = {}
    for text, row in zip(texts, holds, strict=True):
        if (key := row.tobytes()) in seen:
            raise ModavgError(
                f"A candidate is listed twice: {seen[key]!r} and {text!r} are the same model for "
                "these data.",
                "Remove one, or the model would get twice its weight.",
            )
        seen[key] = text


def _members(parsed: Sequence[Formula], part: str, whole: Predictor) -> Bools:
    """Which of one part's terms each candidate holds."""
    position = {frozenset(term): i for i, term in enumerate(whole.terms)}
    members = np.zeros((len(parsed), len(whole.terms)), dtype=bool)
    for row, formula in zip(members, parsed, strict=True):
        row[[position[frozenset(term)] for term in formula.predictors[part].terms]] = True
    return members


def _require_own_span(
    text: str, formula: Formula, part: str, present: Sequence[int], coding: Coding
) -> None:
    if lacking := [effect for term in present for effect in coding.lacking(term, present)]:
        whole = formula.spell(completed(formula.predictors[part], lacking, coding.factors), part)
        raise ModavgError(
            f"The candidate {text!r} spans lower-order terms that it does not name, and that "
            "other candidates hold.",
            f"Write {whole!r}: the same model. Spell out these terms in each candidate that spans "
            "them.",
        )
