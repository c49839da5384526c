"""A new user's first minutes: install outside the checkout, run the demo, and get a report.

This needs the network and minutes, so it runs only for the Pythons that MODAVG_TEST_INSTALL names.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
PYTHONS = [name for name in os.environ.get("MODAVG_TEST_INSTALL", "").split(os.pathsep) if name]
UNASKED = pytest.mark.skip(reason="MODAVG_TEST_INSTALL names no Python executables to install for")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def install(python, folder, source):
    """A fresh environment with modavg from `source`; its folder of commands."""
    run(python, "-m", "venv", "venv", cwd=folder)
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    # Compiling every dependency to bytecode would take most of the time.
    run(scripts / "python", "-m", "pip", "install", "--no-compile", source, cwd=folder)
    return scripts


def check_demo(scripts, folder, home, prefix=()):
    redirecting = ("PYTHON", "NUMBA_", "XDG_", "MPL")
    env = {name: value for name, value in os.environ.items() if not name.startswith(redirecting)}
    command = [*prefix, scripts / "modavg", "demo", "--json", "--report", "crime.html"]
    result = json.loads(run(*command, cwd=folder, env={**env, "HOME": str(home)}))
    assert (result["n_obs"], result["n_models"]) == (47, 2**15)
    page = (folder / "crime.html").read_text(encoding="utf-8")
    assert "32,768 normal linear models" in page
    assert "data:image/" in page


@pytest.fixture(scope="module", params=PYTHONS or [pytest.param(None, marks=UNASKED)])
def python(request):
    return request.param


@pytest.fixture(scope="module")
def from_wheel(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT, cwd=folder)
    (wheel,) = folder.glob("modavg-*.whl")
    yield install(python, folder, wheel)
    shutil.rmtree(folder)


def test_a_wheel_runs_where_neither_it_nor_home_can_be_written(from_wheel, tmp_path):
    prefix = []
    if os.name != "posix":
        pytest.skip("folders are made read-only with chmod")
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root ignores permissions, and setpriv is not on PATH to give that up")
        prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    venv, home = from_wheel.parent, tmp_path / "home"
    home.mkdir()
    run("chmod", "-R", "a-w", venv, home)
    before = {*venv.rglob("*")}
    try:
        check_demo(from_wheel, tmp_path, home, prefix)
    finally:
        run("chmod", "-R", "u+w", venv, home)
    assert {*venv.rglob("*"), *home.iterdir()} == before


def test_a_wheel_runs_the_demo(from_wheel, tmp_path):
    check_demo(from_wheel, tmp_path, tmp_path)


def test_a_git_url_runs_the_demo(python, tmp_path):
    if not (shutil.which("git") and (CHECKOUT / ".git").exists()):
        pytest.skip("this needs git, and a checkout made with it")
    check_demo(install(python, tmp_path, f"git+{CHECKOUT.as_uri()}"), tmp_path, tmp_path)
    shutil.rmtree(tmp_path / "venv")
