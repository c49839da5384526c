import base64
import html
import re
from xml.etree import ElementTree

import pytest

import modavg as ma


def part(page, name):
    return html.unescape(re.search(f'id="{name}">(.*?)</', page, re.DOTALL)[1])


def test_the_recipe_reproduces_the_page(tmp_path, monkeypatch):
    data = ma.datasets.load("cement")
    fit = ma.all_subsets("y ~ x1 + x3", data, criterion="bic").subset(delta=9)
    fit.report(
        tmp_path / "out.html",
        ma.mean_at({"x1": data["x1"].max()}),
        level=0.9,
        tables=ma.slopes_table("x1", by="x3", at={"x3": (5, 9)}),
    )
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert str(tmp_path) not in page
    assert ma.__version__ in page

    (tmp_path / "again").mkdir()
    monkeypatch.chdir(tmp_path / "again")
    exec(part(page, "recipe"), {"data": data})
    assert (tmp_path / "again" / "out.html").read_text(encoding="utf-8") == page


def test_a_report_without_a_global_model_rests_on_the_candidates(no_global, tmp_path):
    no_global.report(tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "If one of the candidates is right" in part(page, "methods")
    assert "global model is right" not in page
    assert all(f">x{i}<" in page for i in range(100))
    pictures = re.findall('base64,([^"]+)', page)
    assert len(pictures) == 3
    for picture in pictures:
        assert ElementTree.fromstring(base64.b64decode(picture)).tag.endswith("svg")


def test_a_report_never_replaces_a_table(cement, tmp_path):
    table = tmp_path / "data.csv"
    table.write_text("y,x\n")
    for path in (table, tmp_path, tmp_path / "absent" / "out.html"):
        with pytest.raises(ma.ModavgError):
            cement.report(path)
    assert table.read_text() == "y,x\n"
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.parametrize("name", ["report.pdf", "report.DOCX"])
def test_a_report_is_not_written_under_the_name_of_another_format(cement, tmp_path, name):
    with pytest.raises(ma.ModavgError, match="web page"):
        cement.report(tmp_path / name)
    assert not list(tmp_path.iterdir())
