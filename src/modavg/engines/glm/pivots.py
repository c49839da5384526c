"""The global fit's pivots for small samples, where Wald's with maximum likelihood falls short."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from modavg.arrays import Bools, Floats, Ints
from modavg.engines.glm import edge, newton, row_lines
from modavg.engines.glm.fits import FitList
from modavg.engines.glm.problem import GlmProblem
from modavg.engines.glm.profile import NEAR_ROOT, held_losses
from modavg.numerics import parallel
from modavg.numerics.roots import bracket_rising, find_root
from modavg.numerics.student import quantile
from modavg.records.pivot import GlobalFit, Pivot, StudentPivot
from modavg.targets import Problems

_MOST_ROWS = 300  # with more, a refit for every limit would buy little over Wald's t
_MOST_COLUMNS = 30  # a profile's step costs their square, and the pairs of levels are as many
_CELLS = 2**20
_UNSETTLED = 10  # a standard error that is so many times Firth's is on its way to infinity
_SPACING, _SETTLED, _MOST_ROUNDS = 0.01, 0.02, 30  # in the search for κ


def _at_kappa(problem: GlmProblem, data: Floats, fits: FitList, kappa: Floats) -> FitList:
    moved = fits.at_kappa(kappa)
    result = problem.refit(moved, data, hold_kappa=True)
    if fits.at_edge.any():
        own = moved.take(fits.at_edge)
        top = edge.least_losses(problem, data, own, hold_kappa=True)
        inside = edge.moved_inside(problem, data, own._replace(statistics=top.statistics))
        result.put(fits.at_edge, inside)
    return result


def cox_reid(problem: GlmProblem, data: Floats, whole: FitList) -> FitList:
    """The global fits at the κ that maximises ℓ − ½ ln det H, which allows for estimating β.

    The search fits parabolas in u = ln(κ + 1/ȳ), in which that is nearly one, and which reaches 0.
    """
    floor = 1 / problem.responses_of(data).mean(axis=1)[whole.which].clip(1e-9)
    u, least = np.log(whole.statistics[:, newton.KAPPA] + floor), np.log(floor)
    diagonal, active = np.cumsum(np.arange(1, problem.p + 1)) - 1, np.flatnonzero(whole.sound)

    def fitted(some: Ints | slice, at: Floats) -> FitList:
        kappa = floor[some] * np.expm1(at - least[some])
        return _at_kappa(
            problem, data, whole.take(some), np.where(at > least[some] + 1e-7, kappa, 0)
        )

    for _ in range(_MOST_ROUNDS):
        centre = np.maximum(u[active], least[active] + _SPACING)
        points = np.add.outer(centre, [-_SPACING, 0, _SPACING]).ravel()
        three = fitted(np.repeat(active, 3), points)
        adjusted = three.loss - np.log(three.roots[:, diagonal]).sum(axis=1)
        low, middle, high = np.where(three.sound, adjusted, np.nan).reshape(-1, 3).T
        slope, bend = (high - low) / (2 * _SPACING), (high + low - 2 * middle) / _SPACING**2
        step = np.nan_to_num(-slope / np.maximum(bend, np.abs(slope) + 1e-12))
        u[active] = np.maximum(centre + step, least[active])
        active = active[np.abs(u[active] - centre) > _SETTLED]
        if not len(active):
            break
    result = fitted(slice(None), u)
    result.put(~result.sound, whole.take(~result.sound))
    return result


def _median_root(problem: GlmProblem, whole: FitList, which: Ints, vectors: Floats) -> Floats:
    """To first order, the median of sign(â′γ − a′γ)·√(likelihood ratio), by problem.

    That is the estimate's bias less a sixth of its skewness, in standard errors. With leverages h,
    b = μ″/μ′, and d the change in η along one standard error, it is Σ (Wb + W′)d³/6 − ½ Σ hbd.
    """
    used, own = np.unique(which, return_inverse=True)
    fits, rows, z = whole.take(used), problem.observed, problem.rows.z[:, : problem.n]
    at = problem.eta(fits.coefficients), fits.statistics[:, newton.KAPPA, None]
    weight, bent, growth = row_lines.skewness(problem.family, problem.link, rows.units, *at)
    solved = np.linalg.solve((z * weight[:, None]) @ z.T, z[None])
    change = np.einsum("tj,tji->ti", vectors, solved[own])
    d = change / np.sqrt((weight[own] * change**2).sum(axis=1, keepdims=True) + 1e-300)
    bias = (solved * z).sum(axis=1) * bent / 2
    return np.asarray((d * ((bent + growth)[own] * d**2 / 6 - bias[own])).sum(axis=1))


@dataclass(frozen=True)
class DeviancePivot(Pivot):
    """The signed root of the rise in deviance when the target is held, taken as t.

    With an unknown scale that is the F test on deviances. With a θ, which is held too, the root is
    centred on its median. A fit at the edge has only its Wald pivot.
    """

    problem: GlmProblem
    data: Floats
    whole: FitList  # the global fit, by data set
    which: Ints  # by problem, the data set
    targets: Floats  # by problem, (c, a)
    wald: GlobalFit

    def take(self, problems: Problems) -> "DeviancePivot":
        own = self.which[problems], self.targets[problems], self.wald.take(problems)
        return replace(self, which=own[0], targets=own[1], wald=own[2])

    @cached_property
    def _regular(self) -> Bools:
        return np.asarray(self.whole.statistics[self.which, newton.STATUS] == newton.SOUND)

    @cached_property
    def _centre(self) -> Floats:
        problem, centre = self.problem, np.zeros(len(self.which))
        chosen = np.flatnonzero(self._regular & problem.rows.joint)
        for ends in parallel.cut(0, len(chosen), _CELLS // problem.rows.z.size + 1):
            own = chosen[slice(*ends)]
            centre[own] = _median_root(problem, self.whole, self.which[own], self.targets[own, 1:])
        return centre

    def _roots(self, problems: Ints, x: Floats) -> Floats:
        wald = self.wald.take(problems)
        with np.errstate(divide="ignore", invalid="ignore"):
            roots: Floats = (x - wald.estimate) / wald.std_error
        far = np.isfinite(roots) & (np.abs(roots) > NEAR_ROOT) & self._regular[problems]
        fits, targets = self.whole.take(self.which[problems[far]]), self.targets[problems[far]]
        rise = (
            held_losses(self.problem, self.data, fits, targets, x[far], hold_kappa=True) - fits.loss
        )
        scale = fits.loss / wald.df if self.problem.family.scaled else 0.5
        # Under the identity link a root grows so slowly that the search for it needs a floor.
        size = np.maximum(np.sqrt(np.clip(rise / scale, 0, 1e30)), 1e-9 * np.abs(roots[far]))
        roots[far] = np.copysign(size, roots[far])
        return roots + self._centre[problems]

    def _solve(self, wanted: Floats) -> Floats:
        limits: Floats = self.wald.estimate + self.wald.std_error * wanted
        free = np.flatnonzero((self.wald.std_error > 0) & np.isfinite(limits))
        scale = self.wald.std_error[free]

        def excess(some: Ints, x: Floats) -> Floats:
            return np.asarray(np.clip(self._roots(free[some], x) - wanted[free[some]], -50, 50))

        a, fa, b, fb = bracket_rising(excess, limits[free], scale)
        limits[free] = find_root(excess, a, fa, b, fb, 1e-9 * scale, 1e-9)
        return limits

    def limits(self, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        df = np.full(len(self.which), self.wald.df)
        return self._solve(-quantile(df, below)), self._solve(quantile(df, above))

    def area_below(self, values: Floats) -> Floats:
        roots = self._roots(np.arange(len(values)), values)
        return np.asarray(special.stdtr(self.wald.df, roots), dtype=float)


def _refits(problem: GlmProblem) -> bool:
    return (problem.rows.joint or problem.family.scaled) and problem.n <= _MOST_ROWS


def profiles_curved_targets(problem: GlmProblem) -> bool:
    """Firth's penalty is for means whose range has an end that is infinitely far."""
    small = problem.n <= _MOST_ROWS and problem.p <= _MOST_COLUMNS
    return small and not (problem.link.bounded or problem.family.scaled)


def profile_df(problem: GlmProblem, wald_df: float) -> float:
    """With few trials a likelihood ratio runs above its χ², as it does with a θ to estimate."""
    if problem.family.binary or problem.rows.joint:
        return min(max(float(problem.observed.units.sum()) - problem.p, 1), wald_df)
    return wald_df


def pivot_words(problem: GlmProblem) -> str | None:
    if not problem.rows.joint:
        return "the F test on deviances" if _refits(problem) else None
    statistic = (
        "the centred signed root of the deviance" if _refits(problem) else "Wald's statistic"
    )
    return f"a t distribution for {statistic}, at Cox and Reid's estimate of the dispersion"


def _at_supremum(
    problem: GlmProblem,
    y: Floats,
    whole: FitList,
    which: Ints,
    targets: Floats,
    c_hat: Floats,
    wald: GlobalFit,
) -> GlobalFit:
    """For the targets that separation leaves alone, maximum likelihood on the other rows.

    Firth's penalty shrinks them too, and their standard errors with them.
    """
    estimate, std_error, sets = (
        wald.estimate.copy(),
        wald.std_error.copy(),
        np.flatnonzero(whole.at_edge),
    )
    top = edge.least_losses(problem, problem.data_of(y), whole.take(sets), hold_kappa=True)
    roots = top.side_by_side().triangles()
    for i in np.flatnonzero(top.sound):
        own = np.flatnonzero(which == sets[i])
        errors = np.linalg.norm(np.linalg.solve(roots[i], targets[own, 1:].T), axis=0)
        errors *= np.sqrt(c_hat[sets[i]])
        settled = errors < _UNSETTLED * std_error[own]
        values = targets[own, 0] + targets[own, 1:] @ top.coefficients[i]
        estimate[own[settled]], std_error[own[settled]] = values[settled], errors[settled]
    return GlobalFit(estimate, std_error, wald.df)


def best_pivot(
    problem: GlmProblem,
    y: Floats,
    whole: FitList,
    which: Ints,
    targets: Floats | None,
    c_hat: Floats,
    wald: GlobalFit,
) -> Pivot | None:
    """`whole` and `wald` are at Cox and Reid's κ. `targets` is None unless they are linear."""
    separated = bool(whole.at_edge.any()) and not problem.link.bounded
    if separated and targets is not None:
        wald = _at_supremum(problem, y, whole, which, targets, c_hat, wald)
    if problem.rows.joint:  # a row of whole weight counts as so many rows
        wald = wald._replace(df=float(problem.observed.weight.sum()) - problem.p)
    if targets is not None and _refits(problem):
        return DeviancePivot(problem, problem.data_of(y), whole, which, targets, wald)
    df = np.full(len(which), wald.df)
    return (
        StudentPivot(wald.estimate, wald.std_error, df) if problem.rows.joint or separated else None
    )
