from dataclasses import replace

import numpy as np
import pytest

from shapefilters.catalog.mesh.surface_filters import (
    compute_coord_by_staircase_smoothing,
    meshing_repair_surface,
)
from shapefilters.catalog.vessels.aorta_filters import (
    compute_matrix_by_aortic_anatomy,
    meshing_clip_vessel_branches,
)
from shapefilters.catalog.vessels.measure_filters import get_vessel_measures
from shapefilters.catalog.vessels.stretch_filters import get_aortic_clip_lengths
from shapefilters.core.arrays import lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.transform import compose, transform
from shapefilters.core.units import MILLIMETRES
from shapefilters.core.vessels.tube import Tube
from shapefilters.io.meshes import read_mesh
from shapefilters.pipelines.demos._aortas import ARCHES, wall_of
from tests.data import DATA, needs_data
from tests.shapes import random_pose, shuffled, tube
from tests.vessels import USUAL, clip_all, document, generated, handed, reasons


def scaled(mesh, factor):
    return mesh.with_vertices(factor * mesh.vertices)


@pytest.mark.parametrize(
    ("seed", "unit", "ends"), [(1, "mm", "closed"), (2, "cm", "capped"), (3, "m", "open")]
)
def test_pose_unit_and_vertex_order_do_not_move_the_cuts(seed, unit, ends):
    _, mesh = generated(seed, ends=ends)
    motion = compose(np.eye(3) / MILLIMETRES[unit]) @ random_pose(seed, 200)
    moved = shuffled(mesh, seed).transformed(motion)
    plain, other = document(mesh), document(moved.with_vertices(moved.vertices.astype(np.float32)))
    meshing_clip_vessel_branches(plain)
    result = meshing_clip_vessel_branches(other)
    assert (result["unit"], result["trunklength"], result["branchlength"]) == (
        unit,
        *map(pytest.approx, (140, 18)),
    )
    assert other.current.world.area == pytest.approx(plain.current.world.area, rel=1e-3)
    centres = transform(np.linalg.inv(motion), other.current.find(NamedEnds).centres)
    assert lengths(centres - plain.current.find(NamedEnds).centres).max() < 0.02
    assert not reasons(other)


def test_measures_after_clipping_are_those_of_the_clipped_wall_in_millimetres():
    truth, mesh = generated()
    doc = document(scaled(mesh, 1e-3))
    result = meshing_clip_vessel_branches(doc, trunklength=90, branchlength=5)
    assert get_vessel_measures(doc)["descending_length"] == pytest.approx(90, abs=0.01)
    assert result["clipped_length_left_carotid"] == pytest.approx(5)
    assert result["raw_length_left_carotid"] == pytest.approx(truth.twigs[1].length, abs=1.5)


def test_the_matrix_gives_millimetres_once_and_the_vertices_stay():
    _, mesh = generated()
    doc = document(scaled(mesh, 0.1))
    for _ in range(2):
        assert compute_matrix_by_aortic_anatomy(doc)["unit"] == "cm"
        assert doc.current.world.vertices == pytest.approx(mesh.vertices)
        doc.current = replace(doc.current, matrix=np.eye(4))
    assert doc.current.mesh is doc.lent[0].mesh


@pytest.mark.parametrize(
    ("factor", "unit", "doubt"),
    [(0.19, "auto", "does not tell the unit"), (0.19, "mm", ""), (1, "m", "Check the unit")],
)
def test_a_unit_in_doubt(factor, unit, doubt):
    doc = document(scaled(generated()[1], factor))
    compute_matrix_by_aortic_anatomy(doc, unit=unit)
    assert doubt in reasons(doc)
    assert bool(reasons(doc)) == bool(doubt)


def test_the_table_names_the_inlet_and_later_steps_keep_it():
    truth, mesh = generated()
    point = " ".join(map(str, truth.trunk.points[-1]))
    table, typed = document(mesh, metadata={"inlet": point}), document(mesh)
    compute_matrix_by_aortic_anatomy(typed, inlet=point)
    for doc in (table, typed):
        meshing_clip_vessel_branches(doc, unit="mm")
        assert doc.current.find(NamedEnds).centres[0] == pytest.approx(truth.trunk.points[-1], abs=0.3)


@pytest.mark.parametrize(
    ("mesh", "options", "reason"),
    [
        (lambda: tube(10, 150), {}, "no aortic arch"),
        (lambda: scaled(generated()[1], 20), {}, "fits no human aorta"),
        (lambda: generated()[1], {"inlet": "the wide one"}, "x y z"),
        (lambda: generated()[1], {"inlet": "9000 0 0"}, "near neither end"),
    ],
)
def test_refusals_say_why(mesh, options, reason):
    with pytest.raises(BadInput, match=reason):
        meshing_clip_vessel_branches(document(mesh()), **options)


def test_stunted_cases_and_variants_are_set_aside_and_shorten_nobody():
    short = tuple(replace(twig, length=12) for twig in ARCHES[2])
    cases = [generated(seed)[1] for seed in range(3)] + [
        generated(descending=15)[1],
        generated(twigs=short)[1],
    ]
    choice, results = clip_all(document(*cases), trunkonly=False)
    assert (choice["trunklength"], choice["branchlength"], choice["referencearch"]) == (140, 18, 0)
    assert [result["reason"] for result in results[:3]] == ["", "", ""]
    assert "descending aorta ends or forks after" in results[3]["reason"]
    assert "bovine" in results[4]["reason"]


def test_an_infant_is_cut_at_the_same_anatomy_as_an_adult():
    stubs = tuple(replace(twig, length=15) for twig in USUAL)
    _, mesh = generated(descending=80, twigs=stubs)
    doc = document(mesh, scaled(mesh, 0.3e-3), generated(1)[1])
    choice, results = clip_all(doc)
    assert choice["referencearch"] > 0
    assert not reasons(doc)
    assert results[0]["trunklength"] == pytest.approx(results[0]["raw_length_descending"], abs=2)
    assert doc[1].world.area == pytest.approx(0.3**2 * doc[0].world.area, rel=1e-3)
    assert choice["referencearea"] == pytest.approx(doc[0].world.area, rel=0.15)


def test_variants_join_a_cohort_of_trunks():
    doc = document(*(generated(twigs=twigs)[1] for twigs in ARCHES.values()))
    clip_all(doc, trunkonly=True)
    assert not reasons(doc)
    assert [len(doc[i].mesh.rims) for i in doc.ids] == [2, 2, 2]


def test_a_case_that_is_no_aorta_fails_alone():
    doc = document(generated()[1], tube(10, 150))
    assert get_aortic_clip_lengths(doc)["trunklength"] == 140
    assert [found.status for found in doc.findings.values()] == ["failed"]


def test_missing_wall_is_doubted():
    truth, mesh = generated()
    doc = document(mesh.submesh(lengths(mesh.face_centres - truth.trunk.point_at(170) - [0, 12, 0]) > 10)[0])
    meshing_clip_vessel_branches(doc)
    assert "A hole of" in reasons(doc)


def test_fused_branches_are_refused():
    truth, _ = generated()
    bridge = Tube(np.array([branch.point_at(27) for branch in truth.branches[1:]]), np.full(2, 2.5))
    doc = document(wall_of([truth.trunk, *truth.branches, bridge], 1.3))
    with pytest.raises(BadInput, match="fused"):
        meshing_clip_vessel_branches(doc, branchlength=22)


def test_a_tunnel_is_removed_or_doubted():
    truth, _ = generated()
    centre, angles = truth.trunk.point_at(170), np.linspace(0, np.pi, 12)[:, None]
    handle = centre + np.sin(angles) * [0, 19, 0] + np.cos(angles) * [0, 0, 12]
    doc = document(wall_of([truth.trunk, *truth.branches, Tube(handle, np.full(12, 4.0))], 1.3))
    meshing_clip_vessel_branches(doc)
    mesh = doc.current.mesh
    assert ("tunnel" in reasons(doc)) == (len(mesh.vertices) - len(mesh.edges) + len(mesh.faces) != -3)


@needs_data
def test_real_walls_are_all_ok_together():
    paths = [*sorted((DATA / "aorta/real").iterdir()), DATA / "aorta/synthaorta/synth_001.ply"]
    paths += [DATA / "aorta/hard/atlas_male.ply", DATA / "aorta/hard/whole_tree.obj"]
    doc = document(*map(read_mesh, paths))
    for mesh_id in doc.ids:
        doc.current_id = mesh_id
        meshing_repair_surface(doc)
        compute_coord_by_staircase_smoothing(doc)
        compute_matrix_by_aortic_anatomy(doc)
    _, results = clip_all(doc)
    assert not reasons(doc)
    assert [result["unit"] for result in results] == ["mm", "m", "mm", "mm", "mm", "m", "mm"]
    assert all(len(doc[i].mesh.rims) == 5 for i in doc.ids)
    # The paper's template was clipped at 140 mm.
    assert results[2]["raw_length_descending"] == pytest.approx(140, abs=4)


@needs_data
def test_an_iliac_bifurcation_is_refused_for_having_no_arch():
    with pytest.raises(BadInput, match="no aortic arch"):
        compute_matrix_by_aortic_anatomy(document(read_mesh(DATA / "aorta/hard/iliac_bifurcation.stl")))


@pytest.mark.parametrize(
    ("hands", "marked"), [((1, 1, -1), [2]), ((-1, 1), [0]), ((-1, -1, 1), [2]), ((-1, -1), [])]
)
def test_a_mirror_image_of_the_cohort_is_marked_and_a_flat_arch_never(hands, marked):
    walls = [handed(seed, hand).transformed(random_pose(seed)) for seed, hand in enumerate(hands)]
    _, results = clip_all(document(*walls, generated(3)[1]))
    assert [np.sign(result["handedness"]) for result in results[:-1]] == list(hands)
    assert [i for i, result in enumerate(results) if "mirror image" in result["reason"]] == marked


def test_a_mirror_negates_the_handedness_in_the_vertices_or_in_the_matrix():
    doc = document(handed(0, 1), scaled(shuffled(handed(0, -1)), 0.1))
    doc.current_id = 0
    usual = compute_matrix_by_aortic_anatomy(doc)["handedness"]
    doc.current = doc.current.moved(np.diag([-1.0, 1, 1, 1]))
    assert compute_matrix_by_aortic_anatomy(doc)["handedness"] == pytest.approx(-usual)
    doc.current_id = 1
    assert compute_matrix_by_aortic_anatomy(doc)["handedness"] == pytest.approx(-usual, abs=1)


@needs_data
@pytest.mark.parametrize("path", sorted(DATA.glob("aorta/real/*")), ids=lambda path: path.stem)
def test_real_arches_are_clearly_left_ones(path):
    doc = document(read_mesh(path))
    meshing_repair_surface(doc)
    assert compute_matrix_by_aortic_anatomy(doc)["handedness"] > 20
