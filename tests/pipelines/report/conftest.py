"""A browser, and one small run that has every kind of case."""

import shutil

import pytest

from shapefilters.core.mesh import Mesh
from shapefilters.io.meshes import write_mesh
from shapefilters.pipelines.demos.gpsa import Crown
from tests.commands import command
from tests.reports import GROUPS, HOSTILE, SECRETS


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A GPSA run on six crowns, a mirrored one and an empty file, with a table that tells too much."""
    folder = tmp_path_factory.mktemp("study")
    names = [HOSTILE, "-b", "c", "d", "é", "f"]
    for seed, name in enumerate(names):
        write_mesh(folder / "in" / f"{name}.ply", Crown.random(seed, 0.7 + 0.6 * (seed % 2)).mesh(700))
    crown = Crown.random(9).mesh(700)
    write_mesh(folder / "in" / "mirrored.ply", Mesh(crown.vertices * [-1, 1, 1], crown.faces).flipped())
    (folder / "in" / "<i>empty.stl").touch()
    rows = [
        {"name": name, "group": GROUPS[k % 2], "Surname": f"{SECRETS[0]}{k}", "born": f"{SECRETS[1]}{k}"}
        for k, name in enumerate([*names, "mirrored", SECRETS[2]])
    ]
    lines = [rows[0], *(row.values() for row in rows)]
    (folder / "t.csv").write_text("".join(",".join(line) + "\n" for line in lines), "utf-8")
    settings = ["--set", "groups=group", "--set", "permutations=99"]
    command("run", "gpsa", folder / "in", "-o", folder / "out", "--metadata", folder / "t.csv", *settings)
    return folder / "out"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is absent")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def opened(browser):
    """Opens a run's report. The test fails if the page logs an error or asks for anything."""
    page, complaints = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on(
        "request",
        lambda request: (
            request.url.startswith(("blob:", "data:"))
            or request.is_navigation_request()
            or complaints.append(request.url)
        ),
    )

    def open_report(out):
        page.goto((out / "report.html").as_uri())
        page.locator("main :is([data-chart], [data-view]):not([data-drawn])").first.wait_for(state="detached")
        return page

    yield open_report
    page.close()
    assert not complaints
