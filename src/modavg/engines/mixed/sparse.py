"""M = I + Λ′AΛ, its factor LDL′ and what follows from it, for a different θ and A in each lane.

The symbols are those of `effects`. Every lane has the same pattern, so the loops are those of a
scalar sparse solver. Vectors are pointers to lanes. D's reciprocal is kept in L's diagonal.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

from modavg.arrays import Floats, Ints
from modavg.engines.mixed.corner import FACTOR, INVERT, solve_corner
from modavg.engines.mixed.effects import EffectPattern
from modavg.numerics.elementary import log
from modavg.numerics.jit import inline, kernel
from modavg.numerics.lanes import WIDTH, Lanes, Pointer, lane_count, lanes_pointer, pointer, where
from modavg.numerics.tiles import scratch


class FactorWork(NamedTuple):
    """Arrays of lanes."""

    theta: Floats
    slope: Floats  # of the loss in θ
    entries: Floats  # of A
    leverages: Floats  # the slope of ½ ln|M| in them
    lower: Floats  # L
    inverse: Floats  # M⁻¹, where L has entries
    column: Floats  # one of them, scattered
    pivots: Floats  # D
    square: Floats  # one lane's corner

    @staticmethod
    def sizes(
        pattern: EffectPattern, n_theta: int, n_entries: int, width: int = WIDTH
    ) -> list[int]:
        pairs = n_theta + 1, n_entries, len(pattern.rows), len(pattern.prior)
        dense = len(pattern.prior) - pattern.corner
        return [*(size for size in pairs for _ in range(2)), -(-dense * (dense + 2) // width)]


def lanes_arrays(sizes: list[int], width: int = WIDTH) -> list[Floats]:
    """This thread's scratch, cut into arrays of so many lanes. The width is WIDTH or 1."""
    ends = [0, *accumulate(sizes)]
    whole = scratch("mixed", ends[-1], *[width] * (width > 1))
    return [whole[start:stop] for start, stop in pairwise(ends)]


@kernel
def gather(source: Floats, rows: Ints, first: int, target: Floats) -> None:
    """Give each lane one of source[rows[first:]]. Spare lanes repeat the last."""
    width, cells, lanes = source.shape[1], pointer(source), pointer(target)
    for lane in range(lane_count(target)):
        start = rows[min(first + lane, len(rows) - 1)] * width
        for j in range(width):
            lanes[j * lane_count(target) + lane] = cells[start + j]


@kernel
def scatter(source: Floats, first: int, target: Floats) -> None:
    """Write the lanes to target[first:], as far as it goes."""
    width, cells, lanes = target.shape[1], pointer(target), pointer(source)
    for lane in range(min(lane_count(source), len(target) - first)):
        for j in range(width):
            cells[(first + lane) * width + j] = lanes[j * lane_count(source) + lane]


@kernel
def clear(lanes: Floats) -> None:
    cells = pointer(lanes)
    for j in range(lanes.size):
        cells[j] = 0.0


@kernel
def factorise(pattern: EffectPattern, work: FactorWork) -> None:
    """Form M from θ and A, and factorise it a column at a time."""
    theta, entries = lanes_pointer(work.theta), lanes_pointer(work.entries)
    lower, column = lanes_pointer(work.lower), lanes_pointer(work.column)
    pivots, terms = lanes_pointer(work.pivots), pointer(pattern.products)
    starts, rows, links = pointer(pattern.starts), pointer(pattern.rows), pointer(pattern.links)
    link_starts = pointer(pattern.link_starts)
    clear(work.lower)
    for t in range(0, pattern.products.size, 4):
        lower[terms[t]] += entries[terms[t + 1]] * theta[terms[t + 2]] * theta[terms[t + 3]]
    for j in range(len(pattern.prior)):
        for t in range(starts[j], starts[j + 1]):
            column[rows[t]] = lower[t]
        for link in range(link_starts[j], link_starts[j + 1]):
            place, k = links[2 * link], links[2 * link + 1]
            times = lower[place] * pivots[k]
            for t in range(place, starts[k + 1]):
                column[rows[t]] -= lower[t] * times
        pivots[j] = column[j] + pattern.prior[j]
        lower[starts[j]] = per = 1.0 / pivots[j]
        if j >= pattern.corner:
            lower[starts[j]], per = pivots[j], 1.0
        for t in range(starts[j] + 1, starts[j + 1]):
            lower[t] = column[rows[t]] * per
    dense = len(pattern.prior) - pattern.corner
    solve_corner((work.theta, work.entries), work.lower, work.lower, work.square, dense, FACTOR)
    for j in range(pattern.corner, len(pattern.prior)):
        pivots[j] = 1.0 / lower[starts[j]]


@inline
def below(pattern: EffectPattern, pivots: Pointer, share: float) -> Lanes:
    """1 where some pivot is not above this share of what it is at θ = 0, else 0."""
    result = 0.0
    for j in range(len(pattern.prior)):
        result = where(pivots[j] > share * pattern.prior[j], result, 1.0)
    return result


@inline
def log_determinant(pivots: Pointer, count: int) -> Lanes:
    value, product = 0.0, 1.0
    for j in range(count):
        product *= pivots[j]
        if j % 8 == 7 or j == count - 1:
            value, product = value + log(product), 1.0
    return value


@kernel
def forward(pattern: EffectPattern, factor: Floats, vectors: Floats, width: int) -> None:
    """Multiply `width` vectors, stored side by side, by L⁻¹."""
    lower, x = lanes_pointer(factor), lanes_pointer(vectors)
    starts, rows = pointer(pattern.starts), pointer(pattern.rows)
    for k in range(len(pattern.prior)):
        for t in range(starts[k] + 1, starts[k + 1]):
            times, j = lower[t], rows[t]
            for c in range(width):
                x[j * width + c] -= times * x[k * width + c]


@kernel
def backward(pattern: EffectPattern, factor: Floats, vector: Floats) -> None:
    """Multiply a vector by (DL′)⁻¹."""
    lower, x = lanes_pointer(factor), lanes_pointer(vector)
    starts, rows = pointer(pattern.starts), pointer(pattern.rows)
    for j in range(len(pattern.prior) - 1, -1, -1):
        value = x[j] * lower[starts[j]]
        for t in range(starts[j] + 1, starts[j + 1]):
            value -= lower[t] * x[rows[t]]
        x[j] = value


@kernel
def combine(triples: Ints, to: int, left: Floats, right: Floats, result: Floats) -> None:
    """For each triple, add to result[its entry `to`] the product of what the next two pick.

    With Λ's loadings, 0 adds Λu (from u and θ), 1 adds Λ′s (from θ and s), and 2 adds the slope of
    s′Λu in θ (from s and u).
    """
    a, b, out = lanes_pointer(left), lanes_pointer(right), lanes_pointer(result)
    places, second, third = pointer(triples), (to + 1) % 3, (to + 2) % 3
    for t in range(0, triples.size, 3):
        out[places[t + to]] += a[places[t + second]] * b[places[t + third]]


@kernel
def differentiate(pattern: EffectPattern, work: FactorWork) -> None:
    """The slopes of ½ ln|M| in θ and in A, through the entries of M⁻¹ where L has any."""
    lower, inverse = lanes_pointer(work.lower), lanes_pointer(work.inverse)
    column, link_starts = lanes_pointer(work.column), pointer(pattern.link_starts)
    starts, rows, links = pointer(pattern.starts), pointer(pattern.rows), pointer(pattern.links)
    clear(work.inverse)
    dense = len(pattern.prior) - pattern.corner
    solve_corner((work.theta, work.entries), work.lower, work.inverse, work.square, dense, INVERT)
    for k in range(len(pattern.prior) - 1, -1, -1):  # M⁻¹ = D⁻¹L⁻¹ + (I − L′)M⁻¹
        diagonal = lower[starts[k]]
        for t in range(starts[k] + 1, starts[k + 1]):
            column[rows[t]] = inverse[t]
            diagonal -= lower[t] * inverse[t]
        inverse[starts[k]] = diagonal = diagonal if k < pattern.corner else inverse[starts[k]]
        for link in range(link_starts[k], link_starts[k + 1]):
            place = links[2 * link]
            times = lower[place]
            value = diagonal * times
            for t in range(place + 1, starts[links[2 * link + 1] + 1]):
                inverse[t] -= column[rows[t]] * times
                value += column[rows[t]] * lower[t]
            inverse[place] -= value
    for k in range(len(pattern.prior)):
        inverse[starts[k]] *= 0.5  # the others stand for two entries each
    theta, slope = lanes_pointer(work.theta), lanes_pointer(work.slope)
    entries, leverages = lanes_pointer(work.entries), lanes_pointer(work.leverages)
    terms = pointer(pattern.products)
    clear(work.slope)
    clear(work.leverages)
    for t in range(0, pattern.products.size, 4):
        share, j, a, b = inverse[terms[t]], terms[t + 1], terms[t + 2], terms[t + 3]
        leverages[j] += share * theta[a] * theta[b]
        slope[a] += share * entries[j] * theta[b]
        slope[b] += share * entries[j] * theta[a]
