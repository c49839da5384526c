"""The object that users hold, and the ways to make one."""

from modavg.model_set.build import all_subsets, candidates, constrained
from modavg.model_set.model_set import ModelSet

__all__ = ["ModelSet", "all_subsets", "candidates", "constrained"]
