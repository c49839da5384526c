"""R's families under our names, and the proof that our global model is the one that R fitted."""

from typing import Any

import numpy as np

from modavg.design import Design
from modavg.engines.engine import Engine
from modavg.errors import ModavgError
from modavg.families import Family, family_named, likelihood_named
from modavg.interop.r.values import RList
from modavg.targets import LinearTargets

THE_DOOR = "Average R's own fits instead, with modavg(MuMIn::dredge(model))."

SLACK, _RELATIVE_SLACK = 0.05, 1e-5  # in the log likelihood: lme4 leaves up to about 0.01
# In standard errors: for one likelihood in other units, and for two approximations to it.
_SAME_ESTIMATES, _LIKE_ESTIMATES = 0.05, 1.0


def response_options(model: RList) -> dict[str, Any]:
    """The arguments of `ResponseModel.of`. The formulas of the parts only say that they exist."""
    family, parts = model["family"], model["parts"]
    name = "negative_binomial" if family.startswith("Negative Binomial") else family
    truncated = name.startswith("truncated_") and "zero" in parts
    name = name.removeprefix("truncated_") if truncated else name
    zeros = "hurdle" if truncated or model.get("hurdle") else "zero_inflation"
    try:
        likelihood_named(name, model.get("link"))
    except ModavgError as error:
        if model.get("fitted") is None:
            raise
        raise ModavgError(error.cause, THE_DOOR) from None
    options = {zeros if part == "zero" else part: "~ 1" for part in parts if part != "mean"}
    return {"family": name, "link": model.get("link"), **options}


def _why_unlike(model: RList, design: Design, engine: Engine) -> tuple[str, float] | None:
    """Why R's log likelihood cannot equal ours, and how near the estimates must then be."""
    fitted, family = model["fitted"], family_named(engine.about.family)
    if fitted.get("nAGQ") is not None and (fitted["nAGQ"] != 1 or not _is_usual(family, engine)):
        how = f"with nAGQ = {fitted['nAGQ']:g}" if fitted["nAGQ"] != 1 else "for this family"
        return f"lme4 approximates the likelihood in another way {how}", _LIKE_ESTIMATES
    if family.quasi:
        return "", _SAME_ESTIMATES
    if design.weights is not None and not family.least_squares:
        used = family.observe(design, extra_zeros="zero" in design.parts)
        if not np.allclose(
            used.weight * (used.trials if design.trials is None else 1), design.weights
        ):
            tolerance = _LIKE_ESTIMATES if design.random_terms else _SAME_ESTIMATES
            return (
                "these weights are scaled to mean 1, so that their units do not matter",
                tolerance,
            )
    return None


def _is_usual(family: Family, engine: Engine) -> bool:
    """Whether it has no dispersion and its canonical link, where lme4's Laplace step is ours."""
    return family.dispersion is None and engine.about.link == family.links[0].name


def require_same_model(model: RList, design: Design, engine: Engine) -> tuple[str, ...]:
    """Returns what the user should know of the comparison."""
    fitted, whole = model["fitted"], engine.global_estimates
    if whole is None:
        error = engine.needs_global("The check against your fit")
        raise ModavgError(error.cause, "Give modavg() the formula and the data instead.")
    loglik = float(engine.loglik(whole.kind, whole.misfit)[0])
    n_params, unlike = engine.weighting.n_params[whole.kind[0]], _why_unlike(model, design, engine)
    if not family_named(engine.about.family).quasi and n_params != fitted["n_params"]:
        raise ModavgError(
            f"Your model has {fitted['n_params']:g} parameters, and our version of it has "
            f"{n_params:g}: it has a structure, or a fixed parameter, that our engines lack.",
            THE_DOOR,
        )
    both = f"Your model's log likelihood is {fitted['loglik']:.3f}, and ours is {loglik:.3f}"
    if unlike is None:
        if not abs(loglik - fitted["loglik"]) <= SLACK + _RELATIVE_SLACK * abs(loglik):
            higher = "If yours did not converge, give modavg() the formula and the data. "
            remedy = higher * bool(loglik > fitted["loglik"]) + THE_DOOR
            raise ModavgError(f"{both}, so they are not the same fit.", remedy)
        return ()
    (why, tolerance), theirs = unlike, dict(fitted["coefficients"])
    shared = [j for j, name in enumerate(design.column_names) if name in theirs]
    estimate, variance = whole.of(LinearTargets.of(np.eye(len(design.column_names))[shared]))
    gaps = np.abs(estimate[0] - [theirs[design.column_names[j]] for j in shared])
    if not shared or not (worst := (gaps / np.sqrt(variance[0])).max()) <= tolerance:
        cause = "Our estimates for the global model are not those of your fit"
        raise ModavgError(f"{cause}{f', as {why}' * bool(why)}.", THE_DOOR)
    agreement = f"The estimates agree to {max(worst, 0.001):.1g} standard errors."
    return (f"{both}, as {why}. {agreement}",) * bool(why)
