"""Every family and part: the fit and the default table, beside MuMIn with glmmTMB.

MuMIn fits a stated sample of the same candidates, and its time is scaled up. That leaves out the
averaging, so it flatters MuMIn. The classic families with random effects are in the group `mixed`.
A plain gamma model's log likelihood is that of R's `glm`, whose shape is not quite the best.
"""

import numpy as np
import pandas as pd
from family_coverage import MODELS, Model, plain
from harness import timed
from mixed import beside_mumin, sample_of
from peers import in_r
from scipy import special

import modavg as ma

CLASSIC = [Model(name, *plain(name)) for name in ("poisson", "negative_binomial", "gamma")]
CLASSIC.append(Model("binomial", *plain("binomial", special.expit)))
R_FAMILIES = {"beta": "beta_family", "beta_binomial": "betabinomial"}
R_HURDLES = {"poisson": "truncated_poisson", "negative_binomial": "truncated_nbinom2"}
R_HURDLES["gamma"] = 'ziGamma("log")'
R_PARTS = {"zero_inflation": "ziformula", "hurdle": "ziformula", "dispersion": "dispformula"}


def contest(model, n, predictors, groups, sampled):
    """Our seconds and log likelihoods, and MuMIn's job: all of it, or `sampled` candidates."""
    slopes = np.where(np.arange(predictors) % 3, 0, 0.2)
    data = pd.DataFrame(model.data_set(n, slopes, groups, np.random.default_rng(0)))
    formula = model.formula(list(data)[:predictors], bool(groups))

    def analysis():
        fit = ma.all_subsets(formula, data, family=model.family, **model.parts)
        fit.coefficients()
        return fit

    analysis()  # which may compile
    seconds, fit = timed(analysis, seconds=0.3, most=9)
    subsets, logliks = sample_of(fit, sampled) if sampled else ([], [fit.models()["loglik"].max()])
    names = R_HURDLES if "hurdle" in model.parts else R_FAMILIES
    job = {"data": data, "formula": formula, "packages": ["glmmTMB"], "models": fit.n_models}
    job["family"] = names.get(model.family, model.family)
    job["parts"] = {R_PARTS[part]: text for part, text in model.parts.items()}
    job["sample"] = [model.formula(terms, bool(groups)) for terms in subsets]
    return seconds, logliks, job


def run(n=600, predictors=10, sampled=3):
    rows = []
    for model in MODELS:  # these go first, so that R is warm for the others
        # `dredge` would vary a part's terms too, so the smallest job has none.
        least = Model(model.family, model.draw, model.mean, dict.fromkeys(model.parts, "~ 1"))
        if "dispersion" not in model.parts:
            rows.append((f"Smallest {model.label}", 1, *contest(least, 60, 1, 0, 0)))
    for groups, models in ((0, CLASSIC + MODELS), (40, MODELS)):
        for model in models:
            label = (
                f"{model.label}{', one factor' * bool(groups)}: n = {n}, {2**predictors:,} models"
            )
            rows.append((label, 100, *contest(model, n, predictors, groups, sampled)))
    peers = in_r("mixed.R", [row[-1] for row in rows])
    for (label, target, seconds, logliks, _), peer in zip(rows, peers, strict=True):
        yield beside_mumin(label, seconds, logliks, peer, target)
