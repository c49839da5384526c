"""The figures of a report, and their files."""

import io
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from matplotlib import style
from matplotlib.figure import Figure

from modavg.analysis import Analysis
from modavg.errors import ModavgError, printable
from modavg.intervals import MATA
from modavg.report import margin_sections
from modavg.report.document import MOST_ROWS, Picture, Section
from modavg.report.estimates import MarginalEstimates
from modavg.report.findings import Comparison, Findings, choose
from modavg.report.plots import canvas, checks, curves, groups, margins, sets, targets
from modavg.report.plots.style import FIGURE_INCHES

_MOST_MODELS = 20
_CURVE_POINTS = 25
# Text stays text, so the browser's fonts draw the scripts that Matplotlib's own font lacks.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "modavg", "pdf.fonttype": 42}
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}, "png": {}}
# Matplotlib's settings belong to the whole process.
_SETTINGS_LOCK = threading.Lock()


def drawn(picture: Picture, form: str = "svg") -> bytes:
    height = FIGURE_INCHES[1] if picture.rows is None else canvas.height_for(picture.rows)
    with _SETTINGS_LOCK, style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(figsize=(FIGURE_INCHES[0], height), layout="constrained")
        ax = figure.subplots()
        ax.spines[["top", "right"]].set_visible(False)
        picture.draw(ax)
        file = io.BytesIO()
        figure.savefig(file, format=form, dpi=300, metadata=_UNDATED[form], bbox_inches="tight")
    return file.getvalue()


def files(parts: Iterable[Section], form: str) -> dict[str, str | bytes]:
    """Each figure by its file's name, and their captions."""
    named = {f"{each.name}.{form}": each for part in parts for each in part.pictures}
    captions = "".join(f"{name}: {printable(each.caption)}\n" for name, each in named.items())
    return {**{name: drawn(each, form) for name, each in named.items()}, "captions.txt": captions}


def of_margin(
    fit: Analysis, found: Findings, margin: MarginalEstimates, name: str
) -> Iterator[Picture]:
    """The table's own figure if it has room, and for slopes the curves that they are slopes of."""
    table, what = margin.table, margin_sections.quantity(found.setting, margin)
    line = margin_sections.interval_line(margin)
    caption = f"{margin_sections.meaning(found, margin)} Bars are {line}."
    if "variable" in table.attrs:
        with suppress(ModavgError):  # there may be too many groups to tell apart
            yield _curves(fit, found, margin, name.replace("slopes", "curves"))
    if not 1 < len(table) <= MOST_ROWS:
        return
    if margin.null is not None:
        yield Picture(name, lambda ax: margins.draw_effects(ax, margin, what), caption, len(table))
    elif len(groups.coded(margin.keys[1])[1]) <= groups.MOST_GROUPS:
        label = margins.response_label(fit, margin)
        yield Picture(name, lambda ax: margins.draw_means(ax, margin, label), caption)


def _curves(fit: Analysis, found: Findings, slopes: MarginalEstimates, name: str) -> Picture:
    variable, given = slopes.subjects[0], slopes.request.options
    options = {
        "by": [each for each in slopes.groups if each != variable],
        **{option: given[option] for option in ("at", "over", "population", "part")},
    }
    procedure = choose(fit, found.options)
    data = "raw" if given["over"] == "observed" else "partial"
    shown = curves.PlottedMeans.of(
        fit, procedure, variable, options, count=_CURVE_POINTS, data=data
    )
    lead = margin_sections.meaning(found, shown.means)
    intervals, _, points = curves.caption(shown)
    caption = f"{lead} {intervals} {points}".strip()
    return Picture(name, lambda ax: curves.draw_curves(ax, shown, titled=False), caption)


def of_models(found: Findings) -> Iterator[Picture]:
    if len(found.terms) and found.setting.constraint is None:
        yield Picture(
            "models",
            lambda ax: sets.draw_models(ax, found.models[: canvas.MOST_ROWS], found.terms),
            "Each column is a model, as wide as its weight. A filled cell is a term that it holds.",
            min(len(found.terms), sets.MOST_TERMS),
        )


def of_coefficients(fit: Analysis, found: Findings) -> Iterator[Picture]:
    if (estimates := found.coefficients) is not None:
        rows = sets.coefficient_rows(estimates, found.terms, sets.MOST_TERMS)
        units = sets.spreads(fit.design, rows)
        common = ", put in a common unit" * (units is not None)
        yield Picture(
            "coefficients",
            lambda ax: sets.draw_coefficients(ax, estimates, rows, units),
            f"The averaged coefficients and their intervals{common}.",
            len(rows) + 1,
        )


def of_target(
    fit: Analysis, found: Findings, comparison: Comparison, name: str
) -> Iterator[Picture]:
    options = found.options
    top = min(len(found.models), _MOST_MODELS)
    own = fit.estimates(comparison.target, top=top, level=options.level)
    yield Picture(
        f"{name}-estimates",
        lambda ax: targets.draw_estimates(ax, own, comparison),
        "The best models' own estimates, and below them the interval of each method. A model's own "
        "interval ignores that the model was picked from many.",
        len(own) + len(comparison.table) + 3,
    )
    if fit.fitted.engine.about.shared_link:
        table = fit.confidence_distribution(comparison.target, average=options.average)
        promise = comparison.promises[MATA.name]
        yield Picture(
            f"{name}-confidence",
            lambda ax: targets.draw_confidence(ax, table, comparison.label, promise),
            "MATA's confidence distribution. The limits lie where it meets the dashed lines.",
        )


def of_coverage(comparison: Comparison, name: str) -> Iterator[Picture]:
    if comparison.table["coverage"].notna().any():
        caption = "What is known of how often each method's interval holds the true value."
        if (comparison.table["coverage_kind"] == "ceiling").any():
            caption += " A ceiling is not an estimate: the worst case lies somewhere to its left."
        draw = partial(targets.draw_coverage, comparison=comparison)
        yield Picture(f"{name}-coverage", draw, caption, len(comparison.table) + 4)


def of_residuals(fit: Analysis) -> Iterator[Picture]:
    engine = fit.fitted.engine
    if engine.quadratic is None or not engine.about.has_residuals:
        return
    means, scaled = engine.residuals(fit.design)
    yield Picture(
        "residuals",
        lambda ax: checks.draw_residuals(ax, means, scaled),
        "A bend in the local mean suggests a missing term, and a funnel a wrong variance.",
    )
    if engine.about.normal_errors:
        yield Picture(
            "quantiles",
            lambda ax: checks.draw_quantiles(ax, scaled),
            "Normal errors lie near the line. A bow is skewness; an S is heavy or light tails.",
        )
