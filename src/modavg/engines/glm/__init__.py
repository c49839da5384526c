"""The engine for generalised linear models."""

from modavg.engines.glm.engine import GlmEngine, fit_glm
from modavg.engines.glm.families import is_binary

__all__ = ["GlmEngine", "fit_glm", "is_binary"]
