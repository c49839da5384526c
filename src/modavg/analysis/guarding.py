"""What the intervals that hold their level take from a fit: its pivot, guard and tests of fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from modavg.arrays import Bools, Floats, Ints
from modavg.design import Design
from modavg.engines.engine import Engine
from modavg.intervals import guard
from modavg.intervals.envelope import widening_of
from modavg.intervals.procedure import Procedure
from modavg.records.estimates import product
from modavg.records.fit_tests import against_rivals, against_span, unit_fit
from modavg.records.pivot import FitTest, Pivot
from modavg.records.records import Records
from modavg.records.representatives import representatives, unrelated
from modavg.records.sandwich import RobustErrors, Sandwich
from modavg.targets import LinearTargets, Targets

_TYPICAL_ALPHA = 0.05
_ROWS_TRIED, _COLUMNS_TRIED = 512, 16


@dataclass(frozen=True, eq=False)
class Guarding:
    """One is shared by all the views of a fit, and keeps what is slow to find."""

    design: Design
    engine: Engine
    leaders: Ints  # the ranks of the best candidates
    _own: dict[int, Sandwich | None] = field(default_factory=dict, repr=False)

    def prepared(self, procedure: Procedure, targets: Targets, records: Records) -> Records:
        """The records with all else that the method's limits take from the engine."""
        if not procedure.method.holds_level:
            return records
        records = replace(records, pivot=self._pivot(procedure, targets, records))
        return (
            self.with_tests(records, procedure.guarded) if procedure.method.tests_fit else records
        )

    def with_tests(self, records: Records, guarded: bool) -> Records:
        """Records of the observed data, with the tests that each candidate fits."""
        if (terms := self.engine.added_terms) is not None:
            records = terms.on(records, terms.form.factor.rows[:, -1:], np.zeros(1))
        records = self.tested(records)
        assert records.fit_test is not None
        slack = self._pivot_slack * (self._guard_slack if guarded or self.sampling_weights else 1)
        return replace(records, fit_test=records.fit_test._replace(slack=slack))

    def tested(self, records: Records) -> Records:
        """With the tests of fit that need nothing but records, unless they have their own."""
        if records.fit_test is not None:
            return records
        whole = records.wald or records
        if whole.global_fit is None:
            return replace(records, fit_test=self._rivals)
        width = len(whole.df) - 1
        return replace(records, fit_test=against_span(width, width, whole.global_fit.df))

    @cached_property
    def _rivals(self) -> FitTest:
        engine, design, n_params = self.engine, self.design, self.engine.weighting.n_params
        kinds = [int(engine.store.scores(rank, rank + 1)[0][0]) for rank in self.leaders.tolist()]
        others = n_params[kinds] - self._held(self.leaders).sum(axis=1)  # such as a dispersion
        widths = design.term_widths
        if len(widths) == engine.space.n_terms and widths.all() and not np.ptp(others):
            most, in_all = float(engine.space.most(widths)), len(design.column_names) + others[0]
        else:  # the models differ in more than their columns
            most, in_all = float(n_params.max()) - len(design.common_columns), 1e9
        return against_rivals(n_params, engine.space.n_models, max(most, 1), in_all)

    def _pivot(self, procedure: Procedure, targets: Targets, records: Records) -> Pivot | None:
        fit = records.global_fit
        pivot = None if fit is None else self.engine.pivot(targets, fit)
        fit, sampled = fit or unit_fit(len(targets)), self.sampling_weights
        if not (procedure.guarded or sampled) or not self.has_rows:
            return pivot
        vectors = self._vectors(targets)
        found = self.global_errors(vectors)
        if sampled and found:
            pivot = guard.sandwich_pivot(fit, self._under_separation(found.pop(0), vectors))
        if procedure.method.tests_fit:
            own = self.leaders_errors(vectors)
            found += [each._replace(model_error=fit.std_error) for each in own]
        return guard.guarded(pivot, fit, found)

    def _under_separation(self, errors: RobustErrors, vectors: Floats) -> RobustErrors:
        """Separated rows leave no residuals, so a survey's sandwich vanishes for their targets.

        Those get at least the model's error, times the root of Kish's effect of unequal weights.
        """
        separation, weights = self.engine.separation(None), self.design.weights
        if separation is None or weights is None:
            return errors
        touched = np.isinf(separation.linear_ends(vectors)).any(axis=0)
        least = touched * np.sqrt(np.mean(weights**2)) / weights.mean()
        return errors._replace(ratio=np.maximum(errors.ratio, least))

    @property
    def has_rows(self) -> bool:
        """Whether there can be a guard: fits that were made elsewhere bring no scores."""
        return bool(self.sandwiches)

    @cached_property
    def sampling_weights(self) -> bool:
        return any(each.fit.sampling_weights for each in self.sandwiches)

    @property
    def sandwiches(self) -> tuple[Sandwich, ...]:
        """The global fit's, or else the best candidate's."""
        if self.engine.quadratic is not None:
            return self.engine.sandwiches
        return tuple(filter(None, [self._sandwich_of(int(self.leaders[0]))]))

    def _vectors(self, targets: Targets) -> Floats:
        """The targets' slopes in the coefficients, at the global fit or else at the best one."""
        engine, width = self.engine, len(self.design.column_names)
        if engine.quadratic is not None:
            return engine.tangent(targets).vectors
        best = engine.store.estimates(int(self.leaders[0]), int(self.leaders[0]) + 1)
        return targets.tangent(best.parameters[0], width).vectors

    def global_errors(self, vectors: Floats) -> list[RobustErrors]:
        """For each way to cut the rows into units."""
        if self.engine.quadratic is None:
            return []
        if len(vectors) == (width := vectors.shape[1]) and np.array_equal(vectors, np.eye(width)):
            return [RobustErrors._make(np.array(each)[:, :width]) for each in self.probed]
        return [each.errors(each.whitened(vectors)) for each in self.engine.sandwiches]

    @cached_property
    def probed(self) -> list[RobustErrors]:
        """Those of each of `probed_columns`, and then of some means."""
        if not self.has_rows:
            return []
        count, means = len(self.probed_columns), self._probed_means()
        return [
            each.errors(np.concatenate([each.root[:, :count], each.whitened(means)], axis=1))
            for each in self.sandwiches
        ]

    @cached_property
    def probed_columns(self) -> Ints:
        """Those of the global fit, or else of the best: a worse one's residuals hold its faults."""
        if self.engine.quadratic is None:
            return np.flatnonzero(self._held(self.leaders[:1])[0])
        return np.arange(len(self.design.column_names))

    def _probed_means(self) -> Floats:
        """They are at the centre of the data, and where each column is one standard deviation
        from it and the others follow. A variance that moves with a column shows there."""
        width = int((self.probed_columns < self.design.parts["mean"].stop).sum())
        columns = self.sandwiches[0].columns[:, :width]
        axes = _of_unit_length(columns[:, :: width // _COLUMNS_TRIED + 1])
        if self.design.intercept:
            centre = axes[:, :1]
            away = _of_unit_length(axes[:, 1:] - centre * product(centre.T, axes[:, 1:]))
            axes = np.concatenate([centre, centre + away, centre - away], axis=1)
        return product(axes.T, columns)

    def leaders_errors(self, vectors: Floats) -> list[RobustErrors]:
        """Those of each target's estimate in the best candidate that holds it."""
        if self.engine.quadratic is not None:
            return [each.errors(self._projected(each, vectors)) for each in self.engine.sandwiches]
        found = np.array(RobustErrors.quiet(len(vectors)))
        for rank, held, own in self._first_holders(vectors):
            if sandwich := self._sandwich_of(rank):
                found[:, own] = sandwich.errors(sandwich.whitened(vectors[own][:, held]))
        return [RobustErrors._make(found)]

    def _projected(self, sandwich: Sandwich, vectors: Floats) -> Floats:
        """A candidate's estimate is linear in the same rows: it has b projected on its columns."""
        b, columns = sandwich.whitened(vectors), sandwich.columns
        for _, held, own in self._first_holders(vectors):
            kept = np.r_[held, np.ones(columns.shape[1] - len(held), dtype=bool)]
            axes = np.linalg.qr(columns[:, kept])[0]
            b[:, own] = product(axes @ axes.T, b[:, own])
        return b

    def _held(self, ranks: Ints) -> Bools:
        members = self.engine.space.members(ranks)
        if members.shape[1] != len(self.design.terms):  # a constraint, not a choice of terms
            return np.ones((len(ranks), len(self.design.column_names)), dtype=bool)
        return self.design.columns_held(members)

    def _first_holders(self, vectors: Floats) -> Iterator[tuple[int, Bools, Ints]]:
        """Leading candidates, their columns, and the targets that no better one holds."""
        left = np.arange(len(vectors))
        for rank, held in zip(self.leaders.tolist(), self._held(self.leaders), strict=True):
            holds = vectors[left][:, held].any(axis=1)
            if holds.any():
                yield rank, held, left[holds]
            if not len(left := left[~holds]):
                return

    def _sandwich_of(self, rank: int) -> Sandwich | None:
        if rank not in self._own:
            fit = self.engine.working_fit_of(rank)
            self._own[rank] = Sandwich.of(fit) if fit and fit.matrix.size else None
        return self._own[rank]

    # A test of fit is about all the omitted coefficients, so it must allow for what they all need.

    @cached_property
    def _optional(self) -> Floats:
        return np.delete(np.eye(len(self.design.column_names)), self.design.common_columns, 0)

    @cached_property
    def _pivot_slack(self) -> float:
        if self.engine.quadratic is None or not len(self._optional):
            return 1.0
        targets = LinearTargets.of(self._optional)
        records = self.engine.records(targets)
        assert records.global_fit is not None
        pivot = self.engine.pivot(targets, records.global_fit)
        return float(widening_of(replace(records, pivot=pivot), _TYPICAL_ALPHA).max())

    @cached_property
    def _guard_slack(self) -> float:
        # Rows, unlike coefficients, do not depend on units, origins or reference levels.
        vectors, counts = (
            _some_rows(self.design) if len(self.design.matrix) else (self._optional, None)
        )
        if not self.has_rows or not len(vectors):
            return 1.0
        gains = (
            (1 if self.sampling_weights else strength) * np.maximum(ratio - 1, 0)
            for errors in self.global_errors(vectors) or self.leaders_errors(vectors)
            for ratio, strength in errors.pulls
        )
        return 1 + float(max(np.average(gain, weights=counts) for gain in gains))


def _of_unit_length(columns: Floats) -> Floats:
    result: Floats = columns / np.maximum(np.sqrt((columns * columns).sum(axis=0)), 1e-300)
    return result


def _some_rows(design: Design) -> tuple[Floats, Floats]:
    """Rows about their mean, and how many each stands for. Which they are does not depend on their
    order, units or origins."""
    rows, spans = design.matrix, np.ptp(design.matrix, axis=0)
    keys = np.einsum("ij,j->i", rows, unrelated(len(spans)) / np.where(spans, spans, np.inf))
    chosen, counts = representatives(1 + (keys - keys.min()) / (np.ptp(keys) or 1), _ROWS_TRIED)
    return rows[chosen] - np.average(rows[chosen], 0, counts) * design.intercept, counts
