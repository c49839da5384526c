"""What can be said of an interval's coverage without simulating it."""

from contextlib import suppress

from modavg.analysis.fitted import Fitted
from modavg.coverage.bound import Bound, lowest, strongest_pair
from modavg.coverage.pair import NestedPair
from modavg.coverage.promise import Promise, percent
from modavg.errors import ModavgError
from modavg.intervals.procedure import Procedure
from modavg.targets import Targets


def strongest(fitted: Fitted, target: Targets, conditional: bool) -> tuple[NestedPair, int]:
    form = fitted.engine.global_form("The coverage bound")
    if fitted.delta is not None:
        raise ModavgError(
            "There is no coverage bound for an average over the best models only.",
            "Use simulate_coverage or worst_coverage, which repeat the cut in every draw.",
        )
    vector = fitted.engine.tangent(target).vectors[0]
    return strongest_pair(form, vector, conditional=conditional)


def bound(fitted: Fitted, procedure: Procedure, target: Targets) -> Bound:
    two, level = strongest(fitted, target, procedure.conditional)
    coverage, gamma = lowest(two, procedure.method, procedure.level)
    return Bound(coverage, abs(two.rho), fitted.term_names[fitted.engine.space.order[level]], gamma)


def _held(fitted: Fitted, procedure: Procedure, exact: bool) -> Promise:
    """That of a method which holds its level, unless the data deny what that rests on."""
    level, method, checks = procedure.level, procedure.method, fitted.checks
    if method.tests_fit and checks.rejection(level, procedure.robust):
        return Promise(level, kind="rejected")
    if checks.variance and not procedure.guarded:
        return Promise(level, kind="contradicted")
    exact &= not checks.guarding.sampling_weights
    kind = "guarded" if checks.variance else "guaranteed" if exact else "large-sample"
    on_trust = ", and so are the covariances that were given" * (not checks.guarding.has_rows)
    return Promise(level, level, kind, method.rests_on + on_trust)


def findings(fitted: Fitted, procedure: Procedure) -> tuple[list[str], list[str]]:
    """What the data say against these intervals: as cautions, and as notes where it is mended."""
    if not procedure.method.holds_level:
        return [], []
    checks = fitted.checks
    cautions: list[str] = []
    notes: list[str] = []
    if rejection := checks.rejection(procedure.level, procedure.robust):
        (cautions if procedure.method.tests_fit else notes).append(str(rejection))
    if checks.variance and procedure.guarded:
        notes.append(f"{checks.variance} The limits are widened to allow for it.")
    elif checks.variance:
        cautions.append(f"{checks.variance} These limits do not allow for it; the default's do.")
    return cautions, notes


def promise_of(fitted: Fitted, procedure: Procedure, target: Targets | None = None) -> Promise:
    level = procedure.level
    exact = fitted.engine.about.exact and (target is None or target.linear is not None)
    if procedure.method.holds_level:
        return _held(fitted, procedure, exact)
    if target is not None:
        with suppress(ModavgError):
            # With only two linear models, the bound is the minimum itself.
            kind = "exact" if exact and fitted.engine.space.n_models == 2 else "ceiling"
            return Promise(level, bound(fitted, procedure, target).coverage, kind)
    return Promise(level)


def statement(fitted: Fitted, procedure: Procedure, target: Targets | None) -> str:
    if fitted.only is not None:
        return f"{percent(procedure.level)} only if this model was chosen in advance"
    return promise_of(fitted, procedure, target).full
