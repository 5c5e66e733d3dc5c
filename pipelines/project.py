"""`project.mlp`, which opens a run's results in any MeshLab, with no plugin."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from shapefilters.catalog.mesh.layer_filters import save_case_mesh, save_layer
from shapefilters.core.arrays import Matrix
from shapefilters.document import Document
from shapefilters.io.text import file_name_for
from shapefilters.layers import Layer
from shapefilters.pipelines.cohort import Case, Cohort

_MOST_CASES = 100  # MeshLab loads every layer at once.
_COPIES = "project"  # The folder for results that the run has in no format that MeshLab reads.


class _Entry(NamedTuple):
    file: Path  # Relative to the run's folder.
    label: str
    matrix: Matrix = np.eye(4)
    is_map: bool = False


def _copied(folder: Path, layer: Layer, name: str) -> _Entry:
    doc = Document({})
    doc.folder = folder
    save_layer(doc, layer, name, folder=_COPIES)
    return _Entry(Path(_COPIES, f"{file_name_for(name)}.ply"), name, is_map=layer.colors is not None)


def _of_case(folder: Path, cohort: Cohort, case: Case, unplaced: set[Path]) -> Iterator[_Entry]:
    """The meshes that the case saved last. Those in their input's frame get the matrix that places them."""
    layer, files = cohort.current_layer(case), [file for file in case.written if file.suffix == ".ply"]
    if not files:
        yield _copied(folder, layer, case.source.name)
    for file in (file for file in files if file.parent == files[-1].parent):
        is_map = layer.colors is not None and file.stem == file_name_for(layer.name)
        yield _Entry(file, file.stem, layer.matrix if file.parent in unplaced else np.eye(4), is_map)


def _entries(folder: Path, cohort: Cohort) -> Iterator[_Entry]:
    for name, layer in {layer.name: layer for layer in cohort.shared.values()}.items():
        file = Path("shapes", f"{file_name_for(name)}.ply")
        is_map = layer.colors is not None and layer.edges is None
        yield _Entry(file, name, is_map=is_map) if (folder / file).exists() else _copied(folder, layer, name)
    steps = [step for stage in cohort.stages for step in stage["steps"]]
    saves = [step["values"] for step in steps if step["filter"] == save_case_mesh.__name__]
    unplaced = {Path(values["folder"]) for values in saves if not values["world"]}
    for case in [case for case in cohort.cases if not case.findings.failure][:_MOST_CASES]:
        yield from _of_case(folder, cohort, case, unplaced)


def write_project(folder: Path, cohort: Cohort) -> None:
    """Write it in the folder that has `shapes/`. Its layers lie on one another, so it shows only one."""
    entries = list(_entries(folder, cohort))
    shown = next((entry for entry in entries if entry.is_map), entries[0] if entries else None)
    project = ElementTree.Element("MeshLabProject")
    group = ElementTree.SubElement(project, "MeshGroup")
    for entry in sorted(entries, key=lambda entry: entry is shown):  # The last becomes the current layer.
        visible = str(int(entry is shown))
        mesh = ElementTree.SubElement(
            group, "MLMesh", label=entry.label, filename=entry.file.as_posix(), visible=visible
        )
        rows = "".join(" ".join(f"{number:.10g}" for number in row) + " \n" for row in entry.matrix)
        ElementTree.SubElement(mesh, "MLMatrix44").text = f"\n{rows}"
    ElementTree.SubElement(project, "RasterGroup")
    ElementTree.indent(project, " ")
    text = f"<!DOCTYPE MeshLabDocument>\n{ElementTree.tostring(project, 'unicode')}\n"
    (folder / "project.mlp").write_text(text, "utf-8", errors="replace")
