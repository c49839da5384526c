"""What a ModelSet asks of whatever fitted its candidates."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Weighting
from modavg.design import Design
from modavg.engines.records import PART, Records
from modavg.errors import ModavgError
from modavg.space import Space

if TYPE_CHECKING:
    from modavg.engines.linear import LinearEngine


class Engine(ABC):
    """Vectors and coefficients are in the order of the design's columns. The defaults suit a
    normal model with the identity link."""

    space: Space
    weighting: Weighting
    no_global: ModavgError | None  # why `wald` is None

    @property
    def family(self) -> str:
        return "gaussian"

    @property
    def link(self) -> str:
        return "identity"

    @property
    def shared_link(self) -> bool:
        """If not, only means can be averaged, and their limits come from the response scale."""
        return True

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results must know about the fits, as sentences."""
        return ()

    @property
    def unsupported(self) -> Mapping[str, ModavgError]:
        """The interval methods that these fits cannot give, each with the error that says why."""
        return {}

    @property
    def overdispersion(self) -> float | None:
        """Pearson's χ²/df of the global model, for counts."""
        return None

    @property
    def part(self) -> int:
        """How many candidates `fits` handles in well under a second."""
        return 256 * PART

    @property
    def step(self) -> int:
        """How many candidates `fits` should be asked for at a time."""
        return min(self.part, PART)

    @property
    def batch(self) -> int:
        """How many draws `simulated` should make at a time."""
        return 2**15

    @property
    @abstractmethod
    def wald(self) -> "LinearEngine | None":
        """The global fit as a linear model: exactly so, or in its large-sample form."""

    @abstractmethod
    def fits(self, start: int, stop: int) -> tuple[Ints, Floats]:
        """Kinds and misfits of the candidates of these ranks, valid until the next call."""

    @abstractmethod
    def loglik(self, kind: Ints, misfit: Floats) -> Floats: ...

    def criterion(self, kind: Ints, misfit: Floats) -> Floats:
        return misfit + self.weighting.penalty[kind]

    @abstractmethod
    def records(self, vectors: Floats, constants: Floats, *, response: bool = False) -> Records:
        """Records of the targets vectors·β + constants, or of the means that they stand for."""

    def mean(self, linear_predictor: Floats) -> Floats:
        """The inverse link, held inside the response's range. It may be a falling function."""
        return linear_predictor

    def residuals(self, design: Design) -> tuple[Floats, Floats]:
        """The global model's fitted means, and its residuals in units of their common spread."""
        wald = self.global_form("The plot of residuals")
        offset = 0 if design.offset is None else design.offset
        fitted = design.matrix @ wald.global_coefficients + offset
        scaled = (design.response - fitted) * (1 if design.weights is None else design.weights**0.5)
        return fitted, scaled / np.sqrt(scaled @ scaled / (len(scaled) - len(wald.factor.root)))

    def global_form(self, purpose: str) -> "LinearEngine":
        """`wald`, or the error that says why `purpose` cannot have it."""
        if self.wald is None:
            cause = "" if self.no_global is None else f" {self.no_global.cause}"
            raise ModavgError(
                f"{purpose} needs the global model, which cannot be fitted.{cause}",
                'Use fewer terms. The methods "mata", "profile", "buckland", "revised" and '
                '"selected" need no global model, but have no coverage guarantee.',
            )
        return self.wald

    def refused(self, simulated: Records) -> int:
        """How many of these draws had no sound fit. They count as misses."""
        return 0

    @abstractmethod
    def simulated(
        self,
        vector: Floats,
        constant: float,
        coefficients: Floats,
        sigma: float | None,
        rng: np.random.Generator,
        draws: int,
    ) -> tuple[Records, Floats, Floats]:
        """A target's records on fresh data sets, its true value in each, and each one's unit.

        Lengths from different data sets are comparable once multiplied by their units.
        """
