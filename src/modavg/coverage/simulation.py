"""Coverage and expected length over all the models, by simulation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from modavg.arrays import Floats
from modavg.errors import ModavgError
from modavg.intervals import GLOBAL
from modavg.intervals.procedure import Procedure
from modavg.numerics import parallel
from modavg.records.records import Records, SimulatedRecords

_MOST_DRAWS = 10**9
LENGTH_COST = 16  # solving for limits, against one test of coverage


@dataclass(frozen=True)
class Simulation:
    """`length` is the expected length over the global interval's, if it was asked for. For it,
    a limit that separation makes infinite is taken where Firth's estimates would put it.

    `refused` counts the draws with no sound fit. They count as misses.
    """

    coverage: float
    std_error: float
    draws: int
    refused: int
    length: float | None = None
    length_std_error: float | None = None


def covers(procedure: Procedure, records: Records, truth: Floats) -> Floats:
    with parallel.stage(records.n_problems, 2):
        prepared = procedure.repeated_on(records)
        return procedure.method.covers(prepared, truth, procedure.alpha).astype(float)


def _covers_drawn(procedure: Procedure, drawn: SimulatedRecords) -> Floats:
    """A draw that is separated may have no limit on the side where it seems to miss."""
    method, covered = procedure.method, covers(procedure, drawn.records, drawn.truth)
    if drawn.open_ends is None or not method.holds_level:
        return covered
    missed = np.flatnonzero(covered == 0)
    ends = drawn.open_ends(missed, method.needs_global)
    if (some := np.isinf(ends).any(axis=0)).any():
        own, truth = (
            procedure.repeated_on(drawn.records.take(missed[some])),
            drawn.truth[missed[some]],
        )
        lower, upper = np.where(
            np.isinf(ends[:, some]), ends[:, some], method.limits(own, procedure.alpha)
        )
        covered[missed[some]] = (lower <= truth) & (truth <= upper)
    return covered


def lengths(procedure: Procedure, records: Records, unit: Floats) -> Floats:
    """Values by draw whose mean is the expected length over the global interval's.

    Each is taken as an excess over the global length, which removes the noise that they share.
    """
    method, alpha = procedure.method, procedure.alpha
    with parallel.stage(LENGTH_COST * records.n_problems, method.passes):
        lower, upper = method.limits(procedure.repeated_on(records), alpha)
    least, most = GLOBAL.limits(records, alpha)
    standard = (most - least) * unit
    result: Floats = 1 + ((upper - lower) * unit - standard) / standard.mean()
    return result


def generator(seed: int) -> np.random.Generator:
    if not isinstance(seed, Integral) or seed < 0:
        raise ModavgError(f"The seed {seed!r} is not a whole number from 0 up.", "Try seed=0.")
    return np.random.default_rng(seed)


def check_draws(draws: int) -> None:
    if not isinstance(draws, Integral) or not 2 <= draws <= _MOST_DRAWS:
        raise ModavgError(
            f"draws must be a whole number from 2 to 10^9, not {draws!r}.",
            "20,000 draws give a coverage near 0.95 to about ± 0.0015.",
        )


def mean_and_error(total: float, squares: float, count: int) -> tuple[float, float]:
    mean = total / count
    return mean, math.sqrt(max(squares / count - mean * mean, 0) / count)


def simulation_work(draws: int, length: bool = False) -> int:
    """For the progress bar, which counts a draw for its making and for each use."""
    return draws * (2 + LENGTH_COST * length)


def simulate(
    make: Callable[[int], SimulatedRecords],
    procedures: Sequence[Procedure],
    *,
    draws: int,
    batch: int,
    length: bool,
) -> list[Simulation]:
    """Every procedure on the same data sets, of which `make` gives as many as it is asked for."""
    sums, refused = np.zeros((len(procedures), 3)), 0
    for done in range(0, draws, batch):
        count = min(batch, draws - done)
        with parallel.stage(count):
            drawn = make(count)
        refused += drawn.refused
        for procedure, own in zip(procedures, sums, strict=True):
            own[0] += _covers_drawn(procedure, drawn).sum()
            if length:
                each = lengths(procedure, drawn.records, drawn.unit)
                own[1:] += each.sum(), (each**2).sum()
    return [
        Simulation(
            *mean_and_error(covered, covered, draws),
            draws,
            refused,
            *(mean_and_error(total, squares, draws) if length else (None, None)),
        )
        for covered, total, squares in sums.tolist()
    ]
