"""One variable of a cohort, and cells of a table as groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.statistics.association import indicators
from shapefilters.io.tables import is_missing, key_of

SIDES = {"left": "l lt li links sin sinister gauche", "right": "r rt re rechts dex dexter droite"}
ANSWERS = {"no": "n false 0 nein non", "yes": "y true 1 ja oui"}
_SEXES = {"female": "f w fem woman women girl weiblich ♀", "male": "m man men boy männlich ♂"}
_REGIONS = {"eu", "as", "af", "sa", "oc", "an", "eur", "afr", "apac", "emea", "latam"}
_PLACE = re.compile("region|continent|country|origin|population|location|locality")


@dataclass(frozen=True)
class Variable:
    name: str
    values: Floats  # A number, or the place of the group in `levels`. NaN where it is missing.
    levels: tuple[str, ...] = ()
    unit: str = ""
    remark: str = ""  # What the user should know of how it was read.

    @property
    def known(self) -> Mask:
        return np.isfinite(self.values)

    def columns(self, cases: Mask) -> Floats:
        """Its part of a design matrix, for some of the cases."""
        return indicators(self.values[cases].astype(np.int64)) if self.levels else self.values[cases, None]

    def counts(self, cases: Mask | slice = slice(None)) -> dict[str, int]:
        """How many of some cases each group has, if any."""
        counts = {name: int((self.values[cases] == i).sum()) for i, name in enumerate(self.levels)}
        return {name: count for name, count in counts.items() if count}

    def with_first(self, group: str) -> "Variable":
        """The variable with a group, if it has that, before all others."""
        order = sorted(range(len(self.levels)), key=lambda i: key_of(self.levels[i]) != key_of(group))
        if order == sorted(order):
            return self
        values = np.array([order.index(int(value)) if value >= 0 else np.nan for value in self.values])
        return replace(self, values=values, levels=tuple(self.levels[i] for i in order))


def words_of(title: str) -> list[str]:
    """The words of a column's title."""
    return re.findall(r"[^\W\d_]+|#", key_of(title))


def meanings(family: dict[str, str]) -> dict[str, str]:
    """For each way to write a word of a family, that word."""
    return {spelling: word for word, others in family.items() for spelling in [word, *others.split()]}


def _group_key(cell: str) -> str:
    key = re.sub("[−–—]", "-", key_of(cell)).rstrip(".")
    whole = re.fullmatch(r"0*(\d+)([.,]0{1,2})?", key)
    return whole[1] if whole else key


def _missing_among(title: str, cells: Sequence[str]) -> list[bool]:
    """Which cells hold no group. A few marks for that are groups in the right company."""
    others = {_group_key(cell) for cell in cells if not is_missing(cell)}
    codes = all(re.fullmatch("[a-z]{2,3}", key) for key in others)
    kept = {"none"}  # As in "none, mild, severe".
    if any(key.startswith("+") for key in others):
        kept |= {"-", "--"}
    if others & _REGIONS - {"as", "af"} or len(others & _REGIONS) > 1 or (codes and _PLACE.search(title)):
        kept.add("na")  # North America, or Namibia.
    if others <= meanings(_SEXES).keys():
        kept.clear()
    return [is_missing(cell) and (_group_key(cell) not in kept or cell.endswith(".")) for cell in cells]


def grouping(name: str, cells: Sequence[str]) -> Variable:
    """Cells as groups, in the order of their numbers or the alphabet.

    Letter case, spacing and a full stop make no new group, nor does `1.0` beside `1`, or `M` beside `male`.
    """
    missing = _missing_among(key_of(name), cells)
    own = ["" if absent else _group_key(cell) for cell, absent in zip(cells, missing, strict=True)]
    for family in map(meanings, (_SEXES, SIDES, ANSWERS)):
        if set(own) - {""} <= family.keys() and not {"f", "w"} <= set(own):
            own = [family.get(key, "") for key in own]
    spelling = {key: cell for key, cell in zip(own[::-1], cells[::-1], strict=True) if key}
    keys = sorted(spelling, key=lambda key: key.zfill(30) if key.isdecimal() else _group_key(spelling[key]))
    places = {key: place for place, key in enumerate(keys)}
    return Variable(name, np.array([places.get(key, np.nan) for key in own]), tuple(map(spelling.get, keys)))  # type: ignore[arg-type]
