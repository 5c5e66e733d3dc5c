import numpy as np
import pytest
import trimesh

from shapefilters.core.arrays import normalised
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.cutting import cut, without_slivers
from shapefilters.core.vessels.wall import Wall
from tests.shapes import blob, sphere, tube


@pytest.mark.parametrize("seed", range(3))
def test_sections_agree_with_trimesh(seed):
    rng, mesh = np.random.default_rng(seed), blob(3, seed)
    origins, normals = rng.normal(0, 0.1, (4, 3)), normalised(rng.normal(size=(4, 3)))
    sections = Wall.of(mesh).sections(origins, normals)
    for k, (origin, normal) in enumerate(zip(origins, normals, strict=True)):
        lines = trimesh.intersections.mesh_plane(trimesh.Trimesh(mesh.vertices, mesh.faces), normal, origin)
        wedges = np.cross(lines[:, 0] - origin, lines[:, 1] - origin) @ normal
        assert sections.areas[k] == pytest.approx(np.abs(wedges).sum() / 2)


def test_a_moved_wall_is_searched_where_it_is_and_leaves_the_first_as_it_was():
    wall, axis = Wall.of(tube(around=96)), np.array([0, 0, 1.0])
    moved = wall.with_vertices(wall.mesh.vertices * [2, 2, 3] + [50, 0, 0])
    assert moved.reach(np.array([50, 0, 2.0]), axis) == pytest.approx(16)
    assert wall.reach(np.array([0, 0, 2.0]), axis) == pytest.approx(4)


def test_a_slanting_section_of_a_cylinder_gives_its_centre_and_axis():
    wall = Wall.of(tube(around=96))
    sections = wall.sections(np.array([[0.05, 0, 3.0]]), normalised(np.array([[0, 0.3, 1.0]])))
    assert sections.lumens[0][0] == pytest.approx([0, 0, 3], abs=1e-6)
    assert wall.axes(sections)[0] == pytest.approx([0, 0, 1], abs=1e-6)
    assert wall.reach(np.array([0, 0, 2.0]), np.array([0, 0, 1.0])) == pytest.approx(4)


def test_a_section_looks_past_a_dent_that_its_plane_cuts_off():
    ball = sphere(4)
    depth = 1.3 * np.exp(-((ball.vertices - normalised(np.array([0.4, 0, 1]))) ** 2).sum(axis=1) / 0.02)
    dented = ball.with_vertices(ball.vertices - depth[:, None] * [0, 0, 1])
    sections = Wall.of(dented).sections(np.zeros((1, 3)), np.array([[0, 0, 1.0]]))
    assert sections.areas[0] == pytest.approx(np.pi, rel=0.01)


@pytest.mark.parametrize("height", [3.0, 6 * 20 / 39, 6 * 20 / 39 + 1e-7, 6 * 20 / 39 - 1e-3])
def test_a_cut_is_flat_and_has_no_slivers_even_through_vertices(height):
    wall = Wall.of(tube())
    sections = wall.sections(np.array([[0, 0, height]]), np.array([[0, 0, 1.0]]))
    mesh = without_slivers(cut(wall.mesh, sections)[0], sections)
    (rim,) = mesh.rims
    assert mesh.vertices[rim, 2] == pytest.approx(height)
    assert mesh.area == pytest.approx(2 * np.pi * height + np.pi, rel=0.01)
    at_rim = trimesh.Trimesh(mesh.vertices, mesh.faces[mesh.on_rim[mesh.faces].any(axis=1)], process=False)
    assert np.degrees(at_rim.face_angles.min()) > 15


def test_a_wall_may_be_inside_out_or_a_soup():
    mesh = tube()
    soup = Mesh(mesh.vertices[mesh.faces[:, ::-1]].reshape(-1, 3), np.arange(mesh.faces.size).reshape(-1, 3))
    assert Wall.of(soup).radius == pytest.approx(Wall.of(mesh).radius)
