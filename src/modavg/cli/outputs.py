"""Where the findings go: standard output, a report, and folders of tables and figures."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

import pandas as pd

from modavg.cli import streams
from modavg.cli.folder import ResultFolder
from modavg.cli.spelling import in_shell
from modavg.errors import ModavgError, unknown
from modavg.model_set import ModelSet
from modavg.report import destination, export, sections, text
from modavg.report.document import FORMS
from modavg.report.findings import Findings
from modavg.tables.output import write_together

# These are checked before the work. Any other table is checked when it has been made.
_USUAL_TABLES = ("models", "terms", "coefficients", "notes")

Contents = Mapping[str, str | bytes]


def _merged(folders: Sequence[tuple[str, Contents]]) -> Sequence[tuple[str, Contents]]:
    """Tables and figures may share a folder."""
    if len(folders) == 2 and len({os.path.realpath(path) for path, _ in folders}) == 1:
        return [(folders[0][0], {**folders[0][1], **folders[1][1]})]
    return folders


@dataclass(frozen=True)
class OutputOptions:
    arguments: Sequence[str]  # the command line, for the report
    _: KW_ONLY
    json: bool
    report: str | None
    csv: str | None
    figures: str | None = None
    form: str = "png"  # of the figures

    @property
    def usual_tables(self) -> tuple[()] | None:
        """For `gather`, where the user names none: pictures need those of the leading terms."""
        return () if self.report is None and self.figures is None else None

    def check(self, inputs: Sequence[str], tables: Sequence[str]) -> None:
        if self.form not in FORMS:
            raise unknown("figure format", self.form, FORMS)
        if self.report is not None:
            destination.check_report(self.report, inputs)
        names = [f"{name}.csv" for name in (*_USUAL_TABLES, *tables)]
        for path, own in ((self.csv, names), (self.figures, [f"models.{self.form}"])):
            if path is not None:
                ResultFolder(Path(path), inputs).check(own)
                self._check_apart(Path(path, name) for name in ["", *own])

    def _check_apart(self, files: Iterable[Path]) -> None:
        if self.report and os.path.realpath(self.report) in map(os.path.realpath, files):
            raise ModavgError(
                "--report and --csv or --figures name the same path.", "Give each its own."
            )

    def deliver(
        self,
        fit: ModelSet,
        found: Findings,
        *,
        source: str,
        inputs: Sequence[str] = (),
        new_rows: pd.DataFrame | None = None,
    ) -> None:
        """Everything is made before anything is written, and files before a pipe can close."""
        found = replace(found, spell=in_shell)
        printed = export.as_json(found) if self.json else text.render(sections.summary(found))
        files: dict[Path, str | bytes | None] = {}
        folders: list[tuple[str, Contents]] = []
        if self.csv is not None:
            folders.append((self.csv, export.as_csv(found, new_rows)))
        if self.report is not None or self.figures is not None:
            from modavg.report import page, pictures

            parts = page.contents(fit, found, source)
            if self.report is not None:
                paths = [*inputs, self.report, self.csv or "", self.figures or ""]
                files[Path(self.report)] = page.render(found, parts, [self._command(paths)])
            if self.figures is not None:
                folders.append((self.figures, pictures.files(parts, self.form)))
        with ExitStack() as made:
            for name, contents in _merged(folders):
                folder = ResultFolder(Path(name), inputs)
                changes = folder.changes(contents)
                self._check_apart(changes)
                files |= changes
                made.enter_context(folder.made())
            write_together(files, inputs=inputs)
        for path, content in files.items():
            if not path.name.startswith(".modavg"):
                streams.note(f"Removed the earlier {path}" if content is None else f"Wrote {path}")
        streams.result(printed)

    def _command(self, paths: Sequence[str]) -> str:
        """The command line, without the folders of this machine."""

        def shown(word: str) -> str:
            option, sign, value = word.partition("=") if word.startswith("--") else ("", "", word)
            return option + sign + (Path(value).name or value if value in paths else value)

        return shlex.join(["modavg", *map(shown, self.arguments)])
