"""Filters that make vessels without an arch comparable. Their lengths are in millimetres."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from shapefilters.catalog.vessels.anchor_layers import anchored, anchors_of, figures_of, limb_names, side_of
from shapefilters.catalog.vessels.vessel_layers import keeping
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.units import Unit
from shapefilters.core.vessels.anchors import Anchor, Anchored
from shapefilters.core.vessels.aorta import Course
from shapefilters.core.vessels.arch import typical_radius
from shapefilters.core.vessels.lengths import longest_cut
from shapefilters.core.vessels.profile import Profile, profile_of
from shapefilters.core.vessels.pruning import parted
from shapefilters.core.vessels.tree_clipping import clip_tree
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, NonNegative
from shapefilters.registry import Result, register

Limbs = Literal["side", "width"]

_VALUES = ("anchor", "inletlength", "trunklength", "limbs")
_PLACES = {"fork": "the bifurcation", "root": "the sinotubular junction"}
# The share of a cohort that must show each. A root is easily missed.
_SHOWING: dict[Anchor, float] = {"fork": 0.5, "root": 0.8}
_STUNTED = 0.5  # Of the usual length. A shorter vessel goes to review, and does not shorten the others.
_SHORT = 0.1  # In radii. A cut that is further from its place falls at other anatomy.


@register(
    "Identify Vessel",
    methods="The inlet, any bifurcation or aortic root, and the unit of length were identified from the "
    "anatomy.",
)
def compute_matrix_by_vessel_anatomy(doc: Document, *, unit: Unit = "auto", inlet: str = "") -> Result:
    """Find the inlet, the bifurcation or root and the unit of the current mesh, and scale it to millimetres.

    It is for vessels without an arch, such as an ascending aorta, or an abdominal one with its iliacs.
    Only its matrix changes.

    Args:
        unit: The unit of the mesh's own coordinates; `auto` takes the one in which it is 4 to 70 mm wide.
        inlet: A point near the inlet, as "x y z" in the mesh's own coordinates. In a run, give it for
            one case in the column `inlet` of the metadata table.

    Returns:
        `unit`; `landmark`, which is `fork`, `root` or empty; and a fork's `fork_angle` in degrees.
    """
    doc.current = anchored(doc, doc.current, unit, inlet)
    return figures_of(doc.current)


def _usable(doc: Document, layer: Layer) -> tuple[Anchored, bool] | None:
    """A case's anchors, and whether its left limb can be told."""
    try:
        layer = anchored(doc, layer)
        return anchors_of(layer), side_of(layer) is not None
    except BadInput as error:
        doc.fail(layer, str(error))
        return None


@register(
    "Choose Vessel Clip Lengths",
    cohort=True,
    hands_on=_VALUES,
    methods="{% if anchor != 'end' %}Each vessel was clipped {{ inletlength | number }} mm before "
    f"{{{{ {_PLACES}[anchor] }}}} and {{{{ trunklength | number }}}} mm after it"
    "{% elif trunklength %}Each vessel was clipped {{ trunklength | number }} mm from its inlet"
    "{% else %}Each vessel was opened where its segmentation ended{% endif %}, and side branches were "
    "removed.",
)
def get_vessel_clip_lengths(
    doc: Document,
    *,
    anchor: Anchor | Auto = "auto",
    inletlength: NonNegative | Auto = "auto",
    trunklength: NonNegative | Auto = "auto",
    limbs: Limbs | Auto = "auto",
) -> Result:
    """Choose where the visible vessels are clipped: at the same anatomy, within what they all cover.

    Args:
        anchor: What the cuts are measured from: the carina of the `fork`, or the junction of the `root`.
            `end` keeps the vessels as they were segmented. `auto` takes what the cohort shows.
        inletlength: The length before the anchor in mm; `auto` is as far as the cohort allows.
        trunklength: The length after it, in each limb of a fork; `auto` is as far as the cohort allows.
            With `end`, it counts from the inlet, and 0 or `auto` keeps all.
        limbs: Whether a fork's limbs correspond by their `side` or by their `width`. `auto` is the side, if
            that can be told in most cases.

    Returns:
        The parameters of Clip Vessel at Its Anchor, and `notes`, which say why.
    """
    layers = list(doc.cohort(at_least=1).values())
    if not (found := list(filter(None, doc.map(partial(_usable, doc), layers, "Measuring the vessels")))):
        raise BadInput("None of the meshes is a vessel.")
    rooms = {kind: list(filter(None, (case.rooms(kind) for case, _ in found))) for kind in _SHOWING}
    if anchor == "auto":
        anchor = next((kind for kind in _SHOWING if len(rooms[kind]) > _SHOWING[kind] * len(found)), "end")
    if anchor == "end":
        longest, notes = (
            [0.0, 0.0],
            [
                "The vessels are modelled as they were segmented, since too few show a bifurcation or an "
                "aortic root to measure from. Where a segmentation begins and ends therefore counts as shape."
            ],
        )
    elif not rooms[anchor]:
        raise BadInput(f"None of the vessels shows {_PLACES[anchor]}. Leave 'anchor' at auto.")
    else:
        longest = [longest_cut(side.clip(0), np.inf, _STUNTED) for side in np.transpose(rooms[anchor])]
        notes = [
            f"{len(rooms[anchor])} of {len(found)} vessels show {_PLACES[anchor]}, which places the cuts."
        ]
    if limbs == "auto":
        limbs = "side" if 2 * sum(sided for _, sided in found) > len(rooms["fork"]) else "width"
        if anchor == "fork" and limbs == "width":
            notes.append("The wider limbs correspond, since the forks are too flat to tell left from right.")
    return {
        "anchor": anchor,
        "inletlength": longest[0] if inletlength == "auto" else inletlength,
        "trunklength": longest[1] if trunklength == "auto" else trunklength,
        "limbs": limbs,
        "notes": notes,
    }


def _profiles(wall: Wall, vessel: Anchored, anchor: Anchor) -> list[Profile]:
    """That of the trunk; or those of a fork's parent, and of its limbs."""
    centerline, fork, none = vessel.centerline, vessel.fork if anchor == "fork" else None, np.zeros(0)
    trunk = centerline.trunk.between(0, fork.foot) if fork else centerline.trunk
    root = vessel.root if anchor == "root" else None  # Any bulge near an end can look like one.
    profiles = [replace(profile_of(wall, Course(trunk, none), centerline), root=root)]
    if fork:
        for tube, carina in zip(fork.limbs(centerline), fork.carina, strict=True):
            profiles.append(profile_of(wall, Course(tube.between(carina, tube.length), none)))
    return profiles


@register("Clip Vessel at Its Anchor", takes={"get_vessel_clip_lengths": _VALUES})
def meshing_clip_vessel_at_anchor(
    doc: Document,
    *,
    anchor: Anchor | Auto = "auto",
    inletlength: NonNegative | Auto = "auto",
    trunklength: NonNegative | Auto = "auto",
    limbs: Limbs | Auto = "auto",
    unit: Unit = "auto",
    inlet: str = "",
) -> Result:
    """Clip the current mesh, a vessel without an arch, at right angles before and after its fork or root.

    Side branches and holes are smoothed over. The mesh may be raw, in any pose and unit. One that lacks
    the anchor, or is too short, is marked for review. In a run, a point in the table's column `left_limb`
    names one case's left limb.

    Args:
        anchor: The `fork`, the `root`, or the inlet's `end`. `auto` is the cohort's choice, or else what
            the vessel shows.
        inletlength: The length before the anchor in mm. `auto` is the cohort's choice, or else all.
        trunklength: The length after it in mm, in each limb; 0 for all. `auto` is the cohort's choice, or
            else all.
        limbs: Whether a fork's limbs are named by their `side` or by their `width`. `auto` is the cohort's
            choice, or else the side if it can be told.
        unit: The unit of the mesh's own coordinates; `auto` tells it from the vessel's width.
        inlet: A point near the inlet, as "x y z" in the mesh's own coordinates.

    Returns:
        `clipped_length_…` from the anchor to each end; `…_diameter_max` of each limb, over all that was
        segmented; what Identify Vessel returns; and `mesh_id`.
    """
    layer = anchored(doc, doc.current, unit, inlet)
    vessel, wall = anchors_of(layer), Wall.of(layer.world)
    anchor = vessel.anchor if anchor == "auto" else anchor
    if (marks := vessel.marks(anchor)) is None:
        doc.doubt(layer, f"The cuts are measured from {_PLACES[anchor]}, which it does not show. Segment it.")
        anchor, marks, trunklength = "end", np.array([vessel.start]), 0.0
    forked, centerline = anchor == "fork", vessel.centerline
    names = ("inlet", *(limb_names(doc, layer, limbs) if forked else ["outlet"]))
    rooms = np.r_[marks[0] - vessel.start, vessel.ends[: len(marks)] - marks]
    wanted = rooms.copy()
    if inletlength != "auto" and anchor != "end":
        wanted[0] = inletlength
    if trunklength not in ("auto", 0):
        wanted[1:] = trunklength
    cuts, ids = {}, (0, vessel.fork.branch) if vessel.fork and forked else (0,)
    for i, mark, length, room in zip(ids, marks, wanted[1:], rooms[1:], strict=True):
        limb, at = replace(centerline.vessels[i], free=mark), mark + min(length, room)
        cuts[i] = parted(wall, limb, at, mark + room) if forked else at
    clipped = clip_tree(wall, centerline, max(marks[0] - wanted[0], vessel.start), cuts)

    reached = np.r_[marks[0] - clipped.start, np.array(list(cuts.values())) - marks]
    radius = typical_radius(centerline.trunk)
    for name, length, goal in zip(names, reached, wanted, strict=True):
        if abs(length - goal) > _SHORT * radius:
            end = name.replace("_", " ")
            doc.doubt(layer, f"The {end} can be cut only at {length:.1f} mm, and not at {goal:.1f} mm.")
    doc.doubt(layer, *clipped.flaws(radius))

    profile, *of_limbs = _profiles(wall, vessel, anchor)
    course = profile.course.between(clipped.start, min(cuts[0], profile.course.trunk.length))
    result = keeping(layer.with_world(clipped.mesh), course, profile)
    # Where nothing names the inlet, the surfaces themselves decide which ends correspond.
    ends = NamedEnds(names, layer.to_local(clipped.centres))
    doc.current = result.with_side(ends) if vessel.clear_inlet else result
    return {
        **figures_of(layer),
        **{f"clipped_length_{name}": float(length) for name, length in zip(names, reached, strict=True)},
        **{
            f"{name}_diameter_max": float(limb.between()[1].max())
            for name, limb in zip(names[1:], of_limbs, strict=False)
        },
        "mesh_id": doc.current_id,
    }
