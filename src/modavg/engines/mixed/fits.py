"""What the solver is asked to fit, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats, Ints

# A variance of 0, a correlation of ±1 or a part that the data do not support is on the BOUNDARY.
# A SEPARATED fit has the supremum as its log likelihood, and weakly penalised estimates.
# A FAILED fit holds the best point that was reached.
CONVERGED, BOUNDARY, SEPARATED, FAILED = range(4)


class Contents(NamedTuple):
    """Which of the design's columns and random terms a model holds, or each of several."""

    columns: Bools
    terms: Bools


class FitRequests(NamedTuple):
    """Arrays by fit, in the solver's own columns."""

    columns: Bools  # the constant predictors included
    terms: Bools
    responses: Floats | None  # by response
    which: Ints
    normals: Floats | None  # the constraint normal′β = level
    levels: Floats | None


class Solution(NamedTuple):
    """Arrays by fit, in the solver's own columns."""

    loglik: Floats
    status: Ints
    points: Floats  # coordinates, for θ and every coefficient
    coefficients: Floats
    roots: Floats
    spreads: Floats  # the entries of Λ, in the units of the linear predictor
    curvature: Floats  # of the coordinates that climb
    modes: Floats
    rugged: Bools


@dataclass(frozen=True, eq=False)
class MixedFits:
    """Arrays by fit. `root` is upper triangular, and root·root′ is the covariance of the
    `coefficients` followed by the `constants`. A dropped coefficient is 0, and so is its row.

    The last four fields are for starting other fits, and only `point` is always there.
    """

    loglik: Floats
    status: Ints
    n_params: Ints
    coefficients: Floats
    root: Floats
    constants: Floats
    covariances: tuple[Floats, ...]  # by random term
    point: Floats
    curvature: Floats | None = None
    modes: Floats | None = None
    rugged: Bools | None = None  # whether a second peak was seen

    def __len__(self) -> int:
        return len(self.loglik)

    def take(self, index: Any) -> "MixedFits":
        """The fits that a slice, an array or one position selects."""
        index = index if isinstance(index, slice) else np.atleast_1d(index)
        return _combined([self], lambda arrays: arrays[0][index])

    def replaced(self, positions: Ints, others: "MixedFits") -> "MixedFits":
        return MixedFits.joined([self, others]).take(sources(len(self), positions))

    @staticmethod
    def joined(parts: Sequence["MixedFits"]) -> "MixedFits":
        return _combined(parts, np.concatenate)


def sources(count: int, positions: Ints) -> Ints:
    """The index that puts items appended to `count` others in place of those at `positions`."""
    index = np.arange(count)
    index[positions] = count + np.arange(len(positions))
    return index


def _combined(parts: Sequence[MixedFits], combine: Any) -> MixedFits:
    values = {
        field.name: [getattr(part, field.name) for part in parts] for field in fields(MixedFits)
    }
    covariances = tuple(map(combine, zip(*values.pop("covariances"), strict=True)))
    whole = {name: combine(own) for name, own in values.items() if all(v is not None for v in own)}
    return MixedFits(covariances=covariances, **whole)
