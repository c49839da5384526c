"""Every function of the R package, beside the matching call of its peers in the same R process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Row
from inputs import table
from peers import RSCRIPT, process

import modavg as ma

HERE = Path(__file__).parent
MUMIN = "library(MuMIn); confint(model.avg(dredge(model)), full = TRUE)"


def rscript(env, *arguments):
    done = subprocess.run([RSCRIPT, *arguments], env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def whole_scripts(env, folder, shrink):
    """Each in a process of its own, so that ours includes the start of Python."""
    for n, terms in ((200, 4), (100_000 // shrink, 6)):
        table(n, terms, "poisson").to_csv(path := f"{folder}/data.csv", index=False)
        start = (
            f'data <- read.csv("{path}"); model <- glm(y ~ ., poisson, data, na.action = na.fail);'
        )
        ours, theirs = (
            process("-e", start + then, env=env, program=RSCRIPT)
            for then in ("confint(modavg::modavg(model))", MUMIN)
        )
        job, memory = (
            f"A whole script, n = {n:,}, 2^{terms}",
            f"{ours[1]:.0f} MB against {theirs[1]:.0f}",
        )
        yield Row(job, ours[0], "dredge, model.avg, confint", theirs[0], accuracy=memory)


def run(shrink=1):
    """The R package is installed from this checkout. `shrink` divides the large sizes."""
    with tempfile.TemporaryDirectory() as library:
        source = str(Path(ma.__file__).parents[1])
        settings = {"R_LIBS": library, "RETICULATE_PYTHON": sys.executable, "MODAVG_SOURCE": source}
        install = "install.packages(commandArgs(TRUE), repos = NULL, type = 'source')"
        rscript(env := os.environ | settings, "-e", install, HERE.parent / "r")
        for line in rscript(env, HERE / "from_r.R", str(shrink)).splitlines():
            job, ours, peer, theirs, accuracy = line.split("\t")
            yield Row(job, float(ours), peer, float(theirs), accuracy=accuracy)
        yield from whole_scripts(env, library, shrink)
