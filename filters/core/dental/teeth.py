"""The teeth of a pair of scans: each with its number, its crown in either scan, and points on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points
from shapefilters.core.dental.crowns import Crown
from shapefilters.core.dental.following import Match
from shapefilters.core.dental.naming import (
    NUMBERS,
    SURE,
    Naming,
    can_be_named,
    certainly,
    chance_of_place,
    is_milk,
    name_crowns,
)
from shapefilters.core.transform import transform

_FULLER = 1.15  # One scan shows more of a crown than another if it has so many times the area.
_SHORT = 0.8  # A whole molar is about as long as it is wide, and one that is cut off less than this share.
_SOFT = 0.2  # mm. Samples this far behind the foremost still count toward an extreme point.


@dataclass(frozen=True)
class Tooth:
    number: int  # FDI; 0 if it has none.
    certainty: float  # The chance that the number is right; NaN among too few crowns to tell.
    placed: bool  # Whether its place is sure, though perhaps not whether it is a milk tooth.
    crowns: tuple[Crown | None, Crown | None]  # In the first and the second scan.
    motion: Matrix | None = None  # From the first to the second, if the two crowns have one shape.
    misfit: float = np.nan

    @property
    def place(self) -> int:
        """From the midline: 1 for a central incisor."""
        return self.number % 10

    @property
    def sure(self) -> bool:
        return self.certainty >= SURE

    @property
    def is_molar(self) -> bool:
        return self.place > (3 if is_milk(self.number) else 5)

    @property
    def cut_off(self) -> bool:
        """Whether it is a molar that each scan ends within, so that its centre is not known."""
        return self.is_molar and all(
            crown.at_rim and crown.size[0] < _SHORT * crown.size[1] for crown in self.crowns if crown
        )

    def _both(self, find: Callable[[Crown], Floats], share: Callable[[float], float]) -> Points:
        """(2, 3) one point of the tooth in each scan, and NaN where it is absent.

        If it was followed, it is the same point of the enamel: the mean of what is found in each scan, with
        the second's `share` a function of how many times the first's area it shows.
        """
        first, second = self.crowns
        points = np.array([find(crown) if crown else np.full(3, np.nan) for crown in self.crowns])
        if self.motion is None or not (first and second):
            return points
        back = transform(np.linalg.inv(self.motion), points[1])
        point = points[0] + share(second.area / first.area) * (back - points[0])
        return np.array([point, transform(self.motion, point)])

    def _extreme(
        self, direction: Sequence[float], region: Callable[..., Mask], *, fuller: bool = True
    ) -> Points:
        """The point that lies farthest in a direction, within a region, both along the crown's own axes."""

        def find(crown: Crown) -> Floats:
            heights = crown.local @ direction - 100 * ~region(*crown.local.T)
            return np.average(crown.samples.points, axis=0, weights=np.exp((heights - heights.max()) / _SOFT))

        return self._both(find, lambda ratio: (ratio if fuller else 1 / ratio) > _FULLER)

    @property
    def centre(self) -> Points:
        """The centroid of the crown's surface, as the scan has it that shows more of it."""
        return self._both(lambda crown: crown.centre, lambda ratio: 1 / (1 + ratio**-12))

    @property
    def cusp(self) -> Points:
        """The tip of a front tooth, the buccal cusp of a premolar, or the mesiobuccal one of a molar."""
        if self.place <= 3:
            return self._extreme([0, 0, 1], lambda mesial, buccal, up: np.abs(mesial) < 2)
        return self._extreme(
            [0, 0.2, 1], lambda mesial, buccal, up: (buccal > 1) & (mesial > 0.5 - 9 * (not self.is_molar))
        )

    @property
    def gum(self) -> Points:
        """Where the middle of its inner side meets the gum, in the scan that shows less of it."""
        return self._extreme(
            [0, -0.3, -1], lambda mesial, buccal, up: (np.abs(mesial) < 1) & (buccal < 0), fuller=False
        )

    @property
    def mesial(self) -> Points:
        """Its contact toward the midline."""
        return self._extreme([1, 0, 0], lambda mesial, buccal, up: np.abs(buccal) < 2)


def _agreed(first: Floats, second: Floats) -> Floats:
    """The chances of a tooth that two scans name, given that it is one tooth."""
    joint = first * second
    no_tooth = max((1 - first.sum()) * (1 - second.sum()), 0)
    at_odds = 1e-3  # That the crowns were matched wrongly after all.
    return (joint + at_odds * (first + second) / 2) / (joint.sum() + no_tooth + at_odds)


def name_teeth(
    crowns: Sequence[list[Crown]], matches: list[Match], picks: Sequence[Mapping[int, int]]
) -> tuple[list[Tooth], list[Naming]]:
    """The teeth in the order of their numbers, and how each scan is named by itself.

    `picks` has, for each scan, the numbers that the user gave to crowns, by their index. A tooth that was
    followed is named from both scans, so a premolar keeps its number when its neighbour is extracted.
    """
    known = [{index: certainly(number) for index, number in own.items()} for own in picks]
    for match in matches:
        for own, other, i, j in (0, 1, match.first, match.second), (1, 0, match.second, match.first):
            if j in picks[other]:
                known[own].setdefault(i, certainly(picks[other][j]))
    both: tuple[Crown | None, Crown | None]
    alone, teeth = list(map(name_crowns, crowns, known)), []
    for match in matches:
        chances = _agreed(alone[0].chances[match.first], alone[1].chances[match.second])
        number = int(NUMBERS.flat[chances.argmax()]) if chances.max() > 0.5 else 0
        both = crowns[0][match.first], crowns[1][match.second]
        placed = chance_of_place(chances, number) >= SURE
        teeth.append(Tooth(number, float(chances.max()), placed, both, match.motion, match.misfit))
        for given, index in zip(known, (match.first, match.second), strict=True):
            given.setdefault(index, 0.999 * chances + 1e-6)

    taken = {tooth.number for tooth in teeth}
    singles: dict[object, Tooth] = {}
    for scan, followed in enumerate(({m.first for m in matches}, {m.second for m in matches})):
        naming = name_crowns(crowns[scan], known[scan])
        for i in sorted(set(range(len(crowns[scan]))) - followed):
            number = 0 if naming.numbers[i] in taken else int(naming.numbers[i])
            certainty, crown = float(naming.chances[i].max()) * bool(number), crowns[scan][i]
            both = (None, crown) if scan else (crown, None)
            if earlier := singles.get(number):  # In both scans, but not of one shape.
                certainty, both = min(certainty, earlier.certainty), (earlier.crowns[0], crown)
            singles[number or (scan, i)] = Tooth(number, certainty, certainty >= SURE, both)
    teeth = sorted([*teeth, *singles.values()], key=lambda tooth: tooth.number or 99)
    if not any(map(can_be_named, crowns, picks)):
        teeth = [replace(tooth, certainty=np.nan, placed=False) for tooth in teeth]
    return teeth, alone
