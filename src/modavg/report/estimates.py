"""Tables of intervals by one method, each row with what may be said of its coverage."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from modavg.analysis import Analysis
from modavg.analysis.promises import promise_of
from modavg.coverage.promise import Promise
from modavg.design import as_frame
from modavg.errors import ModavgError
from modavg.intervals.procedure import Procedure
from modavg.report.requests import PredictionRequest, TableRequest

_SCALES = {"zero": "logit", "dispersion": "log"}  # of the parts other than the mean


@dataclass(frozen=True, eq=False)
class Estimates:
    """Intervals by one method, with a promise for each row."""

    table: pd.DataFrame
    method: str
    scale: str
    promises: tuple[Promise, ...]

    @property
    def bounded(self) -> bool:
        """Whether the rows have figures of their own for the worst case."""
        return any(promise.kind in ("ceiling", "exact") for promise in self.promises)


@dataclass(frozen=True, eq=False)
class MarginalEstimates:
    """A table of means, contrasts or slopes."""

    request: TableRequest
    title: str
    subjects: list[str]
    groups: list[str]
    estimates: Estimates

    @classmethod
    def of(cls, fit: Analysis, request: TableRequest, procedure: Procedure) -> "MarginalEstimates":
        table, design = request.table(fit, **_keywords(procedure)), fit.design
        subjects, by = request.subjects(design), request.groups(design)
        by += [name for name in table.attrs["group"] if name not in (*subjects, *by)]
        title = request.title(subjects, by, table)
        return cls(request, title, subjects, by, _alike(fit, procedure, table))

    @property
    def table(self) -> pd.DataFrame:
        return self.estimates.table

    @property
    def keys(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The columns that name a row within its group, and those that name the group."""
        named = self.table.iloc[:, : list(self.table.columns).index("estimate")]
        first = 0 if "baseline" in named else named.shape[1] - len(self.groups)
        by = named.columns[first : first + len(self.groups)]
        return named.drop(columns=by), named[by]

    @property
    def null(self) -> float | None:
        return self.request.null(self.table)


def _keywords(procedure: Procedure) -> dict[str, Any]:
    return {"method": procedure.method.name, "level": procedure.level, "robust": procedure.robust}


def _alike(fit: Analysis, procedure: Procedure, table: pd.DataFrame) -> Estimates:
    """With one promise for all the rows."""
    kind = table.attrs["coverage_kind"]
    promise = promise_of(fit.fitted, procedure)
    promises = (replace(promise, kind=kind) if promise.holds else promise,) * len(table)
    return Estimates(table, procedure.method.name, table.attrs["scale"], promises)


def _average(procedure: Procedure) -> str:
    return "conditional" if procedure.conditional else "full"


def coefficients_of(fit: Analysis, procedure: Procedure) -> Estimates:
    design = fit.design
    table = fit.coefficients(average=_average(procedure), **_keywords(procedure))
    scale = table.attrs["scale"]
    owners = {j: term.name for term in design.terms for j in term.columns}
    scales = (_SCALES.get(part, scale) for part, own in design.parts.items() for _ in own)
    table = table.assign(
        term=np.array([owners.get(j) for j in range(len(table))], dtype=object),
        under_interaction=design.under_interaction,
        scale=list(scales),
    )
    promises = (
        promise_of(
            fit.fitted,
            procedure,
            None if procedure.method.holds_level or lost else fit.fitted.ask(name).targets,
        )
        for name, lost in zip(design.column_names, design.confounded, strict=True)
    )
    return Estimates(table, procedure.method.name, scale, tuple(promises))


def partial_of(fit: Analysis, method: str | None, usual: Procedure) -> Estimates:
    """With no `method` named, these coefficients have a default of their own."""
    options: dict[str, Any] = {
        "level": usual.level,
        "average": _average(usual),
        "robust": usual.robust,
    }
    table = fit.coefficients(partial_sd=True, method=method, **options)
    return _alike(fit, fit.fitted.procedure(table.attrs["method"], **options), table)


def predictions_of(fit: Analysis, procedure: Procedure, request: PredictionRequest) -> Estimates:
    table = fit.predict(as_frame(request.rows), **_keywords(procedure), **request.options)
    if table.empty:
        raise ModavgError("There are no new rows to predict for.", "Give at least one.")
    return _alike(fit, procedure, table.rename_axis("row"))
