"""Clipping a vessel tree to a stretch of its trunk, and to a length of some branches."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import rim_centre
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.cutting import cut, without_slivers
from shapefilters.core.vessels.ends import open_lid, under_the_cap
from shapefilters.core.vessels.pruning import holes, pruned
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall

_FUSED = 2.5  # A section with this spread runs around more than one vessel.
_TORN = 1.0  # A hole wider than this many radii of the trunk is missing wall, not a side branch's opening.
_TOUCHING = "Two vessels are fused where one must be cut. Separate them in the segmentation."


@dataclass(frozen=True, eq=False)
class ClippedTree:
    mesh: Mesh
    centres: Points  # Of the inlet's rim, and then of each cut's.
    outward: Points  # The direction in which each of them faces.
    start: float  # The position of the inlet on the trunk.
    largest_hole: float  # The diameter of the largest hole that was closed in the wall.

    def flaws(self, radius: float) -> Iterator[str]:
        """What is wrong with the wall of a trunk of this radius, in mm."""
        if self.largest_hole > _TORN * radius:
            yield f"A hole of {self.largest_hole:.0f} mm in the wall was closed. Check the segmentation."
        if self.mesh.handles:
            yield "The wall has a tunnel, or two vessels are fused. Separate them in the segmentation."


def _inlet_plane(wall: Wall, trunk: Tube, start: float) -> tuple[Floats, Floats] | None:
    """The point and outward normal of the inlet's cut; None if it is open and stays so."""
    if not start:
        return under_the_cap(wall, trunk) if open_lid(wall, trunk) is None else None
    return trunk.point_at(start), -trunk.tangent_at(start)


def clip_tree(wall: Wall, centerline: Centerline, start: float, cuts: Mapping[int, float]) -> ClippedTree:
    """Cut at right angles: the trunk at `start`, and each vessel in `cuts`, the trunk first, at its position.

    A `start` of 0 only opens the inlet. All other branches are removed, and holes are closed.
    """
    trunk, vessels = centerline.trunk, centerline.vessels
    lids = holes(wall, centerline, cuts)
    owners, positions = centerline.project(wall.mesh.vertices[lids])
    lids = lids[np.isin(owners, list(cuts)) & (positions >= start)]
    hole_area = 3 * wall.mesh.vertex_areas[lids].max(initial=0)
    wall = pruned(wall, centerline, cuts)
    planes = [(vessels[i].tube.point_at(at), vessels[i].tube.tangent_at(at)) for i, at in cuts.items()]
    inlet = _inlet_plane(wall, trunk, start)
    sections = wall.sections(*map(np.array, zip(*planes, *[inlet] * bool(inlet), strict=True)))
    if sections.spreads[: len(cuts)].max() > _FUSED:
        raise DegenerateInput(_TOUCHING)
    mesh, old = cut(wall.mesh, sections)
    if inlet is None:
        mesh = mesh.submesh((old[mesh.faces] != open_lid(wall, trunk)).all(axis=1))[0]
    mesh = without_slivers(mesh, sections)

    origin = inlet[0] if inlet else trunk.points[0]
    centres = np.array([rim_centre(mesh, rim) for rim in mesh.rims])
    order = [lengths(centres - point).argmin() for point in (origin, *sections.origins[: len(cuts)])]
    if sorted(order) != list(range(len(centres))):
        raise DegenerateInput(_TOUCHING)
    first = float(trunk.project(origin[None])[0][0])
    outward = np.vstack([-trunk.tangent_at(first), sections.normals[: len(cuts)]])
    return ClippedTree(mesh, centres[order], outward, first, float(np.sqrt(4 * hole_area / np.pi)))
