"""Inputs on which every filter succeeds, and Python's own results for them.

A filter that no scene names runs on the last one, with its defaults.
"""

import numpy as np

from shapefilters.core.transform import compose, transform
from shapefilters.document import Document
from shapefilters.io.landmarks import Landmarks, write_landmarks
from shapefilters.io.meshes import write_mesh
from shapefilters.io.tables import write_table
from shapefilters.layers import Layer
from shapefilters.pipelines.demos._aortas import random_aorta, wall_of
from shapefilters.pipelines.demos._arches import generate_arch, parted
from shapefilters.pipelines.demos.gpsa import Crown
from shapefilters.pipelines.demos.vessel_ssm import abdominal_tubes
from shapefilters.pipelines.plan import load_pipeline, with_settings
from shapefilters.session.session import Session
from shapefilters.session.steps import Step
from tests.shapes import blob, random_pose


def single(mesh):
    """The mesh as MeshLab holds it."""
    return mesh.with_vertices(mesh.vertices.astype(np.float32))


class InPython:
    """Runs filters on plain layers, and keeps the script."""

    def __init__(self, **meshes):
        self.meshes = {name: single(mesh) for name, mesh in meshes.items()}
        self.layers = dict(enumerate(Layer(name, mesh, case=name) for name, mesh in self.meshes.items()))
        self.current, self.session = len(meshes) - 1, Session()
        self.steps, self.results = [], []

    def run(self, name, **values):
        step, doc = Step(name, values), Document(self.layers, self.current)
        applied = self.session.apply(step, doc)
        self.current = doc.current_id
        self.layers = self.layers | doc.changes
        self.steps.append(step)
        self.results.append(applied.shown)
        return applied.result

    def cases(self):
        return [i for i, layer in self.layers.items() if layer.visible and layer.case]

    def choose(self, mesh_id):
        hidden = " ".join(str(i) for i, layer in self.layers.items() if not layer.visible)
        self.run("set_current_and_visible_layers", currentmesh=mesh_id, hidden=hidden)

    def follow(self, pipeline, *settings):
        """A pipeline step by step, as a user would make it: a filter of one case, on each layer in turn."""
        for step in with_settings(load_pipeline(pipeline), settings):
            for mesh_id in [None] if step.cohort else self.cases():
                if mesh_id is not None:
                    self.choose(mesh_id)
                self.run(step.name, **step.values)


def expanded_arch(spacing=0.7):
    """An arch before and after expansion, in one frame."""
    before = generate_arch(0, spacing=spacing).mesh
    return before, before.with_vertices(parted(before.vertices, 4.0, 0.0))


def cast_pair():
    before, after = expanded_arch()
    return {"before": before.transformed(random_pose(1)), "after": after.transformed(random_pose(2))}


def casts(folder):
    scene = InPython(**cast_pair())
    for step in load_pipeline("palatal_expansion"):
        scene.run(step.name, **step.values)
    scene.choose(0)
    scene.run("compute_scalar_by_tooth_number")
    return scene


def raw_wall(seed):
    return random_aorta(seed, voxel=1.6).mesh().transformed(random_pose(seed, 100))


def aortas(folder):
    metres, walls = compose(np.eye(3) / 1000), [raw_wall(seed) for seed in range(3)]
    scene = InPython(a=walls[0], b=walls[1].transformed(metres), c=walls[2])
    scene.follow("aorta_ssm", "targetvertices=2500", "templatevertices=2500", "maxrounds=1", "samples=20")
    scene.run("save_solver_surfaces")
    return scene


def raw_fork(seed):
    return wall_of(abdominal_tubes(seed, height=115 + 15 * seed), 1.6).transformed(random_pose(seed, 100))


def forks(folder):
    scene = InPython(a=raw_fork(0), b=raw_fork(1))
    scene.run("compute_matrix_by_vessel_anatomy")
    scene.run("get_vessel_clip_lengths")
    scene.run("meshing_clip_vessel_at_anchor")
    return scene


def crown_cohort(folder, count=6, vertices=1500):
    """Crowns, with the files `landmarks.tps` and `species.csv` in the folder."""
    crowns = {f"crown{seed}": Crown.random(seed, 0.8 + 0.4 * (seed % 2)) for seed in range(count)}
    poses = {name: random_pose(seed) for seed, name in enumerate(crowns)}
    marks = [
        Landmarks(c.at(c.cusps) @ poses[n][:3, :3].T + poses[n][:3, 3], specimen=n) for n, c in crowns.items()
    ]
    write_landmarks(folder / "landmarks.tps", marks)
    write_table(folder / "species.csv", [{"name": n, "species": "xy"[i % 2]} for i, n in enumerate(crowns)])
    return {name: crown.mesh(vertices).transformed(poses[name]) for name, crown in crowns.items()}


def crowns(folder):
    scene = InPython(**crown_cohort(folder))
    scene.run("set_case_metadata", table=str(folder / "species.csv"))
    scene.follow("gpsa", f"landmarks={folder / 'landmarks.tps'}", "samples=20", "permutations=99")
    scene.run("generate_model_shape", coefficients="1 -1")
    scene.run("generate_model_samples", count=2)
    scene.run("load_shape_model", model=str(folder / "model.h5"))
    for name in ("generate_projection_on_model", "generate_completion_from_model"):
        scene.choose(1)
        scene.run(name)
    return scene


def warps(folder):
    """A steered fit, applied to a mesh inside it, to landmarks and to a region."""
    shape, pose = blob(3), random_pose(0)
    marks = shape.vertices[:12]
    own, other = Landmarks(marks, specimen="a"), Landmarks(transform(pose, marks), specimen="b")
    write_landmarks(folder / "a.tps", [own])
    write_landmarks(folder / "both.tps", [own, other])
    write_mesh(folder / "top.ply", shape.submesh(shape.face_centres[:, 2] > 0)[0].transformed(pose))
    scene = InPython(a=shape, b=shape.transformed(pose), inner=shape.transformed(compose(np.eye(3) / 2)))
    scene.run(
        "compute_coord_by_chamfer_laplacian_registration", landmarks=str(folder / "both.tps"), steer=True
    )
    scene.run("compute_coord_by_fitted_warp")
    scene.run("save_landmarks_by_fitted_warp", landmarks=str(folder / "a.tps"))
    scene.run("compute_selection_by_correspondence", paintedmesh=1, region=str(folder / "top.ply"))
    return scene


def blobs(names):
    """Three alike shapes, and these filters with their defaults."""
    shape = blob(3)
    stretched = [compose(np.diag([1, 1 + 0.05 * i, 1]), np.full(3, 0.02 * i)) for i in range(3)]
    scene = InPython(
        **{name: shape.transformed(matrix) for name, matrix in zip("abc", stretched, strict=True)}
    )
    for name in names:
        scene.run(name)
    return scene
