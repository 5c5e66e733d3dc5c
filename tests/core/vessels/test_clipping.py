from dataclasses import replace

import numpy as np
import pytest

from shapefilters.core.arrays import lengths, normalised
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.mesh.quality import folds, self_intersections
from shapefilters.core.search import Tree
from shapefilters.core.vessels import tube
from shapefilters.core.vessels.aorta import find_aorta
from shapefilters.core.vessels.clipping import clip_aorta
from shapefilters.core.vessels.cutting import cut
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall
from shapefilters.pipelines.demos._aortas import ARCHES, wall_of
from tests.vessels import SOUND, USUAL, generated, off_axis, recognised


def clipped(mesh, trunk=120, branch=15):
    wall = Wall.of(mesh)
    return clip_aorta(wall, find_aorta(wall, trace_centerline(wall)), trunk, branch)


def outside(mesh, tubes):
    return tube.outside(tubes, mesh.vertices)


@pytest.mark.parametrize("kind", SOUND)
def test_a_clipped_wall_has_five_flat_rims_and_nothing_else(kind):
    _, wall, aorta = recognised(1, **SOUND[kind])
    result = clip_aorta(wall, aorta, 140, 18)
    mesh = result.mesh
    assert (len(mesh.rims), result.mesh.handles, mesh.components.max()) == (5, 0, 0)
    assert not self_intersections(mesh).any()
    for rim in mesh.rims:
        offsets = mesh.vertices[rim] - mesh.vertices[rim].mean(axis=0)
        assert np.linalg.svd(offsets, compute_uv=False)[2] < 1e-6


def test_cuts_lie_at_their_lengths_on_the_true_vessels():
    truth, wall, aorta = recognised(twigs=tuple(replace(twig, lean=0) for twig in USUAL))
    result = clip_aorta(wall, aorta, 100, 15, inlet_trim=12)
    feet = [truth.trunk.project(branch.points[:1])[0][0] for branch in truth.branches]
    expected = [truth.trunk.point_at(12), truth.trunk.point_at(feet[-1] + 100)]
    expected += [
        b.point_at(truth.trunk.radius_at(at) + 15) for b, at in zip(truth.branches, feet, strict=True)
    ]
    assert result.names == ("inlet", "descending", "brachiocephalic", "left_carotid", "left_subclavian")
    assert result.lengths == pytest.approx([100, 15, 15, 15])
    assert lengths(result.centres - expected).max() < 1.5
    assert Tree(wall.mesh).nearest(result.mesh.vertices).distance.max() < 1e-9


@pytest.mark.parametrize("slant", [0, 0.6])
def test_a_capped_inlet_is_opened_where_it_was_segmented(slant):
    truth, wall, _ = recognised()
    point, normal = truth.trunk.point_at(14), normalised(np.array([slant, 0, -1.0]))
    opened = cut(wall.mesh, wall.sections(point[None], normal[None]))[0]
    for mesh in (opened, close_holes(opened, opened.rims)):
        result = clipped(mesh)
        rim = min(result.mesh.rims, key=lambda rim: lengths(result.mesh.vertices[rim[0]] - point))
        assert np.abs((result.mesh.vertices[rim] - point) @ normal).max() < 0.1


def test_a_cap_on_a_root_aneurysm_is_all_that_is_taken_off():
    truth, wall, aorta = recognised(1, **SOUND["capped root aneurysm"])
    assert clip_aorta(wall, aorta, 100, 15).centres[0, 2] == pytest.approx(-truth.ascending, abs=0.3)


def test_branches_may_touch_beyond_their_cuts():
    twigs = (replace(USUAL[0], at=-26, lean=48, length=50), replace(USUAL[1], lean=4, length=70), USUAL[2])
    truth, wall, aorta = recognised(twigs=twigs, ends="closed", width=80, height=40)
    assert len(wall.mesh.vertices) - len(wall.mesh.edges) + len(wall.mesh.faces) == 0
    result = clip_aorta(wall, aorta, 100, 12)
    assert (aorta.variant, result.mesh.handles) == ("", 0)
    assert off_axis(result.centres[2:], truth.branches).max() < 0.2


def test_side_branches_go_without_a_trace():
    truth, wall, aorta = recognised(1, **SOUND["side branches"])
    mesh = clip_aorta(wall, aorta, 120, 15).mesh
    away = mesh.submesh(outside(mesh, truth.branches[:3])[mesh.faces[:, 0]] > 5)[0]
    assert np.abs(outside(away, [truth.trunk])).max() < 0.6
    assert not len(folds(away))


def test_a_thread_goes():
    truth, _ = generated()
    start = truth.trunk.point_at(170) + np.array([0, truth.trunk.radius_at(170), 0])
    thread = Tube(start + np.linspace(0, 9, 4)[:, None] * [0, 1, 0], np.full(4, 0.75))
    mesh = wall_of([truth.trunk, *truth.branches, thread], 0.9)
    assert outside(mesh, [truth.trunk, *truth.branches]).max() > 8
    assert outside(clipped(mesh).mesh, [truth.trunk, *truth.branches]).max() < 1.5


def test_a_bypass_goes_at_both_ends():
    truth, _ = generated()
    angles = np.linspace(0, np.pi, 20)[:, None]
    arc = truth.trunk.point_at(190 + 30 * np.cos(angles[:, 0])) + np.sin(angles) * [0, 35, 0]
    result = clipped(wall_of([truth.trunk, *truth.branches, Tube(arc, np.full(20, 3.0))], 1.3), trunk=140)
    assert result.mesh.handles == 0
    assert outside(result.mesh, [truth.trunk, *truth.branches]).max() < 1.5


def test_side_holes_are_closed_in_the_wall_s_own_curve():
    truth, mesh = generated()
    centre = truth.trunk.point_at(170) + np.array([0, truth.trunk.radius_at(170), 0])
    result = clipped(mesh.submesh(lengths(mesh.face_centres - centre) > 5)[0])
    near = result.mesh.submesh(lengths(result.mesh.face_centres - centre) < 8)[0]
    assert len(result.mesh.rims) == 5
    assert result.largest_hole == pytest.approx(10, rel=0.15)
    assert np.abs(outside(near, [truth.trunk])).max() < 0.3


@pytest.mark.parametrize("count", ARCHES)
def test_the_trunk_alone_is_a_smooth_tube(count):
    truth, wall, aorta = recognised(twigs=ARCHES[count])
    result = clip_aorta(wall, aorta, 120, None)
    assert result.names == ("inlet", "descending")
    assert (len(result.mesh.rims), result.mesh.handles, len(folds(result.mesh))) == (2, 0, 0)
    assert np.abs(outside(result.mesh, [truth.trunk])).max() < 1.2


def test_an_inlet_cannot_be_trimmed_into_the_arch():
    _, wall, aorta = recognised()
    with pytest.raises(BadInput, match="too short to trim"):
        clip_aorta(wall, aorta, 100, 15, inlet_trim=90)
