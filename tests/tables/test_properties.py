import csv
import io
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from modavg.errors import ModavgError
from modavg.tables import read_table
from modavg.tables.labels import fold

LABELS = st.sampled_from(
    ["north", "open field", "None", "wet, cold", 'a "b"', "Köln", "it's", "a;b"]
)
NUMBERS = st.floats(-1e9, 1e9) | st.integers(-999, 9999)
PIECES = [*",;\t \"\n\r'#%-.01", "1,500", "1.5", "NA", "x", "y", "é", "2024-01-02", "\0", "\n1,2"]


@settings(max_examples=150)
@given(
    rows=st.lists(st.tuples(LABELS, NUMBERS, NUMBERS), min_size=2, max_size=8),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", ",,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], [["Survey 2020"]], [["Survey", "", ""], []]]),
    footer=st.sampled_from([[], [[], ["Source: own work"]]]),
    ending=st.sampled_from(["\n", "\r\n"]),
    pad=st.sampled_from(["", " "]),
)
def test_any_way_of_saving_gives_the_values_back(rows, style, encoding, title, footer, ending, pad):
    delimiter, mark = style
    rows = [("north", 0.5, 1), *rows]
    cells = [[g + pad, *(pad + str(v).replace(".", mark) for v in values)] for g, *values in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
    writer.writerows([*title, ["g", "x", "y"], *cells, *footer])
    frame = read_table(io.BytesIO(text.getvalue().encode(encoding)), keep_summaries=True)
    assert list(frame.columns) == ["g", "x", "y"]
    assert list(frame.itertuples(index=False, name=None)) == rows
    assert frame.index[0] == len(title) + 2


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode) | st.binary())
def test_any_bytes_give_a_table_or_our_own_error(content):
    with suppress(ModavgError):
        frame = read_table(io.BytesIO(content), columns=["y"])
        assert not frame.empty
        assert frame.columns.is_unique
        assert frame.index.is_monotonic_increasing


@given(st.text())
def test_fold_is_stable_and_ignores_padding(text):
    assert fold(fold(text)) == fold(text) == fold(f" {text}\t")


def test_fold_joins_spellings_and_keeps_distinctions():
    assert fold("Open\u00a0 FIELD\u200b") == "open field"
    assert fold("µg e\u0301") == fold("μG É")
    assert fold("é") != fold("e")
