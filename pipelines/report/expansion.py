"""The report's section on palatal expansion."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shapefilters.catalog.dental.report_filters import ExpansionMaps
from shapefilters.catalog.dental.tooth_figures import TEETH
from shapefilters.core.compute import thread_map
from shapefilters.layers import Layer
from shapefilters.pipelines.cohort import Case, Cohort
from shapefilters.pipelines.report.fits import Figures, per_case
from shapefilters.pipelines.report.parts import (
    Chart,
    Grid,
    Section,
    Series,
    View,
    color_map,
    geometry,
    thinned,
)

_ALL_VERTICES = 250_000  # Shared among the casts, which keeps the page under 15 MB.
_CAST_VERTICES = 15_000
_COLUMNS = (
    *("expansion_percent", "expansion_low", "expansion_high", "canine_width_change", "molar_width_change"),
    *("affine_error", "affine_error_variance", "rigid_error", "rigid_error_variance"),
    *("chosen_sigma", "axis_angle"),
)


def _scenes(name: str, layer: Layer, first: int, vertices: int) -> tuple[list[Any], list[Any]]:
    """One patient's two geometries, which get the places `first` and the next, and the scenes of them."""
    maps, centre = layer.side[ExpansionMaps], layer.mesh.centroid
    (after, kept), (before, _) = thinned(layer.mesh, vertices), thinned(maps.before, vertices)
    lines = [
        {
            "name": f"σ = {sigma:.3f}",
            "points": [(way * 1.5 * layer.mesh.radius * axis).tolist() for way in (-1, 1)],
        }
        for sigma, axis in zip(maps.singular_values, maps.axes, strict=True)
    ]
    overlaid = [
        {"geometry": first, "color": "#e69f00", "name": "after"},
        {"geometry": first + 1, "color": "#56b4e9", "name": "before"},
    ]
    scenes = [{"name": f"{name}: casts and axes", "surfaces": overlaid, "lines": lines}]
    for key, title in (
        ("signed_distance", "after less before"),
        ("affine_distance", "what the affine map leaves"),
    ):
        surface = {"geometry": first, "map": color_map(layer.scalars[key][kept], "mm, outward")}
        scenes.append({"name": f"{name}: {title}", "surfaces": [surface]})
    return [geometry(mesh.with_vertices(mesh.vertices - centre)) for mesh in (after, before)], scenes


def _view(cohort: Cohort, cases: list[Case]) -> View | None:
    def draw(place: int) -> tuple[list[Any], list[Any]] | None:
        layer = cohort.current_layer(cases[place])
        if not layer.find(ExpansionMaps):
            return None
        vertices = min(_ALL_VERTICES // (2 * len(cases)), _CAST_VERTICES)
        return _scenes(cases[place].source.name, layer, 2 * place, vertices)

    drawn = thread_map(draw, range(len(cases)))
    if not any(drawn):
        return None
    geometries = [shape for part in drawn for shape in (part[0] if part else ({}, {}))]
    caption = (
        "The casts are superimposed rigidly, and seen from the bite. The lines are the directions of "
        "the three stretches. The meshes are thinned for this page: those in aligned/ are whole."
    )
    return View(
        "casts", caption, geometries, [s for part in drawn if part for s in part[1]], (0, -0.35, 0.95)
    )


def _charts(figures: Figures) -> Iterator[Chart]:
    expansion = per_case(figures, "expansion_percent")
    yield Chart(
        "expansion",
        "Transverse expansion",
        "It includes growth.",
        "bars",
        "Patient",
        "Expansion (%)",
        [expansion],
    )
    teeth = [tooth.replace("_", " ") for tooth in TEETH.values()]
    widths = [
        Series(name, teeth, [found[f"{tooth}_width_change"] for tooth in TEETH.values()])
        for name, found in figures.items()
    ]
    caption = "Between corresponding crowns, a line for each patient."
    yield Chart("widths", "Change in width", caption, "curves", "Teeth", "Change (mm)", widths)
    edges = next(iter(figures.values()))["error_bins"][:-1]
    middles = edges + (edges[1] - edges[0]) / 2
    histograms = [
        Series(fit, middles, np.mean([found[f"{fit}_error_histogram"] for found in figures.values()], axis=0))
        for fit in ("affine", "rigid")
    ]
    caption = (
        "The mean over these patients; the last bar holds all beyond. Each one's is in error_histograms.csv."
    )
    yield Chart(
        "errors", "Alignment error", caption, "steps", "Distance (mm)", "Share of the surface", histograms
    )


def expansion_sections(cohort: Cohort) -> Iterator[Section]:
    cases = [case for case in cohort.cases if case.active and "expansion_percent" in case.findings.figures]
    if not cases:
        return
    rows = [
        {"name": case.source.name, "status": case.findings.status}
        | {key: cell for key, cell in case.source.metadata.items() if key != "status"}
        | {key: case.findings.figures[key] for key in _COLUMNS}
        | {f"sigma_{i}": float(s) for i, s in enumerate(case.findings.figures["singular_values"], 1)}
        for case in cases
    ]
    caption = (
        "Lengths are in mm. expansion_low and expansion_high bound the 95% interval. The three "
        "singular values, and the chosen one's angle to the transverse direction, are diagnostics of the fit."
    )
    grids = [Grid("Patients", caption, rows)]
    if len(cases) > 1 and (summary := cohort.results.get("summary")):
        grids.append(
            Grid("Summary by group", "Over the ok patients. The same table is in summary.csv.", summary)
        )
    included = {case.source.name: case.findings.figures for case in cases if case.included}
    text = "The change between two scans includes growth. The charts show the ok patients."
    yield Section(
        "Palatal expansion", text, _view(cohort, cases), list(_charts(included)) if included else [], grids
    )
