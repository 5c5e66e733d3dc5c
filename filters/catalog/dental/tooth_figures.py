"""The figures from the teeth: widths, the arch's depth and perimeter, the vault, and each movement."""

from collections.abc import Sequence

import numpy as np

from shapefilters.catalog.dental.scans import Scan
from shapefilters.core.arrays import Floats, Matrix, Points
from shapefilters.core.dental.measures import (
    CANINE,
    MOLAR,
    Couple,
    couple_at,
    depth_line,
    ends_of,
    length_of,
    movement_of,
    perimeter_line,
)
from shapefilters.core.dental.naming import FEWEST_CROWNS, count_teeth, side_of
from shapefilters.core.dental.palate import Vault, measure_vault
from shapefilters.core.dental.teeth import Tooth
from shapefilters.core.transform import transform
from shapefilters.registry import Result

TEETH = dict(enumerate(("canine", "first_premolar", "second_premolar", "molar"), CANINE))
WIDTHS = {"width": "centre", "cusp_width": "cusp", "gum_width": "gum"}  # Each with its point of the teeth.
ARCH_LINES = {"arch_depth": depth_line, "arch_perimeter": perimeter_line}
MEASURES = (
    *(f"{tooth}_{width}" for width in WIDTHS for tooth in TEETH.values()),
    *ARCH_LINES,
    *(f"palate_{part}" for part in Vault._fields),
)
VISITS = ("before", "after")


def couples(teeth: list[Tooth]) -> dict[str, Couple]:
    """The teeth of each width. Unless both scans have the first molars, the second milk molars stand in."""
    found = {name: couple for place, name in TEETH.items() if (couple := couple_at(teeth, place))}
    milk = found.get(TEETH[MOLAR - 1])
    if milk and all(tooth.is_molar for tooth in milk):
        found.setdefault(TEETH[MOLAR], milk)
    return found


def measured_lines(teeth: list[Tooth], scan: int) -> dict[str, Points]:
    """The (n, 3) line along which each length was measured in one scan, by its name among `MEASURES`."""
    found = couples(teeth)
    lines = {
        f"{name}_{width}": ends_of(couple, point)[scan]
        for width, point in WIDTHS.items()
        for name, couple in found.items()
    }
    if molars := found.get(TEETH[MOLAR]):
        lines |= {name: line(teeth, molars, scan) for name, line in ARCH_LINES.items()}
    return {name: line for name, line in lines.items() if np.isfinite(line).all()}


def _found_in(tooth: Tooth) -> str:
    if tooth.motion is not None:
        return "both"
    return "changed" if all(tooth.crowns) else VISITS[tooth.crowns[0] is None]


def _why_not(teeth: list[Tooth], place: int) -> str:
    """Why there is no width in a place."""
    reasons = []
    for side in -1, 1:
        own = [tooth for tooth in teeth if tooth.place == place and side_of(tooth.number) == side]
        for tooth in own:
            if not tooth.placed:
                reasons.append(f"the number of {tooth.number} is not sure, so pick a point on it to name it")
            elif (found := _found_in(tooth)) == "changed":
                reasons.append(f"{tooth.number} has not the same shape in both scans")
            elif found != "both":
                reasons.append(f"{tooth.number} is in the '{found}' scan alone")
            elif tooth.cut_off:
                reasons.append(f"both scans end within {tooth.number}")
        if not own:
            reasons.append("no crown was named so on one side")
    return "; ".join(dict.fromkeys(reasons))


def _change(name: str, values: Sequence[float] | Floats) -> Result:
    before, after = map(float, values)
    return {f"{name}_change": after - before, f"{name}_before": before, f"{name}_after": after}


def arch_figures(teeth: list[Tooth], scans: Sequence[Scan], upper: bool) -> Result:
    """Each of `MEASURES` in both scans, empty where it cannot be taken between the same crowns, and why."""
    found = couples(teeth)
    molars, lengths = found.get(TEETH[MOLAR]), [dict[str, float](), dict[str, float]()]
    for index, scan in enumerate(scans):
        lengths[index] |= {
            name: float(length_of(line)) for name, line in measured_lines(teeth, index).items()
        }
        if molars and upper:
            vault = measure_vault(scan.arch, teeth, molars, index)
            lengths[index] |= {f"palate_{part}": value for part, value in vault._asdict().items()}
    figures: Result = {}
    for name in MEASURES:
        figures |= _change(name, [own.get(name, np.nan) for own in lengths])
    for name in TEETH.values():
        figures[f"{name}_measured_on"] = "crowns" if name in found else ""
        ends = ends_of(found[name], "centre") if name in found else np.full((2, 2, 3), np.nan)
        figures[f"{name}_points"] = np.array(
            [transform(np.linalg.inv(scan.frame), own) for scan, own in zip(scans, ends, strict=True)]
        )
    notes = [
        f"No {name.replace('_', ' ')} width: {_why_not(teeth, place)}."
        for place, name in TEETH.items()
        if name not in found
    ]
    crowns = max(count_teeth([crown for tooth in teeth if (crown := tooth.crowns[scan])]) for scan in (0, 1))
    if crowns < FEWEST_CROWNS and not found:
        notes = [f"No widths: {crowns} crowns are too few to name. Pick points on teeth to name them."]
    return figures | {
        "molar_place": molars[0].place if molars else np.nan,
        "teeth_followed": sum(tooth.motion is not None for tooth in teeth),
        "teeth_note": " ".join(notes),
    }


def tooth_rows(teeth: list[Tooth], superimposition: Matrix, to_files: Sequence[Matrix]) -> list[Result]:
    """A row of `teeth.csv` for each tooth. The matrices take each scan's anatomical frame to its file's."""
    rows = []
    for tooth in teeth:
        row: Result = {"tooth": tooth.number if tooth.sure else None}
        for visit, matrix, centre in zip(VISITS, to_files, tooth.centre, strict=True):
            row |= {
                f"{visit}_{axis}": float(x) for axis, x in zip("xyz", transform(matrix, centre), strict=True)
            }
        rows.append(
            row
            | movement_of(tooth, superimposition)._asdict()
            | {"found_in": _found_in(tooth), "misfit": tooth.misfit}
            | {"likeliest": tooth.number or None, "certainty": tooth.certainty}
        )
    return rows
