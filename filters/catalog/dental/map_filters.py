"""Filters that draw and tabulate palatal expansion."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from shapefilters.catalog.alignment.icp_filters import axes_layer
from shapefilters.catalog.alignment.pairing import two_layers
from shapefilters.catalog.dental.expansion_filters import get_palatal_expansion
from shapefilters.catalog.dental.results import ERROR_BINS, Comparison, placing_of
from shapefilters.catalog.dental.tooth_figures import TEETH
from shapefilters.catalog.mesh.layer_filters import save_layer
from shapefilters.catalog.statistics.variables import grouping
from shapefilters.core.arrays import Floats
from shapefilters.core.colors import color_limit, diverging
from shapefilters.core.errors import BadInput
from shapefilters.core.icp.affine import stretches_of
from shapefilters.core.mesh import Mesh
from shapefilters.core.search.signed import signed_distances
from shapefilters.document import Document, MeshId
from shapefilters.io.tables import as_numbers, key_of, write_table
from shapefilters.layers import Layer
from shapefilters.parameters import OutputFile
from shapefilters.registry import Result, register

_SUMMARISED = (
    "expansion_percent",
    *(f"{tooth}_width_change" for tooth in TEETH.values()),
    *(f"{fit}_error{part}" for fit in ("affine", "rigid") for part in ("", "_variance")),
)
_GROUP_TITLES = ("group", "treatment", "appliance")


@dataclass(frozen=True)
class ExpansionMaps:
    """What a report draws of one patient. It lies on the later scan's layer, in its coordinates."""

    before: Mesh  # Laid on the later scan rigidly.
    axes: Floats  # The directions of the three stretches, as rows.
    singular_values: Floats


@register("Palatal Expansion Maps", paper="palate")
def generate_palatal_expansion_maps(
    doc: Document,
    *,
    beforemesh: MeshId = MeshId(0),
    aftermesh: MeshId = MeshId(1),
    folder: OutputFile = OutputFile(""),
) -> Result:
    """Add both casts, superimposed, with the signed distance between them and the axes of the stretch.

    The later cast is red where it stands out of the earlier one, blue where it lies beneath, and grey
    where the earlier scan has no surface. It also holds what the affine map leaves, as `affine_distance`.
    The fit is that of Palatal Expansion, which is run with its defaults if it has not been.

    Args:
        beforemesh: The earlier scan.
        aftermesh: The later scan.
        folder: If given, the new layers are written there, in the later scan's anatomical frame and in mm.

    Returns:
        `colorlimit`, the distance in mm that has the full colour, and the layers `before_id`, `stretched_id`,
        `axes_id` and `mesh_id`, which is the later cast.
    """
    layers = two_layers(doc, beforemesh, aftermesh)
    known = layers[1].find(Comparison)
    if not known or not np.array_equal(known.placing, placing_of(*layers)):
        get_palatal_expansion(doc, beforemesh=beforemesh, aftermesh=aftermesh)
    fit: Comparison = doc[aftermesh].side[Comparison]
    after, origin = fit.after.measured, layers[1]
    before, stretched = (fit.before.measured.transformed(matrix) for matrix in (fit.rigid, fit.affine))
    change, left = (signed_distances(after.vertices, mesh) for mesh in (before, stretched))
    sigmas, _, axes = stretches_of(fit.affine)
    limit = color_limit(change)
    maps = ExpansionMaps(before, axes, sigmas)
    scalars = {"signed_distance": change, "affine_distance": left}
    coloured = Layer("after", after, scalars=scalars, colors=diverging(change, limit), case=origin.case)
    added = {
        "before_id": Layer("before", before),
        "stretched_id": Layer("before_stretched", stretched, visible=False),
        "axes_id": axes_layer("axes", after.centroid, axes, after.radius * sigmas),
        "mesh_id": replace(coloured, metadata=origin.metadata).with_side(maps),
    }
    result: Result = {"colorlimit": limit}
    for key, layer in added.items():
        layer = replace(
            layer, name=f"{origin.case or origin.name}_{layer.name}", matrix=np.linalg.inv(fit.after.frame)
        )
        result[key] = doc.add(layer)
        if folder:
            save_layer(doc, layer, layer.name, folder=folder, world=False)
    return result


def _groups(rows: Mapping[str, Mapping[str, str]], column: str) -> dict[str, list[str]]:
    """The patients of each group, and then all of them."""
    titles = {title for row in rows.values() for title in row}
    if column == "auto":
        column = next((title for title in _GROUP_TITLES if title in titles), "")
    elif key_of(column) not in titles:
        raise BadInput(f"The table has no column '{column}'. It has: {', '.join(sorted(titles)) or 'none'}.")
    groups: dict[str, list[str]] = {}
    found = grouping(column, [row.get(key_of(column), "") for row in rows.values()])
    for name, place in zip(rows, found.values, strict=True) if column else ():
        groups.setdefault("(no group)" if np.isnan(place) else found.levels[int(place)], []).append(name)
    return groups | {"(all)": list(rows)}


def _summary(values: Floats) -> dict[str, Any]:
    values = values[np.isfinite(values)]
    if not len(values):
        return {"n": 0}
    spread = values.std(ddof=1) if len(values) > 1 else np.nan
    low, median, high = np.quantile(values, [0, 0.5, 1])
    return {"n": len(values), "mean": values.mean(), "sd": spread, "median": median, "min": low, "max": high}


def _numeric_columns(rows: Mapping[str, Mapping[str, str]]) -> dict[str, dict[str, float]]:
    """Each of the user's columns that holds numbers, by patient."""
    columns = {}
    for title in dict.fromkeys(title for row in rows.values() for title in row):
        with suppress(BadInput):  # Numbers that can be read in two ways are carried along, and not averaged.
            if (numbers := as_numbers([row.get(title, "") for row in rows.values()])) is not None:
                columns[title] = dict(zip(rows, numbers, strict=True))
    return columns


@register(
    "Palatal Expansion Tables",
    cohort=True,
    methods="Pairs that were marked for review or failed were left out of the summaries.",
    paper="palate",
)
def get_palatal_expansion_tables(doc: Document, *, groupby: str = "auto") -> Result:
    """Write a run's summaries by group, its widths and its error histograms as CSV files.

    `summary.csv` has the mean, SD, median and range of each figure and of the table's numeric columns, over
    the `ok` patients. `widths.csv` and `error_histograms.csv` cover every patient who was measured.

    Args:
        groupby: The table's column that names the groups. Auto takes `group`, `treatment` or `appliance`.

    Returns:
        `summary`, the rows of `summary.csv`.
    """
    if not doc.earlier:
        raise BadInput("This sums up a run: put it after Palatal Expansion in a pipeline.")
    measured = {name: found for name, found in doc.earlier.items() if "expansion_percent" in found.figures}
    included = {layer.case for layer in doc.cohort(at_least=0).values()} & measured.keys()
    columns = {key: {name: found.figures[key] for name, found in measured.items()} for key in _SUMMARISED}
    for i in range(3):
        columns[f"singular_values_{i + 1}"] = {
            n: found.figures["singular_values"][i] for n, found in measured.items()
        }
    rows = {name: doc.metadata.get(name, {}) for name in doc.earlier}
    summary = [
        {
            "group": group,
            "figure": key,
            **_summary(np.array([values[n] for n in names if n in included], float)),
        }
        for group, names in _groups(rows, groupby).items()
        for key, values in (_numeric_columns(rows) | columns).items()
    ]
    widths = [
        {"name": name, "status": found.status, "teeth": tooth}
        | {
            key: found.figures[f"{tooth}_{key}"]
            for key in ("width_before", "width_after", "width_change", "measured_on")
        }
        for name, found in measured.items()
        for tooth in TEETH.values()
    ]
    histograms = [
        {"name": name, "from_mm": low, "to_mm": high}
        | {f"{fit}_share": found.figures[f"{fit}_error_histogram"][i] for fit in ("affine", "rigid")}
        for name, found in measured.items()
        for i, (low, high) in enumerate(pairwise(ERROR_BINS))
    ]
    for stem, table in {"summary": summary, "widths": widths, "error_histograms": histograms}.items():
        write_table(doc.folder / f"{stem}.csv", table)
    return {"summary": summary}
