"""A mean, or a difference between two groups, with its 95% interval and its t-test."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Indices


class Estimate(NamedTuple):
    """The interval and p are NaN where there are too few cases."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


def _estimate(value: float, variance: float, freedom: float) -> Estimate:
    from scipy.special import stdtr, stdtrit

    if not (variance > 0 and freedom > 0):
        return Estimate(float(value))
    error = np.sqrt(variance)
    margin, p = stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -abs(value) / error)
    return Estimate(*map(float, (value, value - margin, value + margin, p)))


def mean_of(values: Floats) -> Estimate:
    """Of (n,) values, tested against zero. For changes, that is the paired t-test."""
    count = len(values)
    return _estimate(values.mean(), values.var(ddof=1) / count if count > 1 else 0, count - 1)


def _welch(first: Floats, second: Floats) -> Estimate:
    difference = float(second.mean() - first.mean())
    if min(len(first), len(second)) < 2 or not np.ptp(first) + np.ptp(second):
        return Estimate(difference)
    variances, freedoms = np.array([[own.var(ddof=1) / len(own), len(own) - 1] for own in (first, second)]).T
    return _estimate(difference, variances.sum(), variances.sum() ** 2 / (variances**2 / freedoms).sum())


def differences(values: Floats, groups: Indices, covariates: Floats) -> dict[tuple[int, int], Estimate]:
    """For each two of the (n,) groups, the later one's mean of (n,) values less the earlier one's.

    With no (n, k) covariates, this is Welch's test. With some, it is an analysis of covariance over all the
    groups, and NaN for two groups that the covariates alone tell apart.
    """
    levels = np.unique(groups).tolist()
    couples = list(combinations(levels, 2))
    if not covariates.shape[1] or not couples:
        return {(a, b): _welch(values[groups == a], values[groups == b]) for a, b in couples}
    centred = covariates - covariates.mean(axis=0)
    design = np.hstack([groups[:, None] == levels, centred / np.abs(centred).max(axis=0).clip(1e-9)])
    solver, freedom = (
        np.linalg.pinv(design, rtol=1e-9),
        len(values) - np.linalg.matrix_rank(design, rtol=1e-9),
    )
    variance = np.sum((values - design @ (solver @ values)) ** 2) / max(freedom, 1)
    found = {}
    for a, b in couples:
        contrast = np.diff(np.eye(design.shape[1])[[levels.index(a), levels.index(b)]], axis=0)[0]
        weights = contrast @ solver
        estimable = np.allclose(weights @ design, contrast, atol=1e-6)
        found[a, b] = (
            _estimate(weights @ values, variance * weights @ weights, freedom)
            if estimable
            else Estimate(np.nan)
        )
    return found
