"""The ways from a formula and a table to a ModelSet."""

import pickle
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor
from inspect import signature
from typing import Any

import numpy as np

from modavg.analysis.fitted import Fitted
from modavg.criteria import Criterion
from modavg.design import build_design, build_union
from modavg.docstrings import documented
from modavg.engines.linear import fit_constrained
from modavg.errors import ModavgError
from modavg.families.weights import settle_weights
from modavg.model_set.engine_choice import ResponseModel
from modavg.model_set.model_set import ModelSet
from modavg.model_set.options import Choices, Names, Predicate
from modavg.numerics import parallel
from modavg.space import from_list
from modavg.targets import parse_constraint


def _require_portable(executor: Executor | None, **functions: object) -> None:
    for name, function in functions.items() if isinstance(executor, ProcessPoolExecutor) else ():
        try:
            pickle.dumps(function)
        except (pickle.PicklingError, AttributeError):
            raise ModavgError(
                f"A lambda or local function cannot be sent to other processes as the {name}.",
                "Define it with def at the top of a module, or use threads or Dask.",
            ) from None


def _call(function: Any, given: Mapping[str, Any]) -> str:
    """The call as Python, with names standing for the data and for anything else that is large."""
    parts = []
    for name, parameter in signature(function).parameters.items():
        value = given[name]
        if name == "executor" or value is parameter.default:
            continue
        value = value.item() if isinstance(value, np.generic) else value
        plain = isinstance(value, str | int | float | list | tuple | dict | set)
        small = plain and name != "data" and (name != "weights" or isinstance(value, str))
        text = repr(value) if small else name
        parts.append(f"{name}={text}" if parameter.kind is parameter.KEYWORD_ONLY else text)
    return f"modavg.{function.__name__}({', '.join(parts)})"


@documented
def all_subsets(
    formula: str,
    data: object,
    *,
    criterion: Criterion = "aicc",
    family: str = "gaussian",
    link: str | None = None,
    zero_inflation: str | None = None,
    hurdle: str | None = None,
    dispersion: str | None = None,
    vary: Names = (),
    weights: object = None,
    weights_are: str | None = None,
    standardise: str | None = None,
    keep: Names = (),
    min_terms: int = 0,
    max_terms: int | None = None,
    requires: Mapping[str, Names] | None = None,
    exclude: Iterable[Names] = (),
    together: Iterable[Names] = (),
    max_correlation: float | None = None,
    predicate: Predicate | None = None,
    fitter: Callable[[str, Any], object] | None = None,
    executor: Executor | None = None,
) -> ModelSet:
    """Fit every subset of the formula's terms that respects marginality.

    Parameters
    ----------
    formula : str
        The global model, as in R: ``"y ~ a * b + log(c)"``, or ``"y ~ ."`` for all columns. The
        intercept, offsets and random terms such as ``(1 | site/plot)`` are in every model.
    {data}
    {criterion}
    {family}
    {parts}
    {weights}
    weights_are : {"counts", "sampling"}, optional
        Whether whole weights count identical rows or are a survey's, in a family for counts or
        proportions. It is needed where the table leaves that open.
    standardise : {"2sd", "1sd"}, optional
        Centre the numeric predictors and divide them by so many standard deviations, before
        interactions and powers are formed. Binary ones are only centred. Targets and new rows
        stay in the original units.
    keep : str or list of str, optional
        Terms that every model holds.
    min_terms, max_terms : int, optional
        Limits on the number of terms in a model, kept ones included.
    requires : dict, optional
        ``{"a": ["b"]}`` allows a only with b.
    exclude : list of groups of terms, optional
        No two terms of a group share a model.
    together : list of groups of terms, optional
        The terms of a group come and go as one.
    max_correlation : float, optional
        No model holds two terms that are correlated beyond this, unless they share a variable.
    predicate : callable, optional
        Takes a model's set of term names, and says whether it is a candidate.
    fitter : callable, optional
        For any other kind of model: ``fitter(formula, data)`` fits one candidate to the complete
        rows, and returns a statsmodels result or a `Fit`. The formula may hold whatever the
        function understands, such as ``Surv(time, dead)``, ``s(x)`` or ``strata(g)``.
    {executor}

    Returns
    -------
    ModelSet

    Examples
    --------
    >>> import modavg as ma
    >>> fit = ma.all_subsets("y ~ .", ma.datasets.load("cement"), max_terms=3)
    >>> fit.n_models, fit.model(1).terms
    (15, ('x1', 'x2'))
    """
    call = _call(all_subsets, locals())
    _require_portable(executor, criterion=criterion, fitter=fitter)
    rules = keep, min_terms, max_terms, requires, exclude, together, max_correlation, predicate
    choices = Choices(*rules)
    if fitter is not None:
        from modavg.model_set import by_fitter

        by_fitter.require_alone(fitter, locals())
        return by_fitter.subsets(formula, data, fitter, choices, criterion, executor, call)
    model = ResponseModel.of(family, link, zero_inflation, hurdle, dispersion, vary)
    design = build_design(
        formula, data, weights=weights, standardise=standardise, **model.design_options
    )
    design = settle_weights(design, model.likelihood, weights_are, data)
    space = choices.space(design, model.limit(design, executor))
    with parallel.job("Fitting", executor):
        engine = model.fit(design, space, criterion)
        return ModelSet(Fitted.of(design, engine, call=call, executor=executor))


@documented
def candidates(
    formulas: Iterable[str] | Mapping[str, str],
    data: object,
    *,
    criterion: Criterion = "aicc",
    family: str = "gaussian",
    link: str | None = None,
    zero_inflation: str | None = None,
    hurdle: str | None = None,
    dispersion: str | None = None,
    vary: Names = (),
    weights: object = None,
    weights_are: str | None = None,
    standardise: str | None = None,
    fitter: Callable[[str, Any], object] | None = None,
    executor: Executor | None = None,
) -> ModelSet:
    """Fit the models that you name. The global model is their union.

    Parameters
    ----------
    formulas : list or dict of str
        The candidates, whose random terms may differ; a dict gives them names.
    {data}
    {criterion}
    {family}
    {parts}
    {weights}
    weights_are : {"counts", "sampling"}, optional
        As in `all_subsets`.
    standardise : {"2sd", "1sd"}, optional
        As in `all_subsets`.
    fitter : callable, optional
        As in `all_subsets`.
    {executor}

    Returns
    -------
    ModelSet

    Examples
    --------
    >>> import modavg as ma
    >>> ideas = {"size": "mpg ~ wt", "power": "mpg ~ hp", "both": "mpg ~ wt + hp"}
    >>> list(ma.candidates(ideas, ma.datasets.load("mtcars")).models().index)
    ['both', 'size', 'power']
    """
    call = _call(candidates, locals())
    _require_portable(executor, criterion=criterion, fitter=fitter)
    if fitter is not None:
        from modavg.model_set import by_fitter

        by_fitter.require_alone(fitter, locals())
        return by_fitter.candidates(formulas, data, fitter, criterion, executor, call)
    model = ResponseModel.of(family, link, zero_inflation, hurdle, dispersion, vary)
    listed: Any = formulas.values() if isinstance(formulas, Mapping) else formulas
    if isinstance(listed, Iterable) and not isinstance(listed, str):
        listed = list(listed)
    design, members = build_union(
        listed, data, weights=weights, standardise=standardise, **model.design_options
    )
    design = settle_weights(design, model.likelihood, weights_are, data)
    model.limit(design, executor)
    space, names = from_list(members), None
    if isinstance(formulas, Mapping):
        given = [str(name) for name in formulas]
        names = tuple(given[i] for i in np.argsort(space.ranks(members)))
    with parallel.job("Fitting", executor):
        engine = model.fit(design, space, criterion)
        return ModelSet(Fitted.of(design, engine, names=names, call=call, executor=executor))


@documented
def constrained(
    formula: str,
    data: object,
    constraint: str,
    *,
    criterion: Criterion = "aicc",
    weights: object = None,
    standardise: str | None = None,
) -> ModelSet:
    """Fit a normal linear model, and its restriction c′β = t.

    `pair(target)` of the result gives the exact coverage of any of its intervals.

    Parameters
    ----------
    formula : str
        The free model.
    {data}
    constraint : str
        A linear equation in the coefficients, such as ``"x1 - x2 = 3"``.
    {criterion}
    {weights}
    standardise : {"2sd", "1sd"}, optional
        As in `all_subsets`.

    Returns
    -------
    ModelSet

    Examples
    --------
    >>> import modavg as ma
    >>> fit = ma.constrained("y ~ .", ma.datasets.load("cement"), "x1 - x2 = 1")
    >>> list(fit.models().index)
    ['constrained', 'free']
    """
    call = _call(constrained, locals())
    design = build_design(formula, data, weights=weights, standardise=standardise)
    if design.random_terms:
        raise ModavgError("A constrained model cannot have a random part.", "Take it out.")
    ResponseModel.of("gaussian", None).likelihood.observe(design)
    engine = fit_constrained(design, *parse_constraint(design, constraint), criterion)
    labels = {"term_names": (f"not ({constraint})",), "names": ("free", "constrained")}
    return ModelSet(Fitted.of(design, engine, call=call, constraint=constraint, **labels))
