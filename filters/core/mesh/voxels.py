"""Solids as voxels, and their morphology. Lengths are in voxels unless a mesh is given."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Faces, Indices, Mask, Matrix, Points
from shapefilters.core.compute import helper, kernel
from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.topology import group_by, linked_groups
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose

Box = tuple[slice, ...]
Squares = NDArray[np.int16]  # Squared distances.
DEEPEST = 100

# The 3 × 3 × 3 voxels around one, as the bits 9i + 3j + k.
_CUBE = np.indices((3, 3, 3)).reshape(3, -1).T - 1
_BITS = 2 ** np.arange(27)
_FACES, _FACES_AND_EDGES, _AROUND = (
    int(_BITS @ np.isin(abs(_CUBE).sum(axis=1), range(1, n))) for n in (2, 3, 4)
)
_NOT_FIRST, _NOT_LAST = (tuple(map(int, _BITS @ (side != _CUBE))) for side in (-1, 1))


@kernel
def _count_crossings(vertices: Points, faces: Faces, steps: NDArray[np.int8]) -> None:
    """Where each line along the last axis enters the surface add one, and where it leaves take one away."""
    for face in faces:
        a, b, c = vertices[face[0]], vertices[face[1]], vertices[face[2]]
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        for i in range(int(min(a[0], b[0], c[0])) + 1, int(max(a[0], b[0], c[0])) + 1):
            for j in range(int(min(a[1], b[1], c[1])) + 1, int(max(a[1], b[1], c[1])) + 1):
                u = (b[0] - i) * (c[1] - j) - (b[1] - j) * (c[0] - i)
                v = (c[0] - i) * (a[1] - j) - (c[1] - j) * (a[0] - i)
                w = (a[0] - i) * (b[1] - j) - (a[1] - j) * (b[0] - i)
                if u * area > 0 and v * area > 0 and w * area > 0:
                    steps[i, j, int((u * a[2] + v * b[2] + w * c[2]) / (u + v + w)) + 1] += (
                        1 if area < 0 else -1
                    )


@dataclass(frozen=True, eq=False)
class Grid:
    """Cubic voxels around a mesh, along its principal axes, so that they do not depend on its pose."""

    to_world: Matrix
    shape: tuple[int, ...]
    size: float

    @classmethod
    def around(cls, mesh: Mesh, size: float, margin: float, most: int) -> "Grid":
        """Voxels of a size, or larger if there would be more than `most`. Both lengths are in world units."""
        offsets = mesh.vertices - mesh.centroid
        axes = np.linalg.eigh(offsets.T @ (mesh.weights[:, None] * offsets))[1][:, ::-1]
        axes[:, 2] *= np.sign(np.linalg.det(axes))
        low, high = (offsets @ axes).min(axis=0) - margin, (offsets @ axes).max(axis=0) + margin
        size = max(size, float(np.cbrt(np.prod(high - low) / most)))
        shape = np.ceil((high - low) / size).astype(int) + 7
        # No line of voxels may run exactly through an edge of a symmetric mesh.
        corner = (low + high - (shape - 1 + np.sqrt([2, 3, 5]) / 1000) * size) / 2
        return cls(compose(axes * size, mesh.centroid + axes @ corner), tuple(shape), size)

    def inside(self, mesh: Mesh) -> Mask:
        """The voxels that any piece of a closed mesh that faces outward encloses."""
        steps, local = np.zeros(self.shape, np.int8), mesh.transformed(np.linalg.inv(self.to_world))
        _count_crossings(local.vertices, local.faces, steps)
        return np.cumsum(steps, axis=2, dtype=np.int8) > 0

    def heights(self, mesh: Mesh, inside: Mask, reach: float) -> NDArray[np.float32]:
        """Each voxel's distance outside the mesh: exact next to it, and elsewhere `reach`, with its sign."""
        near = np.nonzero(grown(inside) & grown(~inside))
        found = Tree(mesh.transformed(np.linalg.inv(self.to_world))).nearest(
            np.column_stack(near).astype(float)
        )
        heights = np.where(inside, np.float32(-reach), np.float32(reach))
        heights[near] *= np.clip(found.distance / reach, 0.01, 1)
        return heights


def grown(solid: Mask) -> Mask:
    """With the voxels that share a face with it."""
    result = solid.copy()
    for axis in range(3):
        after, before = np.moveaxis(result, axis, 0), np.moveaxis(solid, axis, 0)
        after[1:] |= before[:-1]
        after[:-1] |= before[1:]
    return result


def widened(box: Box, margin: float) -> Box:
    """The box with more than this margin around it, as far as the grid goes."""
    return tuple(slice(max(side.start - int(margin) - 1, 0), side.stop + int(margin) + 1) for side in box)


def _offsets(grid: NDArray) -> Indices:
    return _CUBE @ (np.array(grid.strides) // grid.itemsize)


def parts(voxels: Mask, least: int) -> Iterator[tuple[Box, Mask]]:
    """Each part of at least so many of a few voxels that touch, the largest first, in a box around it."""
    if not len(places := np.flatnonzero(voxels)):
        return
    wanted = places[:, None] + _offsets(voxels)[:13]
    found = np.searchsorted(places, wanted)
    touch = places[found] == wanted
    groups = linked_groups(np.nonzero(touch)[0], found[touch], len(places))
    starts, members = group_by(groups, groups.max() + 1)
    for k in np.argsort(-np.diff(starts), kind="stable")[: np.count_nonzero(np.diff(starts) >= least)]:
        indices = np.unravel_index(places[members[starts[k] : starts[k + 1]]], voxels.shape)
        box = widened(tuple(slice(along.min(), along.max() + 1) for along in indices), 0)
        part = np.zeros_like(voxels[box])
        part[tuple(along - side.start for along, side in zip(indices, box, strict=True))] = True
        yield box, part


@kernel
def _spread(before: Squares, after: Squares) -> None:
    """One axis of the distance transform: the middle one of three."""
    count = before.shape[1]
    for i in range(before.shape[0]):
        for j in range(count):
            line, step = after[i, j], 1
            while step * step < line.max():
                for other in (j - step, j + step):
                    if 0 <= other < count:
                        source = before[i, other]
                        for k in range(len(line)):
                            line[k] = min(line[k], source[k] + np.int16(step * step))
                step += 1


def depths(solid: Mask, most: float = DEEPEST) -> Squares:
    """Each voxel's squared distance from the nearest one outside the solid, as far as `most`."""
    squares = solid * np.int16(min(most, DEEPEST) ** 2 + 1)
    for _ in range(3):
        _spread(squares.copy(), squares)
        squares = np.ascontiguousarray(squares.transpose(1, 2, 0))
    return squares


def closed(solid: Mask, radius: float) -> Mask:
    """The solid, with all that a ball cannot reach from outside."""
    return depths(depths(~solid, radius) <= radius**2, radius) > radius**2


@helper
def _flood(seed: int, within: int, diagonally: bool) -> int:
    """The voxels of a 3 × 3 × 3 set that are connected to some of them."""
    while True:
        reached = seed
        for axis, shift in enumerate((9, 3, 1)):
            source = reached if diagonally else seed
            reached |= (source & _NOT_LAST[axis]) << shift | (source & _NOT_FIRST[axis]) >> shift
        if (reached := reached & within) == seed:
            return seed
        seed = reached


@helper
def _is_simple(around: int) -> bool:
    """Whether a voxel with these neighbours can join a solid and leave its topology (Bertrand 1994)."""
    empty = ~around & _FACES_AND_EDGES
    sides = empty & _FACES
    return (
        around != 0
        and sides != 0
        and _flood(around & -around, around, True) == around
        and _flood(sides & -sides, empty, False) & sides == sides
    )


@kernel
def _grow_ball(squares: Squares, offsets: Indices, seed: int, taken: Mask, waiting: Mask) -> None:
    queue, count = [(0, 0, seed)], 0
    while queue:
        voxel, around = heapq.heappop(queue)[2], 0
        waiting[voxel] = False
        for bit in range(27):
            around |= int(taken[voxel + offsets[bit]]) << bit
        if voxel == seed or _is_simple(around & _AROUND):
            taken[voxel] = True
            for other in voxel + offsets:
                if squares[other] and not (taken[other] or waiting[other]):
                    waiting[other], count = True, count + 1
                    heapq.heappush(queue, (-int(squares[other]), count, other))


def without_handles(squares: Squares) -> Mask:
    """A solid's deepest piece, with each of its rings cut where that is thinnest, given its `depths`.

    It is grown from its deepest voxel outward, and no voxel may close a ring (Kriegeskorte and Goebel 2001).
    The solid must keep clear of the grid's sides.
    """
    taken, waiting = np.zeros((2, squares.size), bool)
    _grow_ball(squares.ravel(), _offsets(squares), int(squares.argmax()), taken, waiting)
    return taken.reshape(squares.shape)
