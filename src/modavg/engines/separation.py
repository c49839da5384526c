"""Separation: the directions in which a model's coefficients can grow for ever at no loss of fit.

A row at an end of the response's range has a *side*, ±1: it is fitted ever better as its linear
predictor goes to that infinity. Any other row has side 0. A direction d is *free* if side·(x′d) ≥ 0
in the first kind of row and x′d = 0 in the second. The free directions are a cone, and the data set
no upper limit to a target a′β just when a′d > 0 somewhere in it.

*Open ends* are an array (2, targets) of the values that lower and upper limits must reach, mostly
infinite, with NaN where the data set a limit.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.errors import ModavgError
from modavg.targets import Targets

_ZERO = 1e-9  # a cosine, or a share of a length
_LEAST_RISE = 1e-7  # the same, for a target
_FAR = 1e5  # a move in the linear predictors, after which every mean is at its limit
_RUNAWAY = 10  # standard errors: a bounded target moves less than this on the way there
_MOST_LEADERS, _PLAUSIBLE = 64, 10.0  # candidates, and their log weight below the best


def _project(rows: Floats, vector: Floats) -> tuple[Floats, Ints]:
    """The nearest d to `vector` with rows·d ≥ 0, and the rows that hold it back.

    This is Lawson and Hanson's method for d = vector + rows′λ with λ ≥ 0. SciPy's, before 1.15,
    forms a square matrix as wide as there are rows.
    """
    active, d = np.zeros(0, dtype=np.int64), vector
    shares: Any = np.zeros(0)
    lengths, least = np.linalg.norm(rows, axis=1), 1e-3 * _ZERO * np.linalg.norm(vector)
    for _ in range(20 * len(vector) + 20):
        margins = rows @ d + least * lengths
        margins[active] = 0
        if margins.min() >= 0:
            break
        active, shares = np.append(active, margins.argmin()), np.append(shares, 0.0)
        while (wanted := np.linalg.lstsq(rows[active].T, -vector)[0]).min(initial=0) < 0:
            steps = np.where(wanted < 0, shares / np.maximum(shares - wanted, 1e-300), np.inf)
            shares = np.maximum(shares + steps.min() * (wanted - shares), 0)
            active, shares = (np.delete(own, steps.argmin()) for own in (active, shares))
        shares, d = wanted, vector + wanted @ rows[active]
    return d, active


def _unmoved(rows: Floats) -> Floats:
    """As columns, the directions that move none of these rows of an orthonormal matrix."""
    if not len(rows):
        return np.eye(rows.shape[1])
    square: Any = np.linalg.qr(rows, mode="r")
    _, lengths, directions = np.linalg.svd(square)
    return np.asarray(directions[np.count_nonzero(lengths > _ZERO) :].T)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Separation:
    """The free directions are d = whitener·axes·u, for the u with rows·u ≥ 0."""

    whitener: Floats  # a target's length, once multiplied by this, is free of units
    axes: Floats
    rows: Floats

    @classmethod
    def find(cls, z: Floats, sides: Floats, basis: Floats) -> "Separation | None":
        """For a model with the well-conditioned columns z, whose parameters are basis′γ."""
        if not z.size or not sides.any():
            return None
        q, r = np.linalg.qr(z)
        axes = _unmoved(q[sides == 0])
        rows = sides[sides != 0, None] * q[sides != 0] @ axes
        rows = rows[np.linalg.norm(rows, axis=1) > _ZERO]
        # Each round finds some rows that a direction improves, which then hold no other back.
        unit, tied = _unit(rows), np.ones(len(rows), dtype=bool)
        while tied.any():
            d = _project(unit[tied], unit[tied].sum(axis=0))[0]
            gains = tied & (unit @ d > _ZERO * tied.sum())
            if not gains.any():
                break
            tied &= ~gains
        if not (free := _unmoved(rows[tied])).size or tied.all():
            return None
        rows = np.unique(_unit(rows[~tied] @ free).round(14), axis=0)
        # Scaled so, the rows that `_project` takes up first are the cone's own faces.
        margins = rows @ _project(rows, rows.sum(axis=0))[0]
        rows /= np.maximum(margins, 1e-3 * margins.max() + 1e-300)[:, None] / margins.max()
        return cls(np.linalg.solve(r.T, basis).T, axes @ free, rows)

    def _reduced(self, vectors: Floats) -> Floats:
        width = min(vectors.shape[1], len(self.whitener))
        whitened = vectors[:, :width] @ self.whitener[:width]
        lengths = np.linalg.norm(whitened, axis=1, keepdims=True)
        return np.asarray(whitened @ self.axes / np.maximum(lengths, 1e-300))

    def _rises(self, vectors: Floats) -> Bools:
        """Whether each a′β can grow without limit. The proof for one settles many others."""
        reduced, found = self._reduced(vectors), np.zeros(len(vectors), dtype=bool)
        left = np.flatnonzero(np.linalg.norm(reduced, axis=1) > _LEAST_RISE)
        while len(left):
            (d, active), others = _project(self.rows, reduced[left[0]]), reduced[left]
            if (length := np.linalg.norm(d)) > _LEAST_RISE:
                settled = others @ d > _LEAST_RISE * length
                settled[0] = found[left[0]] = True
                found[left[settled]] = True
            else:  # −a is a positive sum of rows
                shares = -others @ np.linalg.pinv(self.rows[active])
                rest = np.linalg.norm(others + shares.clip(0) @ self.rows[active], axis=1)
                settled = rest <= _LEAST_RISE
                settled[0] = True
            left = left[~settled]
        return found

    def _far_move(self, vector: Floats) -> Floats:
        """A long move of the parameters, in the free direction nearest to a target's gradient."""
        d = _project(self.rows, self._reduced(vector[None])[0])[0]
        return np.asarray(self.whitener @ self.axes @ d * (_FAR / np.linalg.norm(d)))

    def linear_ends(self, vectors: Floats) -> Floats:
        """The open ends of these a′β."""
        rises = self._rises(np.vstack([-vectors, vectors])).reshape(2, -1)
        return np.where(rises, [[-np.inf], [np.inf]], np.nan)

    def open_ends(self, targets: Targets, parameters: Floats, std_errors: Floats) -> Floats:
        """`parameters` and the targets' `std_errors` are those of the model's penalised fit.

        A target that is not linear is followed along a free direction. It may stay bounded there,
        as a difference of two probabilities does.
        """
        vectors = targets.tangent(parameters, len(parameters)).vectors
        ends = self.linear_ends(vectors)
        if targets.linear is not None:
            return ends
        for side, sign in enumerate((-1, 1)):
            rising = np.flatnonzero(np.isinf(ends[side]))
            gradients = _unit(self._reduced(sign * vectors[rising]))
            groups = np.unique(gradients.round(1), axis=0, return_inverse=True)[1].ravel()
            for group in np.unique(groups):  # those with nearly one gradient share a move
                own, far = rising[groups == group], parameters.copy()
                far[: len(self.whitener)] += self._far_move(sign * vectors[own[0]])
                here, there = _values(targets.take(own), np.array([parameters, far]))
                bounded = np.abs(there - here) < _RUNAWAY * std_errors[own]
                ends[side, own[bounded]] = there[bounded]
        return ends


def _values(targets: Targets, points: Floats) -> Floats:
    """NaN where a mean has reached a value that has no logarithm or logit."""
    try:
        with np.errstate(all="ignore"):
            return targets.at(points)[0]
    except ModavgError:
        if len(targets) == 1:
            return np.full((len(points), 1), np.nan)
        halves = slice(len(targets) // 2), slice(len(targets) // 2, None)
        return np.hstack([_values(targets.take(half), points) for half in halves])


def widest(ends: Iterable[Floats], count: int) -> Floats:
    """The open ends that span all of these."""
    result = np.full((2, count), np.nan)
    for lower, upper in ends:
        result = np.array([np.fmin(result[0], lower), np.fmax(result[1], upper)])
    return result


def plausible(log_weights: Floats) -> Ints:
    """The candidates whose open ends count, in an interval that rests on one being right."""
    best = np.argsort(-log_weights, kind="stable")[:_MOST_LEADERS]
    return np.asarray(best[log_weights[best] > log_weights[best[0]] - _PLAUSIBLE])
