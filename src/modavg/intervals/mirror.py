"""The mirror interval, which holds its level for any number of models. docs/methods.md proves it.

Between the global model's limits for the tail areas 0.9α and 0.1α, θ₀ is accepted if
Λ = Σ exp(−C_K/2) is at least as large on the mirror data set as on the observed one. The limits are
the outermost accepted values, or the averaged estimate if that lies further out.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.intervals import mirror_sums
from modavg.intervals.method import ReachingMethod, around_global
from modavg.intervals.mirror_path import MirrorPath, Reflection, largest_area, path, reflect
from modavg.numerics.roots import Segments, last_crossing
from modavg.numerics.student import beyond, quantile
from modavg.records.pivot import GlobalFit
from modavg.records.records import PART, Records, total_of, total_weight

# A margin within rounding of 0 is a tie, and a tie accepts. Ties arise at θ₀ = 0 when the models
# with the target's coefficient have next to no weight.
_TIE = 1e-10
_NEGLIGIBLE = 32.0  # models are left out only if together they are below e^−32 of Λ
_REFERENCES = {
    "Yu & Hoff 2018": "Yu, C. & Hoff, P. D. (2018). Adaptive multigroup confidence intervals with "
    "constant coverage. Biometrika, 105, 319–335.",
}


def _observed(records: Records) -> Floats:
    """ln Λ."""
    alike = records.source.one_data_set and not records.conditional
    sums = (records.take(slice(1)) if alike else records).fold(total_weight)
    return np.resize(sums[0] + np.log(total_of(sums)), records.n_problems)


def _rows_of_tests(owner: Ints) -> tuple[Ints, Ints]:
    """Lay tests out in rows of equal length, so that a row's tests can share a problem's records.

    Returns the test in each cell, where spare cells repeat one, and each test's own cell.
    """
    order, counts = np.argsort(owner, kind="stable"), np.bincount(owner)
    counts = counts[counts > 0]
    length = round(len(owner) / len(counts))
    if (counts == length).all():
        return order.reshape(-1, length), np.argsort(order)
    rows = -(-counts // length)
    first_cell, first_test = length * (np.cumsum(rows) - rows), np.cumsum(counts) - counts
    cells = np.empty(len(owner), dtype=np.int64)
    cells[order] = np.arange(len(owner)) + np.repeat(first_cell - first_test, counts)
    tests = np.repeat(order[first_test], rows * length)
    tests[cells] = np.arange(len(owner))
    return tests.reshape(-1, length), cells


@dataclass(frozen=True)
class _MirrorTests:
    """The tests on one side of some problems. `side` is the sign of t: +1 for a lower limit."""

    records: Records
    fit: GlobalFit
    owner: Ints
    side: Floats
    observed: Floats  # ln Λ

    def _pruned(self, records: Records, unit: Floats, at: Reflection) -> Records:
        """The records, less those that cannot matter on the mirror data: U* ≥ (√U − |δ|)²."""
        source, weighting, kinds = records.source, records.weighting, np.arange(len(records.df))
        if source.n_models <= PART:
            return records
        heaviest = weighting.log_weights(kinds, np.zeros(len(kinds))).max()
        drop = np.maximum(heaviest + math.log(source.n_models) - unit + _NEGLIGIBLE, 0)
        if weighting.is_likelihood:
            growth = np.expm1(np.minimum(2 * drop / weighting.n, 200))
            misfit = weighting.rss * np.exp(at.log_c) * growth
        else:
            misfit = np.where(weighting.known_scale, 2 * drop, math.inf)
        reach = float((np.sqrt(misfit) + np.abs(at.delta)).max() ** 2)
        return replace(records, source=source.pruned(reach))

    def margin(self, which: Ints, at: Reflection) -> Floats:
        """ln Λ(mirror)/Λ(observed)."""
        if not len(which):
            return np.empty(0)
        tests, cells = _rows_of_tests(self.owner[which])
        owner, unit = self.owner[which[tests[:, 0]]], self.observed[which] - at.log_factor
        settings = np.array([self.side[which] * at.delta, np.exp(-at.log_c), unit])[:, tests]
        rows = *self.fit.take(owner)[:2], *settings.transpose(2, 0, 1).reshape(-1, len(owner))
        records = self._pruned(self.records.take(owner), unit, at)
        sums = records.fold(mirror_sums.summarise, *rows, merge=np.add)
        return np.log(np.maximum(sums.T.ravel()[cells], 1e-300)) + _TIE

    def may_reach(self, which: Ints, a: Reflection, b: Reflection) -> Bools:
        """Whether the margin can be 0 between two data sets, by a bound on each model's term."""
        owner, side = self.owner[which], self.side[which]
        # A likelihood falls as c grows. Other weights are bounded one factor at a time.
        if self.records.weighting.is_likelihood:
            log_c = np.minimum(a.log_c, b.log_c)
        else:
            log_c = np.maximum(a.log_c, b.log_c)
        unit = self.observed[which] - np.maximum(a.log_factor, b.log_factor)
        rows = *self.fit.take(owner)[:2], side * a.delta, np.exp(-log_c), unit, side * b.delta
        sums = self.records.take(owner).fold(mirror_sums.summarise_bounds, *rows, merge=np.add)
        return np.asarray(sums[0] >= 1 - _TIE)


@dataclass(frozen=True)
class _LimitSearch:
    tests: _MirrorTests
    path: MirrorPath

    def margin(self, which: Ints, u: Floats) -> Floats:
        return self.tests.margin(which, self.path.reflection(u, self.tests.records.weighting.n))

    def may_accept(self, segments: Segments) -> Bools:
        """Whether a segment that is rejected at both ends may hold an accepted value.

        As r² ≤ 1, ln Λ + κδ²/2 is convex in δ, with κ = n/(mc). So the margin rises at most
        κΔδ²/8 above its chord. That is doubled, and more is added for the bend of the path itself.
        """
        which, a, fa, b, fb = segments
        m, n = self.path.m, self.tests.records.weighting.n
        start, end = self.path.reflection(a, n), self.path.reflection(b, n)
        kappa = 1 if math.isinf(m) else n / m * np.exp(-start.log_c)
        bulge = kappa * (end.delta - start.delta) ** 2 / 4 + (b - a) ** 2 / 64
        # The peak of chord + 4·bulge·λ(1 − λ) is positive just when this holds.
        doubt: Bools = np.sqrt(-fa) + np.sqrt(-fb) < 2 * np.sqrt(bulge)
        # Bounding each model is sharper on long or flat segments, but useless beside a root.
        wide = np.flatnonzero(doubt & (fa < 0) & ((bulge > 4) | (fa + fb > -0.1)))
        if len(wide):
            ends = (Reflection(*(values[wide] for values in side)) for side in (start, end))
            doubt[wide] = self.tests.may_reach(which[wide], *ends)
        return doubt

    def limits(self) -> Floats:
        """The outermost accepted |t| of each test."""
        nodes = np.tile([-self.path.end, 0, self.path.end], (len(self.tests.owner), 1))
        u = last_crossing(self.margin, nodes, self.may_accept, self.tests.records.slack)
        return self.path.statistic(np.maximum(u, -self.path.end))


class Mirror(ReachingMethod):
    name = "mirror"
    description = (
        "mirror intervals, a construction of modavg that inverts tests whose error rate is split "
        "between the two tails according to the fit of all the candidates (after Yu & Hoff 2018)"
    )
    references = _REFERENCES
    needs_global = weighs_all = flat_if_dominated = guarded = True
    rests_on = "the global model is right"
    passes = 5

    def explanation(self, level: float) -> str:
        alpha = 1 - level
        inner, outer = (100 - 200 * a for a in (largest_area(alpha), alpha - largest_area(alpha)))
        return (
            f"A mirror interval lies between the global model's {inner:.10g}% and {outer:.10g}% "
            "intervals, unless it is widened to reach the estimate or by the guard."
        )

    def _summed_over(self, records: Records) -> tuple[Records, GlobalFit]:
        """The records that Λ sums over: the whole set, whatever cut the estimate is under."""
        whole = replace(records.wald or records, conditional=records.conditional, floor=None)
        return replace(whole, pivot=None), self.global_fit(whole)

    def own_limits(self, records: Records, alpha: float) -> tuple[Floats, Floats]:
        whole, fit = self._summed_over(records)
        count = whole.n_problems
        owner, side = np.tile(np.arange(count), 2), np.repeat([1.0, -1.0], count)
        tests = _MirrorTests(whole, fit, owner, side, _observed(whole)[owner])
        t = _LimitSearch(tests, path(fit.df, alpha)).limits()
        return around_global(records, self.global_fit(records), t[:count], t[count:])

    def covers(self, records: Records, value: Floats, alpha: float) -> Bools:
        """Whether the test accepts. The interval also spans any gaps between accepted values."""
        whole, fit = self._summed_over(records)
        if records.pivot is None:
            own = self.global_fit(records)
            below = beyond(fit.df, (own.estimate - value) / own.std_error)
        else:
            below = records.pivot.area_below(value)
        area, most = np.minimum(below, 1 - below), largest_area(alpha)
        accepted: Bools = area >= most
        doubtful = np.flatnonzero(~accepted & (area >= alpha - most))
        if len(doubtful):
            area, side = area[doubtful], np.sign(0.5 - below[doubtful])
            tests = _MirrorTests(whole, fit, doubtful, side, _observed(whole.take(doubtful)))
            pair = quantile(fit.df, area), quantile(fit.df, alpha - area)
            mirror = reflect(*pair, fit.df, whole.weighting.n)
            accepted[doubtful] = tests.margin(np.arange(len(doubtful)), mirror) >= 0
        return accepted
