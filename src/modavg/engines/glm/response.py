"""A response checked against its family, and the likelihood that goes with a loss."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from modavg.arrays import Bools, Floats
from modavg.design import Design
from modavg.engines.glm.families import Family
from modavg.engines.glm.likelihood import BINOMIAL, GAMMA
from modavg.errors import ModavgError

_WHOLE = 1e-7
_LARGEST_COUNT = 1e15
_GAMMA_RANGE = 1e60


@dataclass(frozen=True, eq=False)
class Response:
    family: Family
    values: Floats
    weight: Floats  # prior weights, times trials
    constant: float  # the part of −2ℓ that no parameter changes
    single_trials: bool

    def minus_two_loglik(self, loss: Floats) -> Floats:
        if self.family.code != GAMMA:
            return 2 * loss + self.constant
        # As in R, the shape is n/deviance.
        n = len(self.values)
        shape = n / (2 * loss)
        stirling = 0.5 * np.log(shape / (2 * np.pi)) - 1 / (12 * shape)
        exact = shape * np.log(shape) - shape - special.gammaln(shape)
        return np.asarray(self.constant + n - 2 * n * np.where(shape > 1e3, stirling, exact))


def checked(design: Design, family: Family) -> Response:
    y = np.asarray(design.response, dtype=float)
    weight = np.ones(len(y)) if design.weights is None else design.weights
    if family.code == BINOMIAL:
        return _proportions(design, family, y, weight)
    if family.code == GAMMA:
        remedy = "A gamma response is positive. For zeros, try quasipoisson."
        _refuse(design, y <= 0, remedy)
        _refuse(design, (y > _GAMMA_RANGE) | (y < 1 / _GAMMA_RANGE), "Change its units.")
        weight = weight / weight.mean()
        return Response(family, y, weight, 2 * float((weight * np.log(y)).sum()), False)
    _refuse(design, (y < 0) | (y > _LARGEST_COUNT), "Counts run from 0 to 10^15.")
    if not family.quasi:
        remedy = "Counts are whole. For a rate, model the count with offset(log(exposure))."
        _refuse(design, is_fractional(y), remedy)
        y = np.round(y)
    if not y.any():
        raise _constant_error(design, "0")
    saturated = special.xlogy(y, y) - y - special.gammaln(y + 1)
    return Response(family, y, weight, -2 * float((weight * saturated).sum()), False)


def is_fractional(values: Floats) -> Bools:
    return np.asarray(np.abs(values - np.round(values)) > _WHOLE)


def _proportions(design: Design, family: Family, y: Floats, weight: Floats) -> Response:
    _refuse(design, (y < 0) | (y > 1), "A proportion lies between 0 and 1.")
    trials = np.ones(len(y)) if design.trials is None else design.trials
    if design.trials is None and is_fractional(y).any():
        trials, weight = weight, trials
        remedy = "Give the numbers of trials as weights, or write cbind(successes, failures)."
        _refuse(design, is_fractional(trials) | is_fractional(trials * y), remedy)
    if not y.any() or (y == 1).all():
        raise _constant_error(design, "a success" if y.any() else "a failure")
    if (trials == 1).all():
        if family.quasi:
            raise ModavgError(
                "Overdispersion cannot be estimated from a response of single trials.",
                'Use family="binomial", or group the rows as cbind(successes, failures).',
            )
        return Response(family, y, weight, 0.0, True)
    ways = -np.log1p(trials) - special.betaln(trials * y + 1, trials * (1 - y) + 1)
    return Response(family, y, weight * trials, -2 * float((weight * ways).sum()), False)


def _constant_error(design: Design, value: str) -> ModavgError:
    return ModavgError(
        f"The response {design.response_name!r} is {value} in every row, so nothing can be fitted.",
        "Check the response column, and which rows were left out for missing values.",
    )


def _refuse(design: Design, wrong: Bools, remedy: str) -> None:
    if wrong.any():
        count, first = int(wrong.sum()), float(design.response[wrong.argmax()])
        others = f", one of {count} such values" if count > 1 else ""
        raise ModavgError(f"The response {design.response_name!r} has {first:g}{others}.", remedy)
