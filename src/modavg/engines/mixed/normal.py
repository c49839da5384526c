"""Linear mixed models by exact maximum likelihood, from cross-products alone.

Only θ climbs, and Λ is relative to σ. A response is held as its least-squares coefficients and its
residual, so that a model which fits it closely loses no digits.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.engines.mixed.coordinates import ClimbCoordinates
from modavg.engines.mixed.doubts import Doubts
from modavg.engines.mixed.effects import EffectBlock, Effects, analyse
from modavg.engines.mixed.fits import FitRequests, Solution
from modavg.engines.mixed.normal_kernel import CrossProducts, NormalWork, normal_losses
from modavg.engines.mixed.peaks import Origins, search, settle
from modavg.engines.mixed.sparse import FactorWork, lanes_arrays
from modavg.engines.mixed.surface import Surface, statuses, theta_scales, with_flat_block, with_one
from modavg.engines.mixed.terrain import ModeStarts, Readings, Terrain
from modavg.numerics.lanes import WIDTH
from modavg.numerics.shapes import require_shapes

_TOLERANCE, _TRUST = 1e-9, 1e-7
_CANCELLED = 1e-5  # a share of the sum of squares that is too small to find by subtraction
_FARTHEST = 1e6  # past this many residual standard deviations, the residual is lost in rounding


class _Moments(NamedTuple):
    """By response."""

    origins: Floats  # the least-squares coefficients
    products: Floats  # Z′Wr, X′Wr and r′Wr of the residual r

    def take(self, which: Ints) -> "_Moments":
        return _Moments(self.origins[which], self.products[which])


class _Regressions(NamedTuple):
    slopes: Floats  # followed by the loss
    betas: Floats  # followed by RSS
    roots: Floats
    modes: Floats


def _cross_products(effects: Effects, x: Floats, weights: Floats, df: int) -> CrossProducts:
    cells = np.c_[effects.cells, np.arange(effects.n_entries)]
    couples = np.concatenate([cells, cells[cells[:, 0] > cells[:, 1]][:, [1, 0, 2]]])
    weighted, entries = weights[:, None] * x, effects.cross_product(weights)
    mixed = np.ascontiguousarray(effects.transposed() @ weighted)
    return CrossProducts(entries, np.ascontiguousarray(couples), mixed, x.T @ weighted, float(df))


@dataclass(frozen=True, eq=False)
class NormalSurface(Surface):
    effects: Effects
    x: Floats
    y: Floats
    offset: Floats
    weights: Floats  # with mean 1
    mean_weight: float
    data: CrossProducts

    @classmethod
    def of(
        cls, blocks: list[EffectBlock], x: Floats, y: Floats, offset: Floats, weights: Floats
    ) -> "NormalSurface":
        n, mean_weight = len(x), float(weights.mean())
        effects, weights = analyse(blocks, n), weights / mean_weight
        widths, none = tuple(block.matrix.shape[1] for block in blocks), np.zeros(0, np.int64)
        coordinates = ClimbCoordinates(widths, theta_scales(blocks, n, math.inf), none, np.zeros(0))
        data = _cross_products(effects, x, weights, n)
        return cls(tuple(blocks), coordinates, effects, x, y, offset, weights, mean_weight, data)

    @property
    def n_modes(self) -> int:
        return self.effects.count

    @property
    def has_corner(self) -> bool:
        return self.effects.dense > 0

    @property
    def fit_work(self) -> int:
        (q, p), entries = self.data.mixed.shape, len(self.effects.pattern.rows)
        return int(5000 + self.effects.work + 0.4 * entries * p + 0.1 * q * p * p + p**3 / 15)

    @cached_property
    def _observed(self) -> _Moments:
        return self._moments(self.y[None])

    @cached_property
    def _constant(self) -> float:
        df = self.data.df
        return float(np.log(self.weights).sum() - df * (1 + math.log(2 * math.pi / df))) / 2

    def _moments(self, responses: Floats | None) -> _Moments:
        if responses is None:
            return self._observed
        inverse = np.linalg.pinv(self.data.fixed, 1e-13, hermitian=True)
        residuals, origins = responses - self.offset, np.zeros((len(responses), len(inverse)))
        for _ in range(2):
            more = np.einsum("ri,ij->rj", residuals * self.weights, self.x) @ inverse
            origins, residuals = origins + more, residuals - np.einsum("rj,ij->ri", more, self.x)
        weighted = residuals * self.weights
        fixed, squares = np.einsum("ri,ij->rj", weighted, self.x), np.sum(weighted * residuals, 1)
        return _Moments(origins, np.c_[(self.effects.transposed() @ weighted.T).T, fixed, squares])

    def _cases(self, products: Floats, shifts: Floats) -> Floats:
        """The kernel's cases for the responses r + X·shift, with no column held."""
        q, p = self.data.mixed.shape
        cases = np.zeros((len(shifts), q + 3 * p + 2))
        cases[:, : q + p + 1] = products
        cases[:, :q] += np.einsum("mj,ij->mi", shifts, self.data.mixed)
        cases[:, q : q + p] += np.einsum("mj,ij->mi", shifts, self.data.fixed)
        both = products[:, q : q + p] + cases[:, q : q + p]
        cases[:, q + p] += np.einsum("mj,mj->m", shifts, both)
        return cases

    def _regress(self, cases: Floats, theta: Floats, fits: Ints, whole: bool) -> _Regressions:
        (q, p), m, k = self.data.mixed.shape, len(fits), self.coordinates.n_theta
        require_shapes((theta, (m, k)), (cases, (len(cases), q + 3 * p + 2)))
        width = 1 if self.effects.mostly_corner else WIDTH
        shared = FactorWork.sizes(self.effects.pattern, k, self.effects.n_entries, width)
        arrays = lanes_arrays(shared + NormalWork.sizes(q, p, k), width)
        work = FactorWork(*arrays[: len(shared)]), NormalWork(*arrays[len(shared) :])
        beta, root, modes = (np.empty((m * whole, size)) for size in (p + 1, p * p, q))
        out = np.empty((m, k + 1)), beta, root, modes
        given = with_one(theta), np.arange(m), cases, fits
        normal_losses(self.effects.pattern, self.data, *work, given, out)
        return _Regressions(*out)

    def _read(self, cases: Floats, theta: Floats, fits: Ints, _: ModeStarts) -> Readings:
        slopes = self._regress(cases, theta, fits, whole=False).slopes
        return Readings(slopes[:, -1], slopes[:, :-1], np.zeros((len(fits), 0)))

    def _pose(self, requests: FitRequests) -> tuple[Floats, Floats]:
        """The cases, and the coefficients from which the kernel's are measured."""
        (q, p), moments = self.data.mixed.shape, self._moments(requests.responses)
        origins, products = moments.take(requests.which)
        held = requests.columns[:, :p]
        cases = self._cases(products, origins * ~held)
        cases[:, q + p + 1 : q + 2 * p + 1] = held
        if requests.normals is not None and requests.levels is not None:
            normals = cases[:, q + 2 * p + 1 : -1] = requests.normals[:, :p]
            cases[:, -1] = requests.levels - np.einsum("mj,mj->m", normals, origins)
        return cases, origins * held

    def _search(
        self, requests: FitRequests, cases: Floats, origins: Origins | None, doubts: Doubts
    ) -> Solution:
        """A solution that so far holds θ alone."""
        free, none = self.free_theta(requests), np.zeros((len(cases), 0))
        trust = 0.0 if origins is None else _TRUST  # a fit from scratch may be a start for others
        terrain = Terrain(
            partial(self._read, cases),
            self._constant,
            self.coordinates,
            free,
            _TOLERANCE,
            farthest=_FARTHEST,
            trust=trust,
            cancels=True,
        )
        cold = np.zeros(free.shape)
        cold[:, self.coordinates.edges] = 1.0
        if origins is not None:
            origins = origins._replace(points=origins.points[:, : free.shape[1]], modes=none)
        summits, rugged = search(terrain, origins, Origins(cold * free, None, none), doubts)
        there = settle(self.coordinates, summits) & free[:, self.coordinates.edges]
        status, theta = statuses(summits.converged, there), summits.points
        return Solution(
            -summits.loss, status, theta, none, none, none, summits.curvature, none, rugged
        )

    def _summed(self, responses: Floats, beta: Floats, theta: Floats, modes: Floats) -> Floats:
        """RSS from the rows themselves."""
        residuals = responses - self.offset - beta @ self.x.T
        pieces = self.blocks, self.effects.by_block(modes), self.coordinates.triangles(theta)
        for block, u, triangle in zip(*pieces, strict=True):
            residuals -= block.rows_of(u @ triangle.mT)
        return np.asarray(residuals**2 @ self.weights + np.sum(modes**2, axis=1))

    def _complete(
        self, found: Solution, requests: FitRequests, cases: Floats, origins: Floats, df: float
    ) -> Solution:
        (m, p), theta = origins.shape, self.coordinates.parameters(found.points)
        fitted = self._regress(cases, theta, np.arange(m), whole=True)
        beta, rss = origins + fitted.betas[:, :p], fitted.betas[:, p]
        loglik = self._constant - fitted.slopes[:, -1]
        if len(own := np.flatnonzero(rss < _CANCELLED * cases[:, self.n_modes + p])):
            y = self.y if requests.responses is None else requests.responses[requests.which[own]]
            exact = self._summed(y, beta[own], theta[own], fitted.modes[own])
            loglik[own] -= self.data.df / 2 * np.log(exact / rss[own])
            rss[own] = exact
        sigma = np.sqrt(rss / df)
        coefficients = np.c_[beta, np.log(sigma * self.mean_weight**0.5)]
        roots = np.zeros((m, p + 1, p + 1))
        roots[:, :p, :p] = fitted.roots.reshape(m, p, p) * sigma[:, None, None]
        roots[:, p, p] = 1 / math.sqrt(2 * df)
        points, spreads = np.c_[found.points, coefficients], theta * sigma[:, None]
        return found._replace(
            loglik=loglik, points=points, coefficients=coefficients, roots=roots, spreads=spreads
        )

    def solve(self, requests: FitRequests, origins: Origins | None, doubts: Doubts) -> Solution:
        cases, centres = self._pose(requests)
        found = self._search(requests, cases, origins, doubts)
        return self._complete(found, requests, cases, centres, self.data.df)

    def solve_restricted(self, requests: FitRequests, points: Floats, doubts: Doubts) -> Solution:
        held = self.x[:, requests.columns[0, :-1]]
        (n, p), effects = held.shape, analyse(with_flat_block(self.blocks, held), len(held))
        data = _cross_products(effects, held, self.weights, n - p)
        flat = replace(self, effects=effects, x=held, data=data)
        products = flat._moments(requests.responses).products[requests.which]
        cases = flat._cases(products, np.zeros((len(points), p)))
        found = flat._search(requests, cases, Origins(points, None, points[:, :0]), doubts)
        return self._complete(found, requests, *self._pose(requests), n - p)

    def spherical_modes(
        self, points: Floats, responses: Floats | None, which: Ints
    ) -> list[Floats]:
        k, (origins, products) = self.coordinates.n_theta, self._moments(responses).take(which)
        cases = self._cases(products, origins - points[:, k:-1])
        theta = self.coordinates.parameters(points[:, :k])
        modes = self._regress(cases, theta, np.arange(len(points)), whole=True).modes
        return self.effects.by_block(modes)
