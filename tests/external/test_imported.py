import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLMParams

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # from the faulty fits made here

CASES = {case["id"]: case for kind in ("glm", "mixed") for case in reference.cases(kind)}
CARS, BIRTHS = reference.load_data("mtcars"), reference.load_data("birthwt")
QUINE, ORTHODONT = reference.load_data("quine"), reference.load_data("orthodont")
FAMILIES, LINKS = sm.families, sm.families.links


@pytest.fixture(params=["patsy", "formulaic"])
def formula_engine(request, monkeypatch):
    if hasattr(statsmodels.formula, "options"):
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", request.param)
    elif request.param != "patsy":
        pytest.skip("statsmodels before 0.15 has patsy alone")


def ships(formula, data):
    return smf.glm(formula, data, family=FAMILIES.Poisson(), exposure=data["service"])


FITTERS = {
    "mtcars_logit": lambda f, d: smf.logit(f, d).fit(disp=0),
    "ships_poisson": lambda f, d: smf.poisson(f, d, exposure=d["service"]).fit(disp=0),
    "ships_quasipoisson": lambda f, d: ships(f, d).fit(scale="X2"),
    "birthwt_cloglog": lambda f, d: smf.glm(f, d, family=FAMILIES.Binomial(LINKS.CLogLog())).fit(),
    "esoph_cbind": lambda f, d: smf.glm(f, d, family=FAMILIES.Binomial()).fit(),
    "warpbreaks_sqrt": lambda f, d: smf.glm(f, d, family=FAMILIES.Poisson(LINKS.Sqrt())).fit(),
    "warpbreaks_gamma_inverse": lambda f, d: smf.glm(f, d, family=FAMILIES.Gamma()).fit(),
    "oats_intercept": lambda f, d: smf.mixedlm(f, d, groups="B").fit(reml=False),
    "orthodont_slope": lambda f, d: smf.mixedlm(f, d, "age", groups="Subject").fit(reml=False),
}


@pytest.mark.parametrize("name", FITTERS)
def test_equals_mumin(name, same_as_mumin):
    case = CASES[name]
    response = case["formula"].split("~")[0].replace("cbind(ncases, ncontrols)", "ncases+ncontrols")
    data, results = reference.load_data(case["data"]), []
    for model in case["models"]:
        terms = " + ".join(model["terms"]).replace("factor(", "C(") or "1"
        results.append(FITTERS[name](f"{response} ~ {terms}", data))
    same_as_mumin(ma.from_statsmodels(results, criterion=case["criterion"]), case, 2e-6)


def by_hand(results, n_extra, estimates, errors):
    """AIC weights, and the averaged estimate with its standard error."""
    aic = np.array([-2 * r.llf + 2 * (r.model.exog.shape[1] + n_extra) for r in results])
    weights = np.exp((aic.min() - aic) / 2)
    weights /= weights.sum()
    mean = weights @ estimates
    return mean, np.sqrt(weights @ (np.square(errors) + (estimates - mean) ** 2))


def same_coefficient(fit, results, name, n_extra):
    estimates = np.array([r.params.get(name, 0) for r in results])
    expected = by_hand(results, n_extra, estimates, [r.bse.get(name, 0) for r in results])
    ours = fit.interval(name, method="mata")
    assert (ours.estimate, ours.std_error) == pytest.approx(expected, rel=1e-9)


def same_global(fit, whole, rtol=1e-8):
    table = fit.coefficients(method="global")
    np.testing.assert_allclose(table[["lower", "upper"]], whole.conf_int().loc[table.index], rtol)


@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares_equals_our_own_candidates(weighted, formula_engine):
    formulas = {"a": "mpg ~ wt * C(cyl)", "b": "mpg ~ np.log(hp) + wt", "c": "mpg ~ 1"}
    weights = CARS["gear"].to_numpy() if weighted else None
    make = (lambda f: smf.wls(f, CARS, weights=weights)) if weighted else lambda f: smf.ols(f, CARS)
    fit = ma.from_statsmodels({name: make(f).fit() for name, f in formulas.items()})
    ours = ma.candidates(formulas, CARS, weights=weights)
    columns = ["n_params", "loglik", "criterion", "weight"]
    pd.testing.assert_frame_equal(fit.models()[columns], ours.models()[columns])
    for target in (ma.mean_at({"wt": 3}), ma.contrast({"cyl": 8}, {"cyl": 6}), "wt"):
        np.testing.assert_allclose(
            fit.compare(target).iloc[:, :4], ours.compare(target).iloc[:, :4], rtol=1e-7, atol=1e-9
        )


def test_sigma_counts_as_a_parameter():
    result = smf.ols("mpg ~ wt", CARS).fit()
    gaussian = smf.glm("mpg ~ wt", CARS, family=FAMILIES.Gaussian(LINKS.Log())).fit()
    table = ma.from_statsmodels({"a": result, "b": gaussian}, criterion="aic").models()
    assert table.loc["a", "criterion"] == pytest.approx(result.aic + 2)
    residuals = gaussian.resid_response
    loglik = stats.norm.logpdf(residuals, scale=np.sqrt(np.mean(residuals**2))).sum()
    assert table.loc["b", "criterion"] == pytest.approx(6 - 2 * loglik)


def test_transforms_are_replayed_and_survive_pickling(formula_engine):
    data = CARS.assign(manual=CARS["am"] == 1, size=CARS["cyl"].map({4: "s", 6: "m", 8: "l"}))
    data = data.rename(columns={"qsec": "time (s)"}).astype({"size": "category"})
    formulas = ["mpg ~ bs(hp, df=4) + manual", "mpg ~ center(wt) * size + Q('time (s)')"]
    results = [smf.ols(formula, data).fit() for formula in formulas]
    fit = ma.from_statsmodels(dict(zip("ab", results, strict=True)))
    new = data.iloc[[2, 5, 7]].assign(wt=[2.2, np.nan, 3.9])
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        for name, result in zip("ab", results, strict=True):
            ours = each.model(name).predict(new)
            expected = result.get_prediction(new.dropna()).conf_int()
            np.testing.assert_allclose(ours[["lower", "upper"]].iloc[[0, 2]], expected, rtol=1e-9)
            assert ours.iloc[1].isna().all()
    assert fit.interval(ma.mean_at({"manual": True})).defaults["size"] == "l"
    with pytest.raises(ma.ModavgError, match="xl"):
        fit.predict(new.assign(size="xl"))


def test_a_transform_that_forgets_the_fit_is_not_replayed():
    fit = ma.from_statsmodels([smf.ols("mpg ~ I(wt - wt.mean())", CARS).fit()])
    assert len(fit.predict()) == 32
    with pytest.raises(ma.ModavgError, match="depend on the other rows"):
        fit.predict(CARS[:3])


def test_rows_dropped_by_statsmodels_are_counted():
    data = CARS.assign(wt=CARS["wt"].mask(CARS.index == 4))
    fit = ma.from_statsmodels([smf.ols(f, data).fit() for f in ("mpg ~ wt", "mpg ~ wt + hp")])
    assert (fit.n_obs, fit.design.rows.missing) == (31, {"wt": 1})
    assert 4 not in fit.predict().index
    assert fit.design.defaults["hp"] == pytest.approx(CARS["hp"].drop(4).mean())


def test_arrays_are_matched_by_name():
    sets = [["hp", "wt"], ["qsec", "wt"], ["wt"]]
    results = [sm.OLS(CARS["mpg"], sm.add_constant(CARS[s], prepend=False)).fit() for s in sets]
    fit = ma.from_statsmodels(results)
    ours = ma.candidates([f"mpg ~ {' + '.join(s)}" for s in sets], CARS)
    np.testing.assert_allclose(fit.predict(CARS[:3]), ours.predict(CARS[:3]), rtol=1e-8)
    assert fit.design.column_names == ("const", "hp", "wt", "qsec")


def test_a_model_without_an_intercept_among_others():
    results = [smf.ols(f, CARS).fit() for f in ("qsec ~ 0 + drat + wt", "qsec ~ drat")]
    fit = ma.from_statsmodels(results, criterion="aic")
    same_coefficient(fit, results, "Intercept", 1)
    same_global(fit, smf.ols("qsec ~ drat + wt", CARS).fit())


CLUSTERS = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(146) // 12}, "use_t": True}
AS_GIVEN = {
    "HC3": (lambda f: smf.ols(f, QUINE).fit(cov_type="HC3"), 1),
    "cluster": (lambda f: smf.ols(f, QUINE).fit(**CLUSTERS), 1),
    "HAC": (lambda f: smf.ols(f, QUINE).fit(cov_type="HAC", cov_kwds={"maxlags": 2}), 1),
    "robust Poisson": (
        lambda f: smf.poisson(f, QUINE, exposure=1.0 + QUINE.index % 2).fit(cov_type="HC0", disp=0),
        0,
    ),
    "fixed alpha": (
        lambda f: smf.glm(f, QUINE, family=FAMILIES.NegativeBinomial(alpha=0.7)).fit(),
        0,
    ),
    "estimated alpha": (lambda f: smf.negativebinomial(f, QUINE).fit(disp=0, maxiter=200), 1),
    "probit": (lambda f: smf.probit(f, QUINE.assign(Days=QUINE["Days"].gt(9) * 1)).fit(disp=0), 0),
}


@pytest.mark.parametrize("name", AS_GIVEN)
def test_what_our_engines_would_change_is_honoured(name):
    make, n_extra = AS_GIVEN[name]
    results = [make(f"Days ~ {terms}") for terms in ("Eth + Sex", "Eth + Lrn", "Age")]
    fit = pickle.loads(pickle.dumps(ma.from_statsmodels(results, criterion="aic")))
    same_coefficient(fit, results, "Sex[T.M]", n_extra)
    same_global(fit, make("Days ~ Eth + Sex + Lrn + Age"), 1e-3)
    simulated = fit.simulate_coverage("Eth[T.N]", method="mirror")
    assert simulated.coverage == pytest.approx(0.95, abs=0.006)
    methods = set(fit.compare(ma.mean_at({"Sex": "M"})).index)
    assert methods >= {"mirror", "envelope", "global", "mata"}
    assert "profile" not in methods
    assert np.std(fit.fitted.engine.residuals(fit.design)[1]) == pytest.approx(1, abs=0.05)
    with pytest.raises(ma.ModavgError, match="profile interval needs refits"):
        fit.coefficients(method="profile")


def test_different_links_are_averaged_on_the_response_scale_only():
    links = [LINKS.Logit(), LINKS.Probit(), LINKS.CLogLog()]
    results = [smf.glm("low ~ lwt + ht", BIRTHS, family=FAMILIES.Binomial(k)).fit() for k in links]
    fit, new = ma.from_statsmodels(results, criterion="aic"), pd.DataFrame({"lwt": [300], "ht": 0})
    own = [result.get_prediction(new) for result in results]
    means, errors = np.hstack([o.predicted_mean for o in own]), np.hstack([o.se_mean for o in own])
    ours = fit.predict(new, method="mata").iloc[0]
    assert tuple(ours[:2]) == pytest.approx(by_hand(results, 0, means, errors))
    assert 0 == ours["lower"] < ours["estimate"] < ours["upper"] < 1
    assert "link: probit" in repr(fit)
    assert fit.terms()["weight"].filter(like="link: ").sum() == pytest.approx(1)
    for ask in (fit.coefficients, lambda method: fit.predict(new, method=method, scale="link")):
        with pytest.raises(ma.ModavgError, match="different scales"):
            ask(method="mata")
    with pytest.raises(ma.ModavgError, match="no one model holds them all"):
        fit.predict(new, method="mirror")


def test_poisson_beside_negative_binomial():
    results = [
        make("Days ~ Eth", QUINE).fit(disp=0) for make in (smf.poisson, smf.negativebinomial)
    ]
    table = ma.from_statsmodels(results, criterion="aic").models()
    assert table["criterion"].tolist() == pytest.approx([results[1].aic, results[0].aic])


def mixed(terms, *random, **settings):
    return smf.mixedlm(f"distance ~ {terms}", ORTHODONT, *random, groups="Subject").fit(**settings)


def test_reml_may_compare_random_parts():
    results = [mixed("age"), mixed("age", "age", method="lbfgs")]
    table = ma.from_statsmodels(results, criterion="aic").models()
    expected = [-2 * results[0].llf + 8, -2 * results[1].llf + 12]
    assert table["criterion"].tolist() == pytest.approx(sorted(expected))


def test_constrained_and_nested_random_parts_are_honoured():
    def diagonal(terms):
        free = MixedLMParams.from_components(np.ones(terms.count("+") + 2), np.eye(2))
        return mixed(terms, "I(age - 11)", reml=False, free=free)

    def nested(terms):
        oats, parts = reference.load_data("oats"), {"V": "0 + C(V)"}
        return smf.mixedlm(f"Y ~ {terms}", oats, "1", parts, groups="B").fit(reml=False)

    for make, terms, name in ((diagonal, ("age", "Sex"), "age"), (nested, "NV", "N[T.0.2cwt]")):
        results = list(map(make, terms))
        fit = ma.from_statsmodels(results, criterion="aic")
        same_coefficient(fit, results, name, 3)
        assert fit.models()["n_params"][1] == results[0].k_fe + 3
        same_global(fit, make(" + ".join(terms)), 1e-3)


def test_an_aliased_union_has_no_mirror():
    results = [smf.ols(f, CARS).fit() for f in ("mpg ~ cyl", "mpg ~ C(cyl)")]
    fit = ma.from_statsmodels(results, criterion="aic")
    same_coefficient(fit, results, "cyl", 1)
    with pytest.raises(ma.ModavgError, match=r"needs the global model.*aliased"):
        fit.coefficients(method="mirror")


def ols(formula, data=CARS, **settings):
    return smf.ols(formula, data).fit(**settings)


def counts(formula="Days ~ Eth", data=QUINE, **settings):
    return smf.glm(formula, data, family=FAMILIES.Poisson(), **settings)


def stopped_early():
    model = smf.mixedlm("mpg ~ qsec", CARS, groups="cyl")
    return model.fit(reml=False, start_params=np.array([0.01]), method="nm", maxiter=1)


GAPS = CARS.assign(wt=CARS["wt"].mask(CARS.index == 0), hp=CARS["hp"].mask(CARS.index == 1))
ARRAY = sm.add_constant(CARS[["wt", "hp"]].to_numpy())
REFUSED = [
    ("different rows: 31 and 32", lambda: [ols("mpg ~ wt", GAPS), ols("mpg ~ am", GAPS)]),
    ("equally many", lambda: [ols("mpg ~ wt", GAPS), ols("mpg ~ hp", GAPS)]),
    ("different responses", lambda: [ols("mpg ~ wt"), ols("np.log(mpg) ~ wt")]),
    ("'wt' has different", lambda: [ols("mpg ~ wt"), ols("mpg ~ wt+hp", CARS.eval("wt = 2*wt"))]),
    ("'x1' has different", lambda: [sm.OLS(CARS["mpg"], ARRAY[:, [0, j]]).fit() for j in (1, 2)]),
    ("REML with different fixed", lambda: [mixed("age"), mixed("age + Sex")]),
    ("REML or not", lambda: [mixed("age"), mixed("age", reml=False)]),
    ("listed twice", lambda: [ols("mpg ~ wt * hp"), ols("mpg ~ hp * wt")]),
    ("listed twice", lambda: [ols("mpg ~ C(cyl)"), ols("mpg ~ 0 + C(cyl)")]),
    ("listed twice", lambda: [counts().fit(), smf.poisson("Days ~ Eth", QUINE).fit(disp=0)]),
    ("did not converge", lambda: [counts("Days ~ Eth + Age").fit(maxiter=1)]),
    ("did not converge", lambda: [smf.logit("low ~ lwt", BIRTHS).fit(maxiter=1, disp=0)]),
    ("did not converge", lambda: [stopped_early()]),
    ("alpha at 0", lambda: [smf.negativebinomial("gear ~ wt", CARS).fit(disp=0)]),
    ("aliased", lambda: [ols("mpg ~ wt + I(2 * wt)")]),
    ("regularised", lambda: [smf.ols("mpg ~ wt", CARS).fit_regularized(alpha=1)]),
    ("regularised", lambda: [counts().fit_regularized(alpha=0.1, refit=True)]),
    ("regularised", lambda: [smf.logit("low ~ ht", BIRTHS).fit_regularized(alpha=1, disp=0)]),
    ("constraints", lambda: [counts().fit_constrained("Intercept = 3")]),
    ("freq_weights", lambda: [counts(freq_weights=np.full(146, 2)).fit()]),
    ("fixed or deviance-based scale", lambda: [counts().fit(scale=2.0)]),
    ("fixed or deviance-based scale", lambda: [counts().fit(scale="dev")]),
    ("X2", lambda: [counts().fit(scale="X2"), counts("Days ~ 1").fit()]),
    ("one dispersion", lambda: [counts().fit(scale="X2", cov_type="HC0")]),
    ("their exposure", lambda: [counts().fit(), counts(exposure=1.0 + QUINE.index).fit()]),
    ("their cov_type", lambda: [ols("mpg ~ wt"), ols("mpg ~ hp", cov_type="HC1")]),
    ("their weights", lambda: [ols("mpg ~ wt"), smf.wls("mpg ~ 1", CARS, weights=CARS.hp).fit()]),
    ("continuous or counts", lambda: [ols("Days ~ Eth", QUINE), counts().fit()]),
    ("type RLM", lambda: [smf.rlm("mpg ~ wt", CARS).fit()]),
    ("type OLS", lambda: [smf.ols("mpg ~ wt", CARS)]),
    ("not a list", lambda: ols("mpg ~ wt")),
    ("not a list", dict),
]


@pytest.mark.parametrize(("message", "results"), REFUSED, ids=[case[0] for case in REFUSED])
def test_refusals(message, results):
    given = results()
    with pytest.raises(ma.ModavgError, match=message):
        ma.from_statsmodels(given)
