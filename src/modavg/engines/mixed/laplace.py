"""Models of any family by Laplace's approximation, which is exact where there are no random terms.

θ and all the coefficients climb together. The mean's are measured in a `unit` of its predictor.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.mixed.basis import FixedColumns
from modavg.engines.mixed.climb import Summits, climb
from modavg.engines.mixed.coordinates import ClimbCoordinates
from modavg.engines.mixed.doubts import Doubts
from modavg.engines.mixed.effects import EffectBlock
from modavg.engines.mixed.fits import SEPARATED, FitRequests, Solution
from modavg.engines.mixed.laplace_kernel import INNER_LINES, LaplaceCall, outer_lines
from modavg.engines.mixed.peaks import Origins, search, settle
from modavg.engines.mixed.ridge import Ridge
from modavg.engines.mixed.shards import Shard, split
from modavg.engines.mixed.surface import Surface, statuses, theta_scales, with_flat_block, with_one
from modavg.engines.mixed.terrain import ModeStarts, Readings, Terrain
from modavg.families import Likelihood
from modavg.families.supports import Observations

_TOLERANCE = 4e-7
_FARTHEST = 100.0  # a standard deviation of effects that only groups which separate can reach


def _unit(likelihood: Likelihood, start: Floats, trials: Floats) -> float:
    """A large change in the mean's predictor."""
    if likelihood.family.least_squares:
        return float(np.sqrt(likelihood.variance(start, trials.mean())))
    return float(start[0]) if likelihood.link.bounded else 1.0


def _information(likelihood: Likelihood, start: Floats, rows: Observations) -> float:
    """About the mean's predictor, in all rows together."""
    trials = rows.trials.mean()
    each = likelihood.mean(start, trials)[1][0] ** 2 / likelihood.variance(start, trials)
    return float(each * rows.weight.sum())


def _coordinates(
    blocks: list[EffectBlock], scales: Floats, fixed: FixedColumns, likelihood: Likelihood
) -> ClimbCoordinates:
    fading = np.flatnonzero(fixed.constant & (likelihood.vanishing != 0))
    limits = likelihood.bounds[fading, (likelihood.vanishing[fading] + 1) // 2]
    widths = tuple(block.matrix.shape[1] for block in blocks)
    return ClimbCoordinates(widths, scales, len(scales) + fixed.spans[fading, 0], limits)


def _ridge(
    coordinates: ClimbCoordinates,
    fixed: FixedColumns,
    likelihood: Likelihood,
    start: Floats,
    unit: float,
) -> Ridge:
    """`start` has the constant predictors, the mean's in its unit."""
    k, part_of = coordinates.n_theta, fixed.part_of
    gram, level = np.eye(k + len(part_of)) / unit**2, np.zeros(k + len(part_of))
    gram[k:, k:] = (fixed.x.T @ fixed.x / len(fixed.x)) * (part_of[:, None] == part_of)
    level[k:] = np.linalg.lstsq(gram[k:, k:], fixed.x.mean(axis=0) * start[part_of], 1e-12)[0]
    diagonal = coordinates.edges[coordinates.edges < k]
    level[diagonal] = np.maximum(coordinates.scales[diagonal], 0.3 * unit)
    zeros, own_zeros = likelihood.zeros, 0 in likelihood.family.support.ends
    alone = zeros is not None and (zeros.truncates or not own_zeros)
    separable = np.isin(likelihood.parts, ["mean", *["zero"] * alone])[part_of]
    return Ridge(np.r_[np.full(k, -1), part_of], gram, level, np.r_[np.ones(k, bool), separable])


@dataclass(frozen=True, eq=False)
class LaplaceSurface(Surface):
    likelihood: Likelihood
    observations: Observations
    fixed: FixedColumns
    offset: Floats
    unit: float
    ridge: Ridge
    shards: tuple[Shard, ...]

    @classmethod
    def of(
        cls,
        blocks: list[EffectBlock],
        fixed: FixedColumns,
        likelihood: Likelihood,
        observations: Observations,
        offset: Floats,
    ) -> "LaplaceSurface":
        start = likelihood.start(observations)
        unit = _unit(likelihood, start, observations.trials)
        scales = theta_scales(blocks, _information(likelihood, start, observations), 1.5 * unit)
        coordinates = _coordinates(blocks, scales, fixed, likelihood)
        start[0] = (start[0] - (offset.min() if likelihood.link.bounded else offset.mean())) / unit
        ridge = _ridge(coordinates, fixed, likelihood, start, unit)
        shards = split(blocks, fixed, offset, unit)
        own = likelihood, observations, fixed, offset, unit, ridge, shards
        return cls(tuple(blocks), coordinates, *own)

    @property
    def n_modes(self) -> int:
        return self.shards[-1].span.stop

    @property
    def has_corner(self) -> bool:
        return any(shard.effects.dense for shard in self.shards)

    @property
    def fit_work(self) -> int:
        (n, p), pairs = self.fixed.x.shape, self.shards[0].rows.slots.shape[1]
        factors = sum(shard.effects.work for shard in self.shards)
        each = n * (150 * len(self.fixed.spans) + 4 * p + 20 * pairs) + 8 * factors
        return int(20_000 + each * (12 + p / 2) / 50)

    @cached_property
    def _units(self) -> Floats:
        return np.where(self.fixed.part_of == 0, self.unit, 1.0)

    @cached_property
    def _observed_constant(self) -> Floats:
        return self.likelihood.constant(self.observations)

    def _constant(self, requests: FitRequests) -> Floats:
        if requests.responses is None:
            return self._observed_constant
        drawn = replace(self.observations, values=requests.responses)
        return self.likelihood.constant(drawn)[requests.which]

    def _calls(self, responses: Floats | None) -> list[LaplaceCall]:
        lines = outer_lines(len(self.fixed.spans), self.n_modes > 0)
        inner = self.likelihood.kernel(INNER_LINES, whole=False) if self.n_modes else 0
        code, data = (inner, self.likelihood.kernel(lines), len(lines)), self.observations.data()
        drawn = np.zeros((0, len(data))) if responses is None else responses
        return [LaplaceCall(*code, data[s.chosen], drawn.take(s.chosen, 1)) for s in self.shards]

    def _read(
        self,
        calls: list[LaplaceCall],
        which: Ints,
        parameters: Floats,
        fits: Ints,
        starts: ModeStarts,
    ) -> Readings:
        k = self.coordinates.n_theta
        given = with_one(parameters[:, :k]), np.ascontiguousarray(parameters[:, k:]), which[fits]
        parts = [s.read(call, *given, starts) for s, call in zip(self.shards, calls, strict=True)]
        if len(parts) == 1:
            return parts[0]
        losses, gradients, modes = zip(*parts, strict=True)
        return Readings(np.sum(losses, axis=0), np.sum(gradients, axis=0), np.hstack(modes))

    def _terrain(self, requests: FitRequests) -> Terrain:
        zeros, k = self.likelihood.zeros, self.coordinates.n_theta
        terrain = Terrain(
            partial(self._read, self._calls(requests.responses), requests.which),
            self._constant(requests),
            self.coordinates,
            np.c_[self.free_theta(requests), requests.columns],
            _TOLERANCE,
            farthest=_FARTHEST * self.unit,
            mixture=zeros is not None and not zeros.truncates,
        )
        if requests.normals is None or requests.levels is None:
            return terrain
        normals = np.pad(requests.normals * self._units, ((0, 0), (k, 0)))
        lengths = np.linalg.norm(normals, axis=1) + 1e-300
        linear = self.coordinates.without(np.abs(normals).max(axis=0) > 0)
        normals, levels = normals / lengths[:, None], requests.levels / lengths
        return replace(terrain, coordinates=linear, normals=normals, levels=levels)

    def _cold(self, terrain: Terrain) -> Origins:
        """Under a constraint, a link that needs η > 0 may need another constant to start from."""
        cold, mean = self.ridge.cold(terrain, self.n_modes), self.ridge.part_of == 0
        if (
            self.likelihood.link.bounded
            and terrain.normals is not None
            and terrain.levels is not None
        ):
            k, level = self.coordinates.n_theta, self.ridge.level * mean * terrain.free
            eta = (cold.points * mean)[:, k:] @ self.fixed.x.T + self.offset / self.unit
            lift, tie = 0.5 - eta.min(axis=1), np.einsum("mi,mi->m", terrain.normals, level)
            lifted = cold.points + level * lift[:, None]
            constant = np.where(mean, level * (terrain.levels / tie)[:, None], cold.points)
            inside = np.where(np.abs(tie[:, None]) > 1e-12, constant, lifted)
            cold.points[lift > 0.4] = inside[lift > 0.4]
        return cold

    def _conclude(self, terrain: Terrain, summits: Summits, rugged: Bools) -> Solution:
        coordinates, k = terrain.coordinates, self.coordinates.n_theta
        unbounded = self.ridge.rein_in(terrain, summits)
        there = settle(coordinates, summits) & terrain.free[:, coordinates.edges]
        status = statuses(summits.converged, np.c_[there, unbounded])
        status[summits.converged & unbounded[:, self.ridge.separable].any(axis=1)] = SEPARATED
        parameters, roots = coordinates.parameters(summits.points), summits.roots[:, k:, k:]
        if len(at := coordinates.vanishing - k):
            errors = np.linalg.norm(roots[:, at], axis=2)
            roots[:, at] *= coordinates.wald_stretch(summits.points[:, at + k], errors)[:, :, None]
        estimates = parameters[:, k:] * self._units, roots * self._units[:, None], parameters[:, :k]
        rest = summits.curvature, summits.modes, rugged
        return Solution(terrain.constant - summits.loss, status, summits.points, *estimates, *rest)

    def solve(self, requests: FitRequests, origins: Origins | None, doubts: Doubts) -> Solution:
        terrain = self._terrain(requests)
        if origins is not None and len(terrain.coordinates.curved) < len(self.coordinates.curved):
            points = terrain.coordinates.points(self.coordinates.parameters(origins.points))
            origins = Origins(points, None, origins.modes)
        return self._conclude(terrain, *search(terrain, origins, self._cold(terrain), doubts))

    def solve_restricted(self, requests: FitRequests, points: Floats, doubts: Doubts) -> Solution:
        terrain, m, mean = self._terrain(requests), len(points), self.ridge.part_of == 0
        held = self.fixed.x[:, requests.columns[0] & (self.fixed.part_of == 0)]
        shards = split(with_flat_block(self.blocks, held), self.fixed, self.offset, self.unit)
        flat = replace(self, shards=shards)
        outer = replace(flat._terrain(requests), free=terrain.free & ~mean)
        starts, edges = points.copy(), self.coordinates.edges
        starts[:, edges] = np.copysign(np.maximum(np.abs(points[:, edges]), 0.2), points[:, edges])
        origins = Origins(starts * terrain.free, None, np.zeros((m, flat.n_modes)))
        variances, rugged = search(outer, None, origins, doubts)
        there = settle(self.coordinates, variances) & outer.free[:, edges]
        inner = replace(terrain, free=terrain.free & mean)
        summits = climb(inner, np.arange(m), variances.points, np.zeros((m, self.n_modes)))
        found = self._conclude(inner, summits, rugged)
        status = np.maximum(found.status, statuses(variances.converged, there))
        return found._replace(status=status)

    def coefficients(self, points: Floats) -> Floats:
        return super().coefficients(points) * self._units

    def spherical_modes(
        self, points: Floats, responses: Floats | None, which: Ints
    ) -> list[Floats]:
        m, parameters = len(points), self.coordinates.parameters(points)
        starts = ModeStarts(np.zeros((m, self.n_modes)), np.arange(m))
        u = self._read(self._calls(responses), which, parameters, np.arange(m), starts).modes
        result = [np.zeros((m, block.groups, block.matrix.shape[1])) for block in self.blocks]
        for shard in self.shards:
            parts = shard.effects.by_block(u[:, shard.span.start : shard.span.stop])
            for whole, groups, part in zip(result, shard.groups, parts, strict=True):
                whole[:, groups] = part
        return result
