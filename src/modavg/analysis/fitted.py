"""A design with its fitted candidates: the state behind a ModelSet."""

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from modavg.analysis import notes
from modavg.analysis.checks import Checks
from modavg.analysis.guarding import Guarding
from modavg.arrays import Ints
from modavg.design import Design
from modavg.engines.engine import Engine
from modavg.errors import ModavgError, unknown
from modavg.intervals import ENVELOPE, MIRROR, Method, method_named
from modavg.intervals.procedure import Procedure
from modavg.numerics import parallel
from modavg.numerics.softmax import NOTHING
from modavg.records.ranking import Ranking
from modavg.records.records import Records
from modavg.records.source import OneCandidate
from modavg.targets import Resolved, Target, Targets, resolve
from modavg.targets.back_transformed import back_transformed

_RANKED_AT_FIRST = 64
_AS_GIVEN = "these are taken as they were given"


class Question(NamedTuple):
    """One target, on the scale that was asked for."""

    about: Resolved
    targets: Targets
    scale: str


def is_conditional(average: str) -> bool:
    if average not in ("full", "conditional"):
        raise unknown("average", average, ["full", "conditional"])
    return average == "conditional"


@dataclass(frozen=True)
class Fitted:
    design: Design
    engine: Engine
    term_names: tuple[str, ...]
    ranking: Ranking
    checks: Checks = field(compare=False)
    names: tuple[str, ...] | None = None  # of the candidates, by rank
    constraint: str | None = None  # of `constrained`
    call: str = ""  # the Python that reproduces the fit, given `data`
    executor: Executor | None = field(default=None, compare=False)
    delta: float | None = None  # average only the models this close to the best
    only: int | None = None  # or use only the model of this rank
    quiet: bool = False  # give no warnings: the caller shows the notes itself

    @classmethod
    def of(cls, design: Design, engine: Engine, **options: Any) -> "Fitted":
        options.setdefault("term_names", tuple(term.name for term in design.terms))
        with parallel.job("Fitting", options.get("executor")):
            ranking = engine.best(_RANKED_AT_FIRST)
        if not np.isfinite(ranking.log_weight[0]):
            raise ModavgError(
                f"{engine.weighting.name} gives every candidate weight 0.",
                'AICc needs more rows than parameters plus one. Use criterion="aic".',
            )
        checks = Checks(Guarding(design, engine, ranking.ranks))
        return cls(design, engine, ranking=ranking, checks=checks, **options)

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
            return replace(cut, ranking=self.engine.best(_RANKED_AT_FIRST, cut.floor))

    def best(self, top: int) -> Ranking:
        top = int(top)
        if min(top, self.ranking.n_models) <= len(self.ranking.ranks):
            return self.ranking.head(top)
        with self.job("Ranking"):
            return self.engine.best(top, self.floor)

    def terms_of(self, ranks: Ints) -> list[tuple[str, ...]]:
        names = np.array(self.term_names, dtype=object)
        return [tuple(names[held]) for held in self.engine.space.members(ranks)]

    @property
    def allows_global(self) -> bool:
        """Whether the global model has a fit, and the user has not ruled it out.

        A limit on size is no belief that the truth is that small.
        """
        space = self.engine.space
        return self.engine.quadratic is not None and (space.only_capped or space.holds_global)

    @property
    def default_method(self) -> Method:
        return MIRROR if self.allows_global else ENVELOPE

    def refusal(self, method: Method, targets: Targets | None = None) -> ModavgError | None:
        """Why this method cannot be used here, if it cannot."""
        if method.needs_global and self.engine.quadratic is None:
            return self.engine.needs_global(f"The {method.name} interval")
        curved = targets is not None and targets.linear is None
        if method.needs_likelihood and (curved or not self.engine.about.has_likelihood):
            why = "this target is not linear in their coefficients" if curved else _AS_GIVEN
            return ModavgError(
                f"The {method.name} interval needs refits of every model, and {why}.",
                'Use method "mata", which is the same interval with Wald pivots.',
            )
        return None

    def method(self, name: str | None) -> Method:
        method = self.default_method if name is None else method_named(name)
        if refusal := self.refusal(method):
            raise refusal
        return method

    def procedure(
        self, method: str | None, level: float, average: str = "full", robust: bool = True
    ) -> Procedure:
        if not isinstance(robust, bool | np.bool_):
            raise ModavgError(f"robust is {robust!r}.", "Give True or False.")
        return Procedure(self.method(method), level, is_conditional(average), self.delta, robust)

    def ask(self, target: Target, scale: str | None = None) -> Question:
        resolved = resolve(self.design, self.engine, target)
        if scale == "link" and resolved.working_scale is not None:
            return Question(resolved, resolved.on_link, resolved.working_scale)
        targets, name = self.on_scale(resolved.on_link, resolved.on_response, scale, resolved.part)
        if (on_response := resolved.on_response) is not None and scale != "link":
            resolved = replace(resolved, label=resolved.label.replace("mean", self.centre, 1))
            if resolved.own_scale is not None:
                return Question(resolved, on_response, resolved.own_scale)
        return Question(resolved, targets, name)

    @property
    def centre(self) -> str:
        """What a prediction on the response scale is, as a noun."""
        transform = self.design.response_transform
        if transform is None or transform.is_linear:
            return "mean"
        return "median" if self.engine.about.normal_errors else "back-transformed mean"

    def on_scale(
        self,
        on_link: Targets,
        on_response: Targets | None,
        scale: str | None,
        part: str | None = None,
    ) -> tuple[Targets, str]:
        """The targets on the scale asked for, and its name. The response's is the default."""
        about, design = self.engine.about, self.design
        if scale not in (None, "response", "link"):
            raise unknown("scale", scale, ["response", "link"])
        if part not in (None, "mean") and on_response is not None and on_response.scale:
            # It is not the response's mean, so it has its own link and is not transformed back.
            return (
                (on_link, on_response.scale.name) if scale == "link" else (on_response, "response")
            )
        if on_response is not None and scale != "link":
            return back_transformed(on_response, design.response_transform), design.response_scale
        if not about.shared_link:
            raise ModavgError(
                "The models have different links, so their coefficients are on different scales.",
                "Average their means on the response scale, with predict or mean_at.",
            )
        fitted = design.response_name if design.response_transform else design.response_scale
        name = fitted if about.link == "identity" else about.link
        if scale == "response" and name != design.response_scale:
            raise ModavgError(
                f"Coefficients and contrasts are on the {name} scale.",
                "Leave scale out. Under a log or logit link, exp() turns the limits into ratios.",
            )
        return on_link, name

    def records(self, targets: Targets, *, conditional: bool = False) -> Records:
        records = self.engine.records(targets)
        if self.only is not None:
            return replace(records, source=OneCandidate(records.source, self.only))
        floor = None if self.delta is None else np.full(len(targets), self.floor)
        return replace(records, conditional=conditional, floor=floor)

    def records_for(self, procedure: Procedure, targets: Targets) -> Records:
        """With all else that this method's limits take from the engine."""
        if refusal := self.refusal(procedure.method, targets):
            raise refusal
        records = self.records(targets, conditional=procedure.conditional)
        return self.checks.guarding.prepared(procedure, targets, records)

    @property
    def cautions(self) -> tuple[str, ...]:
        """What no reader of any result should miss."""
        dropped = notes.dropped_rows(self.design)
        return (*filter(None, [dropped]), *self.design.notes, *self.engine.about.cautions)

    def tell(self, cautions: Iterable[str] = ()) -> tuple[str, ...]:
        """Warn of the fit's cautions and of these. Returns them, and the engine's other notes."""
        told = tuple(dict.fromkeys((*self.cautions, *cautions)))
        if not self.quiet:
            notes.warn(told)
        return (*told, *notes.about_units(self.design, self.centre), *self.engine.about.notes)


class FittedView:
    """The base of the classes that make up a ModelSet."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    @property
    def design(self) -> Design:
        """The formula applied to the data."""
        return self.fitted.design


View = TypeVar("View", bound=FittedView)


def quietly(view: View) -> View:
    """The same analysis, with its notes in the results alone and not given as warnings."""
    return type(view)(replace(view.fitted, quiet=True))
