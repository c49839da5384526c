import numpy as np

from modavg.numerics.roots import bracket_rising, find_root, last_crossing


def test_roots_are_found_from_far_away_and_at_a_jump():
    roots = np.array([-1e6, 0.3, 40.0])

    def f(which, x):
        gap = x - roots[which]
        return np.where(which == 2, np.sign(gap) + gap / 100, np.cbrt(gap) + np.arctan(gap))

    bracket = bracket_rising(f, np.zeros(3), np.ones(3))
    np.testing.assert_allclose(find_root(f, *bracket, np.full(3, 1e-12), 0), roots, atol=1e-9)


def test_the_last_crossing_lies_beyond_a_narrow_island():
    def f(_, x):
        return np.maximum(1 - x, 1e-4 - (x - 3.3) ** 2)

    def may_cross(segments):
        return np.sqrt(-segments.fa) + np.sqrt(-segments.fb) < 1.1 * (segments.b - segments.a)

    found = last_crossing(f, np.array([[0.0, 2, 5], [4, 5, 6]]), may_cross)
    np.testing.assert_allclose(found, [3.31, -np.inf], atol=1e-8)
