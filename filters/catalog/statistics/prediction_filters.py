"""The filter that predicts a group or a number from shape."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from shapefilters.catalog.models.corresponded import painted
from shapefilters.catalog.statistics import prediction
from shapefilters.catalog.statistics.columns import Kind
from shapefilters.catalog.statistics.lookup import Variables, check_name
from shapefilters.catalog.statistics.responses import Responses
from shapefilters.catalog.statistics.variables import Variable
from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.colors import diverging
from shapefilters.core.errors import BadInput
from shapefilters.core.statistics.sample import coordinates
from shapefilters.document import Document
from shapefilters.io.tables import write_table
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, InputFile, OutputFile, Range, Seed
from shapefilters.registry import Result, register

_FEWEST_SUBJECTS = 4


def _kind(predictas: Kind | Auto) -> Kind | None:
    return None if predictas == "auto" else predictas


def _check_name(values: Mapping[str, Any], table: Mapping[str, Mapping[str, str]]) -> None:
    if values["predict"].strip():
        check_name(list(table.values()), values["predict"], _kind(values["predictas"]))


def _learnable(responses: Responses, variable: Variable) -> tuple[Variable, list[str]]:
    """The variable without the groups of one subject, which no other could teach; and a note on those."""
    values = np.where(responses.shown, variable.values, np.nan)
    if not variable.levels:
        return Variable(variable.name, values), []
    kept = [i for i in range(len(variable.levels)) if len(set(responses.subjects[values == i])) > 1]
    places = np.array([kept.index(value) if value in kept else np.nan for value in values])
    alone = [name for i, name in enumerate(variable.levels) if i not in kept]
    notes = [f"These groups have one subject, and were not predicted: {', '.join(alone)}."] * bool(alone)
    return Variable(variable.name, places, tuple(variable.levels[i] for i in kept)), notes


def _discriminant(responses: Responses, name: str, cases: Mask, scores: Floats) -> Layer:
    """The change of shape that goes with one standard deviation of the score.

    A model's own weights would also show the noise that they cancel (Haufe and others, 2014).
    """
    sample = responses.sample.of_cases(cases)
    scores = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-300)
    counts = sample.observed.sum(axis=0)
    changes = np.tensordot(scores.T, sample.values, 1) / np.where(counts > 1, counts, np.nan)[:, None]
    if len(changes) > 2:
        return painted(
            name, responses.mean, effect=responses.on_mean(np.sqrt((changes**2).sum(axis=2).mean(axis=0)))
        )
    signed, title = responses.outward(changes[-1]), "outward_effect" if changes.shape[2] == 3 else "effect"
    return Layer(name, responses.mean, scalars={title: signed}, colors=diverging(signed))


@register(
    "Predict from Shape",
    cohort=True,
    precheck=_check_name,
    methods="{% if prediction is defined %}{{ predicted }} was predicted from the principal components by "
    "ridge {{ 'classification' if confusion else 'regression' }} (scikit-learn), in {{ prediction_folds }} "
    "folds of whole subjects, with the components and the penalty fitted anew in each.{% endif %}",
)
def generate_shape_prediction(
    doc: Document,
    *,
    predict: str = "",
    predictas: Kind | Auto = "auto",
    subject: str = "auto",
    predictfolds: Annotated[int, Range(0)] | Auto = "auto",
    response: str = "",
    testregion: str = "all",
    regionfile: InputFile = InputFile(""),
    seed: Seed = 0,
    table: OutputFile = OutputFile(""),
) -> Result:
    """Find how well shape tells a case's group or a number, by cross-validation, and map what tells it.

    The visible layers must share their faces and be superimposed. A subject's cases are left out together,
    and the principal components are found anew from the rest. Every group counts equally, however small.

    Args:
        predict: The column or figure to predict. Empty to do nothing.
        predictas: Whether it holds groups or numbers. Auto reads it as the tests do.
        subject: The column that names each case's person or animal, as in the tests.
        predictfolds: The number of folds, or 0 to leave out one subject at a time. Auto takes up to 10, or
            0 if there are three or more groups and one has fewer than five subjects.
        response: Values per vertex to use in place of shape, by their name.
        testregion: The region to use, as in the tests.
        regionfile: A piece cut from the mean shape, to use alone.
        seed: The same seed gives the same folds.
        table: A CSV file for the measures. Beside it go `_cases` and `_confusion` files. Empty for none.

    Returns:
        `prediction`, a row for each measure with its 95% interval and what chance gives; `predictions` for
        each case; `confusion`, a row for each true group; `prediction_folds`; and `mesh_id` of the map.
    """
    if not predict.strip():
        return {}
    responses = Responses.of(doc, subject, response, testregion, regionfile)
    known = Variables(doc, responses.cohort)
    variable, notes = _learnable(responses, known.named(predict, _kind(predictas)))
    cases, levels, grouped = variable.known, variable.levels, bool(variable.levels)
    values, subjects = variable.values[cases], responses.subjects[cases]
    if len(set(subjects)) < _FEWEST_SUBJECTS or len(set(values)) < 2:
        raise BadInput(
            f"'{predict}' cannot be predicted. Too few subjects have a value, or all have the same."
        )
    points = coordinates(responses.sample.condensed.values[cases])
    folds = prediction.folds_of(
        values, subjects, grouped, None if predictfolds == "auto" else predictfolds, seed
    )
    scores = prediction.cross_validated(points, values, grouped, folds)
    names, confusion = np.array(responses.cohort.names)[cases].tolist(), []
    if grouped:
        measures, chosen = prediction.classification_scores(values, scores, subjects), scores.argmax(axis=1)
        rows = [
            {"name": n, "actual": levels[int(v)], "predicted": levels[c]}
            for n, v, c in zip(names, values, chosen, strict=True)
        ]
        rows = (
            [row | {"score": s[1]} for row, s in zip(rows, scores, strict=True)] if len(levels) == 2 else rows
        )
        for place, level in enumerate(levels):
            counts = np.bincount(chosen[values == place], minlength=len(levels)).tolist()
            confusion.append(
                {"actual": level} | {f"as {other}": n for other, n in zip(levels, counts, strict=True)}
            )
    else:
        measures = prediction.regression_scores(values, scores[:, 0], subjects, seed)
        rows = [
            {"name": n, "actual": v, "predicted": s}
            for n, v, s in zip(names, values, scores[:, 0], strict=True)
        ]
    summary = [{"variable": variable.name} | asdict(measure) | {"cases": len(names)} for measure in measures]
    for suffix, content in {"": summary, "_cases": rows, "_confusion": confusion}.items():
        if table and content:
            write_table(doc.folder / Path(table).with_stem(Path(table).stem + suffix), content)
    fitted = prediction.fitted_scores(points, values, grouped, points)
    return {
        "predicted": variable.name,
        "prediction": summary,
        "predictions": rows,
        "confusion": confusion,
        "prediction_folds": len(folds),
        "mesh_id": doc.add(_discriminant(responses, f"discriminant_{variable.name}", cases, fitted)),
        "notes": responses.doubts(subject) + notes,
        "columns": known.used,
    }
