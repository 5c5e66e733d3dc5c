"""A surface as files hold it, and how it becomes triangles."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from shapefilters.core.arrays import Faces, Floats, Indices, Mask, Points, dots, sum_by
from shapefilters.core.mesh import Mesh
from shapefilters.io import limits
from shapefilters.io.meshes.vtk_arrays import poly_data

CUT_OFF = "it ends before its last face, so it was probably cut off"
MORE_THAN_COUNTED = "it holds more than its header says"


@dataclass(frozen=True, eq=False)
class Polygons:
    """Vertices, the number of corners of each polygon, and all corners in a row. Nothing is checked yet."""

    vertices: Points
    sizes: Indices
    corners: Indices | Floats
    values: Mapping[str, Floats] = field(default_factory=dict)  # Per vertex.
    space: str = ""  # If the file names it elsewhere than in a comment.


def runs(starts: Indices, sizes: Indices, step: int = 1) -> Indices:
    """For each start, that many places from there on; all in a row."""
    if len(sizes) and sizes.min() == sizes.max():
        return (starts[:, None] + step * np.arange(sizes[0])).ravel()
    return np.repeat(starts - step * (np.cumsum(sizes) - sizes), sizes) + step * np.arange(sizes.sum())


def with_strips(polygons: Polygons, sizes: Indices, corners: Indices | Floats) -> Polygons:
    """The polygons, and the triangles of strips. Every other one of those is listed backward."""
    counts = (sizes - 2).clip(0)
    at, odd = runs(np.cumsum(sizes) - sizes, counts), runs(np.zeros_like(sizes), counts) % 2
    triangles = corners[np.column_stack([at + odd, at + 1 - odd, at + 2]).ravel()]
    return replace(
        polygons, sizes=np.r_[polygons.sizes, np.full(len(at), 3)], corners=np.r_[polygons.corners, triangles]
    )


def checked_corners(corners: Indices | Floats, vertex_count: int) -> Indices:
    if len(corners) and not 0 <= corners.min() <= corners.max() < vertex_count:
        raise ValueError(f"a face has a vertex index outside its {vertex_count:,} vertices")
    if corners.dtype.kind == "f" and (corners != np.rint(corners)).any():
        raise ValueError("a face has a vertex index that is no whole number")
    return corners.astype(np.int64, copy=False)


def at_vertices(polygons: Polygons, face_values: Mapping[str, Floats]) -> dict[str, Floats]:
    """For each vertex the mean of its polygons' values, or NaN if they have none.

    Whole numbers may be labels, of which a mean is none. They give the highest.
    """
    count, found = len(polygons.vertices), {}
    for name, column in face_values.items() if len(polygons.sizes) else ():
        values = np.repeat(column, polygons.sizes)
        known = ~np.isnan(values)
        corners, values = checked_corners(polygons.corners, count)[known], values[known]
        if np.array_equal(values, values.round()):
            found[name] = np.full(count, np.nan)
            np.fmax.at(found[name], corners, values)
        else:
            found[name] = np.bincount(corners, values, count) / np.bincount(corners, minlength=count)
    return found


def last_corner_strays(polygons: Polygons) -> bool:
    """Whether the last corner is on other polygons, none of them adjacent: an index that lost its digits."""
    if len(polygons.sizes) < 2 or polygons.sizes[-1] < 3:
        return False
    earlier, last = np.split(polygons.corners, [-polygons.sizes[-1]])
    owners = np.repeat(np.arange(len(polygons.sizes) - 1), polygons.sizes[:-1])
    around = earlier[np.isin(owners, owners[earlier == last[-1]])]
    return last[-1] in last[:-1] or (len(around) > 0 and not np.isin(last[[0, -2]], around).any())


def _folded(vertices: Points, fans: Faces, owners: Indices, count: int) -> Mask:
    """The polygons whose fan has a triangle that faces backward, as that of a concave one may."""
    a, b, c = vertices[fans.T]
    normals = np.cross(b - a, c - a)
    return np.bincount(owners, dots(normals, sum_by(owners, normals, count)[owners]) < 0, count) > 0


def _by_ear_clipping(vertices: Points, sizes: Indices, corners: Indices) -> tuple[Faces, Indices]:
    """The triangles, and the polygon of each. One that is twisted in space may get too few."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkFiltersCore import vtkTriangleFilter

    surface, clipper = poly_data(vertices, sizes, corners), vtkTriangleFilter()
    surface.GetCellData().SetScalars(numpy_to_vtk(np.arange(len(sizes)), deep=True))
    clipper.SetInputData(surface)
    clipper.Update()
    made = clipper.GetOutput()
    triangles, owners = made.GetPolys().GetConnectivityArray(), made.GetCellData().GetScalars()
    return np.array(vtk_to_numpy(triangles)).reshape(-1, 3), np.array(vtk_to_numpy(owners), np.int64)


def triangulated(polygons: Polygons) -> Mesh:
    """Each polygon as a fan of triangles, in order. Those that a fan would fold come last."""
    vertices, sizes = np.asarray(polygons.vertices, float), polygons.sizes
    counts = (sizes - 2).clip(0)
    limits.require_at_most(len(vertices), limits.VERTICES, "vertices")
    limits.require_at_most(counts.sum(), limits.FACES, "faces")
    limits.require_at_most(sizes.max(initial=0), limits.CORNERS, "corners for one polygon")
    corners = checked_corners(polygons.corners, len(vertices))
    if (sizes == 3).all():
        return Mesh(vertices, corners.reshape(-1, 3))
    starts, owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), counts)
    second = runs(starts + 1, counts)
    fans = corners[np.column_stack([starts[owners], second, second + 1])]
    if not (folded := _folded(vertices, fans, owners, len(sizes))).any():
        return Mesh(vertices, fans)
    clipped, among = _by_ear_clipping(vertices, sizes[folded], corners[np.repeat(folded, sizes)])
    covered = np.bincount(among, minlength=folded.sum()) == counts[folded]
    folded[np.flatnonzero(folded)[~covered]] = False  # A fold is better than a hole.
    return Mesh(vertices, np.vstack([fans[~folded[owners]], clipped[covered[among]]]))
