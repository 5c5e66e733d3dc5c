"""Filters that make shapes from a model."""

from typing import Literal

import numpy as np

from shapefilters.catalog.models.corresponded import painted, study_in
from shapefilters.catalog.models.privacy import without_scores
from shapefilters.core.arrays import Floats, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.statistics.pca import ShapeModel
from shapefilters.document import Document, MeshId
from shapefilters.parameters import Count, InputFile, Parameter, Positive
from shapefilters.registry import Result, register


def _add_shape(doc: Document, name: str, model: ShapeModel, scores: Floats) -> MeshId:
    mesh = model.mesh(scores)
    return doc.add(painted(name, mesh, displacement=lengths(mesh.vertices - model.mean)))


@register("Shape from Coefficients", cohort=True)
def generate_model_shape(
    doc: Document, *, coefficients: str = "", model: InputFile = InputFile("")
) -> Result:
    """Add the model's shape for given coefficients, coloured by its displacement from the mean.

    Args:
        coefficients: Standard deviations along the first modes, with spaces between them, such as
            "2 0 -1.5". Empty gives the mean.
        model: The model file. Empty for the model last built or loaded.

    Returns:
        `mesh_id`.
    """
    shapes, number = study_in(doc, model).model, Parameter("coefficients", float, 0, "")
    values = np.array([number.check(word.rstrip(",;")) for word in coefficients.split()])
    if len(values) > len(shapes.variances):
        raise BadInput(
            f"There are {len(values)} coefficients, and the model has {len(shapes.variances)} modes."
        )
    return {"mesh_id": _add_shape(doc, "shape", shapes, values * np.sqrt(shapes.variances[: len(values)]))}


@register("Mode Shapes", cohort=True)
def generate_model_mode_shapes(
    doc: Document,
    *,
    first: Count = 1,
    modes: Count = 3,
    extent: Literal["deviations", "observed"] = "deviations",
    deviations: Positive = 3.0,
    model: InputFile = InputFile(""),
) -> Result:
    """Add the shapes at both ends of some modes, coloured by their displacement from the mean.

    Args:
        first: The first mode to show, counted from 1.
        modes: How many modes to show, if the model has as many.
        extent: Go a number of standard deviations each way, or to the lowest and highest score of any case.
        deviations: That number.
        model: The model file. Empty for the model last built or loaded.

    Returns:
        `mesh_ids`: for each mode, the low end and then the high end; and `notes`.
    """
    shapes = (study := study_in(doc, model)).model
    if first > len(shapes.variances):
        raise BadInput(f"The model has {len(shapes.variances)} modes, so there is no mode {first}.")
    notes = without_scores(study, f"the modes are shown at ±{deviations:g} SD") * (extent == "observed")
    observed = extent == "observed" and not notes
    ids = []
    for mode in range(len(shapes.variances))[first - 1 :][:modes]:
        reach = deviations * np.sqrt(shapes.variances[mode])
        ends = np.sort(shapes.scores[:, mode])[[0, -1]] if observed else (-reach, reach)
        for side, score in zip(("low", "high"), ends, strict=True):
            ids.append(_add_shape(doc, f"mode_{mode + 1}_{side}", shapes, np.r_[np.zeros(mode), score]))
    return {"mesh_ids": ids, "notes": notes}
