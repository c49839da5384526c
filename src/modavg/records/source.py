"""Where records come from: a source makes them, a block at a time.

A *problem* is one target on one data set. Data analysis has many targets and one data set;
simulation and quadrature have one target and many data sets. Methods cannot tell them apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting
from modavg.numerics.lanes import WIDTH
from modavg.numerics.shapes import require_shapes
from modavg.numerics.tiles import tiled
from modavg.targets import Problems


@dataclass(frozen=True)
class Block:
    """Tiles for consecutive candidates and problems, valid until the next block is made."""

    kind: Ints
    misfit: Floats
    estimate: Floats
    variance: Floats  # 0 marks a model without the target; see `squared_error`
    # For profiling by refits: lanes of trial values → a tile of sign(x − θ̂_K)·√(likelihood ratio).
    signed_root: Callable[[Floats], Floats] | None = None
    lack_of_fit: Floats | None = None  # the statistic of a test of fit, if that is not the misfit

    def __post_init__(self) -> None:
        whole, shared = (len(self.estimate), len(self.kind), WIDTH), (1, len(self.kind), 1)
        given = (t for t in (self.misfit, self.variance, self.lack_of_fit) if t is not None)
        tiles = ((t, shared if t.shape[-1] == 1 else whole) for t in given)
        require_shapes((self.estimate, whole), *tiles)

    @property
    def arrays(self) -> tuple[Ints, Floats, Floats, Floats]:
        return self.kind, self.misfit, self.estimate, self.variance


class Moments(NamedTuple):
    mean: Floats  # θ̃
    between: Floats  # Σ w d²
    within: Floats  # Σ w s²
    scaled_within: Floats  # Σ w s², each times the factor for its kind
    atom: Floats  # the estimate of the models with s = 0; −∞ if there can be none

    @property
    def std_error(self) -> Floats:
        return np.sqrt(self.between + self.within)


class Source(ABC):
    """It is pickled when tasks run in other processes."""

    one_data_set: ClassVar[bool] = False  # if so, all its problems have the same weights

    @property
    @abstractmethod
    def n_models(self) -> int: ...

    @property
    @abstractmethod
    def n_problems(self) -> int: ...

    @abstractmethod
    def take(self, problems: Problems) -> "Source": ...

    @abstractmethod
    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        """For the candidates of rank start to stop, a block for each span of problems."""

    def moments(self, weighting: Weighting, dispersion: Floats, factors: Floats) -> Moments | None:
        """The moments over all the models, where there is a quicker way than through blocks."""
        return None

    def across_models(self) -> "tuple[Source, int] | None":
        """For a few problems, the same records with lanes that run across the models, if it can.

        There each problem is WIDTH problems, which share its models out among them. The source
        comes with the number of models that each of its blocks must have.
        """
        return None

    def pruned(self, reach: float) -> "Source":
        """A source that may skip the models whose misfit exceeds `reach`."""
        return self


@dataclass(frozen=True)
class ArraySource(Source):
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

    def take(self, problems: Problems) -> "ArraySource":
        return ArraySource(self.kind, *self._select(slice(None), problems))

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        for span in spans:
            misfit, estimate, variance = map(tiled, self._select(slice(start, stop), span))
            yield Block(self.kind[start:stop], misfit, estimate, variance)


@dataclass(frozen=True)
class DerivedSource(Source):
    """The records of another source, changed."""

    source: Source

    @property
    def n_models(self) -> int:
        return self.source.n_models

    @property
    def n_problems(self) -> int:
        return self.source.n_problems


@dataclass(frozen=True)
class OneCandidate(DerivedSource):
    """One candidate of another source."""

    rank: int

    @property
    def n_models(self) -> int:
        return 1

    def take(self, problems: Problems) -> "OneCandidate":
        return OneCandidate(self.source.take(problems), self.rank)

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        return self.source.blocks(self.rank, self.rank + 1, spans)
