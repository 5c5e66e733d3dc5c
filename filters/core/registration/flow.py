"""The default method: the paper's energy, minimised by few, large, smoothed steps.

A step matches the vertices of both surfaces to the other, pulls the source across the target's
tangent planes, smooths that pull by (W + γL)⁻¹, and lets each vertex slide back to its old place
among its neighbours. Everything happens in the frame of the source.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, dots
from shapefilters.core.backends.backend import Array, Backend, Fabric, Operator, Sites
from shapefilters.core.backends.batches import Request
from shapefilters.core.backends.stacks import histories
from shapefilters.core.compute import thread_map
from shapefilters.core.registration.levels import Level, nominal_count
from shapefilters.core.registration.matching import TARGET_FROM, Matcher, Tier, sites_of
from shapefilters.core.registration.operators import neighbour_average, smoothing_system
from shapefilters.core.registration.pairing import Pairing
from shapefilters.core.registration.rails import Rails, Tracks
from shapefilters.core.registration.settings import Settings, Stage
from shapefilters.core.registration.surface import Surface

_SPREADING_SWEEPS = 12  # To spread a level's displacements over the two or three rings between its vertices.
_NO_TUBES = 0.3  # Normals tell the sides of a tube apart. On bones, so much weight on them misleads.
_LEAST_AREA = 0.02  # Added to the area of each face at rest, as a share of the mean.


class _Sheet:
    """A level of the source as a rubber sheet, with its operators."""

    def __init__(self, level: Level, backend: Backend) -> None:
        mesh, average = level.mesh, neighbour_average(level.mesh)
        bias = average @ mesh.vertices - mesh.vertices
        bias -= mesh.vertex_normals * dots(bias, mesh.vertex_normals)[:, None]
        self.fabric = Fabric(
            mesh.faces, mesh.face_areas + _LEAST_AREA * mesh.face_areas.mean(), average, bias
        )
        self.average, self.normals = backend.operator(average), backend.normals(mesh)
        self.relax = backend.relaxer(self.fabric)


@dataclass(frozen=True)
class _Aim:
    """All that a fit needs of one target."""

    target: Surface
    sites: dict[int, Sites]  # By depth.
    tracks: Tracks
    rims: list[int]  # The source's that are paired.
    effort: float
    patience: int


def _at_effort(stage: Stage, any_effort: bool, patience: int) -> Stage:
    if stage.level:
        return replace(stage, search=stage.search if any_effort else 0)
    return replace(stage, search=stage.search if any_effort else stage.steps, steps=patience * stage.steps)


class Flow:
    """Registers one source to any targets, from any threads. It holds what they share."""

    def __init__(self, source: Surface, settings: Settings, backend: Backend) -> None:
        self.source, self.settings, self.backend = source, settings, backend
        last = settings.stages[-1]
        finer = range(last.level + 1, len(source.levels))
        self.stages = settings.stages + tuple(replace(last, level=depth) for depth in finer)
        if len(source.ends) < 2:
            self.stages = tuple(replace(stage, normals=_NO_TUBES * stage.normals) for stage in self.stages)
        self.depths = range(max(self.stages[-1].level, TARGET_FROM) + 1)
        self.sheets = {level: _Sheet(level, backend) for level in source.levels}
        keys = sorted({(stage.level, stage.stiffness) for stage in self.stages})
        self.smoothers = dict(zip(keys, thread_map(lambda key: self._smoother(*key), keys), strict=True))
        self._own_sites: dict[tuple, dict[int, Sites]] = {}
        tiers = self._own_tiers(source.ends, False, 1, self.depths[: TARGET_FROM + 1])
        self.idle_pulls = [self._idle_pull(stage, tiers) for stage in self.stages]

    def _idle_pull(self, stage: Stage, tiers: list[Tier]) -> Array:
        """The pull of the source on itself, which comes of matching two of its levels, and is no signal."""
        if stage.level >= TARGET_FROM:
            return None
        matcher = self._matcher(stage, np.zeros(1), tiers, tiers)
        matcher.search(matcher.rest)
        return matcher.pull(matcher.rest)[0]

    def _smoother(self, depth: int, stiffness: float) -> Operator:
        """(W + γL)⁻¹ · W. A level with fewer vertices than usual is smoothed over the same length."""
        if not stiffness:
            return lambda pull: pull
        level = self.source.level(depth)
        weights = np.where(np.isin(level.rim, self.source.ends), self.settings.rim_weight, 1.0)
        system = smoothing_system(level.mesh, stiffness * len(level) / nominal_count(depth), weights)
        solve = self.backend.solver(system, level.mesh.vertices)
        weighted = self.backend.array(np.repeat(weights, 3))
        return lambda pull: solve((weighted * pull.reshape(-1, len(weighted))).reshape(-1, 3))

    def _sites(
        self, surface: Surface, depths: range, rims: list[int], matrix: Matrix, marked: bool
    ) -> dict[int, Sites]:
        with_ends = {
            d for s in self.stages if s.ends and marked for d in (s.level, max(s.level, TARGET_FROM))
        }
        return {d: sites_of(surface, d, rims, matrix, self.source, d in with_ends) for d in depths}

    def _tiers(self, surfaces: list[Surface], sites: list[dict[int, Sites]], depths: range) -> list[Tier]:
        return [
            Tier([s.level(d) for s in surfaces], [own[d] for own in sites if d in own], self.backend)
            for d in depths
        ]

    def _own_tiers(self, rims: list[int], marked: bool, cases: int, depths: range) -> list[Tier]:
        if (key := (*rims, marked, depths)) not in self._own_sites:
            self._own_sites[key] = self._sites(self.source, depths, rims, np.eye(4), marked)
        return self._tiers([self.source] * cases, [self._own_sites[key]] * cases, depths)

    def _matcher(self, stage: Stage, efforts: Floats, own: list[Tier], other: list[Tier]) -> Matcher:
        tiers = own[stage.level], other[max(stage.level, TARGET_FROM)], other[stage.level]
        return Matcher(self.source, stage, efforts, *tiers)

    def request(self, pairing: Pairing, effort: float, patience: int = 1) -> Request:
        """Ask for the source's vertices on the target, and the Chamfer distance before each step.

        `effort`, from 0 to 1, is how hard branches are drawn to their partners, and the mesh relaxed.
        That keeps unlike shapes from tangling, and costs like ones some anatomical accuracy.
        The coarsest stages take `patience` times their steps.
        """
        own, other = [a for a, _ in pairing.rims], [b for _, b in pairing.rims]
        into, depths = np.linalg.inv(pairing.matrix), self.depths[TARGET_FROM:]
        sites = self._sites(pairing.target, depths, other, into, effort > 0)
        for depth in depths:
            _ = pairing.target.level(depth).mesh.neighbours  # Made now, in the case's own thread.
        aim = _Aim(pairing.target, sites, Tracks.of(self.source, pairing), own, effort, patience)
        return Request(self._answer, aim, (*own, effort > 0, patience))

    def _answer(self, aims: list[_Aim]) -> list[tuple[Points, Floats]]:
        sizes = [len(self.source.mesh.vertices) + len(aim.target.mesh.vertices) for aim in aims]
        return self.backend.in_batches(self._fit, aims, sizes)

    def _fit(self, aims: Sequence[_Aim]) -> list[tuple[Points, Floats]]:
        backend, first, efforts = self.backend, aims[0], np.array([aim.effort for aim in aims])
        own = self._own_tiers(first.rims, first.effort > 0, len(aims), self.depths)
        other = self._tiers([aim.target for aim in aims], [aim.sites for aim in aims], self.depths)
        rails = Rails(self.source, first.rims, [aim.tracks for aim in aims], backend)
        rails.take(own[0].level, self.sheets[own[0].level].fabric, own[0].rows)
        points, matcher, depth = own[0].sites.points + 0.0, None, 0
        losses: list[Array] = []
        for planned, idle in zip(self.stages, self.idle_pulls, strict=True):
            stage = _at_effort(planned, first.effort > 0, first.patience)
            while depth < stage.level:
                points = self._spread(own[depth], own[depth + 1], points, rails)
                depth += 1
            last, matcher = matcher, self._matcher(stage, efforts, own, other)
            if last:
                matcher.go_on_from(last)
            relaxations = stage.relaxation * (np.ones(len(aims)) if stage.level else (1 + efforts) / 2)
            rates = backend.array(relaxations)[matcher.rest.rows.case]
            rates[rails.members] = 0.0
            idle = 0.0 if idle is None else backend.xp.concatenate([idle] * len(aims))
            losses += self._run(stage, points, matcher, rails, rates, idle)
        points[rails.members] = rails.places
        return list(zip(own[depth].rows.split(points), histories(backend, losses, len(aims)), strict=True))

    def _run(
        self, stage: Stage, points: Array, matcher: Matcher, rails: Rails, rates: Array, idle: Array
    ) -> list[Array]:
        """Move the points in place, and give the losses of each step."""
        backend, rest, sheet = self.backend, matcher.rest, self.sheets[self.source.level(stage.level)]
        smooth, velocity = self.smoothers[stage.level, stage.stiffness], backend.xp.zeros_like(points)

        def source() -> Sites:
            return rest._replace(points=points, normals=sheet.normals(points))

        def step() -> Array:
            nonlocal points, velocity
            sites = source()
            pull, loss = matcher.pull(sites)
            pull -= idle
            rails.follow(points)
            pull[rails.members] = rails.places - points[rails.members]
            recoil = stage.spring * (points - rest.points) if stage.spring else 0.0
            move = pull + recoil
            for _ in range(stage.passes):
                move = smooth(move)
            velocity *= self.settings.momentum
            velocity += move - recoil
            points += velocity
            guides = backend.guides(sites.normals, matcher.target.normals, matcher.forward)
            for _ in range(stage.sweeps):
                sheet.relax(points, guides, rates, stage.firmness)
            return loss

        advance, losses = backend.repeated(step), []
        for count in range(stage.steps):
            if stage.search and count % stage.search == 0:
                matcher.search(source())
            losses.append(advance())
        return losses

    def _spread(self, coarse: Tier, fine: Tier, points: Array, rails: Rails) -> Array:
        """Positions on a finer level, by interpolating the displacements of a coarser one."""
        if coarse.level is fine.level:
            return points
        sheet, pins = self.sheets[fine.level], fine.standing_for(coarse)
        rails.take(fine.level, sheet.fabric, fine.rows)
        rest = fine.sites.points
        known, onto_rims = points - rest[pins], rails.places - rest[rails.members]
        moves = known[coarse.standing_for(fine)]
        for _ in range(_SPREADING_SWEEPS):
            moves[pins], moves[rails.members] = known, onto_rims
            moves = sheet.average(moves)
        moves[rails.members] = onto_rims
        return rest + moves
