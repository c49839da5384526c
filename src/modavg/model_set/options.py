"""The user's rules on the terms → the candidate set."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import combinations, compress, permutations
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from modavg.design import Design
from modavg.errors import ModavgError
from modavg.space import Rules, Space, from_list, from_rules

Names: TypeAlias = str | Iterable[str]
Predicate: TypeAlias = Callable[[frozenset[str]], bool]

MOST_FOR_PREDICATE = 2**20
_MOST_PAIRS = 6


@dataclass(frozen=True)
class Limit:
    models: int
    way_out: str = ""

    def error(self) -> ModavgError:
        return ModavgError(
            f"There are more than 2^{self.models.bit_length() - 1} candidate models, "
            "or too many to count.",
            f"Use fewer terms, or cut the set with max_terms or keep.{self.way_out}",
        )


def require_executor(executor: object) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise ModavgError(
            f"A {type(executor).__name__} is not a concurrent.futures.Executor.",
            "For Dask, pass client.get_executor().",
        )


@dataclass(frozen=True)
class Choices:
    keep: Names = ()
    min_terms: int = 0
    max_terms: int | None = None
    requires: Mapping[str, Names] | None = None
    exclude: Iterable[Names] = ()
    together: Iterable[Names] = ()
    max_correlation: float | None = None
    predicate: Predicate | None = None

    def __post_init__(self) -> None:
        for name in ("exclude", "together"):  # they are read twice, which a generator cannot be
            object.__setattr__(self, name, _listed(getattr(self, name)))

    def space(self, design: Design, limit: Limit) -> Space:
        if self.predicate is not None and limit.models > MOST_FOR_PREDICATE:
            limit = Limit(MOST_FOR_PREDICATE, " Without a predicate the limit is higher.")
        rules = self._rules(design)
        space = from_rules(rules, limit.models)
        if space is None:
            raise limit.error()
        chosen = space if self.predicate is None else _filtered(design, space, self.predicate)
        return replace(chosen, rules=tuple(self._clauses(design, rules, space, chosen)))

    def _clauses(self, design: Design, rules: Rules, ruled: Space, chosen: Space) -> Iterator[str]:
        """The rules in words, for a paper's methods."""

        def names(indexes: Iterable[int]) -> str:
            *first, last = (design.terms[i].name for i in indexes)
            return f"{', '.join(first)} and {last}" if first else last

        if any(term.needs for term in design.terms):
            yield "an interaction or a power appeared only with its lower-order terms"
        if rules.keep:
            yield f"every model held {names(sorted(rules.keep))}"
        for bound, size in (("at least", rules.min_terms or None), ("at most", rules.max_terms)):
            if size is not None:
                yield f"a model held {bound} {size} term{'s' * (size != 1)}"
        for name, others in (self.requires or {}).items():
            if needed := _indexes(design, others):
                yield f"{names(_indexes(design, name))} appeared only with {names(needed)}"
        for group in _groups(design, "together", self.together):
            yield f"{names(group)} entered together or not at all"
        for group in _groups(design, "exclude", self.exclude):
            yield f"no model held more than one of {names(group)}"
        if self.max_correlation is not None:
            pairs = _correlated(design, self.max_correlation)
            shown = "; ".join(map(names, pairs)) or "no pair was"
            yield (
                "no model held two terms of different variables whose columns were correlated "
                f"beyond |r| = {self.max_correlation:g} "
                f"({shown if len(pairs) <= _MOST_PAIRS else f'{len(pairs):,} pairs'})"
            )
        if self.predicate is not None:
            yield f"a rule of our own kept {chosen.n_models:,} of {ruled.n_models:,} subsets"

    def _rules(self, design: Design) -> Rules:
        for name, value in (("min_terms", self.min_terms), ("max_terms", self.max_terms)):
            if value is not None and (not isinstance(value, Integral) or value < 0):
                raise ModavgError(f"{name} is {value!r}.", "Give a whole number from 0 up.")
        if not isinstance(self.requires or {}, Mapping):
            raise ModavgError("requires is not a dict.", 'Write it like {"rain": ["season"]}.')
        needs = [(i, j) for i, term in enumerate(design.terms) for j in term.needs]
        for name, others in (self.requires or {}).items():
            needs += [(design.term_index(name), j) for j in _indexes(design, others)]
        for group in _groups(design, "together", self.together):
            needs += permutations(group, 2)
        conflicts = _correlated(design, self.max_correlation)
        for group in _groups(design, "exclude", self.exclude):
            conflicts += combinations(group, 2)
        widths = [len(term.columns) for term in design.terms]
        most = None if self.max_terms is None else int(self.max_terms)
        keep = frozenset(_indexes(design, self.keep))
        return Rules(widths, needs, conflicts, keep, int(self.min_terms or 0), most)


def _listed(names: object) -> list[object]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def _indexes(design: Design, names: object) -> list[int]:
    return sorted({design.term_index(str(name)) for name in _listed(names)})


def _groups(design: Design, option: str, given: object) -> list[list[int]]:
    """A list of groups; a plain list of names is one group."""
    items = _listed(given)
    if items and all(isinstance(item, str) for item in items):
        items = [items]
    groups = [_indexes(design, item) for item in items]
    if any(len(group) < 2 for group in groups):
        raise ModavgError(
            f"A group in {option} has fewer than two terms.",
            f'Write it like {option}=[("a", "b")]. To leave a term out, take it from the formula.',
        )
    return groups


def _correlated(design: Design, cap: float | None) -> list[tuple[int, int]]:
    """Pairs of terms in one linear predictor, sharing no variable, correlated beyond the cap."""
    if cap is None or not design.terms:
        return []
    if not isinstance(cap, Real) or not 0 < cap <= 1:
        raise ModavgError(f"max_correlation is {cap!r}.", "Give a number in (0, 1], such as 0.7.")
    terms = design.terms
    owners = np.repeat(np.arange(len(terms)), [len(term.columns) for term in terms])
    columns = np.array([column for term in terms for column in term.columns], dtype=np.int64)
    parts = np.searchsorted(sorted(span.stop for span in design.parts.values()), columns, "right")
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant column has no correlation
        size = np.abs(np.atleast_2d(np.corrcoef(design.matrix[:, columns], rowvar=False)))
    close = np.triu((size > cap) & (parts[:, None] == parts), 1)
    pairs = np.unique(owners[np.argwhere(close)], axis=0).tolist()
    return [(i, j) for i, j in pairs if not terms[i].variables & terms[j].variables]


def _filtered(design: Design, space: Space, predicate: Predicate) -> Space:
    if not callable(predicate):
        raise ModavgError("predicate is not a function.", "Give a function of a set of term names.")
    names = [term.name for term in design.terms]
    members = space.members(np.arange(space.n_models))
    wanted = [bool(predicate(frozenset(compress(names, row.tolist())))) for row in members]
    if not any(wanted):
        raise ModavgError("The predicate accepts no model.", "Let it return True for some.")
    capped = space.only_capped and bool(predicate(frozenset(names)))
    return replace(
        from_list(members[wanted][:, space.order]), order=space.order, only_capped=capped
    )
