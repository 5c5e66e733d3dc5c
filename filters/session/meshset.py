"""A MeshSet that has our filters as methods, and records them in its script beside MeshLab's own."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shapefilters.catalog.mesh.reading import read_layer
from shapefilters.catalog.mesh.segmentation_filters import segmented, unread
from shapefilters.document import MeshId
from shapefilters.io.meshes import mesh_suffix
from shapefilters.io.meshes.label_images import is_segmentation
from shapefilters.io.scripts import read_script, write_script
from shapefilters.parameters import InputFile
from shapefilters.registry import Result, filters
from shapefilters.session.adapter import as_function, case_in, meet, mesh_ids, run_filter, session_of
from shapefilters.session.applying import add_as_loaded, apply_stock
from shapefilters.session.steps import Step, read_steps
from shapefilters.session.stock import load_pymeshlab, python_key, recorded

_StockMeshSet: Any = load_pymeshlab().MeshSet
_CHOOSE_LAYERS = "set_current_and_visible_layers"


@dataclass(frozen=True)
class _Record:
    step: Step
    before: Step | None = None  # The step that would choose the layers as they were before it,
    after: Step | None = None  # and after it.


def _anchored(value: Any) -> Any:
    """A file to read is recorded by its whole path, since the script may be saved in another folder."""
    return InputFile(Path(value).expanduser().resolve()) if isinstance(value, InputFile) and value else value


class MeshSet(_StockMeshSet):
    """`pymeshlab.MeshSet`, with every filter of shapefilters as a method.

    A script names layers by the ids that they have in MeshLab and in a run, where a layer keeps its
    id when its faces change.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._records: list[_Record] = []
        self._replaced: dict[int, int] = {}  # The id that each replacement of a layer had before.
        self._layers_made = 0

    def _script_id(self, mesh_id: int) -> int:
        if mesh_id in self._replaced:
            return self._script_id(self._replaced[mesh_id])
        return mesh_id - sum(later < mesh_id for later in self._replaced)

    def _live_id(self, script_id: int) -> int:
        return next((i for i in mesh_ids(self) if self._script_id(i) == script_id), script_id)

    def _translated(self, step: Step, convert: Any) -> Step:
        values = dict(step.values)
        for key, value in values.items():
            if isinstance(value, MeshId):
                values[key] = MeshId(convert(value))
            elif isinstance(value, dict) and value.get("type") == "RichMesh":
                values[key] = value | {"value": str(convert(int(value["value"])))}
            elif step.name == _CHOOSE_LAYERS and key == "hidden":
                values[key] = " ".join(str(convert(int(word))) for word in value.split())
        return replace(step, values=values)

    def _choice(self) -> Step | None:
        if not self.mesh_number():
            return None
        hidden = " ".join(str(i) for i in mesh_ids(self) if not self.is_mesh_visible(i))
        step = Step(_CHOOSE_LAYERS, {"currentmesh": MeshId(self.current_mesh_id()), "hidden": hidden})
        return self._translated(step, self._script_id)

    def _take_native_step(self, name: str, passed: dict[str, Any]) -> Step:
        with tempfile.TemporaryDirectory() as folder:
            super().save_filter_script(f"{folder}/step.mlx")
            entry = read_script(f"{folder}/step.mlx")[-1]
        saved = {python_key(param.attributes["name"]): param.attributes for param in entry.params}
        return Step(name, {key: recorded(attributes, passed.get(key)) for key, attributes in saved.items()})

    def load_new_mesh(self, file_name: str | Path, *, label: str = "", **options: Any) -> None:
        """Add a file as a run reads it: whole, with its values per vertex, or not at all.

        `label` chooses the structures of a segmentation. MeshLab reads the formats that a run does not, and
        any file for which it is given options.
        """
        path, memory = Path(file_name).absolute(), meet(self).memory
        if options or not (mesh_suffix(path) or path.is_dir()):
            super().load_new_mesh(str(file_name), **options)
            return
        layer = segmented(unread(path), label)[0] if is_segmentation(path) else read_layer(path)
        add_as_loaded(self, layer, path.name)
        name = memory.name_for(mesh_id := self.current_mesh_id(), path.name)
        memory.remember(mesh_id, self.current_mesh().label(), replace(layer, name=name, case=name))

    def _current_case(self) -> str:
        return case_in(self, self.current_mesh_id()) if self.mesh_number() else ""

    def _note(self, stock: Step, case: str) -> None:
        """One of MeshLab's own filters is part of a model's recipe, if it treated a case."""
        if case:
            session_of(self).history = session_of(self).history.then(stock, case)

    def apply_filter(self, filter_name: str, **values: Any) -> Result:
        """Run a filter of shapefilters or of MeshLab, by its Python name, and record it."""
        before, count = self._choice(), self.mesh_number()
        if spec := filters().get(filter_name):
            result, replaced = run_filter(self, Step(filter_name, values))
            step = Step(filter_name, {key: _anchored(value) for key, value in spec.check(values).items()})
            self._replaced |= {new: old for old, new in replaced.items()}
        else:
            case = self._current_case()
            result = super().apply_filter(filter_name, **values)
            self._note(step := self._take_native_step(filter_name, values), case)
        super().clear_filter_script()
        self._layers_made += self.mesh_number() - count
        self._records.append(_Record(self._translated(step, self._script_id), before, self._choice()))
        return result

    def _steps(self) -> list[Step]:
        """The recorded steps, with a choice of layers wherever a replay could not know it."""
        steps, expected = [], None
        if self.mesh_number() - self._layers_made <= 1:  # With one loaded layer, there is no choice at first.
            expected = Step(_CHOOSE_LAYERS, {"currentmesh": 0, "hidden": ""})
        for record in self._records:
            if record.before not in (None, expected) and record.step.name != _CHOOSE_LAYERS:
                steps.append(record.before)
            steps.append(record.step)
            expected = record.after
        return steps

    def save_filter_script(self, file_name: str | Path) -> None:
        """Write the filters applied so far, or loaded, as an `.mlx` script."""
        write_script(file_name, [step.entry() for step in self._steps()])

    def load_filter_script(self, file_name: str | Path) -> None:
        """Read and check an `.mlx` script, in place of the present one."""
        self._records = [_Record(step) for step in read_steps(file_name)]

    def _replay(self, step: Step) -> None:
        step = self._translated(step, self._live_id)
        if step.spec:
            self.apply_filter(step.name, **step.values)
        else:
            self._note(step, self._current_case())
            apply_stock(self, step)

    def apply_filter_script(self) -> None:
        """Run the present script on the layers.

        A pipeline for a cohort, which chooses no layers itself, treats each visible case as a run does.
        """
        records, steps = list(self._records), self._steps()
        for_each = any(step.cohort for step in steps) and all(step.name != _CHOOSE_LAYERS for step in steps)
        try:
            for step in steps:
                if step.cohort or not for_each:
                    self._replay(step)
                    continue
                for mesh_id in [i for i in mesh_ids(self) if self.is_mesh_visible(i) and case_in(self, i)]:
                    self.set_current_mesh(mesh_id)
                    self._replay(step)
        finally:
            self._records = records

    def print_filter_script(self) -> None:
        """Print the present script."""
        for number, step in enumerate(self._steps()):
            shown = {
                key: value if step.spec else value.get("value", "…") for key, value in step.values.items()
            }
            print(f"{number}: {step.name}({', '.join(f'{key}={value!r}' for key, value in shown.items())})")

    def clear_filter_script(self) -> None:
        """Forget the present script."""
        self._records, self._layers_made = [], 0

    def clear(self) -> None:
        """Remove all layers."""
        super().clear()
        session_of(self).meet({})
        self._replaced, self._layers_made = {}, 0


for _spec in filters().values():
    setattr(MeshSet, _spec.name, as_function(_spec))
