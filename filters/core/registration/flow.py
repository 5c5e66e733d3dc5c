"""The default method: the paper's energy, minimised by few, large, smoothed steps.

A step matches the vertices of both surfaces to the other, pulls the source across the target's
tangent planes, smooths that pull by (W + γL)⁻¹, and lets each vertex slide back to its old place
among its neighbours. Everything happens in the frame of the source. `schedule` says how many steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points
from shapefilters.core.backends.backend import Array, FlowBackend, Operator, Sites
from shapefilters.core.backends.batches import Request
from shapefilters.core.backends.stacks import histories
from shapefilters.core.compute import thread_map
from shapefilters.core.registration.levels import nominal_count
from shapefilters.core.registration.matching import TARGET_FROM, Matcher, StackedLevel, sites_of
from shapefilters.core.registration.membrane import Membrane
from shapefilters.core.registration.pairing import Pairing
from shapefilters.core.registration.rim_constraint import RimConstraint, RimCurves
from shapefilters.core.registration.schedule import at_effort, relaxation_rates, stages_for
from shapefilters.core.registration.settings import Settings, Stage
from shapefilters.core.registration.surface import PreparedMesh

_SPREADING_SWEEPS = 12  # To spread a level's displacements over the two or three rings between its vertices.


@dataclass(frozen=True)
class _Target:
    """All that a fit needs of one target."""

    surface: PreparedMesh
    sites: dict[int, Sites]  # By depth.
    curves: RimCurves
    rims: list[int]  # The source's that are paired.
    effort: float
    patience: int


class Flow:
    """Registers one source to any targets, from any threads. It holds what they share."""

    def __init__(self, source: PreparedMesh, settings: Settings, backend: FlowBackend) -> None:
        self.source, self.settings, self.backend = source, settings, backend
        self.stages = stages_for(source, settings)
        self.depths = range(max(self.stages[-1].level, TARGET_FROM) + 1)
        self.membranes = {level: Membrane(level, backend) for level in source.levels}
        keys = sorted({(stage.level, stage.stiffness) for stage in self.stages})
        self.smoothers = dict(zip(keys, thread_map(lambda key: self._smoother(*key), keys), strict=True))
        self._own_sites: dict[tuple, dict[int, Sites]] = {}
        levels = self._own_levels(source.ends, False, 1, self.depths[: TARGET_FROM + 1])
        self.self_pulls = [self._self_pull(stage, levels) for stage in self.stages]

    def request(self, pairing: Pairing, effort: float, patience: int = 1) -> Request:
        """Ask for the source's (n, 3) vertices on the target, and the Chamfer distance before each step.

        Both are in the source's frame and unit, the distance squared. `schedule` explains the last two.
        """
        own, other = [a for a, _ in pairing.rims], [b for _, b in pairing.rims]
        into, depths = np.linalg.inv(pairing.matrix), self.depths[TARGET_FROM:]
        sites = self._sites(pairing.target, depths, other, into, effort > 0)
        for depth in depths:
            _ = pairing.target.level(depth).mesh.neighbours  # Made now, in the case's own thread.
        target = _Target(pairing.target, sites, RimCurves.of(self.source, pairing), own, effort, patience)
        return Request(self._answer, target, (*own, effort > 0, patience))

    def _answer(self, targets: list[_Target]) -> list[tuple[Points, Floats]]:
        sizes = [len(self.source.mesh.vertices) + len(target.surface.mesh.vertices) for target in targets]
        return self.backend.in_batches(self._fit, targets, sizes)

    def _fit(self, targets: Sequence[_Target]) -> list[tuple[Points, Floats]]:
        """Go through the stages with a batch, from coarse to fine."""
        first, cases, efforts = targets[0], len(targets), np.array([t.effort for t in targets])
        own = self._own_levels(first.rims, first.effort > 0, cases, self.depths)
        other = self._stacked([t.surface for t in targets], [t.sites for t in targets], self.depths)
        rims = RimConstraint(self.source, first.rims, [t.curves for t in targets], self.backend)
        rims.take(self.membranes[own[0].level], own[0].rows)
        points, matcher, depth = own[0].sites.points + 0.0, None, 0
        losses: list[Array] = []
        for planned, self_pull in zip(self.stages, self.self_pulls, strict=True):
            stage = at_effort(planned, first.effort > 0, first.patience)
            while depth < stage.level:
                points, depth = self._prolonged(own[depth], own[depth + 1], points, rims), depth + 1
            matcher = self._matcher(stage, efforts, own, other, matcher)
            losses += self._run(stage, points, matcher, rims, relaxation_rates(stage, efforts), self_pull)
        points[rims.members] = rims.places
        return list(zip(own[depth].rows.split(points), histories(self.backend, losses, cases), strict=True))

    def _run(
        self, stage: Stage, points: Array, matcher: Matcher, rims: RimConstraint, rates: Floats,
        self_pull: Array | None,
    ) -> list[Array]:  # fmt: skip
        """Move the points in place through one stage, and give the losses of each step."""
        backend, rest, membrane = self.backend, matcher.rest, self.membranes[self.source.level(stage.level)]
        smooth, velocity = self.smoothers[stage.level, stage.stiffness], backend.xp.zeros_like(points)
        no_signal = 0.0 if self_pull is None else backend.xp.concatenate([self_pull] * len(rates))
        vertex_rates = backend.array(rates)[rest.rows.case]
        vertex_rates[rims.members] = 0.0

        def source() -> Sites:
            return rest._replace(points=points, normals=membrane.normals(points))

        def move(pull: Array) -> None:
            nonlocal points, velocity
            recoil = stage.spring * (points - rest.points) if stage.spring else 0.0
            smoothed = pull + recoil
            for _ in range(stage.passes):
                smoothed = smooth(smoothed)
            velocity *= self.settings.momentum
            velocity += smoothed - recoil
            points += velocity

        def relax(normals: Array) -> None:
            guides = backend.guides(normals, matcher.target.normals, matcher.forward)
            for _ in range(stage.sweeps):
                membrane.relax(points, guides, vertex_rates, stage.firmness)

        def step() -> Array:
            sites = source()
            pull, loss = matcher.pull(sites)
            pull -= no_signal
            rims.constrain(points, pull)
            move(pull)
            relax(sites.normals)
            return loss

        advance, losses = backend.repeated(step), []
        for count in range(stage.steps):
            if stage.search and count % stage.search == 0:
                matcher.search(source())
            losses.append(advance())
        return losses

    def _prolonged(
        self, coarse: StackedLevel, fine: StackedLevel, points: Array, rims: RimConstraint
    ) -> Array:
        """Positions on a finer level, by interpolating the displacements of a coarser one."""
        if coarse.level is fine.level:
            return points
        membrane, pins = self.membranes[fine.level], fine.standing_for(coarse)
        rims.take(membrane, fine.rows)
        rest = fine.sites.points
        known, onto_rims = points - rest[pins], rims.places - rest[rims.members]
        moves = known[coarse.standing_for(fine)]
        for _ in range(_SPREADING_SWEEPS):
            moves[pins], moves[rims.members] = known, onto_rims
            moves = membrane.average(moves)
        moves[rims.members] = onto_rims
        return rest + moves

    def _self_pull(self, stage: Stage, levels: list[StackedLevel]) -> Array | None:
        """The pull of the source on itself, which comes of matching two of its levels, and is no signal."""
        if stage.level >= TARGET_FROM:
            return None
        matcher = self._matcher(stage, np.zeros(1), levels, levels, None)
        matcher.search(matcher.rest)
        return matcher.pull(matcher.rest)[0]

    def _smoother(self, depth: int, stiffness: float) -> Operator:
        """A level with fewer vertices than usual is smoothed over the same length."""
        level = self.source.level(depth)
        weights = np.where(np.isin(level.rim, self.source.ends), self.settings.rim_weight, 1.0)
        return self.membranes[level].smoother(stiffness * len(level) / nominal_count(depth), weights)

    def _sites(
        self, surface: PreparedMesh, depths: range, rims: list[int], matrix: Matrix, marked: bool
    ) -> dict[int, Sites]:
        with_ends = {
            d for s in self.stages if s.ends and marked for d in (s.level, max(s.level, TARGET_FROM))
        }
        return {d: sites_of(surface, d, rims, matrix, self.source, d in with_ends) for d in depths}

    def _stacked(
        self, surfaces: list[PreparedMesh], sites: list[dict[int, Sites]], depths: range
    ) -> list[StackedLevel]:
        return [
            StackedLevel([s.level(d) for s in surfaces], [own[d] for own in sites if d in own], self.backend)
            for d in depths
        ]

    def _own_levels(self, rims: list[int], marked: bool, cases: int, depths: range) -> list[StackedLevel]:
        if (key := (*rims, marked, depths)) not in self._own_sites:
            self._own_sites[key] = self._sites(self.source, depths, rims, np.eye(4), marked)
        return self._stacked([self.source] * cases, [self._own_sites[key]] * cases, depths)

    def _matcher(
        self, stage: Stage, efforts: Floats, own: list[StackedLevel], other: list[StackedLevel],
        last: Matcher | None,
    ) -> Matcher:  # fmt: skip
        levels = own[stage.level], other[max(stage.level, TARGET_FROM)], other[stage.level]
        matcher = Matcher(self.source, stage, efforts, *levels)
        if last:
            matcher.go_on_from(last)
        return matcher
