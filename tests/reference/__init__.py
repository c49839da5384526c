"""Values from R and from NIST. README.md beside this file describes the fields of a case."""

import json
import re
from pathlib import Path

import pandas as pd

from modavg import datasets

FOLDER = Path(__file__).parent

# Certified values of NIST's Statistical Reference Datasets: estimate and standard deviation.
LONGLEY = {
    "Intercept": (-3482258.63459582, 890420.383607373),
    "GNP.deflator": (15.0618722713733, 84.9149257747669),
    "GNP": (-0.358191792925910e-01, 0.334910077722432e-01),
    "Unemployed": (-2.02022980381683, 0.488399681651699),
    "Armed.Forces": (-1.03322686717359, 0.214274163161675),
    "Population": (-0.511041056535807e-01, 0.226073200069370),
    "Year": (1829.15146461355, 455.478499142212),
}
LONGLEY_VARIANCE = 92936.0061673238


def cases(kind):
    """The cases of one kind, "linear", "glm" or "mixed", with coefficients under our names."""
    stored = json.loads((FOLDER / "mumin.json").read_text(encoding="utf-8"))["cases"]
    return [_renamed(case) for case in stored if case["kind"] == kind]


def load_data(name):
    """A case's data, missing values included."""
    if name in datasets.names():
        return datasets.load(name)
    return pd.read_csv(FOLDER / "data" / f"{name}.csv")


def our_name(name, levels):
    """R's name for a coefficient in our spelling; `levels` maps each factor to its levels."""
    known = {f + level: f"{f}[T.{level}]" for f in levels for level in levels[f]}
    known["(Intercept)"] = "Intercept"
    parts = (known.get(part, part) for part in name.split(":"))
    return ":".join(re.sub(r"^(poly\(.*\))(\d+)$", r"\1[\2]", part) for part in parts)


def key(name):
    """A term or coefficient as a set of parts, so that `a:b` is `b:a` and `x**2` is `x^2`."""
    plain = re.sub(r"[\s`]", "", name).replace("**", "^")
    return frozenset(re.sub(r"\bC\(", "factor(", plain).split(":"))


def model_key(terms):
    """A model, given as its terms, in a form that compares regardless of order and spelling."""
    return frozenset(map(key, terms))


def _renamed(case):
    levels = case["levels"]
    for average in ("full", "conditional"):
        case[average] = {our_name(name, levels): row for name, row in case[average].items()}
    if case["vcov"]:
        case["vcov"]["names"] = [our_name(name, levels) for name in case["vcov"]["names"]]
    return case
