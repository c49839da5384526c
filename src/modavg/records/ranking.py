"""Passes over the candidates that need no target: the best models, and sums of weights by term."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting
from modavg.numerics import parallel
from modavg.numerics.softmax import NOTHING
from modavg.records.estimates import FitStore
from modavg.records.records import PART, add_sums
from modavg.space import Space

T = TypeVar("T")
NO_WEIGHT = 36.0  # a log weight this far below another adds nothing to their sum


class Ranking(NamedTuple):
    """The best candidates, best first, and totals over all that are above the floor."""

    ranks: Ints
    kind: Ints
    misfit: Floats
    log_weight: Floats
    log_total: float
    n_models: int

    def head(self, top: int) -> "Ranking":
        return self._select(np.arange(min(top, len(self.ranks))))

    def _select(self, chosen: Ints) -> "Ranking":
        ranks, kind, misfit, logs = self.ranks, self.kind, self.misfit, self.log_weight
        return Ranking(ranks[chosen], kind[chosen], misfit[chosen], logs[chosen], *self[4:])


class _Scoring(NamedTuple):
    """What a task needs of the models."""

    store: FitStore
    weighting: Weighting
    step: int


class ScoredModels(ABC):
    """Candidates whose kinds and misfits can be had by rank."""

    space: Space
    weighting: Weighting

    @property
    @abstractmethod
    def store(self) -> FitStore: ...

    @property
    def part(self) -> int:
        """How many candidates the store scores in well under a second."""
        return 256 * PART

    @property
    def step(self) -> int:
        """How many scores should be asked for at a time."""
        return min(self.part, PART)

    def over_models(self, task: Callable[[int, int], T]) -> Iterator[T]:
        models = self.space.n_models
        length = max(min(models // 32, self.part) // self.step, 1) * self.step
        return parallel.run(task, parallel.cut(0, models, length), -(-models // length))

    def best(self, top: int, floor: float = -math.inf) -> Ranking:
        scoring = _Scoring(self.store, self.weighting, self.step)
        return gather(top, self.over_models(partial(_rank_task, scoring, top, floor)))

    def term_weights(self, floor: float = -math.inf) -> tuple[Floats, Floats]:
        """By term, the sum of weights, and what that sum would be if every term were noise."""
        scoring = _Scoring(self.store, self.weighting, self.step)
        sums = reduce(add_sums, self.over_models(partial(_term_task, scoring, self.space, floor)))
        real, noise = np.clip(sums[2:] / np.maximum(sums[1], 1), 0, 1).T
        return real, noise


def merged(top: int, pieces: list[Ranking]) -> Ranking:
    arrays = (np.concatenate([piece[i] for piece in pieces]) for i in range(4))
    log_total = float(np.logaddexp.reduce([piece.log_total for piece in pieces]))
    whole = Ranking._make([*arrays, log_total, sum(piece.n_models for piece in pieces)])
    return whole._select(np.argsort(-whole.log_weight, kind="stable")[:top])


def gather(top: int, pieces: Iterator[Ranking]) -> Ranking:
    """Sorting only when enough has come in keeps both time and memory linear in `top`."""
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += len(piece.ranks) + 1
        if size > 4 * top + PART:
            held, size = [merged(top, held)], top
    return merged(top, held)


def contenders(
    weighting: Weighting, floor: float, least: float, start: int, scores: tuple[Ints, Floats]
) -> Ranking:
    """The totals of some consecutive candidates, and those above `floor` that reach `least`."""
    kind, misfit = scores
    logs = weighting.log_weights(kind, misfit)
    weights = weighting.shared_weights(logs, max(floor, NOTHING))
    log_total = weights.shift[0] + math.log(max(weights.total[0], 1))
    count = len(logs) if floor == -math.inf else int(np.count_nonzero(logs > floor))
    chosen = np.flatnonzero(logs >= least if floor <= least else logs > floor)
    return Ranking(start + chosen, kind[chosen], misfit[chosen], logs[chosen], log_total, count)


def _rank_task(models: _Scoring, top: int, floor: float, start: int, stop: int) -> Ranking:
    def pieces() -> Iterator[Ranking]:
        least = -math.inf  # a log weight that `top` earlier models have reached
        for first, last in parallel.cut(start, stop, models.step):
            scores = models.store.scores(first, last)
            piece = contenders(models.weighting, floor, least, first, scores)
            if len(piece.ranks) > top:
                least = np.partition(piece.log_weight, -top)[-top]
                piece = piece._select(np.flatnonzero(piece.log_weight >= least))
            yield piece

    return gather(top, pieces())


def _term_task(models: _Scoring, space: Space, floor: float, start: int, stop: int) -> Floats:
    weighting, noise = models.weighting, models.weighting.noise_log_weights()

    def sums(first: int, logs: Floats, least: float) -> Floats:
        weights = weighting.shared_weights(logs, least)
        by_term = space.term_sums(first, weights.relative.ravel())
        return np.concatenate([weights.shift, weights.total, by_term])

    def summary(part: tuple[int, int]) -> Floats:
        kind, misfit = models.store.scores(*part)
        real = sums(part[0], weighting.log_weights(kind, misfit), max(floor, NOTHING))
        return np.stack([real, sums(part[0], noise[kind], NOTHING)], axis=1)

    return reduce(add_sums, map(summary, parallel.cut(start, stop, models.step)))
