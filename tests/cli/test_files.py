"""What the command reads besides the model, and what it leaves in a folder."""

import csv
import io
import os
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import modavg as ma
from modavg.report import export

CASES = Path(__file__).parents[1] / "tables" / "cases"
CEMENT = ("fit", "cement.csv", "y ~ x1 + x2")
CODED = ("fit", CASES / "minus999.csv", "y ~ a + b")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def rows(path):
    return list(csv.reader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize("source", ["file", "stdin"])
def test_columns_pass_through_predict_unchanged(run, source, monkeypatch):
    given = CASES / "new_rows.csv"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given.read_bytes())))
    new = given if source == "file" else "-"
    assert run(*CODED, "--missing", -999, "--predict", new, "--csv", "out").code == 0
    written = rows("out/predictions.csv")
    first = written[0].index("ID")
    assert [row[first : first + 7] for row in written[1:]] == rows(given)[1:]


def test_row_names_negative_numbers_and_decimal_commas_pass_through(run):
    Path("new.csv").write_text(";x1;x2;tag\nr1;-1,50;40;007\nmean;2;NA;1,50 m\n")
    run(*CEMENT, "--predict", "new.csv", "--csv", "out")
    written = pd.read_csv("out/predictions.csv", dtype=str)
    assert written[["column_1", "x1", "tag"]].to_numpy().tolist() == [
        ["r1", "-1.50", "007"],
        ["mean", "2", "1,50 m"],
    ]


def test_long_integers_pass_through_from_parquet(run):
    pq.write_table(pa.table({"id": [2**62 + 1, None], "x1": [1, 2], "x2": [4, 5]}), "new.parquet")
    run(*CEMENT, "--predict", "new.parquet", "--csv", "out")
    assert str(2**62 + 1) in rows("out/predictions.csv")[1]


def test_a_folder_holds_one_analysis_and_other_files_stay(run, monkeypatch):
    run(*CEMENT, "--csv", "fresh")
    usual = export.as_csv
    with monkeypatch.context() as patch:
        patch.setattr(export, "as_csv", lambda *given: {**usual(*given), "further.csv": "a\n1\n"})
        run("fit", "cement.csv", "y ~ .", "--at", "x1=3", "--predict", "cement.csv", "--csv", "out")
    assert {"further.csv", "targets.csv", "predictions.csv"} < contents("out").keys()
    Path("out/mine.csv").write_text("mine")
    Path("out/targets.csv").write_text("annotated")
    assert run(*CEMENT, "--csv", "out").code == 0
    assert contents("out") == contents("fresh") | {"mine.csv": b"mine", "targets.csv": b"annotated"}


@pytest.mark.parametrize("used_before", [False, True])
def test_a_table_that_is_not_ours_is_never_replaced(run, used_before):
    run(*CEMENT, "--csv", "out") if used_before else Path("out").mkdir()
    Path("out/models.csv").write_text("someone's work")
    before, outcome = contents("out"), run(*CEMENT, "--csv", "out")
    assert (outcome.code, contents("out")) == (2, before)
    assert "'models.csv', which modavg did not write" in outcome.err


def test_an_earlier_table_that_is_now_an_input_stays(run):
    run(*CEMENT, "--predict", "cement.csv", "--csv", "out")
    before = contents("out")["predictions.csv"]
    assert run("fit", "out/predictions.csv", "y ~ x3", "--csv", "out").code == 0
    assert contents("out")["predictions.csv"] == before


def test_a_full_disk_changes_nothing(run, monkeypatch):
    run(*CEMENT, "--at", "x1=3", "--csv", "out")
    before, calls = contents("out"), iter(range(99))

    def sync(_):
        if next(calls) % 3 == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    for folder in ("out", "new"):
        assert "No space" in run("fit", "cement.csv", "y ~ x4", "--csv", folder).err
    assert contents("out") == before
    assert not Path("new").exists()


@pytest.mark.parametrize("flags", ["--missing -999", "--missing a=-999", "--missing=n.d.,-999"])
def test_missing_codes(run, flags):
    found = run(*CODED, *flags.split(), "--json").json
    assert found["missing"] == {"a": 6}
    assert found["coefficients"][1]["estimate"] == pytest.approx(1.06, abs=0.005)


def test_what_looks_like_a_code_or_a_total_needs_a_word(run):
    assert "--missing -999" in run(*CODED).err
    assert "no column 'c'" in run(*CODED, "--missing", "c=-999").err
    assert run(*CODED, "--real", -999, "--json").json["n_obs"] == 120
    totals = ("fit", CASES / "subtotals.csv", "y ~ a")
    assert "--keep-summaries" in run(*totals).err
    assert run(*totals, "--keep-summaries", "--json").json["n_obs"] == 33


def test_notes_reach_the_json_and_the_folder(run):
    data = ma.datasets.load("cement").assign(site=["Łódź", "Płock"] * 6 + [None])
    data.loc[0, "x1"] = -999
    data.to_csv("old.csv", index=False)
    data[:2].to_csv("new.csv", index=False)
    flags = ("--missing", "-999", "--predict", "new.csv", "--csv", "out", "--json")
    notes = run("fit", "old.csv", "y ~ x1 + site", *flags).json["notes"]
    assert notes == pd.read_csv("out/notes.csv")["note"].tolist()[:-1]
    assert sum("read as missing" in note for note in notes) == 2
    assert any("dropped" in note for note in notes)
