"""What Palatal Expansion gives: its figures, the reasons to doubt them, and the fit that it keeps."""

from dataclasses import dataclass

import numpy as np

from shapefilters.catalog.dental.scans import Scan
from shapefilters.core.arrays import Floats, Matrix
from shapefilters.core.dental.expansion import Expansion
from shapefilters.core.dental.widths import CANINE, MOLAR, Width
from shapefilters.core.transform import transform
from shapefilters.layers import Layer
from shapefilters.registry import Result

TEETH = dict(enumerate(("canine", "first_premolar", "second_premolar", "molar"), CANINE))
ERROR_BINS = np.append(np.arange(51) / 10, np.inf)  # In mm.
_LARGEST_CHANGE = 1.4  # No treatment widens an arch by more than this factor.
_MOLARS = 28.0, 80.0  # The range of widths between first molars, in mm.
_TOO_UNCERTAIN = 0.04  # Simulated pairs had a wider interval only where one side had slipped a tooth.
_IDENTICAL = 0.2  # An affine error, in mm, that two people's arches never reach.


@dataclass(frozen=True)
class Superposition:
    """How a layer's scan relates to an earlier one, in their anatomical frames and in millimetres."""

    before: Scan
    after: Scan
    affine: Matrix  # From before to after.
    rigid: Matrix
    placing: Floats  # The two layers' matrices, and the first one's centroid: it is stale if they change.


def placing_of(before: Layer, after: Layer) -> Floats:
    return np.concatenate([before.matrix.ravel(), after.matrix.ravel(), before.mesh.vertices.mean(axis=0)])


def width_figures(widths: list[Width], to_world: list[Matrix]) -> Result:
    """Each pair of teeth's figures. If the scans end before the first molars, the milk molars stand in."""
    by_place = {width.place: width for width in widths}
    if hindmost := next(
        (width for width in reversed(widths) if width.molars and width.place >= MOLAR - 1), None
    ):
        by_place[MOLAR] = hindmost
    figures: Result = {}
    for place, tooth in TEETH.items():
        width = by_place.get(place)
        before, after = width.lengths if width else (np.nan, np.nan)
        figures[f"{tooth}_width_change"] = after - before
        figures |= {f"{tooth}_width_before": before, f"{tooth}_width_after": after}
        figures[f"{tooth}_measured_on"] = "" if not width else "crowns" if width.on_crowns else "surroundings"
        if width:
            ends = zip(to_world, (width.before, width.after), strict=True)
            figures[f"{tooth}_points"] = np.array([transform(*end) for end in ends])
    return figures | {"molar_place": hindmost.place if hindmost else np.nan}


def error_figures(name: str, distances: Floats) -> Result:
    return {
        f"{name}_error": float(distances.mean()),
        f"{name}_error_variance": float(distances.var()),
        f"{name}_error_histogram": np.histogram(distances, ERROR_BINS)[0] / len(distances),
    }


def doubts_on(found: Expansion, stretch: float, error: float) -> list[str]:
    checks = {
        "The scans may be of two patients: the fine relief of their palates and crowns does not agree.": (
            not found.likeness.one_mouth and error > _IDENTICAL
        ),
        f"A change in width of {stretch - 1:+.0%} is beyond any treatment. Check the scans' scale.": (
            max(stretch, 1 / stretch) > _LARGEST_CHANGE
        ),
        "The expansion is too uncertain to use: the teeth of one side may be matched wrongly.": (
            found.uncertainty > _TOO_UNCERTAIN
        ),
        "The scans count the teeth differently, so the widths may be those of their neighbours. Check "
        "which teeth 'canine_points' and 'molar_points' are on.": found.disputed,
        "The widths between the molars are not those of a human upper arch.": any(
            not _MOLARS[0] < length < _MOLARS[1]
            for width in found.widths
            if width.place == MOLAR
            for length in width.lengths
        ),
    }
    return [reason for reason, holds in checks.items() if holds]
