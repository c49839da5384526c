"""The rivals and floors that are measured beside modavg."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import timed

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


def mumin(data, formula, family="gaussian", predictions=0):
    """Seconds for `dredge`, and in `total` with `model.avg` and `confint`; and the `estimates`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        data.to_csv(path, index=False)
        script = Path(__file__).with_name("mumin.R")
        command = [RSCRIPT, script, path, formula, family]
        done = subprocess.run([*command, str(predictions)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def in_r(script, jobs):
    """What a script beside this one prints, as JSON, for jobs that each have a table as `data`."""
    with tempfile.TemporaryDirectory() as folder:
        saved = [job | {"data": f"{folder}/{i}.csv"} for i, job in enumerate(jobs)]
        for job, own in zip(jobs, saved, strict=True):
            job["data"].to_csv(own["data"], index=False)
        (listed := Path(folder) / "jobs.json").write_text(json.dumps(saved))
        command = [RSCRIPT, Path(__file__).with_name(script), listed]
        return json.loads(subprocess.check_output(command))


def agreement(table, peer):
    """The largest difference from MuMIn's estimates, in our largest standard error."""
    gap = np.abs(np.sort(table["estimate"]) - np.sort(peer["estimates"])).max()
    return f"estimates within {gap / table['std_error'].max():.0e} s.e."


def log_exp_pair():
    """Seconds for NumPy to take one logarithm and one exponential, in cache, on one core."""
    x = np.random.default_rng(0).uniform(0.5, 2, 2**14)
    out = np.empty_like(x)

    def pairs():
        for _ in range(200):
            np.exp(np.log(x, out=out), out=out)

    return timed(pairs)[0] / (200 * len(x))


def process(*arguments, repeats=3, env=None, program=sys.executable):
    """Median seconds and peak megabytes of a new process, by default Python's.

    It is started from a small process, since a child's peak starts at its parent's size.
    """
    launcher = (
        "import resource, subprocess as s, sys, time; start = time.perf_counter();"
        "s.run(sys.argv[1:], check=True, stdout=s.DEVNULL, stderr=s.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-S", "-c", launcher, program, *map(str, arguments)]
    runs = [subprocess.check_output(command, env=env).split() for _ in range(repeats)]
    seconds, kilobytes = np.median(np.array(runs, dtype=float), axis=0)
    return seconds, kilobytes / 1024
