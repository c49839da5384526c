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


def require_finite(values: Floats, what: str, row: Callable[[int], str]) -> None:
    """Refuse the first value that is undefined, infinite or too large, naming its row."""
    if not values.size or -MAX_MAGNITUDE <= values.min() <= values.max() <= MAX_MAGNITUDE:
        return
    first = tuple(np.argwhere(~(np.abs(values) <= MAX_MAGNITUDE))[0])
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
