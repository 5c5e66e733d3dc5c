import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from shapefilters.core.errors import DegenerateInput
from shapefilters.core.procrustes.generalised import fit_to_mean, spread, superimpose
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import scale_of, transform
from tests.shapes import blob, random_pose

SHAPES = np.array([blob(2, seed).vertices * (1 + seed / 10) for seed in range(6)])
POSED = [transform(random_pose(seed), shape) for seed, shape in enumerate(SHAPES)]


def placed(fit, shapes):
    return np.array([transform(matrix, shape) for matrix, shape in zip(fit.matrices, shapes, strict=True)])


def test_no_rotation_brings_any_shape_closer_to_the_mean():
    fit = superimpose(POSED)
    shapes = placed(fit, POSED)
    assert np.allclose(shapes.mean(axis=0), fit.mean)
    for shape, matrix in zip(shapes, fit.matrices, strict=True):
        turn = orthogonal_procrustes(shape - shape.mean(axis=0), fit.mean - fit.mean.mean(axis=0))[0]
        assert np.allclose(turn, np.eye(3), atol=1e-6) and scale_of(matrix) == pytest.approx(1)


@pytest.mark.parametrize("scaling", [False, True])
def test_pose_and_order_change_no_distance(scaling):
    plain = placed(superimpose(SHAPES, scaling=scaling), SHAPES)
    other = placed(superimpose(POSED[::-1], scaling=scaling), POSED[::-1])[::-1]
    assert np.allclose(*(np.linalg.norm(shapes - shapes[0], axis=2) for shapes in (plain, other)), atol=1e-5)
    assert (np.ptp([spread(shape) for shape in plain]) < 1e-9) == scaling


def test_unobserved_points_have_no_say():
    shapes, observed = np.array([SHAPES[0]] * 3), np.ones((3, len(SHAPES[0])), bool)
    shapes[1, :30], observed[1, :30] = 99, False
    assert np.allclose(superimpose(shapes, observed=observed).matrices, np.eye(4), atol=1e-9)


def test_a_mirror_image_is_not_reached_and_a_line_is_refused():
    assert np.linalg.det(fit_rigid(SHAPES[0], SHAPES[0] * [1, 1, -1])) == pytest.approx(1)
    with pytest.raises(DegenerateInput):
        fit_rigid(np.outer(range(5), [1, 2, 3.0]), SHAPES[0][:5])


@pytest.mark.parametrize("scaling", [False, True])
def test_shapes_with_holes_settle_where_each_would_be_laid_alone(scaling):
    observed = np.random.default_rng(0).random(SHAPES.shape[:2]) > 0.3
    observed[:, :5] = False
    fit = superimpose(POSED, observed=observed, scaling=scaling)
    assert fit.rounds < 30
    for shape, seen, matrix in zip(POSED, observed, fit.matrices, strict=True):
        assert matrix == pytest.approx(fit_to_mean(shape, fit.mean, observed=seen, scaling=scaling), abs=1e-4)
