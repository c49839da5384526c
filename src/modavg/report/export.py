"""The findings for other programs: one JSON object, or a CSV file for each table."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modavg import __version__
from modavg.report import margin_sections, methods, sections
from modavg.report.estimates import Estimates, MarginalEstimates
from modavg.report.findings import Comparison, Findings
from modavg.report.requests import TableRequest
from modavg.tables.output import csv_text


def json_text(value: object) -> str:
    """Strict JSON, in ASCII: a number that is not finite becomes null."""
    return json.dumps(_plain(value), indent=2, allow_nan=False)


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, pd.Timestamp):
        return value.isoformat()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _records(table: pd.DataFrame, key: str = "name") -> list[Any]:
    return table.rename_axis(key).reset_index().to_dict("records")


def _with_promises(estimates: Estimates) -> pd.DataFrame:
    taken = {name: f"{name} (given)" for name in ("coverage", "coverage_kind")}
    return estimates.table.rename(columns=taken).assign(
        coverage=[promise.coverage for promise in estimates.promises],
        coverage_kind=[promise.kind for promise in estimates.promises],
    )


def _target(found: Findings, comparison: Comparison) -> dict[str, object]:
    methods = _records(comparison.table, "method")
    for row in methods:
        row["statement"] = str(comparison.promises[row["method"]])
    chosen = next(row for row in methods if row["method"] == found.method.name)
    about = {"name": comparison.label, "scale": comparison.scale, "defaults": comparison.defaults}
    return {**about, **chosen, "methods": methods}


def _margin(margin: MarginalEstimates) -> dict[str, object]:
    about, options = margin.table.attrs, margin.request.options
    said = "scale", "measure", "adjustment", "over", "averaged_over", "at", "group", "population"
    return {
        "title": margin.title,
        "of": margin.subjects,
        "by": margin.groups,
        **{name: about[name] for name in said if name in about},
        "part": options["part"],
        "rows": _with_promises(margin.estimates).to_dict("records"),
    }


def file_names(margins: Sequence[TableRequest]) -> list[str]:
    """As in "means", "contrasts", "means-2"."""
    kinds = [request.name for request in margins]
    counts = (kinds[: i + 1].count(kind) for i, kind in enumerate(kinds))
    return [kind + f"-{n}" * (n > 1) for kind, n in zip(kinds, counts, strict=True)]


def as_json(found: Findings) -> str:
    setting, options, coefficients = found.setting, found.options, found.coefficients
    rows = setting.rows
    whole: dict[str, Any] = {
        "version": __version__,
        "formula": setting.formula,
        "family": setting.about.family,
        "link": setting.about.link,
        "criterion": setting.criterion,
        "method": found.method.name,
        "level": options.level,
        "average": options.average,
        "delta": setting.delta,
        "seed": options.seed,
        "robust": found.method.guarded and options.robust,
        "rules": setting.rules,
        "r2": found.models.attrs["r2"],
        "n_obs": rows.n_used,
        "n_dropped": rows.n_given - rows.n_used,
        "missing": rows.missing,
        "n_models": setting.n_models,
        "overdispersion": setting.about.overdispersion,
        "notes": found.notes,
        "models": _records(found.models, "model"),
        "terms": _records(found.terms),
        "coefficient_scale": coefficients and coefficients.scale,
        "coefficients": _records(_with_promises(coefficients)) if coefficients else [],
        "targets": [_target(found, comparison) for comparison in found.targets],
    }
    whole |= {name: [] for name in ("means", "contrasts", "slopes")}
    for margin in found.margins:
        whole[margin.request.name].append(_margin(margin))
    whole["variances"] = [] if found.variances is None else _records(found.variances)
    if found.partial is not None:
        whole["partial_sd"] = _records(_labelled(found, found.partial))
    if found.predictions is not None:
        whole["predictions"] = _records(_with_promises(found.predictions), "row")
        whole["predicted"] = found.predicted
    whole["methods"], whole["references"] = methods.paragraph(found)
    return json_text(whole)


def _labelled(found: Findings, estimates: Estimates) -> pd.DataFrame:
    table = _with_promises(estimates)
    if adjustment := table.attrs.get("adjustment"):
        table = table.assign(adjustment=adjustment)
    level = "confidence_level" if "level" in table else "level"  # a contrast has a level of its own
    labels: dict[str, Any] = {
        "method": estimates.method,
        level: found.options.level,
        "scale": estimates.scale,
    }
    taken = {name: f"{name} (given)" for name in labels}
    return table.rename(columns=taken).assign(**labels)


def as_csv(found: Findings, new_rows: pd.DataFrame | None = None) -> dict[str, str]:
    """Each table's text by its file name. `new_rows` go in front of their predictions."""
    models = found.models
    joined = {name: models[name].map(" + ".join) for name in ("terms", "uninformative")}
    tables = {"models": models.assign(**joined), "terms": found.terms}
    if found.coefficients is not None:
        own = found.coefficients.table
        rest = replace(found.coefficients, table=own.drop(columns="scale"))
        tables["coefficients"] = _labelled(found, rest).assign(scale=own["scale"])
    if found.partial is not None:
        tables["partial_sd"] = _labelled(found, found.partial)
    if found.variances is not None:
        tables["variances"] = found.variances
    names, notes = file_names([each.request for each in found.margins]), list(found.notes)
    for name, margin in zip(names, found.margins, strict=True):
        tables[name] = _labelled(found, margin.estimates)
        notes.append(f"{name}.csv: {margin.title}. {margin_sections.meaning(found, margin)}")
    if found.targets:
        parts = [
            each.table.assign(level=found.options.level, scale=each.scale) for each in found.targets
        ]
        labels = [each.label for each in found.targets]
        tables["targets"] = pd.concat(parts, keys=labels, names=["target"])
    if found.predictions is not None:
        table = _labelled(found, found.predictions)
        given = table[[]] if new_rows is None else new_rows.set_axis(table.index)
        notes.append(f"predictions.csv: {sections.predicted(found)}")
        taken = {name: f"{name} (given)" for name in (*table.columns, "row")}
        tables["predictions"] = pd.concat([given.rename(columns=taken), table], axis=1)
    tables["notes"] = pd.DataFrame(index=pd.Index(notes, name="note"))
    return {f"{name}.csv": csv_text(table) for name, table in tables.items()}
