"""The Procrustes surface metric (PSM) of Pomidor et al. 2016, between surfaces as they lie.

PSM² = ½ Σ_A wᵢ dᵢ² + ½ Σ_B wⱼ dⱼ², where each shape's weights sum to 1. As published, d runs from a
vertex to the other shape's nearest vertex, and the weights are equal. By default d runs to the other
surface and the weights are areas, so the value does not depend on how the surfaces are sampled. Where it is
known what a shape lacks, the other's vertices there do not count.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Matrix, Points
from shapefilters.core.compute import Map, thread_map
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import systematic
from shapefilters.core.search import Tree
from shapefilters.core.transform import scale_of, transform

# A cohort's pairs share so many distances, within these limits for one shape. With the fewest, a PSM is still
# within about 1%.
_DISTANCES, _FEWEST, _MOST = 1_000_000, 1_500, 15_000


class Coverage(NamedTuple):
    """A template's vertices on a shape, and which of them the shape shows."""

    vertices: Points
    observed: Mask


@dataclass(frozen=True)
class _Probes:
    """The vertices that distances are measured from."""

    points: Points
    weights: Floats
    places: Indices | None  # The template's vertex at each.

    @classmethod
    def of(cls, shape: Mesh, coverage: Coverage | None = None, most: float = np.inf) -> "_Probes":
        if not len(shape.vertices) or (len(shape.faces) and not shape.area > 0):
            raise DegenerateInput("A mesh is empty, has no area, or has coordinates that are not finite.")
        counted = shape.weights > 0
        points, weights = shape.vertices.compress(counted, axis=0), shape.weights[counted]
        if len(points) > most:
            order = Tree(points).order  # In this order, even steps are spread evenly over the surface.
            drawn, counts = np.unique(systematic(weights[order], int(most)), return_counts=True)
            points, weights = points[order[drawn]], counts / counts.sum()
        return cls(points, weights, Tree(coverage.vertices).nearest(points).index if coverage else None)

    def moved(self, matrix: Matrix) -> "_Probes":
        return replace(self, points=transform(matrix, self.points))

    def mean_square_to(self, tree: Tree, coverage: Coverage | None = None) -> float:
        points, weights = self.points, self.weights
        if coverage and self.places is not None and (shown := coverage.observed[self.places]).any():
            points, weights = points.compress(shown, axis=0), weights[shown]
        return float(weights @ tree.nearest(points).distance ** 2 / weights.sum())


def _bare(shape: Mesh, published: bool) -> Mesh:
    """What the metric sees of a shape. It is a copy, so a large cohort does not keep what is computed."""
    return Mesh(shape.vertices) if published else Mesh(shape.vertices, shape.faces)


def _prepared(shape: Mesh, published: bool) -> tuple[_Probes, Tree]:
    shape = _bare(shape, published)
    return _Probes.of(shape), Tree(shape)


def metric_to(template: Mesh, *, published: bool = False) -> Callable[[Mesh, Mask], float]:
    """A function of a shape and the template's vertices that it shows, which gives the PSM of the two."""
    most, whole = np.inf if published else _MOST, np.ones(len(template.vertices), bool)
    template = _bare(template, published)
    own, tree = _Probes.of(template, Coverage(template.vertices, whole), most), Tree(template)

    def metric(shape: Mesh, observed: Mask) -> float:
        shape = _bare(shape, published)
        probes, other = _Probes.of(shape, None, most), Tree(shape)
        back = own.mean_square_to(other, Coverage(template.vertices, observed))
        return math.sqrt((probes.mean_square_to(tree) + back) / 2)

    return metric


def posed_metric(shapes: Sequence[Mesh], trees: Sequence[Tree], pose: Matrix) -> float:
    """The PSM of two shapes that have their trees, once a similarity lays the first on the second."""
    there, back = (
        _Probes.of(shape).moved(matrix).mean_square_to(tree)
        for shape, matrix, tree in zip(shapes, (pose, np.linalg.inv(pose)), reversed(trees), strict=True)
    )
    return math.sqrt((there + scale_of(pose) ** 2 * back) / 2)


def surface_metric(a: Mesh, b: Mesh, *, published: bool = False) -> float:
    """The PSM between two superimposed meshes or point clouds, in their unit."""
    first, second = thread_map(lambda shape: _prepared(shape, published), (a, b))
    return math.sqrt((first[0].mean_square_to(second[1]) + second[0].mean_square_to(first[1])) / 2)


def metric_matrix(
    shapes: Sequence[Mesh],
    coverages: Sequence[Coverage | None] | None = None,
    *,
    published: bool = False,
    map: Map = thread_map,
) -> Floats:
    """The (N, N) PSM between all pairs of superimposed shapes, over what both show of one template."""
    count = len(shapes)
    known = coverages or [None] * count
    most = np.inf if published else np.clip(_DISTANCES / count**2, _FEWEST, _MOST)
    probes = thread_map(lambda i: _Probes.of(_bare(shapes[i], published), known[i], most), range(count))

    def mean_squares_to(target: int) -> list[float]:
        tree = Tree(_bare(shapes[target], published))
        return [0.0 if i == target else probes[i].mean_square_to(tree, known[target]) for i in range(count)]

    one_way = np.array(map(mean_squares_to, range(count)))
    return np.sqrt((one_way + one_way.T) / 2)
