"""The global model's own interval, to which Hjort and Claeskens's reduces."""

from modavg.arrays import Floats
from modavg.engines.records import Records
from modavg.intervals.method import Intervals, Method, around_global
from modavg.intervals.student import quantile


class GlobalModel(Method):
    name = "global"
    holds_level = True

    def estimate(self, records: Records) -> tuple[Floats, Floats]:
        return self.global_fit(records)[:2]

    def interval(self, records: Records, alpha: float) -> Intervals:
        fit = self.global_fit(records)
        t = quantile(fit.df, alpha / 2)
        return Intervals(fit.estimate, fit.std_error, *around_global(records, fit, t, t))
