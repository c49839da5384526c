"""The best models of a large linear set. They lie in the best subtrees, so only those are read."""

import math
from functools import partial

import numpy as np

from modavg.criteria import Weighting
from modavg.records.quadratic.bundles import Bundles
from modavg.records.quadratic.form import Planner
from modavg.records.ranking import Ranking, ScoredModels, contenders, gather, merged

MOST_BY_SUBTREES = 1024


def _task(bundles: Bundles, weighting: Weighting, top: int, start: int, stop: int) -> Ranking:
    """A ranking of whole subtrees, each by its best model's log weight."""
    best, total = bundles.totals(weighting, start, stop)
    log_total = float(np.logaddexp.reduce(best + np.log(np.maximum(total, 1))))
    firsts = start + bundles.subtree * np.arange(len(best))
    return merged(top, [Ranking(firsts, firsts, best, best, log_total, stop - start)])


def by_subtrees(models: ScoredModels, planner: Planner, bundles: Bundles, top: int) -> Ranking:
    task = partial(_task, bundles, models.weighting, top)
    subtrees, pieces, least = gather(top, models.over_models(task)), [], -math.inf
    for first, best in zip(subtrees.ranks.tolist(), subtrees.log_weight, strict=True):
        if best < least - 1e-6:
            break
        plan = planner.plan(first, first + bundles.subtree)
        scores = plan.size, plan.misfit
        pieces.append(contenders(models.weighting, -math.inf, least, first, scores))
        pieces = [merged(top, pieces)]
        least = pieces[0].log_weight[-1] if len(pieces[0].ranks) == top else least
    return pieces[0]._replace(log_total=subtrees.log_total, n_models=subtrees.n_models)
