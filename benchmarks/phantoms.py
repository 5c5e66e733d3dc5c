"""Adult aortas of known anatomy, in RAS and mm. They share no code and no table with shapefilters' demos.

vertices, faces = mesh(aorta(seed=3, branches="bovine", bulges=[(-85, 18, 22)]))
"""

from dataclasses import dataclass, field

import numpy as np
import pyvista
from scipy.ndimage import distance_transform_edt, gaussian_filter1d
from scipy.spatial import KDTree

_TURN = np.radians(-120)  # The arch runs backward and to the patient's left.
BACK, UP = np.array([np.cos(_TURN), np.sin(_TURN), 0]), np.array([0, 0, 1.0])
LEFT = np.cross(BACK, UP)
STEP = 0.5  # Between the points of a centerline.
_BAND, _FILLET = 6.0, 2.0  # Distances are kept to the first. Vessels blend within the second.

# Each branch: its ostium (0 to 2, the usual three), an offset from that, its lean backward, and its radius.
_INNOMINATE, _CAROTID, _SUBCLAVIAN = (0, 0, -0.4, 6.4), (1, 0, 0, 3.9), (2, 0, 0.3, 4.9)
_BRANCHES = {
    "none": (),
    "one": (_INNOMINATE,),
    "two": (_INNOMINATE, _CAROTID),
    "three": (_INNOMINATE, _CAROTID, _SUBCLAVIAN),
    "four": (_INNOMINATE, _CAROTID, _SUBCLAVIAN, (2, 15, 0.75, 2.4)),
    "bovine": ((0, 4, -0.4, 8.0), _SUBCLAVIAN),  # The carotid is added to the first.
}
_ROOT = ((0, 4, -7), (11, 6, 5), (24, 4, -3))  # Annulus, sinuses and junction, as bulges from the inlet.


@dataclass
class Aorta:
    """Positions run along the trunk from the left subclavian's ostium, and are negative toward the heart."""

    centres: np.ndarray
    positions: np.ndarray
    diameters: np.ndarray
    branches: list = field(default_factory=list)  # Of (centres, radii).
    sacs: list = field(default_factory=list)  # Of (centre, radius).

    def at(self, position):
        return np.array([np.interp(position, self.positions, column) for column in self.centres.T])

    def add_branch(self, start, direction, radius, length):
        count, tip = round(length / STEP), start + length * direction / np.linalg.norm(direction)
        self.branches.append((np.linspace(start, tip, count), np.full(count, float(radius))))
        return self

    def add_sac(self, position, offset, radius):
        self.sacs.append((self.at(position) + offset, radius))
        return self


def _course(vary, longer):
    """The trunk's centres at even steps: half an ellipse on two limbs that curve away below it."""
    half, rise, ascending = vary(40, 3), vary(38, 3), vary(55, 4) + longer
    up, over, down = np.linspace(1, 0, 200), np.linspace(0, np.pi, 400), np.linspace(0, 380, 800)
    parts = (
        (vary(14, 1) * up**2 - half, vary(15, 2) * up**2, -ascending * up),
        (-half * np.cos(over), vary(2, 1) * np.sin(over) ** 2, rise * np.sin(over)),
        (
            half - vary(40, 4) * (1 - np.exp(-((down / 220) ** 2))),
            vary(-4, 2) * np.sin(down / 70) ** 2,
            -down,
        ),
    )
    points = np.hstack(parts).T @ np.array([BACK, LEFT, UP])
    along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    even = np.arange(0, along[-1], STEP)
    return np.column_stack([np.interp(even, along, column) for column in points.T]), even


def aorta(seed=None, branches="three", descending=190, bulges=(), root=False, start=0, longer=0, stubs=38):
    """One seed gives one trunk, whatever the other options, and none gives the mean one.

    `branches` is none, one, two, three, four or bovine, and `stubs` their length. `bulges` are (position,
    standard deviation, added diameter). `root` adds an annulus and sinuses. `start` is the length of
    ascending aorta that was not segmented, and `longer` that which it really has more.
    """
    rng = np.random.default_rng(seed)

    def vary(mean, spread):
        return mean if seed is None else rng.normal(mean, spread)

    centres, along = _course(vary, longer)
    ostia = along[centres[:, 2].argmax()] + vary(np.array([-24.0, -4, 14]), 1.3)
    positions, ostia = along - ostia[2], ostia - ostia[2]
    inlet, top, below = vary(np.array([32.0, 27, 24]), [2, 1.3, 1.3])
    tapering = np.interp(positions, [ostia[0] - 20, -14, 35, 400], [inlet, top, below, below - 5])
    diameters = gaussian_filter1d(tapering, 6 / STEP, mode="nearest")
    for place, width, added in [*bulges, *((positions[0] + at, *rest) for at, *rest in _ROOT * root)]:
        diameters += added * np.exp(-(((positions - place) / width) ** 2) / 2)
    seen = (along >= start) & (positions <= descending)
    made = Aorta(centres[seen], positions[seen], diameters[seen])
    for ostium, offset, lean, radius in _BRANCHES[branches]:
        direction = UP + vary(lean, 0.05) * BACK + 0.5 * lean * LEFT
        made.add_branch(made.at(ostia[ostium] + offset), direction, vary(radius, 0.3), top / 2 + stubs)
    if branches == "bovine":
        common = made.branches[0][0]
        made.add_branch(
            common[min(round(22 / STEP), len(common) - 1)], UP + 0.6 * BACK + 0.3 * LEFT, 4, stubs
        )
    return made


def _from_tube(points, centres, radii):
    """Signed distances from a tube that is cut square at both ends."""
    nearest = KDTree(centres).query(points)[1]
    tangents = np.gradient(centres, axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    offsets = points - centres[nearest]
    index = nearest + (offsets * tangents[nearest]).sum(axis=1) / STEP
    aside = np.linalg.norm(np.cross(offsets, tangents[nearest]), axis=1)
    beyond = STEP * np.maximum(-index, index - (len(radii) - 1))
    return np.maximum(aside - np.interp(index, np.arange(len(radii)), radii), beyond)


def _blended(first, second):
    return np.minimum(first, second) - np.clip(_FILLET - abs(first - second), 0, None) ** 2 / (4 * _FILLET)


def distances(wall, voxel=1.2):
    """The signed distance on a grid, whose negative part is the mask, and the grid's affine."""
    tubes, voxel = [(wall.centres, wall.diameters / 2), *wall.branches], np.broadcast_to(voxel, 3)
    parts = [*tubes, *((centre[None], np.array([radius])) for centre, radius in wall.sacs)]
    corner = np.min([centres.min(axis=0) - radii.max() for centres, radii in parts], axis=0) - _BAND
    far = np.max([centres.max(axis=0) + radii.max() for centres, radii in parts], axis=0) + _BAND
    grid = np.full(np.ceil((far - corner) / voxel).astype(int), _BAND)
    for centres, radii in parts:
        cells, reach = np.rint((centres - corner) / voxel).astype(int), radii.max() + _BAND
        low = np.maximum(cells.min(axis=0) - (reach / voxel).astype(int), 0)
        box = grid[tuple(map(slice, low, cells.max(axis=0) + (reach / voxel).astype(int) + 1))]
        off_axis = np.ones(box.shape, bool)
        off_axis[tuple((cells - low).T)] = False
        near = distance_transform_edt(off_axis, voxel) < reach
        points = corner + (low + np.argwhere(near)) * voxel
        is_sac = len(centres) == 1
        own = (
            np.linalg.norm(points - centres, axis=1) - radii if is_sac else _from_tube(points, centres, radii)
        )
        box[near] = _blended(box[near], own)
    return grid, np.block([[np.diag(voxel), corner[:, None]], [np.eye(4)[3]]])


def mesh(wall, voxel=1.2):
    """The (n, 3) vertices and (m, 3) faces of the closed wall, facing outward."""
    grid, affine = distances(wall, voxel)
    image = pyvista.ImageData(dimensions=grid.shape, spacing=np.diag(affine)[:3], origin=affine[:3, 3])
    surface = image.contour([0], -grid.ravel("F"), method="flying_edges")
    return np.array(surface.points, float), np.array(surface.regular_faces)
