"""Rows and values that are not observations, and real ones that only look so."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import modavg as ma
from modavg.design import build_design
from modavg.errors import ModavgError

CASES = Path(__file__).parent / "cases"
CLEAN = pd.read_csv(CASES / "clean.csv")


def read(text, **options):
    return ma.read_table(io.StringIO(text), **options)


def below(frame, **cells):
    return pd.concat([frame, pd.DataFrame([cells])], ignore_index=True)


def summary(frame, kind, **labels):
    return below(frame, **frame[["a", "y"]].agg(kind).round(2), **labels)


def by_site(kind, label):
    groups = [summary(part, kind, site=label(site)) for site, part in CLEAN.groupby("site")]
    return pd.concat(groups, ignore_index=True)


SUMMARIES = {
    "subtotals": (pd.read_csv(CASES / "subtotals.csv"), 3),
    "all sites": (pd.read_csv(CASES / "all_sites.csv"), 1),
    **{
        word: (below(CLEAN, site=word, a=5, y=8), 1) for word in ("Overall", "Avg", "SD", "Total A")
    },
    "bare means": (summary(CLEAN, "mean"), 1),
    "means and no labels at all": (summary(CLEAN[["a", "y"]], "mean"), 1),
    "totals in Finnish": (summary(CLEAN, "sum", site="Yhteensä"), 1),
    "totals on top": (summary(CLEAN, "sum", site="Country")[::-1], 1),
    "Total A": (by_site("sum", lambda site: f"Total {site}"), 3),
    "one group's total": (
        pd.concat([CLEAN[:9], summary(CLEAN[9:15], "sum", site="Total east"), CLEAN[15:]]),
        1,
    ),
    "subtotals under the group's name": (by_site("sum", str), 3),
    "means above each group": (by_site("mean", lambda _: None)[::-1], 3),
}


@pytest.mark.parametrize("name", SUMMARIES)
def test_summaries_are_refused_by_name_from_files_and_frames(name):
    frame, count = SUMMARIES[name]
    for attempt in (
        lambda: read(frame.to_csv(index=False)),
        lambda: build_design("y ~ a", frame),
        lambda: build_design("y ~ a", pl.from_pandas(frame)),
    ):
        with pytest.raises(ModavgError, match="keep_summaries") as error:
            attempt()
        assert error.value.cause.split(" look")[0].count(",") == count - 1
    kept = ma.read_table(frame, keep_summaries=True)
    assert build_design("y ~ a", kept).rows.n_used == len(frame)
    assert not frame.attrs


def test_a_summary_named_in_the_index():
    frame = CLEAN[["a", "y"]].set_axis([f"plot {i}" for i in range(30)])
    frame.loc["Median"] = frame.median()
    with pytest.raises(ModavgError, match="Row 'Median' looks"):
        build_design("y ~ a", frame)
    with pytest.raises(ModavgError, match=r"Row 32 \('Median'\)"):
        read(frame.to_csv())


@pytest.mark.parametrize(
    "cells",
    [[[1, 2]] * 31, pd.period_range("2020", periods=31), pd.array([None] * 31, "null[pyarrow]")],
    ids=["lists", "periods", "nulls"],
)
def test_columns_of_other_things_are_passed_over(cells):
    frame = summary(CLEAN, "sum", site="Total").assign(other=cells)
    with pytest.raises(ModavgError, match="Row 30"):
        ma.read_table(frame, missing=[-999, "none"])
    frame.attrs["notes"] = "the user's own"
    assert build_design("y ~ a", frame[:30]).notes == ()


def test_a_summary_that_is_not_fitted_does_no_harm():
    assert build_design("y ~ a + site", summary(CLEAN, "sum")).rows.n_used == 30


def test_totals_under_a_long_table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(5, 1, (50_000, 2)), columns=["a", "y"])
    with pytest.raises(ModavgError, match="Row 50000 looks"):
        build_design("y ~ a", summary(frame, "sum"))


STATES = "AL AK AZ AR CA CO CT DE FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV SC SD"
REAL = {
    "states": CLEAN.assign(site=STATES.split()),
    "grades": CLEAN.assign(site=["Poor", "Good", "Average"] * 10),
    "directions": below(CLEAN.assign(site=["N", "W", "S"] * 10), site="SE", a=5, y=8),
    "eclipses": CLEAN.assign(site=["Partial", "Annular", "Total"] * 10),
    "centre point": pd.DataFrame(
        {"a": [1, 3, 1, 3, 2], "b": [10, 10, 20, 20, 15], "y": [4.1, 6.3, 5.2, 7.7, 6.1]}
    ),
    "repeated measures": pd.DataFrame(
        {"a": np.repeat(np.arange(200) * 1.37, 3), "y": np.repeat(np.sin(np.arange(200)), 3)}
    ),
}


@pytest.mark.parametrize("name", REAL)
def test_real_rows_pass(name):
    assert build_design("y ~ a", REAL[name]).rows.n_used == len(REAL[name])


def test_small_tables_of_counts_and_rounded_numbers_pass():
    rng = np.random.default_rng(1)
    for _ in range(400):
        shape = rng.integers(5, 40), rng.integers(2, 7)
        values = rng.poisson(3, shape) if rng.random() < 0.5 else rng.normal(5, 1, shape).round(1)
        assert len(ma.read_table(pd.DataFrame(values))) == shape[0]


def test_a_row_that_is_commented_out():
    frame = ma.read_table(CASES / "commented.csv")
    assert frame.to_dict("list") == below(CLEAN, site="east", a=5, y=8).to_dict("list")
    assert "start with # and were left out: 32" in build_design("y ~ a", frame).notes[0]


@pytest.mark.parametrize("n", [30, 3300])
@pytest.mark.parametrize(
    ("first", "line", "is_data"),
    [("site", "#north", False), ("site", "# x", False), ("a", "#5", False), ("site", "#12", True)],
)
def test_a_hash_starts_a_comment_or_a_label(n, first, line, is_data):
    text = pd.concat([CLEAN] * (n // 30))[[first, "y"]].to_csv(index=False) + f"{line},8.5\n"
    assert len(read(text)) == n + is_data


def test_labels_that_all_start_with_a_hash():
    assert len(read("tag,y\n# 1,2\n# 2,3\n# 3,5\n# 4,1\n")) == 4


def test_a_first_row_without_numbers_is_not_units():
    with pytest.raises(ModavgError, match=r"row 2 has 'n\.d\.'"):
        build_design("y ~ x", ma.read_table(CASES / "first_row_nd.csv"))
    for first in ("C,broken,broken", ",n.d.,n.d."):
        assert len(read(f"site,x,y\n{first}\nA,1.5,2\nB,2.5,3\nA,3.5,5\n")) == 4
    declared = ma.read_table(CASES / "first_row_nd.csv", missing="n.d.")
    assert build_design("y ~ x", declared).rows.missing == {"y": 1, "x": 1}
    assert "taken for units" in read("site,x\n,cm\nA,1.5\nB,2.5\n").attrs["notes"][0]


def test_a_code_is_refused_until_it_is_declared():
    path = CASES / "minus999.csv"
    frame = pd.read_csv(path)
    for data in (ma.read_table(path), frame, frame.astype("float32")):
        with pytest.raises(ModavgError, match=r"(?s)'a' has -999 in row.*missing=\[-999\]"):
            build_design("y ~ a + b", data)
    assert build_design("y ~ b", frame).rows.n_used == 120
    assert build_design("y ~ a", ma.read_table(frame, real=[-999])).rows.n_used == 120
    for source, codes in ((path, [-999]), (frame, {"a": -999}), (pl.from_pandas(frame), "-999")):
        design = build_design("y ~ a + b", ma.read_table(source, missing=codes))
        slope = np.linalg.lstsq(design.matrix, design.response, rcond=None)[0][1]
        assert slope == pytest.approx(1.06, abs=0.005)
    assert frame.a.min() == -999


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("code", [-9999, 9999, -99, 99, 999, -999.9, -32768])
def test_the_usual_codes(code, dtype):
    frame = CLEAN.assign(a=CLEAN.a.mask(CLEAN.index == 7, code).astype(dtype))
    with pytest.raises(ModavgError, match=f"has {code} in row 7"):
        build_design("y ~ a", frame)
    assert ma.read_table(frame, missing=[code]).a.isna().sum() == 1
    assert build_design("y ~ a", ma.read_table(frame, real=[code])).rows.n_used == 30


@pytest.mark.parametrize(
    "values",
    [
        (18, 40, 71, 99),
        (92, 95, 99, 99),
        (975, 980, 999),
        (999, 1013, 1020),
        (-99, -60, 5),
        (0, 99),
    ],
)
def test_real_nines_pass(values):
    assert build_design("y ~ a", CLEAN.assign(a=np.resize(values, 30))).rows.n_used == 30


def test_a_skewed_count_may_be_99():
    assert build_design("y ~ a", CLEAN.assign(a=[*range(15), *range(14), 99])).rows.n_used == 30


def test_a_code_may_be_a_level_or_a_group():
    frame = CLEAN.assign(a=[1, 2, 999] * 10)
    assert build_design("y ~ C(a)", frame).rows.n_used == 30
    assert build_design("y ~ site + (1 | a)", frame).rows.n_used == 30


def test_codes_among_labels_and_dates():
    text = "g,day,y\na,2024-01-02,1\n-999,unknown,2\nb,2024-01-05,4\nc,2024-01-06,8\n"
    frame = read(text, missing=[-999, "unknown"])
    assert frame.loc[3].isna().tolist() == [True, True, False]
    assert frame.day.dtype.kind == "M"


def test_a_sparse_column_must_be_asked_for():
    frame = ma.read_table(CASES / "sparse_notes.csv")
    with pytest.raises(ModavgError, match=r"(?s)'notes' would cost 110 of 120.*\. - notes"):
        build_design("y ~ .", frame)
    assert build_design("y ~ . - notes", frame).rows.n_used == 120
    assert build_design("y ~ . + notes", frame).rows.n_used == 10


@pytest.mark.parametrize("name", ["S.No", "Sr. No.", "Serial", "record_number", "Tree no", "FID"])
def test_counters(name):
    with pytest.raises(ModavgError, match="identifier"):
        build_design("y ~ .", CLEAN.assign(**{name: range(1, 31)}))


def test_a_count_is_no_counter():
    assert build_design("y ~ .", CLEAN.assign(seed_number=np.arange(30) * 7 + 3)).rows.n_used == 30


def test_a_repeated_name_matters_only_when_it_is_used():
    frame = ma.read_table(CASES / "repeated_header.csv")
    criteria = ma.all_subsets("y ~ x", frame).models()["criterion"]
    assert criteria.tolist() == pytest.approx([94.8175, 96.9575], abs=1e-4)
    for formula in ("y ~ x + note", "y ~ ."):
        with pytest.raises(ModavgError, match="named 'note'"):
            build_design(formula, frame)


@pytest.mark.parametrize("name", ["hash_header.csv", "numbered_columns.csv"])
def test_headers_that_look_like_comments_or_data(name):
    frame = ma.read_table(CASES / name)
    assert (len(frame), list(frame)) == (6, list(pd.read_csv(CASES / name)))


@pytest.mark.parametrize("repeats", [1, 2000])
def test_long_identifiers_stay_distinct(repeats):
    frame = read("id,y\n" + "12345678901234567891,1\n12345678901234567892,2\n" * repeats)
    assert frame["id"].nunique() == 2


def test_a_total_that_sorting_moved_deep_into_the_table():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": ["Sussex", "Wales"] * 1000, "y": rng.gamma(2, size=2000)})
    data.loc[2000] = "Total", data["y"].sum()
    with pytest.raises(ma.ModavgError, match=r"Row 2000 \('Total'\)"):
        ma.read_table(data.sort_values("site"))


def test_an_accent_typed_in_two_ways_is_one_level():
    data = {
        "y": [1.0, 2, 4, 3, 7],
        "site": ["K\u00f6ln", "Ko\u0308ln", "Bonn", "Bonn", "K\u00f6ln"],
    }
    assert ma.all_subsets("y ~ site", data).design.levels["site"] == ("Bonn", "K\u00f6ln")


@pytest.mark.parametrize("repeats", [1, 300])
def test_plots_numbered_past_nine_stay_distinct(repeats):
    frame = read("plot,y\n" + "".join(f"3.{k},{k * 7 % 11}\n" for k in range(1, 13)) * repeats)
    assert frame["plot"].nunique() == 12
    assert read("x,y\n3.1,1\n3.10,2\n3.25,4\n")["x"].tolist() == [3.1, 3.1, 3.25]


def test_a_label_that_looks_missing_can_be_real():
    file = io.StringIO("y,continent\n1,NA\n2,EU\nNA,AS\n4,\n")
    frame = ma.read_table(file, real=["NA"])
    assert (frame["continent"].tolist()[:3], frame.count().tolist()) == (["NA", "EU", "AS"], [3, 3])


@pytest.mark.parametrize("code", [65535, 1e20, 9.96921e36, -3.4e38, -6999])
def test_what_instruments_fill_gaps_with(code):
    data = {"y": [1.0, 2, 4, 3, 7], "x": [10.5, code, 12.5, 11, 14]}
    with pytest.raises(ma.ModavgError, match="code for a missing value"):
        ma.all_subsets("y ~ x", data)


def test_a_code_among_the_weights():
    data = {"y": [1.0, 2, 4, 3, 7], "x": [1, 5, 2, 4, 4], "w": [2, 3, 9999, 2, 1]}
    with pytest.raises(ma.ModavgError, match="'w' has 9999"):
        ma.all_subsets("y ~ x", data, weights="w")


def test_dates_written_as_numbers():
    days = [20240129, 20240130, 20240131, np.nan, 20240201, 20240202]
    data = pd.DataFrame({"y": [1.0, 2, 4, 3, 7, 5], "day": days})
    with pytest.raises(ma.ModavgError, match="like 2024-01-29"):
        ma.all_subsets("y ~ day", data)
    for formula, day in (("y ~ as.numeric(day)", data.day), ("y ~ day", data.day + 20)):
        assert ma.all_subsets(formula, data.assign(day=day)).n_obs == 5


def test_nines_beside_a_short_scale():
    y = [1.0, 2, 4, 3, 7, 5, 8]
    for answers in ([0, 1, 1, 0, 9, 9, 9], [1, 2, 3, np.nan, 9, 9, 9]):
        with pytest.raises(ModavgError, match="has 9 in row 4 and 2 more"):
            build_design("y ~ x", {"y": y, "x": answers})
    for real in ([1, 3, 1, 3, 9, 9, 9], [0, 1, 2, 3, 9, 9, 9], [1, 2, 3, 4, 5, 9, 9]):
        assert build_design("y ~ x", {"y": y, "x": real}).rows.n_used == 7


def test_nine_is_a_real_count_in_a_response():
    data = pd.DataFrame({"y": [0, 1, 9, 0, 1, 9, 1, 9, 0], "x": [1.0, 2, 4, 3, 7, 5, 8, 6, 2]})
    assert ma.all_subsets("y ~ x", data, family="poisson").n_obs == 9
    assert ma.candidates(["y ~ 1", "y ~ x"], data, family="poisson").n_obs == 9
    assert build_design("cbind(y, 12 - y) ~ x", data).rows.n_used == 9
    for formula, family in (("y ~ x", "gaussian"), ("y ~ x", "binomial"), ("x ~ y", "poisson")):
        with pytest.raises(ModavgError, match="has 9 in row 2 and 2 more"):
            ma.all_subsets(formula, data, family=family)
    with pytest.raises(ModavgError, match="has 999 in row 2"):
        ma.all_subsets("y ~ x", data.replace(9, 999), family="poisson")


def test_only_an_assumed_encoding_is_noted():
    text = "site,y\nŁódź,1\nPłock,2\n"
    (note,) = ma.read_table(io.BytesIO(text.encode("cp1250"))).attrs["notes"]
    assert "Windows-1252" in note
    assert not ma.read_table(io.BytesIO(text.encode("cp1250")), encoding="cp1250").attrs
    assert not read(text).attrs
