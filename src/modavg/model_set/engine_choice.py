"""From the options that describe the response to a likelihood, and from that to an engine."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from modavg.criteria import Criterion
from modavg.design import Design
from modavg.engines.engine import Engine
from modavg.engines.linear import fit_linear
from modavg.errors import ModavgError
from modavg.families import Likelihood, likelihood_named
from modavg.model_set.options import Limit, Names, require_executor
from modavg.space import Space

_EXECUTOR = " With executor= (a Dask cluster, say) the limit is 2^40."
_MOST_MIXED = 2**22


@dataclass(frozen=True)
class ResponseModel:
    """The likelihood, the formulas of its further linear predictors, and those that vary."""

    likelihood: Likelihood
    parts: dict[str, str]
    vary: tuple[str, ...]

    @classmethod
    def of(
        cls,
        family: str,
        link: str | None,
        zero_inflation: str | None = None,
        hurdle: str | None = None,
        dispersion: str | None = None,
        vary: Names = (),
    ) -> "ResponseModel":
        given = {"zero_inflation": zero_inflation, "hurdle": hurdle, "dispersion": dispersion}
        for option, formula in given.items():
            if formula is not None and not isinstance(formula, str):
                raise ModavgError(
                    f"{option} is {formula!r}, not a formula.",
                    'Give one such as "~ 1" or "~ a + b".',
                )
        if zero_inflation is not None and hurdle is not None:
            raise ModavgError(
                "A model cannot have both zero inflation and a hurdle.",
                "Use hurdle= if one process gives all the zeros, zero_inflation= if it adds some.",
            )
        zeros = "hurdle" if hurdle is not None else None if zero_inflation is None else "inflation"
        likelihood = likelihood_named(family, link, zeros)
        if dispersion is not None and "dispersion" not in likelihood.parts:
            raise ModavgError(
                f"The {likelihood.family.name} family has no dispersion parameter to model.",
                'Use "negative_binomial" or "nbinom1" for counts, "beta_binomial" for successes.',
            )
        parts = {"zero": zero_inflation if hurdle is None else hurdle, "dispersion": dispersion}
        names = vary if isinstance(vary, Iterable) and not isinstance(vary, str) else [vary]
        varied = ("zero" if name in ("zero_inflation", "hurdle") else name for name in names)
        present = {part: formula for part, formula in parts.items() if formula is not None}
        return cls(likelihood, present, tuple(varied))

    @property
    def design_options(self) -> dict[str, Any]:
        support = self.likelihood.family.support
        counts = support.discrete and not support.binary
        return {"parts": self.parts, "vary": self.vary, "count_response": counts}

    def _is_classic(self, design: Design) -> bool:
        """Whether the engines for one linear predictor and no random effects can fit it."""
        family = self.likelihood.family
        return (
            (family.classic or family.least_squares) and not design.random_terms and not self.parts
        )

    def limit(self, design: Design, executor: Executor | None) -> Limit:
        require_executor(executor)
        if not self._is_classic(design):
            return Limit(_MOST_MIXED)
        if executor is not None:
            return Limit(2**40)
        return Limit(2**32 if self.likelihood.family.least_squares else 2**24, _EXECUTOR)

    def fit(self, design: Design, space: Space, criterion: Criterion) -> Engine:
        family = self.likelihood.family
        if not design.parts["mean"]:
            raise ModavgError("The formula has no coefficient to estimate.", "Add a term.")
        if not self._is_classic(design):
            from modavg.engines.mixed.build import fit_mixed

            return fit_mixed(design, space, criterion, self.likelihood)
        if family.least_squares:
            self.likelihood.observe(design)
            return fit_linear(design, space, criterion)
        from modavg.engines import glm

        return glm.fit_glm(design, space, criterion, self.likelihood)
