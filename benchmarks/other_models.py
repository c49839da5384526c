"""What we add to the fits of a user's `fitter`."""

import time

import numpy as np
import statsmodels.formula.api as smf
from harness import Row
from inputs import table

import modavg as ma


def cox(formula, data):
    return smf.phreg(formula, data, status="dead").fit()


def logistic(formula, data):
    return smf.logit(formula, data).fit(disp=0)


def least_squares(formula, data):
    return smf.ols(formula, data).fit()


def with_fitter(fitter, data, terms):
    """The whole call, beside the time that it spends inside the user's function."""
    inside = []

    def timing(formula, rows):
        start = time.perf_counter()
        result = fitter(formula, rows)
        inside.append(time.perf_counter() - start)
        return result

    ma.all_subsets("y ~ x0", data, fitter=fitter)
    start = time.perf_counter()
    ma.all_subsets(f"y ~ {' + '.join(f'x{j}' for j in range(terms))}", data, fitter=timing)
    seconds = time.perf_counter() - start
    job = f"fitter=, {fitter.__name__.replace('_', ' ')}, n = {len(data):,}, 2^{terms}"
    added = f"we add {seconds / sum(inside) - 1:.1%}"
    return Row(job, seconds, "the function's own fits", sum(inside), 1 / 1.1, added)


def run(n=300, terms=8):
    normal = table(n, terms)
    survival = normal.assign(y=np.exp(normal["y"]), dead=1 * (np.arange(n) % 4 > 0))
    yield with_fitter(cox, survival, terms)
    yield with_fitter(logistic, table(n, terms, "binomial"), terms)
    yield with_fitter(least_squares, normal, terms)
