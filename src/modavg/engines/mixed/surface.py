"""What the exact normal likelihood and Laplace's approximation have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.mixed.coordinates import ClimbCoordinates
from modavg.engines.mixed.doubts import Doubts
from modavg.engines.mixed.effects import EffectBlock
from modavg.engines.mixed.fits import BOUNDARY, CONVERGED, FAILED, FitRequests, Solution
from modavg.engines.mixed.peaks import Origins


@dataclass(frozen=True, eq=False)
class Surface(ABC):
    """A likelihood over θ and the coefficients, for any subset of the columns and random terms."""

    blocks: tuple[EffectBlock, ...]
    coordinates: ClimbCoordinates

    @property
    @abstractmethod
    def n_modes(self) -> int: ...

    @property
    @abstractmethod
    def fit_work(self) -> int:
        """Roughly the nanoseconds that a fit takes."""

    @property
    @abstractmethod
    def has_corner(self) -> bool:
        """Whether fits call LAPACK."""

    @abstractmethod
    def solve(self, requests: FitRequests, origins: Origins | None, doubts: Doubts) -> Solution:
        """Fit from the origins or from scratch, and in doubt from other starts too."""

    @abstractmethod
    def solve_restricted(self, requests: FitRequests, points: Floats, doubts: Doubts) -> Solution:
        """Fit the variances of one model with the mean's coefficients integrated out."""

    @abstractmethod
    def spherical_modes(
        self, points: Floats, responses: Floats | None, which: Ints
    ) -> list[Floats]:
        """u by term, as (fits, groups, effects)."""

    def coefficients(self, points: Floats) -> Floats:
        return self.coordinates.parameters(points)[:, self.coordinates.n_theta :]

    def free_theta(self, requests: FitRequests) -> Bools:
        return requests.terms[:, self.coordinates.term_of]


def with_flat_block(blocks: Sequence[EffectBlock], matrix: Floats) -> list[EffectBlock]:
    """To integrate coefficients out is to make them effects of infinite variance."""
    flat = EffectBlock(np.zeros(len(matrix), dtype=np.int64), matrix, 1, flat=True)
    return [*blocks, flat] if matrix.size else list(blocks)


def theta_scales(blocks: Sequence[EffectBlock], information: float, most: float) -> Floats:
    """For each entry of θ, the standard error of a typical group's own estimate of its effect."""
    scales = [min(np.sqrt(block.groups / information), most) for block in blocks]
    widths = np.array([block.matrix.shape[1] for block in blocks], dtype=np.int64)
    return np.repeat(np.array(scales, dtype=float), widths * (widths + 1) // 2)


def statuses(converged: Bools, on_boundary: Bools) -> Ints:
    """`on_boundary` is by fit and parameter."""
    return np.where(converged, np.where(on_boundary.any(axis=1), BOUNDARY, CONVERGED), FAILED)


def with_one(theta: Floats) -> Floats:
    """θ as the kernels take it."""
    result = np.ones((len(theta), theta.shape[1] + 1))
    result[:, :-1] = theta
    return result
