"""statsmodels, which is an extra."""

from importlib import import_module
from typing import Any

from modavg.errors import ModavgError


def statsmodels(module: str) -> Any:
    try:
        return import_module(f"statsmodels.{module}")
    except ImportError:
        raise ModavgError(
            "Mixed models and from_statsmodels need statsmodels, which is not installed.",
            'Install it with: pip install "modavg[statsmodels]"',
        ) from None
