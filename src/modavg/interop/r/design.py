"""R's own model matrices, terms and groups → a Design. r/R/describe.R says what is sent."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from modavg.arrays import Bools, Floats
from modavg.design import Design, RandomTerm, Rows, Term
from modavg.design.columns import Labels, Values, label
from modavg.design.empty_cells import find_empty_cells
from modavg.design.expressions import Name
from modavg.design.grammar import read_expression
from modavg.design.limits import MAX_COLUMNS, require_finite, too_many_columns
from modavg.design.marginality import needs
from modavg.design.names import make_unique
from modavg.design.operands import Operand
from modavg.design.random_terms import Grouping
from modavg.design.sample import Scope
from modavg.design.standardising import Standardised, Standardiser
from modavg.design.syntax import Part
from modavg.design.variables import Variable
from modavg.errors import ModavgError, listing, unknown
from modavg.interop.r.encoder import RColumns, REncoder
from modavg.interop.r.values import RList, series, table
from modavg.interop.response import transform_fields


class RawData:
    """The variables that the formula reads, in the rows that count."""

    def __init__(self, model: RList) -> None:
        n = len(model["response"]["values"])
        counts = [model.get("weights"), model["response"].get("trials")]
        self.counted = np.all([np.ones(n), *(c for c in counts if c is not None)], axis=0)
        self.n, self.given = int(self.counted.sum()), dict(model["data"])
        self.labels = pd.Index(np.asarray(model["row_names"]))
        self.variables, self.values = {}, {}
        for name, column in self.given.items():
            self.variables[name], self.values[name] = self._read(name, column)

    def _read(self, name: str, column: RList) -> tuple[Variable, Values]:
        values = self.cut(column["values"])
        if column.get("levels") is None:
            return Variable(name), values
        levels = tuple(map(label, column["levels"]))
        if len(set(levels)) < len(levels):
            cause = f"{name!r} has levels that differ only in spacing."
            raise ModavgError(cause, "Merge or rename them.")
        return Variable(name, levels), Labels(np.nan_to_num(values).astype(np.int64) - 1, levels)

    def cut(self, values: Any) -> Any:
        return None if values is None else np.array(values, dtype=float)[self.counted]

    def row(self, position: int) -> str:
        return f"row {self.labels[self.counted][position]}"

    def scope(self, row: int | None = None) -> Scope:
        """All the rows, or one."""
        rows = slice(None) if row is None else slice(row, row + 1)

        def values(name: str) -> Values:
            own = self.values[name]
            return Labels(own.codes[rows], own.levels) if isinstance(own, Labels) else own[rows]

        return Scope(self.n if row is None else 1, values, self.row)

    def named(self, names: Sequence[str]) -> dict[str, Variable]:
        return {name: self.variables[name] for name in names if name in self.variables}

    def columns(self, part: RList) -> RColumns:
        matrix = self.cut(part["matrix"])
        for name, column in zip(part["names"], matrix.T, strict=True):
            require_finite(column, name, self.row)
        return RColumns(part["encode"], self.named(part["variables"]), matrix, self.scope)


def _operand(text: str) -> Part:
    """Parsed where that can be done, so that `I(x^2)` is seen to need x."""
    with suppress(ModavgError):
        return Part(read_expression(text), text)
    return Part(Name(text), text)


def require_separable(part: RList, held: Bools) -> None:
    """A factor is coded by contrasts because of another term, which a model must then hold too.

    `held` says for each term which models hold it.
    """
    holders = {frozenset(t["operands"]): own for t, own in zip(part["terms"], held, strict=True)}
    holders[frozenset()] = np.full(held.shape[1], part["intercept"])
    for term, own in zip(part["terms"], held, strict=True):
        lower = (frozenset(term["operands"]) - {factor} for factor in term["contrasted"])
        if any((own > holders.get(product, False)).any() for product in lower):
            raise ModavgError(
                f"The columns of {term['label']!r} depend on which other terms are in the model, "
                "so terms cannot be dropped one by one.",
                "Put in the intercept, and the lower-order terms of each interaction.",
            )


def _terms(part: RList, prefix: str, start: int, first: int, raw: RawData) -> Iterator[Term]:
    """`start` is the part's first column, and `first` the position of its first term."""
    products = [tuple(map(_operand, term["operands"])) for term in part["terms"]]
    edges = start + np.searchsorted(part["assign"], np.arange(len(products) + 1), side="right")
    for i, (term, needed) in enumerate(zip(part["terms"], needs(products), strict=True)):
        columns, read = range(edges[i], edges[i + 1]), frozenset(raw.named(term["variables"]))
        yield Term(prefix + term["label"], columns, frozenset(first + j for j in needed), read)


def _random_terms(given: RList, raw: RawData) -> Iterator[RandomTerm]:
    if lacking := [name for name in given["by"] if name not in raw.variables]:
        raise ModavgError(
            f"The grouping factor {listing(lacking)} is not among the model's data.",
            "Make it a column, and fit the model with data=.",
        )
    grouping, codes = Grouping.fit([Part(Name(n), n) for n in given["by"]], raw.scope(), {})
    whole = raw.columns(given)
    names = ["Intercept" if name == "(Intercept)" else name for name in given["names"]]
    for own in [list(range(len(names)))] if given["correlated"] else np.arange(len(names))[:, None]:
        shown = tuple(names[j] for j in own)
        slopes = ["0"] * ("Intercept" not in shown) + [n for n in shown if n != "Intercept"]
        yield RandomTerm(
            label=f"({' + '.join(slopes) or '1'} | {given['group']})",
            group=given["group"],
            levels=tuple(map(grouping.name, grouping.cells.tolist())),
            codes=codes,
            matrix=np.asfortranarray(whole.fitted[:, own]),
            names=shown,
            term=None,
            slopes=whole.variables,
            group_columns=raw.named(given["by"]),
            encoder=REncoder(False, (), shown, (), {}, (replace(whole, chosen=list(own)),)),
            grouping=grouping,
        )


def _response(given: RList, raw: RawData) -> dict[str, Any]:
    values, name, labels = raw.cut(given["values"]), given["name"], given.get("labels")
    require_finite(values, name, raw.row)
    fields = {"response_name": name, "response": values, "trials": raw.cut(given.get("trials"))}
    if labels is not None and len(labels) > 2:
        labels = labels[0], " or ".join(labels[1:])
    if given.get("inside") is not None:  # as y is in log(y)
        rows = table(given["inside"], len(raw.counted))[raw.counted]
        fields |= transform_fields(name, rows, values)
    return fields | {"response_labels": labels and tuple(labels)}


def _rows(model: RList, raw: RawData) -> dict[str, Any]:
    n, dropped = len(raw.counted), int(model["n_dropped"])
    missing = {name: int(count) for name, count in dict(model["missing"]).items()}
    rows = Rows(n + dropped, raw.n, np.flatnonzero(raw.counted), missing, n - raw.n)
    return {"rows": rows, "row_labels": raw.labels}


def _without_empty_cells(design: Design, terms: Sequence[Term], parts: Sequence[RList]) -> Design:
    """As R does, drop the columns of an interaction that repeat those before them."""
    crossed = (len(term["operands"]) > 1 for part in parts for term in part["terms"])
    ones = np.flatnonzero((design.matrix == 1).all(axis=0))
    interactions = []
    for term in (term for term, is_crossed in zip(terms, crossed, strict=True) if is_crossed):
        lower = chain(ones[ones < term.columns.start][-1:], *(terms[j].columns for j in term.needs))
        interactions.append((sorted(j for j in lower if j < term.columns.start), term.columns))
    empty = find_empty_cells(design.matrix, design.column_names, interactions)
    if empty is None:
        return design

    def shrunk(columns: range) -> range:
        return range(*np.searchsorted(empty.kept, [columns.start, columns.stop]).tolist())

    names = tuple(design.column_names[j] for j in empty.kept)
    return replace(
        design,
        matrix=np.asfortranarray(design.matrix[:, empty.kept]),
        column_names=names,
        terms=tuple(replace(term, columns=shrunk(term.columns)) for term in design.terms),
        other_parts={name: shrunk(span) for name, span in design.other_parts.items()},
        encoder=replace(design.encoder, names=names, empty_cells=empty),
        notes=(empty.note(),),
    )


def _only(terms: Sequence[Term], wanted: Sequence[bool]) -> tuple[Term, ...]:
    """The others' columns are in every model. A term with no columns would count models twice."""
    kept = [i for i, term in enumerate(terms) if wanted[i] and term.columns]
    place = {old: new for new, old in enumerate(kept)}
    return tuple(
        replace(terms[i], needs=frozenset(place[j] for j in terms[i].needs if j in place))
        for i in kept
    )


def design_of(model: RList, vary: Collection[str]) -> Design:
    raw, parts = RawData(model), dict(model["parts"])
    for name in set(vary) - set(parts):
        raise unknown("part", name, parts)
    names: list[str] = []
    terms: list[Term] = []
    varies, spans = [], {}
    for name, part in parts.items():
        prefix, varied = "" if name == "mean" else f"{name}:", name == "mean" or name in vary
        if varied:
            require_separable(part, np.ones((len(part["terms"]), 1), dtype=bool))
        terms += list(_terms(part, prefix, len(names), len(terms), raw))
        varies += [varied] * len(part["terms"])
        spans[name] = range(len(names), len(names) + len(part["names"]))
        names += [prefix + column for column in part["names"]]
    if len(names) > MAX_COLUMNS:
        raise too_many_columns(f"The model has {len(names):,} coefficients")
    columns, offset = tuple(map(raw.columns, parts.values())), model.get("offset")
    shift = offset and raw.columns(offset)
    exposures = tuple(Part(Name(name), name) for name in (shift.variables if shift else ()))
    predictors = {k: v for each in (*columns, shift) if each for k, v in each.variables.items()}
    intercept, unique = bool(parts["mean"]["intercept"]), make_unique(names)
    weights = raw.cut(model.get("weights"))
    design = Design(
        formula=model["formula"],
        matrix=np.asfortranarray(np.hstack([each.fitted for each in columns])),
        column_names=unique,
        intercept=intercept,
        terms=tuple(terms),
        offset=shift.fitted[:, 0] if shift else None,
        weights=None if weights is None or (weights == 1).all() else weights,
        data={k: v.text() if isinstance(v, Labels) else v for k, v in raw.values.items()},
        levels={k: v.spellings for k, v in predictors.items() if v.spellings},
        predictors=predictors,
        encoder=REncoder(intercept, (), unique, exposures, {}, columns, shift),
        random_terms=tuple(chain(*map(partial(_random_terms, raw=raw), model["random"]))),
        other_parts={name: span for name, span in spans.items() if name != "mean"},
        standardise=model.get("standardise"),
        standardised={k: Standardised(**v) for k, v in dict(model["standardised"]).items()},
        **_response(model["response"], raw),
        **_rows(model, raw),
    )
    design = _without_empty_cells(design, terms, list(parts.values()))
    return replace(design, terms=_only(design.terms, varies))


def standardised(values: Floats, how: str) -> dict[str, object] | None:
    """The centre and unit that `standardise=` gives a predictor; None if it is constant."""
    numbers = series({"values": values}).to_numpy()
    standardiser = Standardiser(how, Scope(len(numbers), lambda _: numbers, str))
    standardiser.operand(Operand("x", Name("x")), {})
    return vars(standardiser.done["x"]) if standardiser.done else None
