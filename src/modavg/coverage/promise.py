"""What may be said of an interval's coverage. None is called "95%" unless it covers 95%."""

import math
from dataclasses import dataclass


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


@dataclass(frozen=True)
class Promise:
    """`coverage` is, by `kind`:

    guaranteed    the level, which the interval holds
    large-sample  the level, which it holds in large samples
    exact         its lowest coverage over all true coefficients
    ceiling       an upper bound on that
    unknown       NaN
    """

    level: float
    coverage: float = math.nan
    kind: str = "unknown"

    @property
    def holds(self) -> bool:
        return self.kind in ("guaranteed", "large-sample")

    @property
    def brief(self) -> str:
        """For a column headed "worst-case coverage"."""
        if self.kind == "ceiling":
            gap = self.level - self.coverage
            digits = 0 if gap > 0.01 else 1 if gap > 0.001 else 2
            rounded_up = math.ceil(self.coverage * 10 ** (digits + 2) - 1e-4) / 10**digits
            return f"at most {rounded_up:.{digits}f}%"
        if self.kind == "exact":
            return f"exactly {100 * self.coverage:.2f}%"
        return str(self) if self.holds else "no guarantee"

    def __str__(self) -> str:
        level = percent(self.level)
        if self.holds:
            return level if self.kind == "guaranteed" else f"{level} in large samples"
        if self.kind == "unknown":
            return f"nominal {level}, with no coverage guarantee"
        caveat = ", possibly far less" if self.kind == "ceiling" else ""
        return f"nominal {level}; in the worst case {self.brief}{caveat}"
