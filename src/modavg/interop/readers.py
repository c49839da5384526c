"""Any statsmodels result → the facts that averaging needs, or the reason that it has none."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from modavg.interop import other_results as other
from modavg.interop import regressions
from modavg.interop.library import quiet
from modavg.interop.result import ImportedResult, refusal

ResultReader: TypeAlias = Callable[[str, Any], ImportedResult]

# A subclass of these may change the likelihood, so it is read as any other model is.
_BY_CLASS: dict[str, ResultReader] = {
    **dict.fromkeys(["OLS", "WLS"], regressions.least_squares),
    **dict.fromkeys(["GLS", "GLSAR"], regressions.correlated),
    **dict.fromkeys(regressions.DISCRETE, regressions.discrete),
    **dict.fromkeys(["ConditionalLogit", "ConditionalPoisson"], other.conditional),
    **dict.fromkeys(["NegativeBinomial", "NegativeBinomialP"], regressions.negative_binomial),
    "GeneralizedPoisson": regressions.generalized_poisson,
    "GLM": regressions.glm,
    "GLMGam": regressions.gam,
    "MixedLM": regressions.mixed,
    "RecursiveLS": regressions.recursive,
    "PHReg": other.cox,
    "OrderedModel": other.ordinal,
    "MNLogit": other.multinomial,
    "ConditionalMNLogit": other.conditional_multinomial,
    "BetaModel": other.beta,
    "HurdleCountModel": other.hurdle,
    "VAR": other.vector_autoregression,
}
_BY_BASE: dict[str, ResultReader] = {
    "GenericZeroInflated": other.zero_inflated,
    "TruncatedLFGeneric": other.truncated,
    "TimeSeriesModel": other.time_series,
}
_NEEDED = ("llf", "cov_params")
_NO_LIKELIHOOD = {"GEE", "QIF", "RLM", "RLMDetS", "QuantReg", "_BayesMixedGLM"}


def read(name: str, given: Any, *, nested: bool = False) -> ImportedResult:
    """`nested` says that a larger model, fitted in the same way, is not separated."""
    result = getattr(given, "_results", given)  # the wrapper makes a table of all that it is asked
    kind = type(getattr(result, "model", None))
    bases = [base.__name__ for base in kind.__mro__ if base.__module__.startswith("statsmodels.")]
    if not bases:
        raise refusal(
            name,
            f"is not a statsmodels result: it is of type {type(given).__name__}",
            "Give what a model's fit() returns. For other software, use modavg.Fit.",
        )
    _require_unpenalised(name, result, bases)
    if result.model.endog is None:
        raise refusal(name, "has had its data removed", "Fit it again, without remove_data().")
    with quiet():
        has_all = all(hasattr(type(result), key) or key in vars(result) for key in _NEEDED)
        if _NO_LIKELIHOOD.intersection(bases) or not has_all:
            raise refusal(
                name,
                f"is of type {kind.__name__}, which gives no likelihood and covariance to weigh",
                "Use a model that is fitted by maximum likelihood. With weights from elsewhere, "
                "use modavg.average.",
            )
        reader = _BY_CLASS.get(kind.__name__) if kind.__name__ in bases else None
        reader = reader or next((_BY_BASE[b] for b in bases if b in _BY_BASE), other.generic)
        found = reader(name, result)
        if found.nested_check and not nested:
            found = replace(found, separation=found.nested_check())
    return replace(found, plain=False) if found.cov_type != "nonrobust" else found


def _require_unpenalised(name: str, result: Any, bases: list[str]) -> None:
    penalties = (getattr(result, "cov_pen", None), getattr(result.model, "fe_pen", None))
    if (
        type(result).__name__.startswith(("Regularized", "L1"))
        or any(penalty is not None for penalty in penalties)
        or getattr(result, "regularized", False)
        or ("PenalizedMixin" in bases and "GLMGam" not in bases)
    ):
        raise refusal(
            name,
            "is a regularised fit, which has no maximised likelihood to weigh",
            "Use fit(), not fit_regularized() or a penalty.",
        )
    if hasattr(result, "results_constrained"):
        raise refusal(
            name, "was fitted under constraints", "Write the constraints into its columns."
        )
