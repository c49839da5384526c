"""The methods paragraph says what was done, for every kind of fit."""

import re

import numpy as np
import pytest

import modavg as ma
from modavg.report import findings, methods

CARS = ma.datasets.load("mtcars")


def written(fit, tables=(), **options):
    return methods.paragraph(findings.gather(fit, (), findings.Options(**options), tables=tables))


def paragraph_of(fit, tables=(), **options):
    return written(fit, tables, **options)[0]


@pytest.mark.parametrize("method", ["mirror", "envelope", "mata", "profile", "revised"])
def test_each_citation_has_its_reference(cement, method):
    paragraph, references = written(cement, method=method)
    cited = set(re.findall(r"([A-Z]\w+)(?: & \w+| et al\.)? \(?(\d{4})", paragraph))
    assert cited == {re.match(r"(\w+).*?\((\d{4})\)", work).groups() for work in references}
    assert ("at least 95%" in paragraph) == (method in ("mirror", "envelope"))


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({}, "were all the subsets of the terms wt, hp, qsec and disp."),
        ({"keep": "WT"}, "this rule: every model held wt."),
        ({"min_terms": 1, "max_terms": 2}, "at least 1 term; a model held at most 2 terms"),
        ({"requires": {"hp": ["wt", "qsec"]}}, "hp appeared only with wt and qsec"),
        ({"exclude": iter([("wt", "hp")])}, "more than one of wt and hp"),
        ({"together": ["wt", "hp"]}, "wt and hp entered together"),
        ({"max_correlation": 0.8}, "beyond |r| = 0.8 (wt and disp)"),
        ({"predicate": lambda terms: len(terms) != 2}, "kept 10 of 16 subsets"),
    ],
)
def test_each_rule_is_named(rule, words):
    paragraph = paragraph_of(ma.all_subsets("mpg ~ wt + hp + qsec + disp", CARS, **rule))
    assert words in paragraph
    assert "some of" not in paragraph


def test_marginality_dropped_rows_and_simultaneous_intervals(penguins):
    tables = [ma.contrasts_table("species", by="sex")]
    paragraph = paragraph_of(penguins, tables)
    assert "appeared only with its lower-order terms" in paragraph
    assert "removed 11 rows with missing values in" in paragraph
    assert "simultaneous within each sex by Bonferroni's method" in paragraph
    assert "by Tukey's method" in paragraph_of(penguins, tables, method="global")
    alone = [ma.contrasts_table("species", simultaneous=False)]
    assert "not adjusted for multiple comparisons" in paragraph_of(penguins, alone)


def test_named_hypotheses_and_standardising():
    ideas = {"size": "mpg ~ wt", "both": "mpg ~ wt + hp", "null": "mpg ~ 1"}
    paragraph = paragraph_of(ma.candidates(ideas, CARS, standardise="2sd"))
    for words in ("size (wt)", "both (wt + hp)", "null (no terms)", "two standard deviations"):
        assert words in paragraph


def test_it_says_whether_the_guard_acted(cement):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 400))
    fit = ma.all_subsets("y ~ x + z", {"x": x, "z": z, "y": x + x**2 * noise})
    assert re.search(r"it acted on \d coefficients? [^.]*x", paragraph_of(fit))
    assert "no check against the residuals" in paragraph_of(fit, robust=False)
    assert "lengthened no interval" in paragraph_of(cement)
    assert "guard" not in paragraph_of(fit, method="mata")


def test_a_mixed_model_names_its_random_part_and_allowance():
    fit = ma.all_subsets("mpg ~ wt + (1 | carb)", CARS)
    assert "random effects (1 | carb)" in paragraph_of(fit)
    assert "Kenward" in paragraph_of(fit)
    assert "Kenward" not in paragraph_of(fit, method="mata")
    assert any(work.startswith("Nakagawa") for work in written(fit)[1])


def test_it_says_only_what_applies(cement, ships, no_global):
    assert "limits use all the candidates" in paragraph_of(cement.subset(delta=4))
    assert "limits use all the candidates" not in paragraph_of(cement)
    assert "Kabaila" not in paragraph_of(cement, method="revised")
    assert "8 Poisson models" in paragraph_of(ships)
    assert "normal errors" not in paragraph_of(ships)
    assert "no fit of a global model" in paragraph_of(no_global)
    pair = ma.constrained("y ~ x1 + x2", ma.datasets.load("cement"), "x1 - x2 = 1")
    assert "as zero" not in paragraph_of(pair)


def test_fits_without_rows_have_a_report(tmp_path):
    fit = ma.from_fits(
        {
            "dose": ma.Fit({"dose": 0.8}, [[0.04]], -61.3, n_params=1, n_obs=40),
            "both": ma.Fit({"dose": 0.8, "age": 0.4}, np.eye(2) / 20, -60.4, n_params=2, n_obs=40),
        }
    )
    assert "both (dose + age)" in paragraph_of(fit)
    assert "guard" not in paragraph_of(fit)
    fit.report(tmp_path / "out.html", "dose")
    assert "The best model is dose" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_the_profile_for_curved_targets_is_named():
    fit, tables = ma.all_subsets("vs ~ am + drat", CARS, family="binomial"), [ma.means_table("am")]
    assert "the profile of Firth's likelihood" in paragraph_of(fit, tables)
    assert "Firth" not in paragraph_of(fit) + paragraph_of(fit, tables, method="mata")
