"""What may be said about an interval's coverage."""

import math
from dataclasses import dataclass

from modavg.coverage import wording
from modavg.design import Resolved
from modavg.model_set import coverage
from modavg.model_set.fitted import Fitted
from modavg.model_set.inference import Request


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
    coverage: float
    kind: str

    @classmethod
    def of(cls, fitted: Fitted, request: Request, target: Resolved | None = None) -> "Promise":
        if request.method.holds_level:
            kind = "guaranteed" if coverage.is_exact(fitted) else "large-sample"
            return cls(request.level, request.level, kind)
        most = None if target is None else coverage.ceiling(fitted, request, target)
        if most is None:
            return cls(request.level, math.nan, "unknown")
        return cls(request.level, most, "ceiling").sharpened(fitted)

    def sharpened(self, fitted: Fitted) -> "Promise":
        """With only two linear models, the bound is the minimum itself."""
        is_pair = fitted.engine.space.n_models == 2 and coverage.is_exact(fitted)
        if self.kind == "ceiling" and is_pair:
            return Promise(self.level, self.coverage, "exact")
        return self

    @property
    def holds(self) -> bool:
        return self.kind in ("guaranteed", "large-sample")

    @property
    def brief(self) -> str:
        """For a column headed "worst-case coverage"."""
        if self.kind == "ceiling":
            return f"at most {wording.ceiling(self.coverage, self.level)}"
        if self.kind == "exact":
            return f"exactly {100 * self.coverage:.2f}%"
        return self.statement if self.holds else "no guarantee"

    @property
    def statement(self) -> str:
        if self.holds:
            return wording.guaranteed(self.level, exact=self.kind == "guaranteed")
        if self.kind == "exact":
            return f"nominal {wording.percent(self.level)}; in the worst case {self.brief}"
        return wording.nominal(self.level, self.coverage if self.kind == "ceiling" else None)
