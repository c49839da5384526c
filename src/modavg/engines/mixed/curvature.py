"""Newton steps from Hessians that may be flat or indefinite.

A Hessian H is used through a *root* R, with RR′ = H⁻¹ in the free coordinates and 0 elsewhere.
"""

import math

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import pointer
from modavg.numerics.shapes import require_shapes

FLAT = 1e-6  # curvature below this is lost in the differences that measure it
_SADDLE = 1e-5


@kernel
def _invert(
    hessians: Floats, free: Bools, roots: Floats, sound: Bools, work: Floats, held: Ints
) -> None:
    size, lower, at = free.shape[1], pointer(work), pointer(held)
    for m in range(len(free)):
        hessian, root, count = pointer(hessians), pointer(roots), 0
        for j in range(size):
            at[count] = j
            count += free[m, j]
        for i in range(count):
            for j in range(i + 1):
                value = hessian[(m * size + at[i]) * size + at[j]]
                for k in range(j):
                    value -= lower[i * size + k] * lower[j * size + k]
                if j < i:
                    lower[i * size + j] = value * lower[j * size + j]
                else:
                    sound[m] &= value > 0.5 * FLAT
                    lower[i * size + i] = 1 / math.sqrt(max(0.5 * FLAT, value))
        for j in range(count):
            row = (m * size + at[j]) * size
            for i in range(j, count):
                value = 1.0 if i == j else 0.0
                for k in range(j, i):
                    value -= lower[i * size + k] * root[row + at[k]]
                root[row + at[i]] = value * lower[i * size + i]


def inverse_roots(hessians: Floats, free: Bools) -> tuple[Floats, Bools]:
    """Upper triangular roots, and whether each Hessian is clearly positive definite."""
    m, size = free.shape
    require_shapes((hessians, (m, size, size)))
    roots, sound = np.zeros((m, size, size)), np.ones(m, dtype=bool)
    work = np.empty(size * size), np.empty(size + 1, dtype=np.int64)
    hessians = np.require(hessians, requirements=["C", "W"])  # or Numba compiles it again
    _invert(hessians, np.array(free, order="C"), roots, sound, *work)
    return roots, sound


def whiten(roots: Floats, gradients: Floats) -> Floats:
    """R′g."""
    return np.asarray(np.einsum("mij,mi->mj", roots, gradients))


def colour(roots: Floats, white: Floats) -> Floats:
    """Rw."""
    return np.asarray(np.einsum("mij,mj->mi", roots, white))


def tamed(hessians: Floats, free: Bools, gradients: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Positive definite Hessians whose steps stay within the radii, and the shove off a saddle.

    The shove is to be added to the gradient, which at a saddle points nowhere.
    """
    inside = free[:, :, None] & free[:, None, :]
    finite = np.nan_to_num(hessians, nan=0.0, posinf=0.0, neginf=0.0)
    bends, axes = np.linalg.eigh(np.where(inside, finite, np.eye(free.shape[1])))
    slopes, radii = whiten(axes, gradients), radii[:, None]
    noise = 1e-13 * np.abs(bends).max(axis=1, keepdims=True, initial=0.0)
    sizes = np.maximum(np.maximum(np.abs(bends), FLAT + noise), np.abs(slopes) / radii)
    shoves = np.maximum(0.3 * np.minimum(radii, 1) * sizes - np.abs(slopes), 0)
    shoves *= np.copysign(bends < -_SADDLE - noise, slopes)
    return (axes * sizes[:, None, :]) @ axes.mT, colour(axes, shoves) * free


def firm(hessians: Floats, free: Bools) -> Floats:
    """The Hessians, with any that is not clearly positive definite made so."""
    result, weak = hessians.copy(), np.flatnonzero(~inverse_roots(hessians, free)[1])
    if len(weak):
        level = np.zeros((len(weak), free.shape[1]))
        result[weak] = tamed(hessians[weak], free[weak], level, np.ones(len(weak)))[0]
    return result


def newton_roots(
    hessians: Floats, free: Bools, gradients: Floats, radii: Floats
) -> tuple[Floats, Floats]:
    """Roots and shoves: of the Hessians themselves where they serve, else of their tamed forms."""
    roots, sound = inverse_roots(hessians, free)
    steps, shoves = colour(roots, whiten(roots, gradients)), np.zeros(free.shape)
    wild = np.flatnonzero(~(sound & (np.abs(steps).max(axis=1, initial=0.0) <= radii)))
    if len(wild):
        mild, shoves[wild] = tamed(hessians[wild], free[wild], gradients[wild], radii[wild])
        roots[wild] = inverse_roots(mild, free[wild])[0]
    return roots, shoves


def learned(roots: Floats, white: Floats, steps: Floats, changes: Floats) -> Floats:
    """The BFGS update, after steps R·white that changed the gradients by so much.

    Powell's damping keeps the curvature along a step above a tenth of what was expected.
    """
    seen = whiten(roots, changes)
    expected = np.einsum("mi,mi->m", white, white)[:, None] + 1e-300
    found = np.einsum("mi,mi->m", white, seen)[:, None]
    trust = np.where(found < 0.1 * expected, 0.9 * expected / (expected - found), 1.0)
    seen, found = white + trust * (seen - white), np.maximum(found, 0.1 * expected)
    rows = white / (np.sqrt(found) * np.sqrt(expected)) - seen / found
    return np.asarray(roots + steps[:, :, None] * rows[:, None, :])
