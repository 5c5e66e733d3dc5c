"""A mesh, prepared once for any number of registrations."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from shapefilters.core import icp
from shapefilters.core.arrays import Floats, Indices, lengths
from shapefilters.core.compute import cached
from shapefilters.core.errors import BadInput, DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import rim_centre
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.mesh.repair import repair
from shapefilters.core.mesh.slivers import densified
from shapefilters.core.registration.levels import Level, pyramid
from shapefilters.core.registration.rims import describe_rim
from shapefilters.core.search import Tree

_LONGEST = 2.5  # The longest edge of a target, in typical edges of the source.
_MOST_ENDS = 16  # A surface with more is a ragged scan, whose rims are all holes.
_FAR = 20.0  # The distance to an end on another piece, in RMS radii.


class PreparedMesh:
    """A clean mesh with its rims and levels. Nothing in it depends on pose, unit or vertex order."""

    def __init__(self, mesh: Mesh, ends: NamedEnds | None = None) -> None:
        """Take an oriented manifold. `prepare` takes any mesh."""
        self.mesh, self.named_ends = mesh, ends
        self.rims = [describe_rim(self.mesh, rim) for rim in sorted(self.mesh.rims, key=np.min)]
        self.ends = [k for k, rim in enumerate(self.rims) if rim.is_end]
        if len(self.ends) > _MOST_ENDS:
            self.ends = []
        self.names: dict[str, int] = {}
        if ends and self.rims:
            centres = np.array([rim.centre for rim in self.rims])
            for name, centre in zip(ends.names, ends.centres, strict=True):
                self.names[name] = int(lengths(centres - centre).argmin())
            self.ends = sorted({*self.ends, *self.names.values()})
        self._geodesics: dict[int, Floats] = {}
        self._resampled: dict[float, tuple[Mesh, list[Indices]]] = {}

    @cached
    def levels(self) -> list[Level]:
        on_rim = np.full(len(self.mesh.vertices), -1)
        for k, rim in enumerate(self.rims):
            on_rim[rim.vertices] = k
        return pyramid(self.mesh, on_rim)

    def ready(self) -> "PreparedMesh":
        """Itself, with its levels made now and in this thread."""
        self.level(0)
        return self

    def level(self, depth: int) -> Level:
        """One of `levels`, or the finest if there are no more."""
        return self.levels[min(depth, len(self.levels) - 1)]

    @cached
    def sketch(self) -> icp.Surface:
        """What ICP aligns."""
        return icp.Surface(self.level(1).mesh)

    def flipped(self) -> "PreparedMesh":
        return PreparedMesh(self.mesh.flipped(), self.named_ends)

    def refined(self, vertex_count: int) -> "PreparedMesh":
        """The same surface, with enough vertices to be matched to a source that has so many."""
        longest = _LONGEST * self.mesh.even_edge(vertex_count)
        mesh = densified(self.mesh, longest)
        return self if mesh is self.mesh else PreparedMesh(mesh, self.named_ends)

    def resampled(self, vertex_count: float) -> tuple[Mesh, list[Indices]]:
        """The surface remeshed, unless the count is infinite, and that mesh's vertices on each rim."""
        if np.isinf(vertex_count):
            return self.mesh, [rim.vertices for rim in self.rims]
        if vertex_count not in self._resampled:
            mesh, rims = remesh(self.mesh, int(vertex_count)), []
            if self.rims:
                centres = Tree(np.array([rim_centre(mesh, rim) for rim in mesh.rims]))
                rims = [mesh.rims[k] for k in centres.nearest(np.array([r.centre for r in self.rims])).index]
            self._resampled[vertex_count] = mesh, rims
        return self._resampled[vertex_count]

    def geodesics(self, rims: Sequence[int]) -> tuple[Floats, Floats]:
        """Distances over the surface from k rims, in RMS radii: (n, k) to level 1, (k, k) to each other."""
        level = self.level(1)
        seeds = [level.owner[self.rims[k].vertices] for k in rims]
        for k, start in zip(rims, seeds, strict=True):
            if k not in self._geodesics:
                distance = dijkstra(self._graph, indices=np.unique(start), min_only=True)
                self._geodesics[k] = np.minimum(distance / self.mesh.radius, _FAR)
        geodesics = np.column_stack([self._geodesics[k] for k in rims])
        between = np.array([geodesics[start].mean(axis=0) for start in seeds])
        return geodesics, (between + between.T) / 2

    @cached
    def _graph(self) -> sparse.csr_array:
        return self.level(1).mesh.graph(self.level(1).mesh.edge_lengths)

    def marks(self, rims: Sequence[int], level: Level) -> Floats:
        """(n, k) how far out each vertex lies on the branch of each rim: 0 up to its foot, 1 at its end.

        A vertex is on a branch by as much as it lengthens the path between any two of the other rims.
        """
        geodesics, between = self.geodesics(rims)
        geodesics = geodesics[self.level(1).standing_for(level)]
        first, second = np.triu_indices(len(rims))
        detours = np.maximum(geodesics[:, first] + geodesics[:, second] - between[first, second], 0) / 2
        depths = np.column_stack(
            [detours[:, (first != k) & (second != k)].min(axis=1) for k in range(len(rims))]
        )
        return depths / (depths + geodesics + np.finfo(float).tiny)


def own_order(mesh: Mesh) -> Indices:
    """The vertices by their distance from the centroid, which also brings neighbours together in memory."""
    return np.argsort(lengths(mesh.vertices - mesh.centroid))


def prepare(mesh: Mesh, ends: NamedEnds | None = None) -> PreparedMesh:
    """Weld and orient any mesh, put its vertices in their `own_order`, and find its rims."""
    if not len(mesh.faces):
        raise DegenerateInput("Registration needs surfaces, not point clouds: reconstruct the surface first.")
    if not np.isfinite(mesh.vertices).all():
        raise BadInput("The mesh has coordinates that are not finite. Repair it first.")
    if not mesh.area > 1e-12 * np.ptp(mesh.vertices, axis=0).max() ** 2:
        raise DegenerateInput("The mesh has no area.")
    order = own_order(mesh)
    faces = np.argsort(order)[mesh.faces]
    first = np.minimum(np.minimum(faces[:, 0], faces[:, 1]), faces[:, 2])
    return PreparedMesh(
        repair(Mesh(mesh.vertices.take(order, axis=0), faces.take(np.argsort(first), axis=0))), ends
    )
