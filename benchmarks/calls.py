"""Every other public call, beside the time of the fit that it is asked of."""

import io
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import statsmodels.formula.api as smf
from harness import Row, timed
from inputs import table

import modavg as ma
from modavg.intervals import METHODS

TARGET = ma.mean_at({"x0": 1.5})


def row(label, call, peer_name, peer_seconds):
    seconds = timed(call, seconds=0.3)[0]
    tracemalloc.start()
    call()
    megabytes = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    plt.close("all")
    return Row(label, seconds, peer_name, peer_seconds, None, f"{megabytes:.1f} MB")


def questions(fit, data, folder):
    calls = {
        "models, terms, model": lambda: (fit.models(), fit.terms(), fit.model().coefficients()),
        "subset, covariance": lambda: (fit.subset(delta=4), fit.covariance()),
        "interval": partial(fit.interval, TARGET),
    }
    if fit.n_models > 2**20:
        return calls
    for method in METHODS:
        calls[f"coefficients, {method}"] = partial(fit.coefficients, method=method)
    plots = ma.plots
    return calls | {
        "coefficients, conditional": partial(fit.coefficients, average="conditional"),
        "confidence_set, estimates": lambda: (fit.confidence_set(), fit.estimates(TARGET)),
        "predict, 100 rows": partial(fit.predict, data.sample(100, replace=True, random_state=0)),
        "compare, coverage_bound": partial(fit.compare, TARGET),
        "p_value": partial(fit.p_value, "x0"),
        "confidence_distribution": partial(fit.confidence_distribution, "x0"),
        "simulate_coverage, 500 draws": partial(fit.simulate_coverage, TARGET, draws=500),
        "worst_coverage": partial(fit.worst_coverage, TARGET, method="buckland"),
        "worst_length": partial(fit.worst_length, TARGET),
        "summary": fit.summary,
        "plots.prediction": partial(plots.prediction, fit, "x0"),
        "report, with all plots": partial(fit.report, folder / "report.html", TARGET),
    }


def other_ways(data):
    formulas = [f"y ~ {' + '.join(data.columns[: size + 1])}" for size in range(10)]
    results = [smf.ols(formula, data).fit() for formula in formulas]
    text = data.to_csv(index=False).encode()
    return {
        "candidates, 10 formulas": partial(ma.candidates, formulas, data),
        "from_statsmodels, the same": partial(ma.from_statsmodels, results),
        "constrained": partial(ma.constrained, "y ~ .", data, "x0 = x1"),
        "average": partial(ma.average, [1, 2, 3], [1, 1, 2], [0.5, 0.3, 0.2], df=9),
        "read_table": lambda: ma.read_table(io.BytesIO(text)),
    }, timed(lambda: [smf.ols(formula, data).fit() for formula in formulas])[0]


def run():
    plt.switch_backend("agg")
    plt.rcParams["figure.max_open_warning"] = 0
    jobs = [(15, 2, "gaussian"), (80, 13, "gaussian"), (200, 25, "gaussian"), (300, 8, "poisson")]
    with tempfile.TemporaryDirectory() as folder:
        for n, k, family in jobs:
            data = table(n, k, family)
            seconds, fit = timed(partial(ma.all_subsets, "y ~ .", data, family=family))
            for name, call in questions(fit, data, Path(folder)).items():
                yield row(f"{family}, n = {n}, 2^{k}: {name}", call, "the fit", seconds)
    calls, seconds = other_ways(table(1000, 10))
    for name, call in calls.items():
        yield row(f"n = 1,000: {name}", call, "10 statsmodels fits", seconds)
