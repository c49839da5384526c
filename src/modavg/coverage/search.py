"""The search for the coefficients at which an interval does worst.

A draw is ζ̂ = Rγ + ε, so the gradient of an expected loss with respect to Rγ is the covariance of
the loss with ε. For the loss "the interval missed" that is the direction of the EM step: towards
the mean of the draws that missed. It holds while the true θ stays put, so steps are projected onto
that θ, and θ itself is searched directly. There are local optima, so several starts race, and the
worse half leaves after each round.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.coverage import starts
from modavg.coverage.simulation import LENGTH_COST, covers, lengths, mean_and_error
from modavg.coverage.starts import NEAR, Point
from modavg.intervals.procedure import Procedure
from modavg.records.quadratic.sampler import Sampler
from modavg.records.records import Records

FAR = 1e3  # standard errors: a coefficient that is never dropped
FAR_ENOUGH = 10.0  # the same where σ is known

# By round: the starts that go on, their steps, and the draws in a step.
_ROUNDS = ((8, 8, 384), (4, 12, 512), (2, 20, 768), (1, 40, 1280))
_SCREENS = ((256, 16), (64, 64), (16, 256))  # scattered starts, and the draws that rank them
_FINAL = 8192  # draws that choose among the last points
_BATCH = 2**15
_STEP = 1.0
_MOMENTUM = 0.8

Noise: TypeAlias = tuple[Floats, Floats]


def generosity(n_models: int) -> float:
    """Small candidate sets are cheap, so they get more draws."""
    return min(max(2**12 / n_models, 1.0), 4.0)


def search_work(effort: float, draws: int, length: bool = False) -> float:
    """For the progress bar: about how many draws a search tests, the last `draws` included."""
    climbing = sum(count * (steps + 4) * size for count, steps, size in _ROUNDS) + 4 * _FINAL
    return climbing * effort + draws * (LENGTH_COST if length else 1)


@dataclass(frozen=True)
class Search:
    sampler: Sampler
    procedure: Procedure
    rng: np.random.Generator
    length: bool  # seek the longest interval, not the lowest coverage
    effort: float  # a factor on the draws
    prepare: Callable[[Records], Records]
    leaders: Ints | None = None  # the best candidates, if the truth must be a candidate

    def loss(self, gamma: Floats, noise: Noise) -> Floats:
        drawn = self.sampler.records(gamma, *noise)
        records = self.prepare(drawn.records)
        if self.length:
            return lengths(self.procedure, records, drawn.unit)
        return 1 - covers(self.procedure, records, drawn.truth)

    def noise(self, draws: int) -> Noise:
        wanted = draws * self.effort / (LENGTH_COST if self.length else 1)
        return self.sampler.noise(self.rng, 16 * math.ceil(wanted / 16))

    @cached_property
    def _theta_is_free(self) -> bool:
        """Whether a column of every model can take up any change in θ."""
        return bool(self.sampler.target[: self.sampler.form.tree.n_fixed].any())

    def _slope(self, point: Point, draws: int) -> Floats:
        """The gradient in units of the loss's spread."""
        noise = self.noise(draws)
        loss, along = self.loss(point.gamma, noise), point.frame.direction
        unexplained = loss - loss.mean()
        if not self.length and along.any():
            # The error along θ is independent of the rest, so its part in the loss is only noise.
            bins = np.argsort(np.argsort(np.einsum("ij,j->i", noise[0], along))) * 8 // len(loss)
            unexplained = loss - (np.bincount(bins, loss) / np.bincount(bins))[bins]
        slope = np.einsum("i,ij->j", unexplained, noise[0]) / len(loss)
        if not self.length:
            slope -= along * (along @ slope)
        return np.asarray(slope / max(loss.std(), 1e-9))

    def _ascend(self, point: Point, steps: int, draws: int) -> Point:
        velocity, visited = np.zeros(len(point.frame.direction)), []
        for _ in range(steps):
            velocity = _MOMENTUM * velocity + _STEP * self._slope(point, draws)
            point = Point(point.gamma + point.frame.inverse @ velocity, point.frame)
            visited.append(point.gamma)
        return Point(np.mean(visited[steps // 2 :], axis=0), point.frame)

    def _variants(self, point: Point) -> list[Point]:
        """The point itself, and where θ matters, some with other θ."""
        (gamma, frame), target = point, self.sampler.target
        if self.length or self._theta_is_free or not frame.direction.any():
            return [point]
        along = frame.inverse @ frame.direction  # moves θ by its standard error
        theta = target @ gamma / (target @ along)
        moves = (-0.3, 0.3, math.copysign(NEAR, theta) - theta)
        others = [gamma * 0.8, gamma * 1.25, *(gamma + move * along for move in moves)]
        return [point, *(Point(other, frame) for other in others)]

    def ranked(self, points: Sequence[Point], draws: int) -> list[Point]:
        """Worst first, on common draws."""
        if len(points) == 1:
            return list(points)
        errors, scale = self.noise(draws)
        losses, step = [], max(_BATCH // len(scale), 1)
        for first in range(0, len(points), step):
            gammas = np.array([point.gamma for point in points[first : first + step]])
            noise = np.tile(errors, (len(gammas), 1)), np.tile(scale, len(gammas))
            loss = self.loss(gammas.repeat(len(scale), axis=0), noise)
            losses.extend(loss.reshape(len(gammas), -1).mean(axis=1))
        return [points[i] for i in np.argsort(-np.array(losses), kind="stable")]

    def _starts(self, fitted: Floats) -> list[Point]:
        sampler, rng, count = self.sampler, self.rng, _SCREENS[0][0]
        if self.leaders is None:
            frames, first = [sampler.whole] * count, sampler.whole
        else:
            frames = starts.candidate_frames(sampler, self.leaders, count, rng)
            first = sampler.frame(starts.held_by(sampler, int(self.leaders[0])))
        usual = starts.pulling_one_way(sampler, first, fitted, rng)
        if self.leaders is None and not self.length:
            return usual
        points = starts.scattered(sampler, frames, rng)
        for count, draws in _SCREENS:
            points = self.ranked(points[:count], draws * (4 if self.length else 1))
        return points[:5] + self.ranked(usual, _SCREENS[-1][1])[:3]

    def worst(self, known: Sequence[Point]) -> Point:
        """The worst point found. `known` ones, the fitted first, are compared at the end."""
        points = self._starts(known[0].gamma)
        for count, steps, draws in _ROUNDS:
            climbed = [self._ascend(point, steps, draws) for point in points[:count]]
            climbed = [self.ranked(self._variants(point), draws)[0] for point in climbed]
            points = self.ranked(climbed, 2 * draws)
        return self.worst_of([points[0], *known])

    def refined(self, points: Sequence[Point]) -> Point:
        """A last climb from the worst of these points."""
        _, steps, draws = _ROUNDS[-1]
        start = self.ranked(self._usable(points), _FINAL // 4)[0]
        return self._ascend(start, steps * 2 // 3, draws)

    def _usable(self, points: Sequence[Point]) -> list[Point]:
        return [point for point in points if self.sampler.headroom(point.gamma) >= 1]

    def worst_of(self, points: Sequence[Point]) -> Point:
        return self.ranked(self._usable(points), _FINAL)[0]

    def measure(self, gamma: Floats, draws: int) -> tuple[float, float]:
        """The mean loss and its standard error, from draws that took no part in the search."""
        total = squares = 0.0
        for done in range(0, draws, _BATCH):
            loss = self.loss(gamma, self.sampler.noise(self.rng, min(_BATCH, draws - done)))
            total, squares = total + float(loss.sum()), squares + float((loss * loss).sum())
        return mean_and_error(total, squares, draws)
