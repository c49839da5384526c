"""The fit and the default coefficient table beside MuMIn, over many shapes of input."""

from harness import Row, timed
from inputs import table, with_factors
from peers import agreement, mumin

import modavg as ma

FAMILIES = ["binomial", "poisson", "negative_binomial", "gamma", "quasipoisson", "quasibinomial"]


def beside_mumin(job, data, target, formula="y ~ .", family="gaussian", predictions=0):
    options = {"family": family, "link": "log" if family == "gamma" else None}
    if family == "quasibinomial":
        formula = "cbind(y, 10 - y) ~ ."
    ours, rows = formula, data.sample(predictions, replace=True, random_state=0)
    if family == "mixed":
        options, ours = {}, f"{formula} + (1 | group)"

    def analysis():
        fit = ma.all_subsets(ours, data, **options)
        if predictions:
            fit.predict(rows)
        return fit, fit.coefficients()

    seconds, (fit, result) = timed(analysis)
    peer = mumin(data, formula, family, predictions)
    job = f"{job}: n = {len(data):,}, {fit.n_models:,} models"
    return Row(job, seconds, "MuMIn", peer["total"], target, agreement(result, peer))


def run():
    yield beside_mumin("Smallest", table(15, 1), 1)
    yield beside_mumin("Small", table(15, 4), 1)
    yield beside_mumin("Medium", table(100, 8), 1)
    yield beside_mumin("Few rows", table(18, 12), 500)
    yield beside_mumin("Flat weights", table(60, 12, signal=0), 500)
    yield beside_mumin("One dominant model", table(60, 12, signal=20), 500)
    yield beside_mumin("Many rows", table(1000, 12), 500)
    yield beside_mumin("Very many rows", table(10**6, 3), 1)
    yield beside_mumin("Factors of 80 and 12 levels", with_factors(table(800, 5), f=80, g=12), 1)
    crossed = with_factors(table(300, 3), f=3, g=4)
    yield beside_mumin("Three-way interactions", crossed, 1, "y ~ f * g * x0 + x0 * x1 * x2")
    yield beside_mumin("1 prediction", table(60, 6), 1, predictions=1)
    yield beside_mumin("10,000 predictions", table(60, 6), 1, predictions=10_000)
    for family in FAMILIES:
        yield beside_mumin(f"Smallest {family}", table(15, 1, family), 1, family=family)
        target = 100 if family == "binomial" else 50
        yield beside_mumin(family, table(500, 12, family), target, family=family)
    yield beside_mumin("binomial", table(10**6, 3, "binomial"), 1, family="binomial")
    fixed = "y ~ x0 + x1 + x2 + x3 + x4"
    yield beside_mumin("Mixed", table(240, 5, "mixed"), None, fixed, family="mixed")
