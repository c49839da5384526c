"""Formulas for a user's fitter: we find their terms and rows, and evaluate nothing."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd

from modavg.arrays import Bools, Floats
from modavg.design import Design, Rows, Term
from modavg.design.columns import Labels
from modavg.design.expressions import QUOTED_NAME, unquote
from modavg.design.formula import Formula, Predictor, columns_read, read_formula, term_name
from modavg.design.frames import TypedTable
from modavg.design.marginality import needs
from modavg.design.names import Headers
from modavg.design.sample import Sample
from modavg.design.syntax import parse
from modavg.errors import ModavgError
from modavg.interop.recipe import is_factor
from modavg.interop.union import Union, factors

# These change what the likelihood is of, or have no coefficients, so every model keeps them.
STRUCTURAL = re.compile(r"(\w+::)?(strata|cluster|frailty(\.\w+)?)\([^:]*\)")
_QUOTED = rf"""{QUOTED_NAME}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(rf"{_QUOTED}|[\w.]+(?:::[\w.]+)?\s*\(|[\w.]+|.", re.DOTALL)
_STAND_IN = re.compile(r"opaque_\d+_")


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The text in pieces, and whether each is the whole of an outermost call."""
    call, depth = "", 0
    for token in _TOKEN.findall(text):
        if depth or (token[-1] == "(" and len(token) > 1):
            call, depth = call + token, depth + (token[-1] == "(") - (token == ")")
            if not depth:
                yield call, True
                call = ""
        else:
            yield token, False
    yield call, False


def _columns_in(text: str, headers: Headers) -> list[str]:
    """The columns that the text may read. An option's name, as the k of `k=5`, is none."""
    words = re.findall(rf"({_QUOTED}|[\w.]+(?![\w.]|\s*\(|\s*=[^=]))", text)
    spelt = (unquote(word) if word[0] in "`'\"" else word for word in words)
    found = (word if word in headers.names else word.split(".")[0] for word in spelt)
    return [name for name in dict.fromkeys(found) if name in headers.names]


class Masks:
    """Stands a made-up column in for the response, and for each call that we do not know."""

    def __init__(self, headers: Headers) -> None:
        self._headers = headers
        self._texts: dict[str, str] = {}
        self._by_spelling: dict[tuple[str, ...], str] = {}

    def _mask(self, text: str) -> str:
        name = self._by_spelling.setdefault(factors(text.strip()), f"opaque_{len(self._texts)}_")
        self._texts.setdefault(name, text.strip())
        return name

    def _known(self, call: str) -> bool:
        try:
            read_formula(f"opaque_0_ ~ {call}", Headers([*self._headers.names, "opaque_0_"]))
        except ModavgError:
            return False
        return True

    def read(self, text: str) -> Formula:
        pieces = list(_pieces(text)) if isinstance(text, str) else []
        if ("~", False) not in pieces[1:]:
            parse(text)  # for its error
        middle = pieces.index(("~", False))
        left = "".join(piece for piece, _ in pieces[:middle])
        masked, opaque = [self._mask(left), "~"], [left]
        for piece, is_call in pieces[middle + 1 :]:
            if is_call and not self._known(piece):
                opaque.append(piece)
                shift = re.fullmatch(r"offset\((.*)\)", piece, re.DOTALL)
                piece = f"offset({self._mask(shift[1])})" if shift else self._mask(piece)
            masked.append(piece)
        if not (outcome := _columns_in(left, self._headers)):
            self._headers.find(left.strip())
        roles = (text for text in opaque[1:] if STRUCTURAL.fullmatch(text))
        reserved = [*outcome, *chain(*(_columns_in(text, self._headers) for text in roles))]
        headers = Headers([*self._headers.names, *self._texts])
        return read_formula("".join(masked), headers, [*reserved, *self._texts])

    def shown(self, text: str) -> str:
        return _STAND_IN.sub(lambda found: self._texts.get(found[0], found[0]), text)

    def columns(self, names: Sequence[str]) -> list[str]:
        each = (
            _columns_in(self._texts[name], self._headers) if name in self._texts else [name]
            for name in names
        )
        return list(dict.fromkeys(chain(*each)))


@dataclass(frozen=True, eq=False)
class ForeignFormulas:
    """The union of some formulas. `outline` has its terms, for the rules to choose among."""

    masks: Masks
    whole: Formula
    kept: Predictor  # what every model holds
    outline: Design
    members: Bools  # the terms that each of the formulas has
    data: pd.DataFrame  # the complete rows
    rows: Rows
    labels: "pd.Index[Any]"  # of the rows given
    notes: tuple[str, ...]  # on reading them

    @classmethod
    def of(cls, texts: Sequence[str], data: object, correlate: bool = False) -> "ForeignFormulas":
        """To `correlate` terms, `outline` has their raw variables as its matrix."""
        table = TypedTable(data)
        masks = Masks(table.headers)
        parsed = [masks.read(text) for text in texts]
        fixed = [_fixed_parts(formula, masks) for formula in parsed]
        for text, own in zip(texts, fixed, strict=True):
            if own != fixed[0]:
                raise ModavgError(
                    f"The candidates {texts[0]!r} and {text!r} differ in their response, "
                    "intercept, offset, strata or random terms.",
                    "Give every candidate the same. To vary random terms, use from_fits.",
                )
        every = {frozenset(t): t for formula in parsed[::-1] for t in formula.fixed.terms}
        order = dict.fromkeys(frozenset(t) for formula in parsed for t in formula.fixed.terms)
        products = sorted((every[key] for key in order), key=len)
        kept = tuple(t for t in products if STRUCTURAL.fullmatch(masks.shown(term_name(t))))
        products = [term for term in products if term not in kept]
        whole = replace(parsed[0], fixed=Predictor(parsed[0].fixed.intercept, tuple(products)))
        random = (part for term in whole.random for part in (*term.predictor.parts, *term.group))
        parts = [whole.response, *chain(*products, *kept), *whole.offsets, *random]
        names = masks.columns(columns_read(parts))
        sample = Sample(table, names, None, whole.swept)
        held = [{*map(frozenset, formula.fixed.terms)} for formula in parsed]
        members = np.array([[frozenset(t) in own for t in products] for own in held], dtype=bool)
        outline, rows = _outline(whole, masks, sample if correlate else None), sample.rows()
        complete = table.frame.iloc[rows.used].copy()
        for name in names:
            if isinstance((column := complete[name]).dtype, pd.CategoricalDtype):
                complete[name] = column.cat.remove_unused_categories()
        always, given = replace(whole.fixed, terms=kept), (table.frame.index, table.notes)
        return cls(masks, whole, always, outline, members, complete, rows, *given)

    @property
    def response(self) -> str:
        return self.masks.shown(self.whole.response.label)

    def with_empty_cells(self) -> Bools:
        """Which terms cross factors of which some combination of levels has no rows."""

        def is_hollow(term: Term) -> bool:
            table = self.data[[v for v in term.variables if is_factor(self.data[v], [term.name])]]
            return table.shape[1] > 1 and len(table.drop_duplicates()) < math.prod(table.nunique())

        return np.array(list(map(is_hollow, self.outline.terms)), dtype=bool)

    def formula(self, held: Sequence[bool]) -> str:
        """Of the model with these of the terms."""
        terms = (*compress(self.whole.fixed.terms, held), *self.kept.terms)
        return self.masks.shown(self.whole.spell(replace(self.kept, terms=terms)))


def _fixed_parts(formula: Formula, masks: Masks) -> object:
    names = (masks.shown(term_name(term)) for term in formula.fixed.terms)
    sets = (
        formula.offsets,
        (term.key for term in formula.random),
        filter(STRUCTURAL.fullmatch, names),
    )
    return formula.response, formula.fixed.intercept, *map(frozenset, sets)


def _outline(whole: Formula, masks: Masks, sample: Sample | None) -> Design:
    terms, blocks, start = [], [np.empty((sample.scope.n if sample else 0, 0))], 0
    for product, needed in zip(whole.fixed.terms, needs(whole.fixed.terms), strict=True):
        read = masks.columns(columns_read(product))
        blocks += [_raw(sample, name) for name in read] if sample else [np.empty((0, 1))]
        stop = sum(block.shape[1] for block in blocks)
        name = masks.shown(term_name(product))
        terms.append(Term(name, range(start, stop), needed, frozenset(read)))
        start = stop
    union = Union((), False, tuple(terms), np.empty((0, len(terms)), dtype=bool), [])
    return union.design(0, "", matrix=np.hstack(blocks))


def _raw(sample: Sample, name: str) -> Floats:
    values = sample.scope.values(name)
    if isinstance(values, Labels):
        return np.asarray(values.codes[:, None] == np.unique(values.codes)[1:], dtype=float)
    return values[:, None]
