"""Means in named groups, and means over a population of groups.

In a named group the linear predictor has that group's conditional mode, and its variance is that
of the error in predicting the group's true effect. Over a population, the mean is integrated over
the random effects, and the uncertainty of their variances counts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.mixed.pivot import degrees_of_freedom
from modavg.engines.mixed.quantities import OverallMeans
from modavg.engines.mixed.specification import Specification
from modavg.targets import LinearTargets, Problems, Targets


@dataclass(frozen=True, eq=False)
class GroupMeans(OverallMeans):
    """The mappings are by the label of a random term. A term in neither has its effects at 0."""

    named: Mapping[str, tuple[Ints, Floats]]  # each target's group, and its row of the term
    averaged: Mapping[str, Floats]

    @classmethod
    def inside(cls, targets: Targets) -> "GroupMeans | None":
        """The means that these targets are made of, if they are of this kind."""
        innermost = targets.innermost
        return innermost if isinstance(innermost, cls) else None

    def take(self, problems: Problems) -> Self:
        named = {label: (c[problems], z[problems]) for label, (c, z) in self.named.items()}
        averaged = {label: z[problems] for label, z in self.averaged.items()}
        return replace(super().take(problems), named=named, averaged=averaged)

    @property
    def missing(self) -> Bools:
        gaps = [(codes < 0) | np.isnan(z[:, 0]) for codes, z in self.named.values()]
        gaps += [np.isnan(z[:, 0]) for z in self.averaged.values()]
        return np.asarray(np.any([super().missing, *gaps], axis=0))

    def effects(self, specification: Specification) -> tuple[Ints, Floats]:
        """By target, the places of its named effects in the layout, and their multipliers."""
        places, values = [np.zeros((len(self), 0), dtype=np.int64)], [np.zeros((len(self), 0))]
        for block in specification.layout.blocks:
            label = specification.design.random_terms[block.position].label
            if label in self.named:
                codes, z = self.named[label]
                places.append(block.places(codes))
                values.append(z @ np.linalg.inv(block.recombine))
        return np.hstack(places), np.hstack(values)

    def spread(self, specification: Specification, covariances: Mapping[int, Floats]) -> Floats:
        """Σ z′Gz over the averaged terms, for covariances (..., width, width): (..., targets)."""
        total = np.zeros((*covariances[0].shape[:-2], len(self)))
        for position, term in enumerate(specification.design.random_terms):
            if term.label in self.averaged:
                z = self.averaged[term.label]
                total += (z @ covariances[position] * z).sum(axis=-1)
        return total


class GroupTangent(LinearTargets):
    """The share of such means that depends on the coefficients. It is not all of their error."""


@dataclass(frozen=True, eq=False)
class MeansAtFits(Targets):
    """After the parameters, their Jacobian has a column for each unit error in the estimated
    variances, and one for each named effect. Sums and differences of means carry these along."""

    means: GroupMeans
    specification: Specification
    modes: Sequence[Floats]  # by random term, if any is named
    covariances: Mapping[int, Floats]
    errors: Mapping[int, Floats]  # of those, if any term is averaged over

    def __len__(self) -> int:
        return len(self.means)

    def take(self, problems: Problems) -> Self:
        return replace(self, means=self.means.take(problems))

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        means, specification = self.means, self.specification
        predictors, spread = means.predictors(parameters), None
        for term, own in zip(specification.design.random_terms, self.modes, strict=False):
            if term.label in means.named:
                codes, z = means.named[term.label]
                predictors[0] = predictors[0] + (own[:, codes] * z).sum(axis=2)
        moves = np.zeros((len(parameters), len(self), 0))
        if means.averaged:
            spread = means.spread(specification, self.covariances)
            moves = means.spread(specification, self.errors).mT
        values, slopes, in_spread = means.linked(predictors, spread)
        in_effects = slopes[0][:, :, None] * means.effects(specification)[1]
        return values, np.dstack([means.jacobian(slopes), in_spread[..., None] * moves, in_effects])

    @property
    def spread_df(self) -> Floats:
        """The degrees of freedom of the variance that each mean is averaged over."""
        if not self.means.averaged:
            return np.full((len(self.covariances[0]), len(self)), np.inf)
        error = np.square(self.means.spread(self.specification, self.errors)).sum(axis=1)
        return degrees_of_freedom(self.means.spread(self.specification, self.covariances), error)
