"""Plots of a ModelSet or a NestedPair. Each draws on `ax`, or on new axes, and returns them."""

from modavg.report.plots.checks import residuals
from modavg.report.plots.curves import prediction
from modavg.report.plots.margins import contrasts, means, slopes
from modavg.report.plots.pairs import bound_curve, coverage_curve, length_curve
from modavg.report.plots.sets import coefficients, models
from modavg.report.plots.targets import confidence_distribution, coverage, estimates

__all__ = [
    "bound_curve",
    "coefficients",
    "confidence_distribution",
    "contrasts",
    "coverage",
    "coverage_curve",
    "estimates",
    "length_curve",
    "means",
    "models",
    "prediction",
    "residuals",
    "slopes",
]
