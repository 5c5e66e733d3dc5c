"""Clipping an aorta to its inlet, a length of descending aorta and a length of each arch branch."""

from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.errors import BadInput, DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import rim_centre
from shapefilters.core.vessels.aorta import Aorta, Course
from shapefilters.core.vessels.cutting import cut, without_slivers
from shapefilters.core.vessels.ends import open_lid, under_the_cap
from shapefilters.core.vessels.lengths import ADULT_ARCH, PAPER_BRANCH
from shapefilters.core.vessels.pruning import holes, parted, pruned
from shapefilters.core.vessels.wall import Wall

_CLEAR_OF_BRANCH = 2.0  # A cut of the trunk keeps this many of a branch's radii from its opening.
_FUSED = 2.5  # A section with this spread runs around more than one vessel.
OVERLONG = 1.3  # A cut that is this many times too long falls at other anatomy.
_TOUCHING = "Two vessels are fused where one must be cut. Separate them in the segmentation."


@dataclass(frozen=True, eq=False)
class Clipped:
    mesh: Mesh
    ends: NamedEnds
    outward: Points  # The direction in which each end faces.
    course: Course
    start: float  # The position of the inlet on the whole trunk.
    lengths: list[float]  # Of the descending aorta, and of each arch branch that was kept.
    largest_hole: float  # The diameter of the largest hole that was closed in the wall.

    def reaching(self, shortfalls: Floats) -> NamedEnds:
        """Its ends, with a goal straight ahead of each by so much."""
        goals = self.ends.centres + shortfalls[:, None] * self.outward
        return replace(self.ends, goals=goals if shortfalls.any() else None)


def _between_branches(aorta: Aorta, branch: float | None) -> tuple[float, float]:
    """The stretch of the trunk that no cut may cross: that of the branches if they stay, or else the apex."""
    if branch is None or not aorta.branches:
        return aorta.apex, aorta.apex
    first, last = (_CLEAR_OF_BRANCH * aorta.centerline.vessels[aorta.branches[k]].calibre for k in (0, -1))
    return aorta.course.ostia[0] - first, aorta.course.ostia[-1] + last


def _cuts(wall: Wall, aorta: Aorta, trunk: float, branch: float | None) -> dict[int, float]:
    """The position at which each vessel is cut."""
    vessels = aorta.centerline.vessels
    earliest = _between_branches(aorta, branch)[1]
    if aorta.descending + aorta.room[0] <= earliest:
        raise BadInput("The aorta ends at its arch. Segment some of the descending aorta too.")
    cuts = {0: max(earliest, aorta.descending + min(trunk, float(aorta.room[0])))}
    if branch is not None:
        for i, room in zip(aorta.branches, aorta.room[1:], strict=True):
            cuts[i] = parted(
                wall, vessels[i], vessels[i].origin + min(branch, room), vessels[i].origin + room
            )
    return cuts


def _inlet_plane(wall: Wall, aorta: Aorta, trim: float) -> tuple[Floats, Floats] | None:
    """The point and outward normal of the inlet's cut; None if it is open and stays so."""
    trunk = aorta.centerline.trunk
    if not trim:
        return under_the_cap(wall, trunk) if open_lid(wall, trunk) is None else None
    at = max(trim, aorta.start)
    return trunk.point_at(at), -trunk.tangent_at(at)


def clip_aorta(
    wall: Wall, aorta: Aorta, trunk: float, branch: float | None, inlet_trim: float = 0
) -> Clipped:
    """Cut at right angles to the centerline, at these lengths or as near to them as the vessels allow.

    `trunk` counts from the start of the descending aorta, and `inlet_trim` from the trunk's start. Without
    a length for the arch branches, they are removed, as are all side branches and holes.
    """
    centerline, vessels = aorta.centerline, aorta.centerline.vessels
    if inlet_trim > max(0, _between_branches(aorta, branch)[0]):
        raise BadInput("The ascending aorta is too short to trim its inlet so far: the cut is in the arch.")
    cuts = _cuts(wall, aorta, trunk, branch)
    lids = holes(wall, centerline, cuts)
    owners, positions = centerline.project(wall.mesh.vertices[lids])
    lids = lids[np.isin(owners, list(cuts)) & (positions >= inlet_trim)]
    hole_area = 3 * wall.mesh.vertex_areas[lids].max(initial=0)
    wall = pruned(wall, centerline, cuts)
    planes = [(vessels[i].tube.point_at(at), vessels[i].tube.tangent_at(at)) for i, at in cuts.items()]
    inlet = _inlet_plane(wall, aorta, inlet_trim)
    sections = wall.sections(*map(np.array, zip(*planes, *[inlet] * bool(inlet), strict=True)))
    if sections.spreads[: len(cuts)].max() > _FUSED:
        raise DegenerateInput(_TOUCHING)
    mesh, old = cut(wall.mesh, sections)
    if inlet is None:
        mesh = mesh.submesh((old[mesh.faces] != open_lid(wall, centerline.trunk)).all(axis=1))[0]
    mesh = without_slivers(mesh, sections)

    start = inlet[0] if inlet else centerline.trunk.points[0]
    centres = np.array([rim_centre(mesh, rim) for rim in mesh.rims])
    order = [lengths(centres - point).argmin() for point in (start, *sections.origins[: len(cuts)])]
    if sorted(order) != list(range(len(centres))):
        raise DegenerateInput(_TOUCHING)
    first = centerline.trunk.project(start[None])[0][0]
    return Clipped(
        mesh,
        NamedEnds(("inlet", "descending", *aorta.branch_names)[: len(order)], centres[order]),
        np.vstack([-centerline.trunk.tangent_at(first), sections.normals[: len(cuts)]]),
        aorta.course.between(first, cuts[0]),
        float(first),
        [float(at - (vessels[i].origin if i else aorta.descending)) for i, at in cuts.items()],
        float(np.sqrt(4 * hole_area / np.pi)),
    )


def has_clean_branches(wall: Wall, aorta: Aorta) -> bool:
    """Whether the arch branches of an aorta in mm can be cut: none is fused to another, or parts too late."""
    branch = min(*aorta.room[1:], PAPER_BRANCH * aorta.size / ADULT_ARCH)
    try:
        clipped = clip_aorta(wall, aorta, aorta.span, branch)
    except BadInput:
        return False
    return not clipped.mesh.handles and max(clipped.lengths[1:]) <= OVERLONG * branch
