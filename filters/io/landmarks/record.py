"""One specimen's landmarks, and the numbers that every text format holds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.io.spaces import Space, to_lps
from shapefilters.io.tables import is_missing, key_of, plain_number, refuse_unclear_marks

MISSING_CODE = 9999.0  # What Landmark Editor, Morpheus and Checkpoint put in every coordinate.
_BROKEN_FORMULA = re.compile(r"#.+[!?]")  # As #DIV/0!, which does not say that a landmark is absent.


@dataclass(frozen=True, eq=False)
class Landmarks:
    """One specimen's points in order: (k, 3), or (k, 2) from a flat file. A missing one is NaN."""

    points: Floats
    labels: tuple[str, ...] = ()  # One for each point, if the file names them.
    specimen: str = ""
    space: Space = ""  # Empty if the points have the numbers of their mesh's file, whatever its space.
    carried: tuple[bool, ...] = ()  # For each point, whether it came from other specimens, if that is known.

    def in_space(self, space: Space) -> "Landmarks":
        """The same points, for a mesh in a space. One that names none is taken to be in LPS."""
        if not self.space or (self.space == "RAS") == (space == "RAS"):
            return self
        return replace(self, points=self.points * to_lps("RAS").diagonal()[:3], space=space or "LPS")

    @property
    def names(self) -> tuple[str, ...]:
        """The labels or, without any, the numbers from 1."""
        return self.labels or tuple(str(i + 1) for i in range(len(self.points)))


def is_coordinate(text: str) -> bool:
    """Whether `coordinate` takes a text."""
    try:
        coordinate(text)
    except BadInput:
        return False
    return True


def coordinate(text: str) -> float:
    """A number with a decimal point or comma; NaN for the usual spellings of a missing one."""
    if is_missing(text) and not _BROKEN_FORMULA.fullmatch(text.strip()):
        return math.nan
    try:
        number = float(plain_number(text).replace(",", ".").replace("_", "?"))
    except ValueError:
        number = math.inf
    if math.isinf(number):
        raise BadInput(f"'{text[:40]}' stands where a coordinate should.")
    return number


def points_of(rows: Sequence[Sequence[str]], dimensions: int = 3) -> Floats:
    """(k, dimensions) points from rows of text. A point that lacks a coordinate is missing as a whole."""
    for number, row in enumerate(rows, 1):
        if len(row) != dimensions:
            raise BadInput(f"Landmark {number} has {len(row)} coordinates, where {dimensions} are expected.")
    if any("," not in text and text.strip("+-0") and not is_missing(text) for row in rows for text in row):
        refuse_unclear_marks([plain_number(text) for row in rows for text in row if "," in text])
    points = np.array([[coordinate(text) for text in row] for row in rows]).reshape(-1, dimensions)
    points[np.isnan(points).any(axis=1) | (abs(points) == MISSING_CODE).all(axis=1)] = np.nan
    return points


def spelled(point: Floats, missing: str) -> list[str]:
    """A point's coordinates as text that reads back exactly."""
    return [missing if math.isnan(value) else repr(value) for value in point.tolist()]


def only(sets: Sequence[Landmarks]) -> Landmarks:
    """The one specimen, in three dimensions, that some formats are limited to."""
    if len(sets) != 1 or sets[0].points.shape[1] != 3:
        raise BadInput("This format holds one specimen in three dimensions. Use .tps, .nts or .csv.")
    return sets[0]


def count_of(text: str) -> int:
    """A number of points or specimens."""
    if not re.fullmatch(r"[0-9]{1,15}", text.strip()):
        raise BadInput(f"'{text.strip()[:40]}' stands where a count should.")
    return int(text)


def same_count(sets: Sequence[Landmarks]) -> Floats:
    """The (n, k, dimensions) points of specimens that all have as many."""
    for landmarks in sets:
        if landmarks.points.shape != sets[0].points.shape:
            raise BadInput(
                f"'{landmarks.specimen}' has {len(landmarks.points)} landmarks, and "
                f"'{sets[0].specimen}' has {len(sets[0].points)}. Mark the ones that are missing."
            )
    return np.stack([landmarks.points for landmarks in sets])


def in_one_order(sets: Sequence[Landmarks]) -> Sequence[Landmarks]:
    """Where files hold the same labels in different orders, or leave some out, the labels decide.

    Letter case, spacing and how accents are stored do not count.
    """
    full = max(sets, key=lambda landmarks: len(landmarks.labels)).labels
    places = {key_of(label): place for place, label in enumerate(full)}
    orders = [[places.get(key_of(label)) for label in s.labels] for s in sets]
    if not full or any(
        None in order or len(set(order)) != len(s.points) for s, order in zip(sets, orders, strict=True)
    ):
        return sets
    if any(len(s.labels) < len(full) for s in sets) and all(label[-1:].isdigit() for label in full):
        return sets  # A program's own numbering closes up over a point that was left out.
    ordered = []
    for landmarks, order in zip(sets, orders, strict=True):
        points = np.full((len(full), 3), np.nan)
        points[np.array(order)] = landmarks.points
        ordered.append(replace(landmarks, points=points, labels=full))
    return ordered
