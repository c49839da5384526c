"""Fits made elsewhere are guarded wherever they bring rows or scores, and say so if they do not."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

rng, N = np.random.default_rng(1), 240
D = pd.DataFrame(rng.normal(size=(N, 3)), columns=[*"abc"]).assign(s=np.arange(N) // 6)
D["k"] = rng.negative_binomial(1.5, 1.5 / (1.5 + np.exp(2 + 0.4 * D["a"])))
D["y"] = D["a"] * (1 + rng.normal(size=40)[D["s"]]) + rng.normal(size=40)[D["s"]] + D["c"]
FORMULAS = ["k ~ b", "k ~ c + a", "k ~ a"]


def poisson(formula, data=D):
    return smf.poisson(formula, data).fit(disp=0)


def bare(formula, data=D, scores=True):
    result = poisson(formula, data)
    influence = result.model.score_obs(result.params) @ result.cov_params() if scores else None
    counts = {"n_params": len(result.params), "n_obs": len(data), "influence": influence}
    return ma.Fit(result.params, result.cov_params(), result.llf, **counts)


def robust_error(fit, name):
    guarding, vector = fit.fitted.checks.guarding, np.eye(len(fit.design.column_names))
    found = guarding.global_errors(vector) or guarding.leaders_errors(vector)
    return found[0].std_error[fit.design.column_index(name)]


def test_scores_give_the_sandwich_of_statsmodels():
    fit = ma.from_fits([bare(formula) for formula in ("k ~ a", "k ~ b", "k ~ c + b + a")])
    theirs = smf.poisson("k ~ a + b + c", D).fit(disp=0, cov_type="HC0").bse
    for name in "abc":
        assert 1 < robust_error(fit, name) / theirs[name] < 1.05  # ours allows for leverage
    fit = pickle.loads(pickle.dumps(fit))
    assert fit.interval("a").widening > 2
    assert "covariances" not in fit.interval("a").coverage


def test_without_a_global_model_the_best_candidates_bring_their_rows():
    def narrow(formula, data):
        assert formula.count("+") < 2
        return poisson(formula, data)

    own = smf.poisson("k ~ c + a", D).fit(disp=0, cov_type="HC0").bse["c"]
    probit = [smf.probit(f.replace("k", "I(1 * (k > 5))"), D).fit(disp=0) for f in FORMULAS[1:]]
    for fit in ma.candidates(FORMULAS, D, fitter=narrow), ma.from_fits(map(bare, FORMULAS)):
        assert fit.fitted.engine.quadratic is None
        assert fit.interval("a").widening > 2
        assert robust_error(fit, "c") == pytest.approx(own, rel=0.15)
    links = ma.from_statsmodels([*probit, smf.logit("I(1 * (k > 5)) ~ a", D).fit(disp=0)])
    assert links.predict(D[:2]).attrs["robust"]


def test_bare_covariances_are_said_to_be_taken_on_trust():
    fit = ma.from_fits([bare(formula, scores=False) for formula in FORMULAS[1:]])
    found = fit.interval("a")
    assert found.coverage.endswith("and so are the covariances that were given")
    assert any("taken on trust" in note for note in found.notes)


@pytest.mark.parametrize(
    ("words", "influence"),
    [("shape", np.zeros((9, 2))), ("add up", np.ones((9, 1))), ("add up", [[np.nan], [0]])],
)
def test_an_influence_that_is_not_one_is_refused(words, influence):
    with pytest.raises(ma.ModavgError, match=words):
        ma.Fit({"x": 1}, [[1]], -9, n_params=1, n_obs=9, influence=influence)


def test_a_mixed_model_that_lacks_a_slope_is_guarded_by_its_groups():
    def mixed(formula, data):
        return smf.mixedlm(formula, data, groups="s").fit(reml=False)

    given, ours = ma.all_subsets("y ~ a", D, fitter=mixed), ma.all_subsets("y ~ a + (1 | s)", D)
    assert robust_error(given, "a") == pytest.approx(robust_error(ours, "a"), rel=0.02)
    assert given.interval("a").widening > 1.5


BIRTHS = pd.DataFrame({"ht": 1 * (D["a"] > 1.3), "smoke": 1 * (D["b"] > 0), "t": np.exp(D["y"])})
BIRTHS["low"] = 1 * (BIRTHS["ht"] | (D["c"] > 0.5))
SEPARATED = {
    "logit": lambda f, d: smf.logit(f, d).fit(disp=0),
    "probit": lambda f, d: smf.probit(f, d).fit(disp=0),
    "GLM": lambda f, d: smf.glm(f, d, family=sm.families.Binomial()).fit(),
    "Cox": lambda f, d: smf.phreg(f.replace("low", "t"), d, status=1 - d["ht"]).fit(),
}


@pytest.mark.parametrize("kind", SEPARATED)
def test_a_separated_candidate_is_marked_and_the_rest_is_its_limit(kind):
    fitter = SEPARATED[kind]
    fit = ma.all_subsets("low ~ ht + smoke", BIRTHS, fitter=fitter, min_terms=1)
    table = fit.models()
    assert (table["remark"] == "separated").tolist() == ["ht" in terms for terms in table["terms"]]
    limit = fitter("low ~ smoke", BIRTHS.query("ht == 0"))
    found = fit.interval("smoke", method="global", robust=False)
    assert found.estimate == pytest.approx(np.asarray(limit.params)[-1], rel=1e-4)
    assert found.std_error == pytest.approx(np.asarray(limit.bse)[-1], rel=1e-4)
    infinite = fit.interval("ht")
    assert np.isinf([infinite.lower, infinite.upper]).tolist() == [kind == "Cox", kind != "Cox"]
    assert np.isfinite([found.lower, found.upper]).all()
    assert any("separated" in note for note in infinite.notes)


@pytest.mark.parametrize("kind", ["HC0", "Cox"])
def test_a_robust_covariance_does_not_vouch_for_where_a_separated_fit_stopped(kind):
    def fitter(formula, data):
        if kind == "HC0":
            return smf.glm(formula, data, family=sm.families.Binomial()).fit(cov_type=kind)
        model = smf.phreg(formula.replace("low", "t"), data, status=1 - data["ht"])
        return model.fit(groups=np.arange(len(data)) // 2)

    fit = ma.all_subsets("low ~ ht + smoke", BIRTHS, fitter=fitter, min_terms=1)
    found = fit.interval("ht")
    assert found.lower < -2 < 2 < found.upper
    own = np.asarray(fitter("low ~ ht + smoke", BIRTHS).bse)[-1]
    assert fit.interval("smoke", method="global").std_error == pytest.approx(own, rel=1e-4)


def test_a_separated_reference_level_opens_every_contrast_with_it():
    levels = BIRTHS.assign(g=np.where(BIRTHS["ht"], "a", np.where(D["b"] > 0, "b", "c")))
    fit = ma.all_subsets("low ~ g + t", levels, fitter=SEPARATED["GLM"])
    table = fit.coefficients()
    assert np.isinf(table["lower"]).tolist() == [False, True, True, False]
    ours = ma.all_subsets("low ~ g + t", levels, family="binomial")
    target = ma.contrast({"g": "b"}, {"g": "c"})
    assert fit.interval(target).upper == pytest.approx(ours.interval(target).upper, abs=0.1)


def test_separated_results_that_we_refit_get_our_penalised_fit():
    formulas = ["low ~ ht", "low ~ smoke"]
    fit = ma.from_statsmodels([SEPARATED["logit"](formula, BIRTHS) for formula in formulas])
    ours = ma.candidates(formulas, BIRTHS, family="binomial")
    pd.testing.assert_frame_equal(fit.coefficients(), ours.coefficients(), rtol=1e-6)


@pytest.mark.parametrize("model", [smf.ols, smf.poisson])
def test_an_interaction_with_an_empty_cell_is_left_out(model):
    def fitter(formula, data):
        return model(formula, data).fit(disp=0)

    cars = ma.datasets.load("mtcars")
    named = {"both": "carb ~ C(cyl) * C(gear)", "cyl": "carb ~ C(cyl)", "gear": "carb ~ C(gear)"}
    assert set(ma.candidates(named, cars, fitter=fitter).models().index) == {"cyl", "gear"}
    fit = ma.all_subsets(named["both"], cars, fitter=fitter)
    plain = ma.all_subsets("carb ~ C(cyl) + C(gear)", cars, fitter=fitter)
    pd.testing.assert_frame_equal(fit.coefficients(), plain.coefficients())
    assert "'C(cyl):C(gear)' has no rows" in fit.notes[0]
