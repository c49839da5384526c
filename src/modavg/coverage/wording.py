"""How a level is stated. No interval is called "95%" unless it covers 95%."""

import math


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def ceiling(bound: float, level: float) -> str:
    """A bound as a percentage, rounded up so that it stays a ceiling."""
    digits = 0 if level - bound > 0.01 else 1 if level - bound > 0.001 else 2
    return f"{math.ceil(bound * 10 ** (digits + 2) - 1e-4) / 10**digits:.{digits}f}%"


def guaranteed(level: float, *, exact: bool) -> str:
    return percent(level) if exact else f"{percent(level)} in large samples"


def nominal(level: float, bound: float | None) -> str:
    if bound is None:
        return f"nominal {percent(level)}, with no coverage guarantee"
    return (
        f"nominal {percent(level)}; in the worst case at most {ceiling(bound, level)}, "
        "possibly far less"
    )
