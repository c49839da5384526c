import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def field():
    """48 rows in which f, g and h are fully crossed. Tests must not change it."""
    rng = np.random.default_rng(0)
    i = np.arange(48)
    return pd.DataFrame(
        {
            "y": rng.normal(size=48),
            "x": rng.uniform(1, 3, 48),
            "z": rng.normal(size=48),
            "k": rng.integers(1, 5, 48),
            "f": np.array(["b", "a"])[i % 2],
            "g": np.array(["w", "u", "v"])[i // 2 % 3],
            "h": np.array(["p", "q"])[i // 6 % 2],
        }
    )
