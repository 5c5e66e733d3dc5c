"""The process that runs MeshLab's filters. The bridge starts it at the first one, and keeps it.

Its arguments are the manifest, and a private folder that lasts as long as MeshLab.
"""

import os
import pickle
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from shapefilters.core.errors import ShapeFiltersError
from shapefilters.document import Document
from shapefilters.layers import Layer, LazyLayers
from shapefilters.meshlab_plugin import layers, manifest
from shapefilters.meshlab_plugin.channel import Channel
from shapefilters.meshlab_plugin.digits import Digits
from shapefilters.meshlab_plugin.labels import menu_label
from shapefilters.meshlab_plugin.log import figure_lines
from shapefilters.meshlab_plugin.summary import layers_of_map, panel
from shapefilters.parameters import OutputFile
from shapefilters.pipelines import store
from shapefilters.session.memory import Memory
from shapefilters.session.session import Session
from shapefilters.session.steps import Step


def _by_id(mapping: dict[str, Any]) -> dict[int, Any]:
    return {mesh_id: mapping[str(mesh_id)] for mesh_id in sorted(map(int, mapping))}


def _lend(channel: Channel, request: dict[str, Any], session: Session, digits: Digits) -> Document:
    def read(mesh_id: int) -> Layer:
        fields, arrays = channel.ask("read", id=mesh_id)
        return layers.received(session.memory, mesh_id, fields, digits.restored(mesh_id, arrays))

    session.meet(labels := _by_id(request["labels"]))
    doc = Document(LazyLayers(labels, read), request["current"])
    doc.on_progress = lambda task, done, total: channel.send("progress", task=task, done=done, total=total)
    return doc


def _commit(channel: Channel, doc: Document, memory: Memory, digits: Digits) -> dict[int, int]:
    """Hand the changes to MeshLab. Returns the id that each layer got there."""
    sent = {}
    for mesh_id, layer in sorted(doc.changes.items()):
        old = doc.lent.get(mesh_id)
        sent[mesh_id] = layers.differences(old, layer)
        label = {} if old else {"label": layer.name}
        channel.send("change", sent[mesh_id], id=mesh_id, visible=bool(layer.visible), **label)
    placed, _ = channel.ask("commit", current=int(doc.current_id))
    real, labels = _by_id(placed["ids"]), _by_id(placed["labels"])
    for mesh_id, layer in doc.changes.items():
        memory.remember(real[mesh_id], labels[real[mesh_id]], layer)
        digits.keep(real[mesh_id], sent[mesh_id])
    return real


def run(channel: Channel, request: dict[str, Any], session: Session, digits: Digits) -> dict[str, Any]:
    """Run one filter on MeshLab's layers. Returns what its log, its panel and its view are to show."""
    if not (spec := manifest.entries().get(request["filter"])):
        raise ShapeFiltersError("This filter is no longer installed. Restart MeshLab.")
    os.chdir(request["folder"])
    given, doc = spec.check(request["values"]), _lend(channel, request, session, digits)
    real: dict[int, int] = {}

    def commit(doc: Document) -> dict[int, int]:
        real.update(_commit(channel, doc, session.memory, digits))
        return real

    applied = session.apply(Step(spec.name, given), doc, commit, spec)
    summary = panel(menu_label(spec), doc, applied.shown, applied.warnings)
    shown, values = applied.shown, applied.step.values
    shown |= {f"{key}, from an earlier filter": value for key, value in values.items() if value != given[key]}
    shown |= {
        key: Path(path).resolve() for key, path in values.items() if isinstance(path, OutputFile) and path
    }
    shown.pop("reason", None)
    alone = [real[mesh_id] for mesh_id in layers_of_map(doc)]
    return {"figures": figure_lines(shown), "warnings": applied.warnings, "panel": summary, "alone": alone}


def serve(channel: Channel, manifest_path: Path, scratch: Path) -> None:
    """Run filters until MeshLab closes."""
    projects, notes = dict[str, Session](), None
    while True:
        request, _ = channel.receive()
        key = request["project"]
        try:
            notes = manifest.refresh(manifest_path) if notes is None else []
            if key not in projects:  # Cancelling ends a worker, and the next goes on from what it saved.
                kept = scratch / key
                projects[key] = pickle.loads(kept.read_bytes()) if kept.exists() else Session()
            answer = run(channel, request, projects[key], Digits(scratch / key, request["precision"]))
        except (ShapeFiltersError, OSError) as error:
            channel.send("error", reason=str(error))
        except Exception as error:
            traceback.print_exc()
            channel.send(
                "error", reason=f"An internal error ({error!r}). MeshLab's terminal has the details."
            )
        else:
            channel.send("done", **answer | {"warnings": answer["warnings"] + notes})
            store.save(scratch / key, projects[key])


def main() -> None:
    with open(os.dup(0), "rb") as incoming, open(os.dup(1), "wb") as outgoing:  # noqa: PTH123
        os.dup2(2, 1)  # What a library prints must not get among the messages.
        with suppress(EOFError, BrokenPipeError):
            serve(Channel(incoming, outgoing), *map(Path, sys.argv[1:]))


if __name__ == "__main__":
    main()
