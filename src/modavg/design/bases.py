"""The transforms that learn from the rows fitted: summaries, scales, polynomials and splines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from modavg.arrays import Floats
from modavg.design.limits import MAX_COLUMNS

_MAX_DEGREE = 30


def summary(
    statistic: Callable[..., Any], x: Floats, *args: Any, _state: Any, **options: Any
) -> Any:
    # The rows are complete already.
    options.pop("na_rm", None)
    if not _state:
        _state["value"] = np.asarray(statistic(x, *args, **options)).tolist()
    return _state["value"]


def scale(
    x: Floats, center: float = True, scale: float = True, ddof: int = 1, *, _state: dict[str, Any]
) -> Floats:
    """`center` and `scale` are each TRUE, FALSE or a number, as in R."""
    if not _state:
        origin = x.mean() if center is True else float(center)
        spread = np.sqrt(np.sum((x - origin) ** 2) / (len(x) - ddof))
        unit = spread if scale is True else 1.0 if scale is False else float(scale)
        _state.update(centre=float(origin), unit=float(unit))
    scaled: Floats = (x - _state["centre"]) / _state["unit"]
    return scaled


def poly(x: Floats, degree: int = 1, *, raw: bool = False, _state: dict[str, Any]) -> Any:
    _require_sizes(degree, None)
    if not _state and not raw and degree >= len(pd.unique(x)):
        raise ValueError("the degree must be less than the number of distinct values")
    return _from_formulaic("poly", x, degree, raw=raw, _state=_state)


def b_spline(
    x: Floats, df: int | None = None, knots: Any = None, degree: int = 3, **options: Any
) -> Floats:
    """As in R, the basis continues past the data."""
    _require_sizes(degree, df)
    if "intercept" in options:
        options["include_intercept"] = options.pop("intercept")
    if "Boundary_knots" in options:
        options["lower_bound"], options["upper_bound"] = options.pop("Boundary_knots")
    if knots is not None:
        df, knots = None, np.sort(np.atleast_1d(knots)).tolist()
    options = {"extrapolation": "extend"} | options
    return np.column_stack([*_from_formulaic("bs", x, df, knots, degree, **options).values()])


def cubic_spline(kind: str, x: Floats, df: int | None = None, **options: Any) -> Floats:
    """The basis is centred, or it would repeat the intercept."""
    _require_sizes(3, df)
    options = {"constraints": "center"} | options
    return np.column_stack([*_from_formulaic(kind, x, df, **options).values()])


def natural_spline(
    x: Floats,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    _state: dict[str, Any],
) -> Floats:
    """The basis of R's `ns`: cubic B-splines with no curvature at the ends, straight beyond."""
    if not _state:
        _require_sizes(3, df)
        low, high = sorted(Boundary_knots or (x.min(), x.max()))
        if knots is None:
            shares = np.linspace(0, 1, max(2, (df or 1) + 1 - intercept))[1:-1]
            knots = np.quantile(x[(low <= x) & (x <= high)], shares)
        _state["spline"] = _natural(np.sort(np.atleast_1d(knots)), low, high, intercept)
    spline = _state["spline"]
    inside = np.clip(x, spline.t[0], spline.t[-1])
    basis: Floats = spline(inside)
    beyond = x != inside
    basis[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], 1)
    return basis


def _natural(knots: Floats, low: float, high: float, intercept: bool) -> Any:
    from scipy.interpolate import BSpline

    if not low < high or not np.all((low < knots) & (knots < high)) or len(knots) > MAX_COLUMNS:
        raise ValueError("a knot is not inside the range of the data, so use fewer or other knots")
    sequence = np.r_[[low] * 4, knots, [high] * 4]
    kept = np.eye(len(sequence) - 4)[:, 1 - intercept :]
    curvature = BSpline(sequence, kept, 3)([low, high], 2)
    return BSpline(sequence, kept @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:], 3)


def _from_formulaic(name: str, *args: Any, **options: Any) -> Any:
    # The import is slow, and few formulas need it.
    from formulaic.errors import FormulaicError
    from formulaic.transforms import TRANSFORMS

    try:
        return TRANSFORMS[name](*args, **options)
    except FormulaicError as error:
        raise ValueError(error) from None


def _require_sizes(degree: int, df: int | None) -> None:
    if not 1 <= degree <= _MAX_DEGREE or not (df is None or 1 <= df <= MAX_COLUMNS):
        raise ValueError(f"degree must be from 1 to {_MAX_DEGREE}, and df from 1 to {MAX_COLUMNS}")
