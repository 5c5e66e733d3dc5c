"""The manual's examples run, its links lead somewhere, and its filter reference is current."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trimesh

from shapefilters.io.meshes import read_mesh
from shapefilters.pipelines.reference import markdown
from tests.commands import command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """The `python` and `sh` blocks. A block with no language needs what a test cannot give it."""
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def files(demo, tmp_path_factory):
    """The files that examples name."""
    folder = tmp_path_factory.mktemp("examples")
    aortas, crowns, casts = (
        demo(name) / "demo-inputs" for name in ("aorta_ssm", "gpsa", "palatal_expansion")
    )
    for name, source in (("aortas", aortas), ("specimens", crowns)):
        (folder / name).mkdir()
        for path in sorted(source.rglob("*.ply"))[:3]:
            shutil.copy(path, folder / name)
    for name, path in zip(("a.ply", "b.ply"), sorted((folder / "specimens").iterdir()), strict=False):
        shutil.copy(path, folder / name)
    scans = {
        "aorta": min((folder / "aortas").iterdir()),
        "before": casts / "patient_1_before.ply",
        "after": casts / "patient_1_after.ply",
    }
    for name, path in scans.items():
        trimesh.Trimesh((mesh := read_mesh(path)).vertices, mesh.faces).export(folder / f"{name}.stl")
    (folder / "patients.csv").write_text("name,before,after\nfirst,before.stl,after.stl\n")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, files, demo, tmp_path):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    if page.name == "statistics.md":  # It goes on from a finished run.
        shutil.copytree(demo("gpsa"), tmp_path / "study")
    if page.name in ("models.md", "simulation.md"):
        shutil.copytree(demo("aorta_ssm"), tmp_path / "out")
    for language, code in examples(page):
        if language == "python":
            runs = [
                subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
            ]
        else:
            lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
            assert all(words[0] == "shapefilters" for words in lines)
            runs = (command(*words[1:], cwd=tmp_path) for words in lines)
        for done in runs:
            assert done.returncode == 0, f"{done.args}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_filter_reference_is_that_of_the_declarations():
    assert (ROOT / "docs" / "filters.md").read_text("utf-8") == markdown() + "\n"
