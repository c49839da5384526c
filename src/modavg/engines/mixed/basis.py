"""The fixed columns that the solver sees."""

from dataclasses import dataclass

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.design import Design
from modavg.engines.columns import orthonormal, term_groups
from modavg.space import Space


@dataclass(frozen=True, eq=False)
class FixedColumns:
    """The design's columns and then a 1 for each constant predictor, times `change`."""

    x: Floats
    change: Floats  # the coefficients of the design are change·(those of x)
    spans: Ints  # (predictors, 2), in the likelihood's order
    constant_parts: tuple[str, ...]

    @classmethod
    def of(cls, design: Design, parts: tuple[str, ...], space: Space | None) -> "FixedColumns":
        if unknown := set(design.parts) - set(parts):
            raise ValueError(f"The likelihood has no predictor {unknown.pop()!r}.")
        x, change = orthonormal(design.matrix, term_groups(design, space))
        (n, p), constant = x.shape, tuple(part for part in parts if part not in design.parts)
        ranges = {**design.parts, **{c: range(p + j, p + j + 1) for j, c in enumerate(constant)}}
        whole = np.eye(p + len(constant))
        whole[:p, :p] = change
        spans = np.array([(ranges[part].start, ranges[part].stop) for part in parts], np.int64)
        return cls(np.c_[x, np.ones((n, len(constant)))], whole, spans, constant)

    @property
    def part_of(self) -> Ints:
        result = np.zeros(len(self.change), dtype=np.int64)
        for part, (start, stop) in enumerate(self.spans):
            result[start:stop] = part
        return result

    @property
    def constant(self) -> Bools:
        """Whether each predictor is one number."""
        ones = np.abs(self.x - 1).max(axis=0) < 1e-13
        return np.array([b - a == 1 and ones[a] for a, b in self.spans])
