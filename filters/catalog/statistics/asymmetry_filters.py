"""The filter that compares left with right, and repeated scans with each other."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from shapefilters.catalog.models.corresponded import painted
from shapefilters.catalog.statistics.anova import Permutations
from shapefilters.catalog.statistics.columns import Rows, column_in, years_of
from shapefilters.catalog.statistics.responses import Responses
from shapefilters.catalog.statistics.subjects import BY_NAME, sides_in_names, subjects_of
from shapefilters.catalog.statistics.variables import SIDES, meanings
from shapefilters.core.arrays import Floats, Indices, Mask
from shapefilters.core.errors import BadInput, DegenerateInput
from shapefilters.core.statistics.asymmetry import Asymmetry, Source, asymmetry, measurement_error
from shapefilters.core.statistics.mirror import Mirror
from shapefilters.document import Document
from shapefilters.io.tables import is_missing, key_of, write_table
from shapefilters.parameters import OutputFile, Seed
from shapefilters.registry import Result, register


def _sides(rows: Rows, names: Sequence[str], column: str) -> tuple[str, Floats]:
    """The column of sides, and its cells as 1 for right, 0 for left, or NaN. Failing one, the names tell."""
    key, cells = BY_NAME, sides_in_names(names)
    if column or not any(cells) or any("side" in row for row in rows):
        key, cells = column_in(rows, column or "side")
    sides = [meanings(SIDES).get(key_of(cell).rstrip(".")) for cell in cells]
    for cell in (cell for cell, side in zip(cells, sides, strict=True) if not side and not is_missing(cell)):
        raise BadInput(f"Column '{key}' should hold left or right, but has '{cell}'.")
    return key, np.array([float(side == "right") if side else np.nan for side in sides])


def _require_subjects(rows: Rows, names: Sequence[str], subject: str) -> None:
    if not subjects_of(rows, subject, names):
        raise BadInput("Name the column that tells which scans are of one person or animal, as 'subject'.")


def _check_table(values: Mapping[str, Any], table: Mapping[str, Mapping[str, str]]) -> None:
    if values["symmetry"] in ("pairs", "repeats"):
        _require_subjects(list(table.values()), list(table), values["subject"])
    if values["symmetry"] == "pairs":
        _sides(list(table.values()), list(table), values["sidecolumn"])


def _has_pairs(rows: Rows, names: Sequence[str], subject: str, column: str) -> bool:
    """Whether three subjects have both sides."""
    try:
        subjects, sides = subjects_of(rows, subject, names), _sides(rows, names, column)[1]
    except BadInput:
        return False
    return bool(
        subjects and len(np.intersect1d(subjects.values[sides == 0], subjects.values[sides == 1])) >= 3
    )


def _later_visits(rows: Rows, time: str, specimens: Indices) -> Mask:
    """The scans that come after their specimen's first. What changed since then is no measurement error."""
    if not (years := years_of(rows, time)):
        return np.zeros(len(rows), bool)
    return ((specimens[:, None] == specimens) & (years.values[:, None] > years.values)).any(axis=1)


def _rows(sources: Mapping[str, Source | None]) -> list[dict[str, Any]]:
    rows = [{"source": name} | asdict(source) for name, source in sources.items() if source]
    return [{"df" if key == "freedom" else key: cell for key, cell in row.items()} for row in rows]


def _report(doc: Document, responses: Responses, found: Asymmetry, subjects: Indices) -> list[int]:
    """Give each case its subject's scores, and add the maps."""
    scores = dict(zip(found.subjects, zip(found.totals, found.fluctuations, strict=True), strict=True))
    for layer, subject in zip(responses.cohort.layers.values(), subjects, strict=True):
        if subject in scores:
            doc.note(layer, asymmetry=scores[subject][0], fluctuating_asymmetry=scores[subject][1])
    return [
        doc.add(responses.map_of("asymmetry_directional", found.test)),
        doc.add(painted("asymmetry_fluctuating", responses.mean, fluctuation=found.vertex_fluctuation)),
    ]


def _against_mirror_images(responses: Responses) -> tuple[Floats, Mask]:
    mirror = Mirror(responses.mean)
    differences, known = zip(
        *map(mirror.difference, responses.cohort.shapes, responses.sample.observed), strict=True
    )
    return np.array(differences)[..., None], np.array(known)


@register(
    "Asymmetry and Measurement Error",
    cohort=True,
    precheck=_check_table,
    methods="{% if asymmetry_anova is defined %}{% if symmetry_kind == 'repeats' %}Measurement error was "
    "estimated from repeated scans.{% else %}The differences between {{ 'left and right' if symmetry_kind == "
    "'pairs' else 'each surface and its mirror image, across the surface,' }} were split into directional "
    "and fluctuating asymmetry by a Procrustes analysis of variance.{% endif %}{% endif %}",
)
def generate_asymmetry_maps(
    doc: Document,
    *,
    symmetry: Literal["auto", "pairs", "object", "repeats", "none"] = "auto",
    subject: str = "auto",
    sidecolumn: str = "",
    time: str = "auto",
    permutations: Permutations = 10_000,
    seed: Seed = 0,
    table: OutputFile = OutputFile(""),
) -> Result:
    """Split asymmetry into what all subjects share (directional) and what is each one's own (fluctuating).

    The visible layers must share their faces and be superimposed, with one side mirrored. Several scans
    of one subject and side are taken as repeats, which give the measurement error.

    Args:
        symmetry: `pairs` of left and right bones; one symmetric `object`, such as a skull; or `repeats` for
            the measurement error alone. Auto takes pairs if three subjects have both sides, or does nothing.
        subject: The column that names each case's person or animal, as in the tests.
        sidecolumn: The column that holds left or right. Empty for one called `side`, or the cases' names.
        time: The column of dates or ages, or `none`. Later visits are left out, except with `repeats`.
        permutations: How many.
        seed: The same seed gives the same p.
        table: A CSV file for the analysis of variance. Empty for none.

    Returns:
        `asymmetry_anova`, with a row for each source; `symmetry_kind`; `mesh_ids` of the maps, in which red
        is where the right side, or this side of an object, lies further out; and with repeats the RMS
        `measurement_error` and the `repeatability`. Each case has its subject's `asymmetry`, the RMS
        distance between the sides, and `fluctuating_asymmetry`, the same without the directional part.
    """
    layers = doc.cohort().values()
    rows, names = [layer.metadata for layer in layers], [layer.case for layer in layers]
    if symmetry == "none" or (symmetry == "auto" and not _has_pairs(rows, names, subject, sidecolumn)):
        return {}
    kind = "pairs" if symmetry == "auto" else symmetry
    if kind != "object":
        _require_subjects(rows, names, subject)
    responses = Responses.of(doc, subject)
    values, observed, subjects = responses.sample.values, responses.sample.observed, responses.subjects
    cases = responses.shown
    result: Result = {"symmetry_kind": kind, "mesh_ids": [], "columns": []}
    sources: dict[str, Source | None] = {}
    sides: Floats = np.zeros(len(rows))
    if kind == "pairs" or (kind == "repeats" and _has_pairs(rows, names, subject, sidecolumn)):
        key, sides = _sides(rows, names, sidecolumn)
        cases, result["columns"] = cases & np.isfinite(sides), [key]
    copies = np.tril((responses.originals[:, None] == responses.originals) & cases, -1).any(axis=1)
    cases = cases & ~copies  # A copy is no repeated scan.
    specimens = np.where(cases, 2 * subjects + (sides == 1), -1)
    if kind != "repeats" and (later := cases & _later_visits(rows, time, specimens)).any():
        result["notes"] = [f"Asymmetry is that of the first visits. {later.sum()} later scans were left out."]
        cases &= ~later
    specimens = specimens[cases]
    if kind == "repeats" or len(np.unique(specimens)) < len(specimens):
        among, error, result["repeatability"] = measurement_error(values[cases], observed[cases], specimens)
        result["measurement_error"] = error.mean_square**0.5
        sources = {"specimen": among, "measurement error": error}
    if kind != "repeats":
        if kind == "object":
            values, observed = _against_mirror_images(responses)
        right = sides[cases] == 1 if kind == "pairs" else None
        try:
            found = asymmetry(
                values[cases], observed[cases], subjects[cases], right, permutations=permutations, seed=seed
            )
        except DegenerateInput as error:
            if symmetry != "auto":
                raise
            return {"notes": [f"Asymmetry was not tested. {error}"]}
        sources = {"directional": found.directional, "fluctuating": found.fluctuating}
        sources["measurement error"] = found.error
        result["mesh_ids"] = _report(doc, responses, found, np.where(cases, subjects, -1))
    if table:
        write_table(doc.folder / table, _rows(sources))
    return result | {"asymmetry_anova": _rows(sources)}
