import igl
import numpy as np
import pytest
import trimesh

from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import rim_lengths
from shapefilters.core.mesh.quality import folds
from shapefilters.core.mesh.remesh import remesh
from tests.core.mesh.test_repair import is_oriented_manifold
from tests.faults import soup
from tests.shapes import blob, random_pose, tube


def euler(mesh):
    return len(mesh.vertices) - len(mesh.edges) + len(mesh.faces)


def torus():
    ring = trimesh.creation.torus(3, 1, major_sections=60, minor_sections=24)
    return Mesh(ring.vertices, ring.faces)


@pytest.mark.parametrize("count", [500, 4000])
@pytest.mark.parametrize(
    "shape", [blob(), tube(), tube(along=2), torus()], ids=["blob", "tube", "slivers", "torus"]
)
def test_the_same_surface_comes_back_evenly_with_the_count_asked_for(shape, count):
    shape = shape.transformed(random_pose(count))
    result = remesh(soup(shape), count)
    assert len(result.vertices) == count
    assert is_oriented_manifold(result) and euler(result) == euler(shape) and not len(folds(result))
    assert igl.point_mesh_squared_distance(result.vertices, shape.vertices, shape.faces)[0].max() < 1e-20
    assert result.area == pytest.approx(shape.area, rel=0.02)
    assert result.edge_lengths.std() < 0.16 * result.edge_lengths.mean()
    assert np.degrees(igl.internal_angles(result.vertices, result.faces).min()) > 20


def test_rims_keep_their_place_and_length():
    result = remesh(tube(around=200, along=100), 2000)
    assert sorted(np.abs(result.vertices[rim, 2]).max() for rim in result.rims) == pytest.approx(
        [0, 6], abs=1e-12
    )
    assert [rim_lengths(result, rim).sum() for rim in result.rims] == pytest.approx(
        [2 * np.pi] * 2, rel=0.002
    )


def test_a_square_keeps_its_corners():
    square = Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    assert remesh(square, 400).area == pytest.approx(1)


def test_the_unit_does_not_matter():
    small = remesh(blob().with_vertices(blob().vertices / 1024), 900)
    assert np.allclose(small.vertices * 1024, remesh(blob(), 900).vertices)


def test_too_few_vertices_for_the_shape_gives_more_and_never_a_collapsed_one():
    result = remesh(torus(), 4)
    assert euler(result) == 0 and is_oriented_manifold(result) and not len(folds(result))


def test_a_point_cloud_is_refused():
    with pytest.raises(DegenerateInput, match="point cloud"):
        remesh(Mesh(blob().vertices), 100)
