"""Every subset's least-squares fit, at a constant cost per model.

The state at a node is the triangular factor of the undecided columns and the response, after the
kept columns are projected out. It is held without square roots, as D^½·R with R unit triangular:
row j has d_j on the diagonal, then r_jl, and the response's z_j last.

Keeping column j costs nothing: its row is read off. Dropping it rotates that row into the later
ones (Gentleman 1973), and what is left of z adds to the misfit. Half of all nodes have one
undecided column, a quarter have two, and so on, so the mean cost is a few operations. Only
orthogonal steps are used, so every model is as accurate as its own QR fit.

`walk` does this once and writes a *plan*: the kept rows, in order. `push` sends vectors a through
a plan by forward substitution, WIDTH at a time, and gets a′β̂_K and a′(X_K′X_K)⁻¹a for each model.
Both are exactly 0 in a model that has none of a's columns.
"""

from typing import NamedTuple

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Pointer, load, pointer, store
from modavg.numerics.tiles import scratch
from modavg.space import END, NONE, Space

# A column is aliased if this little of its unit sum of squares is left beside the kept ones.
ALIASED = 1e-20

_STEP = 4  # integers in a step: source slot, column, first and end of the columns to update
_FULL, _DONE = -2, -1


class Plan(NamedTuple):
    size: Ints  # by model: its coefficients, which is also the slot that holds its results
    misfit: Floats
    last_step: Ints  # by model: where its steps end
    steps: Ints
    numbers: Floats  # by step: z_j, 1/d_j and the r_jl of the columns to update


@inline
def _rotate_in(
    old: Pointer, at: int, to: int, work: Pointer, weight: float, first: int, p: int
) -> float:
    """Add a row of this weight to rows first.. of the factor at `at`, writing them at `to`."""
    for j in range(first, p):
        source, target = at + j * (p + 1), to + j * (p + 1)
        x, d = work[j], old[source + j]
        new_d = d + weight * x * x
        cosine, sine = (d / new_d, weight * x / new_d) if new_d > 0 else (1.0, 0.0)
        weight *= cosine
        old[target + j] = new_d
        for k in range(j + 1, p + 1):
            r, later = old[source + k], work[k]
            work[k] = later - x * r
            old[target + k] = cosine * r + sine * later
    return float(weight * work[p] * work[p])


@kernel
def factorise(rows: Floats, factor: Floats) -> float:
    """Rotate rows of [X, y] into an empty factor, and return the residual sum of squares."""
    rss = 0.0
    for i in range(len(rows)):
        rss += _rotate_in(pointer(factor), 0, 0, pointer(rows[i]), 1.0, 0, len(factor))
    return rss


@kernel
def _walk(
    diagram: Ints,
    n_fixed: int,
    root: int,
    skip: int,
    misfit: float,
    factors: Floats,
    stack: Ints,
    spare: Floats,
    plan: tuple[Ints, Floats, Ints, Ints, Floats],
) -> int:
    """Fill the plan from rank `skip` on. Returns _DONE, _FULL, or an aliased column."""
    nodes, matrix, saved, work = pointer(diagram), pointer(factors), pointer(stack), pointer(spare)
    sizes, misfits, last_step = pointer(plan[0]), pointer(plan[1]), pointer(plan[2])
    steps, numbers = pointer(plan[3]), pointer(plan[4])
    p = factors.shape[1]
    area = p * (p + 1)
    model = n_steps = n_numbers = depth = size = at = column = 0
    node, end = root, n_fixed
    while True:
        # Keep the columns from `column` to `end`, on the way to `node`.
        resume = nodes[5 * node]
        for j in range(column, end):
            source = at + j * (p + 1)
            stop = end if node == END else p
            first = j + 1 if j + 1 < end else min(resume, stop)
            if n_steps + _STEP > len(plan[3]) or n_numbers + p + 2 > len(plan[4]):
                return _FULL
            if matrix[source + j] < ALIASED:
                return j
            steps[n_steps], steps[n_steps + 1] = size, j
            steps[n_steps + 2], steps[n_steps + 3] = first, stop
            numbers[n_numbers], numbers[n_numbers + 1] = matrix[source + p], 1 / matrix[source + j]
            for k in range(first, stop):
                numbers[n_numbers + 2 + k - first] = matrix[source + k]
            n_steps, n_numbers, size = n_steps + _STEP, n_numbers + 2 + stop - first, size + 1
        column = end
        while True:
            # Drop the columns up to the node's own. A depth writes only to its own factor.
            resume, source = nodes[5 * node], at
            for j in range(column, resume):
                line = source + j * (p + 1)
                if node == END:
                    misfit += matrix[line + j] * matrix[line + p] ** 2
                    continue
                for k in range(resume, p + 1):
                    work[k] = matrix[line + k]
                to = (depth + 1) * area
                misfit += _rotate_in(matrix, at, to, work, matrix[line + j], resume, p)
                at = to
            column = resume
            if node != END:
                kept_first = nodes[5 * node + 4]
                if skip < kept_first:
                    break
                skip, node = skip - kept_first, nodes[5 * node + 3]
                continue
            sizes[model], misfits[model], last_step[model] = size, misfit, n_steps
            model, node = model + 1, NONE
            if model == len(plan[0]):
                return _DONE
            while node == NONE:
                depth -= 1
                node = saved[4 * depth]
            column, size, at = saved[4 * depth + 1], saved[4 * depth + 2], saved[4 * depth + 3]
            misfit = work[p + 1 + depth]
        saved[4 * depth], saved[4 * depth + 1] = nodes[5 * node + 3], column
        saved[4 * depth + 2], saved[4 * depth + 3], work[p + 1 + depth] = size, at, misfit
        depth, end, node = depth + 1, nodes[5 * node + 1], nodes[5 * node + 2]


@kernel
def _push(
    plan: tuple[Ints, Floats, Ints, Ints, Floats],
    vectors: Floats,
    sign: float,
    slots: Floats,
    linear: Floats,
    quadratic: Floats,
) -> None:
    sizes, last_step = pointer(plan[0]), pointer(plan[2])
    steps, numbers, state = pointer(plan[3]), pointer(plan[4]), pointer(slots)
    chunks, models, _ = linear.shape
    stride = vectors.shape[1] * WIDTH
    for c in range(chunks):
        for k in range(0, stride, WIDTH):
            store(state, k, load(pointer(vectors), c * stride + k))
        step = number = 0
        for i in range(models):
            while step < last_step[i]:
                source = steps[step] * stride
                target = source + stride
                a = load(state, source + (steps[step + 1] + 2) * WIDTH)
                store(state, target, load(state, source) + a * numbers[number])
                gain = a * a * (sign * numbers[number + 1])
                store(state, target + WIDTH, load(state, source + WIDTH) + gain)
                number += 2
                for k in range(steps[step + 2] + 2, steps[step + 3] + 2):
                    later = load(state, source + k * WIDTH) - a * numbers[number]
                    store(state, target + k * WIDTH, later)
                    number += 1
                step += _STEP
            source, target = sizes[i] * stride, (c * models + i) * WIDTH
            store(pointer(linear), target, load(state, source))
            store(pointer(quadratic), target, load(state, source + WIDTH))


class AliasedColumnError(Exception):
    """A candidate holds this column of the factor, and others that span it."""


class Tree(NamedTuple):
    """A candidate set laid over the columns of a factor, which are in the order of its levels."""

    diagram: Ints  # by node: its first and end column, keep, drop, and the count under keep
    edges: Ints  # by level: the term's first column; then the number of columns
    n_fixed: int  # leading columns that every model holds
    root: int
    depth: int  # the most terms in a candidate
    largest: int  # the most coefficients in a candidate

    @classmethod
    def over(cls, space: Space, widths: Ints, n_fixed: int) -> "Tree":
        """`widths` counts each term's columns."""
        edges = n_fixed + np.concatenate([[0], np.cumsum(widths[space.order]), [widths.sum()]])
        first, end = edges[space.level], edges[space.level + 1]
        diagram = np.stack([first, end, space.keep, space.drop, space.count[space.keep]], axis=1)
        depth, largest = space.most(np.ones_like(widths)), n_fixed + space.most(widths)
        return cls(diagram.astype(np.int64), edges[:-1], n_fixed, space.root, depth, largest)

    def walk(self, factor: Floats, base: float, start: int, stop: int) -> Plan:
        """The plan for these ranks, with misfits counted from `base`; valid until the next walk."""
        p, models = len(factor), stop - start
        factors = scratch("factors", self.depth + 2, p, p + 1)
        factors[0] = factor
        stack, spare = np.empty(4 * self.depth + 4, np.int64), np.empty(p + self.depth + 2)
        room = 4 * models + (p + 2) ** 2
        while True:
            whole = scratch("plan_integers", 2 * models + 2 * room).view(np.int64)
            real = scratch("plan_numbers", models + room)
            steps, numbers = whole[2 * models :], real[models:]
            plan = Plan(whole[:models], real[:models], whole[models : 2 * models], steps, numbers)
            where = (self.diagram, self.n_fixed, self.root, start, base)
            status = _walk(*where, factors, stack, spare, (*plan,))
            if status == _DONE:
                return plan
            if status != _FULL:
                raise AliasedColumnError(status)
            room *= 4

    def push(self, plan: Plan, vectors: Floats, sign: float = 1.0) -> tuple[Floats, Floats]:
        """Tiles of c + a′β̂_K and of q + sign·a′(X_K′X_K)⁻¹a, for a tile of columns (c, q, a)."""
        shape = len(vectors), len(plan.size), WIDTH
        linear, quadratic = scratch("linear", *shape), scratch("quadratic", *shape)
        slots = scratch("slots", self.largest + 1, vectors.shape[1], WIDTH)
        _push((*plan,), vectors, sign, slots, linear, quadratic)
        return linear, quadratic


def lasting(plan: Plan) -> Plan:
    """A copy of a plan that outlives the next walk."""
    steps = plan.steps[: plan.last_step[-1]]
    n_numbers = len(steps) // 2 + (steps[3::_STEP] - steps[2::_STEP]).sum()
    used = plan._replace(steps=steps, numbers=plan.numbers[:n_numbers])
    return Plan._make(array.copy() for array in used)
