"""Batches of targets. Each target is a value and a Jacobian, as functions of the parameters.

The *parameters* of a model are the design's coefficients, 0 for those that it lacks, and then any
others that its engine lets targets depend on. Limits are found for the values themselves. A batch
with a `scale` is reported through that monotone map, so its limits stay inside the map's range.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Protocol, Self, TypeAlias

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.targets.focus import Focus

Problems: TypeAlias = Ints | slice


class Scale(Protocol):
    """A link, or a transform of the response."""

    @property
    def name(self) -> str: ...

    @property
    def bounded(self) -> bool:
        """Whether only positive values stand for something."""

    def inverse(self, values: Floats, /) -> tuple[Floats, Floats]:
        """What the values stand for, and its slope; outside their range, those at its edge."""


@dataclass(frozen=True, eq=False)
class Targets(ABC):
    """A batch is pickled when tasks run in other processes."""

    scale: Scale | None = field(default=None, kw_only=True)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, problems: Problems) -> Self:
        """These targets, in this order; one may be repeated."""

    @abstractmethod
    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        """For parameters by model: values (models, targets), and their Jacobian.

        The Jacobian has shape (models, targets, the first so many parameters).
        """

    @property
    def linear(self) -> "LinearTargets | None":
        """The batch as linear forms, if it is one. Engines have faster ways for those."""
        return None

    @property
    def missing(self) -> Bools:
        """The targets that have no value, as at a new row with a gap in it."""
        return np.zeros(len(self), dtype=bool)

    @property
    def innermost(self) -> "Targets":
        """The batch that these are sums, differences or functions of, or else this one."""
        return self

    @property
    def origins(self) -> Ints:
        """For each target, one of the `innermost` that it is made of."""
        return np.arange(len(self))

    def around(self, innermost: "Targets") -> "Targets":
        """The same functions of another batch, whose Jacobian may have any number of columns."""
        return innermost

    def tangent(self, parameters: Floats, width: int) -> "LinearTargets":
        """The linear forms in the first `width` parameters that touch the targets at this point."""
        values, jacobian = self.at(parameters[None])
        vectors = np.zeros((len(self), width))
        vectors[:, : jacobian.shape[2]] = jacobian[0, :, :width]
        return LinearTargets(vectors, values[0] - vectors @ parameters[:width], scale=self.scale)

    def reported(self, values: Floats) -> Floats:
        return values if self.scale is None else self.scale.inverse(values)[0]


@dataclass(frozen=True, eq=False)
class LinearTargets(Targets):
    """vectors·β + constants."""

    vectors: Floats
    constants: Floats

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        return cls(vectors, np.zeros(len(vectors)))

    def __len__(self) -> int:
        return len(self.constants)

    def take(self, problems: Problems) -> Self:
        return replace(self, vectors=self.vectors[problems], constants=self.constants[problems])

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        values = parameters[:, : self.vectors.shape[1]] @ self.vectors.T + self.constants
        return values, np.broadcast_to(self.vectors, (len(parameters), *self.vectors.shape))

    @property
    def linear(self) -> Self:
        return self

    @property
    def missing(self) -> Bools:
        return np.isnan(self.constants)

    def tangent(self, parameters: Floats, width: int) -> Self:
        return self


class MeanModel(Protocol):
    """How rows of the design give means. Engines provide it."""

    def means(self, matrix: Floats, offset: Floats) -> Targets:
        """The mean response at these rows."""

    def linear_predictors(self, matrix: Floats, offset: Floats) -> LinearTargets:
        """The mean's linear predictor at these rows."""

    def focused(
        self, focus: Focus, rows: object, matrix: Floats, offset: Floats
    ) -> tuple[Targets, Targets]:
        """The mean that `focus` picks, on the link scale and on the response's.

        `rows` is the table that was encoded, or None for the rows that were fitted.
        """
