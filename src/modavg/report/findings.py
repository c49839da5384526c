"""Everything that a summary says about a fit, computed once for text, HTML, JSON and CSV."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modavg.analysis import Analysis
from modavg.analysis.fitted import is_conditional, quietly
from modavg.analysis.promises import promise_of
from modavg.analysis.simulations import among_candidates
from modavg.coverage.promise import Promise
from modavg.coverage.simulation import generator
from modavg.design import Design, as_frame
from modavg.errors import ModavgError
from modavg.intervals import Method, alpha_of, method_named
from modavg.intervals.procedure import Procedure
from modavg.report.estimates import (
    Estimates,
    MarginalEstimates,
    coefficients_of,
    partial_of,
    predictions_of,
)
from modavg.report.leading import leading_tables
from modavg.report.requests import PredictionRequest, TableRequest
from modavg.report.setting import Setting, setting_of
from modavg.report.workload import Workload
from modavg.targets import Target

_USUAL_TABLES = 4


@dataclass(frozen=True)
class Options:
    method: str | None = None
    level: float = 0.95
    average: str = "full"
    audit: bool = False
    seed: int = 0
    top: int | None = 10
    robust: bool = True
    partial_sd: bool = False

    def __post_init__(self) -> None:
        """Check what can be checked without a fit."""
        alpha_of(self.level)
        generator(self.seed)
        is_conditional(self.average)
        if self.method is not None:
            method_named(self.method)


@dataclass(frozen=True, eq=False)
class Comparison:
    """One target by every method. `table` is that of `ModelSet.compare`."""

    target: Target
    label: str
    scale: str
    defaults: Mapping[str, object]
    table: pd.DataFrame
    promises: Mapping[str, Promise]
    among_candidates: list[str]  # the methods whose audit takes the truth to be a candidate

    @classmethod
    def of(cls, fit: Analysis, target: Target, options: Options) -> "Comparison":
        level, average = options.level, options.average
        table = fit.compare(
            target,
            level=level,
            average=average,
            audit=options.audit,
            seed=options.seed,
            robust=options.robust,
        )
        stated = zip(table.index, table["coverage"], table["coverage_kind"], strict=True)
        promises = {
            name: Promise(level, figure, kind, table.attrs["rests_on"][name])
            for name, figure, kind in stated
        }
        about = table.attrs
        defaults = {
            name: str(np.datetime64(round(value), "D")) if _is_day(fit.design, name) else value
            for name, value in about["defaults"].items()
        }
        procedures = (Procedure(method_named(name), level) for name in table.index)
        among = [each.method.name for each in procedures if among_candidates(fit.fitted, each)]
        return cls(target, about["target"], about["scale"], defaults, table, promises, among)


@dataclass(frozen=True, eq=False)
class Findings:
    setting: Setting
    options: Options
    method: Method
    promise: Promise  # of `method`, whatever the target
    models: pd.DataFrame
    terms: pd.DataFrame
    coefficients: Estimates | None  # None where the models have different links
    targets: tuple[Comparison, ...]
    predictions: Estimates | None
    predicted: Mapping[str, Any]  # the options of the predictions
    margins: tuple[MarginalEstimates, ...]
    unasked: bool  # whether those are the leading terms', and not the user's choice
    variances: pd.DataFrame | None
    partial: Estimates | None  # the coefficients by partial standard deviations
    spell: Callable[[str], str] = str  # puts the notes' Python as the reader would type it

    @property
    def results(self) -> list[pd.DataFrame]:
        """Every table of intervals."""
        every = self.coefficients, self.partial, *self.margins, *self.targets, self.predictions
        return [each.table for each in every if each is not None]

    @property
    def notes(self) -> list[str]:
        """Those of the fit, and then those of each result."""
        own = (note for table in self.results for note in table.attrs["notes"])
        return list(map(self.spell, dict.fromkeys((*self.setting.notes, *own))))


def choose(fit: Analysis, options: Options) -> Procedure:
    return fit.fitted.procedure(options.method, options.level, options.average, options.robust)


def gather(
    fit: Analysis,
    targets: Sequence[Target],
    options: Options,
    new_rows: PredictionRequest | None = None,
    tables: Sequence[TableRequest] | None = (),
) -> Findings:
    """With `tables` None, the findings hold those of the leading terms."""
    fit, procedure = quietly(fit), choose(fit, options)
    if options.audit and not targets:
        raise ModavgError("An audit needs a target.", "Give one, such as a coefficient's name.")
    # What the user can get wrong comes before what can take long.
    for target in targets:
        fit.fitted.ask(target)
    for request in tables or ():
        request.subjects(fit.design), request.groups(fit.design)
    models = fit.models(options.top)
    plan = Workload.of(
        fit.fitted,
        procedure,
        rows=len(as_frame(new_rows.rows)) if new_rows else 0,
        tables=_USUAL_TABLES if tables is None else len(tables),
        targets=len(targets),
        partial=options.partial_sd,
        audit=options.audit,
    )
    with plan.job():
        with plan.stage("predictions"):
            predictions = predictions_of(fit, procedure, new_rows) if new_rows else None
        with plan.stage("coefficients"):
            shared = fit.fitted.engine.about.shared_link
            coefficients = coefficients_of(fit, procedure) if shared else None
        with plan.stage("partial"):
            partial = partial_of(fit, options.method, procedure) if options.partial_sd else None
        with plan.stage("terms"):
            terms = fit.terms()
        with plan.stage("tables"):
            margins = _margins(fit, procedure, tables, terms)
        with plan.stage("targets"):
            comparisons = tuple(Comparison.of(fit, target, options) for target in targets)
        variances = fit.fitted.engine.variances(fit.fitted.floor, fit.fitted.only)
    return Findings(
        setting=setting_of(fit),
        options=options,
        method=procedure.method,
        promise=promise_of(fit.fitted, procedure),
        models=models,
        terms=terms,
        coefficients=coefficients,
        targets=comparisons,
        predictions=predictions,
        predicted=new_rows.options if new_rows else {},
        margins=margins,
        unasked=tables is None,
        variances=variances,
        partial=partial,
    )


def _margins(
    fit: Analysis, procedure: Procedure, tables: Sequence[TableRequest] | None, terms: pd.DataFrame
) -> tuple[MarginalEstimates, ...]:
    if tables is not None:
        return tuple(MarginalEstimates.of(fit, request, procedure) for request in tables)
    found = []
    for request in leading_tables(fit, terms):
        with suppress(ModavgError):  # a table that nobody asked for must not stop the report
            found.append(MarginalEstimates.of(fit, request, procedure))
    return tuple(each for each in found if each.table["estimate"].notna().any())


def _is_day(design: Design, name: str) -> bool:
    return design.predictors[name].is_date and name not in design.levels
