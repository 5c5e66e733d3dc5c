"""The design of one test: what is compared, given what, and which rearrangements change nothing by chance.

Where a subject has several cases, a term is tested in one of two strata, as in a split-plot analysis of
variance: between the subjects' means, or between the cases of each subject.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.linalg import helmert

from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.statistics.sample import Sample

Stratum = Literal["cases", "between subjects", "within subjects"]

_SMALLEST_CELL = 3  # Groups of fewer cases share one estimate of their spread.
_BANDS = 6  # Into which a covariate is cut, to follow a spread that changes along it.
_ENOUGH_TO_FLIP = 10  # Subjects, whose signs give 512 different tests.


def axes_of(columns: Floats, given: Floats | None = None) -> Floats:
    """Orthonormal axes for what (N, k) columns of about unit length add to the `given` axes."""
    rest = columns if given is None else columns - given @ (given.T @ columns)
    axes, lengths, _ = np.linalg.svd(rest, full_matrices=False)
    return axes[:, lengths > 1e-8]


def _standardised(columns: Floats) -> tuple[Floats, Floats]:
    """Columns of mean 0 and length 1, and the lengths that they had. A constant one becomes 0."""
    centred = columns - columns.mean(axis=0)
    lengths = np.where(np.ptp(columns, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    return centred / lengths, lengths


def _cells(traits: Floats) -> Indices:
    _, cells, counts = np.unique(traits.round(9), axis=0, return_inverse=True, return_counts=True)
    return np.unique(np.where(counts[cells] < _SMALLEST_CELL, -1, cells), return_inverse=True)[1].ravel()


def _banded(cells: Indices, term: Floats) -> Indices:
    """The cells cut into bands of a covariate's (R, q) axes. A band is narrow where its rows weigh much."""
    leverage, bands = (term**2).sum(axis=1) / term.shape[1], np.empty(len(cells), np.int64)
    order, band = np.argsort(term[:, 0] if term.shape[1] == 1 else leverage), 0
    for cell in np.unique(cells):
        pieces = [order[cells[order] == cell]]
        while pieces:  # The row that weighs most lies at an end.
            rows = pieces.pop()
            rows = rows if leverage[rows[0]] > leverage[rows[-1]] else rows[::-1]
            count = max(int(np.searchsorted(np.cumsum(leverage[rows]), 1 / _BANDS)), _SMALLEST_CELL)
            count = count if len(rows) - count >= _SMALLEST_CELL else len(rows)
            bands[rows[:count]], band = band, band + 1
            pieces += [rows[count:]] * (count < len(rows))
    return bands


def contrasts_within(subjects: Indices) -> Floats:
    """(N − subjects, N) orthonormal differences between the cases of each of the (N,) subjects."""
    counts = np.bincount(subjects)
    owners = np.repeat(np.arange(len(counts)), np.maximum(counts - 1, 0))
    contrasts = np.zeros((len(owners), len(subjects)))
    for subject in np.flatnonzero(counts > 1):
        contrasts[np.ix_(owners == subject, subjects == subject)] = helmert(counts[subject])
    return contrasts


@dataclass(frozen=True)
class Design:
    """A linear model on R rows. A row is a case, a subject's mean, or a difference within a subject."""

    stratum: Stratum
    nuisance: Floats  # (R, p) Orthonormal.
    term: Floats  # (R, q) Orthonormal, also to the nuisance.
    to_effects: Floats  # (columns, q) From the coefficients of `term` to those of the caller's columns.
    cells: Indices  # (R,) The groups whose spreads may differ.
    mixing: Floats | None = None  # (R, N) Each row as a sum of cases.
    subjects: Indices | None = None  # (N,)
    needs_all: bool = True  # Whether a row shows only the vertices that all of its cases show.
    graded: bool = False  # Whether the term is a covariate, along which the spread may change.

    @classmethod
    def of(
        cls,
        term: Floats,
        adjust: Floats | None = None,
        later: Floats | None = None,
        subjects: Indices | None = None,
        within: bool | None = None,
    ) -> "Design":
        """The design for (N, k) columns of a term, given `adjust`, with `later` ones taken from the error.

        Unless told, the term is tested `within` the (N,) subjects if most of its variation lies there.
        """
        count = len(term)
        raw = [term, *(np.empty((count, 0)) if part is None else part for part in (adjust, later))]
        (own, scales), (before, _), (after, _) = map(_standardised, raw)
        before = np.column_stack([np.full(count, count**-0.5), before])
        traits = np.hstack(raw).astype(float)
        two_valued = ((traits == traits.min(axis=0)) | (traits == traits.max(axis=0))).all(axis=0)
        traits = traits[:, two_valued]
        stratum: Stratum = "cases"
        mixing, needs_all = None, True
        if subjects is not None and len(np.unique(subjects)) < count:
            subjects = np.unique(subjects, return_inverse=True)[1]
            mixing = contrasts_within(subjects)
            if within is None:
                added = axes_of(own, axes_of(before))
                within = bool(
                    axes_of(mixing @ own).size and ((mixing @ added) ** 2).sum() >= added.shape[1] / 2
                )
            if within:
                lasting = (np.abs(mixing @ traits) < 1e-9).all(axis=0)
                stratum, traits = "within subjects", traits[np.abs(mixing).argmax(axis=1)][:, lasting]
            else:
                # A mean of only some of a subject's cases would take up what differs between them.
                needs_all = bool(axes_of(mixing @ np.hstack([own, before, after])).size)
                counts = np.bincount(subjects)
                stratum, mixing = "between subjects", np.eye(len(counts))[:, subjects] / counts[:, None]
                traits = mixing @ traits
            own, before, after = mixing @ own, mixing @ before, mixing @ after
        nuisance = axes_of(before)
        axes = axes_of(own, nuisance)
        nuisance = np.hstack([nuisance, axes_of(after, np.hstack([nuisance, axes]))])
        if not axes.size:
            raise DegenerateInput("The variable is constant, or follows from those that it is adjusted for.")
        if len(axes) <= (columns := nuisance.shape[1] + axes.shape[1]):
            units = {"cases": "cases", "between subjects": "subjects"}.get(stratum, "repeated cases")
            raise DegenerateInput(f"{len(axes)} {units} are too few for {columns - (not within)} terms.")
        to_effects = np.linalg.pinv(axes.T @ own) / scales[:, None]
        cells = _cells(np.column_stack([np.zeros(len(axes)), traits]))
        graded = stratum != "within subjects" and not two_valued[: term.shape[1]].all()
        cells = _banded(cells, axes) if graded else cells
        return cls(stratum, nuisance, axes, to_effects, cells, mixing, subjects, needs_all, graded)

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the error."""
        return len(self.term) - self.nuisance.shape[1] - self.term.shape[1]

    def rows_of(self, sample: Sample) -> Sample:
        """The design's rows, from a sample of the cases."""
        if self.mixing is None:
            return sample
        values = np.tensordot(self.mixing, sample.values, 1)
        shown = np.abs(self.mixing) @ sample.observed / np.abs(self.mixing).sum(axis=1, keepdims=True)
        observed = shown > (1 - 1e-9 if self.needs_all else 0)
        return Sample(values * (observed / np.maximum(shown, 1e-9))[..., None], observed)

    def sum_of_squares(self, sample: Sample) -> float:
        """All that the rows vary, for a sample of the cases."""
        rows = self.rows_of(sample)
        rows = rows if self.stratum == "within subjects" else Sample.of(rows.values, rows.observed)
        return float((rows.values**2).sum())

    def weighted(self, weights: Floats) -> "Design":
        """The same hypothesis, for rows that are multiplied by (R,) weights."""
        nuisance = axes_of(weights[:, None] * self.nuisance)
        return replace(self, nuisance=nuisance, term=axes_of(weights[:, None] * self.term, nuisance))

    def rearranged(self, count: int, rng: np.random.Generator) -> tuple[Floats, Indices]:
        """The term's (count, q, R) axes after random rearrangements, and the (count, R) cells of the rows.

        Within subjects, each one's changes are reversed at random. Unlike a shuffle of its cases, that holds
        when it follows a trend of its own, or a side was scanned twice. Few subjects have few such
        reversals, so if they have more than two cases, their changes are also scaled (a rotation test).
        """
        rows = len(self.term)
        if self.stratum != "within subjects" or self.mixing is None or self.subjects is None:
            orders = rng.permuted(np.tile(np.arange(rows), (count, 1)), axis=1)
            return np.stack([axis[orders] for axis in self.term.T], axis=1), self.cells[orders]
        owners = self.subjects[np.abs(self.mixing).argmax(axis=1)]
        changing = (np.bincount(owners, (self.term**2).sum(axis=1)) > 1e-12).sum()
        if changing < 2:
            raise DegenerateInput("It changes within only one subject.")
        factors = rng.standard_normal((count, self.subjects.max() + 1))
        if changing >= _ENOUGH_TO_FLIP or np.bincount(owners).max() == 1:
            factors = np.sign(factors)
        return self.term.T * factors[:, None, owners], np.tile(self.cells, (count, 1))
