"""Follow-up finds a known growth, and none where there is none."""

from dataclasses import replace

import numpy as np
import pytest

from shapefilters.catalog.models.change_filters import generate_change_maps
from shapefilters.core.arrays import lengths
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.statistics.noise import denoised
from shapefilters.core.transform import resizing
from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.io.meshes import read_mesh_file
from shapefilters.layers import Layer
from tests.commands import cases
from tests.shapes import blob, random_pose, shuffled, tube

BONE = blob(4).transformed(resizing(20))
TOP = 700


def grown(height):
    heights = height * np.exp(-0.5 * (lengths(BONE.vertices - BONE.vertices[TOP]) / 5) ** 2)
    return BONE.with_vertices(BONE.vertices + heights[:, None] * BONE.vertex_normals)


def scan(name, mesh, **row):
    """In a pose of its own. The first letter of its name is the subject."""
    posed = shuffled(mesh).transformed(random_pose(sum(map(ord, name)), 50))
    return Layer(name, posed, case=name, metadata={"patient": name[0], **row})


def followed(*layers, folder=None, earlier=None, **values):
    doc = Document(dict(enumerate(layers)))
    doc.folder, doc.earlier = folder, earlier or {}
    result = generate_change_maps(doc, subject="patient", **values)
    return {row["subject"]: row for row in result["change_rows"]}, result["notes"]


def test_growth_is_found_at_its_place_whatever_the_mesh_pose_unit_and_order(tmp_path):
    other, last = remesh(blob(5).transformed(resizing(20)), 4000), scan("a2", grown(2), months="30")
    layers = (
        last,
        scan("a0", other.transformed(resizing(0.001)), months="6"),
        scan("a1", grown(1), months="18"),
    )
    layers += scan("b0", BONE, months="0"), scan("b1", other.flipped(), months="12")
    rows, notes = followed(*layers, folder=tmp_path, changefolder="change", changetable="change.csv")
    assert not notes and (rows["a"]["first"], rows["a"]["years"]) == ("a0", pytest.approx(2))
    assert (rows["a"]["growth_max"], rows["a"]["growth_max_per_year"]) == pytest.approx((2, 1), abs=0.06)
    place = [float(cases(tmp_path, "change.csv", "subject")["a"][f"growth_{axis}"]) for axis in "xyz"]
    assert place == pytest.approx(grown(2).transformed(random_pose(sum(b"a2"), 50)).vertices[TOP], abs=1.5)
    assert np.abs(read_mesh_file(tmp_path / "change" / "b.ply").scalars["change_per_year"]).max() < 0.1


def test_growth_of_the_whole_is_not_taken_for_a_move():
    rows, _ = followed(scan("a0", BONE, age="10"), scan("a1", BONE.transformed(resizing(1.1)), age="11"))
    assert rows["a"]["volume_change"] == pytest.approx(0.331 * BONE.volume)
    assert rows["a"]["growth_mean_per_year"] == pytest.approx(0.3 * BONE.volume / BONE.area, rel=0.06)
    assert rows["a"]["growth_min_per_year"] > 0


def vessel(name, years, wider=0.0, lean=0.0, bend=0.0):
    """A tapering half ring with an aneurysm in its middle."""
    pipe = tube(radius=1, length=np.pi, around=40, along=120)
    x, y, angle = pipe.vertices.T
    sac = np.exp(-0.5 * ((angle - 1.7) / 0.2) ** 2)
    radius = 13 - angle + (4 + wider) * sac
    out, up = 70 + radius * x, radius * y + lean * sac + bend * np.sin(1.5 * angle) + 6 * np.sin(2 * angle)
    wall = pipe.with_vertices(np.column_stack([out * np.cos(angle), up, out * np.sin(angle)]))
    ends = NamedEnds(("inlet", "outlet"), np.array([[70.0, 0, 0], [-70, 0, 0]]))
    return replace(scan(name, wall, years=years), mesh=wall, matrix=random_pose(int(years))).with_side(ends)


@pytest.mark.parametrize(
    ("later", "growth"), [({"wider": 2}, 2), ({"wider": 1, "lean": 1}, 2), ({"bend": 1.5}, 0)], ids=str
)
def test_a_vessel_may_bend_and_its_aneurysm_may_grow_to_one_side(later, growth):
    row = followed(vessel("a0", "0"), vessel("a1", "1", **later))[0]["a"]
    assert row["status"] == "ok" and row["growth_max"] == pytest.approx(growth, abs=0.1)
    assert row["growth_detected"] == bool(growth)
    assert not growth or row["growth_position"] == pytest.approx(70 * 1.7, abs=8)


def segmented(layer, seed):
    """With blotches some millimetres wide on its wall, of an SD of 0.3 mm."""
    rng, wall = np.random.default_rng(seed), layer.mesh
    waves = np.cos(wall.vertices @ rng.normal(0, 0.25, (3, 200)) + rng.uniform(0, 2 * np.pi, 200))
    errors = 0.03 * waves.sum(axis=1, keepdims=True)
    return replace(layer, mesh=wall.with_vertices(wall.vertices + errors * wall.vertex_normals))


@pytest.mark.parametrize("growth", [0, 2])
def test_noise_is_not_taken_for_growth(growth):
    first, last, errors = vessel("a0", "0"), vessel("a1", "2", wider=growth), []
    for seed in range(0, 8, 2):
        row = followed(segmented(first, seed), segmented(last, seed + 1))[0]["a"]
        errors.append(abs(row["growth_max"] - growth))
        assert errors[-1] < row["growth_noise"] < 1.5 and row["growth_detected"] == bool(growth)
    assert np.mean(errors) < 0.5  # The highest blotch is over twice that.


def test_a_narrow_sac_that_stands_out_of_the_noise_keeps_its_height():
    wall = vessel("a0", "0").mesh
    sac = 5 * np.exp(-0.5 * (lengths(wall.vertices - wall.vertices[2000]) / 3) ** 2)
    change = sac + np.random.default_rng(0).normal(0, 0.2, len(sac))
    change[:200] = np.nan
    smooth, noise = denoised(wall, change)
    assert np.nanmax(smooth) == pytest.approx(5, abs=0.5) and np.isnan(smooth).sum() == 200
    assert np.abs(smooth[3000:]).max() < noise < 0.5


def test_an_aneurysm_may_shrink():
    row = followed(vessel("a0", "0", wider=3), vessel("a1", "1"))[0]["a"]
    assert row["status"] == "ok" and row["growth_min_per_year"] == pytest.approx(-3, abs=0.1)


def test_times_that_may_be_misread_are_told():
    small = blob(3)
    layers = [scan(f"a{k}", small, time_point=str(k), date=f"03/0{k}/2021") for k in (1, 2)]
    rows, notes = followed(*layers)
    assert "only count the visits" in rows["a"]["reason"] and "cannot use 'date'" in notes[0]
    rows, notes = followed(*layers, time="time_point")
    assert rows["a"]["status"] == "ok" and not notes


def test_scans_that_do_not_belong_together_are_doubted():
    mirrored = BONE.transformed(np.diag([-1.0, 1, 1, 1]))
    stranger = blob(4, seed=5).transformed(resizing(20))
    meshes = {"a0": BONE, "a1": mirrored, "b0": BONE, "b1": stranger}
    rows, notes = followed(*(scan(name, mesh, years=name[1]) for name, mesh in meshes.items()))
    assert "mirror image" in rows["a"]["reason"] and rows["b"]["status"] == "review" and len(notes) == 2


def test_sides_stay_apart_and_what_is_left_out_is_told():
    small = blob(3)
    table = {"a0": ("L", "0"), "a1": ("left", "1"), "a2": ("R", "0"), "a3": ("R", "2"), "a4": ("R", "")}
    layers = [scan(name, small, side=side, years=years) for name, (side, years) in table.items()]
    layers += [scan(f"b{k}", small, years=years) for k, years in enumerate("001")]
    earlier = {"a0": Findings({"diameter_max": 50.0}), "c0": Findings(doubts=["Too short."])}
    earlier["a1"] = Findings({"diameter_max": 53.0, "aneurysm_outside": "An aneurysm lies beyond."})
    rows, notes = followed(*layers, earlier=earlier)
    assert {label: row["years"] for label, row in rows.items()} == {"a left": 1, "a right": 2}
    assert rows["a left"]["diameter_max_per_year"] == pytest.approx(3)
    for told in "without a time", "at one time", "1 scans are not included", "the map does not":
        assert told in " ".join(notes)
