"""What a family must say about itself, and the names by which users ask for one."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

import numpy as np

from modavg.arrays import Floats
from modavg.design import Design
from modavg.errors import ModavgError, listing, unknown
from modavg.families.algebra import Expr, symbol
from modavg.families.evaluation import evaluate
from modavg.families.functions import exp
from modavg.families.links import Link, Log
from modavg.families.quantiles import invert
from modavg.families.supports import Observations, Support

T = TypeVar("T", Expr, Floats)
_CELLS = 2**20


@dataclass(frozen=True)
class Parameters(Generic[T]):
    """One row's distribution, as expressions or as arrays. What a family lacks is 1."""

    mean: T
    complement: T  # 1 − mean, without cancellation
    trials: T
    dispersion: T
    shape: T


@dataclass(frozen=True)
class Parameter:
    """A parameter beside the mean. Its linear predictor is held within `bounds`."""

    name: str
    bounds: tuple[float, float]
    link: Link = field(default_factory=Log)
    vanishes: int = 0  # ±1 if the family becomes a simpler one as the predictor goes to ±∞


@dataclass(frozen=True)
class Family(ABC):
    """A distribution for the response. Subclass it, and decorate the class with `register`.

    A family gives its name, support and links, its log density and variance as expressions, and a
    way to draw. Derivatives and compiled code follow from those.
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""  # in a sentence, where that is not the name
    other_names: ClassVar[tuple[str, ...]] = ()
    support: ClassVar[Support]
    links: ClassVar[tuple[Link, ...]]  # the default first
    concave_links: ClassVar[tuple[str, ...]] = ()  # under which the log density is concave in η
    dispersion: ClassVar[Parameter | None] = None
    shape: ClassVar[Parameter | None] = None
    quasi: ClassVar[bool] = False  # the variance has a factor ĉ that the density lacks
    least_squares: ClassVar[bool] = False  # with one variance, the linear engine fits it
    # The dispersion only multiplies the loss, so it has no say in the coefficients.
    scaled: ClassVar[bool] = False
    classic: ClassVar[bool] = False  # the solver for one linear predictor fits it
    overdispersion_remedy: ClassVar[str] = "Try a dispersion= formula, or look for a missing term."

    @abstractmethod
    def log_density(self, y: Expr, row: Parameters[Expr]) -> Expr:
        """Write it as a sum: terms that are free of the mean are skipped where they can be."""

    @abstractmethod
    def variance(self, row: Parameters[Expr]) -> Expr: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator, row: Parameters[Floats]) -> Floats:
        """One response for each cell of the parameters, which all have one shape."""

    def cdf(self, y: Floats, row: Parameters[Floats]) -> Floats:
        """P(Y ≤ y), for y in the support. A discrete family's probabilities are added up."""
        if not self.support.discrete:
            raise ModavgError(
                f"The {self.name} family has no distribution function.", "Give its class a `cdf`."
            )
        symbols = {name: symbol(name) for name in vars(row)}
        given = {symbols[name]: value[..., None] for name, value in vars(row).items()}
        count, last = symbol("count"), np.round(y * row.trials)[..., None]
        chance = exp(self.log_density(count / symbols["trials"], Parameters(**symbols)))
        total, stop, step = np.zeros(y.shape), last.max(initial=0) + 1, _CELLS // (y.size + 1) + 1
        for first in np.arange(0, stop, step):
            counts = np.arange(first, min(first + step, stop))
            chances = evaluate([chance], given | {count: np.minimum(counts, last)})[0]
            total += chances.sum(axis=-1, where=counts <= last)
        return np.minimum(total, 1.0)

    def quantile(self, chance: Floats, row: Parameters[Floats]) -> Floats:
        """The least y with P(Y ≤ y) ≥ chance."""
        return invert(lambda y: self.cdf(y, row), self.support, chance, row.mean, row.trials)

    def observe(self, design: Design, *, extra_zeros: bool = False) -> Observations:
        """The response, checked, with what its weights mean."""
        rows = self.support.observe(design, extra_zeros=extra_zeros)
        if self.binary and rows.single_trials and (self.quasi or self.dispersion):
            raise ModavgError(
                "Overdispersion cannot be estimated from a response of single trials.",
                'Use family="binomial", or group the rows as cbind(successes, failures).',
            )
        return rows if self.quasi else rows.with_sampling_weights()

    @property
    def weights_divide_variance(self) -> bool:
        """If not, a weight counts rows, or is a sampling weight."""
        return self.quasi or self.least_squares or self.scaled

    @property
    def words(self) -> str:
        return self.title or self.name.replace("_", " ")

    @property
    def binary(self) -> bool:
        return self.support.binary

    @property
    def discrete(self) -> bool:
        return self.support.discrete

    def link_named(self, name: str | None) -> Link:
        for link in self.links:
            if name is None or _key(name) == _key(link.name):
                return link
        raise self.no_link_error(str(name))

    def no_link_error(self, name: str) -> ModavgError:
        return ModavgError(
            f"The {self.name} family has no link {name!r}.",
            f"Choose from {listing(link.name for link in self.links)}.",
        )


FAMILIES: dict[str, Family] = {}
C = TypeVar("C", bound=type[Family])


def register(kind: C) -> C:
    """Make a family known by its names, wherever a `family=` is taken.

    Parameters
    ----------
    kind : type
        A subclass of `Family`. One with the name of an earlier family takes its place.

    Returns
    -------
    type
        The same class, so that this can decorate it.

    Examples
    --------
    >>> from modavg.families import family_named, register
    >>> register(type(family_named("poisson"))).name
    'poisson'
    """
    FAMILIES[kind.name] = kind()
    return kind


def _key(name: object) -> str:
    return re.sub(r"[\s._-]", "", str(name)).lower()


def family_named(name: str) -> Family:
    for family in FAMILIES.values():
        if _key(name) in map(_key, (family.name, *family.other_names)):
            return family
    error = unknown("family", name, FAMILIES)
    raise ModavgError(error.cause, f"{error.remedy} Any other model can be fitted through fitter=.")
