"""The records of coefficients that each model has multiplied by its own partial standard deviation.

That is s·√((n − 1)/(n − p)/VIF), for a column with standard deviation s among p (Bring 1994). The
VIF is the coefficient's variance times its *precision*: the information about it if the other
columns' coefficients were known, though not the intercept or the parameters of other parts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.numerics.tiles import tiled
from modavg.records.estimates import ModelEstimates, own_columns
from modavg.records.source import Block, DerivedSource
from modavg.targets import Problems


def precisions(fits: ModelEstimates, wanted: Ints) -> Floats:
    """By model, those of the `wanted` parameters. One that the model lacks gets any value."""
    (columns, real), basis = own_columns(fits.members), fits.coordinates.basis
    rows, across = np.tril_indices(columns.shape[1])
    root, diagonal = np.zeros((*columns.shape, columns.shape[1])), np.arange(columns.shape[1])
    root[:, across, rows] = np.where(real[:, rows], fits.roots[:, : len(rows)], 0)
    root[:, diagonal, diagonal] = real / np.where(real, root[:, diagonal, diagonal], 1)
    whitened = root @ np.linalg.pinv(basis).T[columns]  # L′ times each parameter's direction
    for j in np.setdiff1d(np.arange(basis.shape[1]), wanted):
        length = np.linalg.norm(whitened[:, :, j], axis=1, keepdims=True)
        unit = (whitened[:, :, j] / np.maximum(length, 1e-300))[:, None]
        whitened -= unit.mT * (unit @ whitened)
    squares = np.einsum("mkj,mkj->mj", whitened, whitened)[:, wanted]
    return np.asarray(np.maximum(squares / fits.scale[:, None], 1e-300))


@dataclass(frozen=True)
class PartialSource(DerivedSource):
    """`source` has each coefficient times any positive number, which cancels."""

    errors: Floats  # s·√((n − 1)/precision), by model and problem, or for all models in one row
    spare: Floats  # n − p: by model where `errors` are, and else by kind

    def take(self, problems: Problems) -> "PartialSource":
        return replace(self, source=self.source.take(problems), errors=self.errors[:, problems])

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        shared = len(self.errors) < len(self.spare)
        for span, block in zip(spans, self.source.blocks(start, stop, spans), strict=True):
            errors = tiled(self.errors[slice(None) if shared else slice(start, stop), span])
            spare = self.spare[block.kind] if shared else self.spare[start:stop]
            variance = (errors * (block.variance > 0)) ** 2 / spare[:, None]
            estimate = block.estimate * np.sqrt(variance / np.maximum(block.variance, 1e-300))
            yield replace(block, estimate=estimate, variance=variance, signed_root=None)
