"""Laplace's approximation and its exact gradient, for a different model in each lane.

With the symbols of `effects`, η = offset + Xβ + ZΛu is the mean's linear predictor, ℓ a row's log
density, and W = −∂²ℓ/∂η². The *loss* is −Σℓ + ½u′u + ½ ln|M| at the modes u, which minimise its
first two terms. They move with the parameters, and the adjoint v = M⁻¹·∂loss/∂u accounts for that.

The family writes *lines* for each row: ℓ and its first three derivatives in η, then for each other
predictor the derivatives of the first three of those. Without random effects, only ℓ and its
first derivatives are needed.

Rows with W < 0, as extra zeros have, can bring a pivot d of M to 0, where a mode vanishes. The
integral stays finite there but ln d does not, and a climb would be drawn to that pole. So below a
least pivot d₀, ln d gives way to the parabola ln d₀ − s + 3s²/2 with s = 1 − d/d₀, which turns the
climb back. A log-concave density has no pivot under 1.
"""

import math
from typing import NamedTuple

from modavg.arrays import Floats, Ints
from modavg.engines.mixed import sparse
from modavg.engines.mixed.effects import EffectPattern
from modavg.engines.mixed.sparse import FactorWork, clear, combine, gather, scatter
from modavg.families.compiled import row_terms
from modavg.numerics.elementary import dot
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Lanes, Pointer, lanes_pointer, pointer, total, where

INNER_LINES = (), (0,), (0, 0)
_MOST_STEPS = 150
_LEAST_PIVOT, _BEND = 0.7, 3.0  # chosen against quadrature
_MOST_REST = 0.1  # of the loss, that may be left to a step which is not taken
_SETTLED = 3e-3  # after a step in b this short, the error is about its square


def outer_lines(parts: int, random: bool) -> tuple[tuple[int, ...], ...]:
    if not random:
        return (), *((j,) for j in range(parts))
    return *INNER_LINES, (0, 0, 0), *((*d, j) for j in range(1, parts) for d in INNER_LINES)


class LaplaceRows(NamedTuple):
    x: Floats  # (n, columns of all the predictors)
    spans: Ints  # (predictors, 2): the columns of each
    offset: Floats
    values: Floats  # as in `Effects`
    places: Ints
    slots: Ints
    constant: bool  # whether all predictors but the mean's are the same in each row
    unit: float  # a large change in η


class LaplaceCall(NamedTuple):
    inner: int  # the addresses of the family's code
    outer: int
    stride: int  # the number of outer lines
    data: Floats  # (n, 3): the response, trials and weight
    responses: Floats  # in its place, unless there are none


class LaplaceWork(NamedTuple):
    """Arrays of lanes."""

    beta: Floats
    gradient: Floats
    modes: Floats  # u
    step: Floats
    proposal: Floats
    effects: Floats  # Λ times something
    score: Floats  # Z′·∂ℓ/∂η
    pull: Floats  # the slope of Σℓ − ½u′u in u
    sums: Floats  # Z′ times the slope of something in η
    adjoint: Floats
    fixed: Floats  # offset + Xβ
    eta: Floats
    others: Floats
    lines: Floats
    data: Floats
    spare: Floats  # Σℓ; the least weight, and at last ln|M|

    @staticmethod
    def sizes(rows: LaplaceRows, call: LaplaceCall, q: int) -> list[int]:
        (n, p), others = rows.x.shape, len(rows.spans) - 1
        by_row = n, n, others * (1 if rows.constant else n), call.stride * n
        return [p, p, *[q] * 8, *by_row, 3 * n * (len(call.responses) > 0), 2]


@kernel
def _predict(rows: LaplaceRows, w: LaplaceWork) -> None:
    """All the predictors, without the random effects."""
    (n, p), x, beta = rows.x.shape, pointer(rows.x), lanes_pointer(w.beta)
    fixed, others, count = lanes_pointer(w.fixed), lanes_pointer(w.others), len(rows.spans) - 1
    for part in range(count + 1):
        start, stop = rows.spans[part, 0], rows.spans[part, 1]
        for i in range(1 if part and rows.constant else n):
            value = 0.0
            for j in range(start, stop):
                value += x[i * p + j] * beta[j]
            if part:
                others[i * count + part - 1] = value
            else:
                fixed[i] = value + pointer(rows.offset)[i]


@kernel
def _visit(rows: LaplaceRows, call: LaplaceCall, address: int, w: LaplaceWork) -> None:
    """Add Zb to η, and have the family write its lines."""
    (n, width), z, places = rows.values.shape, pointer(rows.values), pointer(rows.places)
    fixed, eta, b = lanes_pointer(w.fixed), lanes_pointer(w.eta), lanes_pointer(w.effects)
    for i in range(n):
        value = fixed[i]
        for t in range(i * width, (i + 1) * width):
            value += z[t] * b[places[t]]
        eta[i] = value
    common = len(call.responses) == 0
    data, others = pointer(call.data) if common else pointer(w.data), pointer(w.others)
    row_terms(address, n, data, common, pointer(w.eta), others, rows.constant, pointer(w.lines))


@kernel
def _collect(rows: LaplaceRows, stride: int, shared: FactorWork, w: LaplaceWork) -> None:
    """Σℓ, the score and A, from the lines."""
    (n, width), z, places = rows.values.shape, pointer(rows.values), pointer(rows.places)
    lines, score, spare = lanes_pointer(w.lines), lanes_pointer(w.score), lanes_pointer(w.spare)
    entries, slots = lanes_pointer(shared.entries), pointer(rows.slots)
    clear(w.score)
    clear(shared.entries)
    loglik, least, slot = 0.0, spare[1], 0
    for i in range(n):
        loglik += lines[i * stride]
        for t in range(i * width, (i + 1) * width):
            score[places[t]] += z[t] * lines[i * stride + 1]
            weight = z[t] * max(least, -lines[i * stride + 2])
            for s in range(i * width, t + 1):
                entries[slots[slot]] += z[s] * weight
                slot += 1
    spare[0] = loglik


@kernel
def _propose(pattern: EffectPattern, shared: FactorWork, w: LaplaceWork) -> None:
    """Factorise M. Leave Σℓ − ½u′u, its slope and Newton's step."""
    u, pull, proposal = lanes_pointer(w.modes), lanes_pointer(w.pull), lanes_pointer(w.proposal)
    sparse.factorise(pattern, shared)
    clear(w.proposal)
    combine(pattern.loadings, 1, shared.theta, w.score, w.proposal)
    size = 0.0
    for j in range(len(pattern.prior)):
        pull[j] = proposal[j] = proposal[j] - pattern.prior[j] * u[j]
        size += pattern.prior[j] * u[j] * u[j]
    lanes_pointer(w.spare)[0] -= 0.5 * size
    sparse.forward(pattern, shared.lower, w.proposal, 1)
    sparse.backward(pattern, shared.lower, w.proposal)


@kernel
def _load(pattern: EffectPattern, theta: Floats, vector: Floats, effects: Floats) -> None:
    clear(effects)
    combine(pattern.loadings, 0, vector, theta, effects)


@inline
def _longest(values: Pointer, count: int) -> Lanes:
    """The largest magnitude, which is not a number unless all are finite."""
    result = 0.0
    for j in range(count):
        result = max(abs(values[j]), result) + 0.0 * values[j]
    return result


@kernel
def _find_modes(
    pattern: EffectPattern, rows: LaplaceRows, call: LaplaceCall, shared: FactorWork, w: LaplaceWork
) -> None:
    """Newton's method with halving. A lane that does not settle gets modes that are not numbers."""
    q, spare, pivots = len(pattern.prior), lanes_pointer(w.spare), lanes_pointer(shared.pivots)
    u, step, proposal = lanes_pointer(w.modes), lanes_pointer(w.step), lanes_pointer(w.proposal)
    for j in range(q):
        step[j] = u[j]  # so that a start outside the link's domain falls back towards 0
    spare[0], spare[1] = 1.0, 0.0
    busy, halvings, floor = spare[0], spare[1], -1e300
    for _ in range(_MOST_STEPS):
        _load(pattern, shared.theta, w.modes, w.effects)
        _visit(rows, call, call.inner, w)
        spare[1] = -math.inf
        for _ in range(2):  # where M is indefinite, go again without the negative weights
            _collect(rows, len(INNER_LINES), shared, w)
            _propose(pattern, shared, w)
            bent = where(spare[0] >= floor, busy * sparse.below(pattern, pivots, 0.0), 0.0)
            if total(bent) == 0:
                break
            spare[1] = where(bent > 0.0, 0.0, -math.inf)
        _load(pattern, shared.theta, w.proposal, w.effects)
        longest = _longest(lanes_pointer(w.effects), q) / rows.unit
        better = where(longest < math.inf, spare[0], -math.inf) >= floor
        share = min(5.0 / longest, 1.0)
        for j in range(q):
            step[j] = where(better, share * proposal[j], 0.5 * step[j])
            u[j] = where(busy > 0.0, u[j] + where(better, step[j], -step[j]), u[j])
        floor = where(better, spare[0] - 1e-10 * (len(rows.x) + abs(spare[0])), floor)
        halvings = where(better, 0.0, halvings + busy)
        enough = where(spare[1] < 0.0, _SETTLED, _SETTLED**3)
        busy = where(where(better, longest, 1.0) < enough, 0.0, busy)
        if total(where(halvings < 30.0, busy, 0.0)) == 0:
            break
    for j in range(q):
        u[j] = where(busy > 0.0, math.nan, u[j])


@kernel
def _ease(pattern: EffectPattern, shared: FactorWork, w: LaplaceWork) -> None:
    """Leave ln|M| with its small pivots eased, and set L's diagonal aside in `step`.

    `differentiate` reads the slope in each pivot from that diagonal, where that of ln d stood.
    """
    lower, pivots = lanes_pointer(shared.lower), lanes_pointer(shared.pivots)
    q, starts, kept = len(pattern.prior), pointer(pattern.starts), lanes_pointer(w.step)
    eased = where(sparse.below(pattern, pivots, 0.0) > 0.0, math.inf, 0.0)
    for j in range(q):
        pivot = max(pivots[j], _LEAST_PIVOT * pattern.prior[j])
        s = 1.0 - pivots[j] / pivot
        eased += s * (0.5 * _BEND * s - 1.0)
        pivots[j], kept[j] = pivot, lower[starts[j]]
        lower[starts[j]] = (1.0 - _BEND * s) / pivot
    lanes_pointer(w.spare)[1] = sparse.log_determinant(pivots, q) + eased


@kernel
def _find_adjoint(
    pattern: EffectPattern, rows: LaplaceRows, stride: int, shared: FactorWork, w: LaplaceWork
) -> None:
    """v and Λv. The slope of ½ ln|M| in each row's weight takes the place of its η."""
    (n, width), z, places = rows.values.shape, pointer(rows.values), pointer(rows.places)
    lines, sums, adjoint = lanes_pointer(w.lines), lanes_pointer(w.sums), lanes_pointer(w.adjoint)
    leverages, slots, slot = lanes_pointer(shared.leverages), pointer(rows.slots), 0
    clear(w.sums)
    for i in range(n):
        leverage = 0.0
        for t in range(i * width, (i + 1) * width):
            for s in range(i * width, t + 1):
                leverage += z[s] * z[t] * leverages[slots[slot]]
                slot += 1
        lanes_pointer(w.eta)[i] = leverage
        for t in range(i * width, (i + 1) * width):
            sums[places[t]] -= z[t] * (leverage * lines[i * stride + 3])
    for j in range(len(pattern.prior)):
        adjoint[j] = -lanes_pointer(w.pull)[j]
    combine(pattern.loadings, 1, shared.theta, w.sums, w.adjoint)
    sparse.forward(pattern, shared.lower, w.adjoint, 1)
    sparse.backward(pattern, shared.lower, w.adjoint)
    _load(pattern, shared.theta, w.adjoint, w.effects)


@kernel
def _sum_slopes(rows: LaplaceRows, stride: int, w: LaplaceWork) -> None:
    """The loss's slope in each row's predictors, times X and times Z."""
    (n, width), z, places = rows.values.shape, pointer(rows.values), pointer(rows.places)
    lines, sums, gradient = lanes_pointer(w.lines), lanes_pointer(w.sums), lanes_pointer(w.gradient)
    x, p, spans = pointer(rows.x), rows.x.shape[1], pointer(rows.spans)
    clear(w.sums)
    clear(w.gradient)
    for i in range(n):
        move = 0.0
        for t in range(i * width, (i + 1) * width):
            move += z[t] * lanes_pointer(w.effects)[places[t]]
        for part in range(len(rows.spans)):
            if width:
                at = i * stride + 1 + 3 * part
                slope = move * lines[at + 1] - lanes_pointer(w.eta)[i] * lines[at + 2] - lines[at]
            else:
                slope = -lines[i * stride + 1 + part]
            for j in range(spans[2 * part], spans[2 * part + 1]):
                gradient[j] += x[i * p + j] * slope
            for t in range(i * width, (i + (part == 0)) * width):
                sums[places[t]] += z[t] * slope


@kernel
def _lay_out(common: Floats, responses: Floats, lanes: Floats) -> None:
    """The rows' data, with each lane's own response."""
    data, given = lanes_pointer(lanes), pointer(common)
    for i in range(len(common)):
        data[3 * i] = lanes_pointer(responses)[i]
        data[3 * i + 1], data[3 * i + 2] = given[3 * i + 1], given[3 * i + 2]


@kernel
def laplace_losses(
    pattern: EffectPattern,
    rows: LaplaceRows,
    call: LaplaceCall,
    shared: FactorWork,
    w: LaplaceWork,
    given: tuple[Floats, Floats, Ints, Floats, Ints, Ints],
    out: tuple[Floats, Floats, Floats],
) -> None:
    """For the chosen θ and β, starting modes and responses: the slope in θ followed by the loss,
    the slope in β and, if there is room for them, the modes."""
    (thetas, betas, order, starts, sources, which), (slopes, gradients, modes) = given, out
    q, pull = len(pattern.prior), lanes_pointer(w.pull)
    u, proposal, spare = lanes_pointer(w.modes), lanes_pointer(w.proposal), lanes_pointer(w.spare)
    for first in range(0, len(order), WIDTH):
        gather(thetas, order, first, shared.theta)
        gather(betas, order, first, w.beta)
        gather(starts, sources, first, w.modes)
        if len(call.responses):
            gather(call.responses, which, first, w.eta)
            _lay_out(call.data, w.eta, w.data)
        _predict(rows, w)
        if q:
            _find_modes(pattern, rows, call, shared, w)
        _load(pattern, shared.theta, w.modes, w.effects)
        _visit(rows, call, call.outer, w)
        spare[1] = -math.inf
        _collect(rows, call.stride, shared, w)
        _propose(pattern, shared, w)
        _ease(pattern, shared, w)
        sparse.differentiate(pattern, shared)
        for j in range(q):
            lanes_pointer(shared.lower)[pointer(pattern.starts)[j]] = lanes_pointer(w.step)[j]
        _find_adjoint(pattern, rows, call.stride, shared, w)
        _sum_slopes(rows, call.stride, w)
        combine(pattern.loadings, 2, w.sums, w.modes, shared.slope)
        combine(pattern.loadings, 2, w.score, w.adjoint, shared.slope)
        loss = 0.5 * spare[1] - spare[0]
        # This carries the loss to where one more step would take the modes.
        rest = dot(pull, lanes_pointer(w.adjoint), q) + 0.5 * dot(pull, proposal, q)
        loss = where(abs(rest) < _MOST_REST, loss + rest, math.inf)
        lanes_pointer(shared.slope)[thetas.shape[1] - 1] = loss
        for j in range(q):
            u[j] += proposal[j]
        scatter(shared.slope, first, slopes)
        scatter(w.gradient, first, gradients)
        scatter(w.modes, first, modes)
