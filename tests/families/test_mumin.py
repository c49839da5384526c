"""Each family and part, with and without random effects, against MuMIn over glmmTMB."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
HERE = Path(__file__).parent
CASES = json.loads((HERE / "mumin.json").read_text())["cases"]
PARTS = {"cond": "", "zi": "zero:", "disp": "dispersion:"}


def load(name):
    folders = (HERE.parent / topic / "data" for topic in ("families", "mixed", "reference"))
    return pd.read_csv(next(path for folder in folders for path in folder.glob(f"{name}.csv")))


def our_name(name, levels):
    part, inner = re.fullmatch(r"(\w+)\((.*)\)", name).groups()
    return PARTS[part] + reference.our_name(inner.replace("(Int)", "(Intercept)"), levels)


def label(case):
    parts = [part for part in ("zero", "dispersion") if case[part]]
    return "-".join([case["data"], case["family"], *parts, *["random"] * ("|" in case["formula"])])


@pytest.mark.parametrize("case", CASES, ids=label)
def test_the_average_is_that_of_mumin(case):
    data, family = load(case["data"]), case["family"].removeprefix("truncated_")
    zeros = "hurdle" if family != case["family"] or family == "ziGamma" else "zero_inflation"
    options = {
        zeros: case["zero"],
        "dispersion": case["dispersion"],
        "vary": [zeros] * case["vary"],
    }
    fit = ma.all_subsets(case["formula"], data, family=family, **options)
    models = fit.models()
    assert list(models["n_params"]) == case["n_params"]
    np.testing.assert_allclose(models["loglik"], case["loglik"], rtol=0, atol=1e-4)
    np.testing.assert_allclose(models["criterion"], case["criterion"], rtol=0, atol=2e-4)
    levels = {**fit.design.levels, "factor(period)": ("2", "3", "4")}
    table = fit.coefficients(method="revised").loc[[our_name(n, levels) for n in case["names"]]]
    for column in ("estimate", "std_error"):
        np.testing.assert_allclose((table[column] - case[column]) / case["std_error"], 0, atol=1e-3)
    means = fit.predict(data[:3], method="revised")
    np.testing.assert_allclose(
        (means["estimate"] - case["means"]) / means["std_error"], 0, atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "formula", "options", "criteria"),
    [
        ("tweedie", "y ~ x", {"family": "tweedie"}, [118.9596, 119.4388]),
        ("many_zeros", "k ~ x", {"family": "poisson", "zero_inflation": "~ 1"}, [82.4256, 84.655]),
    ],
)
def test_small_invented_cases(name, formula, options, criteria):
    fit = ma.all_subsets(formula, load(name), **options)
    np.testing.assert_allclose(fit.models()["criterion"], criteria, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "plain"),
    [
        ({"family": "poisson", "zero_inflation": "~ 1"}, "poisson"),
        ({"family": "nbinom1"}, "poisson"),
        ({"family": "nbinom2", "zero_inflation": "~ 1"}, "poisson"),
        ({"family": "beta_binomial"}, "binomial"),
    ],
)
def test_a_part_that_the_data_do_not_support_gives_the_plain_fit(options, plain):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.binomial(4, 0.6, 80), "x": rng.normal(size=80)})
    formula = "cbind(y, 8 - y) ~ x" if plain == "binomial" else "y ~ x"
    ours, simple = (
        ma.all_subsets(formula, data, criterion="aic", **own)
        for own in (options, {"family": plain})
    )
    np.testing.assert_allclose(ours.models()["loglik"], simple.models()["loglik"], atol=1e-6)
    tables = [fit.predict(data[:2], method="revised").iloc[:, :2] for fit in (ours, simple)]
    np.testing.assert_allclose(tables[0]["estimate"], tables[1]["estimate"], rtol=1e-5)
    table = ours.coefficients()
    assert np.isfinite(table.drop(columns="lower")).all(axis=None)
    open_below = ["zero:Intercept"] if "zero_inflation" in options else []  # π may be 0
    assert list(table.index[~np.isfinite(table["lower"])]) == open_below
