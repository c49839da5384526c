"""Kenward and Roger's allowance in predictions of x′β + w′u, with the symbols of `kenward_roger`.

Let K be the conditional covariance of u, and r the whitened x less what the modes take up. The
prediction's error has the variance r′r + w′Kw, and covariances e = Cr + Jw with the rows' totals,
where J = Z′WZK − I. That variance's derivative along E_t is e′E_t e, and its bias follows from
(E_t e)′M(E_t e). Both are expanded, so that no vector over all the effects is made for each target.
"""

import numpy as np

from modavg.arrays import Floats, Ints
from modavg.engines.mixed.kenward_roger import KenwardRoger, on_each


def with_effects(
    working: KenwardRoger, vectors: Floats, places: Ints, values: Floats
) -> tuple[Floats, Floats]:
    """By fit and target, the error's adjusted variance and the variance of its estimate.

    The columns of `vectors` are the x, and each w has `values` (fits, targets, k) at its `places`.
    """
    model, count = working.model, working.scale_errors.shape[1]

    def at_w(matrices: Floats) -> Floats:
        return np.asarray(np.einsum("s...tkp,stk->s...pt", matrices[..., places, :], values))

    def j_transposed(effects: Floats) -> Floats:
        return model.conditional(model.cross(effects)) - effects

    def in_w(effects: Floats) -> Floats:
        """K, then J′(Σ E_t M E_t)J, and then each J′E_t J."""
        conditional = model.conditional(effects)
        moved = working.along_errors(model.cross(conditional) - effects)
        twice = working.summed_along_errors(on_each(model.precision, moved))
        others = on_each(j_transposed, np.concatenate([twice[:, None], moved], axis=1))
        return np.concatenate([conditional[:, None], others], axis=1)

    forms = model.layout.quadratic_forms(in_w, places, values, count + 2)
    rest = working.whitener.mT @ (vectors - at_w(model.scaled(working.absorbed.spherical)))
    plain = np.square(rest).sum(axis=1) + forms[:, 0]
    moved = working.along_errors(working.loadings)
    of_rest = working.loadings.mT[:, None] @ moved @ rest[:, None]  # C′E_t Cr
    of_w = at_w(on_each(j_transposed, moved))  # C′E_t Jw
    slopes = (rest[:, None] * (of_rest + 2 * of_w)).sum(axis=2) + forms[:, 2:]
    slopes += working.scale_errors[:, :, None] * plain[:, None]
    twice = working.summed_along_errors(on_each(model.precision, moved))
    bias = (rest * (working.loadings.mT @ twice @ rest + 2 * at_w(j_transposed(twice)))).sum(axis=1)
    bias += forms[:, 1] - np.square(of_rest + of_w).sum(axis=(1, 2))
    return plain + 2 * bias, np.square(slopes).sum(axis=1)
