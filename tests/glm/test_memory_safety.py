"""With every array index and every pointer checked, no input takes a kernel out of bounds."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import modavg as ma

STRAYS = """
import numpy as np
from numba import njit
from modavg.numerics.lanes import first_lane, lanes_pointer, load, pointer

def read(x, i, j, k):
    return pointer(x)[i] + first_lane(load(pointer(x), j) + lanes_pointer(x)[k])

read = njit(read)
for places in [(31, 16, 1), (32, 0, 0), (-1, 0, 0), (0, 17, 0), (0, 0, 2)]:
    try:
        print(read(np.arange(32.0).reshape(2, 16), *places))
    except IndexError:
        print("caught")
"""


def checked(*arguments):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_pointer_that_leaves_its_array_is_caught():
    assert checked("-c", STRAYS) == ["63.0", *["caught"] * 4]


def test_awkward_analyses_end_in_a_result_or_a_refusal():
    fitted, _, refused, *_ = checked(Path(__file__).with_name("awkward.py"), "0", "150")
    assert min(int(fitted), int(refused)) > 30


def test_arrays_of_the_wrong_shape_do_not_reach_the_solver(made_up):
    engine = ma.all_subsets("y ~ x + z", made_up("poisson"), family="poisson").fitted.engine
    problem, whole = engine.candidates.problem, engine.whole.by_data_set()
    members, starts = np.ones((1, 3), dtype=bool), problem.flat[None]
    calls = [
        lambda: problem.maximise(members[:, :2], starts, problem.data),
        lambda: problem.maximise(members, starts[:, :3], problem.data),
        lambda: problem.maximise(members, starts, problem.data[:, 1:]),
        lambda: problem.refit(whole._replace(roots=whole.roots[:, :3]), problem.data),
        lambda: problem.refit(whole, problem.data, np.zeros((1, 3))),
    ]
    for call in calls:
        with pytest.raises(RuntimeError, match="shape"):
            call()
