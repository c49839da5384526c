"""Which mean is meant, in a model with random effects or with several linear predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from modavg.arrays import Floats
from modavg.design import RandomTerm
from modavg.errors import ModavgError, listing, unknown


@dataclass(frozen=True)
class Focus:
    """By default, the mean from all parts in a typical group, whose random effects are 0."""

    group: bool | str | Sequence[str] = False  # the grouping factors whose levels the rows name
    population: bool = False  # average over the other random effects
    part: str | None = None
    # By the label of a random term, its rows, where those are averages that no table holds.
    mean_rows: Mapping[str, Floats] = field(default_factory=dict, compare=False)

    @property
    def group_names(self) -> list[str]:
        if isinstance(self.group, str):
            return [self.group]
        return list(map(str, self.group)) if isinstance(self.group, Sequence) else []

    def __post_init__(self) -> None:
        if not isinstance(self.group, bool | str | Sequence):
            raise ModavgError(
                f"group is {self.group!r}.",
                "Give True, or the names of grouping factors. Their levels go in the rows.",
            )

    def named_terms(self, terms: Sequence[RandomTerm]) -> list[RandomTerm]:
        """The terms whose grouping columns are all among those named."""
        if not terms:
            Focus(self.group).require_plain()
        if self.group is True:
            return list(terms)
        known = {term.group: set(term.group_columns) for term in terms}
        known |= {column: {column} for term in terms for column in term.group_columns}
        for name in self.group_names:
            if name not in known:
                raise unknown("grouping factor", name, known)
        columns = set[str]().union(*(known[name] for name in self.group_names))
        named = [term for term in terms if columns >= set(term.group_columns)]
        if unused := columns.difference(*(term.group_columns for term in named)):
            raise ModavgError(
                f"{listing(sorted(unused))} does not name a group by itself.",
                f"Name all the columns of one of {listing(dict.fromkeys(t.group for t in terms))}.",
            )
        return named

    def require_plain(self) -> None:
        """For models with no random effects and one linear predictor, whose mean is everyone's."""
        if self.group:
            raise ModavgError(
                "The models have no random effects of their own, so they have no groups to name.",
                "Leave group out, or put a term such as (1 | site) in the formula.",
            )
        if self.part not in (None, "mean"):
            raise ModavgError(
                f"The models have no {self.part!r} part.",
                "Leave part out, or fit one with zero_inflation=, hurdle= or dispersion=.",
            )
