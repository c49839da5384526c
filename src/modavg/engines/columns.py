"""Columns recombined so that their units and origins cost no digits, and no model changes."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from modavg.arrays import Floats
from modavg.design import Design
from modavg.space import Space

_SPANNED = 1e-14  # a column that keeps less of its length beside others is one of their sums


def _groups(design: Design, space: Space | None) -> Iterator[tuple[list[int], Sequence[int]]]:
    """Columns that enter together, after those of their predictor that they are never without."""
    unit, common = np.eye(len(design.terms), dtype=np.int64), design.common_columns
    for span in design.parts.values():
        always = [column for column in common if column in span]
        yield [], always
        for i, term in enumerate(design.terms):
            if term.columns and term.columns.start in span:
                needs = (
                    j for j in sorted(term.needs) if space and space.most(unit[i] - unit[j]) <= 0
                )
                yield always + [c for j in needs for c in design.terms[j].columns], term.columns


def orthonormalising(
    design: Design, space: Space | None, root: Floats, plain: Collection[int] = ()
) -> Floats:
    """B such that each term's columns of X·B have mean square 1, and are orthogonal to each other
    and to the columns that always go with them. X′X is root′root.

    No candidate's span changes. The `plain` columns are only scaled, and so are aliased ones.
    """
    lengths = np.linalg.norm(root, axis=0)
    lengths[lengths == 0] = 1
    change, root = np.eye(len(lengths)), root / lengths
    for others, own in _groups(design, space):
        columns = [*others, *own]
        if own and 1 < len(columns) <= len(root) and own[0] not in plain:
            triangle: Any = np.linalg.qr(root[:, columns], mode="r")
            if np.abs(sizes := triangle.diagonal()).min() > _SPANNED:
                inverse = np.linalg.inv(triangle * np.sign(sizes)[:, None])
                change[np.ix_(columns, own)] = inverse[:, len(others) :]
    return np.asarray(change * (np.sqrt(len(design.matrix)) / lengths[:, None]))
