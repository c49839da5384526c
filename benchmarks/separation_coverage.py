"""Coverage of the default interval where true effects are so large that data are often separated.

Each draw is a new response, analysed through the public interface.

    python benchmarks/separation_coverage.py --draws 500
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import special

import modavg as ma

# Family, rows, and the coefficients of: the intercept, levels b and c, x, and z.
SETTINGS = {
    "a level near 0": ("binomial", 30, [0, -8, 0.5, 0.5, 0]),
    "a rare level": ("binomial", 30, [0, -2.5, 0.5, 0.5, 0]),
    "the first level near 0": ("binomial", 60, [-12, 12, 13, 1, 0.3]),
    "a steep slope": ("binomial", 40, [0, 0, 0.5, 6, -1]),
    "a very steep slope": ("binomial", 40, [1, -3, 0, 20, -4]),
    "a level without counts": ("poisson", 30, [1, -10, 0.3, 0.3, 0]),
    "few counts": ("poisson", 30, [-1, -1.5, 0.3, 0.3, 0]),
    "the same, overdispersed": ("negative_binomial", 60, [1, -10, 0.3, 0.3, 0]),
}


def coverage(family, n, beta, draws):
    rng, group = np.random.default_rng(0), np.arange(n) % 3
    x, z = rng.normal(size=(2, n))
    data = pd.DataFrame({"g": np.array(list("abc"))[group], "x": x, "z": z})
    eta = np.c_[np.ones(n), group == 1, group == 2, x, z] @ beta
    mean = special.expit(eta) if family == "binomial" else np.exp(eta)
    by_level = beta[0] + np.array([0, *beta[1:3]])[:, None] + beta[3] * x + beta[4] * z
    levels = (special.expit if family == "binomial" else np.exp)(by_level).mean(axis=1)
    later, earlier = levels[[1, 2, 2]], levels[[0, 0, 1]]
    truths = {"coefficients": beta, "means": mean, "differences": later - earlier}
    truths["ratios"] = later / earlier
    hits, separated = {name: [] for name in truths}, []
    for _ in range(draws):
        rate = rng.gamma(2, mean / 2) if family == "negative_binomial" else mean
        y = rng.binomial(1, mean) if family == "binomial" else rng.poisson(rate)
        fit = ma.all_subsets("y ~ g + x + z", data.assign(y=y), family=family)
        pairs = {"over": "observed", "simultaneous": False}
        tables = fit.coefficients(), fit.predict()
        tables += tuple(fit.contrasts("g", scale=own, **pairs) for own in ("response", "ratio"))
        separated.append(np.isinf(tables[0]).any(axis=None))
        for (name, truth), table in zip(truths.items(), tables, strict=True):
            hits[name].append((table["lower"] <= truth) & (truth <= table["upper"]))
    least = {name: np.mean(own, axis=0).min() for name, own in hits.items()}
    return {"family": family, "n": n, "separated": np.mean(separated), **least}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    count = parser.parse_args().draws
    warnings.simplefilter("ignore", ma.ModavgWarning)
    print("The lowest coverage of any one target of each kind")
    for label, setting in SETTINGS.items():
        print(pd.DataFrame([coverage(*setting, count)], [label]).round(3).to_string(), flush=True)
