"""Filters that read, check and save landmarks. A cohort without any passes them unchanged."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shapefilters.catalog.landmarks.picked import landmarks_of, marked
from shapefilters.core.landmarks import Ground, Repair, present
from shapefilters.core.mesh import Mesh
from shapefilters.document import Document
from shapefilters.io.landmarks import Landmarks, landmarks_by_case, write_landmarks
from shapefilters.io.landmarks.files import ONE_SPECIMEN
from shapefilters.io.landmarks.record import in_one_order, same_count
from shapefilters.io.text import file_name_for
from shapefilters.layers import Layer
from shapefilters.parameters import InputFile, OutputFile
from shapefilters.registry import Result, register


def _likely_cause(ground: Ground, repair: Repair | None, sets: dict[str, Landmarks]) -> str:
    if repair:
        return f"{repair.cause}. Set correctlandmarks=true to undo that"
    misfits = {case: ground.misfit(landmarks.points) for case, landmarks in sets.items()}
    if misfits[best := min(misfits, key=lambda case: misfits[case])] < 1:
        return f"the names are mixed up, since those of '{best}' fit it"
    return "the mesh was moved or scaled after they were picked, or they are another specimen's"


def _checked(doc: Document, layer: Layer, sets: dict[str, Landmarks], correct: bool) -> Layer:
    """The layer with its landmarks, unless they are not on its surface."""
    sets = {case: found.in_space(layer.frame.space) for case, found in sets.items()}
    own, ground = sets[layer.case], Ground(Mesh(layer.mesh.vertices, layer.mesh.faces))
    points, problems = own.points, []
    if not ground.holds(points, (found.points for found in sets.values())):
        repair = ground.repair(points)
        if not (repair and correct):
            gap, cause = np.nanmedian(ground.gaps(points)), _likely_cause(ground, repair, sets)
            doc.doubt(layer, f"Its landmarks lie {gap:.3g} off its surface. The likely cause: {cause}.")
            return layer
        points, problems = points * repair.factors, [f"Corrected: {repair.cause}."]
        if own.space and not layer.frame.space and (repair.factors[:2] < 0).all():
            layer = layer.with_frame(space="RAS")  # As an old Slicer saved it, without saying so.
    elif ground.misfit(points) > 1:
        problems.append("Most lie a little off the surface, as if it was smoothed after they were picked.")
    if (strays := ground.strays(points)).any():
        problems.append(
            f"Off the surface, so misplaced or over a hole: {', '.join(np.array(own.names)[strays])}."
        )
    count, largest = int(present(points).sum()), float(np.nanmax(ground.gaps(points)))
    doc.note(layer, landmarks=count, landmark_gap=largest, landmark_problem=" ".join(problems))
    return replace(layer, landmarks=points, landmark_labels=own.labels)


@register("Load Landmarks", cohort=True)
def load_case_landmarks(
    doc: Document, *, landmarks: InputFile = InputFile(""), correctlandmarks: bool = False
) -> Result:
    """Give the visible layers their landmarks, and check that those lie on the surfaces.

    Landmarks then seed the alignments. A specimen whose landmarks are off its surface is marked for
    review, with the likely cause: RAS against LPS, another unit, or another specimen.

    Args:
        landmarks: A file of many specimens, or a folder with a file for each, named as the meshes are:
            .pp, .fcsv, .mrk.json, .tps, .nts, .pts or a table. Empty for none.
        correctlandmarks: Undo a slip of axes or unit, where that lays the landmarks on the surface.

    Returns:
        `without_landmarks`, the names of the layers that got none. For each case: `landmarks`, their
        number; `landmark_gap`, the largest distance from the surface; and `landmark_problem`.
    """
    layers = doc.cohort(at_least=1)
    names = list(dict.fromkeys([*(layer.case for layer in layers.values()), *doc.earlier]))
    sets = landmarks_by_case(landmarks, names) if landmarks else {}
    sets = {case: found for case, found in sets.items() if present(found.points).any()}
    if sets:
        sets = dict(zip(sets, in_one_order(list(sets.values())), strict=True))
        same_count(list(sets.values()))
    ids = [i for i, layer in layers.items() if layer.case in sets]
    for mesh_id, layer in zip(
        ids, doc.map(lambda i: _checked(doc, layers[i], sets, correctlandmarks), ids), strict=True
    ):
        doc[mesh_id] = layer
    return {"without_landmarks": [doc[i].case for i in layers if doc[i].landmarks is None]}


@register("Save Landmarks", cohort=True)
def save_case_landmarks(doc: Document, *, landmarkfile: OutputFile = OutputFile("landmarks.csv")) -> Result:
    """Write the visible layers' landmarks, each in the frame and unit of its input.

    Args:
        landmarkfile: A .csv, .tps or .nts file for all specimens. With .pp, .fcsv, .mrk.json or .pts, each
            specimen gets a file in a folder of this name.

    Returns:
        `landmark_sets`, the number of specimens written.
    """
    sets, path = [landmarks_of(layer) for layer in marked(doc).values()], Path(landmarkfile)
    if path.suffix.lower() in ONE_SPECIMEN:
        suffix = ".mrk.json" if path.suffix.lower() == ".json" else path.suffix
        folder = doc.folder / path.parent / path.name.partition(".")[0]
        for landmarks in sets:
            write_landmarks(folder / f"{file_name_for(landmarks.specimen)}{suffix}", [landmarks])
    elif sets:
        write_landmarks(doc.folder / path, sets)
    return {"landmark_sets": len(sets)}
