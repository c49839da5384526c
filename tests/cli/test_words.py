from inspect import signature

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modavg.cli import commands, spelling, words


def test_terms_split_outside_brackets_and_backticks():
    assert words.split("poly(x, 2), `a,b`,c") == ["poly(x, 2)", "`a,b`", "c"]
    assert words.requirements(["bs(x, df=4)=a,b"]) == {"bs(x, df=4)": ["a", "b"]}


@pytest.mark.parametrize("formula", ["I(y >= 1) ~ x", "y ~ bs(x, df=4)", "`a=b` ~ x", "{y==1} ~ x"])
def test_an_equals_sign_in_a_formula_is_no_name(formula):
    assert words.formulas([formula]) == formula
    assert words.formulas([f"H1 (all)={formula}"]) == {"H1 (all)": formula}


def test_settings_may_share_one_option():
    assert words.spread(["--at", "a=1", "b=2", "n=y~a"]) == ["--at", "a=1", "--at", "b=2", "n=y~a"]
    assert words.point("--at", ["a=1,b=x, y"], ["a", "b"]) == {"a": "1", "b": "x, y"}


@given(st.text("ab=,+(", min_size=1), st.text("xy=+-.", min_size=1))
def test_any_header_can_be_set(header, value):
    assert words.point("--at", [f"{header}={value}"], [header]) == {header: value}


def test_hints_are_the_names_that_are_not_functions():
    assert words.column_hints(["log(`mass (g)`) ~ Sepal.Length + µg"]) == [
        "mass (g)",
        "Sepal.Length",
        "µg",
    ]


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ('Use link="log" in this family.', "Use --link log in this family."),
        ("Add observation=True.", "Add --observation."),
        ("Use hurdle= or zero_inflation= here.", "Use --hurdle or --zero-inflation here."),
        ('Give weights_are="counts" for weights.', "Give --weights-are counts for weights."),
        ("Did you mean 'max_terms'?", "Did you mean 'max_terms'?"),
        ('Write it as in at={"x": [1, 2]}.', "Write it as in at:x=1,2."),
    ],
)
def test_remedies_name_the_options_of_the_command(python, shell):
    assert spelling.in_shell(python) == shell


def test_every_option_that_is_respelt_exists():
    known = signature(commands.fit).parameters
    assert set(spelling._OPTIONS.split("|")) <= known.keys()


def test_notes_name_the_options_of_the_command(run):
    flags = ["--family", "poisson", "--weights", "x3", "--json"]
    notes = run("fit", "cement.csv", "x1 ~ y", *flags).json["notes"]
    assert "Give --weights-are counts if" in " ".join(notes)
