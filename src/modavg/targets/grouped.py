"""Marginal means of a mixed model, in named groups or over the population of groups."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from modavg.design import Design, RandomTerm
from modavg.design.expressions import Name
from modavg.design.operands import undeclared
from modavg.design.variables import Variable
from modavg.errors import ModavgError, listing
from modavg.targets.focus import Focus
from modavg.targets.grids import MOST_CELLS, Columns, crossed, observed_values


def in_focus(design: Design, focus: Focus, mentioned: Iterable[str]) -> tuple[Design, Focus]:
    """The design with only the random terms that the means depend on, and their columns among its
    predictors. To mention a column that is only a grouping factor is to name its groups."""
    terms = design.random_terms
    whole = _with_columns(design, terms, terms)
    grouping = {name for term in terms for name in term.group_columns} - design.predictors.keys()
    implied = [name for name in map(whole.predictor, mentioned) if name in grouping]
    if implied and focus.group is not True:
        focus = replace(focus, group=[*focus.group_names, *implied])
    named = focus.named_terms(terms)
    return _with_columns(design, terms if focus.population else named, named), focus


def _with_columns(
    design: Design, terms: Sequence[RandomTerm], named: Sequence[RandomTerm]
) -> Design:
    if not design.random_terms:
        return design
    added: dict[str, Variable] = {}
    for columns in (*(term.slopes for term in terms), *(term.group_columns for term in named)):
        added |= {name: own for name, own in columns.items() if name not in design.predictors}
    levels = {name: own.spellings for name, own in added.items() if own.spellings}
    for term in terms:
        for factor in (*term.encoder.operands(), *term.grouping.factors):
            inner = undeclared(factor.expression)
            if factor.levels and isinstance(inner, Name) and inner.name in added:
                levels.setdefault(inner.name, factor.levels)
    return replace(
        design,
        predictors={**design.predictors, **added},
        levels={**design.levels, **levels},
        random_terms=tuple(terms),
    )


def group_columns(design: Design, focus: Focus) -> list[str]:
    """The columns that say which of the named groups is meant."""
    named = focus.named_terms(design.random_terms)
    return list(dict.fromkeys(name for term in named for name in term.group_columns))


def in_each_group(design: Design, columns: list[str], values: Columns, at: Columns) -> Columns:
    """Every combination of `values`, in each group of the data that `at` allows."""
    if not columns:
        return crossed(values, MOST_CELLS)
    groups = pd.DataFrame({name: observed_values(design, name) for name in columns})
    groups = groups.drop_duplicates().sort_values(columns)
    for name in at.keys() & set(columns):
        groups = groups[groups[name].isin(at[name])]
    if groups.empty:
        raise ModavgError(
            f"No group has these values of {listing(columns)}.",
            "Name a combination that occurs in the data.",
        )
    key = ":".join(columns)
    others = {name: own for name, own in values.items() if name not in columns}
    cells = dict(crossed({key: np.arange(len(groups)), **others}, MOST_CELLS))
    which = cells.pop(key)
    return {name: groups[name].to_numpy()[which] for name in columns} | cells


def require_same_groups(compared: Iterable[str], columns: list[str]) -> None:
    if shared := [name for name in compared if name in columns]:
        raise ModavgError(
            f"Levels of {listing(shared)} are different groups, whose effects are random and so "
            "are not compared.",
            "Give each group's mean with means, or compare within the groups of another factor.",
        )
