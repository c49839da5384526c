"""Averaged coefficients, predictions, and the interval or p-value of one target."""

from numbers import Real

import numpy as np
import pandas as pd

from modavg.analysis.fitted import Fitted, FittedView, is_conditional
from modavg.analysis.open_ends import open_ends
from modavg.analysis.partial_sd import partial_table
from modavg.analysis.results import Interval
from modavg.analysis.solve import TARGETS_AT_A_TIME, interval_table, one_interval, told
from modavg.arrays import Floats
from modavg.docstrings import documented
from modavg.errors import ModavgError
from modavg.intervals import ENVELOPE, MATA
from modavg.intervals.procedure import Procedure
from modavg.records.moments import moments
from modavg.targets import LinearTargets, Target


class Inference(FittedView):
    @documented
    def coefficients(
        self,
        *,
        method: str | None = None,
        level: float = 0.95,
        average: str = "full",
        robust: bool = True,
        partial_sd: bool = False,
    ) -> pd.DataFrame:
        """Give the averaged coefficients with their intervals, on the link scale.

        Parameters
        ----------
        {method}
        {level}
        {average}
        {robust}
        partial_sd : bool, default False
            In each model, first multiply each coefficient by its column's partial standard
            deviation (Cade 2015). The default method is then "envelope".

        Returns
        -------
        {four}

        Examples
        --------
        {cars}
        >>> fit.coefficients()["estimate"].round(2).to_dict()
        {'Intercept': 28.47, 'wt': -4.44, 'hp': -0.02, 'qsec': 0.47}
        """
        method = ENVELOPE.name if partial_sd and method is None else method
        procedure = self.fitted.procedure(method, level, average, robust)
        return (partial_table if partial_sd else coefficient_table)(self.fitted, procedure)

    @documented
    def covariance(self) -> pd.DataFrame:
        """Give the covariance matrix of the fully averaged coefficients, Σ w_K (V_K + d_K d_K′).

        Returns
        -------
        pandas.DataFrame
            A row and a column for each coefficient.

        Examples
        --------
        {cars}
        >>> fit.covariance().shape
        (4, 4)
        """
        fitted, names = self.fitted, pd.Index(self.design.column_names, name="coefficient")
        p = len(names)
        fitted.on_scale(LinearTargets.of(np.eye(p)), None, None)

        def std_errors(vectors: Floats) -> Floats:
            return moments(fitted.records(LinearTargets.of(vectors))).std_error

        # Each correlation follows from the variance of a sum of two coefficients.
        with fitted.job("Covariance", 2 + p * p // (2 * TARGETS_AT_A_TIME)):
            errors = std_errors(np.eye(p))
            units = np.diag(np.divide(1, errors, out=np.zeros(p), where=errors > 0))
            correlation, (rows, columns) = np.eye(p), np.triu_indices(p, 1)
            for start in range(0, len(rows), TARGETS_AT_A_TIME):
                i, j = (index[start : start + TARGETS_AT_A_TIME] for index in (rows, columns))
                correlation[i, j] = correlation[j, i] = std_errors(units[i] + units[j]) ** 2 / 2 - 1
        errors = np.where(self.design.confounded, np.nan, errors)
        return pd.DataFrame(correlation * np.outer(errors, errors), index=names, columns=names)

    @documented
    def interval(
        self,
        target: Target,
        *,
        method: str | None = None,
        level: float = 0.95,
        average: str = "full",
        scale: str | None = None,
        robust: bool = True,
    ) -> Interval:
        """Give one target's averaged estimate and its interval.

        Parameters
        ----------
        {target}
        {method}
        {level}
        {average}
        {scale}
        {robust}

        Returns
        -------
        Interval
            With ``estimate``, ``std_error``, ``lower`` and ``upper``; ``coverage``, which says in
            words what the interval covers and what that rests on; ``widening``, the factor by
            which the guard lengthened it; and ``notes``.

        Examples
        --------
        {cars}
        >>> result = fit.interval("wt")
        >>> result.lower < result.estimate < result.upper < 0
        True
        """
        fitted = self.fitted
        procedure = fitted.procedure(method, level, average, robust)
        return one_interval(fitted, procedure, fitted.ask(target, scale))

    @documented
    def p_value(
        self,
        target: Target,
        value: float = 0.0,
        *,
        method: str | None = None,
        average: str = "full",
        robust: bool = True,
    ) -> float:
        """Give the α at which the method's interval, on the link scale, just reaches `value`.

        Parameters
        ----------
        {target}
        value : float, default 0
            The value to test. For a ratio it is the logarithm, so 0 is no effect; for a
            difference or a slope on the response scale it is on that scale.
        {method}
        {average}
        {robust}

        Returns
        -------
        float
            At least 1e-10.

        Examples
        --------
        {cars}
        >>> fit.p_value("wt") < 0.001
        True
        """
        fitted, procedure = self.fitted, self.fitted.procedure(method, 0.95, average, robust)
        question, chosen = fitted.ask(target, "link"), procedure.method
        if not isinstance(value, Real) or not np.isfinite(value):
            raise ModavgError(f"The value to test is {value!r}.", "Give a finite number.")
        told(fitted, procedure, question.about.cautions)
        with fitted.job("p-value", 12 * chosen.passes):
            records = fitted.records_for(procedure, question.targets)
            lower, upper = open_ends(fitted, procedure, question.targets)[:, 0]
            if lower <= value or value <= upper:
                estimate = chosen.estimate(records)[0][0]
                if lower <= value <= estimate or estimate <= value <= upper:
                    return 1.0
            return chosen.p_value(records, float(value))

    @documented
    def confidence_distribution(
        self, target: Target, values: object = None, *, average: str = "full"
    ) -> pd.DataFrame:
        """Give MATA's confidence distribution for a target, on the link scale.

        Parameters
        ----------
        {target}
        values : array_like, optional
            Where to evaluate it. By default, about 200 points that span its central 99.9%.
        {average}

        Returns
        -------
        pandas.DataFrame
            Columns ``value``, ``confidence``, ``density``, and the point ``mass`` at that value.

        Examples
        --------
        {cars}
        >>> fit.confidence_distribution("hp", [0])["mass"].round(2).tolist()
        [0.39]
        """
        fitted, question = self.fitted, self.fitted.ask(target, "link")
        records = fitted.records(question.targets, conditional=is_conditional(average))
        with fitted.job("Confidence distribution", 2 + MATA.passes):
            mixture = moments(records)
            atom = mixture.atom[np.isfinite(mixture.atom)]
            if values is None:
                lower, upper = MATA.limits(records, 0.001)
                grid = np.linspace(lower[0], upper[0], 201)
                x = np.union1d(grid, atom.clip(lower, upper)[: len(atom)])
            else:
                x = _finite(values)
            step = 1e-5 * (mixture.std_error[0] or 1)
            points = np.concatenate([x, x - step, x + step, atom])
            repeated = records.take(np.zeros(len(points), np.int64))
            below, through = MATA.distribution(repeated, points)
        mass = through - below
        smooth = through - (mass[-1] * (points >= atom[0]) if len(atom) else 0)
        here, before, after = (slice(i * len(x), (i + 1) * len(x)) for i in range(3))
        density = np.maximum(smooth[after] - smooth[before], 0) / (points[after] - points[before])
        frame = pd.DataFrame(
            {"value": x, "confidence": through[here], "density": density, "mass": mass[here]}
        )
        frame.attrs.update(scale=question.scale, notes=fitted.tell(question.about.cautions))
        return frame


def coefficient_table(fitted: Fitted, procedure: Procedure) -> pd.DataFrame:
    names = pd.Index(fitted.design.column_names, name="coefficient")
    targets, scale = fitted.on_scale(LinearTargets.of(np.eye(len(names))), None, None)
    known = ~fitted.design.confounded
    if procedure.conditional:  # a coefficient that no averaged model holds has no such average
        known &= moments(fitted.records(targets)).within > 0
    targets = LinearTargets(np.eye(len(names)), np.where(known, 0, np.nan))
    return interval_table(fitted, procedure, targets, names, scale)


def _finite(values: object) -> Floats:
    try:
        return np.asarray_chkfinite(values, dtype=float).ravel()
    except (TypeError, ValueError):
        raise ModavgError("The values are not all finite numbers.", "Give numbers.") from None
