"""The CPU back end: compiled kernels on numpy arrays, one case at a time. `backend` documents its methods."""

from collections.abc import Callable, Sequence
from types import ModuleType

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import Floats, Indices, Points, dots, sum_by
from shapefilters.core.backends import kernels, patch_kernels
from shapefilters.core.backends.backend import Operator, Patches, RestShape, Rows, Sites
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.topology import Groups
from shapefilters.core.search.tracker import Tracker
from shapefilters.core.search.tree import boxes_of

_BLOCK = 32  # Queries at a time: their scores stay in the cache, and BLAS in one thread.


def _packed(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Unsigned indices spare the kernels a test for negative ones at every entry."""
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data


class Cpu:
    name = "cpu"
    xp: ModuleType = np

    def batch_size(self, vertex_count: int) -> int:
        return 1

    def in_batches(self, function: Callable[[Sequence], list], cases: Sequence, sizes: Sequence[int]) -> list:
        return [function([case])[0] for case in cases]

    def repeated(self, step: Callable[[], Floats]) -> Callable[[], Floats]:
        return step

    def array(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values)

    def numpy(self, values: np.ndarray) -> np.ndarray:
        return values

    def floor(self, values: Floats) -> Indices:
        return np.floor(values).astype(np.int64)

    def take(self, values: Points, rows: Indices) -> Points:
        return values.take(rows, axis=0)

    def scatter(self, values: Points, rows: Indices, count: int) -> Points:
        return sum_by(rows, values, count)

    def dots(self, first: Points, second: Points, rows: Rows) -> Floats:
        return np.einsum("ij,ij", first, second)[None]

    def medians(self, *parts: tuple[Floats, Rows]) -> Floats:
        return np.median(np.concatenate([values for values, _ in parts]), keepdims=True)

    def operator(self, matrix: sparse.csr_array) -> Operator:
        packed, count = _packed(matrix), matrix.shape[0]

        def multiply(points: Points) -> Points:
            out = np.empty((count, 3))
            kernels.multiply(*packed, points, out)
            return out

        return multiply

    def solver(self, matrix: sparse.csr_array, points: Points) -> Operator:
        from scipy.sparse.linalg import splu

        # Without pivoting, SuperLU's factors of a symmetric matrix are L and D·Lᵀ.
        factors = splu(matrix.T, "MMD_AT_PLUS_A", 0.0, relax=1, panel_size=1, options={"SymmetricMode": True})
        lower = _packed(factors.L - sparse.eye_array(matrix.shape[0], format="csc"))
        pivots, place, order = (
            factors.U.diagonal(),
            factors.perm_c.astype(np.int64),
            np.argsort(factors.perm_c),
        )

        def solve(values: Points) -> Points:
            ordered = values.take(order, axis=0)
            kernels.substitute(*lower, pivots, ordered)
            return ordered.take(place, axis=0)

        return solve

    def normals(self, mesh: Mesh) -> Operator:
        def normals(points: Points) -> Points:
            out = np.zeros(points.shape)
            kernels.normals(points, mesh.faces, out)
            return out

        return normals

    def searcher(self, points: Points, rows: Rows, query_rows: Rows) -> Callable[[Points, Points], Indices]:
        return Tracker(points).nearest

    def nearest(self, queries: Sites, sites: Sites, turn: float) -> Indices:
        # In so many dimensions, and so far apart, one matrix product is quicker than a tree.
        asked, known = (
            np.hstack([s.points - sites.points[0], turn * s.normals, s.marks]) for s in (queries, sites)
        )
        asked, known = (
            np.column_stack([asked, np.ones(len(asked))]),
            np.vstack([known.T, -dots(known, known) / 2]),
        )
        return np.concatenate(
            [(asked[k : k + _BLOCK] @ known).argmax(axis=1) for k in range(0, len(asked), _BLOCK)]
        )

    def track(self, queries: Sites, sites: Sites, turn: float, ring: Groups, found: Indices) -> None:
        kernels.walk(*queries[:3], *sites[:3], float(turn), *ring, found)

    def match(self, queries: Patches, patches: Patches, turn: float, found: Indices) -> Floats:
        costs = np.empty(len(found))
        patch_kernels.nearest(*queries[:2], *patches[:2], boxes_of(patches.points), float(turn), found, costs)
        return costs

    def pull(
        self, source: Sites, target: Sites, forward: Indices, backward: Indices, slack: float
    ) -> tuple[Points, Floats]:
        out = np.zeros(source.points.shape)
        sites = source.points, source.leeway, target.points, target.normals, target.leeway
        return out, np.array([kernels.pull(*sites, forward, backward, float(slack), out)])

    def guides(self, normals: Points, wanted: Points, forward: Indices) -> Points:
        out = np.empty(normals.shape)
        kernels.guides(normals, wanted, forward, out)
        return out

    def relaxer(self, rest: RestShape) -> Callable[[Points, Points, Points, Floats, float], None]:
        def relax(points: Points, means: Points, guides: Points, rates: Floats, firmness: float) -> None:
            pressed = np.zeros((len(points), 6))
            kernels.press(points, rest.faces, guides, rest.areas, pressed)
            kernels.relax(points, means, rest.bias, guides, rates, pressed, float(firmness))

        return relax

    def springs(
        self, own: Patches, other: Patches, found: Indices, returns: Indices, trust: Floats, stray: float,
        forward: bool, stiffness: Floats, force: Points,
    ) -> None:  # fmt: skip
        patch_kernels.springs(own[:4], other[:4], found, returns, trust, stray, forward, stiffness, force)

    def stretch(self, stiffness: Floats, moves: Points) -> Points:
        patch_kernels.stretch(stiffness, moves)
        return moves
