"""`modavg pair`."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modavg.cli import streams
from modavg.coverage.pair import NestedPair
from modavg.coverage.promise import percent
from modavg.errors import ModavgError
from modavg.intervals import METHODS, alpha_of, method_named
from modavg.report import destination, export, numerals, text
from modavg.report.document import FORMS, Section, Table
from modavg.tables.output import write_whole

_EXTREMES = {
    "min_coverage": "least coverage",
    "min_coverage_gamma": "at gamma",
    "length_at_zero": "length at 0",
    "max_length": "most length",
    "max_length_gamma": "at gamma",
}


def run(
    pair: NestedPair,
    methods: Sequence[str],
    level: float,
    gammas: Sequence[float],
    *,
    plot: str | None,
    json: bool,
) -> None:
    alpha = alpha_of(level)
    names = list(dict.fromkeys(method_named(name).name for name in methods))
    names = names or [name for name, method in METHODS.items() if alpha <= method.most_alpha]
    if plot is not None:
        _plot_format(plot)
        destination.check_file(plot)
    rows = [_row(pair, name, level, gammas) for name in names]
    if plot is not None:
        write_whole(plot, _picture(pair, names, level, _plot_format(plot)))
        streams.note(f"Wrote {plot}")
    if json:
        setting = {"m": pair.m, "p": pair.p, "rho": pair.rho, "criterion": pair.criterion_name}
        streams.result(export.json_text({**setting, "level": level, "methods": rows}))
    else:
        streams.result(text.render(_sections(pair, level, rows)))


def _row(pair: NestedPair, method: str, level: float, gammas: Sequence[float]) -> dict[str, Any]:
    which: dict[str, Any] = {"method": method, "level": level}
    extremes = (
        *pair.min_coverage(**which),
        pair.scaled_expected_length(0, **which),
        *pair.max_scaled_expected_length(**which),
    )
    curves = pair.coverage(gammas, **which), pair.scaled_expected_length(gammas, **which)
    points = [
        {"gamma": gamma, "coverage": coverage, "length": length}
        for gamma, coverage, length in zip(gammas, *curves, strict=True)
    ]
    return {"method": method, **dict(zip(_EXTREMES, extremes, strict=True)), "points": points}


def _sections(pair: NestedPair, level: float, rows: Sequence[dict[str, Any]]) -> list[Section]:
    lead = (
        f"m = {pair.m}, p = {pair.p}, rho = {pair.rho:.10g}, {pair.criterion_name} weights. "
        f"Exact figures for nominal {percent(level)} intervals."
    )
    cells = [
        (
            row["method"],
            *(numerals.fixed(row[key], 3 if "gamma" in key else 5) for key in _EXTREMES),
        )
        for row in rows
    ]
    notes = [
        "Gamma is the constraint's true departure from 0, in standard deviations of its estimate.",
        "Length is the expected length, over that of the global model's interval with the same "
        "least coverage.",
    ]
    sections = [
        Section("Two nested models", [lead], Table(("method", *_EXTREMES.values()), cells), notes)
    ]
    points = [
        (
            row["method"],
            f"{at['gamma']:g}",
            *(numerals.fixed(at[key], 5) for key in ("coverage", "length")),
        )
        for row in rows
        for at in row["points"]
    ]
    if points:
        table = Table(("method", "gamma", "coverage", "length"), points)
        sections.append(Section("At the given gamma", table=table))
    return sections


def _plot_format(path: str) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMS:
        raise ModavgError(
            f"The name {path!r} does not give a plot's format.", "End it in .png, .svg or .pdf."
        )
    return suffix


def _picture(pair: NestedPair, methods: Sequence[str], level: float, kind: str) -> bytes:
    from matplotlib.figure import Figure

    from modavg.report import plots

    figure = Figure(figsize=(11, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    plots.coverage_curve(pair, method=methods, level=level, ax=left)
    plots.length_curve(pair, method=methods, level=level, ax=right)
    right.legend().remove()  # the one on the left serves both
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=150)
    return content.getvalue()
