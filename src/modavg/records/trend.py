"""A second guard for normal errors, which borrows strength from all the rows.

Where a few rows with high leverage decide an estimate, the sandwich rests on their few residuals,
and is far too small whenever those happen to be. So the size of the residuals is also regressed on
the columns, as in Glejser's test. If it has a trend, the fitted sizes stand in for the residuals.
"""

from typing import NamedTuple

from scipy import special

from modavg.arrays import Floats
from modavg.records.meat import FittedSizes, RowSums, by_rows
from modavg.records.pivot import WorkingFit

# With no leverage above this, every sandwich has about 500 degrees of freedom or more.
HIGH_LEVERAGE = 0.002
_LEAST_SIZE = 0.3  # of the mean size: a line through the sizes can dip below 0


class Trend(NamedTuple):
    meat: Floats
    strength: float


def trend_of(fit: WorkingFit, root: Floats, sums: RowSums, alone: int) -> Trend | None:
    """`alone` rows have leverage 1."""
    tested, (count, total, squares) = len(root) - alone - 1, sums.powers[:3].tolist()
    if tested < 1 or not total > 0:
        return None
    mean = total / count
    slopes = sums.sized - mean * sums.plain
    explained = float(slopes @ slopes)
    statistic = explained / tested / max((squares - total * mean - explained) / fit.df, 1e-300)
    strength = min(-special.ndtri(special.fdtrc(tested, fit.df, statistic)) - 1, 1)
    if not strength > 0:
        return None
    smooth = by_rows(fit, root, FittedSizes(slopes @ root, mean, _LEAST_SIZE * mean))
    return Trend(smooth.meat * (squares / smooth.powers[2]), float(strength))
