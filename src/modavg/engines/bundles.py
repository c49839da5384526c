"""The tree of a large candidate set, walked WIDTH subtrees at a time.

Where every path through the diagram meets at one node, the *waist*, the set is a product: each
choice above the waist goes with the same subtree below it. A *bundle* gives each lane its own
choice, and all lanes then take the same steps. Above the waist, a lane that drops a column gets a
step whose numbers are 0, and a lane that keeps it rotates in a row of weight 0.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.engines.tree import STEP, Plan, Tree, descend, rotate_in
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, lanes_pointer, load, pointer
from modavg.space import Space

_LEAST_MODELS = 2**18  # below this, one subtree at a time is quick enough
_LEAST_SUBTREE, _MOST_SUBTREE = 2**7, 2**13
# Folding back squares the condition number. Up to here, that leaves ten digits.
_MOST_CONDITION = 1e3


@kernel
def _choices(diagram: Ints, root: int, waist: int, ranks: Ints, kept: Floats) -> None:
    """Mark the columns above the waist that the candidate of each lane's rank keeps."""
    for lane in range(WIDTH):
        node, left = root, ranks[lane]
        while node != waist:
            first, end, keep, drop, kept_first = diagram[node]
            if left < kept_first:
                for j in range(first, end):
                    kept[j, lane] = 1
                node = keep
            else:
                node, left = drop, left - kept_first


@kernel
def _walk(
    diagram: Ints,
    waist: int,
    kept: Floats,
    memory: tuple[Floats, Floats, Ints],
    plan: tuple[Ints, Floats, Ints, Ints, Floats],
) -> int:
    matrix, work = lanes_pointer(memory[0]), lanes_pointer(memory[1])
    steps, numbers = pointer(plan[3]), lanes_pointer(plan[4])
    p, above, n_numbers, misfit = memory[0].shape[1], len(kept), 0, 0.0
    for j in range(above):
        line, keeps = j * (p + 1), load(pointer(kept), j * WIDTH)
        steps[STEP * j] = steps[STEP * j + 1] = j
        steps[STEP * j + 2], steps[STEP * j + 3] = j + 1, p
        numbers[n_numbers] = keeps * matrix[line + p]
        numbers[n_numbers + 1] = keeps / matrix[line + j]
        for k in range(j + 1, p):
            numbers[n_numbers + 1 + k - j] = keeps * matrix[line + k]
        for k in range(j + 1, p + 1):
            work[k] = matrix[line + k]
        misfit += rotate_in(matrix, 0, 0, work, (1.0 - keeps) * matrix[line + j], j + 1, p)
        n_numbers += 1 + p - j
    return descend(
        pointer(diagram),
        (waist, 0, above, n_numbers, above),
        misfit,
        (matrix, work, pointer(memory[2])),
        (pointer(plan[0]), lanes_pointer(plan[1]), pointer(plan[2]), steps, numbers),
        (p, len(plan[0]), len(plan[4])),
    )


@dataclass(frozen=True)
class Bundles:
    tree: Tree
    factor: Floats
    waist: int
    subtree: int  # the candidates below the waist
    n_models: int

    @classmethod
    def of(cls, space: Space, tree: Tree, factor: Floats, inverse_root: Floats) -> "Bundles | None":
        """None where the set is small, has no waist, or needs every digit."""
        if space.n_models < _LEAST_MODELS or np.linalg.norm(inverse_root) > _MOST_CONDITION:
            return None
        waist = space.waist(_MOST_SUBTREE)
        subtree = int(space.count[waist])
        # The steps above the waist cost about p³ for each bundle.
        if subtree < max(_LEAST_SUBTREE, len(factor) ** 3 // 256):
            return None
        return cls(tree, factor, waist, subtree, space.n_models)

    @property
    def size(self) -> int:
        return WIDTH * self.subtree

    def plan(self, start: int) -> tuple[Plan, Ints]:
        """The bundle from this rank on, and by lane what to take from its sizes to get kinds.

        Lanes past the last candidate repeat the last subtree.
        """
        tree = self.tree
        ranks = np.minimum(start + self.subtree * np.arange(WIDTH), self.n_models - 1)
        kept = np.zeros((tree.diagram[self.waist, 0], WIDTH))
        kept[: tree.n_fixed] = 1
        _choices(tree.diagram, tree.root, self.waist, ranks, kept)
        walker = partial(_walk, tree.diagram, self.waist, kept)
        return tree.fill(walker, self.factor, self.subtree, WIDTH), (kept == 0).sum(axis=0)

    def fits(self, start: int, stop: int) -> tuple[Ints, Floats]:
        """Kinds and misfits, for ranks from the start of a subtree and within one bundle."""
        plan, dropped = self.plan(start)
        kind, misfit = plan.size - dropped[:, None], plan.misfit.T
        return kind.ravel()[: stop - start], misfit.ravel()[: stop - start]
