"""Where the findings go: standard output, a report, and a folder of tables."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import pandas as pd

from modavg.cli import streams
from modavg.errors import ModavgError
from modavg.model_set import ModelSet
from modavg.report import destination, export, sections, text
from modavg.report.findings import Findings
from modavg.tables.output import write_whole


@dataclass(frozen=True)
class Outputs:
    arguments: Sequence[str]  # the command line, for the report
    _: KW_ONLY
    json: bool
    report: str | None
    csv: str | None

    def check(self, inputs: Sequence[str], *, predictions: bool, targets: bool) -> None:
        names = ["models.csv", "terms.csv", "coefficients.csv"]
        names += ["targets.csv"] * targets + ["predictions.csv"] * predictions
        if self.report is not None:
            destination.check_report(self.report, inputs)
        if self.csv is not None:
            destination.check_folder(self.csv, names, inputs)
        if self.report is not None and self.csv is not None:
            taken = {os.path.realpath(Path(self.csv, name)) for name in ["", *names]}
            if os.path.realpath(self.report) in taken:
                raise ModavgError("--report and --csv name the same path.", "Give each its own.")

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
        printed = export.as_json(found) if self.json else text.render(sections.summary(found))
        files: dict[Path, str] = {}
        if self.report is not None:
            from modavg.report import page

            recipe = [self._command([*inputs, self.report, self.csv or ""])]
            files[Path(self.report)] = page.render(fit, found, recipe=recipe, source=source)
        if self.csv is not None:
            tables = export.as_csv(found, new_rows)
            files |= {Path(self.csv, name): table for name, table in tables.items()}
            _make_folder(self.csv)
        for path, content in files.items():
            write_whole(path, content, inputs=inputs)
            streams.note(f"Wrote {path}")
        streams.result(printed)

    def _command(self, paths: Sequence[str]) -> str:
        """The command line, without the folders of this machine."""

        def shown(word: str) -> str:
            option, sign, value = word.partition("=") if word.startswith("--") else ("", "", word)
            return option + sign + (Path(value).name or value if value in paths else value)

        return shlex.join(["modavg", *map(shown, self.arguments)])


def _make_folder(path: str) -> None:
    try:
        Path(path).mkdir(exist_ok=True)
    except OSError as error:
        raise ModavgError(
            f"Cannot make the folder {path!r}: {error.strerror}.", "Choose another."
        ) from error
