"""One pose for each specimen, on which the links between relatives agree.

Groups of specimens are joined one pair at a time, the surest first, and all the links between two groups
vote. So a taxon whose members agree among themselves must still find its pose on the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Matrix
from shapefilters.core.gpsa.links import Link
from shapefilters.core.gpsa.poses import Poses, alike

Pair = tuple[int, int]
_AGREED = np.radians(45)  # Poses drift by some degrees with each link that they pass through.
# Between distant relatives a wrong pose may win by 0.2, and between close ones it does not. So a margin
# counts in full where the best pose has the first cost, and half for each rise by the second.
_USUAL, _HALVING, _WORTH = -3.55, 0.4, (0.25, 1.4)
# Links that all agree count for more, by this power of their number. It is low, since relatives err together.
_INDEPENDENCE, _MOST_VOICES = 0.25, 8


@dataclass(frozen=True)
class Verdict:
    """A pose, and how much more the others cost."""

    matrix: Matrix
    certainty: float = np.inf  # The next best pose,
    handedness: float = np.inf  # and the best of the other side.
    rival: Matrix | None = None  # The closer of the two.

    def margin(self, sided: bool) -> float:
        return min(self.certainty, self.handedness) if sided else self.certainty


def vote(links: list[Link]) -> Verdict:
    """The best pose by some links between the same two frames. Closer relatives count more."""
    links = [link for link in links if link.given] or links
    proposed = Poses(
        *(np.concatenate(column) for column in zip(*(link.poses for link in links), strict=True))
    )
    weights = np.exp([-2 * link.poses.costs.min() for link in links])
    costs = np.zeros(len(proposed.costs))
    for (poses, given), weight in zip(links, weights / weights.sum(), strict=True):
        # A link has kept only its best poses, so any other costs it at least as much as those.
        same = alike(proposed.matrices, poses.matrices, _AGREED)
        costs += weight * np.where(same, poses.costs, poses.costs.max() + given).min(axis=1)
    best = int(np.lexsort([proposed.costs, costs.round(6)])[0])
    other_side = proposed.reflected != proposed.reflected[best]
    others = ~alike(proposed.matrices, proposed.matrices[best][None], _AGREED)[:, 0]
    worth = np.clip(0.5 ** ((costs[best] - _USUAL) / _HALVING), *_WORTH)
    favourites = np.array([link.poses.matrices[link.poses.costs.argmin()] for link in links])
    if alike(favourites, proposed.matrices[best][None], _AGREED).all():
        worth *= min(len(links), _MOST_VOICES) ** _INDEPENDENCE
    excess = np.where(others, worth * (costs - costs[best]), np.inf)
    certainty, handedness = (float(excess[side].min(initial=np.inf)) for side in (~other_side, other_side))
    rival = proposed.matrices[excess.argmin()] if others.any() else None
    return Verdict(proposed.matrices[best], certainty, handedness, rival)


class _Groups:
    """Each specimen's pose in the frame of its group, and the weakest vote that it rests on."""

    def __init__(self, count: int, links: Mapping[Pair, Link], sided: bool) -> None:
        self.links, self.sided = links, sided
        self.group, self.verdicts = np.arange(count), [Verdict(np.eye(4))] * count

    def _between(self, pairs: Iterable[Pair], movers: set[int]) -> list[Link]:
        """Links, as from the frame of the movers to that of the others."""
        found = []
        for i, j in pairs:
            poses, given = self.links[i, j]
            onward = self.verdicts[j].matrix @ poses.matrices @ np.linalg.inv(self.verdicts[i].matrix)
            found.append(Link(Poses(onward if i in movers else np.linalg.inv(onward), poses.costs), given))
        return found

    def _members(self, group: int) -> set[int]:
        return set(np.flatnonzero(self.group == group).tolist())

    def _weakened(self, own: Verdict, by: Verdict, matrix: Matrix) -> Verdict:
        """A verdict with a new pose, which also rests on another. Rivals are kept as from the chosen pose."""
        rival = own.rival
        if by.rival is not None and by.margin(self.sided) < own.margin(self.sided):
            rival = np.linalg.inv(matrix) @ by.rival @ own.matrix
        return Verdict(matrix, min(own.certainty, by.certainty), min(own.handedness, by.handedness), rival)

    def join_all(self) -> None:
        votes: dict[tuple, tuple[tuple[bool, float], Verdict]] = {}
        while True:
            across, sizes = defaultdict(list), np.bincount(self.group)
            for pair in self.links:
                small, large = sorted(self.group[list(pair)].tolist(), key=lambda g: (sizes[g], -g))
                if small != large:
                    across[small, large].append(pair)
            if not across:
                return
            keys = [(small, large, len(pairs)) for (small, large), pairs in across.items()]
            for key in (key for key in keys if key not in votes):
                links = self._between(across[key[:2]], self._members(key[0]))
                verdict = vote(links)
                votes[key] = (
                    (any(link.given for link in links), round(verdict.margin(self.sided), 6)),
                    verdict,
                )
            small, large, _ = key = max(keys, key=lambda key: votes[key][0])
            for i in self._members(small):
                own, by = self.verdicts[i], votes[key][1]
                self.verdicts[i], self.group[i] = self._weakened(own, by, by.matrix @ own.matrix), large

    def rechecked(self, i: int) -> Verdict:
        """A specimen may have joined by one link, and be contradicted by all its others."""
        own = self.verdicts[i]
        if not (pairs := [pair for pair in self.links if i in pair]):
            return own
        found = vote(self._between(pairs, {i}))
        if alike(found.matrix[None], np.eye(4)[None], _AGREED)[0, 0]:
            return own
        own = replace(own, rival=np.linalg.inv(own.matrix) @ found.matrix @ own.matrix)
        return (
            replace(own, certainty=0.0) if np.linalg.det(found.matrix) > 0 else replace(own, handedness=0.0)
        )


def agreed(count: int, links: Mapping[Pair, Link], *, sided: bool) -> list[Verdict]:
    """Each specimen's pose in one frame, given links (i, j) from specimen i to j that connect them all.

    A `rival` is a motion in the specimen's own frame, from its chosen pose to the other.
    """
    groups = _Groups(count, links, sided)
    groups.join_all()
    return [groups.rechecked(i) for i in range(count)]
