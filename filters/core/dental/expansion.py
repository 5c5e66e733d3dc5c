"""How much an arch has widened. Both scans are given in their anatomical frames."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points, lengths, normalised
from shapefilters.core.compute import thread_map
from shapefilters.core.dental.count import count_teeth
from shapefilters.core.dental.field import REGIONS, Correspondence, find_correspondence
from shapefilters.core.dental.likeness import Likeness, measure_likeness
from shapefilters.core.dental.rims import Rims
from shapefilters.core.dental.widths import Width, measure_widths
from shapefilters.core.icp import Surface, align_affine, fit_affine
from shapefilters.core.icp.robust import SampledPair
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import transform

_CONFIDENCE = 0.95
# The share of a palate that two scans show between them, set so that simulated intervals hold.
_SCANNED = 0.85
_AXIS_DOUBT = np.radians(1.0)  # No arch is symmetric enough to fix its transverse direction better.
_POLISHING = 8000, 8000, 30_000, 120_000  # The most vertices in each step.
_START_SAMPLES = 2048
_ERROR_SAMPLES = 4096


@dataclass(frozen=True)
class Expansion:
    """Both matrices take the first scan to the second."""

    affine: Matrix
    rigid: Matrix
    uncertainty: float  # Half the width of the 95% interval of the transverse stretch, relative to it.
    widths: list[Width]
    disputed: bool  # Whether the scans count the teeth differently, and neither overrules the other.
    likeness: Likeness

    def reversed(self) -> "Expansion":
        widths = [replace(width, before=width.after, after=width.before) for width in self.widths]
        return replace(
            self, affine=np.linalg.inv(self.affine), rigid=np.linalg.inv(self.rigid), widths=widths
        )


def transverse_axis(affine: Matrix) -> Floats:
    """The transverse direction in the first scan: the mean of its own and of the second's, carried back."""
    back = normalised(np.linalg.inv(affine[:3, :3])[:, 0])
    return normalised(back * np.sign(back[0]) + [1, 0, 0])


def transverse_stretch(affine: Matrix) -> float:
    """‖A·x‖ for the transverse direction x."""
    return float(lengths(affine[:3, :3] @ transverse_axis(affine)))


def _jackknife(points: Points, movements: Iterable[Points], kept: Iterable[Mask]) -> float:
    """The variance of the transverse stretch, from the movements and points left without each region."""
    padded, stretches = np.column_stack([points, np.ones(len(points))]), []
    for moved, own in zip(movements, kept, strict=True):
        weighted = padded.T * own
        stretches.append(transverse_stretch(np.linalg.solve(weighted @ padded, weighted @ moved).T))
    return (REGIONS - 1) * float(np.var(stretches))


def _uncertainty(matches: Correspondence, affine: Matrix) -> float:
    """Three doubts add up: the matches, the parts that are not in both scans, and the direction."""
    from scipy.special import stdtrit

    others = matches.regions != np.arange(REGIONS)[:, None]
    of_matches = _jackknife(matches.points, matches.moved_without, np.ones_like(others))
    of_extent = (1 - _SCANNED * matches.share) * _jackknife(matches.points, [matches.moved] * REGIONS, others)
    axis, stretch = transverse_axis(affine), transverse_stretch(affine)
    turn = max(_AXIS_DOUBT, 2 * np.arccos(min(axis[0], 1)))
    turned = normalised(axis + turn * np.vstack([np.eye(3)[1:], -np.eye(3)[1:]]))
    of_axis = np.sum((lengths(turned @ affine[:3, :3].T) - stretch) ** 2) / 2
    deviation = np.sqrt(of_matches + of_extent + of_axis)
    return float(stdtrit(REGIONS - 1, (1 + _CONFIDENCE) / 2) * deviation / stretch)


def measure_expansion(before: Surface, after: Surface, arches: tuple[Mesh, Mesh]) -> Expansion:
    """Follow each point from one scan to the other, and sum up how the points moved.

    The maps are the ones nearest to all those movements. It is always the narrower scan that is deformed,
    so swapping them gives the inverse. Teeth are counted on the whole `arches`, of which the two
    surfaces may be parts.
    """
    first, second = (arch.weights @ np.abs(arch.vertices[:, 0]) for arch in arches)
    if second < first:
        return _measure(after, before, arches[::-1]).reversed()
    return _measure(before, after, arches)


def _polished(source: Surface, reference: Surface, affine: Matrix) -> Matrix:
    """Refine a map that leaves only noise, at last on all vertices, so that no draw of samples shows."""
    poses, surfaces = affine[None], (source.at_vertices(), reference.at_vertices())
    for count in _POLISHING:
        poses, _ = SampledPair(*surfaces, count, exact=True).refine(poses, "affine", 1, 0.0)
    return poses[0]


def _measure(source: Surface, reference: Surface, arches: tuple[Mesh, Mesh]) -> Expansion:
    start = align_affine(source, reference, samples=_START_SAMPLES).fit.matrix
    matches = find_correspondence(source, reference, start)
    affine = fit_affine(matches.points, matches.moved)
    if matches.affine:
        affine = _polished(source, reference, affine)
    tasks: list[Callable[[], Any]] = [
        lambda: count_teeth(*arches, matches.field),
        lambda: measure_likeness(source, reference, matches.field),
        lambda: _uncertainty(matches, affine),
    ]
    (teeth, disputed), likeness, uncertainty = thread_map(lambda task: task(), tasks)
    widths, rigid = (
        measure_widths(source, reference, matches, teeth),
        fit_rigid(matches.points, matches.moved),
    )
    return Expansion(affine, rigid, uncertainty, widths, disputed, likeness)


def alignment_errors(before: Surface, after: Surface, matrices: Floats) -> list[Floats]:
    """For each of (k, 4, 4) maps, the distances from each scan's samples to the other, off its rims."""
    level = SampledPair(before, after, _ERROR_SAMPLES, exact=True)
    (first, second), rims = level.samples, thread_map(Rims, (before.mesh, after.mesh))
    errors = []
    for matrix, distances in zip(matrices, level.pairs(matrices).distances, strict=True):
        there, back = np.split(distances, [len(first.points)])
        there = there[rims[1].clear_of(transform(matrix, first.points), there)]
        back = back[rims[0].clear_of(transform(np.linalg.inv(matrix), second.points), back)]
        errors.append(np.concatenate([there, back]))
    return errors
