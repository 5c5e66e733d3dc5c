"""Why a specimen should be looked at before it is used. An unusual shape alone is no reason."""

import numpy as np

from shapefilters.core.gpsa.placement import CLEARLY, Placement
from shapefilters.core.icp.align import NEARLY_AS_GOOD

_OTHER_UNIT = 6.0  # A baboon's skull is 3 times a saki's, and the next unit makes any skull 10 times.
_BROKEN = 0.17  # Whole bones and teeth lack up to a tenth of each other; with a quarter cut off, a fifth.
LEAST_OBSERVED = 0.4  # A specimen that meets less of the fitted prototype is something else.
_FLAT = 0.1  # No taxon is ten times thinner than its relatives.
_AS_IT_LAY = np.radians(30)  # A smaller turn only corrects the pose that the file came in.


def of_size(ratio: float) -> list[str]:
    """Given the ratio of its size to the usual one."""
    if 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
        return []
    return [f"Its size is {ratio:.3g} times the others'. Check its unit."]


def of_thickness(ratio: float) -> list[str]:
    """Given the ratio of its least spread, in its own radii, to the usual one."""
    return [] if ratio > _FLAT else ["It is flat, and the others are not. It may be a scrap."]


def of_placement(
    place: Placement, *, mirrored: bool, usually_lacking: float = 0, symmetric: bool = False
) -> list[str]:
    """Given its best pose. If the reference is `symmetric`, the pose that it came in needs no other proof."""
    found = []
    if mirrored and place.handedness >= CLEARLY:
        found.append(
            "It is mirrored: its mirror image fits the others better. To pool both sides, set mirror=always."
        )
    unturned = np.trace(place.rotation[:3, :3]) > 1 + 2 * np.cos(_AS_IT_LAY)
    if place.certainty < NEARLY_AS_GOOD and not (symmetric and unturned):
        found.append("Its pose is doubtful: another fits nearly as well. Check it, or give it landmarks.")
    if place.lacking - usually_lacking > _BROKEN:
        found.append(
            f"It seems broken or incomplete: it lacks {place.lacking:.0%} of a typical specimen's surface."
        )
    return found
