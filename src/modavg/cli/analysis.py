"""`modavg fit` and `modavg demo`: from files to findings."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from modavg import datasets
from modavg.cli import streams, words
from modavg.cli.outputs import OutputOptions
from modavg.errors import ModavgError
from modavg.model_set import ModelSet, all_subsets, candidates
from modavg.report import export
from modavg.report.findings import Options, gather
from modavg.report.requests import (
    PredictionRequest,
    TableRequest,
    contrasts_table,
    means_table,
    slopes_table,
)
from modavg.tables import read_table
from modavg.tables.labels import fold
from modavg.tables.read import Source, opened, read_file
from modavg.targets import Target, contrast, linear, mean_at

_STANDARD_INPUT = "-"
_TABLES: dict[str, Callable[..., TableRequest]] = {
    "means": means_table,
    "contrasts": contrasts_table,
    "slopes": slopes_table,
}


@dataclass(frozen=True)
class InputFiles:
    file: str
    sheet: str | None
    decimal: str | None
    encoding: str | None
    predict: str | None
    missing: Sequence[str]
    real: Sequence[float | str]
    keep_summaries: bool

    def __post_init__(self) -> None:
        if self.file == self.predict == _STANDARD_INPUT:
            raise ModavgError("Standard input can be read only once.", "Give one table as a file.")

    @property
    def paths(self) -> list[str]:
        """Standard input may be redirected from a file, which then is an input too."""
        given = [path for path in (self.file, self.predict) if path is not None]
        return ["/dev/stdin" if path == _STANDARD_INPUT else path for path in given]

    @property
    def source(self) -> str:
        name = "standard input" if self.file == _STANDARD_INPUT else Path(self.file).name
        return name if self.sheet is None else f"{name}, sheet {self.sheet}"

    def data(self, hints: Sequence[str]) -> pd.DataFrame:
        frame = self._read(self.file, hints, self.sheet, self.keep_summaries)
        by_column = words.missing_codes(self.missing)[1]
        return read_table(frame, missing=by_column) if by_column else frame

    def new_rows(
        self, hints: Sequence[str]
    ) -> tuple[pd.DataFrame, pd.DataFrame] | tuple[None, None]:
        """The rows to predict at, and the same rows as they are written."""
        if self.predict is None:
            return None, None
        try:
            with opened(self.predict) as file:
                # A row of means is a fine place to predict at.
                frame = self._read(file, hints, None, keep_summaries=True)
                file.seek(0)
                written = read_file(
                    file, None, hints, self.decimal, self.encoding, real=self.real, verbatim=True
                )
        except ModavgError as error:
            raise ModavgError(f"--predict: {error.cause}", error.remedy) from error
        present = set(map(fold, frame.columns))
        by_column = words.missing_codes(self.missing)[1].items()
        frame = read_table(frame, missing={k: v for k, v in by_column if fold(k) in present})
        notes = [f"New rows: {note}" for note in frame.attrs.get("notes", ())]
        frame.attrs["notes"] = written.attrs["notes"] = notes
        return frame, written

    def _read(
        self, file: Source, hints: Sequence[str], sheet: str | None, keep_summaries: bool
    ) -> pd.DataFrame:
        return read_table(
            file,
            sheet=sheet,
            columns=hints,
            decimal=self.decimal,
            encoding=self.encoding,
            missing=words.missing_codes(self.missing)[0],
            real=self.real,
            keep_summaries=keep_summaries,
        )


@dataclass(frozen=True)
class ModelOptions:
    formulas: str | list[str] | dict[str, str]
    options: Mapping[str, Any]
    rules: Mapping[str, Any]  # which subsets are candidates
    delta: float | None

    def __post_init__(self) -> None:
        if self.rules and not isinstance(self.formulas, str):
            option = "--" + next(iter(self.rules)).replace("_", "-")
            raise ModavgError(
                f"{option} is for the subsets of one formula, but the candidates are listed.",
                "Give one formula, in quotes, or leave the option out.",
            )

    @property
    def hints(self) -> list[str]:
        given = [self.formulas] if isinstance(self.formulas, str) else self.formulas
        listed = given.values() if isinstance(given, dict) else given
        parts = (self.options[name] or "" for name in ("zero_inflation", "hurdle", "dispersion"))
        return [*words.column_hints([*listed, *parts]), self.options["weights"] or ""]

    def fit(self, data: pd.DataFrame) -> ModelSet:
        if isinstance(self.formulas, str):
            fitted = all_subsets(self.formulas, data, **self.options, **self.rules)
        else:
            fitted = candidates(self.formulas, data, **self.options)
        return fitted if self.delta is None else fitted.subset(delta=self.delta)


@dataclass(frozen=True)
class TargetOptions:
    at: Sequence[str]
    contrast: Sequence[str]
    baseline: Sequence[str]
    coefficients: Sequence[str]
    linear: Sequence[str]
    _: KW_ONLY
    tables: Mapping[str, Sequence[str]]
    prediction: Mapping[str, Any]  # the options of `ModelSet.predict`

    def __post_init__(self) -> None:
        if bool(self.contrast) != bool(self.baseline):
            raise ModavgError(
                "--contrast and --baseline go together.",
                "Give both, as in --contrast site=south --baseline site=north. "
                "For a table of all pairs, use --contrasts site.",
            )

    @property
    def has_targets(self) -> bool:
        return any((self.at, self.contrast, self.coefficients, self.linear))

    def requests(self) -> list[TableRequest]:
        found = []
        for name, make in _TABLES.items():
            first, *allowed = signature(make).parameters
            for given in self.tables[name]:
                subjects, options = words.table(f"--{name}", given, allowed)
                if first == "variable" and len(subjects) > 1:
                    raise ModavgError(f"--{name} names several predictors.", "Repeat it for each.")
                found.append(make(subjects[0] if len(subjects) == 1 else subjects, **options))
        return found

    def read(self, headers: Collection[str]) -> list[Target]:
        targets: list[Target] = []
        if self.at:
            targets.append(mean_at(words.point("--at", self.at, headers)))
        if self.contrast:
            values = words.point("--contrast", self.contrast, headers)
            targets.append(contrast(values, words.point("--baseline", self.baseline, headers)))
        return [*targets, *self.coefficients, *map(linear, self.linear)]


def fit(
    inputs: InputFiles,
    models: ModelOptions,
    targets: TargetOptions,
    options: Mapping[str, Any],
    outputs: OutputOptions,
) -> None:
    shown = Options(**options)
    if shown.audit and not targets.has_targets:
        raise ModavgError(
            "--audit needs a target.", "Give one with --at, --contrast, --coefficient or --linear."
        )
    predicted = {name: value for name, value in targets.prediction.items() if value}
    if predicted and inputs.predict is None:
        option = next(iter(predicted)).replace("weights", "new-weights")
        raise ModavgError(
            f"--{option} is for predictions, and there are no rows to predict at.",
            "Give them with --predict FILE.",
        )
    tables = targets.requests()
    more = ["targets"] * targets.has_targets + ["predictions"] * (inputs.predict is not None)
    outputs.check(inputs.paths, [*more, *export.file_names(tables)])
    data = inputs.data(models.hints)
    headers = [str(name) for name in data.columns]
    wanted = targets.read(headers)
    new_rows, written = inputs.new_rows(headers)
    with streams.announcing_compilation():
        fitted = models.fit(data)
        del data
        asked = None if new_rows is None else PredictionRequest(new_rows, predicted)
        found = gather(fitted, wanted, shown, asked, tables or outputs.usual_tables)
        outputs.deliver(fitted, found, source=inputs.source, inputs=inputs.paths, new_rows=written)


def demo(options: Mapping[str, Any], outputs: OutputOptions) -> None:
    shown = Options(**options)
    outputs.check([], ["targets"])
    source = f"crime rates in 47 US states in 1960, from {datasets.source('uscrime')}"
    streams.note(f"Data: {source}.")
    with streams.announcing_compilation():
        fitted = all_subsets("y ~ .", datasets.load("uscrime"))
        found = gather(
            fitted, [mean_at({"Po1": 100, "Ineq": 200})], shown, tables=outputs.usual_tables
        )
        outputs.deliver(fitted, found, source=source)
