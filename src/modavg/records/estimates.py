"""Fitted models → records: each one's estimate of a target, and its variance by the delta method.

An engine works in its own well-conditioned coordinates γ. Each model keeps γ̂ for the columns that
it holds, and the Cholesky factor L of their information, so a′γ̂ has variance scale·|L⁻¹a|².
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, load, pointer, store
from modavg.numerics.tiles import n_chunks, scratch, tiled, untiled
from modavg.records.source import Block, Source
from modavg.targets import LinearTargets, Problems, Targets

_SINGULAR = 1e-10  # of a standard error: what is left to a direction in which estimates cannot vary
_JACOBIAN_CELLS = 2**20
WIDE = 96  # columns


def product(small: Floats, wide: Floats) -> Floats:
    """small @ wide. It is kept off the BLAS threads, whose spinning slows ours, unless large."""
    if min(small.shape) > WIDE and small.size * wide.shape[1] > WIDE**3:
        return small @ wide
    result: Floats = np.einsum("ij,jk->ik", small, np.ascontiguousarray(wide))
    return result


@dataclass(frozen=True)
class Coordinates:
    """The parameters are origin + basis′γ, so a target a′β is a′origin + (basis·a)′γ."""

    basis: Floats
    origin: Floats

    @classmethod
    def plain(cls, width: int) -> "Coordinates":
        return Coordinates(np.eye(width), np.zeros(width))

    def rotate(self, vectors: Floats) -> Floats:
        """basis·a for each row a, as columns. Rounding residue becomes 0, so that a model
        which fixes the target gives it no variance at all."""
        a = product(self.basis[:, : vectors.shape[1]], vectors.T)
        a[np.abs(a) < 1e-14 * np.abs(a).max(axis=0)] = 0
        return a

    def columns(self, targets: LinearTargets) -> Floats:
        """A column (c, a) for each target c + a′γ."""
        vectors = targets.vectors
        shift = vectors @ self.origin[: vectors.shape[1]]
        return np.vstack([targets.constants + shift, self.rotate(vectors)])


@kernel
def _push(
    fits: tuple[Bools, Floats, Floats, Floats],
    targets: Floats,
    stride: int,
    solved: Floats,
    estimate: Floats,
    variance: Floats,
) -> None:
    """For a tile of columns (c, a), which moves on by `stride` with each model."""
    members, coefficients, roots, scale = fits
    chunks, models, _ = estimate.shape
    p, a, x = members.shape[1], pointer(targets), pointer(solved)
    gamma, root = pointer(coefficients), pointer(roots)
    for c in range(chunks):
        for i in range(models):
            base = (c * targets.shape[1] + i * stride) * WIDTH
            theta, square, k, at = load(a, base), 0.0, 0, i * roots.shape[1]
            for j in range(p):
                if members[i, j]:
                    value = load(a, base + (j + 1) * WIDTH)
                    theta += value * gamma[i * coefficients.shape[1] + k]
                    for m in range(k):
                        value -= root[at + m] * load(x, m * WIDTH)
                    value *= root[at + k]
                    store(x, k * WIDTH, value)
                    square += value * value
                    k, at = k + 1, at + k + 1
            store(pointer(estimate), (c * models + i) * WIDTH, theta)
            store(pointer(variance), (c * models + i) * WIDTH, square * scale[i])


def own_columns(members: Bools) -> tuple[Ints, Bools]:
    """Each model's columns, padded to the largest model's number, and which of them are real."""
    columns = np.argsort(~members, axis=1, kind="stable")[:, : members.sum(axis=1).max()]
    return columns, np.take_along_axis(members, columns, axis=1)


def packed(roots: Floats) -> Floats:
    """Lower triangles by rows, with reciprocals on their diagonals."""
    rows, columns = np.tril_indices(roots.shape[1])
    result = roots[:, rows, columns]
    result[:, rows == columns] = 1 / result[:, rows == columns]
    return result


@dataclass(frozen=True, eq=False)
class ModelEstimates:
    """Some fitted models. Arrays are by model; past a model's own columns they are not read."""

    kind: Ints
    misfit: Floats
    members: Bools  # the columns that it holds
    values: Floats  # γ̂ for those, side by side
    roots: Floats  # L for those, as `packed` has it
    scale: Floats
    coordinates: Coordinates

    def __post_init__(self) -> None:
        (models, p), k = self.members.shape, int(self.members.sum(axis=1).max(initial=0))
        lengths = {len(array) for array in (self.values, self.roots, self.scale)}
        fit = self.values.shape[1] >= k and self.roots.shape[1] >= k * (k + 1) // 2
        if lengths != {models} or not fit or p != len(self.coordinates.basis):
            raise RuntimeError("The arrays of the fitted models do not have matching shapes.")

    @classmethod
    def from_covariances(
        cls,
        kind: Ints,
        misfit: Floats,
        members: Bools,
        values: Floats,
        roots: Floats,
        coordinates: Coordinates,
    ) -> Self:
        """From γ̂ (models, columns), and roots (models, any, columns) with root′root = cov(γ̂)."""
        columns, real = own_columns(members)
        own, unit = np.take_along_axis(roots, columns[:, None], axis=2), np.eye(columns.shape[1])
        own = own * real[:, None]
        length = np.linalg.norm(own, axis=1)
        floor = np.where(real, np.maximum(_SINGULAR * length, 1e-150), 1.0)
        stacked = np.concatenate([own, unit * floor[:, None]], axis=1)[:, :, ::-1]
        upper: Any = np.linalg.qr(stacked, mode="r")
        root = np.linalg.inv(upper)[:, ::-1, ::-1]
        values = np.take_along_axis(values, columns, axis=1)
        return cls(kind, misfit, members, values, packed(root), np.ones(len(kind)), coordinates)

    def take(self, models: Problems) -> Self:
        arrays = self.kind, self.misfit, self.members, self.values, self.roots, self.scale
        kind, misfit, members, values, roots, scale = (array[models] for array in arrays)
        return type(self)(kind, misfit, members, values, roots, scale, self.coordinates)  # type: ignore[arg-type]

    @property
    def parameters(self) -> Floats:
        """By model, in the user's units."""
        gamma, sizes = np.zeros(self.members.shape), self.members.sum(axis=1)
        gamma[self.members] = self.values[np.arange(self.values.shape[1]) < sizes[:, None]]
        return self.coordinates.origin + product(gamma, self.coordinates.basis)

    def push(self, columns: Floats) -> tuple[Floats, Floats]:
        """Tiles of c + a′γ̂ and its variance, valid until the next call.

        `columns` has a column (c, a) for each target, or such an array for each model.
        """
        (models, p), each_its_own = self.members.shape, columns.ndim == 3
        if columns.shape[:-1] != (models, p + 1)[not each_its_own :]:
            raise RuntimeError("The targets do not match the fitted models' columns.")
        tile = tiled(columns.reshape(-1, columns.shape[-1]))
        arrays = self.members, self.values, self.roots, self.scale
        fits: Any = tuple(np.require(array, requirements=["C", "W"]) for array in arrays)
        estimate, variance = (scratch(name, len(tile), models, WIDTH) for name in ("mean", "var"))
        _push(fits, tile, (p + 1) * each_its_own, scratch("solved", p, WIDTH), estimate, variance)
        return estimate, variance

    def tiles(self, targets: Targets) -> tuple[Floats, Floats]:
        """Tiles of any targets' estimates and variances."""
        if targets.linear is not None:
            return self.push(self.coordinates.columns(targets.linear))
        (models, p), count = self.members.shape, len(targets)
        tiles = np.empty((2, n_chunks(count), models, WIDTH))
        step = max(_JACOBIAN_CELLS // (count * p), 1)
        for some in (slice(first, first + step) for first in range(0, models, step)):
            own = self.take(some)
            values, jacobian = targets.at(own.parameters)
            slopes = self.coordinates.basis[:, : jacobian.shape[2]] @ jacobian.mT
            columns = np.concatenate([values[:, None], slopes], axis=1)
            tiles[0, :, some], tiles[1, :, some] = tiled(values), own.push(columns)[1]
        return tiles[0], tiles[1]

    def of(self, targets: Targets) -> tuple[Floats, Floats]:
        """Estimates and variances, of shape (models, targets)."""
        estimate, variance = (untiled(t)[:, : len(targets)].copy() for t in self.tiles(targets))
        return estimate, variance


class FitStore(ABC):
    """Every candidate's fit, kept or made again. It is pickled for tasks in other processes."""

    can_profile: ClassVar[bool] = False

    @property
    @abstractmethod
    def n_models(self) -> int: ...

    @abstractmethod
    def scores(self, start: int, stop: int) -> tuple[Ints, Floats]:
        """Kinds and misfits of the candidates of these ranks, valid until the next call."""

    @abstractmethod
    def estimates(self, start: int, stop: int) -> ModelEstimates:
        """The fits of the candidates of these ranks."""

    def signed_roots(
        self, start: int, stop: int, columns: Floats, block: Block, trial: Floats
    ) -> Floats:
        """`Block.signed_root`, for the targets with these columns (c, a)."""
        raise NotImplementedError


@dataclass(frozen=True)
class FitSource(Source):
    """The records of any targets, from the models' estimates."""

    one_data_set = True

    store: FitStore
    targets: Targets

    @property
    def n_models(self) -> int:
        return self.store.n_models

    @property
    def n_problems(self) -> int:
        return len(self.targets)

    def take(self, problems: Problems) -> "FitSource":
        return replace(self, targets=self.targets.take(problems))

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        fits = self.store.estimates(start, stop)
        for span in spans:
            own = self.targets.take(span)
            if own.linear is None or not self.store.can_profile:
                yield Block(fits.kind, tiled(fits.misfit), *fits.tiles(own))
                continue
            columns = fits.coordinates.columns(own.linear)
            block = Block(fits.kind, tiled(fits.misfit), *fits.push(columns))
            profile = partial(self.store.signed_roots, start, stop, columns, block)
            yield replace(block, signed_root=profile)
