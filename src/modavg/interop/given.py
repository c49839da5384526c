"""The one door: fits that were made elsewhere → an engine that takes them as they are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from modavg.arrays import Bools, Ints
from modavg.criteria import Criterion
from modavg.design import Design
from modavg.engines.engine import About
from modavg.engines.setup import likelihood_weighting
from modavg.engines.stored import StoredEngine, StoredFit, StoredFits, StoredGlobal
from modavg.errors import ModavgError, listing
from modavg.interop.fit import Fit
from modavg.interop.union import Outline, Union, needs_rows, union_of
from modavg.interop.working_rows import in_order
from modavg.records.estimates import Coordinates
from modavg.records.pivot import WorkingFit
from modavg.space import Space, from_list

_SLACK = 0.01  # in the log likelihood: what an optimiser may leave
_UNKNOWN_MODEL = About(
    noun="model",
    family="",
    link="link",
    refits_draws=False,
    has_likelihood=False,
    has_residuals=False,
    notes=("The fits are taken as they were given. Coverage is that of large samples.",),
)
_BY_TERMS = ' If they differ in something else, name it, like terms={"AR(1)": []}.'
_ON_TRUST = (
    "They came without rows or scores, so their covariances are taken on trust: nothing allows for "
    "overdispersion or unequal variances, unless those covariances are robust ones."
)


def _rows_in_order(fit: Fit, columns: Ints) -> tuple[WorkingFit, ...]:
    return tuple(in_order(rows, columns) for rows in fit.rows()) if len(columns) else ()


def stored(fit: Fit, columns: Ints) -> StoredFit:
    rows = partial(_rows_in_order, fit, columns)
    numbers = fit.estimate, fit.root, fit.loglik, fit.n_params, fit.df
    return StoredFit(columns, *numbers, rows, fit.separation)


@dataclass(frozen=True, eq=False)
class GivenFits:
    """Named fits, of which the first `n_candidates` are averaged. One more may be the global."""

    names: Sequence[str]
    fits: Sequence[Fit]
    union: Union
    n_candidates: int

    @classmethod
    def of(
        cls, fits: Mapping[str, Fit], union: Union | None = None, n_candidates: int | None = None
    ) -> "GivenFits":
        _require_same_n(fits)
        hint = _BY_TERMS * (union is None)
        union = union or union_of({name: Outline(f.names, f.terms) for name, f in fits.items()})
        given = cls(list(fits), list(fits.values()), union, n_candidates or len(fits))
        if not given.union.names:
            raise ModavgError("No model has a coefficient to estimate.", "Add a term.")
        require_distinct(given.names, union.members[: given.n_candidates], hint)
        return given

    @cached_property
    def space(self) -> Space:
        return from_list(self.union.members[: self.n_candidates])

    @cached_property
    def by_rank(self) -> list[int]:
        """The candidates' positions, in the order of `space`."""
        ranks = self.space.ranks(self.union.members[: self.n_candidates])
        return [int(i) for i in np.argsort(ranks)]

    @property
    def whole(self) -> int | None:
        """The position of the fit that holds every term."""
        return next(iter(np.flatnonzero(self.union.members.all(axis=1)).tolist()), None)

    def candidates(self) -> list[StoredFit]:
        return [stored(self.fits[i], self.union.columns[i]) for i in self.by_rank]

    def global_fit(self) -> StoredFit | ModavgError:
        if (i := self.whole) is not None:
            return stored(self.fits[i], self.union.columns[i])
        return ModavgError(
            "No one of the fits holds every term of the others.",
            "Fit the model that does, and give it with them.",
        )

    def cautions(self) -> tuple[str, ...]:
        return *self._of_separation(), *self._of_likelihoods()

    def _of_separation(self) -> tuple[str, ...]:
        names = [name for name, fit in zip(self.names, self.fits, strict=True) if fit.separation]
        caution = (
            f"The data are separated in {listing(names, 3)}: a coefficient is infinite, and its "
            "estimate is only where the fit stopped. The weights and the other "
            "coefficients are those of the limiting fit."
        )
        return (caution,) * bool(names)

    def _of_likelihoods(self) -> tuple[str, ...]:
        """What shows that these are not maxima of one likelihood."""
        if any(fit.n_params < len(fit.names) - _SLACK for fit in self.fits):
            return (
                "Some fits count fewer parameters than coefficients, as penalised ones do. Their "
                "estimates are biased, so no interval's level is guaranteed.",
            )
        top = np.inf if self.whole is None else self.fits[self.whole].loglik + _SLACK
        above = [name for name, fit in zip(self.names, self.fits, strict=True) if fit.loglik > top]
        caution = (
            f"The global model has a lower likelihood than {listing(above, 3)}, which it holds. It "
            "did not converge, or the likelihoods are not comparable, as those of REML are not."
        )
        return (caution,) * bool(above)


def require_distinct(names: Sequence[str], members: Bools, hint: str = "") -> None:
    seen: dict[bytes, int] = {}
    for i, held in enumerate(members):
        if (first := seen.setdefault(held.tobytes(), i)) != i:
            raise ModavgError(
                f"A candidate is listed twice: {names[first]!r} and {names[i]!r} have the same "
                "coefficients.",
                f"Remove one, or it would get twice its weight.{hint}",
            )


def _require_same_n(fits: Mapping[str, Fit]) -> None:
    first, n = next((name, fit.n_obs) for name, fit in fits.items())
    for name, fit in fits.items():
        if fit.n_obs != n:
            raise ModavgError(
                f"The models {first!r} and {name!r} were fitted to different rows: {n:,} and "
                f"{fit.n_obs:,} of them.",
                "Drop the rows with a missing value in any variable, then fit every model again.",
            )


def stored_engine(
    given: GivenFits,
    design: Design,
    criterion: Criterion,
    whole: StoredFit | ModavgError | None = None,
    candidates: Sequence[StoredFit] | None = None,
) -> StoredEngine:
    """An engine that knows nothing of the model. The last two stand in for those of `given`."""
    whole, candidates = whole or given.global_fit(), candidates or given.candidates()
    last = max(fit.columns.max(initial=len(design.column_names) - 1) for fit in candidates)
    coordinates, n, space = Coordinates.plain(int(last) + 1), given.fits[0].n_obs, given.space
    held = StoredFits.of(candidates, coordinates)
    weighting = likelihood_weighting(criterion, n, held.n_params)
    about = replace(_UNKNOWN_MODEL, cautions=given.cautions())
    separations = {
        rank: fit.separation_over(len(design.column_names))
        for rank, fit in [(None, whole), *enumerate(candidates)]
        if isinstance(fit, StoredFit) and fit.separation
    }
    engine = StoredEngine(space, weighting, held, about, None, separations=separations)
    try:
        if isinstance(whole, ModavgError):
            raise whole
        found = StoredGlobal.of(whole, coordinates, design, space, criterion, n)
        engine = replace(engine, whole=found)
    except ModavgError as error:
        leaders = dict(_leaders_rows(candidates, engine.best(space.n_models).ranks))
        engine = replace(engine, no_global=error.with_traceback(None), leaders_rows=leaders)
    if not (engine.working_fits or engine.leaders_rows):
        about = replace(about, notes=(*about.notes, _ON_TRUST))
    return replace(engine, description=about, own_means=needs_rows)


def _leaders_rows(fits: Sequence[StoredFit], ranks: Ints) -> Iterator[tuple[int, WorkingFit]]:
    """Those of the best model that holds each coefficient."""
    seen: set[int] = set()
    for rank in ranks.tolist():
        if not seen.issuperset(columns := fits[rank].columns.tolist()):
            seen.update(columns)
            yield from ((rank, rows) for rows in fits[rank].rows()[:1])
