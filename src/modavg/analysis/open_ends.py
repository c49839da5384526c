"""The sides on which separated data set no limit to a target."""

import numpy as np

from modavg.analysis.fitted import Fitted
from modavg.arrays import Floats
from modavg.engines.separation import plausible, widest
from modavg.intervals.procedure import Procedure
from modavg.targets import Targets


def _rested_on(fitted: Fitted, procedure: Procedure) -> list[int | None]:
    """The ranks of the models that the interval's level rests on. None is the global model."""
    if fitted.only is not None:
        return [fitted.only]
    if not procedure.method.holds_level:
        return []
    if procedure.method.needs_global:
        return [None]
    ranking = fitted.ranking
    return list(ranking.ranks[plausible(ranking.log_weight)].tolist())


def open_ends(fitted: Fitted, procedure: Procedure, targets: Targets) -> Floats:
    """(2, targets): the values that the lower and the upper limits must reach, or NaN."""
    engine, found = fitted.engine, []
    for rank in _rested_on(fitted, procedure):
        if (separation := engine.separation(rank)) is not None:
            fit = (
                engine.global_estimates if rank is None else engine.store.estimates(rank, rank + 1)
            )
            assert fit is not None
            std_errors = np.sqrt(fit.of(targets)[1][0])
            found.append(separation.open_ends(targets, fit.parameters[0], std_errors))
    return widest(found, len(targets))
