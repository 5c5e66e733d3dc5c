"""Whole aortas are told from their parts, also where the descending aorta winds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapefilters.core.errors import BadInput
from shapefilters.core.vessels.aorta import find_aorta
from shapefilters.core.vessels.centerline import Centerline, Vessel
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
