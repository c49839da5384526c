"""A list of subsets → their diagram."""

import numpy as np

from modavg.arrays import Bools
from modavg.space.diagram import END, NONE, Space


def from_list(members: Bools) -> Space:
    """The diagram of distinct subsets, given as rows of shape (models, terms).

    It is their prefix tree, built from the last term to the first.
    """
    n_terms = members.shape[1]
    rows = members[np.lexsort(~members.T[::-1])] if n_terms else members
    differs = np.c_[rows[1:] != rows[:-1], np.ones(len(rows) - 1, dtype=bool)]
    branches_at = np.append(-1, differs.argmax(axis=1))
    heads = np.arange(len(rows))  # the first row of each group that agrees up to this level
    node, count = np.full(len(rows), END), np.ones(len(rows), dtype=np.int64)
    tables, n_nodes = [np.array([[n_terms], [END], [NONE], [1]])], 1
    for level in reversed(range(n_terms)):
        joins = branches_at[heads] == level  # drops the term that the group before it keeps
        keeps = np.flatnonzero(rows[heads, level])
        has_drop = np.append(joins, False)[keeps + 1]
        drop = np.where(has_drop, np.append(node, NONE)[keeps + 1], NONE)
        count[keeps] += has_drop * np.append(count, 0)[keeps + 1]
        tables.append(np.array([np.full(len(keeps), level), node[keeps], drop, count[keeps]]))
        node[keeps] = n_nodes + np.arange(len(keeps))
        n_nodes += len(keeps)
        heads, node, count = heads[~joins], node[~joins], count[~joins]
    level_of, keep_of, drop_of, count_of = np.concatenate(tables, axis=1).astype(np.int64)
    return Space(np.arange(n_terms), level_of, keep_of, drop_of, count_of, int(node[0]))
