"""Models of any class that R has fitted → fits for the door. r/R/fits.R says what is sent."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from modavg.design import Term
from modavg.design.names import make_unique
from modavg.errors import ModavgError
from modavg.interop.fit import Fit, named_fit
from modavg.interop.given import GivenFits
from modavg.interop.ownership import outlines_of
from modavg.interop.r.values import RList
from modavg.interop.result import refusal
from modavg.interop.union import factors, union_of

_SAME_LIKELIHOOD = 1e-6


def fit_of(name: str, given: RList, c_hat: float | None = None) -> Fit:
    """With `c_hat`, the likelihood is divided by it and it counts as a parameter, as in QAIC."""
    labels, scale = pd.Index(given["covariance_names"], dtype=object), c_hat or 1.0
    matrix = np.reshape(given["covariance"], (len(labels),) * 2) * (1 if given["quasi"] else scale)
    return named_fit(
        name,
        dict(zip(given["names"], np.ravel(given["estimate"]).tolist(), strict=True)),
        pd.DataFrame(matrix, labels, labels),
        given["loglik"] / scale,
        n_params=given["n_params"] + (c_hat is not None),
        n_obs=given["n_obs"],
        df=given.get("df"),
    )


def refuse_reml(name: str) -> ModavgError:
    problem = "was fitted by REML, which cannot compare fixed effects"
    return refusal(name, problem, 'Fit it with method = "ML" or REML = FALSE.')


def _require_comparable(names: Sequence[str], models: Sequence[RList]) -> None:
    def aspects(model: RList) -> dict[str, object]:
        return {
            "response": model.get("response"),
            "link": model.get("link"),
            "strata": sorted(term for term in model["terms"] if term.startswith("strata(")),
            "estimation method (REML or not)": model["reml"],
        }

    first = aspects(models[0])
    for name, model in zip(names, models, strict=True):
        for what, own in aspects(model).items():
            if own != first[what] and None not in (own, first[what]):
                raise ModavgError(
                    f"The models {names[0]!r} and {name!r} differ in their {what}.",
                    "Fit every model in the same way. In dredge(), put strata in fixed.",
                )
        if model["reml"] and {*model["names"]} != {*models[0]["names"]}:
            raise refuse_reml(name)


def _held_terms(names: Sequence[str], models: Sequence[RList]) -> list[list[str]]:
    """Models that only their likelihoods tell apart, as by a correlation, get a term to say so."""
    families = {model.get("family") for model in models} - {None}
    held = [
        [*model["terms"], *[f"family: {model.get('family')}"] * (len(families) > 1)]
        for model in models
    ]
    keys = [
        (frozenset(map(factors, own)), frozenset(map(factors, model["names"])))
        for own, model in zip(held, models, strict=True)
    ]
    fits = [
        (key, round(m["loglik"] / _SAME_LIKELIHOOD)) for key, m in zip(keys, models, strict=True)
    ]
    alike, repeated = Counter(keys), Counter(fits)
    for name, own, fit in zip(names, held, fits, strict=True):
        own += [f"as in {name}"] * (alike[fit[0]] > 1 and repeated[fit] == 1)
    return held


def given_fits(
    models: Sequence[RList], n_candidates: int, read: Callable[[str, RList], Fit]
) -> GivenFits:
    """One model past the candidates is the global one."""
    names = make_unique(model["name"] for model in models)
    fits = {name: read(name, model) for name, model in zip(names, models, strict=True)}
    _require_comparable(names, models)
    held = _held_terms(names, models)
    labels: dict[object, str] = {}
    for term in (term for own in sorted(held, key=len, reverse=True) for term in own):
        labels.setdefault(factors(term), term)
    terms = [Term(label, range(0), frozenset(), frozenset()) for label in labels.values()]
    keys = [set(map(factors, own)) for own in held]
    members = np.array([[key in own for key in labels] for own in keys], dtype=bool)
    union = union_of(outlines_of(terms, members, fits, strict=False), order=list(labels.values()))
    return GivenFits.of(fits, union, n_candidates)
