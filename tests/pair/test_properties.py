import math

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from modavg import NestedPair
from modavg.coverage.pair.curves import Curves
from modavg.coverage.pair.models import two_models
from modavg.coverage.pair.search import minimise
from modavg.intervals import METHODS

sizes = st.sampled_from([1, 2, 3, 7, 44, 1000, 10**8, math.inf])
widths = st.sampled_from([2, 3, 16, 100, 500])
rhos = st.sampled_from([0.0, 0.99, 0.9999, 1.0]) | st.floats(0, 0.9999)
criteria = st.sampled_from(["aic", "aicc", "bic", "cp", 0.0, 6.0])
methods = st.sampled_from(sorted(METHODS))
levels = st.sampled_from([0.5, 0.8, 0.95, 0.999])
GAMMA = np.array([0, 1e-4, 0.3, 1.25, 2.2, 4, 9, 60, 1e9])


def assume_ordinary(m, p, criterion):
    assume(criterion != "bic" or m < math.inf)
    assume(criterion != "aicc" or m > max(p / 2, 6))


@settings(max_examples=60)
@given(sizes, widths, rhos, criteria, methods, levels)
@example(2, 500, 1 - 1e-9, 8.0, "mirror", 0.8)
@example(2, 500, 0.99, "aic", "mirror", 0.999)
@example(1, 3, 1.0, 0.0, "selected", 0.999)
@example(1, 500, 0.9999, "aic", "mata", 0.999)
@example(1, 3, 1.0, "bic", "profile", 0.5)
@example(math.inf, 3, 1.0, "aic", "buckland", 0.95)
def test_refinement_changes_nothing(m, p, rho, criterion, method, level):
    assume_ordinary(m, p, criterion)
    setting = two_models(m, p, rho, criterion), METHODS[method], 1 - level
    plain, fine = Curves(*setting), Curves(*setting, refinement=8)
    assert_allclose(plain.coverage(GAMMA), fine.coverage(GAMMA), rtol=0, atol=1e-8)
    assert plain.minimum[0] == pytest.approx(fine.minimum[0], abs=1e-8)
    assert plain.minimum[0] <= plain.coverage(np.geomspace(1e-3, 30, 60)).min() + 1e-8
    if plain.minimum[0] > 0.01:
        lengths = plain.scaled_length(GAMMA)
        assert_allclose(lengths, fine.scaled_length(GAMMA), rtol=1e-8)
        assert lengths.max() <= plain.longest[0] * (1 + 1e-8)


@given(sizes, widths, rhos, criteria, levels)
@example(2, 500, 1 - 1e-9, "bic", 0.99)
@example(1, 500, 0.9999, 0.0, 0.99)
def test_mirror_covers_at_least_its_level(m, p, rho, criterion, level):
    assume_ordinary(m, p, criterion)
    pair = NestedPair(m=m, p=p, rho=rho, criterion=criterion)
    assert pair.min_coverage(level=level).coverage >= level - 1e-8


@given(sizes, rhos, levels)
def test_global_interval_is_exact(m, rho, level):
    pair, which = NestedPair(m=m, p=4, rho=rho), {"method": "global", "level": level}
    assert_allclose(pair.coverage(GAMMA, **which), level, rtol=0, atol=1e-9)
    assert_allclose(pair.scaled_expected_length(GAMMA, **which), 1, rtol=1e-8)


@given(sizes, rhos, methods, st.floats(0.01, 8))
def test_even_in_gamma_and_rho(m, rho, method, x):
    """The integrals assume that U(−x) = −L(x), so that is checked on records of either sign."""
    points = np.array([x, -x])
    limits = [
        METHODS[method].limits(two_models(m, 4, r, "aic").records(points, np.zeros(2)), 0.05)
        for r in (rho, -rho)
    ]
    assert_allclose(limits[0][0], -limits[0][1][::-1], rtol=1e-8, atol=1e-8)
    assert_allclose(limits[0][0], -limits[1][1], rtol=1e-8, atol=1e-8)
    plus, minus = (NestedPair(m=m, p=4, rho=r) for r in (rho, -rho))
    assert_allclose(plus.coverage(points, method=method), minus.coverage(x, method=method))


@given(st.floats(0, 0.999), methods, st.sampled_from(["aic", "aicc", "cp", 4.0]))
@settings(max_examples=20)
def test_limit_as_m_grows(rho, method, criterion):
    def curve(m):
        pair, gamma = NestedPair(m=m, p=4, rho=rho, criterion=criterion), [0, 1, 2.5]
        lengths = pair.scaled_expected_length(gamma, method=method)
        return np.append(pair.coverage(gamma, method=method), lengths)

    limit = curve(math.inf)
    for m in (10**4, 10**7, 10**12):
        assert_allclose(curve(m), limit, rtol=100 / m + 1e-8)


def test_minimum_at_zero_at_infinity_and_far_out():
    assert NestedPair(m=11, p=22, rho=0.2472).min_coverage(method="mata").gamma == 0
    # Far out, the profile interval is the global model's likelihood-ratio interval.
    far = NestedPair(m=3, p=30, rho=0.0).min_coverage(method="profile")
    limit = 1 - 2 * stats.t.sf(math.sqrt(3 * math.expm1(stats.norm.isf(0.025) ** 2 / 33)), 3)
    assert far == pytest.approx((limit, math.inf), abs=1e-9)
    pair = NestedPair(m=math.inf, p=3, rho=0.02, criterion=2500)
    worst = pair.min_coverage(method="mata")
    assert worst.gamma > 40
    assert worst.coverage <= pair.coverage(np.linspace(0, 70, 701), method="mata").min()


def test_search_finds_the_lower_of_two_dips_and_a_corner():
    def curve(x):
        x = np.minimum(x, 50)
        return np.minimum(np.minimum((x - 1) ** 2, 0.5 * np.abs(x - 4.23) - 1e-6), 1)

    grid = np.append(np.arange(0, 9, 0.5), np.inf)
    assert minimise(curve, grid, 1e-10) == pytest.approx((-1e-6, 4.23), abs=1e-8)


@pytest.mark.parametrize("exp", [np.exp, math.exp])
def test_a_function_as_criterion(exp):
    own = NestedPair(m=44, p=16, rho=0.9599, criterion=lambda x, y: exp(y) / (1 + x) ** 30)
    assert own.min_coverage(method="mata").coverage == pytest.approx(0.889849666, abs=1e-8)


@given(sizes, st.floats(0, 0.999), methods, st.sampled_from([1, 8, 14]))
@settings(max_examples=20)
def test_a_long_curve_equals_its_points(m, rho, method, reach):
    pair, gamma = NestedPair(m=m, p=4, rho=rho), np.linspace(0, reach, 150)
    for function in (pair.coverage, pair.scaled_expected_length):
        points = function(gamma[::7], method=method)
        assert_allclose(function(gamma, method=method)[::7], points, rtol=0, atol=2e-9)
