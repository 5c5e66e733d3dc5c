"""One count of the teeth for a pair of scans, from the counts on each."""

import numpy as np

from shapefilters.core.arrays import lengths
from shapefilters.core.dental.field import Field
from shapefilters.core.dental.teeth import ANOTHER_TOOTH, Crowns, find_crowns
from shapefilters.core.mesh import Mesh

_INCISORS = np.array([[-7.0, -4, -3], [7.0, -4, -3]])  # On the front teeth, even beside a diastema.
_TIMES, _MORE = 2.0, 1.0  # One count overrules another if its lead is so many times as large, and this more.


def count_teeth(source: Mesh, reference: Mesh, field: Field) -> tuple[Crowns, bool]:
    """The crowns in the source's frame, and whether the scans leave their count in dispute.

    They are those of the more complete scan, or else of the narrower. If the counts differ, the surer holds.
    """
    opening = float(np.diff(field(_INCISORS)[:, 0] - _INCISORS[:, 0])[0])
    own, other = find_crowns(source, max(-opening, 0)), find_crowns(reference, max(opening, 0))
    centres, found = other.centres.copy(), np.isfinite(other.centres[..., 0])
    centres[found] = field.back(centres[found])
    counts = [own, other._replace(centres=centres)][:: 1 if opening >= 0 else -1]
    if not (lengths((own.centres - centres)[:, 2, :2]) > ANOTHER_TOOTH).any():
        return max(counts, key=lambda count: count.whole), False
    weaker, surer = sorted(counts, key=lambda count: count.lead)
    return surer, surer.lead < _TIMES * weaker.lead + _MORE
