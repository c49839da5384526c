"""An interval with no limit on one side, as under separation, in every kind of output."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import modavg as ma
from modavg.report import export, findings
from modavg.report.plots import canvas


@pytest.fixture(scope="module")
def fit():
    """Nothing was seen on clay."""
    seen = [0] * 8 + [3, 5, 2, 4, 6, 3, 4, 5] + [7, 9, 6, 8, 5, 7, 9, 8]
    data = {"seen": seen, "soil": np.repeat(["clay", "loam", "sand"], 8)}
    return ma.all_subsets("seen ~ soil", data, family="poisson")


@pytest.fixture
def ax():
    return Figure().subplots()


def test_text_says_what_an_infinite_limit_means(fit):
    shown = fit.summary("soil[T.loam]")
    assert re.search(r"^soil\[T.loam\] .* inf$", shown, re.MULTILINE)
    assert shown.count("An infinite limit means") == 2
    assert "length" not in shown  # there is no finite global interval to compare with


def test_the_report_has_the_sign_for_infinity(fit, tmp_path):
    fit.report(tmp_path / "page.html", "soil[T.loam]")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(part in page for part in (" to ∞)", ">∞</td>", ">-∞</td>", r"$-\infty$"))
    assert "left open on that side" in page
    assert not re.search(r">-?inf<|\bnan\b", re.sub(r"base64,[^>]*", "", page))


def test_json_is_strict_and_csv_reads_back(fit):
    found = findings.gather(fit, ["soil[T.loam]"], findings.Options())
    loam = json.loads(export.as_json(found), parse_constant=pytest.fail)["coefficients"][1]
    assert loam["upper"] is None
    assert loam["lower"] < loam["estimate"]
    table = pd.read_csv(io.StringIO(export.as_csv(found)["coefficients.csv"]))
    assert (table["lower"][0], table["upper"][1]) == (-np.inf, np.inf)


@pytest.mark.parametrize(("baseline", "edges"), [("clay", [1, 1]), ("sand", [0])])
def test_a_bar_with_no_limit_is_an_arrow_to_the_edge(fit, ax, baseline, edges):
    ma.plots.contrasts(fit, "soil", baseline=baseline, scale="ratio", ax=ax)
    assert [arrow.xy[0] for arrow in ax.texts] == edges
    assert all(arrow.xycoords[0] == "axes fraction" for arrow in ax.texts)
    assert np.isfinite(ax.collections[0].get_segments()).all()
    assert 1e-4 < ax.get_xlim()[0] < ax.get_xlim()[1] < 1e4


def test_a_band_with_no_limit_reaches_the_edge(ax):
    canvas.bands(ax, [(np.arange(3), np.array([[1, 2, 3], [4, np.inf, np.inf]]), "black")])
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.max() == ax.get_ylim()[1] > 4
    assert heights.min() == 1
