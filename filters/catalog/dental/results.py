"""What Palatal Expansion gives: its figures, the reasons to doubt them, and the fit that it keeps."""

from dataclasses import dataclass

import numpy as np

from shapefilters.catalog.dental.scans import Scan
from shapefilters.core.arrays import Floats, Matrix
from shapefilters.core.dental.expansion import Expansion
from shapefilters.core.dental.stable import Superimposition
from shapefilters.core.dental.teeth import Tooth
from shapefilters.layers import Layer
from shapefilters.registry import Result

ERROR_BINS = np.append(np.arange(51) / 10, np.inf)  # In mm.
_LARGEST_CHANGE = 1.4  # No treatment widens an arch by more than this factor.
_MOLARS = 26.0, 80.0  # The range of widths between molars, in mm.
_TOO_UNCERTAIN = 0.04  # Simulated pairs had a wider interval only where one side had slipped a tooth.
_IDENTICAL = 0.2  # An affine error, in mm, that two people's arches never reach.


@dataclass(frozen=True)
class Comparison:
    """How a layer's scan relates to an earlier one, in their anatomical frames and in millimetres."""

    before: Scan
    after: Scan
    affine: Matrix  # From before to after.
    rigid: Matrix  # Likewise, for what has stayed.
    teeth: list[Tooth]
    placing: Floats  # The two layers' matrices, and the first one's centroid: it is stale if they change.


def placing_of(before: Layer, after: Layer) -> Floats:
    return np.concatenate([before.matrix.ravel(), after.matrix.ravel(), before.mesh.vertices.mean(axis=0)])


def stable_figures(found: Superimposition, upper: bool) -> Result:
    """What was held still, in words. Seen from the bite, +x is the patient's left above and right below."""
    left = "+x" if upper else "-x"
    held = {
        "all": f"the {found.tissue}",
        "midline": f"the midline, between the halves of the {found.tissue}",
    }.get(found.held, f"the {'left' if found.held == left else 'right'} half of the {found.tissue}")
    return {"held_still": held, "halves_parted": found.parting, "stable_error": found.misfit}


def error_figures(name: str, distances: Floats) -> Result:
    return {
        f"{name}_error": float(distances.mean()),
        f"{name}_error_variance": float(distances.var()),
        f"{name}_error_histogram": np.histogram(distances, ERROR_BINS)[0] / len(distances),
    }


def doubts_on(found: Expansion, stretch: float, figures: Result) -> list[str]:
    checks = {
        "The scans may be of two patients: the fine relief of their palates and crowns does not agree.": (
            not found.one_mouth and figures["affine_error"] > _IDENTICAL
        ),
        f"A change in width of {stretch - 1:+.0%} is beyond any treatment. Check the scans' scale.": (
            max(stretch, 1 / stretch) > _LARGEST_CHANGE
        ),
        "The expansion is too uncertain to use: the teeth of one side may be matched wrongly.": (
            found.uncertainty > _TOO_UNCERTAIN
        ),
        "The widths between the molars are not those of a human arch.": any(
            figures[key] < _MOLARS[0] or figures[key] > _MOLARS[1]
            for key in ("molar_width_before", "molar_width_after")
        ),
    }
    return [reason for reason, holds in checks.items() if holds]
