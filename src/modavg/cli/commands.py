"""The commands. They import the numerical code only when they run, so that --help is quick."""

from typing import Annotated

import typer

from modavg import __version__
from modavg.cli import options as o
from modavg.cli import streams, words
from modavg.cli.help import HeadedCommand

# A line that holds only \b keeps the paragraph after it from being rewrapped.
_EXAMPLES = """\b
Examples:
  modavg demo
  modavg fit birds.csv "richness ~ ." --at area=12 --report birds.html
  modavg pair --m 44 --p 16 --rho 0.9599 --method mata

Exit codes: 0 success, 2 bad input, 130 interrupted, 1 any other failure.
"""
_FIT_EXAMPLES = """\b
The WORDS after --means, --contrasts and --slopes:
  by=a,b  at:x=1,2  over=observed  part=zero  group=site  population=yes
  scale=link, response, ratio or odds_ratio  baseline=LEVEL  simultaneous=no

\b
Examples:
  modavg fit birds.csv "richness ~ ." --at area=12 grazing=low --audit
  modavg fit birds.xlsx "mass ~ sex * site" --sheet 2024 --report mass.html
  modavg fit nests.csv "eggs ~ . - id" --family poisson --max-terms 3 --json
  modavg fit birds.csv "size=y ~ area" "both=y ~ area + age" --csv tables
  modavg fit birds.csv "y ~ ." --predict new.csv --observation --csv tables
  modavg fit birds.csv "y ~ a * b" --means a by=b --contrasts a by=b
  modavg fit birds.csv "n ~ a * x + (1 | site)" --family nbinom2 \\
      --zero-inflation "~ 1" --slopes x by=a --figures figures
"""
_DEMO_EXAMPLES = """\b
Examples:
  modavg demo
  modavg demo --audit --report crime.html
"""
_PAIR_EXAMPLES = """\b
Examples:
  modavg pair --m 44 --p 16 --rho 0.9599 --criterion aic --method mata
  modavg pair --m inf --p 4 --rho 0.9 --gamma 0 --gamma 2 --plot pair.png
"""

app = typer.Typer(
    help="Model averaging with intervals that hold their level.",
    epilog=_EXAMPLES,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        streams.result(f"modavg {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command(epilog=_DEMO_EXAMPLES)
def demo(
    context: typer.Context,
    method: o.Method = None,
    level: o.Level = 0.95,
    audit: o.Audit = False,
    seed: o.Seed = 0,
    json: o.Json = False,
    report: o.Report = None,
    csv: o.Csv = None,
) -> None:
    """Average 32,768 models of crime in 47 US states."""
    from modavg.cli import analysis
    from modavg.cli.outputs import OutputOptions

    shown = {"method": method, "level": level, "audit": audit, "seed": seed}
    analysis.demo(shown, OutputOptions(context.obj, json=json, report=report, csv=csv))


@app.command(epilog=_FIT_EXAMPLES, cls=HeadedCommand)
def fit(
    context: typer.Context,
    file: o.File,
    formulas: o.Formulas,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    missing: o.Missing = None,
    real: o.Real = None,
    keep_summaries: o.KeepSummaries = False,
    family: o.Family = "gaussian",
    link: o.Link = None,
    zero_inflation: o.ZeroInflation = None,
    hurdle: o.Hurdle = None,
    dispersion: o.Dispersion = None,
    vary: o.Vary = None,
    weights: o.Weights = None,
    weights_are: o.WeightsAre = None,
    standardise: o.Standardise = None,
    criterion: o.Criterion = "aicc",
    keep: o.Keep = None,
    min_terms: o.MinTerms = None,
    max_terms: o.MaxTerms = None,
    requires: o.Requires = None,
    exclude: o.Exclude = None,
    together: o.Together = None,
    max_correlation: o.MaxCorrelation = None,
    delta: o.Delta = None,
    means: o.Means = None,
    contrasts: o.Contrasts = None,
    slopes: o.Slopes = None,
    partial_sd: o.PartialSd = False,
    at: o.At = None,
    contrast: o.Contrast = None,
    baseline: o.Baseline = None,
    coefficient: o.Coefficient = None,
    linear: o.Linear = None,
    method: o.Method = None,
    level: o.Level = 0.95,
    no_robust: o.NoRobust = False,
    average: o.Average = "full",
    audit: o.Audit = False,
    seed: o.Seed = 0,
    predict: o.Predict = None,
    observation: o.Observation = False,
    trials: o.Trials = None,
    new_weights: o.NewWeights = None,
    group: o.Group = None,
    population: o.Population = False,
    part: o.Part = None,
    top: o.Top = 10,
    json: o.Json = False,
    report: o.Report = None,
    csv: o.Csv = None,
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "png",
) -> None:
    """Fit, rank and average models of the table in FILE."""
    from modavg.cli import analysis
    from modavg.cli.outputs import OutputOptions

    rules = {
        "keep": words.names(keep),
        "min_terms": min_terms,
        "max_terms": max_terms,
        "requires": requires and words.requirements(requires),
        "exclude": exclude and words.groups("--exclude", exclude),
        "together": together and words.groups("--together", together),
        "max_correlation": max_correlation,
    }
    model = {"family": family, "link": link, "weights": weights, "standardise": standardise}
    parts = {"zero_inflation": zero_inflation, "hurdle": hurdle, "dispersion": dispersion}
    models = analysis.ModelOptions(
        words.formulas(formulas),
        {
            **model,
            **parts,
            "weights_are": weights_are,
            "vary": words.names(vary) or (),
            "criterion": words.number_or_name(criterion),
        },
        {name: rule for name, rule in rules.items() if rule not in (None, [])},
        delta,
    )
    targets = analysis.TargetOptions(
        *(each or [] for each in (at, contrast, baseline, coefficient, linear)),
        tables={"means": means or [], "contrasts": contrasts or [], "slopes": slopes or []},
        prediction={
            "observation": observation,
            "trials": trials and words.number_or_name(trials),
            "weights": new_weights and words.number_or_name(new_weights),
            "group": words.names(group),
            "population": population,
            "part": part,
        },
    )
    shown = {"method": method, "level": level, "average": average, "audit": audit, "seed": seed}
    vouched = list(map(words.number_or_name, real or ()))
    analysis.fit(
        analysis.InputFiles(
            file, sheet, decimal, encoding, predict, missing or [], vouched, keep_summaries
        ),
        models,
        targets,
        {**shown, "top": top, "robust": not no_robust, "partial_sd": partial_sd},
        OutputOptions(
            context.obj, json=json, report=report, csv=csv, figures=figures, form=figure_format
        ),
    )


@app.command(epilog=_PAIR_EXAMPLES)
def pair(
    m: o.M,
    p: o.P,
    rho: o.Rho,
    criterion: o.Criterion = "aic",
    method: o.Methods = None,
    level: o.Level = 0.95,
    gamma: o.Gamma = None,
    plot: o.Plot = None,
    json: o.Json = False,
) -> None:
    """Exact coverage and length for two nested models."""
    from modavg.cli import two_models
    from modavg.coverage.pair import NestedPair

    with streams.announcing_compilation():
        two = NestedPair(
            m=int(m) if m.is_integer() else m,
            p=p,
            rho=rho,
            criterion=words.number_or_name(criterion),
        )
        two_models.run(two, method or [], level, gamma or [], plot=plot, json=json)
