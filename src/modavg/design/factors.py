"""The operands of terms: numbers, a basis of several columns, or a factor with its levels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modavg.arrays import Ints
from modavg.design.columns import Labels, Values, as_labels, label
from modavg.design.expressions import Call, Constant, Expression, Name, quote
from modavg.design.sample import Scope
from modavg.design.syntax import Part
from modavg.design.transforms import Memory, evaluate
from modavg.errors import ModavgError, listing, unknown
from modavg.tables.labels import fold

_FACTOR_CALLS = {"C", "factor", "as.factor", "relevel"}


@dataclass(frozen=True)
class Declaration:
    """What `C(g, ref="b", case="merge")` asks for. Any other expression asks for nothing."""

    expression: Expression
    is_factor: bool = False
    reference: str | None = None
    case: str | None = None


@dataclass(frozen=True, eq=False)
class Operand:
    """A part of a term as fitted. A factor has `levels`, its reference level first."""

    label: str
    expression: Expression
    levels: tuple[str, ...] = ()
    basis_size: int | None = None

    @property
    def width(self) -> int:
        return len(self.levels) or self.basis_size or 1

    def suffixes(self, contrasts: bool) -> list[str]:
        if contrasts:
            return [f"[T.{level}]" for level in self.levels[1:]]
        if self.basis_size:
            return [f"[{k + 1}]" for k in range(self.basis_size)]
        return [f"[{level}]" for level in self.levels] or [""]

    def values(self, scope: Scope, memory: Memory) -> Values:
        if not self.levels and isinstance(self.expression, Name):
            # Checked later, with the whole matrix at once.
            return scope.values(self.expression.name)
        if self.levels:
            return Labels(self.codes(scope, memory), self.levels)
        return evaluate(self.expression, self.label, scope, memory)

    def codes(self, scope: Scope, memory: Memory) -> Ints:
        """Each row's position in `levels`."""
        values = evaluate(self.expression, self.label, scope, memory)
        labels = values if isinstance(values, Labels) else as_labels(values)
        return match_levels(labels, self.levels, self.label).codes


def declaration(expression: Expression) -> Declaration:
    if not isinstance(expression, Call) or expression.function not in _FACTOR_CALLS:
        return Declaration(expression)
    options = dict(expression.options)
    reference = options.pop("ref", None) or options.pop("reference", None)
    case = options.pop("case", None)
    match expression.args:
        case (inner,):
            pass
        case (inner, Constant() as reference):
            pass
        case (inner, Call("Treatment" | "contr.treatment", args, named)) if len(args + named) == 1:
            reference = args[0] if args else named[0][1]
        case _:
            raise _bad_declaration(expression)
    if options or case not in (None, Constant("merge"), Constant("keep")):
        raise _bad_declaration(expression)
    if reference is not None and not isinstance(reference, Constant):
        raise _bad_declaration(expression)
    within = declaration(inner)
    return Declaration(
        within.expression,
        is_factor=True,
        reference=label(reference.value) if reference else within.reference,
        case=str(case.value) if isinstance(case, Constant) else within.case,
    )


def _bad_declaration(call: Call) -> ModavgError:
    return ModavgError(
        f"The arguments of {call.function}() cannot be used.",
        'Write C(g), or C(g, ref="b") to choose the reference level, with case="merge" or '
        'case="keep" for labels that differ in letter case.',
    )


def learn(part: Part, scope: Scope, memory: Memory, *, as_factor: bool = False) -> Operand:
    """Fit a part to the training rows; its transforms store what they learn in `memory`."""
    asked = declaration(part.expression)
    values = evaluate(asked.expression, part.label, scope, memory)
    if not isinstance(values, Labels):
        if not (asked.is_factor or as_factor):
            size = values.shape[1] if values.ndim == 2 else None
            return Operand(part.label, asked.expression, basis_size=size)
        if values.ndim != 1:
            raise ModavgError(f"{part.label!r} has several columns.", "A factor needs just one.")
        values = as_labels(values)
    levels = _spellings(values, asked, part.label)
    if len(levels) < 2:
        raise ModavgError(
            f"{part.label!r} is constant: its only level in the rows used is {listing(levels)}.",
            "Leave it out of the formula.",
        )
    if asked.reference is not None:
        first = find_level(asked.reference, levels, part.label)
        levels = (first, *(level for level in levels if level != first))
    return Operand(part.label, asked.expression, levels)


def alike_levels(levels: Sequence[str]) -> list[list[int]]:
    """The positions of the levels, in groups that differ only in case or invisibly."""
    groups: dict[str, list[int]] = {}
    for i, level in enumerate(levels):
        groups.setdefault(fold(level), []).append(i)
    return list(groups.values())


def _spellings(values: Labels, asked: Declaration, what: str) -> tuple[str, ...]:
    """Only the user knows whether "Aa" and "aa" are a slip or two genotypes."""
    if asked.case == "keep":
        return values.levels
    alike = alike_levels(values.levels)
    if len(alike) == len(values.levels):
        return values.levels
    if asked.case is None:
        clash = next(group for group in alike if len(group) > 1)
        name = quote(asked.expression.name) if isinstance(asked.expression, Name) else "..."
        merge, keep = (f'C({name}, case="{case}")' for case in ("merge", "keep"))
        raise ModavgError(
            f"{what!r} has levels that differ only in letter case or invisibly: "
            f"{listing(values.levels[i] for i in clash)}.",
            f"Write {merge!r} if they are one group, or {keep!r} if they are not.",
        )
    counts = np.bincount(values.codes)
    return tuple(values.levels[max(group, key=lambda i: counts[i])] for group in alike)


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
