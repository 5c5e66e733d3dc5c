"""The cases of a run, and how its two kinds of stage move them on. It knows no workflow."""

import glob
import hashlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.io.meshes.label_images import parts_of
from shapefilters.io.models import Study
from shapefilters.layers import Layer
from shapefilters.parameters import InputFile
from shapefilters.pipelines import store
from shapefilters.pipelines.attachments import attached
from shapefilters.pipelines.folder import OutputFolder, path_mark
from shapefilters.pipelines.inputs import Source
from shapefilters.pipelines.model_shapes import write_model_shapes
from shapefilters.pipelines.publishing import files_under
from shapefilters.pipelines.tasks import Outcome, Scene, Task, stored_outcome
from shapefilters.pipelines.workers import Workers
from shapefilters.registry import Result
from shapefilters.session.session import Session
from shapefilters.session.steps import Step

Progress = Callable[[str, int, int], None]  # What is being done, how much of it is, and of how much.


def _beside(path: Path) -> list[Path]:
    """What a filter may read beside a file: MeshLab's picked points, or the scores of a model's cases."""
    pattern = "scores.csv" if path.suffix.lower() == ".h5" else f"{glob.escape(path.stem)}*.pp"
    return sorted(path.parent.glob(pattern))


def _content(path: Path) -> str:
    """The hash of a file; or, for a segmentation in several, that of their names and hashes."""
    if not (parts := [(part.name, store.file_hash(part)) for part in parts_of(path)]):
        return store.file_hash(path)
    return hashlib.sha256(repr((store.file_hash(path), parts)).encode()).hexdigest()


@dataclass
class Case:
    mesh_id: int  # Of its current layer, in a cohort step.
    source: Source
    hashes: list[str]  # Of its files.
    marks: set[str]  # What tells it from other cases in a later run: its files' content, and their place.
    key: str  # Stands for everything that its layers depend on.
    findings: Findings
    scene: Scene = field(default_factory=Scene)
    first: Scene = field(default_factory=Scene)  # As the first stage left it: the input, prepared.
    written: list[Path] = field(default_factory=list)  # The results of its own steps, relative to the folder.
    left_behind: bool = False  # A cohort step moved the others on, so the later steps are not for it.
    seconds: float = 0.0
    reused: int = 0  # Tasks taken from an earlier run.
    trace: str = ""

    @classmethod
    def of(cls, mesh_id: int, source: Source) -> "Case":
        hashes = [_content(path) for path in source.files]
        beside = [file for path in source.files for file in _beside(path)]
        names = source.name, [path.name for path in source.files], source.problem
        key = store.key_from(names, hashes, [(path.name, store.file_hash(path)) for path in beside])
        if source.stored:
            marks = {hashlib.sha256(store.load(path).mesh.vertices).hexdigest() for path in source.files}
        else:
            marks = {*hashes, *map(path_mark, source.files)} - {""}
        return cls(mesh_id, source, hashes, marks, key, Findings(failure=source.problem))

    @property
    def active(self) -> bool:
        return not (self.findings.failure or self.left_behind)

    @property
    def included(self) -> bool:
        """Whether cohort steps use it."""
        word = self.source.include
        return self.active and (self.findings.status == "ok" if word is None else word)


def _with_file_hashes(steps: Sequence[Step]) -> list[Any]:
    named = [path for step in steps for path in step.input_files]
    named += [part for path in named for part in _beside(path)]
    files = [file for path in named for file in ([path / n for n in files_under(path)] or [path])]
    placeless = [
        {k: bool(v) if isinstance(v, InputFile) else v for k, v in step.values.items()} for step in steps
    ]
    return [[step.name for step in steps], placeless, [(file.name, store.file_hash(file)) for file in files]]


class Cohort:
    """A run's state between its stages."""

    def __init__(self, cases: list[Case], folder: OutputFolder, workers: Workers, progress: Progress) -> None:
        self.cases, self.folder, self.workers, self.progress = cases, folder, workers, progress
        self.shared: dict[int, Layer] = {}  # Layers of no case, such as a template.
        self.session = Session(findings={case.source.name: case.findings for case in cases})
        self.results: Result = {}  # Of all cohort steps so far.
        self.stages: list[dict[str, Any]] = []
        self.notes: list[str] = []  # What cohort steps want the user to know.
        self.keys: set[str] = set()
        self.trace = ""  # Of an error in a cohort step that we did not foresee.

    @property
    def side(self) -> dict[type, Any]:
        return self.session.side

    def _log(self, steps: Sequence[Step], start: float, **more: Any) -> None:
        listed = [{"filter": step.name, "values": dict(step.values)} for step in steps]
        self.stages.append({"steps": listed, "seconds": time.perf_counter() - start, **more})

    def each_case(self, steps: Sequence[Step], title: str, *, export: bool = False) -> None:
        """Run steps on every active case, in parallel, taking finished tasks from an earlier run."""
        start, steps = time.perf_counter(), tuple(map(self.session.resolved, steps))
        recipe, cases = _with_file_hashes(steps), {c.source.name: c for c in self.cases if c.active}
        tasks = [
            Task(store.key_from(c.key, recipe, export), self.folder.work, c.source, c.scene, steps, export)
            for c in cases.values()
        ]
        self.keys |= {task.key for task in tasks}
        stored = {task.key: outcome for task in tasks if (outcome := stored_outcome(task))}
        for task in (task for task in tasks if task.key in stored):
            cases[task.source.name].reused += 1
            self._take(cases[task.source.name], task, stored[task.key])
        self.progress(title, len(stored), len(tasks))
        fresh = self.workers.run([task for task in tasks if task.key not in stored])
        for done, (task, outcome) in enumerate(fresh, len(stored) + 1):
            self._take(cases[task.source.name], task, outcome)
            self.progress(title, done, len(tasks))
        for step in steps:
            self.session.history = self.session.history.then(step)
        self._log(steps, start)

    def _take(self, case: Case, task: Task, outcome: Outcome) -> None:
        case.key, case.trace = store.key_from(task.key, outcome.cells), outcome.trace
        case.scene = case.scene.after(outcome)
        case.first = case.first if case.first.layers else case.scene
        case.findings.add(outcome.findings)
        case.seconds += outcome.seconds
        if not outcome.findings.failure:
            self.folder.gather(task.files)
            case.written += outcome.written

    def current_layer(self, case: Case) -> Layer:
        return attached(
            case.scene.layer(case.scene.current, self.folder.work), case.source, case.source.metadata
        )

    def document(self) -> Document:
        """Each active case's current layer, under its place in the run, and then the shared layers."""
        layers = {
            case.mesh_id: replace(self.current_layer(case), visible=case.included, case=case.source.name)
            for case in self.cases
            if case.active
        }
        doc = Document(layers | self.shared)
        doc.first_free_id = max([*(case.mesh_id for case in self.cases), *self.shared]) + 1
        doc.metadata = {case.source.name: case.source.metadata for case in self.cases}
        return doc

    def all_cases(self, step: Step) -> None:
        """Run a cohort step."""
        start, doc, spec = time.perf_counter(), self.document(), step.declaration
        doc.on_progress = lambda task, done, total: self.progress(task or spec.title, done, total)
        recipe = _with_file_hashes([*self.session.history.steps_of(), self.session.resolved(step)])
        key = store.key_from([(case.key, case.included, case.source.metadata) for case in self.cases], recipe)
        doc.portable_map = partial(self._stored_map, key, itertools.count())
        self.progress(spec.title, 0, 1)
        self.session.objections.clear()  # The table may include a case in doubt, so `document` has decided.
        try:
            with self.folder.staging() as doc.folder:
                known = self.side.get(Study)
                applied = self.session.apply(step, doc)
                if (study := self.side.get(Study)) and study is not known:
                    write_model_shapes(doc, study)
        except Exception:
            for case in self.cases:  # What it found until then may be why it stopped.
                case.findings.add(doc.findings.get(case.source.name, Findings()))
            raise
        self._take_layers(doc, key)
        self.results |= applied.result
        self.notes += [note for note in applied.result.get("notes", []) if note not in self.notes]
        self.progress(spec.title, 1, 1)
        self._log([applied.step], start, results=applied.result)

    def _stored_map(
        self, key: str, calls: Iterator[int], function: Callable, items: Sequence, tick: Callable[[], None]
    ) -> list:
        """A cohort step's work on each case, of which an earlier run may have done a part."""
        folder = self.folder.work / f"{key}-{next(calls)}"
        folder.mkdir(exist_ok=True)
        self.keys.add(folder.name)
        paths = [folder / str(place) for place in range(len(items))]
        missing = {path: item for path, item in zip(paths, items, strict=True) if not path.exists()}
        for _ in range(len(items) - len(missing)):
            tick()
        if missing:
            self.workers.map(function, missing, tick)
        return [store.load(path) for path in paths]

    def _take_layers(self, doc: Document, key: str) -> None:
        self.shared |= {i: layer for i, layer in doc.changes.items() if not layer.case}
        added = {layer.case: layer for i, layer in doc.changes.items() if layer.case and i not in doc.lent}
        changed = {layer.case: layer for i, layer in doc.changes.items() if layer.case and i in doc.lent}
        for case in self.cases:
            name, scene = case.source.name, case.scene
            if name in added:
                case.scene = scene.with_layer(max(scene.layers) + 1, added[name])
            elif name in changed and not added:
                case.scene = scene.with_change(doc.lent[case.mesh_id], changed[name])
            else:
                case.left_behind |= bool(added) or (bool(changed) and not case.included)
                continue
            case.key = store.key_from(case.key, key)
        self._take_new_cases(doc, key)

    def _take_new_cases(self, doc: Document, key: str) -> None:
        """Cases that a step has made, such as a model's samples, replace those that it hid."""
        known = {case.source.name for case in self.cases}
        if made := {i: layer for i, layer in doc.changes.items() if layer.case and layer.case not in known}:
            hidden = {i for i, layer in doc.changes.items() if i in doc.lent and not layer.visible}
            self.cases = [case for case in self.cases if case.mesh_id not in hidden]
        for mesh_id, layer in made.items():
            findings = self.session.findings.setdefault(layer.case, Findings())
            source, scene = Source(layer.case, (), dict(layer.metadata)), Scene().with_layer(0, layer)
            self.cases.append(
                Case(mesh_id, source, [], set(), store.key_from(key, layer.case), findings, scene, scene)
            )
