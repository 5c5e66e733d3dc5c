"""Makes the pictures of the report for the README and docs/report.md, from the aorta demo's run.

shapefilters demo -o OUT
python -m tests.pipelines.report.screenshots OUT
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.reports import CANVAS, open_case

IMAGES = Path(__file__).parents[3] / "docs/images"


def save(name, *screenshots):
    """Side by side, in few colours."""
    parts = [Image.open(io.BytesIO(screenshot)) for screenshot in screenshots]
    whole = Image.new("RGB", (sum(part.width for part in parts), max(part.height for part in parts)), "white")
    for place, part in enumerate(parts):
        whole.paste(part, (sum(earlier.width for earlier in parts[:place]), 0))
    whole.quantize(250, Image.Quantize.MAXCOVERAGE, kmeans=2).save(IMAGES / f"{name}.png", optimize=True)


def main(page, out):
    page.goto((out / "report.html").as_uri())
    page.set_viewport_size({"width": 1000, "height": 1110})
    save("report-case", open_case(page, "aneurysm_3").screenshot())
    page.set_viewport_size({"width": 420, "height": 800})
    page.wait_for_timeout(3000)  # The views are drawn anew for this width.
    case = page.locator(CANVAS).screenshot()
    page.go_back()
    parts = "[data-view=map-0] canvas", "[data-chart=scores] .plot"
    save("report", case, *(page.locator(part).screenshot() for part in parts))


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        main(browser.new_page(), Path(sys.argv[1]).resolve())
