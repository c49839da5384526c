"""Simulated coverage of every method in logistic and Poisson models, as a Markdown table.

    python benchmarks/glm_coverage.py [--draws N]

Four normal predictors have correlation 0.7, and all 16 subsets are weighted by AICc. The target is
the coefficient of x1. Those of x2, x3 and x4 shrink as 1/√n, so they stay hard to tell from 0,
which is where averaging does harm.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import special

import modavg as ma
from modavg.intervals import METHODS

SIZES = (50, 200, 1000)
NAMES = ["x1", "x2", "x3", "x4"]
CORRELATION = 0.7
# The intercept, x1's coefficient, and √n times each of the others.
TRUTHS = {"binomial": (0.0, 0.3, (5.0, 5.0, -5.0)), "poisson": (0.5, 0.3, (1.6, 1.6, -1.6))}


def setting(family, n):
    """A fit with the design, and the coefficients to draw from."""
    rng = np.random.default_rng(n)
    shared, own = rng.normal(size=(n, 1)), rng.normal(size=(n, len(NAMES)))
    x = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own
    intercept, slope, others = TRUTHS[family]
    beta = np.r_[intercept, slope, np.array(others) / np.sqrt(n)]
    eta = beta[0] + x @ beta[1:]
    y = rng.binomial(1, special.expit(eta)) if family == "binomial" else rng.poisson(np.exp(eta))
    return ma.all_subsets("y ~ .", pd.DataFrame(x, columns=NAMES).assign(y=y), family=family), beta


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=20_000)
    draws = parser.parse_args().draws
    print("| Family | n |", " | ".join(f"`{name}`" for name in METHODS), "|")
    print("|---|" + "--:|" * (len(METHODS) + 1))
    for family in TRUTHS:
        for n in SIZES:
            fit, beta = setting(family, n)
            options = {"coefficients": beta, "draws": draws, "seed": 0}
            cells = [fit.simulate_coverage("x1", method=m, **options).coverage for m in METHODS]
            print(f"| {family} | {n:,} |", " | ".join(f"{c:.3f}" for c in cells), "|", flush=True)


if __name__ == "__main__":
    main()
