import numpy as np

from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.search.transfer import transferred
from shapefilters.layers import Layer
from tests.shapes import blob, random_pose, sphere


def wave(points):
    return np.sin(points @ [1.0, 2.0, -1.0])


def test_a_smooth_field_follows_a_layer_through_remeshing_in_any_pose():
    layer = Layer("a", blob()).with_file_values({"wave": wave(blob().vertices)}).moved(random_pose(1))
    after = layer.with_world(remesh(layer.world, 1500))
    assert np.abs(after.fields["wave"] - wave(after.mesh.vertices)).max() < 0.02


def test_labels_stay_labels_and_nothing_is_made_up_over_a_gap():
    ball, points = sphere(), sphere(4).vertices
    cup = ball.submesh(ball.face_centres[:, 2] < 0.5)[0]
    x = cup.vertices[:, 0]
    found = transferred({"label": 7.0 * (x > 0), "x": np.where(x > 0.5, np.nan, x)}, cup, points)
    assert set(found["label"][points[:, 2] < 0.4]) == {0, 7}
    assert np.isnan(found["label"][points[:, 2] > 0.7]).all()
    assert np.isnan(found["x"][points[:, 0] > 0.65]).all()
    inside = (points[:, 2] < 0.4) & (points[:, 0] < 0.35)
    assert np.allclose(found["x"][inside], points[inside, 0], atol=0.01)
