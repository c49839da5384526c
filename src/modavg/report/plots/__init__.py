"""Plots of a ModelSet or a NestedPair. Each draws on `ax`, or on new axes, and returns them."""

from modavg.report.pair_plots import bound_curve, coverage_curve, length_curve
from modavg.report.plots.data import prediction, residuals
from modavg.report.plots.sets import coefficients, models
from modavg.report.plots.targets import confidence_distribution, coverage, estimates

__all__ = [
    "bound_curve",
    "coefficients",
    "confidence_distribution",
    "coverage",
    "coverage_curve",
    "estimates",
    "length_curve",
    "models",
    "prediction",
    "residuals",
]
