"""Means in named groups, and means over a population of groups.

In a named group the linear predictor has that group's conditional mode, and its variance is that
of the error in predicting the group's true effect. Over a population, the mean is integrated over
the random effects, and the uncertainty of their variances counts.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.mixed.candidates import MixedCandidates
from modavg.engines.mixed.fits import MixedFits
from modavg.engines.mixed.kenward_roger import KenwardRoger
from modavg.engines.mixed.pivot import FewGroups, degrees_of_freedom
from modavg.engines.mixed.quantities import OverallMeans
from modavg.engines.mixed.specification import Specification, parameters_of
from modavg.numerics import parallel
from modavg.numerics.tiles import tiled, untiled
from modavg.records.pivot import StudentPivot
from modavg.records.source import Block, Source
from modavg.targets import LinearTargets, Problems, Targets

_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class GroupMeans(OverallMeans):
    """The mappings are by the label of a random term. A term in neither has its effects at 0."""

    named: Mapping[str, tuple[Ints, Floats]]  # each target's group, and its row of the term
    averaged: Mapping[str, Floats]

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
class _MeansAtFits(Targets):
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


class Expansion(NamedTuple):
    """Targets near some fits. Arrays are (fits, targets, ...), but `places` is by target."""

    values: Floats
    jacobian: Floats  # in the parameters, as the modes follow them
    direct: Floats  # in the mean's coefficients, with the modes held
    places: Ints  # of the named effects in the layout
    in_effects: Floats  # the slopes in those
    in_variances: Floats  # the variance that comes from the averaged terms' estimated variances
    variances_df: Floats


def expand(
    targets: Targets, specification: Specification, fits: MixedFits, working: KenwardRoger
) -> Expansion:
    """For `GroupMeans`, or functions of them that each stay within one set of named groups."""
    means, parameters = cast(GroupMeans, targets.innermost), parameters_of(fits)
    modes = specification.problem.modes(fits) if means.named else ()
    errors = working.covariance_errors() if means.averaged else {}
    for position, error in errors.items():
        if specification.design.random_terms[position].term is not None:
            # A model without the term does not estimate its variance.
            error[~fits.covariances[position].any(axis=(1, 2))] = 0
    covariances = dict(enumerate(fits.covariances))
    at_fits = _MeansAtFits(means, specification, modes, covariances, errors, scale=means.scale)
    values, slopes = targets.around(at_fits).at(parameters)
    own = at_fits.take(targets.origins)
    places = own.means.effects(specification)[0]
    edges = [means.matrix.shape[1], slopes.shape[2] - places.shape[1]]
    jacobian, in_errors, in_effects = np.split(slopes, edges, axis=2)
    span, basis, triangle = specification.parts["mean"]
    following = working.model.scaled(working.model.absorbed(basis).spherical) @ triangle
    direct = jacobian[:, :, span].copy()
    jacobian[:, :, span] -= np.einsum("mtkp,mtk->mtp", following[:, places], in_effects)
    in_variances = np.square(in_errors).sum(axis=2)
    return Expansion(values, jacobian, direct, places, in_effects, in_variances, own.spread_df)


def _conditional_variance(working: KenwardRoger, near: Expansion) -> Floats:
    """From each target's named effects, given the data and the parameters: (fits, targets)."""
    places, slopes = near.places, near.in_effects
    model, (needed, column) = working.model, np.unique(places, return_inverse=True)
    count, size = len(model.weights), model.layout.size
    variance = np.zeros((count, len(places)))
    for first, last in parallel.cut(0, len(needed), max(_CELLS // (count * size), 1)):
        units = np.zeros((count, size, last - first))
        units[:, needed[first:last], np.arange(last - first)] = 1
        covariance = model.scaled(model.spherical(units))
        for k, own in enumerate(column.T):
            here = np.flatnonzero((own >= first) & (own < last))
            each = covariance[:, places[here], own[here, None] - first]
            variance[:, here] += slopes[:, here, k] * (each * slopes[:, here]).sum(axis=2)
    return variance


def _working(specification: Specification, fits: MixedFits) -> KenwardRoger:
    """For errors in variances as maximum likelihood has them: no df go to the fixed terms."""
    weights = specification.weights(specification.problem.predictors(fits))
    model, free_scale = specification.working(fits, weights), "dispersion" in specification.spans
    return KenwardRoger(model, np.ones((specification.n, 1)), free_scale)


@dataclass(frozen=True)
class GroupSource(Source):
    specification: Specification
    candidates: MixedCandidates
    targets: Targets

    @property
    def n_models(self) -> int:
        return self.candidates.n_models

    @property
    def n_problems(self) -> int:
        return len(self.targets)

    def take(self, problems: Problems) -> "GroupSource":
        return replace(self, targets=self.targets.take(problems))

    def _records(self, start: int, stop: int) -> Floats:
        fits = self.candidates.fits(np.arange(start, stop))
        working = _working(self.specification, fits)
        near = expand(self.targets, self.specification, fits, working)
        columns = np.concatenate([near.values[:, None], near.jacobian.mT], axis=1)
        fixed = untiled(self.candidates.estimates(start, stop).push(columns)[1])
        others = _conditional_variance(working, near) + near.in_variances
        return np.stack([near.values, fixed[:, : self.n_problems] + others])

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        cells = self.specification.design.matrix.size + 64 * self.n_problems
        parts = parallel.cut(start, stop, max(_CELLS // cells, 1))
        records = np.concatenate([self._records(*ends) for ends in parts], axis=1)
        kind, misfit = self.candidates.scores(start, stop)
        for span in spans:
            estimate, variance = map(tiled, records[:, :, span])
            yield Block(kind, tiled(misfit), estimate, variance)


def global_expansion(
    targets: Targets, specification: Specification, fit: MixedFits
) -> tuple[Expansion, Floats]:
    """The targets near the global fit, and their variances."""
    working = _working(specification, fit)
    near = expand(targets, specification, fit, working)
    fixed = np.square(near.jacobian @ fit.root).sum(axis=2)
    return near, (fixed + _conditional_variance(working, near) + near.in_variances)[0]


def _named_allowance(few: FewGroups, near: Expansion) -> tuple[Floats, Floats]:
    """What the named effects add to the adjusted variance, and the variance of its estimate."""
    specification, working = few.specification, few.adjustment
    span, _, triangle = specification.parts["mean"]
    inverse, size, count = np.linalg.inv(triangle), specification.layout.size, len(near.places)
    results = []
    for i, j in parallel.cut(0, count, max(_CELLS // (size * len(working.directions)), 1)):
        effects = np.zeros((1, size, j - i))
        effects[0, near.places[i:j], np.arange(j - i)[:, None]] = near.in_effects[0, i:j]
        results.append(working.with_effects((near.direct[0, i:j] @ inverse).T, effects))
    adjusted, spread = (np.hstack(each) for each in zip(*results, strict=True))
    whitened = near.jacobian[:, :, span] @ inverse @ working.whitener
    counted = (whitened @ working.covariance * whitened).sum(axis=2)
    return np.maximum(adjusted - counted, 0), spread


def group_pivot(targets: Targets, few: FewGroups) -> StudentPivot:
    specification, centre = few.specification, few.restricted
    named = cast(GroupMeans, targets.innermost).named
    if not named:
        p = centre.coefficients.shape[1]
        centre = replace(
            centre, coefficients=few.parameters[:, :p], constants=few.parameters[:, p:]
        )
    near = expand(targets, specification, centre, few.adjustment)
    variance, df = few.variance(near.jacobian)
    if named:
        more, spread = _named_allowance(few, near)
        variance = variance + more
        # Near a variance of 0 the linear approximation gives far too few degrees of freedom.
        fewest = min(block.levels for block in specification.layout.blocks) - 1
        df = np.maximum(degrees_of_freedom(variance, spread), fewest)
    # The two variances rise and fall together, so the errors in their estimates add.
    error = variance * np.sqrt(2 / df) + near.in_variances * np.sqrt(2 / near.variances_df)
    variance = variance + near.in_variances
    return StudentPivot(
        near.values[0], np.sqrt(variance[0]), degrees_of_freedom(variance, error**2)[0]
    )
