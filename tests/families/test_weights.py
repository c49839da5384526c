"""Whole weights count rows where the table shows that, or the user says so. Else they are asked."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special

import modavg as ma

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")


def survey(rng, n=300):
    a, b = rng.integers(2, size=(2, n))
    y = rng.binomial(1, special.expit(0.5 * a))
    return pd.DataFrame({"id": np.arange(n), "y": y, "a": a, "b": b, "w": rng.integers(50, 900, n)})


def fit(data, formula="y ~ a + b", **options):
    return ma.all_subsets(formula, data, **{"family": "binomial", "weights": "w"} | options)


@pytest.mark.parametrize("dropped", [[], ["id"]])
def test_a_surveys_whole_weights_are_not_guessed_at(dropped):
    with pytest.raises(ma.ModavgError, match=r'(?s)rows repeat.*weights_are="sampling"'):
        fit(survey(np.random.default_rng(0)).drop(columns=dropped))


def test_declared_sampling_weights_hold_the_level():
    rng = np.random.default_rng(0)
    found = [fit(survey(rng), weights_are="sampling").interval("a") for _ in range(150)]
    assert np.mean([each.lower <= 0.5 <= each.upper for each in found]) > 0.9


def test_a_surveys_level_with_no_successes_may_have_had_some():
    data = survey(np.random.default_rng(0), n=80)
    data["y"] *= data["a"]
    upper = fit(data, weights_are="sampling").predict({"a": [0], "b": [0]})["upper"].item()
    assert upper > 1 - 0.025 ** (1 / (data["a"] == 0).sum())  # the exact limit for equal weights


def test_a_table_of_frequencies_needs_no_word_though_the_formula_omits_a_factor():
    table = pd.DataFrame(itertools.product([0, 1], [0, 1], [0, 1], "uv"), columns=list("yabc"))
    table["w"] = np.random.default_rng(0).integers(1, 30, 16)
    ours, rows = fit(table, criterion="aic"), table.loc[table.index.repeat(table["w"])]
    wanted = fit(rows, weights=None, criterion="aic").models()
    np.testing.assert_allclose(ours.models()["criterion"], wanted["criterion"])
    assert "weights are whole" not in " ".join(ours.notes)
    twice = fit(pd.concat([table, table]), criterion="aic", weights_are="counts").models()
    assert twice["loglik"].max() == pytest.approx(2 * wanted["loglik"].max())


@pytest.mark.parametrize("options", [{}, {"weights_are": "counts"}])
def test_known_counts_have_the_limits_of_their_rows_though_cells_fit_badly(options):
    table = pd.DataFrame(itertools.product([0, 1], "pqrs", "uvwx"), columns=list("yab"))
    table["w"] = np.random.default_rng(0).integers(5, 90, 32)
    rows = table.loc[table.index.repeat(table["w"])]
    ours, wanted = fit(table, criterion="aic", **options), fit(rows, weights=None, criterion="aic")
    np.testing.assert_allclose(ours.coefficients(), wanted.coefficients(), atol=0.01)


def test_whole_weights_on_distinct_rows_are_counts_with_a_caution():
    data = survey(np.random.default_rng(0))
    assert "300 rows count as" in " ".join(fit(data, "y ~ I(sqrt(id))").notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights_are": "survey"}, "counts"),
        ({"weights_are": "counts", "weights": None}, "no weights"),
        ({"weights_are": "counts", "weights": np.linspace(1, 2, 300)}, "not all whole"),
        ({"weights_are": "sampling", "family": "gaussian"}, "divides its row's variance"),
        ({"weights_are": "sampling", "formula": "I(y / w) ~ a"}, "numbers of trials"),
    ],
)
def test_a_declaration_that_cannot_hold_is_refused(options, message):
    with pytest.raises(ma.ModavgError, match=message):
        fit(survey(np.random.default_rng(0)), **options)
