"""What the engines that refit every model to simulated responses share.

A draw whose fits fail is one that modavg would refuse, so it has no interval and counts as a miss.
It takes a sound data set's records, with a true value far outside all of their intervals.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.errors import ModavgError
from modavg.records.source import ArraySource, Block, Source
from modavg.targets import Problems

LARGEST_MEAN = 1e15  # of a count that can be drawn
_FAR = 1e6  # standard errors


@dataclass(frozen=True)
class RefittedDraws(Source):
    """The source of one target on many data sets."""

    kind: Ints
    records: Floats  # by problem and model: misfit, estimate and variance
    responses: Floats  # by problem and row
    which: Ints  # by problem, the draw whose records it has
    # (models, these draws, their block, trial values) → `Block.signed_root`
    signed_roots: Callable[[slice, "RefittedDraws", Block, Floats], Floats]

    @property
    def n_models(self) -> int:
        return len(self.kind)

    @property
    def n_problems(self) -> int:
        return len(self.which)

    def take(self, problems: Problems) -> "RefittedDraws":
        own = self.records[problems], self.responses[problems], self.which[problems]
        return RefittedDraws(self.kind, *own, self.signed_roots)

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        blocks = ArraySource(self.kind, *self.records.T).blocks(start, stop, spans)
        for span, block in zip(spans, blocks, strict=True):
            roots = partial(self.signed_roots, slice(start, stop), self.take(span), block)
            yield replace(block, signed_root=roots)


def true_values(
    value: float, refused: Bools, estimates: Floats, variances: Floats, whole: Floats
) -> Floats:
    """By draw. `estimates` and `variances` have a column for each candidate, and `whole` has the
    global model's estimate and standard error."""
    top = np.maximum(np.abs(estimates).max(axis=1), np.abs(whole[:, 0]))
    spread = np.maximum(np.sqrt(variances.max(axis=1)), whole[:, 1])
    return np.where(refused, top + _FAR * spread, value)


def too_many_to_refit(n_models: int) -> ModavgError:
    return ModavgError(
        f"Refitting {n_models:,} models in every draw would take too long.",
        "Use fewer candidates, or worst_coverage, which needs no refits.",
    )
