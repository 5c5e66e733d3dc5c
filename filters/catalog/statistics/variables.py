"""One variable of a cohort, and cells of a table as groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np

from shapefilters.catalog.statistics.titles import words_of
from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.statistics.association import indicators
from shapefilters.io.tables import is_missing, key_of

SIDES = {"left": "l lt li links sin sinister gauche", "right": "r rt re rechts dex dexter droite"}
ANSWERS = {"no": "n false 0 nein non", "yes": "y true 1 ja oui"}
_SEXES = {"female": "f w fem woman women girl weiblich ♀", "male": "m man men boy männlich ♂"}
_PLAIN_MARKS = str.maketrans("−–—‘’“”", "---''\"\"")
_ALLELES = re.compile(r"(([a-z])/?\2)+")
_REGIONS = {"eu", "as", "af", "sa", "oc", "an", "eur", "afr", "apac", "emea", "latam"}
_CONTROLS = re.compile("controls?|ctrl|healthy|normal|none|placebo|sham|untreated|baseline|wild[ _-]?type|wt")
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
        """The variable with a group before all others: that one if it has it, or else one of controls."""
        ranks = [(key != key_of(group), not _CONTROLS.fullmatch(key)) for key in map(key_of, self.levels)]
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        if order == sorted(order):
            return self
        values = np.array([order.index(int(value)) if value >= 0 else np.nan for value in self.values])
        return replace(self, values=values, levels=tuple(self.levels[i] for i in order))


def meanings(family: dict[str, str]) -> dict[str, str]:
    """For each way to write a word of a family, that word."""
    return {spelling: word for word, others in family.items() for spelling in [word, *others.split()]}


def _group_key(cell: str) -> str:
    key = "".join(filter(str.isprintable, key_of(cell))).translate(_PLAIN_MARKS).rstrip(".")
    if whole := re.fullmatch(r"0*(\d+)([.,]0{1,2})?", key):
        return whole[1]
    return re.sub(r"(?<=[^\W\d_])[ _-](?=[^\W_])|(?<=\d)[ _](?=[^\W\d_])", "", key)


def _missing_among(title: str, cells: Sequence[str]) -> list[bool]:
    """Which cells hold no group. A few marks for that are groups in the right company."""
    others = {_group_key(cell) for cell in cells if not is_missing(cell)}
    codes = all(re.fullmatch("[a-z]{2,3}", key) for key in others)
    kept = {"none"}  # As in "none, mild, severe".
    if any(key.startswith("+") for key in others):
        kept |= {"-", "--"}
    if others & _REGIONS - {"as", "af"} or len(others & _REGIONS) > 1 or (codes and _PLACE.search(title)):
        kept.add("na")  # North America, or Namibia.
    if others - {"u"} <= meanings(_SEXES).keys():
        return [is_missing(cell) or (key_of(cell) == "u" and len(others) > 2) for cell in cells]
    return [is_missing(cell) and (_group_key(cell) not in kept or cell.endswith(".")) for cell in cells]


def _synonyms_joined(title: str, keys: list[str]) -> list[str]:
    """Short forms as their words: all, if the column holds nothing else, or else those that it spells out."""
    present = set(keys) - {""}
    for family, titles in ((_SEXES, "sex gender"), (SIDES, "side"), (ANSWERS, "")):
        known = meanings(family)
        if present <= known.keys() or {*titles.split()} & {*words_of(title)}:
            words = set(family)
        else:
            words = present & family.keys()
            known = {form: word for form, word in known.items() if not form.isdigit()}
        if not {"f", "w"} <= present:
            keys = [known[key] if known.get(key) in words else key for key in keys]
    return keys


def _slips(variable: Variable) -> str:
    """A remark on a lone case whose group is spelled nearly as a large one is."""
    counts = {key_of(name): count for name, count in variable.counts().items()}
    large = [name for name, count in counts.items() if count > 2]
    for name in (name for name, count in counts.items() if count == 1 and not re.search(r"\d", name)):
        for near in get_close_matches(name, large, 1, 0.8):
            return f"'{name}' is a group of one case. If it means '{near}', correct it."
    return ""


def grouping(name: str, cells: Sequence[str]) -> Variable:
    """Cells as groups, in the order of their numbers or the alphabet.

    Letter case, spacing, a hyphen and a full stop make no new group, nor does `1.0` beside `1`, or `M` beside
    `male`. In alleles such as `Aa`, the case of letters counts.
    """
    missing = _missing_among(key_of(name), cells)
    own = ["" if absent else _group_key(cell) for cell, absent in zip(cells, missing, strict=True)]
    if all(map(_ALLELES.fullmatch, filter(None, own))) and len(set(own) - {""}) == 1:
        own = ["".join(sorted(cell)) if key else "" for key, cell in zip(own, cells, strict=True)]
    own = _synonyms_joined(name, own)
    spelling = {key: cell for key, cell in zip(own[::-1], cells[::-1], strict=True) if key}
    keys = sorted(spelling, key=lambda key: key.zfill(30) if key.isdecimal() else _group_key(spelling[key]))
    places = {key: place for place, key in enumerate(keys)}
    levels = tuple(spelling[key] for key in keys)
    variable = Variable(name, np.array([places.get(key, np.nan) for key in own]), levels)
    return replace(variable, remark=_slips(variable))
