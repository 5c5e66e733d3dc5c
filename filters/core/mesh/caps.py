"""The flat faces that close a cut, as where a bone leaves a CT's field of view."""

import numpy as np

from shapefilters.core.arrays import Mask, dots, lengths, sum_by
from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.topology import linked_groups

_SMOOTH = np.cos(np.radians(1.5))  # Faces that meet at a smaller angle are one patch.
_FLAT = 0.9995  # The length of a cap's mean normal. An articular facet or a worn cusp is less flat.
_CREASE = np.cos(np.radians(12))  # The mean angle at its border is larger, even if marching cubes bevel it.
_AREAS = 0.003, 0.15  # A femur's section is 1% of its area. A polyhedron has more than the second.
_FEWEST = 14  # Faces. In a coarse mesh, half a dozen may be flat by chance.
_BEYOND = 0.01  # In radii: nothing lies further beyond a cut.


def flat_caps(mesh: Mesh) -> Mask:
    """(m,) the faces of an oriented manifold that lie in a plane at which the surface ends abruptly."""
    paired = np.flatnonzero(mesh.twins > np.arange(len(mesh.twins)))
    first, second, normals = paired // 3, mesh.twins[paired] // 3, mesh.face_normals
    cosines = dots(normals.take(first, axis=0), normals.take(second, axis=0))
    patch = linked_groups(first[cosines > _SMOOTH], second[cosines > _SMOOTH], len(mesh.faces))
    areas = np.bincount(patch, mesh.face_areas)
    facing = sum_by(patch, normals * mesh.face_areas[:, None], len(areas))
    flat = (
        (areas > _AREAS[0] * mesh.area) & (lengths(facing) > _FLAT * areas) & (np.bincount(patch) >= _FEWEST)
    )
    for k in np.flatnonzero(flat):
        border, heights = (patch[first] == k) != (patch[second] == k), mesh.vertices @ facing[k] / areas[k]
        at_the_end = heights.max() - heights[mesh.faces[patch == k]].mean() < _BEYOND * mesh.radius
        flat[k] = at_the_end and border.any() and cosines[border].mean() < _CREASE
    return flat[patch] & (areas[flat].sum() < _AREAS[1] * mesh.area)
