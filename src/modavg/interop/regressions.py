"""Reading the statsmodels results whose mean is a function of one linear predictor."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from modavg.arrays import Floats
from modavg.interop import result_rows
from modavg.interop.library import statsmodels
from modavg.interop.result import (
    DENSITY,
    PROBABILITY,
    ImportedResult,
    one_predictor,
    refusal,
    separation_of,
)
from modavg.interop.union import terms_by_name


class ForeignFamily(NamedTuple):
    name: str
    likelihood: str
    bounds: tuple[float, float] = (0.0, math.inf)  # of the mean
    has_quasi: bool = False  # whether Pearson's scale makes it a quasi family


_NORMAL = ForeignFamily("gaussian", DENSITY, (-math.inf, math.inf))
_TWEEDIE = ForeignFamily("tweedie", "density with a mass at 0")
# By the names of statsmodels' classes.
_FAMILIES = {
    "Gaussian": _NORMAL,
    "Gamma": ForeignFamily("gamma", DENSITY),
    "InverseGaussian": ForeignFamily("inverse gaussian", DENSITY),
    "Binomial": ForeignFamily("binomial", PROBABILITY, (0.0, 1.0), has_quasi=True),
    "Poisson": ForeignFamily("poisson", PROBABILITY, has_quasi=True),
    "NegativeBinomial": ForeignFamily("negative binomial", PROBABILITY),
    "Tweedie": _TWEEDIE,
}
DISCRETE = {
    "Logit": ("Binomial", "Logit"),
    "Probit": ("Binomial", "Probit"),
    "Poisson": ("Poisson", "Log"),
}
_POWERS = {1.0: "identity", 0.5: "sqrt", -1.0: "inverse", -2.0: "inverse squared"}
_LEAST_EXCESS = 1e-3


def link_fields(link: Any) -> dict[str, Any]:
    name, power = type(link).__name__.lower(), getattr(link, "power", None)
    if power is not None:
        name = _POWERS.get(power, f"power {power:g}")
    return {"link": link, "link_name": f"{name} {link.dbn.name}" if name == "cdflink" else name}


def _link(name: str) -> dict[str, Any]:
    return link_fields(getattr(statsmodels("genmod.families.links"), name)())


def _weights(name: str, given: Any) -> Floats | None:
    weights = np.asarray(given, dtype=float)
    if not np.all(weights > 0):
        raise refusal(name, "has weights of 0", "Drop those rows before fitting.")
    return None if np.all(weights == 1) else weights


def _family_fields(family: ForeignFamily) -> dict[str, Any]:
    return {"family": family.name, "likelihood": family.likelihood, "bounds": family.bounds}


def _normal(name: str, result: Any, n_extra: int, **others: Any) -> ImportedResult:
    fields = one_predictor(name, result) | _link("Identity") | _family_fields(_NORMAL)
    fields |= {"n_params": len(fields["predictor"]) + n_extra, "rows": result_rows.whitened}
    return ImportedResult(loglik=result.llf, **fields | others)


def least_squares(name: str, result: Any) -> ImportedResult:
    weights = _weights(name, result.model.weights)
    return _normal(name, result, 1, weights=weights, refittable=True, plain=True)


def correlated(name: str, result: Any) -> ImportedResult:
    """GLS takes its correlations as known. So does GLSAR, unless `iterative_fit` found them."""
    estimated = result.model.order if hasattr(result, "history") else 0
    return _normal(name, result, 1 + estimated, n_obs=round(result.nobs))


def recursive(name: str, result: Any) -> ImportedResult:
    problem = "has a diffuse likelihood, which cannot compare models with different columns"
    raise refusal(name, problem, "Fit it by OLS, which has the same estimates.")


def mixed(name: str, result: Any) -> ImportedResult:
    model, free, reml = result.model, result.freepat, bool(result.reml)
    n_random = model.k_re2 + model.k_vc
    if free is not None:
        if not np.all(free.fe_params):
            raise refusal(name, "holds a fixed effect constant", "Take it out of the model.")
        n_random = np.count_nonzero(np.tril(free.cov_re)) + np.count_nonzero(free.vcomp)
    plain = not reml and not model.k_vc and n_random == model.k_re2
    read = _normal(name, result, n_random + 1, reml=reml, refittable=True, plain=plain)
    return replace(read, rows=result_rows.grouped)


def _glm(name: str, result: Any) -> ImportedResult:
    model, kind = result.model, type(result.model.family).__name__
    if kind not in _FAMILIES:
        raise refusal(name, f"is of the {kind} family", f"Use one of {', '.join(_FAMILIES)}.")
    if np.any(model.freq_weights != 1):
        raise refusal(
            name,
            "has freq_weights, so its rows are not its observations",
            "Repeat each row as often as it occurs, with data.loc[data.index.repeat(counts)].",
        )
    family, fields = _FAMILIES[kind], one_predictor(name, result)
    scaled = family.likelihood != PROBABILITY
    fields["n_params"] += scaled
    known = next((key for key in ("alpha", "var_power") if hasattr(model.family, key)), "")
    return ImportedResult(
        known=known,
        rows=partial(result_rows.generalised, model.family, None if scaled else 1.0),
        quasi=_is_quasi(name, result, family, scaled),
        loglik=_glm_loglik(name, result, family, scaled),
        weights=_weights(name, model.var_weights),
        trials=np.asarray(model.n_trials, dtype=float) if np.any(model.n_trials != 1) else None,
        detail=known and f"fixed {known} {getattr(model.family, known):.10g}",
        **fields | _family_fields(family) | link_fields(model.family.link),
    )


def glm(name: str, result: Any) -> ImportedResult:
    read = _glm(name, result)
    separable = None if read.likelihood == DENSITY else slice(None)
    separation = separation_of(name, result, separable, scale=result.scale)
    return replace(read, separation=separation, refittable=True, plain=not read.known)


def gam(name: str, result: Any) -> ImportedResult:
    """It counts its effective degrees of freedom. Its formula does not give the smooths."""
    read = _glm(name, result)
    n_params = read.n_params - len(read.coefficients) + float(np.sum(result.edf))
    smooths = (each.col_names for each in result.model.smoother.smoothers)
    terms = {f"s({own[0].removesuffix('_s0')})": list(own) for own in smooths}
    terms |= terms_by_name(list(read.coefficients)[: result.model.k_exog_linear])
    return replace(read, n_params=n_params, terms=terms, predictor=None, link=None)


def _glm_loglik(name: str, result: Any, family: ForeignFamily, scaled: bool) -> float:
    """Each likelihood takes its own dispersion, as R does; statsmodels takes Pearson's."""
    model = result.model

    def at(scale: float) -> float:
        return float(model.family.loglike(model.endog, result.mu, model.var_weights, scale=scale))

    if family is not _TWEEDIE:
        return at(result.deviance / len(model.endog) if scaled else 1.0)
    if model.family.eql or not 1 < model.family.var_power < 2:
        remedy = "Leave eql out, and give a var_power between 1 and 2."
        raise refusal(name, "has no Tweedie likelihood", remedy)
    from scipy.optimize import minimize_scalar

    found = minimize_scalar(lambda x: -at(result.scale * math.exp(x)), bounds=(-4, 4))
    return -float(found.fun)


def _is_quasi(name: str, result: Any, family: ForeignFamily, scaled: bool) -> bool:
    """The scale is read from the result, because a later fit overwrites the model's record."""
    if not scaled and result.scale == 1:
        return False
    pearson = math.isclose(result.scale, result.pearson_chi2 / result.df_resid, rel_tol=1e-4)
    if not pearson or not (scaled or family.has_quasi):
        raise refusal(
            name,
            f"has a fixed or deviance-based scale, {result.scale:.6g}",
            'Leave scale out, or use scale="X2" for overdispersed Poisson or binomial counts.',
        )
    return not scaled


def _discrete(name: str, result: Any, family: ForeignFamily, **others: Any) -> ImportedResult:
    separation = separation_of(name, result, slice(result.model.exog.shape[1]))
    fields = one_predictor(name, result) | _family_fields(family) | _link("Log") | others
    return ImportedResult(loglik=result.llf, separation=separation, **fields)


def discrete(name: str, result: Any) -> ImportedResult:
    kind, link = DISCRETE[type(result.model).__name__]
    fields, law = _link(link), getattr(statsmodels("genmod.families"), kind)
    # With a canonical link, the observed information that these use is the expected one.
    fields |= {"plain": type(law().link) is type(fields["link"]), "refittable": True}
    rows = partial(result_rows.generalised, law(fields["link"]), 1.0)
    return _discrete(name, result, _FAMILIES[kind], rows=rows, **fields)


def negative_binomial(name: str, result: Any) -> ImportedResult:
    model = result.model
    power = getattr(model, "parameterization", None)
    variance = model.loglike_method if power is None else f"nb{power}"
    estimated = len(result.params) > model.exog.shape[1]
    # The variance over the mean, less 1, at the largest count.
    excess = result.params[-1] * (model.endog.max() if variance != "nb1" else 1)
    if estimated and excess < _LEAST_EXCESS:
        raise refusal(
            name,
            "has alpha at 0, where its standard errors fail: the counts are not overdispersed",
            "Fit a Poisson model instead.",
        )
    family = _FAMILIES["NegativeBinomial"]
    read = _discrete(name, result, family, detail=variance, refittable=power is None)
    if variance not in ("nb2", "geometric"):
        return read
    law = statsmodels("genmod.families").NegativeBinomial(
        alpha=result.params[-1] if estimated else 1
    )
    return replace(read, rows=partial(result_rows.generalised, law, 1.0))


def generalized_poisson(name: str, result: Any) -> ImportedResult:
    family = ForeignFamily("generalized poisson", PROBABILITY)
    return _discrete(name, result, family, detail=f"power {result.model.parameterization}")
