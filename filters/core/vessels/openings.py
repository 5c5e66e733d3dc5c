"""A vessel's open ends: making them flat, and closing them for a flow solver.

The faces that are added depend on the number of a rim's vertices alone, so that walls which share their
faces still do when they are closed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse.csgraph import dijkstra

from shapefilters.core.arrays import Faces, Floats, Indices, Points, lengths, normalised
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import rim_centre

_FLAT = 1e-6  # Of an opening's diameter.
_GENTLE = 6.0  # A rim's move fades over so many times its length, and at least over the rim's radius.
_PINCHED = 0.05  # Of the mean sector between two vertices of a rim.
_ROW = np.sqrt(3) / 2  # The height of a row of equal-sided faces, in edges.
_ROUNDING = 2.0  # An extension has become a circle after so many diameters, or at its end.


@dataclass(frozen=True)
class Opening:
    centre: Floats  # (3,) the centroid of its area
    normal: Floats  # (3,) out of the vessel, if the wall faces outward
    area: float

    @classmethod
    def of(cls, loop: Points) -> "Opening":
        """The opening within (n, 3) points in the order of a rim."""
        spokes = loop - loop.mean(axis=0)
        following = np.roll(spokes, -1, axis=0)
        sectors = np.cross(following, spokes) / 2
        areas = sectors @ (normal := normalised(sectors.sum(axis=0)))
        centre = loop.mean(axis=0) + areas @ (spokes + following) / (3 * areas.sum())
        return cls(centre, normal, float(areas.sum()))

    @property
    def diameter(self) -> float:
        """That of the circle with its area."""
        return float(np.sqrt(4 * self.area / np.pi))


def is_pinched(loop: Points) -> bool:
    """Whether a flat rim of (n, 3) points stalls or turns back about its centre, which folds its cap."""
    opening = Opening.of(loop)
    spokes = loop - opening.centre
    sectors = np.cross(np.roll(spokes, -1, axis=0), spokes) @ opening.normal
    return bool(sectors.min() < _PINCHED * sectors.mean())


def named_rims(mesh: Mesh, ends: NamedEnds) -> dict[str, Indices]:
    """The rim nearest to each named end. Where two names meet on one rim, the nearer has it."""
    if not mesh.rims:
        return {}
    gaps = lengths(ends.centres[:, None] - np.array([rim_centre(mesh, rim) for rim in mesh.rims]))
    nearest = enumerate(gaps.argmin(axis=1))
    return {ends.names[end]: mesh.rims[rim] for end, rim in nearest if gaps[:, rim].argmin() == end}


def with_flat_rims(mesh: Mesh, rims: Sequence[Indices]) -> Mesh:
    """The mesh with each rim moved into its own plane. The wall behind it follows less and less."""
    moves, graph = np.zeros(mesh.vertices.shape), None
    openings = [Opening.of(mesh.vertices[rim]) for rim in rims]
    for rim, opening in zip(rims, openings, strict=True):
        heights = np.zeros(len(mesh.vertices))
        heights[rim] = (mesh.vertices[rim] - opening.centre) @ opening.normal
        if (highest := np.abs(heights[rim]).max()) > _FLAT * opening.diameter:
            graph = mesh.graph(mesh.edge_lengths) if graph is None else graph
            reach = max(opening.diameter / 2, _GENTLE * highest)
            distances, _, sources = dijkstra(
                graph, indices=rim, limit=reach, min_only=True, return_predecessors=True
            )
            near = np.flatnonzero(distances < reach)
            moves[near] -= np.outer(
                heights[sources[near]] * (1 - distances[near] / reach) ** 2, opening.normal
            )
    if graph is None:
        return mesh
    vertices = mesh.vertices + moves
    for rim, opening in zip(rims, openings, strict=True):  # One rim may lie in the reach of another.
        vertices[rim] -= np.outer((vertices[rim] - opening.centre) @ opening.normal, opening.normal)
    return mesh.with_vertices(vertices)


@lru_cache(maxsize=1024)
def _band(n: int, m: int) -> Faces:
    """The faces between a loop of n vertices and one of the next m, or a point. They start side by side."""
    outer, inner = np.arange(n), n + np.arange(m)
    turns = np.r_[(np.arange(n) + 0.5) / n, (np.arange(m * (m > 1)) + 0.5) / m]
    on_outer = np.argsort(turns, kind="stable") < n
    i: Indices = np.cumsum(on_outer) - on_outer
    j = np.arange(len(turns)) - i
    ahead = np.where(on_outer, outer[(i + 1) % n], inner[(j + 1) % m])
    return np.column_stack([ahead, outer[i % n], inner[j % m]])


def _extension(loop: Points, rows: int, diameters: float) -> list[Points]:
    """The loops of a straight tube that continues a flat rim, and turns into a circle of the same area."""
    opening = Opening.of(loop)
    spokes = loop - opening.centre
    x = normalised(spokes[0])
    y = np.cross(x, opening.normal)
    even = np.exp(2j * np.pi * np.arange(len(loop)) / len(loop))
    even *= opening.diameter / 2 * np.exp(1j * np.angle((spokes @ x + 1j * spokes @ y) @ even.conj()))
    circle = np.outer(even.real, x) + np.outer(even.imag, y)
    loops = []
    for along in np.linspace(0, diameters, rows + 1)[1:]:
        t = min(along / min(diameters, _ROUNDING), 1)
        section = spokes + t * t * (3 - 2 * t) * (circle - spokes)
        section *= np.sqrt(opening.area / Opening.of(section).area)
        loops.append(opening.centre + section + along * opening.diameter * opening.normal)
    return loops


def _cap(loop: Points) -> list[Points]:
    """Ever smaller loops within a flat one, down to its centre, with about its spacing."""
    count, centre = len(loop), Opening.of(loop).centre
    loops, sides = [], np.roll(loop, -1, axis=0) - loop
    for share in np.linspace(1, 0, max(round(count / (2 * np.pi * _ROW)), 1) + 1)[1:-1]:
        points = round(share * count)
        corners, rest = np.divmod(np.arange(points) * count, points)
        curve = loop[corners] + (rest / points)[:, None] * sides[corners]
        loops.append(centre + share * (curve - centre))
    return [*loops, centre[None]]


@dataclass(frozen=True)
class Lumen:
    """A closed surface. The wall's own vertices and faces come first, in their order."""

    mesh: Mesh
    patches: Indices  # (faces,) 0 on the wall and its extensions, and k + 1 on the cap of opening k
    added_at: Indices  # (faces,) the opening that a face was added to; -1 on the wall itself
    openings: list[Opening]


def closed(
    wall: Mesh, rims: Sequence[Indices], extensions: Floats, shortened: Mapping[int, float] | None = None
) -> Lumen:
    """Extend each flat rim of an outward wall by so many of its diameters, and cap it.

    `shortened` gives, for some openings, the share of that length to use, with the same faces.
    """
    vertices, faces = [wall.vertices], [wall.faces]
    labels, openings, count = [(0, -1)], [], len(wall.vertices)
    for k, (rim, diameters) in enumerate(zip(rims, extensions, strict=True)):
        loop, rows = wall.vertices[rim], int(np.ceil(diameters * len(rim) / np.pi))
        tube = _extension(loop, rows, diameters * (shortened or {}).get(k, 1)) if rows else []
        end, outer = (tube or [loop])[-1], rim
        for row, points in enumerate([*tube, *_cap(end)]):
            inner = count + np.arange(len(points))
            vertices.append(points)
            faces.append(np.concatenate([outer, inner])[_band(len(outer), len(inner))])
            labels.append((0 if row < rows else k + 1, k))
            outer, count = inner, count + len(points)
        openings.append(Opening.of(end))
    patches, added_at = np.repeat(labels, [len(part) for part in faces], axis=0).T
    return Lumen(Mesh(np.vstack(vertices), np.vstack(faces)), patches, added_at, openings)
