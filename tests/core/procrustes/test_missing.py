import numpy as np
import pytest

from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.metric import Coverage, metric_matrix, surface_metric
from shapefilters.core.procrustes.missing import estimated
from shapefilters.core.transform import resizing, transform
from tests.shapes import blob, random_pose


@pytest.mark.parametrize("seed", range(3))
def test_a_shape_that_the_modes_can_make_is_completed_exactly_in_any_pose(seed):
    mean, rng = blob(3).vertices, np.random.default_rng(seed)
    modes = np.array([0.05 * np.sin(mean @ rng.normal(0, 2, (3, 3))) for _ in range(4)])
    whole = transform(random_pose(seed) @ resizing(7), mean + np.tensordot(rng.normal(size=4), modes, 1))
    observed = mean[:, 0] < 0.3
    found = estimated(whole * observed[:, None], observed, mean, modes, scaling=True)
    np.testing.assert_allclose(found, whole, atol=1e-3)


def test_a_hole_is_no_difference_in_the_surface_metric():
    whole = blob(4)
    holed = whole.submesh(whole.face_centres[:, 0] < 0.4)[0]
    shown = [Coverage(whole.vertices, whole.vertices[:, 0] < limit) for limit in (np.inf, 0.3)]
    assert metric_matrix([whole, holed], shown)[0, 1] < 1e-9 < 0.05 < metric_matrix([whole, holed])[0, 1]


def test_the_samples_of_a_large_cohort_give_the_metric_of_all_vertices():
    pair, specks = [blob(5), blob(5, 1)], [Mesh(np.zeros((1, 3)))] * 50
    assert metric_matrix([*pair, *specks])[0, 1] == pytest.approx(surface_metric(*pair), rel=0.01)
