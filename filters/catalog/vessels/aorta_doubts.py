"""Why a clipped aorta may not be comparable with its cohort. Lengths are in millimetres."""

from collections.abc import Iterator

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.vessels.aorta import Aorta
from shapefilters.core.vessels.clipping import OVERLONG, Clipped
from shapefilters.core.vessels.handedness import is_opposite
from shapefilters.core.vessels.lengths import Stretch
from shapefilters.parameters import Auto

_CAUSES = {
    "one branch": "one branch instead of three: a common trunk, or branches that were not segmented",
    "two branches": "two branches instead of three: a bovine arch, or a branch that was not segmented",
    "bovine": "two branches instead of three: it is bovine",
    "four branches": "four branches: an isolated left vertebral or an aberrant right subclavian artery",
}
_SHORT = 0.02  # A cut that is short by this share falls at other anatomy.


def unlike(aorta: Aorta, stretch: Stretch, branched: bool, handedness: float | Auto) -> Iterator[str]:
    """What a case lacks that its cohort has."""
    if handedness != "auto" and is_opposite(aorta.handedness, handedness):
        yield (
            f"It seems to be a mirror image of the others: its handedness is {aorta.handedness:+.0f}° and "
            f"theirs {handedness:+.0f}°, where a left arch's is positive. Check the orientation of its "
            "image. If the arch is right-sided, 'include' lets it in."
        )
    if aorta.variant and branched:
        yield (
            f"The arch has {_CAUSES.get(aorta.variant, aorta.variant)}. With 'trunkonly', it can join a "
            "model of the trunk."
        )
    elif not aorta.branches and "branch" in (stretch.inlet_anchor, stretch.trunk_anchor):
        yield "The cuts are measured from the arch branches, and it has none. Segment them."
    if stretch.inlet_anchor == "root" and aorta.root is None:
        yield "The model starts at the aortic root, which it does not show. Segment the sinuses too."


def shortfalls(aorta: Aorta, inlet: float, cuts: list[float], wanted: list[float]) -> Floats:
    """How far each end stops short of its cut, and 0 where that is negligible. The inlet's is given."""
    gaps = np.r_[inlet, np.subtract(wanted, cuts)]
    return np.where(gaps > _SHORT * np.abs([2 * aorta.span, *wanted]), gaps, 0)


def misplaced(
    clipped: Clipped, lacking: Floats, cuts: list[float], wanted: list[float], *, excused: bool
) -> Iterator[str]:
    """The cuts that are not where they should be. The `shortfalls` count unless they are excused."""
    lacking = lacking * (not excused)
    if lacking[0]:
        yield f"The ascending aorta starts {lacking[0]:.1f} mm short of its cut."
    for name, short, length, goal in zip(clipped.names[1:], lacking[1:], cuts, wanted, strict=True):
        vessel = {"descending": "descending aorta"}.get(name, f"{name.replace('_', ' ')} artery")
        if short:
            yield f"The {vessel} ends or forks after {length:.1f} mm, short of the cut at {goal:.1f} mm."
        elif length > OVERLONG * goal:
            yield f"The {vessel} comes free only after {length:.1f} mm, beyond the cut at {goal:.1f} mm."
    if lacking.any():
        yield "With 'include' it joins the model, and what it lacks counts as unobserved."
