"""Names, paths and files as Windows and macOS have them. `.ci/wine` runs these in Windows Python."""

import sys

import pytest

from shapefilters.io.meshes import write_mesh
from shapefilters.io.tables import write_table
from shapefilters.pipelines.inputs import find_inputs
from shapefilters.pipelines.plan import split_settings
from tests.cohorts import variations
from tests.commands import cases, command, script
from tests.shapes import blob

LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", "._s0.ply")
COLUMNS = ("Smoker?", 'Scan: CT/MR "new"', "aux")


def littered(folder):
    folder.mkdir(exist_ok=True)
    for name in LITTER:
        (folder / name).write_bytes(b"\0\5\26\7")
    return folder


@pytest.fixture
def scans(tmp_path):
    shape, folder = blob(1), littered(tmp_path / "Müller's 扫描 [1]")
    for i, vertices in enumerate(variations(shape, 8)):
        write_mesh(folder / f"s{i}.ply", shape.with_vertices(vertices))
    return folder


def test_any_column_gets_its_map_among_litter_and_backslashes(scans, tmp_path):
    rows = [
        {"file": f"D:\\study\\s{i}.ply", **{title: "yn"[i >> k & 1] for k, title in enumerate(COLUMNS)}}
        for i in range(8)
    ]
    write_table(table := tmp_path / "table.csv", rows)
    steps = script(tmp_path / "s.mlx", ("generate_shape_association_maps", {"table": "tests.csv"}))
    done = command("run", steps, scans, "-o", out := littered(tmp_path / "out"), "--metadata", table)
    assert done.returncode == 0 and "not read" not in done.stderr, done.stderr
    assert set(cases(out, "tests.csv", "variable")) == {title.lower() for title in COLUMNS}
    assert len(list(out.glob("shapes/*.ply"))) >= len(COLUMNS)
    assert not any(set(path.name) & set('?:"') for path in out.rglob("*"))


def test_a_table_that_is_open_elsewhere_leaves_the_results_whole(scans, tmp_path):
    def remeshed(count):
        done = command(*arguments, "--set", f"targetvertices={count}")
        return done, {row["vertices"] for row in cases(out).values()}, (out / "s0.ply").stat().st_size

    arguments = "apply", "meshing_remesh_by_clustering", scans / "s0.ply", "-o", (out := tmp_path / "out")
    _, *old = remeshed(30)
    with (out / "cases.csv").open("rb"):
        done, *found = remeshed(40)
    if sys.platform == "win32":  # Only there does an open file stay.
        assert found == old and done.returncode == 2 and "cases.csv" in done.stderr and "close" in done.stderr
        done, *found = remeshed(40)
    assert done.returncode == 0 and found[0] == {"40"} and found[1] > old[1]


def test_a_pattern_that_the_shell_left_names_its_files(scans):
    assert [source.name for source in find_inputs([scans / "*0.ply", scans / "s[12].*"]).sources] == [
        f"s{i}" for i in range(3)
    ]


def test_settings_on_one_line_keep_their_backslashes():
    line = r'landmarks=C:\new\marks.tps  table="\\server\my study\a#1.csv"'
    assert split_settings(line) == [r"landmarks=C:\new\marks.tps", r"table=\\server\my study\a#1.csv"]
