"""Targets that are made of others: weighted sums of means, differences, and changes of scale."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.errors import ModavgError
from modavg.families.links import Link
from modavg.numerics.roots import find_root
from modavg.targets.batches import LinearTargets, Problems, Scale, Targets

_VALUES_AT_A_TIME = 2**15  # by model and row: they stay in the cache


def _unscaled(scale: Scale | None, values: Floats) -> tuple[Floats, Floats]:
    return (values, np.ones_like(values)) if scale is None else scale.inverse(values)


@dataclass(frozen=True, eq=False)
class Composed(Targets):
    """Functions of the batch `inner`; by default, of one of its targets each."""

    inner: Targets

    def __len__(self) -> int:
        return len(self.inner)

    def take(self, problems: Problems) -> Self:
        return replace(self, inner=self.inner.take(problems))

    @property
    def missing(self) -> Bools:
        return self.inner.missing

    @property
    def innermost(self) -> Targets:
        return self.inner.innermost

    @property
    def origins(self) -> Ints:
        return self.inner.origins

    def around(self, innermost: Targets) -> Self:
        return replace(self, inner=self.inner.around(innermost))


@dataclass(frozen=True, eq=False)
class SummedMeans(Composed):
    """Weighted sums of means on the response scale. Each sum has a run of `inner` to itself."""

    shares: Floats  # by sum, and point of its run
    sums: Ints  # by target; −1 where it has no value

    def __len__(self) -> int:
        return len(self.sums)

    def take(self, problems: Problems) -> Self:
        return replace(self, sums=self.sums[problems])

    @property
    def missing(self) -> Bools:
        return self.sums < 0

    @property
    def origins(self) -> Ints:
        return np.asarray(self.inner.origins[np.maximum(self.sums, 0) * self.shares.shape[1]])

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        return self.with_range(parameters)[:2]

    def with_range(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """`at`, and the least and the greatest value of a point, before its scale is undone."""
        models, size = len(parameters), self.shares.shape[1]
        if size == 1:
            own = self.inner.take(self.sums)
            values, jacobian = own.at(parameters)
            means, slopes = (
                each * self.shares[self.sums, 0] for each in _unscaled(own.scale, values)
            )
            return means, slopes[:, :, None] * jacobian, np.stack([values, values])
        step = max(_VALUES_AT_A_TIME // models, 16)
        results = [self._sum(parameters, which, step) for which in self.sums.tolist()]
        means, jacobians, ends = zip(*results, strict=True)
        return np.stack(means, axis=1), np.stack(jacobians, axis=1), np.stack(ends, axis=2)

    def _sum(self, parameters: Floats, which: int, step: int) -> tuple[Floats, Floats, Floats]:
        size, total, jacobian = self.shares.shape[1], np.zeros(()), np.zeros(())
        low, high = np.full((2, len(parameters)), [[np.inf], [-np.inf]])
        for first in range(0, size, step):
            shares, start = self.shares[which, first : first + step], which * size + first
            own = self.inner.take(slice(start, start + len(shares)))
            values, each = own.at(parameters)
            means, slopes = _unscaled(own.scale, values)
            total, slopes = total + means @ shares, slopes * shares
            shared = own.linear is not None  # then all models have one Jacobian
            jacobian = jacobian + (slopes @ each[0] if shared else (slopes[:, None] @ each)[:, 0])
            low, high = np.minimum(low, values.min(axis=1)), np.maximum(high, values.max(axis=1))
        return total, jacobian, np.stack([low, high])


@dataclass(frozen=True, eq=False)
class PooledMeans(Composed):
    """Averages of means, moved to the `scale` of their points so that limits stay in its range."""

    inner: SummedMeans

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        means, jacobian, ends = self.inner.with_range(parameters)
        scale, wanted = self.inner.inner.scale, means.ravel()

        def gap(which: Problems, values: Floats) -> Floats:
            return _unscaled(scale, values)[0] - wanted[which]

        (low, high), every = ends.reshape(2, -1), slice(None)
        values = find_root(
            gap, low, gap(every, low), high, gap(every, high), 1e-14 * (high - low), 0
        )
        values = values.reshape(means.shape)
        slopes = _unscaled(scale, values)[1][:, :, None]
        return values, np.divide(jacobian, slopes, out=np.zeros_like(jacobian), where=slopes != 0)


@dataclass(frozen=True, eq=False)
class LinkedMeans(Composed):
    """The logarithms or logits of means."""

    link: Link
    measure: str  # that needs them

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        means, jacobian = self.inner.at(parameters)
        with np.errstate(all="ignore"):
            values = self.link.of(means)
        if not np.isfinite(values).all():
            raise ModavgError(
                f"A model has a mean of {means[~np.isfinite(values)][0]:.4g}, which has no "
                f"{self.link.name}, so there is no {self.measure}.",
                'Compare the means by their difference, with scale="response".',
            )
        return values, jacobian / self.link.inverse(values)[1][:, :, None]


@dataclass(frozen=True, eq=False)
class Differences(Composed):
    """Some of a batch's values, less others."""

    pairs: Ints  # (targets, 2)

    def __len__(self) -> int:
        return len(self.pairs)

    def take(self, problems: Problems) -> Self:
        return replace(self, pairs=self.pairs[problems])

    @property
    def missing(self) -> Bools:
        return np.asarray(self.inner.missing[self.pairs].any(axis=1))

    @property
    def origins(self) -> Ints:
        return self.inner.origins[self.pairs[:, 0]]

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        needed, places = np.unique(self.pairs, return_inverse=True)
        one, other = places.reshape(-1, 2).T
        values, jacobian = self.inner.take(needed).at(parameters)
        return values[:, one] - values[:, other], jacobian[:, one] - jacobian[:, other]


def differences(values: Targets, pairs: Ints, scale: Scale | None = None) -> Targets:
    """Linear if the values are. Their own scale is ignored."""
    if (forms := values.linear) is None:
        return Differences(values, pairs, scale=scale)
    one, other = forms.take(pairs[:, 0]), forms.take(pairs[:, 1])
    vectors = one.vectors - other.vectors
    # What is left of equal columns would give a variance to models that fix the difference.
    vectors[np.abs(vectors) <= 2e-16 * np.abs(one.vectors)] = 0
    return LinearTargets(vectors, one.constants - other.constants, scale=scale)
