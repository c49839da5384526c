import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import modavg as ma

X, S = [1.2, 0.7, 1.9, 0.95], [0.4, 0.25, 0.6, 0.3]
W, DF = [0.45, 0.3, 0.15, 0.1], [12, 13, 11, 12]


# From MuMIn 1.48.11: par.avg(X, S, W, df, revised.var = method == "revised").
@pytest.mark.parametrize(
    ("method", "df", "expected"),
    [
        ("revised", DF, (0.5509990925582364, -0.0142341751294826, 2.2742341751294823)),
        ("revised", None, (0.5509990925582364, 0.0500616230716051, 2.2099383769283945)),
        ("buckland", None, (0.513364032716886, 0.123824984916661, 2.136175015083339)),
    ],
)
def test_equals_par_avg(method, df, expected):
    result = ma.average(X, S, W, df=df, method=method)
    assert (result.estimate, result.std_error, result.lower, result.upper) == pytest.approx(
        (1.13, *expected), abs=1e-12
    )


MODEL = st.tuples(st.floats(-5, 5), st.floats(0.05, 3), st.floats(0.01, 1), st.integers(1, 90))


@given(st.lists(MODEL, min_size=1, max_size=7), st.booleans(), st.sampled_from([0.8, 0.99]))
def test_mata_equals_a_brute_force_solve(models, normal, level):
    x, s, w, df = np.array(models, dtype=float).T
    w /= w.sum()
    pivot = stats.norm() if normal else stats.t(df)
    result = ma.average(x, s, w, df=None if normal else df, level=level)
    for limit, area in ((result.lower, (1 - level) / 2), (result.upper, (1 + level) / 2)):
        root = optimize.brentq(lambda v, a: w @ pivot.cdf((v - x) / s) - a, -1e4, 1e4, (area,))
        assert limit == pytest.approx(root, abs=1e-7)


def test_equals_a_model_set_given_its_own_records():
    fit = ma.all_subsets("y ~ .", ma.datasets.load("cement"))
    name = fit.design.column_names[3]
    own = fit.estimates(name, top=16)
    df = fit.n_obs + 1 - fit.models(top=16)["n_params"]
    for method in ("mata", "revised", "buckland", "selected"):
        bare = ma.average(own["estimate"], own["std_error"], own["weight"], df=df, method=method)
        whole = fit.interval(name, method=method)
        assert (bare.lower, bare.upper) == pytest.approx((whole.lower, whole.upper), abs=1e-9)


def test_a_model_without_the_coefficient_is_a_point_mass():
    assert ma.average([0, 3], [0, 0.5], [0.2, 0.8]).lower == 0


def test_rounded_weights_are_normalised_and_zero_weights_ignored():
    rounded = ma.average([*X[:3], 1e9], S, [0.33, 0.33, 0.33, 0], df=10)
    exact = ma.average(X[:3], S[:3], [1 / 3] * 3, df=[10] * 3)
    assert (rounded.lower, rounded.upper) == pytest.approx((exact.lower, exact.upper))
    assert "no coverage guarantee" in repr(pickle.loads(pickle.dumps(rounded)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "mirror"}, '(?s)global model.*"mata"'),
        ({"method": "global"}, "global model"),
        ({"method": "profile"}, "likelihood"),
        ({"method": "matta"}, "Did you mean"),
        ({"level": 95}, "level"),
        ({"weights": [0.45, 0.3, 0.1, 0.05]}, "sum to 0.9,"),
        ({"weights": [45, 30, 15, 10]}, "sum to 100"),
        ({"weights": [1.1, -0.1, 0, 0]}, "weights is -0.1 for model 2"),
        ({"std_errors": [1, 1, 1]}, "has 3 values"),
        ({"std_errors": [1, np.inf, 1, 1]}, "std_errors is inf"),
        ({"std_errors": [0, 0, 1, 1]}, "different estimates"),
        ({"estimates": [1, None, 1, 1]}, "estimates is nan"),
        ({"estimates": []}, "not a list"),
        ({"estimates": "abcd"}, "not a list"),
        ({"estimates": [X, X]}, "not a list"),
        ({"df": 0}, "df is 0"),
        ({"df": [3, 4]}, "has 2 values"),
        ({"estimates": pd.Series(X), "weights": pd.Series(W)[::-1]}, "different orders"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ma.ModavgError, match=message):
        ma.average(**{"estimates": X, "std_errors": S, "weights": W, **change})
