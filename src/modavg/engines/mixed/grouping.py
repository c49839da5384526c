"""How a design's random effects are laid out in one vector, and how their groups nest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from modavg.arrays import Floats, Ints
from modavg.design import RandomTerm
from modavg.numerics import parallel

_MOST_COLOURS = 96
_CELLS = 2**21


def owners(inner: Ints, outer: Ints) -> Ints | None:
    """For each level of `inner`, the level of `outer` that holds it, if it is nested in that."""
    owner = np.zeros(inner.max() + 1, dtype=np.int64)
    owner[inner] = outer
    return owner if np.array_equal(owner[inner], outer) else None


def _turns(labels: Ints) -> Ints:
    """For each item, how many before it have its label."""
    order, turns = np.argsort(labels, kind="stable"), np.empty(len(labels), dtype=np.int64)
    turns[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return turns


class TermLayout(NamedTuple):
    """One term's effects, level by level. Its columns are recombined to be orthonormal."""

    position: int  # among the design's random terms
    codes: Ints
    columns: Floats
    recombine: Floats  # the term's matrix is columns @ recombine
    start: int
    levels: int

    @property
    def width(self) -> int:
        return int(self.columns.shape[1])

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.levels * self.width)

    def of(self, effects: Floats) -> Floats:
        """Its part of an array (stack, effects, any), as (stack, levels, width, any)."""
        return effects[:, self.span].reshape(len(effects), self.levels, self.width, -1)

    def places(self, codes: Ints) -> Ints:
        """Where the effects of these levels are: (levels, width)."""
        return self.start + self.width * codes[:, None] + np.arange(self.width)


@dataclass(frozen=True, eq=False)
class EffectLayout:
    """Terms with more levels come first, so elimination fills nothing in where groups nest."""

    n: int
    blocks: tuple[TermLayout, ...]

    @classmethod
    def of(cls, terms: Sequence[RandomTerm], n: int) -> "EffectLayout":
        blocks, start = [], 0
        for position, term in sorted(enumerate(terms), key=lambda pair: -len(pair[1].levels)):
            columns, recombine = np.linalg.qr(term.matrix)
            standard = columns * np.sqrt(n), recombine / np.sqrt(n)
            blocks.append(TermLayout(position, term.codes, *standard, start, len(term.levels)))
            start = blocks[-1].span.stop
        return cls(n, tuple(blocks))

    @property
    def size(self) -> int:
        return self.blocks[-1].span.stop if self.blocks else 0

    @cached_property
    def places(self) -> Ints:
        """By row, the effects that it has."""
        none = np.zeros((self.n, 0), dtype=np.int64)
        return np.hstack([none, *(block.places(block.codes) for block in self.blocks)])

    @cached_property
    def columns(self) -> Floats:
        return np.hstack([np.zeros((self.n, 0)), *(block.columns for block in self.blocks)])

    def stacked(self, values: Floats) -> sparse.csr_array:
        """A block diagonal matrix of copies of Z, whose entries are `values` (stack, n, any)."""
        count, n, each = values.shape
        places = self.places + self.size * np.arange(count)[:, None, None]
        entries = values.ravel(), places.ravel(), each * np.arange(count * n + 1)
        return sparse.csr_array(entries, shape=(count * n, count * self.size))

    @cached_property
    def outermost(self) -> tuple[TermLayout, ...]:
        """A term for each grouping factor that is nested in no other."""
        found: list[TermLayout] = []
        for block in reversed(self.blocks):
            if all(owners(block.codes, outer.codes) is None for outer in found):
                found.append(block)
        return tuple(found)

    @cached_property
    def _clusters(self) -> Ints:
        """By row, a label that differs between rows that no chain of shared groups joins."""
        if len(self.outermost) == 1:
            return self.outermost[0].codes
        z = self.stacked(np.ones((1, *self.places.shape)))
        labels = connected_components(z.T @ z, directed=False)[1]
        return np.asarray(labels[self.places[:, 0]], dtype=np.int64)

    @cached_property
    def _cluster_of_effect(self) -> Ints:
        labels = np.zeros(self.size, dtype=np.int64)
        labels[self.places] = self._clusters[:, None]
        return labels

    def quadratic_forms(
        self, operator: Callable[[Floats], Floats], places: Ints, values: Floats, m: int = 1
    ) -> Floats:
        """w′Kw as (stack, m, targets), for m matrices K that join no two clusters.

        Each w has `values` (stack, targets, k) at its `places`. The `operator` takes (stack,
        effects, any) to (stack, m, effects, any). Effects in different clusters share a column.
        """
        (needed, index), count = np.unique(places, return_inverse=True), len(values)
        turns, clusters = _turns(self._cluster_of_effect[needed]), self._cluster_of_effect[places]
        forms, step = np.zeros((count, m, len(places))), _CELLS // (count * m * self.size) + 1
        for first, last in parallel.cut(0, turns.max(initial=-1) + 1, step):
            units, due = (
                np.zeros((count, self.size, last - first)),
                (turns >= first) & (turns < last),
            )
            units[:, needed[due], turns[due] - first] = 1
            images = operator(units)
            for k, own in enumerate(index.reshape(places.shape).T):
                here = np.flatnonzero(due[own])
                entries = images[:, :, places[here], turns[own[here], None] - first]
                others = values[:, here] * (clusters[here] == clusters[here, k, None])
                forms[:, :, here] += values[:, None, here, k] * (entries * others[:, None]).sum(3)
        return forms

    @cached_property
    def probes(self) -> tuple[Floats, ...]:
        """By term, P (levels, colours) with tr(A) = tr(P′AP) if A joins no two clusters.

        Levels in different clusters share a colour. Where a cluster has more levels than there
        are colours, its levels share too, with signs that make the error average out.
        """
        probes = []
        for block in self.blocks:
            turn = _turns(self._cluster_of_effect[block.span][:: block.width])
            probe = np.zeros((block.levels, min(turn.max() + 1, _MOST_COLOURS)))
            signs = np.random.default_rng(0).choice([-1.0, 1.0], block.levels)
            probe[np.arange(block.levels), turn % _MOST_COLOURS] = signs
            probes.append(probe)
        return tuple(probes)
