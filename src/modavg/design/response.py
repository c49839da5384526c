"""The left of the formula: numbers, two labels, or counts of successes and failures."""

from dataclasses import dataclass

import numpy as np

from modavg.arrays import Bools, Floats
from modavg.design.back_transform import ResponseTransform, find_transform
from modavg.design.columns import Labels
from modavg.design.expressions import Call, Name, variables
from modavg.design.operands import learn
from modavg.design.sample import Sample, Scope
from modavg.design.syntax import Part, is_call
from modavg.design.transforms import Memory, evaluate_vector, is_logical
from modavg.errors import ModavgError, listing


@dataclass(frozen=True, eq=False)
class ResponseValues:
    values: Floats
    trials: Floats | None = None
    labels: tuple[str, str] | None = None
    transform: ResponseTransform | None = None
    scale: str = "response"


def read_response(part: Part, sample: Sample, memory: Memory) -> ResponseValues:
    """Evaluate the response. Rows with no trials leave the sample. The family judges the rest."""
    if is_call(part, "cbind"):
        return _proportions(part, sample, memory)
    scope = sample.scope.remembering()
    operand = learn(part, scope, memory)
    values = operand.values(scope, memory)
    if isinstance(values, Labels):
        return _two_labels(part, values)
    if values.ndim != 1:
        raise ModavgError(f"The response {part.label!r} has several columns.", "Use just one.")
    if transform := find_transform(part, scope, memory):
        plain = transform.original in variables(part.expression)
        scale = "response" if plain else transform.original
    else:
        plain = isinstance(part.expression, Name) or is_logical(part.expression, memory)
        scale = "response" if plain else part.label
    return ResponseValues(values.copy(), transform=transform, scale=scale)


def _two_labels(part: Part, values: Labels) -> ResponseValues:
    cause = f"The response {part.label!r} holds the labels {listing(values.levels)}."
    if len(values.levels) != 2:
        raise ModavgError(cause, 'A response is numbers, or two labels with family="binomial".')
    return ResponseValues(
        values.codes.astype(np.float64), labels=(values.levels[0], values.levels[1])
    )


def _proportions(part: Part, sample: Sample, memory: Memory) -> ResponseValues:
    call, scope = part.expression, sample.scope
    if not isinstance(call, Call) or len(call.args) != 2 or call.options:
        raise ModavgError(
            f"{part.label!r} must have two arguments.", "Write cbind(successes, failures)."
        )
    successes, failures = (evaluate_vector(arg, part.label, scope, memory) for arg in call.args)
    for counts in (successes, failures):
        wrong = (counts < 0) | (np.abs(counts - np.round(counts)) > 1e-7)
        _refuse(wrong, counts, part, scope, "Successes and failures are whole numbers from 0.")
    successes, trials = np.round(successes), np.round(successes + failures)
    sample.drop_weightless(trials == 0)
    return ResponseValues(successes[trials > 0] / trials[trials > 0], trials[trials > 0])


def _refuse(wrong: Bools, values: Floats, part: Part, scope: Scope, remedy: str) -> None:
    if wrong.any():
        first = int(np.argmax(wrong))
        cause = f"The binomial response {part.label!r} has {values[first]:g} in {scope.row(first)}."
        raise ModavgError(cause, remedy)
