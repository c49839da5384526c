"""The envelope interval, which holds its level if one of the candidates is right.

Model K accepts θ₀ if p_K(θ₀)·u_K ≥ c, where u_K is the p-value of a test that K fits, and
c(1 − ln c) = α. So K accepts θ̂_K ± q·s_K, with a multiplier q that falls to 0 as the test's
statistic rises to its critical value. docs/methods.md has the proof.
"""

import math
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy import special

from modavg.arrays import Bools, Floats, Ints
from modavg.intervals.mata import Mata
from modavg.intervals.method import ReachingMethod
from modavg.numerics import chebyshev
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, load, pointer, row, sqrt, store, where
from modavg.numerics.shapes import require_shapes
from modavg.numerics.student import quantile
from modavg.records.fit_tests import against_span, unit_fit
from modavg.records.pivot import FitTest
from modavg.records.records import Records, squared_error
from modavg.records.source import Block, OneCandidate

_TOLERANCE = 1e-11
# A table row: its length, the critical value, the map from statistic to argument, the series.
_HEAD = 5
_FEW_MODELS = 64
_MATA = Mata()


def fisher_level(alpha: float) -> float:
    """The c with P(U₁U₂ < c) = α."""
    return math.exp(-special.chdtri(4, alpha) / 2)


@lru_cache(maxsize=4096)
def _multipliers(df: float, tested: float, left: float, count: float, alpha: float) -> Floats:
    """The table row for one kind of model. Its series is in √(x/(x + bend)), for statistic x."""
    if not tested:
        return np.array([_HEAD + 2, math.inf, 1, 0, 0, quantile(df, alpha / 2), 0])
    c, exact = fisher_level(alpha), math.isfinite(left)

    def critical(area: float) -> float:
        if exact:
            return float(left * (1 / special.betaincinv(left / 2, tested / 2, area) - 1))
        return float(special.chdtri(tested, area))

    start, most = critical(1 / count), critical(c / count)
    bend = min(left, most)
    low, high = (math.sqrt(x / (x + bend)) for x in (start, most))

    def multiplier(place: Floats) -> Floats:
        square = (low + (high - low) * place) ** 2
        x = bend * square / (1 - square)
        fit = special.fdtrc(tested, left, x / tested) if exact else special.chdtrc(tested, x)
        result: Floats = quantile(df, np.minimum(c / (count * fit), 1) / 2)
        return result

    series = chebyshev.fit(multiplier, _TOLERANCE * quantile(df, c / 2))
    slope = 1 / max(high - low, 1e-12)
    return np.concatenate([[_HEAD + len(series), most, bend, slope, -low * slope], series])


def _table(df: Floats, test: FitTest, kinds: Ints, alpha: float) -> Floats:
    """Rows for these kinds."""
    settings = np.stack([df, test.df, test.residual_df, test.multiplicity], axis=1)[kinds].tolist()
    rows = [_multipliers(*own, alpha) for own in settings]
    table = np.zeros((len(df), max(map(len, rows))))
    for kind, values in zip(kinds, rows, strict=True):
        table[kind, : len(values)] = values
    return table


@kernel
def _reach(
    statistic: Floats,
    kind: Ints,
    misfit: Floats,
    estimate: Floats,
    variance: Floats,
    dispersion: Floats,
    table: Floats,
    settings: tuple[Floats, Floats, Floats],
    out: Floats,
) -> None:
    """By lane: minus the least value accepted, the greatest, and minus the least statistic over
    its critical value."""
    chunks, models, _ = estimate.shape
    kinds, rows, lanes = pointer(kind), pointer(table), out.shape[1]
    for c in range(chunks):
        at = c * WIDTH
        origin, shrink = load(pointer(settings[0]), at), load(pointer(settings[1]), at)
        widening, down, up, least = load(pointer(settings[2]), at), -np.inf, -np.inf, np.inf
        # Where the lanes share their statistics, a model that they all reject is passed over.
        bottom, gentlest = settings[0][at : at + WIDTH].max(), settings[1][at : at + WIDTH].min()
        for i in range(models):
            start = kinds[i] * table.shape[1]
            x, most = max(row(statistic, c, i) - origin, 0.0) * shrink, rows[start + 1]
            least = min(least, x * (1 / most))
            if statistic.shape[2] == 1 and (pointer(statistic)[i] - bottom) * gentlest > most:
                continue
            place = sqrt(x / (x + rows[start + 2])) * rows[start + 3] + rows[start + 4]
            place = min(max(place, 0.0), 1.0)
            q = chebyshev.clenshaw(rows, start + _HEAD, start + int(rows[start]), place)
            s2 = squared_error(variance, misfit, pointer(dispersion), kinds[i], c, i)
            half = where(x <= most, max(q, 0.0) * widening * sqrt(s2), -np.inf)
            down, up = max(down, half - row(estimate, c, i)), max(up, half + row(estimate, c, i))
        store(pointer(out), at, down)
        store(pointer(out), lanes + at, up)
        store(pointer(out), 2 * lanes + at, -least)


def _summarise(
    test: FitTest, alpha: float, records: Records, block: Block, *settings: Floats
) -> Floats:
    table = _table(records.df, test, np.flatnonzero(np.bincount(block.kind)), alpha)
    statistic = block.misfit if block.lack_of_fit is None else block.lack_of_fit
    out = np.empty((3, len(block.estimate) * WIDTH))
    by_lane = ((setting, out.shape[1:]) for setting in settings)
    require_shapes((records.dispersion, (len(table), 2)), *by_lane)
    _reach(statistic, *block.arrays, records.dispersion, table, settings, out)  # type: ignore[arg-type]
    return out


def _least_misfit(_: Records, block: Block) -> Floats:
    return np.broadcast_to(block.misfit.min(axis=1), block.estimate.shape[::2]).reshape(1, -1)


def widening_of(records: Records, alpha: float) -> Floats:
    """How much longer than t's the pivot's intervals are, out where the candidates' limits lie."""
    fit, count = records.global_fit or unit_fit(records.n_problems), records.n_problems
    if records.pivot is None:
        return np.ones(count)
    area = math.sqrt(alpha * fisher_level(alpha)) / 2
    lower, upper = records.pivot.equal_tails(area, count)
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = (upper - lower) / (2 * quantile(fit.df, area) * fit.std_error)
    return np.where(np.isfinite(ratio), np.maximum(ratio, 1), 1)


def accepted(records: Records, alpha: float) -> tuple[Floats, Floats, Floats]:
    """The least and the greatest value accepted, and the best candidate's lack of fit.

    That is its test's statistic over the critical value. Above 1, nothing is accepted.
    """
    whole = replace(records.wald or records, conditional=False, floor=None, pivot=None)
    test, origin = records.fit_test, np.zeros(records.n_problems)
    if test is None:
        assert whole.global_fit is not None
        test = against_span(len(whole.df) - 1, len(whole.df) - 1, whole.global_fit.df)
    if test.relative:
        origin = whole.fold(_least_misfit, merge=np.minimum)[0]
    widening = widening_of(records, alpha)
    settings = origin, np.maximum(widening, test.slack) ** -2.0, widening
    down, up, best = whole.fold(partial(_summarise, test, alpha), *settings, merge=np.maximum)
    return 0.0 - down, up, -best


def _averaged(records: Records) -> Records:
    """Those of the MATA interval that the envelope spans."""
    return replace(records, floor=None, wald=None, pivot=None)


class Envelope(ReachingMethod):
    name = "envelope"
    description = (
        "envelope intervals, a construction of modavg that spans every value which some candidate "
        "accepts by Fisher's combination of its own test and a test of its fit, and the "
        "model-averaged tail area interval (Turek & Fletcher 2012)"
    )
    references = Mata.references
    weighs_all = guarded = tests_fit = True
    rests_on = "one of the candidates is right"
    passes = 5

    def explanation(self, level: float) -> str:
        return (
            "An envelope interval spans the intervals of all the candidates that the data do not "
            "reject, each shorter the worse its model fits."
        )

    def own_limits(self, records: Records, alpha: float) -> tuple[Floats, Floats]:
        lower, upper, _ = accepted(records, alpha)
        averaged, count = _averaged(records), records.n_problems
        some = lower <= upper
        twice = averaged.take(np.tile(np.arange(count), 2))
        below, through = _MATA.distribution(twice, np.where(some, [lower, upper], 0).ravel())
        spanned = some & (below[:count] <= alpha / 2) & (through[count:] >= 1 - alpha / 2)
        if len(short := np.flatnonzero(~spanned)):
            least, most = _MATA.limits(averaged.take(short), alpha)
            lower[short] = np.minimum(lower[short], least)
            upper[short] = np.maximum(upper[short], most)
        return lower, upper

    def covers(self, records: Records, value: Floats, alpha: float) -> Bools:
        """Apart from the reach to the estimate, which can only add to the coverage."""
        whole, test = records.wald or records, records.fit_test
        covered = np.zeros(records.n_problems, dtype=bool)
        if whole.source.n_models > _FEW_MODELS and not (test and test.relative):
            # The first candidate is the global model, if that is one, and settles most draws.
            first = replace(records, wald=replace(whole, source=OneCandidate(whole.source, 0)))
            lower, upper, _ = accepted(first, alpha)
            covered = (lower <= value) & (value <= upper)
        if len(left := np.flatnonzero(~covered)):
            covered[left] = self._spans(records.take(left), value[left], alpha)
        return covered

    def _spans(self, records: Records, value: Floats, alpha: float) -> Bools:
        lower, upper, _ = accepted(records, alpha)
        low_enough, high_enough = lower <= value, value <= upper
        missed = np.flatnonzero(~(low_enough & high_enough))
        if len(missed):
            below, through = _MATA.distribution(_averaged(records).take(missed), value[missed])
            low_enough[missed] |= through >= alpha / 2
            high_enough[missed] |= below <= 1 - alpha / 2
        covered: Bools = low_enough & high_enough
        return covered
