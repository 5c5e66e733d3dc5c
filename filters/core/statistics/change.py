"""How far a surface has moved outward between two scans of one subject.

The later scan is laid on the earlier by least absolute distances, so that what has not changed decides the
pose. A vessel may also bend, as it does with breathing and posture. A bend moves whole cross-sections, so it
cannot take up any change of their size.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from shapefilters.core import icp
from shapefilters.core.arrays import Floats, Points, dots, lengths, normalised
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import systematic
from shapefilters.core.mesh.smoothing import averaged
from shapefilters.core.search import Tree
from shapefilters.core.vessels.centerline import Centerline

_SAMPLES, _ROUNDS = 3000, 25
_KNOTS = 2.0  # Their spacing along the trunk, in its radii.
_BENDING = 0.1  # What a kink costs, against the distance that it removes.
_COARSEST, _FINEST = 0.02, 1e-4  # In RMS radii. Smaller bends count by their squares, at first and at last.
_STEADY = 0.001  # In RMS radii, 0.05 mm on an aorta. A stretch that swells by this has half its say.
_LEAST_OVERLAP = 0.1
_SWEEPS = 2
_RIGID, _SWELLING, _SHIFTS = slice(0, 6), slice(6, 8), slice(8, None)  # The unknowns of a step.


def _cubic_b_spline(x: Floats) -> Floats:
    return (np.maximum(2 - np.abs(x), 0) ** 3 - 4 * np.maximum(1 - np.abs(x), 0) ** 3) / 6


@dataclass(frozen=True)
class Bends:
    """How k shifts move a surface: along a vessel's trunk, and at the foot and the end of each branch."""

    shares: Floats  # (n, k) what each vertex takes of each shift
    kinks: Floats  # (j, k) the combinations of the shifts that cost, each weighted by the area that it moves

    @classmethod
    def of(cls, wall: Mesh, centerline: Centerline) -> "Bends":
        trunk = centerline.trunk
        spans = max(round(trunk.length / (_KNOTS * float(np.median(trunk.radii)))), 1)
        along = np.clip(trunk.project(wall.vertices)[0] / trunk.length, 0, 1)
        columns = [_cubic_b_spline(spans * along[:, None] - np.arange(-1, spans + 2))]
        (owners, positions), starts = centerline.project(wall.vertices), centerline.starts()
        for i, branch in enumerate(centerline.vessels[1:], 1):
            out = np.where(owners == i, positions - starts[i] - branch.origin, 0).clip(0)[:, None]
            if out.any():
                columns += [np.minimum(out / branch.calibre, 1), out / out.max()]
        shares = np.hstack(columns)
        of_trunk = np.diff(np.eye(spans + 3), 2, axis=0) / spans
        return cls(shares, block_diag(of_trunk, np.diag(wall.weights @ shares[:, spans + 3 :])))

    @classmethod
    def none(cls, mesh: Mesh) -> "Bends":
        return cls(np.zeros((len(mesh.vertices), 0)), np.zeros((0, 0)))

    def springs(self, shifts: Floats, floor: float) -> Floats:
        """The (3k, 3k) quadratic form that touches the sum of the kinks' lengths at these (k, 3) shifts."""
        costs = _BENDING / np.hypot(lengths(self.kinks @ shifts), floor * np.abs(self.kinks).sum(axis=1))
        return np.kron((self.kinks.T * costs) @ self.kinks, np.eye(3))


def _gaps(points: Points, normals: Points, mesh: Mesh, tree: Tree) -> tuple[Floats, Points]:
    """Each point's height over a mesh, taken as curved between its vertices, and that height's direction.

    It is NaN beyond a rim, and where the nearest surface faces the other way.
    """
    nearest = tree.nearest(points)
    feet, ups = nearest.interpolate(mesh.vertices), normalised(nearest.interpolate(mesh.vertex_normals))
    spokes = mesh.vertices[nearest.corners] - feet[:, None]
    bulge = dots(nearest.weights, dots(spokes, mesh.vertex_normals[nearest.corners])) / 2
    heights = np.copysign(nearest.distance, dots(points - feet, ups)) - bulge
    at_rim = nearest.interpolate(mesh.on_rim.astype(float)) > 0.5
    return np.where(at_rim | (dots(normals, ups) < 0), np.nan, heights), ups


def _weights(misses: Floats, shares: Floats, radius: float) -> Floats:
    """Those that turn squares into absolute values. A stretch of a vessel that has grown has little say.

    Else a bend would centre it, and share out growth to one side among both.
    """
    swollen = shares @ (misses @ shares / np.maximum(shares.sum(axis=0), 1))
    say = 1 / (1 + (swollen / max(_STEADY * radius, np.median(np.abs(swollen)))) ** 2)
    return say / say.sum() / np.hypot(misses, max(np.median(np.abs(misses)), _FINEST * radius))


def _settled(later: Mesh, earlier: Mesh, tree: Tree, bends: Bends) -> tuple[Points, Points]:
    """The vertices and normals of a mesh that lies near another, after reweighted least-squares steps."""
    chosen, radius = systematic(later.weights, _SAMPLES), later.radius
    vertices, normals, shares = later.vertices, later.vertex_normals, bends.shares[chosen]
    shifts, swelling = np.zeros((shares.shape[1], 3)), np.zeros(2)
    for floor in radius * np.geomspace(_COARSEST, _FINEST, _ROUNDS):
        points = vertices[chosen] + shares @ shifts
        gaps, ups = _gaps(points, normals[chosen], earlier, tree)
        if (known := np.isfinite(gaps)).mean() < _LEAST_OVERLAP:
            break
        ups, centre = ups[known], points.mean(axis=0)
        arms = (points[known] - centre) / radius
        # Growth of the whole, in thickness or in scale, is fitted too, or it would pull on the pose.
        # A vessel's shifts already allow for the scale.
        by_swelling = np.column_stack([np.ones(len(ups)), dots(arms, ups) * (not len(shifts))])
        by_shift = (shares[known, :, None] * ups[:, None]).reshape(len(ups), -1)
        design = np.column_stack([np.cross(arms, ups), ups, by_swelling, by_shift])
        misses = gaps[known] + by_swelling @ swelling
        weighed = design.T * _weights(misses, shares[known], radius)
        springs = block_diag(np.zeros((_SHIFTS.start,) * 2), bends.springs(shifts, floor))
        pull = weighed @ misses + springs[:, _SHIFTS] @ shifts.ravel()
        step = -np.linalg.lstsq(weighed @ design + springs, pull, rcond=1e-7)[0]
        spin, slide = step[_RIGID].reshape(2, 3)
        turn = Rotation.from_rotvec(spin / radius).as_matrix()
        vertices, normals = (vertices - centre) @ turn.T + centre + slide, normals @ turn.T
        swelling, shifts = swelling + step[_SWELLING], shifts + step[_SHIFTS].reshape(-1, 3)
    return vertices + bends.shares @ shifts, normals


@dataclass(frozen=True)
class Change:
    outward: Floats  # (n,) at the later scan's vertices, in its unit; NaN where the earlier has no surface
    mirrored: bool  # Whether the earlier scan fits only as a mirror image.
    ambiguous: bool  # Whether it fits about as well in another pose.


def outward_change(earlier: Mesh, later: Mesh, bends: Bends | None = None) -> Change:
    """Of two outward-facing meshes in one unit and any poses. `bends` are those of the later."""
    source, target, tree = icp.Surface(later), icp.Surface(earlier), Tree(earlier)
    fit = icp.align(source, target, reflection=True, samples=_SAMPLES)
    if mirrored := fit.reflected:
        fit = icp.align(source, target, samples=_SAMPLES)
    settled = _settled(later.transformed(fit.matrix), earlier, tree, bends or Bends.none(later))
    gaps = _gaps(*settled, earlier, tree)[0]
    # Smoothing what the smoothing took away, and giving that back, removes the facets but lowers no peak.
    smooth = averaged(later, gaps, _SWEEPS)
    return Change(smooth + averaged(later, gaps - smooth, _SWEEPS), mirrored, fit.ambiguous)
