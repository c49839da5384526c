"""Records → limits. Each method is one file, and one entry in METHODS."""

from modavg.errors import unknown
from modavg.intervals.buckland import Buckland
from modavg.intervals.global_model import GlobalModel
from modavg.intervals.mata import Mata
from modavg.intervals.method import Intervals, Method, alpha_of
from modavg.intervals.mirror import Mirror
from modavg.intervals.profile import Profile
from modavg.intervals.revised import Revised
from modavg.intervals.selected import Selected

METHODS: dict[str, Method] = {
    method.name: method
    for method in (Mirror(), GlobalModel(), Mata(), Profile(), Buckland(), Revised(), Selected())
}


def method_named(name: str) -> Method:
    key = str(name).strip().lower()
    if key not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[key]


__all__ = ["METHODS", "Intervals", "Method", "alpha_of", "method_named"]
