"""Makes the pictures of docs/meshlab.md from generated shapes.

python -m tests.meshlab_plugin.screenshots
"""

import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np

from shapefilters.io.meshes import mesh_stem, read_mesh, write_mesh
from shapefilters.layers import Layer
from shapefilters.pipelines.report.poses import turn_of
from tests.meshlab_plugin import gui

IMAGES = Path(__file__).parents[2] / "docs/images"


def save(window, name):
    time.sleep(2)  # Nothing tells when the view has been drawn.
    window.screen().quantize(200).save(IMAGES / f"meshlab-{name}.png", optimize=True)


def run(window, pipeline, name, **values):
    window.press_apply(dialog := window.choose(f"Pipeline {pipeline}", **values))
    window.log_until("Applied filter")
    if name == "palate":  # One picture shows a dialog.
        window.xdotool("windowmove", dialog, 830, 90)
    else:
        window.close_dialog(dialog)
    save(window, name)


def opened(home, pipeline, pattern):
    """MeshLab on a demo's meshes, as PLY files, which open without a question."""
    (folder := home / pipeline).mkdir()
    import_module(f"shapefilters.pipelines.demos.{pipeline}").write_inputs(folder)
    meshes = {
        f"{mesh_stem(path)}.ply": read_mesh(path) for path in sorted(folder.glob(pattern), reverse=True)
    }
    for name, mesh in meshes.items():
        x, y, z = ((mesh.vertices - mesh.centroid) @ turn_of([Layer(name, mesh)], np.eye(4))).T
        write_mesh(folder / name, mesh.with_vertices(np.column_stack([x, z, -y])))  # MeshLab's y is up.
    return gui.Gui(home, folder, list(meshes))


def main(home):
    gui.install(home, probes=False)
    with opened(home, "palatal_expansion", "patient_1_*") as window:
        window.keys("alt+l", "a", *["Down"] * 9, "Right")
        save(window, "menu")
        window.keys(*["Escape"] * 4)
        run(window, "palatal_expansion", "palate")
    with opened(home, "aorta_ssm", "*_[1-4].*") as window:
        run(window, "aorta_ssm", "aorta", metadata="metadata.csv")
    with opened(home, "gpsa", "*.ply") as window:
        run(window, "gpsa", "gpsa", metadata="metadata.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
