from functools import cache

import numpy as np
import pytest

from shapefilters.catalog.vessels.anchor_filters import (
    compute_matrix_by_vessel_anatomy,
    get_vessel_clip_lengths,
    meshing_clip_vessel_at_anchor,
)
from shapefilters.catalog.vessels.measure_filters import get_vessel_measures
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.transform import resizing, transform
from shapefilters.core.vessels.tube import Tube
from shapefilters.layers import Frame
from shapefilters.pipelines.demos._aortas import open_wall_of, wall_of
from shapefilters.pipelines.demos.vessel_ssm import abdominal_tubes
from tests.shapes import random_pose, tube
from tests.vessels import document, reasons


@cache
def abdominal(seed=0, **options):
    return wall_of(abdominal_tubes(seed, **options), 1.5)


def ascending(start, end, root=True):
    along = np.arange(start, end + 0.5)
    axis = 60 * np.column_stack([np.sin(along / 60), 0 * along, 1 - np.cos(along / 60)])
    radii = np.interp(along, [0, 9, 14, 25, 28, 45], [12, 18, 18, 14, 14, 16] if root else [16] * 6)
    return open_wall_of([Tube(axis, radii)], 1.3)


def clipped(doc, **given):
    """The cohort's choice, and each case's result."""
    choice, results = get_vessel_clip_lengths(doc, **given), []
    for mesh_id in doc.ids:
        doc.current_id = mesh_id
        results.append(
            meshing_clip_vessel_at_anchor(doc, **{k: v for k, v in choice.items() if k != "notes"})
        )
    return choice, results


def ends(layer, pose=None):
    named, back = layer.find(NamedEnds), np.eye(4) if pose is None else np.linalg.inv(pose)
    return dict(zip(named.names, transform(back, named.centres), strict=True))


def test_one_fork_is_cut_alike_in_any_pose_and_unit_and_from_any_height():
    poses = [resizing(scale) @ random_pose(k) for k, scale in enumerate((1, 0.1, 1e-3))]
    doc = document(*(abdominal(height=h).transformed(p) for h, p in zip((110, 135, 160), poses, strict=True)))
    choice, results = clipped(doc)
    assert (choice["anchor"], choice["limbs"], reasons(doc)) == ("fork", "side", "")
    assert [result["unit"] for result in results] == ["mm", "cm", "m"]
    first, *others = (ends(doc[i], pose) for i, pose in enumerate(poses))
    assert first["left_limb"][0] > 0 > first["right_limb"][0] and first["inlet"][2] > 100
    assert max(np.linalg.norm(other[name] - first[name]) for other in others for name in first) < 1
    assert all(len(layer.mesh.rims) == 3 for layer in doc.layers.values())


def test_a_fork_has_its_known_measures():
    trunk, left, right, *_ = abdominal_tubes(1, swelling=25)
    doc = document(abdominal(1, swelling=25), matrix=random_pose(1))
    found = meshing_clip_vessel_at_anchor(doc) | get_vessel_measures(doc)
    assert found["diameter_max"] == pytest.approx(2 * trunk.radii.max(), abs=1)
    for name, limb in (("left", left), ("right", right)):
        assert found[f"{name}_limb_diameter_max"] == pytest.approx(2 * limb.radii[0], abs=0.7)
    true = np.degrees(np.arccos(left.tangents[0] @ right.tangents[0]))
    assert found["fork_angle"] == pytest.approx(true, abs=6)


def test_a_flat_fork_among_bent_ones_asks_for_its_left_limb():
    doc = document(abdominal(0), abdominal(1, swelling=25), abdominal(2, bend=-4))
    clipped(doc)
    assert list(doc.findings) == ["case 2"] and "'left_limb'" in reasons(doc)


@pytest.mark.parametrize("told", [{"metadata": {"left_limb": "25 0 -50"}}, {"frame": Frame(space="LPS")}])
def test_the_table_or_the_patients_axes_tell_the_left_limb(told):
    meshing_clip_vessel_at_anchor(doc := document(abdominal(2, bend=-4), **told), limbs="side")
    assert ends(doc.current)["left_limb"][0] > 0 and not reasons(doc)


def test_flat_forks_correspond_by_width_and_say_so():
    choice, (found,) = clipped(document(abdominal(2, bend=-4)))
    assert choice["limbs"] == "width" and "flat" in choice["notes"][-1]
    assert found["wider_limb_diameter_max"] > found["narrower_limb_diameter_max"] - 0.2


def test_a_case_that_lacks_the_fork_or_its_length_goes_to_review():
    trunk, left, right, *_ = abdominal_tubes(0)
    stunted = wall_of([trunk, left.between(0, 32), right], 1.5)
    doc = document(abdominal(0), abdominal(1, swelling=25), stunted, wall_of([trunk], 1.5))
    assert clipped(doc)[0]["trunklength"] > 40
    assert "left limb can be cut only" in doc.findings["case 2"].reason
    assert "bifurcation" in doc.findings["case 3"].reason and len(doc.findings) == 2


def test_ascending_aortas_are_cut_from_their_junction():
    poses = [random_pose(k) for k in range(2)]
    doc = document(ascending(0, 95).transformed(poses[0]), ascending(4, 80).transformed(poses[1]))
    assert clipped(doc)[0]["anchor"] == "root" and not reasons(doc)
    first, second = (ends(doc[i], pose) for i, pose in enumerate(poses))
    assert max(np.linalg.norm(first[name] - second[name]) for name in ("inlet", "outlet")) < 1.5
    assert get_vessel_measures(doc)["sinus_diameter"] == pytest.approx(36, abs=1)


def test_plain_tubes_stay_as_segmented_and_say_so():
    choice, _ = clipped(doc := document(ascending(0, 95, root=False), ascending(0, 80, root=False)))
    assert choice["anchor"] == "end" and "counts as shape" in choice["notes"][0] and not reasons(doc)
    assert get_vessel_measures(doc)["centerline_length"] == pytest.approx(80, abs=8)  # Half a radius.
    with pytest.raises(BadInput, match="None of the vessels shows"):
        get_vessel_clip_lengths(document(ascending(0, 80, root=False)), anchor="fork")


def test_a_width_that_fits_two_units_or_none_is_not_guessed():
    compute_matrix_by_vessel_anatomy(doc := document(tube().transformed(resizing(2.5))))
    assert "'unit'" in reasons(doc)
    with pytest.raises(BadInput, match="'unit'"):
        compute_matrix_by_vessel_anatomy(document(tube().transformed(resizing(100))))
