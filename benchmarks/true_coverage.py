"""Print the tables of docs/coverage.md: python benchmarks/true_coverage.py"""

import numpy as np
import pandas as pd

import modavg as ma
from modavg.intervals import METHODS

CASES = {
    "uscrime": ("y ~ .", {"Po1": 100, "Ineq": 200}),
    "cement": ("y ~ .", {"x1": 10, "x2": 50}),
    "mtcars": ("mpg ~ .", {"wt": 4, "hp": 120}),
    "swiss": ("Fertility ~ .", {"Education": 20, "Examination": 15}),
    "longley": ("Employed ~ .", {"Year": 1958}),
    "penguins": ("body_mass_g ~ species * sex + island + bill_length_mm", {"island": "Dream"}),
}
REFITS = 4000
ERRORS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n) - 1,
    "t, 3 df": lambda rng, n: rng.standard_t(3, size=n) / np.sqrt(3),
}


def by_method(name, fit, target):
    for method in METHODS:
        at_fit = fit.simulate_coverage(target, method=method)
        length = fit.simulate_coverage(target, method=method, draws=2000, length=True).length
        worst = fit.worst_coverage(target, method=method).coverage
        longest = f"{fit.worst_length(target).length:.2f}" if method == "mirror" else ""
        label = f"{name}, {fit.n_models:,} models" if method == "mirror" else ""
        cells = f"{at_fit.coverage:.3f} | {worst:.3f} | {length:.2f} | {longest}"
        yield f"| {label} | `{method}` | {cells} |"


def under_errors(name, fit, target, formula):
    """Real responses around the global fit, each analysed from the start."""
    design, rng = fit.design, np.random.default_rng(0)
    mean = fit.predict(method="global")["estimate"].to_numpy()
    sigma = np.sqrt(((design.response - mean) ** 2).sum() / (len(mean) - design.matrix.shape[1]))
    truth, data = fit.interval(target, method="global").estimate, pd.DataFrame(dict(design.data))
    for law, draw in ERRORS.items():
        ends = np.empty((REFITS, 2, 2))
        for row in ends:
            data[design.response_name] = mean + sigma * draw(rng, len(mean))
            again = ma.all_subsets(formula, data)
            for pair, method in zip(row, ("mirror", "global"), strict=True):
                interval = again.interval(target, method=method)
                pair[:] = interval.lower, interval.upper
        covered = ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean(axis=0)
        length = np.diff(ends).mean(axis=0).ravel()
        cells = f"{covered[0]:.3f} | {covered[1]:.3f} | {length[0] / length[1]:.2f}"
        yield f"| {name if law == 'normal' else ''} | {law} | {cells} |"


def main():
    fits = {
        name: (ma.all_subsets(formula, ma.datasets.load(name)), ma.mean_at(point))
        for name, (formula, point) in CASES.items()
    }
    print(
        "| Data | Method | Coverage at the fit | Lowest found | Length at the fit | Longest found |"
    )
    print("|---|---|--:|--:|--:|--:|")
    for name, case in fits.items():
        print(*by_method(name, *case), sep="\n", flush=True)
    print("\n| Data | Errors | `mirror` | `global` | Length of `mirror` |\n|---|---|--:|--:|--:|")
    for name, case in fits.items():
        print(*under_errors(name, *case, CASES[name][0]), sep="\n", flush=True)


if __name__ == "__main__":
    main()
