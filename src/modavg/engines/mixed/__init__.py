"""Models with random effects, several linear predictors, or a family beyond the classic ones.

`build` makes an `engine`, whose every fit comes from a `problem`. The rest, from the top down:

    The set           checks, specification, candidates, nesting, global_model, draws
    What it reports   description, variances, r_squared, separated, predictive
    Its means         focus picks among quantities and groups; group_errors, named_effects
    Few groups        pivot and scores, from kenward_roger, working and grouping
    A likelihood      surface: normal, or laplace over shards, each with its kernel; fits, basis
    The search        peaks, doubts and ridge, over climb, terrain, curvature and coordinates
    Sparse algebra    effects, sparse, corner

The last three are the solver, and import nothing from the first four.
"""
