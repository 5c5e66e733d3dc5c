"""The arch's width at each pair of teeth, from the canines back, in both scans."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Mask, Points, lengths
from shapefilters.core.dental.field import Correspondence, Field
from shapefilters.core.dental.teeth import Crowns
from shapefilters.core.icp import Surface
from shapefilters.core.icp.loop import best_motions, finite_motions, normal_equations
from shapefilters.core.icp.pairs import Pairs, pair_one_way
from shapefilters.core.icp.robust import robust_weights
from shapefilters.core.icp.surface import Oriented

CANINE, MOLAR = 3, 6  # Their places from the midline.
_CROWN_AREA = 90.0  # mm²
_STEPS = 6
_SUPPORT, _SUPPORT_REACH = 25.0, 8.0  # A place is measured if so many mm² that both scans show lie this near.
# A crown is followed by itself if all of these hold. Otherwise it moves with its surroundings.
_BULKY = 0.2  # Its normals turn by this many radians in every direction, so it cannot slide.
_MOSTLY, _FITS = 0.7, 0.15  # This share of it is in the other scan, within this median distance.
_SLID = 3.0  # It has left its surroundings by less than this, so it has not found a neighbour.


@dataclass(frozen=True)
class Width:
    """The centres of one pair of crowns, (2, 3), in each scan."""

    place: int
    molars: bool  # Milk or permanent.
    before: Points
    after: Points
    on_crowns: bool  # False if a tooth is missing or has changed, so that its surroundings stood in for it.

    @property
    def lengths(self) -> tuple[float, float]:
        return float(lengths(self.before[0] - self.before[1])), float(lengths(self.after[0] - self.after[1]))


def _follow_crowns(source: Surface, reference: Surface, field: Field, centres: Points) -> tuple[Points, Mask]:
    """Where each centre has gone, and whether its crown could be followed by a rigid fit of its own."""
    from scipy.spatial import cKDTree

    count = max(round(len(source.samples.points) * min(_CROWN_AREA / source.mesh.area, 1)), 2)
    patches = field.carry(source.samples.at(cKDTree(source.samples.points).query(centres, count)[1].ravel()))
    points, normals = (part.reshape(len(centres), count, 3) for part in patches)
    moved = smooth = field(centres)
    for _ in range(_STEPS):
        pairs = pair_one_way(Oriented(points.reshape(-1, 3), normals.reshape(-1, 3)), reference.exact)
        pairs = Pairs(pairs.table.reshape(len(centres), count, -1))
        sums = normal_equations(pairs, robust_weights(pairs), reference.centre, reference.radius)
        motions = finite_motions(best_motions(sums, "rigid"), reference.centre, reference.radius)
        turns, shifts = motions[:, :3, :3].transpose(0, 2, 1), motions[:, None, :3, 3]
        points, normals, moved = (
            points @ turns + shifts,
            normals @ turns,
            (moved[:, None] @ turns + shifts)[:, 0],
        )
    bulky = np.linalg.eigvalsh(normals.transpose(0, 2, 1) @ normals / count)[:, 0] > _BULKY**2
    fits = (pairs.covered.mean(axis=1) > _MOSTLY) & (np.median(pairs.distances, axis=1) < _FITS)
    followed = bulky & fits & (lengths(moved - smooth) < _SLID)
    return np.where(followed[:, None], moved, smooth), followed


def measure_widths(
    source: Surface, reference: Surface, matches: Correspondence, teeth: Crowns
) -> list[Width]:
    """The widths from canine to first molar, where both scans reach, given the source's teeth."""
    from scipy.spatial import cKDTree

    crowns = teeth.centres[:, CANINE - 1 :].transpose(1, 0, 2)
    present = np.flatnonzero(np.isfinite(crowns).all(axis=(1, 2)))
    if not len(present):
        return []
    centres = crowns[present].reshape(-1, 3)
    near = cKDTree(matches.points).query_ball_point(centres, _SUPPORT_REACH, return_length=True)
    supported = near * source.mesh.area / len(source.samples.points) > _SUPPORT
    moved, own = _follow_crowns(source, reference, matches.field, centres)
    widths = []
    for i, place in enumerate((CANINE + present).tolist()):
        if supported[both := slice(2 * i, 2 * i + 2)].all():
            molars = place == MOLAR or (place > CANINE and teeth.milk_molars)
            widths.append(Width(place, molars, centres[both], moved[both], bool(own[both].all())))
    return widths
