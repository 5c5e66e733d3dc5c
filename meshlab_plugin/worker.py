"""The process that runs MeshLab's filters. The bridge starts it at the first one, and keeps it.

Its arguments are the manifest, and a private folder that lasts as long as MeshLab.
"""

import os
import pickle
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shapefilters.core.errors import ShapeFiltersError
from shapefilters.document import Document
from shapefilters.layers import LazyLayers
from shapefilters.meshlab_plugin import layers, manifest
from shapefilters.meshlab_plugin.channel import Channel
from shapefilters.meshlab_plugin.log import figure_lines
from shapefilters.parameters import OutputFile
from shapefilters.pipelines import store
from shapefilters.registry import Filter, Result
from shapefilters.session.memory import Memory, with_real_ids
from shapefilters.session.steps import Step


@dataclass
class Project:
    """What is known of one of MeshLab's projects."""

    memory: Memory = field(default_factory=Memory)
    results: dict[str, Result] = field(default_factory=dict)  # The latest of each cohort filter.

    @classmethod
    def kept_in(cls, path: Path) -> "Project":
        """Cancelling a filter ends its worker, and the next one goes on from what that had saved."""
        return pickle.loads(path.read_bytes()) if path.exists() else cls()

    def resolved(self, spec: Filter, values: dict[str, Any], doc: Document) -> dict[str, Any]:
        """As in a run, a parameter left at auto takes another cohort filter's result of its name.

        A layer that has been deleted since is not handed on.
        """
        earlier = {
            key: value
            for name, result in self.results.items()
            for key, value in result.items()
            if name != spec.name and (not key.endswith("mesh") or value in doc.lent)
        }
        return dict(Step(spec.name, values).resolved(earlier).values)


def _by_id(mapping: dict[str, Any]) -> dict[int, Any]:
    return {mesh_id: mapping[str(mesh_id)] for mesh_id in sorted(map(int, mapping))}


def _lend(channel: Channel, request: dict[str, Any], memory: Memory) -> Document:
    labels = _by_id(request["labels"])
    lent = LazyLayers(labels, lambda i: layers.received(memory, i, labels, *channel.ask("read", id=i)))
    doc = memory.lend(lent, request["current"])
    doc.on_progress = lambda task, done, total: channel.send("progress", task=task, done=done, total=total)
    return doc


def _commit(channel: Channel, doc: Document, memory: Memory, precision: int) -> dict[int, int]:
    """Hand the changes to MeshLab. Returns the id that each layer got there."""
    for mesh_id, layer in sorted(doc.changes.items()):
        old = doc.lent.get(mesh_id)
        label = {} if old else {"label": layer.name}
        channel.send(
            "change", layers.differences(old, layer), id=mesh_id, visible=bool(layer.visible), **label
        )
    placed, _ = channel.ask("commit", current=int(doc.current_id))
    real, labels = _by_id(placed["ids"]), _by_id(placed["labels"])
    for mesh_id, layer in doc.changes.items():
        memory.remember(real[mesh_id], labels[real[mesh_id]], layers.as_stored(layer, precision))
    return real


def run(channel: Channel, request: dict[str, Any], project: Project) -> tuple[list[str], list[str]]:
    """Run one filter on MeshLab's layers. Returns the figures and the warnings for its log."""
    if not (spec := manifest.entries().get(request["filter"])):
        raise ShapeFiltersError("This filter is no longer installed. Restart MeshLab.")
    os.chdir(request["folder"])
    given, doc = spec.check(request["values"]), _lend(channel, request, project.memory)
    values = project.resolved(spec, given, doc)
    result = spec(doc, values)
    shown = doc.with_findings(result, cohort=spec.cohort)
    real = _commit(channel, doc, project.memory, request["precision"])
    project.memory.learn(doc, result, cohort=spec.cohort)
    if spec.cohort:
        project.results.pop(spec.name, None)  # The latest comes last, and wins.
        project.results[spec.name] = with_real_ids(result, real)
    shown |= {f"{key}, from an earlier filter": value for key, value in values.items() if value != given[key]}
    shown |= {
        key: Path(path).resolve() for key, path in values.items() if isinstance(path, OutputFile) and path
    }
    shown.pop("reason", None)
    warnings = [f"{case}: {found.reason}" for case, found in doc.findings.items() if found.reason]
    return figure_lines(with_real_ids(shown, real)), warnings


def serve(channel: Channel, manifest_path: Path, scratch: Path) -> None:
    """Run filters until MeshLab closes."""
    projects, notes = dict[str, Project](), None
    while True:
        request, _ = channel.receive()
        key = request["project"]
        try:
            notes = manifest.refresh(manifest_path) if notes is None else []
            if key not in projects:
                projects[key] = Project.kept_in(scratch / key)
            figures, warnings = run(channel, request, projects[key])
        except (ShapeFiltersError, OSError) as error:
            channel.send("error", reason=str(error))
        except Exception as error:
            traceback.print_exc()
            channel.send(
                "error", reason=f"An internal error ({error!r}). MeshLab's terminal has the details."
            )
        else:
            channel.send("done", figures=figures, warnings=warnings + notes)
            store.save(scratch / key, projects[key])


def main() -> None:
    with open(os.dup(0), "rb") as incoming, open(os.dup(1), "wb") as outgoing:  # noqa: PTH123
        os.dup2(2, 1)  # What a library prints must not get among the messages.
        with suppress(EOFError, BrokenPipeError):
            serve(Channel(incoming, outgoing), *map(Path, sys.argv[1:]))


if __name__ == "__main__":
    main()
