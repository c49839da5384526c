"""The statsmodels results that none of our engines fits, against an average made by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.discrete import conditional_models, count_model, discrete_model, truncated_model
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

rng, N = np.random.default_rng(0), 96
D = pd.DataFrame(rng.normal(size=(N, 3)), columns=["a", "b", "c"]).assign(s=np.arange(N) // 4)
D["y"] = 0.5 * D["a"] + 0.15 * D["b"] + rng.normal(size=N)
D["k"] = rng.negative_binomial(3, 3 / (3 + np.exp(1.5 + 0.4 * D["a"]))) * (rng.random(N) > 0.3)
D["o"], D["z"], D["p"] = np.digitize(D["y"], [-0.5, 0.5]), D["y"].gt(0) * 1, stats.norm.cdf(D["y"])
D["t"], D["dead"] = np.exp(D["y"]), (np.arange(N) % 4 > 0) * 1
QUIET = {"disp": 0, "maxiter": 500, "method": "bfgs"}


class Logistic(GenericLikelihoodModel):
    def loglikeobs(self, params):
        return stats.logistic.logpdf(self.endog - self.exog @ params)


def by_formula(model, response, settings=QUIET, **options):
    return lambda x: model.from_formula(f"{response} ~ {' + '.join(x)}", D, **options).fit(
        **settings
    )


def gam(x):
    splines = BSplines(D[["c"]], df=[5], degree=[3])
    return GLMGam.from_formula(f"y ~ {' + '.join(x)}", D, smoother=splines, alpha=[1.0]).fit()


SIGMA = 0.3 ** abs(np.subtract.outer(range(N), range(N)))
# How to fit, the coefficient of b and its position, the parameters of the smallest model, and n.
KINDS = {
    "Cox": (by_formula(sm.PHReg, "t", {}, status="dead"), "b", -1, 1, 72),
    "GLS": (by_formula(sm.GLS, "y", {}, sigma=SIGMA), "b", -1, 3, N),
    "GLSAR": (
        lambda x: sm.GLSAR(D["y"], sm.add_constant(D[x]), rho=1).iterative_fit(),
        *("b", -1, 4, N - 1),
    ),
    "ordinal": (by_formula(OrderedModel, "o", distr="probit"), "b", -3, 3, N),
    "multinomial": (by_formula(sm.MNLogit, "o"), "2:b", -1, 4, N),
    "conditional": (
        lambda x: conditional_models.ConditionalLogit(D["z"], D[x], groups=D["s"]).fit(),
        *("b", -1, 1, 4 * D.groupby("s")["z"].nunique().eq(2).sum()),
    ),
    "zero-inflated": (by_formula(count_model.ZeroInflatedNegativeBinomialP, "k"), "b", -2, 4, N),
    "hurdle": (by_formula(truncated_model.HurdleCountModel, "k"), "b", -1, 4, N),
    "truncated": (by_formula(truncated_model.TruncatedLFPoisson, "k"), "b", -1, 2, sum(D.k > 0)),
    "generalized": (by_formula(discrete_model.GeneralizedPoisson, "k"), "b", -2, 3, N),
    "NB-P": (by_formula(discrete_model.NegativeBinomialP, "k"), "b", -2, 3, N),
    "beta": (by_formula(BetaModel, "p"), "b", -2, 3, N),
    "ARIMA": (lambda x: sm.tsa.ARIMA(D["y"], D[x], order=(1, 1, 0)).fit(), "b", -3, 3, N - 1),
    "AutoReg": (lambda x: sm.tsa.AutoReg(D["y"], 2, exog=D[x]).fit(), "b", -1, 5, N - 2),
    "VAR": (lambda x: sm.tsa.VAR(D[["y", "c"]], D[x]).fit(0), "c:b", -1, 7, N),
    "own": (lambda x: Logistic(D["y"], D[x]).fit(**QUIET), "b", -1, 1, N),
}


@pytest.mark.parametrize("kind", KINDS)
def test_weights_and_averages_follow_from_the_results(kind):
    make, name, place, k, n = KINDS[kind]
    small, large = make(["a"]), make(["a", "b"])
    k = k + np.array([0, np.size(large.params) - np.size(small.params)])
    aicc = -2 * np.array([small.llf, large.llf]) + 2 * k * n / (n - k - 1)
    weight = 1 / (1 + np.exp((aicc[1] - aicc[0]) / 2))
    estimate, error = np.ravel(large.params)[place], np.ravel(large.bse)[place]
    fit = ma.from_statsmodels({"small": small, "large": large})
    assert fit.models()["criterion"][["small", "large"]].tolist() == pytest.approx(aicc)
    found = fit.interval(name, method="revised")
    assert found.estimate == pytest.approx(weight * estimate)
    assert found.std_error**2 == pytest.approx(weight * (error**2 + (1 - weight) * estimate**2))
    whole = fit.interval(name, method="global")
    assert (whole.estimate, whole.std_error) == pytest.approx((estimate, error))
    assert "mirror" in fit.summary(top=1)


@pytest.mark.parametrize("kind", ["GLS", "generalized", "beta"])
def test_means_are_those_of_statsmodels(kind):
    result = KINDS[kind][0](["a", "I(b**2)"])
    ours = ma.from_statsmodels([result]).predict(D[:3], method="global")["estimate"]
    np.testing.assert_allclose(ours, result.predict()[:3])


def test_a_gam_counts_its_effective_degrees_of_freedom():
    results = [gam(["a"]), gam(["a", "b"])]
    fit = ma.from_statsmodels(dict(zip("xy", results, strict=True)), criterion="aic")
    table = fit.models().loc[["x", "y"]]
    assert table["n_params"].tolist() == pytest.approx([r.edf.sum() + 1 for r in results])
    assert set(table["terms"]["y"]) == {"a", "b", "s(c)"}
    assert "penalised" in fit.notes[0]


def test_a_tweedie_likelihood_is_maximised_over_its_dispersion():
    family = sm.families.Tweedie(var_power=1.4)
    result = smf.glm("k ~ a", D, family=family).fit()
    grid = [family.loglike(D["k"], result.mu, scale=scale) for scale in np.linspace(1, 4, 300)]
    assert ma.from_statsmodels([result]).models()["loglik"][1] == pytest.approx(max(grid), abs=1e-3)


def cox(terms, **options):
    return smf.phreg(f"t ~ {terms}", D, **{"status": "dead"} | options).fit()


def precision(term):
    return BetaModel.from_formula(f"p ~ {term}", D, exog_precision_formula=f"~ {term}").fit(**QUIET)


REFUSED = [
    ("type GEE, which gives no likelihood", lambda: [smf.gee("y ~ a", "s", D).fit()]),
    ("type QuantReg, which gives no likelihood", lambda: [smf.quantreg("y ~ a", D).fit()]),
    ("no likelihood", lambda: [sm.tsa.ExponentialSmoothing(D["y"]).fit()]),
    ("diffuse", lambda: [sm.RecursiveLS(D["y"], D[["a"]]).fit()]),
    ("kind of likelihood", lambda: [cox("a"), smf.ols("t ~ b", D).fit()]),
    ("kind of likelihood", lambda: [cox("a"), cox("b", ties="efron")]),
    ("their strata", lambda: [cox("a"), cox("b", strata="z")]),
    ("their status", lambda: [cox("a"), cox("b", status=D["dead"].to_numpy()[::-1])]),
    ("different observations", lambda: [sm.tsa.AutoReg(D["y"], p).fit() for p in (1, 2)]),
    ("different values", lambda: [precision("a"), precision("b")]),
    ("different values", lambda: [sm.tsa.AutoReg(D["y"], 1, exog=D[x].values).fit() for x in "ab"]),
    ("did not converge", lambda: [by_formula(OrderedModel, "o", QUIET | {"maxiter": 1})("a")]),
]


@pytest.mark.parametrize(("message", "results"), REFUSED, ids=[case[0] for case in REFUSED])
def test_refusals(message, results):
    given = results()
    with pytest.raises(ma.ModavgError, match=message):
        ma.from_statsmodels(given)


@pytest.mark.parametrize("kind", sorted({*KINDS} - {"ARIMA", "AutoReg", "VAR"}))
def test_each_kind_of_result_has_a_sandwich_near_its_own_error(kind):
    make, name, place, *_ = KINDS[kind]
    large = make(["a", "b"])
    fit = ma.from_statsmodels([make(["a"]), large])
    error = np.ravel(large.bse, order="F")[place]
    (found,) = fit.fitted.checks.guarding.global_errors(np.eye(len(fit.design.column_names)))
    ratio = found.std_error[fit.design.column_index(name)] / error
    assert 0.6 < ratio < (2.5 if kind in ("hurdle", "truncated") else 1.5)
