"""The global minimum of a curve over γ from 0 to ∞."""

from collections.abc import Callable

import numpy as np

from modavg.arrays import Floats
from modavg.coverage.pair.panels import inaccurate

_MOST_ROUNDS = 80
_AROUND_VERTEX = np.array([-0.06, -3e-3, -1e-4, 0, 1e-4, 3e-3, 0.06])


def _trials(x: Floats, y: Floats) -> Floats:
    """Points about the vertex of the parabola through a dip; the midpoints serve a corner."""
    left, right = np.diff(y) / np.diff(x)
    middles = (x[:-1] + x[1:]) / 2
    vertex = middles[0] + (middles[1] - middles[0]) * left / (left - right)
    trials: Floats = np.append(vertex + (x[2] - x[0]) / 2 * _AROUND_VERTEX, middles)
    return np.extract((trials > x[0]) & (trials < x[2]), trials)


def _open_dips(x: Floats, y: Floats, tolerance: float) -> list[slice]:
    """The dips that could still hide a value more than `tolerance` below the least so far."""
    fall, rise, step = y[:-2] - y[1:-1], y[2:] - y[1:-1], np.diff(x)
    # A convex curve stays above each chord's extension. Noise is not extended far.
    ratio = np.clip(step[1:] / step[:-1], 1 / 30, 30)
    room = np.maximum(fall * ratio, rise / ratio)
    dips = (fall >= 0) & (rise >= 0) & (np.maximum(fall, rise) > tolerance)
    dips &= (y[1:-1] - room < y.min() - tolerance) & (x[2:] - x[:-2] > 1e-10 * x[2:])
    return [slice(i, i + 3) for i in np.flatnonzero(dips)]


def minimise(f: Callable[[Floats], Floats], grid: Floats, tolerance: float) -> tuple[float, float]:
    """The least value and its γ. The grid starts at 0, ends at ∞, and resolves every dip."""
    values = f(grid)
    x, y, at_infinity = grid[:-1], values[:-1], values[-1]
    for _ in range(_MOST_ROUNDS):
        trials = [_trials(x[dip], y[dip]) for dip in _open_dips(x, y, tolerance)]
        if y[0] == y.min() and y[1] - y[0] > tolerance:  # a dip may hide beside the first point
            trials.append(x[1] * np.array([0.003, 0.02, 0.1, 0.4]))
        if not trials:
            break
        new = np.concatenate(trials)
        x, first = np.unique(np.append(x, new), return_index=True)
        y = np.append(y, f(new))[first]
    else:
        raise inaccurate("the search over γ does not converge")
    least = min(y.min(), at_infinity)
    for value, gamma in ((y[0], 0.0), (at_infinity, np.inf)):
        if value <= least + 2 * tolerance:
            return float(least), gamma
    return float(least), float(x[y.argmin()])
