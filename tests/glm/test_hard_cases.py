"""Separation, θ → ∞, overdispersion and bad input: a right answer or a named cause."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import modavg as ma
from modavg.families import family_named
from modavg.intervals import METHODS


@pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("link", ["sqrt", "identity"])
def test_a_level_with_a_mean_of_zero_under_a_bounded_link(made_up, family, link):
    data = made_up(family)
    data.loc[data["g"] == "b", "y"] = 0
    fit, others = (
        ma.all_subsets("y ~ g", rows, family=family, link=link, keep=["g"])
        for rows in (data, data[data["g"] != "b"])
    )
    assert fit.models()["loglik"][1] == pytest.approx(others.models()["loglik"][1], abs=1e-4)
    assert fit.models()["remark"][1] == "mean of 0"
    assert "Level 'b' of 'g' has only zero counts" in " ".join(fit.notes)
    level = fit.predict({"g": ["b"]}).iloc[0] * (data["g"] == "b").sum()
    assert level["estimate"] == pytest.approx(1, rel=1e-4)
    assert level["lower"] < 0.05
    assert level["upper"] > 2.5


@pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
@pytest.mark.parametrize(("link", "power"), [("identity", 1), ("sqrt", 2)])
def test_a_fit_at_the_edge_has_the_likelihood_of_a_constrained_optimiser(link, power):
    marked = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        matrix = np.c_[np.ones(25), rng.uniform(size=(25, 2))]
        y = rng.poisson(8 * np.maximum(matrix @ [-0.3, 1, 0.1], 0) ** power)
        data = {"y": y, "x": matrix[:, 1], "z": matrix[:, 2]}
        models = ma.all_subsets("y ~ x + z", data, family="poisson", link=link).models()
        best = optimize.minimize(
            lambda b, x, y: -stats.poisson.logpmf(y, (x @ b).clip(1e-12) ** power).sum(),
            [1.0, 0, 0],
            (matrix, y),
            constraints=optimize.LinearConstraint(matrix, 0),
            tol=1e-12,
        )
        assert models["loglik"].max() == pytest.approx(-best.fun, abs=1e-4)
        marked += "remark" in models
    assert marked > 10


def test_a_saturated_model_of_a_contingency_table():
    counts = np.array([[512, 313], [89, 19]])
    table = {"n": counts.ravel(), "a": list("uuvv"), "b": list("xyxy")}
    fit = ma.all_subsets("n ~ a * b", table, family="poisson")
    best = fit.models().iloc[0]
    assert best["criterion"] == pytest.approx(8 - 2 * stats.poisson.logpmf(counts, counts).sum())
    assert "AIC takes its place" in fit.notes[0]
    assert fit.overdispersion is None
    log_odds_ratio = fit.interval("a[T.v]:b[T.y]", method="global")
    assert log_odds_ratio.estimate == pytest.approx(math.log(512 * 19 / (313 * 89)))
    assert log_odds_ratio.std_error == pytest.approx(math.sqrt((1 / counts).sum()))
    grouped = {"x": counts[:, 0], "y": counts[:, 1], "a": ["u", "v"]}
    logistic = ma.all_subsets("cbind(y, x) ~ a", grouped, family="binomial")
    same = logistic.interval("a[T.v]", method="global")
    assert same.upper == pytest.approx(log_odds_ratio.upper)
    with pytest.raises(ma.ModavgError, match="only 4 usable rows"):
        ma.all_subsets("n ~ a * b", table, family="quasipoisson")


@pytest.mark.parametrize("noise", [0, 1e-7])
def test_aliased_columns_are_named(made_up, noise):
    data = made_up("poisson")
    data["total"] = data["x"] + data["z"] + noise * data["w"]
    with pytest.raises(ma.ModavgError, match=r"(?s)aliased.*'total'"):
        ma.all_subsets("y ~ x + z + g + total", data, family="poisson")


def test_theta_at_infinity_gives_the_poisson_fit(made_up):
    data = made_up("poisson").assign(y=np.random.default_rng(0).binomial(10, 0.5, 120))
    options = {"formula": "y ~ x + g", "data": data, "criterion": "aic"}
    ours, poisson = (ma.all_subsets(family=family, **options) for family in ("negbin", "poisson"))
    assert ours.fitted.engine.theta == math.inf
    assert "θ is infinite in 4 of 4 models" in ours.notes[0]
    np.testing.assert_allclose(ours.models()["criterion"], poisson.models()["criterion"] + 2)
    for method in ("mata", "profile"):
        wanted = poisson.coefficients(method=method)
        np.testing.assert_allclose(ours.coefficients(method=method), wanted, atol=1e-7)


def test_overdispersion_is_measured_and_noted(made_up):
    spread = made_up("quasipoisson")
    fit = ma.all_subsets("y ~ x + g", spread, family="poisson")
    assert 2 < fit.overdispersion < 4
    assert '"quasipoisson" or "negative_binomial"' in fit.notes[0]
    quasi = ma.all_subsets("y ~ x + g", spread, family="Quasi-Poisson")
    errors = [each.predict(spread[:3], method="global")["std_error"] for each in (quasi, fit)]
    np.testing.assert_allclose(errors[0] / errors[1], math.sqrt(fit.overdispersion))
    assert not ma.all_subsets("y ~ x + g", made_up("poisson"), family="poisson").notes
    assert ma.all_subsets("y ~ x", made_up("binomial"), family="binomial").overdispersion is None


def test_c_hat_is_at_least_one(made_up):
    data = made_up("poisson").assign(y=np.random.default_rng(0).binomial(10, 0.5, 120))
    quasi, plain = (ma.all_subsets("y ~ x", data, family=f) for f in ("quasipoisson", "poisson"))
    errors = [each.coefficients(method="global")["std_error"] for each in (quasi, plain)]
    np.testing.assert_allclose(*errors)
    assert "held at 1" in quasi.notes[0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", "cloglog"), ("poisson", "identity"), ("poisson", "sqrt"), ("gamma", "inverse")],
)
def test_limits_stay_in_the_range_of_the_response(made_up, family, link, method):
    fit = ma.all_subsets("y ~ x + z", made_up(family), family=family, link=link)
    far = 2.5 if link == "inverse" else 40
    rows = pd.DataFrame({"x": [-40, 0, far, np.nan], "z": 0.0})
    if link in ("identity", "sqrt"):  # there, a model's own mean would be negative
        with pytest.raises(ma.ModavgError, match="no positive mean"):
            fit.predict(rows, method="mata")
        rows.loc[0, "x"] = -1
    table = fit.predict(rows, method=method)
    assert table.iloc[3].isna().all()
    assert (table["lower"][:3] >= 0).all()
    assert (table["lower"] <= table["upper"])[:3].all()
    assert family != "binomial" or (table["upper"][:3] <= 1).all()


def test_a_negative_mean_under_the_inverse_link_is_refused(made_up):
    fit = ma.all_subsets("y ~ x", made_up("gamma"), family="gamma", link="inverse")
    with pytest.raises(ma.ModavgError, match="no positive mean"):
        fit.predict({"x": [50.0]})


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2, -1, 3, 2, 0], {"family": "poisson"}, "has -1"),
        ([1, 2, 0.5, 3, 2, 0], {"family": "negbin"}, "Counts are whole"),
        ([0, 0, 0, 0, 0, 0], {"family": "poisson"}, "0 in every row"),
        ([1, 1, 1, 1, 1, 1], {"family": "binomial"}, "a success in every row"),
        ([1, 0, 1, 0, 1, 0], {"family": "quasibinomial"}, "single trials"),
        ([1, 2, 0, 3, 2, 1], {"family": "gamma"}, "is positive"),
        ([2, 2, 2, 2, 2, 2], {"family": "gamma"}, "perfectly"),
        ([1, 2, 1, 3, 2, 1], {"family": "poison"}, "Did you mean 'poisson'"),
        ([1, 2, 1, 3, 2, 1], {"family": "poisson", "link": "logit"}, "no link 'logit'"),
        ([1, 2, 1, 3, 2, 1], {"family": "gaussian", "link": "log"}, "only the identity link"),
        ([1, 2, 1, 3, 2, 1], {"family": "poisson", "criterion": "qaic"}, "needs a ĉ"),
        ([1, 2, 1, 3, 2, 1], {"family": "poisson", "criterion": "cp"}, "normal linear"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ma.ModavgError, match=message):
        ma.all_subsets("y ~ x", {"y": y, "x": [1, 2, 3, 4, 5, 7]}, **options)


def test_an_exposure_without_its_logarithm_is_named():
    data = {
        "y": [3, 40, 9, 150, 22, 61],
        "x": [1, 2, 3, 4, 5, 7],
        "n": [20, 900, 75, 3000, 260, 800],
    }
    with pytest.raises(ma.ModavgError, match=r"offset\(log\(exposure"):
        ma.all_subsets("y ~ x + offset(n)", data, family="poisson")


def test_names_of_families_are_read_leniently():
    assert family_named("Quasi_Binomial").name == "quasibinomial"
    assert family_named("Negative Binomial") == family_named("neg-bin")


def test_negative_binomial_counts_over_five_orders_of_magnitude():
    y = np.array([6013, 198, 1150, 798679, 227331, 11290, 59, 32, 32, 2728206])
    fit = ma.all_subsets("y ~ 1", {"y": y}, family="negative_binomial")

    def loss(theta):
        return -stats.nbinom.logpmf(y, theta, theta / (theta + y.mean())).sum()

    best = optimize.minimize_scalar(loss, bounds=(0.01, 1), options={"xatol": 1e-8})
    assert fit.fitted.engine.theta == pytest.approx(best.x, rel=1e-4)
    assert f"θ is {best.x:.4g} in the global model" in fit.summary()
    assert fit.models()["loglik"].iloc[0] == pytest.approx(-best.fun, abs=1e-6)


def test_the_highest_of_several_peaks_is_found():
    """With the identity link, a very skewed gamma response has a likelihood with many peaks."""
    with_several = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y, x = 1e-4 + rng.gamma(0.4, size=12), rng.normal(size=12)
        fit = ma.all_subsets("y ~ x", {"y": y, "x": x}, family="gamma", link="identity", keep=["x"])
        ours = fit.predict({"x": x})["estimate"].to_numpy()
        # Every line of means, by the ratio of its ends. The best scale has a closed form.
        share = (x - x.min()) / np.ptp(x)
        lines = share + np.exp(np.linspace(-30, 30, 4001))[:, None] * (1 - share)
        losses = np.log(lines).sum(axis=1) + 12 * np.log((y / lines).mean(axis=1)) + 12
        assert (np.log(ours) + y / ours).sum() <= losses.min() + 1e-7
        with_several += (np.diff(np.sign(np.diff(losses))) > 0).sum() > 1
    assert with_several > 5


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6))
def test_a_nearly_empty_level_beside_huge_counts_is_not_separation(family, seed):
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=90), np.arange(90) % 3
    y = rng.poisson(np.exp(np.array([2, -4, 8])[group] + x) * rng.gamma(2, 0.5, 90))
    y[1] += 1
    fit = ma.all_subsets("y ~ x + C(g)", {"y": y, "x": x, "g": group}, family=family)
    by_level = fit.model(int((fit.models()["terms"] == ("C(g)",)).argmax()) + 1)
    found = by_level.predict({"x": [0, 0, 0], "g": [0, 1, 2]})["estimate"]
    np.testing.assert_allclose(found, y.reshape(30, 3).mean(axis=0), rtol=1e-7)


def test_proportions_with_trials_as_weights_equal_counts_of_successes():
    data = {
        "x": [0, 1, 2, 3, 4, 5],
        "hits": np.array([1, 2, 2, 5, 7, 6]),
        "n": 9 - np.arange(6) % 2,
    }
    data["share"] = data["hits"] / data["n"]
    counts = ma.all_subsets("cbind(hits, n - hits) ~ x", data, family="binomial")
    shares = ma.all_subsets("share ~ x", data, family="binomial", weights="n")
    np.testing.assert_allclose(shares.coefficients(), counts.coefficients())


def test_a_simulation_says_how_many_draws_had_no_fit():
    data = {"g": list("aaaabbbb"), "y": [1, 0, 0, 0, 1, 0, 0, 0]}
    result = ma.all_subsets("y ~ g", data, family="binomial").simulate_coverage("g[T.b]")
    assert result.refused / result.draws == pytest.approx(0.75**8 + 0.25**8, abs=0.007)


def test_without_a_global_model_buckland_takes_the_df_of_the_largest_candidate():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(20, 24))).add_prefix("x").assign(y=rng.gamma(5, size=20))
    fit = ma.all_subsets("y ~ .", data, family="gamma", max_terms=1)
    found = fit.interval("Intercept", method="buckland")
    assert (found.upper - found.estimate) / found.std_error == pytest.approx(stats.t.isf(0.025, 18))


@pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "binomial"])
def test_factors_of_many_levels_give_the_fits_of_dense_columns(family, monkeypatch):
    rng = np.random.default_rng(0)
    a, b, x = rng.integers(30, size=700), rng.integers(26, size=700), rng.normal(size=700)
    y = rng.poisson(np.exp(0.3 * x + np.sin(a) + np.cos(b)) * rng.gamma(3, 1 / 3, 700)) * (a != 4)
    data = {"y": y > 0 if family == "binomial" else y, "a": a, "b": b, "x": x}
    found = []
    for many in (24, 1000):
        monkeypatch.setattr("modavg.engines.glm.problem._MANY_LEVELS", many)
        fit = ma.all_subsets("y ~ C(a) + x + C(b)", data, family=family)
        assert fit.fitted.engine.candidates.problem.rows.sparse.sum() == 54 * (many == 24)
        found.append([fit.models()["loglik"], fit.coefficients()])
    for sparse, dense in zip(*found, strict=True):
        np.testing.assert_allclose(sparse, dense, rtol=1e-6, atol=1e-6)
