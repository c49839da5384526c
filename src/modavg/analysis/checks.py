"""What the data say against the assumptions on which an interval's level rests."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modavg.analysis.guarding import Guarding
from modavg.analysis.rejection import Rejection, rejection_of
from modavg.families import FAMILIES
from modavg.intervals import ENVELOPE
from modavg.intervals.procedure import Procedure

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


@dataclass(frozen=True, eq=False)
class Checks:
    guarding: Guarding
    _rejections: dict[tuple[float, bool], Rejection | None] = field(default_factory=dict)

    @cached_property
    def variance(self) -> VarianceFinding | None:
        """From every coefficient and some means, for each way to cut the rows into units."""
        guarding, design = self.guarding, self.guarding.design
        if guarding.sampling_weights or not guarding.has_rows:
            return None
        groups = [each.fit.unit_name for each in guarding.sandwiches]
        columns, findings = guarding.probed_columns, []
        for errors, unit in zip(guarding.probed, groups, strict=True):
            chance = errors.chance() * (len(errors.ratio) * len(groups))
            notable = (errors.ratio > _NOTABLE_RATIO) & (chance < _NOTABLE_CHANCE)
            if unit is not None:  # a few groups' scores for the other parts are too wild to judge
                notable[: len(columns)] &= columns < design.parts["mean"].stop
            worst = [i for i in np.argsort(-errors.ratio).tolist() if notable[i]]
            if worst:
                own = [int(columns[i]) for i in worst if i < len(columns)]
                name = design.column_names[own[0]] if worst[0] < len(columns) else "a fitted mean"
                advice = self._missing_slope(unit, own) or self._remedy
                findings.append(VarianceFinding(name, float(errors.ratio[worst[0]]), unit, advice))
        return max(findings, key=lambda finding: finding.ratio, default=None)

    def _missing_slope(self, unit: str | None, columns: list[int]) -> str | None:
        """The first of these columns that varies within the groups and has no random slope."""
        design = self.guarding.design
        terms = [term for term in design.random_terms if term.group == unit]
        if not terms:
            return None
        _, first, codes = np.unique(terms[0].codes, return_index=True, return_inverse=True)
        for j in columns:
            name, column = design.column_names[j], design.matrix[:, j]
            is_free = not any(name in term.names for term in terms)
            if is_free and (column != column[first][codes]).any():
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
            procedure = Procedure(ENVELOPE, level, robust=robust)
            self._rejections[level, robust] = rejection_of(self.guarding, procedure)
        return self._rejections[level, robust]
