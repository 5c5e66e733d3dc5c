"""The filter that chooses what a cohort of aortas has in common. Its lengths are in millimetres."""

from functools import partial
from itertools import compress
from typing import Literal

import numpy as np

from shapefilters.catalog.vessels.aorta_layers import aorta_of, identified
from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.core.vessels import lengths as clip
from shapefilters.core.vessels.aorta import Aorta, InletAnchor, TrunkAnchor
from shapefilters.core.vessels.clipping import has_clean_branches
from shapefilters.core.vessels.handedness import usual_handedness
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, Method, NonNegative, Positive
from shapefilters.registry import Result, register

CLIP_VALUES = (
    *("trunklength", "branchlength", "referencearch", "referencehandedness", "trunkonly"),
    *("trunkanchor", "inletanchor", "inletlength", "leastshown"),
)
_USUAL_SHARE = 0.9  # The branches are modelled if this share of a cohort can join such a model.
_TRIED = 8  # So many cases, those with the shortest branches, are cut on trial.
_ANCHORS = {"root": "the sinotubular junction", "branch": "the first arch branch", "apex": "the arch's apex"}


def _usable(doc: Document, layer: Layer) -> Layer | None:
    try:
        return identified(doc, layer)
    except BadInput as error:
        doc.fail(layer, str(error))
        return None


def _keeps_branches(doc: Document, layers: dict[str, Layer], aortas: dict[str, Aorta]) -> tuple[bool, str]:
    """Whether enough cases can join a model with branches, and a note that says so."""
    usual = clip.with_usual_branches(aortas)
    if len(usual) >= _USUAL_SHARE * len(aortas):
        parted = doc.map(
            lambda name: has_clean_branches(Wall.of(layers[name].world), aortas[name]), usual[:_TRIED]
        )
        usual = [*compress(usual, parted), *usual[_TRIED:]]
    count = f"{len(usual)} of {len(aortas)} aortas have the usual three arch branches, fit to be cut"
    if len(usual) >= _USUAL_SHARE * len(aortas):
        return True, f"The arch branches are modelled, since {count}."
    return False, f"The trunk alone is modelled, since {count}, and nine tenths must."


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
    hands_on=(*CLIP_VALUES, "referencearea"),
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
    found = doc.map(partial(_usable, doc), doc.cohort(at_least=1).values(), "Measuring the vessels")
    layers = {layer.case: layer for layer in found if layer}
    if not (named := {name: aorta_of(layer) for name, layer in layers.items()}):
        raise BadInput("None of the meshes is an aorta.")
    named = {name: aorta for name, aorta in named.items() if not aorta.missing} or named
    handedness, notes = usual_handedness(np.array([aorta.handedness for aorta in named.values()])), []
    if trunkonly == "auto":
        branched, why = _keeps_branches(doc, layers, named)
        trunkonly, notes = not branched, [why]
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
    stretch, rooms = clip.stretch_of(aortas, inletanchor, inletlength, anchor, trunklength)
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
