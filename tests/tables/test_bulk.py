import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from modavg.errors import ModavgError
from modavg.tables import bulk, delimited, read_table

N = 3200
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {"g": RNG.choice(["a", "ö c", "None"], N), "x": RNG.normal(size=N), "k": RNG.poisson(4, N)}
)
DATA.loc[[5, N - 7], "x"] = np.nan
TEXT = DATA.to_csv(index=False, lineterminator="\n")
GERMAN = TEXT.replace(",", ";").replace(".", ",")


def outcome(content):
    try:
        return read_table(io.BytesIO(content)).to_csv()
    except ModavgError as error:
        return error.cause


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(bulk, "_BLOCK_BYTES", 10_000)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        ("Title\n\n" + TEXT + "\n\n").replace("\n", "\r\n").encode("utf-16"),
        GERMAN.encode("cp1252"),
        DATA.to_csv().encode("utf-8-sig"),
    ],
    ids=["clean", "titled", "german", "row names"],
)
def test_regular_files_are_read_exactly_without_going_row_by_row(content, monkeypatch):
    monkeypatch.delattr(delimited, "gather")
    frame = read_table(io.BytesIO(content)).reset_index(drop=True)
    pd.testing.assert_frame_equal(frame, DATA, check_exact=True)


LATE = [
    "\n,,\na,1,2\n",
    "a,n.d.,2\n",
    "a, 1.5 , NA \n",
    "a,1\n",
    "Footnote,,\n",
    "Footnote\n",
    "g,x,k\na,1,2\n",
    'a,"1,500",2\n',
    '"a\nb",1,2\n',
    '"a,1,2\nb,1,2\n',
    ' "a",1,2\n',
    "Total,1,2\n",
    "a,Infinity,2\n",
    "a,1,0x1F\n",
]


@pytest.mark.parametrize(
    "text",
    [TEXT + late for late in LATE]
    + ["a;b\n" + "1;2\n" * N + late for late in ("1.500;2\n", "1,500;2\n", "1,5;2\n", "0x1F;2\n")]
    + [GERMAN + "a;1.500;2\n", "a,b\n1,2\n" + "\n" * N, '"Two\nlines"\n' + TEXT],
    ids=lambda text: repr(text[-18:]),
)
def test_late_surprises_give_the_row_by_row_result(text, monkeypatch):
    quick = outcome(text.encode())
    monkeypatch.setattr(delimited, "read_in_bulk", lambda *_: None)
    assert quick.splitlines() == outcome(text.encode()).splitlines()


@pytest.mark.parametrize(
    ("late", "more"),
    [("a,n.d.,2\n", 1), ("a,1,<2\nb,2,3\n", 2), ("\nOur survey\nIn g\n", 0), ("Note,,\n", 0)],
)
def test_footnotes_and_stray_cells_do_not_send_the_whole_file_row_by_row(late, more, monkeypatch):
    monkeypatch.delattr(delimited, "gather")
    frame = read_table(io.BytesIO((TEXT + late).encode()))
    assert len(frame) == N + more
    np.testing.assert_array_equal(frame["x"][:N].astype(float), DATA["x"])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_labels_alone_and_cells_of_several_lines_are_read_in_blocks(ending, monkeypatch):
    data = DATA[["g"]].assign(note=RNG.choice(["dry", "wet,\ncold", 'a "b"\n\nc'], N))
    monkeypatch.delattr(delimited, "gather")
    text = data.to_csv(index=False, lineterminator="\n").replace("\n", ending)
    frame = read_table(io.BytesIO(text.encode()))
    pd.testing.assert_frame_equal(frame, data.set_axis(np.arange(2, N + 2)))


LABELS = "g,x,k\n" + "".join(f"{g},{g}s,k{i}\n" for i, g in enumerate(DATA["g"]))
ODD = [*LATE, "\n", ",,\n", "# remark\n", "b,,\n", "NA,NA,NA\n", 'a,"1,5",2\n', "a,.5,+2\n"]
ODD += ['5" nail,1,2\n', '"a\n\nb",1,2\n', "\ufeffg,x,k\n", "#a,1,2\n", "# remark,,\n"]


@given(
    st.lists(st.tuples(st.integers(N - 30, N + 1), st.sampled_from(ODD)), max_size=4),
    st.integers(5_000, 100_000),
    st.sampled_from([TEXT, LABELS]),
)
@settings(suppress_health_check=list(HealthCheck))
def test_the_edges_of_blocks_change_nothing(surprises, extra, text):
    lines = text.splitlines(keepends=True)
    edge = len("".join(lines[1 : surprises[0][0] if surprises else N]).encode())
    for position, line in surprises:
        lines.insert(position, line)
    content = "".join(lines).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bulk, "_BLOCK_BYTES", edge + extra % 40 - 20 if extra % 3 else extra)
        quick = outcome(content)
        patch.setattr(delimited, "read_in_bulk", lambda *_: None)
        assert quick.splitlines() == outcome(content).splitlines()
