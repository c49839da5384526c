"""The errors of `GroupMeans`, in each candidate and in the global model's pivot.

Targets may also be functions of such means that each stay within one set of named groups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.engines.mixed.candidates import MixedCandidates
from modavg.engines.mixed.fits import MixedFits
from modavg.engines.mixed.groups import GroupMeans, MeansAtFits
from modavg.engines.mixed.kenward_roger import KenwardRoger
from modavg.engines.mixed.named_effects import with_effects
from modavg.engines.mixed.pivot import FewGroups, degrees_of_freedom
from modavg.engines.mixed.specification import Specification, parameters_of
from modavg.numerics import parallel
from modavg.numerics.tiles import tiled, untiled
from modavg.records.pivot import StudentPivot
from modavg.records.source import Block, Source
from modavg.targets import Problems, Targets

_CELLS = 2**21
_MOST_KEPT = 2**23  # records


class Expansion(NamedTuple):
    """Targets near some fits. Arrays are (fits, targets, ...), but `places` is by target."""

    values: Floats
    jacobian: Floats  # in the parameters, as the modes follow them
    direct: Floats  # in the mean's coefficients, with the modes held
    places: Ints  # of the named effects in the layout
    in_effects: Floats  # the slopes in those
    in_variances: Floats  # the variance that comes from the averaged terms' estimated variances
    variances_df: Floats


@dataclass(frozen=True, eq=False)
class FittedEffects:
    """What some fits say of their random effects, whatever the targets."""

    specification: Specification
    fits: MixedFits
    adjustment: KenwardRoger | None = None  # for a restricted fit

    @cached_property
    def modes(self) -> tuple[Floats, ...]:
        return self.specification.problem.modes(self.fits)

    @cached_property
    def working(self) -> KenwardRoger:
        """For errors in variances as maximum likelihood has them, no df go to the fixed terms."""
        if self.adjustment is not None:
            return self.adjustment
        specification = self.specification
        predictors = specification.fixed_predictors(parameters_of(self.fits))
        if not specification.linear:
            for term, own in zip(specification.design.random_terms, self.modes, strict=True):
                predictors[:, 0] += np.einsum("mij,ij->mi", own[:, term.codes], term.matrix)
        model = specification.working(self.fits, specification.weights(predictors))
        return KenwardRoger(model, np.ones((specification.n, 1)), specification.free_scale)

    @cached_property
    def _covariance_errors(self) -> dict[int, Floats]:
        errors = self.working.covariance_errors()
        for position, error in errors.items():
            if self.specification.design.random_terms[position].term is not None:
                # A model without the term does not estimate its variance.
                error[~self.fits.covariances[position].any(axis=(1, 2))] = 0
        return errors

    @cached_property
    def _following(self) -> Floats:
        """How far the modes fall as the mean's coefficients rise: (fits, effects, coefficients)."""
        (_, basis, triangle), model = self.specification.parts["mean"], self.working.model
        totals = model.totals(model.weights[:, :, None] * basis)
        return np.asarray(model.conditional(totals) @ triangle)

    def expand(self, targets: Targets) -> Expansion:
        specification, means = self.specification, cast(GroupMeans, targets.innermost)
        modes = self.modes if means.named else ()
        errors = self._covariance_errors if means.averaged else {}
        covariances = dict(enumerate(self.fits.covariances))
        at_fits = MeansAtFits(means, specification, modes, covariances, errors, scale=means.scale)
        values, slopes = targets.around(at_fits).at(parameters_of(self.fits))
        own = at_fits.take(targets.origins)
        places, span = own.means.effects(specification)[0], specification.spans["mean"]
        edges = [means.matrix.shape[1], slopes.shape[2] - places.shape[1]]
        jacobian, in_errors, in_effects = np.split(slopes, edges, axis=2)
        direct = jacobian[:, :, span].copy()
        if means.named:
            following = self._following[:, places]
            jacobian[:, :, span] -= np.einsum("mtkp,mtk->mtp", following, in_effects)
        in_variances = np.square(in_errors).sum(axis=2)
        return Expansion(values, jacobian, direct, places, in_effects, in_variances, own.spread_df)

    def further_variance(self, near: Expansion) -> Floats:
        """All but the parameters' share of the targets' variances: (fits, targets)."""
        model = self.working.model
        named = model.layout.quadratic_forms(
            lambda effects: model.conditional(effects)[:, None], near.places, near.in_effects
        )
        return np.asarray(named[:, 0] + near.in_variances)


@dataclass(frozen=True)
class GroupSource(Source):
    """A model's first record costs as much as thousands more. So where there is room, its records
    for all the `targets` are made together, and kept for every later pass."""

    specification: Specification
    candidates: MixedCandidates
    targets: Targets
    chosen: Ints  # of the targets
    kept: dict[int, Floats] | None  # by rank

    @classmethod
    def of(
        cls, specification: Specification, candidates: MixedCandidates, targets: Targets
    ) -> "GroupSource":
        room = candidates.n_models * (len(targets) + 16) <= _MOST_KEPT
        return cls(
            specification, candidates, targets, np.arange(len(targets)), {} if room else None
        )

    @property
    def n_models(self) -> int:
        return self.candidates.n_models

    @property
    def n_problems(self) -> int:
        return len(self.chosen)

    @property
    def models_at_a_time(self) -> int:
        return max(_CELLS // (self.specification.design.matrix.size + 64 * len(self.targets)), 1)

    def take(self, problems: Problems) -> "GroupSource":
        chosen = self.chosen[problems]
        if self.kept is not None:
            return replace(self, chosen=chosen)
        return replace(self, targets=self.targets.take(chosen), chosen=np.arange(len(chosen)))

    def _made(self, start: int, stop: int) -> Floats:
        """Estimates and variances: (models, 2, targets)."""
        effects = FittedEffects(self.specification, self.candidates.fits(np.arange(start, stop)))
        near = effects.expand(self.targets)
        columns = np.concatenate([near.values[:, None], near.jacobian.mT], axis=1)
        fixed = untiled(self.candidates.estimates(start, stop).push(columns)[1])
        variance = fixed[:, : len(self.targets)] + effects.further_variance(near)
        return np.stack([near.values, variance], axis=1)

    def _records(self, start: int, stop: int) -> Floats:
        kept, ranks = {} if self.kept is None else self.kept, range(start, stop)
        if not all(rank in kept for rank in ranks):
            kept.update(zip(ranks, self._made(start, stop), strict=True))
        return np.stack([kept[rank][:, self.chosen] for rank in ranks], axis=1)

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        parts = parallel.cut(start, stop, self.models_at_a_time)
        records = np.concatenate([self._records(*ends) for ends in parts], axis=1)
        kind, misfit = self.candidates.scores(start, stop)
        for span in spans:
            estimate, variance = map(tiled, records[:, :, span])
            yield Block(kind, tiled(misfit), estimate, variance)


def _named_allowance(few: FewGroups, near: Expansion) -> tuple[Floats, Floats]:
    """What the named effects add to the adjusted variance, and the variance of its estimate."""
    specification, working = few.specification, few.adjustment
    span, _, triangle = specification.parts["mean"]
    inverse = np.linalg.inv(triangle)
    vectors = (near.direct @ inverse).mT
    adjusted, spread = with_effects(working, vectors, near.places, near.in_effects)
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
    near = FittedEffects(specification, centre, few.adjustment).expand(targets)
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
