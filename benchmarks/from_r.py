"""Every function of the R package, beside the matching call of its peers in the same R process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Row

import modavg as ma


def run(shrink=1):
    """The R package is installed from this checkout. `shrink` divides the large sizes."""
    rscript, here = os.environ.get("RSCRIPT", "Rscript"), Path(__file__).parent
    with tempfile.TemporaryDirectory() as library:
        source = str(Path(ma.__file__).parents[1])
        settings = {"R_LIBS": library, "RETICULATE_PYTHON": sys.executable, "MODAVG_SOURCE": source}
        install = "install.packages(commandArgs(TRUE), repos = NULL, type = 'source')"
        for arguments in (["-e", install, here.parent / "r"], [here / "from_r.R", str(shrink)]):
            options = {"env": os.environ | settings, "capture_output": True, "text": True}
            done = subprocess.run([rscript, *arguments], **options)
            if done.returncode:
                raise RuntimeError(done.stderr)
    for line in done.stdout.splitlines():
        job, ours, peer, theirs, accuracy = line.split("\t")
        yield Row(job, float(ours), peer, float(theirs), accuracy=accuracy)
