"""A batch of targets and a procedure → estimates and limits, on the targets' own scale."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from modavg.analysis.fitted import Fitted, Question
from modavg.analysis.open_ends import open_ends
from modavg.analysis.promises import findings, promise_of, statement
from modavg.analysis.results import Interval
from modavg.arrays import Floats, Ints
from modavg.intervals import Intervals
from modavg.intervals.procedure import Procedure
from modavg.records.ranking import NO_WEIGHT
from modavg.records.records import Records
from modavg.records.rescaled import rescaled
from modavg.targets import Targets

# Changes the records of the targets at these positions into those of a related quantity.
Adjustment: TypeAlias = Callable[[Records, Ints], Records]

COLUMNS = list(Intervals._fields)
TARGETS_AT_A_TIME = 2**13
NOTABLY_WIDER = 1.01


@cache
def _columns() -> "pd.Index[str]":
    """An index of text is slow to make and quick to copy."""
    return pd.Index(COLUMNS)


def _solve(
    fitted: Fitted, procedure: Procedure, targets: Targets, records: Records
) -> tuple[Floats, ...]:
    method, alpha, widening = procedure.method, procedure.alpha, np.ones(len(targets))
    if records.pivot is not None:
        widening *= records.pivot.widening(alpha / 2)
    least, most = open_ends(fitted, procedure, targets)

    def reported(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        ends = targets.reported(np.fmin(lower, least)), targets.reported(np.fmax(upper, most))
        return np.minimum(*ends), np.maximum(*ends)  # the scale may be a falling function

    if targets.scale is None:
        found = method.interval(records, alpha)
        return *found[:2], *reported(*found[2:]), widening
    idle = max(fitted.ranking.log_weight[0] - NO_WEIGHT, fitted.floor)
    averaged = rescaled(records, targets.scale, idle if fitted.only is None else -np.inf)
    return *method.rescaled(records, alpha, averaged, reported), widening


def intervals(fitted: Fitted, procedure: Procedure, targets: Targets) -> Floats:
    """A row of COLUMNS for each target; NaN where the target has a missing value."""
    return solved(fitted, procedure, targets)[:, :-1]


def solved(
    fitted: Fitted, procedure: Procedure, targets: Targets, adjust: Adjustment | None = None
) -> Floats:
    """`intervals`, and a last column with the factor by which the guard lengthened each."""
    table, wanted = np.full((len(targets), len(COLUMNS) + 1), np.nan), ~targets.missing
    if targets.linear is not None and adjust is None:
        known = ~targets.linear.vectors.any(axis=1)  # a mean that no coefficient affects
        value = targets.reported(targets.linear.constants[known])
        table[known] = value[:, None] * [1, 0, 1, 1, 0] + [0, 0, 0, 0, 1]
        wanted &= ~known
    rows, method = np.flatnonzero(wanted), procedure.method
    starts = range(0, len(rows), TARGETS_AT_A_TIME)
    with fitted.job(f"{method.name} intervals", method.passes * len(starts)):
        for start in starts:
            some = rows[start : start + TARGETS_AT_A_TIME]
            own = targets.take(some)
            records = fitted.records_for(procedure, own)
            records = adjust(records, some) if adjust else records
            table[some] = np.transpose(_solve(fitted, procedure, own, records))
    table[table[:, 2] == table[:, 3], -1] = 1  # no candidate that was accepted holds the target
    return table


def interval_table(
    fitted: Fitted,
    procedure: Procedure,
    targets: Targets,
    index: "pd.Index",
    scale: str,
    cautions: Iterable[str] = (),
    adjust: Adjustment | None = None,
) -> pd.DataFrame:
    table = solved(fitted, procedure, targets, adjust)
    frame = pd.DataFrame(table[:, :-1], index=index, columns=_columns().copy())
    notable = table[:, -1] > NOTABLY_WIDER
    widened = tuple(index[notable].tolist()) if notable.any() else ()
    frame.attrs.update(labels(fitted, procedure, targets, cautions), scale=scale, widened=widened)
    return frame


def told(fitted: Fitted, procedure: Procedure, cautions: Iterable[str]) -> tuple[str, ...]:
    """`Fitted.tell`, with what the data say against these intervals."""
    more, notes = findings(fitted, procedure)
    return *fitted.tell([*cautions, *more]), *notes


def labels(
    fitted: Fitted, procedure: Procedure, targets: Targets, cautions: Iterable[str]
) -> dict[str, object]:
    """What a table of intervals says of itself in its `attrs`."""
    own = targets if procedure.method.holds_level else None  # a bound is for one target
    return {
        "method": procedure.method.name,
        "level": procedure.level,
        "robust": procedure.guarded and fitted.checks.guarding.has_rows,
        "coverage": statement(fitted, procedure, own),
        "coverage_kind": promise_of(fitted, procedure, own).kind,
        "notes": told(fitted, procedure, cautions),
    }


def one_interval(fitted: Fitted, procedure: Procedure, question: Question) -> Interval:
    row = solved(fitted, procedure, question.targets)[0]
    estimate, std_error, lower, upper, widening = row.tolist()
    return Interval(
        estimate,
        std_error,
        lower,
        upper,
        method=procedure.method.name,
        level=procedure.level,
        target=question.about.label,
        scale=question.scale,
        defaults=question.about.defaults,
        notes=told(fitted, procedure, question.about.cautions),
        _coverage=partial(statement, fitted, procedure, question.targets),
        widening=widening,
    )
