"""Filters that measure the Procrustes surface metric."""

from shapefilters.catalog.gpsa.specimens import metric_between
from shapefilters.core.procrustes.metric import surface_metric
from shapefilters.document import Document, MeshId
from shapefilters.io.tables import write_table
from shapefilters.parameters import Method, OutputFile
from shapefilters.registry import Result, register


@register("Procrustes Surface Metric")
def get_procrustes_surface_metric(
    doc: Document,
    *,
    sourcemesh: MeshId = MeshId(0),
    referencemesh: MeshId = MeshId(1),
    method: Method = "default",
) -> Result:
    """Measure the difference in shape between two superimposed surfaces or point clouds.

    It is the RMS distance from each to the other. Nothing moves, so align them first.

    Args:
        sourcemesh: One layer.
        referencemesh: The other.
        method: The default measures to the other's surface and weights by area, so sampling does not matter.
            The published metric measures to its nearest vertex, and counts every vertex alike.

    Returns:
        `psm`, in the unit of the world.
    """
    return {
        "psm": surface_metric(
            doc[sourcemesh].world, doc[referencemesh].world, published=method == "published"
        )
    }


@register(
    "Procrustes Surface Metric of All Pairs",
    cohort=True,
    paper="gpsa",
    methods="Differences between the superimposed specimens were measured by the Procrustes surface metric"
    "{% if method == 'default' %}, from point to surface and weighted by area, "
    "over what both specimens show{% endif %}.",
)
def get_procrustes_surface_metric_matrix(
    doc: Document, *, method: Method = "default", table: OutputFile = OutputFile("")
) -> Result:
    """Measure the Procrustes surface metric between all pairs of visible layers, as they lie.

    After a GPSA, the default compares each pair where both have a surface, so a hole or a break is no
    difference.

    Args:
        method: As for one pair.
        table: A CSV file for the matrix. Empty for none.

    Returns:
        `psm_matrix`, and the `names` of its rows and columns.
    """
    layers = list(doc.cohort().values())
    names = [layer.case for layer in layers]
    matrix = metric_between(doc, layers, published=method == "published")
    if table:
        rows = [
            {"": name, **dict(zip(names, row, strict=True))} for name, row in zip(names, matrix, strict=True)
        ]
        write_table(doc.folder / table, rows)
    return {"psm_matrix": matrix, "names": names}
