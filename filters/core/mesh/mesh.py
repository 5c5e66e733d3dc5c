"""The triangle mesh, with the measures that most algorithms need."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import (
    Faces,
    Floats,
    Indices,
    Mask,
    Matrix,
    Points,
    as_floats,
    dots,
    lengths,
    normalised,
)
from shapefilters.core.compute import cached, kernel
from shapefilters.core.mesh.topology import (
    RIM,
    Groups,
    connected_groups,
    find_twins,
    group_by,
    list_edges,
    rim_loops,
)
from shapefilters.core.transform import transform

_CONNECTIVITY = ("twins", "edges", "neighbours", "rims", "on_rim", "components")


@kernel
def _area_vectors(vertices: Points, faces: Faces, of_faces: Points, of_vertices: Points) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            part = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            part -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            of_faces[face, axis] = part / 2
            of_vertices[a, axis] += part
            of_vertices[b, axis] += part
            of_vertices[c, axis] += part


@kernel
def _centres(vertices: Points, faces: Faces, centres: Points) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            centres[face, axis] = (vertices[a, axis] + vertices[b, axis] + vertices[c, axis]) / 3


@kernel
def _spans(vertices: Points, edges: Indices, spans: Floats) -> None:
    for edge in range(len(edges)):
        squared = 0.0
        for axis in range(3):
            squared += (vertices[edges[edge, 0], axis] - vertices[edges[edge, 1], axis]) ** 2
        spans[edge] = np.sqrt(squared)


@dataclass(frozen=True, eq=False)
class Mesh:
    """(n, 3) vertices and (m, 3) faces; a point cloud has no faces.

    Measures are in the vertices' unit, and have a row for each face, vertex or edge, as their names say.
    They are computed when first asked for, and kept: never change the arrays in place.
    """

    vertices: Points
    faces: Faces = field(default_factory=lambda: np.empty((0, 3), np.int64))

    # Whether `repair.manifold` made or passed these very arrays, so that it need not look again.
    mended: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "vertices", as_floats(self.vertices))
        object.__setattr__(self, "faces", np.require(self.faces, np.int64, ["C", "W", "E"]))

    def __reduce__(self) -> tuple[type, tuple[Points, Faces]]:
        return Mesh, (self.vertices, self.faces)

    def with_vertices(self, vertices: Points) -> "Mesh":
        """The same faces at other (n, 3) positions. Connectivity that is already known carries over."""
        moved = Mesh(vertices, self.faces)
        vars(moved).update({name: vars(self)[name] for name in _CONNECTIVITY if name in vars(self)})
        return moved

    def transformed(self, matrix: Matrix) -> "Mesh":
        """The mesh moved by a matrix. Vertices and faces keep their order, even under a reflection."""
        if np.array_equal(matrix, np.eye(4)):
            return self
        return self.with_vertices(transform(matrix, self.vertices))

    def flipped(self) -> "Mesh":
        """The mesh with every face turned over."""
        return Mesh(self.vertices, self.faces[:, ::-1])

    def submesh(self, faces: Mask | Indices) -> tuple["Mesh", Indices]:
        """The chosen faces alone, and the (k,) old index of each vertex that remains."""
        chosen = self.faces.take(np.arange(len(self.faces))[faces], axis=0)
        used = np.zeros(len(self.vertices), bool)
        used[chosen] = True
        kept = np.flatnonzero(used)
        return Mesh(self.vertices.take(kept, axis=0), (np.cumsum(used) - 1).take(chosen)), kept

    @cached
    def _area_vectors(self) -> tuple[Points, Points]:
        vectors = np.empty(self.faces.shape), np.zeros(self.vertices.shape)
        _area_vectors(self.vertices, self.faces, *vectors)
        return vectors

    @cached
    def face_areas(self) -> Floats:
        return lengths(self._area_vectors[0])

    @cached
    def face_normals(self) -> Points:
        return normalised(self._area_vectors[0])

    @cached
    def face_centres(self) -> Points:
        centres = np.empty(self.faces.shape)
        _centres(self.vertices, self.faces, centres)
        return centres

    @cached
    def vertex_normals(self) -> Points:
        """The area-weighted normal at each vertex; zero where no face meets it."""
        return normalised(self._area_vectors[1])

    @cached
    def vertex_areas(self) -> Floats:
        """A third of the area of the faces around each vertex."""
        thirds = np.repeat(self.face_areas / 3, 3)
        return np.bincount(self.faces.ravel(), thirds, len(self.vertices)).astype(float, copy=False)

    @cached
    def weights(self) -> Floats:
        """Each vertex's share of the area. In a point cloud, all shares are equal."""
        areas = self.vertex_areas if len(self.faces) else np.ones(len(self.vertices))
        return areas / areas.sum()

    @property
    def area(self) -> float:
        return float(self.face_areas.sum())

    @property
    def volume(self) -> float:
        """What a closed surface encloses; negative if it faces inward."""
        return float(dots(self.face_centres - self.centroid, self.face_normals) @ self.face_areas / 3)

    def even_edge(self, vertex_count: int) -> float:
        """The edge of so many evenly spread vertices on its area."""
        return float(np.sqrt(2 * self.area / (np.sqrt(3) * vertex_count)))

    @cached
    def centroid(self) -> Floats:
        """The area-weighted mean position."""
        return self.weights @ self.vertices

    @cached
    def radius(self) -> float:
        """The area-weighted RMS distance from the centroid."""
        offsets = self.vertices - self.centroid
        return float(np.sqrt(self.weights @ dots(offsets, offsets)))

    @cached
    def twins(self) -> Indices:
        """(3m,) the other half-edge on each half-edge's edge, or RIM or NON_MANIFOLD."""
        return find_twins(self.faces, len(self.vertices))

    @cached
    def edges(self) -> Indices:
        """(e, 2) each edge once. A non-manifold edge appears once for each of its faces."""
        return list_edges(self.faces, self.twins)

    @cached
    def edge_lengths(self) -> Floats:
        spans = np.empty(len(self.edges))
        _spans(self.vertices, self.edges, spans)
        return spans

    @cached
    def neighbours(self) -> Groups:
        """The vertices that share an edge with each vertex."""
        ends = self.edges.ravel()
        starts, positions = group_by(ends, len(self.vertices))
        return Groups(starts, ends[positions ^ 1])

    def graph(self, edge_values: Floats | None = None) -> sparse.csr_array:
        """The symmetric (n, n) matrix with one value for each of `edges`: 1 unless given."""
        count = len(self.vertices)
        values = np.ones(len(self.edges)) if edge_values is None else edge_values
        ends = self.edges.ravel(), self.edges[:, ::-1].ravel()
        return sparse.csr_array((np.repeat(values, 2), ends), shape=(count, count))

    @cached
    def components(self) -> Indices:
        """The number of the connected piece that each vertex belongs to."""
        return connected_groups(self.faces, len(self.vertices))

    @cached
    def rims(self) -> list[Indices]:
        """The loop of vertices around each open end or hole."""
        return rim_loops(self.faces, self.twins)

    @property
    def handles(self) -> int:
        """The genus of a manifold surface: how many tunnels and bridges it has."""
        euler = len(self.vertices) - len(self.edges) + len(self.faces) + len(self.rims)
        return int(self.components.max(initial=-1)) + 1 - euler // 2

    @cached
    def on_rim(self) -> Mask:
        """Whether each vertex lies on an open end or hole."""
        rim = np.flatnonzero(self.twins == RIM)
        mask = np.zeros(len(self.vertices), bool)
        mask[self.faces[rim // 3, rim % 3]] = mask[self.faces[rim // 3, (rim + 1) % 3]] = True
        return mask
