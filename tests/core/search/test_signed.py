import igl
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.repair import repair
from shapefilters.core.search.signed import signed_distances
from tests.shapes import blob, tube


@pytest.mark.parametrize("shape", [blob(3), trimesh.creation.box(), trimesh.creation.cone(0.5, 1.5)])
def test_closed_surfaces_agree_with_libigl(shape):
    mesh, points = Mesh(shape.vertices, shape.faces), np.random.default_rng(0).normal(size=(3000, 3))
    inside = igl.winding_number(mesh.vertices, mesh.faces, points) > 0.5
    distances = np.sqrt(igl.point_mesh_squared_distance(points, mesh.vertices, mesh.faces)[0])
    assert np.allclose(signed_distances(points, mesh), np.where(inside, -distances, distances))


def test_there_is_no_value_beyond_a_rim():
    points = np.array([[1.5, 0, 3], [0.5, 0, 3], [1.1, 0, 7], [1, 0, 6]])
    assert signed_distances(points, tube()) == pytest.approx([0.5, -0.5, np.nan, 0], abs=0.01, nan_ok=True)


@pytest.mark.parametrize("stretch", [(1, 1, 12), (1, 1, 0.03), (6, 1, 0.2)], ids=["needle", "blade", "both"])
@pytest.mark.parametrize("seed", range(4))
def test_the_sign_is_right_at_sharp_edges_and_corners(seed, stretch):
    rng = np.random.default_rng(seed)
    hull = ConvexHull(rng.normal(size=(7, 3)) * stretch)
    points = hull.points[rng.integers(7, size=4000)] + rng.normal(size=(4000, 3)) * rng.random((4000, 1))
    inside = (points @ hull.equations[:, :3].T + hull.equations[:, 3] < 0).all(axis=1)
    mesh = repair(Mesh(hull.points, hull.simplices))
    assert np.array_equal(signed_distances(points, mesh) < 0, inside)
    assert np.array_equal(signed_distances(points, mesh.flipped()) > 0, inside)  # Now the edges are creases.
