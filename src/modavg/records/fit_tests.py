"""Tests that a candidate fits, each independent of that candidate's estimates if it is right.

A test's statistic is the fall in the residual sum of squares when columns are added, in units of
the variance that is left; or in large samples, a χ².
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from modavg.arrays import Bools, Floats, Ints
from modavg.numerics import parallel
from modavg.numerics.jit import kernel
from modavg.numerics.lanes import WIDTH, load, pointer, store, where
from modavg.numerics.shapes import require_shapes
from modavg.numerics.tiles import n_chunks, padded, tiled
from modavg.records.estimates import own_columns, product
from modavg.records.pivot import FitTest, GlobalFit
from modavg.records.quadratic.form import QuadraticForm
from modavg.records.records import Records
from modavg.records.source import Block, DerivedSource
from modavg.targets import Problems

FEW_DF = 5  # with fewer left, the test against all the terms has next to no power
_SPANNED = 1e-9  # of a column's unit sum of squares
_CELLS = 2**18


def unit_fit(problems: int) -> GlobalFit:
    """What a pivot is about where there is no global fit: only its length then has a meaning."""
    return GlobalFit(np.zeros(problems), np.ones(problems), math.inf)


def against_span(width: int, rank: int, residual_df: float) -> FitTest:
    """The F test against all `width` columns, for kinds that count a model's columns."""
    sizes = np.arange(width + 1.0)
    return FitTest(np.maximum(rank - sizes, 0), np.full(width + 1, residual_df), np.ones(width + 1))


def against_rivals(n_params: Floats, n_models: int, most: float, in_all: float) -> FitTest:
    """The likelihood ratio against the candidate that fits best, which needs no other fits.

    If K is right, its ratio against J is at most that against J ∪ K: a χ² on no more than `most`
    degrees of freedom. It is also at most that against the union of all, which has `in_all`
    parameters. Each kind takes the bound with the lower critical value.
    """
    union, rivals = np.maximum(in_all - n_params, 1), max(n_models - 1, 1)
    whole = special.chdtri(union, 0.01) < special.chdtri(most, 0.01 / rivals)
    df = np.where(whole, union, most) * (n_models > 1)
    return FitTest(df, np.full(len(df), math.inf), np.where(whole, 1.0, rivals), relative=True)


@dataclass(frozen=True, eq=False)
class AddedTerms:
    """Tests of linear models whose global model leaves few degrees of freedom, or none."""

    form: QuadraticForm
    n: int

    @cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self.form.factor.rows[:, :-1])

    @cached_property
    def _gram(self) -> Floats:
        result: Floats = np.einsum("ij,ik->jk", self._columns, self._columns)
        return result

    @cached_property
    def span(self) -> Floats:
        """An orthonormal basis of all the columns, in the coordinates of the factor's rows."""
        axes, singular, _ = np.linalg.svd(self._columns, full_matrices=False)
        return np.asarray(axes[:, : min((singular > _SPANNED).sum(), self.n)], dtype=float)

    @cached_property
    def test(self) -> FitTest:
        width, rank = self._columns.shape[1], self.span.shape[1]
        if self.n - rank >= FEW_DF:
            return against_span(width, rank, self.n - rank)
        sizes = np.arange(width + 1.0)
        omitted = np.clip(width - sizes, 1, max(self.form.space.n_terms, 1))
        testable = (sizes < rank) & (self.n - sizes >= 2)
        return FitTest(testable * 1.0, np.maximum(self.n - sizes - 1, 1), omitted)

    def on(self, records: Records, responses: Floats, beyond: Floats) -> Records:
        """Records with this test, for data sets in the coordinates of the factor's rows.

        `beyond` has their sums of squares outside those. One data set may serve every problem.
        """
        tested = records.wald or records
        source = _TestedSource(tested.source, self, responses, beyond)
        return replace(records, wald=replace(tested, source=source), fit_test=self.test)

    def statistics(self, start: int, stop: int, responses: Floats, beyond: Floats) -> Floats:
        """Of shape (models, data sets). That of a wide term is moved to one degree of freedom."""
        members, result = self.form.columns_of(start, stop), []
        cross, squares = product(self._columns.T, responses), (responses**2).sum(axis=0) + beyond
        by_span, least = self.n - self.span.shape[1] >= FEW_DF, beyond
        if by_span:
            outside = responses - product(self.span, product(self.span.T, responses))
            least = (outside * outside).sum(axis=0) + beyond
        step = max(_CELLS // (sum(cross.shape) * (self.form.tree.largest + 1)), 1)
        for first, last in parallel.cut(0, len(members), step):
            held = members[first:last]
            loadings, fitted = self._project(held, cross)
            rss = np.maximum(squares - (fitted * fitted).sum(axis=1), 1e-13 * squares)
            share = (
                1 - least / rss if by_span else self._best(held, loadings, fitted, cross, rss)[0]
            )
            share = np.clip(share, 0, 1 - 1e-15)
            result.append(self.test.residual_df[held.sum(axis=1), None] * share / (1 - share))
        return np.vstack(result)

    def most_helpful(self, rank: int, allowed: Bools) -> int | None:
        """Of the `allowed` levels, that of the term with the least p-value beside this model's."""
        form, members = self.form, self.form.columns_of(rank, rank + 1)
        response = form.factor.rows[:, -1:].copy()
        if form.has_peak:  # a Wald form has no residual of its own
            response[-1] = form.sigma * math.sqrt(self.n - members.shape[1])
        cross = self._columns.T @ response
        loadings, fitted = self._project(members, cross)
        rss = (response * response).sum() - (fitted * fitted).sum(axis=1)
        share, level = self._best(members, loadings, fitted, cross, rss, allowed)
        return int(level[0, 0]) if share[0, 0] > 0 else None

    def _project(self, members: Bools, cross: Floats) -> tuple[Floats, Floats]:
        """Every column and every response, on an orthonormal basis of each model's columns."""
        columns, real = own_columns(members)
        both = np.hstack([self._gram, cross])[columns] * real[:, :, None]
        models = np.arange(len(members))
        for j in range(columns.shape[1]):
            line = both[:, j]
            for i in range(j):
                line -= both[:, i] * (both[models, i, columns[:, j]] * real[:, j])[:, None]
            line /= np.sqrt(np.maximum(line[models, columns[:, j]], 1e-15))[:, None]
        return np.ascontiguousarray(both[:, :, : len(cross)]), both[:, :, len(cross) :]

    def _best(
        self,
        members: Bools,
        loadings: Floats,
        fitted: Floats,
        cross: Floats,
        rss: Floats,
        allowed: Bools | bool = True,
    ) -> tuple[Floats, Floats]:
        """By model and data set, the largest share of the RSS that one term removes, and its level.

        A wide term's counts as the share at which one column would have the same p-value.
        """
        edges = self.form.tree.edges
        levels = np.flatnonzero((np.diff(edges) == 1) & allowed)
        out = np.empty((2, len(rss), n_chunks(rss.shape[1]) * WIDTH))
        (models, k, p), count = loadings.shape, rss.shape[1]
        require_shapes((fitted, (models, k, count)), (cross, (p, count)), (rss, (models, count)))
        _best_column(loadings, padded(fitted), padded(cross), edges[levels], levels, out)
        best, where_best = out[0, :, : rss.shape[1]] / rss, out[1, :, : rss.shape[1]]
        for level in np.flatnonzero((np.diff(edges) > 1) & allowed):
            own = slice(*edges[level : level + 2])
            part = loadings[:, :, own]
            values, axes = np.linalg.eigh(self._gram[own, own] - part.mT @ part)
            new = values > _SPANNED
            scores = axes.mT @ (cross[own] - part.mT @ fitted)
            share = np.einsum("mjd,mj->md", scores**2, new / np.maximum(values, _SPANNED)) / rss
            width, df = new.sum(axis=1), self.n - members.sum(axis=1)
            i, d = np.nonzero((share > best) & ((width > 0) & (df > width))[:, None])
            p = special.betainc((df - width)[i] / 2, width[i] / 2, 1 - np.minimum(share[i, d], 1))
            share = 1 - special.betaincinv((df[i] - 1) / 2, 0.5, p)
            where_best[i, d] = np.where(share > best[i, d], level, where_best[i, d])
            best[i, d] = np.maximum(share, best[i, d])
        return best, where_best


@kernel
def _best_column(
    loadings: Floats, fitted: Floats, cross: Floats, columns: Ints, levels: Ints, out: Floats
) -> None:
    """The most that one of these columns takes off each model's RSS, and its level."""
    (models, k, p), lanes = loadings.shape, cross.shape[1]
    for i in range(models):
        own = pointer(loadings[i])
        for at in range(0, lanes, WIDTH):
            best = level = 0.0 * load(pointer(cross), at)
            for c in range(len(columns)):
                j = pointer(columns)[c]
                left, inner = 1.0, load(pointer(cross), j * lanes + at)
                for m in range(k):
                    left -= own[m * p + j] * own[m * p + j]
                    inner -= own[m * p + j] * load(pointer(fitted), (i * k + m) * lanes + at)
                gain = inner * inner * (1 / left if left > _SPANNED else 0.0)
                level, best = where(gain > best, pointer(levels)[c], level), max(gain, best)
            store(pointer(out), i * lanes + at, best)
            store(pointer(out), (models + i) * lanes + at, level)


@dataclass(frozen=True)
class _TestedSource(DerivedSource):
    terms: AddedTerms
    responses: Floats
    beyond: Floats

    def take(self, problems: Problems) -> "_TestedSource":
        own = problems if len(self.beyond) > 1 else slice(None)
        source = self.source.take(problems)
        return _TestedSource(source, self.terms, self.responses[:, own], self.beyond[own])

    def blocks(self, start: int, stop: int, spans: Sequence[slice]) -> Iterator[Block]:
        found = self.terms.statistics(start, stop, self.responses, self.beyond)
        for span, block in zip(spans, self.source.blocks(start, stop, spans), strict=True):
            own = found[:, span] if len(self.beyond) > 1 else found[:, 0]
            yield replace(block, lack_of_fit=tiled(own))
