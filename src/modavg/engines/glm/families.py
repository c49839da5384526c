"""The families and links, and the names that users give them."""

import re
from dataclasses import dataclass

import numpy as np
from scipy import special

from modavg.arrays import Floats
from modavg.engines.glm import likelihood
from modavg.errors import ModavgError, listing, unknown
from modavg.numerics.tiles import padded

_FOR_PROPORTIONS = ("logit", "probit", "cloglog")
_FOR_COUNTS = ("log", "sqrt", "identity")


@dataclass(frozen=True)
class Family:
    name: str
    code: int
    links: tuple[str, ...]  # the default first
    canonical: str | None
    quasi: bool = False

    @property
    def estimates_dispersion(self) -> bool:
        return self.quasi or self.code == likelihood.GAMMA

    @property
    def extra_params(self) -> int:
        return int(self.estimates_dispersion or self.code == likelihood.NEGATIVE_BINOMIAL)


@dataclass(frozen=True)
class Link:
    name: str
    code: int

    @property
    def bounded(self) -> bool:
        """Whether the linear predictor must be positive."""
        return self.code >= likelihood.SQRT

    def of(self, mean: Floats) -> Floats:
        if self.code == likelihood.CLOGLOG:
            return np.log(-np.log1p(-mean))
        functions = {"logit": special.logit, "probit": special.ndtri, "log": np.log}
        functions |= {"sqrt": np.sqrt, "identity": np.positive, "inverse": np.reciprocal}
        return np.asarray(functions[self.name](mean))

    def inverse(self, linear_predictor: Floats) -> tuple[Floats, Floats]:
        """The mean and its slope. Outside the link's domain, they are those at its edge."""
        eta = np.asarray(linear_predictor, dtype=float)
        if not eta.size:
            return eta.copy(), eta.copy()
        flat = padded(np.maximum(eta, 0.0).ravel() if self.bounded else eta.ravel())
        means, slopes = np.empty_like(flat), np.empty_like(flat)
        likelihood.apply_inverse_link(self.code, flat, means, slopes)
        means[np.isnan(flat)] = np.nan
        return means[: eta.size].reshape(eta.shape), slopes[: eta.size].reshape(eta.shape)


FAMILIES = {
    family.name: family
    for family in (
        Family("binomial", likelihood.BINOMIAL, _FOR_PROPORTIONS, "logit"),
        Family("quasibinomial", likelihood.BINOMIAL, _FOR_PROPORTIONS, "logit", quasi=True),
        Family("poisson", likelihood.POISSON, _FOR_COUNTS, "log"),
        Family("quasipoisson", likelihood.POISSON, _FOR_COUNTS, "log", quasi=True),
        Family("negative_binomial", likelihood.NEGATIVE_BINOMIAL, _FOR_COUNTS, None),
        Family("gamma", likelihood.GAMMA, ("log", "inverse", "identity"), "inverse"),
    )
}
_LINKS = (*_FOR_PROPORTIONS, *_FOR_COUNTS, "inverse")  # in the order of their codes


def _key(name: object) -> str:
    return re.sub(r"[\s_-]", "", str(name)).lower()


_SPELLINGS = {_key(name): name for name in FAMILIES} | {"negbin": "negative_binomial"}


def family_named(name: str) -> Family:
    if _key(name) == "gaussian":
        raise ModavgError(
            "The gaussian family takes only the identity link.",
            'Transform the response in the formula, or use family="gamma" for positive data.',
        )
    if _key(name) not in _SPELLINGS:
        raise unknown("family", name, ["gaussian", *FAMILIES])
    return FAMILIES[_SPELLINGS[_key(name)]]


def link_named(name: str | None, family: Family) -> Link:
    key = family.links[0] if name is None else _key(name)
    if key not in family.links:
        raise ModavgError(
            f"The {family.name} family has no link {str(name)!r}.",
            f"Choose from {listing(family.links)}.",
        )
    return Link(key, _LINKS.index(key))


def is_binary(family: str) -> bool:
    """Whether the response is successes and failures."""
    return _key(family) != "gaussian" and family_named(family).code == likelihood.BINOMIAL
