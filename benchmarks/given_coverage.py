"""Coverage of the default interval for fits made elsewhere, by refitting, as a Markdown table.

    python benchmarks/given_coverage.py [--draws N] [--rows N]

Two normal predictors have correlation 0.7. All four subsets are fitted by statsmodels, and the
target is the coefficient of a. A wrong variance is that of a negative binomial with θ = 2.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm

import modavg as ma

SLOPE = 0.3
SUBSETS = (["const"], ["const", "a"], ["const", "b"], ["const", "a", "b"])


def counts(rng, mean, wrong):
    return rng.negative_binomial(2, 2 / (2 + mean)) if wrong else rng.poisson(mean)


def bare(result, scores):
    covariance = result.cov_params()
    influence = result.model.score_obs(result.params) @ covariance if scores else None
    sizes = {"n_params": len(result.params), "n_obs": round(result.nobs), "influence": influence}
    return ma.Fit(result.params, covariance, result.llf, **sizes)


def one_draw(rng, n, wrong):
    """By way in, whether its interval covers, and its length."""
    a, b = np.sqrt(0.7) * rng.normal(size=n) + np.sqrt(0.3) * rng.normal(size=(2, n))
    x = pd.DataFrame({"const": 1.0, "a": a, "b": b})
    y = pd.Series(counts(rng, np.exp(1.5 + SLOPE * a + b / np.sqrt(n)), wrong), name="y")
    results = [sm.Poisson(y, x[own]).fit(disp=0) for own in SUBSETS]
    fits = {
        "Our engine": ma.all_subsets("y ~ a + b", x.assign(y=y), family="poisson"),
        "Rows, through `fitter=`": ma.all_subsets(
            "y ~ a + b", x.assign(y=y), fitter=lambda f, _: results[("a" in f) + 2 * ("b" in f)]
        ),
        "`Fit` with `influence`": ma.from_fits([bare(each, True) for each in results]),
        "`Fit` without": ma.from_fits([bare(each, False) for each in results]),
    }
    found = {name: fit.interval("a") for name, fit in fits.items()}
    return {k: (own.lower <= SLOPE <= own.upper, own.upper - own.lower) for k, own in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=100)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    columns = [
        [one_draw(rng, given.rows, wrong) for _ in range(given.draws)] for wrong in (False, True)
    ]
    print("| Way in | Poisson data | Length | Overdispersed | Length |\n|---|--:|--:|--:|--:|")
    for name in columns[0][0]:
        means = (np.mean([draw[name] for draw in draws], axis=0) for draws in columns)
        print(f"| {name} |", " | ".join(f"{c:.3f} | {length:.3f}" for c, length in means), "|")


if __name__ == "__main__":
    main()
