"""Passes over the candidates that need no target: the best models, and sums of weights by term."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting
from modavg.engines.bundles import Bundles
from modavg.engines.engine import Engine
from modavg.engines.linear import LinearEngine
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


def _over_models(engine: Engine, task: Callable[[int, int], T]) -> Iterator[T]:
    models = engine.space.n_models
    length = max(min(models // 32, engine.part) // engine.step, 1) * engine.step
    return parallel.run(task, parallel.cut(0, models, length), -(-models // length))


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


def _contenders(
    engine: Engine, floor: float, least: float, start: int, fits: tuple[Ints, Floats]
) -> Ranking:
    """The totals of some consecutive candidates, and those above `floor` that reach `least`."""
    (kind, misfit), weighting = fits, engine.weighting
    logs = weighting.log_weights(kind, misfit)
    weights = weighting.shared_weights(logs, max(floor, NOTHING))
    log_total = weights.shift[0] + math.log(max(weights.total[0], 1))
    count = len(logs) if floor == -math.inf else int(np.count_nonzero(logs > floor))
    chosen = np.flatnonzero(logs >= least if floor <= least else logs > floor)
    return Ranking(start + chosen, kind[chosen], misfit[chosen], logs[chosen], log_total, count)


def _rank_task(engine: Engine, top: int, floor: float, start: int, stop: int) -> Ranking:
    def pieces() -> Iterator[Ranking]:
        least = -math.inf  # a log weight that `top` earlier models have reached
        for first, last in parallel.cut(start, stop, engine.step):
            piece = _contenders(engine, floor, least, first, engine.fits(first, last))
            if len(piece.ranks) > top:
                least = np.partition(piece.log_weight, -top)[-top]
                piece = piece._select(np.flatnonzero(piece.log_weight >= least))
            yield piece

    return _gather(top, pieces())


def _subtree_task(
    bundles: Bundles, weighting: Weighting, top: int, start: int, stop: int
) -> Ranking:
    """A ranking of whole subtrees, each by its best model's log weight."""
    best, total = bundles.totals(weighting, start, stop)
    log_total = float(np.logaddexp.reduce(best + np.log(np.maximum(total, 1))))
    firsts = start + bundles.subtree * np.arange(len(best))
    return _merged(top, [Ranking(firsts, firsts, best, best, log_total, stop - start)])


def _rank_by_subtrees(engine: LinearEngine, bundles: Bundles, top: int) -> Ranking:
    """The best models lie in the best subtrees, so only those are listed."""
    task = partial(_subtree_task, bundles, engine.weighting, top)
    subtrees, pieces, least = _gather(top, _over_models(engine, task)), [], -math.inf
    for first, best in zip(subtrees.ranks.tolist(), subtrees.log_weight, strict=True):
        if best < least - 1e-6:
            break
        plan = engine.planner.plan(first, first + bundles.subtree)
        pieces.append(_contenders(engine, -math.inf, least, first, (plan.size, plan.misfit)))
        pieces = [_merged(top, pieces)]
        least = pieces[0].log_weight[-1] if len(pieces[0].ranks) == top else least
    return pieces[0]._replace(log_total=subtrees.log_total, count=subtrees.count)


def rank(engine: Engine, top: int, floor: float = -math.inf) -> Ranking:
    if isinstance(engine, LinearEngine) and engine.bundles and top <= 1024 and floor == -math.inf:
        return _rank_by_subtrees(engine, engine.bundles, top)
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

    return reduce(add_sums, map(summary, parallel.cut(start, stop, engine.step)))


def term_weights(engine: Engine, floor: float = -math.inf) -> tuple[Floats, Floats]:
    """By term, the sum of weights, and what that sum would be if every term were noise."""
    sums = reduce(add_sums, _over_models(engine, partial(_term_task, engine, floor)))
    real, noise = np.clip(sums[2:] / np.maximum(sums[1], 1), 0, 1).T
    return real, noise
