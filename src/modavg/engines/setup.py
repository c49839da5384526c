"""What every engine does with a design, before and after its own fits."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from modavg import criteria
from modavg.arrays import Floats, Ints
from modavg.criteria import Criterion, Weighting
from modavg.design import Design
from modavg.errors import ModavgError
from modavg.records.estimates import Coordinates
from modavg.records.quadratic.factor import Factor, factorise_rows
from modavg.records.quadratic.form import QuadraticForm
from modavg.records.quadratic.tree import Tree
from modavg.space import Space

_WORST_CONDITION = 1e7  # of the root of a correlation matrix
_MOST_TASK_WORK, _MOST_TASK_CELLS, _TASKS_WANTED = 2**27, 2**20, 16


def fits_per_task(fits: int, each: int, cells: int, least: int) -> int:
    """For fits that take about `each` nanoseconds and keep `cells` numbers, where a task of under
    `least` nanoseconds does not repay the hand-over."""
    work = min(max(fits * each // _TASKS_WANTED, least), _MOST_TASK_WORK)
    return max(min(work // each, _MOST_TASK_CELLS // cells), 1)


def layout(design: Design, space: Space) -> tuple[Tree, Ints]:
    """The tree over a design's columns, and the order in which it takes them."""
    optional = [column for term in space.order for column in design.terms[term].columns]
    common = list(design.common_columns)
    tree = Tree.over(space, design.term_widths, len(common))
    return tree, np.array(common + optional, dtype=np.int64)


def factor_design(design: Design, order: Ints, response: Floats, weights: Floats | None) -> Factor:
    options: dict[str, Any] = {"intercept": design.intercept, "names": design.column_names}
    return factorise_rows(design.matrix, response, weights=weights, order=order, **options)


def why_no_global(
    factor: Factor, tree: Tree, n: int, *, saturable: bool = False
) -> ModavgError | None:
    """Why the global model cannot be fitted, if so. Raises where a candidate cannot be either.

    A `saturable` model may have as many coefficients as rows.
    """
    p, most = len(factor.root), n if saturable else n - 1
    if tree.largest > most:
        raise ModavgError(
            f"A candidate has {tree.largest} coefficients, but there are only {n} usable rows.",
            "Use fewer terms, or limit the size of the models with max_terms.",
        )
    if p > most:
        return ModavgError(
            f"The global model has {p} coefficients, but there are only {n} usable rows.",
            "Use fewer terms.",
        )
    aliasing = factor.aliasing()
    if aliasing is not None and tree.largest == p:
        raise aliasing
    return aliasing


def require_full_rank(factor: Factor, candidates: Iterable[Ints]) -> None:
    """Where the global model is aliased, each candidate's columns must still not be."""
    for columns in candidates:
        kept = np.append(columns, -1)
        rows: Any = np.linalg.qr(factor.rows[:, kept], mode="r")
        names = tuple(factor.names[j] for j in columns)
        own = replace(factor, rows=rows, raw_length=factor.raw_length[kept], names=names)
        if error := own.aliasing():
            raise error


def likelihood_weighting(criterion: Criterion, n: float, n_params: Floats) -> Weighting:
    """The weighting of models whose misfit is −2ℓ."""
    weighting = criteria.weighting(criterion, n=n, n_params=n_params)
    if weighting.criterion == "cp":
        raise ModavgError(
            "Cp is a criterion for normal linear models.",
            'Use "aic", "aicc", "bic" or a number as the criterion.',
        )
    return weighting


def wald_form(
    factor: Factor, space: Space, tree: Tree, weighting: Weighting, sigma: float = 1.0
) -> QuadraticForm:
    """The form in which the global fit's estimates are normal with covariance σ²(R′R)⁻¹.

    `weighting` has the number of coefficients as its kinds.
    """
    df = np.full(len(factor.root) + 1, math.inf)
    return QuadraticForm(space, weighting, factor, tree, sigma, df)


def factor_of_fit(
    estimate: Floats, root: Floats, coordinates: Coordinates, order: Ints, names: tuple[str, ...]
) -> Factor:
    """The factor, with its columns in `order`, of a fit whose γ̂ has covariance root′root."""
    p, root = len(order), root[:, order]
    if not np.linalg.cond(root / np.linalg.norm(root, axis=0)) < _WORST_CONDITION:
        raise ModavgError(
            "The covariance of the global model's estimates is singular, or nearly so.",
            "Use fewer terms, centre the predictors, or use more clusters.",
        )
    square: Any = root if len(root) == p else np.linalg.qr(root, mode="r")
    whitener = np.linalg.inv(square).T
    rows: Any = np.eye(p + 1)
    rows[:p] = np.linalg.qr(np.c_[whitener, whitener @ estimate[order]], mode="r")
    length = np.append(np.linalg.norm(whitener, axis=0), 1)
    basis = coordinates.basis[order, :p] / length[:p, None]
    ordered = tuple(names[j] for j in order)
    return Factor(basis, coordinates.origin[:p], rows / length, np.ones(p + 1), ordered)


def scaled_residuals(design: Design, coefficients: Floats) -> tuple[Floats, Floats]:
    """`Engine.residuals` for a normal response with the identity link."""
    offset = 0 if design.offset is None else design.offset
    fitted = np.einsum("ij,j->i", design.matrix, coefficients) + offset
    scaled = (design.response - fitted) * (1 if design.weights is None else design.weights**0.5)
    return fitted, scaled / np.sqrt(np.square(scaled).sum() / (len(scaled) - len(coefficients)))
