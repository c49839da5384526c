"""Run the benchmarks and print Markdown tables: python benchmarks/run.py [group ...]

MuMIn's `Rscript` is taken from PATH, or from the environment variable RSCRIPT.
"""

import sys
from importlib import import_module

GROUPS = [
    "headline",
    "release",
    "first_use",
    "breadth",
    "guard",
    "glm",
    "families",
    "scale",
    "pair",
    "commands",
    "kernels",
    "calls",
    "mixed",
    "margins",
    "other_models",
    "from_r",
]
TITLES = {"glm": "GLMs", "from_r": "From R"}


def amount(value, unit):
    if unit != "s":
        return f"{value:.3g} {unit}" if value < 1000 else f"{value:,.0f} {unit}"
    if value >= 1000:
        return f"{value:,.0f} s"
    return f"{value:.3g} s" if value >= 1 else f"{1e3 * value:.3g} ms"


def times(ratio):
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"


def line(row):
    target = "" if row.target_ratio is None else times(row.target_ratio)
    cells = [
        row.job,
        amount(row.ours_seconds, row.unit),
        f"{row.peer_name}: {amount(row.peer_seconds, row.unit)}",
        times(row.ratio),
        target if row.met else f"**{target}, missed**",
        row.accuracy,
    ]
    return f"| {' | '.join(cells)} |"


def main(groups):
    missed = 0
    for group in groups:
        module = import_module(group)
        title = TITLES.get(group, group.replace("_", " ").capitalize())
        print(f"## {title}\n\n{module.__doc__.splitlines()[0]}\n")
        print("| Job | modavg | Peer | Peer ÷ modavg | Target | Accuracy or memory |")
        print("|---|--:|---|--:|--:|---|")
        for row in module.run():
            missed += not row.met
            print(line(row), flush=True)
        print()
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or GROUPS))
