"""Formula + data → matrix, terms and targets."""

from modavg.design.build import build_design
from modavg.design.design import Design, Term
from modavg.design.frames import as_frame
from modavg.design.linear_forms import parse_constraint
from modavg.design.sample import Rows
from modavg.design.targets import (
    Contrast,
    Linear,
    MeanAt,
    Resolved,
    Target,
    contrast,
    linear,
    mean_at,
    resolve,
)
from modavg.design.union import build_union

__all__ = [
    "Contrast",
    "Design",
    "Linear",
    "MeanAt",
    "Resolved",
    "Rows",
    "Target",
    "Term",
    "as_frame",
    "build_design",
    "build_union",
    "contrast",
    "linear",
    "mean_at",
    "parse_constraint",
    "resolve",
]
