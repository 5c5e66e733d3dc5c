"""An arch's occlusal plane and its midline."""

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points, dots, normalised
from shapefilters.core.dental.curvature import Curvature
from shapefilters.core.icp.robust import SampledPair
from shapefilters.core.icp.starts import about_centres
from shapefilters.core.icp.surface import Surface, principal_frame
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import compose, transform

CROWN_DEPTH = 7.0  # Crowns lie within this of the occlusal plane.
ALL_AROUND = np.array([[np.cos(angle), np.sin(angle), 0] for angle in np.radians(range(0, 180, 15))])
_DIRECTIONS = 600
_HOLLOW = 0.1  # In a hollow model the inner wall cancels how crowns face, so their mere count is worth this.
_BENEATH = 0.005  # The pull on the occlusal plane of a point beneath it, against one above.
_ASYMMETRY = 2.0  # The two sides of an arch may differ by this much and still set the midline.


def _bite_direction(curvature: Curvature, toothy: Mask) -> Floats:
    """The direction in which the most toothy patches are foremost of all, and along which they face."""
    points, heights = curvature.points, np.linspace(-1, 1, _DIRECTIONS)
    angles = np.arange(_DIRECTIONS) * np.pi * (3 - np.sqrt(5))  # A Fibonacci lattice on the sphere.
    rings = np.sqrt(1 - heights**2)
    directions = np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights])
    directions = directions @ principal_frame(points)[1].T
    depths = (directions @ points[::4].T).max(axis=1, keepdims=True) - directions @ points[toothy].T
    foremost = np.clip(2 - depths / CROWN_DEPTH, 0, 1)
    facing = np.abs(dots(foremost @ curvature.normals[toothy], directions))
    return directions[(facing + _HOLLOW * foremost.sum(axis=1)).argmax()]


def _frame(origin: Floats, up: Floats, hint: Floats) -> Matrix:
    across = normalised(hint - up * (up @ hint))
    axes = np.array([across, np.cross(up, across), up])
    return compose(axes, -axes @ origin)


def _resting_plane(points: Points) -> Floats:
    """(a, b, c) of the plane z = ax + by + c that lies on top of the points: a high expectile."""
    design, weights = np.column_stack([points[:, :2], np.ones(len(points))]), np.ones(len(points))
    for _ in range(8):
        plane = np.linalg.lstsq((design.T * weights) @ design, (design.T * weights) @ points[:, 2])[0]
        heights = points[:, 2] - design @ plane
        weights = np.where(heights > 0, 1, _BENEATH * (heights > -CROWN_DEPTH))
    return plane


def occlusal_frame(curvature: Curvature, toothy: Mask) -> Matrix:
    """Into a frame whose plane z = 0 rests on the crowns."""
    up, crowns = _bite_direction(curvature, toothy), curvature.points[toothy]
    crowns = crowns[crowns @ up > (crowns @ up).max() - 2 * CROWN_DEPTH]
    centre, axes, _ = principal_frame(crowns)
    frame = _frame(centre, up, axes[:, 0])
    for _ in range(3):
        a, b, c = _resting_plane(transform(frame, crowns))
        frame = _frame(np.array([0, 0, c]), normalised(np.array([-a, -b, 1])), np.eye(3)[0]) @ frame
    return frame


def _best_mirror(points: Points, starts: Floats) -> Matrix:
    """The reflection that best lays points on themselves, from the planes with these normals."""
    surface = Surface(Mesh(points))
    poses = about_centres(
        np.eye(3) - 2 * starts[:, :, None] * starts[:, None, :], surface.centre, surface.centre
    )
    poses, _ = SampledPair(surface, surface, 128, exact=False).refine(poses, "rigid", 8, 0.1)
    best = poses[[SampledPair(surface, surface, 512, exact=False).scores(poses).argmin()]]
    best, _ = SampledPair(surface, surface, 2048, exact=True, least_width=_ASYMMETRY).refine(
        best, "rigid", 20, 0.02
    )
    return best[0]


def midline_frame(points: Points, crowns: Points, starts: Floats) -> Matrix:
    """From a frame on the occlusal plane to the anatomical one, by the plane that best mirrors the points."""
    mirror, centre = _best_mirror(points, starts), points.mean(axis=0)
    across = np.linalg.eigh(mirror[:3, :3] + mirror[:3, :3].T)[1][:, 0]
    midline = across @ (centre + transform(mirror, centre)) / 2
    front = normalised(np.cross([0, 0, 1], across))
    if np.cov(np.abs(crowns @ across - midline), crowns @ front)[0, 1] > 0:  # An arch narrows to the front.
        across, front, midline = -across, -front, -midline
    up = np.cross(across, front)
    origin = [midline, np.quantile(crowns @ front, 0.99), up @ (crowns.mean(axis=0) * [1, 1, 0])]
    return compose(np.array([across, front, up]), -np.array(origin))
