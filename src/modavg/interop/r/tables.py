"""What MuMIn made of a set of models, against what we make of it. r/R/tables.R sends it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.engine import Engine
from modavg.errors import ModavgError
from modavg.interop.r.likeness import SLACK
from modavg.interop.r.values import RList

_PICKED = (
    "These models look like some of the rows of a dredge table. If they were picked by their "
    "fit, no interval holds its level: give modavg() the whole table, and then use subset()."
)


def _scores(engine: Engine, by_rank: Ints) -> tuple[Ints, Floats]:
    """In the order in which R gave the models."""
    kind, misfit = engine.store.scores(0, len(by_rank))
    return kind[np.argsort(by_rank)], misfit[np.argsort(by_rank)]


@dataclass(frozen=True)
class MuminTable:
    """Its figures are NaN for the models that were cut from it."""

    given: RList

    @property
    def only_capped(self) -> bool:
        return bool(self.given.get("only_capped"))

    @property
    def c_hat(self) -> float | None:
        c_hat = self.given.get("c_hat")
        return None if c_hat is None else max(float(c_hat), 1.0)

    def notes(self, engine: Engine) -> tuple[str, ...]:
        notes = [_PICKED] * bool(self.given.get("picked"))
        if self.c_hat:
            notes.append(
                f"With chat = {self.c_hat:g}, log likelihoods are divided by it and variances "
                f"multiplied, and it counts as a parameter: the criterion is "
                f"Q{engine.weighting.name}."
            )
        return tuple(notes)

    def require_same_fits(self, engine: Engine, by_rank: Ints, names: Sequence[str]) -> None:
        """Our fits stand in for R's only if each has the same likelihood and parameters."""
        if self.given.get("loglik") is None:
            return
        (kind, misfit), known = _scores(engine, by_rank), ~np.isnan(self.given["n_params"])
        same = np.abs(engine.loglik(kind, misfit) - self.given["loglik"]) <= SLACK
        same &= engine.weighting.n_params[kind] == self.given["n_params"]
        if len(unlike := np.flatnonzero(known & ~same)):
            raise ModavgError(
                f"Our engines do not reproduce the fit of the model {names[unlike[0]]!r}.",
                "Use refit = FALSE.",
            )

    def cut(self, engine: Engine, by_rank: Ints, slack: float = 0.01) -> float | None:
        """The delta that keeps the models that were averaged; None if they all were.

        Our criteria must be the table's, to within `slack`.
        """
        if self.given.get("kept") is None:
            return None
        ours, kept = engine.criterion(*_scores(engine, by_rank)), self.given["kept"].astype(bool)
        theirs = ours if self.given.get("criteria") is None else self.given["criteria"]
        if (np.abs(ours - theirs)[np.isfinite(ours)] > slack).any():
            raise ModavgError(
                "The models, fitted again, do not have the criterion that their table gives.",
                "Run dredge() again if the data have changed. Rank by AICc, AIC, BIC, QAIC or "
                "QAICc.",
            )
        return None if kept.all() else delta_between(ours - ours.min(), kept)


def delta_between(delta: Floats, kept: Bools) -> float:
    """The cut that keeps just these models: a usual one, if it can be."""
    last, first = delta[kept].max(), delta[~kept].min()
    if not last < first:
        raise ModavgError(
            "The models are some of those of a dredge table, but not its best. What the intervals "
            "cover depends on how they were picked.",
            "Give modavg() the whole table. For a rule on terms, give it to dredge() as subset.",
        )
    usual = (cut for cut in (2, 4, 6, 7, 10, math.floor(last) + 1) if last < cut <= first)
    return float(next(usual, (last + first) / 2))
