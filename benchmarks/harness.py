"""What every benchmark shares: timing, and a row that sets a figure beside its peer's."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """The target is met if the peer takes at least `target_ratio` times as long (or as much)."""

    job: str
    ours_seconds: float
    peer_name: str
    peer_seconds: float
    target_ratio: float | None = None
    accuracy: str = ""
    unit: str = "s"

    @property
    def ratio(self):
        return self.peer_seconds / self.ours_seconds

    @property
    def met(self):
        return self.target_ratio is None or self.ratio >= self.target_ratio


def timed(job, seconds=1.0, most=25):
    """The median time of warm runs, and the last result. A long job runs just once more."""
    start = time.perf_counter()
    result = job()
    times = [time.perf_counter() - start]
    if times[0] > 10:
        return times[0], result
    times.clear()
    while sum(times) < seconds and len(times) < most:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2], result
