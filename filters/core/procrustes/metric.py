"""The Procrustes surface metric (PSM) of Pomidor et al. 2016, between surfaces as they lie.

PSM² = ½ Σ_A wᵢ dᵢ² + ½ Σ_B wⱼ dⱼ², where each shape's weights sum to 1. As published, d runs from a
vertex to the other shape's nearest vertex, and the weights are equal. By default d runs to the other
surface and the weights are areas, so the value does not depend on how the surfaces are sampled.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Points
from shapefilters.core.compute import Map, thread_map
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree


@dataclass(frozen=True)
class _Probes:
    """The vertices that distances are measured from."""

    points: Points
    weights: Floats

    @classmethod
    def of(cls, shape: Mesh) -> "_Probes":
        if not len(shape.vertices) or (len(shape.faces) and not shape.area > 0):
            raise DegenerateInput("A mesh is empty, has no area, or has coordinates that are not finite.")
        counted = shape.weights > 0
        return cls(shape.vertices.compress(counted, axis=0), shape.weights[counted])

    def mean_square_to(self, tree: Tree) -> float:
        return float(self.weights @ tree.nearest(self.points).distance ** 2)


def _bare(shape: Mesh, published: bool) -> Mesh:
    """What the metric sees of a shape. It is a copy, so a large cohort does not keep what is computed."""
    return Mesh(shape.vertices) if published else Mesh(shape.vertices, shape.faces)


def _prepared(shape: Mesh, published: bool) -> tuple[_Probes, Tree]:
    shape = _bare(shape, published)
    return _Probes.of(shape), Tree(shape)


def _between(a: tuple[_Probes, Tree], b: tuple[_Probes, Tree]) -> float:
    return math.sqrt((a[0].mean_square_to(b[1]) + b[0].mean_square_to(a[1])) / 2)


def metric_to(reference: Mesh, *, published: bool = False) -> Callable[[Mesh], float]:
    """A function that gives the PSM of any mesh or point cloud against one reference."""
    prepared = _prepared(reference, published)
    return lambda shape: _between(_prepared(shape, published), prepared)


def surface_metric(a: Mesh, b: Mesh, *, published: bool = False) -> float:
    """The PSM between two superimposed meshes or point clouds, in their unit."""
    return _between(*thread_map(lambda shape: _prepared(shape, published), (a, b)))


def metric_matrix(shapes: Sequence[Mesh], *, published: bool = False, map: Map = thread_map) -> Floats:
    """The (n, n) PSM between all pairs of superimposed shapes."""
    probes = thread_map(lambda shape: _Probes.of(_bare(shape, published)), shapes)

    def mean_squares_to(target: int) -> list[float]:
        tree = Tree(_bare(shapes[target], published))
        return [0.0 if source == target else own.mean_square_to(tree) for source, own in enumerate(probes)]

    one_way = np.array(map(mean_squares_to, range(len(shapes))))
    return np.sqrt((one_way + one_way.T) / 2)
