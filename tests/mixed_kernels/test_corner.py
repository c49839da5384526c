"""The dense corner of crossed factors, beside NumPy and beside the sparse loops."""

import numpy as np
import pytest

import modavg as ma
from modavg.engines.mixed import corner, effects
from modavg.numerics.lanes import WIDTH


def packed(matrices):
    """Lower triangles by columns, with a lane for each matrix."""
    columns, rows = np.triu_indices(matrices.shape[1])
    return np.ascontiguousarray(matrices[:, rows, columns].T)


@pytest.mark.parametrize("n", [1, 2, 7, 40])
def test_factors_and_weighted_inverses(n):
    rng = np.random.default_rng(n)
    same = np.minimum(np.arange(WIDTH), 5)  # the later lanes are spare
    unit = (np.tril(rng.normal(0, 0.3, (6, n, n)), -1) + np.eye(n))[same]
    pivots, weights = rng.uniform(0.5, 3, (6, 1, n))[same], rng.normal(size=(6, 1, n))[same]
    pivots[2, 0, -1], weights[1, 0, 0] = -1, 0
    given, square = (same[None] * 1.0, np.ones((3, WIDTH))), np.empty((n * (n + 2), WIDTH))

    lower = packed(unit * pivots @ unit.mT)
    corner.solve_corner(given, lower, lower, square, n, corner.FACTOR)
    expected = packed(np.where(np.eye(n), 1 / pivots, unit))
    expected[:, 2] = np.nan
    np.testing.assert_allclose(lower, expected, rtol=1e-7, atol=1e-9)

    weighted, inverse = packed(np.where(np.eye(n), weights, unit)), np.linalg.inv(unit)
    corner.solve_corner(given, weighted, lower, square, n, corner.INVERT)
    np.testing.assert_allclose(lower, packed(inverse.mT * weights @ inverse), rtol=1e-7, atol=1e-9)


def test_one_model_at_a_time_is_as_sixteen_in_the_sparse_loops(monkeypatch):
    rng = np.random.default_rng(0)
    g, h, a, b = *rng.integers(0, 150, (2, 700)), *rng.normal(size=(2, 700))
    y = 0.1 * a + rng.normal(size=150)[g] + rng.normal(size=150)[h] + rng.normal(size=700)
    given = "y ~ a + b + (1 | g) + (1 | h)", {"y": y, "a": a, "b": b, "g": g, "h": h}
    blocks = [effects.EffectBlock(codes, np.ones((700, 1)), 150) for codes in (g, h)]
    assert effects.analyse(blocks, 700).mostly_corner
    dense = ma.all_subsets(*given).coefficients()
    monkeypatch.setattr(effects, "_LEAST_CORNER", 1000)
    assert not effects.analyse(blocks, 700).mostly_corner
    columns = ["estimate", "std_error", "lower", "upper"]
    sparse = ma.all_subsets(*given).coefficients()
    np.testing.assert_allclose(dense[columns], sparse[columns], rtol=1e-6, atol=1e-9)
