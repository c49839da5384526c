"""The ways to make a ModelSet from R."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from modavg.analysis.fitted import Fitted
from modavg.criteria import Criterion
from modavg.design import Design
from modavg.families.weights import as_counts, settle_weights
from modavg.interop.fit import Fit
from modavg.interop.given import require_distinct, stored_engine
from modavg.interop.r import values
from modavg.interop.r.candidates import design_and_members
from modavg.interop.r.design import design_of
from modavg.interop.r.fits import fit_of, given_fits, refuse_reml
from modavg.interop.r.likeness import SLACK, require_same_model, response_options
from modavg.interop.r.rows import rows_of
from modavg.interop.r.tables import MuminTable
from modavg.interop.r.values import RList
from modavg.model_set.build import all_subsets, candidates
from modavg.model_set.engine_choice import ResponseModel
from modavg.model_set.model_set import ModelSet
from modavg.model_set.options import Choices
from modavg.numerics import parallel
from modavg.records.pivot import WorkingFit
from modavg.space import from_list

_RULES = [field.name for field in fields(Choices)]


class InThisThread(Executor):
    """R can be called only from its own thread."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def _in_python(given: RList, names: Sequence[str]) -> dict[str, Any]:
    """R's functions take and give other types than ours."""
    options = values.options(given, ["criterion", *names])
    predicate, criterion = options.get("predicate"), options.get("criterion")
    if callable(predicate):
        said = "The predicate failed", "Give a function of a model's terms that is TRUE or FALSE."
        options["predicate"] = lambda terms: values.answer(predicate(sorted(terms)), *said)
    if callable(criterion):

        def ratio(x: Any, y: Any) -> Any:
            reply = criterion(
                *(np.array(a, dtype=float).ravel() for a in np.broadcast_arrays(x, y))
            )
            made = values.answer(reply, "The criterion failed", "Give a vectorised function(x, y).")
            return np.reshape(made, np.broadcast(x, y).shape)

        options |= {"criterion": ratio, "executor": InThisThread()}
    return options


def _settled(design: Design, response: ResponseModel, model: RList) -> Design:
    """With its weights as they are meant. A formula comes with `weighing`, a fit without."""
    if (weighing := model.get("weighing")) is None:
        return as_counts(design, response.likelihood)
    table = values.table(weighing["table"], len(model["response"]["values"]))
    return settle_weights(design, response.likelihood, weighing["weights_are"], table)


def as_global(model: RList, options: RList, call: str) -> ModelSet:
    given = _in_python(options, ["vary", "executor", *_RULES])
    criterion, executor = given.pop("criterion", "aicc"), given.pop("executor", None)
    response = ResponseModel.of(**response_options(model), vary=given.pop("vary", ()))
    design = _settled(design_of(model, response.vary), response, model)
    space = Choices(**given).space(design, response.limit(design, executor))
    with parallel.job("Fitting", executor):
        engine = response.fit(design, space, criterion)
        if model.get("fitted") is not None:
            notes = require_same_model(model, design, engine)
            design = replace(design, notes=(*design.notes, *notes))
        return ModelSet(Fitted.of(design, engine, call=call, executor=executor))


def as_candidates(model: RList, listed: RList, table: RList, options: RList, call: str) -> ModelSet:
    """Formulas, or models that R has fitted and that our engines fit again."""
    given, tabled = _in_python(options, ["executor"]), MuminTable(dict(table))
    response, executor = ResponseModel.of(**response_options(model)), given.get("executor")
    design, members = design_and_members(model, listed)
    design = _settled(design, response, model)
    require_distinct(listed["names"], members)
    response.limit(design, executor)
    space = replace(from_list(members), only_capped=tabled.only_capped)
    by_rank = np.argsort(space.ranks(members))
    with parallel.job("Fitting", executor):
        engine = response.fit(design, space, given.get("criterion", "aicc"))
        tabled.require_same_fits(engine, by_rank, listed["names"])
        design = replace(design, notes=(*design.notes, *tabled.notes(engine)))
        names = tuple(listed["names"][i] for i in by_rank)
        fitted = Fitted.of(design, engine, names=names, call=call, executor=executor)
        delta = tabled.cut(engine, by_rank, 2 * SLACK)
    return ModelSet(fitted if delta is None else fitted.within(delta))


def _our_rows(model: RList) -> tuple[tuple[str, ...], tuple[WorkingFit, ...]]:
    """The coefficients and the rows of one model, as our engines fit it."""
    design = design_of(model, ())
    alone = from_list(np.ones((1, len(design.terms)), dtype=bool))
    engine = ResponseModel.of(**response_options(model)).fit(design, alone, "aic")
    return design.column_names, engine.working_fits


def _fit(name: str, given: RList, c_hat: float | None = None) -> Fit:
    fit = fit_of(name, given, c_hat)
    fit.rows = partial(rows_of, given, fit.root, c_hat or 1.0, _our_rows)
    return fit


def as_given(models: Sequence[RList], table: RList, criterion: Criterion, call: str) -> ModelSet:
    tabled = MuminTable(dict(table))
    count = int(tabled.given.get("n_candidates", len(models)))
    given = given_fits(models, count, partial(_fit, c_hat=tabled.c_hat))
    design = given.union.design(given.fits[0].n_obs, models[0].get("response") or "the response")
    engine = stored_engine(given, design, criterion).chosen_by(tabled.only_capped)
    names = tuple(given.names[i] for i in given.by_rank)
    fitted = Fitted.of(replace(design, notes=tabled.notes(engine)), engine, names=names, call=call)
    delta = tabled.cut(engine, np.array(given.by_rank))
    return ModelSet(fitted if delta is None else fitted.within(delta))


def by_fitter(formula: Any, data: RList, n: float, fit: Any, options: RList, call: str) -> ModelSet:
    """`formula` is the global one, or a named list of the candidates'."""

    def fitter(text: str, rows: pd.DataFrame) -> Fit:
        reply = fit(text, rows.index.to_numpy(dtype=float))
        made = values.answer(reply, f"The fitter failed on {text!r}", "Mend the function.")
        if made["reml"]:
            raise refuse_reml(text)
        return _fit(text, made)

    make, rules = (all_subsets, _RULES) if isinstance(formula, str) else (candidates, [])
    made = make(formula, values.table(data, n), fitter=fitter, **_in_python(options, rules))
    return ModelSet(replace(made.fitted, call=call))
