"""What statsmodels results add to the fits that go through the door: means and residuals."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.design import Design
from modavg.engines.engine import About
from modavg.engines.stored import StoredEngine, StoredFit
from modavg.errors import ModavgError, listing
from modavg.interop.library import quiet
from modavg.interop.links import ForeignLink, MeansByLink
from modavg.interop.readers import read
from modavg.interop.result import ImportedResult

_MODEL_OPTIONS = ("weights", "var_weights", "offset", "family", "loglike_method")
_COV_OPTIONS = ("groups", "time", "maxlags", "weights_func", "use_correction", "scale")


def _refit(like: ImportedResult, exog: Floats, name: str) -> ImportedResult:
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


def fit_union(like: ImportedResult, design: Design) -> ImportedResult:
    """The global model, by a procedure that first has to reproduce a given fit."""
    with quiet():
        try:
            again = _refit(like, like.exog, like.name).covariance if like.refittable else np.nan
            if np.allclose(np.diag(np.atleast_2d(again)), np.diag(like.covariance), 0.01, 0):
                return _refit(like, design.matrix, design.formula)
        except ModavgError:
            raise
        except (ValueError, KeyError, ArithmeticError):
            pass
    raise ModavgError(
        "The union of the models could not be fitted with their options; add it to the results.",
        "Fit the model with every column, and give it with the others.",
    )


def _residuals(whole: ImportedResult, design: Design) -> tuple[Floats, Floats] | None:
    if whole.is_mixed:
        return None
    size = whole.exog.shape[1]
    eta = whole.exog @ whole.estimate[:size] + (0 if design.offset is None else design.offset)
    pearson = np.asarray(whole.result.resid_pearson, dtype=float)
    return whole.link.inverse(eta), pearson / math.sqrt(pearson @ pearson / (len(eta) - size))


def _about(results: Sequence[ImportedResult], plain: About) -> About:
    first = results[0]
    families = sorted({result.family for result in results})
    links = sorted({result.link_name for result in results})
    notes = list(plain.notes)
    if first.cov_type not in ("nonrobust", "opg", "approx", "oim"):
        notes.append(f"Covariances are of type {first.cov_type!r}; weights come from likelihoods.")
    if first.reml:
        notes.append("The likelihoods are restricted ones (REML).")
    if fixed := [result.known for result in results if result.known]:
        notes.append(f"A fixed {fixed[0]} is taken as known, and is not counted as a parameter.")
    if len(links) > 1:
        notes.append(f"The links differ ({listing(links)}), so only means are averaged.")
    if first.predictor is not None and first.n_obs != len(first.exog):
        notes.append(f"The n of AICc and BIC is {first.n_obs:,}, not the number of rows.")
    family = " or ".join(families)
    return replace(
        plain,
        noun=f"{family.replace('pois', 'Pois')} model",
        family=family * (links != ["link"]),
        link=" or ".join(links),
        normal_errors=all(result.bounds[0] == -math.inf for result in results),
        shared_link=len(links) == 1,
        notes=tuple(notes),
    )


def _links(results: Sequence[ImportedResult]) -> list[ForeignLink]:
    bounds = min(r.bounds[0] for r in results), max(r.bounds[1] for r in results)
    return [ForeignLink(result.link_name, result.link, bounds) for result in results]


def _no_means(*_: object) -> NoReturn:
    raise ModavgError(
        "No one linear predictor gives the mean of these models, so there are no predictions.",
        "Name a coefficient, or use contrast() for a difference in the linear predictor.",
    )


def with_link_number(fit: StoredFit, number: int, p: int) -> StoredFit:
    """The fit with one more parameter, known exactly, which tells `MeansByLink` its link."""
    root = np.c_[fit.root, np.zeros(len(fit.root))]
    columns: Ints = np.append(fit.columns, p)
    return fit._replace(columns=columns, estimate=np.append(fit.estimate, number), root=root)


def described(
    engine: StoredEngine,
    design: Design,
    results: Sequence[ImportedResult],
    whole: ImportedResult | None,
) -> StoredEngine:
    """The engine, with all that these results say of its models. They are in order of rank."""
    about = _about(results, engine.about)
    if not len(design.matrix):
        return replace(engine, description=about)
    if any(result.link is None for result in results):
        return replace(engine, description=about, own_means=_no_means)
    links, stored = _links(results), engine.whole
    if stored and whole and whole.n_obs == len(design.matrix):
        stored = stored._replace(residuals=_residuals(whole, design))
        about = replace(about, has_residuals=True)
    means = None if about.shared_link else partial(MeansByLink.of, tuple(links))
    return replace(engine, description=about, whole=stored, mean_scale=links[0], own_means=means)
