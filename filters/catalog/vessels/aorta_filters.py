"""Filters that make thoracic aortas comparable. Their lengths are in millimetres."""

from functools import partial
from typing import Annotated, Literal

import numpy as np

from shapefilters.catalog.vessels.aorta_doubts import flaws, misplaced, shortfalls, unlike
from shapefilters.catalog.vessels.aorta_layers import anatomy_of, aorta_of, given_cut, identified
from shapefilters.catalog.vessels.vessel_layers import keeping
from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.core.units import Unit
from shapefilters.core.vessels import lengths as clip
from shapefilters.core.vessels.aorta import Aorta, InletAnchor, TrunkAnchor
from shapefilters.core.vessels.clipping import clip_aorta
from shapefilters.core.vessels.handedness import usual_handedness
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, Method, NonNegative, Positive, Range
from shapefilters.registry import Result, register

_CLIP_VALUES = (
    *("trunklength", "branchlength", "referencearch", "referencehandedness", "trunkonly"),
    *("trunkanchor", "inletanchor", "inletlength", "leastshown"),
)
_ANCHORS = {"root": "the sinotubular junction", "branch": "the first arch branch", "apex": "the arch's apex"}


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


def _stretch(
    aortas: list[Aorta], inlet: InletAnchor, before: float | Auto, trunk: TrunkAnchor, after: float | Auto
) -> tuple[clip.Stretch, Floats]:
    """The stretch, with the longest lengths that the aortas allow for `auto`, and their `inlet_rooms`."""
    after = clip.trunk_length(aortas, trunk) if after == "auto" else after
    rooms = clip.inlet_rooms(aortas, inlet, after)
    return clip.Stretch(
        inlet, clip.inlet_length(rooms, inlet) if before == "auto" else before, trunk, after
    ), rooms


def _why_trunks(aortas: list[Aorta], trunkonly: bool) -> str:
    usual = f"{clip.with_usual_branches(aortas)} of {len(aortas)} aortas have the usual three arch branches"
    if trunkonly:
        return f"The trunk alone is modelled, since {usual} at a usable length, and nine tenths must."
    return f"The arch branches are modelled, since {usual}."


def _why_inlet(aortas: dict[str, Aorta], rooms: Floats, stretch: clip.Stretch) -> str:
    shortest = list(aortas)[np.where(rooms >= stretch.inlet_length, rooms, np.inf).argmin()]
    rootless = [f"'{name}'" for name, aorta in aortas.items() if aorta.root is None]
    few = f" (all but {', '.join(rootless)})" * (0 < len(rootless) <= min(3, len(aortas) / 4))
    return (
        f"{len(aortas) - len(rootless)} of {len(aortas)} aortas show their root{few}, so the ascending "
        f"aorta's length is {'' if stretch.inlet_anchor == 'root' else 'not '}in the model. It starts "
        f"{stretch.inlet_length:g} mm before {_ANCHORS[stretch.inlet_anchor]}, which is as far as "
        f"'{shortest}' was segmented."
    )


@register(
    "Choose Aortic Clip Lengths",
    cohort=True,
    hands_on=(*_CLIP_VALUES, "referencearea"),
    methods="{% if inletanchor != 'end' %}The ascending aorta was clipped {{ inletlength | number }} mm "
    f"before {{{{ {_ANCHORS}[inletanchor] }}}}. "
    "{% endif %}The descending aorta was clipped {{ trunklength | number }} mm after "
    "{% if trunkanchor == 'apex' %}the apex of a semicircle with straight limbs that was fitted to the "
    "centerline{% else %}the last arch branch{% endif %}"
    "{% if trunkonly %}, and any branches were removed and their openings closed{% else %}, and each arch "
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
    trunkonly: bool | Auto = "auto",
    inletanchor: InletAnchor | Auto = "auto",
    inletlength: NonNegative | Auto = "auto",
    method: Method = "default",
) -> Result:
    """Choose where the visible aortas are clipped: at the same anatomy, within what they all cover.

    A few stunted cases do not shorten the others. What they lack then counts as unobserved.

    Args:
        trunklength: The length of descending aorta in mm, from the last arch branch or, in a model of the
            trunk, from the arch's apex; `auto` is at most 140.
        branchlength: The length of each arch branch in mm; `auto` is at most 18.
        scaling: Whether lengths are in proportion to each arch's size; `auto` if children and adults mix.
        trunkonly: Keep the trunk alone, with the branch openings closed, so that any arch can join. `auto`
            does unless nine tenths have the usual three branches.
        inletanchor: What the inlet's cut is measured from: the `root` (its sinotubular junction), the first
            `branch`, or the `apex`. `end` leaves it as segmented. `auto` is the root if all show it, and
            otherwise the branch or, in a model of the trunk, the apex.
        inletlength: How far before that it is cut, in mm; `auto` is as far as the cohort allows.
        method: With `published`, the inlet stays as segmented unless it is given an anchor or a length,
            and a stunted case is marked for review.

    Returns:
        The parameters of Clip Vessel Branches: `trunklength`, `branchlength`, `referencearch`,
        `referencehandedness`, `trunkonly`, `trunkanchor`, `inletanchor`, `inletlength` and `leastshown`;
        `referencearea` for remeshing, the typical area of a clipped wall; and `notes`, which say why.
    """
    layers = list(doc.cohort(at_least=1).values())
    found = doc.map(partial(_usable, doc), layers, "Measuring the vessels")
    if not (named := {layer.case: aorta for layer, aorta in zip(layers, found, strict=True) if aorta}):
        raise BadInput("None of the meshes is an aorta.")
    named = {name: aorta for name, aorta in named.items() if not aorta.missing_limb} or named
    handedness, notes = usual_handedness(np.array([aorta.handedness for aorta in named.values()])), []
    if trunkonly == "auto":
        trunkonly = not clip.keeps_branches(list(named.values()))
        notes.append(_why_trunks(list(named.values()), trunkonly))
    named = {name: aorta for name, aorta in named.items() if trunkonly or not aorta.variant} or named
    anchor: TrunkAnchor = "apex" if trunkonly else "branch"
    sizes = np.array([clip.gauge(aorta, anchor) for aorta in named.values()])
    scaled = clip.ages_mix(sizes) if scaling == "auto" else scaling == "on"
    if scaled:
        named = {name: a.scaled(clip.ADULT_ARCH / clip.gauge(a, anchor)) for name, a in named.items()}
    aortas, free_inlet = list(named.values()), inletanchor == inletlength == "auto"
    if inletanchor == "auto":
        rooted = free_inlet and all(aorta.root is not None for aorta in aortas)
        inletanchor = "end" if free_inlet and method == "published" else "root" if rooted else anchor
    stretch, rooms = _stretch(aortas, inletanchor, inletlength, anchor, trunklength)
    if free_inlet and inletanchor != "end":
        notes.append(_why_inlet(named, rooms, stretch))
    branch = (clip.branch_length(aortas) or clip.PAPER_BRANCH) if branchlength == "auto" else branchlength
    areas = [clip.clipped_area(aorta, stretch, 0 if trunkonly else branch) for aorta in aortas]
    return {
        "trunklength": stretch.trunk_length,
        "branchlength": branch,
        "referencearch": clip.ADULT_ARCH if scaled else 0.0,
        "referencehandedness": round(handedness),
        "trunkonly": trunkonly,
        "trunkanchor": anchor,
        "inletanchor": inletanchor,
        "inletlength": stretch.inlet_length,
        "leastshown": 1.0 if method == "published" else clip.LEAST_SHOWN,
        "referencearea": round(np.median(areas)),
        "notes": notes,
    }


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
            else keeps any that there are.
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
    branched = bool(aorta.branches) if trunkonly == "auto" else not trunkonly
    if trunkanchor == "auto":
        trunkanchor = "branch" if aorta.branches else "apex"
    if inletanchor == "auto":
        inletanchor = "end" if inletlength == "auto" else trunkanchor
    scale = 1.0 if referencearch in ("auto", 0) else clip.gauge(aorta, trunkanchor) / float(referencearch)
    alone = [aorta.scaled(1 / scale)]
    stretch, _ = _stretch(alone, inletanchor, inletlength, trunkanchor, trunklength)
    branch = scale * (clip.branch_length(alone) if branchlength == "auto" else branchlength)
    before, after = stretch.anchors_on(aorta, scale)
    start, end = stretch.ends(before, after, scale)
    start = start + scale * inlettrim if (cut := given_cut(layer, "inlet_cut")) is None else cut
    end = end if (cut := given_cut(layer, "descending_cut")) is None else cut
    doc.doubt(layer, *unlike(aorta, stretch, branched, referencehandedness))

    wall = Wall.of(layer.world)
    clipped = clip_aorta(wall, aorta, end - aorta.descending, branch if branched else None, max(start, 0))
    cuts = [aorta.descending + clipped.lengths[0] - after, *clipped.lengths[1:]]
    wanted = [end - after, *[branch] * len(cuts[1:])]
    lacking = shortfalls(aorta, clipped.start - start if before else 0.0, cuts, wanted)
    shown = float(1 - lacking[:2].sum() / (end - start))
    excused = leastshown != "auto" and leastshown < 1 and shown >= leastshown
    doc.doubt(layer, *misplaced(clipped, lacking, cuts, wanted, excused=excused), *flaws(aorta, clipped))
    ends = clipped.reaching(lacking).transformed(np.linalg.inv(layer.matrix))
    doc.current = keeping(layer.with_world(clipped.mesh), clipped.course).with_side(ends)
    return {
        **anatomy_of(layer),
        "trunklength": cuts[0],
        "inletlength": before - clipped.start if before else 0.0,
        "branchlength": min(cuts[1:], default=0.0),
        **{f"clipped_length_{name}": length for name, length in zip(ends.names[1:], cuts, strict=True)},
        "shown_share": shown,
        "mesh_id": doc.current_id,
    }
