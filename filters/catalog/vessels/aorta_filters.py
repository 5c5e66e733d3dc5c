"""Filters that make thoracic aortas comparable. Their lengths are in millimetres."""

from typing import Annotated

import numpy as np

from shapefilters.catalog.vessels.aorta_doubts import misplaced, shortfalls, unlike
from shapefilters.catalog.vessels.aorta_layers import anatomy_of, aorta_of, given_cut, identified
from shapefilters.catalog.vessels.stretch_filters import CLIP_VALUES
from shapefilters.catalog.vessels.vessel_layers import keeping
from shapefilters.core.units import Unit
from shapefilters.core.vessels import lengths as clip
from shapefilters.core.vessels.aorta import InletAnchor, TrunkAnchor
from shapefilters.core.vessels.arch import typical_radius
from shapefilters.core.vessels.clipping import clip_aorta, has_clean_branches
from shapefilters.core.vessels.profile import aortic_profile
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.parameters import Auto, NonNegative, Positive, Range
from shapefilters.registry import Result, register


@register(
    "Identify Aorta",
    methods="The inlet, the arch branches and the unit of length were identified from the anatomy.",
    paper="aorta",
)
def compute_matrix_by_aortic_anatomy(doc: Document, *, unit: Unit = "auto", inlet: str = "") -> Result:
    """Find the inlet, arch branches and unit of the current mesh, and scale its matrix to millimetres.

    A mesh without an arch is refused. One that lacks a limb, or whose inlet or unit is in doubt, is marked
    for review. In a run, the table's column `branches` corrects one case's arch branches.

    Args:
        unit: The unit of the mesh's own coordinates; `auto` tells it from the aorta's size.
        inlet: A point near the inlet, as "x y z" in the mesh's own coordinates. In a run, give it for
            one case in the column `inlet` of the metadata table.

    Returns:
        `unit`, `arch_branches` (their number), `arch_variant`, `arch_size`, `handedness` (in degrees:
        positive for a left arch, and negative for its mirror image), and `raw_length_…` of each vessel.
    """
    doc.current = identified(doc, doc.current, unit, inlet)
    return anatomy_of(doc.current)


@register("Clip Vessel Branches", paper="aorta", takes={"get_aortic_clip_lengths": CLIP_VALUES})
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
    trunkanchor: TrunkAnchor | Auto = "auto",
    inletanchor: InletAnchor | Auto = "auto",
    inletlength: NonNegative | Auto = "auto",
    leastshown: Annotated[float, Range(0, 1)] | Auto = "auto",
) -> Result:
    """Clip the current mesh, an aorta, at right angles to its trunk and its arch branches.

    A closed inlet is opened. Side branches and holes are smoothed over. The mesh may be raw, in any pose
    and unit: its own coordinates keep that unit, and its matrix scales it to millimetres. An arch
    variant, a wall that is far too short, or a mirror image of the cohort's aortas, is marked for review.
    In a run, a point in the table's column `inlet_cut` or `descending_cut` moves that cut of one case.

    Args:
        trunklength: The length of descending aorta in mm, from `trunkanchor`. `auto` is the cohort's
            choice, or else 140 if the aorta allows it.
        branchlength: The length of each arch branch in mm, from the arch's wall. `auto` is the cohort's
            choice, or else 18 if the branches allow it.
        referencearch: If not 0, the lengths are those for an arch of this size in mm, and are scaled.
        trunkonly: Remove the arch branches, and close their openings. `auto` is the cohort's choice, or
            else keeps any that can be cut.
        inlettrim: A further length to cut from the inlet in mm, scaled as the others.
        unit: The unit of the mesh's own coordinates; `auto` tells it from the aorta's size.
        inlet: A point near the inlet, as "x y z" in the mesh's own coordinates.
        referencehandedness: An arch whose handedness clearly has the other sign is marked. `auto` is the
            cohort's, or else 0, which marks none.
        trunkanchor: The last arch `branch`, or the arch's `apex`. `auto` is the cohort's choice, or else
            the branch if there is one.
        inletanchor: What the inlet's cut is measured from: the `root`, the first `branch` or the `apex`.
            `end` leaves it as segmented. `auto` is the cohort's choice, or else `end` unless a length
            is given.
        inletlength: How far before that it is cut, in mm. `auto` is the cohort's choice, or else as far as
            the aorta allows.
        leastshown: A wall that stops short of a cut needs no review if it has this share of the trunk
            between the cuts. `auto` is the cohort's choice, or else 1.

    Returns:
        `trunklength`, `inletlength` and `branchlength` as cut (the shortest branch), `clipped_length_…` of
        each vessel, `shown_share` of the trunk between the cuts, what Identify Aorta returns, and `mesh_id`.
    """
    layer = identified(doc, doc.current, unit, inlet)
    aorta = aorta_of(layer)
    wall = Wall.of(layer.world)
    if trunkonly == "auto":
        trunkonly = not aorta.branches or (branchlength == "auto" and not has_clean_branches(wall, aorta))
    branched = not trunkonly
    if trunkanchor == "auto":
        trunkanchor = "branch" if aorta.branches else "apex"
    if inletanchor == "auto":
        inletanchor = "end" if inletlength == "auto" else trunkanchor
    scale = 1.0 if referencearch in ("auto", 0) else clip.gauge(aorta, trunkanchor) / float(referencearch)
    alone = [aorta.scaled(1 / scale)]
    stretch, _ = clip.stretch_of(alone, inletanchor, inletlength, trunkanchor, trunklength)
    branch = scale * (clip.branch_length(alone) if branchlength == "auto" else branchlength)
    before, after = stretch.anchors_on(aorta, scale)
    start, end = stretch.ends(before, after, scale)
    start = start + scale * inlettrim if (cut := given_cut(layer, "inlet_cut")) is None else cut
    end = end if (cut := given_cut(layer, "descending_cut")) is None else cut
    doc.doubt(layer, *unlike(aorta, stretch, branched, referencehandedness))

    clipped = clip_aorta(wall, aorta, end - aorta.descending, branch if branched else None, max(start, 0))
    cuts = [aorta.descending + clipped.lengths[0] - after, *clipped.lengths[1:]]
    wanted = [end - after, *[branch] * len(cuts[1:])]
    lacking = shortfalls(aorta, clipped.start - start if before else 0.0, cuts, wanted)
    shown = float(1 - lacking[:2].sum() / (end - start))
    excused = leastshown != "auto" and leastshown < 1 and shown >= leastshown
    doc.doubt(layer, *misplaced(clipped, lacking, cuts, wanted, excused=excused))
    doc.doubt(layer, *clipped.flaws(typical_radius(aorta.centerline.trunk)))
    ends = clipped.reaching(lacking).transformed(np.linalg.inv(layer.matrix))
    profile = aortic_profile(wall, aorta)
    doc.current = keeping(layer.with_world(clipped.mesh), clipped.course, profile).with_side(ends)
    return {
        **anatomy_of(layer),
        "trunklength": cuts[0],
        "inletlength": before - clipped.start if before else 0.0,
        "branchlength": min(cuts[1:], default=0.0),
        **{f"clipped_length_{name}": length for name, length in zip(ends.names[1:], cuts, strict=True)},
        "shown_share": shown,
        "mesh_id": doc.current_id,
    }
