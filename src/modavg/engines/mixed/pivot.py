"""The global model's pivot where groups or rows are few, for a stack of data sets.

Maximum likelihood makes variances too small, and then takes them as known. So they are estimated
again with the mean's coefficients integrated out, and the covariance of those is stretched as much
as Kenward and Roger's adjustment stretches it in the working linear model, which also gives the
degrees of freedom. For a normal response this is REML with their adjustment, exactly.

Near a variance of 0 their degrees of freedom can fall towards 1, and t's quantile soars, though the
groups are as many as ever. So they are kept to a share of those that the same design would give
if its groups were far apart.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modavg.arrays import Floats
from modavg.engines.mixed.fits import BOUNDARY, FAILED, Contents, MixedFits
from modavg.engines.mixed.kenward_roger import KenwardRoger
from modavg.engines.mixed.specification import PartColumns, Specification, parameters_of

_FEW_DF, _SHARE_OF_DESIGN = 4.0, 2 / 3  # the floor is at most the first; chosen by simulation
_FAR_APART = 100.0  # a variance of effects, over that of a row
_LEAST_SHARE = 0.64  # of the working model's variances, that Laplace's Hessian must leave


def _square_root(matrix: Floats, least: float) -> Floats:
    sizes, axes = np.linalg.eigh(matrix)
    return np.asarray(axes * np.sqrt(np.maximum(sizes, least))[:, None] @ axes.mT)


def _at_least(roots: Floats, least: float) -> Floats:
    """Roots of the same covariances, but with no eigenvalue under `least`."""
    left, sizes, right = np.linalg.svd(roots, full_matrices=False)
    return np.asarray(left * np.maximum(sizes, least**0.5)[:, None] @ right)


def _spread(whitened: Floats, slopes: Floats) -> Floats:
    """The variance of each target's estimated variance, from `KenwardRoger.slopes`."""
    spread = np.zeros(whitened.shape[:2])
    for slope in slopes.swapaxes(0, 1):
        spread += np.square((whitened @ slope * whitened).sum(axis=2))
    return spread


@dataclass(frozen=True, eq=False)
class FewGroups:
    specification: Specification
    whole: MixedFits  # by maximum likelihood, a row for each data set
    responses: Floats | None = None
    contents: Contents | None = None  # of a candidate that stands in; it has no `root`

    @cached_property
    def _parts(self) -> dict[str, PartColumns]:
        if self.contents is None:
            return self.specification.parts
        return self.specification.parts_of(self.contents.columns)

    @cached_property
    def _estimates_variances(self) -> bool:
        return bool(self.specification.layout.blocks) or self.specification.free_scale

    @cached_property
    def restricted(self) -> MixedFits:
        """The fits with the mean's coefficients integrated out, or the plain ones if they fail."""
        if not self._estimates_variances:
            return self.whole
        fits = self.specification.problem.restricted(self.whole, self.responses, self.contents)
        failed = np.flatnonzero(fits.status == FAILED)
        return fits.replaced(failed, self.whole.take(failed))

    @cached_property
    def parameters(self) -> Floats:
        """Outside linear models, restricted coefficients are a joint mode, which is biased."""
        specification = self.specification
        parameters, restricted = parameters_of(self.whole), parameters_of(self.restricted)
        if specification.linear:
            return restricted
        if span := specification.spans.get("dispersion"):
            # Where some rows show no extra dispersion, a formula's restricted fit can run away.
            errors = np.linalg.norm(self.whole.root[:, span], axis=2)
            far = (np.abs(restricted - parameters)[:, span] > errors).any(axis=1)
            kept = far & (self.whole.status == BOUNDARY) & (span.stop - span.start > 1)
            parameters[~kept, span] = restricted[~kept, span]
        return parameters

    @cached_property
    def _predictors(self) -> Floats:
        specification = self.specification
        if specification.linear:  # the weights do not depend on the mean, so no modes are needed
            return specification.fixed_predictors(parameters_of(self.whole))
        return specification.problem.predictors(self.whole, self.responses)

    @cached_property
    def adjustment(self) -> KenwardRoger:
        specification = self.specification
        moved = specification.fixed_predictors(self.parameters)
        moved[:, 0] = self._predictors[:, 0]
        model = specification.working(self.restricted, specification.weights(moved, self.responses))
        return KenwardRoger(model, self._parts["mean"].basis, specification.free_scale)

    @cached_property
    def _far_apart(self) -> KenwardRoger:
        model = self.adjustment.model
        covariances = list(model.covariances)
        variance = _FAR_APART / model.weights.mean(axis=1)[:, None, None]
        for block in model.layout.blocks:
            more = variance * np.linalg.inv(block.recombine.T @ block.recombine)
            covariances[block.position] = covariances[block.position] + more
        return replace(self.adjustment, model=replace(model, covariances=covariances))

    @cached_property
    def _unequal(self) -> tuple[Floats, Floats]:
        """What a dispersion formula adds to the slopes and the covariance of `KenwardRoger`."""
        part, none = self._parts.get("dispersion"), 0 * self.adjustment.covariance
        if part is None or part.basis.shape[1] == 1:
            return none[:, None], none
        centred = np.linalg.svd(part.basis - part.basis.mean(axis=0), full_matrices=False)[0]
        return self.adjustment.unequal(centred[:, :-1])

    @cached_property
    def _spare_rows(self) -> Floats:
        mean = self.specification.spans["mean"]
        rows = np.count_nonzero(self.adjustment.model.weights, axis=1)
        return np.asarray(np.maximum(rows - mean.stop, 1), dtype=float)

    @cached_property
    def root(self) -> Floats:
        """R, with R·R′ the adjusted covariance of the parameters."""
        specification, root = self.specification, self.whole.root.copy()
        if not self._estimates_variances:
            return root
        span, basis, triangle = specification.parts["mean"]
        weights = specification.weights(self._predictors, self.responses)
        whiten = specification.working(self.whole, weights).absorbed(basis).root.mT
        adjusted = whiten @ self.adjustment.whitener
        # Laplace's approximation can make a restricted variance the smaller; that is not trusted.
        least = 0.0 if specification.linear else 1.0
        covariance = self.adjustment.covariance + self._unequal[1]
        stretch = _square_root(adjusted @ covariance @ adjusted.mT, least)
        whitened = whiten @ (triangle @ root[:, span])
        if specification.layout.blocks and not specification.likelihood.log_concave:
            # Where a group's mode is about to vanish, the Hessian has curvature that is not real.
            whitened = _at_least(whitened, _LEAST_SHARE)
        root[:, span] = np.linalg.solve(triangle, np.linalg.solve(whiten, stretch @ whitened))
        if dispersion := specification.spans.get("dispersion"):
            root[:, dispersion] *= np.sqrt(1 + span.stop / self._spare_rows)[:, None, None]
        return root

    def _least_df(self, vectors: Floats) -> Floats:
        whitened = vectors @ self._far_apart.whitener
        plain, spread = np.square(whitened).sum(axis=2), _spread(whitened, self._far_apart.slopes)
        return np.minimum(_SHARE_OF_DESIGN * degrees_of_freedom(plain, spread), _FEW_DF)

    def variance(self, jacobian: Floats) -> tuple[Floats, Floats]:
        """For Jacobians (data sets, targets, parameters): variances, and their df."""
        specification = self.specification
        variance = np.square(jacobian @ self.root).sum(axis=2)
        if not self._estimates_variances:
            return variance, np.full_like(variance, np.inf)
        span, _, triangle = specification.parts["mean"]
        vectors = jacobian[:, :, span] @ np.linalg.inv(triangle)
        whitened = vectors @ self.adjustment.whitener
        plain, spread = np.square(whitened).sum(axis=2), _spread(whitened, self.adjustment.slopes)
        if specification.layout.blocks and (degrees_of_freedom(plain, spread) < _FEW_DF).any():
            spread = np.minimum(spread, 2 * plain**2 / self._least_df(vectors))
        spread += _spread(whitened, self._unequal[0])
        for name, other in list(specification.spans.items())[1:]:
            share = np.square(jacobian[:, :, other] @ self.root[:, other]).sum(axis=2)
            plain += share
            spread += 2 * share**2 / self._spare_rows[:, None] * (name == "dispersion")
        return variance, degrees_of_freedom(plain, spread)


def degrees_of_freedom(variance: Floats, spread: Floats) -> Floats:
    """Satterthwaite's, for an estimated `variance` whose own variance is `spread`."""
    df = np.divide(2 * variance**2, spread, out=np.full_like(variance, np.inf), where=spread > 0)
    return np.asarray(np.maximum(df, 1))
