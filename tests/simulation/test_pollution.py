"""The true worst case on the example of Kabaila (2018)."""

import json

import numpy as np
import pytest
import reference
from refit import Refit, every_subset

import modavg as ma

POINT = json.loads((reference.FOLDER / "pollution.json").read_text())["mean_at"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("criterion", "most"), [("aic", 0.45), ("bic", 0.08)])
def test_the_worst_mata_coverage(pollution, criterion, most, seed):
    fit, target = ma.all_subsets("mortality ~ .", pollution, criterion=criterion), ma.mean_at(POINT)
    worst = fit.worst_coverage(target, method="mata", seed=seed)
    assert worst.coverage <= most + 2 * worst.std_error
    there = {"coefficients": worst.coefficients, "sigma": worst.sigma, "seed": seed}
    assert fit.simulate_coverage(target, **there).coverage == pytest.approx(0.95, abs=0.005)
    if seed == 0:
        x, a = fit.design.matrix, np.r_[1, list(POINT.values())]
        noise = worst.sigma * np.random.default_rng(0).normal(size=(60, 300))
        y = (x @ worst.coefficients.to_numpy())[:, None] + noise
        refitted = Refit(x, y, a, every_subset(15), criterion)
        area = refitted.mata_area(a @ worst.coefficients)
        error = np.sqrt(worst.coverage * (1 - worst.coverage) / 300)
        assert np.mean(np.abs(area - 0.5) <= 0.475) == pytest.approx(worst.coverage, abs=3 * error)
