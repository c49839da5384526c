import dataclasses
import math
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from modavg import ModavgError, NestedPair
from modavg.coverage.pair import outer
from modavg.report import plots

PAIR = NestedPair(m=10, p=3, rho=0.9)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        *[({"m": m}, "m must be") for m in (0, 2.5, math.nan, -math.inf, "9", 10**13, 10**400)],
        *[({"p": p}, "p must be") for p in (0, 1.5, math.inf, None)],
        *[({"rho": rho}, "correlation") for rho in (1.01, -2, math.nan, "0.5")],
        ({"m": 2, "criterion": "aicc"}, "AICc needs m ≥ 3"),
        ({"m": math.inf, "criterion": "bic"}, "BIC has no limit"),
        ({"criterion": "dic"}, "no criterion"),
        ({"criterion": lambda x, y: 1 + x}, "C1"),
    ],
)
def test_impossible_settings(change, cause):
    with pytest.raises(ModavgError, match=cause):
        dataclasses.replace(PAIR, **change)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: PAIR.coverage([0, math.nan]), "missing"),
        (lambda: PAIR.centre("one"), "not numeric"),
        (lambda: PAIR.coverage(0, method="mato"), "no method"),
        (lambda: PAIR.min_coverage(level=95), "level"),
        (lambda: PAIR.weight_exceeds(1), "epsilon"),
        (lambda: NestedPair.from_rho_hc(m=5, p=3, rho_hc=math.nan), "rho_hc"),
        (lambda: plots.coverage_curve(PAIR, method=[]), "empty"),
        (lambda: plots.bound_curve(0.9), "NestedPair"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(ModavgError, match=cause):
        call()


def test_results_out_of_reach_are_refused():
    with pytest.raises(ModavgError, match="rounding decides"):
        NestedPair(m=3, p=5, rho=1, criterion="aicc").coverage(0)
    with pytest.raises(ModavgError, match="most of the weight"):
        NestedPair(m=3, p=100, rho=0.5, criterion="aicc").coverage(1)
    with pytest.raises(ModavgError, match="too far out"):
        NestedPair(m=1, p=2, rho=0.5, criterion=1e4).min_coverage(method="buckland")
    never = NestedPair(m=50, p=3, rho=1, criterion=9)
    assert never.min_coverage(method="selected") == pytest.approx((0, 0), abs=1e-9)
    with pytest.raises(ModavgError, match="minimum coverage"):
        never.scaled_expected_length(1, method="selected")
    noise = np.random.default_rng(0).random
    with pytest.raises(ModavgError, match="does not converge"):
        outer.integrate(lambda tau, *_: noise(len(tau)), np.zeros(1), 5, np.zeros(0), 1e-9)


def test_shapes_and_infinity():
    for function in (PAIR.coverage, PAIR.scaled_expected_length, PAIR.centre, PAIR.weight):
        assert type(function(1)) is float
        assert function(np.ones((2, 3))).shape == (2, 3)
        assert function([]).shape == (0,)
    assert PAIR.coverage(-math.inf, method="mata") == pytest.approx(0.95, abs=1e-10)
    assert PAIR.half_width(math.inf, method="mata") == pytest.approx(2.228138852)


def test_a_used_pair_pickles_and_compares():
    worst = PAIR.min_coverage(method="mata")
    copy = pickle.loads(pickle.dumps(PAIR))
    assert {copy} == {PAIR}
    assert copy.coverage(worst.gamma, method="mata") == pytest.approx(worst.coverage, abs=1e-12)


def test_imports_stay_light():
    code = (
        "import sys, modavg as ma; ma.plots;"
        "ma.NestedPair(m=9, p=3, rho=1).min_coverage(method='mata');"
        "print(*{'scipy.stats', 'scipy.optimize', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_plots_draw_the_numbers_in_distinct_styles():
    left, right, bound = Figure().subplots(1, 3)
    assert plots.coverage_curve(PAIR, method=["mata", "mirror"], ax=left) is left
    plots.coverage_curve(dataclasses.replace(PAIR, rho=0.5), label=r"$\x$", ax=left)
    plots.length_curve(PAIR, [0, 1], method="buckland", ax=right)
    plots.bound_curve(PAIR, [0.5, 0.9], method="buckland", ax=bound)
    left.figure.draw_without_rendering()
    lines, labels = left.get_legend_handles_labels()
    assert labels == ["mata", "mirror", r"$\x$"]
    assert len({line.get_color() for line in lines}) == 3
    assert left.get_title(loc="left") == "AIC, m = 10, p = 3"
    assert lines[0].get_ydata() == pytest.approx(PAIR.coverage(lines[0].get_xdata(), method="mata"))
    assert right.lines[-1].get_ydata() == pytest.approx([1.035343415, 1.166632824])
    assert bound.lines[-1].get_ydata() == pytest.approx([0.941979279, 0.86370992])


def test_the_example_draws_every_figure_in_the_docs(tmp_path):
    root = Path(__file__).parents[2]
    runpy.run_path(root / "examples" / "papers.py")["main"](tmp_path)
    drawn = [path.name for path in tmp_path.iterdir()]
    page = (root / "docs" / "papers.md").read_text(encoding="utf-8")
    assert len(drawn) == page.count("](figures/") == 8
    assert all(f"(figures/{name})" in page for name in drawn)
