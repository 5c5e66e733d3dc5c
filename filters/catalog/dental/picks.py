"""Picked points that tell which tooth a crown is."""

import re

import numpy as np

from shapefilters.catalog.alignment.pairing import picked_on
from shapefilters.catalog.dental.scans import Scan
from shapefilters.core.dental.crowns import Crown, nearest_crowns
from shapefilters.core.dental.naming import NUMBERS, side_of
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import transform
from shapefilters.layers import Layer

_LABEL = re.compile(r"(?P<word>(?:tooth|fdi)[\s_-]*#?|#)?\s*(?P<number>\d\.?\d|\d+)", re.IGNORECASE)
_REACH = 4.0  # A point may lie so many mm from its crown's surface, as the crown's centre does.
_ASIDE = 10.0  # No tooth lies so many mm beyond the midline.


def points_file(layer: Layer, given: str) -> str:
    """The given file, or else that in which MeshLab saves the points picked on a layer, if there is one."""
    if given or layer.path is None or layer.landmarks is not None:
        return given
    files = (layer.path.with_name(f"{layer.path.stem}{ending}.pp") for ending in ("", "_picked_points"))
    return next((str(file) for file in files if file.is_file()), "")


def tooth_numbers(labels: tuple[str, ...]) -> dict[int, int]:
    """The FDI number of each label that is one, by its index: `16`, `1.6`, `#16` or `tooth 16`.

    Programs number points 0, 1, 2 and so on, through 11 and 12. A bare number within such a run is no tooth.
    """
    found = {i: match for i, label in enumerate(labels) if (match := _LABEL.fullmatch(label.strip()))}
    bare = {match["number"] for match in found.values() if not match["word"]}
    counted = next(count for count in range(1, len(bare) + 2) if str(count) not in bare)
    numbers = {}
    for i, match in found.items():
        number = int(match["number"].replace(".", ""))
        if not match["word"] and number < max(counted, 10):
            continue
        if number not in NUMBERS:
            raise BadInput(
                f"The point '{labels[i]}' is no tooth's FDI number, from 11 to 48 or from 51 to 85."
            )
        numbers[i] = number
    return numbers


def picked_teeth(layer: Layer, file: str, scan: Scan, crowns: list[Crown]) -> dict[int, int]:
    """The numbers that the user has given to crowns, by their index."""
    picked, picks = picked_on(layer, file), dict[int, int]()
    if picked is None:
        return picks
    for i, number in tooth_numbers(picked.labels).items():
        if not np.isfinite(picked.points[i]).all():
            continue
        point = transform(scan.frame @ layer.matrix, picked.points[[i]])
        crown, which = (
            int(nearest_crowns(crowns, point, _REACH)[0][0]),
            f"The point {number} on '{layer.name}'",
        )
        if crown < 0:
            raise BadInput(f"{which} lies on no crown that was found. Pick it on the tooth's biting surface.")
        if side_of(number) * point[0, 0] < -_ASIDE:
            raise BadInput(
                f"{which} is on the other side of the arch. FDI quadrants 1 and 4 are the patient's right."
            )
        if picks.setdefault(crown, number) != number:
            raise BadInput(f"{which} is on the same crown as the point {picks[crown]}. Remove one of them.")
    return picks
