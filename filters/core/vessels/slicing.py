"""Walking once around a closed mesh in a plane. A plane is six numbers: a point and a unit normal."""

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.compute import helper, kernel
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.topology import next_half_edge
from shapefilters.core.search.boxes import to_box
from shapefilters.core.search.tree import Tree
from shapefilters.core.vessels.sections import Sections


@helper
def _height(vertices: Points, vertex: int, plane: Floats) -> float:
    return (
        (vertices[vertex, 0] - plane[0]) * plane[3]
        + (vertices[vertex, 1] - plane[1]) * plane[4]
        + (vertices[vertex, 2] - plane[2]) * plane[5]
    )


@kernel
def _nearest_crossings(
    vertices: Points,
    tails: Indices,
    normals: Points,
    order: Indices,
    boxes: Floats,
    planes: Floats,
    beyond: Floats,
    found: Indices,
) -> None:
    """For each plane, the half-edge that rises through it nearest to its point, seen from inside."""
    leaves, waiting = len(boxes) // 2, np.zeros(64, np.int64)
    for k in range(len(planes)):
        plane, best, count = planes[k], np.inf, 1
        x, y, z, waiting[0] = plane[0], plane[1], plane[2], 1
        while count:
            count -= 1
            node, middle, extent = waiting[count], 0.0, 0.0
            for axis in range(3):
                middle += (boxes[node, axis] + boxes[node, axis + 3] - 2 * plane[axis]) * plane[axis + 3]
                extent += (boxes[node, axis + 3] - boxes[node, axis]) * abs(plane[axis + 3])
            if abs(middle) > extent or to_box(boxes, node, x, y, z) >= best:
                continue
            if node < leaves:
                nearer = 2 * node + (to_box(boxes, 2 * node + 1, x, y, z) < to_box(boxes, 2 * node, x, y, z))
                waiting[count], waiting[count + 1], count = nearer ^ 1, nearer, count + 2
                continue
            for i in range(
                (node - leaves) * len(order) // leaves, (node - leaves + 1) * len(order) // leaves
            ):
                for half_edge in range(3 * order[i], 3 * order[i] + 3):
                    a, b = tails[half_edge], tails[next_half_edge(half_edge)]
                    below, above = _height(vertices, a, plane), _height(vertices, b, plane)
                    if not below < 0 <= above:
                        continue
                    squared, facing = 0.0, 0.0
                    for axis in range(3):
                        at = (vertices[a, axis] * above - vertices[b, axis] * below) / (above - below)
                        squared += (at - plane[axis]) ** 2
                        facing += (at - plane[axis]) * normals[order[i], axis]
                    if facing > 0 and beyond[k] ** 2 < squared < best:
                        best, found[k] = squared, half_edge


@kernel
def _walk(
    vertices: Points,
    tails: Indices,
    twins: Indices,
    planes: Floats,
    first: Indices,
    ends: Indices,
    crossed: Indices,
    points: Points,
) -> None:
    """Follow each plane once around the wall. Crossings beyond the room in `crossed` are only counted."""
    count = 0
    for k in range(len(planes)):
        half_edge = first[k]
        while True:
            if count < len(crossed):
                a, b = tails[half_edge], tails[next_half_edge(half_edge)]
                below, above = _height(vertices, a, planes[k]), _height(vertices, b, planes[k])
                crossed[count] = half_edge
                for axis in range(3):
                    step = vertices[b, axis] - vertices[a, axis]
                    points[count, axis] = vertices[a, axis] + step * below / (below - above)
            count += 1
            half_edge = next_half_edge(twins[half_edge])
            if _height(vertices, tails[next_half_edge(half_edge)], planes[k]) < 0:
                half_edge = next_half_edge(half_edge)
            if half_edge == first[k]:
                break
        ends[k] = count


def first_crossings(mesh: Mesh, tree: Tree, planes: Floats, beyond: Floats) -> Indices:
    """A half-edge of the nearest loop that reaches beyond a distance from each plane's point, or −1."""
    found, tails = np.full(len(planes), -1), mesh.faces.ravel()
    _nearest_crossings(mesh.vertices, tails, mesh.face_normals, tree.order, tree.boxes, planes, beyond, found)
    return found


def loops(mesh: Mesh, planes: Floats, first: Indices) -> Sections:
    """The loop through a crossed half-edge for each plane."""
    starts, room = np.zeros(len(planes) + 1, np.int64), 2 * len(planes) * int(np.sqrt(len(mesh.faces)))
    while True:
        crossed, points = np.empty(room, np.int64), np.empty((room, 3))
        _walk(mesh.vertices, mesh.faces.ravel(), mesh.twins, planes, first, starts[1:], crossed, points)
        if (count := starts[-1]) <= room:
            return Sections(planes[:, :3], planes[:, 3:], starts, crossed[:count], points[:count])
        room = count
