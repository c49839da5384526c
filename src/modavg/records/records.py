"""Records: what an interval method sees of the fitted models, and the one way to sum over them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting, Weights
from modavg.errors import ModavgError
from modavg.numerics import parallel
from modavg.numerics.jit import inline
from modavg.numerics.lanes import WIDTH, Lanes, Pointer, row
from modavg.numerics.shapes import require_shapes
from modavg.numerics.softmax import NOTHING
from modavg.numerics.tiles import n_chunks, padded
from modavg.records.pivot import FitTest, GlobalFit, Pivot
from modavg.records.source import Block, Source
from modavg.targets import Problems

PART = 2**14  # models in a block
_TILE = 2**18  # records in a block, unless one chunk of problems has more
# Records in a task: enough to repay the hand-over, few enough for Ctrl-C to act at once.
_LEAST_TASK, _MOST_TASK = 2**18, 2**25
_TASKS_WANTED = 32
_MANY_MODELS, _SLACK = 2**20, 100.0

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
    wald: "Records | None" = None  # those of the Wald form, where the models are not linear
    conditional: bool = False  # leave out the models without the target
    floor: Floats | None = None  # by problem: leave out the models with no more log weight
    pivot: Pivot | None = None  # where the global model has a better one than t on `global_fit`
    fit_test: FitTest | None = None  # of the models of `wald`, if there is one
    part: int = PART  # the most models in a block
    uncut: bool = False  # each task takes all the problems, where a model's first costs the most
    cost: int = 1  # the work to make one record, against a linear model's
    refit_cost: int = 1  # the same for one signed root

    @property
    def n_problems(self) -> int:
        return self.source.n_problems

    @property
    def slack(self) -> float:
        """Where each pass is long, limits are sought to nine digits and not to twelve."""
        return _SLACK if self.source.n_models >= _MANY_MODELS else 1.0

    @cached_property
    def dispersion(self) -> Floats:
        """By kind, (a, b) such that a model's own σ̂² is a + b·misfit times the global one's."""
        if self.weighting.known_scale:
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
            pivot=self.pivot and self.pivot.take(problems),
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
        require_shapes(*((value, (self.n_problems,)) for value in values))
        across = self.source.across_models()
        if across is None:
            return self._fold(summarise, values, merge, max(cost, self.cost))
        floor = None if self.floor is None else self.floor.repeat(WIDTH)
        wide = replace(self, source=across[0], floor=floor, global_fit=None, wald=None, pivot=None)
        sums = wide._fold(summarise, [v.repeat(WIDTH) for v in values], merge, cost, across[1])
        while sums.shape[1] > self.n_problems:
            sums = merge(sums[:, ::2], sums[:, 1::2])
        return sums

    def _fold(
        self, summarise: Summarise, values: Sequence[Floats], merge: Merge, cost: int, part: int = 0
    ) -> Floats:
        models, problems = self.source.n_models, self.n_problems
        work = models * n_chunks(problems) * WIDTH * cost
        budget = min(max(work // _TASKS_WANTED, _LEAST_TASK), _MOST_TASK) // cost
        part = part or min(models, self.part, max(budget // WIDTH, 1))
        if part == models and work <= 4 * _LEAST_TASK:  # waking threads would take longer
            return next(parallel.run(_task, [(self, summarise, merge, values, 0, part, part)], 1))
        chunks = problems if self.uncut else max(budget // (part * WIDTH), 1)
        width = min(n_chunks(problems), chunks) * WIDTH
        length = max(budget // (part * width), 1) * part
        spans, per_span = _spans(problems, width), -(-models // length)

        def tasks() -> Iterator[tuple[object, ...]]:
            for span in spans:
                own = replace(self, wald=None, pivot=None).take(span), summarise, merge
                for start, stop in parallel.cut(0, models, length):
                    yield *own, [value[span] for value in values], start, stop, part

        results = parallel.run(_task, tasks(), len(spans) * per_span)
        return np.hstack([reduce(merge, islice(results, per_span)) for _ in spans])


class SimulatedRecords(NamedTuple):
    """One target's records on fresh data sets, and its true value in each."""

    records: Records
    truth: Floats
    unit: Floats  # lengths from different data sets are comparable once multiplied by this
    refused: int = 0  # the draws that had no sound fit; they count as misses
    # Of some draws, under the global model or else the candidates; see `engines.separation`.
    open_ends: Callable[[Ints, bool], Floats] | None = None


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
