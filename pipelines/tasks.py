"""One task: a run of per-case steps on one case, in any process on any machine that sees the folder."""

import shutil
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from shapefilters.catalog.mesh.layer_filters import save_layer
from shapefilters.catalog.mesh.reading import read_layer
from shapefilters.catalog.mesh.segmentation_filters import READERS, segmented, unread
from shapefilters.core.errors import ShapeFiltersError
from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.io.meshes import mesh_stem
from shapefilters.io.meshes.label_images import is_segmentation
from shapefilters.io.models import Study, read_model
from shapefilters.layers import Layer, LazyLayers
from shapefilters.pipelines import store
from shapefilters.pipelines.attachments import WatchedRow, attached, detached, reads_the_same
from shapefilters.pipelines.inputs import Source
from shapefilters.pipelines.plan import mesh_format
from shapefilters.pipelines.publishing import files_under
from shapefilters.session.applying import apply_to_case
from shapefilters.session.steps import Step


@dataclass(frozen=True)
class Stored:
    """A layer that waits on disk."""

    path: Path  # Under the work folder.
    changes: Mapping[str, Any] = field(default_factory=dict)  # What cohort steps have set since, by field.


@dataclass(frozen=True)
class Scene:
    """A case's layers. Only what cohort steps have made of them is held in memory."""

    layers: Mapping[int, Layer | Stored] = field(default_factory=dict)
    current: int = 0
    touched: frozenset[int] = frozenset()  # The layers that a step has changed or added.

    def layer(self, mesh_id: int, work: Path) -> Layer:
        held = self.layers[mesh_id]
        return held if isinstance(held, Layer) else replace(store.load(work / held.path), **held.changes)

    def with_layer(self, mesh_id: int, layer: Layer | Stored) -> "Scene":
        """The scene with a changed or new layer as its current one."""
        return Scene({**self.layers, mesh_id: layer}, mesh_id, self.touched | {mesh_id})

    def with_change(self, before: Layer, after: Layer) -> "Scene":
        """The scene after a change of its current layer. A mesh that was only moved stays on disk."""
        if isinstance(held := self.layers[self.current], Layer):
            return self.with_layer(self.current, after)
        names = (each.name for each in fields(Layer))
        changes = {k: getattr(after, k) for k in names if getattr(after, k) is not getattr(before, k)}
        return self.with_layer(self.current, Stored(held.path, {**held.changes, **changes}))

    def after(self, outcome: "Outcome") -> "Scene":
        """The scene as a task left it."""
        if not outcome.layers:
            return self
        layers = {i: Stored(path) if path else self.layers[i] for i, path in outcome.layers.items()}
        return Scene(layers, outcome.current, outcome.touched)


@dataclass(frozen=True)
class Task:
    key: str
    work: Path
    source: Source
    scene: Scene  # Empty at first: the task then reads the case's files.
    steps: tuple[Step, ...]
    export: bool = False  # Whether to end by writing the touched layers.

    @property
    def files(self) -> Path:
        """Where its steps write."""
        return self.work / self.key / "files"


@dataclass(frozen=True)
class Outcome:
    findings: Findings
    layers: Mapping[int, Path | None] = field(default_factory=dict)  # None for one that is as it came.
    current: int = 0
    touched: frozenset[int] = frozenset()
    seconds: float = 0.0
    written: Mapping[Path, tuple[int, int]] = field(default_factory=dict)  # Each file's size and time.
    cells: Mapping[str, str | None] = field(default_factory=dict)  # What its steps read of the table.
    trace: str = ""  # Of an error that we did not foresee.


def _stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    return {name: ((s := (folder / name).stat()).st_size, s.st_mtime_ns) for name in files_under(folder)}


def stored_outcome(task: Task) -> Outcome | None:
    """The outcome of the same task in an earlier run, if it is whole and its files are as they were."""
    try:
        outcome = store.load(task.work / task.key / "outcome")
        layers = [task.work / path for path in outcome.layers.values() if path]
    except Exception:
        return None
    whole = all(path.is_file() for path in layers) and outcome.written == _stamps(task.files)
    current = reads_the_same(outcome.cells, task.source.metadata)
    return outcome if whole and current and not outcome.findings.failure else None


def _read(source: Source, path: Path, steps: Sequence[Step]) -> Layer:
    """A mesh file's layer. A model file gives its mean shape, with the model as side data."""
    if source.stored:
        return store.load(path)
    if is_segmentation(path):
        return unread(path) if steps and steps[0].name in READERS else segmented(unread(path))[0]
    if path.suffix.lower() == ".h5":
        study = read_model(path)
        return Layer(mesh_stem(path), study.model.mesh(), path=path).with_side(study)
    return read_layer(path)


def _export(doc: Document, source: Source, touched: frozenset[int], meshformat: str) -> None:
    """Write the layers that steps changed or added, and the case itself even if none did."""
    if not any(doc[mesh_id].case for mesh_id in touched):
        touched |= {i for i in doc.ids[:1] if doc[i].case and not doc[i].find(Study)}
    case, folder = source.name, "" if source.files else "shapes"  # A cohort step's own shapes stay together.
    own = doc.current_id if doc.current_id in touched and doc.current.case else min(touched, default=0)
    for mesh_id in sorted(touched):
        plain = mesh_id == own and doc[mesh_id].case
        stem = case if plain else f"{case}_{mesh_id}_{doc[mesh_id].name}"
        save_layer(doc, doc[mesh_id], stem, folder=folder, meshformat=meshformat)


def run_task(task: Task) -> Outcome:
    """Run and store a task. What goes wrong with its case is a finding; only the disk's errors are raised."""
    start, findings, trace = time.perf_counter(), Findings(), ""
    scene, touched = task.scene, task.scene.touched
    shutil.rmtree(task.work / task.key, ignore_errors=True)
    task.files.mkdir(parents=True)
    doc, source, row = Document({}), task.source, WatchedRow(task.source.metadata)
    try:
        if scene.layers:
            lent = LazyLayers(scene.layers, lambda i: attached(scene.layer(i, task.work), source, row))
            doc = Document(lent, scene.current)
        else:
            read = (_read(source, path, task.steps) for path in source.files)
            doc = Document(
                {i: replace(layer, case=source.name, metadata=row) for i, layer in enumerate(read)}
            )
        doc.folder = task.files
        doc = apply_to_case(doc, task.steps, findings)
        touched = (touched | doc.changes.keys()) & set(doc.ids)
        if task.export:
            _export(doc, source, touched, mesh_format(task.steps))
    except OSError:
        raise
    except ShapeFiltersError as error:
        findings.failure = str(error)
    except Exception as error:
        findings.failure = f"An internal error stopped this case ({error!r}). run.json has the details."
        trace = traceback.format_exc()

    paths: dict[int, Path | None] = dict.fromkeys(map(int, doc.ids))
    for mesh_id in paths:
        if mesh_id in doc.changes or mesh_id not in scene.layers:
            paths[mesh_id] = path = Path(task.key, f"layer-{mesh_id}")
            store.save(task.work / path, detached(doc[mesh_id], source))
    seconds, written = time.perf_counter() - start, _stamps(task.files)
    outcome = Outcome(findings, paths, int(doc.current_id), touched, seconds, written, row.read, trace)
    store.save(task.work / task.key / "outcome", outcome)
    return outcome
