"""A design with its fitted candidates: the state behind a ModelSet."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.design import Design
from modavg.engines.engine import Engine
from modavg.engines.ranking import Ranking, rank
from modavg.engines.records import Records, Single
from modavg.errors import ModavgError
from modavg.numerics import parallel
from modavg.numerics.softmax import NOTHING

_RANKED_AT_FIRST = 64


@dataclass(frozen=True)
class Fitted:
    design: Design
    engine: Engine
    term_names: tuple[str, ...]
    ranking: Ranking
    names: tuple[str, ...] | None = None  # of the candidates, by rank
    constraint: str | None = None  # of `constrained`
    call: str = ""  # the Python that reproduces the fit, given `data`
    executor: Executor | None = field(default=None, compare=False)
    delta: float | None = None  # average only the models this close to the best
    only: int | None = None  # or use only the model of this rank

    @classmethod
    def of(cls, design: Design, engine: Engine, **options: Any) -> "Fitted":
        options.setdefault("term_names", tuple(term.name for term in design.terms))
        with parallel.job("Fitting", options.get("executor")):
            ranking = rank(engine, _RANKED_AT_FIRST)
        if not np.isfinite(ranking.log_weight[0]):
            raise ModavgError(
                f"{engine.weighting.name} gives every candidate weight 0.",
                'AICc needs more rows than parameters plus one. Use criterion="aic".',
            )
        return cls(design, engine, ranking=ranking, **options)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "executor": None}

    def job(self, label: str, passes: float = 1) -> AbstractContextManager[None]:
        return parallel.job(label, self.executor, passes)

    @property
    def floor(self) -> float:
        """The log weight that a model must exceed to be averaged."""
        if self.delta is None:
            return -np.inf
        return max(float(self.ranking.log_weight[0]) - self.delta / 2, NOTHING)

    def within(self, delta: float) -> "Fitted":
        cut = replace(self, delta=min(delta, self.delta or delta))
        with self.job("Ranking"):
            return replace(cut, ranking=rank(self.engine, _RANKED_AT_FIRST, cut.floor))

    def best(self, top: int) -> Ranking:
        top = int(top)
        if min(top, self.ranking.count) <= len(self.ranking.ranks):
            return self.ranking.head(top)
        with self.job("Ranking"):
            return rank(self.engine, top, self.floor)

    def terms_of(self, ranks: Ints) -> list[tuple[str, ...]]:
        names = np.array(self.term_names, dtype=object)
        return [tuple(names[held]) for held in self.engine.space.members(ranks)]

    def records(
        self,
        vectors: Floats,
        constants: Floats,
        *,
        conditional: bool = False,
        response: bool = False,
    ) -> Records:
        records = self.engine.records(vectors, constants, response=response)
        if self.only is not None:
            return replace(records, source=Single(records.source, self.only))
        floor = None if self.delta is None else np.full(len(vectors), self.floor)
        return replace(records, conditional=conditional, floor=floor)
