"""Which terms need which, and how factors are coded so that subsets of terms are true submodels.

The span of a term splits into *effects*: its numeric operands times the contrasts of any subset
of its factors. `x:f` spans the effects x and x·f; the intercept is the empty effect. Each effect
belongs to the first term that spans it, and a term's columns are just the effects that it owns.
That is R's coding wherever R's matrix has full rank. A subset of terms spans what a refit of it
would if, and only if, it holds the owner of every effect that its terms span.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import TypeAlias

from modavg.design.expressions import Call, Constant, Expression
from modavg.design.formula import Predictor, Product, term_name
from modavg.design.limits import MAX_COLUMNS, too_many_columns
from modavg.design.operands import Operand, undeclared
from modavg.design.syntax import Part

Effect: TypeAlias = frozenset[Part]
# Columns that are all products of these operands, each coded by contrasts (True) or in full.
Block: TypeAlias = tuple[tuple[Operand, bool], ...]

_INTERCEPT = -1


@dataclass(frozen=True)
class Coding:
    """For each term, its blocks of columns and the effects it leaves to other terms (by index)."""

    blocks: tuple[tuple[Block, ...], ...]
    borrowed: tuple[Mapping[Effect, int], ...]
    factors: frozenset[Part]

    def lacking(self, term: int, present: Collection[int]) -> list[Effect]:
        """The effects that a model of the terms `present` would lack, but its refit would have."""
        return [effect for effect, owner in self.borrowed[term].items() if owner not in present]


def block_width(block: Block) -> int:
    return prod(operand.width - contrasts for operand, contrasts in block)


def code(predictor: Predictor, operands: Mapping[Part, Operand]) -> Coding:
    owners: dict[Effect, int] = {frozenset(): _INTERCEPT} if predictor.intercept else {}
    blocks, borrowed = [], []
    width = int(predictor.intercept)
    for index, term in enumerate(predictor.terms):
        fitted = [operands[part] for part in term]
        if (size := prod(operand.width for operand in fitted)) > MAX_COLUMNS:
            raise too_many_columns(f"The term {term_name(term)!r} has {size:,} levels or columns")
        factors = [part for part, operand in zip(term, fitted, strict=True) if operand.is_factor]
        effects = _effects(term, factors)
        borrowed.append({e: owners[e] for e in effects if owners.get(e, _INTERCEPT) >= 0})
        owned = [effect for effect in effects if effect not in owners]
        owners.update(dict.fromkeys(owned, index))
        own = tuple(
            tuple((operands[p], p in effect and p in factors) for p in term if p in effect | full)
            for effect, full in _merge(owned, factors)
        )
        blocks.append(own)
        width += sum(map(block_width, own))
        if width > MAX_COLUMNS:
            raise too_many_columns(f"The terms up to {term_name(term)!r} have {width:,} columns")
    every_factor = frozenset(part for part in predictor.parts if operands[part].is_factor)
    return Coding(tuple(blocks), tuple(borrowed), every_factor)


def narrower_in_r(predictor: Predictor, factors: Collection[Part]) -> bool:
    """Whether R's matrix lacks an effect that the terms span.

    R gives f contrasts in `x:f` if any earlier term holds x, even `x:z`, which does not span it.
    The reference level is then left with no slope.
    """
    spanned: set[Effect] = set()
    in_r: set[Effect] = set()
    for i, term in enumerate(predictor.terms):
        own = [part for part in term if part in factors]
        earlier = predictor.terms[:i] if len(term) > 1 else ()
        contrasted = {f for f in own if any({*term} - {f} <= {*other} for other in earlier)}
        spanned.update(effects := _effects(term, own))
        in_r.update(effect for effect in effects if contrasted <= effect)
    return bool(spanned - in_r - {frozenset()})


def moved_by_centring(
    predictor: Predictor, coding: Coding, centred: Collection[Part]
) -> list[Product]:
    """The terms whose span depends on the origin of the `centred` parts."""
    if not centred:
        return []
    spanned = {frozenset(_monomial(()).items())} if predictor.intercept else set()
    for term in predictor.terms:
        for effect in _effects(term, [part for part in term if part in coding.factors]):
            spanned.add(frozenset(_monomial(part.expression for part in effect).items()))

    def moves(term: Product) -> bool:
        whole = _monomial(part.expression for part in term)
        bases = _monomial(part.expression for part in term if part in centred)
        return any(frozenset((whole - Counter([b])).items()) not in spanned for b in bases)

    return list(filter(moves, predictor.terms))


def _effects(term: Product, factors: Sequence[Part]) -> list[Effect]:
    numeric = frozenset(term).difference(factors)
    sizes = range(len(factors) + 1)
    return [numeric.union(subset) for size in sizes for subset in combinations(factors, size)]


def _merge(effects: Iterable[Effect], factors: Sequence[Part]) -> list[tuple[Effect, Effect]]:
    """Pairs of (effect, factors in full): e with e·f is e times every dummy of f."""
    blocks: dict[tuple[Effect, Effect], None] = {(e, frozenset()): None for e in effects}
    for factor in factors:
        for effect, full in list(blocks):
            if factor in effect and (effect - {factor}, full) in blocks:
                del blocks[effect, full], blocks[effect - {factor}, full]
                blocks[effect - {factor}, full | {factor}] = None
    return list(blocks)


def completed(
    predictor: Predictor, effects: Sequence[Effect], factors: Collection[Part]
) -> Predictor:
    """The same span, with these effects as terms of their own, or all if R needs more."""
    if effects and not narrower_in_r(enough := _with_effects(predictor, effects), factors):
        return enough
    spanned = [e for t in predictor.terms for e in _effects(t, [p for p in t if p in factors])]
    named = set(map(frozenset, predictor.terms))
    return _with_effects(predictor, [effect for effect in spanned if effect not in named])


def _with_effects(predictor: Predictor, effects: Sequence[Effect]) -> Predictor:
    order = {part: i for i, part in enumerate(predictor.parts)}
    added = [tuple(sorted(e, key=order.__getitem__)) for e in dict.fromkeys(effects) if e]
    terms = tuple(sorted([*added, *predictor.terms], key=len))
    return Predictor(predictor.intercept or frozenset() in effects, terms)


def needs(terms: Sequence[Product]) -> list[frozenset[int]]:
    """For each term, the terms that divide it as monomials: x and a:x divide a:I(x**2)."""
    monomials = [_monomial(part.expression for part in term) for term in terms]
    degrees = [monomial.total() for monomial in monomials]
    return [
        frozenset(
            j
            for j, other in enumerate(monomials)
            if degrees[j] < degree and all(monomial[base] >= k for base, k in other.items())
        )
        for monomial, degree in zip(monomials, degrees, strict=True)
    ]


def _monomial(expressions: Iterable[Expression], power: int = 1) -> Counter[Expression]:
    """The power of each base in a product. Units and origin make no new base."""
    powers: Counter[Expression] = Counter()
    for expression in expressions:
        match expression:
            case Call("I" | "multiply", args):
                powers += _monomial(args, power)
            case Call("divide" | "add" | "subtract", (base, Constant() | Call("mean" | "median"))):
                powers += _monomial([base], power)
            case Call("center" | "scale", (base, *_)):
                powers += _monomial([base], power)
            case Call("square", args):
                powers += _monomial(args, 2 * power)
            case Call("power" | "pow", (base, Constant(float(k)))) if k >= 1 and k.is_integer():
                powers += _monomial([base], int(k) * power)
            case Constant():
                pass
            case _:
                powers[undeclared(expression)] += power
    return powers
