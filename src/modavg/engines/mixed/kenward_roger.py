"""Kenward and Roger's (1997) allowance for estimated variances, in a stack of working models.

V is linear in the variances and covariances: V = Σ φ_r V_r, with V_r = Z E_r Z′. Where the rows'
dispersion is estimated, V itself serves as one more direction. X is whitened, so that X′V⁻¹X = I.
With M = Z′V⁻¹Z and C = Z′V⁻¹X,

    P_r = C′E_r C      Q_rs = C′E_r M E_s C      2·I_rs = tr(M E_r M E_s) − 2 tr Q_rs + tr P_r P_s.

I is the expected information of the restricted likelihood. The covariance of β̂ grows from the
identity by 2 Σ (I⁻¹)_rs (Q_rs − P_r P_s), and a′β̂ has 2(a′a)² / Σ (I⁻¹)_rs (a′P_r a)(a′P_s a)
degrees of freedom.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from modavg.arrays import Floats
from modavg.engines.mixed.grouping import TermLayout
from modavg.engines.mixed.working import Absorbed, WorkingModel

_NO_INFORMATION = 1e-10  # as a share of the information that known coefficients would leave


def _flat(array: Floats, axes: int) -> Floats:
    """The array with all but its first `axes` axes as one."""
    return array.reshape(*array.shape[:axes], int(np.prod(array.shape[axes:])))


def on_each(operator: Callable[[Floats], Floats], arrays: Floats) -> Floats:
    """An operator on (stack, effects, any), applied to each member of (stack, r, effects, any)."""
    beside = arrays.swapaxes(1, 2)
    return operator(_flat(beside, 2)).reshape(beside.shape).swapaxes(1, 2)


def _inverse_root(information: Floats, scale: Floats) -> Floats:
    """R with R′R the inverse. Directions that the data cannot tell apart change no result."""
    scale = np.sqrt(np.maximum(scale, 1e-300))
    sizes, axes = np.linalg.eigh(information / scale[:, :, None] / scale[:, None])
    root: Floats = axes.mT / np.sqrt(np.maximum(sizes, _NO_INFORMATION))[:, :, None]
    return root / scale[:, None]


@dataclass(frozen=True, eq=False)
class KenwardRoger:
    model: WorkingModel
    matrix: Floats  # X, with columns that are well conditioned
    free_scale: bool  # whether the rows' dispersion is estimated

    @cached_property
    def absorbed(self) -> Absorbed:
        return self.model.absorbed(self.matrix)

    @cached_property
    def whitener(self) -> Floats:
        """T, with X·T whitened: T·T′ is the plain covariance of β̂."""
        return np.asarray(np.linalg.inv(self.absorbed.root).mT)

    @cached_property
    def rest(self) -> Floats:
        return self.absorbed.rest @ self.whitener

    @cached_property
    def loadings(self) -> Floats:
        """C."""
        return self.model.totals(self.model.weights[:, :, None] * self.rest)

    @cached_property
    def directions(self) -> list[tuple[TermLayout, int, int]]:
        """Each E_r is e_i e_j′ + e_j e_i′ in every level of one term."""
        return [
            (block, *pair)
            for block in self.model.layout.blocks
            for pair in combinations_with_replacement(range(block.width), 2)
        ]

    def moved(self, effects: Floats) -> Floats:
        """E_r·effects, as (stack, r, effects, any)."""
        moved = np.zeros((len(effects), len(self.directions), *effects.shape[1:]))
        for r, (block, i, j) in enumerate(self.directions):
            first, second = (slice(block.start + k, block.span.stop, block.width) for k in (i, j))
            moved[:, r, first] = effects[:, second]
            moved[:, r, second] += effects[:, first]
        return moved

    def _precision(self, moved: Floats) -> Floats:
        """M times each member of an array (stack, r, effects, any)."""
        return on_each(self.model.precision, moved) if self.directions else moved

    def _traces(self) -> tuple[Floats, Floats]:
        """tr(M E_r) and tr(M E_r M E_s)."""
        layout, count, k = self.model.layout, len(self.model.weights), len(self.directions)
        first, second = np.zeros((count, k)), np.zeros((count, k, k))
        for block, probe in zip(layout.blocks, layout.probes, strict=True):
            probes = np.zeros((count, block.width, layout.size, probe.shape[1]))
            for i in range(block.width):
                probes[:, i, block.start + i : block.span.stop : block.width] = probe
            images = self._precision(probes)
            for s, (owner, i, j) in enumerate(self.directions):
                if owner is block:
                    first[:, s] = 2 * (probes[:, i] * images[:, j]).sum(axis=(1, 2))
                    moved = self.moved(images[:, j])
                    second[:, :, s] = 2 * np.einsum("sqc,srqc->sr", images[:, i], moved)
        # Later terms have fewer levels, so their probes are the more exact.
        return first, np.triu(second) + np.triu(second, 1).mT

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """The root R of I⁻¹, and Σ R_tr P_r and Σ (I⁻¹)_rs (Q_rs − P_r P_s)."""
        p, k = self.matrix.shape[1], len(self.directions)
        n = np.maximum(np.count_nonzero(self.model.weights, axis=1), p + 1)
        moved = self.moved(self.loadings)
        images, slopes = self._precision(moved), self.loadings.mT[:, None] @ moved
        first, second = self._traces()
        information = np.zeros((len(moved), k + 1, k + 1))
        information[:, :k, :k] = (
            second
            - 2 * _flat(moved, 2) @ _flat(images, 2).mT
            + _flat(slopes, 2) @ _flat(slopes, 2).mT
        )
        if self.free_scale:
            information[:, k, :k] = information[:, :k, k] = first - np.trace(slopes, 0, 2, 3)
        information[:, k, k] = n - p
        scale = np.c_[np.diagonal(second, 0, 1, 2), n]
        root = _inverse_root(information / 2, scale / 2)
        root[:, :, k] *= self.free_scale
        moved, images, turned = (
            np.einsum("str,srij->stij", root[:, :, :k], a) for a in (moved, images, slopes)
        )
        bias = (moved.mT @ images - turned @ turned).sum(axis=1)
        return root, turned + root[:, :, k, None, None] * np.eye(p), (bias + bias.mT) / 2

    @property
    def slopes(self) -> Floats:
        """The whitened covariance's derivatives along independent unit errors in the variances."""
        return self._moments[1]

    @property
    def covariance(self) -> Floats:
        """The adjusted covariance, whitened."""
        return np.eye(self.matrix.shape[1]) + 2 * self._moments[2]

    def covariance_errors(self) -> dict[int, Floats]:
        """By random term, how those unit errors move its covariance: (stack, t, width, width)."""
        root, errors = self._moments[0], {}
        for block, own in zip(self.model.layout.blocks, self.model.roots, strict=True):
            moved = root[:, :, -1, None, None] * (own @ own.mT)[:, None]
            for r, (owner, i, j) in enumerate(self.directions):
                if owner is block:
                    moved[:, :, i, j] += root[:, :, r]
                    moved[:, :, j, i] += root[:, :, r]
            back = np.linalg.inv(block.recombine)
            errors[block.position] = back @ moved @ back.T
        return errors

    def along_errors(self, effects: Floats) -> Floats:
        """E_t·effects for each of those unit errors t: (stack, t, effects, any)."""
        root = self._moments[0][:, :, :-1]
        return np.asarray(np.einsum("str,srij->stij", root, self.moved(effects)))

    def summed_along_errors(self, each: Floats) -> Floats:
        """Σ E_t·each[:, t]."""
        mixed = np.einsum("str,stij->rsij", self._moments[0][:, :, :-1], each)
        return np.asarray(sum(self.moved(own)[:, r] for r, own in enumerate(mixed)))

    @property
    def scale_errors(self) -> Floats:
        """By how much of itself each unit error moves V: (stack, t)."""
        return self._moments[0][:, :, -1]

    def unequal(self, columns: Floats) -> tuple[Floats, Floats]:
        """More slopes, and more covariance, where ln dispersion is linear in these `columns`.

        They are orthonormal and have mean 0. For two groups this is Welch's test.
        """
        whitened = np.sqrt(self.model.weights)[:, :, None] * self.rest
        free = np.maximum(1 - np.square(whitened).sum(axis=2), 1e-9)[:, :, None]
        centred = columns - (free * columns).sum(axis=1, keepdims=True) / free.sum(axis=1)[:, None]
        unit = centred @ _inverse_root(centred.mT @ (free * centred) / 2, np.ones((1, 1))).mT
        slopes = np.stack(
            [whitened.mT @ (d[:, :, None] * whitened) for d in unit.transpose(2, 0, 1)], 1
        )
        squares = whitened.mT @ (np.square(unit).sum(axis=2, keepdims=True) * whitened)
        return slopes, 2 * (squares - (slopes @ slopes).sum(axis=1))
