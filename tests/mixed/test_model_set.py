"""What every ModelSet does, done with random effects and with several linear predictors."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modavg as ma
from modavg.engines.mixed import candidates
from modavg.engines.mixed.fits import FAILED
from modavg.engines.mixed.problem import MixedProblem

COUNTS = "k ~ x + b + (1 | site)"


def by_terms(fit, column):
    return fit.models(top=None).set_index("terms")[column].to_dict()


def test_candidates_with_different_random_parts_are_each_their_own_fit(plots):
    formulas = {
        "none": "y ~ x + b",
        "sites": "y ~ x + (1 | site)",
        "slopes": "y ~ x + (x | site)",
        "years": "y ~ b + (1 | site) + (1 | year)",
    }
    fit = ma.candidates(formulas, plots)
    table = fit.models()
    for name, formula in formulas.items():
        alone = ma.candidates([formula], plots).models().iloc[0]
        assert table.loc[name, "loglik"] == pytest.approx(alone["loglik"], abs=1e-6)
        assert table.loc[name, "n_params"] == alone["n_params"]
    each = [fit.model(name).variances().loc["site", "variance"] for name in table.index]
    assert fit.variances().loc["site", "variance"] == pytest.approx(table["weight"] @ each)
    assert fit.model("none").variances().loc["site", "variance"] == 0


def test_the_terms_of_a_part_stay_unless_it_varies(plots):
    options = {"family": "poisson", "zero_inflation": "~ x"}
    kept = ma.all_subsets("zeros ~ x + (1 | site)", plots, **options)
    varied = ma.all_subsets("zeros ~ x + (1 | site)", plots, vary="zero", **options)
    assert (kept.n_models, varied.n_models) == (2, 4)
    assert list(kept.coefficients().index) == ["Intercept", "x", "zero:Intercept", "zero:x"]
    constant = ma.all_subsets(
        "zeros ~ x + (1 | site)", plots, family="poisson", zero_inflation="~ 1"
    )
    assert by_terms(varied, "loglik")["x",] == pytest.approx(by_terms(constant, "loglik")["x",])
    assert by_terms(varied, "loglik")["x", "zero:x"] == pytest.approx(
        by_terms(kept, "loglik")["x",]
    )


def test_a_profile_limit_is_where_a_refit_falls_by_the_quantile(plots):
    fit = ma.all_subsets(COUNTS, plots, family="poisson", keep=["x", "b"])
    limits = fit.interval("b", method="profile")
    for limit in (limits.lower, limits.upper):
        held = plots.assign(held=limit * plots["b"])
        refit = ma.candidates(["k ~ x + offset(held) + (1 | site)"], held, family="poisson")
        fall = fit.models()["loglik"].item() - refit.models()["loglik"].item()
        assert 2 * fall == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


def test_fits_that_are_not_kept_give_the_same_results(plots, monkeypatch):
    kept = ma.all_subsets(COUNTS, plots, family="poisson")
    monkeypatch.setattr(candidates, "MOST_KEPT_BYTES", 0)
    again = ma.all_subsets(COUNTS, plots, family="poisson")
    assert again.fitted.engine.candidates.kept is None
    for ask in (
        lambda fit: fit.coefficients(method="profile"),
        lambda fit: fit.predict(plots[:3], group=True),
        lambda fit: fit.variances(),
    ):
        pd.testing.assert_frame_equal(ask(again), ask(kept), rtol=1e-5)


def test_an_executor_and_pickling_change_nothing(plots, monkeypatch):
    class Counting(ThreadPoolExecutor):
        count = 0

        def submit(self, function, *arguments):
            self.count += 1
            return super().submit(function, *pickle.loads(pickle.dumps(arguments)))

    monkeypatch.setattr(MixedProblem, "per_task", lambda self, fits: 2)
    plain = ma.all_subsets(COUNTS, plots, family="poisson")
    with Counting(2) as executor:
        fit = ma.all_subsets(COUNTS, plots, family="poisson", executor=executor)
        assert executor.count > 1
        pd.testing.assert_frame_equal(fit.coefficients(), plain.coefficients())
        assert fit.simulate_coverage("b", draws=4) == plain.simulate_coverage("b", draws=4)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).predict(), plain.predict())


def spoil(monkeypatch, once, **change):
    """Make the solver give the model with `x` alone a log likelihood that is 50 too low."""
    real, calls = MixedProblem.fit, []

    def fit(self, columns, *arguments, **options):
        fits = real(self, columns, *arguments, **options)
        hit = (columns == [True, True, False]).all(axis=1) & (not (once and calls))
        calls.append(1)
        return replace(fits, **{name: edit(fits, hit) for name, edit in change.items()})

    monkeypatch.setattr(MixedProblem, "fit", fit)


@pytest.mark.parametrize("room", [0, 2**20])
def test_a_model_on_a_lower_peak_is_fitted_again(room, plots, monkeypatch):
    right = ma.all_subsets(COUNTS, plots, family="poisson")
    monkeypatch.setattr(candidates, "MOST_KEPT_BYTES", room)
    spoil(monkeypatch, True, loglik=lambda fits, hit: fits.loglik - 500 * hit)
    fit = ma.all_subsets(COUNTS, plots, family="poisson")
    assert by_terms(fit, "loglik") == pytest.approx(by_terms(right, "loglik"))
    pd.testing.assert_frame_equal(fit.coefficients(), right.coefficients(), rtol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"loglik": lambda fits, hit: fits.loglik - 500 * hit},
        {"status": lambda fits, hit: np.where(hit, FAILED, fits.status)},
    ],
)
def test_a_fit_that_stays_unsound_is_not_averaged_in_silence(change, plots, monkeypatch):
    spoil(monkeypatch, False, **change)
    fit = ma.all_subsets(COUNTS, plots, family="poisson")
    with pytest.warns(ma.ModavgWarning, match="In 1 of 4 models.* did not converge"):
        fit.coefficients()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | one)", {}, "only (one )?level"),
        ("y ~ x + (1 | row)", {}, "cannot be told from the rows' own"),
        ("I(y > 0) ~ x + (1 | row)", {"family": "binomial"}, "cannot be told from the rows' own"),
        ("k ~ x + (x | row)", {"family": "poisson"}, "only 72 rows"),
        ("y ~ x + (x + I(2*x) | site)", {}, "aliased"),
        ("y ~ x + (I(b > 0) | site)", {}, "do not vary within any group"),
        ("y ~ x + (1 | site) + (1 | same)", {}, "cannot be told apart"),
        ("k ~ x + (1 | site)", {"family": "quasipoisson"}, "no likelihood"),
        ("k ~ x", {"family": "poisson", "dispersion": "~ x"}, "no dispersion parameter"),
        ("k ~ x", {"family": "poisson", "hurdle": "~ 1", "zero_inflation": "~ 1"}, "both"),
        ("k ~ x", {"family": "poisson", "zero_inflation": True}, "not a formula"),
        ("I(k * (year > 0)) ~ C(year)", {"family": "poisson", "hurdle": "~ 1"}, "say nothing of"),
        ("k ~ x", {"family": "poisson", "vary": "zero"}, "zero"),
        ("zeros ~ x", {"family": "poisson", "hurdle": "~ x + I(2*x)"}, "aliased"),
    ],
)
def test_refusals(formula, options, message, plots):
    data = plots.assign(one="a", row=np.arange(72), same=plots["site"].str.upper())
    with pytest.raises(ma.ModavgError, match=message):
        ma.all_subsets(formula, data, **options)


def test_simulation_shows_what_four_groups_cost():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(4), 6)
    data = {"b": g % 2, "g": g, "y": 3.0 * np.array([1, -1, -1, 1])[g] + rng.normal(size=24)}
    fit = ma.all_subsets("y ~ b + (1 | g)", data, keep="b")
    # Far from the boundary the ML standard error is √(2/4) of that of a t pivot on 2 df.
    wald = 2 * stats.t.cdf(1.96 * np.sqrt(2 / 4), 2) - 1
    assert fit.simulate_coverage("b", method="mata", draws=600).coverage == pytest.approx(
        wald, abs=0.05
    )
    assert fit.simulate_coverage("b", draws=600).coverage == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("method", ["mirror", "profile"])
def test_simulation_agrees_draw_by_draw_with_refits(method, plots):
    fit, level, draws = ma.all_subsets(COUNTS, plots, family="poisson"), 0.6, 12
    engine, procedure = fit.fitted.engine, fit.fitted.procedure(method, level)
    truth, target = np.array([1, 0.4, 0.3]), fit.fitted.ask("b").targets
    drawn = engine.simulated(target, truth, None, np.random.default_rng(0), draws)
    lower, upper = procedure.method.limits(drawn.records, procedure.alpha)
    for i, k in enumerate(drawn.records.source.responses):
        refit = ma.all_subsets(COUNTS, plots.assign(k=k), family="poisson")
        own = refit.interval("b", method=method, level=level, robust=False)
        assert (own.lower, own.upper) == pytest.approx((lower[i], upper[i]), abs=1e-4)


def test_a_set_with_no_global_model_is_simulated_as_refits_find_it():
    rng, group = np.random.default_rng(3), np.repeat(np.arange(8), 3)
    data = pd.DataFrame(rng.normal(size=(24, 26))).add_prefix("x").assign(g=group)
    formula = f"y ~ {' + '.join(data.columns[:-1])} + (1 | g)"

    def fitted(slope, between, within):
        y = slope * data["x0"] + between * rng.normal(size=8)[group] + within * rng.normal(size=24)
        return ma.all_subsets(formula, data.assign(y=y), max_terms=1)

    fit, truth = fitted(1, 1, 1), np.eye(27)[1] * 0.5
    spread = fit.model(1).variances()["sd"].to_numpy()
    refits = [fitted(0.5, *spread).interval("x0", method="mata") for _ in range(150)]
    expected = np.mean([each.lower <= 0.5 <= each.upper for each in refits])
    found = fit.simulate_coverage("x0", method="mata", coefficients=truth, draws=400)
    assert expected < 0.9
    assert found.coverage == pytest.approx(expected, abs=0.11)
    assert fit.simulate_coverage("x0", coefficients=truth, draws=400).coverage > 0.93


def test_a_candidate_may_have_random_effects_alone():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(8), 4)
    data = pd.DataFrame({"g": group, "a": rng.normal(size=32), "y": rng.normal(size=32) + group})
    formulas = ["y ~ 0 + (1 | g)", "y ~ 0 + a + (1 | g)", "y ~ 0 + I(2 * a) + (1 | g)"]
    table = ma.candidates(formulas, data).coefficients()
    assert (table["lower"] < table["upper"]).all()


def test_a_fit_that_runs_into_the_edge_of_its_link_is_refused():
    data = pd.DataFrame({"x": np.arange(12.0), "site": np.arange(12) % 3})
    data["y"] = [0, 0, 0, 0, 0, 0, 1, 4, 9, 15, 22, 30]
    with pytest.raises(ma.ModavgError, match='link="log"'):
        ma.candidates(
            ["y ~ x + (1 | site)", "y ~ I(2 * x) + (1 | site)", "y ~ 1 + (1 | site)"],
            data,
            family="poisson",
            link="identity",
        )


@pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("k", "negative_binomial")])
@pytest.mark.parametrize("group", [False, "site"])
def test_without_a_global_model_an_observation_has_the_best_ones_spread(
    response, family, group, plots
):
    data = plots.assign(twice=2 * plots["x"])
    formulas = [f"{response} ~ x + (1 | site)", f"{response} ~ twice + (1 | year)"]
    alone, both = (ma.candidates(some, data, family=family) for some in (formulas[:1], formulas))
    asked = {"observation": True, "group": group}
    expected, found = (fit.predict(data[:4], method="revised", **asked) for fit in (alone, both))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3)
    default = both.predict(data[:4], **asked)
    assert (default["lower"] <= expected["lower"]).all()
    assert (default["upper"] >= expected["upper"]).all()


def test_the_note_on_a_boundary_names_its_cause():
    data = {"y": np.tile([3, 4, 5, 4], 15), "g": np.repeat(np.arange(15), 4)}
    grouped = ma.candidates(["y ~ 1 + (1 | g)"], data, family="poisson")
    assert "(1 | g) has a variance of 0" in grouped.fitted.engine.about.notes[-1]
    inflated = ma.candidates(["y ~ 1"], data, family="poisson", zero_inflation="~ 1")
    assert "the zero part is at its limit" in inflated.fitted.engine.about.notes[-1]
