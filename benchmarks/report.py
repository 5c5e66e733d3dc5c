"""The report of a large cohort: its size, and how soon a case can be opened in it.

python -m benchmarks.report [CASES]...

The cases are copies of the demo's aortas, each of which the page holds anew. Every twentieth is in review.
"""

import shutil
import sys
import tempfile
import time
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from shapefilters.io.models import Study
from shapefilters.pipelines.demos.aorta_ssm import write_inputs
from shapefilters.pipelines.inputs import find_inputs
from shapefilters.pipelines.plan import load_pipeline
from shapefilters.pipelines.records import case_rows, run_record
from shapefilters.pipelines.report import write_report
from shapefilters.pipelines.runner import run


def enlarged(cohort, count):
    large, study, picks = copy(cohort), cohort.side[Study], np.arange(count) % len(cohort.cases)
    large.cases = [
        replace(
            case := cohort.cases[pick],
            source=replace(case.source, name=f"case_{k}"),
            findings=replace(case.findings, doubts=["Look at it."] * (k % 20 == 19)),
        )
        for k, pick in enumerate(picks)
    ]
    names, model = (
        tuple(f"case_{k}" for k in range(count)),
        replace(study.model, scores=study.model.scores[picks]),
    )
    large.session = replace(
        cohort.session, side=cohort.side | {Study: replace(study, names=names, model=model)}
    )
    return large


def seconds_to_use(report):
    """Until the page has loaded and shows a case in 3D, and then until all its charts are drawn too."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page()
        page.set_default_timeout(600_000)
        start = time.perf_counter()
        page.goto(f"{report.as_uri()}#case-19")
        page.locator("dialog canvas[role=img]").wait_for()
        usable = time.perf_counter() - start
        page.locator("main [data-chart]:not([data-drawn])").first.wait_for(state="detached")
        return usable, time.perf_counter() - start


def main(folder, counts):
    inputs = find_inputs(write_inputs(folder), metadata=folder / "metadata.csv")
    cohort = run(load_pipeline("aorta_ssm"), inputs, folder / "out").cohort
    print("| Cases | Written in | Size | A case is open after | All charts after |\n|---|---|---|---|---|")
    for count in counts:
        large = enlarged(cohort, count)
        rows, record = (
            case_rows(large.cases, inputs),
            run_record(large, inputs, pipeline="aorta_ssm", error=""),
        )
        start = time.perf_counter()
        write_report(folder, large, rows, record)
        written, size = time.perf_counter() - start, (folder / "report.html").stat().st_size / 1e6
        usable, drawn = seconds_to_use(folder / "report.html")
        print(f"| {count:,} | {written:.0f} s | {size:.1f} MB | {usable:.1f} s | {drawn:.1f} s |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [int(word) for word in sys.argv[1:]] or [100, 2000])
