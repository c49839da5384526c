import numpy as np
import pytest
import reference


@pytest.fixture
def same_as_mumin():
    def check(fit, case, rtol):
        models = fit.models(top=len(case["models"]))
        ours = {reference.model_key(row.terms): row for row in models.itertuples()}
        assert fit.n_models == case["n_models"]
        for model in case["models"]:
            row = ours[reference.model_key(model["terms"])]
            assert row.weight == pytest.approx(model["weight"], abs=rtol)
            assert row.criterion == pytest.approx(model["criterion"], rel=rtol)
        for average in ("full", "conditional"):
            table = fit.coefficients(method="revised", average=average)
            table = table.set_axis([reference.key(name) for name in table.index]).to_dict("index")
            for name, row in case[average].items():
                own, error = table[reference.key(name)], row["std_error"]
                assert own["estimate"] == pytest.approx(row["estimate"], abs=rtol * error)
                assert own["std_error"] == pytest.approx(error, rel=rtol)
        rows = reference.load_data(case["data"]).iloc[case["predictions"]["rows"]]
        if "service" in rows:
            rows = rows.assign(exposure=rows["service"])
        predicted, wanted = fit.predict(rows, method="mata"), case["predictions"]["response"]
        for column in ("estimate", "std_error"):
            np.testing.assert_allclose(predicted[column], wanted[column], rtol=rtol)

    return check
