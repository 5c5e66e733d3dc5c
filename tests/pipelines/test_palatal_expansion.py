import csv

import numpy as np
import pytest

from shapefilters.catalog.dental.results import ERROR_BINS
from shapefilters.catalog.dental.table_filters import get_palatal_expansion_tables
from shapefilters.catalog.dental.tooth_figures import TEETH
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import compose, transform
from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.io.landmarks import Landmarks, write_landmarks
from shapefilters.io.meshes import write_mesh
from shapefilters.layers import Layer
from shapefilters.pipelines.demos._arches import generate_arch, parted
from tests.commands import cases, command
from tests.shapes import random_pose, sphere


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_demo_finds_each_opening_and_sums_up_the_groups(demo):
    out = demo("palatal_expansion")
    for name, row in cases(out).items():
        for tooth in "canine", "molar":
            assert float(row[f"{tooth}_width_change"]) == pytest.approx(float(row["true_opening"]), abs=0.05)
        assert {f"{name}_before.ply", f"{name}_after.ply"} <= {
            path.name for path in (out / "aligned").iterdir()
        }
    means = {(row["group"], row["figure"]): float(row["mean"]) for row in rows(out / "summary.csv")}
    for group in "rapid", "slow", "(all)":
        assert means[group, "molar_width_change"] == pytest.approx(means[group, "true_opening"], abs=0.05)
    assert len(rows(out / "widths.csv")) == 4 * len(TEETH)
    assert sum(float(row["affine_share"]) for row in rows(out / "error_histograms.csv")) == pytest.approx(4)


def figures(value):
    keys = [
        "expansion_percent",
        *(f"{fit}_error{part}" for fit in ("affine", "rigid") for part in ("", "_variance")),
    ]
    keys += [
        f"{t}_{key}"
        for t in TEETH.values()
        for key in ("width_before", "width_after", "width_change", "measured_on")
    ]
    arrays = {f"{fit}_error_histogram": np.zeros(len(ERROR_BINS) - 1) for fit in ("affine", "rigid")}
    return dict.fromkeys(keys, value) | arrays | {"singular_values": np.ones(3)}


@pytest.fixture
def run(tmp_path):
    doc = Document(
        {i: Layer(name, sphere(0), case=name, visible=name != "d") for i, name in enumerate("abcd")}
    )
    doc.earlier = {"a": Findings(figures(4)), "b": Findings(figures(6)), "c": Findings(figures(11))}
    doc.earlier |= {"d": Findings(figures(99), ["Two patients."]), "e": Findings(failure="No file.")}
    table = zip(
        "abcde", ["Hyrax", "hyrax ", "", "Hyrax", "Leaf"], ["9,5", "10,5", "n/a", "7", "8"], strict=True
    )
    doc.metadata, doc.folder = (
        {name: {"treatment": group, "age": age} for name, group, age in table},
        tmp_path,
    )
    return doc


def test_summaries_count_the_usable_patients_alone(run):
    summary = {(row["group"], row["figure"]): row for row in get_palatal_expansion_tables(run)["summary"]}
    hyrax = summary["Hyrax", "expansion_percent"]
    assert (hyrax["n"], hyrax["mean"], hyrax["sd"]) == pytest.approx((2, 5, 2**0.5))
    assert summary["(all)", "expansion_percent"]["mean"] == 7
    (age,) = (
        row for row in rows(run.folder / "summary.csv") if (row["group"], row["figure"]) == ("(all)", "age")
    )
    assert (int(age["n"]), float(age["mean"])) == (2, 10) and ("(all)", "age") not in summary
    assert (summary["(no group)", "expansion_percent"]["n"], summary["Leaf", "expansion_percent"]["n"]) == (
        1,
        0,
    )


def test_groups_are_told_apart_as_in_the_tests_of_shape(run):
    cells = ["rapid", "Rapid.", "none", "RAPID ", "n/a"]
    run.metadata = {name: {"group": cell} for name, cell in zip("abcde", cells, strict=True)}
    summary = get_palatal_expansion_tables(run)["summary"]
    counts = {row["group"]: row["n"] for row in summary if row["figure"] == "expansion_percent"}
    assert counts == {"rapid": 2, "none": 1, "(no group)": 0, "(all)": 3}


def test_an_unknown_group_column_is_named(run):
    with pytest.raises(BadInput, match="It has: age, treatment"):
        get_palatal_expansion_tables(run, groupby="sex")


def test_a_bad_pair_stops_no_other_and_points_are_found_beside_the_scans(tmp_path):
    mesh, stretch = generate_arch(0, spacing=0.7).mesh, compose(np.diag([1.1, 1, 1]) / 1000)
    for stem, matrix in ("before", np.eye(4)), ("after", random_pose(0, 0.1) @ stretch):
        write_mesh(tmp_path / f"{stem}.ply", mesh.transformed(matrix))
        picked = Landmarks(transform(matrix, mesh.vertices[::1500]), ())
        write_landmarks(tmp_path / f"{stem}.pp", [picked])
    (tmp_path / "all.csv").write_text(
        "Name;Before;After\nlost;before.ply;none.ply\ngood;before.ply;after.ply\n"
    )
    out = tmp_path / "out"
    done = command("run", "palatal_expansion", tmp_path / "all.csv", "-o", out, "--set", "method=published")
    found = cases(out)
    assert (done.returncode, found["lost"]["status"], found["good"]["after_unit"]) == (1, "failed", "m")
    assert float(found["good"]["expansion_percent"]) == pytest.approx(10, abs=0.1)


def test_groups_are_compared_and_adjusted_for_the_months_between_scans(tmp_path):
    """Both groups widen by 0.2 a month, and the treated one by 3 more, over fewer months."""
    months, treated = np.array([20, 22, 24, 27, 8, 9, 12, 14]), np.repeat([0, 1], 4)
    values = 0.2 * months + 3 * treated + np.tile([0.01, -0.01], 4)
    doc = Document({i: Layer(str(i), sphere(0), case=str(i)) for i in range(8)})
    doc.earlier, doc.folder = {str(i): Findings(figures(v)) for i, v in enumerate(values)}, tmp_path
    doc.metadata = {
        str(i): {"group": ("control", "Hyrax")[treated[i]], "months": str(months[i])} for i in range(8)
    }
    plain, adjusted = (get_palatal_expansion_tables(doc, adjust=a)["comparisons"][0] for a in ("", "months"))
    assert (plain["group"], plain["reference"]) == ("Hyrax", "control")
    assert plain["difference"] == pytest.approx(0.5) and plain["p"] > 0.05
    assert adjusted["low"] < 3 < adjusted["high"] < 3.2 and adjusted["p_holm"] < 1e-6


def test_three_visits_are_measured_against_the_first_in_the_order_of_their_dates(tmp_path):
    mesh = generate_arch(0, spacing=0.7).mesh
    for opening in 0, 5, 4:
        scan = mesh.with_vertices(parted(mesh.vertices, opening, 0)).transformed(random_pose(opening))
        write_mesh(tmp_path / f"{opening}.ply", scan)
    (tmp_path / "visits.csv").write_text(
        "patient,date,file\nA,2026-01-10,4.ply\nA,2024-01-10,0.ply\nA,2024-07-10,5.ply\n"
    )
    out = tmp_path / "out"
    assert command("run", "palatal_expansion", tmp_path / "visits.csv", "-o", out).returncode == 0
    visits = rows(out / "visits.csv")
    assert [float(row["molar_width_change"]) for row in visits] == pytest.approx([0, 5, 4], abs=0.05)
    assert [float(row["years_since_first"]) for row in visits] == pytest.approx([0, 0.5, 2], abs=0.01)
    molars = [row for row in rows(out / "teeth.csv") if row["tooth"] == "16"]
    assert [row["name"] for row in molars] == ["A_visit_2", "A_visit_3"]
    centre = transform(
        np.linalg.inv(random_pose(0)), np.array([float(molars[0][f"before_{x}"]) for x in "xyz"])
    )
    assert centre[:2] == pytest.approx(generate_arch(0, spacing=0.7).crowns[0, 5, :2], abs=0.5)
