"""The rows of each kind of statsmodels result, for the guard."""

import math
from typing import Any

import numpy as np
from scipy import linalg

from modavg.arrays import Floats
from modavg.interop.working_rows import by_least_squares, by_normal_errors
from modavg.records.pivot import WorkingFit

_LARGEST_GROUP = 2048  # its covariance is factorised whole


def whitened(result: Any) -> tuple[WorkingFit, ...]:
    """Least squares, which statsmodels has freed of weights and correlations."""
    return by_normal_errors(result.model.wexog, result.wresid, np.ones(len(result.wresid)))


def generalised(family: Any, dispersion: float | None, result: Any) -> tuple[WorkingFit, ...]:
    """A model that has the link and the variance of this one of statsmodels' families."""
    model = result.model
    mean, ones = np.asarray(result.predict()), np.ones(len(model.endog))
    counts, slope = getattr(model, "var_weights", ones), family.link.deriv(mean)
    weights = counts * getattr(model, "n_trials", 1) * family.weights(mean)
    return by_least_squares(model.exog, (model.endog - mean) * slope, weights, dispersion, counts)


def grouped(result: Any) -> tuple[WorkingFit, ...]:
    """A linear mixed model, with each group's rows whitened by their fitted covariance."""
    model = result.model
    sizes = [len(rows) for rows in model.exog_li]
    if max(sizes) > _LARGEST_GROUP:
        return ()
    blocks = []
    for g, (exog, endog) in enumerate(zip(model.exog_li, model.endog_li, strict=True)):
        covariance = result.scale * np.eye(len(exog))
        if model.k_re:
            covariance += model.exog_re_li[g] @ np.asarray(result.cov_re) @ model.exog_re_li[g].T
        for variance, matrices in zip(result.vcomp, model.exog_vc.mats, strict=True):
            covariance += variance * np.asarray(matrices[g] @ matrices[g].T @ np.eye(len(exog)))
        both = np.c_[exog, endog - exog @ result.fe_params]
        blocks.append(linalg.solve_triangular(np.linalg.cholesky(covariance), both, lower=True))
    rows, units = np.vstack(blocks), np.repeat(np.arange(len(sizes)), sizes)
    return (WorkingFit(rows[:, :-1], rows[:, -1], 1.0, math.inf, units, "the model"),)


def influence(result: Any) -> Floats:
    """Of each row on every parameter."""
    scores = result.model.score_obs(np.ravel(result.params, order="F"))
    return np.asarray(scores @ result.cov_params())


def cox_influence(result: Any) -> Floats:
    """A row that is never at risk has no score."""
    return np.asarray(np.nan_to_num(result.score_residuals) @ result.cov_params())


def conditional_influence(result: Any) -> Floats:
    model = result.model
    scores = [model.score_grp(g, result.params) for g in range(model._n_groups)]
    return np.asarray(np.array(scores) @ result.cov_params())


def hurdle_influence(zero: Any, count: Any) -> Floats:
    """The scores of the two parts are uncorrelated, so each has its own rows."""
    return np.asarray(linalg.block_diag(influence(zero), influence(count)))
