"""Coverage of contrasts, of families of them, and of new observations, by refitting new responses.

Usage: python benchmarks/margin_coverage.py [share of the usual draws] [word in a case's name]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit

import modavg as ma

METHODS = (None, "global", "mata")


def layout(n, levels=4):
    """Unequal groups, with covariates that differ between them."""
    rng = np.random.default_rng(0)
    g = np.r_[np.tile(np.arange(levels), 3), rng.integers(levels, size=n - 3 * levels)]
    x, z = 0.5 * g + rng.normal(size=n), rng.normal(size=n) - 0.4 * g
    return pd.DataFrame({"g": g, "x": x - x.mean(), "z": z - z.mean()})


def holds(table, truth):
    return ((table["lower"] <= truth) & (truth <= table["upper"])).to_numpy()


def family(effects, *, spread=0.0, baseline=None, **options):
    data = layout(40, len(effects))
    effects, sd = np.array(effects), np.exp(spread * data["x"])

    def draw(rng):
        y = effects[data["g"]] + 0.3 * data["x"] + rng.normal(0, sd)
        fit = ma.all_subsets("y ~ C(g) + x + z", data.assign(y=y), **options)
        for method in METHODS:
            table = fit.contrasts("g", baseline=baseline, method=method)
            one, other = (effects[table[name].astype(int)] for name in ("level", "baseline"))
            yield holds(table, one - other).all(), (table["upper"] - table["lower"]).mean()

    return draw


def difference(kind, over, theta=None):
    data = layout(120, 2)
    inverse = expit if kind == "binomial" else np.exp
    x = data["x"] * (over == "observed")
    truth = (inverse(0.7 + 0.3 * x) - inverse(0.2 + 0.3 * x)).mean()
    mean = inverse(0.2 + 0.5 * data["g"] + 0.3 * data["x"])

    def draw(rng):
        rate = mean if theta is None else rng.gamma(theta, mean / theta)
        y = rng.binomial(1, mean) if kind == "binomial" else rng.poisson(rate)
        fit = ma.all_subsets("y ~ C(g) + x + z", data.assign(y=y), family=kind)
        for method in METHODS:
            table = fit.contrasts("g", scale="response", over=over, method=method)
            yield holds(table, truth)[0], (table["upper"] - table["lower"])[0]

    return draw


def population(groups, scale, law=stats.norm):
    """A binary response, with a treatment that varies within groups whose SD is 1."""
    data = layout(15 * groups, 2).assign(site=np.arange(15 * groups) % groups)
    means = [law.expect(lambda u, eta=eta: expit(eta + u)) for eta in (0.2, 1.2)]
    truth = np.diff(logit(means) if scale == "link" else means)

    def draw(rng):
        effects = law.rvs(size=groups, random_state=rng)
        eta = 0.2 + data["g"] + 0.3 * data["x"] + effects[data["site"]]
        y = rng.binomial(1, expit(eta))
        fit = ma.all_subsets("y ~ C(g) + x + z + (1 | site)", data.assign(y=y), family="binomial")
        for method in METHODS:
            table = fit.contrasts("g", scale=scale, population=True, method=method)
            yield holds(table, truth)[0], (table["upper"] - table["lower"])[0]

    return draw


def in_groups(groups):
    """Each group has a slope of its own, and the share of them that are covered counts."""
    data = layout(10 * groups, 2).assign(site=np.arange(10 * groups) % groups)

    def draw(rng):
        intercepts, slopes = rng.normal([[0], [0.3]], [[0.7], [0.5]], (2, groups))
        y = rng.normal(intercepts[data["site"]] + slopes[data["site"]] * data["x"])
        fit = ma.all_subsets("y ~ x + z + (x | site)", data.assign(y=y))
        for method in METHODS:
            table = fit.slopes("x", by="site", method=method)
            yield holds(table, slopes).mean(), (table["upper"] - table["lower"]).mean()

    return draw


def observation(kind, respond, n=20, groups=0, named=False):
    """The rows to predict lie well out in x and z. Each is observed afresh 50 times."""
    data = layout(n).assign(site=np.arange(n) % max(groups, 1))
    new = pd.DataFrame({"x": [0.0, 2.0], "z": [0.0, 2.0], "site": 0})
    formula = "y ~ x + z" + " + (1 | site)" * bool(groups)

    def draw(rng):
        effects = rng.normal(0, 0.6, groups) if groups else np.zeros(1)
        y = respond(rng, 0.15 * data["x"].to_numpy() + effects[data["site"]])
        fit = ma.all_subsets(formula, data.assign(y=y), family=kind)
        own = effects[0] if named or not groups else rng.normal(0, 0.6, (50, 1))
        future = respond(rng, np.tile(0.15 * new["x"], (50, 1)) + own)
        for method in METHODS:
            table = fit.predict(new, observation=True, group=named, method=method)
            lower, upper = table[["lower", "upper"]].to_numpy().T
            yield ((lower <= future) & (future <= upper)).mean(), (upper - lower).mean()

    return draw


def partial_sd():
    """Two predictors correlated at 0.95, of which only the first matters."""
    data = layout(30)
    data["z"] = data["x"] + 0.35 * data["z"]
    truth = 0.4 * data["x"].std()  # its partial standard deviation, in the right model

    def draw(rng):
        fit = ma.all_subsets("y ~ x + z", data.assign(y=rng.normal(0.4 * data["x"])))
        for method in METHODS:
            table = fit.coefficients(partial_sd=True, method=method)
            yield holds(table, truth)[0], (table["upper"] - table["lower"])["x"]

    return draw


def normal(rng, eta):
    return rng.normal(eta, 0.5)


def counts(rng, eta):
    return rng.poisson(np.exp(4 + eta))


def clumped(rng, eta):
    return rng.poisson(rng.gamma(3, np.exp(3 + eta) / 3))


def amounts(rng, eta):
    return rng.gamma(3, np.exp(eta) / 3)


def skewed(rng, eta):
    return eta + rng.exponential(0.5, eta.shape)


CASES = {
    "All 10 pairs, no differences": (1000, family([0, 0, 0, 0, 0])),
    "All 10 pairs, some differences": (1000, family([0, 0, 0.5, 1, 1.5])),
    "All 6 pairs, envelope": (500, family([0, 0, 0.5, 1], exclude=[("x", "z")])),
    "All 6 pairs, SD ∝ exp(0.5x)": (500, family([0, 0, 0.5, 1], spread=0.5)),
    "3 levels against one": (900, family([0, 0, 0.5, 1], baseline=0)),
    "Difference in probability": (800, difference("binomial", "grid")),
    "Difference in probability, over the rows": (500, difference("binomial", "observed")),
    "Difference in counts, poisson on θ = 2": (500, difference("poisson", "grid", 2)),
    "Observation, normal, n = 15": (600, observation("gaussian", normal, 15)),
    "Observation, gaussian on exponential errors": (300, observation("gaussian", skewed)),
    "Observation, Poisson": (150, observation("poisson", counts)),
    "Observation, negative binomial": (200, observation("negative_binomial", clumped, 30)),
    "Observation, poisson on θ = 3": (150, observation("poisson", clumped, 30)),
    "Observation, gamma": (150, observation("gamma", amounts, 30)),
    "Observation, normal, new group": (200, observation("gaussian", normal, 40, 8)),
    "Observation, normal, named group": (150, observation("gaussian", normal, 40, 8, named=True)),
    "Observation, Poisson, new group": (150, observation("poisson", counts, 40, 8)),
    "Partial standard deviation, collinear": (400, partial_sd()),
    "Difference in a population's probability, 8 groups": (500, population(8, "response")),
    "Difference in a population's logit, 20 groups": (500, population(20, "link")),
    "Each group's slope, 12 groups": (200, in_groups(12)),
    "Difference in a population's probability, 12 exponential groups": (
        500,
        population(12, "response", stats.expon(-1)),
    ),
}


def main(share=1.0, word=""):
    warnings.simplefilter("ignore", ma.ModavgWarning)
    print("| Case | Data sets | Default | Its error | global | mata | Length over global |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for seed, (name, (draws, draw)) in enumerate(CASES.items()):
        if word in name:
            rng, draws = np.random.default_rng(seed), max(int(draws * float(share)), 2)
            results = np.array([list(draw(rng)) for _ in range(draws)], dtype=float)
            (default, whole, mata), lengths = results.mean(axis=0).T
            error = results[:, 0, 0].std() / np.sqrt(draws)
            figures = (f"{value:.3f}" for value in (default, error, whole, mata))
            length = lengths[0] / lengths[1]
            print(f"| {name} | {draws} | {' | '.join(figures)} | {length:.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
