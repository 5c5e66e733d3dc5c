import hashlib
import os

import numpy as np
import pytest

from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.io.meshes import read_mesh, write_mesh
from shapefilters.io.models import read_model
from shapefilters.pipelines.inputs import find_inputs
from shapefilters.pipelines.plan import with_settings
from shapefilters.session.steps import Step
from tests.cohorts import varied_shapes
from tests.commands import cases, command, record, script
from tests.shapes import blob, random_pose

MODEL_STEPS = [
    ("Shape: Generalised Procrustes Analysis", {}),
    ("Shape: Save Case Mesh", {"folder": "aligned", "world": "true"}),
    ("Shape: Build Shape Model", {"table": "scores.csv"}),
    ("Shape: Test Shape against Groups and Covariates", {"table": "tests.csv", "permutations": 99}),
    ("Shape: Save Shape Model", {}),
]


@pytest.fixture
def scans(tmp_path):
    shapes, faces = varied_shapes(6, subdivisions=2)
    for i, shape in enumerate(shapes):
        write_mesh(tmp_path / "scans" / f"s{i}.ply", Mesh(shape, faces).transformed(random_pose(i)))
    return tmp_path / "scans"


def test_a_bad_file_fails_alone_and_the_table_steers_the_cohort(tmp_path, scans):
    (scans / "cut.ply").write_bytes((scans / "s0.ply").read_bytes()[:-50])
    (scans / "notes.txt").write_text("not a mesh")
    (scans / "._s0.ply").write_text("a Mac's leftover")
    table = tmp_path / "t.csv"
    table.write_text(
        "Name;Group;Include;Status\ns0;a\ns1;a\ns2;b;no\ns3;b\ns4;b\nS5.ply;=a;;x\ncut;a\nghost;a\n"
    )
    out = tmp_path / "out"
    done = command(
        "run",
        script(tmp_path / "p.mlx", *MODEL_STEPS),
        scans,
        "-o",
        out,
        "--metadata",
        table,
        "--set",
        "groups=group",
    )
    rows = cases(out)
    assert done.returncode == 1 and "match no case: ghost" in done.stderr
    assert {name: row["status"] for name, row in rows.items()} == {"cut": "failed"} | {
        f"s{i}": "ok" for i in range(6)
    }
    assert "cut.ply" in rows["cut"]["reason"] and rows["s2"]["included"] == "no"
    assert (rows["s5"]["Group"], rows["s5"]["table_Status"]) == ("'=a", "x")
    assert read_model(out / "model.h5").names == ("s0", "s1", "s3", "s4", "s5")
    assert sorted(path.stem for path in (out / "aligned").iterdir()) == ["s0", "s1", "s3", "s4", "s5"]
    assert cases(out, "tests.csv", "test")["groups"]["excluded_cases"] == "a: 1; b: 1"
    assert (
        record(out)["cases"]["s1"]["files"][0]["sha256"]
        == hashlib.sha256((scans / "s1.ply").read_bytes()).hexdigest()
    )
    assert record(out)["stages"][1]["steps"] == [
        {"filter": "compute_matrix_by_generalised_procrustes", "values": {"scaling": False}}
    ]

    assert (
        command(
            "apply", "generate_model_samples", out / "model.h5", "-o", tmp_path / "new", "--set", "count=2"
        ).returncode
        == 0
    )
    assert read_mesh(tmp_path / "new" / "shapes" / "sample_2.ply").vertices.shape == (162, 3)


def test_a_file_that_crashes_its_native_reader_fails_alone(tmp_path, scans):
    header = b"# vtk DataFile Version 3.0\na\nBINARY\nDATASET POLYDATA\nPOINTS 3 float\n" + bytes(36)
    corners = np.array([99_999_999, 0, 1, 2], ">i4").tobytes()  # VTK copies that many.
    (scans / "a.vtk").write_bytes(header + b"\nPOLYGONS 1 4\n" + corners + b"\n")
    assert command("apply", "meshing_repair_surface", scans, "-o", tmp_path / "out").returncode == 1
    rows = cases(tmp_path / "out")
    assert "damaged" in rows.pop("a")["reason"] and [row["status"] for row in rows.values()] == ["ok"] * 6


def test_no_name_in_a_script_or_table_leads_outside_the_output_folder(tmp_path, scans):
    (scans / "t.csv").write_text("name,sampled,target\n../../../../../p,s0.ply,s1.ply\n")
    steps = [
        ("get_hausdorff_distance", {"sampledmesh": 0, "targetmesh": 1}),
        ("generate_copy_of_current_mesh", {}),
        ("set_mesh_name", {"newname": "/../../../../../q"}),
    ]
    script(tmp_path / "p.mlx", *steps)
    before = set(tmp_path.rglob("*"))
    assert command("run", "p.mlx", scans / "t.csv", "-o", "out", cwd=tmp_path).returncode == 0
    assert {path.relative_to(tmp_path).parts[0] for path in set(tmp_path.rglob("*")) - before} == {"out"}
    assert list((tmp_path / "out").glob("*_p*.ply"))


@pytest.mark.parametrize("library", ["libGL.so.1", "libOpenGL.so.0"])
def test_a_missing_system_library_gives_the_command_that_installs_it(tmp_path, scans, library):
    (tmp_path / library).touch()  # Found first, it cannot be loaded.
    broken = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    done = command("apply", "apply_coord_taubin_smoothing", scans, "-o", tmp_path / "out", env=broken)
    assert done.returncode == 2 and "sudo apt-get install libgl1 libopengl0" in done.stderr


def test_apply_saves_what_a_filter_changed_and_a_pair_is_one_case(tmp_path, scans):
    write_mesh(scans / "s1.ply", read_mesh(scans / "s0.ply").transformed(random_pose(9)))
    done = command(
        "apply", "compute_matrix_by_symmetric_icp", scans / "s0.ply", scans / "s1.ply", "-o", tmp_path / "out"
    )
    assert done.returncode == 0 and [path.name for path in (tmp_path / "out").glob("*.ply")] == ["s0.ply"]
    assert np.allclose(
        read_mesh(tmp_path / "out" / "s0.ply").vertices, read_mesh(scans / "s1.ply").vertices, atol=1e-3
    )


def test_a_cohort_of_one_stops_with_status_2(tmp_path, scans):
    done = command("run", script(tmp_path / "p.mlx", *MODEL_STEPS), scans / "s0.ply", "-o", tmp_path / "out")
    assert (
        done.returncode == 2 and "at least 2" in done.stderr and not (tmp_path / "out" / "model.h5").exists()
    )


def test_a_run_keeps_every_file_that_is_not_its_own(tmp_path, scans):
    before = {path: path.read_bytes() for path in scans.iterdir()}
    refused = command("apply", "meshing_remesh_by_clustering", scans, "-o", scans)
    assert refused.returncode == 2 and "no run made it" in refused.stderr
    assert {path: path.read_bytes() for path in scans.iterdir()} == before

    out, remesh = tmp_path / "out", ["apply", "meshing_remesh_by_clustering", "--set", "targetvertices=50"]
    command(*remesh, scans / "s0.ply", scans / "s1.ply", "-o", out)
    assert "is an input" in command(*remesh, out, "-o", out).stderr and (out / "s1.ply").exists()
    (out / "s2.ply").write_text("mine")
    assert command(*remesh, scans / "s0.ply", "-o", out).returncode == 0
    assert sorted(path.name for path in out.glob("*.ply")) == ["s0.ply", "s2.ply"]
    assert "not a run's own file" in command(*remesh, scans, "-o", out).stderr
    assert (out / "s2.ply").read_text() == "mine"


def test_runs_that_stop_keep_the_results_of_the_last_that_finished(tmp_path, scans):
    out, steps = tmp_path / "out", script(tmp_path / "p.mlx", *MODEL_STEPS)
    command("run", steps, scans, "-o", out)
    model, unfinished = (out / "model.h5").read_bytes(), out / ".shapefilters/unfinished"
    for _ in range(2):
        done = command("run", steps, scans / "s0.ply", "-o", out)
        assert "did not finish" in done.stdout and str(unfinished) in done.stdout
        assert (out / "model.h5").read_bytes() == model and len(cases(out)) == 6
        assert list(cases(unfinished)) == ["s0"]
    assert "unfinished" not in command("run", steps, scans, "-o", out).stdout and not unfinished.exists()


def test_other_cases_replace_a_run_only_when_asked(tmp_path, scans):
    out, repair = tmp_path / "out", ["apply", "meshing_repair_surface"]
    command(*repair, scans / "s0.ply", "-o", out)
    other = (scans / "s1.ply").rename(tmp_path / "s0.ply")  # Another patient, under the same name.
    first, refused = (out / "s0.ply").read_bytes(), command(*repair, other, "-o", out)
    assert refused.returncode == 2 and "--replace" in refused.stderr
    assert (out / "s0.ply").read_bytes() == first
    assert command(*repair, other, "-o", out, "--replace").returncode == 0
    assert (out / "s0.ply").read_bytes() != first

    assert command("clean", out).returncode == 0
    assert [path.name for path in (out / ".shapefilters").rglob("*") if path.stat().st_size] == [
        "results.json"
    ]
    assert command(*repair, other, "-o", out).returncode == 0


def test_apply_writes_unchanged_cases_and_names_the_scans_that_it_cannot_read(tmp_path, scans):
    (scans / "s6.fbx").write_text("a mesh of another kind")
    write_mesh(scans / "more" / "s7.ply", blob(1))
    done = command("apply", "compute_coord_by_staircase_smoothing", scans, "-o", tmp_path / "out")
    assert {row["smoothed"] for row in cases(tmp_path / "out").values()} == {"no"}
    assert len(list((tmp_path / "out").glob("*.ply"))) == 6 and "not read: more, s6.fbx" in done.stderr


def test_what_is_sent_on_has_no_path_stranger_or_unused_column(tmp_path, scans):
    (scans / "cut.ply").write_bytes((scans / "s0.ply").read_bytes()[:-50])
    rows = [f"s{i},{'ab'[i % 2]},Homestead{i}" for i in range(6)]
    (table := tmp_path / "t.csv").write_text("\n".join(["name,group,address", *rows, "Stranger,a,Homestead"]))
    steps = script(tmp_path / "p.mlx", ("set_case_metadata", {"table": table}), *MODEL_STEPS)
    done = command("run", steps, scans, "-o", tmp_path / "out", "--metadata", table, "--set", "groups=group")
    assert "Stranger" in done.stderr and "cut.ply" in (tmp_path / "out/report.html").read_text("utf-8")
    for name in ("report.html", "run.json", "model.h5"):
        content = (tmp_path / "out" / name).read_bytes()
        assert not [word for word in (tmp_path.name, "Stranger", "Homestead") if word.encode() in content], (
            name
        )


def test_names_outside_ascii_work_in_the_c_locale(tmp_path):
    write_mesh(tmp_path / "in" / "Crâne 大动脉.PLY", blob(2))
    done = command(
        "apply",
        "apply_coord_taubin_smoothing",
        tmp_path / "in",
        "-o",
        tmp_path / "out",
        env=os.environ | {"LC_ALL": "C"},
    )
    assert done.returncode == 0 and list(cases(tmp_path / "out")) == ["Crâne 大动脉"]


def test_files_with_one_stem_stay_apart(tmp_path):
    for name in ("x/a.ply", "x/A.stl", "x/b.ply", "y/b.ply", "y/c.ply"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    names = [
        source.name for source in find_inputs([tmp_path / "x", tmp_path / "y", tmp_path / "y/c.ply"]).sources
    ]
    assert names == ["A.stl", "a.ply", "x_b", "y_b", "c"]


def test_a_table_of_pairs_has_paths_relative_to_itself(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Patient,Before,After,Age\n,,,years\n../p1,scans\\a.stl,b.stl,9\np2,c.stl,,10\n"
    )
    first, second = find_inputs([tmp_path / "t.csv"], ("before", "after")).sources
    assert (first.files, first.metadata) == ((tmp_path / "scans/a.stl", tmp_path / "b.stl"), {"age": "9"})
    assert "names no 'after' file" in second.problem


def test_a_decision_overrules_the_table_of_pairs(tmp_path):
    (tmp_path / "t.csv").write_text("name,before,after,exclude\np1,a.stl,b.stl,yes\np2,c.stl,d.stl,yes\n")
    (tmp_path / "decisions.csv").write_text("name,include\np1,yes\np2,\n")
    found = find_inputs([tmp_path / "t.csv"], ("before", "after"), tmp_path / "decisions.csv")
    assert [source.include for source in found.sources] == [True, False]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("permutation=5", "Did you mean 'permutations'"),
        ("permutations=few", "must be a whole number"),
        ("seed=1", "several steps have it.*get_model_quality.seed"),
        ("get_model_quality.table=../t.csv", "inside the output folder"),
        ("get_model_quality.model=absent.h5", "does not exist"),
        ("seed", "NAME=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_before_the_run(setting, message):
    with pytest.raises(BadInput, match=message):
        with_settings([Step("get_model_quality"), Step("generate_shape_association_maps")], [setting])


def test_a_filters_own_setting_wins_over_the_runs():
    steps = [Step("compute_matrix_by_symmetric_icp"), Step("compute_matrix_by_affine_icp")]
    settings = ["compute_matrix_by_affine_icp.method=default", "method=published"]
    assert [step.values["method"] for step in with_settings(steps, settings)] == ["published", "default"]
