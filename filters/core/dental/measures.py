"""What orthodontists measure on the teeth. Lengths are in mm, and angles in degrees."""

from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, lengths, normalised
from shapefilters.core.dental.crowns import ArchLine, bearing
from shapefilters.core.dental.naming import side_of
from shapefilters.core.dental.teeth import Tooth
from shapefilters.core.transform import transform

CANINE, MOLAR = 3, 6  # Their places from the midline.
Couple = tuple[Tooth, Tooth]  # The teeth in one place, at −x and at +x.


class Movement(NamedTuple):
    """Of one crown's centre, and about it, against what was held still."""

    movement: float
    mesial: float  # Toward the midline, along the arch.
    buccal: float  # Out of the arch.
    extrusion: float  # Toward the bite.
    tip: float  # The crown's top toward the midline.
    torque: float  # The crown's top outward.
    rotation: float  # Its mesial side outward.
    turn: float  # The whole angle.


def movement_of(tooth: Tooth, superimposition: Matrix) -> Movement:
    """How a tooth moved, along its axes in the first scan; NaN if it was not followed.

    The `superimposition` takes what stayed from the first scan to the second.
    """
    from scipy.spatial.transform import Rotation

    if tooth.motion is None or tooth.crowns[0] is None:
        return Movement(*[np.nan] * len(Movement._fields))
    motion, centre, axes = (
        np.linalg.inv(superimposition) @ tooth.motion,
        tooth.centre[0],
        tooth.crowns[0].axes,
    )
    shift, turn = (
        transform(motion, centre) - centre,
        Rotation.from_matrix(motion[:3, :3]).as_rotvec(degrees=True),
    )
    (mesial, buccal, up), top = axes, np.cross(turn, axes[2])
    angles = top @ mesial, top @ buccal, np.cross(turn, mesial) @ buccal
    return Movement(
        *map(float, (lengths(shift), shift @ mesial, shift @ buccal, shift @ up, *angles, lengths(turn)))
    )


def couple_at(teeth: list[Tooth], place: int) -> Couple | None:
    """The two teeth in a place, if both are surely there, were followed, and are whole in one scan."""
    usable = (t for t in teeth if t.placed and t.motion is not None and not t.cut_off)
    sides = {side_of(t.number): t for t in usable if t.place == place}
    return (sides[-1], sides[1]) if len(sides) == 2 else None


def ends_of(couple: Couple, point: str) -> Points:
    """(scans, sides, 3) the ends of a width, at the teeth's `centre`, `cusp`, `gum` or `mesial` points."""
    return np.stack([getattr(tooth, point) for tooth in couple], axis=1)


def depth_line(teeth: list[Tooth], molars: Couple, scan: int) -> Points:
    """(2, 3) from between the central incisors' edges, square to the line of the molars' mesial contacts.

    It is level with the occlusal plane, and NaN unless the scan has both incisors.
    """
    edges = [tooth.cusp[scan] for tooth in teeth if tooth.place == 1 and tooth.placed and tooth.crowns[scan]]
    if len(edges) != 2:
        return np.full((2, 3), np.nan)
    front, (left, right) = np.mean(edges, axis=0), ends_of(molars, "mesial")[scan]
    back = normalised(np.cross(right - left, [0, 0, 1]))
    return np.array([front, front + back * (back @ (left - front))])


def perimeter_line(teeth: list[Tooth], molars: Couple, scan: int) -> Points:
    """(n, 3) a smooth line through the crowns' centres, from one molar's mesial contact to the other's."""
    centres = [t.centre[scan] for t in teeth if t.crowns[scan] and 0 < t.place <= molars[0].place]
    start, end = bearing(ends_of(molars, "mesial")[scan])
    return ArchLine(np.array(centres)).at(np.linspace(start, end, 60))


def length_of(lines: Points) -> Floats:
    """Of (..., n, 3) polylines."""
    return lengths(np.diff(lines, axis=-2)).sum(axis=-1)
