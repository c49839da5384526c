"""Features that meet: rules with parts, tests with scales, frequencies with the guard."""

import numpy as np
import pandas as pd
import pytest

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")

_Q, _P = {"g": "q"}, {"g": "p"}


@pytest.fixture(scope="module")
def plots():
    rng, n = np.random.default_rng(3), 300
    a, b, g = rng.normal(size=n), rng.normal(size=n), np.resize(list("pqr"), n)
    counts = rng.poisson(np.exp(1 + 0.3 * a))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": a + 0.3 * rng.normal(size=n),
            "g": g,
            "k": counts * (rng.random(n) > np.where(g == "q", 0.5, 0.25)),
            "spread": rng.poisson(4 * rng.gamma(2, 0.5, n)),
            "plain": rng.poisson(4, n),
        }
    )


@pytest.mark.parametrize("zeros", ["~ 1", "~ a", "~ b"])
@pytest.mark.parametrize("terms", ["b + a + c", "c + a + b"])
def test_correlated_terms_stay_apart_beside_a_zero_part(plots, terms, zeros):
    fit = ma.all_subsets(
        f"k ~ {terms}", plots, family="poisson", zero_inflation=zeros, max_correlation=0.7
    )
    assert {"".join(sorted(own)) for own in fit.models()["terms"]} == {"", *"abc", "ab", "bc"}


def test_correlated_terms_may_be_in_different_parts(plots):
    options = {"zero_inflation": "~ c", "vary": "zero", "max_correlation": 0.7}
    assert ma.all_subsets("k ~ a", plots, family="poisson", **options).n_models == 4


@pytest.mark.parametrize("terms", ["a", "a + g"])
@pytest.mark.parametrize(("scale", "nothing"), [("response", 0), ("ratio", 1)])
def test_a_comparison_is_tested_on_its_own_scale(plots, terms, scale, nothing):
    fit = ma.all_subsets(f"k ~ {terms}", plots, family="poisson", zero_inflation="~ g")
    target = ma.contrast_of(_Q, _P, scale=scale)
    p = fit.p_value(target)
    assert p < 0.05
    assert fit.interval(target, level=1 - p).upper == pytest.approx(nothing, abs=1e-3)


def test_the_link_scale_says_that_it_leaves_the_zero_part_out(plots):
    fit = ma.all_subsets("k ~ a + g", plots, family="poisson", zero_inflation="~ g")

    def says(notes):
        return any("mean part alone" in note for note in notes)

    assert says(fit.contrasts("g").attrs["notes"])
    assert says(fit.interval(ma.contrast_of(_Q, _P)).notes)
    assert says(fit.interval(ma.contrast(_Q, _P)).notes)
    assert not says(fit.contrasts("g", scale="ratio").attrs["notes"])
    assert not says(fit.contrasts("g", part="mean").attrs["notes"])


def test_new_rows_are_told_which_columns_they_need(plots):
    with pytest.raises(ma.ModavgError, match="need a column for each of 'a', 'b'"):
        ma.all_subsets("plain ~ a + offset(b)", plots).predict({"a": [0]})


def test_a_mixed_r_squared_ignores_the_units_of_the_weights(plots):
    weights = np.resize([1.0, 2.0, 4.0, 3.0], len(plots))
    small, large = (
        ma.all_subsets("c ~ a + (1 | g)", plots, weights=unit * weights).models()
        for unit in (1, 500)
    )
    assert small["r2"].iloc[0] == pytest.approx(0.92, abs=0.03)
    np.testing.assert_allclose(large["r2"], small["r2"], atol=1e-5)


def test_no_new_rows_give_no_observations(plots):
    fit = ma.all_subsets("plain ~ a + (1 | g)", plots, family="poisson")
    assert fit.predict(plots[:0], observation=True).empty


@pytest.mark.parametrize("response", ["spread", "plain"])
@pytest.mark.parametrize(
    "model",
    [{"family": "poisson"}, {"family": "nbinom1"}, {"family": "poisson", "hurdle": "~ 1"}],
)
def test_a_table_of_frequencies_is_guarded_like_its_rows(plots, response, model):
    table, formula = plots[["g", response]].value_counts().reset_index(), f"{response} ~ g"
    counted = ma.all_subsets(formula, table, weights="count", criterion="aic", **model)
    rows = ma.all_subsets(formula, plots, criterion="aic", **model)
    np.testing.assert_allclose(counted.coefficients(), rows.coefficients(), atol=0.02)
    assert (counted.overdispersion or 1) == pytest.approx(rows.overdispersion or 1, rel=1e-4)


def test_poisson_counts_show_no_wild_trend_in_dispersion():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame(rng.normal(size=(72, 2)), columns=["a", "b"])
        rows["k"] = rng.poisson(np.exp(1 + 0.5 * rows["a"]))
        fit = ma.all_subsets("k ~ a", rows, family="nbinom2", dispersion="~ b")
        own = fit.interval("dispersion:b", method="global")
        assert own.lower <= own.estimate <= own.upper
