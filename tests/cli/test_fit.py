import csv
import html
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import modavg as ma

COLUMNS = ["estimate", "std_error", "lower", "upper"]
CEMENT = ("fit", "cement.csv", "y ~ .")


def numbers(records):
    return pd.DataFrame(records)[COLUMNS].to_numpy()


def test_demo(run):
    found = run("demo", "--json").json
    assert (found["n_obs"], found["n_models"], found["method"]) == (47, 32768, "mirror")
    assert found["targets"][0]["name"] == "mean at Po1=100, Ineq=200"
    assert "32,768 normal linear models" in run("demo").out


def test_json_holds_the_numbers_of_the_library(run):
    options = {"level": 0.9, "average": "conditional"}
    fit = ma.all_subsets("y ~ .", ma.datasets.load("cement"), criterion=3)
    flags = "--criterion 3 --level 0.9 --average conditional --method revised --top 3 --json"
    targets = "--at x1=5 x2=40 --contrast x1=9 --baseline x1=2 --coefficient x3 --linear x1-2*x2"
    found = run(*CEMENT, *flags.split(), *targets.split()).json
    expected = fit.coefficients(method="revised", **options)
    assert [each["name"] for each in found["coefficients"]] == list(expected.index)
    assert numbers(found["coefficients"]) == pytest.approx(expected.to_numpy())
    assert [each["weight"] for each in found["models"]] == pytest.approx(fit.models(3)["weight"])
    wanted = [ma.mean_at({"x1": 5, "x2": 40}), ma.contrast({"x1": 9}, {"x1": 2}), "x3"]
    for shown, target in zip(found["targets"], [*wanted, ma.linear("x1-2*x2")], strict=True):
        table = fit.compare(target, **options)
        assert numbers(shown["methods"]) == pytest.approx(table[COLUMNS].to_numpy())
        assert shown["lower"] == pytest.approx(table["lower"]["revised"])


def test_json_has_null_for_an_infinite_criterion(run):
    ma.datasets.load("cement")[:7].to_csv("few.csv", index=False)
    found = run("fit", "few.csv", "y ~ .", "--top", 16, "--json").json
    assert (found["models"][-1]["criterion"], found["models"][-1]["weight"]) == (None, 0)


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        ("--keep x1 --keep x2", 4),
        ("--keep x1,x2", 4),
        ("--min-terms 3", 5),
        ("--max-terms 0", 1),
        ("--requires x1=x2,x3", 10),
        ("--exclude x1,x2 --exclude x3,x4", 9),
        ("--together x1,x2,x3", 4),
        ("--max-correlation 0.9", 12),
        ("--delta 4", 5),
    ],
)
def test_candidate_set_options(run, flags, count):
    assert run(*CEMENT, *flags.split(), "--json").json["n_models"] == count


def test_named_candidates(run):
    found = run("fit", "cement.csv", "poor=y ~ x3", "good = y ~ x1 + x2", "y ~ x4", "--json").json
    assert [model["model"] for model in found["models"]] == ["good", "y ~ x4", "poor"]


def test_family_link_and_weights(run):
    formula = "incidents ~ type + offset(log(service))"
    found = run("fit", "ships.csv", formula, "--family", "quasipoisson", "--json").json
    assert found["overdispersion"] > 1
    assert found["coefficients"][0]["coverage_kind"] == "large-sample"
    flags = ["--family", "gamma", "--link", "identity", "--weights", "x3", "--json"]
    fit = ma.all_subsets(
        "y ~ .", ma.datasets.load("cement"), family="gamma", link="identity", weights="x3"
    )
    shown = numbers(run(*CEMENT, *flags).json["coefficients"])
    assert shown == pytest.approx(fit.coefficients().to_numpy())


def test_standardise(run):
    raw, scaled = (run(*CEMENT, *flags, "--json").json for flags in ([], ["--standardise", "2sd"]))
    unit = 2 * ma.datasets.load("cement")["x1"].std()
    assert numbers(scaled["coefficients"])[1] == pytest.approx(
        unit * numbers(raw["coefficients"])[1]
    )


def test_sheet_and_decimal(run):
    data, expected = ma.datasets.load("cement"), run(*CEMENT).out
    with pd.ExcelWriter("book.xlsx") as book:
        data[:9].to_excel(book, sheet_name="pilot", index=False)
        data.to_excel(book, sheet_name="2024", index=False)
    data.to_csv("comma.csv", sep=";", decimal=",", float_format="%.3f", index=False)
    assert run("fit", "book.xlsx", "y ~ .", "--sheet", "2024").out == expected
    assert run("fit", "comma.csv", "y ~ .", "--decimal", ",").out == expected


def test_predictions_and_tables(run):
    Path("new.csv").write_text("plot,x1,x2\nA,3,40\nB,,50\nC,10,60\n")
    flags = ["--predict", "new.csv", "--csv", "out", "--coefficient", "x1"]
    outcome = run("fit", "cement.csv", "y ~ x1 + x2", *flags, "--json")
    fit = ma.all_subsets("y ~ x1 + x2", ma.datasets.load("cement"))
    written = pd.read_csv("out/predictions.csv")
    expected = fit.predict(pd.read_csv("new.csv")).to_numpy()
    assert written[COLUMNS].to_numpy() == pytest.approx(expected, nan_ok=True)
    assert list(written["plot"]) == ["A", "B", "C"]
    assert [row["estimate"] is None for row in outcome.json["predictions"]] == [False, True, False]
    assert pd.read_csv("out/models.csv")["terms"][0] == "x1 + x2"
    assert list(pd.read_csv("out/targets.csv")["method"]) == list(fit.compare("x1").index)
    assert "has no prediction" in run("fit", "cement.csv", "y ~ x1 + x2", *flags).out


def test_hostile_headers_stay_text(run):
    names = {"x1": "=1+2", "x2": "@SUM(A1)", "x3": "\x1b[2Jwipe", "x4": "[red]x[/]"}
    ma.datasets.load("cement").rename(columns=names).to_csv("odd.csv", index=False)
    outcome = run(
        "fit", "odd.csv", "y ~ .", "--at", "=1+2=7", "--csv", "out", "--predict", "odd.csv"
    )
    assert "mean at =1+2=7" in outcome.out
    assert "[red]x[/]" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err + run("fit", "odd.csv", "y ~ zzz").err
    for path in Path("out").glob("*.csv"):
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@")) or "\x1b" in cell]
    assert "'=1+2" in Path("out/terms.csv").read_text()


def test_a_report_has_the_command_without_folders(run, tmp_path):
    arguments = ["fit", tmp_path / "cement.csv", "y ~ x1", f"--report={tmp_path}/out.html"]
    assert run(*arguments, "--json").json["n_models"] == 2
    page = Path("out.html").read_text(encoding="utf-8")
    assert str(tmp_path) not in page
    recipe = html.unescape(re.search('id="recipe">(.*?)</', page, re.DOTALL)[1])
    assert shlex.split(recipe) == [
        "modavg",
        "fit",
        "cement.csv",
        "y ~ x1",
        "--report=out.html",
        "--json",
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("absent.csv y~.", "Cannot read 'absent.csv'"),
        ("cement.csv y~x9", "no column 'x9'"),
        ("cement.csv y~x1+I(2*x1)", "x1"),
        ("cement.csv y~. --level 95", "between 0 and 1"),
        ("cement.csv y~. --criterion aikc", "no criterion"),
        ("cement.csv y~. --family poison", "no family"),
        ("cement.csv y~. --at x1", "not NAME=VALUE"),
        ("cement.csv y~. --at x1=much", "'much'"),
        ("cement.csv y~. --at x1=1 x1=2", "two values"),
        ("cement.csv y~. --contrast x1=1", "go together"),
        ("cement.csv y~. --audit", "needs a target"),
        ("cement.csv y~. --requires x1", "not TERM=TERMS"),
        ("cement.csv y~. --exclude x1", "two or more"),
        ("cement.csv y~. --seed -1", "seed"),
        ("cement.csv y~x1 y~x2 --keep x1", "--keep is for"),
        ("cement.csv a=y~x1 a=y~x2", "same name"),
        ("cement.csv y ~ x1", "several words"),
        ("cement.csv y~. --predict penguins.csv --csv out", "no column"),
        ("- y~. --predict -", "only once"),
        ("cement.csv y~. --report ./cement.csv", "is an input file"),
        ("cement.csv y~. --csv penguins.csv", "not a folder"),
        ("cement.csv y~. --csv out --report out", "same path"),
        ("absent.csv y~. --report nowhere/out.html", "does not exist"),
    ],
)
def test_bad_input_gets_cause_and_remedy_and_writes_nothing(run, tmp_path, command, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = run("fit", *command.split(), "--json")
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err.splitlines()[-2]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_table_is_never_written_over_the_input(run):
    content = Path("cement.csv").read_bytes()
    Path("terms.csv").write_bytes(content)
    assert run("fit", "terms.csv", "y ~ .", "--csv", ".").code == 2
    assert Path("terms.csv").read_bytes() == content
    assert not Path("models.csv").exists()


def test_a_whole_number_is_not_taken_for_days_since_1970(run):
    days = pd.date_range("2023-04-01", periods=13)
    ma.datasets.load("cement").assign(day=days).to_csv("dated.csv", index=False)
    fit = ("fit", "dated.csv", "y ~ day")
    found = [run(*fit, "--at", f"day={day}", "--json").json for day in ("20230405", "2023-04-05")]
    assert found[0]["targets"][0]["estimate"] == found[1]["targets"][0]["estimate"]
    Path("serial.csv").write_text("day\n45021\n")
    for words in (("--at", "day=45021"), ("--predict", "serial.csv")):
        assert "fitted as dates" in run(*fit, *words).err


def test_the_encoding_applies_to_both_tables(run):
    Path("pl.csv").write_text("y,site\n1,Łódź\n2,Łódź\n4,Płock\n6,Płock\n5,Płock\n", "cp1250")
    words = ("--encoding", "cp1250", "--criterion", "aic", "--predict", "pl.csv", "--json")
    found = run("fit", "pl.csv", "y ~ site", *words).json
    assert found["coefficients"][1]["name"] == "site[T.Łódź]"
    assert len(found["predictions"]) == 5
