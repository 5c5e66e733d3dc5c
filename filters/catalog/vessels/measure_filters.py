"""Filters that measure vessels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shapefilters.catalog.vessels.vessel_filters import as_aorta
from shapefilters.catalog.vessels.vessel_layers import kept
from shapefilters.catalog.vessels.walls import wall_of
from shapefilters.core.vessels.aorta import Aorta, Course
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.measures import PARTS, aneurysm_outside, measure, stretch_of
from shapefilters.core.vessels.profile import Profile, aortic_profile, profile_of
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.document import Document
from shapefilters.io.tables import write_table
from shapefilters.layers import Layer
from shapefilters.parameters import OutputFile
from shapefilters.registry import Result, register

_MOST_NAMED = 10


def _profile(layer: Layer) -> Profile:
    """That of all that was segmented if clipping left it on the layer, and else that of its wall."""
    if profile := kept(layer, Profile):
        return profile
    wall, centerline = wall_of(layer.world), kept(layer, Centerline)
    if aorta := kept(layer, Aorta):
        return aortic_profile(wall, aorta)
    if course := kept(layer, Course):
        return profile_of(wall, course, centerline)
    centerline = centerline or trace_centerline(wall)
    if aorta := as_aorta(wall, centerline):
        return aortic_profile(wall, aorta)
    return profile_of(wall, Course(centerline.trunk, np.zeros(0)), centerline)


@register(
    "Measure Vessel",
    methods="Diameters are those of the circle with the area of the cross-section, at right angles to the "
    "centerline. The largest diameters and the volumes are of all that was segmented, without its branches.",
    paper="aorta",
)
def get_vessel_measures(doc: Document) -> Result:
    """Measure the trunk of the current mesh, an aorta or any other vessel, in world units.

    Those are millimetres once an aorta has been identified or clipped. Diameters are those of the circle
    with the area of the cross-section, with any sac and without branches. The largest ones, the root and
    the volumes are of all that was segmented, also after clipping. Tortuosity is the length over the
    distance between the ends, less 1.

    Returns:
        `centerline_length`, `diameter_min`, `diameter_mean`, `diameter_max`, `diameter_max_position`,
        `caliper_max`, `volume`, `curvature_mean`, `curvature_max`, `tortuosity`, and the arrays `diameters`
        and `diameter_positions`. With an arch, `arch_height` and `arch_width`. For an aorta, the length,
        median and largest diameter and volume of its `ascending`, `arch` and `descending` parts,
        `descending_tortuosity`, and `annulus_diameter`, `sinus_diameter` and `junction_diameter`. After
        clipping, `modelled_from_position`, `modelled_to_position` and `aneurysm_outside`.
    """
    layer = doc.current
    profile = _profile(layer)
    course = kept(layer, Course) or profile.course
    result: Result = dict(measure(course, profile))
    start, end = stretch_of(profile, course)
    if not np.isclose(end - start, profile.course.trunk.length):
        result |= {"modelled_from_position": start, "modelled_to_position": end, "aneurysm_outside": ""}
        if found := aneurysm_outside(profile, start, end):
            where = (
                f"{start - found[0]:.0f} mm before" if found[0] < start else f"{found[0] - end:.0f} mm beyond"
            )
            result["aneurysm_outside"] = (
                f"An aneurysm of {found[1]:.0f} mm lies {where} the modelled stretch."
            )
    return result


def _rows(layer: Layer, profile: Profile) -> Iterator[dict[str, Any]]:
    shown, arch = slice(*profile.shown), profile.course.arch
    positions = profile.positions[shown]
    points = layer.to_local(profile.course.trunk.point_at(positions))
    for position, diameter, caliper, point in zip(
        positions, profile.diameters[shown], profile.calipers[shown], points, strict=True
    ):
        yield {
            "name": layer.case,
            "position": position,
            "diameter": diameter,
            "caliper": caliper,
            "area": np.pi / 4 * diameter**2,
            **({"segment": PARTS[np.searchsorted(arch, position)]} if len(arch) else {}),
            **dict(zip("xyz", point, strict=True)),
        }


@register("Save Vessel Profiles", cohort=True)
def save_vessel_profiles(doc: Document, *, profiles: OutputFile = OutputFile("profiles.csv")) -> Result:
    """Write the cross-sections along each case's trunk as a table, also for the cases in review.

    Each row has `name`, `position` along the centerline, `diameter`, `caliper`, `area`, an aorta's
    `segment`, and the centerline's point in the coordinates of the case's file.

    Args:
        profiles: The table to write.

    Returns:
        `notes`, which name the cases with an aneurysm outside the modelled stretch.
    """
    layers = [
        layer for layer in doc.layers.values() if layer.case and (layer.visible or Profile in layer.side)
    ]
    found = doc.map(_profile, layers, "Measuring the vessels")
    write_table(
        doc.folder / profiles, (row for pair in zip(layers, found, strict=True) for row in _rows(*pair))
    )
    names = [name for name, earlier in doc.earlier.items() if earlier.figures.get("aneurysm_outside")]
    listed = ", ".join(names[:_MOST_NAMED]) + " and others" * (len(names) > _MOST_NAMED)
    note = (
        f"An aneurysm lies outside the modelled stretch in {listed}. The measures include it, but the shape "
        "model does not: see 'aneurysm_outside' in cases.csv. A longer stretch, such as by 'trunklength', "
        "takes it in."
    )
    return {"notes": [note] if names else []}
