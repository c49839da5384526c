"""What the data say against the assumptions on which an interval's level rests."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modavg.analysis.guarding import Guarding
from modavg.arrays import Floats
from modavg.families import FAMILIES
from modavg.intervals import ENVELOPE
from modavg.intervals.envelope import accepted
from modavg.intervals.procedure import Procedure
from modavg.records.fit_tests import AddedTerms
from modavg.records.records import Records
from modavg.records.source import OneCandidate
from modavg.targets import LinearTargets

# The variance is called wrong when a standard error is this much too small, and a right model
# would give as much in fewer than this share of data sets.
_NOTABLE_RATIO, _NOTABLE_CHANCE = 1.1, 0.02


class VarianceFinding(NamedTuple):
    """The strongest evidence that the model's variance is wrong."""

    target: str
    ratio: float  # of the robust standard error to the model's
    groups: str | None  # the factor whose groups were the independent units
    remedy: str

    def __str__(self) -> str:
        units = f", with the groups of {self.groups} as units" * (self.groups is not None)
        return (
            f"The residuals contradict the model's variance: the robust standard error of "
            f"{self.target} is {self.ratio:.2f} times the model's{units}. {self.remedy}"
        )


class Rejection(NamedTuple):
    """No candidate passes its test of fit."""

    term: str | None  # the one that would do most for the best candidate

    def __str__(self) -> str:
        helps = f" Adding {self.term} to the best one would help most." * (self.term is not None)
        return f"The data reject every candidate.{helps}"


@dataclass(frozen=True, eq=False)
class Checks:
    guarding: Guarding
    _rejections: dict[tuple[float, bool], Rejection | None] = field(default_factory=dict)

    @cached_property
    def variance(self) -> VarianceFinding | None:
        """From every coefficient and some means, for each way to cut the rows into units."""
        guarding, names = self.guarding, self.guarding.design.column_names
        if guarding.sampling_weights or not guarding.has_rows:
            return None
        groups = [each.fit.unit_name for each in guarding.engine.sandwiches] or [None]
        findings = []
        for errors, unit in zip(guarding.probed, groups, strict=True):
            chance = errors.chance() * (len(errors.ratio) * len(groups))
            notable = (errors.ratio > _NOTABLE_RATIO) & (chance < _NOTABLE_CHANCE)
            if notable.any():
                i = int(np.argmax(errors.ratio * notable))
                name = names[i] if i < len(names) else "a fitted mean"
                advice = self._missing_slope(unit, errors.ratio * notable) or self._remedy
                findings.append(VarianceFinding(name, float(errors.ratio[i]), unit, advice))
        return max(findings, key=lambda finding: finding.ratio, default=None)

    def _missing_slope(self, unit: str | None, ratios: Floats) -> str | None:
        """Of the columns that vary within the groups and have no slope, the worst is named."""
        design = self.guarding.design
        terms = [term for term in design.random_terms if term.group == unit]
        if not terms:
            return None
        _, first, codes = np.unique(terms[0].codes, return_index=True, return_inverse=True)
        for j in np.argsort(-ratios[: design.parts["mean"].stop]):
            name, column = design.column_names[j], design.matrix[:, j]
            is_free = not any(name in term.names for term in terms)
            if ratios[j] and is_free and (column != column[first][codes]).any():
                return f"Try a random slope for {name} by {unit}."
        return None

    @property
    def _remedy(self) -> str:
        design, family = self.guarding.design, FAMILIES.get(self.guarding.engine.about.family)
        if family is None:
            return "A model of the variance would fit better."
        zeros_and_ones = len(design.response) and np.isin(design.response, (0, 1)).all()
        if family.binary and design.trials is None and zeros_and_ones:
            return (
                "With a response of 0 or 1 that points to the form of the mean: look for rows "
                "that fit badly, or transform a skewed predictor."
            )
        return family.overdispersion_remedy

    def rejection(self, level: float, robust: bool) -> Rejection | None:
        """By the envelope interval's tests, at this level."""
        if self.guarding.engine.space.holds_global:
            return None
        if (level, robust) not in self._rejections:
            rejected = self._all_fail(Procedure(ENVELOPE, level, robust=robust))
            self._rejections[level, robust] = Rejection(self._best_term()) if rejected else None
        return self._rejections[level, robust]

    def _all_fail(self, procedure: Procedure) -> bool:
        guarding = self.guarding
        target = LinearTargets.of(np.eye(1, len(guarding.design.column_names)))
        records = guarding.with_tests(guarding.engine.records(target), procedure.guarded)
        assert records.fit_test is not None
        if records.fit_test.relative:
            return False
        tested = replace(records.wald or records, fit_test=records.fit_test)
        best = replace(tested, source=OneCandidate(tested.source, int(guarding.leaders[0])))

        def fails(some: Records) -> bool:
            return bool(accepted(some, procedure.alpha)[2][0] > 1)

        return fails(best) and fails(tested)

    def _best_term(self) -> str | None:
        design, engine, ranks = (
            self.guarding.design,
            self.guarding.engine,
            self.guarding.leaders[:1],
        )
        held = engine.space.members(ranks)[0]
        if len(held) != len(design.terms):
            return None
        terms, n = engine.added_terms, len(design.matrix)
        if terms is None:
            terms = AddedTerms(engine.global_form("A test"), max(n, len(design.column_names) + 2))
        free = [not held[i] and held[list(term.needs)].all() for i, term in enumerate(design.terms)]
        level = terms.most_helpful(int(ranks[0]), np.array(free)[engine.space.order])
        return None if level is None else design.terms[engine.space.order[level]].name
