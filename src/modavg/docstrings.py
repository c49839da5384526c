"""The descriptions of the options that many calls share, for their docstrings."""

import re
from collections.abc import Callable
from textwrap import indent
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

SHARED = {
    "target": """target : str or target
    A coefficient's name, or the result of `mean_at`, `contrast`, `linear`, `mean_of`,
    `contrast_of` or `slope_of`.""",
    "method": """method : str, optional
    "mirror", "envelope", "global", "mata", "profile", "buckland", "revised" or "selected". The
    default is "mirror", or "envelope" where the global model is ruled out or has no fit.""",
    "robust": """robust : bool, default True
    Widen mirror and envelope limits where the residuals contradict the model's variance.""",
    "level": """level : float, default 0.95
    The confidence level.""",
    "average": """average : {"full", "conditional"}
    Whether a model without the target's coefficient counts as estimating 0, or is left out.""",
    "scale": """scale : {"response", "link"}, optional
    Means are on the response scale by default, and all else on the link scale. The link scale of
    a transformed response, such as ``log(y)``, is the one on which it was fitted.""",
    "seed": """seed : int, default 0
    A seed gives the same result with any number of workers.""",
    "draws": """draws : int, optional
    The number of simulated data sets: 20,000, or fewer where each takes many slow refits.""",
    "data": """data : table
    A pandas or Polars DataFrame, an Arrow table, or a dict of columns. Rows with a missing value
    in any variable of the formula are left out of every model.""",
    "criterion": """criterion : str, float or callable, default "aicc"
    "aicc", "aic", "bic", "cp", a penalty per parameter, or a function r(x, y).""",
    "family": """family : str, default "gaussian"
    Or "binomial", "poisson", "negative_binomial", "nbinom1", "gamma", "beta", "beta_binomial",
    "tweedie", "quasipoisson" or "quasibinomial".
link : str, optional
    By default, the family's usual link.""",
    "parts": """zero_inflation, hurdle : str, optional
    A formula, such as ``"~ 1"`` or ``"~ a"``, for the logit of the probability of an extra zero,
    or of any zero. Its coefficients are called ``zero:a``.
dispersion : str, optional
    A formula for the logarithm of the family's dispersion parameter.
vary : str or list of str, optional
    The parts, "zero" or "dispersion", whose terms come and go. By default every model has them.""",
    "weights": """weights : str or array_like, optional
    Prior weights, as a column's name or an array.""",
    "executor": """executor : concurrent.futures.Executor, optional
    Where the work runs, now and in later calls. By default, a thread for each core.""",
    "four": """pandas.DataFrame
    Columns ``estimate``, ``std_error``, ``lower`` and ``upper``. Its ``attrs`` have the
    ``method``, ``level``, ``scale`` and ``notes``; ``coverage``, in words, and ``coverage_kind``;
    and the rows that the guard ``widened``.""",
    "group": """group : bool, str or list of str, default False
    In a mixed model, the grouping factors whose levels the rows name, or True for all of them.
    The other random effects are 0, as in a typical group.""",
    "each_group": """group : bool, str or list of str, default False
    In a mixed model, repeat the table in each group of these grouping factors, or with True of
    all. A grouping factor in `by` or `at` is named too. The other random effects are 0.""",
    "population": """population : bool, default False
    In a mixed model, average the mean over the groups that are not named.""",
    "part": """part : {"mean", "zero", "dispersion"}, optional
    Give one part alone: the mean apart from extra zeros, their probability, or the dispersion.
    By default the mean takes all parts into account.""",
    "variances": """pandas.DataFrame
    A row for each random effect, and one for a normal response's residual: ``group``, ``effect``,
    ``variance``, ``sd``, and a ``corr_`` column for each effect that later ones are joined to.""",
    "ticks": """>>> import modavg as ma
>>> ticks = ma.datasets.load("grouseticks")
>>> fit = ma.all_subsets("ticks ~ C(year) + (1 | location/brood)", ticks, family="nbinom2")""",
    "by": """by : str or list of str, optional
    Predictors for each of whose levels, or values in `at`, the table is repeated.""",
    "at": """at : dict, optional
    A value or a list of values for any predictor. Several values of one that has no rows of its
    own are averaged over.""",
    "over": """over : {"grid", "observed"}
    "grid" weighs the other factors' levels equally, puts numbers at their mean, and averages on
    the link scale. "observed" averages over the fitted rows, on the scale of the result.""",
    "measure": """scale : {"link", "response", "ratio", "odds_ratio"}
    The difference of the linear predictors or of the means, or the ratio of the means or of their
    odds.""",
    "margin_attrs": """Its ``attrs`` have the ``method``, ``level``, ``scale``, ``over``, the
predictors ``averaged_over``, the values that the others are held ``at``, the ``group``
columns, ``population`` and ``notes``.""",
    "cylinders": """>>> import modavg as ma
>>> fit = ma.all_subsets("mpg ~ C(cyl) * wt", ma.datasets.load("mtcars"))""",
    "cars": """>>> import modavg as ma
>>> fit = ma.all_subsets("mpg ~ wt + hp + qsec", ma.datasets.load("mtcars"))""",
    "fit": """fit : ModelSet
    The fitted models.""",
    "ax": """ax : matplotlib.axes.Axes, optional
    Where to draw. By default, on a new pyplot figure.

Returns
-------
matplotlib.axes.Axes""",
    "pair": """pair : NestedPair
    The two models.""",
    "gamma": """gamma : float or array_like
    The true τ, in standard deviations of its estimate.""",
    "gamma_hat": """gamma_hat : float or array_like
    The t statistic for τ = 0.""",
    "two_models": """>>> import modavg as ma
>>> pair = ma.NestedPair(m=10, p=3, rho=0.7)""",
}
SHARED["pair_method"] = f"""method : str, default "mirror"
    The interval method.
{SHARED["level"]}"""
SHARED["curves"] = f"""method : str or list of str, default "mirror"
    A curve for each.
{SHARED["level"]}
label : str, optional
    For the legend."""
SHARED["display"] = f"""*targets : str or target
    Each gets a section that compares the methods.
{SHARED["method"]}
{SHARED["level"]}
{SHARED["average"]}
audit : bool, default False
    Also simulate what each method covers for each target.
{SHARED["seed"]}
top : int or None, default 10
    How many models to list; None for all.
{SHARED["robust"]}"""


def documented(function: F) -> F:
    """Replace each line `{name}` of the docstring with the shared text of that name."""
    function.__doc__ = re.sub(
        r"^( *)\{(\w+)\}$",
        lambda line: indent(SHARED[line[2]], line[1]),
        function.__doc__ or "",
        flags=re.MULTILINE,
    )
    return function
