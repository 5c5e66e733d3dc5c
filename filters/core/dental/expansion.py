"""How much an arch has widened. Both scans are given in their anatomical frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Matrix
from shapefilters.core.compute import thread_map
from shapefilters.core.dental.correspondence import find_correspondence
from shapefilters.core.dental.crowns import Crown
from shapefilters.core.dental.field import Body
from shapefilters.core.dental.following import TIGHT, Match, Matcher, same_teeth, usual_misfit
from shapefilters.core.dental.likeness import Likeness, measure_likeness
from shapefilters.core.dental.naming import name_crowns
from shapefilters.core.dental.recovery import Crowns, recover_crowns
from shapefilters.core.dental.rims import Rims
from shapefilters.core.dental.stable import Superimposition, superimpose, with_still_gum
from shapefilters.core.dental.stretch import stretch_uncertainty
from shapefilters.core.icp import Surface, align_affine, fit_affine
from shapefilters.core.icp.robust import SampledPair
from shapefilters.core.icp.surface import Oriented
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import transform

_POLISHING = 8000, 8000, 30_000, 120_000  # The most vertices in each step.
_START_SAMPLES = 2048
_ERROR_SAMPLES = 4096
_ENOUGH = 4  # So many crowns that fit tightly can hold the deformation,
_OWN = 0.08  # and are of one mouth if within so many mm. Two people's lower incisors can fit within 0.1.
_ON_SURFACE = 0.5  # mm
_CLOSE = 0.04  # Crowns that fit to within so many mm are not distorted.
_DISTORTED = 0.8  # They are, if deforming them with the scan leaves under this share of the misfit.


class Arch(NamedTuple):
    """One scan."""

    measured: Surface  # The part whose change is summed up.
    whole: Surface
    crowns: list[Crown]


@dataclass(frozen=True)
class Expansion:
    """Both matrices take the first scan to the second."""

    affine: Matrix
    rigid: Matrix  # The best for the whole.
    superimposition: Superimposition
    crowns: Crowns  # Of each scan.
    uncertainty: float  # Half the width of the 95% interval of the transverse stretch, relative to it.
    likeness: Likeness
    matches: list[Match]

    @property
    def one_mouth(self) -> bool:
        own = sum(match.misfit < _OWN for match in _firm(self.crowns, self.matches))
        return self.likeness.one_mouth or own >= _ENOUGH

    def reversed(self) -> "Expansion":
        return replace(
            self,
            affine=np.linalg.inv(self.affine),
            rigid=np.linalg.inv(self.rigid),
            crowns=self.crowns[::-1],
            matches=[match.reversed() for match in self.matches],
            superimposition=self.superimposition.reversed(),
        )


def measure_expansion(before: Arch, after: Arch) -> Expansion:
    """Follow each crown and each point from one scan to the other, and sum up how the points moved.

    The maps are the ones nearest to all those movements. It is always the narrower scan that is deformed,
    so swapping them gives the inverse.
    """
    first, second = (
        mesh.weights @ np.abs(mesh.vertices[:, 0]) for mesh in (before.whole.mesh, after.whole.mesh)
    )
    return _measure(after, before).reversed() if second < first else _measure(before, after)


def _polished(source: Surface, reference: Surface, affine: Matrix) -> Matrix:
    """Refine a map that leaves only noise, at last on all vertices, so that no draw of samples shows."""
    poses, surfaces = affine[None], (source.at_vertices(), reference.at_vertices())
    for count in _POLISHING:
        poses, _ = SampledPair(*surfaces, count, exact=True).refine(poses, "affine", 1, 0.0)
    return poses[0]


def _firm(crowns: Crowns, matches: list[Match]) -> list[Match]:
    """The tight matches of true teeth. A flat lump of plaster fits anywhere."""
    return [
        match
        for match in matches
        if match.misfit < TIGHT
        and min(crowns[0][match.first].is_tooth, crowns[1][match.second].is_tooth) > 0.5
    ]


def _bodies(first: Arch, second: Arch, matches: list[Match]) -> list[Body]:
    """The crowns that fit tightly and lie in both measured parts, if they are enough and on both sides."""

    def measured(arch: Arch, index: int) -> bool:
        gaps = arch.measured.exact.tree.nearest(
            arch.crowns[index].samples.spread(16).points, within=_ON_SURFACE
        )
        return bool((gaps.index >= 0).mean() > 0.5)

    bodies = [
        Body(first.crowns[match.first], match.motion)
        for match in _firm((first.crowns, second.crowns), matches)
        if measured(first, match.first) and measured(second, match.second)
    ]
    return (
        bodies if len(bodies) >= _ENOUGH and len({body.crown.centre[0] > 0 for body in bodies}) == 2 else []
    )


def _start(source: Surface, reference: Surface, bodies: list[Body]) -> Matrix:
    """The best affine map of the surfaces. Crowns tell roughly where it is, or else it is searched for."""
    near = None
    if bodies:
        points = [body.crown.samples.spread(16).points for body in bodies]
        near = fit_rigid(
            np.vstack(points), np.vstack(list(map(transform, (b.motion for b in bodies), points)))
        )
    return align_affine(source, reference, start=near, samples=_START_SAMPLES).fit.matrix


def _measure(first: Arch, second: Arch) -> Expansion:
    source, reference = first.measured, second.measured
    crowns, arches = (first.crowns, second.crowns), (first.whole, second.whole)
    crowns, rigidly = recover_crowns(crowns, arches, Matcher(crowns, arches, None).best())
    first, second = first._replace(crowns=crowns[0]), second._replace(crowns=crowns[1])
    bodies = _bodies(first, second, rigidly)
    points = find_correspondence(source, reference, _start(source, reference, bodies), bodies)
    shared = Oriented(points.points, points.normals)
    still = superimpose(shared, points.moved, first.crowns, name_crowns(first.crowns), reference)
    points = with_still_gum(points, still, first.crowns, usual_misfit(rigidly), reference)
    affine = fit_affine(points.points, points.moved)
    if points.affine:
        affine = _polished(source, reference, affine)

    def matches() -> list[Match]:
        """A cast that has swollen, or a scan that is warped, distorts the crowns with all else."""
        if np.median([match.misfit for match in rigidly] or [0]) < _CLOSE:
            return same_teeth(rigidly)
        carried = Matcher(crowns, arches, points.field.carry).best()
        return same_teeth(carried if usual_misfit(carried) < _DISTORTED * usual_misfit(rigidly) else rigidly)

    tasks: list[Callable[[], Any]] = [
        lambda: stretch_uncertainty(points, affine),
        lambda: measure_likeness(source, reference, points.field),
        matches,
    ]
    rigid = fit_rigid(points.points, points.moved)
    return Expansion(affine, rigid, still, crowns, *thread_map(lambda task: task(), tasks))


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
