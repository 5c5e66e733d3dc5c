"""Crowns that were found in one scan alone are sought in the other, by their own shape.

So a tooth is not reported lost because it was overlooked, or taken for one with a crowded neighbour. Nor
is a molar taken for two because the other scan ends within it.
"""

from dataclasses import replace

import numpy as np

from shapefilters.core.arrays import Matrix, lengths
from shapefilters.core.dental.crowns import Crown, bearing, nearest_crowns
from shapefilters.core.dental.following import TIGHT, TURNS, Match, lay_bodies
from shapefilters.core.icp.surface import Oriented, Surface
from shapefilters.core.transform import transform

_NEIGHBOURS = 2  # A crown is sought where the motions of so many followed ones would take it.
_SAME_SURFACE = 0.6  # mm: about the spacing of a crown's samples.
_LEFT = 0.3  # A crown that keeps less than this share of its samples was part of another.
_NEAR = 2.0  # mm. Samples that come so near a crown of the other scan may be of that tooth.
_PIECE = 0.5  # Less than this share of a molar may fit the next molar too.

Crowns = tuple[list[Crown], list[Crown]]


def _sought(crown: Crown, guides: list[tuple[Crown, Matrix]], surface: Surface) -> tuple[Matrix, float]:
    """The crown's best pose on the other scan, and its misfit. Each guide is a crown and its motion there."""
    nearest = sorted(guides, key=lambda guide: lengths(guide[0].centre - crown.centre))[:_NEIGHBOURS]
    goals = np.array([transform(motion, crown.centre) for _, motion in nearest])
    poses, misfits = lay_bodies([crown.samples] * len(goals), goals, surface, TURNS)
    return poses[misfits.argmin()], float(misfits.min())


def _carried(crown: Crown, pose: Matrix) -> Crown:
    points, normals = crown.samples
    return replace(crown, samples=Oriented(transform(pose, points), normals @ pose[:3, :3].T))


def _without(crown: Crown, other: Crown) -> Crown | None:
    """What is left of a crown beside another of the same scan."""
    own = nearest_crowns([other], crown.samples.points, _SAME_SURFACE)[0] < 0
    if own.mean() < _LEFT:
        return None
    return replace(crown, samples=crown.samples.at(np.flatnonzero(own)), area=crown.area * own.mean())


def _is_piece(crowns: Crowns, match: Match) -> bool:
    small, large = sorted((crowns[0][match.first], crowns[1][match.second]), key=lambda crown: crown.area)
    return large.looks_molar and small.area < _PIECE * large.area


def _whole_molar(part: Crown, row: dict[int, Crown], beside: list[Crown]) -> int | None:
    """The molar of a row that holds this part of a crown, if the rest of it is none of the crowns `beside`.

    The part's own scan then ends there, or has the rest under the gum.
    """
    for index, crown in row.items():
        if crown.looks_molar and _without(part, crown) is None:
            rest = _without(crown, part)
            if rest is None or (nearest_crowns(beside, rest.samples.points, _NEAR)[0] >= 0).mean() < _LEFT:
                return index
    return None


def recover_crowns(
    crowns: Crowns, surfaces: tuple[Surface, Surface], matches: list[Match]
) -> tuple[Crowns, list[Match]]:
    """Both scans' crowns and their matches, with those that a search adds. Each row stays in its order."""
    tight = [match for match in matches if match.misfit < TIGHT and not _is_piece(crowns, match)]
    if not tight:
        return crowns, matches
    seen = tight, [match.reversed() for match in tight]  # From each scan.
    rows = [dict(enumerate(own)) for own in crowns]
    lone = [
        (crown.area, scan, index)
        for scan in (0, 1)
        for index, crown in rows[scan].items()
        if crown.is_tooth > 0.5 and all(match.first != index for match in seen[scan])
    ]
    fitted = {(scan, (m.first, m.second)[scan]): m.misfit for m in matches for scan in (0, 1)}
    matches = list(matches)
    for _, scan, index in sorted(lone):  # The smallest first, since two that were joined make a large one.
        if index not in rows[scan]:
            continue
        guides = [(crowns[scan][match.first], match.motion) for match in seen[scan]]
        pose, misfit = _sought(rows[scan][index], guides, surfaces[1 - scan])
        earlier = fitted.get((scan, index), TIGHT)
        if misfit >= min(TIGHT, earlier):
            continue
        found, new = _carried(rows[scan][index], pose), len(crowns[1 - scan]) + index
        beside = [_carried(crown, pose) for i, crown in rows[scan].items() if i != index]
        if (whole := _whole_molar(found, rows[1 - scan], beside)) is not None:
            found = rows[1 - scan][whole]
        elif earlier < TIGHT:
            continue
        left = {i: rest for i, other in rows[1 - scan].items() if (rest := _without(other, found))}
        if any(match.second not in left for match in seen[scan]):  # It lies on a tooth that was followed.
            continue
        rows[1 - scan], match = left | {new: found}, Match(index, new, pose, misfit)
        matches = [other for other in matches if (other.first, other.second)[scan] != index]
        matches.append(match.reversed() if scan else match)

    first, second = ([i for _, i in sorted((bearing(c.centre), i) for i, c in row.items())] for row in rows)
    return ([rows[0][i] for i in first], [rows[1][i] for i in second]), [
        replace(match, first=first.index(match.first), second=second.index(match.second))
        for match in matches
        if match.first in first and match.second in second
    ]
