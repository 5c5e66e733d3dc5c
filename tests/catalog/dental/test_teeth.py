"""Teeth are named, followed and measured, on generated arches whose true change is known."""

from functools import cache

import numpy as np
import pytest

from shapefilters.catalog.dental.crown_filters import compute_scalar_by_tooth_number
from shapefilters.catalog.dental.map_filters import generate_palatal_expansion_maps
from shapefilters.catalog.dental.picks import tooth_numbers
from shapefilters.core.dental.measures import length_of
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import compose, transform
from shapefilters.document import Document
from shapefilters.io.meshes import read_mesh
from shapefilters.layers import Layer
from shapefilters.marks import Marks
from tests.arches import extracted, made, real
from tests.casts import BASES, based, compared, measured, named
from tests.data import DATA, needs_data
from tests.shapes import random_pose
from tests.treatments import TREATMENTS, expanded, tooth_at, treat


def adult():
    return made(1, "permanent", spacing=0.6)


@cache
def treated(treatment):
    seed = list(TREATMENTS).index(treatment)
    return treat(adult(), treatment, 15_000).measure(seed, (1, (1, 0.1, 0.001)[seed % 3]))


def teeth_of(result):
    return {row["tooth"]: row for row in result["teeth"]}


def assert_right(found):
    assert found.result["status"] == "ok" and not found.wrong
    assert np.max(list(found.width_errors.values())) < 0.2
    first, second = found.pair.centres
    assert found.crown_errors.keys() == first.keys() & second.keys()
    assert (np.max(list(found.crown_errors.values()), axis=0) < [0.2, 1.5]).all()


@pytest.mark.parametrize("treatment", TREATMENTS)
def test_each_crown_is_followed_through_a_treatment(treatment):
    found = treated(treatment)
    assert_right(found)
    assert found.result["expansion_low"] < found.pair.expansion < found.result["expansion_high"]


@needs_data
@pytest.mark.parametrize(("name", "treatment"), [("upper_04", "extract"), ("lower_04", "high_canines")])
def test_real_arches_of_both_jaws(name, treatment):
    found = treat(real(name), treatment, 15_000).measure()
    assert_right(found)
    assert found.result["arch"] == name[:5]


@needs_data
def test_an_upper_and_a_lower_arch_are_no_pair():
    with pytest.raises(BadInput):
        measured(real("upper_04").mesh, real("lower_04").mesh)


def test_a_tooth_in_one_scan_alone_is_reported_so_and_gives_no_width():
    for treatment, numbers, visit, width in (
        ("extract", (14, 24), "before", "first_premolar"),
        ("erupt", (13, 17, 23, 27), "after", "canine"),
    ):
        result = treated(treatment).result
        alone = {n: row["found_in"] for n, row in teeth_of(result).items() if row["found_in"] != "both"}
        assert alone == dict.fromkeys(numbers, visit)
        assert np.isnan(result[f"{width}_width_change"])
        assert f"{numbers[0]} is in the '{visit}' scan alone" in result["teeth_note"]


def ending_within(arch, place, left):
    """The mesh, with only so many mm of the teeth in a place, and nothing behind."""
    x, y, _ = arch.mesh.face_centres.T
    ends = [y[arch.teeth == number].max() - left for number in arch.at(place)]
    return arch.mesh.submesh(y > np.interp(x, [-5, 5], ends))[0]


@pytest.mark.parametrize(
    ("name", "place", "left"),
    [
        (None, 6, 4),
        pytest.param("upper_06", 6, 4, marks=needs_data),
        pytest.param("upper_08", 7, 3, marks=needs_data),
        pytest.param("lower_06", 6, 4, marks=needs_data),
    ],
)
def test_a_molar_that_one_scan_ends_within_is_one_tooth(name, place, left):
    pair = treat(real(name), "tip") if name else treated("tip").pair
    before, after = pair.scans
    result = measured(before.mesh, ending_within(after, place, left))
    rows = teeth_of(result)
    assert rows.keys() - {None} == before.centres.keys()
    for number in before.at(place):
        centre = [rows[number][f"before_{axis}"] for axis in "xyz"]
        assert rows[number]["found_in"] == "both" and centre == pytest.approx(before.centres[number], abs=0.7)
    assert result["molar_width_change"] == pytest.approx(pair.width_change(before.at(6)), abs=0.15)


def test_molars_that_both_scans_end_within_give_no_width():
    scans = treated("tip").pair.scans
    result = measured(*(ending_within(scan, 6, 6) for scan in scans))
    assert np.isnan(result["molar_width_before"]) and "both scans end within 16" in result["teeth_note"]
    assert np.isfinite(result["second_premolar_width_change"])


def test_movements_have_the_orthodontist_s_signs_on_both_sides():
    tipped, turned, distal = (teeth_of(treated(name).result) for name in ("tip", "derotate", "distalise"))
    for molar in 16, 26:
        assert tipped[molar]["buccal"] == pytest.approx(2, abs=0.25)
        assert tipped[molar]["torque"] == pytest.approx(8, abs=1)
        assert turned[molar]["rotation"] == pytest.approx(20, abs=1)
        assert distal[molar]["mesial"] == pytest.approx(-4, abs=0.2)
        assert distal[molar - 3]["movement"] < 0.1
    assert treated("tip").result["held_still"] == "the palate"


def test_tipping_widens_the_cusps_more_than_the_gum_line():
    result = treated("tip").result
    gum, centre, cusp = (result[f"molar_{kind}_change"] for kind in ("gum_width", "width", "cusp_width"))
    assert gum + 0.4 < centre < cusp - 0.4
    assert result["molar_gum_width_before"] + 7 < result["molar_width_before"]
    assert result["molar_width_before"] + 2 < result["molar_cusp_width_before"]


def test_one_side_is_drawn_moving_and_the_other_still():
    result = treated("one_side").result
    assert result["held_still"] == "the right half of the palate"
    assert [teeth_of(result)[n]["movement"] for n in (16, 13, 23, 26)] == pytest.approx(
        [0, 0, 4, 4], abs=0.15
    )
    assert treated("expand").result["held_still"] == "the midline, between the halves of the palate"


def test_moving_the_molars_back_lengthens_the_arch():
    result = treated("distalise").result
    assert result["arch_depth_change"] == pytest.approx(3.9, abs=0.2)
    assert result["arch_perimeter_change"] == pytest.approx(8, abs=0.6)


def test_the_vault_lies_under_the_molars_necks_and_scales_with_the_scan():
    mesh, size = adult().mesh, 0.87
    larger = mesh.transformed(compose(size * np.eye(3)))
    result, scaled = (measured(own, own.transformed(random_pose(0))) for own in (mesh, larger))
    for name, power in ("palate_depth", 1), ("palate_area", 2), ("palate_volume", 3), ("arch_depth", 1):
        assert scaled[f"{name}_after"] / result[f"{name}_before"] == pytest.approx(size**power, rel=0.05)
    centres, molars = mesh.face_centres, [adult().centres[n] for n in (16, 26)]
    x, y, z = centres.T
    necks = [z[(adult().teeth == n) & (np.abs(x) < abs(adult().centres[n][0]))].min() for n in (16, 26)]
    floor = z[(np.abs(x) < 5) & (np.abs(y - molars[0][1]) < 1)].min()
    assert result["palate_depth_before"] == pytest.approx(np.mean(necks) - floor, abs=0.7)


def test_a_scan_without_its_vault_gives_no_volume():
    mesh = made(1, "permanent", palate=False, spacing=0.6).mesh
    result = measured(mesh, mesh.transformed(random_pose(1)))
    assert np.isnan([result[f"palate_{part}_before"] for part in ("depth", "area", "volume")]).all()
    assert result["molar_width_change"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_children_s_casts_are_named_in_any_pose_and_unit(seed):
    child = made(seed, ("mixed", "primary")[seed % 2], missing=((seed % 2, seed % 4),), spacing=0.6)
    rng, pose = np.random.default_rng(seed), compose(0.1 ** (seed % 2) * np.eye(3)) @ random_pose(seed, 50)
    result = named(based(child.noisy(rng).mesh, BASES[seed], rng).transformed(pose))
    truths = [tooth_at(child.centres, point) for point in transform(np.linalg.inv(pose), result["centres"])]
    assert result["arch"] == "upper" and sorted(truths) == sorted(child.centres)
    assert all(n in (0, truth) for n, truth in zip(result["numbers"], truths, strict=True))
    assert set(child.at(1, 5, 6)) <= set(result["numbers"])


def test_a_width_needs_the_place_of_a_tooth_and_not_whether_it_is_a_milk_tooth():
    found = treat(made(2, missing=((0, 2),), spacing=0.6), "expand", 15_000).measure()
    assert_right(found)


def test_a_milk_tooth_is_not_measured_against_its_successor():
    before, after = made(2, spacing=0.6), made(2, "permanent", spacing=0.6)
    result = measured(before.mesh, expanded(after).mesh)
    assert np.isnan([result[f"{name}_width_change"] for name in ("canine", "second_premolar")]).all()


def few_teeth():
    return adult().without([17, 15, 14, 12, 11, 21, 22, 24, 25, 27])


def test_too_few_teeth_give_no_width_until_one_is_picked():
    before, after = few_teeth(), expanded(few_teeth())
    result = measured(before.mesh, after.mesh)
    assert result["status"] == "ok" and np.isnan(result["molar_width_change"])
    assert "too few to name" in result["teeth_note"] and not any(teeth_of(result))
    picked = {"16": before.centres[16], "tooth 26": before.centres[26]}
    result = measured(before.mesh, after.mesh, landmarks=(picked, None))
    widths = [np.linalg.norm(arch.centres[16] - arch.centres[26]) for arch in (before, after)]
    assert result["molar_width_change"] == pytest.approx(widths[1] - widths[0], abs=0.2)


@needs_data
def test_the_nearly_toothless_cast_is_not_named():
    result = named(read_mesh(DATA / "dental/upper_cast_with_base.ply"))
    assert result["status"] == "review" and not any(result["numbers"])


@pytest.mark.parametrize("number", [14, 15])
def test_a_picked_point_overrides_the_naming(number):
    arch = extracted(adult(), [14, 24])
    result = named(arch.mesh, {str(number): arch.centres[15]})
    assert result["numbers"][2:4] == [number, 13]


@pytest.mark.parametrize(
    ("label", "point", "reason"),
    [("26", 16, "other side"), ("19", 16, "no tooth's FDI"), ("16", None, "on no crown")],
)
def test_a_wrong_pick_is_explained(label, point, reason):
    with pytest.raises(BadInput, match=reason):
        named(adult().mesh, {label: adult().centres.get(point, [0, -25.0, -15])})


def test_points_that_a_program_has_counted_are_no_teeth():
    assert tooth_numbers(tuple(map(str, range(14)))) == {}
    assert tooth_numbers(("0", "1", "1.6", "ruga", "#23")) == {2: 16, 4: 23}


def test_the_vertices_get_their_tooth_s_number():
    doc = Document({0: Layer("scan", adult().mesh)})
    compute_scalar_by_tooth_number(doc)
    assert np.mean(doc.current.scalars["tooth"] == adult().at_vertices) > 0.93
    assert set(doc.current.find(Marks).points) == set(map(str, adult().centres))


def test_the_crowns_and_the_measured_lines_are_layers():
    result, doc = compared(adult().mesh, expanded(adult()).mesh)
    drawn = generate_palatal_expansion_maps(doc)
    assert set(doc[drawn["after_crowns_id"]].scalars["tooth"]) == set(adult().centres)
    lines = doc[drawn["after_lines_id"]]
    drawn_lengths = length_of(lines.world.vertices[lines.edges])
    for kind in "width", "cusp_width", "gum_width":
        assert np.isclose(drawn_lengths, result[f"molar_{kind}_after"]).any()
    assert f"molar {result['molar_width_after']:.1f} mm" in doc[drawn["mesh_id"]].find(Marks).lines


@needs_data
@pytest.mark.parametrize("names", [("lower_02", "lower_04"), ("lower_08", "lower_10")])
def test_two_people_s_lower_incisors_do_not_make_them_one_patient(names):
    assert "two patients" in measured(*(real(name).mesh for name in names))["reason"]
