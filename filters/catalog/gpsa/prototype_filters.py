"""Filters of generalised Procrustes surface analysis: the prototype of a cohort, and its update."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np

from shapefilters.catalog.gpsa.specimens import (
    PROTOTYPE_NAME,
    fingerprint,
    specimens_of,
    superimposed,
    without_scraps,
)
from shapefilters.catalog.landmarks.picked import HeldOut
from shapefilters.core.errors import BadInput
from shapefilters.core.gpsa.analysis import analyse, usual_vertex_count
from shapefilters.core.gpsa.doubts import LEAST_OBSERVED
from shapefilters.core.gpsa.published import analyse_as_published
from shapefilters.core.gpsa.specimen import placed
from shapefilters.core.gpsa.survey import Pooling, survey
from shapefilters.core.gpsa.update import PublishedRule, device_for, updated
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.procrustes.metric import metric_to, surface_metric
from shapefilters.core.transform import scale_of
from shapefilters.document import Document, MeshId
from shapefilters.io.tables import is_missing, key_of
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, Method, Range
from shapefilters.registry import Result, register

VertexCount = Annotated[int, Range(100, 2_000_000)]
_USUAL_ROUNDS = 3
_SIDES = {"l": "left", "sin": "left", "r": "right", "dex": "right"}


@register(
    "Working Copy of a Dense Scan",
    methods="{% if count('working_copy') %}{{ count('working_copy') }} scan(s) of more than "
    "{{ densevertices }} vertices were remeshed evenly to half that number.{% endif %}",
)
def generate_working_copy(doc: Document, *, densevertices: VertexCount = 100_000) -> Result:
    """Stand in for a very dense scan with an even, lighter copy, and hide the scan.

    Args:
        densevertices: A mesh with more vertices than this gets a copy with half as many as this.

    Returns:
        `vertices` of the layer that is now current, and its `mesh_id`.
    """
    scan = doc.current
    if len(scan.mesh.vertices) > densevertices and len(scan.mesh.faces):
        doc.note(scan, working_copy=True)
        doc.current = replace(scan, visible=False)
        doc.add(scan.with_mesh(remesh(scan.mesh, densevertices // 2)))
    return {"vertices": len(doc.current.mesh.vertices), "mesh_id": doc.current_id}


def _of_other_side(layers: Mapping[MeshId, Layer], column: str) -> set[MeshId]:
    """The layers whose value in a column of the user's table is the rarer of two."""
    cells = {i: key_of(layer.metadata.get(key_of(column), "")) for i, layer in layers.items()}
    sides = {i: _SIDES.get(cell, cell) for i, cell in cells.items() if not is_missing(cell)}
    counts = Counter(sorted(sides.values()))
    if not 0 < len(counts) <= 2:
        found = ", ".join(counts) or "none"
        raise BadInput(
            f"The column '{column}' of the table of cases must hold two sides. Its values: {found}."
        )
    return {i for i, side in sides.items() if side != counts.most_common(1)[0][0]}


def _start_among(layers: Mapping[MeshId, Layer], startmesh: MeshId | Auto, startname: str) -> int | None:
    if startname:
        names = [key_of(layer.case) for layer in layers.values()]
        if key_of(startname) not in names:
            raise BadInput(f"'startname' is '{startname}', and no usable specimen has that name.")
        return names.index(key_of(startname))
    if startmesh != "auto" and startmesh not in layers:
        raise BadInput(f"'startmesh' is {startmesh}, which is no visible, usable specimen.")
    return None if startmesh == "auto" else list(layers).index(startmesh)


@register(
    "Generalised Procrustes Surface Analysis",
    cohort=True,
    paper="gpsa",
    hands_on=("prototypemesh", "resize", "pooled", "outside", "sided"),
    methods="Specimens were superimposed by generalised Procrustes surface analysis, starting from "
    "{{ start }}, with size ({{ 'the RMS radius' if method == 'published' else 'centroid size' }}) "
    "{{ 'removed' if removesize else 'kept' }}"
    "{{ ' and the two sides pooled by mirroring' if pooled }}. The prototype was the mean of "
    "{% if method == 'published' %}nearest vertices{% else %}its own elastic fits to the specimens, "
    "leaving out their holes. What a specimen lacked was estimated from the others{% endif %}."
    "{{ ' Since only some specimens had inner surfaces, those were left out.' if outside }}"
    "{% if steered %} The landmarks of {{ steered }} specimens steered the fits, and their transfer error "
    "was cross-validated in two folds.{% endif %}",
)
def generate_gpsa_prototype(
    doc: Document,
    *,
    startmesh: MeshId | Auto = "auto",
    startname: str = "",
    method: Method = "default",
    removesize: bool = True,
    mirror: Pooling = "auto",
    sidecolumn: str = "",
    prototypevertices: VertexCount | Auto = "auto",
    device: str = "auto",
    steer: bool = False,
) -> Result:
    """Superimpose the visible surfaces, from any pose and without landmarks, and add their mean as a layer.

    Only the specimens' matrices change. One that is mirrored, of doubtful pose, a mere fragment, or of a far
    other size is marked for review, and has no part in the mean. One in metres among millimetres is
    converted, and gets a `unit_factor`. Landmarks, where two layers share three, settle their poses.

    Args:
        startmesh: The specimen that the prototype starts as. Auto takes the most complete, central one.
        startname: The same, by its name.
        method: The default fits the prototype elastically to each specimen. The published method takes
            nearest vertices, which collapses thin parts.
        removesize: Bring all specimens to their mean size. Otherwise each keeps its own.
        mirror: Whether to pool left and right, by mirroring the specimens of the other side. Auto does so
            only if each side has a third of the specimens, and at least three.
        sidecolumn: The column of the table of cases that gives the side. The rarer side is mirrored.
        prototypevertices: The number of the default prototype's vertices. Auto is as fine as the specimens.
        device: For the elastic fits: `cpu`, a torch device such as `cuda`, or `auto` for the faster.
        steer: Let the specimens' landmarks pull the elastic fits. A few specimens may have them, or all.

    Returns:
        `mesh_id` (also as `prototypemesh`); `psm`, each specimen's distance from the prototype, in the order
        of `names`; `start`; `changes` of the prototype in each round; `pooled`; `resize`, whether size was
        removed; `outside`, whether inner surfaces were left out; `sided`, whether the surfaces tell left from
        right; the number of specimens `steered`; and `device`. Each case has its `psm`, its `size` (the RMS
        distance of the corresponding points from their mean) and whether it was `mirrored`.
    """
    layers = without_scraps(doc, doc.cohort())
    if steer and method == "published":
        raise BadInput("Landmarks cannot steer the published method, which has no elastic fit.")
    device = device_for(device, method, _USUAL_ROUNDS * len(layers))
    flipped = _of_other_side(layers, sidecolumn) if sidecolumn else set()
    by_id = specimens_of(doc, layers, flipped, at_least=2)
    layers, specimens = {i: layers[i] for i in by_id}, list(by_id.values())
    pooling = "never" if sidecolumn and mirror == "auto" else mirror
    found = survey(
        specimens,
        start=_start_among(layers, startmesh, startname),
        pooling=pooling,
        sides_known=bool(sidecolumn),
        map=partial(doc.map, task="Find poses"),
    )
    if published := method == "published":
        result = analyse_as_published(
            specimens, found, remove_size=removesize, map=partial(doc.map, task="Superimpose")
        )
    else:
        count = usual_vertex_count(specimens) if prototypevertices == "auto" else prototypevertices
        fitting = partial(doc.map, task="Fit the prototype", portable=True)
        result = analyse(
            specimens,
            found,
            remove_size=removesize,
            vertex_count=count,
            steer=steer,
            device=device,
            map=fitting,
        )
    metric, fits = metric_to(result.prototype, published=published), result.fits
    surfaces = [
        s.mesh if published else s.compared(fit.outside) for s, fit in zip(specimens, fits, strict=True)
    ]
    psm = doc.map(
        lambda i: metric(placed(surfaces[i], fits[i].matrix), fits[i].observed), range(len(fits)), "Measure"
    )
    key = fingerprint(result.prototype, method)
    for i, (mesh_id, layer) in enumerate(layers.items()):
        doc[mesh_id] = superimposed(doc, layer, specimens[i], fits[i], key, removesize)
        if i in result.held_out:
            doc[mesh_id] = doc[mesh_id].with_side(
                HeldOut(result.held_out[i] / scale_of(specimens[i].standardising @ layer.matrix))
            )
        doc.note(layer, psm=psm[i])
    names = [layer.case for layer in layers.values()]
    mesh_id = doc.add(Layer(PROTOTYPE_NAME, result.prototype))
    return {
        "mesh_id": mesh_id,
        "prototypemesh": mesh_id,
        "psm": np.array(psm),
        "names": names,
        "start": names[found.start],
        "changes": result.changes,
        "pooled": found.pooled or bool(flipped),
        "resize": removesize,
        "outside": found.outside and not published,
        "sided": found.sided,
        "steered": len(result.held_out),
        "device": device,
    }


@register("Update GPSA Prototype", cohort=True)
def compute_coord_by_gpsa_prototype_update(
    doc: Document, *, prototypemesh: MeshId = MeshId(0), method: Method = "default", device: str = "auto"
) -> Result:
    """Move the prototype to the mean of the other visible layers, which must be superimposed on it.

    Args:
        prototypemesh: The layer that moves.
        method: The default averages elastic fits, keeps the faces, and leaves out the specimens' holes. The
            published method averages nearest vertices, and then merges the vertices that coincide.
        device: For the elastic fits: `cpu`, a torch device such as `cuda`, or `auto` for the faster.

    Returns:
        `change`, the Procrustes surface metric between the old prototype and the new; `mesh_id`; `device`.
    """
    layer, published = doc[prototypemesh], method == "published"
    others = list(doc.cohort(without=prototypemesh, at_least=1).values())
    device = device_for(device, method, len(others))
    if published:
        rule = PublishedRule(layer.world)
        mean = rule.mean(doc.map(lambda other: rule.match(other.world), others))
    else:
        for cloud in (other for other in [layer, *others] if not len(other.mesh.faces)):
            raise BadInput(
                f"'{cloud.name}' is a point cloud. Reconstruct its surface, or use the published method."
            )
        mean, shares = updated(layer.world, [other.world for other in others], device=device, map=doc.map)
        if min(shares) < LEAST_OBSERVED:
            name = others[int(np.argmin(shares))].name
            raise BadInput(
                f"Only {min(shares):.0%} of the prototype meets '{name}'. Superimpose or hide that layer."
            )
    doc[prototypemesh] = layer.with_world(mean)
    change = surface_metric(layer.world, mean, published=published)
    return {"change": change, "mesh_id": prototypemesh, "device": device}
