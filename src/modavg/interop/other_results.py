"""Reading the statsmodels results that have several parts, or no mean."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from modavg.interop import result_rows
from modavg.interop.regressions import link_fields
from modavg.interop.result import (
    DENSITY,
    PROBABILITY,
    ImportedResult,
    column_names,
    not_converged,
    one_predictor,
    separation_of,
)
from modavg.interop.union import terms_by_name


def _add_part(fields: dict[str, Any], names: Iterable[str], first: int, exog: Any = ()) -> None:
    names = list(map(str, names))
    fields["coefficients"] |= {name: first + j for j, name in enumerate(names)}
    fields["columns"] |= dict(zip(names, np.asarray(exog, dtype=float).T, strict=False))


def _words(model: Any) -> str:
    """As in "zero inflated poisson"."""
    name = type(model).__name__.removesuffix("Model").replace("LF", "")
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def cox(name: str, result: Any) -> ImportedResult:
    fields = one_predictor(name, result)
    fields["n_obs"] = int(np.sum(result.model.status))
    return ImportedResult(
        family="Cox",
        nested_check=partial(separation_of, name, result, slice(None)),
        influence=result_rows.cox_influence,
        likelihood=f"partial likelihood, with {result.model.ties} ties",
        loglik=result.llf,
        link_name="log hazard",
        **fields,
    )


def conditional(name: str, result: Any) -> ImportedResult:
    return ImportedResult(
        separation=separation_of(name, result, slice(None)),
        influence=result_rows.conditional_influence,
        family=_words(result.model),
        likelihood=f"{_words(result.model)} likelihood",
        loglik=result.llf,
        **one_predictor(name, result) | {"n_obs": round(result.nobs)},
    )


def ordinal(name: str, result: Any) -> ImportedResult:
    """Its parameters are the first threshold and the logarithms of the gaps. We give thresholds."""
    model, fields = result.model, one_predictor(name, result)
    size = model.exog.shape[1]
    _add_part(fields, model.exog_names[size:], size)
    steps = np.append(1, np.exp(result.params[size + 1 :]))
    jacobian = np.eye(len(result.params))
    jacobian[size:, size:] = np.tril(np.tile(steps, (len(steps), 1)))
    thresholds = model.transform_threshold_params(result.params)[1:-1]
    values = np.append(result.params[:size], thresholds)
    return ImportedResult(
        family="ordinal",
        separation=separation_of(name, result, slice(size)),
        influence=lambda own: result_rows.influence(own) @ jacobian.T,
        likelihood=PROBABILITY,
        loglik=result.llf,
        values=(values, jacobian @ result.cov_params() @ jacobian.T),
        link_name={"logistic": "logit", "norm": "probit"}.get(model.distr.name, model.distr.name),
        **fields,
    )


def beta(name: str, result: Any) -> ImportedResult:
    model, fields = result.model, one_predictor(name, result)
    size = model.exog.shape[1]
    _add_part(fields, model.exog_names[size:], size, model.exog_precision)
    return ImportedResult(
        family="beta",
        separation=separation_of(name, result),
        bounds=(0.0, 1.0),
        likelihood=DENSITY,
        loglik=result.llf,
        detail=f"{link_fields(model.link_precision)['link_name']} precision",
        **fields | link_fields(model.link),
    )


def _counts(result: Any, fields: dict[str, Any], detail: str) -> ImportedResult:
    """The predictor is that of the counts before zeros are added or taken away."""
    described: Any = {"family": _words(result.model), "detail": detail, "link_name": "log"}
    return ImportedResult(likelihood=PROBABILITY, loglik=result.llf, **fields | described)


def _variance(model: Any) -> str:
    main = getattr(model, "model_main", model)
    return f"{_words(main)} {getattr(main, 'parameterization', '')}".strip()


def truncated(name: str, result: Any) -> ImportedResult:
    fields = one_predictor(name, result)
    fields["separation"] = separation_of(name, result, slice(result.model.exog.shape[1]))
    return _counts(result, fields, f"{_variance(result.model)} above {result.model.trunc}")


def zero_inflated(name: str, result: Any) -> ImportedResult:
    model, first = result.model, result.model.k_inflate
    fields = one_predictor(name, result, first)
    fields["separation"] = separation_of(name, result, slice(first, first + model.exog.shape[1]))
    _add_part(fields, model.exog_names[:first], 0, model.exog_infl)
    return _counts(result, fields, f"{_variance(model)}, {model.inflation} zeros")


def hurdle(name: str, result: Any) -> ImportedResult:
    zero, count = (getattr(r, "_results", r) for r in (result.results_zero, result.results_count))
    fields, own = one_predictor(name, result, len(zero.params)), slice(result.model.exog.shape[1])
    for part, around in ((zero, (0, len(count.params))), (count, (len(zero.params), 0))):
        if found := separation_of(name, part, own):
            fields["separation"] = replace(found, whitener=np.pad(found.whitener, (around, (0, 0))))
    fields["influence"] = lambda _: result_rows.hurdle_influence(zero, count)
    _add_part(fields, (f"zm_{column}" for column in fields["predictor"]), 0)
    return _counts(result, fields, f"{_variance(count.model)}, {_variance(zero.model)} zeros")


def _by_equation(
    name: str, result: Any, equations: Sequence[object], columns: Sequence[str], order: Any
) -> ImportedResult:
    """A column of coefficients for each equation, which the covariance takes in this `order`."""
    params = np.asarray(result.params, dtype=float)
    names = np.array([[f"{e}:{column}" for e in equations] for column in columns])
    by_column = dict(zip(columns, names.tolist(), strict=True))
    terms = {
        term: [name for column in own for name in by_column[column]]
        for term, own in terms_by_name(columns).items()
    }
    return ImportedResult(
        name=name,
        result=result,
        family=_words(result.model),
        likelihood=PROBABILITY,
        loglik=result.llf,
        n_params=params.size,
        n_obs=round(result.nobs),
        coefficients={str(each): j for j, each in enumerate(names.ravel(order))},
        values=(params.ravel(order), np.asarray(result.cov_params())),
        terms=terms,
        columns=_exogenous(result.model),
    )


def multinomial(name: str, result: Any) -> ImportedResult:
    model = result.model
    separation = separation_of(name, result, np.arange(result.params.size).reshape(-1, model.K).T)
    outcomes = list(model._ynames_map.values())[1:]
    read = _by_equation(name, result, outcomes, column_names(model), "F")
    return replace(read, family="multinomial", link_name="logit", separation=separation)


def conditional_multinomial(name: str, result: Any) -> ImportedResult:
    _require_converged(name, result)
    outcomes = range(1, result.model.k_cat)
    read = _by_equation(name, result, outcomes, column_names(result.model), "C")
    return replace(read, family="conditional multinomial", likelihood="conditional likelihood")


def vector_autoregression(name: str, result: Any) -> ImportedResult:
    read = _by_equation(name, result, result.names, result.exog_names, "C")
    n_params = read.n_params + result.neqs * (result.neqs + 1) // 2
    return replace(read, family="vector autoregressive", likelihood=DENSITY, n_params=n_params)


def _exogenous(model: Any) -> dict[str, Any]:
    given = model.data.orig_exog
    table = pd.DataFrame(given if hasattr(given, "columns") else getattr(model.data, "exog", None))
    named = table.rename(columns=lambda label: label if isinstance(label, str) else f"#{label + 1}")
    return {str(name): column.to_numpy(dtype=float) for name, column in named.items()}


def _require_converged(name: str, result: Any) -> None:
    if not (getattr(result, "mle_retvals", None) or {}).get("converged", True):
        raise not_converged(name)


def _parameters(name: str, result: Any, names: Iterable[object], **fields: Any) -> ImportedResult:
    """Every parameter is a coefficient, but for variances, which can be on their boundary."""
    _require_converged(name, result)
    places = {str(each): j for j, each in enumerate(names)}
    variances = [each for each in places if each.startswith("sigma2")]
    return ImportedResult(
        name=name,
        result=result,
        loglik=result.llf,
        n_obs=round(getattr(result, "nobs_effective", result.nobs)),
        coefficients={each: j for each, j in places.items() if each not in variances},
        columns=_exogenous(result.model),
        detail=", ".join(variances),
        **fields,
    )


def time_series(name: str, result: Any) -> ImportedResult:
    """Its own AIC also counts diffuse states, and a variance that was concentrated out."""
    model = result.model
    names = getattr(model, "param_names", None) or model.exog_names
    orders = [getattr(model, key, 0) for key in ("k_diff", "k_seasonal_diff")]
    likelihood = f"density after {orders} differences" if any(orders) else DENSITY
    n_params = round(result.aic / 2 + result.llf)
    described: Any = {"family": "time series", "likelihood": likelihood, "n_params": n_params}
    read = _parameters(name, result, names, **described)
    fixed = getattr(result, "fixed_params", ())
    return replace(
        read, coefficients={k: j for k, j in read.coefficients.items() if k not in fixed}
    )


def generic(name: str, result: Any) -> ImportedResult:
    """Any other model with a likelihood, such as the user's own GenericLikelihoodModel."""
    given, size = list(result.model.data.param_names or ()), len(result.params)
    names = given + [f"parameter {j + 1}" for j in range(len(given), size)]
    family = _words(result.model)
    described: Any = {"family": family, "likelihood": f"{family} likelihood", "n_params": size}
    return _parameters(name, result, names[:size], **described)
