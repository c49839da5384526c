"""A method's upper limit as a function of x = γ̂, solved once and then used for every γ.

The interval is θ̂ + se·[−U(−x), U(x)]. V = U + ρx is the same limit, measured from the submodel's
estimate. The table is a Chebyshev series on each panel of τ = asinh x. A panel holds V, so that a
limit exactly on the submodel's estimate stays there, or U where V is large enough to swamp it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.coverage.pair.models import TwoModels
from modavg.coverage.pair.panels import coefficients, inaccurate, rule, split
from modavg.intervals import Method
from modavg.numerics.chebyshev import clenshaw
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import pointer
from modavg.numerics.shapes import require_shapes
from modavg.numerics.student import quantile

_NODES = 17
_NEAR = 5.0  # the τ up to which V is always held
_INNER_EDGES = (*np.arange(0, 2.5, 0.25), 2.5, 3.0, 3.5, 4.0)
_OUTER_EDGES = (6.5, 8.0, 11.0, 15.0, *np.arange(20.0, 321, 6))  # x² must not overflow
_NEGLIGIBLE_LOG_ODDS = -60.0
_NARROW = 1e-4  # a panel this narrow is closing in on a jump or a corner
_JUMP = 1e-5  # an error in the limits that is far above their noise
_MOST_PANELS = 20_000
# Where a crowd of panels fails by no more than the root finders' error, that is what is left.
_CROWD, _NOISE = 100, 3e-11
_SHARP = 0.05  # below this √(1 − ρ²), the chance of a miss is nearly a step in V


@kernel
def _evaluate(edges: Floats, series: Floats, tau: Floats, panel: Ints, out: Floats) -> None:
    for i in range(len(tau)):
        k = panel[i]
        y = (tau[i] - edges[k]) / (edges[k + 1] - edges[k])
        out[i] = clenshaw(pointer(series), k * _NODES, (k + 1) * _NODES, y)


@dataclass(frozen=True)
class LimitTable:
    models: TwoModels
    edges: Floats
    series: Floats
    holds_v: Bools
    corners: Floats  # the τ on both sides of each jump, corner or narrow feature
    blur: Floats  # by panel: the noise in the limits, where it could not be ruled out as harmless

    def limits(self, tau: Floats) -> tuple[Floats, Floats]:
        """U and V. Past the last edge the submodel has no weight, and U is constant."""
        inside = np.clip(tau, self.edges[0], self.edges[-1])
        panel = np.searchsorted(self.edges[1:-1], inside)
        held = np.empty(tau.shape)
        require_shapes((self.series, (len(self.edges) - 1, _NODES)))
        _evaluate(self.edges, self.series, inside.ravel(), panel.ravel(), held.ravel())
        shift, is_v = self.models.rho * np.sinh(tau), self.holds_v[panel]
        return held - shift * is_v, held + shift * ~is_v

    def blurred(self, sign: int) -> "LimitTable":
        """The table with every limit moved up, or down, by its noise."""
        series = self.series.copy()
        series[:, 0] += sign * self.blur
        return replace(self, series=series)

    def _samples(self, narrowest: float) -> Floats:
        wide = np.diff(self.edges) > narrowest
        return _nodes(self.edges[:-1][wide], self.edges[1:][wide])[:, 1:].ravel()

    @property
    def far_limit(self) -> float:
        """U at the end of the table."""
        return float(self.limits(self.edges[-1:])[0][0])

    def settles_at(self, tolerance: float) -> float:
        """The |x| past which U stays within this share of its far limit; ∞ if it still moves."""
        tau = self._samples(0)
        gap = np.abs(self.limits(tau)[0] - self.far_limit)
        last = np.abs(tau[gap > tolerance * abs(self.far_limit)]).max(initial=0)
        return math.sinh(last + 0.1) if last < self.edges[-1] - 1 else math.inf

    def breaks(self) -> Floats:
        """Where an integral is cut. Between these, a step in V shows at the ends of a panel."""
        if self.models.s > _SHARP:
            return self.corners
        return np.unique(np.concatenate([self.corners, self._turning_points(), [0.0]]))

    def _turning_points(self) -> Floats:
        tau = self._samples(_NARROW)
        slope = np.sign(np.diff(self.limits(tau)[1]))
        clear = self.blur[np.searchsorted(self.edges[1:-1], tau[1:-1])] == 0
        turns = np.flatnonzero(
            (slope[:-1] * slope[1:] < 0) & clear & (np.abs(tau[1:-1]) < 2 * _NEAR)
        )
        centre, reach = tau[turns + 1], np.maximum(np.diff(tau)[turns], np.diff(tau)[turns + 1])
        for _ in range(5):
            trial = centre[:, None] + reach[:, None] * np.linspace(-1, 1, 65)
            height = slope[turns, None] * self.limits(trial)[1]
            centre, reach = trial[np.arange(len(turns)), height.argmax(axis=1)], reach / 32
        return centre


def _nodes(a: Floats, b: Floats) -> Floats:
    return a[:, None] + (b - a)[:, None] * rule(_NODES).nodes


def _first_edges(models: TwoModels, alpha: float) -> Floats:
    """Out to where the submodel's weight is nothing, even times x².

    At |x| = 2ρt the submodel fits the mirror data set exactly. With a large p that makes a bump
    in the mirror's limits, narrow enough to fall between nodes, so an edge is put on it.
    """
    bump = 2 * models.rho * float(quantile(models.m, alpha / 2))
    edges = [*_INNER_EDGES, _NEAR]
    for edge in _OUTER_EDGES:
        x = np.maximum(np.sinh(edges[-1:]) / 4 - bump, 0)
        edges.append(edge)
        if x[0] > 0 and models.log_odds(x)[0] + 2 * edges[-2] < _NEGLIGIBLE_LOG_ODDS:
            break
    half = np.append(edges, math.asinh(bump))
    return np.union1d(-half, half)


def _effect(models: TwoModels, x: Floats, upper: Floats, v: Floats, error: Floats) -> Floats:
    """How far an error in each panel's limits could move a coverage, or a relative length."""
    scatter = np.sqrt(1 + np.abs(x).min(axis=1) ** 2 / (2 * models.m))  # of γ̂
    mass = np.minimum(0.4 * (x[:, -1] - x[:, 0]) / scatter, 1)
    step = np.hypot(models.s, np.abs(v).min(axis=1) / math.sqrt(2 * models.m))
    scale = np.minimum(np.maximum(step, np.ptp(v, axis=1)), 1 + np.abs(upper).max(axis=1))
    effect: Floats = mass * error / (scale + 1e-150)
    return effect


def _pieces(series: Floats, error: Floats) -> Ints:
    """A call of the method costs more than its nodes, so a lone jump is cut finely at once."""
    rough = error > 0.02 * np.abs(series[:, 5:9]).max(axis=1)
    return np.where(rough, np.clip(64 // max(rough.sum(), 1), 4, 32), 4)


def _solve(
    models: TwoModels, method: Method, alpha: float, a: Floats, b: Floats
) -> tuple[Floats, Bools, Floats, Floats]:
    """Each panel's series, whether it is of V, its error, and the effect of that error."""
    x, near = np.sinh(_nodes(a, b)), np.abs(a + b) < 2 * _NEAR
    shift = models.rho * x
    origin = shift * near[:, None]
    limit = method.limits(models.records(x.ravel(), origin.ravel()), alpha)[1].reshape(x.shape)
    upper, v = limit - origin, limit + (shift - origin)
    holds_v = near | (np.abs(v).max(axis=1) < np.abs(upper).min(axis=1))
    series = coefficients(np.where(holds_v[:, None], v, upper))
    error = np.abs(series[:, -3:]).max(axis=1)
    return series, holds_v, error, _effect(models, x, upper, v, error)


def tabulate(
    models: TwoModels, method: Method, alpha: float, tolerance: float, density: int
) -> LimitTable:
    """`density` is the number of pieces into which each first panel is cut."""
    edges = _first_edges(models, alpha)
    _, a, b = split(edges[:-1], edges[1:], np.full(len(edges) - 1, density))
    parent, parents = np.arange(len(a)), np.column_stack([a, b])
    kept, corners = [], []
    solved = 0
    while len(a):
        solved += len(a)
        if solved > _MOST_PANELS:
            raise inaccurate(f"the {method.name} limits are too rough a function of γ̂")
        series, holds_v, error, effect = _solve(models, method, alpha, a, b)
        noisy = (effect > tolerance) & (error < _NOISE)
        noisy &= noisy.sum() > _CROWD
        # A jump's error is all bias, which a scaled length magnifies by 1/α.
        allowed = tolerance * np.where(error > _JUMP, min(max(10 * alpha, 0.01), 1), 1)
        bad = ~((effect <= allowed) | noisy)
        kept.append((a[~bad], series[~bad], holds_v[~bad], (10 * error * noisy)[~bad]))
        resolved = np.delete(parents, parent[bad | noisy], axis=0)
        corners.append(resolved[resolved[:, 1] - resolved[:, 0] < _NARROW].ravel())
        parents = np.column_stack([a[bad], b[bad]])
        if len(kept) == 1:  # an integral must look here as closely as the table did
            corners.append(parents.ravel())
        parent, a, b = split(a[bad], b[bad], _pieces(series[bad], error[bad]))
    starts, series, holds_v, blur = map(np.concatenate, zip(*kept, strict=True))
    order = np.argsort(starts)
    edges = np.append(starts[order], edges[-1])
    sides = np.unique(np.concatenate(corners))
    return LimitTable(models, edges, series[order], holds_v[order], sides, blur[order])
