"""Directional and fluctuating asymmetry (Klingenberg and McIntyre's Procrustes analysis of variance)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from shapefilters.core.arrays import Floats, Indices, Mask, dots
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.statistics.association import Association, associate
from shapefilters.core.statistics.design import contrasts_within
from shapefilters.core.statistics.sample import Sample


@dataclass(frozen=True)
class Source:
    """A row of the analysis of variance. Its mean square is that of a vertex."""

    mean_square: float
    freedom: int
    f: float = np.nan
    p: float = np.nan


@dataclass(frozen=True)
class Asymmetry:
    directional: Source
    fluctuating: Source
    error: Source | None  # From repeated scans.
    test: Association  # Of the mean difference, which is its effect.
    vertex_fluctuation: Floats  # (n,) The standard deviation of the difference among subjects.
    subjects: Indices  # (S,) Those that have a difference.
    totals: Floats  # (S,) The RMS difference of each.
    fluctuations: Floats  # (S,) Likewise, about the mean difference.


def _combined(mixing: Floats, values: Floats, observed: Mask) -> Sample:
    """Sums of cases, at the vertices that all of a sum's cases show."""
    seen = (mixing != 0) @ (~observed).astype(float) == 0
    return Sample(np.tensordot(mixing, np.where(observed[..., None], values, 0), 1) * seen[..., None], seen)


def _means(groups: Indices) -> Floats:
    members = groups == np.unique(groups)[:, None]
    return members / members.sum(axis=1, keepdims=True)


def _variances(rows: Sample, lost: int) -> Floats:
    counts = rows.observed.sum(axis=0) - lost
    return (rows.values**2).sum(axis=(0, 2)) / np.where(counts > 0, counts, np.nan)


def _dimensions(errors: Sample) -> float:
    """How many independent coordinates would vary as the rows' do (Box). One row cannot tell."""
    rows = errors.values.reshape(len(errors.values), -1)
    products, apart = rows @ rows.T, ~np.eye(len(rows), dtype=bool)
    shared = (products[apart] ** 2).sum()
    return (
        float(np.clip(np.outer(*[np.diag(products)] * 2)[apart].sum() / shared, 1, None)) if shared else 1.0
    )


def _over_error(mean_square: float, freedom: int, errors: Sample) -> tuple[Source, Source | None]:
    if not errors.observed.any():
        return Source(mean_square, freedom), None
    error = Source(float(np.nanmean(_variances(errors, 0))), len(errors.values))
    f, scale = mean_square / max(error.mean_square, 1e-300), _dimensions(errors)
    return Source(mean_square, freedom, f, float(fdtrc(scale * freedom, scale * error.freedom, f))), error


def measurement_error(values: Floats, observed: Mask, specimens: Indices) -> tuple[Source, Source, float]:
    """For (N, n, d) scans of (N,) specimens: the specimens' row, the error's, and the repeatability."""
    counts = np.unique(specimens, return_counts=True)[1]
    errors = _combined(contrasts_within(specimens), values, observed)
    if len(counts) < 2 or not errors.observed.any():
        raise DegenerateInput("It takes two specimens, and one that was scanned twice.")
    means = _combined(_means(specimens), values, observed)
    scans = 1 / np.mean(1 / counts)
    between = scans * float(np.nanmean(_variances(Sample.of(means.values, means.observed), 1)))
    among, error = _over_error(between, len(counts) - 1, errors)
    assert error
    own = max(between - error.mean_square, 0) / scans
    return among, error, own / max(own + error.mean_square, 1e-300)


def asymmetry(
    values: Floats, observed: Mask, subjects: Indices, right: Mask | None, *, permutations: int, seed: int
) -> Asymmetry:
    """Split the differences between the sides of (N,) subjects into what all share and what is each one's.

    The (N, n, d) values are those of one side each, mirrored and superimposed, of which some are `right`.
    Without that, each is already the difference between an object and its mirror image. Several of one
    subject and side are repeated scans.
    """
    cells = subjects if right is None else 2 * subjects + right
    if right is None:
        paired, mixing = np.unique(subjects), _means(subjects)
    else:
        paired = np.intersect1d(subjects[right], subjects[~right])
        means, place = _means(cells), np.searchsorted(np.unique(cells), 2 * paired)
        mixing = means[place + 1] - means[place]
    if len(paired) < 2:
        raise DegenerateInput("It takes at least two subjects that show both sides.")
    differences = _combined(mixing, values, observed)
    test = associate(
        np.concatenate([-differences.values, differences.values]) / 2,
        np.repeat([[0.0], [1]], len(paired), axis=0),
        observed=np.tile(differences.observed, (2, 1)),
        subjects=np.tile(paired, 2),
        permutations=permutations,
        seed=seed,
    )
    own = Sample.of(differences.values, differences.observed)
    variances = _variances(own, 1)
    mean_square = float(np.nanmean(variances) / dots(mixing, mixing).mean())
    errors = _combined(contrasts_within(cells), values, observed)
    fluctuating, error = _over_error(mean_square, len(paired) - 1, errors)
    totals, fluctuations = (
        np.sqrt((rows.values**2).sum(axis=(1, 2)) / np.maximum(rows.observed.sum(axis=1), 1))
        for rows in (differences, own)
    )
    directional = Source(test.f * mean_square, 1, test.f, test.p)
    return Asymmetry(directional, fluctuating, error, test, np.sqrt(variances), paired, totals, fluctuations)
