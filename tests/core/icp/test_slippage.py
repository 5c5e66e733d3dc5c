import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapefilters.core.arrays import lengths
from shapefilters.core.icp import Surface, align, align_as_published
from shapefilters.core.icp.robust import SampledPair
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import compose, transform
from tests.shapes import blob, random_pose

TURN = compose(Rotation.from_euler("z", 15, degrees=True).as_matrix(), np.array([0.4, -0.3, 0]))


def in_outline(points):
    return (points[:, 0] < 3) | (points[:, 1] < 4) & (points[:, 0] < 8)


def cloud(seed, noise=0.0):
    rng = np.random.default_rng(seed)
    points = np.column_stack([rng.uniform(0, 10, (4000, 2)), rng.normal(0, noise, 4000)])
    return Mesh(points[in_outline(points)])


def sheet(keep=in_outline, bend=None):
    x, y = (axis.ravel() for axis in np.mgrid[0:10:31j, 0:10:31j])
    g = np.arange(len(x)).reshape(31, 31)
    faces = np.stack([g[:-1, :-1], g[1:, :-1], g[1:, 1:], g[:-1, :-1], g[1:, 1:], g[:-1, 1:]], -1)
    flat = Mesh(np.column_stack([x, y, 0 * x]), faces.reshape(-1, 3))
    bent = np.column_stack([bend * np.sin(x / bend), y, bend * np.cos(x / bend)]) if bend else flat.vertices
    return flat.with_vertices(bent).submesh(keep(flat.face_centres))[0]


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.parametrize(
    ("source", "reference", "tolerance"),
    [
        (cloud(0), cloud(0), 1e-3),
        (cloud(0, 0.02), cloud(1, 0.02), 0.25),
        (sheet(), sheet(), 0.05),
        (sheet(bend=5), sheet(bend=5), 0.1),
    ],
    ids=["one cloud", "noisy clouds", "plane", "cylinder"],
)
def test_the_outline_fixes_what_the_faces_leave_open(source, reference, tolerance, search):
    pose = random_pose(3)
    source, truth = source.transformed(pose), pose @ TURN @ np.linalg.inv(pose)
    fit = align(
        Surface(source), Surface(reference.transformed(pose @ TURN)), start=None if search else np.eye(4)
    )
    assert (
        lengths(transform(fit.matrix, source.vertices) - transform(truth, source.vertices)).max() < tolerance
    )
    assert fit.converged and not fit.loose


def test_a_pose_that_nothing_fixes_is_ambiguous():
    part, whole = (
        Surface(sheet(lambda points: points[:, 1] > 6)),
        Surface(sheet(lambda points: points[:, 1] > 0)),
    )
    assert align(part, whole, start=TURN).ambiguous
    assert align_as_published(whole, whole, start=TURN).ambiguous


def test_an_affine_map_stops_before_it_flattens_a_shape():
    plane = Surface(sheet().transformed(compose(np.eye(3) / 3, np.array([-1.0, -1, 0]))))
    poses, converged = SampledPair(Surface(blob(2)), plane, 256, exact=True).refine(
        np.eye(4)[None], "affine", 500, 0.0
    )
    assert 20 < np.linalg.cond(poses[0, :3, :3]) <= 100 and not converged[0]
