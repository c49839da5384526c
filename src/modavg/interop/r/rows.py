"""The rows of a model that R has fitted, for the guard. r/R/rows.R says what is sent."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from modavg.arrays import Floats
from modavg.errors import ModavgError
from modavg.interop.r.values import RList
from modavg.interop.working_rows import by_influence, by_least_squares, by_normal_errors, in_order
from modavg.records.pivot import WorkingFit

# From a described model, its coefficients' names and its rows as our engines fit it.
OurRows: TypeAlias = Callable[[RList], tuple[tuple[str, ...], tuple[WorkingFit, ...]]]


def _working(rows: RList, dispersion: float | None) -> tuple[WorkingFit, ...]:
    weights = np.ones(len(rows["residuals"])) if rows["weights"] is None else rows["weights"]
    if rows["is_normal"]:
        return by_normal_errors(rows["matrix"], rows["residuals"], weights)
    return by_least_squares(rows["matrix"], rows["residuals"], weights, dispersion, rows["counts"])


def _influence(rows: RList, root: Floats) -> tuple[WorkingFit, ...]:
    """Whole weights count rows."""
    counts = rows.get("counts")
    if counts is None or len(counts) != len(rows["matrix"]) or (counts % 1).any():
        return by_influence(rows["matrix"], root)
    return by_influence(rows["matrix"], root, np.maximum(counts, 1))


def rows_of(model: RList, root: Floats, c_hat: float, ours: OurRows) -> tuple[WorkingFit, ...]:
    """The best that the model's class gives. Its covariance, root′root, includes `c_hat`."""
    ask, names = model["rows"], list(model["names"])
    if rows := ask("working"):
        return _working(rows, c_hat if model.get("df") is None else None)
    with suppress(ModavgError):
        columns, found = ours(rows) if (rows := ask("described")) else ((), ())
        if found and sorted(columns) == sorted(names):
            places = np.array(list(map(names.index, columns)))
            return tuple(replace(in_order(each, places), dispersion=c_hat) for each in found)
    return _influence(rows, root) if (rows := ask("influence")) else ()
