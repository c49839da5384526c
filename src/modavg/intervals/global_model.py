"""The global model's own interval, to which Hjort and Claeskens's reduces."""

from modavg.arrays import Floats
from modavg.engines.records import Records
from modavg.intervals.method import Intervals, Method
from modavg.intervals.student import beyond, quantile


class GlobalModel(Method):
    name = "global"
    holds_level = True

    def estimate(self, records: Records) -> tuple[Floats, Floats]:
        return self.global_fit(records)[:2]

    def interval(self, records: Records, alpha: float) -> Intervals:
        estimate, std_error, df = self.global_fit(records)
        half = quantile(df, alpha / 2) * std_error
        return Intervals(estimate, std_error, estimate - half, estimate + half)

    def p_value(self, records: Records, value: float) -> float:
        estimate, std_error, df = self.global_fit(records)
        return float(2 * beyond(df, abs(estimate[0] - value) / std_error[0]))
