"""Filters that prepare dental scans and measure how an arch has changed."""

from dataclasses import replace

import numpy as np

from shapefilters.catalog.alignment.pairing import picked_pairs, two_layers
from shapefilters.catalog.dental.drawing import FACING
from shapefilters.catalog.dental.picks import picked_teeth, points_file
from shapefilters.catalog.dental.results import (
    ERROR_BINS,
    Comparison,
    doubts_on,
    error_figures,
    placing_of,
    stable_figures,
)
from shapefilters.catalog.dental.scans import Prepared, Scan, scan_of
from shapefilters.catalog.dental.tooth_figures import arch_figures, tooth_rows
from shapefilters.core import icp
from shapefilters.core.arrays import normalised
from shapefilters.core.compute import thread_map
from shapefilters.core.dental.crowns import find_crowns
from shapefilters.core.dental.expansion import Arch, alignment_errors, measure_expansion
from shapefilters.core.dental.stretch import transverse_axis, transverse_stretch
from shapefilters.core.dental.teeth import name_teeth
from shapefilters.core.errors import BadInput
from shapefilters.core.icp.affine import stretches_of
from shapefilters.core.transform import transform
from shapefilters.core.units import Unit
from shapefilters.document import Document, MeshId
from shapefilters.marks import Marks, marked
from shapefilters.parameters import InputFile, Method
from shapefilters.registry import Result, register

_SAMPLES = 10_000
_SURE_JAW = 0.99


@register(
    "Prepare Dental Cast",
    methods=(
        "Each scan was oriented by its occlusal plane and its symmetry."
        "{% set bases = count('base_share') + count('before_base_share') + count('after_base_share') %}"
        "{% if bases %} The base or skirt was removed from {{ bases }} of them.{% endif %}"
    ),
    paper="palate",
)
def meshing_prepare_dental_cast(doc: Document, *, unit: Unit = "auto", label: str = "") -> Result:
    """Remove the base or skirt from the current arch, and turn it to its anatomical frame.

    In world coordinates it is then in millimetres, with x across, y to the front and z toward the bite.
    The origin is on the midline and the occlusal plane, at the front teeth. A selection is kept in place
    of the anatomy that is found. A scan without a base keeps all its surface.

    Args:
        unit: The unit of the mesh's own coordinates. Auto tells it from the size.
        label: A word to put before the names of the results, such as "before".

    Returns:
        `unit`; `base_share`, the part of the area that was removed; `frame`, the 4×4 motion; and `mesh_id`.
    """
    layer = doc.current
    scan = scan_of(layer, unit)
    matrix = scan.frame @ layer.matrix
    layer = replace(layer, matrix=matrix).with_frame(unit=scan.unit, world_unit="mm")
    facing = Marks(facing=normalised(FACING @ np.linalg.inv(matrix)[:3, :3].T))
    doc.current = marked(layer.with_world(scan.measured).with_side(Prepared(matrix)), facing)
    figures = {"unit": scan.unit, "base_share": scan.removed, "frame": scan.frame}
    prefix = f"{label}_" if label else ""
    return {prefix + name: value for name, value in figures.items()} | {"mesh_id": doc.current_id}


def _arch(scan: Scan) -> Arch:
    measured = icp.Surface(scan.measured, samples=_SAMPLES)
    return Arch(
        measured, measured if scan.measured is scan.arch else icp.Surface(scan.arch), find_crowns(scan.arch)
    )


@register(
    "Palatal Expansion",
    methods=(
        "{% if method == 'published' %}The earlier scan was aligned to the later one by affine ICP from "
        "picked points, and expansion was the singular value nearest to the transverse direction."
        "{% else %}The earlier scan was matched to the later one by robust affine ICP and then a smooth "
        "deformation. Expansion was the transverse stretch of the affine map nearest to that deformation, "
        "with a 95% interval that joins a jackknife over regions with allowances for incomplete overlap, "
        "sliding of the gum and the transverse direction.{% endif %} It includes growth. Crowns were "
        "segmented by a neural network, numbered by their kinds and relative sizes, and each followed by a "
        "rigid fit of its own. Widths were measured between the same points of the same crowns, "
        "and tooth movement after superimposing the scans on the palate or gum away from the teeth."
    ),
    paper="palate",
)
def get_palatal_expansion(
    doc: Document,
    *,
    beforemesh: MeshId = MeshId(0),
    aftermesh: MeshId = MeshId(1),
    method: Method = "default",
    unit: Unit = "auto",
    beforelandmarks: InputFile = InputFile(""),
    afterlandmarks: InputFile = InputFile(""),
) -> Result:
    """Measure how an arch has widened and how each tooth has moved, between two raw scans of one jaw.

    The scans may have any pose and any base. The change includes growth. Lengths are in millimetres. A
    selection on a scan replaces the anatomy that is found on it, for the percentage and for the
    superimposition. A picked point that is labelled with an FDI number names its tooth. A pair that seems to
    come from two patients is marked for review.

    Args:
        beforemesh: The earlier scan.
        aftermesh: The later scan.
        method: The default needs no points. The published method starts from four or more picked pairs,
            and reports the singular value whose axis is nearest to the transverse direction.
        unit: The unit of both meshes' own coordinates. Auto tells each one's from its size.
        beforelandmarks: A file of points picked on the earlier scan, to name teeth or to start the published
            method. By default they are the layer's landmarks, or the `.pp` file of its name beside its file.
        afterlandmarks: Likewise on the later scan.

    Returns:
        `expansion_percent`, and by default its 95% interval from `expansion_low` to `expansion_high`.
        `arch` is upper or lower. For the `canine`, `first_premolar`, `second_premolar` and `molar`: `_width`,
        `_cusp_width` and `_gum_width`, each with `_change`, `_before` and `_after`; `_measured_on`; and the
        `_points` in each scan. Likewise `arch_depth`, `arch_perimeter`, `palate_depth`, `palate_area` and
        `palate_volume`. `teeth_note` says why a width is empty. `molar_place` is 6, or 5 for milk molars if
        the scans end there. `teeth` has a row for each tooth, as in `teeth.csv`, and `teeth_followed` counts
        those in both scans. `held_still` says what the scans were superimposed on, with `halves_parted` and
        `stable_error`.
        `affine_error` and `rigid_error` are mean distances, each with its
        `_variance` and its `_histogram` over `error_bins`. `gum_likeness` and `crown_likeness` tell patients
        apart. Diagnostics: `singular_values`, the `chosen_sigma` and its
        `axis_angle` in degrees. In world coordinates: `matrix`, the superimposition's `rigid_matrix`,
        `transverse_axis` in the earlier scan, and `source_axes` and `reference_axes` as rows.
    """
    layers, published = two_layers(doc, beforemesh, aftermesh), method == "published"
    files = list(map(points_file, layers, (beforelandmarks, afterlandmarks)))
    picked = picked_pairs(layers, files, "landmarks") if published else None
    first, second = scans = thread_map(lambda layer: scan_of(layer, unit), layers)
    arches = thread_map(_arch, scans)
    found, (before, after) = measure_expansion(*arches), (arch.measured for arch in arches)
    picks = list(map(picked_teeth, layers, files, scans, found.crowns))
    teeth, namings = name_teeth(found.crowns, found.matches, picks)
    uppers = [naming.upper for naming in namings]
    if not found.one_mouth and max(uppers) > _SURE_JAW and min(uppers) < 1 - _SURE_JAW:
        upper, lower = (layers[i].name for i in np.argsort(uppers)[::-1])
        raise BadInput(f"'{upper}' is an upper arch and '{lower}' a lower one. Give two scans of one jaw.")
    is_upper, still = sum(uppers) >= 1, found.superimposition.motion
    affine = found.affine
    if picked:
        start = icp.fit_affine(transform(first.frame, picked[0]), transform(second.frame, picked[1]))
        fit = icp.align_affine_as_published(before, after, start).fit
        affine = fit.matrix
        if not fit.converged:
            doc.doubt(layers[1], "The affine fit did not converge.")

    across, (sigmas, source_axes, reference_axes) = transverse_axis(affine), stretches_of(affine)
    chosen = np.abs(source_axes @ across).argmax()
    stretch = float(sigmas[chosen]) if published else transverse_stretch(affine)
    margin = np.nan if published else found.uncertainty * stretch
    affine_errors, rigid_errors = alignment_errors(before, after, np.stack([affine, found.rigid]))
    to_world = [np.linalg.inv(scan.frame) for scan in scans]
    result = {
        "expansion_percent": 100 * (stretch - 1),
        "expansion_low": 100 * (stretch - margin - 1),
        "expansion_high": 100 * (stretch + margin - 1),
        "arch": "upper" if is_upper else "lower",
        **arch_figures(teeth, scans, is_upper),
        **stable_figures(found.superimposition, is_upper),
        "teeth": tooth_rows(
            teeth, still, [np.linalg.inv(s.frame @ own.matrix) for s, own in zip(scans, layers, strict=True)]
        ),
        **error_figures("affine", affine_errors),
        **error_figures("rigid", rigid_errors),
        "error_bins": ERROR_BINS.copy(),
        "gum_likeness": found.likeness.gum,
        "crown_likeness": found.likeness.crowns,
        "chosen_sigma": float(sigmas[chosen]),
        "axis_angle": float(np.degrees(np.arccos(min(abs(source_axes[chosen] @ across), 1)))),
        "before_unit": first.unit,
        "after_unit": second.unit,
        "singular_values": sigmas,
        "transverse_axis": normalised(to_world[0][:3, :3] @ across),
        "source_axes": normalised(source_axes @ to_world[0][:3, :3].T),
        "reference_axes": normalised(reference_axes @ to_world[1][:3, :3].T),
        "matrix": to_world[1] @ affine @ first.frame,
        "rigid_matrix": to_world[1] @ still @ first.frame,
    }
    doc.doubt(layers[1], *doubts_on(found, stretch, result))
    doc[aftermesh] = layers[1].with_side(Comparison(first, second, affine, still, teeth, placing_of(*layers)))
    return result
