"""The candidates one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pandas as pd

from modavg.analysis.fitted import Fitted, FittedView
from modavg.analysis.inference import coefficient_table
from modavg.analysis.model_tables import MOST_ROWS, model_table
from modavg.analysis.observations import RowRequest
from modavg.analysis.predictions import prediction_table
from modavg.analysis.results import Interval
from modavg.analysis.solve import COLUMNS, intervals, one_interval
from modavg.analysis.variances import variance_components
from modavg.docstrings import documented
from modavg.errors import ModavgError, printable, unknown
from modavg.intervals import SELECTED
from modavg.intervals.procedure import Procedure
from modavg.targets import Focus, Target


@dataclass(frozen=True)
class SingleModel:
    """A candidate's own fit. Its intervals hold their level only if it was chosen in advance."""

    terms: tuple[str, ...]
    _fitted: Fitted

    @documented
    def coefficients(self, *, level: float = 0.95) -> pd.DataFrame:
        """Give the model's own coefficients.

        Parameters
        ----------
        {level}

        Returns
        -------
        {four}

        Examples
        --------
        {cars}
        >>> list(fit.model(1).coefficients().index)
        ['Intercept', 'wt', 'hp']
        """
        table = coefficient_table(self._fitted, Procedure(SELECTED, level))
        return table[(table["std_error"] > 0) | (table["estimate"] != 0)]

    @documented
    def predict(
        self,
        new_rows: object = None,
        *,
        level: float = 0.95,
        scale: str = "response",
        group: bool | str | Sequence[str] = False,
        population: bool = False,
        part: str | None = None,
    ) -> pd.DataFrame:
        """Give the model's own mean response at each row.

        Parameters
        ----------
        new_rows : table, optional
            By default, the rows that were fitted.
        {level}
        {scale}
        {group}
        {population}
        {part}

        Returns
        -------
        {four}

        Examples
        --------
        {cars}
        >>> len(fit.model(1).predict())
        32
        """
        procedure, focus = Procedure(SELECTED, level), Focus(group, population, part)
        return prediction_table(self._fitted, procedure, new_rows, scale, RowRequest(focus))

    @documented
    def variances(self) -> pd.DataFrame:
        """Give a mixed model's own variance components, by maximum likelihood.

        Returns
        -------
        {variances}

        Examples
        --------
        {ticks}
        >>> list(fit.model(1).variances().index)
        ['location', 'location:brood']
        """
        return variance_components(self._fitted)

    @documented
    def interval(
        self, target: Target, *, level: float = 0.95, scale: str | None = None
    ) -> Interval:
        """Give the model's own estimate of a target, and its interval.

        Parameters
        ----------
        {target}
        {level}
        {scale}

        Returns
        -------
        Interval

        Examples
        --------
        {cars}
        >>> fit.model(1).interval("wt").coverage
        '95% only if this model was chosen in advance'
        """
        fitted = self._fitted
        return one_interval(fitted, Procedure(SELECTED, level), fitted.ask(target, scale))

    def __repr__(self) -> str:
        return printable(f"SingleModel({' + '.join(self.terms) or 'no terms'})")


class SingleModels(FittedView):
    @documented
    def model(self, model: int | str = 1) -> SingleModel:
        """Give one candidate's own fit.

        Parameters
        ----------
        model : int or str, default 1
            Its place in `models`, from 1, or its name.

        Returns
        -------
        SingleModel
            With ``terms``, `coefficients`, `predict`, `interval` and `variances`.

        Examples
        --------
        {cars}
        >>> fit.model(1)
        SingleModel(wt + hp)
        """
        rank = _rank_of(self.fitted, model)
        terms = self.fitted.terms_of(np.array([rank]))[0]
        return SingleModel(terms, replace(self.fitted, only=rank))

    @documented
    def estimates(
        self, target: Target, *, top: int = 20, level: float = 0.95, scale: str | None = None
    ) -> pd.DataFrame:
        """Give the best models' own estimates of a target, which its average is made of.

        Parameters
        ----------
        {target}
        top : int, default 20
            How many models.
        {level}
        {scale}

        Returns
        -------
        pandas.DataFrame
            By model: ``terms``, ``weight``, ``estimate``, ``std_error``, ``lower`` and ``upper``.

        Examples
        --------
        {cars}
        >>> fit.estimates("wt", top=2)["estimate"].round(2).tolist()
        [-3.88, -5.05]
        """
        fitted, procedure = self.fitted, Procedure(SELECTED, level)
        table, question = model_table(fitted, top)[["terms", "weight"]], fitted.ask(target, scale)
        own = (replace(fitted, only=int(rank)) for rank in fitted.best(len(table)).ranks)
        rows = [intervals(model, procedure, question.targets)[0] for model in own]
        table = table.join(pd.DataFrame(rows, index=table.index, columns=COLUMNS))
        table.attrs.update(scale=question.scale, notes=fitted.tell(question.about.cautions))
        return table


def _rank_of(fitted: Fitted, model: int | str) -> int:
    if isinstance(model, str):
        if model not in (fitted.names or ()):
            raise unknown("candidate named", model, fitted.names or ())
        return (fitted.names or ()).index(model)
    most = min(fitted.ranking.n_models, MOST_ROWS)
    if not isinstance(model, Integral) or not 1 <= model <= most:
        raise ModavgError(
            f"There is no model {model!r}.",
            f"Give a place in the table of models, from 1 to {most:,}.",
        )
    return int(fitted.best(model).ranks[-1])
