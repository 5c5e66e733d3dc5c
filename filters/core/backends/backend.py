"""The primitives that the registration loops are written over.

Beside these, the loops use only what numpy arrays and torch tensors share. An array holds the rows of
all the cases of a batch, one case after another, and indices count through them all.
"""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import Faces, Floats, Points
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.topology import Groups

Array = Any  # An array on the back end's device.
Rows = Any  # A `stacks.Stack`, which says whose each row is. One case's own arrays on the host have None.
Operator = Callable[[Array], Array]  # A map of (n, 3) arrays, which it applies to each case.


class Sites(NamedTuple):
    """The vertices of a surface, with all that they are matched by."""

    points: Array  # (n, 3)
    normals: Array  # (n, 3) unit
    marks: Array  # (n, k) more coordinates, which stay the same while the points move
    leeway: Array  # (n,) how far along the surface, squared, a match with it may lie
    rows: Rows = None


class Patches(NamedTuple):
    """Evenly spaced points of a surface, in the order of their search tree."""

    points: Array
    normals: Array
    weights: Array  # Shares of the area.
    on_rim: Array
    rows: Rows = None


class RestShape(NamedTuple):
    """What a mesh remembers of its shape at rest, on the host."""

    faces: Faces
    areas: Floats  # Of the faces; none is zero.
    average: sparse.csr_array  # Gives each vertex a mean of its neighbours.
    bias: Points  # From each vertex at rest to that mean, in the tangent plane. It is zero but on rims.


class Backend(Protocol):
    """Where and how the arithmetic is done, with what all fitters need. Threads share one."""

    name: str
    xp: ModuleType  # numpy or torch, for the functions that both have.

    def batch_size(self, vertex_count: int) -> int:
        """How many cases of about this size to prepare side by side."""

    def in_batches(self, function: Callable[[Sequence], list], cases: Sequence, sizes: Sequence[int]) -> list:
        """The results of a function on as many cases at a time as fit, given how many vertices each has."""

    def repeated(self, step: Callable[[], Array]) -> Callable[[], Array]:
        """A quicker stand-in for a step that changes arrays in place, and nothing else. One at a time."""

    def array(self, values: np.ndarray) -> Array:
        """The values on the device. They may share memory with the given ones."""

    def numpy(self, values: Array) -> np.ndarray:
        """The values on the host."""

    def take(self, values: Array, rows: Array) -> Array:
        """Some rows of (n, 3) values."""

    def scatter(self, values: Array, rows: Array, count: int) -> Array:
        """The sums of (n, 3) values in each of `count` rows."""

    def dots(self, first: Array, second: Array, rows: Rows) -> Array:
        """For each case, the sum of the products of two (n, 3) arrays."""

    def operator(self, matrix: sparse.csr_array) -> Operator:
        """Multiplication by a sparse matrix."""

    def solver(self, matrix: sparse.csr_array, points: Points) -> Operator:
        """Multiplication by the inverse of a symmetric positive definite matrix that links nearby points."""

    def normals(self, mesh: Mesh) -> Operator:
        """From positions of a mesh's vertices to their area-weighted unit normals."""


class FlowBackend(Backend, Protocol):
    """What the default registration needs."""

    def floor(self, values: Array) -> Array:
        """The values rounded down, as indices."""

    def nearest(self, queries: Sites, sites: Sites, turn: float) -> Array:
        """Each query's nearest site in the space of (point, turn · normal, marks)."""

    def track(self, queries: Sites, sites: Sites, turn: float, ring: Groups, found: Array) -> None:
        """Improve the answers of `nearest` in place, by a walk over neighbours to a local best."""

    def pull(
        self, source: Sites, target: Sites, forward: Array, backward: Array, slack: float
    ) -> tuple[Array, Array]:
        """The mean offset of each source vertex's matches of both directions, and each Chamfer distance.

        An offset is shortened by `slack` in the target's tangent plane, so that vertices slide freely.
        """

    def guides(self, normals: Array, wanted: Array, forward: Array) -> Array:
        """Where each vertex must not relax to: along its normal, or along its match's if it is folded."""

    def relaxer(self, rest: RestShape) -> Callable[[Array, Array, Array, Array, float], None]:
        """A function of (points, their averages, guides, rates, firmness) that relaxes the points in place.

        Each makes a share of its Newton step on the energy of a rubber sheet, across its guide. Tension
        draws it to its average, and a face that has lost area presses it outward, as −log(area).
        """


class ChamferBackend(Backend, Protocol):
    """What the published registration needs."""

    def searcher(self, points: Array, rows: Rows, query_rows: Rows) -> Callable[[Array, Array], Array]:
        """A function of (queries, these points as they have moved) that gives each query's nearest.

        It is quickest if neighbours in space are neighbours in both arrays.
        """


class ElasticBackend(Backend, Protocol):
    """What GPSA's elastic fit needs."""

    def medians(self, *parts: tuple[Array, Rows]) -> Array:
        """For each case, the median of its values in all parts."""

    def match(self, queries: Patches, patches: Patches, turn: float, found: Array) -> Array:
        """Improve guesses in place to the nearest in (point, turn · normal), and give squared distances."""

    def springs(
        self, own: Patches, other: Patches, found: Array, returns: Array, trust: Array, stray: float,
        forward: bool, stiffness: Array, force: Array,
    ) -> None:  # fmt: skip
        """Add the point-to-plane springs of one direction's matches, to the `own` patches if `forward`.

        A match counts less if it turns the normal, or if its return lands `stray` from its start.
        """

    def stretch(self, stiffness: Array, moves: Array) -> Array:
        """Each of (n, 3, 3) matrices times its move. The moves may be overwritten."""


class FullBackend(FlowBackend, ChamferBackend, ElasticBackend, Protocol):
    """A device that serves every fitter."""
