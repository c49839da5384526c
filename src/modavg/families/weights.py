"""Whether whole weights count rows or are a survey's. The numbers themselves cannot tell.

Counts make the evidence as strong as that of so many independent rows, so taking a survey's weights
for counts gives intervals that are far too short.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from modavg.design import Design, as_frame
from modavg.errors import ModavgError, unknown
from modavg.families.likelihood import Likelihood

_WAYS = (
    'Give weights_are="counts" if each is a number of identical rows, or weights_are="sampling" '
    "if they are a survey's."
)


def settle_weights(
    design: Design, likelihood: Likelihood, weights_are: str | None, data: object
) -> Design:
    """The design with its weights as the user says they are meant, or as the table shows."""
    if weights_are is not None:
        return _as_declared(design, likelihood, weights_are)
    caution = _counting_caution(design, likelihood)
    if caution is None:
        return design
    if _lists_each_case(_but_weights(design, as_frame(data))):
        return replace(design, counted=True)
    if _modelled(design).duplicated().any():
        raise ModavgError(
            "The weights are whole numbers, and some rows repeat, so they may be counts or "
            "sampling weights.",
            _WAYS,
        )
    return replace(design, notes=(*design.notes, f"{caution} {_WAYS}"))


def as_counts(design: Design, likelihood: Likelihood) -> Design:
    """Other software has taken whole weights as counts, so we do, and say so if in doubt."""
    if (caution := _counting_caution(design, likelihood)) is None:
        return design
    if _lists_each_case(_modelled(design)):
        return replace(design, counted=True)
    remedy = 'Give a formula with weights_are="counts" if they are, or "sampling" for a survey\'s.'
    return replace(design, notes=(*design.notes, f"{caution} {remedy}"))


def _counting_caution(design: Design, likelihood: Likelihood) -> str | None:
    """If the weights are taken as counts, a sentence that says so."""
    if design.weights is None or likelihood.family.weights_divide_variance:
        return None
    rows = likelihood.observe(design)
    if rows.sampled or (rows.weight == 1).all():
        return None
    return (
        f"The weights are whole, so these {len(rows.weight):,} rows count as "
        f"{rows.weight.sum():,.0f} independent ones."
    )


def _as_declared(design: Design, likelihood: Likelihood, weights_are: str) -> Design:
    if weights_are not in ("counts", "sampling"):
        raise unknown("kind of weights", weights_are, ["counts", "sampling"])
    family, weights = likelihood.family, design.weights
    if weights is None:
        raise ModavgError("weights_are is given, but there are no weights.", "Give weights too.")
    if family.weights_divide_variance:
        raise ModavgError(
            f"In the {family.name} family a weight divides its row's variance.",
            "Leave weights_are out.",
        )
    rows = likelihood.observe(design)
    if weights_are == "counts":
        if rows.sampled:
            raise ModavgError("The weights are not all whole, so they are not counts.", _WAYS)
        return replace(design, counted=True)
    if design.trials is None and (rows.trials != 1).any():
        raise ModavgError(
            "The response is a proportion, so its weights are the numbers of trials.",
            "Write cbind(successes, failures), and give the sampling weights as weights.",
        )
    return replace(design, weights=weights / weights.mean())


def _modelled(design: Design) -> pd.DataFrame:
    rest = {"response": design.response, "trials": design.trials, "offset": design.offset}
    columns = [*design.data.values(), *(own for own in rest.values() if own is not None)]
    return pd.DataFrame(dict(enumerate(columns)))


def _but_weights(design: Design, table: pd.DataFrame) -> pd.DataFrame:
    assert design.weights is not None
    used = (column.to_numpy()[design.rows.used] for _, column in table.items())
    return table.loc[:, [not np.array_equal(values, design.weights) for values in used]]


def _lists_each_case(table: pd.DataFrame) -> bool:
    """Whether the table is one of frequencies: its columns cross, and no case comes twice.

    It may lack nearly half of the cases. A column that the formula omits is a part of the case, but
    one that numbers the respondents leaves most of the crossing empty.
    """
    columns, cases = [], 1
    for _, column in table.items():
        codes, values = pd.factorize(column.astype(str), use_na_sentinel=False)
        columns.append(codes)
        if (cases := cases * len(values)) >= 2 * len(table):
            return False
    return len(np.unique(columns, axis=1).T) == len(table)
