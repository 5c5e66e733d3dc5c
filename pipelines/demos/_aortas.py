"""Generated thoracic aortas of known anatomy, in millimetres: x runs to the back, y to the left, z up."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Indices, lengths, normalised
from shapefilters.core.compute import cached
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.vessels.cutting import cut, without_slivers
from shapefilters.core.vessels.tube import Tube, joined
from shapefilters.core.vessels.wall import Wall
from shapefilters.io.meshes.vtk_arrays import isosurface

_FILLET = 3.0  # Vessels blend into each other within this distance.


@dataclass(frozen=True)
class Twig:
    """A branch of the trunk."""

    at: float  # In mm along the trunk from the top of the arch, with the flow.
    radius: float
    length: float = 35.0  # From the trunk's wall.
    lean: float = 15.0  # In degrees toward the flow.
    around: float = 0.0  # In degrees about the trunk, from the outside of the arch.
    fork: float = 0.0  # If not 0, where it gives off a branch nearly as wide as itself.


@dataclass(frozen=True)
class Swelling:
    """An aneurysm or a coarctation."""

    at: float  # As for a twig.
    radius: float
    reach: float  # The standard deviation of its extent along the trunk.


ARCHES = {
    2: (Twig(-14, 8.0, lean=30), Twig(16, 5.0, lean=5)),
    3: (Twig(-19, 6.2, lean=30), Twig(-3, 3.8), Twig(14, 4.8, lean=0)),
    4: (Twig(-21, 6.2, lean=30), Twig(-5, 3.8), Twig(6, 2.2, lean=5), Twig(18, 4.8, lean=0)),
}


@dataclass(frozen=True, eq=False)
class GeneratedAorta:
    width: float = 76.0  # Between the limbs' centerlines.
    height: float = 38.0  # Of the half ellipse that joins them.
    ascending: float = 35.0  # The straight limbs below it.
    descending: float = 130.0
    sway: float = 0.0  # How far the descending aorta winds to the side.
    radii: tuple[float, float, float] = (15.5, 13.0, 11.0)  # At the inlet, the top and the end.
    twigs: tuple[Twig, ...] = ARCHES[3]
    swellings: tuple[Swelling, ...] = ()
    ends: Literal["open", "capped", "closed"] = "open"
    voxel: float = 1.3
    staircase: bool = False  # As marching cubes gives a label image; its ends are closed.

    @cached
    def _axis(self) -> tuple[Tube, float]:
        angles, half = np.linspace(0, np.pi, 61), self.width / 2
        rise, fall = (
            np.linspace(-self.ascending, 0, 12, endpoint=False),
            np.linspace(0, self.descending, 80)[1:],
        )
        x = np.r_[np.full(len(rise), -half), -half * np.cos(angles), np.full(len(fall), half)]
        y = np.r_[np.zeros(len(rise) + len(angles)), self.sway * np.sin(fall / 60) ** 2]
        axis = Tube(
            np.column_stack([x, y, np.r_[rise, self.height * np.sin(angles), -fall]]), np.ones(len(x))
        )
        return axis, float(axis.along[len(rise) + len(angles) // 2])

    @cached
    def trunk(self) -> Tube:
        """The true centerline and radii, from the inlet."""
        axis, top = self._axis
        along = np.linspace(0, axis.length, round(axis.length / 3))
        radii = np.interp(along, [0, top, axis.length], self.radii)
        for swelling in self.swellings:
            radii += (swelling.radius - radii) * np.exp(
                -(((along - top - swelling.at) / swelling.reach) ** 2) / 2
            )
        return Tube(axis.point_at(along), radii)

    @cached
    def branches(self) -> list[Tube]:
        """Each twig from the trunk's centerline, and then their forks."""
        branches, forks = [], []
        for twig in self.twigs:
            at, lean, around = self._axis[1] + twig.at, np.radians(twig.lean), np.radians(twig.around)
            foot, flow = self.trunk.point_at(at), self.trunk.tangent_at(at)
            outward = normalised(np.cross(flow, [0, 1, 0]))
            outward = np.cos(around) * outward + np.sin(around) * np.cross(outward, flow)
            direction = np.cos(lean) * outward + np.sin(lean) * flow
            wall = self.trunk.radius_at(at) / np.cos(lean)
            branches.append(_straight(foot, direction, wall + twig.length, twig.radius))
            if twig.fork:
                aside = normalised(direction + np.cross(direction, flow))
                forks.append(_straight(foot + (wall + twig.fork) * direction, aside, 25, 0.8 * twig.radius))
        return branches + forks

    def mesh(self) -> Mesh:
        tubes = [self.trunk, *self.branches]
        if self.ends == "closed" or self.staircase:
            return wall_of(tubes, self.voxel, staircase=self.staircase)
        return open_wall_of(tubes, self.voxel, capped=self.ends == "capped")


def _straight(start: Floats, direction: Floats, length: float, radius: float) -> Tube:
    return Tube(start + np.linspace(0, length, 6)[:, None] * direction, np.full(6, radius))


def _distances(tube: Tube, corner: Floats, shape: Indices, voxel: float) -> Floats:
    """The signed distance of a grid's points from a tube, where they are near it."""
    margin = _FILLET + 2 * voxel
    field = np.full(shape, margin, np.float32)
    for a, b, first, last in zip(tube.points, tube.points[1:], tube.radii, tube.radii[1:], strict=False):
        reach = max(first, last) + margin
        low, high = (
            (np.array([np.minimum(a, b) - reach, np.maximum(a, b) + reach]) - corner) / voxel
        ).astype(int)
        box = tuple(map(slice, low, high + 1))
        x, y, z = (np.float32(corner[k] - a[k] + voxel * index) for k, index in enumerate(np.ogrid[box]))
        span, (dx, dy, dz) = float(lengths(b - a)), normalised(b - a).tolist()
        ahead = x * dx + y * dy + z * dz
        along = np.clip(ahead, 0, span)
        apart = np.sqrt(np.abs(x * x + y * y + z * z + along * (along - 2 * ahead)))
        field[box] = np.minimum(field[box], apart - float(first) - along * float((last - first) / span))
    return field


def wall_of(tubes: list[Tube], voxel: float, *, staircase: bool = False) -> Mesh:
    """The closed surface of some tubes, with rounded ends."""
    every = joined(*tubes)
    reach = every.radii.max() + _FILLET + 4 * voxel
    corner = every.points.min(axis=0) - reach - voxel / np.pi  # So that no grid point is on the wall.
    shape = np.ceil((every.points.max(axis=0) + reach - corner) / voxel).astype(int)
    field = _distances(tubes[0], corner, shape, voxel)
    for tube in tubes[1:]:
        other = _distances(tube, corner, shape, voxel)
        field = np.minimum(field, other) - np.maximum(_FILLET - np.abs(field - other), 0) ** 2 / (
            4 * _FILLET
        ) * (np.minimum(field, other) < _FILLET)
    surface = isosurface(np.sign(field) if staircase else field)
    return Wall.of(surface.with_vertices(corner + voxel * surface.vertices)).mesh


def open_wall_of(tubes: list[Tube], voxel: float, *, capped: bool = False) -> Mesh:
    """The surface of a trunk and its branches, cut square at their ends."""
    ends = [tubes[0].reversed(), *tubes]
    points, normals = np.array([end.points[-1] for end in ends]), np.array([end.tangents[-1] for end in ends])
    wall = Wall.of(wall_of(tubes, voxel))
    sections = wall.sections(points, normals)
    mesh = without_slivers(cut(wall.mesh, sections)[0], sections)
    return close_holes(mesh, mesh.rims) if capped else mesh


def random_aorta(seed: int, **fixed: object) -> GeneratedAorta:
    """A healthy adult's aorta with a usual arch, varied by a seed, and with some fields fixed."""
    rng = np.random.default_rng(seed)
    width, calibre = rng.uniform(66, 92), rng.uniform(0.88, 1.12)
    twigs = tuple(
        replace(
            twig,
            at=twig.at * width / 72 + rng.uniform(-1, 1),
            radius=twig.radius * rng.uniform(0.9, 1.1),
            length=rng.uniform(24, 42),
            lean=twig.lean + rng.uniform(-6, 6),
            around=rng.uniform(-12, 12),
        )
        for twig in ARCHES[3]
    )
    inlet, top, end = calibre * np.array(GeneratedAorta.radii) * rng.uniform(0.95, 1.05, 3)
    aorta = GeneratedAorta(
        width=width,
        height=width * rng.uniform(0.44, 0.58),
        ascending=rng.uniform(25, 42),
        descending=rng.uniform(115, 160),
        sway=rng.uniform(-14, 14),
        radii=(inlet, top, end),
        twigs=twigs,
    )
    return replace(aorta, **fixed)  # type: ignore[arg-type]
