"""The tables and figures of a paper, from the command line."""

from pathlib import Path

import pandas as pd
import pytest

import modavg as ma

FORMULA = "body_mass_g ~ species * sex + flipper_length_mm"
FIT = ("fit", "penguins.csv", FORMULA)
FOUR = ["estimate", "std_error", "lower", "upper"]


def same(rows, table):
    return pd.DataFrame(rows)[FOUR].to_numpy() == pytest.approx(table[FOUR].to_numpy())


def test_any_number_of_tables_reach_json_and_csv(run):
    asked = (
        "--means species by=sex at:flipper_length_mm=200 --means species,sex over=observed "
        "--contrasts species by=sex baseline=Gentoo simultaneous=no scale=ratio "
        "--slopes flipper_length_mm by=species --partial-sd --no-robust --json --csv out"
    )
    found, fit = run(*FIT, *asked.split()).json, ma.all_subsets(FORMULA, pd.read_csv(FIT[1]))
    pairs = {"by": "sex", "baseline": "Gentoo", "simultaneous": False, "scale": "ratio"}
    expected = {
        "means": fit.means("species", by="sex", at={"flipper_length_mm": 200}, robust=False),
        "means-2": fit.means(["species", "sex"], over="observed", robust=False),
        "contrasts": fit.contrasts("species", **pairs, robust=False),
        "slopes": fit.slopes("flipper_length_mm", by="species", robust=False),
    }
    given = *found["means"], *found["contrasts"], *found["slopes"]
    for own, (name, table) in zip(given, expected.items(), strict=True):
        assert same(own["rows"], table)
        assert same(pd.read_csv(f"out/{name}.csv"), table)
    assert list(pd.read_csv("out/contrasts.csv")["level"]) == ["Adelie", "Chinstrap"] * 2
    assert same(found["partial_sd"], fit.coefficients(partial_sd=True, robust=False))
    assert found["robust"] is False
    assert "We fitted 10 normal linear models" in found["methods"]
    assert set(found["notes"]) < set(pd.read_csv("out/notes.csv")["note"])


def test_mixed_models_predict_for_groups_and_observations(run):
    formula, data = "flipper_length_mm ~ sex + (1 | species)", pd.read_csv("penguins.csv")
    data[:2].to_csv("new.csv", index=False)
    asked = "--predict", "new.csv", "--group", "species", "--observation", "--json"
    found, fit = run("fit", "penguins.csv", formula, *asked).json, ma.all_subsets(formula, data)
    assert same(found["predictions"], fit.predict(data[:2], group="species", observation=True))
    assert [row["sd"] for row in found["variances"]] == pytest.approx(list(fit.variances()["sd"]))


def test_a_zero_part(run):
    formula, data = "incidents ~ log(service)", pd.read_csv("ships.csv")
    asked = "--family", "poisson", "--hurdle", "~ year", "--vary", "zero", "--json"
    found = run(
        "fit", "ships.csv", formula, *asked, "--predict", "ships.csv", "--part", "zero"
    ).json
    fit = ma.all_subsets(formula, data, family="poisson", hurdle="~ year", vary="zero")
    assert found["n_models"] == 4
    assert same(found["predictions"], fit.predict(data, part="zero"))


def test_figures_share_a_folder_with_tables_and_spare_other_files(run):
    fit = "fit", "cement.csv", "y ~ x1 + x2", "--slopes", "x1"
    assert run(*fit, "--figures", "out", "--csv", "out", "--figure-format", "pdf").code == 0
    assert Path("out/curves.pdf").read_bytes().startswith(b"%PDF")
    assert Path("out/slopes.csv").exists()
    assert "curves.pdf: The mean of y" in Path("out/captions.txt").read_text(encoding="utf-8")
    Path("out/models.png").write_text("mine")
    assert run(*fit, "--figures", "out").code == 2
    assert Path("out/models.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ("--means species colour=red", "cannot take 'colour=red'"),
        ("--means species by=sex by=sex", "a second time"),
        ("--means specie", "species"),
        ("--contrasts sex simultaneous=maybe", "simultaneous=yes"),
        ("--slopes sex", "is a factor"),
        ("--slopes sex,species", "several predictors"),
        ("--observation", "--predict"),
        ("--figures out --figure-format gif", "png"),
    ],
)
def test_bad_requests_are_explained(run, asked, words):
    outcome = run(*FIT, *asked.split())
    assert outcome.code == 2
    assert words in outcome.err


def test_tables_in_groups_and_for_the_population(run):
    formula = "incidents ~ period + offset(log(service)) + (1 | type)"
    words = "--means", "period", "group=type", "--slopes", "period", "population=yes"
    found = run("fit", "ships.csv", formula, "--family", "poisson", *words, "--json").json
    fit = ma.all_subsets(formula, ma.read_table("ships.csv"), family="poisson")
    assert (found["means"][0]["by"], found["slopes"][0]["population"]) == (["type"], True)
    expected = fit.means("period", group="type")["upper"]
    assert [row["upper"] for row in found["means"][0]["rows"]] == pytest.approx(list(expected))


def test_the_kind_of_weights_can_be_given(run):
    given = "fit", "ships.csv", "incidents ~ type", "--family", "poisson", "--weights", "service"
    data, options = ma.read_table("ships.csv"), {"family": "poisson", "weights": "service"}
    for kind in ("counts", "sampling"):
        fit = ma.all_subsets("incidents ~ type", data, weights_are=kind, **options)
        found = run(*given, "--weights-are", kind, "--json").json["coefficients"]
        assert [row["lower"] for row in found] == pytest.approx(list(fit.coefficients()["lower"]))


def test_a_label_that_looks_missing_can_be_real(run):
    Path("regions.csv").write_text("region,y\n" + "NA,1\nEU,4\nNA,2\nEU,6\n" * 3)
    given = "fit", "regions.csv", "y ~ region", "--predict", "regions.csv", "--csv", "out"
    assert run(*given, "--real", "NA", "--json").json["n_obs"] == 12
    assert Path("out/predictions.csv").read_text().splitlines()[1].startswith("2,NA,1,1.5")


def test_a_new_observation_takes_its_own_weight(run):
    given = "fit", "cement.csv", "y ~ x1", "--weights", "x3", "--predict", "cement.csv"
    assert "--new-weights" in run(*given, "--observation").err
    found = run(*given, "--observation", "--new-weights", "x3", "--json").json["predictions"]
    data = ma.datasets.load("cement")
    fit = ma.all_subsets("y ~ x1", data, weights="x3")
    expected = fit.predict(data, observation=True, weights="x3")["upper"]
    assert [row["upper"] for row in found] == pytest.approx(list(expected))
