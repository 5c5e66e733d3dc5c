import numpy as np
import pytest

from shapefilters.catalog.mesh.distance_filters import compute_scalar_by_signed_distance
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import compose
from shapefilters.document import Document
from shapefilters.layers import Layer
from tests.shapes import sphere, tube


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("radius", [0.8, 1.3])
def test_outside_is_positive_and_red(radius, mirror):
    ball = sphere(4)
    reference = Layer("a", ball, np.diag([mirror, 1.0, 1, 1]))
    doc = Document({0: reference, 1: Layer("b", ball, compose(radius * np.eye(3)))})
    result = compute_scalar_by_signed_distance(doc)
    assert result["mean_signed_distance"] == pytest.approx(radius - 1, abs=2e-3)
    assert ((doc[1].colors[:, 0] > doc[1].colors[:, 2]) == (radius > 1)).all()


def test_what_lies_beyond_the_reference_is_not_counted():
    doc = Document({0: Layer("short", tube(1, 3)), 1: Layer("long", tube(1.1, 6))})
    result = compute_scalar_by_signed_distance(doc)
    assert result["measured_share"] == pytest.approx(0.5, abs=0.03)
    assert result["largest_distance"] == pytest.approx(0.1, abs=0.01)


def test_a_point_cloud_is_no_reference():
    with pytest.raises(BadInput, match="no sides"):
        compute_scalar_by_signed_distance(Document({0: Layer("a", Mesh(np.eye(3))), 1: Layer("b", sphere())}))
