"""A balanced tree of boxes over points or triangles.

Node 1 is the root, and node k has the children 2k and 2k + 1. Of L leaves over n items, node L + j
holds the items from j·n // L up to (j + 1)·n // L, in tree order.
"""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.compute import helper, in_slices, kernel
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.search.triangle import nearest_on_triangle


@helper
def _partition(centres: Points, order: Indices, axis: int, low: int, middle: int, high: int) -> None:
    """Reorder items low…high − 1 so that none before `middle` lies beyond any after it (quickselect).

    Every item is swapped, needed or not: that is quicker than a branch which cannot be predicted.
    """
    pivot = 0.0
    ties = False  # Whether the last pivot was the least value, so that its equals must be set apart.
    while high - low > 1:
        a, b, c = centres[low, axis], centres[middle, axis], centres[high - 1, axis]
        if not ties:
            pivot = max(min(a, b), min(max(a, b), c))
        split = np.uint64(low)
        for i in range(np.uint64(low), np.uint64(high)):
            before = (centres[i, axis] < pivot) | (ties & (centres[i, axis] == pivot))
            order[i], order[split] = order[split], order[i]
            for k in range(3):
                centres[i, k], centres[split, k] = centres[split, k], centres[i, k]
            split += np.uint64(before)
        end = int(np.int64(split))
        if middle < end and ties:
            break
        ties = end == low
        low, high = (low, end) if middle < end else (end, high)


@kernel
def _sort(centres: Points, order: Indices, leaves: int) -> None:
    count, width = len(order), 1
    while width < leaves:
        for node in range(width):
            low, high = node * count // width, (node + 1) * count // width
            widest, extent = 0, -1.0
            for axis in range(3):
                least, most = np.inf, -np.inf
                for i in range(low, high, 1 + (high - low) // 32):
                    least, most = min(least, centres[i, axis]), max(most, centres[i, axis])
                if most - least > extent:
                    widest, extent = axis, most - least
            _partition(centres, order, widest, low, (2 * node + 1) * count // (2 * width), high)
        width *= 2


@kernel
def _fit_boxes(corners: Floats, boxes: Floats) -> None:
    leaves = len(boxes) // 2
    for node in range(2 * leaves - 1, 0, -1):
        for axis in range(3):
            if node >= leaves:
                least, most = np.inf, -np.inf
                leaf = node - leaves
                for i in range(leaf * len(corners) // leaves, (leaf + 1) * len(corners) // leaves):
                    for k in range(corners.shape[1]):
                        least, most = min(least, corners[i, k, axis]), max(most, corners[i, k, axis])
            else:
                least = min(boxes[2 * node, axis], boxes[2 * node + 1, axis])
                most = max(boxes[2 * node, axis + 3], boxes[2 * node + 1, axis + 3])
            boxes[node, axis], boxes[node, axis + 3] = least, most


@helper
def to_box(boxes: Floats, node: int, x: float, y: float, z: float) -> float:
    x -= min(max(x, boxes[node, 0]), boxes[node, 3])
    y -= min(max(y, boxes[node, 1]), boxes[node, 4])
    z -= min(max(z, boxes[node, 2]), boxes[node, 5])
    return x * x + y * y + z * z


@helper
def next_leaf(
    boxes: Floats, nodes: Indices, bounds: Floats, waiting: int, x: float, y: float, z: float, best: float
) -> tuple[int, int]:
    """The next leaf whose squared distance from (x, y, z) is under `best`, or -1; and the new `waiting`.

    The first `waiting` of `nodes` are a stack of those still to visit, and `bounds` their squared distances.
    """
    leaves = len(boxes) // 2
    while waiting:
        waiting -= 1
        node, bound = nodes[waiting], bounds[waiting]
        while bound < best and node < leaves:
            left, right = to_box(boxes, 2 * node, x, y, z), to_box(boxes, 2 * node + 1, x, y, z)
            node, bound = 2 * node + (right < left), min(left, right)
            nodes[waiting], bounds[waiting] = node ^ 1, max(left, right)
            waiting += max(left, right) < best
        if bound < best:
            return node - leaves, waiting
    return -1, 0


@kernel
def _search(
    corners: Floats, boxes: Floats, queries: Points, limit: float, found: Indices, answers: Floats
) -> None:
    """Fill in each query's nearest item, and its squared distance and the weights of corners 1 and 2."""
    leaves, count = len(boxes) // 2, len(corners)
    nodes, bounds = np.zeros(64, np.int64), np.zeros(64)
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        best, item, best_u, best_v = limit * limit, -1, 0.0, 0.0
        nodes[0], bounds[0], waiting = 1, 0.0, 1
        while waiting:
            leaf, waiting = next_leaf(boxes, nodes, bounds, waiting, x, y, z, best)
            if leaf < 0:
                break
            for i in range(leaf * count // leaves, (leaf + 1) * count // leaves):
                if corners.shape[1] == 1:
                    dx, dy, dz = corners[i, 0, 0] - x, corners[i, 0, 1] - y, corners[i, 0, 2] - z
                    squared, u, v = dx * dx + dy * dy + dz * dz, 0.0, 0.0
                else:
                    squared, u, v = nearest_on_triangle(corners, i, x, y, z)
                if squared < best:
                    best, item, best_u, best_v = squared, i, u, v
        found[query] = item
        answers[query, 0], answers[query, 1], answers[query, 2] = best, best_u, best_v


@dataclass(frozen=True)
class Nearest:
    """The answers to n queries. Where nothing is in reach, `index` is -1 and `distance` infinite."""

    index: Indices  # (n,) the nearest point or face
    distance: Floats  # (n,)
    corners: Indices  # (n, 1) that point, or (n, 3) that face's vertices
    weights: Floats  # the barycentric weight of each corner

    def interpolate(self, values: Floats) -> Floats:
        """Values per vertex, at each answer. Given the vertices, this is the nearest position."""
        return np.einsum("nk,nk...->n...", self.weights, values.take(self.corners, axis=0))


class Tree:
    """Finds the nearest of (n, 3) points, or the nearest position on a mesh's faces.

    A mesh without faces is searched as its points.
    """

    def __init__(self, shape: Points | Mesh) -> None:
        mesh = shape if isinstance(shape, Mesh) else Mesh(shape)
        if not len(mesh.vertices) or not np.isfinite(mesh.vertices).all():
            raise BadInput("The shape is empty, or has coordinates that are not finite.")
        if len(mesh.faces):
            self.items, centres, leaf_size = mesh.faces, mesh.face_centres.copy(), 4
        else:
            self.items, centres, leaf_size = np.arange(len(mesh.vertices))[:, None], mesh.vertices.copy(), 16
        leaves = 1 << ((len(centres) - 1) // leaf_size).bit_length()
        self.order = np.arange(len(centres))
        _sort(centres, self.order, leaves)
        self.boxes = np.empty((2 * leaves, 6))
        self.move(mesh.vertices)

    def move(self, vertices: Points) -> None:
        """Follow the shape's vertices to new positions. It costs less than a new tree, and stays exact."""
        self.corners = vertices.take(self.items.take(self.order, axis=0), axis=0)
        _fit_boxes(self.corners, self.boxes)

    def nearest(self, queries: Points, *, within: float = np.inf) -> Nearest:
        """The nearest position to each of (n, 3) queries, on all cores."""
        queries = np.require(queries, np.float64, ["C", "W"])
        found, answers = np.empty(len(queries), np.int64), np.empty((len(queries), 3))
        in_slices(
            lambda s: _search(self.corners, self.boxes, queries[s], float(within), found[s], answers[s]),
            len(queries),
        )
        index, distance = self.order[found], np.sqrt(answers[:, 0])
        index[found < 0], distance[found < 0] = -1, np.inf
        answers[:, 0] = 1 - answers[:, 1] - answers[:, 2]
        return Nearest(index, distance, self.items.take(index, axis=0), answers[:, : self.items.shape[1]])
