"""The targets that users name: a coefficient, a mean, a contrast or a linear combination."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from modavg.arrays import Floats
from modavg.design import Design
from modavg.docstrings import documented
from modavg.errors import ModavgError, listing
from modavg.targets.batches import LinearTargets, MeanModel, Targets
from modavg.targets.focus import Focus
from modavg.targets.grids import text
from modavg.targets.linear_forms import parse_linear


@dataclass(frozen=True, eq=False)
class Resolved:
    """One target of one design. `defaults` has the predictors that it left out."""

    label: str
    on_link: Targets
    on_response: Targets | None = None  # where it has that scale too, which is then its default
    defaults: Mapping[str, object] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    own_scale: str | None = None  # its name, if `on_response` needs no transforming back
    part: str | None = None  # the one linear predictor that it is about
    working_scale: str | None = None  # the name of the scale of `on_link`, if not the link's


def without_zero_part(design: Design) -> tuple[str, ...]:
    """The caution for a change on the link scale, where predictors act through the zeros too."""
    caution = (
        "On the link scale this is about the mean part alone, and leaves out the effects in the "
        'zero part. For the mean of the whole response, use scale="response".'
    )
    return (caution,) * (len(design.parts.get("zero", ())) > 1)


class NamedTarget(ABC):
    @abstractmethod
    def resolve(self, design: Design, model: MeanModel) -> Resolved: ...

    @abstractmethod
    def code(self) -> str:
        """The Python that makes this target."""


Target: TypeAlias = str | NamedTarget


@dataclass(frozen=True)
class Coefficient(NamedTarget):
    name: str

    def resolve(self, design: Design, model: MeanModel) -> Resolved:
        for term in design.terms:
            if term.name == self.name and self.name not in design.column_names:
                raise ModavgError(
                    f"{self.name!r} is a term, not a coefficient.",
                    f"Choose from {listing(design.column_names[j] for j in term.columns)}.",
                )
        index = design.column_index(self.name)
        vector = np.zeros(len(design.column_names))
        vector[index] = 1.0
        design.require_identified(vector, self.name)
        return Resolved(design.column_names[index], _one(vector, 0.0))

    def code(self) -> str:
        return literal(self.name)


@dataclass(frozen=True)
class MeanAt(NamedTarget):
    values: Mapping[str, object]
    population: bool = False
    part: str | None = None

    def resolve(self, design: Design, model: MeanModel) -> Resolved:
        grouping = {name for term in design.random_terms for name in term.group_columns}
        random = grouping.union(*(term.slopes for term in design.random_terms))
        extra = {k: v for k, v in self.values.items() if k in random and k not in design.predictors}
        fixed = {name: value for name, value in self.values.items() if name not in extra}
        point = {**design.defaults, **design.settings(fixed), **extra}
        named = [
            term.group
            for term in design.random_terms
            if extra.keys() & term.group_columns and self.values.keys() >= term.group_columns.keys()
        ]
        focus = Focus([*named, *sorted(grouping & extra.keys())], self.population, self.part)
        rows = {name: [value] for name, value in point.items()}
        both = model.focused(focus, rows, *_row(design, fixed))
        what = {None: "mean", "mean": "mean part", "zero": "probability of the zero part"}
        where = [_describe(design, fixed)] * bool(fixed or not extra)
        where += [f"{name}={value}" for name, value in extra.items()]
        label = f"{'population ' * self.population}{what.get(self.part, self.part)}"
        defaults, far = _left_out(design, fixed), design.outside(design.settings(fixed))
        return Resolved(f"{label} at {', '.join(where)}", *both, defaults, far, part=self.part)

    def code(self) -> str:
        options = ", population=True" * self.population + f", part={self.part!r}" * bool(self.part)
        return f"modavg.mean_at({literal(self.values)}{options})"


@dataclass(frozen=True)
class Contrast(NamedTarget):
    values: Mapping[str, object]
    baseline: Mapping[str, object]

    def resolve(self, design: Design, model: MeanModel) -> Resolved:
        # Both points take the same path, so a column that does not change cancels exactly.
        one, other = (model.linear_predictors(*_row(design, p)) for p in self._points)
        difference = LinearTargets(one.vectors - other.vectors, one.constants - other.constants)
        label = " vs ".join(_describe(design, point) for point in self._points)
        defaults = _left_out(design, self.values) | _left_out(design, self.baseline)
        far = (each for p in self._points for each in design.outside(design.settings(p)))
        return Resolved(label, difference, None, defaults, (*far, *without_zero_part(design)))

    @property
    def _points(self) -> tuple[Mapping[str, object], ...]:
        return self.values, self.baseline

    def code(self) -> str:
        return f"modavg.contrast({literal(self.values)}, {literal(self.baseline)})"


@dataclass(frozen=True)
class Linear(NamedTarget):
    expression: str

    def resolve(self, design: Design, model: MeanModel) -> Resolved:
        vector, constant = parse_linear(design, self.expression)
        design.require_identified(vector, self.expression)
        return Resolved(self.expression, _one(vector, constant))

    def code(self) -> str:
        return f"modavg.linear({self.expression!r})"


@documented
def mean_at(
    values: Mapping[str, object], *, population: bool = False, part: str | None = None
) -> MeanAt:
    """Name the mean response at one point.

    Parameters
    ----------
    values : dict
        A value for each predictor. One that is left out sits at its mean or first level. In a
        mixed model, a level of a grouping factor names that group; otherwise it is a typical one.
    {population}
    {part}

    Returns
    -------
    target
        For `ModelSet.interval`, `compare`, `summary` and the coverage tools.

    Examples
    --------
    >>> import modavg as ma
    >>> fit = ma.all_subsets("mpg ~ wt + hp", ma.datasets.load("mtcars"))
    >>> round(fit.interval(ma.mean_at({"wt": 3})).estimate, 1)
    20.9
    """
    return MeanAt(point(values), bool(population), part)


def contrast(values: Mapping[str, object], baseline: Mapping[str, object]) -> Contrast:
    """Name the linear predictor at one point minus that at another.

    Parameters
    ----------
    values, baseline : dict
        The two points. A predictor that is left out sits at its mean or first level.

    Returns
    -------
    target
        For `ModelSet.interval`, `compare`, `summary` and the coverage tools.

    Examples
    --------
    >>> import modavg as ma
    >>> fit = ma.all_subsets("mpg ~ wt + hp", ma.datasets.load("mtcars"))
    >>> round(fit.interval(ma.contrast({"wt": 4}, {"wt": 2})).estimate, 1)
    -7.8
    """
    return Contrast(point(values), point(baseline))


def linear(expression: str) -> Linear:
    """Name a linear combination of coefficients.

    Parameters
    ----------
    expression : str
        Coefficients' names with numbers, such as ``"x1 - 2*x2"``.

    Returns
    -------
    target
        For `ModelSet.interval`, `compare`, `summary` and the coverage tools.

    Examples
    --------
    >>> import modavg as ma
    >>> fit = ma.all_subsets("y ~ .", ma.datasets.load("cement"))
    >>> fit.interval(ma.linear("x1 - x2")).target
    'x1 - x2'
    """
    return Linear(expression)


def named(target: Target) -> NamedTarget:
    if isinstance(target, str):
        return Coefficient(target)
    if not isinstance(target, NamedTarget):
        raise ModavgError(
            f"A {type(target).__name__} is not a target.",
            "Give a coefficient's name, or the result of a call such as mean_at or contrast_of.",
        )
    return target


def resolve(design: Design, model: MeanModel, target: Target) -> Resolved:
    resolved = named(target).resolve(design, model)
    forms = resolved.on_link.linear
    if forms is not None and not forms.vectors.any():
        raise ModavgError(
            f"The target {resolved.label!r} depends on no coefficient, so it has no interval.",
            "Choose values, or a combination, that the coefficients affect.",
        )
    return resolved


def literal(value: object) -> str:
    """A number, a label, or a list or dict of them, as Python."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name!r}: {literal(own)}" for name, own in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return repr(value if isinstance(value, int | float | None) else str(value))


def point(values: object) -> dict[str, object]:
    if values is None:
        return {}
    if not isinstance(values, Mapping | pd.Series):
        raise ModavgError(
            f"The predictors' values are a {type(values).__name__}.",
            'Give a dict, like {"x": 1.5, "site": "north"}.',
        )
    return {str(name): value for name, value in values.items()}


def _one(vector: Floats, constant: float) -> LinearTargets:
    return LinearTargets(vector[None], np.array([constant], dtype=float))


def _row(design: Design, values: Mapping[str, object]) -> tuple[Floats, Floats]:
    vector, offset = design.encode_point(values)
    return vector[None], np.array([offset])


def _left_out(design: Design, values: Mapping[str, object]) -> dict[str, object]:
    given = design.settings(values)
    return {name: value for name, value in design.defaults.items() if name not in given}


def _describe(design: Design, values: Mapping[str, object]) -> str:
    shown = (f"{name}={text(value)}" for name, value in design.settings(values).items())
    return ", ".join(shown) or "the defaults"
