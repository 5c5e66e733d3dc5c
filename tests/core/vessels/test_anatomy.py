from dataclasses import replace

import numpy as np
import pytest

from shapefilters.core.arrays import lengths
from shapefilters.core.vessels.aorta import find_aorta
from shapefilters.core.vessels.lengths import ages_mix, longest_cut
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.pipelines.demos._aortas import ARCHES, Swelling, Twig, open_wall_of, random_aorta
from tests.vessels import SOUND, USUAL, recognised


def starts_at_the_inlet(truth, aorta):
    return lengths(truth.trunk.points[[0, -1]] - aorta.centerline.trunk.points[0]).argmin() == 0


@pytest.mark.parametrize("kind", SOUND)
def test_disease_and_segmentation_leave_no_doubt(kind):
    truth, wall, aorta = recognised(1, **SOUND[kind])
    assert (aorta.variant, aorta.missing, aorta.clear_inlet, aorta.units()) == ("", "", True, ["mm"])
    assert starts_at_the_inlet(truth, aorta)
    assert starts_at_the_inlet(truth, find_aorta(wall, aorta.centerline.reversed()))


@pytest.mark.parametrize("seed", range(10))
def test_the_inlet_is_never_swapped_silently(seed):
    rng = np.random.default_rng(seed)
    truth, _, aorta = recognised(
        seed,
        ascending=rng.uniform(5, 60),
        descending=rng.uniform(5, 70),
        swellings=(Swelling(rng.uniform(55, 70), rng.uniform(12, 26), 18),),
        voxel=2.0,
    )
    assert starts_at_the_inlet(truth, aorta) or not aorta.clear_inlet


def test_a_symmetric_arch_is_in_doubt_until_its_inlet_is_given():
    twigs = tuple(Twig(at, 4.5, lean=0) for at in (-18, 0, 18))
    truth, wall, aorta = recognised(radii=(12, 12, 12), ascending=40, descending=40, sway=0, twigs=twigs)
    assert not aorta.clear_inlet
    for end in truth.trunk.points[[0, -1]]:
        told = find_aorta(wall, aorta.centerline, end + 3)
        assert told.clear_inlet
        assert told.centerline.trunk.points[0] == pytest.approx(end, abs=0.3)


@pytest.mark.parametrize(
    ("twigs", "name"),
    [
        ((), "no branches"),
        (USUAL[:1], "one branch"),
        ((USUAL[0], Twig(50, 3.0, length=7, lean=-40)), "one branch"),  # And a bump.
        (ARCHES[2], "two branches"),
        ((replace(USUAL[0], radius=7, fork=14), USUAL[2]), "bovine"),
        (ARCHES[4], "four branches"),
        ((*USUAL, Twig(27, 2.2, lean=20)), "four branches"),
    ],
)
def test_variants_are_named(twigs, name):
    assert recognised(twigs=twigs)[2].variant == name


@pytest.mark.parametrize(("seed", "stump"), [(2, 8), (3, 3), (4, 12)])
def test_a_stump_of_ascending_aorta_is_named_as_such(seed, stump):
    truth = random_aorta(seed)
    first = truth.trunk.project(truth.branches[0].points[:1])[0][0] - truth.twigs[0].radius
    trunk = truth.trunk.at(np.linspace(first - stump, truth.trunk.length, 80))
    wall = Wall.of(open_wall_of([trunk, *truth.branches], 1.8))
    centerline = trace_centerline(wall)
    for way in centerline, centerline.reversed():
        assert find_aorta(wall, way).missing == "ascending"


@pytest.mark.parametrize("change", [{}, {"descending": 30}, {"radii": (21, 16, 14)}, {"ends": "closed"}])
def test_the_size_is_the_arch_s_span_whatever_its_diameter_and_ends(change):
    assert recognised(width=80, height=40, **change)[2].size == pytest.approx(80, rel=0.03)


@pytest.mark.parametrize(
    ("factor", "units"),
    [(1, ["mm"]), (0.1, ["cm"]), (0.001, ["m"]), (0.0003, ["m"]), (0.19, ["mm", "cm"]), (20, [])],
)
def test_units_are_told_by_size(factor, units):
    assert recognised()[2].scaled(factor).units() == units


def test_a_branch_has_room_up_to_its_end_or_its_fork():
    truth, wall, aorta = recognised(1, **SOUND["forked"])
    first = aorta.centerline.vessels[aorta.branches[0]]
    assert aorta.room[1] == pytest.approx(truth.twigs[0].fork, abs=first.calibre)
    assert wall.across(first.tube, first.origin + aorta.room[1:2]).spreads < 1.1
    assert aorta.room[2:] == pytest.approx([twig.length for twig in truth.twigs[1:]], abs=1.5)


@pytest.mark.parametrize(
    ("rooms", "cut"),
    [
        ([200, 180, 150], 140),
        ([200, 180, 120.07], 120),
        ([200, 180, 130, 60], 130),  # One stunted case is set aside...
        ([200, 60], 60),  # ...but one of two is no outlier,
        ([200, 190, 180, 70, 60], 70),  # and nor are many.
        ([80, 75, 70, 65], 65),
    ],
)
def test_the_cohort_s_cut(rooms, cut):
    assert longest_cut(np.array(rooms), 140, 0.7) == cut


@pytest.mark.parametrize(("short", "cut"), [(125, 125), (110, 140)])
def test_one_case_in_ten_takes_little_off_the_rest(short, cut):
    assert longest_cut(np.array([short, *[200] * 9]), 140, 0.7, 0.85) == cut


def test_lengths_scale_only_where_ages_mix():
    assert ages_mix(np.array([30, 85, 90]))
    assert not ages_mix(np.array([60, 85, 115]))
    assert not ages_mix(np.array([52, *range(70, 120, 4), 125]))
    assert not ages_mix(np.array([25, 27, 30]))
