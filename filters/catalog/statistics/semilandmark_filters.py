"""The filter that hands a cohort's shapes to programs for landmarks."""

from typing import Annotated

import numpy as np

from shapefilters.catalog.models.corresponded import Corresponded
from shapefilters.catalog.statistics.lookup import Variables
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.statistics.semilandmarks import farthest_points
from shapefilters.document import Document
from shapefilters.io.landmarks import Landmarks
from shapefilters.io.landmarks.tps import write_tps
from shapefilters.io.tables import write_table
from shapefilters.io.text import replacing
from shapefilters.parameters import OutputFile, Range
from shapefilters.registry import Result, register

_DIGITS = 7  # Of a coordinate, relative to the shape's size.


@register(
    "Save Semilandmarks",
    cohort=True,
)
def save_semilandmarks(
    doc: Document,
    *,
    semilandmarks: Annotated[int, Range(3, 100_000)] = 1000,
    tpsfile: OutputFile = OutputFile("semilandmarks.tps"),
) -> Result:
    """Write evenly spread vertices of the visible layers as landmarks, for R's geomorph and Morpho.

    The layers must share their faces and be superimposed. The points lie where most cases have a surface.
    Each case's `SCALE=` gives it back its own size. A CSV file of the same name has the centroid sizes and
    the points. If a case has a hole at a point, a second TPS file, named `_observed`, has NA there.

    Args:
        semilandmarks: How many points.
        tpsfile: The file to write.

    Returns:
        `semilandmark_vertices`, the numbers of the chosen vertices, and `centroid_sizes`: of the points
        at each case's own size, before any scaling.
    """
    cohort = Corresponded.of(doc)
    observed = np.ones(cohort.shapes.shape[:2], bool) if cohort.observed is None else cohort.observed
    shown = observed.mean(axis=0)
    usual = np.flatnonzero(shown >= min(0.5, shown.max()))
    chosen = usual[farthest_points(cohort.mean.vertices[usual], semilandmarks)]
    points, seen, path = cohort.shapes[:, chosen], observed[:, chosen], doc.folder / tpsfile
    scales = (Variables(doc, cohort).sizes / [spread(shape) for shape in cohort.shapes]).tolist()
    sizes = np.sqrt(len(chosen) * points.var(axis=1).sum(axis=1)) * scales
    points = points.round(_DIGITS - int(np.ceil(np.log10(spread(points[0])))))
    files = {path: points}
    if not seen.all():
        files[path.with_stem(f"{path.stem}_observed")] = np.where(seen[..., None], points, np.nan)
    for file, sets in files.items():
        with replacing(file) as scratch:
            write_tps(
                scratch, [Landmarks(p, specimen=n) for p, n in zip(sets, cohort.names, strict=True)], scales
            )
    titles = [f"{axis}{number + 1}" for number in range(len(chosen)) for axis in "xyz"]
    rows = [
        {"name": name, "centroid_size": size, "observed_share": share}
        | dict(zip(titles, own.flat, strict=True))
        for name, size, share, own in zip(cohort.names, sizes, seen.mean(axis=1), points, strict=True)
    ]
    write_table(path.with_suffix(".csv"), rows)
    return {"semilandmark_vertices": chosen, "centroid_sizes": sizes}
