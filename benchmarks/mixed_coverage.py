"""Coverage of the mirror interval in small mixed models: python benchmarks/mixed_coverage.py"""

import numpy as np

import modavg as ma

DRAWS, ROWS_IN_GROUP, TRUTH = 1000, 5, np.array([0.3, 0.5])


def coverage(groups):
    rng, g = np.random.default_rng(groups), np.repeat(np.arange(groups), ROWS_IN_GROUP)
    data = {"within": rng.normal(size=len(g)), "between": g % 2, "g": g}
    mean, covered = np.c_[data["within"], data["between"]] @ TRUTH, np.zeros(2)
    for _ in range(DRAWS):
        data["y"] = mean + rng.normal(size=groups)[g] + rng.normal(size=len(g))
        table = ma.all_subsets("y ~ within + between + (1 | g)", data).coefficients()[1:]
        covered += (table["lower"].le(TRUTH) & table["upper"].ge(TRUTH)).to_numpy()
    return covered / DRAWS


if __name__ == "__main__":
    for groups in (6, 12, 30):
        print(groups, *coverage(groups), flush=True)
