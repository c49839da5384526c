"""Coverage of the default interval in mixed models with few groups, by refitting.

python benchmarks/mixed_coverage.py [data sets for each row [words that a row's label must hold]]

Every data set has new predictors, new group sizes from 3 to 40 rows, and new random effects.
Rows with a slope left out, which come nearest to their target, get three times as many.
"""

import sys
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import special

import modavg as ma

FAMILIES = ["gaussian", "binomial", "poisson", "negative_binomial", "gamma"]
MORE_FAMILIES = ["nbinom1", "beta", "beta_binomial", "tweedie", "zero-inflated poisson"]
INTERCEPT, WITHIN, BETWEEN = 0.5, 0.3, 0.3
GROUP_SD, SLOPE_SD, OTHER_SD = 0.7, 0.5, 0.4
TRIALS = 10


@dataclass(frozen=True)
class Setting:
    family: str
    groups: int
    kind: str  # "intercept", "slope", "slope left out", "nested" or "crossed"
    means: bool = False  # also predict for a named group and for the population

    @property
    def label(self):
        return f"{self.family} | {self.groups} | {self.kind}"

    @property
    def target(self):
        return 0.90 if self.kind == "slope left out" else 0.93 if self.groups >= 8 else 0.92

    @property
    def formula(self):
        random = {"slope": "(x | g)", "nested": "(1 | g/h)", "crossed": "(1 | g) + (1 | h)"}
        response = f"cbind(y, {TRIALS} - y)" if self.family == "beta_binomial" else "y"
        return f"{response} ~ x + b + noise + {random.get(self.kind, '(1 | g)')}"

    @property
    def options(self):
        if self.family == "zero-inflated poisson":
            return {"family": "poisson", "zero_inflation": "~ 1"}
        return {"family": self.family, "link": "log" if self.family == "gamma" else None}

    def mean(self, eta):
        if self.family in ("binomial", "beta", "beta_binomial"):
            return special.expit(eta)
        share = 0.75 if self.family == "zero-inflated poisson" else 1
        return eta if self.family == "gaussian" else share * np.exp(eta)


def respond(family, mean, rng):
    return {
        "gaussian": lambda: rng.normal(mean),
        "binomial": lambda: rng.binomial(1, mean),
        "poisson": lambda: rng.poisson(mean),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, mean / 2)),
        "gamma": lambda: rng.gamma(2, mean / 2),
        "nbinom1": lambda: rng.poisson(rng.gamma(mean, 1)),
        "beta": lambda: rng.beta(10 * mean, 10 * (1 - mean)).clip(1e-12, 1 - 1e-12),
        "beta_binomial": lambda: rng.binomial(TRIALS, rng.beta(6 * mean, 6 * (1 - mean))),
        "tweedie": lambda: rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2),
        "zero-inflated poisson": lambda: rng.poisson(mean / 0.75) * (rng.random(len(mean)) < 0.75),
    }[family]()


def data_set(setting, rng):
    """The data, and each group's own intercept and slope, less their means."""
    count = setting.groups
    g = np.repeat(np.arange(count), np.exp(rng.uniform(np.log(3), np.log(41), count)).astype(int))
    x, noise = rng.normal(size=(2, len(g)))
    h = rng.integers(0, 3 if setting.kind == "nested" else count, len(g))
    b, intercepts = rng.normal(size=count), rng.normal(0, GROUP_SD, count)
    slopes = rng.normal(0, SLOPE_SD, count) * ("slope" in setting.kind)
    eta = INTERCEPT + BETWEEN * b[g] + intercepts[g] + (WITHIN + slopes[g]) * x
    if setting.kind in ("nested", "crossed"):
        eta += rng.normal(0, OTHER_SD, (count, count))[g * (setting.kind == "nested"), h]
    y = respond(setting.family, setting.mean(eta), rng)
    data = {"y": y, "x": x, "b": b[g], "noise": noise + 0.5 * x, "g": g, "h": h}
    return data, intercepts, slopes


def covered(setting, rng):
    """For the two coefficients and the intercept; then for the first group and the population."""
    data, intercepts, slopes = data_set(setting, rng)
    fit = ma.all_subsets(setting.formula, data, **setting.options)
    table = fit.coefficients().loc[["x", "b", "Intercept"]]
    limits, truths = [*table[["lower", "upper"]].to_numpy()], [WITHIN, BETWEEN, INTERCEPT]
    if setting.means:
        row = {"x": [1.0], "b": data["b"][:1], "noise": [0.0], "g": [0]}
        eta = INTERCEPT + WITHIN + BETWEEN * data["b"][0]
        nodes, shares = np.polynomial.hermite_e.hermegauss(40)
        spread = np.hypot(GROUP_SD, SLOPE_SD * ("slope" in setting.kind))
        truths += [setting.mean(eta + intercepts[0] + slopes[0])]
        truths += [np.average(setting.mean(eta + spread * nodes), weights=shares)]
        for options in ({"group": "g"}, {"population": True}):
            limits.append(fit.predict(row, **options)[["lower", "upper"]].to_numpy()[0])
    return [low <= truth <= high for (low, high), truth in zip(limits, truths, strict=True)]


def settings():
    for family in FAMILIES:
        for groups, kind in [(5, "intercept"), (5, "slope"), (8, "intercept"), (8, "slope")]:
            yield Setting(family, groups, kind, means=(groups, kind) == (8, "intercept"))
        yield Setting(family, 10, "slope left out")
    for family in ("gaussian", "poisson"):
        yield from (Setting(family, 8, "nested"), Setting(family, 8, "crossed"))
        yield Setting(family, 20, "slope", means=True)
    for family in MORE_FAMILIES:
        yield from (Setting(family, 5, "intercept"), Setting(family, 8, "slope"))


def main(draws=300, *words):
    warnings.simplefilter("ignore", ma.ModavgWarning)
    names = "Data sets | Refused | Within | Between | Intercept | Named | Population"
    print(f"| Family | Groups | Random part | {names} |\n|---|--:|---|{'--:|' * 7}")
    for setting in (s for s in settings() if all(word in s.label for word in words)):
        rng, results = np.random.default_rng(zlib.crc32(setting.label.encode())), []
        count = int(draws) * (3 if setting.kind == "slope left out" else 1)
        for _ in range(count):
            with suppress(ma.ModavgError):
                results.append(covered(setting, rng))
        shares = np.sum(results, axis=0) / count  # no interval is a miss
        cells = [f"{s:.3f}" if s >= setting.target else f"**{s:.3f}**" for s in shares]
        row = [setting.label, f"{count:,}", str(count - len(results)), *cells, "", ""][:8]
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
