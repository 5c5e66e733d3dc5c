"""A surface as evenly spaced, oriented patches, and the match between two sets of them."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points
from shapefilters.core.compute import helper, kernel
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree
from shapefilters.core.search.tree import next_leaf

_SAME_SIDE = 0.3  # The least cosine between the normals in one patch: a thin sheet keeps both its sides.


@helper
def _bucket(i: int, j: int, k: int, count: int) -> int:
    return (i * 73856093 ^ j * 19349663 ^ k * 83492791) & (count - 1)


@kernel
def _claim(
    points: Points, normals: Points, order: Indices, alike: float, heads: Indices, owner: Indices
) -> None:
    """Give each point in turn to the nearest seed within a distance of 1, or else make it a seed."""
    chain = np.zeros(len(points), np.int64)
    for i in order:
        x, y, z = int(np.floor(points[i, 0])), int(np.floor(points[i, 1])), int(np.floor(points[i, 2]))
        least, owner[i] = 1.0, i
        for cell in range(27):
            seed = heads[_bucket(x + cell // 9 - 1, y + cell // 3 % 3 - 1, z + cell % 3 - 1, len(heads))]
            while seed >= 0:
                squared = cosine = 0.0
                for axis in range(3):
                    squared += (points[i, axis] - points[seed, axis]) ** 2
                    cosine += normals[i, axis] * normals[seed, axis]
                if squared < least and cosine > alike:
                    least, owner[i] = squared, seed
                seed = chain[seed]
        if owner[i] == i:
            own = _bucket(x, y, z, len(heads))
            chain[i], heads[own] = heads[own], i


def thinned(mesh: Mesh, spacing: float, *, alike: float = _SAME_SIDE) -> tuple[Indices, Floats]:
    """Vertices that lie `spacing` apart, or whose normals are not `alike`, and their shares of the area.

    The choice is the same in every pose.
    """
    count = len(mesh.vertices)
    order = np.argsort(-mesh.weights.astype(np.float32), kind="stable")  # Rounding must not decide ties.
    owner, heads = np.empty(count, np.int64), np.full(2 << count.bit_length(), -1)
    _claim(mesh.vertices / spacing, mesh.vertex_normals, order, float(alike), heads, owner)
    seeds = np.flatnonzero(owner == np.arange(count))
    return seeds, np.bincount(owner, mesh.weights, count)[seeds].astype(float)


@kernel
def _nearest(
    queries: Points,
    facing: Points,
    points: Points,
    normals: Points,
    boxes: Floats,
    turn: float,
    found: Indices,
    costs: Floats,
) -> None:
    """Improve `found` to the least |Δposition|² + turn²·|Δnormal|². A good guess makes that quick."""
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


@dataclass(frozen=True, eq=False)
class Patches:
    """Some of a mesh's vertices, in the order of their search tree."""

    vertices: Indices
    points: Points
    normals: Points
    weights: Floats  # Shares of the area.
    on_rim: Mask
    tree: Tree

    @classmethod
    def of(cls, mesh: Mesh, spacing: float) -> "Patches":
        seeds, weights = thinned(mesh, spacing)
        tree = Tree(mesh.vertices[seeds])
        seeds, weights, tree.order = seeds[tree.order], weights[tree.order], np.arange(len(seeds))
        return cls(seeds, mesh.vertices[seeds], mesh.vertex_normals[seeds], weights, mesh.on_rim[seeds], tree)

    def moved(self, points: Points, normals: Points) -> "Patches":
        tree = copy(self.tree)
        tree.boxes = np.empty_like(tree.boxes)
        tree.move(points)
        return replace(self, points=points, normals=normals, tree=tree)

    def match(self, other: "Patches", turn: float, guess: Indices | None) -> tuple[Indices, Floats]:
        """Each patch's nearest among the other's, and its squared distance. A radian counts as `turn`."""
        found = np.zeros(len(self.points), np.int64) if guess is None else guess.copy()
        costs = np.empty(len(found))
        _nearest(self.points, self.normals, other.points, other.normals, other.tree.boxes, turn, found, costs)
        return found, costs
