"""A bifurcation: where a vessel divides into two limbs of like calibre, as the abdominal aorta does."""

from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Floats, Points, dots, normalised
from shapefilters.core.vessels.arch import heading, is_pouch
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.tube import Tube, first_rise
from shapefilters.core.vessels.wall import Wall

_ALIKE = 0.55  # The thinner limb's calibre over the other's. A mesenteric artery has 0.45 of the aorta's.
_LEAST_LIMB = 2.0  # In its radii beyond the carina. A shorter one is a stub, which cannot be cut.
_LIMB_REACH, _PARENT_REACH = 8.0, 6.0  # In radii: the stretch that gives each its direction.


@dataclass(frozen=True, eq=False)
class Fork:
    """The trunk goes on into the first limb, and a branch is the second."""

    branch: int
    foot: float  # The position on the trunk at which their axes part.
    carina: Floats  # (2,) the position of the ridge between the limbs, on the trunk and on the branch.

    def scaled(self, factor: float) -> "Fork":
        return replace(self, foot=factor * self.foot, carina=factor * self.carina)

    def limbs(self, centerline: Centerline) -> tuple[Tube, Tube]:
        return centerline.trunk, centerline.vessels[self.branch].tube

    def calibres(self, centerline: Centerline) -> Floats:
        """Each limb's radius over its first diameters."""
        pairs = zip((0, self.branch), self.carina, strict=True)
        return np.array([replace(centerline.vessels[i], free=at).calibre for i, at in pairs])

    def directions(self, centerline: Centerline) -> Points:
        """(3, 3) unit vectors away from the fork: along the parent, and along each limb."""
        trunk = centerline.trunk
        ends = [trunk.point_at(self.foot - _PARENT_REACH * trunk.radius_at(self.foot))]
        for tube, at in zip(self.limbs(centerline), self.carina, strict=True):
            ends.append(tube.point_at(at + _LIMB_REACH * tube.radius_at(at)))
        return normalised(np.array(ends) - trunk.point_at(self.foot))

    def angle(self, centerline: Centerline) -> float:
        """Between the limbs, in degrees."""
        _, first, second = self.directions(centerline)
        return float(np.degrees(np.arccos(np.clip(first @ second, -1, 1))))

    def bend(self, centerline: Centerline) -> float:
        """By how many degrees the limbs leave the parent's line, out of their own plane.

        The iliac arteries turn toward the back, so it is positive if the first limb is the left one.
        """
        up, first, second = self.directions(centerline)
        sine = normalised(first - second) @ np.cross(normalised(first + second), up)
        return float(np.degrees(np.arcsin(np.clip(sine, -1, 1))))


def _fork_at(wall: Wall, centerline: Centerline, branch: int) -> Fork | None:
    """The fork with a branch. Its carina is where the line midway between the two leaves the lumen."""
    trunk, tube = centerline.trunk, centerline.vessels[branch].tube
    foot = float(centerline.starts()[branch])
    steps = np.linspace(0, min(trunk.length - foot, tube.length), 400)
    midway = (trunk.point_at(foot + steps) + tube.point_at(steps)) / 2
    nearest = wall.tree.nearest(midway)
    sides = dots(midway - nearest.interpolate(wall.mesh.vertices), wall.mesh.face_normals[nearest.index])
    if not 0 < (step := first_rise(steps, np.sign(sides) * nearest.distance)) < np.inf:
        return None
    ridge = (trunk.point_at(foot + step) + tube.point_at(step))[None] / 2
    return Fork(branch, foot, np.array([limb.project(ridge)[0][0] for limb in (trunk, tube)]))


def main_fork(wall: Wall, centerline: Centerline) -> tuple[Fork, float] | None:
    """The fork with the widest limbs that faces away from the trunk's start, and the lesser calibre."""
    trunk, found = centerline.trunk, []
    for i in centerline.children(0):
        vessel, foot = centerline.vessels[i], centerline.starts()[i]
        if is_pouch(vessel, float(trunk.radius_at(foot))) or heading(vessel) @ trunk.tangent_at(foot) < 0:
            continue
        if not (fork := _fork_at(wall, centerline, i)):
            continue
        calibres = fork.calibres(centerline)
        lengths = np.array([trunk.length, vessel.tube.length]) - fork.carina
        parent = np.median(trunk.radius_at(np.linspace(0, foot, 20)))
        if calibres.min() > _ALIKE * min(calibres.max(), parent) and (lengths > _LEAST_LIMB * calibres).all():
            found.append((fork, float(calibres.min())))
    return max(found, key=lambda pair: pair[1], default=None)
