"""Fit: all that averaging needs to know of one model, whatever fitted it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modavg.arrays import Floats
from modavg.design.limits import MAX_MAGNITUDE
from modavg.engines.separation import Separation
from modavg.errors import ModavgError, listing
from modavg.interop.union import terms_by_name
from modavg.interop.working_rows import by_influence, is_balanced
from modavg.records.pivot import WorkingFit

# As correlations. A numerical Hessian leaves about this much asymmetry, or negative variance.
_ASYMMETRY, _NEGATIVE = 1e-4, 1e-6


class Fit:
    """One model that was fitted by maximum likelihood, for `from_fits` or a `fitter`.

    Parameters
    ----------
    coefficients : dict or pandas.Series
        The estimates by name. A name must mean the same in every model.
    covariance : array_like or pandas.DataFrame
        Of the estimates. A DataFrame is matched by its labels, and may hold other parameters too.
    loglik : float
        The maximised log likelihood.
    n_params : float
        All estimated parameters, those that are not among `coefficients` included.
    n_obs : int
        The n of AICc and BIC: the number of rows or, for Cox's model, of events.
    df : float, optional
        The residual degrees of freedom, for t quantiles. By default, normal quantiles are used.
    terms : dict, optional
        The coefficients of each term, such as ``{"soil": ["soilclay", "soilsand"]}``. A term
        may have none, as a correlation structure has. By default each coefficient is a term,
        except that ``g[b]`` and ``g[c]`` make up ``g``.
    influence : array_like, optional
        A row for each independent unit, with its effect on each coefficient: the units' scores
        times the covariance, which R calls dfbeta. The intervals are then guarded against a wrong
        variance. Without it, `covariance` is taken on trust.

    Examples
    --------
    >>> import modavg as ma
    >>> ma.Fit({"dose": 0.8}, [[0.04]], -61.3, n_params=1, n_obs=40)
    Fit(dose; loglik=-61.3, n_params=1, n_obs=40)
    """

    def __init__(
        self,
        coefficients: "Mapping[str, float] | pd.Series[float]",
        covariance: object,
        loglik: float,
        *,
        n_params: float,
        n_obs: int,
        df: float | None = None,
        terms: Mapping[str, str | Iterable[str]] | None = None,
        influence: object = None,
    ) -> None:
        self.names, self.estimate = _named_numbers(coefficients)
        self.covariance = _matrix(covariance, self.names)
        self.root = _root(self.covariance, self.names)  # root′root is the covariance
        self.loglik = _number("loglik", loglik, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        self.n_params = _number("n_params", n_params, 0, MAX_MAGNITUDE)
        self.n_obs = round(_number("n_obs", n_obs, 1, 2**62))
        self.df = math.inf if df is None else _number("df", df, 1, math.inf)
        self.terms = _terms({} if terms is None else terms, self.names)
        self.separation: Separation | None = None  # if the fitter stopped short of infinity
        # For the guard, which asks only the global model or a few of the best.
        self.rows: Callable[[], tuple[WorkingFit, ...]] = tuple
        if influence is not None:
            self.rows = partial(by_influence, _influence(influence, self), self.root)

    def __repr__(self) -> str:
        counts = f"loglik={self.loglik:g}, n_params={self.n_params:g}, n_obs={self.n_obs}"
        return f"Fit({', '.join(self.names) or 'no coefficients'}; {counts})"


def named_fit(name: str, *numbers: Any, **counts: Any) -> Fit:
    """A Fit whose errors say which model it is."""
    try:
        return Fit(*numbers, **counts)
    except ModavgError as error:
        cause = f"The model {name!r} cannot be used. {error.cause}"
        raise ModavgError(cause, error.remedy) from None


def _number(name: str, value: object, low: float, high: float) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        wanted = "a finite number" if low < 0 else f"a number from {low:g} up"
        raise ModavgError(f"{name} is {value!r}.", f"Give {wanted}, from a fit that converged.")
    return float(value)


def _floats(given: Any, name: str) -> Floats:
    try:
        return np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise ModavgError(f"{name} holds something other than numbers.", "Give numbers.") from None


def _named_numbers(given: object) -> tuple[tuple[str, ...], Floats]:
    if not isinstance(given, Mapping | pd.Series):
        raise ModavgError(
            f"The coefficients are a {type(given).__name__}, which does not name them.",
            'Give a dict or a pandas Series, like {"dose": 0.8, "age": -0.1}.',
        )
    names = tuple(map(str, given.keys()))
    values = _floats(list(given.values()) if isinstance(given, Mapping) else given, "coefficients")
    if values.ndim != 1:
        raise ModavgError("A coefficient has several values.", "Give one number for each name.")
    if len(set(names)) < len(names):
        repeated = (name for name, count in Counter(names).items() if count > 1)
        raise ModavgError(f"Several coefficients are called {listing(repeated)}.", "Rename them.")
    if not (finite := np.abs(values) <= MAX_MAGNITUDE).all():
        raise ModavgError(
            f"There is no finite estimate of {listing(np.array(names)[~finite])}.",
            "Leave out a coefficient that is aliased, and refit a model that did not converge.",
        )
    return names, values


def _matrix(given: object, names: tuple[str, ...]) -> Floats:
    if isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
        rows, columns = ([str(label) for label in labels] for labels in given.axes)
        if lacking := [name for name in names if rows.count(name) != 1 or name not in columns]:
            raise ModavgError(
                f"The covariance does not have one row and column for {listing(lacking)}.",
                "Label it with the coefficients' names, or give a plain array in their order.",
            )
        places = [rows.index(name) for name in names], [columns.index(name) for name in names]
        given = given.to_numpy()[np.ix_(*places)]
    matrix, p = _floats(given, "covariance"), len(names)
    if matrix.shape != (p, p) and not matrix.size == p <= 1:
        raise ModavgError(
            f"There are {p} coefficients, but the covariance has shape {matrix.shape}.",
            "Give a square matrix, with a row and a column for each coefficient.",
        )
    return matrix.reshape(p, p)


def _root(covariance: Floats, names: tuple[str, ...]) -> Floats:
    variances = covariance.diagonal()
    if not (usable := np.isfinite(covariance).all(axis=0) & (variances > 0)).all():
        raise ModavgError(
            f"There are no finite standard errors for {listing(np.array(names)[~usable])}.",
            "Simplify the model, or leave out a parameter that is fixed or on its boundary.",
        )
    errors = np.sqrt(variances)
    correlation = covariance / errors / errors[:, None]
    if np.abs(correlation - correlation.T).max(initial=0) > _ASYMMETRY:
        raise ModavgError(
            "The covariance is not symmetric.",
            "Give the whole matrix, with its rows and columns in one order.",
        )
    sizes, axes = np.linalg.eigh((correlation + correlation.T) / 2)
    if sizes.min(initial=0) < -_NEGATIVE:
        raise ModavgError(
            "The covariance gives a negative variance to a combination of the coefficients.",
            "Give it unrounded, from a fit that converged.",
        )
    root: Floats = (axes * np.sqrt(np.maximum(sizes, 0))).T * errors
    return root


def _influence(given: object, fit: Fit) -> Floats:
    if isinstance(given, pd.DataFrame) and set(fit.names) <= set(given.columns):
        given = given[list(fit.names)]
    rows = _floats(given, "influence")
    remedy = "Give the scores of all the units at the maximum, times the covariance."
    if rows.ndim != 2 or rows.shape[1] != len(fit.names) or len(rows) < 2:
        cause = f"There are {len(fit.names)} coefficients, but influence has shape {rows.shape}."
        raise ModavgError(cause, remedy)
    if not is_balanced(rows, fit.root):
        raise ModavgError("The columns of influence do not add up to 0.", remedy)
    return rows


def _terms(given: object, names: tuple[str, ...]) -> Mapping[str, Sequence[str]]:
    remedy = 'Put each coefficient in one term at most, like {"soil": ["soilclay", "soilsand"]}.'
    if not isinstance(given, Mapping):
        raise ModavgError(f"terms is a {type(given).__name__}, not a dict.", remedy)
    terms = {
        str(term): (str(own),) if np.isscalar(own) or own is None else tuple(map(str, own))
        for term, own in given.items()
    }
    counts = Counter(name for own in terms.values() for name in own)
    if strangers := [name for name in counts if name not in names]:
        raise ModavgError(f"terms lists {listing(strangers)}, which is no coefficient.", remedy)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ModavgError(f"terms lists {listing(repeated)} more than once.", remedy)
    return terms if counts else {**terms_by_name(names), **terms}
