"""Filters that set landmarks against surfaces. A cohort without any passes them unchanged."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from shapefilters.catalog.gpsa.specimens import metric_between
from shapefilters.catalog.landmarks.picked import Carried, HeldOut, landmarks_of, marked
from shapefilters.catalog.models.corresponded import Corresponded
from shapefilters.core.arrays import lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.landmarks import carried, misplaced, present, procrustes_distances
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.generalised import superimpose
from shapefilters.core.transform import transform
from shapefilters.document import Document, MeshId
from shapefilters.io.landmarks.record import same_count
from shapefilters.io.tables import write_table
from shapefilters.parameters import Auto, Method, OutputFile
from shapefilters.registry import Result, register


@register(
    "Carry Landmarks",
    cohort=True,
    methods="{% if landmark_sources %}Landmarks were carried through the correspondence from "
    "{{ landmark_sources }} specimen(s) to wherever they were missing.{% endif %}",
)
def compute_landmarks_by_correspondence(doc: Document, *, sourcemesh: MeshId | Auto = "auto") -> Result:
    """Carry landmarks from the specimens that have them to all others, through corresponding vertices.

    The visible layers must share their faces. A landmark that a specimen already has stays as it is, and
    shows how well the carrying works. One that lies far from most others of its name, as after a swap, is
    named, and is not carried.

    Args:
        sourcemesh: The layer to carry from. Auto takes the mean over all that have landmarks.

    Returns:
        `landmark_sources`, their number, and `landmark_transfer_error`: the mean distance between a
        carried landmark and the specimen's own, in the files' unit. It is cross-validated where landmarks
        steered the fit. Each case has its own too, the number of
        `landmarks_carried`, and any `landmarks_misplaced`. `notes` lists those too.
    """
    sources = marked(doc) if sourcemesh == "auto" else {sourcemesh: doc[sourcemesh]}
    if not sources:
        return {"landmark_sources": 0}
    layers = Corresponded.of(doc, at_least=1).layers
    for source in sources.values():
        if source.landmarks is None:
            raise BadInput(f"'{source.name}' has no landmarks. Load them first.")
        if not np.array_equal(source.mesh.faces, next(iter(layers.values())).mesh.faces):
            raise BadInput(f"'{source.name}' does not share its faces with the visible layers.")
    sets = [landmarks_of(source) for source in sources.values()]
    same_count(sets + [landmarks_of(layer) for layer in marked(doc).values()])
    targets = [layer.mesh.vertices for layer in layers.values()]
    guesses = np.array(
        doc.map(
            lambda s: carried(landmarks_of(s).points, Mesh(s.mesh.vertices, s.mesh.faces), targets),
            sources.values(),
        )
    )
    first = next(iter(layers.values())).mesh
    wrong, notes, misses = misplaced(guesses[:, 0], Mesh(first.vertices, first.faces).radius), [], []
    for source, landmarks, own_wrong in zip(sources.values(), sets, wrong, strict=True):
        if names := ", ".join(np.array(landmarks.names)[own_wrong]):
            doc.note(source, landmarks_misplaced=names)
            notes.append(f"These landmarks of '{source.case}' lie elsewhere than the others' do: {names}.")
    guesses[np.broadcast_to(wrong[:, None], guesses.shape[:3])] = np.nan
    for place, (mesh_id, layer) in enumerate(layers.items()):
        others = guesses[[i != mesh_id for i in sources], place]
        own = np.full(guesses.shape[2:], np.nan) if layer.landmarks is None else layer.landmarks
        if len(miss := lengths(others - own)[present(others - own)]):
            if held := layer.find(HeldOut):  # That a fit meets the points that steered it proves nothing.
                miss = np.full(len(miss), held.error)
            doc.note(layer, landmark_transfer_error=float(miss.mean()))
            misses.append(miss)
        filled, points = ~present(own) & present(others).any(axis=0), own.copy()
        if filled.any():  # The mean of several guesses lies a little inside a curved surface.
            points[filled] = carried(
                np.nanmean(others[:, filled], axis=0), layer.mesh, [layer.mesh.vertices]
            )[0]
            layer = replace(layer, landmarks=points, landmark_labels=sets[0].labels)
        earlier = np.array(layer.landmarks is not None and (landmarks_of(layer).carried or False))
        doc[mesh_id] = layer.with_side(Carried(filled | earlier))
        doc.note(layer, landmarks_carried=int(filled.sum()))
    error = {"landmark_transfer_error": float(np.concatenate(misses).mean())} if misses else {}
    return {"landmark_sources": len(sources), **error, "notes": notes}


@register(
    "Compare with Landmark Procrustes Analysis",
    cohort=True,
    takes={"generate_gpsa_prototype": ("resize",)},
    paper="gpsa",
    methods="{% if correlations %}The distances between specimens were compared with those of a generalised "
    "Procrustes analysis of their landmarks.{% endif %}",
)
def get_landmark_procrustes_comparison(
    doc: Document,
    *,
    method: Method = "default",
    resize: bool | Auto = "auto",
    table: OutputFile = OutputFile(""),
) -> Result:
    """Compare the superimposition of the visible surfaces with that of their landmarks.

    For every pair of specimens, the landmarks' Procrustes distance and the surface metric are both taken as
    the layers lie (`gpsa`), and after a generalised Procrustes analysis of the landmarks (`gpa`). Three
    specimens must have landmarks. Only those landmarks count that all of them have.

    Args:
        method: Which Procrustes surface metric to use.
        resize: Whether the landmark analysis removes size. Auto does, unless the run kept size.
        table: A CSV file with a row for each pair. Empty for none.

    Returns:
        `pairs`, each with `procrustes_gpa`, `procrustes_gpsa`, `psm_gpa` and `psm_gpsa`, and the Pearson
        `correlations` between those four. Both are empty without landmarks.
    """
    layers = list(marked(doc).values())
    if len(layers) < 3:
        return {"pairs": [], "correlations": {}}
    same_count([landmarks_of(layer) for layer in layers])
    shapes = np.array([transform(layer.matrix, landmarks_of(layer).points) for layer in layers])
    if (shapes := shapes[:, present(shapes).all(axis=0)]).shape[1] < 3:
        raise BadInput(
            "Fewer than three landmarks are present on every specimen, so they cannot be superimposed."
        )
    motions = superimpose(shapes, scaling=bool(resize)).matrices
    psm = partial(metric_between, doc, published=method == "published")
    columns = {
        "procrustes_gpa": procrustes_distances(np.array(list(map(transform, motions, shapes)))),
        "procrustes_gpsa": procrustes_distances(shapes),
        "psm_gpa": psm([layer.moved(motion) for layer, motion in zip(layers, motions, strict=True)]),
        "psm_gpsa": psm(layers),
    }
    pairs = [
        {"first": layers[i].case, "second": layers[j].case}
        | {key: float(d[i, j]) for key, d in columns.items()}
        for i, j in combinations(range(len(layers)), 2)
    ]
    if table:
        write_table(doc.folder / table, pairs)
    above = np.triu_indices(len(layers), 1)
    with np.errstate(invalid="ignore"):  # Specimens that are all alike have no correlation.
        correlations = {
            f"{a}:{b}": float(np.corrcoef(columns[a][above], columns[b][above])[0, 1])
            for a, b in combinations(columns, 2)
        }
    return {"pairs": pairs, "correlations": correlations}
