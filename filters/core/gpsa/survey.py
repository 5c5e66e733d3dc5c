"""A first look at a cohort: every specimen's pose and side, the ones to doubt, and the one to start from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median_high
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Matrix
from shapefilters.core.compute import Map, thread_map
from shapefilters.core.errors import BadInput
from shapefilters.core.gpsa import doubts
from shapefilters.core.gpsa.consensus import Pair, Verdict, agreed
from shapefilters.core.gpsa.links import Link, has_sides, is_symmetric, link
from shapefilters.core.gpsa.poses import placed_near
from shapefilters.core.gpsa.specimen import Specimen, mixed, placed
from shapefilters.core.landmarks import present
from shapefilters.core.mesh.sampling import sample_surface
from shapefilters.core.search import Tree
from shapefilters.core.transform import is_reflection, scale_of, transform

Pooling = Literal["auto", "always", "never"]

_TREES = 3  # So many links, at least, hold any group of specimens to the others.
_SECOND_OPINIONS, _UNCLEAR = 6, 2 * doubts.SURE  # More relatives for a specimen with a smaller margin.
_PAIRS = 7  # So many tell whether the anatomy has sides.
_BOTH_SIDES = 1 / 3, 3  # With this share and number on the rarer side, that side is no slip.
_CANDIDATES, _PROBES = 16, 4096  # Possible starts, and the points of the cohort that they are judged on.
_UNMATCHED = 0.1  # In radii: a probe this far from a candidate is on a part that it lacks.
_AREA = 0.1  # The gap, in radii, that a candidate is charged for each unit of relative error in area.
_AMPLE = 84  # The percentile of area to start from: averaging smooths away about one standard deviation.


@dataclass(frozen=True)
class Survey:
    start: int
    poses: list[Matrix]  # From each standard specimen to the start. A pooled one of the other side reflects.
    rivals: list[Matrix | None]  # For a doubted one, the motion in its own frame that gives the other pose.
    doubts: list[list[str]]
    pooled: bool
    sided: bool  # Whether the surfaces tell left from right.
    outside: bool  # Whether only some specimens show inner surfaces.

    @property
    def voters(self) -> list[int]:
        """The specimens that the prototype is the mean of: those not in doubt, unless all are."""
        return [i for i, found in enumerate(self.doubts) if not found] or list(range(len(self.doubts)))


def _trees(unlikeness: Floats, count: int) -> set[Pair]:
    """The edges of the shortest few spanning trees that share none. A zero stands for no edge."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    left, pairs = np.triu(unlikeness, 1), set()
    for _ in range(count):
        rows, columns = minimum_spanning_tree(left).nonzero()
        left[rows, columns] = left[columns, rows] = 0
        pairs |= {(min(i, j), max(i, j)) for i, j in zip(rows.tolist(), columns.tolist(), strict=True)}
    return pairs


def _sharing_landmarks(specimens: Sequence[Specimen]) -> Floats:
    """(N, N) whether two specimens have three landmarks in common."""
    sets = {i: present(s.landmarks) for i, s in enumerate(specimens) if s.landmarks is not None}
    sharing = np.zeros((len(specimens),) * 2)
    for i, j in combinations(sets, 2):
        sharing[i, j] = len(sets[i]) == len(sets[j]) and (sets[i] & sets[j]).sum() >= 3
    return sharing


def _unrelated(specimens: Sequence[Specimen], unlikeness: Floats, order: Sequence[int]) -> list[tuple]:
    """The sketches of a few specimens, each with one of middling likeness. Two scans of one bone are none."""
    partners = np.argsort(unlikeness, axis=1, kind="stable")[:, (len(specimens) + 1) // 2]
    return [(specimens[i].sketch, specimens[partners[i]].sketch) for i in evenly(order, _PAIRS)]


def evenly(items: Sequence[int], most: int) -> list[int]:
    """At most so many of the items, from all through them."""
    count = min(most, len(items))
    return [items[(2 * k + 1) * len(items) // (2 * count)] for k in range(count)]


def _verdicts(
    specimens: Sequence[Specimen], unlikeness: Floats, symmetric: bool, sided: bool, map: Map
) -> list[Verdict]:
    """Every specimen's pose by its relatives."""
    links: dict[Pair, Link] = {}

    def add(pairs: Iterable[Pair]) -> None:
        new = sorted({*pairs} - {*links})
        found = map(lambda pair: link(specimens[pair[0]], specimens[pair[1]], symmetric=symmetric), new)
        links.update(zip(new, found, strict=True))

    def decide() -> list[Verdict]:
        fair = links if sided else {pair: found.favouring_its_side() for pair, found in links.items()}
        return agreed(len(specimens), fair, sided=sided)

    add(_trees(unlikeness, _TREES) | _trees(unlikeness * _sharing_landmarks(specimens), 1))
    verdicts = decide()
    clear = np.array([verdict.margin(sided) >= _UNCLEAR for verdict in verdicts])
    if clear.all():
        return verdicts
    relatives = {i: np.argsort(unlikeness[i], kind="stable") for i in np.flatnonzero(~clear).tolist()}
    add(
        (min(i, j), max(i, j))
        for i, js in relatives.items()
        for j in js[clear[js]][:_SECOND_OPINIONS].tolist()
    )
    return decide()


def _most_typical(
    specimens: Sequence[Specimen], poses: Sequence[Matrix], candidates: list[int], among: list[int]
) -> int:
    """The candidate that lies nearest to all of the cohort's surface, and has an ample area."""
    probes, areas = [], {}
    for i in among:
        mesh = placed(specimens[i].mesh, poses[i])
        probes.append(sample_surface(mesh, -(-_PROBES // len(among))).interpolate(mesh.vertices))
        areas[i] = mesh.area
    points, area = np.vstack(probes), np.percentile(list(areas.values()), _AMPLE)

    def cost(i: int) -> float:
        gaps = Tree(specimens[i].mesh).nearest(transform(np.linalg.inv(poses[i]), points), within=_UNMATCHED)
        squares = np.minimum(gaps.distance * scale_of(poses[i]), _UNMATCHED) ** 2
        return float(np.sqrt(squares.mean()) + _AREA * abs(areas[i] / area - 1))

    costs = np.round(thread_map(cost, candidates), 6)  # Rounding must not choose among equals.
    return candidates[int(costs.argmin())]


def _poses_on(specimens: Sequence[Specimen], poses: Sequence[Matrix], reference: int, mirror: bool) -> list:
    """Poses in any common frame as poses on one specimen, each of its own side unless it may `mirror`."""
    goal, back = specimens[reference].sketch, np.linalg.inv(poses[reference])
    return thread_map(
        lambda i: placed_near(specimens[i].sketch, goal, back @ poses[i], mirror=mirror), range(len(poses))
    )


def survey(
    specimens: Sequence[Specimen],
    *,
    start: int | None = None,
    pooling: Pooling = "auto",
    sides_known: bool = False,
    map: Map = thread_map,
) -> Survey:
    """Place every specimen on its nearest relatives, judge it, and place all on the one to start from.

    With `sides_known`, all are of one side already, and only a clear sign of the contrary counts.
    """
    from scipy.spatial.distance import cdist

    signatures = np.array([specimen.sketch.signature for specimen in specimens])
    unlikeness = cdist(signatures, signatures).round(5) + 1e-5
    by_usualness = np.argsort(unlikeness.sum(axis=1).round(5), kind="stable").tolist()
    symmetric = is_symmetric(specimens[by_usualness[0]].sketch)
    sided = not (symmetric or sides_known) and has_sides(_unrelated(specimens, unlikeness, by_usualness))
    verdicts = _verdicts(specimens, unlikeness, symmetric, sided, map)

    reflected = [is_reflection(verdict.matrix) for verdict in verdicts]
    sides = [side for side, v in zip(reflected, verdicts, strict=True) if v.margin(True) >= doubts.SURE]
    usual_side = sum(sides) > len(sides) / 2
    rarer = min(sum(sides), len(sides) - sum(sides))
    both = rarer >= max(_BOTH_SIDES[0] * len(specimens), _BOTH_SIDES[1])
    pooled = pooling == "always" or (pooling == "auto" and both)

    size = np.sort([specimen.size for specimen in specimens])[(len(specimens) - 1) // 2]
    found = [
        doubts.of_size(specimen.size / size)
        + doubts.of_pose(verdict, mirrored=not pooled and side != usual_side, sided=sided)
        for specimen, verdict, side in zip(specimens, verdicts, reflected, strict=True)
    ]
    trusted = [i for i in by_usualness if not found[i]]
    if start is not None and found[start] and trusted:
        raise BadInput(f"The starting specimen cannot be used. {' '.join(found[start])}")
    hidden = {i: specimens[i].hidden for i in trusted or by_usualness}
    outside, poses = mixed(list(hidden.values())), [verdict.matrix for verdict in verdicts]
    if start is None and trusted:
        # With the inner surfaces in the prototype, a specimen's size is the same from either scanner.
        whole = [i for i in trusted if not mixed([hidden[i], max(hidden.values())])]
        parts = median_high(specimens[i].parts for i in whole)  # One scan's debris must not be in it.
        whole = [i for i in whole if specimens[i].parts == parts]
        candidates = ([i for i in whole if reflected[i] == usual_side] or whole)[:_CANDIDATES]
        poses = _poses_on(specimens, poses, candidates[0], True)
        start = _most_typical(specimens, poses, candidates, trusted)
    start = by_usualness[0] if start is None else start
    rivals = [v.rival if v.margin(sided) < doubts.SURE else None for v in verdicts]
    return Survey(start, _poses_on(specimens, poses, start, pooled), rivals, found, pooled, sided, outside)
