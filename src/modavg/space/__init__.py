"""Which subsets of the terms are candidates."""

from modavg.space.diagram import END, NONE, Space
from modavg.space.listed import from_list
from modavg.space.rules import Rules, from_rules

__all__ = ["END", "NONE", "Rules", "Space", "from_list", "from_rules"]
