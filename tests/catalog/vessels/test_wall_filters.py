from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from shapefilters.catalog.mesh.surface_filters import compute_coord_by_staircase_smoothing
from shapefilters.catalog.vessels.measure_filters import get_vessel_measures
from shapefilters.catalog.vessels.vessel_filters import generate_vessel_centerline
from shapefilters.catalog.vessels.wall_filters import get_vessel_wall_flaws, meshing_mend_vessel_wall
from shapefilters.core.mesh.repair import repair
from shapefilters.core.transform import resizing, transform
from shapefilters.core.vessels.pieces import together
from shapefilters.core.vessels.tube import Tube
from shapefilters.io.meshes.vtk_arrays import isosurface
from shapefilters.marks import Marks
from shapefilters.pipelines.demos._aortas import GeneratedAorta, Swelling, wall_of
from tests.faults import hollow
from tests.masks import voxels_of
from tests.shapes import random_pose, tube
from tests.vessels import SOUND, document, generated, reasons

AORTA = GeneratedAorta(twigs=())  # Its limbs run along z, at x = −38 and 38. Its top is at z = 38.
VOXEL = 1.5


def capsule(start, end, radius):
    return Tube(np.linspace(start, end, 9), np.full(9, float(radius)))


@cache
def voxels(*others):
    mask, to_world = voxels_of([AORTA.trunk, *(capsule(*other) for other in others)], VOXEL)
    return mask, to_world, transform(to_world, np.indices(mask.shape).reshape(3, -1).T.astype(float))


def segmented(*others, without=lambda x, y, z: x < -99):
    """The aorta's mask with some capsules and without some voxels, mended, in any pose."""
    mask, to_world, points = voxels(*others)
    mask = mask & ~without(*points.T).reshape(mask.shape)
    doc = document(repair(isosurface(mask.astype("u1"), 0.5).transformed(to_world)), matrix=random_pose(1))
    compute_coord_by_staircase_smoothing(doc)
    return doc, meshing_mend_vessel_wall(doc)


def test_a_sound_wall_keeps_its_vertices():
    doc = document(mesh := generated()[1])
    assert not any(meshing_mend_vessel_wall(doc).values()) and doc.current.mesh is mesh


def test_a_gap_of_two_slices_is_bridged():
    doc, done = segmented(without=lambda x, y, z: (x < 0) & (np.abs(z + 10) < VOXEL))
    assert done["gaps_bridged"] == 1 and not get_vessel_wall_flaws(doc)["flaws"]
    found, whole = get_vessel_measures(doc), get_vessel_measures(segmented()[0])
    for name in ("centerline_length", "diameter_min", "ascending_diameter_max", "volume"):
        assert found[name] == pytest.approx(whole[name], rel=0.015)


def test_a_flap_is_filled_so_that_both_lumens_count():
    doc, done = segmented(without=lambda x, y, z: (x > 0) & (np.abs(y - 2) < 1) & (np.abs(z + 60) < 30))
    assert done["slits_filled"] and not get_vessel_wall_flaws(doc)["flaws"]
    assert get_vessel_measures(doc)["diameter_min"] == pytest.approx(2 * AORTA.radii[2], abs=0.7)


@pytest.mark.parametrize("nested", [False, True])
def test_a_wall_with_two_surfaces_gives_its_lumen(nested):
    inner, outer = (wall_of([capsule((0, 0, 0), (0, 0, 80), radius)], 1.0) for radius in (10, 12))
    doc = document(together([outer, inner.flipped()]) if nested else hollow(tube(), 0.2))
    assert meshing_mend_vessel_wall(doc)["hollow"]
    radii = np.hypot(*hollow(tube(), 0.2).vertices[:, :2].T)
    assert get_vessel_measures(doc)["diameter_mean"] == pytest.approx(
        20 if nested else 2 * radii.min(), rel=0.01
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_the_centerline_does_not_jump_where_a_vessel_touches_itself(seed):
    z = np.linspace(-30, 45, 40)
    half = np.column_stack([np.interp(z, [-30, 0, 25, 45], [10, 3.7, 15, 0]), 0 * z, z])
    truth = Tube(np.vstack([half, half[-2::-1] * [-1, 1, 1]]), np.full(79, 4.0))
    doc = document(wall_of([truth], 0.6), matrix=random_pose(seed) @ resizing(1000.0**-seed))
    assert generate_vessel_centerline(doc)["vessels"] == 1
    found = get_vessel_measures(doc)
    assert 1000**seed * found["centerline_length"] == pytest.approx(truth.length + 8, rel=0.04)
    assert 1000**seed * found["diameter_min"] == pytest.approx(8, rel=0.05)


def test_noise_gives_no_flaw_and_no_narrowing():
    truth, mesh = generated(twigs=())
    noise = np.random.default_rng(0).normal(0, 0.25, (len(mesh.vertices), 1))
    doc = document(mesh.with_vertices(mesh.vertices + noise * mesh.vertex_normals))
    meshing_mend_vessel_wall(doc)
    assert not get_vessel_wall_flaws(doc)["flaws"]
    assert get_vessel_measures(doc)["diameter_min"] == pytest.approx(2 * truth.radii[2], abs=0.7)


# Each has its capsules, the voxels that it lacks, its flaw, and roughly its place.
BROKEN = {
    "shaved top": ((), lambda x, y, z: z > 43, "shaved", (0, 0, 38)),
    "shaved back": ((), lambda x, y, z: x + z / 20 > 41, "shaved", None),
    "wide gap": ((), lambda x, y, z: (x > 0) & (np.abs(z + 70) < 9), "lost piece", (38, 0, -110)),
    "half a lumen": ((), lambda x, y, z: (x > 37) & (np.abs(z + 60) < 15), "bite", (33, 0, -60)),
    "strand": (
        (),
        lambda x, y, z: (x > 0) & (np.abs(z + 60) < 20) & (np.hypot(x - 41, y) > 4),
        "bite",
        (38, 0, -60),
    ),
    "ventricle": (
        (((-38, 0, -35), (-38, 0, -60), 10), ((-38, 0, -75), (-38, 0, -100), 24)),
        None,
        "leak",
        None,
    ),
    "atrium": (
        (((38, 0, -60), (38, 30, -60), 5), ((38, 38, -60), (38, 39, -60), 20)),
        None,
        "leak",
        (38, 38, -60),
    ),
    "vein": ((((38, 5, -60), (38, 60, -80), 10.5),), None, "leak", None),
}


@pytest.mark.parametrize("name", BROKEN)
def test_what_cannot_be_mended_goes_to_review_with_its_place(name):
    others, without, flaw, place = BROKEN[name]
    doc, _ = segmented(*others, **({"without": without} if without else {}))
    assert get_vessel_wall_flaws(doc)["flaws"] == flaw and reasons(doc)
    if place:
        assert np.linalg.norm(doc.current.find(Marks).points[flaw] - place) < 20


def test_islands_and_a_slanting_end_of_the_image_are_no_flaws():
    islands = ((0, 0, -60), (0, 0, -80), 6), ((38, 19, -40), (38, 19, -41), 4)
    doc, done = segmented(*islands, without=lambda x, y, z: z + 0.6 * y < -110)
    assert not done["gaps_bridged"] and not get_vessel_wall_flaws(doc)["flaws"]


@pytest.mark.parametrize("name", [name for name in SOUND if "aneurysm" in name or name == "coarctation"])
def test_disease_is_no_flaw(name):
    assert not get_vessel_wall_flaws(document(generated(**SOUND[name])[1]))["flaws"]


def test_a_coarctation_between_two_dilated_parts_is_no_valve():
    swellings = Swelling(-60, 24, 25), Swelling(30, 7, 6), Swelling(60, 17, 12)
    assert not get_vessel_wall_flaws(document(replace(AORTA, swellings=swellings, voxel=1.6).mesh()))["flaws"]


def test_a_narrow_arch_after_an_ascending_aneurysm_is_no_valve():
    swellings = Swelling(-55, 25, 18), Swelling(0, 12.5, 10), Swelling(35, 17, 14)
    trunk = replace(AORTA, ascending=25, descending=300, radii=(15, 13, 10), swellings=swellings).trunk
    # The descending aorta returns toward the front, so that the trunk turns far even after the arch's top.
    leaning = trunk.points - np.outer(np.clip(-40 - trunk.points[:, 2], 0, None), [0.9, 0, 0])
    assert get_vessel_wall_flaws(document(wall_of([Tube(leaning, trunk.radii)], 2.5)))["flaws"] == ""


def test_thin_arteries_in_coarse_voxels_are_smoothed():
    mask, to_world = voxels_of([capsule((0, 0, 0), (40, 70, 110), 4.5)], 3.0)
    doc = document(repair(isosurface(mask.astype("u1"), 0.5).transformed(to_world)))
    doc.current = doc.current.with_frame(space="LPS")
    assert compute_coord_by_staircase_smoothing(doc)["smoothed"]
    assert get_vessel_measures(doc)["diameter_mean"] == pytest.approx(9, abs=0.7)
