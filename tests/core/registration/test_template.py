import pickle

import numpy as np
import pytest

from shapefilters.core.arrays import lengths
from shapefilters.core.compute import thread_map
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.quality import distances, folds, self_intersections
from shapefilters.core.mesh.repair import repair
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.registration import Template, register
from shapefilters.core.registration.untangle import untangled
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose, transform
from shapefilters.io.meshes import read_mesh
from tests.aortas import KINDS, true_ends, wall
from tests.data import DATA, needs_data
from tests.shapes import blob, random_pose, shuffled, sphere, tube


def assert_clean_fit(fit, target, mean, largest):
    found = distances(fit.surface, repair(target))
    assert found.mean_distance < mean
    assert found.hausdorff < largest
    assert not len(folds(fit.surface))
    assert not self_intersections(fit.surface).any()


def joined(first, second):
    faces = np.vstack([first.faces, second.faces + len(first.vertices)])
    return Mesh(np.vstack([first.vertices, second.vertices]), faces)


def soup(mesh):
    return Mesh(mesh.vertices[mesh.faces].reshape(-1, 3), np.arange(mesh.faces.size).reshape(-1, 3))


def as_saved(mesh):
    return Mesh(mesh.vertices.astype(np.float32), mesh.faces)


@pytest.fixture(scope="module")
def template():
    return Template(wall(0, vertices=20_000))


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS, 1)))
def test_aortas_fit_closely_and_cleanly_with_each_end_on_its_partner(template, seed, kind):
    target = wall(seed, kind, 20_000)
    fit = template.register(target)
    assert_clean_fit(fit, target, 0.03, 1.0)
    source, moved = template.mesh, template.mesh.with_vertices(fit.vertices)
    for rim in source.rims:
        end = lengths(true_ends(source).centres - source.vertices[rim].mean(axis=0)).argmin()
        # By length, since a rim's vertices are not evenly spaced.
        starts, stops = moved.vertices[rim], moved.vertices[np.roll(rim, 1)]
        centre = np.average((starts + stops) / 2, axis=0, weights=lengths(stops - starts))
        assert lengths(centre - true_ends(target).centres[end]) < 0.05


@needs_data
@pytest.mark.parametrize(("name", "millimetre"), [("coarctation.stl", 1), ("graft.stl", 1e-3)])
def test_an_adult_fits_the_raw_walls_of_children(name, millimetre):
    source, target = (read_mesh(DATA / "aorta/real" / file) for file in ("published_template.vtp", name))
    assert_clean_fit(register(source, target), target, 0.03 * millimetre, millimetre)


def test_a_surface_stays_where_it_is_on_itself(template):
    assert lengths(template.register(template.mesh).vertices - template.mesh.vertices).mean() < 0.05


def test_a_known_smooth_warp_is_recovered_better_than_by_the_nearest_points(template):
    source = template.mesh
    warped = source.with_vertices(1.1 * source.vertices + 4 * np.sin(source.vertices[:, [2, 0, 1]] / 50))
    best_start = transform(fit_rigid(source.vertices, warped.vertices, scaling=True), source.vertices)
    nearest = Tree(warped).nearest(best_start).interpolate(warped.vertices)
    error = lengths(template.register(shuffled(warped)).vertices - warped.vertices).mean()
    assert error < 0.7 * lengths(nearest - warped.vertices).mean()


@pytest.mark.parametrize("seed", range(3))
def test_pose_unit_and_vertex_order_change_nothing(seed):
    source, target = wall(0), wall(seed + 1)
    pose, order = compose(np.eye(3) / 1000) @ random_pose(seed), np.random.default_rng(seed).permutation(6000)
    other = Mesh(source.vertices[order], np.argsort(order)[source.faces]).transformed(random_pose(seed + 9))
    again = register(as_saved(other), as_saved(shuffled(target, seed).flipped().transformed(pose)))
    assert (
        lengths(
            transform(np.linalg.inv(pose), again.vertices) - register(source, target).vertices[order]
        ).mean()
        < 0.05
    )


def test_threads_and_copies_give_the_same_bits():
    template, targets = Template(wall(0)), [wall(1), wall(2), wall(3)]
    copy = pickle.loads(pickle.dumps(template))
    for target, fit in zip(targets, thread_map(template.register, targets), strict=True):
        assert np.array_equal(copy.register(target).vertices, fit.vertices)


def cap(mesh):
    return mesh.submesh(mesh.face_normals[:, 2] > 0.5)[0]


def two_blobs(shift):
    return joined(blob(4), blob(4, 2).transformed(compose(0.6 * np.eye(3), shift)))


PAIRS = {
    "closed": lambda: (blob(4), blob(4, 1)),
    "coarse target": lambda: (blob(4), blob(2, 1)),
    "stretched": lambda: (sphere(4), sphere(4).transformed(compose(np.diag([2, 1, 0.7])))),
    "tubes": lambda: (tube(), tube(2, 9, 50, 60)),
    "sheet that faces the other way": lambda: (cap(blob(5)), cap(blob(5)).flipped()),
    "two pieces": lambda: (two_blobs([3, 0, 0]), two_blobs([3.2, 0.6, 0])),
    "unwelded": lambda: (soup(blob(4)), soup(blob(4, 1))),
}


@pytest.mark.parametrize("name", PAIRS)
def test_any_pair_of_surfaces_fits_from_any_pose_and_scale(name):
    source, target = PAIRS[name]()
    target = target.transformed(random_pose(3) @ compose(40 * np.eye(3)))
    fit = register(source, target)
    assert_clean_fit(fit, target, 0.003 * target.radius, 0.05 * target.radius)
    assert Tree(fit.surface.vertices).nearest(fit.vertices).distance.max() < 1e-9 * target.radius
    assert len(fit.vertices) == len(source.vertices)


def test_a_hole_in_the_target_is_bridged_and_draws_nothing_to_its_rim():
    whole = blob(5)
    holed = whole.submesh(lengths(whole.face_centres - whole.vertices[5]) > 0.4)[0]
    assert lengths(Template(whole).register(holed, align=False).vertices - whole.vertices).max() < 0.03


def test_flipped_faces_are_mended_and_the_rest_stays():
    mesh = blob(4)
    points, (tail, head) = mesh.vertices.copy(), mesh.edges[100]
    points[tail] += 1.4 * (points[head] - points[tail])
    assert len(folds(mesh.with_vertices(points)))
    mended, left = untangled(mesh.with_vertices(points), lambda: np.zeros(len(mesh.faces), bool))
    assert (left, len(folds(mended)), self_intersections(mended).sum()) == (0, 0, 0)
    assert (lengths(mended.vertices - mesh.vertices) > 0).sum() < 100


def dust():
    mesh = soup(blob(4))
    centres = np.repeat(mesh.face_centres, 3, axis=0)
    return mesh.with_vertices((mesh.vertices + 9 * centres) / 10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Mesh(blob().vertices), "point clouds"),
        (lambda: blob().with_vertices(blob().vertices * [1, 0, 0]), "no area"),
        (lambda: blob().with_vertices(blob().vertices * [1, 1, np.nan]), "not finite"),
        (dust, "small pieces"),
    ],
)
def test_what_is_no_surface_is_refused(make, message):
    for pair in ((make(), blob()), (blob(), make())):
        with pytest.raises(BadInput, match=message):
            register(*pair)
