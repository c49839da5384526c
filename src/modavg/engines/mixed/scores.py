"""A fit's scores by independent unit, from which the guard makes sandwich variances.

The random effects are taken as coefficients, each with one more row that says it is near 0, and
are then partialled out. A group's rows, with the extra rows of the effects inside it, have exactly
its information X′V⁻¹X and its score X′V⁻¹r. Crossed factors leave no independent groups, so each
outermost factor takes its turn, and every effect of the others is then a unit of its own.

A row has a line for each linear predictor. The scores are the likelihood's own, and so is their
Hessian, except that with groups the mean's share is the expected one.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg

from modavg.arrays import Floats, Ints
from modavg.engines.mixed.fits import MixedFits
from modavg.engines.mixed.grouping import EffectLayout, TermLayout, owners
from modavg.engines.mixed.specification import PartColumns, Specification
from modavg.records.frequencies import with_frequencies
from modavg.records.pivot import WorkingFit

_NO_INFORMATION = 1e-6  # in all the rows, about a part that is on its boundary
# With few groups a slope that was left out is often missed, so the guard starts sooner.
_FEW_AND_ENOUGH = 10, 30


def _effect_units(layout: EffectLayout, outer: TermLayout) -> Ints:
    units, count = [], outer.levels
    for block in layout.blocks:
        owner = owners(block.codes, outer.codes)
        if owner is None:
            owner, count = count + np.arange(block.levels), count + block.levels
        units.append(np.repeat(owner, block.width))
    return np.concatenate(units)


def _derivatives(specification: Specification, predictors: Floats) -> tuple[Floats, Floats]:
    """By row, the scores (parts, n) and their negative derivatives (parts, parts, n)."""
    m, names = predictors.shape[1], specification.likelihood.parts
    pairs = list(combinations_with_replacement(range(m), 2))
    lines = specification.derivatives((*((j,) for j in range(m)), *pairs), predictors, None)[:, 0]
    curvature = np.zeros((m, m, specification.n))
    for (i, j), line in zip(pairs, lines[m:], strict=True):
        # At the modes a dispersion's scores lack the determinant's share, so it stands apart.
        apart = specification.layout.blocks and i != j and (i, names[j]) != (0, "zero")
        curvature[i, j] = curvature[j, i] = 0 if apart else -line
    return lines[:m], curvature


def _lines(
    specification: Specification, fit: MixedFits, parts: list[PartColumns]
) -> tuple[Floats, Floats, Floats]:
    """The whitened rows, their residuals, and a root of the inverse information."""
    n, p = specification.n, len(specification.design.column_names)
    predictors = specification.problem.predictors(fit)
    scores, curvature = _derivatives(specification, predictors)
    expected = specification.weights(predictors)[0]
    if specification.layout.blocks:  # negative weights could leave a group with no information
        curvature[0, 0] = expected
    totals = np.einsum("jji->j", curvature)
    # A constant part needs lines only if its error reaches the mean's coefficients.
    joined = (totals > _NO_INFORMATION) & curvature[0].any(axis=1) & (not specification.linear)
    used = [j for j, part in enumerate(parts) if part.span.start < p or joined[j]]
    used.sort(key=lambda j: parts[j].span.start)
    bases = [parts[j].basis for j in used]

    model = specification.working(fit, curvature[None, 0, 0])
    weighted = [np.hstack([curvature[i, j, :, None] * parts[j].basis for j in used]) for i in used]
    spherical = model.spherical(model.totals(weighted[0][None]))
    explained = model.rows(model.scaled(spherical))[0]
    information = np.vstack([basis.T @ own for basis, own in zip(bases, weighted, strict=True)])
    sizes, axes = np.linalg.eigh(information - weighted[0].T @ explained)

    weights = [expected, *(np.full(n, totals[j] / n) for j in used[1:])]
    roots = np.sqrt(np.maximum(np.concatenate(weights), 1e-12 * weights[0].mean()))
    rows = linalg.block_diag(*bases)
    rows[:n] -= explained
    rows = np.vstack([roots[:, None] * rows, spherical[0]])
    modes = model.scaled(model.totals(scores[None, 0, :, None]), transpose=True)[0, :, 0]
    residuals = np.r_[scores[used].ravel() / roots, modes]
    # Laplace's estimates leave these scores with a total that is not quite 0.
    residuals -= rows @ np.linalg.lstsq(rows.T @ rows, rows.T @ residuals)[0]

    triangle = linalg.block_diag(*(parts[j].triangle for j in used))
    spread = np.where(sizes > 1e-12 * sizes.max(initial=0), sizes, np.inf) ** -0.5
    return rows @ triangle, residuals, np.asarray(np.linalg.solve(triangle, axes * spread))


def every_column(specification: Specification, fit: MixedFits) -> Floats:
    """The whitened rows at this fit, also for the columns that it leaves out."""
    matrix = specification.widened(specification.design.matrix)
    spans = specification.spans.values()
    parts = [PartColumns(span, matrix[:, span], np.eye(span.stop - span.start)) for span in spans]
    return _lines(specification, fit, parts)[0]


def working_fits(
    specification: Specification, fit: MixedFits, parts: Mapping[str, PartColumns]
) -> tuple[WorkingFit, ...]:
    """One for each outermost grouping factor, the one with fewest groups first."""
    n, layout, sampled = specification.n, specification.layout, specification.observed.sampled
    rows, residuals, root = _lines(specification, fit, list(parts.values()))
    whole = WorkingFit(rows, residuals, 1.0, math.inf, sampling_weights=sampled, root=root)
    count = (len(rows) - layout.size) // n
    if not layout.blocks:
        by_row = replace(whole, units=np.tile(np.arange(n), count) if count > 1 else None)
        counts, design = specification.observed.weight, specification.design
        return with_frequencies(by_row, counts, design.matrix, counted=design.counted)
    return tuple(
        replace(
            whole,
            units=np.r_[np.tile(outer.codes, count), _effect_units(layout, outer)],
            unit_name=specification.design.random_terms[outer.position].group,
            onset=float(np.interp(outer.levels, _FEW_AND_ENOUGH, [0, 1])),
        )
        for outer in layout.outermost
    )
