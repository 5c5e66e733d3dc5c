import numpy as np
import pytest
import trimesh

from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.mesh.slivers import without_slivers
from tests.shapes import blob


def test_a_cad_cylinder_is_remeshed_without_millions_of_faces():
    cylinder = trimesh.creation.cylinder(8, 150, sections=6000)
    mesh = Mesh(cylinder.vertices, cylinder.faces)
    assert len(without_slivers(mesh, 1.0).faces) < len(mesh.faces)
    even = remesh(mesh, 5000)
    assert (len(even.vertices), len(even.rims)) == (5000, 0)
    assert even.area == pytest.approx(2 * np.pi * 8 * 158, rel=0.01)
    assert even.edge_lengths.std() < 0.2 * even.edge_lengths.mean()


@pytest.mark.parametrize("share", [1, 0.1, 0.001])
def test_a_mesh_without_slivers_stays_as_it_is(share):
    mesh = blob(2)
    assert without_slivers(mesh, share * mesh.edge_lengths.mean()) is mesh
