"""The bound, and Theorems 3 and 4, of Kabaila (2018), as tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from modavg.coverage.pair.nested_pair import NestedPair, numbers
from modavg.criteria import Criterion
from modavg.docstrings import documented

if TYPE_CHECKING:
    import pandas as pd

# Crowded towards 1, where the bound falls fastest.
_RHO_MAX = tuple(np.sin(np.linspace(0, np.pi / 2, 41)))
_SIZES = tuple(10**k for k in range(2, 13, 2))


def _table(rows: Sequence[Sequence[float]], columns: str) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows, columns=columns.split())


def _sizes(n: ArrayLike) -> list[Any]:
    """Whole numbers as integers; NestedPair refuses the rest."""
    return [int(size) if size % 1 == 0 else size for size in numbers("n", n).ravel().tolist()]


@documented
def bound_curve(
    pair: NestedPair,
    rho_max: ArrayLike | None = None,
    *,
    method: str = "mirror",
    level: float = 0.95,
) -> pd.DataFrame:
    """The upper bound on the minimum coverage of an all-subsets interval, by |ρ|max.

    It is the minimum coverage of `pair` with each of these values in place of its own ρ.

    Parameters
    ----------
    {pair}
    rho_max : array_like, optional
        By default, 41 values from 0 to 1.
    {pair_method}

    Returns
    -------
    pandas.DataFrame
        Columns ``rho_max``, ``coverage`` and the ``gamma`` at which it lies.

    Examples
    --------
    {two_models}
    >>> from modavg.coverage.pair import bound_curve
    >>> bound_curve(pair, [0.7], method="mata")["coverage"].round(3).tolist()
    [0.931]
    """
    values = numbers("rho_max", _RHO_MAX if rho_max is None else rho_max).ravel().tolist()
    rows = [
        (rho, *replace(pair, rho=rho).min_coverage(method=method, level=level)) for rho in values
    ]
    return _table(rows, "rho_max coverage gamma")


@documented
def large_n_coverage(
    n: ArrayLike = _SIZES,
    *,
    p: int,
    rho: float,
    criterion: Criterion = "bic",
    method: str = "mirror",
    level: float = 0.95,
    effect: float = 0.1,
    epsilon: float = 0.05,
) -> pd.DataFrame:
    """Theorem 3: p is fixed and n grows. The theorem is about MATA with BIC.

    Parameters
    ----------
    n : array_like
        The numbers of rows.
    p, rho, criterion : int, float and str
        As for `NestedPair`.
    {pair_method}
    effect : float, default 0.1
        A fixed coefficient that is not 0 has γ = effect·√n.
    epsilon : float, default 0.05
        A model wins if its weight exceeds 1 − ε.

    Returns
    -------
    pandas.DataFrame
        By ``n``: ``min_coverage``, which tends to 0, and its ``gamma``; at the fixed coefficient,
        ``coverage_effect`` and the chance that ``global_wins``; and at a coefficient of 0,
        ``coverage_null`` and the chance that ``submodel_wins``.

    Examples
    --------
    >>> from modavg.coverage.pair import large_n_coverage
    >>> large_n_coverage([100], p=10, rho=0.9, method="mata")["min_coverage"].round(3).tolist()
    [0.808]
    """
    template = NestedPair(m=3, p=p, rho=rho, criterion=criterion)
    rows = []
    for size in _sizes(n):
        pair = replace(template, m=size - p)
        gamma = numbers("effect", effect) * math.sqrt(size)
        a = pair.min_coverage(method=method, level=level)
        b = (
            pair.coverage(gamma, method=method, level=level),
            1 - pair.weight_exceeds(epsilon, gamma),
        )
        c = pair.coverage(0, method=method, level=level), pair.weight_exceeds(1 - epsilon)
        rows.append((size, *a, *b, *c))
    return _table(
        rows, "n min_coverage gamma coverage_effect global_wins coverage_null submodel_wins"
    )


def large_p_weight(
    n: ArrayLike = _SIZES, *, m: int, criterion: Criterion = "bic", epsilon: float = 0.05
) -> pd.DataFrame:
    """Theorem 4: m is fixed and n grows.

    Parameters
    ----------
    n : array_like
        The numbers of rows.
    m, criterion : int and str
        As for `NestedPair`.
    epsilon : float, default 0.05
        A weight.

    Returns
    -------
    pandas.DataFrame
        By ``n``, the largest ``probability``, over all γ, that the submodel's weight exceeds ε.

    Examples
    --------
    >>> from modavg.coverage.pair import large_p_weight
    >>> large_p_weight([100], m=5)["probability"].round(2).tolist()
    [0.51]
    """
    template = NestedPair(m=m, p=1, rho=0, criterion=criterion)
    rows = [(size, replace(template, p=size - m).weight_exceeds(epsilon)) for size in _sizes(n)]
    return _table(rows, "n probability")
