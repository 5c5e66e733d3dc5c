"""A mesh or point cloud, prepared once for any number of alignments."""

from copy import copy
from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points, dots, lengths, normalised
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.icp.cloud import describe_cloud
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import sample_surface, systematic
from shapefilters.core.search import Tree

# How many samples a surface gets. Points are matched sooner than faces, so a cloud can afford more.
_VERTICES_PER_SAMPLE, _FEWEST, _MOST_ON_FACES, _MOST_OF_CLOUD = 6, 2048, 12_288, 24_576
_SKETCH = 1024  # Samples that stand for the whole surface while the pose is searched for.
# A mesh with more faces than the first is matched through as many samples as the second: its tree
# would take longer to build than the whole alignment.
_DENSE, _STAND_INS = 1 << 19, 1 << 17
_SLACK = 5e-4  # The spacing that faces are given, against the root of their area, so rounding is no rim.
_STRAY = 3.0  # Samples this many median radii from the middle do not count toward centre, size and axes.


class Oriented(NamedTuple):
    """(n, 3) points with their unit normals."""

    points: Points
    normals: Points

    def spread(self, count: int) -> "Oriented":
        """At most `count` of them, at even steps."""
        count = min(count, len(self.points))
        return self.at(np.arange(count) * len(self.points) // count)

    def at(self, index: Indices) -> "Oriented":
        return Oriented(self.points.take(index, axis=0), self.normals.take(index, axis=0))


class Target(NamedTuple):
    """What samples are matched to: a mesh's faces, or points that stand for patches `spacing` wide."""

    tree: Tree
    vertices: Oriented
    spacing: float


def principal_frame(points: Points) -> tuple[Floats, Floats, Floats]:
    """Of (n, 3) points: the centre, the axes as a rotation's columns, and the RMS spreads, largest first."""
    centre = points.mean(axis=0)
    offsets = points - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(points))
    axes = axes[:, ::-1].copy()
    along = offsets @ axes
    axes *= np.where(dots(along.T, (along * along).T) < 0, -1, 1)  # Skew gives signs that follow any pose.
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return centre, axes, np.sqrt(variances[::-1].clip(0))


def _sampled(mesh: Mesh, count: int) -> Oriented:
    samples = sample_surface(mesh, count)
    return Oriented(samples.interpolate(mesh.vertices), normalised(samples.interpolate(mesh.vertex_normals)))


def in_space_order(samples: Oriented) -> Oriented:
    """Samples in a tree's order, so that even steps through them cover the surface evenly in any pose."""
    centre, axes, _ = principal_frame(samples.points)
    return samples.at(Tree((samples.points - centre) @ axes).order)


def _from_mesh(mesh: Mesh, count: int) -> tuple[Oriented, Target, float]:
    if len(mesh.faces) > _DENSE:
        dense = _sampled(mesh, _STAND_INS)
        target = Target(Tree(dense.points), dense, np.sqrt(mesh.area / _STAND_INS))
    else:
        target = Target(Tree(mesh), Oriented(mesh.vertices, mesh.vertex_normals), _SLACK * np.sqrt(mesh.area))
    return in_space_order(_sampled(mesh, count)), target, mesh.area


def _from_cloud(points: Points, count: int) -> tuple[Oriented, Target, float]:
    cloud = describe_cloud(points)
    area, everything = cloud.areas.sum(), Oriented(cloud.points, cloud.normals)
    samples = everything.at(
        cloud.tree.order[systematic((cloud.areas * cloud.flatness)[cloud.tree.order], count)]
    )
    return samples, Target(cloud.tree, everything, np.sqrt(area / len(cloud.areas))), area


class Surface:
    """Holds a shape's samples and search trees. It never changes, so threads can share it."""

    def __init__(self, mesh: Mesh, *, samples: int | None = None) -> None:
        self.mesh = mesh
        self.signed = len(mesh.faces) > 0  # Whether neighbouring normals point to the same side.
        most = _MOST_ON_FACES if self.signed else _MOST_OF_CLOUD
        count = samples or min(max(len(mesh.vertices) // _VERTICES_PER_SAMPLE, _FEWEST), most)
        self.samples, self.exact, area = (
            _from_mesh(mesh, count) if self.signed else _from_cloud(mesh.vertices, count)
        )
        sketch = self.samples.spread(_SKETCH)
        self.sketch = Target(Tree(sketch.points), sketch, max(np.sqrt(area / _SKETCH), self.exact.spacing))

        points = self.samples.spread(2 * _SKETCH).points
        distances = lengths(points - points.mean(axis=0))
        self.centre, self.axes, self.spreads = principal_frame(
            points[distances <= _STRAY * np.median(distances)]
        )
        self.radius = float(lengths(self.spreads))
        if not self.spreads[1] > 1e-6 * self.radius:
            raise DegenerateInput("The points lie on one line, which leaves the rotation open.")

    @property
    def tree(self) -> Tree:
        """That of the whole mesh. It is the one that samples are matched to, unless that has stand-ins."""
        return self.exact.tree if self.exact.vertices.points is self.mesh.vertices else Tree(self.mesh)

    def at_vertices(self) -> "Surface":
        """The same surface, with all the points that it is matched through as its samples."""
        other = copy(self)
        tree, vertices, _ = self.exact
        place = np.full(len(vertices.points), -1)  # Queries are much quicker in the tree's order.
        place[tree.items[tree.order]] = np.arange(len(tree.order))[:, None]
        other.samples = vertices.at(np.argsort(place)[(place < 0).sum() :])
        return other
