"""The deviance of a linear mixed model and its slope in θ, for a different model in each lane.

With the symbols of `effects`, y has covariance σ²V, where V = W⁻¹ + ZΛΛ′Z′. Profiling out β and σ
leaves the *loss* ½ ln|M| + ½ df·ln RSS, with RSS the least value of (y − Xβ)′V⁻¹(y − Xβ). It needs
only cross-products: [X y]′V⁻¹[X y] = G = [X y]′W[X y] − Y′D⁻¹Y, where Y = L⁻¹Λ′Z′W[X y].

A *case* is a row of numbers that describes one fit: Z′Wy, X′Wy, y′Wy, a 1 for each column that is
held, and a and x of the constraint a′β = x, which are 0 if there is none.
"""

import math
from typing import NamedTuple

from modavg.arrays import Floats, Ints
from modavg.engines.mixed import sparse
from modavg.engines.mixed.effects import EffectPattern
from modavg.engines.mixed.sparse import FactorWork, clear, combine, gather, scatter
from modavg.numerics.elementary import dot, log
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import lane_count, lanes_pointer, pointer, sqrt, where


class CrossProducts(NamedTuple):
    entries: Floats  # of A
    couples: Ints  # (·, 3): A[i, j] is its entry k
    mixed: Floats  # Z′WX
    fixed: Floats  # X′WX
    df: float


class NormalWork(NamedTuple):
    """Arrays of lanes."""

    case: Floats
    whitened: Floats  # Y, with three spare rows
    gram: Floats  # G, then its Cholesky factor with reciprocals on the diagonal
    beta: Floats  # followed by RSS
    root: Floats  # of (X′V⁻¹X)⁻¹
    modes: Floats  # u
    effects: Floats  # b
    score: Floats  # Z′W(Xβ + Zb − y)
    slope: Floats  # in θ, followed by the loss

    @staticmethod
    def sizes(q: int, p: int, k: int) -> list[int]:
        return [q + 3 * p + 2, (q + 3) * (p + 1), (p + 1) ** 2, p + 1, p * p + p, q, q, q, k + 1]


@kernel
def _whiten(pattern: EffectPattern, data: CrossProducts, shared: FactorWork, w: NormalWork) -> None:
    """Form Y, and from it G."""
    (q, p), case, y = data.mixed.shape, lanes_pointer(w.case), lanes_pointer(w.whitened)
    theta, loadings, zx = (
        lanes_pointer(shared.theta),
        pointer(pattern.loadings),
        pointer(data.mixed),
    )
    gram, pivots, width = lanes_pointer(w.gram), lanes_pointer(shared.pivots), p + 1
    clear(w.whitened)
    for t in range(0, pattern.loadings.size, 3):
        i, j, times = loadings[t], loadings[t + 1], theta[loadings[t + 2]]
        for c in range(p):
            y[j * width + c] += times * zx[i * p + c]
        y[j * width + p] += times * case[i]
    sparse.forward(pattern, shared.lower, w.whitened, width)
    for i in range(width):
        for j in range(min(i + 1, p)):
            gram[i * width + j] = pointer(data.fixed)[min(i, p - 1) * p + j]
    for j in range(width):
        gram[p * width + j] = case[q + j]
    for k in range(0, q, 4):
        a, b, c, d = k * width, (k + 1) * width, (k + 2) * width, (k + 3) * width
        per_a, per_b = 1.0 / pivots[k], 1.0 / pivots[min(k + 1, q - 1)]
        per_c, per_d = 1.0 / pivots[min(k + 2, q - 1)], 1.0 / pivots[min(k + 3, q - 1)]
        for i in range(width):
            ya, yb, yc, yd = y[a + i] * per_a, y[b + i] * per_b, y[c + i] * per_c, y[d + i] * per_d
            for j in range(i + 1):
                rest = gram[i * width + j] - ya * y[a + j] - yb * y[b + j]
                gram[i * width + j] = rest - yc * y[c + j] - yd * y[d + j]


@kernel
def _regress(q: int, p: int, w: NormalWork) -> None:
    """β and RSS from G. A column that is not held gets a reciprocal pivot of 0."""
    case, gram, beta = lanes_pointer(w.case), lanes_pointer(w.gram), lanes_pointer(w.beta)
    normal, width, held = lanes_pointer(w.root), p + 1, q + p + 1
    for i in range(width):
        for j in range(i + 1):
            value = gram[i * width + j]
            for k in range(j):
                value -= gram[i * width + k] * gram[j * width + k]
            if j < i:
                gram[i * width + j] = beta[j] = value * gram[j * width + j]
            elif i < p:
                gram[i * width + i] = where(case[held + i] > 0.0, 1.0 / sqrt(value), 0.0)
            else:
                beta[p] = value
    for i in range(p):
        value = case[held + p + i]
        for k in range(i):
            value -= gram[i * width + k] * normal[k]
        normal[i] = value * gram[i * width + i]
    gap, length = case[held + 2 * p] - dot(normal, beta, p), dot(normal, normal, p)
    along = where(length > 0.0, gap / length, 0.0)
    beta[p] += along * gap
    for i in range(p - 1, -1, -1):
        value = beta[i] + along * normal[i]
        for k in range(i + 1, p):
            value -= gram[k * width + i] * beta[k]
        beta[i] = value * gram[i * width + i]


@kernel
def _invert(p: int, factor: Floats, result: Floats) -> None:
    """The inverse of the Cholesky factor's transpose."""
    gram, root, width = lanes_pointer(factor), lanes_pointer(result), p + 1
    clear(result)
    for j in range(p):
        root[j * p + j] = gram[j * width + j]
        for i in range(j + 1, p):
            value = 0.0
            for k in range(j, i):
                value -= gram[i * width + k] * root[j * p + k]
            root[j * p + i] = value * gram[i * width + i]


@kernel
def _add_residual_slope(
    pattern: EffectPattern, data: CrossProducts, shared: FactorWork, w: NormalWork
) -> None:
    """Find u. RSS changes with Λ as 2 score′Λu does."""
    (q, p), beta, y = data.mixed.shape, lanes_pointer(w.beta), lanes_pointer(w.whitened)
    u, score, zx = lanes_pointer(w.modes), lanes_pointer(w.score), pointer(data.mixed)
    for i in range(q):
        own, total = y[i * (p + 1) + p], -lanes_pointer(w.case)[i]
        for c in range(p):
            own -= y[i * (p + 1) + c] * beta[c]
            total += zx[i * p + c] * beta[c]
        u[i], score[i] = own, total
    sparse.backward(pattern, shared.lower, w.modes)
    clear(w.effects)
    combine(pattern.loadings, 0, w.modes, shared.theta, w.effects)
    combine(data.couples, 0, w.effects, shared.entries, w.score)
    precision = data.df / beta[p]
    for i in range(q):
        score[i] *= precision
    for j in range(len(w.slope)):
        lanes_pointer(w.slope)[j] = lanes_pointer(shared.slope)[j]
    combine(pattern.loadings, 2, w.score, w.modes, w.slope)


@inline
def _repeats(thetas: Floats, first: int, width: int) -> bool:
    """Whether each lane has the θ that it had, as when fits set out from one start."""
    cells, back = pointer(thetas), width * thetas.shape[1]
    same = first > 0
    for t in range(first * thetas.shape[1], min(first + width, len(thetas)) * thetas.shape[1]):
        same = same and cells[t] == cells[t - back]
    return same


@kernel
def normal_losses(
    pattern: EffectPattern,
    data: CrossProducts,
    shared: FactorWork,
    w: NormalWork,
    given: tuple[Floats, Ints, Floats, Ints],
    out: tuple[Floats, Floats, Floats, Floats],
) -> None:
    """For the chosen θ and cases: the slope, followed by the loss. If there is room for them, β
    followed by RSS, the root and u take the place of the slope."""
    (thetas, order, cases, fits), (slopes, betas, roots, modes) = given, out
    (q, p), entries = data.mixed.shape, lanes_pointer(shared.entries)
    for j in range(len(data.entries)):
        entries[j] = data.entries[j]
    for first in range(0, len(fits), lane_count(w.case)):
        if not _repeats(thetas, first, lane_count(w.case)):
            gather(thetas, order, first, shared.theta)
            sparse.factorise(pattern, shared)
            if not len(betas):
                sparse.differentiate(pattern, shared)
        gather(cases, fits, first, w.case)
        _whiten(pattern, data, shared, w)
        _regress(q, p, w)
        _add_residual_slope(pattern, data, shared, w)
        rss, pivots = lanes_pointer(w.beta)[p], lanes_pointer(shared.pivots)
        loss = 0.5 * (sparse.log_determinant(pivots, q) + data.df * log(rss))
        sound = where(sparse.below(pattern, pivots, 0.0) > 0.0, 0.0, rss) > 0.0
        lanes_pointer(w.slope)[thetas.shape[1] - 1] = where(sound, loss, math.inf)
        scatter(w.slope, first, slopes)
        if len(betas):
            _invert(p, w.gram, w.root)
            scatter(w.beta, first, betas)
            scatter(w.root, first, roots)
            scatter(w.modes, first, modes)
