"""Long, thin faces, as CAD programs write them. Splitting their edges alone would give millions more."""

import numpy as np

from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.rewire import collapse_edges, flip_to_delaunay
from shapefilters.core.mesh.split import split_edges, subdivided

_GROWTH = np.log2(3)  # Halving a sliver's two long edges makes three slivers.
_BEARABLE = 16  # Up to this swelling, the edges are still quick to make.
_SHORT = 0.25  # In longest edges.


def _swelling(mesh: Mesh, longest: float) -> float:
    """The edges that splitting would make, over those that the surface has and needs."""
    made = ((mesh.edge_lengths[mesh.edge_lengths > longest] / longest) ** _GROWTH).sum()
    return float(made / (len(mesh.edges) + mesh.area / longest**2))


def densified(mesh: Mesh, longest: float) -> Mesh:
    """An oriented manifold with no edge above a length. Unlike `subdivided`, it is safe on any input.

    Slivers lose their short edges while their long ones are halved, which moves the surface by far less
    than that length.
    """
    has_slivers = _swelling(mesh, longest) > _BEARABLE
    while has_slivers and _swelling(mesh, longest) > 1:
        excess = len(mesh.vertices)
        while excess > len(mesh.vertices) // 20:
            short = np.argsort(mesh.edge_lengths)[: np.count_nonzero(mesh.edge_lengths < _SHORT * longest)]
            merged = collapse_edges(mesh, mesh.edges[short], len(short))
            mesh, excess = merged, len(mesh.vertices) - len(merged.vertices)
        mesh = flip_to_delaunay(split_edges(mesh, mesh.edge_lengths > mesh.edge_lengths.max() / 2))
    return subdivided(mesh, longest)
