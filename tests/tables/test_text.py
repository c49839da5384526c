import io
import sys

import numpy as np
import pandas as pd
import pytest

from modavg import datasets
from modavg.errors import ModavgError
from modavg.tables import limits, read_table

CLEAN = "site,mass,count\nNorth,1.5,3\nSouth,2.25,0\nNorth,-4,12\nEast,0.125,7\n"
EXPECTED = {
    "site": ["North", "South", "North", "East"],
    "mass": [1.5, 2.25, -4.0, 0.125],
    "count": [3, 0, 12, 7],
}
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "".join("".join(f"{c:>9}" for c in r.split(",")) + "\n" for r in CLEAN.split()),
    "aligned with a title": "Birds of the north coast\n" + CLEAN.replace(",", "  "),
    "semicolons and commas": GERMAN,
    "tabs and commas": GERMAN.replace(";", "\t"),
    "spaces and commas": GERMAN.replace(";", " "),
    "sep line": "sep=;\n" + GERMAN,
    "padded": CLEAN.replace(",", " ,  "),
    "quoted": "".join('"' + row.replace(",", '","') + '"\n' for row in CLEAN.split()),
    "title": "Bird survey\n\n" + CLEAN,
    "padded title": "Bird survey,,\nYear,2020,\n,,\n" + CLEAN,
    "title with commas": "Birds, north coast, spring\n\n" + CLEAN,
    "comments": "# made by a logger, v2, today\n" + HEADER + "# calibrated\n" + BODY,
    "group header": ",Measured,Measured\n" + CLEAN,
    "units": HEADER + ",g,n\n" + BODY,
    "bracketed units": HEADER + "(name),(g),(-)\n" + BODY,
    "blank rows": HEADER + "\n" + ",,\n".join(ROWS) + "\n\n",
    "blank columns": "".join(f",{row.replace(',', ',,')},\n" for row in CLEAN.split()),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "footnote": CLEAN + "* weighed wet\n",
    "padded footnotes": CLEAN + ",,\nSource: survey 2020,,\nChecked,,\n",
    "footnote with commas": CLEAN + "\nWet mass, in grams, at dawn\n",
    "repeated header": HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]),
    "write.csv": '"",' + HEADER + "".join(f'"{i + 1}",{row}' for i, row in enumerate(ROWS)),
    "write.table": '"site" "mass" "count"\n'
    + "".join(f'"{i + 1}" {row.replace(",", " ")}' for i, row in enumerate(ROWS)),
    "minus sign": CLEAN.replace("-", "−"),
}


def read(text, **options):
    return read_table(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def column(*cells, separator="\t", **options):
    rows = [f"{i}{separator}{cell}\n" for i, cell in enumerate(cells)]
    return read(f"id{separator}x\n" + "".join(rows), **options)["x"]


@pytest.mark.parametrize("hints", [(), ("MASS", "log", "count")])
@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_file(name, hints):
    assert read(SAME[name], columns=hints).to_dict("list") == EXPECTED


@pytest.mark.parametrize("name", datasets.names())
def test_agrees_with_pandas_on_clean_data(name):
    data = datasets.load(name)
    pd.testing.assert_frame_equal(read(data.to_csv(index=False)).reset_index(drop=True), data)


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        *((e, ["Köln", "µg", "北"]) for e in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
        ("utf-16-le", ["Köln", "Åby"]),
        ("cp1252", ["Köln", "Gießen", "Zürich"]),
        ("cp1252", ["forêt", "rivière", "pré"]),
        ("cp1252", ["São Paulo", "Añasco", "Tromsø"]),
        ("cp1252", ["5 °C", "µg", "€"]),
    ],
)
def test_encodings(encoding, labels):
    text = "site;y\n" + "".join(f"{label};{i},5\n" for i, label in enumerate(labels))
    assert read(text.encode(encoding)).site.tolist() == labels


@pytest.mark.parametrize(("encoding", "label"), [("cp1250", "Łódź"), ("Windows-1251", "болото")])
def test_a_named_encoding(encoding, label):
    content = f"site;y\n{label};1,5\n".encode(encoding)
    assert read(content, encoding=encoding).site.tolist() == [label]
    with pytest.raises(ModavgError, match=r"encoding is not utf-8(?s:.*)--encoding"):
        read(content, encoding="utf8")


@pytest.mark.parametrize("encoding", ["klingon", "base64", "", 1250])
def test_a_name_that_is_no_encoding(encoding):
    with pytest.raises(ModavgError, match="no text encoding"):
        read(CLEAN, encoding=encoding)


def test_an_accent_far_into_the_file():
    text = "site,y\n" + "Bonn,1\n" * 20_000 + "Köln,2\n"
    assert read(text.encode("cp1252")).site.iloc[-1] == "Köln"
    with pytest.raises(ModavgError, match=r"not utf-8: it has .*K\ufffdln"):
        read("Åby, a title\n".encode() + text.encode("cp1252"))


def test_index_holds_the_row_numbers():
    assert read("Title\n\n" + HEADER + "\n".join(ROWS)).index.tolist() == [4, 6, 8, 10]


def test_hints_see_past_a_preamble_of_numbers():
    preamble = "lat,51.5,0\nlon,0.12,0\n\n"
    assert read(preamble + CLEAN, columns=["mass", "site"]).to_dict("list") == EXPECTED


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "#N/A", ".", "-", "null", "#DIV/0!"])
def test_missing_numbers(spelling):
    np.testing.assert_array_equal(column(spelling, "1.5", "2"), [np.nan, 1.5, 2])


def test_labels_that_look_missing_stay():
    labels = ["None", "Na", "-", "+", "null", "TRUE"]
    assert column(*labels).tolist() == labels


def test_a_table_of_labels():
    assert read("a,b\nx,x\ny,z\n").to_dict("list") == {"a": ["x", "y"], "b": ["x", "z"]}


def test_one_column_with_decimal_commas():
    assert read("body mass\n1,5\n2,25\n3,75\n").to_dict("list") == {"body mass": [1.5, 2.25, 3.75]}


@pytest.mark.parametrize("stray", ["n.d.", "<0,01"])
def test_stray_text_stays_beside_readable_numbers(stray):
    assert column(stray, "1,5", "2,25", separator=";").tolist() == [stray, "1.5", "2.25"]


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,500", "2,25"], {}, [1.5, 2.25]),
        (["1,500", "2.25"], {}, [1500, 2.25]),
        (["1,500", "0,250"], {}, [1.5, 0.25]),
        (["1,500", "1,200,000"], {}, [1500, 1200000]),
        (["1.500", "1.234,5"], {}, [1500, 1234.5]),
        (["1.500", "2.250"], {}, [1.5, 2.25]),
        (["1,500", "2"], {"decimal": ","}, [1.5, 2]),
        (["1,500", "2"], {"decimal": "."}, [1500, 2]),
        (["1\u00a0500,5", "1'000"], {}, [1500.5, 1000]),
        (["1,5E-03", "+2"], {}, [0.0015, 2]),
        (["12.5%", "7 %"], {}, [12.5, 7]),
        (["$1,200.50", "-$3"], {}, [1200.5, -3]),
        (["0", "12%"], {}, [0, 12]),
        (["\u20132.5", "\u20101"], {}, [-2.5, -1]),
        (["12%", "0.5"], {}, ["12%", "0.5"]),
        (["1.500", "2.5"], {"decimal": ","}, ["1.500", "2.5"]),
    ],
)
def test_number_spellings(cells, options, values):
    assert column(*cells, **options).tolist() == values


def test_one_column_settles_the_mark_for_another():
    assert read("a;b\n1,500;0,5\n2,250;1\n").a.tolist() == [1.5, 2.25]


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-02", "2024-03-15"),
        ("2024/3/2", "2024/3/15"),
        ("02.03.2024", "15.03.2024"),
        ("02/03/2024", "15/03/2024"),
        ("3/2/2024 0:00", "3/15/2024 0:00"),
        ("2-Mar-2024", "15-Mar-2024"),
        ("March 2, 2024", "March 15, 2024"),
        ("2024-03-02T01:00:00+01:00", "2024-03-15T00:00:00Z"),
    ],
)
def test_dates(cells):
    assert column(*cells).tolist() == [pd.Timestamp(2024, 3, 2), pd.Timestamp(2024, 3, 15)]


def test_ambiguous_dates_are_not_guessed():
    assert column("01/02/2024", "03/04/2024").tolist() == ["01/02/2024", "03/04/2024"]


def test_a_cell_of_several_lines():
    frame = read('y,note,x\n1,"wet,\ncold, windy",2\n3,dry,4\n')
    assert frame.note.to_dict() == {2: "wet,\ncold, windy", 3: "dry"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (" \n\n", "empty"),
        (HEADER, "no rows of data"),
        (BODY, "no header: row 1"),
        (bytes(range(256)) * 9, "binary"),
        (b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03abc", "binary"),
        (CLEAN + "West\0,1,2\n", "Row 6 has a NUL"),
        (CLEAN + "West,1\n" + BODY, "row 6 has 2 cells"),
        (CLEAN + "West,1,5,2\n", "row 6 has 4 cells"),
        ("a,b\n1,2,5\n2,3,5\n3,1,5\n", "row 2 has 3 cells"),
        (CLEAN + '"West,1,2\n' + BODY, "quotation mark in row 6"),
        (CLEAN + "Total,-0.125,22\n", r"Row 6 \('Total'\)"),
        ("a\tb\n1,500\t1\n2,250\t2\n", r"'1,500' \(column 'a', row 2\)(?s:.*)--decimal"),
        ("a;b\n1.500;1\n2.250;2\n", "decimals or for thousands"),
        ("a;b\n1,5;1.5\n2,5;2\n", "point in '1.5'.*comma in '1,5'"),
        ("x" * 2_000_000, "bytes in one line"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(ModavgError, match=message):
        read(content)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS"])
def test_limits(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ModavgError, match="more than 2 "):
        read(CLEAN)


def test_sources(tmp_path, monkeypatch):
    path = tmp_path / "really text.xls"
    path.write_text(CLEAN)
    stream = io.BytesIO(CLEAN.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for source in (path, str(path), "-", stream, io.StringIO(CLEAN)):
        assert read_table(source).to_dict("list") == EXPECTED
    assert not stream.closed


def test_bad_sources_and_options(tmp_path):
    for source in (tmp_path, tmp_path / "absent.csv", 3, "a\0b"):
        with pytest.raises(ModavgError):
            read_table(source)
    with pytest.raises(ModavgError, match="decimal mark"):
        read(CLEAN, decimal=";")
    with pytest.raises(ModavgError, match="no sheets"):
        read(CLEAN, sheet="Data")


@pytest.mark.parametrize(
    ("below", "cause"),
    [
        ("Mean,4.5,1\nSD,2,0\nSE,1,0\nMin,1,1\nMax,8,1\n", r"Rows 10 \(.Mean.\), 11.*14"),
        (",36,8\n", "Row 10 looks"),
    ],
)
def test_summaries_under_the_data_are_refused(below, cause):
    table = "site,y,x\n" + "".join(f"{'ab'[i % 2]},{i},1\n" for i in range(1, 9))
    with pytest.raises(ModavgError, match=cause):
        read(table + below)
    assert len(read(table + ",36,7\n")) == len(read(table + "a,36,8\n")) == 9
