"""The torch back end. `backend` documents its methods.

All is in double precision, and added up in a fixed order, so it repeats the CPU's result and its own.
"""

import os
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from shapefilters.core.arrays import Faces, Points
from shapefilters.core.backends.backend import Operator, Patches, RestShape, Sites
from shapefilters.core.backends.gpu import forces
from shapefilters.core.backends.gpu.linear import for_each_case, inverse_product, sparse_product
from shapefilters.core.backends.gpu.running import Runner
from shapefilters.core.backends.kernels import TINY
from shapefilters.core.backends.stacks import Stack
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.topology import Groups, group_by


def _features(sites: Sites | Patches, turn: float) -> Tensor:
    marks = [sites.marks] if isinstance(sites, Sites) else []
    return torch.cat([sites.points, turn * sites.normals, *marks], 1)


def _table(values: Tensor, rows: Stack, fill: float) -> Tensor:
    """A value for each row, as a line for each case. Short lines are filled up."""
    if (longest := int(rows.sizes.max())) == rows.sizes.min():
        return values.view(rows.cases, longest)
    places = rows.bounds[:-1, None] + torch.arange(longest, device=values.device)
    return torch.where(places < rows.bounds[1:, None], values[places.clamp(max=rows.total - 1)], fill)


def _around(faces: Faces, count: int, per_face: int) -> sparse.csr_array:
    """The matrix that adds up at each vertex the values of its faces (1 each) or of its corners (3)."""
    starts, corners = group_by(faces.ravel(), count)
    entries = np.ones(len(corners)), corners * per_face // 3, starts
    return sparse.csr_array(entries, shape=(count, per_face * len(faces)))


class Torch(Runner):
    xp: ModuleType = torch

    def __init__(self, name: str) -> None:
        super().__init__(name)
        with_triton = self.device.type == "cuda" or os.environ.get("TRITON_INTERPRET") == "1"
        self.searches = import_module(f"{__package__}.{'triton' if with_triton else 'host'}_search")
        # Torch loads its linear algebra at the first call, and fails if two threads make that call together.
        torch.linalg.cholesky(self.array(np.ones((1, 1))))

    def array(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(self.device)

    def numpy(self, values: Tensor) -> np.ndarray:
        return values.cpu().numpy()

    def floor(self, values: Tensor) -> Tensor:
        return values.floor().long()

    def take(self, values: Tensor, rows: Tensor) -> Tensor:
        return values[rows]

    def scatter(self, values: Tensor, rows: Tensor, count: int) -> Tensor:
        return forces.scatter(values, rows, count)

    def dots(self, first: Tensor, second: Tensor, rows: Stack) -> Tensor:
        return _table((first * second).sum(1), rows, 0.0).sum(1)

    def medians(self, *parts: tuple[Tensor, Stack]) -> Tensor:
        ordered = torch.cat([_table(values, rows, torch.inf) for values, rows in parts], 1).sort(1).values
        counts = torch.stack([rows.bounds.diff() for _, rows in parts]).sum(0)
        return ordered.gather(1, torch.stack([(counts - 1) // 2, counts // 2], 1)).mean(1)

    def operator(self, matrix: sparse.csr_array) -> Operator:
        return for_each_case(sparse_product(matrix, self.device), matrix.shape[1])

    def solver(self, matrix: sparse.csr_array, points: Points) -> Operator:
        try:
            return for_each_case(inverse_product(matrix, points, self.device), len(points))
        except torch.OutOfMemoryError:
            raise self.too_small() from None

    def normals(self, mesh: Mesh) -> Operator:
        count = len(mesh.vertices)
        faces, around = self.array(mesh.faces), self.operator(_around(mesh.faces, count, 1))

        def normals(points: Tensor) -> Tensor:
            sides = points.view(-1, count, 3)[:, faces].diff(dim=2)
            sums = around(torch.linalg.cross(sides[:, :, 0], sides[:, :, 1]).reshape(-1, 3))
            return sums * (forces.dot(sums, sums) + TINY).rsqrt()

        return normals

    def searcher(self, points: Tensor, rows: Stack, query_rows: Stack) -> Callable[[Tensor, Tensor], Tensor]:
        found = rows.firsts(query_rows)

        def nearest(queries: Tensor, points: Tensor) -> Tensor:
            self.searches.search(queries, query_rows, points, rows, found)
            return found

        return nearest

    def nearest(self, queries: Sites, sites: Sites, turn: float) -> Tensor:
        self.match(queries, sites, turn, found := sites.rows.firsts(queries.rows))
        return found

    def track(self, queries: Sites, sites: Sites, turn: float, ring: Groups, found: Tensor) -> None:
        self.searches.walk(_features(queries, turn), _features(sites, turn), ring, found)

    def match(self, queries: Patches | Sites, patches: Patches | Sites, turn: float, found: Tensor) -> Tensor:
        asked, known = _features(queries, turn), _features(patches, turn)
        return self.searches.search(asked, queries.rows, known, patches.rows, found)

    def pull(
        self, source: Sites, target: Sites, forward: Tensor, backward: Tensor, slack: float
    ) -> tuple[Tensor, Tensor]:
        ahead = target.points[forward] - source.points, target.normals[forward], target.leeway[forward]
        behind = target.points - source.points[backward], target.normals, source.leeway[backward]
        count = len(forward) // source.rows.cases
        shares = count / target.rows.bounds.diff().double()[target.rows.case, None]
        sums = forces.scatter(shares * forces.pulls(*behind, slack), backward, len(forward))
        sums += forces.pulls(*ahead, slack)
        return sums[:, :3] / sums[:, 3:4].clamp(min=1), sums[:, 4].view(-1, count).mean(1)

    def guides(self, normals: Tensor, wanted: Tensor, forward: Tensor) -> Tensor:
        return forces.guides(normals, wanted[forward])

    def relaxer(self, rest: RestShape) -> Callable[[Tensor, Tensor, Tensor, Tensor, float], None]:
        count = len(rest.bias)
        corners = _around(rest.faces, count, 3)
        around = self.operator(corners)
        faces, areas, bias = map(self.array, (rest.faces, rest.areas[:, None, None], rest.bias))
        per_area = self.array(1 / (corners @ np.repeat(rest.areas, 3)[:, None] + TINY))

        def relax(points: Tensor, means: Tensor, guides: Tensor, rates: Tensor, firmness: float) -> None:
            tension = (means - points).view(-1, count, 3) - bias
            guides = guides.view(-1, count, 3)
            pressures = forces.pressures(points.view(-1, count, 3)[:, faces], guides[:, faces], areas)
            pressed = around(pressures.flatten(0, 2)).view(len(guides), count, -1)
            steps = forces.relaxation(tension, guides, pressed, firmness * per_area)
            points.addcmul_(rates[:, None], steps.view(-1, 3))

        return relax

    def springs(
        self, own: Patches, other: Patches, found: Tensor, returns: Tensor, trust: Tensor, stray: float,
        forward: bool, stiffness: Tensor, force: Tensor,
    ) -> None:  # fmt: skip
        springs = forces.springs(own, other, found, returns, trust, stray, forward)
        springs = springs if forward else forces.scatter(springs, found, len(force))
        stiffness += springs[:, :3]
        force += springs[:, 3]

    def stretch(self, stiffness: Tensor, moves: Tensor) -> Tensor:
        return (stiffness * moves[:, None]).sum(2)
