import json
from typing import NamedTuple

import pytest

import modavg as ma
from modavg.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in a folder that holds cement.csv, penguins.csv and ships.csv."""
    monkeypatch.chdir(tmp_path)
    for name in ("cement", "penguins"):
        ma.datasets.load(name).to_csv(f"{name}.csv", index=False)
    ma.datasets.load("ships").query("service > 0").to_csv("ships.csv", index=False)
    return lambda *arguments: Outcome(main(list(map(str, arguments))), *capsys.readouterr())
