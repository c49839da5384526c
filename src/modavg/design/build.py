"""Formula + data → Design."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modavg.arrays import Floats, Ints
from modavg.design.columns import Column, Labels, Numbers
from modavg.design.design import Design, Term
from modavg.design.encoder import Encoder, block_width, column_names
from modavg.design.expressions import Name, variables
from modavg.design.factors import Operand, declaration, learn, match_levels
from modavg.design.formula import Formula, Predictor, columns_read, read_formula, term_name
from modavg.design.frames import Table
from modavg.design.marginality import Coding, code, completed, needs
from modavg.design.names import make_unique
from modavg.design.response import read_response
from modavg.design.sample import Rows, Sample, Scope
from modavg.design.screening import require_no_identifier, require_one_spelling, require_true_labels
from modavg.design.syntax import Part
from modavg.design.transforms import Memory
from modavg.design.variables import Variable
from modavg.errors import ModavgError, listing


def build_design(
    formula: str,
    data: object,
    *,
    weights: object = None,
    binary: bool = False,
    also: Iterable[str] = (),
) -> Design:
    """The global model, in which each subset of terms that respects `needs` is a true submodel.

    `weights` is a column's name or an array. `binary` asks for a binomial response. `also` names
    further columns that must be complete; they are kept in `Design.data`, and `.` omits them.
    """
    table = Table(data)
    further = [table.headers.find(name) for name in also]
    parsed = read_formula(formula, table.headers, [*further, *weight_column(table, weights)])
    design, coding = assemble(formula, parsed, table, weights=weights, binary=binary, also=further)
    lacking = [e for i, term in enumerate(design.terms) for e in coding.lacking(i, term.needs)]
    if lacking:
        shared = [t.name for i, t in enumerate(design.terms) if coding.lacking(i, t.needs)]
        raise ModavgError(
            f"The columns of {listing(shared)} depend on which other terms are in the model, so "
            "terms cannot be dropped one by one.",
            f"Write {parsed.spell(completed(parsed.fixed, lacking))!r}: the same global model.",
        )
    return design


def weight_column(table: Table, weights: object) -> list[str]:
    return [table.headers.find(weights)] if isinstance(weights, str) else []


def assemble(
    text: str,
    formula: Formula,
    table: Table,
    *,
    weights: object,
    binary: bool,
    also: Sequence[str] = (),
) -> tuple[Design, Coding]:
    """Choose the rows, then fit the transforms and fill the matrix."""
    fixed, random = formula.fixed, formula.random
    parts = (*fixed.parts, *formula.offsets)
    varying = random.predictor.parts if random else ()
    predictors = columns_read(parts)
    kept = (*predictors, *columns_read((*varying, random.group) if random else ()), *also)
    _screen(table, (formula.response, *parts, *varying), formula.swept)
    sample = Sample(table, (*columns_read([formula.response]), *kept), weights)
    response = read_response(formula.response, sample, binary=binary)
    scope = sample.scope
    encoder, coding = _fit(fixed, formula.offsets, table, scope)
    matrix = _checked_matrix(encoder, scope)
    random_encoder = _fit(random.predictor, (), table, scope)[0] if random else None
    rows = sample.rows()
    levels = _levels(predictors, encoder, table, rows)
    design = Design(
        formula=text,
        response_name=formula.response.label,
        response=response.values,
        trials=response.trials,
        response_labels=response.labels,
        matrix=matrix,
        column_names=encoder.names,
        intercept=fixed.intercept,
        terms=_terms(fixed, coding),
        offset=encoder.offset(scope) if formula.offsets else None,
        weights=sample.weights(),
        groups=_groups(random.group, scope) if random else None,
        random=_checked_matrix(random_encoder, scope) if random_encoder else None,
        group_name=random.group.label if random else None,
        random_names=random_encoder.names if random_encoder else (),
        rows=rows,
        data=_raw_data(kept, encoder, matrix, scope, levels),
        levels=levels,
        predictors={name: _variable(name, table.column(name), levels) for name in predictors},
        encoder=encoder,
    )
    return design, coding


def _screen(table: Table, parts: Iterable[Part], swept: frozenset[str]) -> None:
    for part in parts:
        for name in variables(part.expression):
            column = table.column(name)
            if name in swept:
                require_no_identifier(name, column)
            if not isinstance(column, Labels):
                continue
            asked = declaration(part.expression)
            if not asked.is_factor:
                require_true_labels(name, column, table.row)
            if not isinstance(asked.expression, Name):
                require_one_spelling(name, column)


def _fit(
    predictor: Predictor, offsets: tuple[Part, ...], table: Table, scope: Scope
) -> tuple[Encoder, Coding]:
    memory: Memory = {}
    operands = {}
    for part in predictor.parts:
        expression = part.expression
        plain = isinstance(expression, Name) and isinstance(table.column(expression.name), Numbers)
        operands[part] = Operand(part.label, expression) if plain else learn(part, scope, memory)
    coding = code(predictor, operands)
    for term in predictor.terms:
        if len(term) > 1:
            _require_full_cells(term_name(term), [operands[part] for part in term], scope, memory)
    blocks = tuple(chain(*coding.blocks))
    names = column_names(predictor.intercept, blocks)
    return Encoder(predictor.intercept, blocks, names, offsets, memory), coding


def _require_full_cells(term: str, operands: list[Operand], scope: Scope, memory: Memory) -> None:
    factors = [operand for operand in operands if operand.levels]
    if len(factors) < 2:
        return
    shape = [factor.width for factor in factors]
    cells = np.ravel_multi_index([factor.codes(scope, memory) for factor in factors], shape)
    empty = np.argwhere(np.bincount(cells, minlength=prod(shape)).reshape(shape) == 0)
    if len(empty):
        names = (
            ":".join(f"{f.label}[{f.levels[k]}]" for f, k in zip(factors, cell, strict=True))
            for cell in empty
        )
        raise ModavgError(
            f"The interaction {term!r} has empty cells, with no rows: {listing(names)}.",
            "Leave the interaction out, merge levels, or make one factor of the combinations "
            "that occur.",
        )


def _checked_matrix(encoder: Encoder, scope: Scope) -> Floats:
    matrix = encoder.matrix(scope)
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    constant = np.flatnonzero(low == high).tolist()
    # One constant column is the intercept, whether ours or the user's own.
    if constant and low[constant[0]] != 0:
        del constant[0]
    if constant:
        raise ModavgError(
            f"These columns are constant in the {scope.n} row(s) used: "
            f"{listing(encoder.names[j] for j in constant)}.",
            "Leave their terms out of the formula; after '.', write - name.",
        )
    return matrix


def _terms(predictor: Predictor, coding: Coding) -> tuple[Term, ...]:
    names = make_unique(map(term_name, predictor.terms))
    terms = []
    start = int(predictor.intercept)
    for i, needed in enumerate(needs(predictor.terms)):
        columns = range(start, start + sum(map(block_width, coding.blocks[i])))
        terms.append(Term(names[i], columns, needed, frozenset(columns_read(predictor.terms[i]))))
        start = columns.stop
    return tuple(terms)


def _groups(group: Part, scope: Scope) -> Ints:
    memory: Memory = {}
    return learn(group, scope, memory, as_factor=True).codes(scope, memory)


def _levels(
    names: Iterable[str], encoder: Encoder, table: Table, rows: Rows
) -> dict[str, tuple[str, ...]]:
    """The levels of the columns that are factors, or are labels read inside a transform."""
    levels = {
        operand.expression.name: operand.levels
        for operand in reversed(encoder.operands())
        if operand.levels and isinstance(operand.expression, Name)
    }
    for name in names:
        if name not in levels and isinstance(column := table.column(name), Labels):
            levels[name] = column.take(rows.used).levels
    return levels


def _variable(name: str, column: Column, levels: Mapping[str, tuple[str, ...]]) -> Variable:
    if isinstance(column, Numbers):
        return Variable(name, is_date=column.is_date)
    return Variable(name, levels[name])


def _raw_data(
    names: Iterable[str],
    encoder: Encoder,
    matrix: Floats,
    scope: Scope,
    levels: Mapping[str, tuple[str, ...]],
) -> dict[str, NDArray[Any]]:
    """A column that the matrix holds as it is becomes a view of it; the others are copied."""
    views, start = {}, int(encoder.intercept)
    for block in encoder.blocks:
        operand = block[0][0]
        if len(block) == 1 and not operand.levels and isinstance(operand.expression, Name):
            views[operand.expression.name] = matrix[:, start]
        start += block_width(block)
    data: dict[str, NDArray[Any]] = {}
    for name in names:
        if name in views:
            data[name] = views[name]
        elif isinstance(values := scope.values(name), Labels):
            data[name] = match_levels(values, levels.get(name, values.levels), name).text()
        else:
            data[name] = values.copy()
    return data
