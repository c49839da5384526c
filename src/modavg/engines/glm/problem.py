"""A design made ready for the kernels. Every call of theirs, and its check of shapes, is here."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.design import Design
from modavg.engines.columns import orthonormalising, term_groups
from modavg.engines.glm import firth, newton, passes, row_lines
from modavg.engines.glm.fits import FitList, GlmFits
from modavg.engines.setup import fits_per_task
from modavg.families import Link, Observations
from modavg.families.classic import ClassicFamily
from modavg.numerics.lanes import WIDTH
from modavg.numerics.shapes import require_shapes
from modavg.numerics.tiles import n_chunks, padded, scratch
from modavg.records.estimates import Coordinates, ModelEstimates
from modavg.records.quadratic.factor import Factor
from modavg.space import Space

_LEAST_TASK_WORK = 2**21  # about nanoseconds
_MANY_LEVELS = 24
_MOST_TASK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class GlmProblem:
    """Z = X·basis′ is well conditioned, so β = basis′γ and a target a′β is (basis·a)′γ.

    *Data* are responses with their weights, of shape (data sets, chunks, 3, WIDTH).
    """

    family: ClassicFamily
    link: Link
    observed: Observations
    single_trials: bool  # and no weights, so that every response drawn is 0 or 1 too
    constant: float  # the part of −2ℓ that no parameter changes
    rows: passes.DesignRows
    data: Floats  # the observed data set
    basis: Floats
    flat: Floats  # the start of last resort
    space: Space
    term_of: Ints  # by column; the intercept has one past the last term
    largest: int  # the most coefficients in a candidate

    @property
    def n(self) -> int:
        return len(self.observed.values)

    @property
    def p(self) -> int:
        return len(self.basis)

    @property
    def cells(self) -> int:
        """The numbers that one fit keeps."""
        return self.largest * (self.largest + 3) // 2 + self.p // 8 + 5

    @property
    def fit_work(self) -> int:
        """Roughly the nanoseconds that a fit takes."""
        k = (self.largest + 1) // 2 + 2
        slower = 3 if self.rows.joint else 1
        return slower * len(self.rows.offset) * (12 + k * k // 6) + 2 * k**3 + 1000

    def per_task(self, fits: int) -> int:
        """How many of this many fits make a task."""
        return fits_per_task(fits, self.fit_work, self.cells, _LEAST_TASK_WORK)

    def columns(self, terms: Bools) -> Bools:
        always = np.ones((len(terms), 1), dtype=bool)
        return np.ascontiguousarray(np.hstack([terms, always])[:, self.term_of])

    def members(self, start: int, stop: int) -> Bools:
        return self.columns(self.space.members(np.arange(start, stop)))

    def minus_two_loglik(self, loss: Floats) -> Floats:
        return self.family.minus_two_loglik(loss, self.n) + self.constant

    def data_of(self, responses: Floats) -> Floats:
        data = np.repeat(self.data, len(responses), axis=0)
        data[:, :, 0] = padded(responses).reshape(data[:, :, 0].shape)
        return data

    def responses_of(self, data: Floats) -> Floats:
        return data[:, :, 0].reshape(len(data), len(self.rows.offset))[:, : self.n]

    def _work(self, data: Floats, members: Bools, *, penalised: bool = False) -> passes.Work:
        p, chunks = self.p, n_chunks(self.n)
        require_shapes(
            (data, (len(data), chunks, 3, WIDTH)),
            (members, (len(members), p)),
            (self.rows.z, (p, chunks * WIDTH)),
            (self.rows.sparse, (p,)),
            (self.rows.levels, (chunks * WIDTH, self.rows.levels.shape[1])),
            (self.rows.offset, (chunks * WIDTH,)),
        )
        return passes.Work(
            row_lines.kernels(self.family, self.link, self.single_trials, penalised),
            scratch("glm_lines", passes.SPARE + 1, row_lines.BLOCK),
            np.empty((p, p)),
            np.empty((p, p)),
            np.zeros((passes.N_VECTORS, max(p, 2 * WIDTH))),
            np.full((4, p + 1), -1),
            scratch("glm_counts", passes.tally_chunks(chunks * self.rows.joint), 3, WIDTH),
        )

    def maximise(
        self, members: Bools, starts: Floats, data: Floats, *, quadratic: bool = False
    ) -> GlmFits:
        """Fit these models to each data set, from its start. See `newton.fit_models`."""
        work, k = self._work(data, members), max(self.largest, members.sum(axis=1).max())
        require_shapes((starts, (len(data), self.p + 1, self.p + 1)))
        shape, depth = (len(data), len(members)), min(len(members), self.space.n_terms + 1) + 2
        out = np.empty((*shape, 4)), np.zeros((*shape, k)), np.zeros((*shape, k * (k + 1) // 2))
        stack = np.empty((depth, *self.flat.shape)), np.ones((depth, self.p), dtype=bool)
        stack[0][0] = self.flat
        newton.fit_models(self.rows, data, starts, members, quadratic, work, stack, out)
        return GlmFits(members, *out)

    def _copied(self, fits: FitList, data: Floats) -> tuple[FitList, Any]:
        own, count = FitList._make(np.array(array, order="C") for array in fits), len(fits.which)
        k = max(own.coefficients.shape[1], own.members.sum(axis=1).max(initial=0))
        shapes = (count,), (count, self.p), (count, 4), (count, k), (count, k * (k + 1) // 2)
        require_shapes(*zip(own, shapes, strict=True))
        return own._replace(which=np.arange(len(data))[own.which]), tuple(own[2:])

    def refit(
        self,
        fits: FitList,
        data: Floats,
        constraints: Floats | None = None,
        *,
        loss_only: bool = False,
        hold_kappa: bool = False,
    ) -> FitList:
        """Maximise afresh from these fits. A constraint (x, a) holds a′γ at x."""
        (own, out), flags = self._copied(fits, data), (loss_only, hold_kappa)
        if constraints is None:
            constraints = np.full((len(own.which), self.p + 1), np.nan)
        require_shapes((constraints, (len(own.which), self.p + 1)))
        work, held = self._work(data, own.members), np.ascontiguousarray(constraints)
        newton.refit_models(self.rows, data, own.which, own.members, held, flags, work, out)
        return own

    def penalise(self, fits: FitList, data: Floats) -> FitList:
        """Firth's estimates, from these fits' coefficients and at their κ."""
        (own, out), solved = self._copied(fits, data), scratch("glm_solved", self.p, WIDTH)
        work = self._work(data, own.members, penalised=True)
        firth.penalise_models(self.rows, data, own.which, own.members, work, solved, out)
        return own

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.basis, np.zeros(self.p))

    def estimates(self, fits: GlmFits, misfit: Floats, scale: Floats) -> ModelEstimates:
        """Each data set's models follow the last one's. `scale` is the factor of the variances."""
        members = np.tile(fits.members, (len(fits.roots), 1))
        values, roots = (array.reshape(len(members), array.shape[2]) for array in fits[2:])
        scores = members.sum(axis=1), misfit.ravel()
        return ModelEstimates(*scores, members, values, roots, scale.flatten(), self.coordinates)

    def linear_predictor(self, gamma: Floats) -> Floats:
        """Z·γ, without the offset."""
        return np.asarray(np.einsum("...j,ji->...i", gamma, self.rows.z[:, : self.n]))

    def eta(self, gamma: Floats) -> Floats:
        return self.linear_predictor(gamma) + self.rows.offset[: self.n]

    def lines(self, which: tuple[int, ...], eta: Floats, kappa: float) -> Floats:
        """Some of `row_lines`, for the observed data."""
        return row_lines.by_row(self.family, self.link, which, self.observed, eta, kappa)


def prepare(
    design: Design,
    space: Space,
    family: ClassicFamily,
    link: Link,
    observed: Observations,
    factor: Factor,
) -> GlmProblem:
    """`factor` is that of the unweighted design, in the design's own order."""
    n, p = design.matrix.shape
    sparse = _indicators(design)
    groups = (group for group in term_groups(design, space) if not sparse[group.own].any())
    basis = orthonormalising(_raw_root(factor), n, groups).T
    z = _aligned(p, n_chunks(n) * WIDTH)
    if sparse.any():
        np.multiply(design.matrix.T, basis.diagonal()[:, None], out=z[:, :n])
        z[~sparse, :n] = basis[~sparse] @ design.matrix.T
    else:
        np.matmul(basis, design.matrix.T, out=z[:, :n])
    z[:, n:] = z[:, n - 1 : n]
    y, weight = observed.values, observed.units
    data = _aligned(n_chunks(n), 3 * WIDTH).reshape(1, -1, 3, WIDTH)
    data[0, :, 0], data[0, :, 1] = padded(y).reshape(-1, WIDTH), 1.0
    data[0, :, 2] = np.pad(weight, (0, -n % WIDTH)).reshape(-1, WIDTH)
    mean = np.asarray(np.average(y, weights=weight))
    rows = passes.DesignRows(
        z,
        sparse,
        _levels(design, sparse, z.shape[1]),
        padded(np.zeros(n) if design.offset is None else design.offset),
        family.limit is not None,
        row_lines.is_canonical(family, link),
        float(link.of(mean)) if link.bounded else 1.0,
        1e-6 * float(weight.min()) if family.binary else -math.inf,
        float(y.max()),
    )
    return GlmProblem(
        family,
        link,
        observed,
        family.binary and observed.single_trials and design.weights is None,
        row_lines.constant(family, observed),
        rows,
        data,
        basis,
        _flat_start(rows, y, link, mean, design.intercept),
        space,
        design.column_owners,
        design.intercept + space.most(design.term_widths),
    )


def _aligned(p: int, n: int) -> Floats:
    raw = np.empty(p * n + WIDTH)
    return raw[-raw.ctypes.data % (8 * WIDTH) // 8 :][: p * n].reshape(p, n)


def _raw_root(factor: Factor) -> Floats:
    """R for the design's own columns. The factor's are scaled, and centred on the first."""
    scales = factor.basis.diagonal()
    root = factor.root / scales
    root[0, 1:] -= root[0, 0] * factor.basis[1:, 0] / scales[1:]
    return np.asarray(root)


def _indicators(design: Design) -> Bools:
    """By column, whether it is of a factor with many levels: each row has a 1 in at most one."""
    sparse = np.zeros(len(design.column_names), dtype=bool)
    for term in design.terms:
        if len(term.columns) >= _MANY_LEVELS:
            own = design.matrix[:, term.columns.start : term.columns.stop]
            sparse[term.columns] = ((own == 0) | (own == 1)).all() and own.sum(axis=1).max() == 1
    return sparse


def _levels(design: Design, sparse: Bools, length: int) -> Ints:
    """By row and such factor, the column that has its 1; or p, which no model holds."""
    spans = [term.columns for term in design.terms if sparse[term.columns].any()]
    levels = np.full((length, len(spans)), len(sparse))
    for j, span in enumerate(spans):
        columns, rows = np.nonzero(design.matrix.T[span.start : span.stop])
        levels[rows, j] = span.start + columns
    return levels


def _flat_start(
    rows: passes.DesignRows, y: Floats, link: Link, mean: Floats, intercept: bool
) -> Floats:
    """As near to a constant mean as the model allows, with θ = 1."""
    p, n = len(rows.z), len(y)
    start, offset = np.eye(p + 1), rows.offset[:n]
    start[p, p] = rows.joint
    if intercept:
        start[p, 0] = link.of(mean) - link.typical(offset)
    else:
        z = rows.z[:, :n]
        start[:p, :p] = z @ z.T + 1e-9 * n * np.eye(p)
        start[p, :p] = np.linalg.solve(start[:p, :p], z @ (link.of((y + mean) / 2) - offset))
    return start
