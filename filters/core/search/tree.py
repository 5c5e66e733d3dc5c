"""A balanced tree of boxes over points or triangles.

Node 1 is the root, and node k has the children 2k and 2k + 1. Of L leaves over n items, node L + j
holds the items from j·n // L up to (j + 1)·n // L, in tree order.
"""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points, as_floats
from shapefilters.core.compute import helper, in_slices, kernel
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.search.boxes import BOX, BOX_AND_SLAB, fit_boxes, fit_slabs, to_box
from shapefilters.core.search.locality import z_order
from shapefilters.core.search.triangle import nearest_on_triangle

_POINTS_A_LEAF = 16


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
    corners: Floats,
    boxes: Floats,
    queries: Points,
    turns: Indices,
    limit: float,
    found: Indices,
    answers: Floats,
) -> None:
    """Fill in the nearest item, its squared distance and the weights of corners 1 and 2, for queries in turn.

    Each starts near the last one's leaf, searches all that is under `top`, and then climbs to the root.
    """
    leaves, count = len(boxes) // 2, len(corners)
    nodes, bounds = np.zeros(64, np.int64), np.zeros(64)
    last, best = 1, 0.0
    for query in turns:
        x, y, z, top = queries[query, 0], queries[query, 1], queries[query, 2], last
        while top > 1 and to_box(boxes, top, x, y, z) > best:
            top //= 2
        best, item, best_u, best_v = limit * limit, -1, 0.0, 0.0
        nodes[0], bounds[0], waiting, last = top, 0.0, 1, 1
        while waiting or top > 1:
            if not waiting:
                nodes[0], bounds[0], top = top ^ 1, to_box(boxes, top ^ 1, x, y, z), top // 2
                waiting = int(bounds[0] < best)
                continue
            leaf, waiting = next_leaf(boxes, nodes, bounds, waiting, x, y, z, best)
            if leaf < 0:
                continue
            for i in range(np.uint64(leaf * count // leaves), np.uint64((leaf + 1) * count // leaves)):
                if corners.shape[1] == 1:
                    dx, dy, dz = corners[i, 0, 0] - x, corners[i, 0, 1] - y, corners[i, 0, 2] - z
                    squared, u, v = dx * dx + dy * dy + dz * dz, 0.0, 0.0
                else:
                    squared, u, v = nearest_on_triangle(corners, i, x, y, z)
                if squared < best:
                    best, item, best_u, best_v, last = squared, int(np.int64(i)), u, v, leaves + leaf
        found[query] = item
        answers[query, 0], answers[query, 1], answers[query, 2] = best, best_u, best_v


def _leaf_count(count: int, leaf_size: int) -> int:
    return 1 << ((count - 1) // leaf_size).bit_length()


def boxes_of(points: Points) -> Floats:
    """The boxes of a tree over points that are already in its order, or were before they moved."""
    boxes, order = np.empty((2 * _leaf_count(len(points), _POINTS_A_LEAF), BOX)), np.arange(len(points))
    fit_boxes(points, order[:, None], order, np.empty((len(points), 1, 3)), boxes)
    return boxes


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
            self.items, centres, leaf_size = (
                np.arange(len(mesh.vertices))[:, None],
                mesh.vertices.copy(),
                _POINTS_A_LEAF,
            )
        leaves = _leaf_count(len(centres), leaf_size)
        self.order = np.arange(len(centres))
        _sort(centres, self.order, leaves)
        self.boxes = np.empty((2 * leaves, BOX_AND_SLAB if len(mesh.faces) else BOX))
        self.move(mesh.vertices)

    def move(self, vertices: Points) -> None:
        """Follow the shape's vertices to new positions. It costs less than a new tree, and stays exact."""
        self.corners = np.empty((*self.items.shape, 3))
        fit_boxes(as_floats(vertices), self.items, self.order, self.corners, self.boxes)
        if self.boxes.shape[1] == BOX_AND_SLAB:
            fit_slabs(self.corners, self.boxes)

    def nearest(self, queries: Points, *, within: float = np.inf) -> Nearest:
        """The nearest position to each of (n, 3) queries, on all cores."""
        queries = as_floats(queries)
        found, answers = np.empty(len(queries), np.int64), np.empty((len(queries), 3))
        turns = z_order(queries, self.boxes[1])
        in_slices(
            lambda s: _search(self.corners, self.boxes, queries, turns[s], float(within), found, answers),
            len(queries),
        )
        index, distance = self.order[found], np.sqrt(answers[:, 0])
        index[found < 0], distance[found < 0] = -1, np.inf
        answers[:, 0] = 1 - answers[:, 1] - answers[:, 2]
        return Nearest(index, distance, self.items.take(index, axis=0), answers[:, : self.items.shape[1]])
