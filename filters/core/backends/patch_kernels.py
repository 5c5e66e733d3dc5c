"""The compiled loops of the CPU back end that work on patches. `Backend` says what each computes."""

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points
from shapefilters.core.compute import kernel
from shapefilters.core.search.tree import next_leaf

ALONG = 0.002  # The pull along the surface: just enough that nothing slides freely.


@kernel
def nearest(
    queries: Points,
    facing: Points,
    points: Points,
    normals: Points,
    boxes: Floats,
    turn: float,
    found: Indices,
    costs: Floats,
) -> None:
    leaves, count = len(boxes) // 2, len(points)
    nodes, bounds = np.zeros(64, np.int64), np.zeros(64)
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        u, v, w = facing[query, 0], facing[query, 1], facing[query, 2]
        best, low, high = np.inf, found[query], found[query] + 1
        nodes[0], bounds[0], waiting = 1, 0.0, 1
        while True:
            for i in range(np.uint64(low), np.uint64(high)):
                cost = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
                cost += turn**2 * (
                    (normals[i, 0] - u) ** 2 + (normals[i, 1] - v) ** 2 + (normals[i, 2] - w) ** 2
                )
                if cost < best:
                    best, found[query] = cost, i
            leaf, waiting = next_leaf(boxes, nodes, bounds, waiting, x, y, z, best)
            if leaf < 0:
                break
            low, high = leaf * count // leaves, (leaf + 1) * count // leaves
        costs[query] = best


@kernel
def springs(
    own: tuple[Points, Points, Floats, Mask],
    other: tuple[Points, Points, Floats, Mask],
    found: Indices,
    returns: Indices,
    trust: Floats,
    stray: float,
    forward: bool,
    stiffness: Floats,
    force: Points,
) -> None:
    points, normals, areas, _ = own
    goals, goal_normals, _, goal_on_rim = other
    gap, across = np.zeros(3), np.zeros(3)
    for i in range(len(found)):
        j = found[i]
        trip = height = length = cosine = squared = 0.0
        for k in range(3):
            gap[k] = goals[j, k] - points[i, k] if forward else points[i, k] - goals[j, k]
            across[k] = normals[i, k] + goal_normals[j, k]
            trip += (points[returns[j], k] - points[i, k]) ** 2
            height, length = height + gap[k] * across[k], length + across[k] ** 2
            cosine, squared = cosine + normals[i, k] * goal_normals[j, k], squared + gap[k] ** 2
        if cosine <= 0:
            continue
        weight = areas[i] * trust[i] * cosine**2 / (1 + trip / stray**2)
        if goal_on_rim[j]:  # Over a hole, the rim's plane is believed only close by.
            weight /= (1 + (squared - height**2 / length) / stray**2) ** 2
        moved = i if forward else j
        for k in range(3):
            force[moved, k] += weight * (ALONG * gap[k] + across[k] * height / length)
            stiffness[moved, k, k] += weight * ALONG
            for m in range(3):
                stiffness[moved, k, m] += weight * across[k] * across[m] / length


@kernel
def stretch(blocks: Floats, vectors: Points) -> None:
    for i in range(len(vectors)):
        x, y, z = vectors[i, 0], vectors[i, 1], vectors[i, 2]
        for k in range(3):
            vectors[i, k] = blocks[i, k, 0] * x + blocks[i, k, 1] * y + blocks[i, k, 2] * z
