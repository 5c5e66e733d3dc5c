import numpy as np
import pytest
from scipy.spatial import cKDTree

from shapefilters.core.arrays import dots, lengths
from shapefilters.core.backends.backend import Sites
from shapefilters.core.backends.cpu import Cpu
from shapefilters.core.registration.operators import neighbour_average, smoothing_system
from tests.shapes import blob, sphere


def sites(mesh, shift=0.0):
    return Sites(
        mesh.vertices + shift, mesh.vertex_normals, mesh.vertices[:, :2] ** 2, np.zeros(len(mesh.vertices))
    )


@pytest.mark.parametrize("stiffness", [0.0, 1.0, 1000.0])
def test_the_solver_inverts_the_system(stiffness):
    mesh = blob(3)
    system = smoothing_system(mesh, stiffness, np.random.default_rng(0).uniform(1, 5, len(mesh.vertices)))
    assert Cpu().solver(system, mesh.vertices)(Cpu().operator(system)(mesh.vertices)) == pytest.approx(
        mesh.vertices
    )


def test_nearest_is_exact_far_from_the_origin():
    queries, known = sites(blob(3, 0), 1e6), sites(blob(4, 1), 1e6)
    asked, among = (np.hstack([s.points, 0.3 * s.normals, s.marks]) for s in (queries, known))
    assert np.array_equal(Cpu().nearest(queries, known, 0.3), cKDTree(among).query(asked)[1])


def test_a_walk_crosses_a_convex_surface_to_the_nearest():
    ball = sphere(3)
    queries, known = (s._replace(marks=np.empty((len(s.points), 0))) for s in (sites(blob(2)), sites(ball)))
    Cpu().track(queries, known, 0.0, ball.neighbours, found := np.zeros(len(queries.points), np.int64))
    assert lengths(ball.vertices[found] - queries.points) == pytest.approx(
        cKDTree(ball.vertices).query(queries.points)[0]
    )


def test_a_vertex_is_the_average_of_its_neighbours_in_its_tangent_plane():
    mesh = blob(3)
    average = neighbour_average(mesh)
    offsets = average @ mesh.vertices - mesh.vertices
    assert average.data.min() >= 0
    assert np.abs(dots(offsets, mesh.vertex_normals)) == pytest.approx(lengths(offsets))
