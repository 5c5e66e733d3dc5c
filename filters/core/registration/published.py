"""The method of Scarpolini et al. (2023), with the details of the authors' code.

The displacement is (I + γL)⁻¹u, and uniform Adam (Nicolet et al. 2021) runs on u.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.backends.backend import Array, ChamferBackend, Operator
from shapefilters.core.backends.batches import Request
from shapefilters.core.backends.stacks import histories, joined
from shapefilters.core.compute import in_slices, thread_map
from shapefilters.core.registration.chamfer import Loss, Terms
from shapefilters.core.registration.operators import smoothing_system
from shapefilters.core.registration.pairing import Pairing
from shapefilters.core.registration.settings import PublishedSettings, Scale
from shapefilters.core.registration.surface import PreparedMesh
from shapefilters.core.transform import compose

_BLENDED = 128  # The Gaussian is cut off after so many vertices.
_EPSILON = 1e-8


def _blend(known: Points, wanted: Points, width: float) -> sparse.csr_array:
    """The Gaussian-weighted average that carries values from some points to others."""
    from scipy.spatial import cKDTree

    tree, count = cKDTree(known), min(_BLENDED, len(known))
    weights, columns = np.empty((len(wanted), count)), np.empty((len(wanted), count), np.int64)

    def fill(rows: slice) -> None:
        distances, columns[rows] = tree.query(wanted[rows], count)
        shares = np.exp((distances[:, :1] ** 2 - distances**2) / (2 * width**2))
        weights[rows] = shares / shares.sum(axis=1, keepdims=True)

    in_slices(fill, len(wanted), grain=512)
    starts = np.arange(len(wanted) + 1) * count
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(wanted), len(known)))


class _Resolution(NamedTuple):
    scale: Scale
    rest: Points
    rims: list[Indices]
    smooth: Operator


class _Target(NamedTuple):
    """All that a fit needs of one target."""

    rims: list[int]  # The source's that are paired.
    targets: list[tuple[Points, Terms]]  # At each resolution.


class Published:
    """Registers one source to any targets, from any threads. It keeps what they can share."""

    def __init__(self, source: PreparedMesh, settings: PublishedSettings, backend: ChamferBackend) -> None:
        self.source, self.settings, self.backend = source, settings, backend
        self.unit = source.mesh.radius / np.sqrt(3)
        self.normalise = compose(np.eye(3) / self.unit, -source.mesh.centroid / self.unit)
        self.resolutions = thread_map(self._resolution, settings.scales_for(len(source.mesh.vertices)))
        self.carries = [lambda moves: moves, *(self._carry(*pair) for pair in pairwise(self.resolutions))]

    def _resolution(self, scale: Scale) -> _Resolution:
        mesh, rims = self.source.resampled(scale.vertices)
        rest = mesh.transformed(self.normalise).vertices
        system = smoothing_system(mesh, 2 * scale.gamma, np.ones(len(rest)))
        return _Resolution(scale, rest, rims, self.backend.solver(system, rest))

    def _carry(self, coarse: _Resolution, fine: _Resolution) -> Operator:
        if coarse.scale.vertices == fine.scale.vertices:
            return lambda moves: moves
        return self.backend.operator(_blend(coarse.rest, fine.rest, self.settings.blend_width))

    def request(self, pairing: Pairing) -> Request:
        """Ask for the source's vertices on the target, in the source's frame, and the loss at each step."""
        into = self.normalise @ np.linalg.inv(pairing.matrix)

        def target(resolution: _Resolution) -> tuple[Points, Terms]:
            mesh, rims = pairing.target.resampled(resolution.scale.vertices)
            points = mesh.transformed(into).vertices
            return points, Terms.of(points, [rims[b] for _, b in pairing.rims], self.settings.end_weight)

        case = _Target([a for a, _ in pairing.rims], thread_map(target, self.resolutions))
        return Request(self._answer, case, tuple(case.rims))

    def _answer(self, batch: list[_Target]) -> list[tuple[Points, Floats]]:
        sizes = [len(self.source.mesh.vertices) + len(case.targets[-1][0]) for case in batch]
        return self.backend.in_batches(self._fit, batch, sizes)

    def _fit(self, batch: Sequence[_Target]) -> list[tuple[Points, Floats]]:
        backend, cases = self.backend, len(batch)
        moves = backend.array(np.zeros((cases * len(self.resolutions[0].rest), 3)))
        losses: list[Array] = []
        for k, ((scale, points, rims, smooth), carry) in enumerate(
            zip(self.resolutions, self.carries, strict=True)
        ):
            rest = joined(backend, [points] * cases)
            start = rest + carry(moves)
            own = Terms.of(points, [rims[a] for a in batch[0].rims], self.settings.end_weight)
            loss = Loss(start, own, [case.targets[k] for case in batch], backend)
            moves = self._descend(loss, start, smooth, scale, losses) - rest
        fitted = self.source.mesh.vertices + self.unit * backend.numpy(moves).reshape(cases, -1, 3)
        return list(zip(fitted, self.unit**2 * histories(backend, losses, cases), strict=True))

    def _descend(
        self, loss: Loss, start: Array, smooth: Operator, scale: Scale, losses: list[Array]
    ) -> Array:
        backend, betas = self.backend, (self.settings.beta1, self.settings.beta2)
        u, first, second = backend.array(np.zeros((3, loss.rows.cases, 3 * len(start) // loss.rows.cases)))
        decays, powers = backend.array(np.array(betas)), backend.array(np.ones(2))

        def step() -> Array:
            nonlocal u, first, second, powers
            value, gradient = loss(start + smooth(u.reshape(-1, 3)))
            gradient = smooth(gradient).reshape(u.shape)
            first += (1 - betas[0]) * (gradient - first)
            second += (1 - betas[1]) * (gradient * gradient - second)
            powers *= decays
            warm = 1 - powers
            largest = (backend.xp.amax(second, 1) / warm[1]) ** 0.5
            u -= (scale.step / warm[0] / (_EPSILON + largest))[:, None] * first
            return value

        advance = backend.repeated(step)
        losses += [advance() for _ in range(scale.iterations)]
        return start + smooth(u.reshape(-1, 3))
