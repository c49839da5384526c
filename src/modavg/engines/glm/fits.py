"""What the solver gives back, and the data sets that it is given."""

from typing import NamedTuple

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.glm import newton


class FitList(NamedTuple):
    """Fits one after another, each of its own model to its own data set."""

    which: Ints  # the data set
    members: Bools
    statistics: Floats
    coefficients: Floats
    roots: Floats

    @property
    def sound(self) -> Bools:
        return np.asarray(self.statistics[:, newton.STATUS] != newton.FAILED)

    @property
    def at_edge(self) -> Bools:
        return np.asarray(self.statistics[:, newton.STATUS] == newton.AT_EDGE)

    @property
    def loss(self) -> Floats:
        return self.statistics[:, newton.LOSS]

    @property
    def gamma(self) -> Floats:
        """The coefficients over all the columns."""
        gamma, sizes = np.zeros(self.members.shape), self.members.sum(axis=1, keepdims=True)
        gamma[self.members] = self.coefficients[np.arange(self.coefficients.shape[1]) < sizes]
        return gamma

    def take(self, chosen: Ints | Bools | slice) -> "FitList":
        return FitList._make(array[chosen] for array in self)

    def put(self, chosen: Bools, fits: "FitList") -> None:
        for array, values in zip(self, fits, strict=True):
            array[chosen] = values

    def side_by_side(self) -> "GlmFits":
        """These fits of one model, as those of as many data sets."""
        return GlmFits(self.members[:1], *(array[:, None] for array in self[2:]))

    def at_kappa(self, kappa: Floats | float) -> "FitList":
        statistics = self.statistics.copy()
        statistics[:, newton.KAPPA] = kappa
        return self._replace(statistics=statistics)


class GlmFits(NamedTuple):
    """Arrays by data set and model. Coefficients are those of Z, for the model's own columns."""

    members: Bools  # by model alone
    statistics: Floats
    coefficients: Floats
    roots: Floats  # the rows of L, packed

    @property
    def failed(self) -> Bools:
        return np.asarray(self.statistics[..., newton.STATUS] == newton.FAILED)

    @property
    def at_edge(self) -> Bools:
        return np.asarray(self.statistics[..., newton.STATUS] == newton.AT_EDGE)

    @property
    def sizes(self) -> Ints:
        return np.asarray(self.members.sum(axis=1), dtype=np.int64)

    @property
    def kappa(self) -> float:
        """That of the first fit."""
        return float(self.statistics[0, 0, newton.KAPPA])

    def models(self, chosen: slice) -> "GlmFits":
        return GlmFits(self.members[chosen], *(array[:, chosen] for array in self[1:]))

    def listed(self, which: Ints, models: Ints) -> FitList:
        return FitList(which, self.members[models], *(array[which, models] for array in self[1:]))

    def by_data_set(self) -> FitList:
        """The first model's fits."""
        which = np.arange(len(self.statistics))
        return self.listed(which, 0 * which)

    def put(self, models: Ints, fits: FitList) -> None:
        for array, values in zip(self[1:], fits[2:], strict=True):
            array[fits.which, models] = values

    def triangles(self) -> Floats:
        """By data set, the first model's L."""
        k = int(self.members[0].sum())
        (rows, columns), root = np.tril_indices(k), np.zeros((len(self.roots), k, k))
        packed = self.roots[:, 0, : len(rows)]
        root[:, rows, columns] = np.divide(1, packed, out=packed.copy(), where=rows == columns)
        return root

    def as_starts(self) -> Floats:
        """The fits of the global model, in the form that `newton` starts from."""
        p, root = self.members.shape[1], self.triangles()
        starts = np.zeros((len(root), p + 1, p + 1))
        starts[:, :p, :p] = root @ root.mT
        starts[:, p, :p] = self.coefficients[:, 0]
        starts[:, p, p] = self.statistics[:, 0, newton.KAPPA]
        return starts
