"""Passes over the candidates that need no target: the best models, and sums of weights by term."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.engines.engine import Engine
from modavg.engines.records import PART, add_sums
from modavg.numerics import parallel
from modavg.numerics.softmax import NOTHING

T = TypeVar("T")


class Ranking(NamedTuple):
    """The best candidates, best first, and totals over all that are above the floor."""

    ranks: Ints
    kind: Ints
    misfit: Floats
    log_weight: Floats
    log_total: float
    count: int  # type: ignore[assignment]

    def head(self, top: int) -> "Ranking":
        return self._select(np.arange(min(top, len(self.ranks))))

    def _select(self, chosen: Ints) -> "Ranking":
        ranks, kind, misfit, logs = self.ranks, self.kind, self.misfit, self.log_weight
        return Ranking(ranks[chosen], kind[chosen], misfit[chosen], logs[chosen], *self[4:])


def _parts(start: int, stop: int, length: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + length, stop)) for first in range(start, stop, length))


def _over_models(engine: Engine, task: Callable[[int, int], T]) -> Iterator[T]:
    models = engine.space.n_models
    length = min(max(models // 32, engine.step), engine.part)
    length -= length % engine.step if length > engine.step else 0
    return parallel.run(task, _parts(0, models, length), -(-models // length))


def _merged(top: int, pieces: list[Ranking]) -> Ranking:
    arrays = (np.concatenate([piece[i] for piece in pieces]) for i in range(4))
    log_total = float(np.logaddexp.reduce([piece.log_total for piece in pieces]))
    whole = Ranking._make([*arrays, log_total, sum(piece.count for piece in pieces)])
    return whole._select(np.argsort(-whole.log_weight, kind="stable")[:top])


def _gather(top: int, pieces: Iterator[Ranking]) -> Ranking:
    """Sorting only when enough has come in keeps both time and memory linear in `top`."""
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += len(piece.ranks) + 1
        if size > 4 * top + PART:
            held, size = [_merged(top, held)], top
    return _merged(top, held)


def _rank_task(engine: Engine, top: int, floor: float, start: int, stop: int) -> Ranking:
    def pieces() -> Iterator[Ranking]:
        least = -math.inf  # a log weight that `top` earlier models have reached
        for first, last in _parts(start, stop, engine.step):
            kind, misfit = engine.fits(first, last)
            logs = engine.weighting.log_weights(kind, misfit)
            weights = engine.weighting.shared_weights(logs, max(floor, NOTHING))
            count = len(logs) if floor == -math.inf else int(np.count_nonzero(logs > floor))
            chosen = np.flatnonzero(logs >= least if floor <= least else logs > floor)
            if len(chosen) > top:
                least = np.partition(logs[chosen], -top)[-top]
                chosen = chosen[logs[chosen] >= least]
            total = weights.shift[0] + math.log(max(weights.total[0], 1))
            yield Ranking(first + chosen, kind[chosen], misfit[chosen], logs[chosen], total, count)

    return _gather(top, pieces())


def rank(engine: Engine, top: int, floor: float = -math.inf) -> Ranking:
    return _gather(top, _over_models(engine, partial(_rank_task, engine, top, floor)))


def _term_task(engine: Engine, floor: float, start: int, stop: int) -> Floats:
    weighting, noise = engine.weighting, engine.weighting.noise_log_weights()

    def sums(first: int, logs: Floats, least: float) -> Floats:
        weights = weighting.shared_weights(logs, least)
        by_term = engine.space.term_sums(first, weights.relative.ravel())
        return np.concatenate([weights.shift, weights.total, by_term])

    def summary(part: tuple[int, int]) -> Floats:
        kind, misfit = engine.fits(*part)
        real = sums(part[0], weighting.log_weights(kind, misfit), max(floor, NOTHING))
        return np.stack([real, sums(part[0], noise[kind], NOTHING)], axis=1)

    return reduce(add_sums, map(summary, _parts(start, stop, engine.step)))


def term_weights(engine: Engine, floor: float = -math.inf) -> tuple[Floats, Floats]:
    """By term, the sum of weights, and what that sum would be if every term were noise."""
    sums = reduce(add_sums, _over_models(engine, partial(_term_task, engine, floor)))
    real, noise = np.clip(sums[2:] / np.maximum(sums[1], 1), 0, 1).T
    return real, noise
