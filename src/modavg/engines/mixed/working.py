"""The linear mixed model that stands for a fit near its maximum, for a stack of fits at once.

Rows have precisions W, and the effects Zu have u = Λb with b standard normal, so
V = W⁻¹ + ZΛΛ′Z′. Everything follows from solves with A = Λ′Z′WZΛ + I, which is as sparse as the
groups are. Arrays over the effects have shape (stack, effects, any).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from modavg.arrays import Floats
from modavg.engines.mixed.grouping import EffectLayout
from modavg.errors import ModavgError


def _degenerate() -> ModavgError:
    return ModavgError(
        "A fit has a mean or a variance too near the edge of its range to give sound limits.",
        'Use a simpler model or random part, or link="log" in place of "identity" or "sqrt".',
    )


def _times(matrix: sparse.sparray, stack: Floats) -> Floats:
    """A block diagonal matrix, with a block for each member of the stack, times the stack."""
    count, rows, columns = stack.shape
    result = matrix @ stack.reshape(count * rows, columns)  # type: ignore[operator]
    return np.asarray(result).reshape(count, len(result) // count, columns)


class Absorbed(NamedTuple):
    """Columns X after a penalised regression on the random effects."""

    rest: Floats  # X − ZΛB, which is W⁻¹V⁻¹X
    spherical: Floats  # B
    information: Floats  # X′V⁻¹X

    @property
    def root(self) -> Floats:
        """L, with L·L′ the information."""
        try:
            return np.asarray(np.linalg.cholesky(self.information))
        except np.linalg.LinAlgError:
            raise _degenerate() from None


@dataclass(frozen=True, eq=False)
class WorkingModel:
    layout: EffectLayout
    weights: Floats  # (stack, n)
    covariances: Sequence[Floats]  # by random term of the design: (stack, width, width)

    def __post_init__(self) -> None:
        if not np.isfinite(self.weights).all():
            raise _degenerate()

    @cached_property
    def roots(self) -> list[Floats]:
        """Λ for each block of the layout."""
        roots = []
        for block in self.layout.blocks:
            own = block.recombine @ self.covariances[block.position] @ block.recombine.T
            sizes, axes = np.linalg.eigh(own)
            roots.append(axes * np.sqrt(np.maximum(sizes, 0))[:, None])
        return roots

    @cached_property
    def _z(self) -> tuple[sparse.csr_array, sparse.csc_array]:
        """Z and Z′."""
        columns = self.layout.columns
        z = self.layout.stacked(np.broadcast_to(columns, (len(self.weights), *columns.shape)))
        return z, z.T

    @cached_property
    def _factor(self) -> SuperLU:
        pairs = zip(self.layout.blocks, self.roots, strict=True)
        scaled = np.concatenate([block.columns @ root for block, root in pairs], axis=2)
        left, right = map(self.layout.stacked, (scaled, scaled * self.weights[:, :, None]))
        a = left.T @ right + sparse.eye_array(left.shape[1], format="csc")
        try:
            return splu(a, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:  # it is singular
            raise _degenerate() from None

    @cached_property
    def _cross(self) -> sparse.csc_array:
        """Z′WZ."""
        weighted = self.layout.stacked(self.layout.columns * self.weights[:, :, None])
        return sparse.csc_array(self._z[1] @ weighted)

    def totals(self, rows: Floats) -> Floats:
        """Z′·rows."""
        return _times(self._z[1], rows)

    def rows(self, effects: Floats) -> Floats:
        """Z·effects."""
        return _times(self._z[0], effects)

    def scaled(self, effects: Floats, *, transpose: bool = False) -> Floats:
        """Λ·effects, or Λ′·effects."""
        result = np.empty(effects.shape)
        for block, root in zip(self.layout.blocks, self.roots, strict=True):
            own = (root.mT if transpose else root)[:, None] @ block.of(effects)
            result[:, block.span] = own.reshape(result[:, block.span].shape)
        return result

    def spherical(self, totals: Floats) -> Floats:
        """A⁻¹Λ′·totals."""
        if not self.layout.blocks or not totals.size:
            return totals
        right = self.scaled(totals, transpose=True).reshape(-1, totals.shape[2])
        return np.asarray(self._factor.solve(right)).reshape(totals.shape)

    def conditional(self, effects: Floats) -> Floats:
        """ΛA⁻¹Λ′·effects. That is the covariance of u, given the data and the parameters."""
        return self.scaled(self.spherical(effects))

    def cross(self, effects: Floats) -> Floats:
        """Z′WZ·effects."""
        return _times(self._cross, effects)

    def precision(self, effects: Floats) -> Floats:
        """Z′V⁻¹Z·effects."""
        return self.cross(effects - self.conditional(self.cross(effects)))

    def absorbed(self, matrix: Floats) -> Absorbed:
        weights = self.weights[:, :, None]
        spherical = self.spherical(self.totals(weights * matrix))
        rest = matrix - self.rows(self.scaled(spherical))
        return Absorbed(rest, spherical, rest.mT @ (weights * rest) + spherical.mT @ spherical)
