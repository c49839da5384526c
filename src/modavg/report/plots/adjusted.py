"""The data as they would be with the other predictors where a plot holds them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modavg.analysis import Analysis
from modavg.arrays import Floats, Ints
from modavg.design import Design
from modavg.records.moments import moments
from modavg.report.plots import groups
from modavg.report.requests import with_groups
from modavg.targets import LinearTargets
from modavg.targets.grids import Grid, observed_values
from modavg.targets.named_margins import read_at

_FAR = 700.0  # a linear predictor at which any mean is at the end of its range
_ROUNDING = 1e-12
_JITTER = 0.05  # beyond 0 and 1, so that equal responses do not hide one another


@dataclass(frozen=True)
class Points:
    """Some rows' responses, and their values of the plot's predictors, as a table shows them."""

    keys: pd.DataFrame
    y: Floats
    words: str
    curved: bool  # whether the scale of the fit is not that of these values


def _cells(design: Design, name: str, rows: Ints, shown: Floats | None) -> Floats:
    """Factors as positions among their levels. A number that makes groups joins the nearest."""
    values = observed_values(design, name)[rows]
    if name in design.levels or shown is None:
        return np.asarray(values)
    return np.asarray(shown[np.abs(values[:, None] - shown).argmin(axis=1)])


def _partial(fit: Analysis, grid: Grid, rows: Ints) -> Floats:
    """μ* + (y − μ)·μ*′/μ′: a row's working residual, carried to the mean μ* that the plot shows.

    That adds the residual under the identity link, and multiplies by y/μ under the log link.
    """
    design, engine = fit.design, fit.fitted.engine
    every = LinearTargets.of(np.eye(len(design.column_names)))
    with fit.fitted.job("Partial residuals"):
        average = moments(fit.fitted.records(every)).mean

    def mean(matrix: Floats, offset: Floats) -> tuple[Floats, Floats]:
        forms = engine.linear_predictors(matrix, offset)
        eta = forms.vectors @ average + forms.constants
        return (eta, np.ones(len(eta))) if engine.link is None else engine.link.inverse(eta)

    offset = np.zeros(len(rows)) if design.offset is None else design.offset[rows]
    with np.errstate(all="ignore"):
        (own, slope), (shown, rise) = mean(design.matrix[rows], offset), mean(*grid.mean_rows())
        y = shown + (design.response[rows] - own) * rise / slope
        if engine.link is not None and not engine.link.bounded and engine.link.name != "identity":
            y = y.clip(*np.sort(engine.link.inverse(np.array([-_FAR, _FAR]))[0]))
            y[np.abs(y) < _ROUNDING * shown] = 0  # a count of 0 stays one, and off a log axis
        transform = design.response_transform
        return np.asarray(y if transform is None else transform.inverse(y))


def points(
    fit: Analysis, name: str, by: list[str], at: Mapping[str, object], *, partial: bool
) -> Points:
    """`at` has the values of every number in `by`."""
    design, engine = with_groups(fit.design, [*by, *at]), fit.fitted.engine
    held = read_at(design, at)
    rows = groups.sample(design.response)
    cells = {each: _cells(design, each, rows, held.get(each)) for each in by}
    cells[name] = _cells(design, name, rows, None)
    grid = Grid.of(design, cells, held, "grid")
    others = design.predictors.keys() - {name, *(each for each in by if each in design.levels)}
    yes_or_no = design.trials is None and np.isin(design.response, (0, 1)).all()
    partial &= bool(others) and not yes_or_no and engine.about.shared_link
    y = _partial(fit, grid, rows) if partial else design.observed[1][rows]
    words = "partial residuals" if partial else "data"
    if yes_or_no:
        y = y + (2 * y - 1) * np.random.default_rng(0).uniform(0, _JITTER, len(y))
        words += ", jittered"
    if len(rows) < (n := len(design.response)):
        words += f" ({len(rows):,} of {n:,})"
    curved = engine.link is not None or design.response_transform is not None
    return Points(pd.DataFrame({each: grid.labels([each]) for each in cells}), y, words, curved)
