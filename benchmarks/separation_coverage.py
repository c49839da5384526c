"""Coverage of the default interval where counts are few, and data often separated or nearly so.

Each draw is a new response, analysed through the public interface.

    python benchmarks/separation_coverage.py --draws 500
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import special

import modavg as ma

# Family, rows, and the coefficients of: the intercept, levels b and c, x, and z.
SETTINGS = {
    "no large effect": ("binomial", 30, [0, 0.5, 1, 0.5, 0]),
    "few successes": ("binomial", 60, [-2.2, 0, 1, 0.7, 0]),
    "a level near 0": ("binomial", 30, [0, -8, 0.5, 0.5, 0]),
    "a rare level": ("binomial", 30, [0, -2.5, 0.5, 0.5, 0]),
    "the first level near 0": ("binomial", 60, [-12, 12, 13, 1, 0.3]),
    "a steep slope": ("binomial", 40, [0, 0, 0.5, 6, -1]),
    "a very steep slope": ("binomial", 40, [1, -3, 0, 20, -4]),
    "a level without counts": ("poisson", 30, [1, -10, 0.3, 0.3, 0]),
    "few counts": ("poisson", 30, [-1, -1.5, 0.3, 0.3, 0]),
    "the same, overdispersed": ("negative_binomial", 60, [1, -10, 0.3, 0.3, 0]),
}


def tables(fit):
    rows, each = {"over": "observed"}, {"simultaneous": False}
    return {
        "coefficients": fit.coefficients(),
        "means": fit.predict(),
        "averaged": fit.means("g", **rows),
        "differences": fit.contrasts("g", scale="response", **rows, **each),
        "ratios": fit.contrasts("g", scale="ratio", **rows, **each),
        "slopes": fit.slopes("x", by="g", scale="response", **rows),
    }


def coverage(family, n, beta, draws, seed):
    rng, group = np.random.default_rng(seed), np.arange(n) % 3
    x, z = rng.normal(size=(2, n))
    data = pd.DataFrame({"g": np.array(list("abc"))[group], "x": x, "z": z})
    eta = beta[0] + np.array([0, *beta[1:3]])[:, None] + beta[3] * x + beta[4] * z
    by_level = special.expit(eta) if family == "binomial" else np.exp(eta)
    mean, levels = by_level[group, np.arange(n)], by_level.mean(axis=1)
    later, earlier = levels[[1, 2, 2]], levels[[0, 0, 1]]
    slopes = beta[3] * (by_level * (1 - by_level * (family == "binomial"))).mean(axis=1)
    truths = beta, mean, levels, later - earlier, later / earlier, slopes
    hits, lengths, separated = defaultdict(list), defaultdict(list), []
    for _ in range(draws):
        rate = rng.gamma(2, mean / 2) if family == "negative_binomial" else mean
        y = rng.binomial(1, mean) if family == "binomial" else rng.poisson(rate)
        found = tables(ma.all_subsets("y ~ g + x + z", data.assign(y=y), family=family))
        separated.append(np.isinf(found["coefficients"]).any(axis=None))
        for (name, table), truth in zip(found.items(), truths, strict=True):
            lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
            hits[name].append((lower <= truth) & (truth <= upper))
            with np.errstate(divide="ignore", over="ignore"):
                lengths[name].append(np.log(upper / lower) if name == "ratios" else upper - lower)
    rows = {
        "lowest coverage": {name: np.mean(own, axis=0).min() for name, own in hits.items()},
        "mean coverage": {name: np.mean(own) for name, own in hits.items()},
        "median length": {name: np.median(own) for name, own in lengths.items()},
    }
    return np.mean(separated), pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--seed", type=int, default=11)
    given = parser.parse_args()
    warnings.simplefilter("ignore", ma.ModavgWarning)
    for label, setting in SETTINGS.items():
        share, table = coverage(*setting, given.draws, given.seed)
        print(f"{label}: {setting[0]}, n = {setting[1]}, {share:.0%} separated")
        print(table.round(3).to_string(), flush=True)
