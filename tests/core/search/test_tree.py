import igl
import numpy as np
import pytest
from scipy.spatial import cKDTree

from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree
from tests.shapes import blob


def clouds():
    rng = np.random.default_rng(0)
    yield from (rng.normal(size=(count, 3)) for count in (1, 2, 16, 17, 5000))
    yield rng.integers(0, 3, (3000, 3)).astype(float)  # Ties on every axis.
    yield np.zeros((100, 3))
    yield np.arange(3000.0)[:, None] * [1, 0, 0]
    yield rng.normal(size=(1000, 3)) * 1e-3 + 1e6


@pytest.mark.parametrize("points", list(clouds()), ids=len)
def test_nearest_points_agree_with_scipy(points):
    queries = points.mean(axis=0) + np.random.default_rng(1).normal(size=(500, 3)) * (1e-3 + 2 * points.std())
    nearest = Tree(points).nearest(queries)
    assert nearest.distance == pytest.approx(cKDTree(points).query(queries)[0], rel=1e-12)
    assert np.linalg.norm(points[nearest.index] - queries, axis=1) == pytest.approx(nearest.distance)


@pytest.mark.parametrize("points", list(clouds())[3:], ids=len)
def test_the_first_split_divides_space(points):
    left, right = Tree(points).boxes[2:4]
    assert (left[3:] <= right[:3]).any()


def test_nearest_positions_on_faces_agree_with_libigl():
    mesh, queries = blob(3), np.random.default_rng(0).normal(size=(9000, 3))
    squares, _, positions = igl.point_mesh_squared_distance(queries, mesh.vertices, mesh.faces)
    nearest = Tree(mesh).nearest(queries)
    assert np.allclose(nearest.distance**2, squares, atol=1e-12)
    assert np.allclose(nearest.interpolate(mesh.vertices), positions, atol=1e-6)
    assert (nearest.weights > -1e-12).all()


@pytest.mark.parametrize("corners", [(0, 1, 2), (0, 2, 1), (1, 0, 2), (0, 2, 2), (0, 0, 2), (2, 0, 2)])
def test_a_triangle_without_area_is_searched_as_its_segment(corners):
    line = np.array([[0.0, 0, 0], [1, 0, 0], [2, 0, 0]])
    queries = np.random.default_rng(0).uniform(-1, 3, (200, 3))
    expected = np.linalg.norm(queries - queries[:, :1].clip(0, 2) * [1, 0, 0], axis=1)
    assert Tree(Mesh(line, [corners])).nearest(queries).distance == pytest.approx(expected)


def test_a_moved_tree_stays_exact():
    mesh, queries = blob(3), np.random.default_rng(0).normal(size=(300, 3))
    tree, bent = Tree(mesh), mesh.vertices + np.sin(3 * mesh.vertices[:, ::-1])
    tree.move(bent)
    assert tree.nearest(queries).distance == pytest.approx(
        Tree(mesh.with_vertices(bent)).nearest(queries).distance
    )


def test_nothing_is_found_out_of_reach():
    nearest = Tree(np.eye(3)).nearest(np.array([[1.1, 0, 0], [5, 0, 0]]), within=1)
    assert nearest.index.tolist() == [0, -1]
    assert nearest.distance == pytest.approx([0.1, np.inf])


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.array([[0, np.nan, 0]])])
def test_empty_and_non_finite_shapes_are_refused(points):
    with pytest.raises(BadInput):
        Tree(points)


@pytest.mark.parametrize("seed", range(4))
def test_the_slabs_hide_no_face_of_a_rough_unoriented_mesh_far_from_the_origin(seed):
    mesh, rng = blob(4, seed), np.random.default_rng(seed)
    vertices = mesh.vertices + rng.normal(0, 0.01 * seed, mesh.vertices.shape)
    faces = rng.permuted(mesh.faces, axis=1)
    queries = np.vstack([rng.normal(size=(1000, 3)), vertices + rng.normal(0, 0.03, vertices.shape)])
    found = Tree(Mesh(vertices + 100**seed, faces)).nearest(queries + 100**seed).distance
    assert found == pytest.approx(
        igl.point_mesh_squared_distance(queries, vertices, faces)[0] ** 0.5, abs=1e-8
    )


def test_a_query_that_is_not_finite_or_out_of_reach_leaves_the_others_alone():
    mesh = blob(3)
    queries = 1.01 * mesh.vertices
    expected = Tree(mesh).nearest(queries).distance
    queries[::3], queries[1::30] = 50, np.nan
    found = Tree(mesh).nearest(queries, within=1).distance
    assert found[2::3] == pytest.approx(expected[2::3])
    assert np.isinf(found[::3]).all() and np.isinf(found[1::30]).all()
