"""A design and a likelihood, made ready to fit any subset of the columns and the random terms."""

from dataclasses import dataclass, replace

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.design import Design
from modavg.engines.columns import ColumnGroup, orthonormal
from modavg.engines.mixed.basis import FixedColumns
from modavg.engines.mixed.curvature import firm
from modavg.engines.mixed.doubts import Doubts, Sceptic
from modavg.engines.mixed.effects import EffectBlock
from modavg.engines.mixed.fits import FAILED, Contents, FitRequests, MixedFits, Solution
from modavg.engines.mixed.laplace import LaplaceSurface
from modavg.engines.mixed.normal import NormalSurface
from modavg.engines.mixed.peaks import Origins
from modavg.engines.mixed.surface import Surface
from modavg.engines.setup import fits_per_task
from modavg.families import Likelihood
from modavg.numerics.lanes import WIDTH
from modavg.numerics.shapes import require_shapes
from modavg.numerics.tiles import n_chunks
from modavg.space import Space

# About nanoseconds. A task's steps in NumPy hold the GIL, so a few long tasks beat many short ones.
_LEAST_TASK_WORK, _AMPLE_TASK_WORK = 2**23, 2**25


def _shaped(values: object, shape: tuple[int, ...], kind: type) -> Floats:
    array: Floats = np.ascontiguousarray(values, dtype=kind)
    require_shapes((array, shape))
    return array


@dataclass(frozen=True, eq=False)
class MixedProblem:
    surface: Surface
    fixed: FixedColumns
    sceptic: Sceptic
    offset: Floats
    changes: tuple[Floats, ...]  # by random term: its effects are change·(the solver's)

    @property
    def constant_parts(self) -> tuple[str, ...]:
        """The likelihood's predictors that have no columns in the design."""
        return self.fixed.constant_parts

    @property
    def p(self) -> int:
        return len(self.fixed.change) - len(self.constant_parts)

    def per_task(self, fits: int) -> int:
        """How many of this many fits make a task."""
        each, size = self.surface.fit_work, self.p + self.surface.coordinates.n_theta + 2
        least = min(max(fits * each // 2, _LEAST_TASK_WORK), _AMPLE_TASK_WORK)
        count = fits_per_task(fits, each, size * size + self.surface.n_modes, least)
        tasks = max(-(-fits // count), 1)
        return max(n_chunks(-(-fits // tasks)), 1) * WIDTH

    def _responses(
        self, m: int, responses: Floats | None, which: Ints | None
    ) -> tuple[Floats | None, Ints]:
        if responses is None:
            return None, np.zeros(m, dtype=np.int64)
        responses = _shaped(responses, (len(responses), len(self.offset)), float)
        index = np.arange(len(responses))
        chosen = np.broadcast_to(index, m) if which is None else index[which]
        return responses, np.asarray(_shaped(chosen, (m,), np.int64), dtype=np.int64)

    def _requests(
        self, columns: Bools, terms: Bools | None, responses: Floats | None, which: Ints | None
    ) -> FitRequests:
        m, count = len(columns), len(self.changes)
        held = np.ones((m, len(self.fixed.change)), dtype=bool)
        held[:, : self.p] = _shaped(columns, (m, self.p), bool)
        present = np.ones((m, count), dtype=bool)
        if terms is not None:
            present[:] = _shaped(terms, (m, count), bool)
        return FitRequests(held, present, *self._responses(m, responses, which), None, None)

    def _constrained(self, requests: FitRequests, a: Floats, x: Floats) -> FitRequests:
        m = len(requests.columns)
        normals = np.broadcast_to(a, (m, self.p)) @ self.fixed.change[: self.p] * requests.columns
        return requests._replace(normals=normals, levels=np.broadcast_to(x, m).astype(float))

    def _origins(self, start: MixedFits, requests: FitRequests) -> tuple[Origins, Doubts]:
        m = len(requests.which)
        rows = np.arange(m) if len(start) == m else requests.which * (len(start) > 1)
        modes = np.zeros((m, self.surface.n_modes)) if start.modes is None else start.modes[rows]
        curvature = None if start.curvature is None else start.curvature[rows]
        origins = Origins(start.point[rows], curvature, modes)
        rugged = np.zeros(m, dtype=bool) if start.rugged is None else start.rugged[rows]
        return origins, self.sceptic.doubts(requests.columns, start.loglik[rows], rugged)

    def _report(self, requests: FitRequests, solution: Solution) -> MixedFits:
        change, held = self.fixed.change, requests.columns
        coefficients = np.einsum("mj,ij->mi", solution.coefficients, change)
        triangles = self.surface.coordinates.triangles(solution.spreads)
        spreads = [own @ triangle for own, triangle in zip(self.changes, triangles, strict=True)]
        loglik = np.where(np.isnan(solution.loglik), -np.inf, solution.loglik)
        return MixedFits(
            loglik=loglik,
            status=np.where(np.isfinite(loglik), solution.status, FAILED),
            n_params=held.sum(axis=1) + self.surface.free_theta(requests).sum(axis=1),
            coefficients=coefficients[:, : self.p],
            root=change @ solution.roots,
            constants=coefficients[:, self.p :],
            covariances=tuple(spread @ spread.mT for spread in spreads),
            point=solution.points,
        )

    def fit(
        self,
        columns: Bools,
        terms: Bools | None = None,
        *,
        start: MixedFits | None = None,
        responses: Floats | None = None,
        which: Ints | None = None,
        constraint: tuple[Floats, Floats] | None = None,
    ) -> MixedFits:
        """Fit the models that hold these columns and random terms, to responses[which] if given.

        `start` has one fit, or one for each model, or else one for each response. Under the
        `constraint` (a, x), that a′β = x, only the log likelihood and the status have meaning.
        """
        requests = self._requests(columns, terms, responses, which)
        if constraint is not None:
            requests = self._constrained(requests, *constraint)
        origins, doubts = None, self.sceptic.without_start(len(columns), self.surface.fit_work)
        if start is not None:
            origins, doubts = self._origins(start, requests)
        with np.errstate(all="ignore"):
            fits = self._report(requests, self.surface.solve(requests, origins, doubts))
        if requests.normals is not None:
            fits.loglik[~requests.normals.any(axis=1) & (requests.levels != 0)] = -np.inf
        return fits

    @property
    def everything(self) -> Contents:
        return Contents(np.ones(self.p, dtype=bool), np.ones(len(self.changes), dtype=bool))

    def _one_model(self, responses: Floats | None, contents: Contents) -> FitRequests:
        count = 1 if responses is None else len(responses)
        columns, terms = (np.tile(own, (count, 1)) for own in contents)
        return self._requests(columns, terms, responses, None)

    def fit_whole(self, responses: Floats | None = None) -> MixedFits:
        """The global model, for each response: a start for `fit`."""
        requests = self._one_model(responses, self.everything)
        with np.errstate(all="ignore"):
            doubts = self.sceptic.without_start(len(requests.which), self.surface.fit_work)
            found = self.surface.solve(requests, None, doubts)
            curvature = firm(found.curvature, np.ones(found.curvature.shape[:2], dtype=bool))
            fits = self._report(requests, found)
        return replace(fits, curvature=curvature, modes=found.modes, rugged=found.rugged)

    def restricted(
        self, whole: MixedFits, responses: Floats | None = None, contents: Contents | None = None
    ) -> MixedFits:
        """One model again, with the mean's coefficients integrated out while the rest are fitted.

        For a normal response that is REML. Only the estimates and the status have meaning.
        """
        requests = self._one_model(responses, contents or self.everything)
        incomparable = replace(whole, loglik=np.full(len(whole), -np.inf))
        origins, doubts = self._origins(incomparable, requests)
        with np.errstate(all="ignore"):
            found = self.surface.solve_restricted(requests, origins.points, doubts)
            return self._report(requests, found)

    def _effects(
        self, fits: MixedFits, responses: Floats | None, which: Ints | None
    ) -> list[Floats]:
        """By term, the modes in the solver's own columns."""
        points, surface = fits.point, self.surface
        with np.errstate(all="ignore"):
            u = surface.spherical_modes(points, *self._responses(len(points), responses, which))
        triangles = surface.coordinates.triangles(surface.coordinates.parameters(points))
        return [own @ triangle.mT for own, triangle in zip(u, triangles, strict=True)]

    def modes(
        self, fits: MixedFits, responses: Floats | None = None, which: Ints | None = None
    ) -> tuple[Floats, ...]:
        """By random term, the conditional modes of its effects: (fits, levels, effects)."""
        effects = self._effects(fits, responses, which)
        return tuple(own @ change.T for own, change in zip(effects, self.changes, strict=True))

    def predictors(
        self, fits: MixedFits, responses: Floats | None = None, which: Ints | None = None
    ) -> Floats:
        """The linear predictors at the modes, offset included: (fits, parts, rows)."""
        x, own = self.fixed.x, self.surface.coefficients(fits.point)
        result = np.stack([own[:, a:b] @ x[:, a:b].T for a, b in self.fixed.spans], axis=1)
        result[:, 0] += self.offset
        effects = self._effects(fits, responses, which)
        for block, modes in zip(self.surface.blocks, effects, strict=True):
            result[:, 0] += block.rows_of(modes)
        return result


def prepare(design: Design, likelihood: Likelihood, space: Space | None = None) -> MixedProblem:
    """With the `space`, powers and products are freed of the terms that always go with them."""
    fixed = FixedColumns.of(design, likelihood.parts, space)
    observations = likelihood.observe(design)
    n, blocks, changes = len(fixed.x), [], []
    for term in design.random_terms:
        matrix, change = orthonormal(term.matrix, [ColumnGroup(range(len(term.names)))])
        blocks.append(EffectBlock(term.codes, matrix, len(term.levels)))
        changes.append(change)
    offset = np.zeros(n) if design.offset is None else np.ascontiguousarray(design.offset, float)
    surface: Surface
    if likelihood.family.least_squares and blocks and len(design.parts) == 1:
        x = np.ascontiguousarray(fixed.x[:, :-1])
        surface = NormalSurface.of(blocks, x, observations.values, offset, observations.trials)
    else:
        surface = LaplaceSurface.of(blocks, fixed, likelihood, observations, offset)
    return MixedProblem(surface, fixed, Sceptic.of(blocks, fixed.x), offset, tuple(changes))
