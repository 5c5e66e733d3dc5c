"""What of a surface can be seen from outside."""

import numpy as np

from shapefilters.core.arrays import Faces, Floats, Mask, Points, normalised
from shapefilters.core.compute import kernel
from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.sampling import even_directions

_VIEWS, _PIXELS = 32, 192
_GLANCE, _CREVICES = 8, 0.1  # So few views miss less than this share of a skull's surface scan.
_FACING = 0.35  # The least cosine between a normal and the way to a viewer who sees it.
_SLACK = 3.0  # In pixels. At that slant, a surface falls away by nearly so much within a pixel.
_OUTSIDE = 0.15  # The exposure of the floor of an eye socket. What shows through a foramen has less.


def principal_axes(mesh: Mesh) -> tuple[Floats, Floats]:
    """The axes of a surface as the columns of a (3, 3) matrix, and the spread along each, largest first.

    Each axis points the way that the area is skewed, so they follow it into any pose, and into its mirror.
    """
    offsets = mesh.vertices - mesh.centroid
    variances, axes = np.linalg.eigh((offsets.T * mesh.weights) @ offsets)
    along = offsets @ axes
    axes = axes * np.where(mesh.weights @ (along * along * along) < 0, -1, 1)
    return axes[:, ::-1].copy(), np.sqrt(variances[::-1].clip(0))


@kernel
def _draw(points: Points, faces: Faces, nearness: Floats) -> None:
    """Raise each pixel to the highest face over its centre."""
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = points[a, 0], points[a, 1], points[a, 2]
        bx, by, cx, cy = points[b, 0] - x, points[b, 1] - y, points[c, 0] - x, points[c, 1] - y
        if bx * cy <= by * cx:  # What a face hides from behind, the front of the solid hides too.
            continue
        for i in range(int(x + min(0.0, min(bx, cx))) + 1, int(x + max(0.0, max(bx, cx))) + 1):
            for j in range(int(y + min(0.0, min(by, cy))) + 1, int(y + max(0.0, max(by, cy))) + 1):
                u = ((i - x) * cy - (j - y) * cx) / (bx * cy - by * cx)
                v = ((j - y) * bx - (i - x) * by) / (bx * cy - by * cx)
                if u >= 0 and v >= 0 and u + v <= 1:
                    height = z + u * (points[b, 2] - z) + v * (points[c, 2] - z)
                    nearness[i, j] = max(nearness[i, j], height)


@kernel
def _count(points: Points, cosines: Floats, nearness: Floats, faced: Floats, seen: Floats) -> None:
    for i in range(len(points)):
        if cosines[i] > _FACING:
            faced[i] += 1
            seen[i] += points[i, 2] + _SLACK > nearness[int(points[i, 0] + 0.5), int(points[i, 1] + 0.5)]


def exposure(mesh: Mesh, count: int = _VIEWS) -> Floats:
    """(n,) for each vertex, the share of the directions that it faces, of `count`, from which it shows.

    The mesh must face outward, as `repair` leaves it. The result is the same in every pose.
    """
    axes = principal_axes(mesh)[0]
    points, normals = (mesh.vertices - mesh.centroid) @ axes, mesh.vertex_normals @ axes
    points *= (_PIXELS / 2 - 2) / np.sqrt((points * points).sum(axis=1).max())
    views = even_directions(count)
    across = normalised(np.cross(views, [0, 0, 1]))
    faced, seen = np.zeros((2, len(points)))
    for frame in np.stack([across, np.cross(views, across), views], axis=2):
        shown, nearness = points @ frame + _PIXELS / 2, np.zeros((_PIXELS, _PIXELS))
        _draw(shown, mesh.faces, nearness)
        _count(shown, normals @ frame[:, 2], nearness, faced, seen)
    return seen / np.maximum(faced, 1)


def outer_faces(mesh: Mesh) -> Mask:
    """(m,) the faces that a surface scanner would see: all, if it has no inside to speak of."""
    if mesh.weights @ (exposure(mesh, _GLANCE) == 0) < _CREVICES:
        return np.ones(len(mesh.faces), bool)
    return exposure(mesh)[mesh.faces].mean(axis=1) > _OUTSIDE
