"""The tables of models and of terms."""

from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd

from modavg.analysis.fitted import Fitted, FittedView, quietly
from modavg.arrays import Ints
from modavg.docstrings import documented
from modavg.errors import ModavgError
from modavg.intervals import alpha_of

MOST_ROWS = 2**21


class ModelTables(FittedView):
    @property
    def n_models(self) -> int:
        """The number of models that are averaged."""
        return self.fitted.ranking.n_models

    @property
    def n_obs(self) -> int:
        """The number of rows that every model was fitted to."""
        return self.design.rows.n_used

    @property
    def criterion(self) -> str:
        """The name of the criterion that gives the weights."""
        return self.fitted.engine.weighting.name

    @property
    def overdispersion(self) -> float | None:
        """For counts, Pearson's χ²/df of the global model."""
        return self.fitted.engine.about.overdispersion

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of any result should know, such as dropped rows or a doubtful fit."""
        return quietly(self).fitted.tell()

    @documented
    def models(self, top: int | None = 10) -> pd.DataFrame:
        """List the best models. Weights are those of the whole set.

        Parameters
        ----------
        top : int or None, default 10
            How many; None for all.

        Returns
        -------
        pandas.DataFrame
            By model: ``terms``, ``n_params``, ``loglik``, ``criterion``, ``delta``, ``weight``,
            ``evidence_ratio`` (the best model's weight over this one's), ``uninformative`` (the
            terms whose removal gives a better model), ``cumulative_weight`` and ``r2``. A mixed
            model also has ``r2_conditional``, and ``attrs["r2"]`` says which R² these are. If a
            fit stands apart, as under separation, ``remark`` says so.

        Examples
        --------
        {cars}
        >>> fit.models(2)["terms"].tolist()
        [('wt', 'hp'), ('wt', 'qsec')]
        """
        return self._noted(model_table(self.fitted, top))

    @documented
    def confidence_set(self, *, level: float = 0.95) -> pd.DataFrame:
        """List the best models, down to the one at which their weight reaches `level`.

        Parameters
        ----------
        level : float, default 0.95
            The share of the weight.

        Returns
        -------
        pandas.DataFrame
            As for `models`.

        Examples
        --------
        {cars}
        >>> len(fit.confidence_set())
        3
        """
        alpha_of(level)
        fitted, top = self.fitted, len(self.fitted.ranking.ranks)
        while True:
            reached = np.cumsum(np.exp(fitted.best(top).log_weight - fitted.ranking.log_total))
            if reached[-1] >= level or top >= fitted.ranking.n_models or top > MOST_ROWS:
                return self.models(int(np.searchsorted(reached, level)) + 1)
            top = min(32 * top, MOST_ROWS + 1)

    @documented
    def terms(self) -> pd.DataFrame:
        """Sum the weights of the models that hold each term.

        Returns
        -------
        pandas.DataFrame
            By term: ``weight``, and ``noise``, the sum that it would get if no term mattered.

        Examples
        --------
        {cars}
        >>> fit.terms()["weight"].round(2).to_dict()
        {'wt': 1.0, 'hp': 0.61, 'qsec': 0.59}
        """
        with self.fitted.job("Summing weights"):
            weight, noise = self.fitted.engine.term_weights(self.fitted.floor)
        index = pd.Index(self.fitted.term_names, name="term")
        return self._noted(pd.DataFrame({"weight": weight, "noise": noise}, index=index))

    @documented
    def subset(self, *, delta: float) -> Self:
        """Average only the models whose criterion is less than `delta` above the best.

        Limits that hold their level still use the whole set, and so keep their guarantee.

        Parameters
        ----------
        delta : float
            The cut, such as 4.

        Returns
        -------
        ModelSet

        Examples
        --------
        {cars}
        >>> fit.subset(delta=4).n_models
        3
        """
        if not isinstance(delta, Real) or not delta >= 1e-6:
            raise ModavgError(f"delta is {delta!r}.", "Give a positive number, such as 4.")
        return type(self)(self.fitted.within(float(delta)))

    def _noted(self, table: pd.DataFrame) -> pd.DataFrame:
        table.attrs["notes"] = self.fitted.tell()
        return table


def _useless_terms(fitted: Fitted, ranks: Ints) -> list[tuple[str, ...]]:
    """For each model, the terms whose removal gives a better candidate (Arnold 2010)."""
    members = fitted.engine.space.members(ranks)
    keys = np.packbits(np.c_[members, np.zeros(len(ranks), dtype=bool)], axis=1)
    as_text = f"S{keys.shape[1]}"
    order = np.argsort(keys.view(as_text).ravel())
    in_order = keys.view(as_text).ravel()[order]
    useless = np.zeros_like(members)
    for term in np.flatnonzero(members.any(axis=0)):
        holders = np.flatnonzero(members[:, term])
        without = keys[holders]
        without[:, term // 8] ^= np.uint8(128 >> (term % 8))
        wanted = without.view(as_text).ravel()
        place = np.searchsorted(in_order, wanted).clip(max=len(ranks) - 1)
        useless[holders, term] = (in_order[place] == wanted) & (order[place] < holders)
    names = np.array(fitted.term_names, dtype=object)
    return [tuple(names[row]) for row in useless]


def model_table(fitted: Fitted, top: int | None) -> pd.DataFrame:
    if top is not None and (not isinstance(top, Integral) or top < 1):
        raise ModavgError(f"top is {top!r}.", "Give a whole number from 1 up, or None for all.")
    count = min(fitted.ranking.n_models, int(top or fitted.ranking.n_models))
    if count > MOST_ROWS:
        raise ModavgError(
            f"A table of {count:,} models is past the limit of {MOST_ROWS:,} rows.",
            "Ask for fewer. Averages and intervals always use the whole set.",
        )
    best, engine = fitted.best(count), fitted.engine
    behind = best.log_weight[0] - best.log_weight
    with np.errstate(over="ignore"):
        evidence_ratio = np.exp(behind)
    weight, explained = np.exp(best.log_weight - fitted.ranking.log_total), engine.r_squared(best)
    n_params = engine.weighting.n_params[best.kind]
    columns = {
        "terms": fitted.terms_of(best.ranks),
        "n_params": n_params if (n_params % 1).any() else n_params.astype(np.int64),
        "loglik": engine.loglik(best.kind, best.misfit),
        "criterion": engine.criterion(best.kind, best.misfit),
        "delta": 2 * behind,
        "weight": weight,
        "evidence_ratio": evidence_ratio,
        "uninformative": _useless_terms(fitted, best.ranks),
        "cumulative_weight": np.minimum(weight.cumsum(), 1),
        **(explained.columns if explained else {}),
    }
    if any(remarks := engine.remarks(best.ranks)):
        columns["remark"] = remarks
    names = range(1, count + 1) if fitted.names is None else [fitted.names[i] for i in best.ranks]
    table = pd.DataFrame(columns, pd.Index(names, name="model"))
    table.attrs.update(criterion=engine.weighting.name, r2=explained and explained.kind)
    return table
