"""A first look at a cohort: every specimen's pose and side, the ones to doubt, and the one to start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, lengths
from shapefilters.core.compute import Map, thread_map
from shapefilters.core.errors import BadInput
from shapefilters.core.gpsa import doubts
from shapefilters.core.gpsa.placement import CLEARLY, CohortReference, Placement, Reference
from shapefilters.core.gpsa.specimen import Specimen, placed
from shapefilters.core.mesh.sampling import sample_surface
from shapefilters.core.search import Tree
from shapefilters.core.transform import is_reflection, transform

Pooling = Literal["auto", "always", "never"]

_SECOND_OPINIONS = 4  # Similar specimens that an unclear one is also placed on.
_BOTH_SIDES = 1 / 3, 3  # With this share and number on the rarer side, that side is no slip.
_CANDIDATES, _PROBES = 16, 4096  # Possible starts, and the points of the cohort that they are judged on.
_UNMATCHED = 0.1  # In radii: a probe this far from a candidate is on a part that it lacks.
_AREA = 0.1  # The gap, in radii, that a candidate is charged for each unit of relative error in area.
_AMPLE = 84  # The percentile of area to start from: averaging smooths away about one standard deviation.


@dataclass(frozen=True)
class Survey:
    start: int
    turns: list[Matrix]  # From each standard specimen to the start. A pooled one of the other side reflects.
    doubts: list[list[str]]
    pooled: bool

    @property
    def voters(self) -> list[int]:
        """The specimens that the prototype is the mean of: those not in doubt, unless all are."""
        return [i for i, found in enumerate(self.doubts) if not found] or list(range(len(self.doubts)))


def _with_second_opinions(
    specimens: Sequence[Specimen], places: list[Placement], unlikeness: Floats, map: Map
) -> list[Placement]:
    """A specimen of a distant taxon may have no clear pose on the reference, but one on a closer relative."""
    sided = np.median([place.handedness for place in places]) >= CLEARLY
    clear = [min(p.certainty, p.handedness if sided else np.inf) >= CLEARLY for p in places]

    def reconsider(i: int) -> Placement:
        best = places[i]
        for j in [j for j in np.argsort(unlikeness[i], kind="stable") if clear[j]][:_SECOND_OPINIONS]:
            other = Reference(specimens[j]).place(specimens[i], reflection=bool(sided)).then(places[j])
            if other.certainty >= max(best.certainty, CLEARLY):  # Less could be the luck of many tries.
                best = other
            if min(best.certainty, best.handedness) >= CLEARLY:
                break
        return best

    unclear = [i for i in range(len(places)) if not clear[i]]
    better = dict(zip(unclear, map(reconsider, unclear), strict=True))
    return [better.get(i, place) for i, place in enumerate(places)]


def _most_typical(
    specimens: Sequence[Specimen], turns: Sequence[Matrix], candidates: list[int], among: list[int]
) -> int:
    """The candidate that lies nearest to all of the cohort's surface, and has an ample area."""
    probes, areas = [], {}
    for i in among:
        mesh = placed(specimens[i].mesh, turns[i])
        probes.append(sample_surface(mesh, -(-_PROBES // len(among))).interpolate(mesh.vertices))
        areas[i] = mesh.area
    points, area = np.vstack(probes), np.percentile(list(areas.values()), _AMPLE)

    def cost(i: int) -> float:
        gaps = Tree(specimens[i].mesh).nearest(transform(turns[i].T, points), within=_UNMATCHED).distance
        return float(np.sqrt(np.mean(np.minimum(gaps, _UNMATCHED) ** 2)) + _AREA * abs(areas[i] / area - 1))

    costs = np.round(thread_map(cost, candidates), 6)  # Rounding must not choose among equals.
    return candidates[int(costs.argmin())]


def survey(
    specimens: Sequence[Specimen],
    *,
    start: int | None = None,
    pooling: Pooling = "auto",
    map: Map = thread_map,
) -> Survey:
    """Place every specimen on the one of the most usual outline, and judge it."""
    outlines = np.array([specimen.outline for specimen in specimens])
    unlikeness = lengths(outlines[:, None] - outlines).round(6)
    by_usualness = np.argsort(unlikeness.sum(axis=1).round(5), kind="stable").tolist()
    reference = CohortReference(specimens[by_usualness[0]])
    places = map(partial(reference.place, reflection=True), specimens)
    if not reference.symmetric:
        places = _with_second_opinions(specimens, places, unlikeness, map)

    sides = [p.reflected for p in places if p.handedness >= CLEARLY]
    usual_side = sum(sides) > len(sides) / 2
    rarer = min(sum(sides), len(sides) - sum(sides))
    both = rarer >= max(_BOTH_SIDES[0] * len(places), _BOTH_SIDES[1])
    pooled = pooling == "always" or (pooling == "auto" and both)

    size = np.sort([specimen.size for specimen in specimens])[(len(specimens) - 1) // 2]
    lacking = float(np.median([place.lacking for place in places]))
    thickness = np.median(outlines[:, 0])
    found = [
        doubts.of_size(specimen.size / size)
        + doubts.of_thickness((specimen.outline[0] + 1e-3) / (thickness + 1e-3))
        + doubts.of_placement(
            place,
            mirrored=not pooled and place.reflected != usual_side,
            usually_lacking=lacking,
            symmetric=reference.symmetric,
        )
        for specimen, place in zip(specimens, places, strict=True)
    ]
    turns = [place.rotation for place in places]
    trusted = [i for i in by_usualness if not found[i]]
    if start is not None and found[start] and trusted:
        raise BadInput(f"The starting specimen cannot be used. {' '.join(found[start])}")
    if start is None:
        candidates = ([i for i in trusted if places[i].reflected == usual_side] or trusted)[:_CANDIDATES]
        start = _most_typical(specimens, turns, candidates, trusted) if candidates else by_usualness[0]

    turns = [turns[start].T @ turn for turn in turns]
    if not pooled and (wrong := [i for i, turn in enumerate(turns) if is_reflection(turn)]):
        reference = Reference(specimens[start])
        proper = map(lambda i: reference.place(specimens[i], reflection=False), wrong)
        for i, place in zip(wrong, proper, strict=True):
            turns[i] = place.rotation
    return Survey(start, turns, found, pooled)
