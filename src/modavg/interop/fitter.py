"""A user's function fits each candidate, and its fits go through the door."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from modavg.arrays import Bools, Ints
from modavg.criteria import Criterion
from modavg.design import Design
from modavg.engines.stored import StoredEngine
from modavg.errors import ModavgError, listing
from modavg.interop.as_given import described
from modavg.interop.fit import Fit
from modavg.interop.foreign_formula import ForeignFormulas
from modavg.interop.given import GivenFits, require_distinct, stored_engine
from modavg.interop.ownership import outlines_of
from modavg.interop.readers import read
from modavg.interop.recipe import Recipe
from modavg.interop.result import ImportedResult, refusal
from modavg.interop.rows import design_with_rows
from modavg.interop.union import Union, union_of
from modavg.numerics import parallel
from modavg.records.pivot import WorkingFit

Fitter: TypeAlias = Callable[[str, pd.DataFrame], Any]

_MOST_TASKS = 256  # each takes a copy of the data to its worker


def _fit_one(
    fitter: Fitter, data: pd.DataFrame, formula: str, nested: bool = False
) -> tuple[Fit, ImportedResult | None]:
    try:
        made = fitter(formula, data.copy(deep=False))
    except Exception as error:  # the user's own code can raise anything
        if isinstance(error, ModavgError) and repr(formula) in error.cause:
            raise
        said = " ".join(str(error).split())[:300]
        raise ModavgError(
            f"The fitter failed on {formula!r}, with {type(error).__name__}: {said}",
            "Mend the function, or leave such models out, as with min_terms or exclude.",
        ) from error
    if isinstance(made, Fit):
        return made, None
    result = read(formula, made, nested=nested)
    if result.reml:
        problem = "was fitted by REML, which cannot compare fixed effects"
        raise refusal(formula, problem, "Have the fitter call fit(reml=False).")
    return result.as_fit(), result


def _fit_some(
    fitter: Fitter, data: pd.DataFrame, nested: bool, formulas: Sequence[str]
) -> list[Fit]:
    return [_with_rows(_fit_one(fitter, data, formula, nested)[0], tuple) for formula in formulas]


def _with_rows(fit: Fit, rows: Callable[[], tuple[WorkingFit, ...]]) -> Fit:
    """Candidates' rows would fill the memory, so the few that the guard needs are fitted again."""
    fit = copy(fit)
    fit.rows = rows
    return fit


def _rows_again(fitter: Fitter, data: pd.DataFrame, formula: str) -> tuple[WorkingFit, ...]:
    return _fit_one(fitter, data, formula)[0].rows()


def _fit_all(
    fit_some: Callable[[Sequence[str]], list[Fit]],
    formulas: Sequence[str],
    executor: Executor | None,
) -> Iterator[Fit]:
    """Without an executor they are fitted in this thread: the function need not be thread-safe."""
    size = 1 if executor is None else len(formulas) // _MOST_TASKS + 1
    tasks = [(formulas[start:stop],) for start, stop in parallel.cut(0, len(formulas), size)]
    rounds = [[task] for task in tasks] if executor is None else [tasks]
    with parallel.job("Fitting", executor, len(rounds)):
        for some in rounds:
            for fits in parallel.run(fit_some, some, len(some)):
                yield from fits


def _design(
    formulas: ForeignFormulas, union: Union, whole: ImportedResult | None, position: int | None
) -> Design:
    """It has rows if the global model is a statsmodels result with one linear predictor."""
    ours, text = formulas.rows, formulas.formula([True] * len(formulas.outline.terms))
    design = union.design(ours.n_used, formulas.response, rows=ours)
    if whole is not None and whole.predictor is not None and position is not None:
        recipe = Recipe.of(whole)
        if len(recipe.frame) == ours.n_used:
            design = design_with_rows(union, [whole], [recipe], [union.columns[position]])
            used = ours.used[recipe.used]  # the function may have dropped more
            design = replace(design, rows=replace(ours, n_used=len(used), used=used))
    by_name = {term.name: term for term in formulas.outline.terms}
    places = {term.name: i for i, term in enumerate(design.terms)}
    needs = {n: {formulas.outline.terms[j].name for j in t.needs} for n, t in by_name.items()}
    terms = (
        replace(term, needs=frozenset(places[n] for n in needs[term.name] if n in places))
        for term in design.terms
    )
    design = replace(design, formula=text, response_name=formulas.response, terms=tuple(terms))
    return replace(design, notes=formulas.notes, row_labels=formulas.labels)


@dataclass(frozen=True, eq=False)
class FittedByUser:
    design: Design
    engine: StoredEngine
    by_rank: list[int]  # the candidates' positions as they were given

    def among(self, kept: Ints, caution: str) -> "FittedByUser":
        """These candidates were the `kept` ones of a longer list."""
        design = replace(self.design, notes=(*self.design.notes, caution))
        return FittedByUser(design, self.engine, kept[self.by_rank].tolist())


def _left_out(formulas: ForeignFormulas, hollow: Bools, count: int) -> str:
    names = listing(formulas.outline.terms[i].name for i in np.flatnonzero(hollow))
    return (
        f"A combination of levels in {names} has no rows, and the fitter cannot estimate the rest. "
        f"The models that hold it ({count:,}) are left out; merge levels to bring them back."
    )


def fit_each(
    fitter: Fitter,
    formulas: ForeignFormulas,
    members: Bools,
    criterion: Criterion,
    executor: Executor | None,
) -> FittedByUser:
    """Fit the candidates that hold these terms, and the model that holds every term of theirs."""
    require_distinct(texts := [formulas.formula(row) for row in members.tolist()], members)
    top = members.any(axis=0)
    union_text, no_global, whole = formulas.formula(list(np.ravel(top))), None, None
    done: dict[str, Fit] = {}
    try:
        done[union_text], whole = _fit_one(fitter, formulas.data, union_text)
    except ModavgError as error:
        hollow = formulas.with_empty_cells() & top
        if hollow.any() and len(kept := np.flatnonzero(~members[:, hollow].any(axis=1))):
            made = fit_each(fitter, formulas, members[kept], criterion, executor)
            return made.among(kept, _left_out(formulas, hollow, len(members) - len(kept)))
        if union_text in texts:
            raise
        no_global = error
    rest = [text for text in texts if text != union_text]
    nested = no_global is None and not done[union_text].separation
    fits_of_rest = _fit_all(partial(_fit_some, fitter, formulas.data, nested), rest, executor)
    for text, fit in zip(rest, fits_of_rest, strict=True):
        done[text] = _with_rows(fit, partial(_rows_again, fitter, formulas.data, text))
    fits = {text: done[text] for text in texts} | done
    every = np.vstack([members, top])[: len(fits)]
    outlines = outlines_of(formulas.outline.terms, every, fits, strict=True)
    union = union_of(outlines, order=[term.name for term in formulas.outline.terms])
    given = GivenFits.of(fits, union, len(texts))
    design = _design(formulas, union, whole, given.whole)
    engine = stored_engine(given, design, criterion, no_global)
    if whole is not None:
        engine = described(engine, design, [whole], whole)
    return FittedByUser(design, engine, given.by_rank)
