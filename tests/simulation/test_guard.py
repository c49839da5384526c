import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from refit import random_table, with_intercept
from scipy import linalg, stats

import modavg as ma
from modavg.intervals.normal_scores import t_of, z_of
from modavg.records.pivot import WorkingFit
from modavg.records.sandwich import Sandwich

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")


def by_definition(x, e, a, units):
    """s_R and Bell and McCaffrey's ν, with every n × n matrix written out."""
    c, m = x @ np.linalg.solve(x.T @ x, a), np.eye(len(x)) - x @ np.linalg.pinv(x)
    columns = []
    for unit in np.unique(units):
        own = np.flatnonzero(units == unit)
        columns.append(m[:, own] @ np.linalg.solve(linalg.sqrtm(m[np.ix_(own, own)]), c[own]))
    g = np.transpose(columns)
    return np.linalg.norm(g.T @ e), np.trace(g.T @ g) ** 2 / ((g.T @ g) ** 2).sum()


def residuals(x, y):
    return y - x @ np.linalg.lstsq(x, y)[0]


@given(st.integers(0, 10**6), st.sampled_from([(30, 3), (40, 9)]), st.sampled_from([0, 7, 20]))
def test_the_sandwich_is_hc2_or_cr2_with_bell_and_mccaffreys_df(seed, shape, groups):
    rng, n = np.random.default_rng(seed), shape[0]
    x = np.c_[np.ones(n), rng.standard_t(4, size=shape)[:, 1:]]
    e, vectors = residuals(x, rng.normal(size=n)), rng.normal(size=(3, shape[1]))
    units = rng.integers(groups, size=n) if groups else None
    sandwich = Sandwich.of(WorkingFit(x, e, 1.0, np.inf, units, sampling_weights=True))
    ours = sandwich.errors(sandwich.whitened(vectors))
    expected = [by_definition(x, e, a, np.arange(n) if units is None else units) for a in vectors]
    np.testing.assert_allclose(np.c_[ours.std_error, ours.df], expected, rtol=1e-7)


@pytest.mark.parametrize(("n", "tolerance"), [(3000, 0.005), (60_000, 0.12)])
def test_the_df_of_many_rows_are_nearly_exact(n, tolerance):
    rng = np.random.default_rng(0)
    x = np.c_[np.eye(4)[np.arange(n) % 4], rng.lognormal(size=n), rng.normal(size=n)]
    sandwich = Sandwich.of(WorkingFit(x, rng.normal(size=n), 1.0, np.inf, sampling_weights=True))
    q, r = np.linalg.qr(x)
    h, c = (q * q).sum(axis=1), q @ np.linalg.inv(r).T
    for j, df in enumerate(sandwich.errors(sandwich.whitened(np.eye(6))).df):
        w = c[:, j] ** 2 / (1 - h)
        total = (w * w * (1 - 2 * h)).sum() + (((q.T * w) @ q) ** 2).sum()
        assert df == pytest.approx((c[:, j] @ c[:, j]) ** 2 / total, rel=tolerance)


def test_the_quick_quantiles_are_those_of_t():
    df, area = (
        grid.ravel()
        for grid in np.meshgrid(np.geomspace(1, 1e6, 200), np.geomspace(1e-15, 0.49, 60))
    )
    t, z = stats.t.isf(area, df), stats.norm.isf(area)
    np.testing.assert_allclose([t_of(df, z), -t_of(df, -z)], [t, t], rtol=1e-7)
    np.testing.assert_allclose([z_of(df, t), z_of(np.inf, z), t_of(np.inf, z)], [z] * 3, rtol=1e-8)


def unequal(seed, n=80):
    data = random_table(seed, n, 3)
    spread = np.exp(0.8 * stats.zscore(data["x0"]))
    return data.assign(y=data["x0"] + spread * np.random.default_rng(seed).normal(size=n))


@pytest.mark.parametrize("seed", range(4))
def test_each_limit_moves_by_the_stated_fraction(seed):
    data = unequal(seed)
    fit, x, y = ma.all_subsets("y ~ .", data), with_intercept(data), data["y"].to_numpy()
    plain, guarded = fit.coefficients(robust=False), fit.coefficients()
    e, m, beta = residuals(x, y), len(x) - 4, np.linalg.lstsq(x, y)[0]
    hat = x @ np.linalg.pinv(x)
    size = np.abs(e) / np.sqrt(1 - np.diag(hat))
    line = hat @ size
    f = np.var(line) / 3 / (np.var(size - line) / m)
    trend, smooth = (
        np.clip(stats.norm.isf(stats.f.sf(f, 3, m)) - 1, 0, 1),
        np.maximum(line, 0.3 * size.mean()),
    )
    smooth *= np.linalg.norm(size) / np.linalg.norm(smooth)
    for j, a in enumerate(np.eye(4)):
        s = np.sqrt(e @ e / m * np.linalg.inv(x.T @ x)[j, j])
        robust, df = by_definition(x, e, a, np.arange(len(x)))
        z = (robust**2 / s**2 - 1) / np.sqrt((2 / df - 2 / m) * m / (m + 2))
        before = np.abs(plain.iloc[j, 2:].to_numpy() - beta[j])
        wide = robust * stats.t.isf(stats.t.sf(before / s, m), df)
        after = before + np.clip(z - 1, 0, 1) * np.maximum(wide - before, 0)
        second = np.linalg.norm(np.linalg.pinv(x)[j] * smooth)
        after += trend * (second > s) * np.maximum(wide * second / robust - after, 0)
        np.testing.assert_allclose(guarded.iloc[j, 2:], beta[j] + after * [-1, 1], rtol=1e-6)


def test_p_values_agree_with_guarded_limits():
    fit = ma.all_subsets("y ~ .", unequal(1))
    result = fit.interval("x0")
    assert result.widening > 1.2
    assert fit.p_value("x0", result.upper) == pytest.approx(0.05, rel=1e-5)
    assert fit.p_value("x0", result.upper, robust=False) < 0.03
    pivot = fit.fitted.records_for(
        fit.fitted.procedure(None, 0.95), fit.fitted.ask("x0").targets
    ).pivot
    ends = pivot.limits(np.array([0.01]), np.array([0.2]))
    np.testing.assert_allclose([pivot.area_below(end)[0] for end in ends], [0.01, 0.8], rtol=1e-7)


def test_a_row_that_fits_itself_says_nothing():
    data = unequal(1).assign(f=["alone"] + ["rest"] * 79)
    with_it, without = (
        ma.all_subsets("y ~ .", data, keep="f"),
        ma.all_subsets("y ~ .", unequal(1)[1:]),
    )
    assert with_it.interval("x0").widening == pytest.approx(without.interval("x0").widening)
    table, plain = with_it.coefficients(), with_it.coefficients(robust=False)
    assert (table["upper"] - table["lower"] >= plain["upper"] - plain["lower"]).all()


def test_no_method_is_called_95_percent_when_the_variance_is_wrong():
    fit = ma.all_subsets("y ~ .", unequal(1, 300))
    kinds = fit.compare("x0")["coverage_kind"]
    assert list(kinds[:3]) == ["guarded", "guarded", "contradicted"]
    table = fit.coefficients()
    assert "x0" in table.attrs["widened"]
    assert table.attrs["coverage"].startswith("about 95%")
    assert "contradict the model's variance" in " ".join(fit.summary().split())
    for options in ({"robust": False}, {"method": "global"}):
        with pytest.warns(ma.ModavgWarning, match="do not allow for it"):
            assert fit.interval("x0", **options).coverage.startswith("nominal 95%, but")
    quiet = ma.all_subsets("y ~ .", random_table(1, 300, 3)).interval("x0")
    assert quiet.coverage == "95% if the global model is right"


def test_three_groups_are_too_few_for_a_guard():
    fit = ma.all_subsets("mpg ~ wt + hp + (1 | cyl)", ma.datasets.load("mtcars"))
    assert fit.interval("wt").widening == 1


def many_rows(kind, n=9000):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"a": rng.lognormal(size=n), "b": rng.normal(size=n)})
    if kind == "repeated":  # half the rows are copies of a few
        data[: n // 2] = rng.integers(2, size=(n // 2, 2))
    spread = 1 + 0.06 * data["a"] + 0.05 * (data["b"] > 1)
    if kind == "counts":
        return data.assign(y=rng.poisson(rng.gamma(60, 1 / 20, size=n))), {"family": "poisson"}
    options = {"exclude": [("a", "b")]} if kind == "kept apart" else {}
    return data.assign(y=0.02 * data["b"] + spread * rng.normal(size=n)), options


@pytest.mark.parametrize("kind", ["distinct", "repeated", "counts", "kept apart"])
def test_the_order_of_many_rows_moves_no_limit(kind):
    data, options = many_rows(kind)
    tables = []
    for rows in (data, data.sample(frac=1, random_state=0), data.sort_values(["y", "a"])):
        fit = ma.all_subsets("y ~ a + b", rows, **options)
        tables.append(pd.concat([fit.coefficients(), fit.predict(data[-40:])]).to_numpy())
    plain = pd.concat([fit.coefficients(robust=False), fit.predict(data[-40:], robust=False)])
    assert (tables[0][:, 3] > plain["upper"] + 1e-3 * plain["std_error"]).sum() > 5
    np.testing.assert_allclose(tables[1:], [tables[0]] * 2, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("kind", ["distinct", "counts", "kept apart"])
def test_the_units_and_origin_of_many_rows_move_no_prediction(kind):
    data, options = many_rows(kind)
    moved = data.assign(a=3 * data["a"] - 5, b=data["b"] + 40)
    tables = [ma.all_subsets("y ~ a + b", d, **options).predict(d[:40]) for d in (data, moved)]
    np.testing.assert_allclose(*tables, rtol=1e-7, atol=1e-9)


def test_the_order_of_a_balanced_experiment_moves_no_limit():
    rng, n = np.random.default_rng(0), np.arange(6000)
    data = pd.DataFrame({"f": (n % 5).astype(str), "dose": n // 5 % 4})
    data = data.assign(f="level " + data["f"], y=rng.normal(size=6000) * (1 + 0.08 * (n % 5 == 2)))
    fits = (ma.all_subsets("y ~ .", rows) for rows in (data, data.sample(frac=1, random_state=0)))
    first, second = (fit.predict(data[:20]) for fit in fits)
    assert first.attrs["widened"]
    np.testing.assert_allclose(first, second, rtol=1e-8, atol=1e-11)


def test_the_order_of_many_groups_moves_no_df():
    rng, n = np.random.default_rng(0), 15_000
    x, units = np.c_[np.ones(n), rng.lognormal(size=(n, 2))], rng.integers(6000, size=n)
    found = []
    for rows, names in (
        (np.arange(n), np.arange(6000)),
        (rng.permutation(n), rng.permutation(6000)),
    ):
        fit = WorkingFit(
            x[rows], x[rows, 1], 1.0, np.inf, names[units[rows]], sampling_weights=True
        )
        sandwich = Sandwich.of(fit)
        found.append(sandwich.errors(sandwich.root).df)
    np.testing.assert_allclose(*found, rtol=1e-8)


@pytest.mark.parametrize(("n", "p"), [(9001, 3), (5000, 100)])
def test_long_and_wide_fits_have_the_same_sandwich_and_trend(n, p):
    rng = np.random.default_rng(p)
    x = np.c_[np.ones(n), rng.lognormal(size=n), rng.normal(size=(n, p - 2))]
    y, (q, r) = (1 + x[:, 1]) * rng.normal(size=n), np.linalg.qr(x)
    e, c = y - q @ (q.T @ y), q @ np.linalg.inv(r).T
    size = np.abs(e) / np.sqrt(1 - (q * q).sum(axis=1))
    smooth = np.maximum(q @ (q.T @ size), 0.3 * size.mean())
    smooth *= np.linalg.norm(size) / np.linalg.norm(smooth)
    known = {"root": np.linalg.inv(r), "coefficients": c.T @ y, "normal_errors": True}
    sandwich = Sandwich.of(WorkingFit(x, y, e @ e / (n - p), n - p, **known))
    ours = sandwich.errors(sandwich.root)
    np.testing.assert_allclose(ours.std_error, np.sqrt(size**2 @ c**2), rtol=1e-9)
    np.testing.assert_allclose(ours.trend_ratio * ours.model_error, np.sqrt(smooth**2 @ c**2))
    assert ours.trend_strength[1] == 1


def test_skewed_errors_are_not_taken_for_a_wrong_variance():
    rng, flagged = np.random.default_rng(0), np.zeros(2)
    for _ in range(100):
        data = pd.DataFrame(rng.normal(size=(150, 3))).add_prefix("x")
        skewed, growing = (
            rng.exponential(size=150),
            rng.normal(size=150) * np.exp(0.45 * data["x0"]),
        )
        fits = (ma.all_subsets("y ~ .", data.assign(y=y)) for y in (skewed, growing))
        flagged += [fit.fitted.checks.variance is not None for fit in fits]
    assert flagged[0] <= 4
    assert flagged[1] >= 70
