"""How far a surface has moved outward between two scans of one subject.

The later scan is laid on the earlier by least absolute distances, so that what has not changed decides the
pose. A vessel may also bend, as it does with breathing and posture. A bend moves whole cross-sections, so it
cannot take up any change of their size.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from shapefilters.core import icp
from shapefilters.core.arrays import Floats, Points, dots, lengths, normalised
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import systematic
from shapefilters.core.mesh.smoothing import averaged
from shapefilters.core.search import Tree
from shapefilters.core.vessels.centerline import Centerline

_SAMPLES, _ROUNDS = 4000, 40
_KNOTS = 4.0  # Their spacing along the trunk, in its radii.
# What a bend costs, against the distance that it removes. A true bend removes 2/π of its size all around a
# section, and a shift toward a bulge nothing.
_BENDING = 0.2
_COARSEST, _FINEST = 0.02, 1e-4  # In RMS radii. Smaller bends count by their squares, at first and at last.
_SWEEPS = 2


@dataclass(frozen=True)
class Bends:
    """How k shifts move a surface: along a vessel's trunk, and at the foot and the end of each branch."""

    shares: Floats  # (n, k) what each vertex takes of each shift
    kinks: Floats  # (j, k) the combinations of the shifts that cost, each weighted by the area that it moves

    @classmethod
    def of(cls, wall: Mesh, centerline: Centerline) -> "Bends":
        trunk = centerline.trunk
        spans = max(round(trunk.length / (_KNOTS * float(np.median(trunk.radii)))), 1)
        knots = np.arange(-3, spans + 4) / spans
        along = np.clip(trunk.project(wall.vertices)[0] / trunk.length, 0, 1)
        columns = [BSpline.design_matrix(along, knots, 3).toarray()]
        owners, positions = centerline.project(wall.vertices)
        for i, (vessel, start) in list(enumerate(zip(centerline.vessels, centerline.starts(), strict=True)))[
            1:
        ]:
            out = np.where(owners == i, positions - start - vessel.origin, 0).clip(0)[:, None]
            columns += [np.minimum(out / vessel.calibre, 1), out / max(out.max(), 1e-100)]
        shares = np.hstack(columns)
        of_trunk = np.diff(np.eye(spans + 3), 2, axis=0) / spans
        return cls(shares, block_diag(of_trunk, np.diag(wall.weights @ shares[:, spans + 3 :])))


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


@dataclass(frozen=True)
class Change:
    outward: Floats  # (n,) at the later scan's vertices, in its unit; NaN where the earlier has no surface
    mirrored: bool  # Whether the earlier scan fits only as a mirror image.
    ambiguous: bool  # Whether it fits about as well in another pose.


def _settled(later: Mesh, earlier: Mesh, tree: Tree, bends: Bends) -> tuple[Points, Points]:
    """The vertices and normals of a mesh that lies near another, after reweighted least-squares steps."""
    chosen, radius = systematic(later.weights, _SAMPLES), later.radius
    vertices, normals, shares = later.vertices, later.vertex_normals, bends.shares[chosen]
    shifts, swelling = np.zeros((shares.shape[1], 3)), np.zeros(2)
    for floor in radius * np.geomspace(_COARSEST, _FINEST, _ROUNDS):
        points = vertices[chosen] + shares @ shifts
        gaps, ups = _gaps(points, normals[chosen], earlier, tree)
        if (known := np.isfinite(gaps)).mean() < 0.1:
            break
        ups, centre = ups[known], points.mean(axis=0)
        arms = (points[known] - centre) / radius
        # Growth of the whole, in thickness or in scale, is fitted too, or it would pull on the pose.
        by_swelling = np.column_stack([np.ones(len(ups)), dots(arms, ups)])
        by_shift = (shares[known, :, None] * ups[:, None]).reshape(len(ups), -1)
        design = np.column_stack([np.cross(arms, ups), ups, by_swelling, by_shift])
        misses = gaps[known] + by_swelling @ swelling
        weighed = design.T / np.hypot(misses, max(np.median(np.abs(misses)), _FINEST * radius)) / len(misses)
        kinks = bends.kinks @ shifts
        costs = _BENDING / np.hypot(lengths(kinks), floor * np.abs(bends.kinks).sum(axis=1) + 1e-100)
        springs = block_diag(np.zeros((8, 8)), np.kron((bends.kinks.T * costs) @ bends.kinks, np.eye(3)))
        pull = weighed @ misses + springs[:, 8:] @ shifts.ravel()
        step = -np.linalg.lstsq(weighed @ design + springs, pull, rcond=1e-7)[0]
        turn = Rotation.from_rotvec(step[:3] / radius).as_matrix()
        vertices, normals = (vertices - centre) @ turn.T + centre + step[3:6], normals @ turn.T
        swelling, shifts = swelling + step[6:8], shifts + step[8:].reshape(-1, 3)
    return vertices + bends.shares @ shifts, normals


def outward_change(earlier: Mesh, later: Mesh, bends: Bends | None = None) -> Change:
    """Of two outward-facing meshes in one unit and any poses. `bends` are those of the later."""
    source, target, tree = icp.Surface(later), icp.Surface(earlier), Tree(earlier)
    fit = icp.align(source, target, reflection=True)
    if mirrored := fit.reflected:
        fit = icp.align(source, target)
    bends = bends or Bends(np.zeros((len(later.vertices), 0)), np.zeros((0, 0)))
    gaps = _gaps(*_settled(later.transformed(fit.matrix), earlier, tree, bends), earlier, tree)[0]
    # Smoothing what the smoothing took away, and giving that back, removes the facets but lowers no peak.
    smooth = averaged(later, gaps, _SWEEPS)
    return Change(smooth + averaged(later, gaps - smooth, _SWEEPS), mirrored, fit.ambiguous)
