"""The tables of models and of terms."""

from numbers import Integral

import numpy as np
import pandas as pd

from modavg.arrays import Ints
from modavg.engines.ranking import term_weights
from modavg.errors import ModavgError
from modavg.model_set.fitted import Fitted

MOST_ROWS = 2**21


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


def models(fitted: Fitted, top: int | None) -> pd.DataFrame:
    if top is not None and (not isinstance(top, Integral) or top < 1):
        raise ModavgError(f"top is {top!r}.", "Give a whole number from 1 up, or None for all.")
    count = min(fitted.ranking.count, int(top or fitted.ranking.count))
    if count > MOST_ROWS:
        raise ModavgError(
            f"A table of {count:,} models is past the limit of {MOST_ROWS:,} rows.",
            "Ask for fewer. Averages and intervals always use the whole set.",
        )
    best, engine = fitted.best(count), fitted.engine
    behind = best.log_weight[0] - best.log_weight
    with np.errstate(over="ignore"):
        evidence_ratio = np.exp(behind)
    columns = {
        "terms": fitted.terms_of(best.ranks),
        "n_params": engine.weighting.n_params[best.kind].astype(np.int64),
        "loglik": engine.loglik(best.kind, best.misfit),
        "criterion": engine.criterion(best.kind, best.misfit),
        "delta": 2 * behind,
        "weight": np.exp(best.log_weight - fitted.ranking.log_total),
        "evidence_ratio": evidence_ratio,
        "uninformative": _useless_terms(fitted, best.ranks),
    }
    if fitted.names is None:
        return pd.DataFrame(columns, index=pd.RangeIndex(1, count + 1, name="model"))
    return pd.DataFrame(columns, pd.Index([fitted.names[i] for i in best.ranks], name="model"))


def confidence_set(fitted: Fitted, level: float) -> pd.DataFrame:
    top = len(fitted.ranking.ranks)
    while True:
        reached = np.cumsum(np.exp(fitted.best(top).log_weight - fitted.ranking.log_total))
        if reached[-1] >= level or top >= fitted.ranking.count or top > MOST_ROWS:
            return models(fitted, int(np.searchsorted(reached, level)) + 1)
        top = min(32 * top, MOST_ROWS + 1)


def terms(fitted: Fitted) -> pd.DataFrame:
    with fitted.job("Summing weights"):
        weight, noise = term_weights(fitted.engine, fitted.floor)
    index = pd.Index(fitted.term_names, name="term")
    return pd.DataFrame({"weight": weight, "noise": noise}, index=index)
