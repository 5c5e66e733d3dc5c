"""Filters that build, save and load a shape model."""

from dataclasses import replace

from shapefilters.catalog.models.corresponded import Corresponded, Size, painted, size_of, study_in
from shapefilters.catalog.models.fields import field_maps
from shapefilters.catalog.models.privacy import gives_template, publishable, without_scores
from shapefilters.catalog.registration.fits import world_ends
from shapefilters.core.errors import BadInput
from shapefilters.core.procrustes.generalised import spread, superimpose
from shapefilters.core.statistics.association import vertex_variances
from shapefilters.core.statistics.pca import fit_model
from shapefilters.core.transform import transform
from shapefilters.document import Document, MeshId
from shapefilters.io.models import Study, read_model, write_model
from shapefilters.io.tables import write_table
from shapefilters.layers import Layer
from shapefilters.parameters import InputFile, OutputFile
from shapefilters.registry import Result, register
from shapefilters.session.history import History


@register(
    "Generalised Procrustes Analysis",
    cohort=True,
    methods="The corresponding vertices were superimposed by generalised Procrustes analysis, "
    "{{ 'with scaling' if scaling else 'without scaling at this step' }}.",
)
def compute_matrix_by_generalised_procrustes(doc: Document, *, scaling: bool = False) -> Result:
    """Superimpose the visible layers, whose vertices correspond, on their own mean.

    It iterates until the mean moves by less than 10⁻⁷ of its radius.

    Args:
        scaling: Also bring all shapes to their average size.

    Returns:
        `rounds`, and each case's `procrustes_distance`: the RMS distance of its vertices from the mean's.
    """
    cohort = Corresponded.of(doc)
    # A model is of all vertices. If only some of them set a fragment's pose, that pose would become a mode.
    completed = all((size := layer.find(Size)) and size.completed for layer in cohort.layers.values())
    fit = superimpose(cohort.shapes, observed=None if completed else cohort.observed, scaling=scaling)
    for (mesh_id, layer), shape, matrix in zip(
        cohort.layers.items(), cohort.shapes, fit.matrices, strict=True
    ):
        if scaling:
            layer = layer.with_side(size_of(layer, shape)).with_frame(resized=True)
        doc[mesh_id] = layer.moved(matrix)
        doc.note(layer, procrustes_distance=spread(transform(matrix, shape) - fit.mean))
    return {"rounds": fit.rounds}


def _with_recipe(study: Study, doc: Document) -> Study:
    """The study with the run's steps up to the last that took a template, and with that template."""
    steps = doc.side[History].steps_of(study.names) if History in doc.side else ()
    for last in reversed(range(len(steps))):
        ids = [value for value in steps[last].values.values() if isinstance(value, MeshId)]
        if steps[last].cohort and ids and not (template := doc[ids[0]]).case:
            ends = world_ends(template)
            # The paths of a user's files are no business of those who get the model.
            recipe = [
                {
                    "filter": s.name,
                    "values": {k: v for k, v in s.values.items() if not isinstance(v, InputFile)},
                }
                for s in steps[: last + 1]
            ]
            study = replace(study, private_template=any(map(gives_template, steps)))
            return replace(study, steps=tuple(recipe), template=template.world.vertices, ends=ends)
    return study


@register(
    "Build Shape Model",
    cohort=True,
    algebra=True,
    methods="Principal component analysis of the {{ names | length }} shapes gave {{ variances | length }} "
    "modes, of which {{ modes_90 }} held 90% of the variance and {{ modes_99 }} held 99%.",
)
def generate_shape_model(doc: Document, *, table: OutputFile = OutputFile("")) -> Result:
    """Find the principal components of the visible layers, and add their mean as a layer.

    The layers must share their faces and be superimposed. The model stays with the MeshSet, for the
    filters that use one.

    Args:
        table: A CSV file for every case's score on every mode. Empty for none.

    Returns:
        `mesh_id` of the mean, `variances`, `scores` (a row a case), `names`, and `modes_90` and
        `modes_99`, the number of modes that hold 90% and 99% of the variance.
    """
    cohort = Corresponded.of(doc)
    model = fit_model(cohort.shapes, cohort.mean.faces)
    frames = [layer.frame for layer in cohort.layers.values()]
    scaled, in_mm = any(frame.resized for frame in frames), all(frame.world_unit for frame in frames)
    doc.side[Study] = _with_recipe(Study(model, tuple(cohort.names), "mm" * in_mm, scaled), doc)
    titles = [f"pc{mode + 1}" for mode in range(len(model.variances))]
    for layer, scores in zip(cohort.layers.values(), model.scores, strict=True):
        doc.note(layer, **dict(zip(titles[:3], scores, strict=False)))
    if table:
        rows = zip(cohort.names, model.scores, strict=True)
        write_table(doc.folder / table, ({"name": n, **dict(zip(titles, s, strict=True))} for n, s in rows))
    return {
        "mesh_id": doc.add(Layer("mean", model.mesh())),
        "variances": model.variances,
        "scores": model.scores,
        "names": cohort.names,
        "modes_90": model.modes_for(0.90),
        "modes_99": model.modes_for(0.99),
    }


@register("Variance Map", cohort=True)
def generate_variance_map(doc: Document) -> Result:
    """Add the mean of the visible layers, coloured by how much each vertex varies among them.

    The variance is the trace of the vertex's covariance. A vertex over a specimen's hole does not count.
    Each field of the inputs, such as wall shear stress, gets a map of its mean and of its standard deviation.

    Returns:
        `mesh_id`, `vertex_variance`, and the fields' maps as `field_mesh_ids`.
    """
    cohort = Corresponded.of(doc)
    maps = [doc.add(layer) for layer in field_maps(cohort)]
    variance = vertex_variances(cohort.shapes, cohort.observed)
    return {
        "mesh_id": doc.add(painted("variance", cohort.mean, variance=variance)),
        "vertex_variance": variance,
        "field_mesh_ids": maps,
    }


@register("Save Shape Model", cohort=True)
def save_shape_model(doc: Document, *, file: OutputFile = OutputFile("model.h5")) -> Result:
    """Write the model in the Statismo layout, which Scalismo reads.

    The file holds no case's name, scores or surface. Filters that need the scores find them in a
    `scores.csv` beside it, as Build Shape Model writes it.

    Args:
        file: The file to write.

    Returns:
        `notes`, on what to know before the file is shared.
    """
    study, notes = publishable(study_in(doc))
    write_model(doc.folder / file, study)
    return {"notes": notes}


@register("Load Shape Model", cohort=True)
def load_shape_model(doc: Document, *, model: InputFile = InputFile("")) -> Result:
    """Read a model for the filters that use one, and add its mean as a layer.

    Args:
        model: The model file.

    Returns:
        `mesh_id` of the mean, `variances`, and `unit`; `scores` and `names` of its cases, which are empty
        unless its `scores.csv` lies beside it; and `notes`.
    """
    if not model:
        raise BadInput("Name the model file as 'model'.")
    study = doc.side[Study] = read_model(model)
    return {
        "mesh_id": doc.add(Layer("mean", study.model.mesh())),
        "variances": study.model.variances,
        "scores": study.model.scores,
        "names": list(study.names),
        "unit": study.unit,
        "notes": without_scores(study, "its cases' names and scores are not known"),
    }
