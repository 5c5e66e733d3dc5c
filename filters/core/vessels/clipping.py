"""Clipping an aorta to its inlet, a length of descending aorta and a length of each arch branch."""

from dataclasses import dataclass

from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.vessels.aorta import Aorta, Course
from shapefilters.core.vessels.lengths import ADULT_ARCH, PAPER_BRANCH
from shapefilters.core.vessels.pruning import parted
from shapefilters.core.vessels.tree_clipping import ClippedTree, clip_tree
from shapefilters.core.vessels.wall import Wall

_CLEAR_OF_BRANCH = 2.0  # A cut of the trunk keeps this many of a branch's radii from its opening.
OVERLONG = 1.3  # A cut that is this many times too long falls at other anatomy.


@dataclass(frozen=True, eq=False)
class Clipped(ClippedTree):
    names: tuple[str, ...]  # Of its ends.
    course: Course
    lengths: list[float]  # Of the descending aorta, and of each arch branch that was kept.

    def reaching(self, shortfalls: Floats) -> NamedEnds:
        """Its ends, with a goal straight ahead of each by so much."""
        goals = self.centres + shortfalls[:, None] * self.outward
        return NamedEnds(self.names, self.centres, goals if shortfalls.any() else None)


def _between_branches(aorta: Aorta, branch: float | None) -> tuple[float, float]:
    """The stretch of the trunk that no cut may cross: that of the branches if they stay, or else the apex."""
    if branch is None or not aorta.branches:
        return aorta.apex, aorta.apex
    first, last = (_CLEAR_OF_BRANCH * aorta.centerline.vessels[aorta.branches[k]].calibre for k in (0, -1))
    return aorta.course.ostia[0] - first, aorta.course.ostia[-1] + last


def _cuts(wall: Wall, aorta: Aorta, trunk: float, branch: float | None) -> dict[int, float]:
    """The position at which each vessel is cut."""
    vessels = aorta.centerline.vessels
    earliest = _between_branches(aorta, branch)[1]
    if aorta.descending + aorta.room[0] <= earliest:
        raise BadInput("The aorta ends at its arch. Segment some of the descending aorta too.")
    cuts = {0: max(earliest, aorta.descending + min(trunk, float(aorta.room[0])))}
    if branch is not None:
        for i, room in zip(aorta.branches, aorta.room[1:], strict=True):
            cuts[i] = parted(
                wall, vessels[i], vessels[i].origin + min(branch, room), vessels[i].origin + room
            )
    return cuts


def clip_aorta(
    wall: Wall, aorta: Aorta, trunk: float, branch: float | None, inlet_trim: float = 0
) -> Clipped:
    """Cut at right angles to the centerline, at these lengths or as near to them as the vessels allow.

    `trunk` counts from the start of the descending aorta, and `inlet_trim` from the trunk's start. Without
    a length for the arch branches, they are removed, as are all side branches and holes.
    """
    vessels = aorta.centerline.vessels
    if inlet_trim > max(0, _between_branches(aorta, branch)[0]):
        raise BadInput("The ascending aorta is too short to trim its inlet so far: the cut is in the arch.")
    cuts = _cuts(wall, aorta, trunk, branch)
    tree = clip_tree(wall, aorta.centerline, inlet_trim and max(inlet_trim, aorta.start), cuts)
    return Clipped(
        **vars(tree),
        names=("inlet", "descending", *aorta.branch_names)[: len(tree.centres)],
        course=aorta.course.between(tree.start, cuts[0]),
        lengths=[float(at - (vessels[i].origin if i else aorta.descending)) for i, at in cuts.items()],
    )


def has_clean_branches(wall: Wall, aorta: Aorta) -> bool:
    """Whether the arch branches of an aorta in mm can be cut: none is fused to another, or parts too late."""
    branch = min(*aorta.room[1:], PAPER_BRANCH * aorta.size / ADULT_ARCH)
    try:
        clipped = clip_aorta(wall, aorta, aorta.span, branch)
    except BadInput:
        return False
    return not clipped.mesh.handles and max(clipped.lengths[1:]) <= OVERLONG * branch
