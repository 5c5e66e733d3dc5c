"""What each filter is timed on. The shapes are those on which the tests run it in MeshLab, but denser."""

from dataclasses import dataclass, field

import numpy as np

from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.statistics.pca import fit_model
from shapefilters.core.transform import compose
from shapefilters.io.landmarks import Landmarks, write_landmarks
from shapefilters.io.meshes import write_mesh
from shapefilters.io.models import Study, write_model
from shapefilters.io.tables import write_table
from shapefilters.pipelines.demos.gpsa import Crown
from tests.cohorts import variations
from tests.masks import write_ct_mask
from tests.meshlab_plugin.scenes import InPython, crown_cohort, expanded_arch, raw_fork, raw_wall


def arches(folder, cases, vertices):
    before, after = expanded_arch(spacing=0.4)
    return {"before": remesh(before, vertices), "after": remesh(after, vertices)}


def walls(folder, cases, vertices):
    return {f"wall{seed}": remesh(raw_wall(seed), vertices) for seed in range(cases)}


def forks(folder, cases, vertices):
    return {f"fork{seed}": remesh(raw_fork(seed), vertices) for seed in range(cases)}


def mask(folder, cases, vertices):
    """An aorta as label 52 of `ct.nii.gz`, which has 512 × 512 × 230 voxels."""
    write_ct_mask(folder / "ct.nii.gz")
    return walls(folder, cases, vertices)


def clipped(folder, cases, vertices):
    scene = InPython(**{f"wall{seed}": raw_wall(seed) for seed in range(cases)})
    for mesh_id in scene.cases():
        scene.choose(mesh_id)
        scene.run("meshing_clip_vessel_branches", trunklength=100, branchlength=15)
    return {scene.layers[i].name: remesh(scene.layers[i].world, vertices) for i in scene.cases()}


def modelled(folder, cases, vertices):
    """Superimposed crowns whose vertices correspond, with `model.h5`, `landmarks.tps` and two tables."""
    crown = Crown.random(0).mesh(vertices)
    crown = crown.transformed(compose(np.eye(3) / crown.radius))
    names, shapes = [f"crown{i}" for i in range(cases)], variations(crown, cases, noise=0.0002)
    marks = [
        Landmarks(shape[:: vertices // 10], specimen=name) for name, shape in zip(names, shapes, strict=True)
    ]
    write_landmarks(folder / "landmarks.tps", marks)
    write_landmarks(folder / "crown1.pp", marks[1:2])
    write_mesh(folder / "top.ply", Mesh(shapes[0][shapes[0][:, 2] > np.median(shapes[0][:, 2])]))
    write_table(folder / "species.csv", [{"name": n, "species": "xy"[i % 2]} for i, n in enumerate(names)])
    visits = [{"name": name, "patient": f"P{i // 2}", "years": i % 2} for i, name in enumerate(names)]
    write_table(folder / "visits.csv", visits)
    write_model(folder / "model.h5", Study(fit_model(shapes, crown.faces), tuple(names), "", False))
    return {name: crown.with_vertices(shape) for name, shape in zip(names, shapes, strict=True)}


# How to make each set of meshes, and its usual cases and vertices.
SETS = {
    "arches": (arches, 2, 50_000),
    "walls": (walls, 4, 20_000),
    "forks": (forks, 4, 20_000),
    "mask": (mask, 1, 20_000),
    "clipped": (clipped, 3, 20_000),
    "crowns": (crown_cohort, 4, 10_000),
    "modelled": (modelled, 20, 10_000),
}


def write_set(name, folder, more_cases, more_vertices):
    make, cases, vertices = SETS[name]
    folder.mkdir(parents=True)
    for place, (case, mesh) in enumerate(make(folder, cases * more_cases, vertices * more_vertices).items()):
        write_mesh(folder / str(place) / f"{case}.ply", mesh)  # The folders keep their order.


@dataclass(frozen=True)
class Scene:
    meshes: str  # One of `SETS`. Files are named relative to its folder.
    count: int | None = None  # How many of the meshes the filter gets, if not all.
    values: dict = field(default_factory=dict)
    before: tuple = ()  # The (filter, values) that must come first. A script includes them.
    table: str = ""  # Of the cases' groups.
    all_pairs: bool = (
        False  # Whether it must set every case against every other, and so grows as their square.
    )


_MODEL = {"model": "model.h5"}
_MARKED = (("load_case_landmarks", {"landmarks": "landmarks.tps"}),)
_EXPANDED = (("get_palatal_expansion", {}),)
SCENES = {
    "compute_coord_by_chamfer_laplacian_registration": Scene("clipped", 2),
    "compute_coord_by_fitted_warp": Scene("modelled", 3, {"startmesh": 1}),
    "compute_coord_by_gpsa_prototype_update": Scene("modelled", 5),
    "compute_coord_by_staircase_smoothing": Scene("arches", 1, {"when": "always"}),
    "compute_landmarks_by_correspondence": Scene("modelled", before=_MARKED),
    "compute_matrix_by_affine_icp": Scene("arches", 2),
    "compute_matrix_by_aortic_anatomy": Scene("walls", 1),
    "compute_matrix_by_cohort_alignment": Scene("clipped"),
    "compute_matrix_by_generalised_procrustes": Scene("modelled"),
    "compute_matrix_by_symmetric_icp": Scene("arches", 2),
    "compute_matrix_by_vessel_anatomy": Scene("forks", 1),
    "compute_scalar_by_signed_distance": Scene("arches", 2),
    "generate_change_maps": Scene("modelled", 4, table="visits.csv"),
    "generate_asymmetry_maps": Scene(
        "modelled", values={"symmetry": "repeats", "subject": "species"}, table="species.csv"
    ),
    "compute_selection_by_correspondence": Scene("modelled", values={"paintedmesh": 0, "region": "top.ply"}),
    "generate_cohort_template": Scene("clipped", values={"maxrounds": 2}),
    "generate_completion_from_model": Scene("modelled", 1, _MODEL),
    "generate_gpsa_corresponded_meshes": Scene("crowns", values={"prototypemesh": 0}),
    "generate_gpsa_prototype": Scene("crowns"),
    "generate_model_mode_shapes": Scene("modelled", 1, _MODEL),
    "generate_model_samples": Scene("modelled", 1, _MODEL),
    "generate_model_shape": Scene("modelled", 1, _MODEL | {"coefficients": "1 -1"}),
    "generate_palatal_expansion_maps": Scene("arches", 2, before=_EXPANDED),
    "generate_projection_on_model": Scene("modelled", 1, _MODEL),
    "generate_registered_cohort": Scene("clipped", values={"templatemesh": 0}),
    "generate_shape_association_maps": Scene("modelled", table="species.csv"),
    "generate_shape_model": Scene("modelled", all_pairs=True),
    "generate_shape_prediction": Scene("modelled", values={"predict": "species"}, table="species.csv"),
    "generate_size_corrected_shapes": Scene("modelled"),
    "generate_surface_from_segmentation": Scene("mask", 1, {"segmentation": "ct.nii.gz", "label": "52"}),
    "generate_variance_map": Scene("modelled"),
    "generate_vessel_centerline": Scene("walls", 1),
    "generate_working_copy": Scene("arches", 1, {"densevertices": 40_000}),
    "get_aortic_clip_lengths": Scene("walls"),
    "get_landmark_procrustes_comparison": Scene("modelled", 5, before=_MARKED),
    "get_model_quality": Scene("modelled", values=_MODEL, all_pairs=True),
    "get_palatal_expansion": Scene("arches", 2),
    "get_palatal_expansion_tables": Scene("arches", 2, before=_EXPANDED),
    "get_procrustes_surface_metric": Scene("arches", 2),
    "get_procrustes_surface_metric_matrix": Scene("modelled", 5),
    "get_vessel_clip_lengths": Scene("forks"),
    "get_vessel_measures": Scene("walls", 1),
    "get_vessel_wall_flaws": Scene("walls", 1),
    "load_case_landmarks": Scene("modelled", values={"landmarks": "landmarks.tps"}),
    "load_shape_model": Scene("modelled", 1, _MODEL),
    "meshing_clip_vessel_at_anchor": Scene("forks", 1),
    "meshing_clip_vessel_branches": Scene("walls", 1),
    "meshing_mend_vessel_wall": Scene("walls", 1),
    "meshing_prepare_dental_cast": Scene("arches", 1),
    "compute_scalar_by_tooth_number": Scene("arches", 1),
    "meshing_remesh_by_clustering": Scene("arches", 1),
    "meshing_repair_surface": Scene("arches", 1),
    "save_case_landmarks": Scene("modelled", before=_MARKED),
    "save_case_mesh": Scene("arches", 1),
    "save_semilandmarks": Scene("modelled"),
    "save_landmarks_by_fitted_warp": Scene("modelled", 2, {"startmesh": 1, "landmarks": "crown1.pp"}),
    "save_shape_model": Scene("modelled", 1, {"file": "copy.h5"}, (("load_shape_model", _MODEL),)),
    "save_solver_surfaces": Scene("clipped"),
    "save_vessel_profiles": Scene("walls"),
    "set_case_metadata": Scene("modelled", values={"table": "species.csv"}),
    "set_current_and_visible_layers": Scene("arches", 2, {"hidden": "1"}),
}
