from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from shapefilters.core.dental.crowns import find_crowns
from shapefilters.core.dental.following import Matcher, same_teeth
from shapefilters.core.dental.naming import SURE, can_be_named, certainly, name_crowns
from shapefilters.core.dental.recovery import recover_crowns
from shapefilters.core.errors import BadInput
from shapefilters.core.icp.surface import Oriented, Surface
from shapefilters.core.transform import compose
from tests.arches import made
from tests.treatments import tooth_at

ROW = [17, 16, 15, 14, 13, 12, 11, 21, 22, 23, 24, 25, 26, 27]


@cache
def adult():
    return made(1, "permanent", spacing=0.6)


@cache
def crowns():
    return find_crowns(adult().mesh)


def sure_numbers(row, known=None):
    naming = name_crowns(row, known)
    return (naming.numbers * (naming.chances.max(axis=(1, 2)) >= SURE)).tolist()


def test_each_crown_is_found_at_its_centre():
    assert [tooth_at(adult().centres, crown.centre) for crown in crowns()] == ROW
    misses = [crown.centre - adult().centres[n] for n, crown in zip(ROW, crowns(), strict=True)]
    assert np.linalg.norm(misses, axis=1).max() < 0.5
    assert sure_numbers(crowns()) == ROW


@pytest.mark.parametrize("size", [0.85, 1.15])
def test_names_do_not_go_by_millimetres(size):
    assert sure_numbers(find_crowns(adult().transformed(compose(size * np.eye(3))).mesh)) == ROW


@pytest.mark.parametrize("seed", range(20))
def test_whichever_teeth_are_missing_no_number_is_wrong(seed):
    kept = np.sort(np.random.default_rng(seed).permutation(14)[: 13 - seed % 4])
    row = [crowns()[i] for i in kept]
    assert all(given in (0, ROW[i]) for given, i in zip(sure_numbers(row), kept, strict=True))
    assert np.count_nonzero(sure_numbers(row)) >= len(kept) - 4
    assert name_crowns(row).chances.sum(axis=(1, 2)).max() <= 1 + 1e-9


def test_a_lump_gets_no_number_and_shifts_none():
    points, normals = crowns()[1].samples
    smaller = crowns()[1].centre + 0.7 * (points - crowns()[1].centre)
    lump = replace(crowns()[1], samples=Oriented(smaller - [9, 3, 0], normals), is_tooth=0.05)
    assert sure_numbers([crowns()[0], lump, *crowns()[1:]]) == [17, 0, *ROW[1:]]


def test_lumps_do_not_make_too_few_crowns_enough():
    lumps = [replace(crown, is_tooth=0.3) for crown in crowns()[6:8]]
    assert can_be_named(crowns()[:8], {}) and not can_be_named([*crowns()[:6], *lumps], {})


def test_known_numbers_out_of_order_are_refused():
    with pytest.raises(BadInput, match="order"):
        name_crowns(crowns(), {1: certainly(13), 4: certainly(16)})


def joined(first, second):
    samples = Oriented(*map(np.vstack, zip(first.samples, second.samples, strict=True)))
    return replace(first, samples=samples, area=first.area + second.area)


@pytest.mark.parametrize("swapped", [False, True])
def test_a_crown_that_one_scan_overlooks_or_joins_to_its_neighbour_is_recovered(swapped):
    whole = crowns()
    faulty = [*whole[:2], joined(*whole[2:4]), *whole[4:9], *whole[10:]]
    rows, surfaces = (faulty, whole) if swapped else (whole, faulty), (Surface(adult().mesh),) * 2
    rows, matches = recover_crowns(rows, surfaces, Matcher(rows, surfaces, None).best())
    assert sorted((match.first, match.second) for match in same_teeth(matches)) == [(i, i) for i in range(14)]
    for row in rows:
        assert np.abs([a.centre - b.centre for a, b in zip(row, whole, strict=True)]).max() < 0.3
