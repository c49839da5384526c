"""statsmodels, which is an extra."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from modavg.errors import ModavgError

# Filters of warnings belong to the process, so one thread at a time may change them.
_FILTERS = threading.RLock()


@contextmanager
def quiet() -> Iterator[None]:
    """Silence statsmodels, for calls whose results are checked afterwards."""
    with _FILTERS, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def statsmodels(module: str) -> Any:
    try:
        return import_module(f"statsmodels.{module}")
    except ImportError:
        raise ModavgError(
            "from_statsmodels needs statsmodels, which is not installed.",
            "Install it with: pip install statsmodels",
        ) from None
