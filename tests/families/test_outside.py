"""A family that is registered from outside the package works wherever ours do."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import modavg as ma
from modavg import families
from modavg.families import links, supports
from modavg.families.functions import log, log1p
from modavg.report import export, findings

pytestmark = pytest.mark.filterwarnings("ignore::modavg.ModavgWarning")


class Geometric(families.Family):
    name, support, links = "geometric", supports.Counts(), (links.Log(),)

    def log_density(self, y, row):
        return y * log(row.mean) - (y + 1) * log1p(row.mean)

    def variance(self, row):
        return row.mean * (1 + row.mean)

    def draw(self, rng, row):
        return rng.geometric(1 / (1 + row.mean)) - 1.0


@pytest.fixture
def data():
    families.register(Geometric)
    rng = np.random.default_rng(0)
    x, z, site = rng.normal(size=150), rng.normal(size=150), np.arange(150) % 15
    mean = np.exp(1 + 0.5 * x + 0.6 * rng.normal(size=15)[site])
    y = (rng.geometric(1 / (1 + mean)) - 1) * (rng.random(150) > 0.2)
    yield pd.DataFrame({"y": y, "x": x, "z": z, "site": site})
    del families.FAMILIES["geometric"]


def test_its_fit_maximises_its_likelihood(data):
    fit = ma.all_subsets("y ~ x", data, family="geometric", keep=["x"])

    def loss(beta):
        return -stats.geom.logpmf(
            data["y"] + 1, 1 / (1 + np.exp(beta[0] + beta[1] * data["x"]))
        ).sum()

    best = optimize.minimize(loss, [0, 0])
    assert fit.models()["loglik"].iloc[0] == pytest.approx(-best.fun, abs=1e-7)
    np.testing.assert_allclose(fit.coefficients()["estimate"], best.x, atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ x + z", {}), ("y ~ x + z + (1 | site)", {"zero_inflation": "~ 1"})],
)
def test_it_goes_through_tables_simulation_json_and_the_report(data, tmp_path, formula, options):
    fit = ma.all_subsets(formula, data, family="geometric", **options)
    table = fit.coefficients()
    assert table.loc["x", "lower"] < 0.5 < table.loc["x", "upper"]
    assert (fit.predict(data[:2])["lower"] > 0).all()
    assert fit.simulate_coverage("x", draws=100, seed=0).coverage > 0.85
    assert "geometric" in str(fit.summary()).lower()
    written = export.as_json(findings.gather(fit, ["x"], findings.Options()))
    assert json.loads(written)["targets"][0]["upper"] == pytest.approx(table.loc["x", "upper"])
    assert '"geometric"' in written
    fit.report(tmp_path / "report.html")
    assert "geometric" in (tmp_path / "report.html").read_text(encoding="utf-8").lower()


def test_no_other_file_compares_a_name_with_a_family_s():
    names = "|".join(families.FAMILIES)
    comparison = re.compile(rf"""(==|!=|\bin) [(\[{{]?["']({names})["']""")
    files = Path(ma.__file__).parent.rglob("*.py")
    assert [path.name for path in files if comparison.search(path.read_text("utf-8"))] == []
