"""The filter that finds how shape changes with size, and takes that out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shapefilters.catalog.mesh.layer_filters import MeshFormat, save_layer
from shapefilters.catalog.statistics.anova import Anova, Permutations, with_holm
from shapefilters.catalog.statistics.formulas import Formula
from shapefilters.catalog.statistics.lookup import Variables, check_name
from shapefilters.catalog.statistics.responses import ALPHA, Responses
from shapefilters.catalog.statistics.variables import Variable
from shapefilters.core.arrays import Floats
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.statistics.association import vertex_fits
from shapefilters.core.statistics.design import Design
from shapefilters.core.statistics.sample import Sample
from shapefilters.document import Document
from shapefilters.io.tables import key_of, write_table
from shapefilters.parameters import OutputFile, Seed
from shapefilters.registry import Result, register

_OFF, _ONE_SLOPE = ("", "none", "false", "no"), ("common", "true", "yes")


def _check_name(values: Mapping[str, Any], table: Mapping[str, Mapping[str, str]]) -> None:
    if key_of(values["allometry"]) not in _OFF + _ONE_SLOPE:
        check_name(list(table.values()), values["allometry"], "groups")


def _at_one_size(responses: Responses, sizes: Floats) -> Responses:
    """A model that kept the sizes would show mere enlargement as a change of shape."""
    shapes, mean = responses.cohort.shapes, responses.mean
    if all(layer.frame.resized for layer in responses.cohort.layers.values()):
        return responses
    centre = mean.vertices.mean(axis=0)
    scaled = centre + (shapes - centre) * (spread(mean.vertices) / sizes)[:, None, None]
    cohort = replace(responses.cohort, shapes=scaled)
    return replace(responses, cohort=cohort, mean=cohort.mean, sample=Sample.of(scaled, cohort.observed))


def _slope(responses: Responses, logs: Floats, groups: Variable | None) -> Floats:
    """The (n, 3) change for one unit of log size that the groups share, whatever their mean sizes."""
    cases = responses.shown & (groups.known if groups else True)
    design = Design.of(logs[cases, None], groups.columns(cases) if groups else None)
    return np.nan_to_num(vertex_fits(responses.sample.of_cases(cases), design)[1][0])


@register(
    "Allometry",
    cohort=True,
    precheck=_check_name,
    methods="{% if allometry_tests is defined %}Shape at one size was regressed on the logarithm of size"
    "{% if columns %}, the slopes of the groups of {{ columns[0] }} were compared{% endif %}, and the "
    "common slope gave the shapes at the mean size.{% endif %}",
)
def generate_size_corrected_shapes(
    doc: Document,
    *,
    allometry: str = "common",
    subject: str = "auto",
    addlayers: bool = True,
    permutations: Permutations = 10_000,
    seed: Seed = 0,
    table: OutputFile = OutputFile(""),
    correctedfolder: OutputFile = OutputFile(""),
    meshformat: MeshFormat = "ply",
) -> Result:
    """Test how shape changes with size, and give each case the shape that it would have at the mean size.

    The visible layers must share their faces and be superimposed. With groups, the terms are those of
    `log(size) * groups`, whose last tests whether the slopes differ. The correction uses the slope within
    the groups, so that a difference between large and small species is not taken for growth.

    Args:
        allometry: A column of groups whose slopes are compared, `common` for one slope, or `none` to do
            nothing.
        subject: The column that names each case's person or animal, as in the tests.
        addlayers: Add the corrected shapes as layers, and hide the others, for the filters that follow.
        permutations: How many.
        seed: The same seed gives the same p.
        table: A CSV file for the tests. Empty for none.
        correctedfolder: A folder for the corrected shapes. Empty for none.
        meshformat: Their format.

    Returns:
        `allometry_tests`, as rows of tests; `mesh_id` of the slope's map; and `mesh_ids` of the corrected
        shapes. Each case has its `allometry_score`: how far it lies from the mean along the slope.
    """
    if key_of(allometry) in _OFF:
        return {}
    responses = Responses.of(doc, subject)
    known = Variables(doc, responses.cohort)
    size = Variable("size", known.sizes)
    groups = None if key_of(allometry) in _ONE_SLOPE else known.get(allometry, "groups")
    responses, logs = _at_one_size(responses, size.values), np.log(size.values)
    anova = Anova(responses, permutations, seed)
    formula = Formula(f"log(size) * `{groups.name}`" if groups else "log(size)")
    main = anova.test_formula(formula, {v.name: v for v in (size, groups) if v}, (), marginal=True)
    with_holm(main)
    if groups and main[-1]["test"] == "interaction" and main[-1]["p"] <= ALPHA:
        anova.notes.append(
            f"The slopes of '{groups.name}' differ, so one correction for size fits them badly."
        )
    slope, ids = _slope(responses, logs, groups), []
    scores = np.tensordot(responses.sample.values, slope) / (np.linalg.norm(slope) * np.sqrt(len(slope)))
    for (mesh_id, layer), shape, log, score in zip(
        responses.cohort.layers.items(), responses.cohort.shapes, logs - logs.mean(), scores, strict=True
    ):
        doc.note(layer, allometry_score=score)
        mesh = layer.mesh.with_vertices(layer.to_local(shape - log * slope))
        corrected = replace(layer, name=f"{layer.name} size-corrected", mesh=mesh).with_frame(resized=True)
        if correctedfolder:
            save_layer(doc, corrected, layer.case, folder=correctedfolder, meshformat=meshformat)
        if addlayers:
            doc[mesh_id] = replace(layer, visible=False)
            ids.append(doc.add(corrected))
    rows = [{key: cell for key, cell in row.items() if key != "map"} for row in anova.rows]
    rows[0]["map"] = "allometry"
    if table:
        write_table(doc.folder / table, rows)
    return {
        "allometry_tests": rows,
        "mesh_id": doc.add(replace(anova.maps[0], name="allometry")),
        "mesh_ids": ids,
        "notes": responses.doubts(subject) + anova.notes,
        "columns": known.used,
    }
