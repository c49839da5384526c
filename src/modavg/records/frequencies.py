"""The guard where whole weights count rows, as in a table of frequencies.

Two things can be wrong, and each has its sandwich. The counted rows may not be independent, as when
the weights are a survey's, which shows between the samples that share their predictors. Or they may
vary more than the family allows, which shows once they are written out.
"""

from dataclasses import replace

import numpy as np

from modavg.arrays import Floats
from modavg.records.pivot import WorkingFit

_MOST_ROWS = 2**16


def with_frequencies(
    fit: WorkingFit, counts: Floats, design: Floats, *, counted: bool = False
) -> tuple[WorkingFit, ...]:
    """`fit` has a block of lines for each linear predictor, and in each a line for each count.

    Weights that are known to be `counted` rows have only the guard that those rows would have.
    """
    if fit.sampling_weights or (counts == 1).all() or not np.allclose(counts, np.round(counts)):
        return (fit,)
    lines = len(fit.matrix) // len(counts)
    if counted:
        return (_written_out(fit, counts, lines),)
    samples = np.unique(design, axis=0, return_inverse=True)[1].ravel()
    return replace(fit, units=np.tile(samples, lines)), _written_out(fit, counts, lines)


def _written_out(fit: WorkingFit, counts: Floats, lines: int) -> WorkingFit:
    """Past a limit a copy stands for several, which keeps the sums and costs degrees of freedom."""
    n = len(counts)
    copies = np.clip(np.round(counts), 1, _MOST_ROWS // n + 1).astype(np.int64)
    own = np.repeat(np.arange(n), copies)
    rows, each = (own + n * np.arange(lines)[:, None]).ravel(), np.tile(own, lines)
    return replace(
        fit,
        matrix=fit.matrix[rows] / np.sqrt(copies[each, None]),
        residuals=fit.residuals[rows] / np.sqrt(counts[each]),
        units=np.tile(np.arange(len(own)), lines) if lines > 1 else None,
    )
