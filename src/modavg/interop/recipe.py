"""How one statsmodels model made its columns: through patsy, through formulaic, or not at all."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from modavg.arrays import Floats, Ints
from modavg.design import as_frame
from modavg.errors import ModavgError
from modavg.interop.result import ImportedResult


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    column_names: tuple[str, ...]
    terms: tuple[str, ...]  # of each column
    frame: pd.DataFrame  # the variables that the columns are made of, in every row given
    used: Ints
    probes: dict[int, Floats]  # a few rows of the matrix, by their position in `frame`
    spec: Any = None
    patsy_formula: str | None = None

    @classmethod
    def of(cls, result: ImportedResult) -> "Recipe":
        data, names, exog = result.model.data, result.predictor or (), result.exog
        spec = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
        if spec is None or not hasattr(data, "frame"):
            frame = pd.DataFrame(exog, columns=list(names), copy=True)
            return cls(result.name, names, names, frame, np.arange(len(exog)), {})
        frame = as_frame(data.frame)
        used = np.setdiff1d(np.arange(len(frame)), getattr(data, "missing_row_idx", []))
        if hasattr(result.model, "trunc"):  # it keeps only the counts above its truncation
            used = used[np.ravel(data.orig_endog) > result.model.trunc]
        if len(used) != len(exog):
            raise ModavgError(
                f"The data of the model {result.name!r} have gained or lost rows since its fit.",
                "Fit it again.",
            )
        is_patsy = hasattr(spec, "factor_infos")
        wanted = _patsy_variables(spec) if is_patsy else set(map(str, spec.required_variables))
        frame = frame[[name for name in frame.columns if name in wanted]].copy()
        slices = spec.term_name_slices if is_patsy else spec.term_slices
        made = list(spec.column_names)
        owners = {name: str(term) for term, span in slices.items() for name in made[span]}
        terms = tuple(owners.get(name, name) for name in names)
        probes = {int(used[i]): exog[i].copy() for i in (0, len(used) // 2, -1)}
        formula = spec.describe() if is_patsy else None
        return cls(result.name, names, terms, frame, used, probes, spec, formula)

    def __getstate__(self) -> dict[str, Any]:
        """patsy's description cannot be pickled, so it is learnt again from `frame`."""
        return dict(vars(replace(self, spec=None if self.patsy_formula else self.spec)))

    def matrix(self, rows: pd.DataFrame) -> Floats:
        if not self.probes:
            return rows[list(self.column_names)].to_numpy(dtype=float)
        return self._replay(self._checked_spec, rows)

    @cached_property
    def _checked_spec(self) -> Any:
        """The spec, once it has given fitted rows back one at a time."""
        spec = self.spec or self._relearn()
        for position, row in self.probes.items():
            replayed = self._replay(spec, self.frame.iloc[[position]])[0]
            if not np.allclose(replayed, row, rtol=1e-9, atol=1e-14 * np.abs(row).max()):
                raise self._failure(
                    "a row's columns depend on the other rows, or the data have changed"
                )
        return spec

    def _relearn(self) -> Any:
        patsy = import_module("patsy")
        namespace = patsy.EvalEnvironment([{"np": np, "numpy": np, "pd": pd}])
        try:
            return patsy.dmatrix(self.patsy_formula, self.frame, eval_env=namespace).design_info
        except patsy.PatsyError as error:
            raise self._failure(f"after unpickling, {error.message}") from None

    def _replay(self, spec: Any, rows: pd.DataFrame) -> Floats:
        try:
            if self.patsy_formula is None:
                matrix = spec.get_model_matrix(rows, na_action="ignore")
            else:
                patsy = import_module("patsy")
                keep = patsy.NAAction(NA_types=[])
                matrix = patsy.build_design_matrices([spec], rows, NA_action=keep)[0]
            # Models with no intercept of their own, such as Cox's, drop that of the formula.
            own = [list(spec.column_names).index(name) for name in self.column_names]
            return np.asarray(matrix, dtype=float).reshape(len(rows), -1)[:, own]
        except Exception as error:  # a formula is the user's own code, and can raise anything
            raise self._failure(repr(str(error).split("\n")[0][:200])) from error

    def _failure(self, reason: str) -> ModavgError:
        return ModavgError(
            f"The formula of the model {self.name!r} cannot be applied to new rows: {reason}.",
            "Keep to the fitted levels and range, and to columns of the data, NumPy functions and "
            "transforms that remember the fit, such as center(x).",
        )


def is_factor(column: "pd.Series[Any]", terms: Iterable[str]) -> bool:
    """Whether it holds labels, or one of these terms declares it a factor."""
    name = re.escape(str(column.name))
    declared = re.compile(rf"\b(C|factor)\(\s*(`?{name}`?|Q\(.{name}.\))\s*[,)]")
    return column.dtype.kind not in "iuf" or any(map(declared.search, terms))


def _patsy_variables(spec: Any) -> set[str]:
    found = set()
    for factor in spec.factor_infos:
        nodes = list(ast.walk(ast.parse(factor.code.strip(), mode="eval")))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        functions = [call.func for call in calls]
        found |= {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
        quoted = (call.args[0] for call in calls if ast.unparse(call.func) == "Q")
        found |= {str(node.value) for node in quoted if isinstance(node, ast.Constant)}
    return found
