"""Requests for the tables of a paper, which a summary or a report then works out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar

import pandas as pd

from modavg.analysis.margins import MarginalTables, Names
from modavg.design import Design
from modavg.docstrings import documented
from modavg.errors import ModavgError
from modavg.report.numerals import joined
from modavg.targets.focus import Focus
from modavg.targets.grouped import in_focus
from modavg.targets.named import literal


@dataclass(frozen=True, eq=False)
class PredictionRequest:
    """New rows, and the options of `ModelSet.predict` that say what to predict there."""

    rows: object
    options: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class TableRequest(ABC):
    """`options` are those of the ModelSet's method called `name`, after its first."""

    name: ClassVar[str]
    subject: Names
    options: Mapping[str, Any]

    def table(self, fit: MarginalTables, **procedure: Any) -> pd.DataFrame:
        table: pd.DataFrame = getattr(fit, self.name)(self.subject, **self.options, **procedure)
        return table

    def subjects(self, design: Design) -> list[str]:
        return predictors(design, self.subject)

    def groups(self, design: Design) -> list[str]:
        return predictors(design, self.options.get("by"))

    @abstractmethod
    def heading(self, subjects: str, table: pd.DataFrame) -> str: ...

    def null(self, table: pd.DataFrame) -> float | None:
        """The value that stands for no effect, if there is one."""
        return 0.0

    def title(self, subjects: list[str], groups: list[str], table: pd.DataFrame) -> str:
        by, part = joined([name for name in groups if name not in subjects]), self.options["part"]
        heading = self.heading(joined(subjects), table)
        return heading + f", by {by}" * bool(by) + f" ({part} part)" * bool(part)

    def __repr__(self) -> str:
        """The Python that makes this request."""
        usual = signature(getattr(MarginalTables, self.name)).parameters
        given = {k: _plain(v) for k, v in self.options.items()}
        options = (f"{k}={literal(v)}" for k, v in given.items() if v != usual[k].default)
        return f"modavg.{self.name}_table({', '.join([literal(_plain(self.subject)), *options])})"


class MeansRequest(TableRequest):
    name = "means"

    def heading(self, subjects: str, table: pd.DataFrame) -> str:
        return f"Means for {subjects}" if subjects else "Overall mean"

    def null(self, table: pd.DataFrame) -> None:
        return None


class ContrastsRequest(TableRequest):
    name = "contrasts"

    def heading(self, subjects: str, table: pd.DataFrame) -> str:
        return f"{table.attrs['measure'].capitalize()}s between levels of {subjects}"

    def null(self, table: pd.DataFrame) -> float:
        return float(table.attrs["measure"].endswith("ratio"))


class SlopesRequest(TableRequest):
    name = "slopes"

    def heading(self, subjects: str, table: pd.DataFrame) -> str:
        return f"Slope{'s' * (len(table) > 1)} of {subjects}"


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(own) for name, own in value.items()}
    return list(value) if pd.api.types.is_list_like(value) else value


def predictors(design: Design, names: Names) -> list[str]:
    """The headers that these names spell. A grouping factor counts as a predictor."""
    given = [] if names is None else _plain(names)
    listed = given if isinstance(given, list) else [given]
    return list(map(with_groups(design, listed).predictor, listed))


def with_groups(design: Design, names: Sequence[str]) -> Design:
    """With any grouping factors among these names as predictors."""
    return in_focus(design, Focus(), names)[0]


def requests_of(tables: object) -> tuple[TableRequest, ...]:
    listed = tuple(tables) if isinstance(tables, list | tuple) else (tables,)
    for each in listed:
        if not isinstance(each, TableRequest):
            raise ModavgError(
                f"tables holds a {type(each).__name__}, which is not a request for a table.",
                'Write it like tables=[modavg.means_table("site"), modavg.slopes_table("area")].',
            )
    return listed


@documented
def means_table(
    factors: Names = None,
    *,
    by: Names = None,
    at: Mapping[str, object] | None = None,
    over: str = "grid",
    scale: str = "response",
    group: bool | str | Sequence[str] = False,
    population: bool = False,
    part: str | None = None,
) -> TableRequest:
    """Ask a summary or a report for the table of `ModelSet.means`.

    Parameters
    ----------
    factors : str or list of str, optional
        The predictors whose levels, or values in `at`, get a row each.
    by, at, over, scale, group, population, part : optional
        As in `ModelSet.means`. The method and the level are those of the summary.

    Returns
    -------
    TableRequest
        For the `tables` of `summary` or `report`.

    Examples
    --------
    {cars}
    >>> "Means for wt" in fit.summary(tables=[ma.means_table("wt", at={"wt": [2, 4]})])
    True
    """
    options = {"over": over, "scale": scale, "group": group, "population": population, "part": part}
    return MeansRequest(factors, {"by": by, "at": at, **options})


@documented
def contrasts_table(
    factors: str | Sequence[str],
    *,
    by: Names = None,
    baseline: object = None,
    simultaneous: bool = True,
    at: Mapping[str, object] | None = None,
    over: str = "grid",
    scale: str = "link",
    group: bool | str | Sequence[str] = False,
    population: bool = False,
    part: str | None = None,
) -> TableRequest:
    """Ask a summary or a report for the table of `ModelSet.contrasts`.

    Parameters
    ----------
    factors : str or list of str
        The predictors whose levels, or values in `at`, are compared.
    by, baseline, simultaneous, at, over, scale, group, population, part : optional
        As in `ModelSet.contrasts`. The method and the level are those of the summary.

    Returns
    -------
    TableRequest
        For the `tables` of `summary` or `report`.

    Examples
    --------
    {cars}
    >>> "Differences" in fit.summary(tables=[ma.contrasts_table("wt", at={"wt": [2, 4]})])
    True
    """
    pairs = {"by": by, "baseline": baseline, "simultaneous": simultaneous}
    options = {"over": over, "scale": scale, "group": group, "population": population, "part": part}
    return ContrastsRequest(factors, {**pairs, "at": at, **options})


@documented
def slopes_table(
    variable: str,
    *,
    by: Names = None,
    at: Mapping[str, object] | None = None,
    over: str = "grid",
    scale: str = "link",
    group: bool | str | Sequence[str] = False,
    population: bool = False,
    part: str | None = None,
) -> TableRequest:
    """Ask a summary or a report for the table of `ModelSet.slopes`.

    Parameters
    ----------
    variable : str
        A numeric predictor. A report also draws its curve.
    by, at, over, scale, group, population, part : optional
        As in `ModelSet.slopes`. The method and the level are those of the summary.

    Returns
    -------
    TableRequest
        For the `tables` of `summary` or `report`.

    Examples
    --------
    {cars}
    >>> "Slope of wt" in fit.summary(tables=[ma.slopes_table("wt")])
    True
    """
    options = {"over": over, "scale": scale, "group": group, "population": population, "part": part}
    return SlopesRequest(variable, {"by": by, "at": at, **options})
