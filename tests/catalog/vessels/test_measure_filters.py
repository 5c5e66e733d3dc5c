import csv
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from shapefilters.catalog.mesh.surface_filters import meshing_remesh_by_clustering
from shapefilters.catalog.vessels.aorta_filters import meshing_clip_vessel_branches
from shapefilters.catalog.vessels.measure_filters import get_vessel_measures, save_vessel_profiles
from shapefilters.core.mesh.holes import rim_lengths
from shapefilters.core.transform import compose, resizing, transform
from shapefilters.core.vessels.tube import Tube
from shapefilters.findings import Findings
from shapefilters.pipelines.demos._aortas import GeneratedAorta, Swelling, open_wall_of, wall_of
from tests.shapes import random_pose, tube
from tests.vessels import SOUND, document, generated


def test_an_oval_tube_has_its_caliper_and_volume():
    found = get_vessel_measures(document(tube(around=96).transformed(compose(np.diag([1.2, 0.8, 2])))))
    assert found["caliper_max"] == pytest.approx(2.4, rel=0.002)
    assert found["volume"] == pytest.approx(np.pi * 1.2 * 0.8 * 12, rel=0.01)


def test_a_sac_counts_as_an_independent_section_shows_it():
    aorta = GeneratedAorta(twigs=())
    sac = Tube(np.array([[56.0, 0, -60], [56.1, 0, -60]]), np.full(2, 15.0))
    mesh = wall_of([aorta.trunk, sac], 1.4)
    ends = trimesh.intersections.mesh_plane(
        trimesh.Trimesh(mesh.vertices, mesh.faces), (0, 0, 1), (0, 0, -60)
    )
    spokes = ends - [47, 0, -60]
    true = np.sqrt(2 / np.pi * np.abs(np.cross(spokes[:, 0], spokes[:, 1])[:, 2]).sum())
    found = get_vessel_measures(document(mesh, matrix=random_pose(3)))
    assert found["descending_diameter_max"] == found["diameter_max"] == pytest.approx(true, abs=1)
    assert found["caliper_max"] == pytest.approx(np.ptp(ends[..., 0]), abs=1)


@pytest.mark.parametrize("name", ["open", "side branches", "stubs"])
def test_a_branch_does_not_count(name):
    truth, mesh = generated(**SOUND[name])
    found = get_vessel_measures(document(mesh))
    positions, diameters = found["diameter_positions"], found["diameters"]
    assert diameters == pytest.approx(2 * truth.trunk.radius_at(positions), abs=1.3)
    assert found["caliper_max"] == pytest.approx(2 * truth.radii[0], abs=2)
    assert np.isnan([found[f"{level}_diameter"] for level in ("annulus", "sinus", "junction")]).all()


def test_the_root_has_its_three_levels():
    aorta = GeneratedAorta(ascending=70)
    axis = aorta.trunk.at(np.linspace(0, aorta.trunk.length, 300))
    radii = axis.radii + np.interp(axis.along, [0, 14, 17, 28, 32, 50], [-4, 2, 2, -1.5, -1.5, 0])
    mesh = open_wall_of([Tube(axis.points, radii), *aorta.branches], 1.2)
    inlet = min(mesh.rims, key=lambda rim: np.linalg.norm(mesh.vertices[rim[0]] - axis.points[0]))
    true = rim_lengths(mesh, inlet).sum() / np.pi, *(2 * np.interp([15, 30], axis.along, radii))
    found = get_vessel_measures(document(mesh))
    assert [found[f"{level}_diameter"] for level in ("annulus", "sinus", "junction")] == pytest.approx(
        true, abs=1
    )


@pytest.fixture(scope="module")
def far():
    """A clipped and remeshed aorta in metres, whose aneurysm lies beyond the cut."""
    aorta = GeneratedAorta(descending=230, swellings=(Swelling(230, 28, 14),), voxel=1.6)
    doc = document(aorta.mesh().transformed(pose := resizing(1e-3) @ random_pose(4)))
    meshing_clip_vessel_branches(doc, trunklength=100)
    meshing_remesh_by_clustering(doc, targetvertices=1500)
    return aorta, pose, doc, get_vessel_measures(doc)


def test_an_aneurysm_beyond_the_cut_is_measured_and_named(far):
    aorta, *_, found = far
    assert found["diameter_max"] == pytest.approx(2 * aorta.trunk.radii.max(), abs=1)
    assert found["diameter_max_position"] == pytest.approx(
        aorta.trunk.along[aorta.trunk.radii.argmax()], abs=4
    )
    assert found["diameter_max_position"] > found["modelled_to_position"]
    assert "56 mm" in found["aneurysm_outside"] and "beyond" in found["aneurysm_outside"]
    parts = sum(found[f"{part}_volume"] for part in ("ascending", "arch", "descending"))
    true = replace(aorta, twigs=(), ends="capped").mesh().volume
    assert parts == pytest.approx(found["volume"]) == pytest.approx(true, rel=0.02)


def test_a_cut_of_the_inlet_leaves_the_ascending_length():
    whole = get_vessel_measures(doc := document(generated()[1]))
    meshing_clip_vessel_branches(doc, inletanchor="branch", inletlength=40)
    found = get_vessel_measures(doc)
    assert found["ascending_length"] == pytest.approx(whole["ascending_length"])
    assert found["modelled_from_position"] == pytest.approx(whole["ascending_length"] - 40, abs=0.5)


def test_an_aneurysm_within_the_cuts_is_not_named():
    doc = document(generated(**SOUND["descending aneurysm"])[1])
    meshing_clip_vessel_branches(doc, trunklength=120)
    assert get_vessel_measures(doc)["aneurysm_outside"] == ""


def test_the_profiles_lie_in_each_files_frame_and_include_cases_in_review(far, tmp_path):
    aorta, pose, doc, found = far
    doc.current, doc.folder = replace(doc.current, visible=False), tmp_path
    doc.earlier = {"case 0": Findings(found)}
    assert "case 0" in save_vessel_profiles(doc)["notes"][0]
    rows = list(csv.DictReader((tmp_path / "profiles.csv").read_text("utf-8-sig").splitlines()))
    points = transform(np.linalg.inv(pose), np.array([[float(row[k]) for k in "xyz"] for row in rows]))
    positions, gaps = aorta.trunk.project(points)
    assert [float(row["position"]) for row in rows] == pytest.approx(positions, abs=2)
    assert gaps == pytest.approx(-aorta.trunk.radius_at(positions), abs=1.5)
    assert list(dict.fromkeys(row["segment"] for row in rows)) == ["ascending", "arch", "descending"]
