"""Models that were fitted elsewhere → a ModelSet."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from modavg.analysis.fitted import Fitted
from modavg.arrays import Ints
from modavg.criteria import Criterion
from modavg.design.names import make_unique
from modavg.engines.engine import Engine
from modavg.errors import ModavgError
from modavg.families import FAMILIES
from modavg.families.weights import as_counts
from modavg.interop.fit import Fit
from modavg.interop.given import GivenFits, stored_engine
from modavg.interop.library import statsmodels
from modavg.interop.readers import read
from modavg.interop.result import ImportedResult, not_converged
from modavg.interop.result_set import ResultSet
from modavg.model_set.engine_choice import ResponseModel
from modavg.model_set.model_set import ModelSet
from modavg.numerics.tiles import untiled
from modavg.targets import LinearTargets

_AGREEMENT = 0.05  # in standard errors


def from_fits(
    fits: Iterable[Fit] | Mapping[str, Fit], *, criterion: Criterion = "aicc"
) -> ModelSet:
    """Average models of any kind, from their estimates, covariances and log likelihoods.

    The global model is the fit that holds every term, if there is one. Coverage is that of large
    samples. Targets are coefficients and their `linear` combinations, as there are no rows.

    Parameters
    ----------
    fits : list or dict of Fit
        Fits of one response on the same rows; a dict gives them names.
    criterion : str or float, default "aicc"
        "aicc", "aic", "bic", or a penalty per parameter.

    Returns
    -------
    ModelSet

    Examples
    --------
    >>> import modavg as ma
    >>> covariance = [[0.05, 0.01], [0.01, 0.09]]
    >>> fit = ma.from_fits([
    ...     ma.Fit({"dose": 0.8}, [[0.04]], -61.3, n_params=1, n_obs=40),
    ...     ma.Fit({"dose": 0.84, "age": 0.4}, covariance, -60.4, n_params=2, n_obs=40),
    ... ])
    >>> fit.terms()["weight"].round(2).to_dict()
    {'dose': 1.0, 'age': 0.45}
    """
    named = _named(fits, "[modavg.Fit(...), modavg.Fit(...)]")
    for name, fit in named:
        if not isinstance(fit, Fit):
            raise ModavgError(
                f"The model {name!r} is a {type(fit).__name__}, not a Fit.",
                "Put its numbers in a modavg.Fit, or use from_statsmodels.",
            )
    given = GivenFits.of(dict(named))
    design = given.union.design(given.fits[0].n_obs, "the response")
    fitted = Fitted.of(
        design,
        stored_engine(given, design, criterion),
        names=tuple(given.names[i] for i in given.by_rank) if isinstance(fits, Mapping) else None,
        call=f"modavg.from_fits(fits, criterion={criterion!r})",
    )
    return ModelSet(fitted)


def from_statsmodels(
    results: Iterable[Any] | Mapping[str, Any], *, criterion: Criterion = "aicc"
) -> ModelSet:
    """Average any statsmodels results that have a likelihood. The global model is their union.

    The criterion is computed here, with σ and any other estimated dispersion among the
    parameters. For Cox's model, n is the number of events.

    Parameters
    ----------
    results : list or dict
        What each model's ``fit()`` returned; a dict gives them names.
    criterion : str or float, default "aicc"
        "aicc", "aic", "bic", or a penalty per parameter.

    Returns
    -------
    ModelSet

    Examples
    --------
    >>> import modavg as ma
    >>> from statsmodels.formula.api import ols
    >>> cars = ma.datasets.load("mtcars")
    >>> fit = ma.from_statsmodels([ols(f, cars).fit() for f in ("mpg ~ wt", "mpg ~ wt + drat")])
    >>> fit.models()["terms"].tolist()
    [('wt',), ('wt', 'drat')]
    """
    statsmodels("base.model")
    named = _named(results, "[ols(formula, data).fit() for formula in formulas]")
    given = ResultSet.of([read(name, result) for name, result in named])
    first, design = given.results[0], given.design
    if _is_ours(first) and not given.apart and all(result.plain for result in given.results):
        family = "quasi" * first.quasi + first.family
        model = ResponseModel.of(family, first.link_name)
        design = as_counts(design, model.likelihood)
        engine = model.fit(design, given.space, criterion)
        _require_agreement(engine, given.results, given.union.columns, len(design.column_names))
    else:
        engine = given.engine(criterion)
    shown = repr(criterion) if isinstance(criterion, str | int | float) else "criterion"
    fitted = Fitted.of(
        design,
        engine,
        names=tuple(r.name for r in given.results) if isinstance(results, Mapping) else None,
        call=f"modavg.from_statsmodels(results, criterion={shown})",
    )
    return ModelSet(fitted)


def _is_ours(result: ImportedResult) -> bool:
    """Whether our engines for one linear predictor have its family and its link."""
    family = FAMILIES.get(result.family)
    if family is None or not (family.classic or family.least_squares):
        return False
    return result.link_name in (link.name for link in family.links)


def _named(results: object, example: str) -> list[tuple[str, Any]]:
    """A result without a name goes by its formula in errors, or else by its place."""
    if isinstance(results, Mapping) and results:
        return list(zip(make_unique(map(str, results)), results.values(), strict=True))
    listed = list(results) if isinstance(results, Iterable) and not isinstance(results, str) else []
    if not listed:
        raise ModavgError(
            "These are not a list or a dict of fitted models.", f"Give them like {example}."
        )
    formulas = (getattr(getattr(result, "model", None), "formula", None) for result in listed)
    names = (text if isinstance(text, str) else f"#{i}" for i, text in enumerate(formulas, 1))
    return list(zip(make_unique(names), listed, strict=True))


def _require_agreement(
    engine: Engine, results: Sequence[ImportedResult], columns: Sequence[Ints], p: int
) -> None:
    """Our refits stand in for the results only if they are the same fits."""
    source = engine.records(LinearTargets.of(np.eye(p))).source
    for rank, (result, own) in enumerate(zip(results, columns, strict=True)):
        if result.separation:  # ours has penalised estimates
            continue
        block = next(source.blocks(rank, rank + 1, [slice(0, p)]))
        estimate, variance = untiled(block.estimate)[0, own], untiled(block.variance)[0, own]
        if engine.no_global is not None and not result.is_mixed:
            variance = np.diag(result.covariance)  # the engine's are in units of no real σ̂
        if not np.all(np.abs(result.estimate - estimate) <= _AGREEMENT * np.sqrt(variance)):
            raise not_converged(result.name)
