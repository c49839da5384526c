"""Which mean is meant: that of which groups, and of which part of the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.design import RandomTerm
from modavg.engines.mixed.groups import GroupMeans
from modavg.engines.mixed.quantities import OverallMeans
from modavg.engines.mixed.specification import Specification
from modavg.errors import ModavgError, listing
from modavg.targets import Focus, LinearTargets, Targets


@dataclass(frozen=True, eq=False)
class MixedMeans:
    """Means of one part, or from all, with the random effects as `GroupMeans` has them."""

    specification: Specification
    part: str | None = None
    named: Mapping[str, tuple[Ints, Floats]] = field(default_factory=dict)
    averaged: Mapping[str, Floats] = field(default_factory=dict)

    def fixed_predictors(self, matrix: Floats, offset: Floats) -> LinearTargets:
        part = self.part or "mean"
        span, vectors = self.specification.spans[part], np.zeros(matrix.shape)
        vectors[:, span] = matrix[:, span]
        return LinearTargets(vectors, offset * (part == "mean"))

    def linear_predictors(self, matrix: Floats, offset: Floats) -> Targets:
        if not self.named and not self.averaged:
            return self.fixed_predictors(matrix, offset)
        return replace(replace(self, part="mean").means(matrix, offset), scale=None)

    def means(self, matrix: Floats, offset: Floats) -> Targets:
        specification, likelihood = self.specification, self.specification.likelihood
        link = likelihood.part_link(self.part or "mean")
        scale = None if specification.linear and link is likelihood.link else link
        if self.part is not None:
            likelihood = replace(likelihood, zeros=None)
        if likelihood.zeros is None and not self.named and not self.averaged:
            return replace(self.fixed_predictors(matrix, offset), scale=scale)
        spans = tuple(specification.spans[part] for part in likelihood.parts)
        trials = float(np.median(specification.observed.trials))
        shared = likelihood, spans, specification.widened(matrix), offset, trials
        if not self.named and not self.averaged:
            return OverallMeans(*shared, scale=scale)
        return GroupMeans(*shared, self.named, self.averaged, scale=scale)


def focused(specification: Specification, focus: Focus, rows: object) -> MixedMeans:
    """`rows` are new rows, or None for those that were fitted."""
    design, terms = specification.design, specification.design.random_terms
    if focus.part is not None and focus.part not in design.parts:
        raise ModavgError(
            f"The models have no {focus.part!r} part with a formula.",
            f'Choose from {listing(design.parts)}, or fit one, as with dispersion="~ 1".',
        )
    named = focus.named_terms(terms)
    if focus.part not in (None, "mean"):  # only the mean has random effects
        return MixedMeans(specification, focus.part)
    averaged = [
        t for t in terms if focus.population and t not in named and not specification.linear
    ]
    if averaged and specification.likelihood.link.bounded:
        raise ModavgError(
            f"Under the {specification.likelihood.link.name} link some groups of a normal "
            "population have no mean, so the population has none.",
            'Predict for a typical or a named group, or use link="log".',
        )

    def matrix(term: RandomTerm) -> Floats:
        if term.label in focus.mean_rows:
            return focus.mean_rows[term.label]
        return term.matrix if rows is None else term.encode(rows)

    groups = {
        t.label: (t.codes if rows is None else t.encode_groups(rows), matrix(t)) for t in named
    }
    return MixedMeans(specification, focus.part, groups, {t.label: matrix(t) for t in averaged})
