"""Coarser versions of a surface, whose vertices are a subset of its own."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Indices, Points, lengths
from shapefilters.core.compute import kernel
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.topology import Groups

# A turn of the normal by one radian counts as this many coarse edges, so thin tubes keep their section.
_TURN = 2.0
_COARSEST, _GROWTH = 1500, 3.7  # Level k has about 1500 · 3.7ᵏ vertices.
_WORTHWHILE = 1.6  # A level is made only if the finer one has this many times its vertices.
_SHATTERED = 8  # Each piece keeps a vertex, so a level this many times too large is of dust.
_SHUFFLE = 5.0  # Radians for each coarse edge.
# The spacing is corrected until the count is near enough, by notches, which one seed more seldom changes.
_ATTEMPTS, _COUNT_TOLERANCE, _NOTCH = 3, 0.2, 1.05


@dataclass(frozen=True, eq=False)
class Level:
    """One resolution of a surface."""

    mesh: Mesh
    rim: Indices  # The rim that each vertex lies on, or -1.
    origin: Indices  # Each vertex's index in the finest level.
    owner: Indices  # For each vertex of the finest level, the one that stands for it here.

    def standing_for(self, other: "Level") -> Indices:
        """The vertex here that stands for each vertex of another level."""
        return self.owner[other.origin]

    def __len__(self) -> int:
        return len(self.origin)


@kernel
def _claim(
    points: Points, normals: Points, rim: Indices, ring: Groups, order: Indices, reach: float, owner: Indices
) -> None:
    """Make a seed of each vertex in turn that no seed reaches, and give each vertex its nearest seed."""
    count = len(points)
    distance, queue = np.zeros(count), np.zeros(count, np.int64)
    for seed in order:
        if owner[seed] >= 0:
            continue
        owner[seed], distance[seed], queue[0], head, tail = seed, 0.0, seed, 0, 1
        while head < tail:
            vertex, head = queue[head], head + 1
            for k in range(ring.starts[vertex], ring.starts[vertex + 1]):
                other, squared = ring.members[k], 0.0
                if owner[other] == seed or (rim[other] >= 0 and rim[other] != rim[seed]):
                    continue
                for axis in range(3):
                    squared += (points[seed, axis] - points[other, axis]) ** 2
                    squared += (_TURN * reach * (normals[seed, axis] - normals[other, axis])) ** 2
                way = np.sqrt(squared)
                if way < (reach if owner[other] < 0 else distance[other]):
                    owner[other], distance[other] = seed, way
                    queue[tail], tail = other, tail + 1


def _coarsened(level: Level, vertex_count: int) -> Level:
    """About `vertex_count` of a level's vertices, evenly spread, joined where their cells meet."""
    mesh, count = level.mesh, len(level)
    reach = mesh.even_edge(vertex_count)
    # Rims go first. The rest of the order is as good as random, so that a tie that rounding turns over
    # changes only the seeds around it, yet it is the same in every pose and vertex order.
    chance = np.sin(_SHUFFLE * lengths(mesh.vertices - mesh.centroid) / reach)
    order = np.argsort(chance + 3 * (level.rim < 0))
    for _ in range(_ATTEMPTS):
        owner = np.full(count, -1)
        _claim(mesh.vertices, mesh.vertex_normals, level.rim, mesh.neighbours, order, reach, owner)
        seeds = owner == np.arange(count)
        excess = seeds.sum() / vertex_count
        if abs(excess - 1) < _COUNT_TOLERANCE:
            break
        reach *= _NOTCH ** round(np.log(excess) / np.log(_NOTCH) / 2)
    owner, kept = (np.cumsum(seeds) - 1)[owner], np.flatnonzero(seeds)
    faces = owner[mesh.faces]
    a, b, c = faces.T
    coarse = Mesh(mesh.vertices[kept], faces[(a != b) & (b != c) & (c != a)])
    return Level(coarse, level.rim[kept], level.origin[kept], owner[level.owner])


def nominal_count(depth: int) -> int:
    """How many vertices a level has, on a surface that has enough."""
    return round(_COARSEST * _GROWTH**depth)


def pyramid(mesh: Mesh, rim: Indices) -> list[Level]:
    """The levels of a mesh, from the coarsest to the mesh itself."""
    every = np.arange(len(rim))
    levels = [Level(mesh, rim, every, every)]
    deepest = int(np.floor(np.log(len(rim) / _WORTHWHILE / _COARSEST) / np.log(_GROWTH)))
    for depth in range(deepest, -1, -1):
        levels.insert(0, _coarsened(levels[0], nominal_count(depth)))
        if len(levels[0]) > _SHATTERED * nominal_count(depth) or not levels[0].mesh.area > 0:
            raise DegenerateInput("The mesh is in too many small pieces. Join its faces, or drop its debris.")
    return levels
