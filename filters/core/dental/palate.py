"""The palate's vault: what lies above the gum line, back to behind the first molars."""

from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Points, lengths, normalised
from shapefilters.core.dental.crowns import bearing
from shapefilters.core.dental.measures import Couple, ends_of
from shapefilters.core.dental.teeth import Tooth
from shapefilters.core.icp.surface import principal_frame
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import sample_surface

_SAMPLES = 80_000
_COVERED = 0.97  # The share of the vault that a scan must show.
_FEWEST_TEETH = 6
_NECKS = 1.0  # What stands farther out of the gum's plane, in mm, is a crown.
# Half the thickness of the section for the depth, and its steps to each side, in mm.
_SLICE, _MIDDLE = 0.75, 5


class Vault(NamedTuple):
    """NaN where the scan does not cover it."""

    depth: float = np.nan  # mm, under the line between the molars' gum points.
    area: float = np.nan  # mm²
    volume: float = np.nan  # mm³


def _inside(outline: Floats, points: Floats) -> Mask:
    """Whether each of (n, 2) points lies in a polygon: a ray from it crosses an odd number of sides."""
    (x, y), inside = points.T, np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(outline, np.roll(outline, 1, axis=0), strict=True):
        inside ^= ((y0 > y) != (y1 > y)) & (((x - x0) * (y1 - y0) < (x1 - x0) * (y - y0)) == (y1 > y0))
    return inside


def _depth(points: Points, ends: Points) -> float:
    """The deepest of the points near the middle of a line, in the upright section through it."""
    across = normalised(ends[1] - ends[0])
    front = normalised(np.cross([0, 0, 1], across))
    along, beside, up = (
        (points - ends.mean(axis=0)) @ np.array([across, front, np.cross(across, front)]).T
    ).T
    steps = [up[(np.abs(beside) < _SLICE) & (np.abs(along - x) < 0.5)] for x in range(-_MIDDLE, _MIDDLE + 1)]
    return float(-min(map(np.median, steps))) if all(map(len, steps)) else np.nan


def measure_vault(arch: Mesh, teeth: list[Tooth], molars: Couple, scan: int) -> Vault:
    """Measure the teeth's first or second `scan`: an upper arch in its anatomical frame, in mm.

    The vault is bounded by the plane that best fits the teeth's gum points, by their outline, and by the line
    behind the molars. Only teeth that are in both scans count, so that both have the same bounds.
    """
    necks = np.array([t.gum[scan] for t in teeth if t.motion is not None and 0 < t.place <= molars[0].place])
    if len(necks) < _FEWEST_TEETH:
        return Vault()
    ends = ends_of(molars, "gum")[scan]
    halves = lengths(ends_of(molars, "mesial")[0] - ends_of(molars, "centre")[0])
    behind = ends - np.outer(halves, normalised(np.cross([0, 0, 1], ends[1] - ends[0])))
    outline = np.vstack([behind[0], necks[np.argsort(bearing(necks))], behind[1]])
    origin, axes, _ = principal_frame(necks)
    axes = axes * np.sign(axes[2, 2])

    drawn, share = sample_surface(arch, _SAMPLES), arch.area / _SAMPLES
    points, corners = (drawn.interpolate(arch.vertices) - origin) @ axes, ((outline - origin) @ axes)[:, :2]
    inside = _inside(corners, points[:, :2])
    depths, floors = -points[inside, 2], share * arch.face_normals[drawn.faces[inside]] @ axes[:, 2]
    (x, y), (next_x, next_y) = corners.T, np.roll(corners, 1, axis=0).T
    covered = floors.sum() / (abs(x @ next_y - y @ next_x) / 2)
    depth = _depth(points[inside] @ axes.T + origin, ends)
    if not _COVERED < covered < 1 / _COVERED:
        return Vault(depth)
    return Vault(
        depth, float(share * (depths > -_NECKS).sum() / covered), float(floors @ depths.clip(0) / covered)
    )
