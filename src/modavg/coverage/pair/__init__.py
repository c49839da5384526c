"""Exact coverage and expected length for two nested models."""

from modavg.coverage.pair.nested_pair import MaxLength, MinCoverage, NestedPair

__all__ = ["MaxLength", "MinCoverage", "NestedPair"]
