"""The filter that judges a shape model."""

from typing import Literal

from shapefilters.catalog.models.corresponded import study_in
from shapefilters.catalog.models.privacy import without_scores
from shapefilters.catalog.models.regions import region_vertices
from shapefilters.core.statistics.quality import judge, scores_within
from shapefilters.document import Document
from shapefilters.io.tables import write_table
from shapefilters.parameters import Count, InputFile, OutputFile, Seed
from shapefilters.registry import Result, register


@register(
    "Judge Shape Model",
    cohort=True,
    methods="{% if left_out is defined %}The model was judged by its compactness, by its generalisation to "
    "{{ left_out }} cases left out in turn, and by its specificity over {{ random_shapes }} random "
    "shapes, as RMS distances between corresponding vertices"
    "{{ '' if region == 'all' else ' of one region' }}.{% endif %}",
)
def get_model_quality(
    doc: Document,
    *,
    region: Literal["all", "selection", "branches"] = "all",
    samples: Count = 1000,
    seed: Seed = 0,
    table: OutputFile = OutputFile(""),
    model: InputFile = InputFile(""),
) -> Result:
    """Measure a model's compactness, generalisation and specificity, for each number of modes.

    Compactness is the share of the variance. Generalisation is the error of rebuilding a case from the
    model of the others. Specificity is the distance from a random shape to the nearest case. Both are
    RMS distances between corresponding vertices, in the model's unit. The curves need three cases.

    Args:
        region: The whole shape, the vertices selected on the current mesh, or an aorta's arch branches.
            A region keeps the superimposition of the whole.
        samples: The number of random shapes for the specificity.
        seed: The same seed gives the same curve.
        table: A CSV file for the curves. Empty for none.
        model: The model file. Empty for the model last built or loaded.

    Returns:
        `compactness`, `generalisation` and `specificity`, for 1, 2, … modes; and `left_out` and
        `random_shapes`, the numbers behind them, which are capped for a model of over 400 cases.
        Without the cases' scores there is only the compactness, and `notes` says so.
    """
    study = study_in(doc, model)
    notes = without_scores(study, "only its compactness could be measured")
    shapes = study.model.with_stand_ins()  # Compactness rests on the covariance alone.
    if len(shapes.scores) < 3:
        return {}
    chosen = region_vertices(region, doc, shapes.mesh())
    scores = shapes.scores if chosen.all() else scores_within(shapes, chosen)
    quality = judge(scores, int(chosen.sum()), samples=samples, seed=seed)
    names = ("compactness",) if notes else ("compactness", "generalisation", "specificity")
    curves = {name: getattr(quality, name) for name in names}
    if table:
        rows = [
            {"modes": k + 1} | {n: curve[k] for n, curve in curves.items()} for k in range(scores.shape[1])
        ]
        write_table(doc.folder / table, rows)
    counts = {} if notes else {"left_out": quality.left_out, "random_shapes": quality.samples}
    return curves | counts | {"notes": notes}
