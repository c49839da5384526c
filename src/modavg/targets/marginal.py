"""Marginal means of a grid's cells, comparisons between them, and their slopes, as batches."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from modavg.arrays import Floats, Ints
from modavg.errors import ModavgError, unknown
from modavg.families.links import Link, Log, Logit
from modavg.targets.back_transformed import back_transformed
from modavg.targets.batches import LinearTargets, MeanModel, Targets
from modavg.targets.composed import LinkedMeans, PooledMeans, SummedMeans, differences
from modavg.targets.focus import Focus
from modavg.targets.grids import Grid

_MOST_NUMBERS = 2**28  # in the rows of all cells, where each has its own mean


class Measure(NamedTuple):
    """A way to compare two means. A ratio is the exponential of a difference in `link`."""

    noun: str
    link: Link | None = None


MEASURES = {
    "link": Measure("difference"),
    "response": Measure("difference"),
    "ratio": Measure("ratio", Log()),
    "odds_ratio": Measure("odds ratio", Logit()),
}


def plain_scale(scale: str) -> str:
    if scale not in ("link", "response"):
        raise unknown("scale", scale, ["link", "response"])
    return scale


def measure_named(scale: str) -> Measure:
    if scale not in MEASURES:
        raise unknown("scale", scale, MEASURES)
    return MEASURES[scale]


@dataclass(frozen=True, eq=False)
class Margins:
    """A grid, as one engine's models see it. Means have any transform of the response undone."""

    grid: Grid
    model: MeanModel
    focus: Focus

    def _at(
        self, scale: str, rows: object, matrix: Floats, offset: Floats, focus: Focus
    ) -> Targets:
        if scale == "link" and focus == Focus():  # some models, such as Cox's, have no means
            return self.model.linear_predictors(matrix, offset)
        on_link, means = self.model.focused(focus, rows, matrix, offset)
        transform = self.grid.design.response_transform if focus.part in (None, "mean") else None
        return on_link if scale == "link" else back_transformed(means, transform)

    def _at_mean_rows(self, scale: str, grids: list[Grid]) -> Targets:
        """The cells' values at their mean rows, for each of these grids in turn."""
        matrices, offsets = zip(*(each.mean_rows() for each in grids), strict=True)
        rows, focus = None, self.focus
        if terms := self.grid.design.random_terms:
            rows = pd.concat([each.cell_table() for each in grids], ignore_index=True)
            random = {t.label: np.vstack([g.mean_random_rows(t) for g in grids]) for t in terms}
            focus = replace(focus, mean_rows=random)
        return self._at(scale, rows, np.vstack(matrices), np.hstack(offsets), focus)

    def _sample(self, scale: str) -> Targets:
        """One value, for what all on this scale have in common."""
        return self._at(scale, None, self.grid.design.matrix[:1], np.zeros(1), self.focus)

    def _is_linear(self, scale: str) -> bool:
        """Whether values on this scale are linear in the rows, and so can be averaged as those."""
        sample = self._sample(scale)
        return sample.linear is not None and sample.scale is None

    @property
    def own_link(self) -> str | None:
        """The name of the part's link, unless it is the mean's."""
        scale = None if self.focus.part in (None, "mean") else self._sample("response").scale
        return scale.name if scale else None

    def means(self, scale: str) -> Targets:
        """Each cell's mean, on the scale of the "link" or of the "response"."""
        if not self.grid.observed or self._is_linear(scale):
            return self._at_mean_rows(scale, [self.grid])
        sums = self._sums(scale, [self.grid])
        return sums if sums.inner.scale is None else PooledMeans(sums, scale=sums.inner.scale)

    def _sums(self, scale: str, grids: list[Grid]) -> SummedMeans:
        """The cells' means as they are reported, for each of these grids in turn."""
        grid, known = self.grid, np.flatnonzero(self.grid.identified)
        sums = np.full((len(grids), len(grid)), -1)
        sums[:, known] = np.arange(len(grids) * len(known)).reshape(len(grids), -1)
        if grid.observed:
            _require_room(len(grids) * len(known), grid)
            rows = pd.concat([each.table(known) for each in grids], ignore_index=True)
            points = self._at(scale, rows, *grid.design.encode(rows), self.focus)
            shares = np.broadcast_to(grid.shares, (len(known), len(grid.shares)))
        else:
            points = self._at_mean_rows(scale, grids).take(np.flatnonzero(sums >= 0))
            shares = np.ones((len(known), 1))
        if grids[0].moved is not None:
            shares = shares / (2 * grids[0].steps(known)[:, : shares.shape[1]])
        return SummedMeans(points, np.tile(shares, (len(grids), 1)), sums.ravel())

    def compared(self, pairs: Ints, scale: str) -> Targets:
        """For each pair of cells, the first against the second."""
        grid, measure = self.grid, measure_named(scale)
        changed = [n for n, own in grid.cells.items() if (np.diff(own[pairs]) != 0).any()]
        narrow = replace(self, grid=grid.only_varying(changed))
        if measure.link is None:
            linear = self._is_linear(scale)
            return differences(narrow.means(scale) if linear else self._sums(scale, [grid]), pairs)
        forms = None if grid.observed else narrow.means("response").linear
        if forms is not None and (rate := _rate(forms, measure.link)):
            logs: Targets = LinearTargets(rate * forms.vectors, rate * forms.constants)
        else:
            logs = LinkedMeans(self._sums("response", [grid]), measure.link, measure.noun)
        return differences(logs, pairs, Log())

    def slopes(self, name: str, scale: str) -> Targets:
        """Each cell's derivative in this predictor, by a central difference."""
        if name in self.grid.design.levels:
            raise ModavgError(
                f"{name!r} is a factor, so it has no slope.", "Compare its levels with contrasts."
            )
        linear = self._is_linear(plain_scale(scale))
        grid = self.grid.only_varying([name]) if linear else self.grid
        sides = [replace(grid, moved=name, direction=direction) for direction in (1, -1)]
        pairs = np.arange(2 * len(grid)).reshape(2, -1).T
        if not linear:
            return differences(self._sums(scale, sides), pairs)
        matrices, offsets = zip(*(side.mean_rows(per_step=True) for side in sides), strict=True)
        ends = self._at("link", None, np.vstack(matrices), np.hstack(offsets), self.focus)
        return differences(ends, pairs)


def _rate(means: Targets, link: Link) -> float:
    """The slope of link(mean) in the targets' own values if that is a straight line, or else 0.

    So a ratio is linear under a log link and for log10(y), but not for log(y + 1).
    """
    with np.errstate(all="ignore"):
        rises = np.diff(link.of(means.reported(np.arange(-2.0, 3.0))))
        straight = np.isfinite(rises).all() and np.ptp(rises) <= 1e-9 * abs(rises[0])
    return float(rises.mean()) if straight else 0.0


def _require_room(cells: int, grid: Grid) -> None:
    rows, columns = len(grid.shares), len(grid.design.column_names)
    if cells * rows * columns > _MOST_NUMBERS:
        raise ModavgError(
            f"{cells:,} means over {rows:,} rows of {columns} columns are past the limit of "
            f"{_MOST_NUMBERS:,} numbers.",
            'Ask for fewer at a time, or use over="grid".',
        )
