"""A worker with more filters, by which tests look at MeshLab's layers and make things go wrong.

With one argument, the manifest of an installed plugin, it makes that plugin use this worker.
"""

import json
import os
import pickle
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from shapefilters.core.colors import sequential
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.transform import compose
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.meshlab_plugin import manifest, worker
from shapefilters.registry import register

_COLORS = sequential(np.linspace(0, 1, 1000))


@register("Probe Dump")
def get_probe_dump(doc: Document, *, file: str = "layers.pickle"):
    """Write what Python sees of the layers.

    Args:
        file: Where to.
    """
    Path(file).write_bytes(pickle.dumps((dict(doc.layers), int(doc.current_id))))
    return {"worker": os.getpid()}


@register("Probe Paint")
def compute_probe_paint(doc: Document):
    """Give the current layer one of everything, and add a polyline and a template."""
    vertices = doc.current.mesh.vertices
    painted = replace(
        doc.current,
        selection=vertices[:, 1] > 0,
        colors=np.tile(np.uint8([10, 20, 30, 255]), (len(vertices), 1)),
        scalars={"height": vertices[:, 2], "twice": 2 * vertices[:, 0]},
        landmarks=np.vstack([vertices[:2], [np.nan] * 3]),
    )
    doc.current = painted.moved(compose(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 2.0]]), np.array([1, 2, 3])))
    line = Layer("line", Mesh(np.eye(3)), edges=np.array([[0, 1], [1, 2]]), visible=False)
    template = Layer("template", Mesh(vertices / 3, doc.current.mesh.faces), side={NamedEnds: "kept"})
    doc.add(line, make_current=False)
    doc.doubt(painted, "Look at <this>: 100%s.")
    return {"mesh_id": doc.add(template, make_current=False)}


@register("Probe Fail")
def compute_probe_failure(doc: Document, *, how: Literal["refuse", "bug", "die", "hang", "faces"] = "refuse"):
    """Change the layers, and then fail.

    Args:
        how: In what way.
    """
    doc.current = doc.current.moved(np.diag([2.0, 2, 2, 1]))
    doc.add(Layer("spoilt", Mesh(np.eye(3), np.array([[0, 1, 3 if how == "faces" else 2]]))))
    print("Chatter that is no message.", flush=True)
    if how == "refuse":
        raise BadInput("It cannot be done.")
    if how == "die":
        os._exit(1)
    if how == "hang":
        doc.on_progress("Waiting", 1, 3)
        Path("hanging").touch()
        time.sleep(600)
    return {"bug": 1 / (how != "bug")}


@register("Probe Cost")
def compute_probe_cost(
    doc: Document, *, change: Literal["matrix", "vertices", "colour map", "faces"] = "matrix"
):
    """Do next to nothing, so that all of the time is the host's.

    Args:
        change: What to hand back.
    """
    layer, mesh = doc.current, doc.current.mesh
    if change == "matrix":
        doc.current = layer.moved(np.diag([-1.0, -1, 1, 1]))
    elif change == "colour map":
        colors = _COLORS.take(np.arange(len(mesh.vertices)) % len(_COLORS), axis=0)
        doc.current = replace(layer, colors=colors, scalars={"height": mesh.vertices[:, 2]})
    else:
        doc.current = layer.with_mesh(Mesh(mesh.vertices, mesh.faces[: -1 if change == "faces" else None]))
    return {}


if __name__ == "__main__" and len(sys.argv) == 2:
    Path(sys.argv[1]).write_text(json.dumps(manifest.current() | {"arguments": ["-P", __file__]}))
elif __name__ == "__main__":
    worker.main()
