import warnings

import pytest

import modavg as ma
from modavg.engines.glm.engine import GlmEngine


@pytest.fixture(autouse=True)
def _quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ma.ModavgWarning)
        yield


@pytest.fixture
def _delta_method(monkeypatch):
    """The limits of large samples, which are other software's at any size."""
    monkeypatch.setattr(GlmEngine, "_penalised", property(lambda _: None))
