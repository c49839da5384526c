"""The engine that takes statsmodels' estimates and covariances as they are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.criteria import Criterion
from modavg.design import Design
from modavg.engines.external.engine import (
    Fit,
    Fits,
    HeldEngine,
    Labels,
    likelihood_weighting,
    wald_form,
)
from modavg.engines.external.library import quiet
from modavg.engines.external.reading import Reading, not_converged, read, refusal
from modavg.engines.least_squares import Factor
from modavg.engines.linear import layout
from modavg.errors import ModavgError, listing
from modavg.space import Space

_MODEL_OPTIONS = ("weights", "var_weights", "offset", "family", "loglike_method")
_COV_OPTIONS = ("groups", "time", "maxlags", "weights_func", "use_correction", "scale")
_NO_PROFILE = ModavgError(
    "The profile interval needs refits of every model, and these are taken as they were given.",
    'Use method "mata", which is the same interval with Wald pivots.',
)


def _fit(reading: Reading, columns: Ints) -> Fit:
    covariance, variances = reading.covariance, np.diag(reading.covariance)
    if not math.isfinite(reading.loglik) or not getattr(reading.result, "converged", True):
        raise not_converged(reading.name)
    if not np.all(np.isfinite(covariance) & (variances > 0)):
        raise refusal(
            reading.name, "has no finite standard errors", "Simplify it, or leave it out."
        )
    errors = np.sqrt(variances)
    sizes, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
    root = (axes * np.sqrt(np.maximum(sizes, 0))).T * errors
    n_params = reading.size + reading.n_extra
    return Fit(columns, reading.estimate, root, reading.loglik, n_params, reading.df)


def _refit(like: Reading, exog: Floats, name: str) -> Reading:
    """A model with these columns, specified and fitted as `like` was."""
    model, result = like.model, like.result
    endog = like.endog
    if like.trials is not None:
        endog = np.c_[endog, 1 - endog] * like.trials[:, None]
    if like.is_mixed:
        new = type(model)(endog, exog, model.groups, model.exog_re, model.exog_vc)
        free = result.freepat
        if free is not None:
            free = type(free).from_components(np.ones(exog.shape[1]), free.cov_re, vcomp=free.vcomp)
        return read(name, new.fit(reml=like.reml, free=free))
    options = {key: getattr(model, key, None) for key in _MODEL_OPTIONS if key in model._init_keys}
    if (exposure := like.vector("exposure")) is not None:
        options["exposure"] = np.exp(exposure)
    settings: dict[str, Any] = {"use_t": result.use_t, "cov_type": like.cov_type}
    if like.cov_type != "nonrobust":
        settings["cov_kwds"] = {k: v for k, v in result.cov_kwds.items() if k in _COV_OPTIONS}
    if hasattr(result, "mle_retvals"):
        settings |= {"disp": 0, "maxiter": 1000}
    return read(name, type(model)(endog, exog, **options).fit(**settings))


def _global(
    readings: Sequence[Reading], columns: Sequence[Ints], design: Design
) -> tuple[Reading, Ints]:
    """The union, refitted if need be, by a procedure that first has to reproduce a given fit."""
    reading, own = max(zip(readings, columns, strict=True), key=lambda pair: pair[0].size)
    if reading.size == len(design.column_names):
        return reading, own
    with quiet():
        try:
            again = np.diag(_refit(reading, reading.exog, reading.name).covariance)
            if np.allclose(again, np.diag(reading.covariance), rtol=0.01, atol=0):
                return _refit(reading, design.matrix, design.formula), np.arange(
                    design.matrix.shape[1]
                )
        except ModavgError:
            raise
        except (ValueError, KeyError, ArithmeticError):
            pass
    raise ModavgError(
        "The union of the models could not be fitted with their options; add it to the results.",
        "Fit the model with every column, and give it with the others.",
    )


def _residuals(reading: Reading, design: Design) -> tuple[Floats, Floats] | None:
    if reading.is_mixed:
        return None
    eta = reading.exog @ reading.estimate + (0 if design.offset is None else design.offset)
    pearson = np.asarray(reading.result.resid_pearson, dtype=float)
    return reading.link.inverse(eta), pearson / math.sqrt(
        pearson @ pearson / (len(eta) - reading.size)
    )


def _labels(readings: Sequence[Reading]) -> Labels:
    first = readings[0]
    families = sorted({reading.family for reading in readings})
    links = sorted({reading.link_name for reading in readings})
    notes = [
        "Estimates and standard errors are those that statsmodels gave. Mirror intervals and "
        "simulated coverage are in their large-sample form."
    ]
    if first.cov_type != "nonrobust":
        notes.append(f"Covariances are of type {first.cov_type!r}; weights come from likelihoods.")
    if first.reml:
        notes.append("The likelihoods are restricted ones (REML).")
    if any(reading.detail.startswith("fixed") for reading in readings):
        notes.append("A fixed alpha is taken as known, and is not counted as a parameter.")
    if len(links) > 1:
        notes.append(f"The links differ ({listing(links)}), so only means are averaged.")
    lowest = -math.inf if "gaussian" in families else 0.0
    bounds = lowest, 1.0 if families == ["binomial"] else math.inf
    unsupported = {"profile": _NO_PROFILE}
    return Labels(" or ".join(families), " or ".join(links), tuple(notes), bounds, unsupported)


def as_given(
    readings: Sequence[Reading],
    columns: Sequence[Ints],
    design: Design,
    space: Space,
    criterion: Criterion,
    obstacle: ModavgError | None,
) -> HeldEngine:
    """`readings` and their `columns` are by rank. `obstacle` rules the global model out."""
    n, p = design.matrix.shape
    links = tuple(reading.link for reading in readings)
    if len({reading.link_name for reading in readings}) == 1:
        links = links[:1]
    fits = Fits.of(list(map(_fit, readings, columns)), p, links=links)
    weighting = likelihood_weighting(criterion, n, fits.n_params)
    factor = Factor(np.eye(p + 1), np.eye(p), np.zeros(p), np.ones(p + 1), design.column_names)
    form = residuals = None
    if obstacle is None:
        try:
            whole, own = _global(readings, columns, design)
            form = wald_form(
                _fit(whole, own), factor, space, layout(design, space)[0], criterion, n
            )
            residuals = _residuals(whole, design)
        except ModavgError as error:
            obstacle = error
    return HeldEngine(space, weighting, fits, factor, _labels(readings), form, obstacle, residuals)
