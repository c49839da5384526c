"""Seeded tables of any size and family."""

import numpy as np
import pandas as pd


def table(n, k, family="gaussian", *, signal=0.25, seed=20270102):
    """k correlated predictors. `signal` is their joint effect: 0 gives nearly flat weights."""
    rng = np.random.default_rng(seed)
    x = 0.8 * rng.normal(size=(n, k)) + 0.6 * rng.normal(size=(n, 1))
    eta = 0.3 + x @ (signal * rng.normal(size=k) * np.sqrt(4 / k))
    mean, odds = np.exp(np.clip(eta, -10, 10)), 1 / (1 + np.exp(-np.clip(eta, -30, 30)))
    group = np.arange(n) % 12
    draw = {
        "gaussian": lambda: eta + rng.normal(size=n),
        "binomial": lambda: rng.binomial(1, odds),
        "quasibinomial": lambda: rng.binomial(10, rng.beta(8 * odds, 8 * (1 - odds))),
        "poisson": lambda: rng.poisson(mean),
        "quasipoisson": lambda: rng.negative_binomial(2, 2 / (2 + mean)),
        "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + mean)),
        "gamma": lambda: rng.gamma(3, mean / 3),
        "mixed": lambda: eta + rng.normal(size=12)[group] + rng.normal(size=n),
    }
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(k)]).assign(y=draw[family]())
    return data.assign(group=[f"g{g}" for g in group]) if family == "mixed" else data


def with_factors(data, **levels):
    rng = np.random.default_rng(len(data))
    labels = {
        name: [f"L{i:03}" for i in rng.permutation(len(data)) % count]
        for name, count in levels.items()
    }
    return data.assign(**labels)
