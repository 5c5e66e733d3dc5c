"""The anatomical frame of a scan in any pose, and the part of it that is anatomy."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points
from shapefilters.core.dental.curvature import Curvature, measure_curvature
from shapefilters.core.dental.frame import ALL_AROUND, CROWN_DEPTH, midline_frame, occlusal_frame
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.topology import linked_groups
from shapefilters.core.search import Tree
from shapefilters.core.transform import transform

_STRAIGHT = np.radians(1.0)  # Less bending than this is not anatomy.
_TOOTHY = 0.6  # Crowns bend at least this share as much as the sharpest few patches.
_FEWEST_TOOTHY = 30
_GUM_DEPTH = 13.0  # Farther from the occlusal plane, only the palate counts, down to the depth of a vault.
_VAULT_DEPTH = 30.0
_GUM_REACH = 2.5  # How far the gum stands out beyond the crowns, seen from the bite,
_SCAN_REACH = 10.0  # and how far a scan without base or skirt does.
_ARCH_DEPTH = 45.0  # From the incisors to behind the first molars, even if those are missing.
_NARROWEST, _AMID = 25.0, 0.1  # An arch's least width, and the share of false crowns allowed amid it.
_LONGEST = 1.4  # The crowns' length over their width. Arches have 0.5 to 0.8, and whole skulls about 2.
_LARGE_FACE = 0.3  # mm²
_BASE_SHARE = 0.08  # A scan has a base or skirt if this much of it is straight or out of reach.


@dataclass(frozen=True)
class Cast:
    """What is known of one scan."""

    # Into the anatomical frame: x runs across, y to the front, and z toward the bite. The origin
    # is on the midline and the occlusal plane, at the front of the teeth.
    frame: Matrix
    anatomy: Mask  # The faces that are no base or skirt.


def _toothy(curvature: Curvature) -> Mask:
    """Which patches curve like crowns."""
    bending = curvature.smoothed(curvature.bending)
    toothy = bending > max(_TOOTHY * np.quantile(bending, 0.97), 2 * _STRAIGHT)
    if toothy.sum() < _FEWEST_TOOTHY:
        raise BadInput("No teeth were found. Give a scan of a dental arch.")
    return toothy


def _beyond(outline: Floats, points: Points) -> Floats:
    """How far points lie outside the convex hull of others, seen from the bite."""
    from scipy.spatial import ConvexHull

    sides = ConvexHull(outline[:, :2], qhull_options="QJ").equations
    return (points[:, :2] @ sides[:, :2].T + sides[:, 2]).max(axis=1)


def _joined_to(curvature: Curvature, region: Mask, seeds: Mask) -> Mask:
    """The connected pieces of a region that hold a seed."""
    own, other = np.repeat(np.arange(len(region)), 6), curvature.neighbours[:, 1:7].ravel()
    joined = region[own] & region[other]
    piece = linked_groups(own[joined], other[joined], len(region))
    return region & np.isin(piece, piece[seeds])


def _refuse_other_shapes(crowns: Points) -> None:
    """An arch has crowns on both sides and none between its back teeth, and is wider than long."""
    x, y = crowns[:, :2].T
    back = x[y < np.median(y)]
    if min(x.max(), -x.min()) < _NARROWEST / 2 or (np.abs(back) < _NARROWEST / 4).mean() > _AMID:
        raise BadInput("The teeth do not form an arch. Give a scan of a whole upper or lower jaw.")
    width, length = np.ptp(np.quantile(crowns[:, :2], [0.02, 0.98], axis=0), axis=0)
    if length > _LONGEST * width:
        raise BadInput("It is too long and narrow for a human arch. Give a scan of one jaw alone.")


def _made(curvature: Curvature, crown: Mask, outside: Mask) -> Mask:
    """The straight parts that reach the outside or the underside. A smooth spot amid the palate does not."""
    straight = np.zeros(len(crown), bool)
    straight[curvature.neighbours[curvature.smoothed(curvature.bending < _STRAIGHT) > 0.5]] = True
    return _joined_to(curvature, straight & ~crown, outside)


def _faces_in(mesh: Mesh, curvature: Curvature, kept: Mask) -> Mask:
    """The faces whose corners lie in kept patches. A large one may span a base, so its centre must too."""
    patches = Tree(curvature.points)
    faces = np.logical_and.reduce(kept[patches.nearest(mesh.vertices).index][mesh.faces.T])
    large = faces & (mesh.face_areas > _LARGE_FACE)
    faces[large] = kept[patches.nearest(mesh.vertices[mesh.faces[large]].mean(axis=1)).index]
    return faces


def prepare_cast(mesh: Mesh) -> Cast:
    """Find the frame and the anatomy of an arch, given in millimetres."""
    curvature = measure_curvature(mesh)
    toothy = _toothy(curvature)
    occlusal = occlusal_frame(curvature, toothy)
    points, upward = transform(occlusal, curvature.points), curvature.normals @ occlusal[2, :3]
    depth = -points[:, 2]
    crown = toothy & (depth < CROWN_DEPTH)
    if upward[crown & (depth <= np.quantile(depth[crown], 0.2))].mean() < 0:  # The mesh is inside out.
        upward = -upward

    # The deeper a part of the anatomy lies, the more it faces the bite.
    hidden = (depth > _VAULT_DEPTH) | (upward < np.interp(depth, [CROWN_DEPTH, _GUM_DEPTH], [-1, 0.1]))
    beyond = _beyond(points[crown], points)
    made = _made(curvature, crown, hidden | (beyond > _GUM_REACH))
    natural = crown | (curvature.smoothed(~made & ~hidden) > 0.5)

    rough = midline_frame(points[natural & (beyond < _GUM_REACH)], points[crown], ALL_AROUND)
    points = transform(rough, points)
    _refuse_other_shapes(points[crown])
    behind = np.column_stack([points[crown, 0], np.full(crown.sum(), -_ARCH_DEPTH)])
    # Flat or splinted incisors may not curve like crowns, but no base stands as high at the front.
    blades = (depth < CROWN_DEPTH / 2) & (beyond < _SCAN_REACH) & (points[:, 1] > np.median(points[crown, 1]))
    near = _beyond(np.vstack([points[crown | blades, :2], behind]), points) < _GUM_REACH
    kept = _joined_to(curvature, (natural | blades) & near, crown)
    # How a scan ends at the back is arbitrary, and must not turn the midline.
    front = points[:, 1] > np.quantile(points[crown, 1], 0.1)
    frame = midline_frame(points[kept & front], points[crown], ALL_AROUND[:1]) @ rough @ occlusal

    underside = (upward < -0.8) & (depth > CROWN_DEPTH)
    has_base = (made | underside | (beyond > _SCAN_REACH)).mean() > _BASE_SHARE
    return Cast(frame, _faces_in(mesh, curvature, kept) if has_base else np.ones(len(mesh.faces), bool))
