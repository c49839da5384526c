"""The command line, each run in a new process, beside an R script that does the same with MuMIn."""

import os
import tempfile
from pathlib import Path

from calls import KINDS, SIZES, survey
from harness import Row
from inputs import table
from peers import RSCRIPT, process

EMMEANS = (
    'library(emmeans); grid <- emmeans(avg, "f", data = data); confint(grid); confint(pairs(grid));'
    'confint(emtrends(avg, "f", "x0", data = data))'
)
PLOTS = (
    "png(tempfile(), 1200, 800); plot(avg); plot(ranked);"
    "plot(fitted(global), residuals(global)); dev.off()"
)
TABLES = "--means", "f", "--contrasts", "f", "--slopes", "x0", "by=f"
IMPORTS = "importing pandas and Numba"


def modavg(*arguments, **options):
    return process("-m", "modavg", *arguments, **options)


def fits(folder):
    """Each job's kind of model, its options, and what R does after it has averaged."""
    new = folder / "new.csv"
    predict = f'predict(avg, read.csv("{new}"), se.fit = TRUE)'
    return {
        "": ("linear", [], ""),
        " --family nbinom2": ("negative binomial", [], ""),
        " --family nbinom2 --zero-inflation, (1 \\| site)": ("zero-inflated, mixed", [], ""),
        " --means --contrasts --slopes": ("linear", TABLES, EMMEANS),
        " --predict --observation": ("linear", ["--predict", new, "--observation"], predict),
        " --json --csv": (
            "linear",
            ["--json", "--csv", folder],
            "write.csv(coefTable(avg), tempfile())",
        ),
        " --report --figures": (
            "linear",
            ["--report", folder / "report.html", "--figures", folder],
            PLOTS,
        ),
    }


def beside_r(size, folder):
    """On the tables of the group `calls`."""
    n, rows, numbers = SIZES[size]
    for label, (name, options, then) in fits(folder).items():
        kind, path = KINDS[name], folder / "data.csv"
        data = survey(n, numbers[list(KINDS).index(name)], kind)
        data.to_csv(path, index=False)
        data[:rows].to_csv(folder / "new.csv", index=False)
        formula = f"y ~ {' + '.join(data.columns[:-2])}{kind.random}"
        model = [f"--{key.replace('_', '-')}={value}" for key, value in kind.options.items()]
        ours = modavg("fit", path, formula, *model, *options)
        script = (
            f"library(MuMIn); library({kind.package}); options(na.action = na.fail);"
            f'data <- read.csv("{path}"); global <- {kind.fitter.format(formula)};'
            "fits <- lapply(dredge(global, evaluate = FALSE), eval, globalenv());"
            "ranked <- model.sel(fits); avg <- model.avg(fits); ranked; summary(avg);"
            f"confint(avg, full = TRUE); {then}"
        )
        theirs = process("-e", script, repeats=3 if size == "small" else 1, program=RSCRIPT)
        memory = f"{ours[1]:.0f} MB against {theirs[1]:.0f}"
        yield Row(f"`modavg fit{label}`, {size}", ours[0], "Rscript", theirs[0], None, memory)


def run():
    floor = process("-c", "import pandas, numba", repeats=5)[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cold = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
        yield Row(
            "`modavg demo`, compiling", modavg("demo", repeats=1, env=cold)[0], "the limit", 15, 1
        )
        yield Row("`modavg demo`", modavg("demo", repeats=5)[0], IMPORTS, floor, 1 / 4)

        for label, arguments in {
            "--help": ["--help"],
            "pair": ["pair", "--m", "44", "--p", "16", "--rho", "0.9599", "--method", "mata"],
        }.items():
            seconds, megabytes = modavg(*arguments)
            yield Row(f"`modavg {label}`", seconds, IMPORTS, floor, None, f"{megabytes:.0f} MB")
        for size in SIZES:
            yield from beside_r(size, folder)

        large = folder / "large.csv"
        table(10**6, 19).to_csv(large, index=False, float_format="%.6g")
        theirs = process("-c", f"import pandas; pandas.read_csv({str(large)!r})", repeats=9)
        ours = modavg("fit", large, "y ~ .", repeats=9)
        job, peer = "`modavg fit`, 10^6 rows × 20 columns, 2^19 models", "`pandas.read_csv`"
        yield Row(job, ours[0], peer, theirs[0], 1 / 3)
        yield Row("Its peak memory", ours[1], peer, theirs[1], 1 / 3, unit="MB")
