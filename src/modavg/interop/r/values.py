"""R's columns → ours, and our results → what reticulate turns into plain R vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from modavg.errors import ModavgError, unknown
from modavg.interop.r.spelling import in_r

RList: TypeAlias = Mapping[str, Any]  # a named list; reticulate makes `[]` of an empty one

# R writes 3 for 3.0, and these options must be whole.
_COUNTS = {"top", "min_terms", "max_terms", "seed", "draws", "model", "points"}


def series(column: RList) -> "pd.Series[Any]":
    """From `values`, which are numbers or else positions from 1 among `levels`."""
    values = np.array(column["values"], dtype=float).ravel()
    if column.get("levels") is None:
        return pd.Series(values)
    codes = np.nan_to_num(values).astype(np.int64) - 1
    levels: Any = pd.Index(column["levels"])
    return pd.Series(pd.Categorical.from_codes(codes, levels))


def table(columns: RList, n: float) -> pd.DataFrame:
    named = {name: series(column) for name, column in dict(columns).items()}
    return pd.DataFrame(named, index=range(int(n))).set_axis(pd.RangeIndex(1, int(n) + 1))


def options(given: RList, known: Sequence[str]) -> dict[str, Any]:
    for name in (name for name in given if name not in known):
        raise unknown("option", name, known)

    def whole(name: str, value: Any) -> Any:
        if name not in _COUNTS or not isinstance(value, float):
            return value
        return None if value == np.inf else int(value) if value.is_integer() else value

    return {name: whole(name, value) for name, value in dict(given).items()}


def answer(reply: RList, cause: str, remedy: str) -> Any:
    """What a function of R's returned: it catches its errors, so that none crosses Python."""
    if "error" in reply:
        said = " ".join(reply["error"].split()).rstrip(".")
        raise ModavgError(f"{cause}: {said}.", remedy)
    return reply["value"]


def _column(values: "pd.Series[Any]") -> object:
    if values.dtype.kind in "biuf":
        return values.to_numpy(copy=True)
    return [" + ".join(v) if isinstance(v, tuple) else "" if pd.isna(v) else str(v) for v in values]


def plain(value: Any) -> Any:
    """A table becomes its `columns` and `attrs`. A named index is the first column."""
    if isinstance(value, pd.DataFrame):
        named = value.index.name not in (None, "row", *value.columns)
        frame = value.reset_index() if named else value
        columns = {str(name): _column(column) for name, column in frame.items()}
        rows = value.index.to_numpy(float) if value.index.name == "row" else None
        return {"columns": columns, "attrs": plain(value.attrs), "rows": rows}
    if isinstance(value, Mapping | pd.Series):
        found = {str(name): plain(own) for name, own in value.items()}
        return found | ({"notes": list(map(in_r, found["notes"]))} if "notes" in found else {})
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        own = {f.name: getattr(value, f.name) for f in fields(value) if f.name[0] != "_"}
        return plain(own | ({"coverage": value.coverage} if hasattr(value, "coverage") else {}))
    return float(value) if isinstance(value, int) and abs(value) >= 2**31 else value
