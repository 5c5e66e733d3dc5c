import numpy as np
import pytest
import trimesh

from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.mesh.slivers import densified
from shapefilters.core.mesh.split import subdivided
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from tests.shapes import blob


@pytest.fixture(scope="module")
def mesh():
    cylinder = trimesh.creation.cylinder(8, 150, sections=6000)
    return Mesh(cylinder.vertices, cylinder.faces)


def test_a_cad_cylinder_is_remeshed_without_millions_of_faces(mesh):
    assert len(densified(mesh, 1.0).faces) < 250_000  # Splitting alone makes ten million.
    even = remesh(mesh, 5000)
    assert (len(even.vertices), len(even.rims)) == (5000, 0)
    assert even.area == pytest.approx(2 * np.pi * 8 * 158, rel=0.01)
    assert even.edge_lengths.std() < 0.2 * even.edge_lengths.mean()


def test_a_cad_cylinder_has_its_axis_as_centerline(mesh):
    (axis,) = (vessel.tube for vessel in trace_centerline(Wall.of(mesh)).vessels)
    assert np.abs(axis.points[:, :2]).max() < 0.1 and np.median(axis.radii) == pytest.approx(8, rel=0.01)


@pytest.mark.parametrize("share", [1, 0.1])
def test_a_mesh_without_slivers_is_only_subdivided(share):
    longest = share * blob(2).edge_lengths.mean()
    assert np.array_equal(densified(blob(2), longest).vertices, subdivided(blob(2), longest).vertices)
