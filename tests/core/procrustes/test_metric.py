import igl
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.split import split_edges
from shapefilters.core.procrustes.metric import metric_matrix, posed_metric, surface_metric
from shapefilters.core.search import Tree
from tests.shapes import blob, random_pose, shuffled, sphere


def test_published_metric_is_the_papers_equation():
    a, b = blob(2, seed=1), blob(3, seed=2)
    squares = cdist(a.vertices, b.vertices, "sqeuclidean")
    expected = np.sqrt(squares.min(axis=1).mean() / 2 + squares.min(axis=0).mean() / 2)
    assert surface_metric(a, b, published=True) == pytest.approx(expected)


def test_default_metric_agrees_with_libigl():
    a, b = blob(2, seed=1), blob(3, seed=2)
    one_way = [
        np.average(
            igl.point_mesh_squared_distance(p.vertices, q.vertices, q.faces)[0], weights=p.vertex_areas
        )
        for p, q in [(a, b), (b, a)]
    ]
    assert surface_metric(a, b) == pytest.approx(np.sqrt(np.mean(one_way)))


def test_concentric_spheres_differ_by_their_radii():
    outer = sphere(4).with_vertices(1.25 * sphere(4).vertices)
    assert surface_metric(sphere(3), outer) == pytest.approx(0.25, rel=0.01)


def test_only_the_default_ignores_sampling():
    a, b = blob(3, seed=1), blob(3, seed=2)
    dense = a
    for _ in range(2):
        dense = split_edges(dense, dense.vertices[dense.edges[:, 0], 0] > 0.8)
    assert surface_metric(a, dense) < 1e-12
    assert surface_metric(a, dense, published=True) > 0.01
    assert surface_metric(dense, b) == pytest.approx(surface_metric(a, b), rel=0.01)


@pytest.mark.parametrize("published", [False, True])
def test_matrix_holds_every_pair_in_any_pose_and_order(published):
    shapes = [blob(2, seed) for seed in range(4)]
    moved = [shuffled(shape.transformed(random_pose(5))) for shape in shapes]
    expected = [[surface_metric(b, a, published=published) for b in shapes] for a in shapes]
    np.testing.assert_allclose(metric_matrix(moved, published=published), expected, atol=1e-9)


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("vertices", [np.empty((0, 3)), np.full((3, 3), np.nan)])
def test_unusable_shapes_are_refused(vertices, published):
    with pytest.raises(BadInput):
        surface_metric(sphere(1), Mesh(vertices), published=published)


def test_the_metric_in_a_pose_is_that_of_the_moved_shape():
    pose = random_pose(0) @ np.diag([-3.0, 3, 3, 1])
    a, b = blob(2), blob(3, 1).transformed(pose)
    assert posed_metric((a, b), (Tree(a), Tree(b)), pose) == pytest.approx(
        surface_metric(a.transformed(pose), b)
    )
