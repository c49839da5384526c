"""A list of candidate formulas → the global model that holds them all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from modavg.arrays import Bools
from modavg.design.build import assemble, weight_column
from modavg.design.design import Design
from modavg.design.formula import Formula, Predictor, columns_read, distinct, read_formula
from modavg.design.frames import Table
from modavg.design.marginality import Coding, completed
from modavg.design.syntax import Part
from modavg.errors import ModavgError


def build_union(
    formulas: Sequence[str], data: object, *, weights: object = None, binary: bool = False
) -> tuple[Design, Bools]:
    """The union of the candidates' terms on one set of rows, and the terms that each one holds."""
    if isinstance(formulas, str) or not len(formulas):
        raise ModavgError(
            "The candidates are not a list of formulas.", 'Give a list like ["y ~ a", "y ~ a + b"].'
        )
    texts = list(formulas)
    table = Table(data)
    parsed = [read_formula(text, table.headers, weight_column(table, weights)) for text in texts]
    _require_comparable(texts, parsed)
    terms = sorted(distinct(chain(*(formula.fixed.terms for formula in parsed))), key=len)
    fixed = Predictor(parsed[0].fixed.intercept, tuple(terms))
    swept = frozenset(name for f in parsed for name in f.swept & {*columns_read(f.fixed.parts)})
    union = replace(parsed[0], fixed=fixed, swept=swept)
    design, coding = assemble(union.spell(fixed), union, table, weights=weights, binary=binary)
    position = {frozenset(term): i for i, term in enumerate(terms)}
    holds = np.zeros((len(texts), len(terms)), dtype=bool)
    for row, text, formula in zip(holds, texts, parsed, strict=True):
        present = sorted(position[term] for term in _term_set(formula.fixed))
        _require_own_span(text, formula, present, coding)
        row[present] = True
    return design, holds


def _term_set(predictor: Predictor) -> frozenset[frozenset[Part]]:
    return frozenset(map(frozenset, predictor.terms))


def _random_part(formula: Formula) -> object:
    random = formula.random
    return random and (random.group, random.predictor.intercept, _term_set(random.predictor))


_SHARED: dict[str, Callable[[Formula], object]] = {
    "response": lambda formula: formula.response,
    "offset": lambda formula: frozenset(formula.offsets),
    "intercept": lambda formula: formula.fixed.intercept,
    "random part": _random_part,
}


def _require_comparable(texts: Sequence[str], parsed: Sequence[Formula]) -> None:
    seen: dict[object, str] = {}
    for text, formula in zip(texts, parsed, strict=True):
        for what, aspect in _SHARED.items():
            if aspect(formula) != aspect(parsed[0]):
                raise ModavgError(
                    f"The candidates {texts[0]!r} and {text!r} differ in their {what}.",
                    f"Give every candidate the same {what}.",
                )
        key = _term_set(formula.fixed)
        if key in seen:
            raise ModavgError(
                f"A candidate is listed twice: {seen[key]!r} and {text!r} are the same model.",
                "Remove one, or the model would get twice its weight.",
            )
        seen[key] = text


def _require_own_span(text: str, formula: Formula, present: Sequence[int], coding: Coding) -> None:
    if lacking := [effect for term in present for effect in coding.lacking(term, present)]:
        raise ModavgError(
            f"The candidate {text!r} spans lower-order terms that it does not name, and that "
            "other candidates hold.",
            f"Write {formula.spell(completed(formula.fixed, lacking))!r}: the same model. "
            "Spell out these terms in each candidate that spans them.",
        )
