"""The report, in a real browser."""

import re

import numpy as np
import pytest

from shapefilters.core.search import Tree
from shapefilters.io.meshes import read_mesh
from shapefilters.pipelines.inputs import find_inputs
from tests.commands import cases
from tests.reports import CANVAS, GROUPS, HOSTILE, drawn, open_case, press, rows_of, saved, wait_for_case


def words(page, selector=CANVAS):
    return page.locator(selector).get_attribute("aria-label")


def test_a_picture_is_that_of_its_case_and_scene_whatever_came_before(study, opened):
    page = opened(study)
    dialog = open_case(page, "c")
    plain = drawn(page)
    press(dialog, "Distance from the fit")
    painted = drawn(page)
    press(dialog, "Input and fit")
    both = drawn(page)
    dialog.get_by_label("Fit", exact=True).uncheck()
    assert len({picture.tobytes() for picture in (plain, painted, both, drawn(page))}) == 4

    press(dialog, "Distance from the fit")  # What was hidden in another scene does not blank it.
    assert np.array_equal(drawn(page), painted)
    press(dialog, "Input")  # And a map leaves no colour behind.
    assert np.array_equal(drawn(page), plain)

    press(dialog, "Next")
    wait_for_case(page, "d")
    assert words(page).startswith("d: Input") and (drawn(page)[100:] != plain[100:]).any()
    page.go_back()
    wait_for_case(page, "c")
    assert np.array_equal(drawn(page), plain)
    page.goto("about:blank")
    page.go_back()
    wait_for_case(page, "c")
    assert np.array_equal(drawn(page), plain)

    page.locator(CANVAS).hover()
    page.mouse.wheel(0, -300)
    page.wait_for_timeout(100)
    assert np.array_equal(drawn(page), plain)
    page.locator(CANVAS).press("ArrowLeft")
    page.wait_for_timeout(100)
    assert not np.array_equal(drawn(page), plain)
    press(dialog, "Reset")
    assert np.array_equal(drawn(page), plain)
    assert saved(dialog, "PNG").suggested_filename == "gpsa_c_Input.png"
    page.keyboard.press("Escape")
    dialog.wait_for(state="hidden")
    open_case(page, "c")


def test_doubtful_cases_come_first_and_decisions_reach_the_next_run(study, opened):
    page = opened(study)
    cards = page.locator("#attention article")
    assert cards.locator("h3").all_inner_texts() == ["review mirrored", "failed <i>empty"]
    cards.first.scroll_into_view_if_needed()
    assert (drawn(page, "#attention canvas") < 250).any(axis=2).mean() > 0.2
    assert "On the prototype" in cards.first.locator("canvas").nth(1).get_attribute("aria-label")
    assert "no surface" in open_case(page, "<i>empty").inner_text()
    page.go_back()

    press(cards.first, "Include")
    press(open_case(page, "-b"), "Exclude")
    page.reload()
    table = study.parent / "decisions.csv"
    saved(wait_for_case(page, "-b"), "Save the table").save_as(table)
    sources = {source.name: source for source in find_inputs([study.parent / "in"], (), table).sources}
    assert {n: s.include for n, s in sources.items() if s.include is not None} == {
        "mirrored": True,
        "-b": False,
    }
    assert (sources[HOSTILE].metadata["group"], sources["é"].metadata["group"]) == (GROUPS[0], GROUPS[0])


def test_the_ordination_is_explored_and_exported_with_text_as_text(study, opened):
    page, scores = opened(study), cases(study, "scores.csv")
    plot = page.locator("[data-chart=scores]")
    assert HOSTILE in page.locator("#cases td").all_inner_texts()
    assert sorted(plot.locator(".legendtext").all_text_contents()) == sorted(GROUPS)
    plot.get_by_label("Up").select_option(index=2)
    plot.get_by_label("Names").check()
    assert HOSTILE in plot.locator(".textpoint").all_text_contents()
    across, up = plot.locator(".plot").evaluate(
        "({_fullLayout: l}) => [l.xaxis, l.yaxis].map(a => a._length / (a.range[1] - a.range[0]))"
    )
    assert across == pytest.approx(up, rel=0.01)
    row = next(row for row in rows_of(saved(plot, "CSV")) if row["name"] == "d")
    assert row["series"] == "'=1+1"
    assert [float(cell) for cell in list(row.values())[2:]] == pytest.approx(
        [float(scores["d"][mode]) for mode in ("pc1", "pc3")], rel=1e-5
    )
    picture = saved(plot, "SVG")
    assert picture.suggested_filename == "gpsa_Scores_modes_1_3_group.svg"
    assert "Mode 3" in picture.path().read_text("utf-8")

    bar = page.locator("[data-chart=psm] .point").last
    bar.scroll_into_view_if_needed()
    bar.click(force=True)
    wait_for_case(page, "é")
    page.go_back()

    mean = "[data-view=model] canvas"
    before = drawn(page, mean)
    page.locator("input[type=range]").first.fill("3")
    page.wait_for_timeout(100)
    assert (drawn(page, mean)[100:] != before[100:]).any()
    test = page.locator(".maps figure").first
    assert cases(study, "tests.csv", "variable")["group"]["p"] in test.locator("dd").all_inner_texts()

    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 375")


def test_an_aorta_shows_its_anatomy_and_a_picked_inlet_is_in_its_files_coordinates(demo, opened):
    out = demo("aorta_ssm")
    page = opened(out)
    dialog = open_case(page, "control_2")  # Its file is not in mm.
    assert {"Centerline", "Cuts", "inlet", "descending", "brachiocephalic"} <= set(words(page).split("; "))
    assert dialog.locator("[data-chart=profile][data-drawn]").count()
    assert "Largest diameter (mm)" in dialog.locator("dt").all_inner_texts()

    wall = read_mesh(next(out.glob("demo-inputs/control_2.*")))
    press(dialog, "Pick the inlet")
    picture = drawn(page).astype(int)
    rows, columns = np.nonzero((picture[..., 0] > picture[..., 1]) & (picture[..., 1] > picture[..., 2] + 20))
    page.locator(CANVAS).click(position={"x": columns[len(rows) // 2] / 2, "y": rows[len(rows) // 2] / 2})
    assert "your inlet" in words(page)

    def inlet():
        row = next(row for row in rows_of(saved(dialog, "Save the table")) if row["name"] == "control_2")
        return np.array([row["inlet"].lstrip("'").split()], float)

    assert Tree(wall).nearest(inlet()).distance[0] < 0.01 * wall.radius
    dialog.get_by_label("or take").select_option(label="the end marked “descending”")
    assert 0.1 < Tree(wall).nearest(inlet()).distance[0] / wall.radius < 0.3  # On the axis.
    assert "Scarpolini" in page.locator("#methods").text_content()


def test_patients_share_a_scale_and_each_has_a_printed_page(demo, opened):
    page, scales = opened(demo("palatal_expansion")), set()
    names = list(cases(demo("palatal_expansion")))
    for name in names[:2]:
        press(open_case(page, name), "Signed distance")
        title, low, high, reach = words(page).split("; ")[1:5]
        limit, most = float(re.search(r"[\d.]+", high)[0]), float(re.search(r"to ([\d.]+)\.", reach)[1])
        assert title.endswith("(mm)") and "inward" in low and ("≥" in high) == (most > limit)
        scales.add(limit)
        page.go_back()
    assert len(scales) == 1

    columns = set(page.locator("#cases th").all_text_contents())
    page.emulate_media(media="print")
    page.locator(".sheet").first.wait_for()
    assert page.locator(".sheet h2").all_inner_texts() == [f"ok {name}" for name in names]
    assert (drawn(page, ".sheet:last-child canvas") < 250).any(axis=2).mean() > 0.1
    assert set(page.locator("#cases .on-paper th").all_inner_texts()) == columns
    page.emulate_media(media="null")
    assert len(re.findall(rb"/Subtype /Image", page.pdf())) >= 4 * len(names)
    assert "Maggiordomo" in page.locator("#methods").text_content()
