import numpy as np
import pandas as pd
import pytest
from refit import random_table
from scipy import optimize, stats

import modavg as ma
from modavg.intervals import ENVELOPE
from modavg.records.pivot import WorkingFit
from modavg.records.quadratic.sampler import Sampler
from modavg.records.score_tests import score_tests

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")
BOTH = ("envelope", "mata")
C = optimize.brentq(lambda c: c * (1 - np.log(c)) - 0.05, 1e-6, 0.05, xtol=1e-15)


def least_squares(x, y):
    beta, *_ = np.linalg.lstsq(x, y)
    return beta, ((y - x @ beta) ** 2).sum(), np.linalg.matrix_rank(x)


def f_test(small, large, y):
    (_, a, j), (_, b, k) = least_squares(small, y), least_squares(large, y)
    return stats.f.sf((a - b) / (k - j) / (b / (len(y) - k)), k - j, len(y) - k) if k > j else 1


def by_definition(fit, vector):
    """The span of the accepted values, from a separate fit of every model and every test."""
    design, limits = fit.design, []
    x, y, n = design.matrix, design.response, len(design.response)
    columns = {term.name: list(term.columns) for term in design.terms}
    for terms in fit.models(None)["terms"]:
        held = [0, *(j for name in terms for j in columns[name])]
        omitted = [own for name, own in columns.items() if name not in terms]
        if n - np.linalg.matrix_rank(x) >= 5:
            u = f_test(x[:, held], x, y)
        else:
            count = min(x.shape[1] - len(held), len(columns))
            u = min(count * min(f_test(x[:, held], x[:, held + own], y) for own in omitted), 1)
        area = 0.05 if np.linalg.matrix_rank(x) == len(held) else C / max(u, 1e-300)
        if area <= 1:
            (beta, rss, k), a = least_squares(x[:, held], y), vector[held]
            error = np.sqrt(rss / (n - k) * a @ np.linalg.solve(x[:, held].T @ x[:, held], a))
            limits += [a @ beta + sign * stats.t.isf(area / 2, n - k) * error for sign in (-1, 1)]
    return limits


def wide(seed, rows=14, predictors=16):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, predictors))).add_prefix("x")
    return data.assign(y=2 * data["x0"] + data["x1"] + rng.normal(size=rows))


SETS = {
    "all subsets": (random_table(1, 25, 4, correlation=0.85), {}),
    "kept apart": (random_table(2, 30, 5, signal=0.1), {"exclude": [("x0", "x1")]}),
    "more predictors than rows": (wide(0), {"max_terms": 2}),
    "with a factor": (wide(1).assign(f=np.resize(list("abc"), 14)), {"max_terms": 2}),
    "two df left": (wide(2, 12, 9), {"max_terms": 2, "exclude": [("x7", "x8")]}),
    "aliased": (
        random_table(3, 30, 3).assign(x3=lambda d: d["x0"] + d["x1"]),
        {"exclude": [("x0", "x3")]},
    ),
}


@pytest.mark.parametrize("name", SETS)
def test_the_envelope_is_what_its_definition_says(name):
    data, options = SETS[name]
    fit = ma.all_subsets("y ~ .", data, **options)
    ours, mata = (fit.coefficients(method=m, robust=False) for m in ("envelope", "mata"))
    for j, vector in enumerate(np.eye(len(ours))[:4]):
        values = [*by_definition(fit, vector), *mata.iloc[j][["estimate", "lower", "upper"]]]
        limits = ours.iloc[j][["lower", "upper"]]
        np.testing.assert_allclose(limits, [min(values), max(values)], rtol=1e-7, atol=1e-8)


def test_the_default_is_the_mirror_unless_the_global_model_is_ruled_out():
    data = random_table(1, 25, 4, correlation=0.85)

    def default(table=data, **options):
        return ma.all_subsets("y ~ .", table, **options).coefficients().attrs["method"]

    assert default() == default(max_terms=2) == default(keep="x0", min_terms=2) == "mirror"
    assert default(max_terms=2, predicate=lambda terms: len(terms) > 0) == "mirror"
    assert default(exclude=[("x0", "x1")]) == default(max_correlation=0.5) == "envelope"
    assert default(max_terms=1, exclude=[("x0", "x1")]) == "envelope"
    assert default(predicate=lambda terms: len(terms) < 4) == "envelope"
    assert default(wide(0), max_terms=2) == "envelope"
    listed = ["y ~ x0", "y ~ x1"]
    assert ma.candidates(listed, data).interval("x0").method == "envelope"
    assert ma.candidates([*listed, "y ~ x0 + x1"], data).interval("x0").method == "mirror"


@pytest.mark.parametrize("rows", [30, 80])
def test_it_says_when_the_data_reject_every_candidate(rows):
    data = wide(0, rows, 32)
    data["y"] = 40 * data["x0"] + 20 * data["x1"] + 8 * data["x7"] + 0.1 * data["y"]
    fit = ma.all_subsets("y ~ .", data, max_terms=2, exclude=[("x2", "x3")])
    with pytest.warns(ma.ModavgWarning, match="reject every candidate. Adding x7"):
        result = fit.interval("x0")
    assert result.coverage == "nominal 95%, but the data reject every candidate"
    assert "Adding x7" in fit.summary()


def test_a_p_value_is_the_level_at_which_a_limit_reaches_the_value():
    fit = ma.all_subsets("y ~ .", wide(0), max_terms=2)
    for level in (0.99, 0.9, 0.3):
        upper = fit.interval("x0", level=level).upper
        assert fit.p_value("x0", upper) == pytest.approx(1 - level, rel=1e-5)


def test_without_a_global_fit_a_glm_is_tested_against_its_rivals():
    data = wide(3, 24, 26)
    data["y"] = np.random.default_rng(0).poisson(np.exp(1.5 + 0.3 * data["x0"]))
    fit = ma.all_subsets("y ~ .", data, family="poisson", max_terms=1)
    models = fit.models(None)
    own = fit.estimates("Intercept", top=len(models))
    u = np.minimum(26 * stats.chi2.sf(2 * (models["loglik"].max() - models["loglik"]), 1), 1)
    half = own["std_error"][u >= C] * stats.norm.isf(C / u[u >= C] / 2)
    limits = (own["estimate"] - half).min(), (own["estimate"] + half).max()
    result = fit.interval("Intercept", robust=False)
    np.testing.assert_allclose([result.lower, result.upper], limits, rtol=1e-8)


@pytest.mark.parametrize("name", ["kept apart", "two df left", "aliased"])
def test_simulation_agrees_with_refits_at_the_worst_candidate_for_mata(name):
    data, options = SETS[name]
    fit = ma.all_subsets("y ~ .", data, **options)
    worst = fit.worst_coverage("x0", method="mata", draws=4000)
    beta, rng, hits = worst.coefficients, np.random.default_rng(1), []
    true_terms = {term.name for term in fit.design.terms if beta.iloc[term.columns].any()}
    assert any(true_terms <= set(terms) for terms in fit.models(None)["terms"])
    for _ in range(80):
        y = fit.design.matrix @ beta + worst.sigma * rng.normal(size=len(data))
        again = ma.all_subsets("y ~ .", data.assign(y=y), **options)
        both = [again.interval("x0", method=m, level=0.7, robust=False) for m in BOTH]
        hits.append([each.lower <= beta["x0"] <= each.upper for each in both])
    there = {"coefficients": beta, "sigma": worst.sigma, "draws": 4000}
    for method, refitted in zip(BOTH, np.mean(hits, axis=0), strict=True):
        ours = fit.simulate_coverage("x0", method=method, level=0.7, **there).coverage
        assert ours == pytest.approx(refitted, abs=0.01 + 3 * np.sqrt(ours * (1 - ours) / 80))
    assert worst.coverage < 0.93
    assert fit.simulate_coverage("x0", method="envelope", **there).coverage > 0.945


def test_the_search_finds_no_candidate_at_which_the_envelope_fails():
    data, options = SETS["kept apart"]
    assert ma.all_subsets("y ~ .", data, **options).worst_coverage("x0").coverage > 0.947


def test_a_draw_without_a_global_model_has_the_records_of_its_response():
    data, options = SETS["with a factor"]
    fitted = ma.all_subsets("y ~ .", data, **options).fitted
    tests, vector = fitted.engine.added_terms, np.eye(len(fitted.design.column_names))[1]
    sampler, response = Sampler.of(tests.form, vector, tests), tests.form.factor.rows[:, -1]
    drawn = sampler.records(0 * vector, (response @ tests.span)[None], np.zeros(1))
    unit = drawn.unit[0] * np.linalg.norm(tests.form.factor.rotate(vector[None]))
    procedure = fitted.procedure("envelope", 0.95, robust=False)
    observed = ENVELOPE.interval(fitted.records_for(procedure, fitted.ask("x0").targets), 0.05)
    np.testing.assert_allclose(np.multiply(ENVELOPE.interval(drawn.records, 0.05), unit), observed)


@pytest.mark.parametrize(("family", "random"), [("poisson", ""), ("gaussian", " + (1 | site)")])
def test_without_a_global_fit_scores_say_when_every_candidate_is_rejected(family, random):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 4))).add_prefix("x").assign(site=np.arange(60) % 6)
    data["both"] = data["x2"] + data["x3"]  # aliased, so that the global model has no fit
    formula, found = "y ~ x0 + x1 + x2 + x3 + both" + random, []
    for second in (0, 0.45):
        eta = 1.5 + 0.7 * data["x0"] + second * data["x1"]
        y = eta + 0.3 * rng.normal(size=60) if random else rng.poisson(np.exp(eta))
        fit = ma.all_subsets(formula, data.assign(y=y), family=family, max_terms=1)
        found.append(fit.interval("x0"))
    assert found[0].coverage.endswith("if one of the candidates is right")
    assert found[1].coverage == "nominal 95%, but the data reject every candidate"
    assert any("Adding x1 to the best one" in note for note in found[1].notes)


def test_a_score_test_is_the_fall_in_the_working_sum_of_squares():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 6)), rng.normal(size=20)
    x[:, 5] = x[:, 0] - x[:, 1]
    e = y - x[:, :2] @ np.linalg.lstsq(x[:, :2], y)[0]
    ours = score_tests(WorkingFit(x[:, :2], e, 0.5, np.inf), x, [range(2, 3), range(3, 6)], 1.1)
    falls = [e @ e - np.linalg.lstsq(x[:, own], y)[1][0] for own in ([0, 1, 2], [0, 1, 3, 4])]
    np.testing.assert_allclose(ours, stats.chi2.sf(np.divide(falls, 0.5 * 1.21), [1, 2]))
