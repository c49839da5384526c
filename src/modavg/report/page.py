"""The report: the findings first, and then the summary in full, the plots and the methods."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from modavg import __version__
from modavg.analysis import Analysis
from modavg.analysis.fitted import quietly
from modavg.report import (
    export,
    headlines,
    margin_sections,
    markup,
    methods,
    narrative,
    pictures,
    sections,
    target_sections,
    typesetting,
    variables,
)
from modavg.report.document import Picture, Section
from modavg.report.findings import Findings

_MOST_ROWS = 500
_MOST_MODELS = 5000


def render(found: Findings, parts: Sequence[Section], recipe: Sequence[str]) -> str:
    """`parts` are from `contents`, and `recipe` is the lines that reproduce the report."""
    paragraph, references = methods.paragraph(found)
    return markup.render(
        "page.html",
        title=sections.overview(found).title,
        sections=parts,
        svg=pictures.drawn,
        latex=typesetting.latex,
        methods=paragraph,
        references=references,
        version=__version__,
        recipe=recipe,
    )


def contents(fit: Analysis, found: Findings, source: str | None = None) -> list[Section]:
    """`source` names the data."""
    with fit.fitted.job("The report's figures"):
        return [part for part in _sections(quietly(fit), found, source) if part is not None]


def _with(part: Section, figures: Iterable[Picture]) -> Section:
    return replace(part, pictures=list(figures))


def _sections(fit: Analysis, found: Findings, source: str | None) -> Iterator[Section | None]:
    yield headlines.section(found)
    yield replace(sections.overview(found), title="About the fit")
    names = export.file_names([each.request for each in found.margins])
    for name, margin in zip(names, found.margins, strict=True):
        part = margin_sections.section(found, margin, _MOST_ROWS)
        yield _with(part, pictures.of_margin(fit, found, margin, name))
    yield _with(sections.models(found, "R²", _MOST_MODELS), pictures.of_models(found))
    yield sections.terms(found, whole=True)
    yield _with(sections.coefficients(found, whole=True), pictures.of_coefficients(fit, found))
    yield sections.partial(found)
    yield sections.variances(found)
    for number, comparison in enumerate(found.targets, 1):
        part, name = target_sections.side_by_side(found, comparison), f"target-{number}"
        yield _with(part, pictures.of_target(fit, found, comparison, name))
        lead = narrative.target_coverage(found, comparison)
        part = Section(f"Coverage: {comparison.label}", lead)
        if found.options.audit:
            audit = target_sections.audit(found, comparison)
            part = replace(audit, lead=[*lead, *audit.lead])
        yield _with(part, pictures.of_coverage(comparison, name))
    yield sections.predictions(found, most=_MOST_ROWS)
    yield variables.section(fit.design, source)
    rests = Section("What the intervals rest on", narrative.assumptions(found))
    yield _with(rests, pictures.of_residuals(fit))
