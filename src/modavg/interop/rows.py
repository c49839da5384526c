"""statsmodels results → a Design that has their rows, and can encode new ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from modavg.arrays import Floats, Ints
from modavg.design import Design, RandomTerm, Rows, as_frame
from modavg.design.columns import label
from modavg.design.names import make_unique
from modavg.design.variables import Variable
from modavg.interop.random_terms import random_term
from modavg.interop.recipe import Recipe, is_factor
from modavg.interop.replay import Replay, is_intercept
from modavg.interop.response import transform_fields
from modavg.interop.result import ImportedResult, refusal
from modavg.interop.union import Union


@dataclass(frozen=True)
class _Predictors:
    data: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    originals: dict[str, "pd.Series[Any]"] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)

    def add(self, recipe: Recipe, name: str) -> None:
        values = recipe.frame[name].iloc[recipe.used]
        if name in self.originals or (name in recipe.column_names and is_intercept(values)):
            return
        if gaps := int(recipe.frame[name].isna().sum()):
            self.missing[name] = gaps
        numeric = values.dtype.kind in "biuf"
        read = values.astype(float) if numeric else values.astype(object).map(label)
        self.data[name], self.variables[name] = read.to_numpy(), Variable(name)
        if is_factor(values, recipe.terms):
            distinct = values.drop_duplicates().sort_values()
            labels = tuple(map(label, distinct.astype(float) if numeric else distinct))
            if len(set(labels)) < len(labels):
                problem = f"has levels of {name!r} that differ only in spacing"
                raise refusal(recipe.name, problem, "Merge or rename them.")
            self.originals[name] = distinct.set_axis(pd.Index(labels))
            self.variables[name] = Variable(name, () if numeric else labels)

    def add_shift(self, role: str, logarithm: Floats) -> str:
        """An offset or exposure was given as an array, so new rows give it under that word."""
        name = make_unique([*self.variables, role])[-1]
        self.data[name] = np.exp(logarithm) if role == "exposure" else logarithm.copy()
        self.variables[name] = Variable(name)
        return name


def random_terms_of(result: ImportedResult) -> tuple[RandomTerm, ...]:
    model = result.model
    given = getattr(model.data, "exog_re_names", None)
    names = given or [f"slope {j}" for j in range(model.k_re)]
    return (random_term("Group", model.groups, list(map(str, names)), model.exog_re),)


def response_name(result: ImportedResult) -> str:
    return str(np.ravel(result.model.endog_names)[0])


def _transform(result: ImportedResult, recipe: Recipe) -> dict[str, Any]:
    name = response_name(result)
    if not recipe.probes or not name.endswith(")") or result.link is None:
        return {}
    return transform_fields(name, as_frame(result.model.data.frame).iloc[recipe.used], result.endog)


def _fill(
    results: Sequence[ImportedResult], recipes: Sequence[Recipe], columns: Sequence[Ints], p: int
) -> tuple[Floats, tuple[tuple[Recipe, Mapping[int, int]], ...]]:
    """The matrix, and each column's recipe: that of the largest model that has it.

    The coefficients of other parts, such as thresholds, have columns of zeros.
    """
    matrix, sources, done = np.zeros((len(results[0].exog), p), order="F"), [], set[int]()
    for i in sorted(range(len(results)), key=lambda i: -len(recipes[i].terms)):
        own = {int(j): k for k, j in enumerate(columns[i][: len(recipes[i].terms)])}
        if new := {j: k for j, k in own.items() if j not in done}:
            matrix[:, list(new)] = results[i].exog[:, list(new.values())]
            sources.append((recipes[i], new))
            done.update(new)
    return matrix, tuple(sources)


def design_with_rows(
    union: Union,
    results: Sequence[ImportedResult],
    recipes: Sequence[Recipe],
    columns: Sequence[Ints],
    random_terms: tuple[RandomTerm, ...] = (),
) -> Design:
    """`columns` says where in the union each result's coefficients are."""
    first, predictors = results[0], _Predictors()
    matrix, sources = _fill(results, recipes, columns, len(union.names))
    for recipe, _ in sources:
        for name in recipe.frame.columns:
            predictors.add(recipe, name)
    given = {role: v for role in ("offset", "exposure") if (v := first.vector(role)) is not None}
    shifts = {role: predictors.add_shift(role, values) for role, values in given.items()}

    def read_by(term: str) -> frozenset[str]:
        names = predictors.variables
        return frozenset(v for v in names if re.search(rf"(?<!\w){re.escape(v)}(?!\w)", term))

    n, response = len(matrix), response_name(first)
    shown = ["0"] * (not union.intercept and first.link is not None)
    shown += [term.name for term in union.terms if term.columns]
    return union.design(
        n,
        response,
        formula=f"{response} ~ {' + '.join(shown) or '1'}",
        response=first.endog.copy(),
        trials=first.trials,
        matrix=matrix,
        terms=tuple(replace(term, variables=read_by(term.name)) for term in union.terms),
        offset=np.sum(list(given.values()), axis=0) if given else None,
        weights=None if first.weights is None else first.weights.copy(),
        rows=Rows(len(recipes[0].frame), n, recipes[0].used, predictors.missing, 0),
        data=predictors.data,
        levels={name: tuple(known.index) for name, known in predictors.originals.items()},
        predictors=predictors.variables,
        encoder=Replay(
            union.intercept, (), union.names, (), {}, sources, predictors.originals, shifts
        ),
        random_terms=random_terms,
        **_transform(first, recipes[0]),
    )
