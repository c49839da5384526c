"""What a summary says of the data, the models and the weights."""

from dataclasses import dataclass

import numpy as np

from modavg.analysis import Analysis
from modavg.analysis.notes import standardising
from modavg.design import Rows
from modavg.engines.engine import About

_MOST_LISTED = 16


@dataclass(frozen=True, eq=False)
class Setting:
    formula: str
    response: str
    predicted: str  # the response before any transform
    centre: str  # of it: "mean" or "median"
    standardising: str | None
    response_labels: tuple[str, str] | None
    about: About
    group: str | None
    weighted: bool
    has_offset: bool
    criterion: str
    constraint: str | None
    rows: Rows
    n_models: int
    n_candidates: int
    delta: float | None
    notes: tuple[str, ...]
    rules: tuple[str, ...] | None  # that limited the subsets; None for a list of models
    listed: tuple[tuple[str | None, tuple[str, ...]], ...]  # a short list's names and terms
    has_global: bool
    has_rows: bool
    has_zero_part: bool
    has_trials: bool
    sampling_weights: bool
    has_sandwich: bool  # whether the guard has rows to work with


def setting_of(fit: Analysis) -> Setting:
    design, engine, names = fit.design, fit.fitted.engine, fit.fitted.names
    ranks = np.arange(n if (n := engine.space.n_models) <= _MOST_LISTED else 0)
    held = enumerate(fit.fitted.terms_of(ranks))
    return Setting(
        formula=design.formula,
        response=design.response_name,
        predicted=design.observed[0],
        centre=fit.fitted.centre,
        standardising=standardising(design) if design.standardised else None,
        response_labels=design.response_labels,
        about=engine.about,
        group=", ".join(dict.fromkeys(term.group for term in design.random_terms)) or None,
        weighted=design.weights is not None,
        has_offset=design.offset is not None,
        criterion=fit.criterion,
        constraint=fit.fitted.constraint,
        rows=design.rows,
        n_models=fit.n_models,
        n_candidates=engine.space.n_models,
        delta=fit.fitted.delta,
        notes=fit.notes,
        rules=engine.space.rules,
        listed=tuple((names[rank] if names else None, terms) for rank, terms in held),
        has_global=engine.quadratic is not None,
        has_trials=design.trials is not None,
        has_zero_part="zero" in design.parts,
        has_rows=bool(len(design.response)),
        has_sandwich=fit.fitted.checks.guarding.has_rows,
        sampling_weights=fit.fitted.checks.guarding.sampling_weights,
    )
