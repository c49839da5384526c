"""Whether the data reject every candidate, and which term would then help most."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from modavg.analysis.guarding import Guarding
from modavg.arrays import Bools, Floats
from modavg.design import Design
from modavg.engines.engine import Engine
from modavg.intervals.envelope import accepted, fisher_level
from modavg.intervals.procedure import Procedure
from modavg.numerics import parallel
from modavg.records.fit_tests import AddedTerms
from modavg.records.pivot import FitTest
from modavg.records.records import Records
from modavg.records.score_tests import score_tests
from modavg.records.source import OneCandidate
from modavg.targets import LinearTargets

_MOST_TESTED = 256  # candidates, one by one


class Rejection(NamedTuple):
    """No candidate passes its test of fit."""

    term: str | None  # the one that would do most for the best candidate

    def __str__(self) -> str:
        helps = f" Adding {self.term} to the best one would help most." * (self.term is not None)
        return f"The data reject every candidate.{helps}"


def rejection_of(guarding: Guarding, procedure: Procedure) -> Rejection | None:
    target = LinearTargets.of(np.eye(1, len(guarding.design.column_names)))
    records = guarding.with_tests(guarding.engine.records(target), procedure.guarded)
    assert records.fit_test is not None
    if records.fit_test.relative:
        return _by_scores(guarding, records.fit_test, fisher_level(procedure.alpha))
    tested = replace(records.wald or records, fit_test=records.fit_test)
    best = replace(tested, source=OneCandidate(tested.source, int(guarding.leaders[0])))

    def fails(some: Records) -> bool:
        return bool(accepted(some, procedure.alpha)[2][0] > 1)

    return Rejection(_best_term(guarding)) if fails(best) and fails(tested) else None


def _addable(design: Design, held: Bools) -> Bools:
    """By term, whether a model with these terms lacks it, and has all that it needs."""
    return np.array([not held[i] and held[list(t.needs)].all() for i, t in enumerate(design.terms)])


def _best_term(guarding: Guarding) -> str | None:
    design, engine, ranks = guarding.design, guarding.engine, guarding.leaders[:1]
    held, terms = engine.space.members(ranks)[0], engine.added_terms
    if len(held) != len(design.terms):
        return None
    if terms is None:
        n = max(len(design.matrix), len(design.column_names) + 2)
        terms = AddedTerms(engine.global_form("A test"), n)
    level = terms.most_helpful(int(ranks[0]), _addable(design, held)[engine.space.order])
    return None if level is None else design.terms[engine.space.order[level]].name


def _by_scores(guarding: Guarding, rivals: FitTest, least: float) -> Rejection | None:
    """With no global fit, the candidates are tested against each other, and one always passes.

    So those that pass are also tested by the score of each term that they leave out.
    """
    design, engine, best = guarding.design, guarding.engine, int(guarding.leaders[0])

    def chances(rank: int) -> Floats:
        """By term, times the number that were tried."""
        found, columns = np.ones(len(design.terms)), engine.every_column_at(rank)
        if columns is not None and (fit := engine.working_fit_of(rank)):
            held = engine.space.members(np.array([rank]))[0]
            tried = np.flatnonzero(~held & (design.term_widths > 0))
            terms = [design.terms[i].columns for i in tried]
            found[tried] = len(tried) * score_tests(fit, columns, terms, rivals.slack)
        return found

    if (own := chances(best)).min(initial=1) >= least:
        return None
    passed = list(islice(_passing(engine, rivals, least), _MOST_TESTED + 1))
    if len(passed) > _MOST_TESTED or any(chances(rank).min() >= least for rank in passed):
        return None
    free = np.flatnonzero(_addable(design, engine.space.members(guarding.leaders[:1])[0]))
    return Rejection(design.terms[free[own[free].argmin()]].name if len(free) else None)


def _passing(engine: Engine, rivals: FitTest, least: float) -> Iterator[int]:
    """The ranks of the candidates whose p-value against their rivals is at least `least`."""
    cuts = list(parallel.cut(0, engine.space.n_models, engine.step))
    lowest = min(engine.store.scores(*cut)[1].min() for cut in cuts)
    most = special.chdtri(np.maximum(rivals.df, 1), least / rivals.multiplicity) * rivals.slack**2
    for start, stop in cuts:
        kind, misfit = engine.store.scores(start, stop)
        yield from (start + np.flatnonzero(misfit - lowest <= most[kind])).tolist()
