"""The sizes past which a design is refused."""

from collections.abc import Callable

import numpy as np

from modavg.arrays import Floats
from modavg.errors import ModavgError

MAX_COLUMNS = 1_000
MAX_FORMULA_LENGTH = 100_000
# Sums of squares of such values, over any number of rows, stay far from overflow.
MAX_MAGNITUDE = 1e100


def too_many_columns(cause: str) -> ModavgError:
    return ModavgError(
        f"{cause}, and a model matrix may have at most {MAX_COLUMNS:,} columns.",
        "Use fewer predictors, fewer levels or interactions of lower order.",
    )


def surely_finite(values: Floats) -> bool:
    """A test in one pass, which only values near the limit fail needlessly."""
    flat = values.ravel("K")
    with np.errstate(all="ignore"):
        return bool(flat @ flat < MAX_MAGNITUDE**2)


def require_finite(values: Floats, what: str, row: Callable[[int], str]) -> None:
    """Refuse the first value that is undefined, infinite or too large, naming its row."""
    if surely_finite(values) or not len(wrong := np.argwhere(~(np.abs(values) <= MAX_MAGNITUDE))):
        return
    first = tuple(wrong[0])
    value, where = values[first], row(int(first[0]))
    if np.isfinite(value):
        raise ModavgError(
            f"{what!r} is {value:g} in {where}, past the limit of {MAX_MAGNITUDE:g}.",
            "Correct the value, or use larger units.",
        )
    raise ModavgError(
        f"{what!r} is {'undefined' if np.isnan(value) else 'infinite'} in {where}.",
        "Correct the value, leave the row out, or use a transform that is defined there "
        "(a logarithm needs values above 0).",
    )
