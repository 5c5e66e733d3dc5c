"""Matching the vertices of two surfaces to each other, by position, normal and place on the branches."""

from collections.abc import Sequence

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, normalised
from shapefilters.core.backends.backend import Array, FlowBackend, Sites
from shapefilters.core.backends.stacks import Stack
from shapefilters.core.compute import cached
from shapefilters.core.mesh.topology import Groups
from shapefilters.core.registration.levels import Level, nominal_count
from shapefilters.core.registration.rim_constraint import rim_members
from shapefilters.core.registration.settings import Stage
from shapefilters.core.registration.surface import PreparedMesh
from shapefilters.core.transform import transform

TARGET_FROM = 1  # The coarsest level of a target. On level 0, the chance of its sampling shows in the result.


def sites_of(
    surface: PreparedMesh, depth: int, rims: list[int], matrix: Matrix, source: PreparedMesh, marked: bool
) -> Sites:
    """A level in the source's frame. A rim that is not paired borders a gap, and attracts nothing beyond."""
    level = surface.level(depth)
    marks = surface.marks(rims, level) if marked and len(rims) > 1 else np.empty((len(level), 0))
    leeway = np.where(level.rim < 0, np.inf, source.mesh.even_edge(len(level)) ** 2)
    leeway[rim_members(level, rims)] = np.inf
    points, normals = transform(matrix, level.mesh.vertices), level.mesh.vertex_normals @ matrix[:3, :3].T
    return Sites(points, normalised(normals), marks, leeway)


class StackedLevel:
    """The same level of each surface of a batch, as one. What is not used stays on the host."""

    def __init__(self, levels: Sequence[Level], sites: Sequence[Sites], backend: FlowBackend) -> None:
        self.level, self.backend, self._levels, self._sites = levels[0], backend, levels, sites
        self.rows = Stack([len(level) for level in levels], backend)
        finest = Stack([len(level.owner) for level in levels], backend)
        self._origin = finest.indices([level.origin for level in levels])
        self._owner = self.rows.indices([level.owner for level in levels])

    @cached
    def sites(self) -> Sites:
        return self.rows.stacked(self._sites)

    @cached
    def ring(self) -> Groups:
        return self.rows.rings([level.mesh.neighbours for level in self._levels])

    def standing_for(self, other: "StackedLevel") -> Array:
        """As `Level.standing_for`."""
        return self._owner[other._origin]


class Matcher:
    """The matches of one stage, both ways. They start from those of the stage before, or from a search."""

    def __init__(
        self,
        source: PreparedMesh,
        stage: Stage,
        efforts: Floats,
        here: StackedLevel,
        there: StackedLevel,
        searched: StackedLevel,
    ) -> None:
        self._backend = backend = here.backend
        self._here, self._there, self._searched = here, there, searched
        self._rings = here.ring, there.ring
        self._turn = stage.normals * source.mesh.radius
        count = max(len(here.level), nominal_count(stage.level))
        self._slack = stage.slack * source.mesh.even_edge(count)
        weights = backend.array(efforts * stage.ends * source.mesh.radius)
        self.rest, self.target = (
            s._replace(marks=s.marks * weights[s.rows.case][:, None] if stage.ends else s.marks[:, :0])
            for s in (here.sites, there.sites)
        )
        self.forward, self.backward = there.rows.firsts(here.rows), here.rows.firsts(there.rows)

    def _carry(self, here: StackedLevel, there: StackedLevel, forward: Array, backward: Array) -> None:
        self.forward[:] = self._there.standing_for(there)[forward[here.standing_for(self._here)]]
        self.backward[:] = self._here.standing_for(here)[backward[there.standing_for(self._there)]]

    def go_on_from(self, last: "Matcher") -> None:
        self._carry(last._here, last._there, last.forward, last.backward)

    def search(self, source: Sites) -> None:
        """Look over the whole of both surfaces, since a walk stops at the first local best."""
        chosen, nearest = self._there.standing_for(self._searched), self._backend.nearest
        target = Sites._make([*(values[chosen] for values in self.target[:-1]), self._searched.rows])
        forward, backward = nearest(source, target, self._turn), nearest(target, source, self._turn)
        self._carry(self._here, self._searched, forward, backward)

    def pull(self, source: Sites) -> tuple[Array, Array]:
        """Let the matches follow the source, and give their pull on it and their Chamfer distances."""
        backend, (source_ring, target_ring) = self._backend, self._rings
        backend.track(source, self.target, self._turn, target_ring, self.forward)
        backend.track(self.target, source, self._turn, source_ring, self.backward)
        return backend.pull(source, self.target, self.forward, self.backward, self._slack)
