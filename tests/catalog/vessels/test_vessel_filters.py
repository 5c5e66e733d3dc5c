from importlib.util import find_spec

import numpy as np
import pytest

from shapefilters.catalog.vessels.aorta_filters import meshing_clip_vessel_branches
from shapefilters.catalog.vessels.measure_filters import get_vessel_measures
from shapefilters.catalog.vessels.vessel_filters import generate_vessel_centerline
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import compose, transform
from shapefilters.core.vessels.tube import Tube
from shapefilters.pipelines.demos._aortas import GeneratedAorta, Swelling, open_wall_of
from tests.shapes import random_pose, tube
from tests.vessels import document, generated, off_axis

has_vmtk = find_spec("vmtk") is not None


@pytest.mark.parametrize(
    "method", ["default", pytest.param("vmtk", marks=pytest.mark.skipif(not has_vmtk, reason="needs vmtk"))]
)
def test_the_centerline_is_a_layer_in_world_coordinates(method):
    truth, mesh = generated()
    pose = random_pose(1) @ compose(1e-3 * np.eye(3))
    doc = document(mesh, matrix=pose)
    line = doc[generate_vessel_centerline(doc, method=method)["mesh_id"]]
    points, on_trunk = transform(np.linalg.inv(pose), line.world.vertices), line.scalars["branch"] == 0
    positions = truth.trunk.project(points[on_trunk])[0]
    assert (doc.current_id, line.case, len(line.edges)) == (0, "", len(points) - 4)
    assert off_axis(points, [truth.trunk, *truth.branches]).mean() < 0.08
    assert 1e3 * line.scalars["radius"][on_trunk] == pytest.approx(truth.trunk.radius_at(positions), rel=0.06)
    assert 1e3 * line.scalars["length"][on_trunk] == pytest.approx(positions, abs=2)
    positions, gaps = truth.trunk.project(mesh.vertices)
    assert np.median(np.abs(1e3 * doc.current.scalars["length"] - positions)[gaps < 0.1]) < 1


@pytest.mark.skipif(has_vmtk, reason="vmtk is there")
def test_the_vmtk_method_says_how_to_install_it():
    with pytest.raises(BadInput, match=r"pip install '\.\[vmtk\]'"):
        generate_vessel_centerline(document(tube()), method="vmtk")


@pytest.mark.parametrize("end", [0, 6])
def test_the_length_starts_at_the_given_inlet(end):
    doc = document(tube())
    generate_vessel_centerline(doc, inlet=f"0, 0, {end}")
    assert doc.current.scalars["length"] == pytest.approx(np.abs(tube().vertices[:, 2] - end), abs=0.01)


def test_a_helix_has_its_known_measures():
    radius, pitch, angles = 30, 12, np.linspace(0, 3 * np.pi, 150)
    axis = np.column_stack([radius * np.cos(angles), radius * np.sin(angles), pitch * angles])
    length = 3 * np.pi * np.hypot(radius, pitch)
    measures = get_vessel_measures(document(open_wall_of([Tube(axis, np.full(150, 7.0))], 1.0)))
    assert measures["centerline_length"] == pytest.approx(length, rel=0.003)
    assert measures["diameters"] == pytest.approx(14, rel=0.01)
    assert measures["curvature_mean"] == pytest.approx(radius / (radius**2 + pitch**2), rel=0.02)
    assert measures["curvature_max"] == pytest.approx(measures["curvature_mean"], rel=0.03)
    assert measures["tortuosity"] == pytest.approx(length / np.linalg.norm(axis[-1] - axis[0]) - 1, rel=0.01)


def test_an_oval_tube_has_the_diameter_of_its_area_and_no_arch():
    measures = get_vessel_measures(document(tube(around=96).transformed(compose(np.diag([1.2, 0.8, 2])))))
    assert measures["diameter_mean"] == pytest.approx(2 * np.sqrt(1.2 * 0.8), rel=0.002)
    assert measures["curvature_max"] < 1e-3  # A bend of a thousand radii.
    assert "arch_width" not in measures


@pytest.mark.parametrize("branches", [{}, {"twigs": ()}])
def test_an_arch_has_its_known_measures_in_any_pose(branches):
    swellings = (Swelling(-70, 20, 16), Swelling(90, 4, 16))
    truth, mesh = generated(width=80, height=46, ascending=40, sway=0, swellings=swellings, **branches)
    measures = get_vessel_measures(document(mesh, matrix=random_pose(2)))
    assert measures["centerline_length"] == pytest.approx(truth.trunk.length, rel=0.005)
    assert (measures["arch_width"], measures["arch_height"]) == pytest.approx((80, 86), rel=0.015)
    assert (measures["diameter_min"], measures["diameter_max"]) == pytest.approx((8, 40), rel=0.02)
    if truth.twigs:
        first, *_, last = truth.trunk.project(np.array([branch.points[0] for branch in truth.branches]))[0]
        assert measures["descending_length"] == pytest.approx(truth.trunk.length - last, abs=2)
        assert measures["arch_diameter"] == pytest.approx(
            2 * truth.trunk.radius_at((first + last) / 2), rel=0.05
        )


def test_a_rounded_end_is_no_stenosis():
    truth, mesh = generated(ends="closed")
    assert get_vessel_measures(document(mesh))["diameter_min"] == pytest.approx(2 * truth.radii[2], rel=0.02)


@pytest.mark.parametrize(("ends", "ascending"), [("open", 60), ("capped", 60), ("capped", 15)])
def test_an_aneurysm_of_the_root_is_measured_although_it_lies_at_the_inlet(ends, ascending):
    aorta = GeneratedAorta(ascending=ascending, swellings=(Swelling(-48 - ascending, 27.0, 14),), ends=ends)
    doc = document(aorta.mesh())
    meshing_clip_vessel_branches(doc)
    assert get_vessel_measures(doc)["diameter_max"] == pytest.approx(54, abs=1.5)
