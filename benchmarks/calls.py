"""Every Python call beside its match in R, by its worst ratio over three kinds of model.

The kinds are linear, negative binomial, and the same with extra zeros and a random intercept. Each
call is timed on a fresh fit, whose own time is left out on both sides: R is given all its fitted
models and their average. With random effects emmeans takes only the global model. Small is 90 rows
and 8 models. Large is 10,000 rows, 1,000 predictions, and 256, 32 and 8 models.
"""

import io
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from harness import Row, timed
from inputs import table
from peers import in_r

import modavg as ma


class Kind(NamedTuple):
    package: str  # in R
    fitter: str
    options: dict
    random: str = ""


KINDS = {
    "linear": Kind("stats", "lm({}, data)", {}),
    "negative binomial": Kind("MASS", "glm.nb({}, data)", {"family": "nbinom2"}),
    "zero-inflated, mixed": Kind(
        "glmmTMB",
        "glmmTMB({}, data, nbinom2, ziformula = ~ 1)",
        {"family": "nbinom2", "zero_inflation": "~ 1"},
        " + (1 | site)",
    ),
}
SIZES = {"small": (90, 10, (2, 2, 2)), "large": (10_000, 1000, (7, 4, 2))}
DRAWS = 200


def survey(n, numbers, kind):
    rng = np.random.default_rng(n + numbers)
    data = pd.DataFrame(rng.gamma(4, 0.5, (n, numbers)), columns=[f"x{j}" for j in range(numbers)])
    f, site = rng.integers(0, 4, n), rng.integers(0, 12 + n // 50, n)
    eta = 0.7 + 3 / n**0.5 * (data["x0"] - 0.3 * data["x1"] + 0.4 * f)
    if kind.random:
        eta += rng.normal(0, 0.5, n)[site]
    y = rng.poisson(rng.gamma(2, np.exp(eta) / 2)) if kind.options else rng.normal(eta)
    y = y * (rng.random(n) > 0.2 * bool(kind.random))
    return data.assign(f=np.array(list("abcd"))[f], site=[f"s{s}" for s in site], y=y)


def drawn(plot, *arguments):
    def call(fit):
        from matplotlib.figure import Figure

        figure = Figure((6, 4), 200)
        plot(fit, *arguments, ax=figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    return call


def matches(kind, new, folder):
    """By name: our call of a fit, the peer's name, and its code."""
    point = ma.mean_at(new.drop(columns=["y", "site"]).iloc[0].to_dict())
    outside = ", re.form = NA" * bool(kind.random)
    predict = f'predict(avg, {{}}, se.fit = TRUE, type = "response"{outside})'
    one, subject = predict.format("new[1, ]"), "global" if kind.random else "avg"
    grid = f'emmeans({subject}, "f", data = data)'
    trends = f'emtrends({subject}, "f", "x0", data = data)'
    averaged = "confint(model.avg(ranked), full = TRUE)"
    calls = {
        "models": (lambda f: f.models(None), "model.sel", "model.sel(fits)"),
        "confidence_set": (
            lambda f: f.confidence_set(),
            "subset",
            "subset(ranked, cumsum(weight) <= 0.95)",
        ),
        "subset": (lambda f: f.subset(delta=4), "subset", "subset(ranked, delta < 4)"),
        "terms": (lambda f: f.terms(), "sw", "sw(ranked)"),
        "coefficients": (lambda f: f.coefficients(), "model.avg, confint", averaged),
        "coefficients(partial_sd=)": (
            lambda f: f.coefficients(partial_sd=True),
            "model.avg, confint",
            'confint(model.avg(fits, beta = "partial.sd"), full = TRUE)',
        ),
        "covariance": (lambda f: f.covariance(), "vcov", "vcov(avg, full = TRUE)"),
        "model().coefficients": (
            lambda f: f.model().coefficients(),
            "get.models, summary",
            "summary(get.models(ranked, 1)[[1]])",
        ),
        "predict": (lambda f: f.predict(new), "predict", predict.format("new")),
        "predict(observation=)": (
            lambda f: f.predict(new, observation=True),
            "predict, for the means",
            predict.format("new"),
        ),
        "means": (lambda f: f.means("f"), "emmeans", f"confint({grid})"),
        "contrasts": (lambda f: f.contrasts("f"), "emmeans", f"confint(pairs({grid}))"),
        "slopes": (
            lambda f: f.slopes("x0", by="f"),
            "emtrends",
            f"confint({trends})",
        ),
        "interval": (lambda f: f.interval(point), "predict", one),
        "p_value": (lambda f: f.p_value("x0"), "summary", "summary(model.avg(ranked))"),
        "estimates": (lambda f: f.estimates(point), "predict", one),
        "confidence_distribution": (lambda f: f.confidence_distribution(point), "predict", one),
        "compare": (lambda f: f.compare(point), "predict", one),
        f"simulate_coverage(draws={DRAWS})": (
            lambda f: f.simulate_coverage("x0", draws=DRAWS),
            f"{DRAWS} times dredge",
            None,
        ),
        "summary": (
            lambda f: str(f.summary()),
            "summary",
            "capture.output(ranked, summary(model.avg(ranked)), sw(ranked))",
        ),
        "report": (
            lambda f: f.report(Path(folder) / "report.html"),
            "summary and three plots",
            "capture.output(summary(avg)); drawn(plot(avg)); drawn(plot(ranked));"
            "drawn(plot(fitted(global), residuals(global, 'pearson')))",
        ),
        "plots.coefficients": (drawn(ma.plots.coefficients), "plot", "drawn(plot(avg))"),
        "plots.models": (drawn(ma.plots.models), "plot", "drawn(plot(ranked))"),
        "plots.means": (drawn(ma.plots.means, "f"), "emmeans, plot", f"drawn(plot({grid}))"),
        "plots.contrasts": (
            drawn(ma.plots.contrasts, "f"),
            "emmeans, plot",
            f"drawn(plot(pairs({grid})))",
        ),
        "plots.slopes": (drawn(ma.plots.slopes, "x0"), "emtrends, plot", f"drawn(plot({trends}))"),
        "plots.residuals": (
            drawn(ma.plots.residuals),
            "plot",
            "drawn(plot(fitted(global), residuals(global, 'pearson')))",
        ),
        "plots.prediction": (
            drawn(ma.plots.prediction, "x0"),
            "predict, plot",
            f"drawn(plot({predict.format('data[rep(1, 100), ]')}$fit))",
        ),
    }
    if kind.random:
        calls["variances"] = lambda f: f.variances(), "VarCorr", "lapply(fits, VarCorr)"
        own = 'predict(avg, new, se.fit = TRUE, type = "response")'
        calls["predict(group=)"] = lambda f: f.predict(new, group=True), "predict", own
        calls["predict(population=)"] = lambda f: f.predict(new, population=True), "predict", own
    return calls


def measured(call, make):
    """Median seconds and peak megabytes of a call, each time on a new fit. The first compiles."""
    times = []
    while len(times) < 2 or (len(times) < 8 and sum(times[1:]) < 0.1):
        given, start = make(), time.perf_counter()
        call(given)
        times.append(time.perf_counter() - start)
    given = make()
    tracemalloc.start()
    call(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return float(np.median(times[1:])), peak / 2**20


def contest(name, size, folder):
    """A row for each call, on this kind and size."""
    kind, (n, rows, numbers) = KINDS[name], SIZES[size]
    data = survey(n, numbers[list(KINDS).index(name)], kind)
    formula = f"y ~ {' + '.join(data.columns[:-2])}{kind.random}"
    make = partial(ma.all_subsets, formula, data, **kind.options)
    calls = {
        "all_subsets": (lambda _: make(), "dredge", None),
        **matches(kind, data[:rows], folder),
    }
    code = {
        "all_subsets": f"global <- {kind.fitter.format(formula)};"
        "fits <- lapply(dredge(global, evaluate = FALSE), eval, globalenv());"
        "ranked <- model.sel(fits)",
        "avg": "avg <- model.avg(fits)",
        **{call: text for call, (_, _, text) in calls.items() if text},
    }
    theirs = in_r("calls.R", [{"data": data, "new": rows, "calls": code}])[0]
    results = {}
    for call, (job, peer, _) in calls.items():
        seconds, megabytes = measured(job, make)
        other = theirs[call] if call in code else DRAWS * theirs["all_subsets"]
        about = f"{name}; {megabytes:.1f} MB"
        if fit := results.get("all_subsets"):
            whole = (other + fit.peer_seconds) / (seconds + fit.ours_seconds)
            about += f"; {whole:,.1f} with the fits"
        results[call] = Row(f"`{call}`, {size}", seconds, peer, other, None, about)
    return results


def of_a_fit():
    with tempfile.TemporaryDirectory() as folder:
        results = {size: [contest(kind, size, folder) for kind in KINDS] for size in SIZES}
    for call in results["small"][-1]:
        for kinds in results.values():
            yield min((rows[call] for rows in kinds if call in rows), key=lambda row: row.ratio)


def beside(label, call, peer_name, peer):
    seconds, megabytes = measured(lambda _: call(), lambda: None)
    return Row(label, seconds, peer_name, timed(peer, 0.3)[0], None, f"{megabytes:.1f} MB")


def of_lists(size, data):
    formulas = [f"y ~ {' + '.join(data.columns[: count + 1])}" for count in range(10)]

    def fits():
        return [smf.ols(formula, data).fit() for formula in formulas]

    def from_fits(results):
        counts = [{"n_params": r.df_model + 2, "n_obs": int(r.nobs)} for r in results]
        given = zip(results, counts, strict=True)
        return ma.from_fits([ma.Fit(r.params, r.cov_params(), r.llf, **n) for r, n in given])

    for name, call in {
        "from_fits": partial(from_fits, fits()),
        "candidates": partial(ma.candidates, formulas, data),
        "from_statsmodels": partial(ma.from_statsmodels, fits()),
    }.items():
        yield beside(f"`{name}`, {size}", call, "10 statsmodels fits", fits)
    rows = ma.candidates(formulas, data).predict(data[: len(data) // 10])
    yield beside(f"`typeset`, {size}", partial(ma.typeset, rows), "pandas' to_latex", rows.to_latex)


def of_files(size, data):
    forms = {"csv": "csv", "xlsx": "excel", "parquet": "parquet"}
    with tempfile.TemporaryDirectory() as folder:
        for ending, form in forms.items():
            getattr(data, f"to_{form}")(path := f"{folder}/table.{ending}", index=False)
            peer = partial(getattr(pd, f"read_{form}"), path)
            label = f"`read_table`, {ending}, {size}"
            yield beside(label, partial(ma.read_table, path), f"pandas.read_{form}", peer)


def run():
    warnings.simplefilter("ignore", ma.ModavgWarning)
    yield from of_a_fit()
    for size, (n, _, _) in SIZES.items():
        yield from of_lists(size, table(n, 10))
        yield from of_files(size, survey(n, 10, KINDS["linear"]))
