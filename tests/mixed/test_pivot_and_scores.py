"""The sparse algebra behind the pivot and the guard, against dense n × n matrices."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import modavg as ma
from modavg.engines.mixed import grouping, pivot
from modavg.records.sandwich import Sandwich


def covariance_of(engine):
    """V at the restricted fit."""
    fit, design = engine.whole.few_groups.restricted, engine.specification.design
    v = np.exp(2 * fit.constants[0, 0]) * np.eye(len(design.response))
    for term, own in zip(design.random_terms, fit.covariances, strict=True):
        v += (term.codes[:, None] == term.codes) * (term.matrix @ own[0] @ term.matrix.T)
    return v


@pytest.mark.parametrize("random", ["(1 | site)", "(x | site)", "(1 | site/year)"])
def test_the_sandwich_is_cr2_by_outermost_group(random, plots):
    fit = ma.all_subsets(f"y ~ x + b + {random}", plots)
    engine, x, y = fit.fitted.engine, fit.design.matrix, plots["y"].to_numpy()
    whiten = np.linalg.inv(np.linalg.cholesky(covariance_of(engine)))
    x, y = whiten @ x, whiten @ y
    bread = np.linalg.inv(x.T @ x)
    residuals, scores = y - x @ bread @ x.T @ y, []
    for rows in plots.groupby("site").indices.values():
        free = np.eye(len(rows)) - x[rows] @ bread @ x[rows].T
        scores.append(bread @ x[rows].T @ np.linalg.solve(linalg.sqrtm(free), residuals[rows]))
    (working,) = engine.working_fits
    sandwich = Sandwich.of(working)
    ours = sandwich.errors(sandwich.whitened(np.eye(3))).std_error
    np.testing.assert_allclose(ours, np.linalg.norm(scores, axis=0), rtol=1e-6)
    assert working.unit_name == "site"


@pytest.mark.parametrize("left_out", ["site", "year"])
def test_with_crossed_factors_the_guard_finds_a_slope_left_out_of_either(left_out):
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"site": rng.integers(0, 25, 900), "year": rng.integers(0, 20, 900)})
    data["x"], slopes = rng.normal(size=900), rng.normal(0, 0.7, 25)[data[left_out]]
    data["y"] = rng.normal(size=(2, 25))[[[0], [1]], [data["site"], data["year"]]].sum(axis=0)
    data["y"] += (1 + slopes) * data["x"] + rng.normal(size=900)
    wrong = ma.all_subsets("y ~ x + (1 | site) + (1 | year)", data)
    right = ma.all_subsets(f"y ~ x + (1 | site) + (1 | year) + (0 + x | {left_out})", data)
    guarded = wrong.interval("x")
    plain, wanted = wrong.interval("x", robust=False), right.interval("x", robust=False)
    length = guarded.upper - guarded.lower
    assert length == pytest.approx(wanted.upper - wanted.lower, rel=0.25)
    assert length > 2.5 * (plain.upper - plain.lower)


@pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
def test_the_guard_acts_without_a_global_model():
    rng, g = np.random.default_rng(3), np.repeat(np.arange(20), 30)
    x = rng.normal(size=600)
    y = (1 + rng.normal(0, 0.7, 20)[g]) * x + rng.normal(size=20)[g] + rng.normal(size=600)
    data = {"y": y, "x": x, "twice": 2 * x, "g": g}
    fit = ma.candidates(["y ~ x + (1 | g)", "y ~ twice + (1 | g)"], data)
    ends = [fit.predict({"x": [3], "twice": [6]}, robust=robust) for robust in (True, False)]
    guarded, plain = ((table["upper"] - table["lower"]).item() for table in ends)
    assert guarded > 1.3 * plain


def test_scores_of_several_parts_have_the_fits_own_information(plots):
    fit = ma.candidates(["zeros ~ x"], plots, family="nbinom1", hurdle="~ x", dispersion="~ 1")
    (working,), errors = fit.fitted.engine.working_fits, fit.model(1).coefficients()["std_error"]
    np.testing.assert_allclose(np.linalg.norm(working.root, axis=1), errors, rtol=1e-3)
    # The zero part is a logistic regression, whose scores are (y − π)·x.
    zero = fit.model(1).predict(part="zero")["estimate"].to_numpy()
    scores = pd.DataFrame(working.matrix * working.residuals[:, None]).groupby(working.units).sum()
    column = fit.design.column_index("zero:x")
    np.testing.assert_allclose(
        scores[column], ((plots["zeros"] == 0) - zero) * plots["x"], atol=1e-5
    )


def test_traces_from_fewer_colours_than_levels_hardly_move_a_limit(table, monkeypatch):
    data, formula = table("lme4/VerbAgg")[:2500], "Anger ~ Gender + btype + (1 | id) + (1 | item)"
    data["Anger"] = (
        data["Anger"] + np.random.default_rng(0).normal(0, 8, 2500) + 2 * data["item"].cat.codes
    )
    ours = ma.all_subsets(formula, data).coefficients(method="global")
    monkeypatch.setattr(grouping, "_MOST_COLOURS", 400)
    exact = ma.all_subsets(formula, data).coefficients(method="global")
    gap = (ours["upper"] - exact["upper"]).abs() / exact["std_error"]
    assert 0 < gap.max() < 2e-3


def test_few_degrees_of_freedom_are_raised_only_where_the_design_has_more():
    def df(groups, formula, seed):
        rng, g = (
            np.random.default_rng(seed),
            np.repeat(np.arange(groups), [3, 30, 4, 25, 3][:groups]),
        )
        data = {"g": g, "b": rng.normal(size=groups)[g], "y": rng.normal(size=len(g))}
        few = ma.all_subsets(formula, data).fitted.engine.whole.few_groups
        jacobian = np.array([[[0.0, 1, 0]]])
        with patch.object(pivot, "_FEW_DF", 1):
            plain = few.variance(jacobian)[1].item()
        return plain, few.variance(jacobian)[1].item()

    # Groups that are far apart leave their number less 2, and the floor is two thirds of that.
    for groups, floor in [(5, 2.0), (3, 1.0)]:
        plain, raised = np.transpose([df(groups, "y ~ b + (1 | g)", seed) for seed in range(12)])
        assert plain.min() < 1.5
        np.testing.assert_allclose(raised, np.maximum(plain, floor), rtol=0.01)


@pytest.mark.parametrize("random", ["(x | site)", "(1 | site/year)", "(1 | site) + (1 | apart)"])
def test_quadratic_forms_from_shared_columns_equal_dense_ones(random, plots, monkeypatch):
    """In the last, sites and years form two clusters, and some targets have an effect in each."""
    data = plots.assign(apart=plots["year"] + 5 * (plots["site"] > "s4"))
    model = ma.all_subsets(f"y ~ x + {random}", data).fitted.engine.whole.effects.working.model
    layout, rng = model.layout, np.random.default_rng(0)
    places, values = rng.integers(0, layout.size, (20, 3)), rng.normal(size=(1, 20, 3))
    w = np.zeros((20, layout.size))
    np.add.at(w, (np.arange(20)[:, None], places), values[0])
    expected = np.diag(w @ model.precision(np.eye(layout.size)[None])[0] @ w.T)
    monkeypatch.setattr(grouping, "_CELLS", layout.size)
    found = layout.quadratic_forms(lambda each: model.precision(each)[:, None], places, values)
    np.testing.assert_allclose(found[0, 0], expected)
