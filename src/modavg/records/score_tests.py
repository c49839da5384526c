"""Rao's score test of each term that a model leaves out. It needs that model's fit alone."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from modavg.arrays import Floats
from modavg.records.pivot import WorkingFit

_SPANNED = 1e-7  # of a column's length


def _axes(columns: Floats, lengths: Floats) -> Floats:
    """An orthonormal basis of what is left of columns that had these lengths."""
    axes, singular, _ = np.linalg.svd(columns / np.maximum(lengths, 1e-300), full_matrices=False)
    return np.asarray(axes[:, singular > _SPANNED], dtype=float)


def score_tests(fit: WorkingFit, columns: Floats, terms: Sequence[range], slack: float) -> Floats:
    """The p-value of adding each term's `columns`, which are whitened as the fit's own are.

    The statistics are divided by the square of `slack`.
    """
    own = np.linalg.qr(fit.matrix)[0]
    left, lengths = columns - own @ (own.T @ columns), np.linalg.norm(columns, axis=0)
    chances = np.ones(len(terms))
    for i, term in enumerate(terms):
        scores = fit.residuals @ _axes(left[:, term], lengths[term])
        if len(scores):
            chances[i] = special.chdtrc(len(scores), scores @ scores / fit.dispersion / slack**2)
    return chances
