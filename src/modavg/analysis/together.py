"""Intervals that hold their level together, and not only one at a time."""

from dataclasses import replace

import numpy as np

from modavg.analysis.fitted import Fitted
from modavg.analysis.solve import COLUMNS, solved
from modavg.arrays import Floats, Ints
from modavg.intervals import GLOBAL
from modavg.intervals.procedure import Procedure
from modavg.intervals.simultaneous import for_all_pairs, for_correlated
from modavg.numerics.roots import find_root
from modavg.numerics.student import quantile
from modavg.targets import LinearTargets, Targets


def _degrees_of_freedom(fitted: Fitted, targets: Targets) -> Floats:
    """Those of the t distribution whose tails are as heavy as each target's global pivot's."""
    records = fitted.records_for(Procedure(GLOBAL, 0.95), targets)
    df = np.full(len(targets), GLOBAL.global_fit(records).df)
    if (pivot := records.pivot) is None:
        return df
    wide, narrow = (np.diff(pivot.equal_tails(a, len(df)), axis=0)[0] for a in (0.005, 0.25))

    def gap(which: Ints, inverse: Floats) -> Floats:
        ratio = quantile(1 / inverse, 0.005) / quantile(1 / inverse, 0.25)
        return np.asarray(np.log(ratio * narrow[which] / wide[which]))

    every, (a, b) = np.arange(len(df)), np.full((2, len(df)), [[1e-9], [2.0]])
    ends = a, np.minimum(gap(every, a), 0), b, np.maximum(gap(every, b), 0)
    return 1 / find_root(gap, *ends, np.full(len(df), 1e-9), 0)


def _correlation(fitted: Fitted, targets: Targets) -> Floats:
    """Of the global model's estimates, from the variances of their sums."""
    engine, count = fitted.engine, len(targets)
    forms, whole = engine.tangent(targets), engine.global_estimates
    assert whole is not None
    units = forms.vectors / np.sqrt(whole.of(forms)[1]).T
    sums = (units[:, None] + units).reshape(count * count, -1)
    return whole.of(LinearTargets.of(sums))[1].reshape(count, count) / 2 - 1


def _alphas(fitted: Fitted, alpha: float, targets: Targets, pairs: Ints, all_pairs: bool) -> Floats:
    """For one family of the global model's intervals. As in emmeans, each has its own df."""
    df, which = np.unique(_degrees_of_freedom(fitted, targets), return_inverse=True)
    means = len(np.unique(pairs))
    if all_pairs:
        return np.array([for_all_pairs(means, own, alpha) for own in df.tolist()])[which]
    correlation = _correlation(fitted, targets)
    return np.array([for_correlated(correlation, own, alpha) for own in df.tolist()])[which]


def together(
    fitted: Fitted,
    procedure: Procedure,
    targets: Targets,
    pairs: Ints,
    *,
    all_pairs: bool,
    predicted: bool,
) -> tuple[Floats, str]:
    """`solved` for comparisons of `pairs` of cells, by family and pair, and the adjustment.

    Only intervals that are one model's t intervals have a known joint law, and not those of
    `predicted` random effects. For the others, Bonferroni's inequality keeps whatever guarantee
    each has by itself.
    """
    method, alpha = procedure.method, procedure.alpha
    by_t, size = method.holds_level and not (method.averages or predicted), pairs.shape[1]
    at_risk = ~targets.missing
    if targets.linear is not None:
        at_risk &= targets.linear.vectors.any(axis=1)
    alphas = np.full(len(targets), alpha)
    for family, own in enumerate(at_risk.reshape(-1, size)):
        rows = family * size + np.flatnonzero(own)
        if len(rows) > 1 and by_t:
            alphas[rows] = _alphas(fitted, alpha, targets.take(rows), pairs[family, own], all_pairs)
        elif len(rows) > 1:
            alphas[rows] = alpha / len(rows)
    table = np.empty((len(targets), len(COLUMNS) + 1))
    for each in np.unique(alphas).tolist():
        rows = np.flatnonzero(alphas == each)
        table[rows] = solved(fitted, replace(procedure, level=1 - each), targets.take(rows))
    name = ("Tukey" if all_pairs else "Dunnett") if by_t else "Bonferroni"
    return table, name if (alphas < alpha).any() else "none"
