"""The main job beside MuMIn: all subsets, the coefficient table, intervals and predictions."""

from harness import Row, timed
from inputs import table
from peers import agreement, mumin

import modavg as ma


def run():
    data = table(60, 15)
    peer = mumin(data, "y ~ .")

    def classical():
        fit = ma.all_subsets("y ~ .", data)
        fit.interval(ma.mean_at({"x0": 1.5, "x1": -1}), method="mata")
        return fit.coefficients(method="revised")

    seconds, result = timed(classical)
    job = "2^15 models: fit, `revised` table and one MATA interval"
    yield Row(job, seconds, "MuMIn", peer["total"], 1500, agreement(result, peer))

    seconds, result = timed(lambda: ma.all_subsets("y ~ .", data).coefficients())
    job = "2^15 models: fit and `mirror` table"
    yield Row(job, seconds, "MuMIn", peer["total"], 400, agreement(result, peer))

    larger = table(60, 20)
    seconds, _ = timed(lambda: ma.all_subsets("y ~ .", larger).coefficients(), seconds=3)
    yield Row("2^20 models: fit and `mirror` table", seconds, "MuMIn at 2^15", peer["total"], 25)

    smaller, rows = table(60, 12), table(1000, 12, seed=1)
    seconds, _ = timed(lambda: ma.all_subsets("y ~ .", smaller).predict(rows))
    job = "2^12 models: fit and 1,000 `mirror` predictions"
    yield Row(job, seconds, "MuMIn's `dredge`", mumin(smaller, "y ~ .")["dredge"], 10)
