import numpy as np
import pandas as pd
import pytest
from scipy import special


def _made_up(family, seed=0, n=120):
    """Data that every link of the family can fit, with an offset `o` and weights `w`."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(-1, 1, (2, n))
    group = rng.permutation(np.arange(n) % 3)
    data = pd.DataFrame({"x": x, "z": z + x / 2, "g": np.array(list("abc"))[group]})
    data["o"], data["w"] = rng.uniform(0, 0.02, n), rng.integers(1, 4, n)
    eta = 0.3 * x + 0.15 * (group == 1)
    mean = 8 * np.exp(eta)
    draws = {
        "binomial": lambda: rng.binomial(1, special.expit(2 * eta)),
        "poisson": lambda: rng.poisson(mean),
        "quasipoisson": lambda: rng.negative_binomial(mean / 2, 1 / 3),
        "negative_binomial": lambda: rng.negative_binomial(4, 4 / (4 + mean)),
        "gamma": lambda: rng.gamma(6, mean / 6),
    }
    return data.assign(y=draws[family]())


@pytest.fixture(scope="session")
def made_up():
    return _made_up
