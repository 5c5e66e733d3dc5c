import numpy as np
import pytest

from shapefilters.core.mesh.repair import manifold, repair
from shapefilters.core.mesh.shells import drop_far_islands, drop_inner_shells, drop_lining
from tests.faults import ball, hollow, inner_surface, together
from tests.shapes import blob, random_pose, sphere, tube

BONE = blob(3)


@pytest.mark.parametrize("outer", [BONE, BONE.flipped(), tube()], ids=["closed", "inside out", "open"])
@pytest.mark.parametrize("seed", range(3))
def test_what_is_enclosed_goes_in_any_pose_and_order(outer, seed):
    shell, pose = inner_surface(repair(outer), 0.1), random_pose(seed)
    inside = together(ball(outer.centroid, 0.2), shell.flipped() if seed else shell)
    kept = drop_inner_shells(manifold(together(inside, outer).transformed(pose)))
    assert np.array_equal(kept.vertices, outer.transformed(pose).vertices)


def test_a_cavity_goes_even_if_it_has_more_area_than_the_bone():
    spiky = sphere(3).vertices * np.random.default_rng(0).uniform(0.2, 0.9, (642, 1))
    cavity = sphere(3).with_vertices(spiky)
    assert cavity.area > sphere().area
    assert drop_inner_shells(manifold(together(cavity, sphere()))).area == pytest.approx(sphere().area)


def test_neighbours_stay():
    dish = sphere().submesh(sphere().face_centres[:, 2] < 0)[0]
    for first, second in (
        (sphere(), ball([0.9, 0, 0], 0.3)),  # A tooth in its jaw.
        (sphere(), ball([0.8, 0.8, 0.8], 0.1)),  # In its box, but outside.
        (dish, ball([0, 0, -0.5], 0.2)),  # A wide open piece has no inside.
    ):
        both = manifold(together(first, second))
        assert drop_inner_shells(both) is both and drop_far_islands(both) is both


def test_a_far_piece_goes_only_if_it_is_small():
    assert len(drop_far_islands(manifold(together(ball([4, 0, 0], 0.3), BONE))).faces) == len(BONE.faces)
    pair = manifold(together(ball([4, 0, 0], 0.8), BONE))
    assert drop_far_islands(pair) is pair


@pytest.mark.parametrize("thickness", [0.03, 0.3])
def test_a_hollow_tube_loses_its_lining_and_keeps_its_whole_outside(thickness):
    pipe, pose = tube(length=12), random_pose(1)
    outside = drop_lining(repair(hollow(pipe, thickness).transformed(pose))).transformed(np.linalg.inv(pose))
    ends = np.pi * 2 * (1 - (1 - thickness) ** 2)
    assert len(outside.rims) == 2 and outside.area == pytest.approx(pipe.area + ends, rel=0.01)


@pytest.mark.parametrize("solid", [BONE, tube()], ids=["closed", "open"])
def test_a_single_surface_has_no_lining(solid):
    assert drop_lining(solid) is solid
