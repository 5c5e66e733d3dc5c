"""What the worker makes of MeshLab's arrays, with no MeshLab."""

import numpy as np
import pytest

from shapefilters.core.transform import transform
from shapefilters.layers import Layer
from shapefilters.meshlab_plugin.digits import Digits
from shapefilters.meshlab_plugin.layers import differences, received
from shapefilters.session.memory import Memory
from tests.shapes import blob, random_pose


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("followed", [True, False])
def test_picked_points_are_found_on_the_surface_whether_or_not_they_moved_with_it(seed, followed):
    mesh, matrix = blob(3), random_pose(seed, distance=seed)
    own = np.vstack([[np.nan] * 3, mesh.face_centres[[5, 300, 900]]])
    picked = transform(matrix, own) if followed else own
    arrays = {"vertices": mesh.vertices, "faces": mesh.faces, "matrix": matrix, "landmarks": picked}
    layer = received(Memory(labels={0: "a.ply"}), 0, {"visible": True, "path": ""}, arrays)
    np.testing.assert_allclose(layer.landmarks, own, atol=1e-12)


def test_only_what_changed_is_sent_back():
    layer = Layer("a", blob(2), colors=np.zeros((162, 4), np.uint8), landmarks=np.eye(3))
    assert not differences(layer, layer)
    assert differences(layer, layer.moved(random_pose(0))).keys() == {"matrix", "landmarks"}
    assert differences(layer, layer.with_mesh(layer.mesh.transformed(random_pose(0)))).keys() == {"vertices"}
    assert differences(layer, layer.with_mesh(blob(1))).keys() == {"vertices", "faces"}
    assert differences(None, layer).keys() == {"vertices", "faces", "matrix", "landmarks", "colors"}


def test_lost_digits_come_back_unless_meshlab_has_changed_the_array(tmp_path):
    digits, sent = Digits(tmp_path / "project", 4), {"vertices": blob(2).vertices, "matrix": random_pose(0)}
    digits.keep(3, sent)
    held = {name: array.astype(np.float32).astype(float) for name, array in sent.items()}
    held["matrix"][0, 3] += 1
    np.testing.assert_equal(digits.restored(3, held), held | {"vertices": sent["vertices"]})
    np.testing.assert_equal(digits.restored(4, held), held)
