import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from shapefilters.core.arrays import dots, lengths
from shapefilters.core.backends.batches import alone
from shapefilters.core.backends.cpu import Cpu
from shapefilters.core.gpsa.contact import contact
from shapefilters.core.gpsa.patches import patches_of, thinned
from shapefilters.core.gpsa.tidy import uncrossed, unfolded
from shapefilters.core.gpsa.update import ElasticRule, PublishedRule
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.quality import folds, self_intersections
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose, transform
from tests.crowns import crown, cusp_tips, with_hole
from tests.shapes import blob, random_pose, sphere


def matched(prototype, specimen):
    return alone(ElasticRule(prototype).matching(specimen))


def test_thinning_is_even_and_the_same_in_any_pose():
    mesh = blob(4)
    seeds, owner = thinned(mesh, 0.2, alike=-np.inf)
    assert (
        pdist(mesh.vertices[seeds]).min()
        >= 0.2
        > cdist(mesh.vertices, mesh.vertices[seeds]).min(axis=1).max()
    )
    assert lengths(mesh.vertices - mesh.vertices[owner]).max() < 0.2 and {*owner} == {*seeds}
    np.testing.assert_array_equal(thinned(mesh.transformed(random_pose(1)), 0.2, alike=-np.inf)[0], seeds)


@pytest.mark.parametrize("seed", range(3))
def test_matches_are_exact_from_any_guess(seed):
    a, b = patches_of(blob(3, seed), 0.05)[1], patches_of(blob(3, seed + 1), 0.1)[1]
    squares = cdist(*(np.hstack([p.points, 0.3 * p.normals]) for p in (a, b)), "sqeuclidean")
    for found in (
        np.zeros(len(a.points), int),
        np.random.default_rng(seed).integers(len(b.points), size=len(a.points)),
    ):
        costs = Cpu().match(a, b, 0.3, found)
        np.testing.assert_array_equal(found, squares.argmin(axis=1))
        np.testing.assert_allclose(costs, squares.min(axis=1))


def test_a_surface_on_itself_does_not_move():
    mesh = crown(0)
    np.testing.assert_allclose(matched(mesh, mesh).smooth, mesh.vertices, atol=1e-9)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_cusps_go_to_cusps(seed):
    source, target = crown(0, 2500), crown(seed, 2500)
    tips = Tree(source).nearest(cusp_tips(0))
    fitted = lengths(tips.interpolate(matched(source, target).vertices) - cusp_tips(seed))
    nearest = lengths(tips.interpolate(PublishedRule(source).match(target).vertices) - cusp_tips(seed))
    assert fitted.mean() < 0.025 * source.radius
    assert fitted.mean() < nearest.mean() / 2


def test_the_fit_follows_pose_and_unit():
    source, target, motion = crown(0, 2500), crown(1, 2500), random_pose(3) @ compose(1e-3 * np.eye(3))
    moved = matched(source.transformed(motion), target.transformed(motion)).smooth
    gaps = lengths(transform(np.linalg.inv(motion), moved) - matched(source, target).smooth)
    assert gaps.max() < 1e-3 * source.radius


def test_a_thin_plate_keeps_its_thickness_where_nearest_vertices_collapse_it():
    plate = sphere(4).with_vertices(sphere(4).vertices * [1.3, 1, 0.04])
    specimens = [plate.with_vertices(plate.vertices + np.array([0, 0, lift])) for lift in (-0.12, 0.12)]

    def thickness(rule):
        return np.ptp(rule.mean([alone(rule.matching(specimen)) for specimen in specimens]).vertices[:, 2])

    assert thickness(ElasticRule(plate)) == pytest.approx(0.08, rel=0.1)
    assert thickness(PublishedRule(plate)) < 0.02


def test_a_hole_is_marked_and_attracts_nothing():
    mesh = blob(4)
    centre = mesh.vertices[100]
    match = matched(mesh, with_hole(mesh, centre, 0.5))
    away = lengths(mesh.vertices - centre)
    assert not match.observed[away < 0.4].any()
    assert match.observed[away > 0.55].all()
    assert lengths(match.vertices - mesh.vertices).max() < 0.02


def test_offsets_never_turn_a_face_over():
    mesh = sphere(3)
    offsets = np.zeros_like(mesh.vertices)
    offsets[::50] = 0.3 * np.cross(mesh.vertices[::50], [0.6, 0, 0.8])
    assert len(folds(mesh.with_vertices(mesh.vertices + offsets)))
    moved = mesh.with_vertices(mesh.vertices + unfolded(mesh, offsets, np.zeros(len(offsets), bool)))
    assert (dots(moved.face_normals, mesh.face_normals) > 0).all()


def test_sheets_that_came_to_cross_are_parted_there_alone():
    ball = sphere(3)
    count = len(ball.vertices)
    shell = Mesh(
        np.vstack([ball.vertices, 0.97 * ball.vertices]), np.vstack([ball.faces, ball.faces + count])
    )
    vertices = 1.1 * shell.vertices
    vertices[count + 7] = 1.06 * vertices[count + 7] + [0.01, 0.02, 0]
    crossed = shell.with_vertices(vertices)
    assert self_intersections(crossed).any()
    parted = uncrossed(crossed, shell)
    assert not self_intersections(parted).any()
    assert (lengths(parted.vertices - vertices) > 1e-12).mean() < 0.05


def test_rounding_does_not_decide_what_a_sharp_edge_faces():
    lens = blob(3).with_vertices(blob(3).vertices * [1, 1, 0.03])
    around = lens.with_vertices(lens.vertices * 1.04 + [0, 0, 0.004])
    seen = [
        contact(around.transformed(pose), lens.transformed(pose)).observed
        for pose in map(random_pose, range(4))
    ]
    assert (seen == seen[0]).all()
