"""Formula + data → Design."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from numpy.typing import NDArray

from modavg.arrays import Bools
from modavg.design.columns import Column, Labels, Numbers, as_labels
from modavg.design.design import Design, Term
from modavg.design.expressions import Name, calls, variables
from modavg.design.factors import match_levels
from modavg.design.formula import Formula, RandomPart, columns_read, read_formula, term_name
from modavg.design.frames import TypedTable
from modavg.design.layout import Layout, lay_out
from modavg.design.marginality import Coding, completed, narrower_in_r
from modavg.design.operands import Operand, read_as_labels, undeclared
from modavg.design.random_terms import Grouping, RandomTerm
from modavg.design.response import read_response
from modavg.design.sample import Sample, Scope
from modavg.design.screening import (
    require_no_codes,
    require_no_identifier,
    require_no_packed_dates,
    require_one_spelling,
    require_true_labels,
)
from modavg.design.standardising import Standardiser
from modavg.design.syntax import Part, is_call
from modavg.design.transforms import new_memory
from modavg.design.variables import Variable
from modavg.errors import ModavgError, listing, unknown

_PARSING = {"as.numeric", "as.double", "as.integer", "as.Date"}


def build_design(
    formula: str,
    data: object,
    *,
    weights: object = None,
    also: Iterable[str] = (),
    parts: Mapping[str, str] | None = None,
    vary: Collection[str] = (),
    standardise: str | None = None,
    count_response: bool = False,
) -> Design:
    """The global model, in which each subset of terms that respects `needs` is a true submodel.

    `weights` is a column's name or an array. `also` names further columns that must be complete;
    they are kept in `Design.data`, and `.` omits them.
    `parts` gives the formulas of other parameters, such as `{"zero": "~ a"}`. Their terms are in
    every model, unless `vary` names the part. `standardise` is "2sd" or "1sd".
    `count_response` says that the family is one for counts.
    """
    table = TypedTable(data)
    further = [table.headers.find(name) for name in also]
    parsed = read_formula(formula, table.headers, [*further, *weight_column(table, weights)], parts)
    design, layout = assemble(
        formula,
        parsed,
        table,
        weights=weights,
        also=further,
        vary=vary,
        standardise=standardise,
        count_response=count_response,
    )
    require_same_as_r(parsed, layout.codings)
    for part in ("mean", *vary):
        terms, coding = layout.terms[part], layout.codings[part]
        lacking = [coding.lacking(i, term.needs) for i, term in enumerate(terms)]
        if shared := [term.name for term, e in zip(terms, lacking, strict=True) if e]:
            fuller = completed(parsed.predictors[part], list(chain(*lacking)), coding.factors)
            raise ModavgError(
                f"The columns of {listing(shared)} depend on which other terms are in the model, "
                "so terms cannot be dropped one by one.",
                f"Write {parsed.spell(fuller, part)!r}: the same global model.",
            )
    return design


def weight_column(table: TypedTable, weights: object) -> list[str]:
    return [table.headers.find(weights)] if isinstance(weights, str) else []


def require_same_as_r(formula: Formula, codings: Mapping[str, Coding]) -> None:
    for part, predictor in formula.predictors.items():
        if narrower_in_r(predictor, factors := codings[part].factors):
            raise ModavgError(
                f"In {formula.spell(predictor, part)!r} an interaction lacks a lower-order term, "
                "so R would give the reference level no coefficient, and the model would depend "
                "on which level that is.",
                f"Write {formula.spell(completed(predictor, (), factors), part)!r}: each has one.",
            )


def assemble(
    text: str,
    formula: Formula,
    table: TypedTable,
    *,
    weights: object,
    standardise: str | None,
    count_response: bool,
    also: Sequence[str] = (),
    vary: Collection[str] = (),
    members: Mapping[str, Bools] | None = None,
    optional_random: Collection[object] = (),
) -> tuple[Design, Layout]:
    """Choose the rows, then fit the transforms and fill the matrix.

    The terms are those with columns in the mean and in the parts in `vary`, and then the random
    terms whose keys are in `optional_random`.
    """
    fixed = [*chain(*(p.parts for p in formula.predictors.values())), *formula.offsets]
    slopes = [part for term in formula.random for part in term.predictor.parts]
    groups = [part for term in formula.random for part in term.group]
    predictors, outcome = columns_read(fixed), columns_read([formula.response])
    kept = (*predictors, *columns_read((*slopes, *groups)), *also)
    counts = outcome if count_response or is_call(formula.response, "cbind") else ()
    _screen(table, (formula.response, *fixed, *slopes), formula.swept, counts)
    for name in weight_column(table, weights):
        if isinstance(column := table.column(name), Numbers):
            require_no_codes(name, column, table)
    sample = Sample(table, (*outcome, *kept), weights, formula.swept)
    response = read_response(formula.response, sample, new_memory(table, outcome))
    scope = sample.scope
    standardiser = Standardiser(standardise, scope)
    layout = lay_out(formula.predictors, formula.offsets, table, scope, standardiser, members)
    terms, random_terms = _fixed_terms(layout, vary), []
    for written in formula.random:
        random = _random_term(written, table, scope, standardiser)
        if written.key in optional_random:
            random = replace(random, term=len(terms))
            read, end = frozenset({*random.slopes, *random.group_columns}), layout.matrix.shape[1]
            terms.append(Term(random.label, range(end, end), frozenset(), read))
        random_terms.append(random)
    levels = _levels(fixed, layout.encoder.operands(), table, scope)
    design = Design(
        formula=text,
        response_name=formula.response.label,
        response=response.values,
        trials=response.trials,
        response_labels=response.labels,
        matrix=layout.matrix,
        column_names=layout.encoder.names,
        intercept=formula.fixed.intercept,
        terms=tuple(terms),
        offset=layout.encoder.offset(scope) if formula.offsets else None,
        weights=sample.weights(),
        rows=sample.rows(),
        data=_raw_data(kept, layout, scope, levels),
        levels=levels,
        predictors={name: _variable(name, table.column(name), levels) for name in predictors},
        encoder=layout.encoder,
        random_terms=tuple(random_terms),
        other_parts={part: layout.spans[part] for part in formula.others},
        notes=(*table.notes, *layout.notes),
        response_transform=response.transform,
        response_scale=response.scale,
        row_labels=table.frame.index,
        standardise=standardise,
        standardised=standardiser.done,
    )
    return design, layout


def _screen(
    table: TypedTable, parts: Iterable[Part], swept: frozenset[str], counts: Collection[str]
) -> None:
    for part in parts:
        expression = part.expression
        parsed = (x for call in calls(expression) if call.function in _PARSING for x in call.args)
        labelled = set(read_as_labels(expression))
        converted = {*labelled, *(x.name for x in parsed if isinstance(x, Name))}
        for name in variables(expression):
            column = table.column(name)
            if name in swept:
                require_no_identifier(name, column)
            if not isinstance(column, Labels):
                if name not in labelled:
                    require_no_codes(name, column, table, is_count=name in counts)
                if name not in converted:
                    require_no_packed_dates(name, column)
                continue
            if name not in converted:
                require_true_labels(name, column, table.row)
            one_case = any(call.function in ("tolower", "toupper") for call in calls(expression))
            if not (one_case or isinstance(undeclared(expression), Name)):
                require_one_spelling(name, column)


def _fixed_terms(layout: Layout, vary: Collection[str]) -> list[Term]:
    """A term that empty cells leave with no column is no term: it would count each model twice."""
    for part in vary:
        if part not in layout.terms:
            raise unknown("part", part, layout.terms)
    found = [
        (part, i)
        for part, terms in layout.terms.items()
        for i, term in enumerate(terms)
        if term.columns and (part == "mean" or part in vary)
    ]
    position = {key: i for i, key in enumerate(found)}
    terms = []
    for part, i in found:
        term = layout.terms[part][i]
        needed = frozenset(position[part, j] for j in term.needs if (part, j) in position)
        terms.append(replace(term, needs=needed))
    return terms


def _random_term(
    written: RandomPart, table: TypedTable, scope: Scope, standardiser: Standardiser
) -> RandomTerm:
    layout = lay_out({"mean": written.predictor}, (), table, scope, standardiser)
    memory = new_memory(table, columns_read(written.group))
    grouping, codes = Grouping.fit(written.group, scope, memory)

    def read(parts: Sequence[Part], operands: Sequence[Operand]) -> dict[str, Variable]:
        levels = _levels(parts, operands, table, scope)
        return {name: _variable(name, table.column(name), levels) for name in columns_read(parts)}

    return RandomTerm(
        label=written.label,
        group=term_name(written.group),
        levels=tuple(map(grouping.name, grouping.cells.tolist())),
        codes=codes,
        matrix=layout.matrix,
        names=layout.encoder.names,
        term=None,
        slopes=read(written.predictor.parts, layout.encoder.operands()),
        group_columns=read(written.group, grouping.factors),
        encoder=layout.encoder,
        grouping=grouping,
    )


def _levels(
    parts: Sequence[Part], operands: Sequence[Operand], table: TypedTable, scope: Scope
) -> dict[str, tuple[str, ...]]:
    """The levels of the columns that are factors, or are read as labels inside a transform."""
    levels = {
        inner.name: operand.levels
        for operand in reversed(operands)
        if operand.levels and isinstance(inner := undeclared(operand.expression), Name)
    }
    discrete = {name for part in parts for name in read_as_labels(part.expression)}
    for name in columns_read(parts):
        if name not in levels and (name in discrete or isinstance(table.column(name), Labels)):
            values = scope.values(name)
            levels[name] = (values if isinstance(values, Labels) else as_labels(values)).levels
    return levels


def _variable(name: str, column: Column, levels: Mapping[str, tuple[str, ...]]) -> Variable:
    if isinstance(column, Numbers):
        return Variable(name, is_date=column.is_date, is_boolean=column.is_boolean)
    return Variable(name, levels[name])


def _raw_data(
    names: Iterable[str], layout: Layout, scope: Scope, levels: Mapping[str, tuple[str, ...]]
) -> dict[str, NDArray[Any]]:
    """A column that the matrix holds as it is becomes a view of it; the others are copied."""
    places = layout.encoder.plain_columns()
    data: dict[str, NDArray[Any]] = {}
    for name in names:
        if name in places:
            data[name] = layout.matrix[:, places[name]]
        elif isinstance(values := scope.values(name), Labels):
            data[name] = match_levels(values, levels.get(name, values.levels), name).text()
        else:
            data[name] = values.copy()
    return data
