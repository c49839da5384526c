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

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Pointer, first_lane, load, pointer, store
from modavg.numerics.tiles import scratch
from modavg.space import END, NONE, Space

# A column is aliased if this little of its unit sum of squares is left beside the kept ones.
ALIASED = 1e-20
EMPTY = 1e-100  # the diagonal of a factor with no rows yet; 0 would need a test in every rotation

STEP = 4  # integers in a step: source slot, column, first and end of the columns to update
FULL, DONE = -2, -1


Memory: TypeAlias = tuple[Floats, Floats, Ints]
Arrays: TypeAlias = tuple[Ints, Floats, Ints, Ints, Floats]  # of a Plan


class Plan(NamedTuple):
    size: Ints  # by model: its coefficients, which is also the slot that holds its results
    misfit: Floats
    last_step: Ints  # by model: where its steps end
    steps: Ints
    numbers: Floats  # by step: z_j, 1/d_j and the r_jl of the columns to update


@inline
def rotate_in(
    rows: Pointer, at: int, to: int, work: Pointer, weight: Any, first: int, p: int
) -> Any:
    """Add a row of this weight to rows first.. of the factor at `at`, writing them at `to`."""
    for j in range(first, p):
        source, target = at + j * (p + 1), to + j * (p + 1)
        x, d = work[j], rows[source + j]
        rows[target + j] = new_d = d + weight * x * x
        share = 1.0 / new_d
        cosine, sine = d * share, weight * x * share
        weight = weight * cosine
        for k in range(j + 1, p + 1):
            r, later = rows[source + k], work[k]
            work[k] = later - x * r
            rows[target + k] = cosine * r + sine * later
    return weight * work[p] * work[p]


@kernel
def factorise(rows: Floats, factor: Floats) -> float:
    """Rotate rows of [X, y] into an empty factor, and return the residual sum of squares."""
    rss = 0.0
    for i in range(len(rows)):
        first = 0
        while first < len(factor) and rows[i, first] == 0:
            first += 1
        rss += rotate_in(pointer(factor), 0, 0, pointer(rows[i]), 1.0, first, len(factor))
    return rss


@inline
def _all_dropped(rows: Pointer, at: int, j: int, p: int) -> Any:
    """The misfit of dropping the columns from j on."""
    misfit = 0.0
    while j < p:
        line = at + j * (p + 1)
        misfit += rows[line + j] * rows[line + p] * rows[line + p]
        j += 1
    return misfit


@inline
def _fit_last(rows: Pointer, at: int, to: int, first: int, last: int, p: int) -> Any:
    """The misfit of keeping only column `last` of those from `first` on; its row goes to `to`.

    This is a simple regression. It spares the rotations of a whole factor for each model that has
    reached a limit on its size.
    """
    own = at + last * (p + 1)
    d, cross = rows[own + last], rows[own + last] * rows[own + p]
    for j in range(first, last):
        line = at + j * (p + 1)
        d += rows[line + j] * rows[line + last] * rows[line + last]
        cross += rows[line + j] * rows[line + last] * rows[line + p]
    z = cross / d
    rows[own - at + to + last], rows[own - at + to + p] = d, z
    misfit = rows[own + last] * (rows[own + p] - z) * (rows[own + p] - z)
    for j in range(first, last):
        line = at + j * (p + 1)
        residual = rows[line + p] - z * rows[line + last]
        misfit += rows[line + j] * residual * residual
    return misfit + _all_dropped(rows, at, last + 1, p)


@inline
def descend(
    nodes: Pointer,
    start: tuple[int, int, int, int, int],
    misfit: Any,
    memory: tuple[Pointer, Pointer, Pointer],
    plan: tuple[Pointer, Pointer, Pointer, Pointer, Pointer],
    room: tuple[int, int, int],
) -> int:
    """Fill a plan, in floats or in lanes. Returns DONE, FULL, or an aliased column.

    `start` is the node, the candidates to skip there, the columns that are already in the plan,
    the numbers that those took, and the end of the columns that every model keeps.
    `room` is the number of columns, of models, and of numbers.
    """
    node, skip, column, n_numbers, end = start
    matrix, work, saved = memory
    sizes, misfits, last_step, steps, numbers = plan
    p, models, most_numbers = room
    area, size, n_steps = p * (p + 1), column, STEP * column
    model, depth, at, after = 0, 0, 0, end
    while True:
        # Keep the columns from `column` to `end`, on the way to `node`.
        resume = nodes[5 * node]
        for j in range(column, end):
            source = at + j * (p + 1)
            stop = end if node == END else p
            first = j + 1 if j + 1 < end else min(resume, stop)
            if n_numbers + p + 2 > most_numbers:
                return FULL
            if first_lane(matrix[source + j]) < ALIASED:
                return j
            steps[n_steps], steps[n_steps + 1] = size, j
            steps[n_steps + 2], steps[n_steps + 3] = first, stop
            numbers[n_numbers] = matrix[source + p]
            numbers[n_numbers + 1] = 1.0 / matrix[source + j]
            n_steps, n_numbers, size = n_steps + STEP, n_numbers + 2, size + 1
            while first < stop:
                numbers[n_numbers] = matrix[source + first]
                n_numbers, first = n_numbers + 1, first + 1
        column = after
        while True:
            # Drop the columns up to the node's own. A depth writes only to its own factor.
            if node == END:
                misfit += _all_dropped(matrix, at, column, p)
                sizes[model], misfits[model], last_step[model] = size, misfit, n_steps
                model, node = model + 1, NONE
                if model == models:
                    return DONE
                while node == NONE:
                    depth -= 1
                    node = saved[4 * depth]
                column, size, at = saved[4 * depth + 1], saved[4 * depth + 2], saved[4 * depth + 3]
                misfit = work[p + 1 + depth]
                continue
            if skip >= nodes[5 * node + 4]:
                skip, node = skip - nodes[5 * node + 4], nodes[5 * node + 3]
                continue
            resume, source = nodes[5 * node], at
            is_last = nodes[5 * node + 2] == END and nodes[5 * node + 1] == resume + 1
            while column < resume and not is_last:
                line, to = source + column * (p + 1), (depth + 1) * area
                for k in range(resume, p + 1):
                    work[k] = matrix[line + k]
                misfit += rotate_in(matrix, at, to, work, matrix[line + column], resume, p)
                at, column = to, column + 1
            break
        saved[4 * depth], saved[4 * depth + 1] = nodes[5 * node + 3], column
        saved[4 * depth + 2], saved[4 * depth + 3], work[p + 1 + depth] = size, at, misfit
        depth, end, node = depth + 1, nodes[5 * node + 1], nodes[5 * node + 2]
        after = end
        if column < resume:
            misfit += _fit_last(matrix, at, (depth + 1) * area, column, resume, p)
            at, column, after = (depth + 1) * area, resume, p


@kernel
def _walk(
    diagram: Ints,
    start: tuple[int, int, int, int, int],
    base: float,
    memory: Memory,
    plan: Arrays,
) -> int:
    return descend(
        pointer(diagram),
        start,
        base,
        (pointer(memory[0]), pointer(memory[1]), pointer(memory[2])),
        (pointer(plan[0]), pointer(plan[1]), pointer(plan[2]), pointer(plan[3]), pointer(plan[4])),
        (memory[0].shape[1], len(plan[0]), len(plan[4])),
    )


@inline
def substitute(
    plan: Arrays,
    numbers: Pointer,
    vectors: Floats,
    sign: float,
    slots: Floats,
    linear: Floats,
    quadratic: Floats,
) -> None:
    """`push`, for a plan whose `numbers` are floats or lanes."""
    sizes, last_step = pointer(plan[0]), pointer(plan[2])
    steps, state = pointer(plan[3]), pointer(slots)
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
                step += STEP
            source, target = sizes[i] * stride, (c * models + i) * WIDTH
            store(pointer(linear), target, load(state, source))
            store(pointer(quadratic), target, load(state, source + WIDTH))


@kernel
def _push(
    plan: Arrays, vectors: Floats, sign: float, slots: Floats, linear: Floats, quadratic: Floats
) -> None:
    substitute(plan, pointer(plan[4]), vectors, sign, slots, linear, quadratic)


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
    load: int  # the numbers in a plan, for each candidate

    @classmethod
    def over(cls, space: Space, widths: Ints, n_fixed: int) -> "Tree":
        """`widths` counts each term's columns."""
        edges = n_fixed + np.concatenate([[0], np.cumsum(widths[space.order]), [widths.sum()]])
        first, end = edges[space.level], edges[space.level + 1]
        diagram = np.stack([first, end, space.keep, space.drop, space.count[space.keep]], axis=1)
        depth, largest = space.most(np.ones_like(widths)), n_fixed + space.most(widths)
        numbers = (end - first) * (2 + np.where(space.keep == END, end, edges[-1]) - first)
        load = math.ceil(space.paths().astype(float) @ numbers / space.n_models)
        return cls(diagram.astype(np.int64), edges[:-1], n_fixed, space.root, depth, largest, load)

    def walk(self, factor: Floats, base: float, start: int, stop: int) -> Plan:
        """The plan for these ranks, with misfits counted from `base`; valid until the next walk."""
        where = self.root, start, 0, 0, self.n_fixed
        return self.fill(partial(_walk, self.diagram, where, base), factor, stop - start)[1]

    def fill(
        self, walker: Callable[..., int], factor: Floats, models: int, *lanes: int
    ) -> tuple[Memory, Plan]:
        """Give a kernel the memory for a walk, with more room for its plan until that fits."""
        p = len(factor)
        factors = scratch("factors", self.depth + 2, p, p + 1, *lanes)
        if not lanes:
            factors[0] = factor
        work = scratch("work", p + self.depth + 2, *lanes)
        memory = factors, work, np.empty(4 * self.depth + 4, np.int64)
        room = 4 * models + (p + 2) ** 2
        while True:
            whole = scratch("plan_integers", 2 * models + STEP * room // 2).view(np.int64)
            real = scratch("plan_numbers", models + room, *lanes)
            steps, numbers = whole[2 * models :], real[models:]
            plan = Plan(whole[:models], real[:models], whole[models : 2 * models], steps, numbers)
            status = walker(memory, (*plan,))
            if status == DONE:
                return memory, plan
            if status != FULL:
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
    n_numbers = len(steps) // 2 + (steps[3::STEP] - steps[2::STEP]).sum()
    used = plan._replace(steps=steps, numbers=plan.numbers[:n_numbers])
    return Plan._make(array.copy() for array in used)
