"""The Python half of the R package, given what R would send. r/tests has the two together."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import modavg as ma
from modavg.interop.r.spelling import in_r
from modavg.interop.r.tables import delta_between
from modavg.model_set.from_r import run

CARS = ma.datasets.load("mtcars")
SUMS = np.array([[1, 0], [0, 1], [-1, -1]])  # R's contr.sum(3)
LOGLIK = smf.ols("mpg ~ C(cyl) + wt + I(wt**2)", CARS).fit().llf


def encode(columns, n):
    wt, cyl = columns["wt"], columns["cyl"].astype(int) - 1
    return {"value": np.c_[np.ones(n), SUMS[cyl], wt, wt**2]}


def term(label, variable):
    contrasted = [label] * (variable == "cyl")
    return {"label": label, "operands": [label], "contrasted": contrasted, "variables": [variable]}


def model(part=None, **changes):
    data = {"wt": CARS["wt"].to_numpy(), "cyl": CARS["cyl"].to_numpy() / 2 - 1}
    mean = {
        "matrix": encode(data, 32)["value"],
        "names": ["(Intercept)", "cyl1", "cyl2", "wt", "I(wt^2)"],
        "assign": np.array([0.0, 1, 1, 2, 3]),
        "intercept": True,
        "terms": [term("cyl", "cyl"), term("wt", "wt"), term("I(wt^2)", "wt")],
        "variables": ["cyl", "wt"],
        "encode": encode,
    }
    return {
        "formula": "mpg ~ cyl + wt + I(wt^2)",
        "family": "gaussian",
        "link": "identity",
        "response": {"name": "mpg", "values": CARS["mpg"].to_numpy()},
        "parts": {"mean": mean | (part or {})},
        "random": [],
        "data": {"wt": {"values": data["wt"]}, "cyl": {"values": data["cyl"], "levels": [*"468"]}},
        "row_names": np.arange(1, 33),
        "n_dropped": 0,
        "missing": [],
        "standardised": [],
        "fitted": {"loglik": LOGLIK, "n_params": 6.0, "coefficients": {}},
    } | changes


def fitted(given, **options):
    return run("as_global", {"model": given, "options": options or [], "call": "modavg(m)"})


def ask(fit, method, *arguments, **options):
    return run("ask", {"fit": fit, "method": method, "arguments": arguments, "options": options})


def test_other_contrasts_give_the_same_weights_predictions_and_means():
    fit = fitted(model(), max_terms=2.0)["value"]
    ours = ma.all_subsets("mpg ~ C(cyl) + wt + I(wt^2)", CARS, max_terms=2)
    np.testing.assert_allclose(fit.models()["weight"], ours.models()["weight"])
    rows = {"columns": {"wt": {"values": [2.0, 4]}, "cyl": {"values": [8.0, np.nan]}}, "n": 2}
    found = pd.DataFrame(ask(fit, "predict", new_rows=rows)["value"]["columns"])
    np.testing.assert_allclose(found, ours.predict({"wt": [2, 4], "cyl": [8, None]}), 1e-6)
    means = ask(fit, "means", "cyl")["value"]["columns"]
    assert means["cyl"] == ["4", "6", "8"]
    np.testing.assert_allclose(means["lower"], ours.means("cyl")["lower"], 1e-6)
    target = {"maker": "mean_at", "arguments": [{"wt": 3.0}], "options": []}
    found = ask(fit, "interval", target)["value"]
    assert found["upper"] == pytest.approx(ours.interval(ma.mean_at({"wt": 3})).upper)


def test_cautions_come_back_as_messages():
    fit = fitted(model(n_dropped=2.0, missing={"wt": 2.0}))["value"]
    reply = ask(fit, "models", top=np.inf)
    assert reply["messages"] == ["32 of 34 rows used; 2 dropped for missing values in wt (2)."]
    assert reply["value"]["columns"]["terms"][0] == "cyl + wt + I(wt^2)"


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("log likelihood is", {"fitted": {"loglik": LOGLIK + 0.1, "n_params": 6}}),
        ("has 7 parameters", {"fitted": {"loglik": LOGLIK, "n_params": 7}}),
        ("dredge", {"family": "inverse.gaussian"}),
        ("depend on which other terms", {"part": {"intercept": False}}),
    ],
)
def test_another_model_is_refused(words, changes):
    assert words in " ".join(fitted(model(**changes))["error"])


def test_columns_that_cannot_be_made_again_refuse_new_rows():
    def centred(columns, n):
        return encode(columns | {"wt": columns["wt"] - columns["wt"].mean()}, n)

    for function, words in ((centred, "other rows"), (lambda *_: {"error": "no x"}, "no x")):
        fit = fitted(model({"encode": function}))["value"]
        assert words in ask(fit, "means", "cyl")["error"][0]
    assert "Did you mean 'level'" in ask(fit, "coefficients", levle=0.9)["error"][1]


def from_lm(terms):
    result = smf.ols(f"mpg ~ {' + '.join(terms) or '1'}", CARS).fit()
    names = list(result.params.index)
    rows = {"matrix": result.model.exog, "residuals": result.resid.to_numpy()}
    rows |= dict.fromkeys(["weights", "counts"]) | {"is_normal": True}
    return {
        "name": str(terms),
        "names": names,
        "covariance_names": names,
        "terms": terms,
        "estimate": result.params.to_numpy(),
        "covariance": result.cov_params().to_numpy(),
        "loglik": result.llf,
        "n_params": len(names) + 1,
        "n_obs": 32,
        "df": result.df_resid,
        "quasi": False,
        "reml": False,
        "response": "mpg",
        "rows": {"working": rows}.get,
    }


def test_a_table_that_was_cut_keeps_its_other_models():
    ours = ma.all_subsets("mpg ~ wt + drat", CARS)
    table = ours.models()
    models = [from_lm(list(terms)) for terms in table["terms"]]
    about = {"criteria": table["criterion"].to_numpy(), "kept": np.array([1.0, 1, 0, 0])}
    arguments = {"models": models, "table": about, "criterion": "aicc", "call": ""}
    fit = run("as_given", arguments)["value"]
    assert (fit.n_models, fit.fitted.engine.space.n_models) == (2, 4)
    tables = (each.coefficients(method="mata") for each in (fit, ours.subset(delta=4)))
    pd.testing.assert_frame_equal(*tables)
    pd.testing.assert_frame_equal(fit.coefficients(), ours.subset(delta=4).coefficients())
    assert "their table gives" in run("as_given", arguments | {"criterion": "bic"})["error"][0]


def test_the_cut_is_a_usual_one_where_it_can_be():
    kept = np.array([True, True, False])
    assert [delta_between(np.array([0, 3, last]), kept) for last in (6, 3.5)] == [4, 3.25]
    with pytest.raises(ma.ModavgError, match="not its best"):
        delta_between(np.array([0, 3, 1]), kept)


def test_listed_candidates_are_those_of_python():
    members = np.array([[True, False, False], [False, True, True], [True, True, False]])
    listed = {"names": [*"abc"], "labels": ["wt", "cyl", "I(wt^2)"], "members": members}
    formulas = {"a": "mpg ~ wt", "b": "mpg ~ C(cyl) + I(wt^2)", "c": "mpg ~ wt + C(cyl)"}
    ours = ma.candidates(formulas, CARS).models()
    table = {name: ours.loc[[*"abc"], name].to_numpy() for name in ("loglik", "n_params")}
    arguments = {"model": model(), "listed": listed, "table": table, "options": [], "call": ""}
    pd.testing.assert_series_equal(
        run("as_candidates", arguments)["value"].models()["weight"], ours["weight"]
    )
    table["loglik"] = table["loglik"] + [0, 0.1, 0]
    assert "reproduce the fit of the model 'b'" in run("as_candidates", arguments)["error"][0]


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ('as in at={"x": [1, 2]}.', "as in at = list(x = c(1, 2))."),
        ('Add hurdle="~ 1" for the zeros.', "Add hurdle = ~ 1 for the zeros."),
        ('with linear("a - b").', 'with combination("a - b").'),
        (
            'Give a dict, like {"x": 1.5, "g": "n"}.',
            'Give a named list, like list(x = 1.5, g = "n").',
        ),
        ("No level 'ok=True' of 'a dict'.", "No level 'ok=True' of 'a dict'."),
    ],
)
def test_code_in_messages_is_spelt_in_r(python, r):
    assert in_r(python) == r


def test_no_message_that_r_can_meet_is_left_in_python():
    root = Path(ma.__file__).parent
    folders = [
        "analysis",
        "engines",
        "families",
        "intervals",
        "records",
        "space",
        "targets",
        "interop/r",
    ]
    files = [path for folder in folders for path in (root / folder).rglob("*.py")]
    files += [root / "model_set" / "options.py", root / "interop" / "given.py"]
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    errors = (n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) == "ModavgError")
    parts = (n.value for error in errors for n in ast.walk(error) if isinstance(n, ast.Constant))
    python = re.compile(r"""\b(True|False|None|dict|all_subsets)\b|[\[{]"|\b(fit|modavg)\.\w""")
    texts = [in_r(text) for text in parts if isinstance(text, str)]
    assert len(texts) > 100
    assert [text for text in texts if python.search(text)] == []
