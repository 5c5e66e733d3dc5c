"""Figures as people read them: a plain heading, a unit, and which of them come first.

The report and MeshLab's menu share this. A figure that is not listed is worded from its name.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from shapefilters.layers import Layer

FILE_UNITS = "file units"  # The length of a surface whose unit nothing tells.
GROWTH = "change_per_year"  # The one field that a filter makes. Any other is the user's, in an unknown unit.

WORKFLOWS = {
    "aorta_ssm": "Shape model of aortas",
    "gpsa": "Surfaces without landmarks (GPSA)",
    "palatal_expansion": "Palatal expansion",
    "vessel_ssm": "Shape model of other vessels",
    "virtual_cohort": "Virtual cohort from a model",
}
# In the order in which they are shown.
_HEADLINES = (
    *("expansion_percent", "expansion_low", "expansion_high", "canine_width_change", "molar_width_change"),
    *("diameter_max", "ascending_diameter_max", "descending_diameter_max", "centerline_length"),
    *("arch_branches", "focal_score", "mahalanobis", "p_value", "size", "psm", "observed_share", "mirrored"),
    *("mean_distance", "hausdorff", "affine_error", "rms", "modes_90", "pc1", "pc2"),
)
_LABELS = {
    "expansion_percent": "Expansion",
    "expansion_low": "95% interval, from",
    "expansion_high": "95% interval, to",
    "diameter_max_position": "Place of the largest diameter",
    "caliper_max": "Largest caliper diameter",
    "trunklength": "Trunk as cut",
    "inletlength": "Inlet as cut",
    "halves_parted": "Halves of the palate parted by",
    "rim_moved": "Rim flattened by",
    "branchlength": "Branches as cut",
    "referencearch": "Span of the reference arch",
    "referencearea": "Typical area",
    "colorlimit": "End of the colour scale",
    "hausdorff": "Largest distance of the fit",
    "vertex_hausdorff": "Largest distance between vertices",
    "psm": "Procrustes surface metric",
    "size": "Size, as RMS radius",
    "included": "In the analysis",
    "smoothed": "Staircase smoothed",
    "mahalanobis": "Mahalanobis distance",
    "modes_90": "Modes for 90% of the variance",
    "modes_99": "Modes for 99% of the variance",
    "f": "F",
    "r_squared": "R²",
    "p": "p",
    "p_value": "p of the whole shape",
    "p_holm": "p, adjusted",
    "p_familywise": "p, family-wise",
    "significant_share": "Share of vertices significant",
    "n": "n",
    "reference_n": "n of the reference",
    "z": "Effect size, Z",
    "df": "Degrees of freedom",
    "error_df": "Error degrees of freedom",
    "p_disparity": "p of disparity",
    "low": "95% interval, from",
    "high": "95% interval, to",
    "chance": "By guessing",
    "mean_distance": "Mean distance of the fit",
    "focal": "Departure from the model",
    "focal_p_value": "p of the focal score",
    "growth_noise": "Noise alone may reach",
    "change_per_year": "Outward change per year",
    "asymmetry_directional": "Directional asymmetry",
    "asymmetry_fluctuating": "Fluctuating asymmetry",
    "signed_distance": "Signed distance",
    "affine_distance": "Change beyond an even stretch",
    "outward_effect": "Outward difference",
}
_WORDS = {"sd": "SD", "rms": "RMS", "psm": "PSM", "id": "ID", "wss": "WSS"}
_PER_YEAR = "_per_year"
_EXTREMES = {"max": "largest", "min": "smallest", "mean": "mean", "median": "median"}
_LENGTHS = (
    "length|diameter|caliper|distance|width|height|radius|hausdorff|chamfer|psm|size|rms|error|position|"
    "displacement|shift|movement|uncertainty|colorlimit|outward_effect|depth|perimeter|mesial|buccal|"
    "extrusion|halves_parted|rim_moved|mended_by|growth|change_per_year"
)
# The first pattern that matches whole words of a name gives its unit. `{}` is the unit of length.
_UNITS = (
    ("share|ratio|factor|unit|count|id|ids|tortuosity|mahalanobis|measured_on|histogram|dropped|p|mm", ""),
    ("df|squares?|x|y|z|detected", ""),
    ("percent|expansion_low|expansion_high", "%"),
    ("angle|degrees|handedness|turn|rotation|tip|torque", "°"),
    ("focal_score|focal$", "SD"),
    ("trunklength|branchlength|inletlength|referencearch", "mm"),
    ("referencearea", "mm²"),
    ("curvature", "1/{}"),
    ("variance|area", "{}²"),
    ("volume", "{}³"),
    (_LENGTHS, "{}"),
)


def number(value: Any) -> str:
    """A value as people read it: a measure has four digits, and anything else stays as it is."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.0f}" if 1e3 <= abs(float(value)) < 1e7 else f"{value:.4g}"
    return "" if value is None else str(value)


def label_of(key: str) -> str:
    """A figure's name in plain words. Text that is not such a name stays as it is."""
    if key in _LABELS or not re.fullmatch(r"[a-z][a-z0-9_]*", key):
        return _LABELS.get(key, key)
    if mode := re.fullmatch(r"pc(\d+)", key):
        return f"Mode {mode[1]} score"
    words = [_WORDS.get(word, word) for word in key.removesuffix(_PER_YEAR).split("_") if word != "percent"]
    if len(words) > 1 and words[-1] in _EXTREMES:
        words.insert(0, _EXTREMES[words.pop()])
    if words[:2] in (["raw", "length"], ["clipped", "length"]):
        words = [*words[2:], "length", "as segmented" if words[0] == "raw" else "as cut"]
    if words[-1:] == ["unit"]:  # That of the input, which the figures beside it need not have.
        words = ["unit of the", *words[:-1], "file"]
    text = " ".join(words + ["per year"] * key.endswith(_PER_YEAR))
    return text[:1].upper() + text[1:]


def unit_of(key: str, length: str) -> str:
    """A figure's unit, where lengths have this one. Empty if it has none, or none is known."""
    unit = next((unit for words, unit in _UNITS if re.search(f"(^|_)({words})(_|$)", key)), "")
    return unit.format(length)


def ends_of(key: str) -> tuple[str, str]:
    """What the negative and the positive values of a map mean, if that is known."""
    outward = re.fullmatch(f"(signed|affine)_distance|outward_.*|focal|{GROWTH}(_mean)?", key)
    return ("inward", "outward") if outward else ("", "")


def heading_of(key: str, length: str) -> str:
    return label_of(key) + (f" ({unit})" if (unit := unit_of(key, length)) else "")


def length_unit(layers: Iterable[Layer], figures: Mapping[str, Any]) -> str:
    """That of a case's figures: mm if a layer was brought to mm, or a filter has told the file's unit."""
    told = any(
        isinstance(value, str) and value for key, value in figures.items() if key.split("_")[-1] == "unit"
    )
    return "mm" if told or any(layer.frame.world_unit for layer in layers) else FILE_UNITS


def headlines(keys: Iterable[str]) -> list[str]:
    """Those of the figures that a reader looks for first, in that order."""
    present = set(keys)
    if "modelled_to_position" in present:  # The cuts then set the length, which is much the same for all.
        present.discard("centerline_length")
    return [key for key in _HEADLINES if key in present]
