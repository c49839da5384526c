import matplotlib
import numpy as np
import pandas as pd
import pytest

import modavg as ma

matplotlib.use("agg")

HOSTILE = [
    "<script>document.title='run'</script><img src=//example.invalid/x>",
    "[bold red]x[/nothing]",
    "$\\frac{a$ and $b$",
    "\x1b[31mred\x1b]0;title\x07",
    "__import__('os').abort()",
    "=1+2",
    "{{ 7*7 }}",
]


@pytest.fixture(scope="session")
def cement():
    return ma.all_subsets("y ~ .", ma.datasets.load("cement"))


@pytest.fixture(scope="session")
def penguins():
    formula = "body_mass_g ~ species * sex + flipper_length_mm + bill_depth_mm + island"
    return ma.all_subsets(formula, ma.datasets.load("penguins"))


@pytest.fixture(scope="session")
def ships():
    data = ma.datasets.load("ships").query("service > 0")
    formula = "incidents ~ type + C(year) + C(period) + offset(log(service))"
    return ma.all_subsets(formula, data, family="poisson")


@pytest.fixture(scope="session")
def no_global():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(30, 101)), columns=["y", *(f"x{i}" for i in range(100))])
    return ma.all_subsets("y ~ .", data.assign(y=data.y + 2 * data.x77), max_terms=2)


@pytest.fixture(scope="session")
def hostile():
    """Headers and labels that would act if they were not kept as text, and a very long one."""
    rng = np.random.default_rng(2)
    names = [*HOSTILE, "very_long_name_" * 8]
    data = pd.DataFrame(rng.normal(size=(70, len(names))), columns=names)
    data["@site"] = HOSTILE * 10
    data["y"] = data[names].sum(axis=1) + rng.normal(size=70) + 9 * (np.arange(70) % 7)
    return ma.all_subsets("y ~ .", data)
