"""Where the crowns are, counted from the midline, on an arch in its anatomical frame.

The crowns' bulk along the arch dips at each contact. The usual lengths of the teeth are fitted to
those dips, so a gap where a tooth is missing keeps its place in the count. The first tooth may start
some way from the midline, since expansion parts the central incisors.
"""

from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree

# Each crown's usual length along the arch and height above the gum, up to the first permanent molar.
_DENTITIONS = np.array(
    [
        [(8.6, 6.6, 7.7, 7.0, 6.7, 10.4), (8.5, 7.5, 8.5, 7.5, 6.5, 6.0)],  # Permanent.
        [(8.6, 6.6, 6.9, 7.2, 9.0, 10.4), (8.0, 7.0, 6.5, 5.5, 5.5, 6.0)],  # Mixed.
        [(6.6, 5.4, 6.9, 7.2, 9.0, 10.4), (6.0, 5.5, 6.5, 5.5, 5.5, 6.0)],  # Primary.
    ]
)
_SIZES = np.exp(np.linspace(-0.15, 0.27, 15))  # Of an arch, against the usual.
_SIZE_SPREAD, _LENGTH_SPREAD = 0.1, 0.8  # How sizes vary between people, and one tooth's length in mm.
_CONTACT = 2.5  # What an ordinary dip is worth against a length that is one such spread off.
# Half of a diastema, and what each mm of it must be worth. A wider one could be a shed incisor.
_GAPS, _GAP_COST = np.arange(0, 3, 0.5), 0.25
_LONGEST = 17.0  # No crown is longer.
_PAST = 1.0  # A scan that goes on this far after a contact shows the whole crown.
ANOTHER_TOOTH = 3.5  # Two counts that put a canine this far apart mean different teeth.
_STEP, _LINE = 0.5, 72.0  # Stations along each side of the ridge.
_POLE = np.array([0.0, -25.0])  # Seen from here, every part of an arch lies in its own direction.
_SECTORS = np.radians(np.arange(-129, 130, 6))
_HALF_WIDTH, _CROWN_HEIGHT = 5.5, 6.0  # Of an ordinary crown.
_WIDEST = 8.5  # No crown reaches farther from the ridge.
_TOP = 0.7  # The share of a crown's height that is clear of the gum.


class Crowns(NamedTuple):
    # (2, 6, 3) of the first six crowns on the −x and the +x side. Where a tooth is missing, it is the
    # gum in its place. Where the scan has ended, it is NaN.
    centres: Points
    milk_molars: bool  # Whether they stand in places 4 and 5, and not premolars.
    whole: int  # How many of them the scan reaches beyond.
    lead: float  # How much better this count fits than the best one with other canines.


def _ridge(points: Points) -> Floats:
    """The coefficients of the ridge's distance from the pole, as a polynomial in the angle from the front."""
    x, y = (points[:, :2] - _POLE).T
    sector, reach, crests = np.digitize(np.arctan2(x, y), _SECTORS), np.hypot(x, y), []
    for k in range(1, len(_SECTORS)):
        own = (sector == k) & (reach > 8)
        if own.any() and (top := points[own, 2].max()) > -2 * _CROWN_HEIGHT:
            middle = np.mean(np.quantile(reach[own & (points[:, 2] > top - 3.5)], [0.05, 0.95]))
            crests.append((_SECTORS[k - 1 : k + 1].mean(), middle))
    if len(crests) < 12:
        raise BadInput("The teeth do not form an arch. Give a scan of a whole upper jaw.")
    angles, reaches = np.transpose(crests)
    design, weights = np.vander(angles, 5, increasing=True), np.ones(len(angles))
    for _ in range(6):
        ridge = np.linalg.solve(
            (design.T * weights) @ design + np.diag([0, 0.1, 0.1, 2, 2]), (design.T * weights) @ reaches
        )
        weights = 1 / (1 + (design @ ridge - reaches) ** 2)
    return ridge


def _half_line(ridge: Floats, side: int) -> Points:
    """Points at even steps along one side of the ridge, from the midline back."""
    angles = side * np.linspace(0, np.radians(150), 300)
    reach = np.polynomial.polynomial.polyval(angles, ridge)
    line = np.column_stack([reach * np.sin(angles), reach * np.cos(angles) + _POLE[1], 0 * angles])
    line = line[
        : np.argmax(np.append(side * np.diff(line[:, 0]), -1) < 0) + 1
    ]  # Past its widest, the fit only follows where the scan ends.
    line = np.vstack([line, line[-1] - [0, _LINE, 0]])
    along = np.r_[0, np.cumsum(lengths(np.diff(line, axis=0)))]
    return np.column_stack([np.interp(np.arange(0, _LINE, _STEP), along, column) for column in line.T])


def _dips(mesh: Mesh, faces: Indices, stations: Indices, count: int) -> Floats:
    """How far the crowns' bulk at each station falls below that around it."""
    from scipy.ndimage import gaussian_filter1d

    floor = mesh.face_areas[faces] * mesh.face_normals[faces, 2]
    bulk = np.bincount(stations, floor * (mesh.face_centres[faces, 2] + 1.5 * _CROWN_HEIGHT).clip(0), count)
    dips = gaussian_filter1d(bulk, 2.5 / _STEP) - gaussian_filter1d(bulk, 0.7 / _STEP)
    return np.tanh(dips / (2 * dips.std() + 1e-9)) * 2


def _contacts(dips: Floats, expected: Floats, gaps: Floats) -> tuple[Floats, Indices]:
    """How well each row of lengths fits the dips after each gap, and the stations of its contacts (Viterbi).

    The shapes are (rows, gaps) and (7, rows, gaps).
    """
    spans, choices = np.arange(0, _LONGEST, _STEP), []
    rest = np.zeros((len(expected), len(dips)))  # The worth of the teeth behind each station.
    for length in expected.T[::-1]:
        behind = np.pad(rest + _CONTACT * dips, [(0, 0), (0, len(spans) - 1)], constant_values=-np.inf)
        misfits = ((spans - length[:, None, None]) / _LENGTH_SPREAD) ** 2 / 2
        options = np.lib.stride_tricks.sliding_window_view(behind, len(spans), axis=1) - misfits
        choices.append(options.argmax(axis=2))
        rest = options.max(axis=2)
    starts = rest[:, None] - ((np.arange(len(dips)) * _STEP - gaps[:, None]) / _LENGTH_SPREAD) ** 2 / 2
    path = [starts.argmax(axis=2)]
    for choice in reversed(choices):
        path.append(path[-1] + np.take_along_axis(choice, path[-1], axis=1))
    return starts.max(axis=2), np.array(path)


def _centre(mesh: Mesh, faces: Indices, middle: Mask, height: float) -> Floats:
    """The centroid of a crown of this height. Across, it is that of its top, which no gum shifts.

    The top is sought among the `middle` faces, since beside a gap the neighbours' flanks stand higher.
    """
    centres, areas = mesh.face_centres[faces], mesh.face_areas[faces]
    depths = np.abs(centres[middle, 2].max() - centres[:, 2])
    top, whole = (np.average(centres, axis=0, weights=areas * (depths < h)) for h in (_TOP * height, height))
    return np.append(top[:2], whole[2])


def find_crowns(mesh: Mesh, opening: float = 0.0) -> Crowns:
    """Count the teeth on both sides, as those of the dentition, size and diastema that fit best.

    `opening` is how far the incisors are known to have parted.
    """
    centres = mesh.face_centres
    high = np.flatnonzero((centres[:, 2] > -3 * _CROWN_HEIGHT) & (mesh.face_areas > 0))
    ridge = _ridge(centres[high[:: 1 + len(high) // 20_000]])
    sides = []
    for side in -1, 1:
        line, own = _half_line(ridge, side), high[side * centres[high, 0] > 0]
        nearest = Tree(line).nearest(centres[own] * [1, 1, 0], within=_WIDEST)
        near, core = nearest.index >= 0, nearest.distance < _HALF_WIDTH
        sides.append((own[near], nearest.index[near], _dips(mesh, own[core], nearest.index[core], len(line))))

    expected = (_DENTITIONS[:, None, 0] * _SIZES[:, None]).reshape(-1, 6)
    fits, paths = zip(*(_contacts(dips, expected, opening / 2 + _GAPS) for *_, dips in sides), strict=True)
    rarity = np.tile((np.log(_SIZES) / _SIZE_SPREAD) ** 2 / 2, len(_DENTITIONS))
    scores = np.ravel(np.sum(fits, axis=0) - rarity[:, None] - _GAP_COST * _GAPS)
    best, counts = scores.argmax(), np.reshape(paths, (2, 7, -1))
    dentition, contacts = best // (len(_SIZES) * len(_GAPS)), counts[..., best]
    canines = _STEP * counts[:, 2:4].mean(axis=1)
    rivals = np.abs(canines - canines[:, [best]]).max(axis=0) > ANOTHER_TOOTH

    crowns = np.full((2, 6, 3), np.nan)
    ends = np.array([[stations.max(initial=0)] for _, stations, _ in sides])
    for side, tooth in np.ndindex(2, 6):
        (faces, stations, _), (first, last) = sides[side], contacts[side, tooth : tooth + 2]
        own = (stations >= first) & (stations < last)
        if (middle := np.abs(stations[own] - (first + last) / 2) < (last - first) / 3).any():
            crowns[side, tooth] = _centre(mesh, faces[own], middle, _DENTITIONS[dentition, 1, tooth])
    if dentition > 0:  # Behind milk molars, less than half a place may be bare gum.
        crowns[contacts[:, -2:].mean(axis=1) >= ends[:, 0], -1] = np.nan
    lead = scores[best] - scores[rivals].max(initial=-np.inf)
    return Crowns(
        crowns, bool(dentition > 0), int((contacts[:, 1:] + _PAST / _STEP < ends).sum()), float(lead)
    )
