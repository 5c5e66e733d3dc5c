"""A smooth deformation of the space around a surface, given by displacements at scattered nodes.

Nodes are linked through space, not along the mesh. So the two tables of a thin bone move together
and cannot collapse, and holes and loose pieces need no care.
"""

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import dots
from shapefilters.core.backends.backend import Array, Backend, Operator
from shapefilters.core.gpsa.patches import thinned
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree

_NODES_A_VERTEX = 6
_BENDING = 0.5  # The share of the energy that resists changes of strain, rather than strain itself.


class Lattice:
    """Nodes about `spacing` apart on a mesh."""

    def __init__(self, mesh: Mesh, spacing: float) -> None:
        from scipy.spatial import cKDTree

        nodes = mesh.vertices[thinned(mesh, spacing, alike=-np.inf)[0]]
        self.nodes = nodes = nodes[Tree(nodes).order]  # Neighbours in space become neighbours in memory.
        count = min(_NODES_A_VERTEX, len(nodes) - 1)
        distances, nearest = cKDTree(nodes).query(mesh.vertices, count + 1)
        # A node's weight fades to zero before the next one takes its place (Sumner et al. 2007).
        weights = (1 - (distances[:, :-1] / distances[:, -1:]) ** 2) ** 2 + 1e-9
        weights /= weights.sum(axis=1, keepdims=True)
        entries = weights.ravel(), nearest[:, :-1].ravel(), count * np.arange(len(weights) + 1)
        self.blend = sparse.csr_array(entries, shape=(len(weights), len(nodes)))  # From nodes to vertices.

        shared = (self.blend.T @ sparse.diags_array(mesh.weights) @ self.blend).tocoo()
        gaps = nodes[shared.row] - nodes[shared.col]
        # Scaled so that dᵀ·L·d is the mean of |∇d|² over the surface.
        links = (shared * (4 * shared.data.sum() / (shared.data @ dots(gaps, gaps)))).tocsr()
        self.masses = shared.sum(axis=1) + 1e-12
        self.laplacian = (sparse.diags_array(links.sum(axis=1)) - links).tocsr()

    def resistance(self, reach: float, backend: Backend) -> Operator:
        """The gradient of the elastic energy, under which a push spreads over about `reach`."""
        laplace = backend.operator(self.laplacian * reach**2)
        bending = backend.array(np.repeat(_BENDING / self.masses, 3))

        def resist(displacements: Array) -> Array:
            bent = bending * laplace(displacements).reshape(-1, len(bending))
            return laplace((1 - _BENDING) * displacements + bent.reshape(-1, 3))

        return resist

    def smoother(self, reach: float, backend: Backend) -> Operator:
        """(M + reach²·L)⁻¹, as in the Chamfer-Laplacian step."""
        return backend.solver(
            (sparse.diags_array(self.masses) + reach**2 * self.laplacian).tocsr(), self.nodes
        )
