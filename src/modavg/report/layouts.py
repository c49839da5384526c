"""A ModelSet's data frames as tables of text, rounded as a paper would have them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from modavg.analysis.solve import COLUMNS
from modavg.report import numerals
from modavg.report.document import Table

_INTERVAL_HEADER = ("estimate", "std. error", "lower", "upper")
_NO_TERMS = "(none)"
_OF_MODELS = {
    "terms",
    "uninformative",
    "n_params",
    "loglik",
    "criterion",
    "delta",
    "weight",
    "cumulative_weight",
}


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    cells = table.astype(object).map(numerals.datum)
    if "weight" in table and "terms" in table:  # each model's own estimates
        terms = (" + ".join(held) or _NO_TERMS for held in table["terms"])
        cells = cells.assign(terms=list(terms), weight=table["weight"].map(numerals.weight))
    return cells


def _keys(table: pd.DataFrame) -> pd.DataFrame:
    """As text, the columns that name the rows of a table of intervals, or else its index."""
    keys = table.iloc[:, : list(table.columns).index("estimate")]
    if keys.columns.empty or table.index.name:
        keys = keys.reset_index(names=table.index.name or "row")
    return _as_text(keys)


def of_intervals(table: pd.DataFrame) -> Table:
    keys, is_marginal = _keys(table), "averaged_over" in table.attrs
    if is_marginal and table.columns[0] == "estimate":
        keys = pd.DataFrame({"": [table.attrs.get("variable", "overall")] * len(table)})
    values = table[COLUMNS].to_numpy()
    units = np.array([numerals.unit_of(*row) for row in values])
    known = units[np.isfinite(units) & (units > 0)]
    if is_marginal and len(known) and known.max() < 10 * known.min():
        units[:] = np.median(known)  # the rows of a marginal table share a scale
    rows = [
        (*names, *numerals.interval(own, unit))
        for names, own, unit in zip(keys.to_numpy(), values, units, strict=True)
    ]
    return Table((*map(str, keys.columns), *_INTERVAL_HEADER), rows, keys=keys.shape[1])


def of_models(table: pd.DataFrame, criterion: str, *, terms: bool = True, r2: str = "R²") -> Table:
    columns = {"model": list(map(str, table.index)), "k": list(map(str, table["n_params"]))}
    for name, own in (("log lik.", "loglik"), (criterion, "criterion"), ("delta", "delta")):
        columns[name] = [numerals.fixed(value, 2) for value in table[own]]
    for name, own in (("weight", "weight"), ("cum.", "cumulative_weight")):
        columns[name] = list(map(numerals.weight, table[own]))
    mixed = "r2_conditional" in table
    for name, own in (
        {f"{r2}m": "r2", f"{r2}c": "r2_conditional"} if mixed else {r2: "r2"}
    ).items():
        if own in table:
            columns[name] = [numerals.fixed(value, 2) for value in table[own]]
    if terms:
        remarks = table.get("remark", [""] * len(table))
        columns["terms"] = [
            (" + ".join(name + "?" * (name in useless) for name in held) or _NO_TERMS)
            + f" ({remark})" * bool(remark)
            for held, useless, remark in zip(
                table["terms"], table["uninformative"], remarks, strict=True
            )
        ]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), prose=terms)


def of_variances(table: pd.DataFrame) -> Table:
    joined = [name for name in table.columns if name.startswith("corr_")]
    rows = [
        (
            str(name),
            *(numerals.to_unit(row[own], row[own]) for own in ("variance", "sd")),
            *(numerals.fixed(row[own], 2) for own in joined),
        )
        for name, row in table.iterrows()
    ]
    header = "component", "variance", "std. dev.", *(f"corr. with {name[5:]}" for name in joined)
    return Table(header, rows)


def of_terms(table: pd.DataFrame) -> Table:
    sums = table[["weight", "noise"]].itertuples(name=None)
    rows = [(str(name), *map(numerals.weight, own)) for name, *own in sums]
    return Table(("term", "sum", "noise"), rows)


def of_any(table: pd.DataFrame) -> Table:
    """By the columns that it has. Other numbers keep five digits."""
    names = set(table.columns)
    if names >= _OF_MODELS:
        return of_models(table, table.attrs.get("criterion", "criterion"))
    if names >= set(COLUMNS):
        return _with_further_columns(of_intervals(table), table)
    if names >= {"variance", "sd"}:
        return of_variances(table)
    if names == {"weight", "noise"}:
        return of_terms(table)
    cells = _as_text(table.reset_index(names=table.index.name or "", allow_duplicates=True))
    return Table(list(map(str, cells.columns)), cells.to_numpy().tolist())


def _with_further_columns(laid_out: Table, table: pd.DataFrame) -> Table:
    """Such as the coverage in `compare`. A contrast's measure is the same in every row."""
    further = table.loc[:, "upper":].drop(columns=[*COLUMNS, "measure"], errors="ignore")
    cells = _as_text(further.round(3)).replace("nan", "-").to_numpy()
    rows = [(*row, *own) for row, own in zip(laid_out.rows, cells, strict=True)]
    header = (str(name).replace("_", " ") for name in further.columns)
    return replace(laid_out, header=(*laid_out.header, *header), rows=rows)
