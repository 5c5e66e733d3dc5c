"""Whole aortas are told from their parts, also where the descending aorta winds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapefilters.core.errors import BadInput
from shapefilters.core.vessels.aorta import find_aorta
from shapefilters.core.vessels.centerline import Centerline, Vessel
from shapefilters.core.vessels.lengths import WIDEST_ARCH
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall
from shapefilters.pipelines.demos._aortas import GeneratedAorta, wall_of

AORTA = GeneratedAorta(ascending=50, descending=300, twigs=())
TOP = 50 + np.pi * 19


def found(trunk, **options):
    return find_aorta(Wall.of(wall_of([trunk], 3.5)), Centerline((Vessel(trunk),)), **options)


def winding(seed):
    """The trunk with a bend of 70 to 120° in its descending part, which then resumes its way."""
    rng, trunk = np.random.default_rng(seed), AORTA.trunk
    places = (trunk.along[1:] - TOP - rng.uniform(170, 220)) / rng.uniform(25, 40)
    angles = np.radians(rng.uniform(35, 60)) * places * np.exp((1 - places**2) / 2)
    axis = np.array([np.cos(around := rng.uniform(0, 2 * np.pi)), np.sin(around), 0])
    steps = Rotation.from_rotvec(angles[:, None] * axis).apply(np.diff(trunk.points, axis=0))
    return Tube(np.cumsum(np.vstack([trunk.points[0], steps]), axis=0), trunk.radii)


@pytest.mark.parametrize("seed", range(8))
def test_a_kink_is_not_taken_for_the_arch(seed):
    trunk = winding(seed)
    whole = found(trunk.reversed() if seed % 2 else trunk)
    assert (whole.missing, whole.clear_inlet) == ("", True)
    assert whole.apex == pytest.approx(TOP, abs=12)
    try:
        assert found(trunk.between(TOP + 70, trunk.length)).missing
    except BadInput as error:
        assert "no aortic arch" in str(error)


@pytest.mark.parametrize(
    ("start", "end", "missing"),
    [(-60, 300, ""), (-30, 300, "ascending"), (-15, 300, "ascending"), (-100, 45, "descending")],
)
def test_a_missing_limb_is_named(start, end, missing):
    aorta = found(AORTA.trunk.between(TOP + start, TOP + end))
    assert aorta.missing == missing if aorta.clear_inlet else aorta.missing and end < 100


@pytest.mark.parametrize("way", [1, -1])
def test_an_image_s_axes_tell_the_inlet_of_a_symmetric_arch(way):
    even = replace(AORTA, descending=50, radii=(13, 13, 13)).trunk
    trunk = Tube(even.points[:, [1, 0, 2]] * [way, way, 1], even.radii)
    assert not found(trunk).clear_inlet
    told = found(trunk, lps=True)
    assert told.clear_inlet and told.centerline.trunk.points[0, 1] < 0


def hooked(turns):
    """A trunk of arcs, each given by its length and the degrees that it turns."""
    along = np.r_[0, np.cumsum([length for length, _ in turns])]
    places = np.arange(0, along[-1], 3.0)
    angles = np.radians(np.interp(places, along, np.r_[0, np.cumsum([turn for _, turn in turns])]))
    steps = 3 * np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])
    return Tube(np.cumsum(steps, axis=0), np.interp(places, [0, along[-1]], [16, 10]))


def test_a_descending_aorta_that_swings_forward_does_not_draw_the_apex_down():
    aorta = found(hooked([(50, 10), (150, 160), (130, 60), (150, 0)]))
    held = aorta.within(WIDEST_ARCH)
    assert held.span == pytest.approx(WIDEST_ARCH) and not held.missing
    assert held.apex < aorta.apex - 5 and held.anchor("apex", 140) == pytest.approx(125, abs=15)
    assert held.descending + held.room[0] == pytest.approx(aorta.descending + aorta.room[0])
    assert held.scaled(0.1).anchor("apex", 14) == pytest.approx(held.anchor("apex", 140) / 10, abs=0.01)


def test_a_short_cohort_does_not_draw_the_apex_into_the_ascending_aorta():
    aorta = found(hooked([(110, 140), (110, 70), (200, 30)])).within(WIDEST_ARCH)
    for reach in (85, 100, 120):
        assert aorta.anchor("apex", reach) == pytest.approx(aorta.apex, abs=30)


def test_an_apex_beyond_any_ascending_aorta_is_doubted():
    assert found(hooked([(150, 0), (170, 180), (300, 0)])).within(WIDEST_ARCH).missing == "arch"


def test_a_stump_of_wide_descending_aorta_is_not_silently_taken_for_the_ascending():
    aorta = found(replace(AORTA, ascending=65, descending=3, radii=(12.3, 14, 15.7)).trunk)
    assert not aorta.clear_inlet


def test_a_small_bulb_at_the_far_end_is_no_root():
    trunk = replace(AORTA, ascending=35, descending=75, radii=(17, 13, 10)).trunk
    places = np.linspace(0, trunk.length, 200)
    bulb = np.interp(trunk.length - places, [0, 8, 16, 24], [0.7, 1.15, 0.95, 1])
    aorta = found(Tube(trunk.point_at(places), trunk.radius_at(places) * bulb))
    assert aorta.clear_inlet and aorta.centerline.trunk.radii[5] > 15
