"""How large a file may be."""

from modavg.errors import ModavgError

MAX_BYTES = 2_000_000_000
MAX_CELLS = 200_000_000
MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 1_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 25_000_000


def check(size: int, limit: int, unit: str) -> None:
    """Refuse a file that has more than `limit` of `unit`."""
    if size > limit:
        raise ModavgError(
            f"The file has more than {limit:,} {unit}, which is the limit.",
            "Save only the rows and columns you need, or pass a data frame from Python.",
        )
