"""A billion models, simulation, threads, and growth with each size. The peers are floors."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Row, timed
from inputs import table
from peers import log_exp_pair, process

import modavg as ma

TARGET = ma.mean_at({"x0": 2, "x1": -1})


def revised(data, **options):
    fit = ma.all_subsets("y ~ .", data, **options)
    return fit.models(), fit.coefficients(method="revised")


def peak(k):
    script = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import scale;"
        f"scale.revised(scale.table(60, {k}, signal=0))"
    )
    return process("-c", script, repeats=1)


def growth(job, small, large, factor=10):
    """Ten times the work may take twelve times as long."""
    peer = f"{1.2 * factor:g} × the smaller job"
    return Row(job, timed(large)[0], peer, 1.2 * factor * timed(small)[0], 1)


def run():
    pair = log_exp_pair()
    revised(table(60, 22))
    seconds, megabytes = peak(30)
    job = "2^30 models: fit and `revised` table, in a new process"
    yield Row(job, seconds, "12 log-and-exp pairs a model", 12 * pair * 2**30, 1)
    yield Row(
        "Its peak memory", megabytes, "the limit", 500, 1, f"{peak(20)[1]:.0f} MB at 2^20", "MB"
    )

    flat = table(60, 27, signal=0)
    with ThreadPoolExecutor(1) as one:
        alone = timed(lambda: revised(flat, executor=one), seconds=4)[0]
    yield Row("2^27 models, two threads", timed(lambda: revised(flat), 4)[0], "one", alone, 1.8)

    fit = ma.all_subsets("y ~ .", table(60, 15), criterion="aic")
    for method in ("mata", "mirror"):
        seconds, result = timed(lambda method=method: fit.simulate_coverage(TARGET, method=method))
        job, budget = f"Simulate `{method}`: 2^15 models × 20,000 draws", 1e-9 * 2**15 * 20_000
        yield Row(job, seconds, "1 ns a model and draw", budget, 1, f"± {result.std_error:.4f}")
    seconds, _ = timed(lambda: fit.worst_coverage(TARGET, method="mata"))
    yield Row("Worst `mata` coverage: n = 60, 2^15 models", seconds, "the limit", 10, 1)

    wide = table(200, 100)
    seconds, _ = timed(lambda: revised(wide, max_terms=4))
    yield Row("100 predictors, at most 4 terms: fit and `revised` table", seconds, "10 s", 10)

    def analyse(data, **options):
        return lambda: ma.all_subsets("y ~ .", data, **options).coefficients()

    yield growth("10^6 rows, against 10^5", analyse(table(10**5, 10)), analyse(table(10**6, 10)))
    logistic = [analyse(table(n, 6, "binomial"), family="binomial") for n in (10**5, 10**6)]
    yield growth("10^6 logistic rows, against 10^5", *logistic)
    yield growth("2^25 models, against 2^22", analyse(table(60, 22)), analyse(table(60, 25)), 8)
    fit, rows = ma.all_subsets("y ~ .", table(60, 10)), table(10_000, 10, seed=1)
    few = rows.head(1000)
    yield growth(
        "10,000 predictions, against 1,000", lambda: fit.predict(few), lambda: fit.predict(rows)
    )
