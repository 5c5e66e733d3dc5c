"""The bounds of a tree's nodes.

A row holds a box, as its least and its greatest corner. Over triangles it goes on with a slab: their mean
normal, and their least and greatest height along it. Boxes alone fit a slanting surface so loosely that a
search from a distance opens ever more of them as the mesh gets finer.
"""

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.compute import helper, kernel

BOX, BOX_AND_SLAB = 6, 11  # The width of a row.
_NORMAL, _LEAST, _MOST = 6, 9, 10


@kernel
def fit_boxes(vertices: Points, items: Indices, order: Indices, corners: Floats, boxes: Floats) -> None:
    """Gather the (m, k, 3) `corners` of (m, k) items in tree order, and fill in the nodes' `boxes`."""
    for i in range(len(order)):
        for k in range(items.shape[1]):
            for axis in range(3):
                corners[i, k, axis] = vertices[items[order[i], k], axis]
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
def _normal(boxes: Floats, node: int) -> tuple[float, float, float]:
    return boxes[node, _NORMAL], boxes[node, _NORMAL + 1], boxes[node, _NORMAL + 2]


@helper
def _area_vector(corners: Floats, i: int) -> tuple[float, float, float]:
    ax, ay, az = corners[i, 0, 0], corners[i, 0, 1], corners[i, 0, 2]
    bx, by, bz = corners[i, 1, 0] - ax, corners[i, 1, 1] - ay, corners[i, 1, 2] - az
    cx, cy, cz = corners[i, 2, 0] - ax, corners[i, 2, 1] - ay, corners[i, 2, 2] - az
    return by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx


@kernel
def fit_slabs(corners: Floats, boxes: Floats) -> None:
    """Add the slabs to fitted boxes. A node without area gets no normal, and so its slab bounds nothing."""
    leaves, count = len(boxes) // 2, len(corners)
    for node in range(2 * leaves - 1, 0, -1):
        first, last = (node - leaves) * count // leaves, (node - leaves + 1) * count // leaves
        if node < leaves:
            first, last = 2 * node, 2 * node + 2
        x = y = z = 0.0
        for i in range(first, last):
            u, v, w = _normal(boxes, i) if node < leaves else _area_vector(corners, i)
            sign = -1.0 if u * x + v * y + w * z < 0 else 1.0
            x, y, z = x + sign * u, y + sign * v, z + sign * w
        size = np.sqrt(x * x + y * y + z * z)
        x, y, z = (x / size, y / size, z / size) if size > 0 else (0.0, 0.0, 0.0)
        boxes[node, _NORMAL], boxes[node, _NORMAL + 1], boxes[node, _NORMAL + 2] = x, y, z
        least, most = np.inf, -np.inf
        for i in range(first, last):
            if node >= leaves:
                for k in range(3):
                    height = x * corners[i, k, 0] + y * corners[i, k, 1] + z * corners[i, k, 2]
                    least, most = min(least, height), max(most, height)
                continue
            # A child's slab bounds the part of the height that is along its normal, and its box the rest.
            u, v, w = _normal(boxes, i)
            cosine = x * u + y * v + z * w
            low, high = cosine * boxes[i, _LEAST], cosine * boxes[i, _MOST]
            low, high = min(low, high), max(low, high)
            for axis in range(3):
                rest = boxes[node, _NORMAL + axis] - cosine * boxes[i, _NORMAL + axis]
                low += min(rest * boxes[i, axis], rest * boxes[i, axis + 3])
                high += max(rest * boxes[i, axis], rest * boxes[i, axis + 3])
            least, most = min(least, low), max(most, high)
        boxes[node, _LEAST], boxes[node, _MOST] = least, most


@helper
def to_box(boxes: Floats, node: int, x: float, y: float, z: float) -> float:
    """No item of a node is nearer than the root of this: the way into its slab, and on to its box."""
    gap, row = 0.0, np.uint64(node)
    if boxes.shape[1] == BOX_AND_SLAB:
        u, v, w = boxes[row, _NORMAL], boxes[row, _NORMAL + 1], boxes[row, _NORMAL + 2]
        height = u * x + v * y + w * z
        gap = height - min(max(height, boxes[row, _LEAST]), boxes[row, _MOST])
        x, y, z = x - gap * u, y - gap * v, z - gap * w
    x -= min(max(x, boxes[row, 0]), boxes[row, 3])
    y -= min(max(y, boxes[row, 1]), boxes[row, 4])
    z -= min(max(z, boxes[row, 2]), boxes[row, 5])
    return gap * gap + x * x + y * y + z * z
