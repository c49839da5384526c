"""Means, contrasts, slopes, R² and partial standard deviations, beside R's. See emmeans.R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from paper.stored import STORED, data_of, fit_of, name_of
from reference import key, model_key, our_name

FOUR = ["estimate", "std_error", "lower", "upper"]
ASKS = [
    pytest.param(case, ask, id=f"{name_of(case)}-{i}")
    for case in STORED["margins"]
    for i, ask in enumerate(case["asks"])
]


def each(kind):
    return pytest.mark.parametrize("case", STORED[kind], ids=name_of)


def is_linear(case):
    return "family" not in case["options"] and "|" not in case["formula"]


def answer(case, ask, **more):
    return getattr(fit_of(case), ask["call"])(ask["of"], **dict(ask["options"]), **more)


@pytest.mark.parametrize(("case", "ask"), ASKS)
@pytest.mark.usefixtures("_delta_method")
def test_the_global_model_gives_what_emmeans_gives(case, ask):
    table, theirs = answer(case, ask, method="global"), np.array(ask["global"], dtype=float)
    ours, tolerance = table[FOUR].to_numpy(), 1e-8 if is_linear(case) else 1e-4
    if ask["call"] == "slopes":  # emtrends takes a forward difference
        tolerance = max(tolerance, 1e-6)
    assert_allclose(ours[:, 0], theirs[:, 0], rtol=tolerance, atol=1e-12)
    if "reml" in ask:
        assert_allclose(ours[:, 2:], np.array(ask["reml"])[:, 2:], rtol=1e-4)
        return
    assert_allclose(ours[:, 1], theirs[:, 1], rtol=tolerance)
    if dict(case["options"]).get("family") == "negative_binomial" or "|" in case["formula"]:
        longer = np.diff(ours[:, 2:]) / np.diff(theirs[:, 2:])  # by a small-sample pivot
        assert ((longer > 1 - tolerance) & (longer < 1.25)).all()
    elif "zero_inflation" in case["options"] and ask["call"] == "means":
        assert_allclose(np.sqrt(ours[:, 2] * ours[:, 3]), ours[:, 0])  # ours are on the log scale
    elif dict(case["options"]).get("family") != "gamma":
        # R simulates Dunnett's quantile, and solves for Tukey's to fewer digits than 1e-8.
        slack = {"Dunnett": 2e-3, "Tukey": 1e-7}.get(table.attrs.get("adjustment"), 0)
        gap = np.abs(ours[:, 2:] - theirs[:, 2:]) / np.diff(theirs[:, 2:])
        assert np.nanmax(gap) < max(tolerance, slack)


@pytest.mark.parametrize(("case", "ask"), [ask for ask in ASKS if "averaged" in ask.values[1]])
def test_averages_are_those_of_refitted_models(case, ask):
    table = answer(case, ask)
    tolerance = 1e-4 if not is_linear(case) else 1e-6 if ask["call"] == "slopes" else 1e-8
    assert_allclose(table["estimate"], ask["averaged"], rtol=tolerance, atol=1e-10)
    assert (table["lower"] <= table["estimate"]).all()
    assert (table["estimate"] <= table["upper"]).all()


@each("r_squared")
def test_r_squared_is_mumins_and_performances(case):
    table = fit_of(case).models(None)
    columns = ["r2", "r2_conditional"] if "|" in case["formula"] else ["r2"]
    assert list(table.filter(like="r2")) == columns
    ours = dict(zip(map(model_key, table["terms"]), table[columns].to_numpy(), strict=True))
    assert len(ours) == len(case["models"])
    for model in case["models"]:
        theirs = np.array(model["r2"], dtype=float)
        if not np.isnan(theirs).any():  # performance gives none where a variance is 0
            tolerance = 1e-4 if len(columns) == 2 else 1e-8
            assert_allclose(ours[model_key(model["terms"])], theirs, rtol=0, atol=tolerance)
    assert_allclose(table["cumulative_weight"], table["weight"].cumsum())


@each("partial_sd")
@pytest.mark.parametrize("average", ["full", "conditional"])
def test_partial_standard_deviations_are_mumins(case, average):
    table = fit_of(case).coefficients(partial_sd=True, average=average, method="revised")
    ours = dict(zip(map(key, table.index), table[FOUR[:2]].to_numpy(), strict=True))
    assert len(ours) == len(case[average])
    for name, theirs in case[average].items():
        own = ours[key(our_name(name, dict(case["levels"])))]
        assert_allclose(own, theirs, rtol=1e-8 if is_linear(case) else 1e-4)


@each("observations")
def test_the_global_prediction_interval_is_that_of_lm(case):
    rows, weights = data_of(case["data"])[:5], dict(case["options"]).get("weights")
    table = fit_of(case).predict(rows, observation=True, weights=weights, method="global")
    assert_allclose(table[["estimate", "lower", "upper"]], case["limits"], rtol=1e-10)
