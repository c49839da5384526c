"""Candidates that R names one by one → the terms of their global model that each one holds."""

from dataclasses import replace

import numpy as np

from modavg.arrays import Bools
from modavg.design import Design, Term
from modavg.interop.r.design import design_of, require_separable
from modavg.interop.r.values import RList
from modavg.interop.union import factors


def _holders(listed: RList) -> dict[object, Bools]:
    """By term, which candidates hold it. Some may write a:b, and others b:a."""
    holders: dict[object, Bools] = {}
    members = np.reshape(listed["members"], (len(listed["names"]), len(listed["labels"])))
    for label, held in zip(listed["labels"], members.T, strict=True):
        holders[factors(label)] = holders.get(factors(label), False) | held
    return holders


def _with_optional_random(
    design: Design, model: RList, holders: dict[object, Bools]
) -> tuple[Design, list[Bools]]:
    """A random term that only some candidates hold is a term with no columns."""
    each = (g for g in model["random"] for _ in range(1 if g["correlated"] else len(g["names"])))
    terms, random, columns, end = list(design.terms), [], [], len(design.column_names)
    for term, given in zip(design.random_terms, each, strict=True):
        held = holders.get(factors(given["label"]))
        if held is not None and not held.all():
            term, read = replace(term, term=len(terms)), {*term.slopes, *term.group_columns}
            terms.append(Term(term.label, range(end, end), frozenset(), frozenset(read)))
            columns.append(held)
        random.append(term)
    return replace(design, terms=tuple(terms), random_terms=tuple(random)), columns


def design_and_members(model: RList, listed: RList) -> tuple[Design, Bools]:
    """r/R/union.R says what is sent. A part varies if some candidate lacks one of its terms."""
    holders, none = _holders(listed), np.zeros(len(listed["names"]), dtype=bool)
    vary = []
    for name, part in dict(model["parts"]).items():
        labels = [f"{name}:" * (name != "mean") + term["label"] for term in part["terms"]]
        held = np.array([holders.get(factors(label), none) for label in labels], dtype=bool)
        if not held.all():
            require_separable(part, held)
            vary.append(name)
    design = design_of(model, vary)
    columns = [holders.get(factors(term.name), none) for term in design.terms]
    design, random = _with_optional_random(design, model, holders)
    return design, np.array([*columns, *random], dtype=bool).reshape(-1, len(none)).T
