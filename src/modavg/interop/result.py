"""ImportedResult: the facts that averaging needs of one statsmodels result."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from modavg.arrays import Floats
from modavg.engines.separation import Separation
from modavg.errors import ModavgError
from modavg.interop import result_rows
from modavg.interop.fit import Fit, named_fit
from modavg.interop.library import quiet
from modavg.interop.working_rows import by_influence
from modavg.records.pivot import WorkingFit

DENSITY, PROBABILITY = "density", "probability"

_MOST_SHORTFALL = 1e-3  # in −2ℓ; the estimates are then within 0.03 standard errors
_SEPARATING_STEP = 0.05  # in the linear predictor
_TIED = 1e-4  # of the largest such step: a row that moves less is not among the separated
_UNKNOWN = 1e5  # an error in the linear predictors, like the model's own under separation
_ALIASED = 1e-13  # the least eigenvalue of the estimates' correlations


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportedResult:
    name: str
    result: Any  # without its pandas wrapper
    family: str
    likelihood: str  # of what; only likelihoods of one kind can be weighed against each other
    loglik: float
    n_params: float
    n_obs: int
    coefficients: Mapping[str, int]  # their positions among the result's parameters
    values: tuple[Floats, Floats] | None = None  # parameters and covariance, if not the result's
    terms: Mapping[str, Sequence[str]] | None = None  # where the formula does not give them
    predictor: tuple[str, ...] | None = None  # the coefficients of exog, if it is one predictor
    columns: Mapping[str, Floats] = field(default_factory=dict)  # of any part, by name
    link_name: str = "link"
    link: Any = None  # statsmodels' own, if it turns the predictor into the mean
    bounds: tuple[float, float] = (0.0, math.inf)  # of the mean
    weights: Floats | None = None
    trials: Floats | None = None
    detail: str = ""  # what sets it apart from others of its family
    known: str = ""  # the name of a parameter that was given, not estimated
    quasi: bool = False
    reml: bool = False
    separation: Separation | None = None  # in the result's parameters
    # A slow test for separation, which a model is free of if one that holds it is.
    nested_check: Callable[[], Separation | None] | None = None
    # For the guard, from the result: its rows or else their influence on all the parameters.
    rows: Callable[[Any], tuple[WorkingFit, ...]] | None = None
    influence: Callable[[Any], Floats] = result_rows.influence
    refittable: bool = False  # whether `as_given` knows how to fit it with other columns
    plain: bool = False  # whether our engines define the same fit and standard errors

    @property
    def model(self) -> Any:
        return self.result.model

    @property
    def exog(self) -> Floats:
        return np.asarray(self.model.exog, dtype=float)

    @property
    def endog(self) -> Floats:
        return np.asarray(self.model.endog, dtype=float)

    @property
    def estimate(self) -> Floats:
        every = self.result.params if self.values is None else self.values[0]
        return np.asarray(every, dtype=float)[list(self.coefficients.values())]

    @property
    def covariance(self) -> Floats:
        if not (own := list(self.coefficients.values())):
            return np.empty((0, 0))
        every = self.result.cov_params() if self.values is None else self.values[1]
        given = np.asarray(every, dtype=float)[np.ix_(own, own)]
        if self.separation is None or self.cov_type == "nonrobust":
            return given
        # Separated rows leave no residuals, so a sandwich is sure of where the fitter stopped.
        free = _UNKNOWN * self.separation.whitener[own] @ self.separation.axes
        return np.asarray(given + free @ free.T)

    @property
    def cov_type(self) -> str:
        robust = _is_robust_cox(self.result)
        return "cluster" if robust else str(getattr(self.result, "cov_type", "nonrobust"))

    @property
    def df(self) -> float:
        if not getattr(self.result, "use_t", False):
            return math.inf
        return float(getattr(self.result, "df_resid_inference", self.result.df_resid))

    @property
    def is_mixed(self) -> bool:
        return type(self.model).__name__ == "MixedLM"

    def vector(self, name: str) -> Floats | None:
        """The offset, or the logarithm of the exposure."""
        values = None if type(self.model).__name__ == "OLS" else getattr(self.model, name, None)
        return None if values is None or not np.ndim(values) else np.asarray(values, dtype=float)

    def as_fit(self) -> Fit:
        converged = self.separation or np.all(getattr(self.result, "converged", True))
        if not math.isfinite(self.loglik) or not converged:
            raise not_converged(self.name)
        if self.quasi:
            raise ModavgError(
                'With scale="X2", one dispersion from the global model has to serve every model, '
                "and these models cannot be refitted with it.",
                "Give them one family, one of its usual links and the default cov_type.",
            )
        named = dict(zip(self.coefficients, self.estimate, strict=True))
        counts: Any = {"n_params": self.n_params, "n_obs": self.n_obs, "df": self.df}
        fit = named_fit(self.name, named, self.covariance, self.loglik, terms=self.terms, **counts)
        least = np.square(fit.root / np.sqrt(fit.covariance.diagonal())).sum(axis=1).min(initial=1)
        if least < _ALIASED and self.cov_type == "nonrobust" and not self.separation:
            raise refusal(self.name, "has columns that are aliased", "Remove one of their terms.")
        fit.rows = partial(self._rows, fit.root)
        if found := self.separation:
            fit.separation = replace(found, whitener=found.whitener[[*self.coefficients.values()]])
        return fit

    def _rows(self, root: Floats) -> tuple[WorkingFit, ...]:
        """A robust covariance needs no guard."""
        if self.cov_type != "nonrobust":
            return ()
        with quiet():
            if self.rows is not None:
                return self.rows(self.result)
            try:
                found = self.influence(self.result)
            except (AttributeError, NotImplementedError):  # the model gives no scores
                return ()
        return by_influence(found[:, [*self.coefficients.values()]], root)


def _is_robust_cox(result: Any) -> bool:
    """Its `covariance_type` says "naive" all the same."""
    return type(result.model).__name__ == "PHReg" and result.model.groups is not None


def refusal(name: str, problem: str, remedy: str) -> ModavgError:
    return ModavgError(f"The model {name!r} {problem}.", remedy)


def not_converged(name: str) -> ModavgError:
    return refusal(
        name,
        "did not converge to the maximum of its likelihood",
        "Fit it again with more iterations, another method, or predictors of like size.",
    )


def column_names(model: Any, first: int = 0) -> tuple[str, ...]:
    """Of exog, whose coefficients start at `first`. Some models lose a table's names in fit()."""
    given, size = model.data.orig_exog, model.exog.shape[1]
    labelled = isinstance(given, pd.DataFrame) and given.shape[1] == size
    return tuple(map(str, given.columns if labelled else (model.exog_names or ())[first:][:size]))


def one_predictor(name: str, result: Any, first: int = 0) -> dict[str, Any]:
    """The fields of a result whose coefficients are those of exog, and start at `first`."""
    exog, names = np.asarray(result.model.exog, dtype=float), column_names(result.model, first)
    if len(set(names)) < len(names):
        raise refusal(name, "has two columns of one name", "Remove or rename one.")
    return {
        "name": name,
        "result": result,
        "n_obs": len(exog),
        "n_params": len(result.params),
        "coefficients": {column: first + j for j, column in enumerate(names)},
        "predictor": names,
        "columns": dict(zip(names, exog.T, strict=True)),
    }


def separation_of(
    name: str, result: Any, separable: Any = None, **options: float
) -> Separation | None:
    """Take a Newton step. Under separation it gains nothing, yet moves the linear predictor.

    A fit that is neither separated nor at its maximum is refused.
    `separable` indexes the parameters that multiply exog, if they can be infinite.
    """
    model, params = result.model, np.ravel(result.params, order="F")
    if not len(params):
        return None
    inverse = result.normalized_cov_params  # of the information, even if `cov_type` is robust
    if _is_robust_cox(result):  # which keeps only its sandwich
        inverse = np.linalg.pinv(-model.hessian(params), rtol=0, hermitian=True)
    if inverse is None or not np.all(np.isfinite(inverse)):
        raise not_converged(name)
    score = np.ravel(model.score(params, **options))
    step = np.asarray(inverse) @ score * options.get("scale", 1)
    at_top = abs(step @ score) < _MOST_SHORTFALL
    if at_top and separable is not None and model.exog.size:
        own = np.arange(len(params))[separable].reshape(model.exog.shape[1], -1)
        moves = (model.exog @ step[own]).ravel("F")
        if (most := np.abs(moves).max()) > _SEPARATING_STEP:
            columns = np.kron(np.eye(own.shape[1]), model.exog)
            sides = np.sign(moves) * (np.abs(moves) > _TIED * most)
            if found := Separation.find(columns, sides, np.eye(len(params))[own.ravel("F")]):
                return found
            raise not_converged(name)
    if not at_top or not getattr(result, "converged", True):
        raise not_converged(name)
    return None
