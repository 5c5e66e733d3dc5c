from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapefilters.core.errors import DegenerateInput
from shapefilters.core.icp import Surface, align, align_affine, align_affine_as_published, fit_affine
from shapefilters.core.icp.pairs import pair_up
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import compose, transform
from tests.core.icp.parts import part, rough
from tests.shapes import blob, random_pose, shuffled, sphere, tube


def stretch(values, seed):
    axes = Rotation.random(random_state=seed).as_matrix()
    return random_pose(seed) @ compose(axes @ np.diag(values) @ axes.T)


def test_fit_affine_recovers_the_translation_too():
    points, truth = np.random.default_rng(0).normal(5, 1, (4, 3)), stretch([1.3, 1, 0.8], 0)
    assert np.allclose(fit_affine(points, transform(truth, points)), truth)


@pytest.mark.parametrize("points", [np.eye(3), np.random.default_rng(0).normal(size=(9, 2)) @ np.eye(3)[:2]])
def test_too_few_or_coplanar_points_are_refused(points):
    with pytest.raises(DegenerateInput, match=r"coplanar|at least 4"):
        fit_affine(points, points)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", [blob, lambda seed: rough(seed)])
def test_stretches_and_axes_are_recovered_from_any_pose(shape, seed):
    mesh, truth = shape(seed=seed), stretch([1.3, 1.05, 0.85], seed)
    found = align_affine(Surface(mesh), Surface(shuffled(mesh).transformed(truth)))
    assert np.allclose(found.fit.matrix, truth, atol=1e-6)
    assert found.singular_values == pytest.approx([1.3, 1.05, 0.85])
    assert np.allclose(
        found.source_axes @ truth[:3, :3].T, found.singular_values[:, None] * found.reference_axes, atol=1e-6
    )
    assert found.fre < 1e-6 and found.overlap == 1


@pytest.mark.parametrize("seed", range(4))
def test_noise_and_other_trims_do_not_shrink_the_map(seed):
    mesh, rng = rough(seed, 5), np.random.default_rng(seed)
    a, b = (mesh.with_vertices(mesh.vertices + rng.normal(0, 0.003, mesh.vertices.shape)) for _ in range(2))
    a, b = part(a, [0, 0, 1], 0, 0.85), part(b, [1, 0, 1], 0, 0.8).transformed(stretch([1.2, 1.1, 1], seed))
    assert align_affine(Surface(a), Surface(b)).singular_values == pytest.approx([1.2, 1.1, 1], abs=1e-3)


def test_the_published_method_converges_from_rough_points():
    mesh, truth = rough(0), stretch([1.2, 1, 0.95], 0)
    picked = mesh.vertices[:12]
    start = fit_affine(picked, transform(truth, picked) + np.random.default_rng(0).normal(0, 0.05, (12, 3)))
    found = align_affine_as_published(Surface(mesh), Surface(mesh.transformed(truth)), start)
    assert found.singular_values == pytest.approx([1.2, 1, 0.95], abs=1e-4)


SQUARE = Mesh([[0, 0, 0], [1, 0, 0], [1, 2, 0], [0, 2, 0]], [[0, 1, 2], [0, 2, 3]])


@pytest.mark.parametrize(
    ("source", "reference", "start", "reason"),
    [
        (SQUARE, SQUARE, None, "coplanar"),
        (tube(), tube(1.2), None, "slide|collapsed"),
        (sphere(), sphere().transformed(stretch([1.2, 1, 1], 0)), None, "slide"),
        (rough(0), rough(0).transformed(stretch([1.1, 1, -1], 0)), None, "reflection"),
        (rough(0), rough(0).transformed(stretch([1, 1, 0.1], 0)), stretch([1, 1, 0.1], 0), "collapsed"),
        (part(rough(0), [1, 0, 0], 0, 0.55), part(rough(0), [1, 0, 0], 0.45, 1), np.eye(4), "overlap"),
    ],
)
def test_what_has_no_answer_gives_no_number(source, reference, start, reason):
    with pytest.raises(DegenerateInput, match=reason):
        align_affine(Surface(source), Surface(reference), start=start)


@pytest.mark.parametrize("model", ["similarity", "affine"])
@pytest.mark.parametrize("seed", range(3))
def test_a_flat_scrap_never_makes_a_pose_singular(monkeypatch, model, seed):
    """The margin is so wide that no processor's rounding can use it up."""
    conditions = []

    def watched(poses, *others, **options):
        conditions.append(np.linalg.cond(poses[:, :3, :3]).max())
        return pair_up(poses, *others, **options)

    monkeypatch.setattr("shapefilters.core.icp.robust.pair_up", watched)
    triangle = Mesh(np.random.default_rng(seed).normal(size=(3, 3)), [[0, 1, 2]])
    for source, reference in permutations([Surface(blob(2, seed)), Surface(triangle)]):
        assert np.isfinite(align(source, reference, model=model, samples=256).matrix).all()
    assert max(conditions) < 1000
