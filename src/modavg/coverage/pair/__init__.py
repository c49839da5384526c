"""Exact coverage and expected length for two nested models."""

from modavg.coverage.pair.nested_pair import MaxLength, MinCoverage, NestedPair
from modavg.coverage.pair.theorems import bound_curve, large_n_coverage, large_p_weight

__all__ = [
    "MaxLength",
    "MinCoverage",
    "NestedPair",
    "bound_curve",
    "large_n_coverage",
    "large_p_weight",
]
