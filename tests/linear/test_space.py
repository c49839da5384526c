from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modavg.errors import ModavgError
from modavg.space import NONE, Rules, from_list, from_rules


@st.composite
def rule_sets(draw):
    k = draw(st.integers(2, 7))
    term = st.integers(0, k - 1)
    pairs = st.lists(st.tuples(term, term).filter(lambda pair: pair[0] != pair[1]), max_size=4)
    return Rules(
        widths=draw(st.lists(st.integers(1, 3), min_size=k, max_size=k)),
        needs=draw(pairs),
        conflicts=draw(pairs),
        keep=draw(st.frozensets(term, max_size=2)),
        min_terms=draw(st.integers(0, 3)),
        max_terms=draw(st.none() | st.integers(0, k)),
    )


def obeys(rules, held):
    most = len(held) if rules.max_terms is None else rules.max_terms
    return (
        all(held[b] for a, b in rules.needs if held[a])
        and not any(held[a] and held[b] for a, b in rules.conflicts)
        and all(held[term] for term in rules.keep)
        and rules.min_terms <= sum(held) <= most
    )


@settings(max_examples=400)
@given(rule_sets())
def test_the_diagram_holds_exactly_the_subsets_that_obey_the_rules(rules):
    every = np.array(list(product([False, True], repeat=len(rules.widths))))
    wanted = np.array([obeys(rules, held) for held in every])
    if not wanted.any():
        with pytest.raises(ModavgError, match="No model obeys"):
            from_rules(rules, 2**32)
        return
    for space in (from_rules(rules, 2**32), from_list(every[wanted])):
        members = space.members(np.arange(space.n_models))
        assert sorted(members.tolist()) == every[wanted].tolist()
        assert space.ranks(members).tolist() == list(range(space.n_models))
        assert (space.ranks(every[~wanted]) == NONE).all()
        assert space.most(np.array(rules.widths)) == (members @ rules.widths).max()
        start, stop = space.n_models // 3, space.n_models - space.n_models // 4
        weights = np.arange(1.0, stop - start + 1)
        assert space.term_sums(start, weights).tolist() == (weights @ members[start:stop]).tolist()


def test_a_size_limit_costs_nodes_in_proportion_to_the_terms():
    space = from_rules(Rules([1] * 100, max_terms=4), 2**32)
    assert space.n_models == 1 + 100 + 4950 + 161_700 + 3_921_225
    assert len(space.level) <= 401
