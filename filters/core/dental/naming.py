"""The FDI number of each crown, and how sure it is.

The crowns along the arch are a hidden Markov chain over the places from one last molar to the other. Each
shows its kind and its size, against the size of all the others. Any place may be empty, with its gap open
or closed, and the first five may hold milk teeth, as the stage of the dentition allows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from shapefilters.core.arrays import Floats, Indices, lengths
from shapefilters.core.dental.crowns import Crown
from shapefilters.core.errors import BadInput

# Length along the arch and width across, in mm, from the midline back, in the upper and the lower jaw.
# They are medians of `Crown.size` on labelled arches (`benchmarks.teeth sizes`), but for the third molars.
_PERMANENT = np.array(
    [
        [(8.1, 6.6), (6.8, 5.8), (7.4, 7.4), (7.1, 9.6), (6.6, 9.5), (10.3, 11.3), (10.1, 10.9), (9, 10.2)],
        [(5.4, 5.5), (6.2, 5.8), (6.8, 6.6), (6.9, 7.5), (6.8, 8.2), (10.7, 10.8), (10.0, 10.4), (10, 9.7)],
    ]
)
# A milk tooth's usual size against that of the tooth which replaces it.
_MILK = np.array(
    [
        [(0.76, 0.72), (0.78, 0.76), (0.89, 0.76), (1.0, 0.91), (1.34, 1.05)],
        [(0.77, 0.68), (0.79, 0.7), (0.85, 0.74), (1.12, 0.92), (1.42, 1.08)],
    ]
)
_SCALES = np.linspace(-0.3, 0.3, 13)  # The logarithm of a whole arch's size,
_SCALE_PRIOR = np.exp(-((_SCALES / 0.11) ** 2) / 2)  # and how usual each is.
_SIZE_SPREAD, _FORM_SPREAD = 0.055, 0.15  # Of log √(length · width), and of log (length / width).
_PARTIAL = 0.04  # The chance that a crown is erupting, cut off or misshapen, so that its size says little.

# How each tooth looks: like an incisor, a canine, a premolar or a molar. The milk teeth come last.
_INCISOR, _PREMOLAR, _MOLAR = (1, 0.02, 0.005, 0.002), (0.005, 0.02, 1, 0.02), (0.002, 0.005, 0.02, 1)
_LOOKS = np.array(
    [
        *(_INCISOR, (1, 0.05, 0.005, 0.002), (0.05, 1, 0.04, 0.002), (0.005, 0.05, 1, 0.01), _PREMOLAR),
        *(_MOLAR, _MOLAR, _MOLAR, _INCISOR, (0.9, 0.1, 0.005, 0.002), (0.15, 0.75, 0.1, 0.002)),
        *((0.01, 0.05, 0.6, 0.35), (0.002, 0.005, 0.1, 0.9)),
    ]
)
# The primary, early mixed, late mixed and permanent dentition. In each, the chance that a place holds a
# milk tooth and not a permanent one, and that it is empty.
_STAGES = np.array([0.1, 0.3, 0.2, 0.4])
_IS_MILK = np.array(
    [
        [0.99, 0.99, 0.999, 0.999, 0.999, 0, 0, 0],
        [0.03, 0.2, 0.99, 0.98, 0.99, 0, 0, 0],
        [1e-4, 1e-3, 0.4, 0.25, 0.7, 0, 0, 0],
        [1e-4, 1e-3, 0.005, 1e-3, 0.005, 0, 0, 0],
    ]
)
_IS_EMPTY = np.array(
    [
        [0.1, 0.05, 0.02, 0.04, 0.03, 0.8, 0.9999, 0.9999],
        [0.04, 0.15, 0.06, 0.06, 0.05, 0.03, 0.998, 0.9999],
        [0.005, 0.03, 0.2, 0.08, 0.08, 0.01, 0.8, 0.9999],
        [0.005, 0.03, 0.03, 0.1, 0.06, 0.02, 0.25, 0.85],
    ]
)
_CUT_SHORT = 0.1  # The chance that a scan ends before any one tooth.
_STRAY = 1e-3  # That of a tooth which is not one of the row, such as an extra one.
_PASSED = 2  # The most crowns in a row that are no teeth.
_CONTACT, _SPACED, _SPACE = 1.2, 0.06, 3.0  # The spread of a contact in mm; the chance and spread of a space.
_MIDLINE = 2.5  # How far, in mm, the teeth's midline may lie from that of the arch.
_SURE_JAW = 8.0  # Log odds.
SURE = 0.9  # The chance from which a number is relied on.
FEWEST_CROWNS = 8  # With fewer, sizes and neighbours tell too little.

# The states of the chain: the places from −x to +x, those that may hold a milk tooth twice.
_STATES = [(place, milk) for place in range(-8, 9) for milk in (0, 1) if 0 < abs(place) <= 8 - 3 * milk]
_PLACE, _ON_MILK = np.transpose(_STATES)
_SLOT = _PLACE + 8 - (_PLACE > 0)  # From 0 to 15.
_TOOTH = np.abs(_PLACE) - 1 + 8 * _ON_MILK  # Its row of the tables.
# (2, states) their numbers in each jaw. Seen from the bite, +x is the patient's left above and right below.
NUMBERS = np.where(_PLACE < 0, [[10], [30]], [[20], [40]]) + np.abs(_PLACE) + 40 * _ON_MILK
Steps = dict[tuple[int, int], Floats]  # From one crown to a later one, in their order: (states, states).


@dataclass(frozen=True)
class Naming:
    """Of n crowns."""

    chances: Floats  # (n, 2, states) of each of `NUMBERS`. What is left is that of being no tooth.
    upper: float  # The chance that the arch is an upper one.

    @property
    def numbers(self) -> Indices:
        """Each crown's number; 0 where none is more likely than not."""
        chances = self.chances.reshape(-1, NUMBERS.size)
        return np.where(chances.max(axis=1) > 0.5, NUMBERS.ravel()[chances.argmax(axis=1)], 0)


def is_milk(number: int) -> bool:
    return number > 50


def side_of(number: int) -> int:
    """−1 for a tooth at −x, and 1 for one at +x."""
    return -1 if number // 10 % 2 else 1


def count_teeth(crowns: list[Crown]) -> int:
    """The crowns that are no lumps of gum or plaster."""
    return sum(crown.is_tooth > 0.5 for crown in crowns)


def can_be_named(crowns: list[Crown], picks: Mapping[int, int]) -> bool:
    """Whether the chances mean anything: there are enough crowns, or the user has named one."""
    return count_teeth(crowns) >= FEWEST_CROWNS or bool(picks)


def certainly(number: int) -> Floats:
    """The `chances` of a crown whose number is known."""
    return (number == NUMBERS).astype(float)


def chance_of_place(chances: Floats, number: int) -> float:
    """That a crown is this tooth, or the milk or permanent one in its place, from its (2, states) chances."""
    return float(chances[number % 40 == NUMBERS % 40].sum()) if number else 0.0


def _density(misses: Floats, spread: float) -> Floats:
    """Student's, with 6 degrees of freedom."""
    return 0.383 / spread * (1 + (misses / spread) ** 2 / 6) ** -3.5


def _usual_sizes() -> Floats:
    """(2, states, 2)."""
    return np.concatenate([_PERMANENT, _PERMANENT[:, :5] * _MILK], axis=1)[:, _TOOTH]


def _evidence(crowns: list[Crown]) -> Floats:
    """(n, 2, scales, states) the likelihood of each crown's size, kind and side."""
    from scipy.special import expit

    sizes = np.log(np.array([crown.size for crown in crowns]).clip(0.1))
    misses = sizes[:, None, None, None] - np.log(_usual_sizes())[:, None] - _SCALES[:, None, None]
    size, form = misses.mean(axis=-1), misses[..., 0] - misses[..., 1]
    whole = _density(size, _SIZE_SPREAD) * _density(form, _FORM_SPREAD)
    partial = _density(size + 0.25, 0.2) * _density(form, 2 * _FORM_SPREAD)
    looks = np.array([crown.kinds for crown in crowns]) @ _LOOKS[_TOOTH].T
    sides = 0.001 + expit(np.outer([crown.centre[0] for crown in crowns], np.sign(_PLACE)) / _MIDLINE * 2)
    whole *= np.array([crown.is_tooth for crown in crowns])[:, None, None, None]
    return (whole + _PARTIAL * partial) * (looks * sides)[:, None, None]


def _steps(gaps: Floats, empty: Floats, widths: Floats) -> Floats:
    """(gaps, states, states) the chance of going on from one tooth to another, across each gap."""
    slots = np.arange(16)
    between = (slots > _SLOT[:, None, None]) & (slots < _SLOT[:, None])
    skipped, room, gap = np.where(between, empty, 1).prod(axis=2), between @ widths, gaps[:, None, None]
    spaced = np.where(np.outer(_PLACE == -1, _PLACE == 1), 0.3, _SPACED)  # Expansion parts the incisors.
    touching = (1 - spaced) * _density(gap, _CONTACT) + spaced * 2 * _density(gap, _SPACE)
    kept = _density(gap - np.clip(gap, 0, room), _CONTACT) / _density(np.zeros(1), _CONTACT) / (room + 3)
    return (_SLOT[:, None] < _SLOT) * skipped * np.where(room > 0, 0.4 * touching + 0.6 * kept, touching)


def _chain(evidence: Floats, steps: Steps, ends: Floats, stray: Floats) -> tuple[Floats, Floats]:
    """The forward-backward algorithm: the joint chance of each crown's state, and the whole chance.

    `evidence` is (n, scales, states), `ends` the chance that the row ends at each state, toward −x and
    toward +x, and `stray` the (n,) likelihood of each crown as no tooth, which the row then passes over.
    """
    count = len(evidence)
    forward = np.array(
        [evidence[i] * _SCALE_PRIOR[:, None] * ends[0] * stray[:i].prod() for i in range(count)]
    )
    backward = np.array(
        [np.tile(ends[1], (len(forward[i]), 1)) * stray[i + 1 :].prod() for i in range(count)]
    )
    last = backward.copy()
    for (i, j), step in steps.items():
        forward[j] += evidence[j] * (forward[i] @ step) * stray[i + 1 : j].prod()
    for (i, j), step in reversed(steps.items()):
        backward[i] += (evidence[j] * backward[j]) @ step.T * stray[i + 1 : j].prod()
    return (forward * backward).sum(axis=1), (forward * last).sum()


def name_crowns(crowns: list[Crown], known: Mapping[int, Floats] | None = None) -> Naming:
    """Name crowns that come in their order along the arch. Some may have `known` chances, by their index."""
    from scipy.special import expit

    if not crowns:
        return Naming(np.empty((0, *NUMBERS.shape)), 0.5)
    real = np.array([crown.is_tooth for crown in crowns])
    evidence, stray = _evidence(crowns), _PARTIAL * (_STRAY + (1 - real) ** 2)
    for index, chances in (known or {}).items():
        evidence[index] *= chances[:, None]
        stray[index] *= 1 - min(chances.sum(), 1)
        real[index] = 1
    centres, halves = [crown.centre[:2] for crown in crowns], [crown.size[0] / 2 for crown in crowns]
    links = [(i, j) for i, j in combinations(range(len(crowns)), 2) if j - i <= 1 + _PASSED]
    gaps = np.array([lengths(centres[j] - centres[i]) - halves[i] - halves[j] for i, j in links])
    odds = np.clip(np.mean([crown.upper for crown in crowns]), -_SURE_JAW, _SURE_JAW)

    chances, totals, place = np.zeros((len(crowns), *NUMBERS.shape)), np.zeros(2), np.abs(_PLACE) - 1
    for jaw, stage in product(range(2), range(len(_STAGES))):
        milk, empty = _IS_MILK[stage, place], _IS_EMPTY[stage]
        present = np.where(_ON_MILK, milk, 1 - milk) * (1 - empty[place])
        last = (_CUT_SHORT + (1 - _CUT_SHORT) * np.append(np.cumprod(empty[::-1])[::-1], 1))[place + 1]
        ends = last * np.where(np.outer([-1, 1], _PLACE) > 0, 1, _STRAY)
        steps = _steps(
            gaps, np.r_[empty[::-1], empty], np.r_[_PERMANENT[jaw, ::-1, 0], _PERMANENT[jaw, :, 0]]
        )
        joint, total = _chain(evidence[:, jaw] * present, dict(zip(links, steps, strict=True)), ends, stray)
        prior = _STAGES[stage] * expit(odds * (1 - 2 * jaw))
        chances[:, jaw] += prior * joint
        totals[jaw] += prior * total
    if not totals.sum() > 0:
        raise BadInput("The picked teeth are not in the order of one arch. Check their numbers.")
    return Naming(chances / totals.sum() * real[:, None, None], float(totals[0] / totals.sum()))
