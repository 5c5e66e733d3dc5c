"""Uniform remeshing to a given number of vertices.

As in Valette's clustering, the result approximates a centroidal Voronoi tessellation. Here the
clusters grow by merging the nearest neighbours along edges, so the topology cannot change, and
Lloyd's steps then centre each vertex in its cell. Vertices lie on the input, and rims on its rims.
"""

import numpy as np

from shapefilters.core.arrays import Faces, Floats, Indices, Mask, Points, dots, normalised
from shapefilters.core.compute import kernel
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.repair import manifold
from shapefilters.core.mesh.rewire import collapse_edges, flip_to_delaunay
from shapefilters.core.mesh.slivers import densified
from shapefilters.core.mesh.split import split_edges
from shapefilters.core.mesh.topology import RIM
from shapefilters.core.search import Tree

MOST_VERTICES = 20_000_000  # Far above any scan, and within a workstation's memory.
_ROUNDS, _STEPS = 3, 4  # Lloyd's steps cost far less than the return to the surface that ends a round.
_LONGEST = 4 / 3  # In target edge lengths (Botsch and Kobbelt 2004).
_CORNER = np.cos(np.radians(60))  # A rim vertex that turns more sharply stays where it is.


def remesh(mesh: Mesh, vertex_count: int) -> Mesh:
    """The same surface as `vertex_count` evenly spaced vertices; more only if its shape allows no fewer."""
    if not len(mesh.faces):
        raise DegenerateInput("A point cloud cannot be remeshed: reconstruct its surface first.")
    mesh = manifold(mesh)
    if not mesh.area > 0:
        raise DegenerateInput("The mesh has no area.")
    surface = _Projector(mesh)
    edge = mesh.even_edge(vertex_count)
    for _ in range(_ROUNDS):
        mesh = flip_to_delaunay(_merge_nearest(_refine(mesh, _LONGEST * edge, vertex_count), vertex_count))
        mesh = flip_to_delaunay(surface.follow(mesh, _cell_centres(mesh)))
    return mesh


def _refine(mesh: Mesh, longest: float, vertex_count: int) -> Mesh:
    mesh = densified(mesh, longest)
    while (lacking := vertex_count - len(mesh.vertices)) > 0:
        long = np.zeros(len(mesh.edges), bool)
        long[np.argsort(-mesh.edge_lengths)[:lacking]] = True
        mesh = split_edges(mesh, long)
    return mesh


def _merge_nearest(mesh: Mesh, vertex_count: int) -> Mesh:
    reach = 2  # Only the shortest edges are candidates, and more of them once those are stuck.
    while (excess := len(mesh.vertices) - vertex_count) > 0:
        candidates = min(reach * excess, max(reach, 2) * len(mesh.edges) // 4)
        edges = mesh.edges[np.argsort(mesh.edge_lengths)[:candidates]]
        straightness = _straightness(mesh)[edges]
        edges = np.where(straightness[:, :1] < straightness[:, 1:], edges[:, ::-1], edges)
        merged = collapse_edges(mesh, np.ascontiguousarray(edges), excess)
        if len(mesh.vertices) - len(merged.vertices) <= excess // 10:
            if candidates >= len(mesh.edges):
                return merged
            merged, reach = flip_to_delaunay(merged), 4 * reach
        mesh = merged
    return mesh


def _along_rims(mesh: Mesh) -> tuple[Indices, Indices, Indices]:
    """Each rim vertex's predecessor, itself, and its successor."""
    face, corner = np.divmod(np.flatnonzero(mesh.twins == RIM), 3)
    tails, heads = mesh.faces[face, corner], mesh.faces[face, (corner + 1) % 3]
    before = np.empty(len(mesh.vertices), np.int64)
    before[heads] = tails
    return before[tails], tails, heads


def _straightness(mesh: Mesh) -> Floats:
    """The cosine of the rim's turn at each vertex; 2 off the rims."""
    before, rim, after = _along_rims(mesh)
    points = mesh.vertices
    straightness = np.full(len(points), 2.0)
    straightness[rim] = dots(
        normalised(points[rim] - points[before]), normalised(points[after] - points[rim])
    )
    return straightness


@kernel
def _lloyd_step(vertices: Points, faces: Faces, normals: Points, fixed: Mask) -> None:
    """Move each vertex to the centroid of the faces around it, within its tangent plane."""
    sums = np.zeros((len(vertices), 4))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        squared = 0.0
        for i, j in ((0, 1), (1, 2), (2, 0)):
            part = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            squared += (part - (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])) ** 2
        area = np.sqrt(squared)
        for corner in (a, b, c):
            sums[corner, 3] += area
            for k in range(3):
                sums[corner, k] += area * (vertices[a, k] + vertices[b, k] + vertices[c, k]) / 3
    for v in range(len(vertices)):
        if sums[v, 3] > 0 and not fixed[v]:
            height = 0.0
            for k in range(3):
                height += (sums[v, k] / sums[v, 3] - vertices[v, k]) * normals[v, k]
            for k in range(3):
                vertices[v, k] = sums[v, k] / sums[v, 3] - height * normals[v, k]


def _cell_centres(mesh: Mesh) -> Points:
    """Lloyd's steps, within the tangent planes, and along the rims."""
    points, (before, rim, after) = mesh.vertices.copy(), _along_rims(mesh)
    along = normalised(points[after] - points[before]) * (_straightness(mesh)[rim] > _CORNER)[:, None]
    for _ in range(_STEPS):
        _lloyd_step(points, mesh.faces, mesh.vertex_normals, mesh.on_rim)
        points[rim] += along * dots((points[before] + points[after]) / 2 - points[rim], along)[:, None] / 2
    return points


class _Projector:
    """The input, as something to stay on."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.faces = mesh, Tree(mesh)
        _, tails, heads = _along_rims(mesh)
        self.rims = Tree(Mesh(mesh.vertices, np.column_stack([tails, heads, tails]))) if len(tails) else None

    def follow(self, mesh: Mesh, goals: Points) -> Mesh:
        """Move vertices to the input near their goals, but not to a thin part's far side, or over a face."""
        nearest = self.faces.nearest(goals)
        moved = nearest.interpolate(self.mesh.vertices)
        stays = dots(self.mesh.face_normals[nearest.index], mesh.vertex_normals) < 0
        if self.rims:
            moved[mesh.on_rim] = self.rims.nearest(goals[mesh.on_rim]).interpolate(self.mesh.vertices)
            stays &= ~mesh.on_rim
        while True:
            result = mesh.with_vertices(np.where(stays[:, None], mesh.vertices, moved))
            overturned = mesh.faces[dots(result.face_normals, mesh.face_normals) < 0]
            if stays[overturned].all():
                return result
            stays[overturned] = True
