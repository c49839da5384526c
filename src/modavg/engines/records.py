"""Records: what an interval method sees of the fitted models, and the one way to sum over them.

A *problem* is one target on one data set. Data analysis has many targets and one data set;
simulation and quadrature have one target and many data sets. Methods cannot tell them apart.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import islice
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting, Weights
from modavg.errors import ModavgError
from modavg.numerics import parallel
from modavg.numerics.jit import inline
from modavg.numerics.lanes import WIDTH, Lanes, Pointer, row
from modavg.numerics.softmax import NOTHING
from modavg.numerics.tiles import n_chunks, padded, tiled

PART = 2**14  # models in a block
_TILE = 2**18  # records in a block, unless one chunk of problems has more
# Records in a task: enough to repay the hand-over, few enough for Ctrl-C to act at once.
_LEAST_TASK, _MOST_TASK = 2**18, 2**25
_TASKS_WANTED = 32

Problems: TypeAlias = Ints | slice


@dataclass(frozen=True)
class Block:
    """Tiles for consecutive candidates and problems, valid until the next block is made."""

    kind: Ints
    misfit: Floats
    estimate: Floats
    variance: Floats  # 0 marks a model without the target; see `squared_error`
    # For profiling by refits: lanes of trial values → a tile of sign(x − θ̂_K)·√(likelihood ratio).
    signed_root: Callable[[Floats], Floats] | None = None

    @property
    def arrays(self) -> tuple[Ints, Floats, Floats, Floats]:
        return self.kind, self.misfit, self.estimate, self.variance


class Source(Protocol):
    """Makes blocks. It is pickled when tasks run in other processes."""

    @property
    def n_models(self) -> int: ...

    @property
    def n_problems(self) -> int: ...

    def take(self, problems: Problems) -> "Source": ...

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        """For the candidates of rank start to stop, a block for each span of problems."""


@dataclass(frozen=True)
class Stored:
    """Records held as arrays of shape (models, problems), or (models,) where problems agree."""

    kind: Ints
    misfit: Floats
    estimate: Floats  # always by problem
    variance: Floats

    @property
    def n_models(self) -> int:
        return len(self.kind)

    @property
    def n_problems(self) -> int:
        return int(self.estimate.shape[1])

    def _select(self, models: slice, problems: Problems) -> list[Floats]:
        arrays = (self.misfit, self.estimate, self.variance)
        return [array[models, problems] if array.ndim == 2 else array[models] for array in arrays]

    def take(self, problems: Problems) -> "Stored":
        return Stored(self.kind, *self._select(slice(None), problems))

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        for span in spans:
            misfit, estimate, variance = map(tiled, self._select(slice(start, stop), span))
            yield Block(self.kind[start:stop], misfit, estimate, variance)


@dataclass(frozen=True)
class Single:
    """One candidate of another source."""

    source: Source
    rank: int
    n_models: int = 1

    @property
    def n_problems(self) -> int:
        return self.source.n_problems

    def take(self, problems: Problems) -> "Single":
        return Single(self.source.take(problems), self.rank)

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        return self.source.blocks(self.rank, self.rank + 1, spans)


class GlobalFit(NamedTuple):
    """The global model's record, by problem."""

    estimate: Floats
    std_error: Floats
    df: float

    def take(self, problems: Problems) -> "GlobalFit":
        return GlobalFit(self.estimate[problems], self.std_error[problems], self.df)


# (records, block, values by lane...) → rows by lane.
Summarise: TypeAlias = Callable[..., Floats]
Merge: TypeAlias = Callable[[Floats, Floats], Floats]


def rescale(a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """The common shift of two summaries whose row 0 is their own, and the factor for each."""
    shift = np.maximum(a[0], b[0])
    return shift, np.exp(a[0] - shift), np.exp(b[0] - shift)


def add_sums(a: Floats, b: Floats) -> Floats:
    """Merge summaries whose other rows are sums of weights relative to exp(row 0)."""
    shift, left, right = rescale(a, b)
    merged = a * left + b * right
    merged[0] = shift
    return merged


def total_of(summary: Floats) -> Floats:
    """The total weight of a finished summary, by which its sums are divided."""
    total: Floats = summary[1]
    if not total.all():
        raise ModavgError(
            "No model with any weight holds the target, so it has no conditional average.",
            'Use average="full".',
        )
    return total


def new_summary(weights: Weights, block: Block, rows: int) -> Floats:
    """Shift and total weight by lane, and room for `rows` sums."""
    summary = np.empty((2 + rows, len(block.estimate) * WIDTH))
    summary[0], summary[1] = weights.shift, weights.total
    return summary


@dataclass(frozen=True)
class Records:
    source: Source
    weighting: Weighting
    df: Floats  # by kind; infinite where the pivot is normal
    global_fit: GlobalFit | None
    residual_df: Floats | None = None  # by kind, where MuMIn's limits use other df than `df`
    wald: "Records | None" = None  # the mirror's records, where the models are not linear
    conditional: bool = False  # leave out the models without the target
    floor: Floats | None = None  # by problem: leave out the models with no more log weight
    # Rows (df, factor) by problem: the global pivot is not normal, but factor × a t variable.
    small_sample: Floats | None = None
    part: int = PART  # the most models in a block
    cost: int = 1  # the work to make one record, against a linear model's
    refit_cost: int = 1  # the same for one signed root

    @property
    def n_problems(self) -> int:
        return self.source.n_problems

    @cached_property
    def dispersion(self) -> Floats:
        """By kind, (a, b) such that a model's own σ̂² is a + b·misfit times the global one's."""
        if math.isinf(self.weighting.rss):
            return fixed_dispersion(len(self.df))
        return np.outer(1 / self.df, [self.weighting.rss, 1.0])

    def take(self, problems: Problems) -> "Records":
        """These problems, in this order; one may be repeated."""
        return replace(
            self,
            source=self.source.take(problems),
            global_fit=self.global_fit and self.global_fit.take(problems),
            wald=self.wald and self.wald.take(problems),
            floor=None if self.floor is None else self.floor[problems],
            small_sample=None if self.small_sample is None else self.small_sample[:, problems],
        )

    def within(self, delta: float) -> "Records":
        """Only the models whose criterion is less than `delta` above each problem's best."""
        best = replace(self, conditional=False, floor=None).fold(total_weight)[0]
        return replace(self, floor=np.maximum(best - delta / 2, NOTHING))

    def weights(self, block: Block, misfit: Floats | None = None) -> Weights:
        """The weights of a block, inside `fold`; `misfit` stands in for the block's own."""
        only = None
        if self.conditional:
            only = np.broadcast_to(block.variance > 0, block.estimate.shape)
        misfit = block.misfit if misfit is None else misfit
        floor = None if self.floor is None else padded(self.floor)
        return self.weighting.weights(block.kind, misfit, floor=floor, only=only)

    def fold(
        self, summarise: Summarise, *values: Floats, merge: Merge = add_sums, cost: int = 1
    ) -> Floats:
        """Summarise every block and merge the summaries: shape (rows, problems).

        `values` are by problem. `cost` is the work to summarise one record.
        How the work is cut depends on its size alone, so the number of workers changes nothing.
        """
        models, problems, cost = self.source.n_models, self.n_problems, max(cost, self.cost)
        work = models * n_chunks(problems) * WIDTH * cost
        budget = min(max(work // _TASKS_WANTED, _LEAST_TASK), _MOST_TASK) // cost
        part = min(models, self.part, max(budget // WIDTH, 1))
        if part == models and work <= 4 * _LEAST_TASK:  # waking threads would take longer
            return next(parallel.run(_task, [(self, summarise, merge, values, 0, part, part)], 1))
        width = min(n_chunks(problems), max(budget // (part * WIDTH), 1)) * WIDTH
        length = max(budget // (part * width), 1) * part
        spans, per_span = _spans(problems, width), -(-models // length)

        def tasks() -> Iterator[tuple[object, ...]]:
            for span in spans:
                own = replace(self, wald=None).take(span), summarise, merge
                for start, stop in parallel.cut(0, models, length):
                    yield *own, [value[span] for value in values], start, stop, part

        results = parallel.run(_task, tasks(), len(spans) * per_span)
        return np.hstack([reduce(merge, islice(results, per_span)) for _ in spans])


def fixed_dispersion(kinds: int) -> Floats:
    return np.tile([1.0, 0.0], (kinds, 1))


def _spans(problems: int, width: int) -> list[slice]:
    return [slice(*ends) for ends in parallel.cut(0, problems, width)]


def _task(
    records: Records,
    summarise: Summarise,
    merge: Merge,
    values: Sequence[Floats],
    start: int,
    stop: int,
    part: int,
) -> Floats:
    spans = _spans(records.n_problems, max(_TILE // (part * WIDTH), 1) * WIDTH)
    lanes = [[padded(value[span]) for value in values] for span in spans]
    # A block needs nothing by problem from its records but the floor.
    floor = records.floor
    owners = [records if floor is None else replace(records, floor=floor[s]) for s in spans]

    def summary(first: int) -> Floats:
        blocks = records.source.blocks(first, min(first + part, stop), spans)
        pieces = zip(owners, blocks, lanes, strict=True)
        return np.hstack([summarise(owner, block, *own) for owner, block, own in pieces])

    return reduce(merge, map(summary, range(start, stop, part)))[:, : records.n_problems]


def total_weight(records: Records, block: Block) -> Floats:
    """The summary whose rows are the best log weight, and the total weight relative to it."""
    return new_summary(records.weights(block), block, 0)


@inline
def squared_error(
    variance: Floats, misfit: Floats, dispersion: Pointer, kind: int, chunk: int, model: int
) -> Lanes:
    """s_K²: the variance at the global model's σ̂, moved to the model's own."""
    scale = dispersion[2 * kind] + dispersion[2 * kind + 1] * row(misfit, chunk, model)
    return row(variance, chunk, model) * scale
