"""What the R package calls. Every call goes through `run`."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from inspect import signature
from typing import Any

import modavg
from modavg.analysis.fitted import quietly
from modavg.analysis.notes import ModavgWarning
from modavg.errors import ModavgError, unknown
from modavg.interop.r import values
from modavg.interop.r.design import standardised
from modavg.interop.r.spelling import in_r
from modavg.interop.r.values import RList
from modavg.model_set import r_sets
from modavg.model_set.model_set import ModelSet
from modavg.report import Options, write_report


def run(function: str, arguments: RList) -> dict[str, Any]:
    """The `value` of one of `_FUNCTIONS` or else its `error`, and its `messages`."""
    reply: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ModavgWarning)
        try:
            reply["value"] = values.plain(_FUNCTIONS[function](**dict(arguments)))
        except ModavgError as error:
            reply["error"] = [in_r(error.cause), in_r(error.remedy)]
    ours = (in_r(str(each.message)) for each in caught if each.category is ModavgWarning)
    return reply | {"messages": list(dict.fromkeys(ours))}


def about(fit: ModelSet) -> dict[str, object]:
    names = ("n_models", "n_obs", "criterion", "overdispersion", "notes")
    best = quietly(fit).models(1).iloc[0]
    found = {name: getattr(fit, name) for name in names}
    return found | {"best_criterion": best["criterion"], "best_weight": best["weight"]}


def _made(given: Any) -> Any:
    """A target, or a request for a table, travels as the name and the arguments of its maker."""
    if not isinstance(given, dict) or "maker" not in given:
        return given
    return _call(getattr(modavg, given["maker"]), given["arguments"], given["options"])


def _call(function: Callable[..., Any], arguments: Sequence[Any], options: RList) -> Any:
    parameters = signature(function).parameters
    given = values.options(options, [name for name in parameters if name not in ("fit", "ax")])
    arguments = list(map(_made, arguments))
    if "tables" in given:
        given["tables"] = list(map(_made, given["tables"]))
    if isinstance(rows := given.get("new_rows"), dict):
        given["new_rows"] = values.table(rows["columns"], rows["n"])
    try:
        signature(function).bind(*arguments, **given)
    except TypeError as error:
        raise ModavgError(f"The call has {error}.", "See the help page.") from None
    return function(*arguments, **given)


def ask(fit: ModelSet, method: str, arguments: Sequence[Any], options: RList) -> Any:
    answer = _call(getattr(fit, method), arguments, options)
    return in_r(answer) if isinstance(answer, str) else answer


def write_page(
    fit: ModelSet, path: str, targets: Sequence[Any], options: RList, recipe: Sequence[str | None]
) -> None:
    """`ModelSet.report`, with lines of R as the way to make it again."""
    given = values.options(options, [*(field.name for field in fields(Options)), "tables"])
    tables = list(map(_made, given.pop("tables"))) if "tables" in given else None
    made, lines = list(map(_made, targets)), list(filter(None, recipe))
    write_report(fit, path, made, Options(**given), tables, lines=lines, spell=in_r)


def draw(
    fit: ModelSet, plot: str, arguments: Sequence[Any], options: RList, path: str, inches: Any
) -> None:
    """Write one of `modavg.plots` as a PNG image."""
    from matplotlib.figure import Figure

    from modavg.report import plots

    of_fits = [n for n in plots.__all__ if "fit" in signature(getattr(plots, n)).parameters]
    if plot not in of_fits:
        raise unknown("plot", plot, of_fits)
    figure = Figure(figsize=(inches[0], inches[1]), layout="constrained")
    _call(partial(getattr(plots, plot), fit, ax=figure.add_subplot()), arguments, options)
    figure.savefig(path, dpi=300, format="png")


_MAKERS = r_sets.as_global, r_sets.as_candidates, r_sets.as_given, r_sets.by_fitter
_FUNCTIONS: dict[str, Any] = {
    each.__name__: each for each in (*_MAKERS, standardised, about, ask, write_page, draw)
}
