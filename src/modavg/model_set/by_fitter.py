"""`all_subsets` and `candidates`, where a function of the user's fits each model."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from modavg.analysis.fitted import Fitted
from modavg.criteria import Criterion
from modavg.engines.setup import likelihood_weighting
from modavg.errors import ModavgError
from modavg.interop.fitter import Fitter, fit_each
from modavg.interop.foreign_formula import ForeignFormulas
from modavg.model_set.model_set import ModelSet
from modavg.model_set.options import Choices, Limit, require_executor

_LIMIT = Limit(2**16, " Without fitter= the limit is far higher.")
_OUR_OPTIONS = {"family": "gaussian", "vary": ()} | dict.fromkeys(
    ["link", "zero_inflation", "hurdle", "dispersion", "weights", "weights_are", "standardise"]
)


def require_alone(fitter: object, given: Mapping[str, object]) -> None:
    """Check the arguments of a call before any fit, as the fits may be slow."""
    if not callable(fitter):
        raise ModavgError(
            f"fitter is a {type(fitter).__name__}, not a function.",
            "Give a function of a formula and a table, which returns one fitted model.",
        )
    for name, usual in _OUR_OPTIONS.items():
        if type(given[name]) is not type(usual) or given[name] != usual:
            raise ModavgError(
                f"{name} cannot be given with fitter, as the function says what the model is.",
                f"Leave {name} out, and have the function see to it.",
            )
    require_executor(given["executor"])
    likelihood_weighting(given["criterion"], 1, np.zeros(1))  # type: ignore[arg-type]


def subsets(
    formula: str,
    data: object,
    fitter: Fitter,
    choices: Choices,
    criterion: Criterion,
    executor: Executor | None,
    call: str,
) -> ModelSet:
    formulas = ForeignFormulas.of([formula], data, choices.max_correlation is not None)
    chosen = choices.space(formulas.outline, _LIMIT)
    members = chosen.members(np.arange(chosen.n_models))
    made = fit_each(fitter, formulas, members, criterion, executor)
    engine = made.engine.chosen_by(chosen.only_capped, chosen.rules)
    return ModelSet(Fitted.of(made.design, engine, call=call, executor=executor))


def candidates(
    given: Iterable[str] | Mapping[str, str],
    data: object,
    fitter: Fitter,
    criterion: Criterion,
    executor: Executor | None,
    call: str,
) -> ModelSet:
    listed = given.values() if isinstance(given, Mapping) else given
    texts = list(listed) if isinstance(listed, Iterable) and not isinstance(listed, str) else []
    if not texts:
        raise ModavgError(
            "The candidates are not a list of formulas.", 'Give a list like ["y ~ a", "y ~ a + b"].'
        )
    formulas = ForeignFormulas.of(texts, data)
    made = fit_each(fitter, formulas, formulas.members, criterion, executor)
    fitted = Fitted.of(made.design, made.engine, call=call, executor=executor)
    if isinstance(given, Mapping):
        names = list(map(str, given))
        fitted = replace(fitted, names=tuple(names[i] for i in made.by_rank))
    return ModelSet(fitted)
