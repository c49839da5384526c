"""The findings in words and tables, the same for the terminal and for HTML."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from modavg.analysis.solve import COLUMNS
from modavg.report import layouts, margin_sections, numerals, phrases
from modavg.report.document import MOST_ROWS, Section, Table
from modavg.report.estimates import Estimates
from modavg.report.findings import Findings
from modavg.report.numerals import count
from modavg.report.setting import Setting
from modavg.report.target_sections import target_sections

_ROWS_WHEN_CUT = 30
_COLUMNS_OF_A_TERM = 8


def summary(found: Findings) -> list[Section]:
    parts = [overview(found), models(found), terms(found), variances(found), coefficients(found)]
    parts += [partial(found), *(margin_sections.section(found, each) for each in found.margins)]
    for comparison in found.targets:
        parts += target_sections(found, comparison)
    return [part for part in (*parts, predictions(found)) if part is not None]


def overview(found: Findings) -> Section:
    setting = found.setting
    lines = [_models_line(setting), *_about_the_fit(setting), *found.notes]
    return Section(f"Model averaging: {setting.formula}", lines)


def _models_line(setting: Setting) -> str:
    line = f"{phrases.models(setting)}, weighted by {setting.criterion}."
    if setting.constraint is not None:
        line += f" One is free, and one has {setting.constraint}."
    if setting.delta is not None:
        line += (
            f" The average is over the {count(setting.n_models, 'model')} with delta < "
            f"{setting.delta:g}; limits that hold their level use them all."
        )
    return line


def _about_the_fit(setting: Setting) -> Iterator[str]:
    if setting.rows.n_used == setting.rows.n_given:
        yield f"{count(setting.rows.n_used, 'row')} used, none dropped."
    if setting.response_labels:
        failure, success = setting.response_labels
        yield f"The mean is the probability that {setting.response} is {success}, not {failure}."
    if setting.about.overdispersion is not None:
        ratio = numerals.fixed(setting.about.overdispersion, 2)
        yield f"Overdispersion: {ratio} (the global model's Pearson chi-square / df; 1 is none)."


def models(found: Findings, r2: str = "R2", most: int | None = None) -> Section:
    """`r2` is how R² is spelled: a terminal may have only ASCII."""
    table, setting, notes = found.models[:most], found.setting, []
    listed = setting.constraint is None
    if len(table) < setting.n_models:
        notes.append(f"Together they hold {numerals.share(table['weight'].sum())} of the weight.")
    notes += phrases.left_out(len(found.models) - len(table), "model", "models()")
    key = "k is the number of parameters, and cum. the cumulative weight."
    if "r2" in table:
        both = f"{r2}m and {r2}c are" if "r2_conditional" in table else f"{r2} is"
        key += f" {both} {table.attrs['r2'].replace('R²', r2)}."
    notes.append(key)
    if listed and any(table["uninformative"]):
        notes.append("? marks an uninformative term: the same model without it ranks higher.")
    title = "Models" if len(table) == setting.n_models else f"Best {count(len(table), 'model')}"
    return Section(
        title, (), layouts.of_models(table, setting.criterion, terms=listed, r2=r2), notes
    )


def variances(found: Findings) -> Section | None:
    if found.variances is None:
        return None
    lead = "Maximum likelihood estimates on the link scale, averaged with the models' weights."
    return Section("Variance components", [lead], layouts.of_variances(found.variances))


def partial(found: Findings) -> Section | None:
    if (estimates := found.partial) is None:
        return None
    lead = f"Standardised within each model, and then averaged; {phrases.intervals(estimates)}."
    title = "Coefficients by partial standard deviations"
    table = estimates.table
    return Section(title, [lead], layouts.of_intervals(table), phrases.open_ends(table))


def terms(found: Findings, *, whole: bool = False) -> Section | None:
    if found.setting.constraint is not None or found.terms.empty:
        return None
    table = found.terms.sort_values("weight", ascending=False, kind="stable")
    notes = ["Noise is the sum that a term would get if no term had any effect."]
    if not whole and len(table) > MOST_ROWS:
        table, rest = table[:_ROWS_WHEN_CUT], table[_ROWS_WHEN_CUT:]
        most = numerals.weight(rest["weight"].iloc[0])
        notes.append(f"Not shown: {len(rest):,} more terms, the largest sum being {most}.")
    return Section("Sums of weights", (), layouts.of_terms(table), notes)


def leading(table: pd.DataFrame, weights: "pd.Series[float]", most: int) -> Sequence[int]:
    """The positions of `most` coefficients: the first few of each of the weightiest terms."""
    term = table["term"].reset_index(drop=True)
    weight = term.map(weights).fillna(np.inf).to_numpy(dtype=float)
    late = term.groupby(term, dropna=False).cumcount().to_numpy() >= _COLUMNS_OF_A_TERM
    return sorted(np.lexsort((-weight, late))[:most].tolist())


def coefficients(found: Findings, *, whole: bool = False) -> Section:
    estimates = found.coefficients
    if estimates is None:
        reason = "The models have different links, so only their means can be averaged."
        return Section("Coefficients", [reason])
    table = estimates.table
    shown: Sequence[int] = range(len(table))
    if not whole and len(table) > MOST_ROWS:
        shown = leading(table, found.terms["weight"], _ROWS_WHEN_CUT)
    marked = table["under_interaction"].to_numpy()
    names = [f"{table.index[i]}{' (i)' * bool(marked[i])}" for i in shown]
    scales = phrases.scales(estimates.scale, table)
    lead = [f"{phrases.capital(scales)}; {phrases.intervals(estimates)}."]
    if found.method.averages and found.setting.constraint is None:
        lead.insert(0, phrases.average(found.options.average))
    notes = phrases.open_ends(table.iloc[list(shown)])
    notes += phrases.promise_notes([estimates.promises[i] for i in shown])
    notes += phrases.limit_notes(found.method, found.options.level, table.iloc[list(shown)])
    if widened := table.attrs["widened"]:
        notes.append(f"The guard widened the limits of {phrases.some(widened, 8)}.")
    if marked[shown].any():
        notes.append(
            "(i) is under an interaction or a power, so it depends on centring and reference "
            "levels. Predictions and contrasts do not."
        )
    if table["estimate"].isna().any():
        notes.append(
            "A coefficient that no averaged model holds has no conditional average."
            if found.options.average == "conditional"
            else "A coefficient that needs an empty cell has no estimate."
        )
    notes += phrases.left_out(len(table) - len(shown), "coefficient", "coefficients()")
    rows = _intervals(estimates, shown, pd.Index(names, name="coefficient"))
    return Section("Coefficients", lead, rows, notes)


def predicted(found: Findings) -> str:
    what, asked = phrases.quantity(found.setting, found.predicted.get("part")), found.predicted
    lead = f"The {what} at each new row{phrases.groups(found.setting, asked)}"
    if asked.get("observation"):
        return f"{lead}. The standard error and the limits are those of a new observation."
    return f"{lead}, not a new observation."


def predictions(found: Findings, *, most: int = MOST_ROWS) -> Section | None:
    estimates = found.predictions
    if estimates is None:
        return None
    table = estimates.table
    shown = range(min(len(table), most))
    line = f"{phrases.capital(phrases.scale(estimates.scale))}; {phrases.intervals(estimates)}."
    notes = phrases.open_ends(table[:most]) + phrases.left_out(
        len(table) - len(shown), "row", "predict()"
    )
    if table["estimate"].isna().any():
        notes.append("A row with a missing value has no prediction.")
    rows = _intervals(estimates, shown, table.index[:most].map(str))
    return Section("Predictions", [predicted(found), line], rows, notes)


def _intervals(estimates: Estimates, shown: Sequence[int], names: pd.Index) -> Table:
    table = layouts.of_intervals(estimates.table[COLUMNS].iloc[list(shown)].set_axis(names))
    if not estimates.bounded:
        return table
    rows = [(*row, estimates.promises[i].brief) for row, i in zip(table.rows, shown, strict=True)]
    return Table((*table.header, phrases.WORST_CASE), rows, prose=True)
