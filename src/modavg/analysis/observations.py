"""Limits for a new observation, and not only for its mean."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modavg.analysis.fitted import Fitted
from modavg.analysis.promises import promise_of, statement
from modavg.analysis.solve import COLUMNS, intervals, solved
from modavg.arrays import Floats
from modavg.design import Design
from modavg.design.columns import Labels
from modavg.design.frames import TypedTable
from modavg.engines.predictive import FutureRows, PredictiveLaw
from modavg.errors import ModavgError
from modavg.intervals import METHODS
from modavg.intervals.procedure import Procedure
from modavg.records.observed import with_noise
from modavg.targets import Focus, Targets


class RowRequest(NamedTuple):
    """What `predict` is to predict at each row."""

    focus: Focus
    observation: bool = False
    weights: object = None
    trials: object = None


def _sizes(name: str, given: Any, table: object, count: int) -> Floats | None:
    """Weights or trials: one number, one for each row, or a column of the new rows."""
    if given is None:
        return None
    remedy = "Give a number, a number for each row, or the name of a column of the new rows."
    if isinstance(given, str) and table is not None:
        column = TypedTable(table).column(given)
        given = "labels" if isinstance(column, Labels) else column.values
    try:
        values = np.broadcast_to(np.asarray(given, dtype=float), count)
    except (TypeError, ValueError):
        raise ModavgError(f"The {name} are not numbers for {count} rows.", remedy) from None
    whole = name != "trials" or (values == np.round(values)).all()
    if not (whole and np.isfinite(values).all() and (values > 0).all()):
        raise ModavgError(f"The {name} are not all positive{' and whole' * (not whole)}.", remedy)
    return values


def future_rows(
    design: Design, table: pd.DataFrame | None, encoded: tuple[Floats, Floats], asked: RowRequest
) -> FutureRows:
    if asked.focus.part is not None:
        raise ModavgError("An observation comes from all the parts together.", "Leave part out.")
    weights = _sizes("weights", asked.weights, table, len(encoded[1]))
    trials = _sizes("trials", asked.trials, table, len(encoded[1]))
    return FutureRows(design, table, *encoded, asked.focus, weights, trials)


def _from_law(
    fitted: Fitted, procedure: Procedure, rows: FutureRows, law: PredictiveLaw, means: Targets
) -> Floats:
    """The estimates of the means, with the standard deviations and limits of observations."""
    cheap = (
        replace(procedure, method=METHODS["revised"]) if procedure.method.averages else procedure
    )
    table = intervals(fitted, cheap, means)
    known, focus = np.flatnonzero(~np.isnan(table[:, 0])), Focus(rows.focus.group)
    if len(known):
        on_link = fitted.engine.focused(focus, rows.table, rows.matrix, rows.offset)[0]
        predictor = intervals(fitted, procedure, on_link.take(known)).T
        sd, *ends = law.take(known).widened(predictor, procedure.alpha)
        if means.scale is not None and (transform := fitted.design.response_transform):
            sd = sd * np.abs(transform.derivative(law.likelihood.link.inverse(predictor[0])[0]))
            ends = list(np.sort(transform.inverse(ends), axis=0))
        table[known, 1:] = np.transpose([sd, *ends])
    return table


def observation_table(
    fitted: Fitted, procedure: Procedure, rows: FutureRows, means: Targets, cautions: Iterable[str]
) -> pd.DataFrame:
    """The guard is for means: no sandwich says how far one observation may stray."""
    plain, doubt = replace(procedure, robust=False), fitted.checks.variance
    noise, law = fitted.engine.forecast(
        replace(rows, doubt_variance=bool(doubt and procedure.guarded))
    )
    if noise is not None:
        four = solved(fitted, plain, means, lambda own, some: with_noise(own, noise[some]))[:, :-1]
    elif law is None or (means.scale is None and not law.likelihood.family.least_squares):
        raise ModavgError("An observation is not on the link scale.", "Leave scale out.")
    else:
        four = _from_law(fitted, procedure, rows, law, means)
    table, cautions = pd.DataFrame(four, columns=COLUMNS), list(cautions)
    if doubt:
        cautions.append(f"{doubt} Limits for a new observation cannot be relied on then.")
    if procedure.method.tests_fit and (rejection := fitted.checks.rejection(plain.level, False)):
        cautions.append(str(rejection))
    table.attrs.update(
        method=procedure.method.name,
        level=procedure.level,
        observation=True,
        robust=False,
        widened=(),
        coverage=statement(fitted, plain, None),
        coverage_kind=promise_of(fitted, plain).kind,
        notes=fitted.tell(cautions),
    )
    return table
