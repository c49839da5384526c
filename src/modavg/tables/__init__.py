"""Files to data frames, and results to files."""

from modavg.tables.read import read_table

__all__ = ["read_table"]
