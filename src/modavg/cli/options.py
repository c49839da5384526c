"""The options of the commands, with their help."""

from typing import Annotated, Any

from typer import Argument, Option


def _option(name: str, metavar: str | None, words: str, shown: bool = True) -> Any:
    return Option(name, metavar=metavar, help=words, show_default=shown)


Texts = list[str] | None

File = Annotated[
    str,
    Argument(
        metavar="FILE", help="CSV, TSV, text, xlsx, xls, ods or Parquet; - is standard input."
    ),
]
Formulas = Annotated[
    list[str],
    Argument(
        metavar="FORMULA...",
        help="One formula, to average over every subset of its terms. Or several, each written "
        "FORMULA or NAME=FORMULA, to average over just those. (1 | site) is a random effect.",
    ),
]
Sheet = Annotated[
    str | None, _option("--sheet", "NAME", "A workbook's sheet, by name or position.")
]
Decimal = Annotated[
    str | None, _option("--decimal", "MARK", "The decimal mark, . or , if the file leaves it open.")
]
Encoding = Annotated[
    str | None,
    _option("--encoding", "NAME", "Of text that is not Unicode or Western, such as cp1250."),
]
Missing = Annotated[
    Texts,
    _option(
        "--missing",
        "CODE",
        "A value that means missing, like -999 or n.d.; COLUMN=CODE for one column. Repeatable.",
    ),
]
Real = Annotated[
    Texts, _option("--real", "VALUE", "A value like 999 or NA that is not missing. Repeatable.")
]
KeepSummaries = Annotated[
    bool, _option("--keep-summaries", None, "Fit rows that look like totals or means.", False)
]

Family = Annotated[
    str,
    _option(
        "--family",
        "NAME",
        "gaussian, binomial, poisson, negative_binomial, nbinom1, gamma, beta, beta_binomial, "
        "tweedie, quasipoisson or quasibinomial.",
    ),
]
Link = Annotated[str | None, _option("--link", "NAME", "Another link than the family's usual one.")]
ZeroInflation = Annotated[
    str | None, _option("--zero-inflation", "FORMULA", 'Extra zeros, as in "~ 1" or "~ a".')
]
Hurdle = Annotated[
    str | None, _option("--hurdle", "FORMULA", "A separate model for all the zeros.")
]
Dispersion = Annotated[
    str | None, _option("--dispersion", "FORMULA", "A model for the dispersion parameter.")
]
Vary = Annotated[
    Texts, _option("--vary", "PART", "zero or dispersion: let that part's terms come and go.")
]
Weights = Annotated[str | None, _option("--weights", "COLUMN", "The column of prior weights.")]
WeightsAre = Annotated[
    str | None,
    _option("--weights-are", "KIND", "counts of identical rows, or a survey's sampling weights."),
]
Standardise = Annotated[
    str | None,
    _option(
        "--standardise", "2sd|1sd", "Centre predictors, and divide by 2 or 1 standard deviations."
    ),
]
Criterion = Annotated[
    str, _option("--criterion", "NAME", "aicc, aic, bic, cp, or a penalty per parameter.")
]

Keep = Annotated[Texts, _option("--keep", "TERM", "A term that every model holds. Repeatable.")]
MinTerms = Annotated[int | None, _option("--min-terms", "N", "The fewest terms in a model.")]
MaxTerms = Annotated[int | None, _option("--max-terms", "N", "The most terms in a model.")]
Requires = Annotated[
    Texts, _option("--requires", "A=B,C", "Allow A only with B and C. Repeatable.")
]
Exclude = Annotated[
    Texts, _option("--exclude", "A,B", "Terms that never share a model. Repeatable.")
]
Together = Annotated[
    Texts, _option("--together", "A,B", "Terms that come and go as one. Repeatable.")
]
MaxCorrelation = Annotated[
    float | None, _option("--max-correlation", "R", "No two terms in a model correlate beyond R.")
]
Delta = Annotated[
    float | None, _option("--delta", "D", "Average only the models less than D behind the best.")
]

At = Annotated[
    Texts,
    _option(
        "--at",
        "NAME=VALUE...",
        "Target: the mean response here. Predictors left out sit at their mean or first level.",
    ),
]
Contrast = Annotated[
    Texts, _option("--contrast", "NAME=VALUE...", "Target: this point minus the baseline.")
]
Baseline = Annotated[
    Texts, _option("--baseline", "NAME=VALUE...", "The point that --contrast is compared with.")
]
Coefficient = Annotated[
    Texts, _option("--coefficient", "NAME", "Target: a coefficient. Repeatable.")
]
Linear = Annotated[
    Texts, _option("--linear", "SUM", 'Target: a sum of coefficients, like "a - 2*b". Repeatable.')
]

Means = Annotated[
    Texts, _option("--means", "FACTORS [WORDS]", "A table of marginal means. Repeatable.")
]
Contrasts = Annotated[
    Texts, _option("--contrasts", "FACTORS [WORDS]", "A table that compares them. Repeatable.")
]
Slopes = Annotated[Texts, _option("--slopes", "NAME [WORDS]", "A table of slopes. Repeatable.")]
PartialSd = Annotated[
    bool, _option("--partial-sd", None, "Add coefficients by partial standard deviations.", False)
]

METHODS = "mirror, envelope, global, mata, profile, buckland, revised or selected"
Method = Annotated[
    str | None,
    _option(
        "--method", "NAME", f"{METHODS}. By default mirror or envelope, which hold their level."
    ),
]
NoRobust = Annotated[
    bool, _option("--no-robust", None, "Do not widen limits where the variance looks wrong.", False)
]
Level = Annotated[float, _option("--level", "LEVEL", "The level of the intervals.")]
Average = Annotated[str, _option("--average", "KIND", "full or conditional.")]
Audit = Annotated[
    bool, _option("--audit", None, "Simulate what each method covers for the targets.", False)
]
Seed = Annotated[int, _option("--seed", "N", "The seed of the audit.")]
Top = Annotated[int, _option("--top", "N", "How many of the best models to list.")]

Predict = Annotated[str | None, _option("--predict", "FILE", "Predict the mean at these new rows.")]
Observation = Annotated[
    bool, _option("--observation", None, "Limits for a new observation.", False)
]
Trials = Annotated[
    str | None, _option("--trials", "N|COLUMN", "With --observation: a binomial's trials.")
]
NewWeights = Annotated[
    str | None, _option("--new-weights", "W|COLUMN", "With --observation: its prior weight.")
]
Group = Annotated[Texts, _option("--group", "NAME", "In the rows' own groups. Repeatable.")]
Population = Annotated[bool, _option("--population", None, "The mean over all groups.", False)]
Part = Annotated[str | None, _option("--part", "PART", "One part alone: mean, zero or dispersion.")]
Figures = Annotated[
    str | None, _option("--figures", "DIR", "Write the report's figures in this folder.")
]
FigureFormat = Annotated[str, _option("--figure-format", "FORM", "png, svg or pdf.")]
Json = Annotated[bool, _option("--json", None, "Print one JSON object instead of text.", False)]
Report = Annotated[str | None, _option("--report", "FILE", "Write a self-contained HTML report.")]
Csv = Annotated[
    str | None, _option("--csv", "DIR", "Write the tables as CSV files in this folder.")
]

M = Annotated[float, _option("--m", "M", "The global model's residual degrees of freedom, or inf.")]
P = Annotated[int, _option("--p", "P", "The global model's number of coefficients.")]
Rho = Annotated[
    float,
    _option("--rho", "RHO", "The correlation of the target's and the constraint's estimates."),
]
Methods = Annotated[
    Texts,
    _option("--method", "NAME", f"{METHODS}. Repeatable; all by default."),
]
Gamma = Annotated[
    list[float] | None, _option("--gamma", "G", "Also give coverage and length here. Repeatable.")
]
Plot = Annotated[
    str | None,
    _option("--plot", "FILE", "Draw coverage and length against gamma: png, svg or pdf."),
]
