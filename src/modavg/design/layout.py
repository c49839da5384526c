"""Linear predictors + rows → their matrix side by side, and the columns of each term."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from modavg.arrays import Bools, Floats
from modavg.design.columns import Numbers
from modavg.design.design import Term
from modavg.design.empty_cells import find_empty_cells
from modavg.design.encoder import Encoder, column_names
from modavg.design.expressions import Name
from modavg.design.formula import Predictor, columns_read, term_name
from modavg.design.frames import TypedTable
from modavg.design.marginality import Block, Coding, block_width, code, moved_by_centring, needs
from modavg.design.names import make_unique
from modavg.design.operands import Operand, learn
from modavg.design.sample import Scope
from modavg.design.standardising import Standardiser
from modavg.design.syntax import Part
from modavg.design.transforms import Memory, is_logical, new_memory
from modavg.errors import ModavgError, listing


@dataclass(frozen=True, eq=False)
class Layout:
    """By part: its columns, its coding, and its terms, whose `needs` count within the part."""

    encoder: Encoder
    matrix: Floats
    spans: Mapping[str, range]
    codings: Mapping[str, Coding]
    terms: Mapping[str, list[Term]]
    notes: tuple[str, ...]


def lay_out(
    predictors: Mapping[str, Predictor],
    offsets: tuple[Part, ...],
    table: TypedTable,
    scope: Scope,
    standardiser: Standardiser,
    members: Mapping[str, Bools] | None = None,
) -> Layout:
    """`members` has by part the terms of each candidate. Without it, a term has all it needs."""
    parts = [*dict.fromkeys(chain(*(predictor.parts for predictor in predictors.values())))]
    memory, scope = new_memory(table, columns_read([*parts, *offsets])), scope.remembering()
    raw = {part: _operand(part, table, scope, memory) for part in parts}
    operands = {part: standardiser.operand(raw[part], memory) for part in parts}
    blocks: list[Block] = []
    names: list[str] = []
    codings, spans, terms, interactions = {}, {}, {}, []
    for part, predictor in predictors.items():
        prefix, start = "" if part == "mean" else f"{part}:", len(names)
        coding = codings[part] = code(predictor, operands)
        own = [*[()] * predictor.intercept, *chain(*coding.blocks)]
        blocks += own
        names += [prefix + column for column in column_names(own)]
        spans[part] = range(start, len(names))
        terms[part] = _terms(prefix, predictor, coding, start + predictor.intercept)
        held = members[part] if members else None
        interactions += _interactions(predictor, coding, terms[part], start, held)
    intercept = predictors["mean"].intercept
    encoder = Encoder(intercept, tuple(blocks[intercept:]), make_unique(names), offsets, memory)
    centred = {p for p in parts if operands[p].expression != raw[p].expression}
    moved = [t for p in predictors for t in moved_by_centring(predictors[p], codings[p], centred)]
    notes = [
        f"Centring changes the model, and not only its coefficients, since the formula has "
        f"{listing(map(term_name, moved))} without all of the lower-order terms."
    ] * bool(moved)
    layout = Layout(encoder, encoder.matrix(scope), spans, codings, terms, tuple(notes))
    layout = _without_empty_cells(layout, interactions)
    _require_variation(layout)
    return layout


def _operand(part: Part, table: TypedTable, scope: Scope, memory: Memory) -> Operand:
    expression = part.expression
    if isinstance(expression, Name) and isinstance(table.column(expression.name), Numbers):
        return Operand(part.label, expression, is_truth=is_logical(expression, memory))
    return learn(part, scope, memory)


def _terms(prefix: str, predictor: Predictor, coding: Coding, start: int) -> list[Term]:
    names = make_unique(prefix + term_name(term) for term in predictor.terms)
    terms = []
    for i, needed in enumerate(needs(predictor.terms)):
        columns = range(start, start + sum(map(block_width, coding.blocks[i])))
        terms.append(Term(names[i], columns, needed, frozenset(columns_read(predictor.terms[i]))))
        start = columns.stop
    return terms


def _interactions(
    predictor: Predictor, coding: Coding, terms: list[Term], start: int, held: Bools | None
) -> list[tuple[list[int], range]]:
    """For each interaction, the lower-order columns that are always with it, and its own."""
    found = []
    for i, term in enumerate(terms):
        if len(predictor.terms[i]) > 1:
            lower = sorted(term.needs.union(coding.borrowed[i].values()))
            always = [j for j in lower if held is None or held[held[:, i], j].all()]
            columns = chain([start] * predictor.intercept, *(terms[j].columns for j in always))
            found.append(([j for j in columns if j < term.columns.start], term.columns))
    return found


def _without_empty_cells(layout: Layout, interactions: list[tuple[list[int], range]]) -> Layout:
    empty = find_empty_cells(layout.matrix, layout.encoder.names, interactions)
    if empty is None:
        return layout
    kept = empty.kept

    def shrunk(columns: range) -> range:
        return range(*np.searchsorted(kept, [columns.start, columns.stop]).tolist())

    names = tuple(empty.names[j] for j in kept)
    return replace(
        layout,
        encoder=replace(layout.encoder, names=names, empty_cells=empty),
        matrix=np.asfortranarray(layout.matrix[:, kept]),
        spans={part: shrunk(span) for part, span in layout.spans.items()},
        terms={
            part: [replace(term, columns=shrunk(term.columns)) for term in terms]
            for part, terms in layout.terms.items()
        },
        notes=(*layout.notes, empty.note()),
    )


def _require_variation(layout: Layout) -> None:
    matrix, constant = layout.matrix, []
    # A sample clears most columns.
    varies = (matrix[:: len(matrix) // 100 + 1] != matrix[0]).any(axis=0)
    for span in layout.spans.values():
        flat = [j for j in span if not varies[j] and (matrix[:, j] == matrix[0, j]).all()]
        # One constant column is the intercept, whether ours or the user's own.
        constant += flat[1:] if flat and matrix[0, flat[0]] != 0 else flat
    if constant:
        raise ModavgError(
            f"These columns are constant in the {len(matrix)} row(s) used: "
            f"{listing(layout.encoder.names[j] for j in constant)}.",
            "Leave their terms out of the formula; after '.', write - name.",
        )
