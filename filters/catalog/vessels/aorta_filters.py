"""Filters that make thoracic aortas comparable. Their lengths are in millimetres."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from shapefilters.catalog.vessels.aorta_layers import anatomy_of, aorta_of, identified
from shapefilters.catalog.vessels.vessel_layers import keeping
from shapefilters.core.errors import BadInput
from shapefilters.core.units import Unit
from shapefilters.core.vessels import lengths as clip
from shapefilters.core.vessels.aorta import Aorta
from shapefilters.core.vessels.arch import typical_radius
from shapefilters.core.vessels.clipping import Clipped, clip_aorta
from shapefilters.core.vessels.handedness import is_opposite, usual_handedness
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, NonNegative, Positive
from shapefilters.registry import Result, register

_CLIP_VALUES = ("trunklength", "branchlength", "referencearch", "referencehandedness", "trunkonly")
_SHORT, _LONG = 0.98, 1.3  # A cut beyond these shares of its length falls at other anatomy.
_TORN = 1.0  # A hole wider than this many radii of the aorta is missing wall, not a side branch's opening.


def _usable(doc: Document, layer: Layer) -> Aorta | None:
    try:
        return aorta_of(identified(doc, layer))
    except BadInput as error:
        doc.fail(layer, str(error))
        return None


@register(
    "Identify Aorta",
    methods="The inlet, the arch branches and the unit of length were identified from the anatomy.",
    paper="aorta",
)
def compute_matrix_by_aortic_anatomy(doc: Document, *, unit: Unit = "auto", inlet: str = "") -> Result:
    """Find the inlet, arch branches and unit of the current mesh, and scale its matrix to millimetres.

    A mesh that is no aorta is refused. One whose inlet or unit is in doubt is marked for review.

    Args:
        unit: The unit of the mesh's own coordinates; `auto` tells it from the aorta's size.
        inlet: A point near the inlet, as "x y z" in the mesh's own coordinates. In a run, give it for
            one case in the column `inlet` of the metadata table.

    Returns:
        `unit`, `arch_branches` (their number), `arch_size`, `handedness` (in degrees: positive for a left
        arch, and negative for its mirror image), and `raw_length_…` of each vessel.
    """
    doc.current = identified(doc, doc.current, unit, inlet)
    return anatomy_of(doc.current)


@register(
    "Choose Aortic Clip Lengths",
    cohort=True,
    hands_on=(*_CLIP_VALUES, "referencearea"),
    methods="The descending aorta was clipped {{ trunklength | number }} mm after the last arch branch"
    "{% if trunkonly %}, and the branches were removed and their openings closed{% else %}, and each arch "
    "branch {{ branchlength | number }} mm from the arch{% endif %}{% if referencearch %}, for an arch "
    "that spans {{ referencearch | number }} mm and in proportion for the others{% endif %}.",
    paper="aorta",
)
def get_aortic_clip_lengths(
    doc: Document,
    *,
    trunklength: Positive | Auto = "auto",
    branchlength: Positive | Auto = "auto",
    scaling: Literal["auto", "on", "off"] = "auto",
    trunkonly: bool = False,
) -> Result:
    """Choose the lengths at which the visible aortas are clipped: the paper's, or the longest they allow.

    A few stunted cases do not shorten the others. Clipping then marks them for review, and also those
    that are mirror images of most.

    Args:
        trunklength: The length of descending aorta in mm; `auto` is at most 140.
        branchlength: The length of each arch branch in mm; `auto` is at most 18.
        scaling: Whether lengths are in proportion to each arch's size; `auto` if children and adults mix.
        trunkonly: Keep the trunk alone, with the branch openings closed, so that arch variants can join.

    Returns:
        The parameters of Clip Vessel Branches: `trunklength`, `branchlength`, `referencearch`,
        `referencehandedness` and `trunkonly`; and `referencearea` for remeshing, the typical area of a
        clipped wall.
    """
    found = doc.map(partial(_usable, doc), doc.cohort(at_least=1).values(), "Measuring the vessels")
    if not (aortas := list(filter(None, found))):
        raise BadInput("None of the meshes is an aorta.")
    handedness = usual_handedness(np.array([aorta.handedness for aorta in aortas]))
    aortas = [aorta for aorta in aortas if trunkonly or not aorta.variant] or aortas
    sizes = np.array([aorta.size for aorta in aortas])
    scaled = clip.ages_mix(sizes) if scaling == "auto" else scaling == "on"
    if scaled:
        aortas = [aorta.scaled(clip.ADULT_ARCH / aorta.size) for aorta in aortas]
    trunk, branch = clip.lengths_for(aortas, trunklength, branchlength)
    areas = [clip.clipped_area(aorta, trunk, 0 if trunkonly else branch) for aorta in aortas]
    return {
        "trunklength": trunk,
        "branchlength": branch,
        "referencearch": clip.ADULT_ARCH if scaled else 0.0,
        "referencehandedness": round(handedness),
        "trunkonly": trunkonly,
        "referencearea": round(np.median(areas)),
    }


def _doubts(aorta: Aorta, clipped: Clipped, wanted: list[float], handedness: float | Auto) -> list[str]:
    doubts = []
    if handedness != "auto" and is_opposite(aorta.handedness, handedness):
        doubts.append(
            f"It seems to be a mirror image of the others: its handedness is {aorta.handedness:+.0f}° and "
            f"theirs {handedness:+.0f}°, where a left arch's is positive. Check the orientation of its "
            "image. If the arch is right-sided, 'include' lets it in."
        )
    if aorta.variant and len(clipped.lengths) > 1:
        doubts.append(f"The arch has {aorta.variant}. With 'trunkonly', it can join a model of the trunk.")
    for name, length, goal in zip(clipped.ends.names[1:], clipped.lengths, wanted, strict=False):
        vessel = {"descending": "descending aorta"}.get(name, f"{name.replace('_', ' ')} artery")
        if length < _SHORT * goal:
            doubts.append(
                f"The {vessel} ends or forks after {length:.1f} mm, short of the cut at {goal:.1f} mm."
            )
        elif length > _LONG * goal:
            doubts.append(
                f"The {vessel} comes free only after {length:.1f} mm, beyond the cut at {goal:.1f} mm."
            )
    if clipped.largest_hole > _TORN * typical_radius(aorta.centerline.trunk):
        doubts.append(
            f"A hole of {clipped.largest_hole:.0f} mm in the wall was closed. Check the segmentation."
        )
    if clipped.handles:
        doubts.append("The wall has a tunnel, or two vessels are fused. Separate them in the segmentation.")
    return doubts


@register("Clip Vessel Branches", paper="aorta", takes={"get_aortic_clip_lengths": _CLIP_VALUES})
def meshing_clip_vessel_branches(
    doc: Document,
    *,
    trunklength: Positive | Auto = "auto",
    branchlength: Positive | Auto = "auto",
    referencearch: NonNegative | Auto = "auto",
    trunkonly: bool | Auto = "auto",
    inlettrim: NonNegative = 0.0,
    unit: Unit = "auto",
    inlet: str = "",
    referencehandedness: float | Auto = "auto",
) -> Result:
    """Clip the descending aorta and the arch branches of the current mesh, at right angles to them.

    A closed inlet is opened. Side branches and holes are smoothed over. The mesh may be raw, in any pose
    and unit: its own coordinates keep that unit, and its matrix scales it to millimetres. An arch
    variant, a vessel that is too short, or a mirror image of the cohort's aortas, is marked for review.

    Args:
        trunklength: The length of descending aorta in mm, from the last arch branch. `auto` is the
            cohort's choice, or else 140 if the aorta allows it.
        branchlength: The length of each arch branch in mm, from the arch's wall. `auto` is the cohort's
            choice, or else 18 if the branches allow it.
        referencearch: If not 0, the lengths are those for an arch of this size in mm, and are scaled.
        trunkonly: Remove the arch branches, and close their openings.
        inlettrim: The length to cut from the inlet in mm, scaled as the others; 0 leaves it as segmented.
        unit: The unit of the mesh's own coordinates; `auto` tells it from the aorta's size.
        inlet: A point near the inlet, as "x y z" in the mesh's own coordinates.
        referencehandedness: An arch whose handedness clearly has the other sign is marked. `auto` is the
            cohort's, or else 0, which marks none.

    Returns:
        `trunklength` and `branchlength` as cut (the shortest branch), `clipped_length_…` of each vessel,
        what Identify Aorta returns, and `mesh_id`.
    """
    layer = identified(doc, doc.current, unit, inlet)
    aorta = aorta_of(layer)
    scale = 1.0 if referencearch in ("auto", 0) else aorta.size / float(referencearch)
    trunk, branch = scale * np.array(clip.lengths_for([aorta.scaled(1 / scale)], trunklength, branchlength))
    wall = Wall.of(layer.world)
    clipped = clip_aorta(wall, aorta, trunk, None if trunkonly is True else branch, scale * inlettrim)
    doc.doubt(layer, *_doubts(aorta, clipped, [trunk, *[branch] * len(aorta.branches)], referencehandedness))
    ends = replace(clipped.ends, centres=layer.to_local(clipped.ends.centres))
    doc.current = keeping(layer.with_world(clipped.mesh), clipped.course).with_side(ends)
    return {
        **anatomy_of(layer),
        "trunklength": clipped.lengths[0],
        "branchlength": min(clipped.lengths[1:], default=0.0),
        **{
            f"clipped_length_{name}": length
            for name, length in zip(ends.names[1:], clipped.lengths, strict=True)
        },
        "mesh_id": doc.current_id,
    }
