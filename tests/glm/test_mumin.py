"""Every family against R's MuMIn."""

import numpy as np
import pytest
import reference
from reference import key, model_key

import modavg as ma


@pytest.mark.parametrize("case", reference.cases("glm"), ids=lambda case: case["id"])
def test_equals_mumin(case):
    data = reference.load_data(case["data"])
    options = {name: case[name] for name in ("family", "link", "criterion", "weights")}
    fit = ma.all_subsets(case["formula"], data, **options)
    assert (fit.n_obs, fit.n_models) == (case["n_obs"], case["n_models"])
    quasi = case["family"].startswith("quasi")
    assert fit.criterion.lower() == "q" * quasi + case["criterion"]
    if quasi:
        assert fit.overdispersion == pytest.approx(case["c_hat"], rel=1e-9)
    if case["theta"]:
        assert fit.fitted.engine.theta == pytest.approx(case["theta"], rel=1e-6)

    ours = {model_key(row.terms): row for row in fit.models(top=None).itertuples()}
    for model in case["models"]:
        row = ours[model_key(model["terms"])]
        assert row.n_params == model["n_params"] + quasi
        for column in ("loglik", "criterion", "weight"):
            assert getattr(row, column) == pytest.approx(model[column], abs=1e-7)
    weights = fit.terms()["weight"].rename(key)
    for term, weight in case["term_weights"].items():
        assert weights[key(term)] == pytest.approx(weight, abs=1e-7)

    for average in ("full", "conditional"):
        table = fit.coefficients(method="revised", average=average)
        rows = {key(name): row for name, row in table.iterrows()}
        for name, row in case[average].items():
            found, wanted = rows[key(name)][list(row)], list(row.values())
            np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-6 * row["std_error"])
    if case["vcov"]:
        order = [fit.design.column_index(name) for name in case["vcov"]["names"]]
        wanted = np.array(case["vcov"]["matrix"])
        units = np.sqrt(np.outer(np.diag(wanted), np.diag(wanted)))
        found = fit.covariance().to_numpy()[np.ix_(order, order)]
        np.testing.assert_allclose(found / units, wanted / units, atol=1e-6)
    for scale in ("link", "response"):
        predicted = fit.predict(
            data.iloc[case["predictions"]["rows"]], method="revised", scale=scale
        )
        for column, values in case["predictions"][scale].items():
            np.testing.assert_allclose(predicted[column], values, rtol=1e-6, atol=1e-7)
