"""Firth's estimates, which maximise ℓ + ½ ln det H and are finite even under separation.

Steps are H⁻¹ times the penalised score. H is not the penalised likelihood's own curvature, so each
step's length is set by how the slope changed along the last one.
"""

import math

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.glm.newton import AT_EDGE, FAILED, KAPPA, LOSS, PEARSON, report
from modavg.engines.glm.passes import (
    BETA,
    GRADIENT,
    START,
    STEP,
    DesignRows,
    Work,
    backward,
    cholesky,
    evaluate,
    fill_lines,
    forward,
    select,
)
from modavg.engines.glm.row_lines import BLOCK, EXPECTED, GROWTH
from modavg.numerics.elementary import dot
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, load, pointer, store, total

_MOST_PASSES = 600
_DONE = 1e-16  # the square of a step, in standard errors
_LONGEST = 3.0  # of a step in η, until η is so large that a tenth of it is more


@inline
def _add_penalty_score(
    rows: DesignRows, data: Floats, k: int, kappa: float, work: Work, solved: Floats
) -> None:
    """½ Σ (∂W/∂η)·|L⁻¹z|²·z, over the rows z."""
    z, starts, root = pointer(rows.z), pointer(work.columns[START]), pointer(work.root)
    lines, x, n, p = pointer(work.lines), pointer(solved), rows.z.shape[1], len(work.root)
    for first in range(0, n, BLOCK):
        count = min(BLOCK, n - first)
        fill_lines(rows, data, k, kappa, first, count, work)
        for i in range(0, count, WIDTH):
            square = 0.0
            for j in range(k):
                value = load(z, starts[j] + first + i)
                for m in range(j):
                    value -= root[j * p + m] * load(x, m * WIDTH)
                value *= root[j * p + j]
                store(x, j * WIDTH, value)
                square += value * value
            pull = 0.5 * square * load(lines, GROWTH * BLOCK + i)
            for j in range(k):
                work.vectors[GRADIENT, j] += total(pull * load(z, starts[j] + first + i))


@inline
def _climb(
    rows: DesignRows, data: Floats, k: int, kappa: float, work: Work, solved: Floats
) -> bool:
    beta, step = pointer(work.vectors[BETA]), pointer(work.vectors[STEP])
    gradient, root, p = pointer(work.vectors[GRADIENT]), pointer(work.root), len(work.root)
    ceiling, length, promised = np.inf, 1.0, 0.0
    for _ in range(_MOST_PASSES):
        loss = evaluate(rows, data, 0, k, kappa, EXPECTED, work)[0]
        sound = cholesky(work.information, work.root, k, 0.0)
        for j in range(k if sound else 0):
            loss += math.log(root[j * p + j])
        if not (sound and loss <= ceiling):
            if not promised:
                return False
            for j in range(k):
                step[j] /= 2
                beta[j] -= step[j]
            length, promised = length / 2, promised / 2
            continue
        _add_penalty_score(rows, data, k, kappa, work, solved)
        if promised:
            length = min(length / max(1 - dot(gradient, step, k) / promised, 0.25), 30.0)
        for j in range(k):
            step[j] = gradient[j]
        forward(root, step, k, p)
        gain = dot(step, step, k)
        if gain <= _DONE:
            return True
        backward(root, step, k, p)
        longest = max(_LONGEST, 0.1 * math.sqrt(dot(beta, beta, k)))
        length = min(length, longest / math.sqrt(dot(step, step, k)))
        for j in range(k):
            step[j] *= length
            beta[j] += step[j]
        ceiling, promised = loss + 1e-9 * (1 + abs(loss)), length * gain
    return False


@kernel
def penalise_models(
    rows: DesignRows,
    data: Floats,
    which: Ints,
    members: Bools,
    work: Work,
    solved: Floats,
    fits: tuple[Floats, Floats, Floats],
) -> None:
    """Move each fit's coefficients to Firth's estimates. Its loss and κ stay as they are."""
    statistics, coefficients, roots = fits
    for i in range(len(members)):
        k, own = select(members[i], rows, work), statistics[i]
        for j in range(k):
            work.vectors[BETA, j] = coefficients[i, j]
        status = AT_EDGE if _climb(rows, data[which[i]], k, own[KAPPA], work, solved) else FAILED
        report(
            (status, own[LOSS], own[PEARSON], own[KAPPA]), k, work, own, coefficients[i], roots[i]
        )
