"""Columns recombined so that their units and origins cost no digits, and no model changes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from modavg.arrays import Floats
from modavg.design import Design
from modavg.space import Space

_SPANNED = 1e-14  # a column that keeps less of its length beside others is one of their sums


class ColumnGroup(NamedTuple):
    own: Sequence[int]
    companions: Sequence[int] = ()


def term_groups(design: Design, space: Space | None) -> Iterator[ColumnGroup]:
    """Each term's columns, with those of its predictor that no candidate has it without."""
    unit, common = np.eye(len(design.terms), dtype=np.int64), design.common_columns
    for span in design.parts.values():
        always = [column for column in common if column in span]
        yield ColumnGroup(always)
        for i, term in enumerate(design.terms):
            if term.columns and term.columns.start in span:
                needs = [j for j in term.needs if space and space.most(unit[i] - unit[j]) <= 0]
                others = [column for j in sorted(needs) for column in design.terms[j].columns]
                yield ColumnGroup(term.columns, always + others)


def orthonormalising(root: Floats, n: int, groups: Iterable[ColumnGroup]) -> Floats:
    """B such that the columns of X·B have mean square 1, where X has n rows and X′X is root′root.

    Each group's are orthogonal to each other and to their companions, unless they are aliased.
    """
    lengths = np.linalg.norm(root, axis=0)
    lengths[lengths == 0] = 1
    change, root = np.eye(len(lengths)), root / lengths
    for own, companions in groups:
        columns = [*companions, *own]
        if own and 1 < len(columns) <= len(root):
            triangle: Any = np.linalg.qr(root[:, columns], mode="r")
            if np.abs(sizes := triangle.diagonal()).min() > _SPANNED:
                inverse = np.linalg.inv(triangle * np.sign(sizes)[:, None])
                change[np.ix_(columns, own)] = inverse[:, len(companions) :]
    return np.asarray(change * (np.sqrt(n) / lengths[:, None]))


def orthonormal(matrix: Floats, groups: Iterable[ColumnGroup]) -> tuple[Floats, Floats]:
    """matrix·B, and that B."""
    root: Any = np.linalg.qr(matrix, mode="r")
    change = orthonormalising(root, len(matrix), groups)
    return matrix @ change, change
