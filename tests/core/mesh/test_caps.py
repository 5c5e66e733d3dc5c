import numpy as np
import pytest

from shapefilters.core.mesh.caps import flat_caps
from tests.shapes import blob, random_pose, sphere


@pytest.mark.parametrize("seed", range(3))
def test_a_plane_cut_is_found_in_any_pose(seed):
    cut = sphere(4).with_vertices(np.minimum(sphere(4).vertices, [1, 1, 0.75]))
    found = flat_caps(cut.transformed(random_pose(seed)))
    assert cut.face_areas[found].sum() == pytest.approx(np.pi * (1 - 0.75**2), rel=0.15)
    assert (cut.face_centres[found, 2] > 0.74).all()


def test_round_shapes_and_boxes_have_no_cap():
    box = sphere(4).with_vertices(sphere(4).vertices.clip(-0.55, 0.55))
    assert not any(flat_caps(mesh).any() for mesh in (blob(4), blob(1), box))
