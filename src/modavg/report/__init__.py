"""Summaries, plots and reports. Matplotlib and Jinja2 are imported on first use."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from modavg.analysis import Analysis
from modavg.report import sections, text
from modavg.report.findings import Options, gather
from modavg.report.requests import requests_of
from modavg.targets import Target

__all__ = ["Options", "summary_html", "summary_text", "write_report"]


def summary_text(fit: Analysis, targets: Sequence[Target], options: Options, tables: object) -> str:
    found = gather(fit, targets, options, tables=requests_of(tables))
    return text.render(sections.summary(found))


def summary_html(fit: Analysis, targets: Sequence[Target], options: Options) -> str:
    """The summary as a piece of HTML, for a notebook."""
    from modavg.report import markup

    return markup.render("summary.html", sections=sections.summary(gather(fit, targets, options)))


def write_report(
    fit: Analysis,
    path: str | os.PathLike[str],
    targets: Sequence[Target],
    options: Options,
    tables: object,
    lines: Sequence[str] | None = None,
    spell: Callable[[str], str] = str,
) -> None:
    """Outside Python, `lines` reproduce the report and `spell` translates the code in its notes."""
    from modavg.report import destination, page, recipe
    from modavg.tables.output import write_whole

    destination.check_report(path)
    found = gather(fit, targets, options, tables=None if tables is None else requests_of(tables))
    lines = lines or recipe.python(fit, found, path)
    found = replace(found, spell=spell)
    write_whole(path, page.render(found, page.contents(fit, found), lines))
